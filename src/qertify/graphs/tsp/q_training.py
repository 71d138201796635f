"""The Q-learning of arXiv:2510.14533, for its two circuits."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray
from qertify.base.progress import track
from qertify.errors import InputError, TooLargeError
from qertify.graphs.tsp.environment import Observation, TourEnvironment
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.q_policy import QPolicy, States
from qertify.training.evolution import filled
from qertify.training.q_learning import QLearner, QSettings

MAX_Q_LEARNING_CITIES = 500

PolicyT = TypeVar("PolicyT", bound=QPolicy)


def q_learn(
    policy: PolicyT,
    size: int,
    episodes: int,
    rng: np.random.Generator,
    *,
    family: str | None = None,
    pool: Sequence[Cities] = (),
    settings: QSettings | None = None,
    is_free: BoolArray | None = None,
) -> tuple[PolicyT, FloatArray]:
    """Train or fine-tune a policy on fresh instances of ``size`` cities, or on ``pool``.

    Returns the trained policy, and the length of each episode's tour, random moves included.
    """
    if not isinstance(policy, QPolicy):
        raise InputError(
            "Q-learning trains the equivariant and EfficientSU2 TSP circuits only. Use the direct"
            " trainer."
        )
    if size > MAX_Q_LEARNING_CITIES:
        raise TooLargeError(
            f"Q-learning takes at most {MAX_Q_LEARNING_CITIES} cities, not {size}. Train on fewer."
        )
    environment, settings = TourEnvironment(size, family, pool), settings or QSettings()
    environment.np_random, agent_rng = rng.spawn(2)
    policy = policy.resized(size)
    is_free = np.ones(len(policy.parameters), dtype=np.bool_) if is_free is None else is_free
    function = _ReplayedFunction(policy, size, settings.replay_size, is_free)
    learner = QLearner(function, size, settings, agent_rng)
    lengths = np.zeros(episodes)
    with track(episodes, "Q-learning") as advance:
        for episode in range(episodes):
            row, terminated = function.row(episode, environment.reset()[0]), False
            while not terminated:
                action = learner.act(row, row[2:] > 0)
                observation, reward, terminated, _, _ = environment.step(action)
                previous, row = row, function.row(episode, observation)
                learner.observe(previous, action, reward, row, terminated, row[2:] > 0)
                lengths[episode] -= reward
            learner.end_episode()
            advance()
    return policy.with_parameters(function.whole(learner.parameters)), lengths


class _ReplayedFunction:
    """A policy as a ``QFunction`` on rows of (instance slot, current city, unvisited flags).

    The distances are kept once for each episode that is still in the replay memory, and not with
    every transition. Its parameters are the policy's free ones.
    """

    def __init__(self, policy: QPolicy, size: int, replay_size: int, is_free: BoolArray) -> None:
        self.parameters = policy.parameters[is_free]
        self.whole = partial(filled, policy.parameters, is_free)
        self._is_free = is_free
        self._policy = policy
        self._lengths = np.zeros((replay_size // (size - 2) + 2, size, size))

    def row(self, episode: int, observation: Observation) -> FloatArray:
        slot = episode % len(self._lengths)
        self._lengths[slot] = observation["distances"]
        return np.concatenate(
            [(slot, observation["current"]), observation["unvisited"]], dtype=np.float64
        )

    def outputs(self, inputs: FloatArray, parameters: FloatArray) -> FloatArray:
        return self._policy.values(self._states(inputs), self.whole(parameters))

    def vjp(self, inputs: FloatArray, cotangent: FloatArray, parameters: FloatArray) -> FloatArray:
        gradient = self._policy.vjp(self._states(inputs), cotangent, self.whole(parameters))
        return gradient[self._is_free]

    def _states(self, rows: FloatArray) -> States:
        indices = rows[:, :2].astype(np.int64)
        return States(self._lengths[indices[:, 0]], indices[:, 1], rows[:, 2:] > 0)
