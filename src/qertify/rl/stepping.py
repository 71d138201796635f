"""The one loop over the steps of episodes that run side by side."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.models.distributions import Outcomes
from qertify.rl.acting import Actor
from qertify.rl.faults import FaultyEnvironmentError
from qertify.rl.side_by_side import SideBySide


class Transitions(NamedTuple):
    """One row for each step of each episode.

    An episode's rows are in order of time, between those of others.
    """

    episodes: IntArray
    steps: IntArray
    observations: NDArray[Any]
    """As rows of the environment's ``Layout``."""
    allowed: BoolArray
    actions: Outcomes
    """As they were drawn: an index from 0, or a vector before it was clipped."""
    rewards: FloatArray
    next_observations: NDArray[Any]
    next_allowed: BoolArray
    terminated: BoolArray
    """Nothing follows this step. An episode that a time limit cut short has no such row."""

    def at(self, rows: IntArray | BoolArray) -> "Transitions":
        return Transitions._make(column[rows] for column in self)


def each_step(
    players: SideBySide, actor: Actor, seeds: IntArray, first: int = 0
) -> Iterator[Transitions]:
    """Play an episode for each seed, and yield each step of those that are still running.

    The episodes are numbered from ``first``.
    """
    reader = players.reader
    started = time.perf_counter()
    observations, allowed = players.reset(seeds.tolist())
    reader.seconds += time.perf_counter() - started
    _check_finite(reader.name, "an observation", observations, 0)
    running = np.arange(len(seeds))
    for step in range(reader.step_limit):
        episodes = first + running
        chosen = actor(observations, allowed, episodes, step)
        actions = reader.actions(chosen)
        started = time.perf_counter()
        after = players.step(running, actions)
        reader.seconds += time.perf_counter() - started
        _check_finite(reader.name, "a reward", after.rewards, step + 1)
        _check_finite(reader.name, "an observation", after.observations, step + 1)
        yield Transitions(
            episodes=episodes,
            steps=np.full(len(running), step),
            observations=observations,
            allowed=allowed,
            actions=chosen,
            rewards=after.rewards,
            next_observations=after.observations,
            next_allowed=after.allowed,
            terminated=after.terminated,
        )
        observations, allowed = after.observations, after.allowed
        ended = after.terminated | after.truncated
        if finished := np.count_nonzero(ended):
            if finished == len(running):
                return
            running, observations, allowed = running[~ended], observations[~ended], allowed[~ended]
    raise FaultyEnvironmentError(
        f"An episode of {reader.name} had not ended after {reader.step_limit:,} steps, and may"
        " never end. Give it a time limit, with --max-steps or Environment(..., max_steps=)."
    )


def _check_finite(name: str, what: str, values: NDArray[Any], step: int) -> None:
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:
        shown = str(values[~finite][0]).replace("nan", "NaN")
        raise FaultyEnvironmentError(
            f"{name} gave {what} with the value {shown} at step {step} of an episode. Make the"
            " environment return finite numbers only."
        )
