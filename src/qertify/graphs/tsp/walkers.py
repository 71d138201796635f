"""Greedy tour building: from the current city, go to the unvisited city with the highest score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.jit import kernel
from qertify.graphs.policy import Rollouts, Walker
from qertify.graphs.rules import NO_MOVE
from qertify.graphs.tsp.instance import Cities

MAX_TABLE_CITIES = 2000

Scores = Callable[[IntArray, BoolArray], FloatArray]
"""From the current cities (runs,) and unvisited ones (runs, cities) to finite scores for those."""


@dataclass(frozen=True, eq=False)
class TourWalker:
    """A tour may start anywhere."""

    cities: Cities

    @property
    def starts(self) -> IntArray:
        return np.arange(self.cities.size)


@dataclass(frozen=True, eq=False)
class TableWalker(TourWalker):
    """For scores that follow from the current city: ``table[u, v]`` scores going from u to v."""

    table: FloatArray

    @property
    def work(self) -> float:
        return 1.5 * self.cities.size**2

    def complete(self, prefixes: IntArray) -> Rollouts:
        runs = Rollouts.started(prefixes, self.cities.size)
        _follow_table(self.table, runs.moves, runs.runners_up, runs.margins)
        runs.objectives[:] = self.cities.tour_lengths(runs.moves)
        return runs


@dataclass(frozen=True, eq=False)
class SteppingWalker(TourWalker):
    """For scores that are worked out afresh at each step, for all runs in one call."""

    scores: Scores
    work: float

    def complete(self, prefixes: IntArray) -> Rollouts:
        size = self.cities.size
        runs = Rollouts.started(prefixes, size)
        unvisited = np.ones(runs.moves.shape, dtype=np.bool_)
        for step in range(1, size):
            unvisited[np.arange(len(unvisited)), runs.moves[:, step - 1]] = False
            free = np.flatnonzero(runs.moves[:, step] == NO_MOVE)
            if len(free):
                is_forced = step == size - 1
                scores = (
                    np.zeros((len(free), size))
                    if is_forced
                    else self.scores(runs.moves[free, step - 1], unvisited[free])
                )
                _choose(scores, unvisited, free, step, runs.moves, runs.runners_up, runs.margins)
        runs.objectives[:] = self.cities.tour_lengths(runs.moves)
        return runs


def fixed_score_walker(
    cities: Cities, rows: Callable[[IntArray], FloatArray], pair_work: float
) -> Walker:
    """A walker for scores that depend on the current city alone.

    ``rows`` gives them for some cities at a time.
    """
    if cities.size <= MAX_TABLE_CITIES:
        return TableWalker(cities, rows(np.arange(cities.size)))
    return SteppingWalker(cities, lambda current, _: rows(current), pair_work * cities.size**2)


@kernel
def _best_two(scores: FloatArray, unvisited: BoolArray) -> tuple[int, int, float]:
    """The best unvisited city, the runner-up and the margin between them.

    Ties go to the lower index.
    """
    best, second, best_score, second_score = NO_MOVE, NO_MOVE, -np.inf, -np.inf
    for city in range(len(scores)):
        score = scores[city] if unvisited[city] else -np.inf
        if score > best_score:
            second, second_score, best, best_score = best, best_score, city, score
        elif score > second_score:
            second, second_score = city, score
    if best == NO_MOVE:  # only scores that overflowed lead here
        return int(np.argmax(unvisited)), NO_MOVE, np.inf
    return best, second, best_score - second_score


@kernel
def _follow_table(
    table: FloatArray, moves: IntArray, runners_up: IntArray, margins: FloatArray
) -> None:
    unvisited = np.empty(len(table), dtype=np.bool_)
    for run in range(len(moves)):
        unvisited[:] = True
        for step in range(1, len(table)):
            current = moves[run, step - 1]
            unvisited[current] = False
            if moves[run, step] == NO_MOVE:
                moves[run, step], runners_up[run, step], margins[run, step] = _best_two(
                    table[current], unvisited
                )


@kernel
def _choose(
    scores: FloatArray,
    unvisited: BoolArray,
    runs: IntArray,
    step: int,
    moves: IntArray,
    runners_up: IntArray,
    margins: FloatArray,
) -> None:
    for row, run in enumerate(runs):
        moves[run, step], runners_up[run, step], margins[run, step] = _best_two(
            scores[row], unvisited[run]
        )
