"""Small environments, sound and faulty.

They are classes, so ``tests.rl.toys:Walk`` names one for the command.
"""

import gymnasium as gym
import numpy as np


class Walk(gym.Env):
    """Pays 1 for the action that matches the sign of the observation, and ends at random or after 5
    steps.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Discrete(2, start=7)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.x = 0, self.draw()
        return self.x, {}

    def draw(self):
        return self.np_random.normal(100, 30, 1)

    def step(self, action):
        assert action in (7, 8)
        reward, self.x = float((action == 8) == (self.x[0] > 100)), self.draw()
        self.steps += 1
        return self.x, reward, bool(self.x[0] > 130), self.steps == 5, {}


def altered(change):
    """A Walk whose step results pass through ``change``."""
    return type("Altered", (Walk,), {"step": lambda self, action: change(*Walk.step(self, action))})


NanReward = altered(lambda x, reward, *rest: (x, np.nan, *rest))
InfiniteObservation = altered(lambda x, *rest: (x * np.inf, *rest))
WrongShape = altered(lambda x, *rest: (np.zeros(3), *rest))
OldStyle = altered(lambda x, reward, terminated, truncated, info: (x, reward, terminated, info))
ManyFlags = altered(lambda x, reward, _, *rest: (x, reward, np.array([False, True]), *rest))
Endless = altered(lambda x, reward, *_: (x, reward, False, False, {}))


class Camera(Walk):
    observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)


class Reads(Walk):
    observation_space = gym.spaces.Dict(note=gym.spaces.Text(5), size=gym.spaces.Discrete(2))


class Gestures(Walk):
    action_space = gym.spaces.Tuple([gym.spaces.Discrete(2), gym.spaces.Box(0, 1)])


class Rig(Walk):
    """Works until a test sets its ``fault``."""

    fault = None

    def step(self, action):
        if self.fault == "raise":
            raise OSError("the rig is offline")
        x, reward, *rest = super().step(action)
        return x, np.nan if self.fault else reward, *rest


class Counting(Walk):
    played = 0

    def draw(self):
        self.played += 1
        return super().draw() + self.played


gym.register("ToyWalk-v0", entry_point=Walk)
