"""Making episodes independent, and noticing an environment whose episodes cannot be made so.

An episode that counts runs in a new copy, whose generators are seeded from the episode's seed. If
copies touch anything that they share, they take turns, and what they share is seeded too.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from qertify.errors import InputError
from qertify.rl.acting import random_actor
from qertify.rl.sharing import SharedState, reseed
from qertify.rl.side_by_side import Copies, Env, Reader
from qertify.rl.stepping import each_step

USE_THE_SEED = (
    "In reset, call super().reset(seed=seed), and draw every random number from self.np_random."
)

_PROBED_EPISODES = 8, 24  # the fewest and the most
_PROBED_STEPS = 1000


class DependentEpisodesError(InputError):
    """Episodes influence each other, so no certificate can count them."""


def shares_state(name: str) -> DependentEpisodesError:
    return DependentEpisodesError(
        f"Copies of {name} play different episodes from one seed, and share something that"
        " changes, such as a class attribute, a global or a variable of their factory. So their"
        f" episodes are not independent. Keep all state in the instance. {USE_THE_SEED}"
    )


def carries_state(name: str) -> DependentEpisodesError:
    return DependentEpisodesError(
        f"{name} carries something from one episode to the next, such as a counter or running"
        f" statistics, so its episodes are not independent. {USE_THE_SEED} After a wrapper that"
        " normalises, do no more than clip."
    )


def fresh_copies(
    make: Callable[[], Env], shared: SharedState, reader: Reader, in_turn: bool
) -> Copies:
    """Copies that each play one episode. ``in_turn`` promises that only one will run at a time."""

    def make_seeded(seed: int) -> Env:
        if in_turn:
            shared.reseed_shared(f"making {seed}")
        env = make()
        reseed(shared.own_generators(env), f"own {seed}")
        if in_turn:  # again, for the making may well have called np.random.seed(0)
            shared.reseed_shared(f"playing {seed}")
        return env

    return Copies(make_seeded, reader, fresh=True)


@contextmanager
def one_copy(
    make: Callable[[], Env], shared: SharedState, reader: Reader
) -> Iterator[Callable[[int], Copies]]:
    """A copy that is always made alike. Yields what seeds it for an episode, as a new one is."""
    shared.reseed_shared("making")
    with closing(make()) as env:
        generators = shared.own_generators(env)

        def seeded(seed: int) -> Copies:
            reseed(generators, f"own {seed}")
            shared.reseed_shared(f"playing {seed}")
            return Copies(lambda _: env, reader)

        yield seeded


class Habits(NamedTuple):
    """What a probe saw."""

    follows_seed: bool = True
    """A seed fixes the whole episode of a new copy."""
    shares: bool = False
    """Copies touch something in common, so they must take turns."""
    dependence: str | None = None
    """How episodes were seen to affect each other. They may be learnt from, but not counted."""


class Probe:
    """Plays the same whole episodes of random actions in several ways, which ought to agree."""

    def __init__(
        self, make: Callable[[], Env], find_shared: Callable[[], SharedState], reader: Reader
    ) -> None:
        self._make, self._find_shared, self._reader = make, find_shared, reader
        self._shared = find_shared()
        self._steps = 0

    def habits(self) -> Habits:
        with self._shared.borrowed():
            seeds = self._enough_seeds()
        # Those episodes have made whatever is made on first use, such as a space's generator.
        self._shared = shared = self._find_shared()
        with shared.borrowed():
            shared.reseed_shared("probing")
            before = shared.snapshot()
            together = self._in_new_copies(seeds, in_turn=False)
            after = shared.snapshot()
            alone = self._in_new_copies(seeds, in_turn=True)
            follows_seed = alone == self._in_new_copies(seeds[::-1], in_turn=True)[::-1]
            if follows_seed and self._carries_state(seeds):
                return Habits(dependence=str(carries_state(self._reader.name)))
            if not (follows_seed or before.has_same_objects(after)):
                return Habits(dependence=str(shares_state(self._reader.name)))
        is_disturbed = follows_seed and together != alone
        return Habits(follows_seed, shares=is_disturbed or not before.is_same(after))

    def _enough_seeds(self) -> list[int]:
        self._in_new_copies([0, 1], in_turn=True)
        count = np.clip(2 * _PROBED_STEPS // self._steps, *_PROBED_EPISODES)
        return list(range(count))

    def _in_new_copies(self, seeds: Sequence[int], in_turn: bool) -> list[bytes]:
        with closing(fresh_copies(self._make, self._shared, self._reader, in_turn)) as copies:
            groups = [[seed] for seed in seeds] if in_turn else [seeds]
            return [trace for group in groups for trace in self._traces(copies, group)]

    def _carries_state(self, seeds: Sequence[int]) -> bool:
        """A new copy would hide what one episode hands to the next, and so be another task."""
        with one_copy(self._make, self._shared, self._reader) as used:
            for seed in seeds:
                with one_copy(self._make, self._shared, self._reader) as new:
                    if self._traces(new(seed), [seed]) != self._traces(used(seed), [seed]):
                        return True
        return False

    def _traces(self, copies: Copies, seeds: Sequence[int]) -> list[bytes]:
        """All that each episode showed."""
        actor = random_actor(self._reader.actions, np.array(seeds))
        traces: list[list[bytes]] = [[] for _ in seeds]
        for rows in each_step(copies, actor, np.array(seeds)):
            self._steps += len(rows.episodes)
            _, _, *shown = rows
            for row, episode in enumerate(rows.episodes):
                traces[episode] += [column[row].tobytes() for column in shown]
        return list(map(b"".join, traces))
