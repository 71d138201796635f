"""Train a controller whose costs have no limit, and compare it with a classical PD controller.

The command does the same:

    qertify rl examples/hovercraft.py:Hovercraft --against examples/hovercraft.py:pd_controller
"""

import gymnasium as gym
import numpy as np

import qertify as qt

GRAVITY, TICK, STEPS = 9.81, 0.1, 60


class Hovercraft(gym.Env):
    """A sideways force and a thrust hold a craft at the origin, at a quadratic cost."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = gym.spaces.Box(np.array([-2.0, 0.0]), np.array([3.0, 20.0]), dtype=np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.normal(0, 1, 2)
        self.speed = self.np_random.normal(0, 0.3, 2)
        self.steps = 0
        return np.concatenate([self.place, self.speed]), {}

    def step(self, action):
        force = action - [0, GRAVITY]
        self.speed += TICK * force + self.np_random.normal(0, 0.02, 2)
        self.place += TICK * self.speed
        self.steps += 1
        cost = self.place @ self.place + 0.1 * self.speed @ self.speed + 0.01 * force @ force
        return np.concatenate([self.place, self.speed]), -cost, False, self.steps == STEPS, {}


def pd_controller(observation):
    return [0, GRAVITY] - 6 * observation[:2] - 4 * observation[2:]


if __name__ == "__main__":
    # No range of returns exists, so the certificate is a cost that 90% of episodes stay within.
    quick = {"updates": 30, "test_episodes": 200, "baseline": False}
    print(qt.train_policy(Hovercraft, against=pd_controller, **quick))
