"""Several episodes that step together: in an environment's own vector form, or in copies of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.rl.actions import Actions, as_allowed, has_a_choice, mask_in
from qertify.rl.faults import FaultyEnvironmentError, raised
from qertify.rl.observations import Layout

Env = gym.Env[Any, Any]
MASK_METHOD = "action_masks"
_NUMBERS = int | float | np.number | np.bool_ | np.ndarray


class Step(NamedTuple):
    """One row for each episode that was running."""

    observations: NDArray[Any]
    allowed: BoolArray
    """The actions that may be taken next."""
    rewards: FloatArray
    terminated: BoolArray
    truncated: BoolArray


class SideBySide(Protocol):
    reader: "Reader"

    def reset(self, seeds: Sequence[int]) -> tuple[NDArray[Any], BoolArray]:
        """Start an episode for each seed, and give their first observations and masks."""

    def step(self, running: IntArray, actions: NDArray[Any]) -> Step:
        """Take one action in each of the episodes at the positions ``running``."""

    def close(self) -> None: ...


class Reader:
    """Turns what environments return into arrays, and says what is wrong where it cannot.

    Attributes:
        step_limit: an episode that has not ended after so many steps is taken to be endless.
        has_masks: whether any environment has given an action mask so far.
        seconds: how long episodes have spent in ``reset`` and ``step``.
    """

    def __init__(
        self, env: Env, name: str, *, layout: Layout, actions: Actions, masks: bool, step_limit: int
    ) -> None:
        self.name, self.layout, self.actions, self.step_limit = name, layout, actions, step_limit
        self.has_masks, self.seconds = False, 0.0
        self._reads_masks = masks and bool(actions.sizes)
        self.asks_for_masks = self._reads_masks and env.has_wrapper_attr(MASK_METHOD)
        dtype = np.dtype(env.observation_space.dtype)
        self._float_type = dtype if dtype.kind == "f" and not layout.is_nested else None

    def observations(self, values: Sequence[Any]) -> NDArray[Any]:
        rows = self.layout.rows(values)
        if rows is None:
            wrong = next((one for one in values if self.layout.rows([one]) is None), values[0])
            raise FaultyEnvironmentError(
                f"{self.name} gave an observation of {wrong!r:.200}. Make it return {self.layout},"
                " as its space says."
            )
        return rows.astype(self._float_type or rows.dtype, copy=False)

    def one_each(self, values: Sequence[Any], what: str) -> NDArray[Any]:
        """Rewards or flags, of which each may be an array with one element."""
        with suppress(ValueError):  # they differ in shape
            array = np.array(values)
            if array.size == len(values) and array.dtype.kind in "biuf":
                return array.reshape(-1)
        for value in values:
            is_number = isinstance(value, _NUMBERS) and np.asarray(value).dtype.kind in "biuf"
            if not is_number or np.size(value) != 1:
                raise FaultyEnvironmentError(
                    f"{self.name} gave {value!r:.80} as {what}. Make it return a single one."
                )
        return np.array([np.asarray(value, np.float64).item() for value in values])

    def mask_of(self, env: Env, observation: Any, info: Any) -> Any:
        """The environment's mask, from wherever it keeps it, or None."""
        if self.layout.is_nested and (mask := mask_in(observation)) is not None:
            return mask
        if self.asks_for_masks:
            return env.get_wrapper_attr(MASK_METHOD)()
        return mask_in(info) if info else None

    def allowed(self, masks: Sequence[Any], ended: BoolArray) -> BoolArray:
        """The masks as an array. All is allowed where there is none, or nothing after the end."""
        count = sum(self.actions.sizes)
        given = [row for row, mask in enumerate(masks) if mask is not None]
        allowed = np.ones((len(ended), count), dtype=np.bool_)
        if not (given and self._reads_masks):
            return allowed
        self.has_masks = True
        try:
            allowed[given] = as_allowed([masks[row] for row in given], self.actions, len(given))
        except ValueError as error:
            raise FaultyEnvironmentError(
                f"{self.name} gave an action mask such as {masks[given[0]]!r}: {error}."
            ) from None
        is_stuck = ~has_a_choice(allowed, self.actions)
        if (is_stuck & ~ended).any():
            raise FaultyEnvironmentError(
                f"{self.name} gave an action mask that allows no action. End the episode there."
            )
        allowed[is_stuck] = True
        return allowed


class VectorForm:
    """An environment's own vector form. Episodes that have ended go on, unread."""

    def __init__(self, make: Callable[[int], VectorEnv[Any, Any, Any]], reader: Reader) -> None:
        self._make, self.reader = make, reader
        self._vectors: dict[int, VectorEnv[Any, Any, Any]] = {}

    def reset(self, seeds: Sequence[int]) -> tuple[NDArray[Any], BoolArray]:
        try:
            if len(seeds) not in self._vectors:
                self._vectors[len(seeds)] = self._make(len(seeds))
            self._vector = vector = self._vectors[len(seeds)]
            seed: Any = seeds if vector.metadata.get("seed_per_episode") else seeds[0]
            observations, info = vector.reset(seed=seed)
        except Exception as error:
            raise raised(self.reader.name, "reset", error) from error
        self._actions = np.zeros(0)
        everyone = np.arange(len(seeds))
        return np.array(observations), self._allowed(info, everyone, ended=everyone < 0)

    def step(self, running: IntArray, actions: NDArray[Any]) -> Step:
        if len(running) == self._vector.num_envs:
            self._actions = actions.copy()
        self._actions[running] = actions
        try:
            *parts, info = self._vector.step(self._actions.copy())
        except Exception as error:
            raise raised(self.reader.name, "step", error) from error
        observations, rewards, terminated, truncated = (
            np.asarray(part).take(running, axis=0) for part in parts
        )
        allowed = self._allowed(info, running, ended=terminated | truncated)
        return Step(observations, allowed, rewards, terminated, truncated)

    def close(self) -> None:
        while self._vectors:
            self._vectors.popitem()[1].close()

    def _allowed(self, info: Any, running: IntArray, ended: BoolArray) -> BoolArray:
        masks = mask_in(info) if info else None
        return self.reader.allowed([] if masks is None else [masks[i] for i in running], ended)


class Copies:
    """Single environments, made by ``make(seed)``. With ``fresh``, each plays only one episode."""

    def __init__(self, make: Callable[[int], Env], reader: Reader, fresh: bool = False) -> None:
        self._make, self.reader, self._fresh = make, reader, fresh
        self._copies: list[Env] = []

    def reset(self, seeds: Sequence[int]) -> tuple[NDArray[Any], BoolArray]:
        if self._fresh:
            self.close()
        try:
            self._copies += map(self._make, seeds[len(self._copies) :])
            envs = self._copies[: len(seeds)]
            starts = [env.reset(seed=seed) for env, seed in zip(envs, seeds, strict=True)]
        except Exception as error:
            raise raised(self.reader.name, "reset", error) from error
        observations, infos = self._columns(starts, "reset", "observation, info")
        return self._seen(envs, observations, infos, ended=np.zeros(len(seeds), dtype=np.bool_))

    def step(self, running: IntArray, actions: NDArray[Any]) -> Step:
        envs = [self._copies[position] for position in running.tolist()]
        try:
            outcomes = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        except Exception as error:
            raise raised(self.reader.name, "step", error) from error
        observations, rewards, *ends, infos = self._columns(
            outcomes, "step", "observation, reward, terminated, truncated, info"
        )
        terminated, truncated = (
            self.reader.one_each(flags, "terminated or truncated").astype(np.bool_)
            for flags in ends
        )
        seen = self._seen(envs, observations, infos, ended=terminated | truncated)
        earned = self.reader.one_each(rewards, "a reward").astype(np.float64)
        return Step(*seen, earned, terminated, truncated)

    def earned(self, seed: int, actions: NDArray[Any]) -> tuple[float, bool]:
        """The return of an episode whose actions are known, and whether it ended within them."""
        self.reset([seed])
        env, rewards = self._copies[0], []
        try:
            for action in actions:
                observation, reward, terminated, truncated, info = env.step(action)
                self.reader.mask_of(env, observation, info)  # the next step may rely on the call
                rewards.append(reward)
                if terminated or truncated:
                    break
        except Exception as error:
            raise raised(self.reader.name, "step", error) from error
        # In order, to round as a running total does.
        total = self.reader.one_each(rewards, "a reward").cumsum(dtype=np.float64)[-1]
        return float(total), bool(terminated or truncated)

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()

    def _seen(
        self, envs: list[Env], observations: Sequence[Any], infos: Sequence[Any], ended: BoolArray
    ) -> tuple[NDArray[Any], BoolArray]:
        reader = self.reader
        try:
            masks = list(map(reader.mask_of, envs, observations, infos))
        except Exception as error:
            raise raised(reader.name, MASK_METHOD, error) from error
        return reader.observations(observations), reader.allowed(masks, ended)

    def _columns(self, outcomes: list[Any], method: str, parts: str) -> list[tuple[Any, ...]]:
        count = parts.count(",") + 1
        for outcome in outcomes:
            if not isinstance(outcome, tuple) or len(outcome) != count:
                raise FaultyEnvironmentError(
                    f"{self.reader.name}.{method} returned {outcome!r:.200}. Return ({parts})."
                )
        return list(zip(*outcomes, strict=True))
