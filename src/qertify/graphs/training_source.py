"""Where the instances of a run of training come from: fresh draws, or a pool."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qertify.base.checks import check_whole
from qertify.errors import InputError, TooLargeError
from qertify.graphs.problem import Problem
from qertify.graphs.settings import TRAINING_SIZE

MAX_TRAINING_SIZE = 5000
MAX_POOL_NODES = 10_000_000
_WATCHED_INSTANCES = 32


@dataclass(frozen=True)
class Source:
    problem: Problem[Any]
    sizes: tuple[int, ...]
    families: tuple[str, ...]
    pool: tuple[tuple[int, Any], ...]
    """Each member's size, and the member."""
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        problem: Problem[Any],
        sizes: Any,
        *,
        families: Any,
        pool: Any,
        rng: np.random.Generator,
    ) -> Self:
        if isinstance(pool, Iterable):
            return cls._of_own(problem, sizes, pool, rng)
        names = [families] if isinstance(families, str) else families or problem.families[:1]
        sizes = _checked_sizes(TRAINING_SIZE if sizes is None else sizes)
        source = cls(problem, sizes, tuple(names), (), rng)
        for name in names:  # a wrong name or size fails now, and not when it is first drawn
            problem.draw_instance(min(sizes), np.random.default_rng(0), name)
        if pool is None:
            return source
        if check_whole("pool", pool) * sum(sizes) > MAX_POOL_NODES:
            raise TooLargeError(
                f"A pool holds at most {MAX_POOL_NODES:,} nodes in all. Use fewer than {pool:,}."
            )
        members = tuple((size, source.fresh(rng, size)) for size in sizes for _ in range(pool))
        return replace(source, pool=members)

    @classmethod
    def _of_own(
        cls, problem: Problem[Any], sizes: Any, pool: Iterable[Any], rng: np.random.Generator
    ) -> Self:
        own = [] if isinstance(pool, str) else list(map(problem.load, pool))
        if not own:
            raise InputError(
                "The pool must be a number, or a list of one or more instances or files."
            )
        members = tuple((problem.size_of(instance), instance) for instance in own)
        found = tuple(sorted({size for size, _ in members}))
        if sizes is not None and set(_checked_sizes(sizes)) != set(found):
            raise InputError(
                f"The pool's instances have sizes {found}, not {sizes}. Leave the sizes out."
            )
        return cls(problem, _checked_sizes(found), (), members, rng)

    @functools.cached_property
    def members(self) -> list[Any]:
        return [instance for size, instance in self.pool if size in self.sizes]

    @property
    def pool_size(self) -> int | None:
        """How many were drawn for each size, or how many the user gave."""
        groups = len(self.sizes) if self.families else 1
        return len(self.pool) // groups or None

    def fresh(self, rng: np.random.Generator, size: int | None = None) -> Any:
        family = self.families[rng.integers(len(self.families))]
        return self.problem.draw_instance(
            size or self.sizes[rng.integers(len(self.sizes))], rng, family
        )

    def draw(self) -> Any:
        if self.pool:
            return self.members[self.rng.integers(len(self.members))]
        return self.fresh(self.rng)

    def example(self) -> Any:
        """One of the largest instances. Drawing it leaves training's random numbers alone."""
        if self.pool:
            return max(self.pool, key=lambda member: member[0])[1]
        return self.fresh(np.random.default_rng(0), max(self.sizes))

    def watched(self) -> list[Any]:
        """What progress is measured on: fresh instances that steer nothing, or the user's pool."""
        if not self.families:
            return self.members[:_WATCHED_INSTANCES]
        (rng,) = self.rng.spawn(1)
        return [self.fresh(rng) for _ in range(_WATCHED_INSTANCES)]


def _checked_sizes(sizes: Any) -> tuple[int, ...]:
    several = sizes if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    checked = tuple(check_whole("A size", size, least=3) for size in several)
    if not checked:
        raise InputError("Give at least one size to train at, such as 20.")
    if max(checked) > MAX_TRAINING_SIZE:
        raise TooLargeError(
            f"Training takes at most {MAX_TRAINING_SIZE:,} nodes, not {max(checked):,}. Train"
            " small: policies transfer."
        )
    return checked
