"""Time to train a policy.

Every trainer is stopped by the same judge, whose time is not counted. After each 2,000 to 4,000
steps it plays the greedy policy on 30 fixed episodes, and asks for a mean return of 475 on CartPole
or -200 on Pendulum. A time is the median over three seeds.

Stable-Baselines3's PPO has RL Zoo's tuned settings. PennyLane runs our circuit in our loop under
`jax.jit`, so the two share the environment's and the loop's time. JAX compiles in every process,
which one row shows for the first seed, beside ours at that seed. Imports are not timed, nor is the
compiling of qertify's kernels, which happens once for each machine.
"""

import statistics
import sys
import time
from contextlib import suppress
from unittest import mock

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

import qertify as qt
from benchmarks.timing import duration, print_table
from qertify.rl import Environment, Policy, Training, heads, keeping

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)  # the fastest for so small a network

GOALS = {"CartPole-v1": 475, "Pendulum-v1": -200}
ZOO_STEPS = 100_000
ZOO = {
    "CartPole-v1": {
        "n_envs": 8,
        "n_steps": 32,
        "batch_size": 256,
        "gae_lambda": 0.8,
        "gamma": 0.98,
        "n_epochs": 20,
        "learning_rate": lambda left: 1e-3 * left,
        "clip_range": lambda left: 0.2 * left,
    },
    "Pendulum-v1": {
        "n_envs": 4,
        "n_steps": 1024,
        "gamma": 0.9,
        "learning_rate": 1e-3,
        "use_sde": True,
        "sde_sample_freq": 4,
    },
}
JUDGED, JUDGED_EVERY = 30, 2048  # episodes, steps
JAX_BATCHES = 32, 256, 1024  # each shape is compiled once, so rows are padded to one of these


def pennylane_model(circuit):
    """A ``CircuitModel`` whose default circuit runs on default.qubit, under jax.jit."""
    qubits, weights = circuit.qubits, circuit.n_weights

    @qml.qnode(qml.device("default.qubit", wires=qubits), interface="jax", diff_method="backprop")
    def readouts(layers, inputs):
        for layer in layers:
            for qubit, (scale, shift, phase) in enumerate(layer):
                qml.RY(scale * inputs[:, qubit] + shift, qubit)
                qml.RZ(phase, qubit)
            for qubit in range(qubits - 1):
                qml.CNOT([qubit, qubit + 1])
        singles = [qml.Z(qubit) for qubit in range(qubits)]
        pairs = [qml.Z(qubit) @ qml.Z(qubit + 1) for qubit in range(qubits - 1)]
        return [qml.expval(observable) for observable in singles + pairs]

    def outputs(parameters, inputs):
        found = jnp.stack(readouts(parameters[:weights].reshape(-1, qubits, 3), inputs), axis=1)
        matrix, biases = parameters[weights:-2], parameters[-2:]  # both tasks have two outputs
        return found @ matrix.reshape(2, -1).T + biases

    values = jax.jit(outputs)
    gradient = jax.jit(jax.grad(lambda at, rows, slopes: jnp.sum(outputs(at, rows) * slopes)))

    class Model(qt.CircuitModel):
        def outputs(self, inputs, parameters=None):
            at = self.parameters if parameters is None else parameters
            chunks = np.split(inputs, range(JAX_BATCHES[-1], len(inputs), JAX_BATCHES[-1]))
            found = [np.asarray(values(at, padded(rows)))[: len(rows)] for rows in chunks]
            return np.concatenate(found)

        def vjp(self, inputs, cotangent, parameters):
            return np.asarray(gradient(parameters, padded(inputs), padded(cotangent)))

    return Model


def padded(rows):
    block = np.zeros((next(size for size in JAX_BATCHES if size >= len(rows)), rows.shape[1]))
    block[: len(rows)] = rows
    return block


class Judged(Exception):
    """Ends a run of ours, before its test."""


class Judge:
    """Says whether a policy has solved the task, and keeps the time that was not spent on that."""

    def __init__(self, name):
        self.envs, self.goal = gym.make_vec(name, JUDGED, "sync"), GOALS[name]
        self.seconds, self.mean_return = 0.0, -np.inf
        self.resumed = time.perf_counter()

    def is_solved_by(self, act):
        self.seconds += time.perf_counter() - self.resumed
        observations, _ = self.envs.reset(seed=10**6)
        returns, running = np.zeros(JUDGED), np.ones(JUDGED, dtype=bool)
        while running.any():
            observations, rewards, terminated, truncated, _ = self.envs.step(act(observations))
            returns += running * rewards
            running &= ~(terminated | truncated)
        self.mean_return, self.resumed = returns.mean(), time.perf_counter()
        return self.mean_return >= self.goal


def qertify(name, seed, model_class=qt.CircuitModel):
    """``train_policy`` with its defaults, but with the judge in place of its own checks."""
    environment, judge = Environment(name), Judge(name)

    def check(keeper, agent, curve):
        exact = qt.CircuitModel.start(agent.model.circuit, agent.model.head)
        model = exact.with_parameters(agent.model.parameters)
        is_solved = judge.is_solved_by(Policy(model, agent.encoder, agent.actions).act)
        if is_solved or len(curve) == Training().updates:
            raise Judged

    with (
        mock.patch.object(heads, "CircuitModel", model_class),
        mock.patch.multiple(keeping.Keeper, check=check, is_due=lambda *_: True),
        suppress(Judged),
    ):
        qt.train_policy(environment, seed=seed)
    return judge


def stable_baselines(name, seed):
    settings = dict(ZOO[name])
    envs = make_vec_env(name, settings.pop("n_envs"), seed=seed)
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu", **settings)
    judge = Judge(name)

    class StopOnceSolved(BaseCallback):
        is_solved = False

        def _on_rollout_start(self):
            if model.num_timesteps % JUDGED_EVERY == 0:
                self.is_solved = judge.is_solved_by(
                    lambda seen: model.predict(seen, deterministic=True)[0]
                )

        def _on_step(self):
            return not self.is_solved

    model.learn(ZOO_STEPS, callback=StopOnceSolved())
    return judge


def rows(seeds):
    for name in GOALS:
        warming = qt.train_policy(name, updates=1, test_episodes=2, certify=False)
        model = warming.policy.model
        on_pennylane = pennylane_model(model.circuit)
        runs = {
            "qertify": [qertify(name, seed) for seed in seeds],
            "Stable-Baselines3 PPO": [stable_baselines(name, seed) for seed in seeds],
            "PennyLane + JAX, at the first seed": [qertify(name, seeds[0], on_pennylane)],
            "PennyLane + JAX, already compiled": [qertify(name, s, on_pennylane) for s in seeds],
        }
        inputs = np.random.default_rng(0).uniform(-1, 1, (5, model.circuit.n_inputs))
        np.testing.assert_allclose(on_pennylane.outputs(model, inputs), model.outputs(inputs))
        for trainer, judges in runs.items():
            ours = statistics.median(judge.seconds for judge in runs["qertify"][: len(judges)])
            median = statistics.median(judge.seconds for judge in judges)
            reached = ", ".join(f"{judge.mean_return:.0f}" for judge in judges)
            yield name, trainer, duration(median), f"{median / ours:.1f}", reached


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 3
    header = ["Task", "Trainer", "Time to solve", "Against qertify", "Mean returns"]
    print_table(header, rows(range(count)))
