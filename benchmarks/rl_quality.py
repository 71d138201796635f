"""Returns that policies reach.

Each task is trained with the defaults of `train_policy`, from seeds 0, 1 and 2. The mean return is
that of the new test episodes, and the bounds are the certificates from them, at 95% confidence.
Training steps leave out the episodes that choose the best policy. The classical network is trained
from seed 0 only.

Hovercraft is [the example](../../examples/hovercraft.py). It and LunarLander, which needs Box2D,
have no known range of returns, and so no bound on the mean. Shuffled Taxi numbers Taxi's states in
a random order, and is trained from seed 0 only. Training magnifies rounding, so another processor
may give other figures.
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import qertify as qt
from benchmarks.timing import print_table
from qertify.rl import GATED_MDP, Environment

SEEDS = range(3)
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def shuffled_taxi():
    taxi, numbers = gym.make("Taxi-v4"), np.random.default_rng(0).permutation(500)
    return gym.wrappers.TransformObservation(taxi, numbers.item, taxi.observation_space)


TASKS = {
    "CartPole-v1": {},
    "Acrobot-v1": {},
    "Pendulum-v1": {},
    "MountainCarContinuous-v0": {},
    "Hovercraft": {"source": f"{EXAMPLES / 'hovercraft.py'}:Hovercraft"},
    "LunarLander-v3": {},
    "FrozenLake-v1, no slipping": {"source": "FrozenLake-v1", "arguments": {"is_slippery": False}},
    "Blackjack-v1": {},
    GATED_MDP: {},
    "Taxi-v4": {},
    "Shuffled Taxi": {"source": shuffled_taxi, "return_range": (-2000, 20)},
}


def row(name):
    environment = Environment(**{"source": name} | TASKS.get(name, {}))
    seeds = SEEDS[:1] if name == "Shuffled Taxi" else SEEDS
    results = [qt.train_policy(environment, seed=seed, baseline=seed == 0) for seed in seeds]
    return (
        name,
        ", ".join(f"{result.mean_return:.4g}" for result in results),
        "; ".join(result.certificate.limit for result in results if result.certificate) or "none",
        f"{results[0].baseline.mean_return:.4g}",
        f"{results[0].random_return:.4g}",
        ", ".join(f"{result.steps / 1000:.0f}" for result in results),
    )


if __name__ == "__main__":
    header = ["Task", "Mean return", "Certified mean", "Network", "Random play"]
    print_table([*header, "Training steps, in thousands"], map(row, sys.argv[1:] or TASKS))
