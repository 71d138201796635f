"""From a policy's greedy rule to a solution: one start, many starts, beam search, or rebuilding.

The budget counts rollouts, or the rebuilds of a ``LocalWalker``. It comes from the instance's size
and never from a clock, so a result is reproducible.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qertify.base.arrays import IntArray
from qertify.base.checks import check_choice
from qertify.base.progress import track
from qertify.base.threads import map_threads, thread_count
from qertify.errors import InputError
from qertify.graphs.annealing import LocalWalker, anneal, rebuild_budget
from qertify.graphs.policy import Rollouts, Walker, greedy_runs
from qertify.graphs.rules import NO_MOVE, Rules
from qertify.graphs.settings import DECODINGS

# The default budget, in the walkers' rough nanoseconds: so much for each pair of nodes, or 1000
# rollouts if that is more, up to a limit.
WORK_PER_PAIR, USUAL_ROLLOUTS, MOST_WORK = 3e3, 1000, 1e10
_LEAST_ROLLOUT_WORK = 1e3
_STARTS_SHARE = 0.2
_BATCH_MOVES = 2_000_000
_THREAD_WORK = 2e5
# A round of beam search advances three moves where the budget allows, and branches within three
# rounds' advance.
_ROUND_MOVES, _LEAST_ROUND_ROLLOUTS, _WINDOW_ROUNDS, _WIDTH_SHARE = 3, 6, 3, 0.3
_BEAM_SHARE_OF_REBUILD, _REBUILD_BATCH, _LEAST_REOPENED = 0.25, 8, 8

Reopen = Callable[[IntArray, int, np.random.Generator], IntArray]


class Decoded(NamedTuple):
    moves: IntArray
    objective: float
    rollouts: int


class Plan(NamedTuple):
    """One search, which can be run on any walker so that rules are compared fairly."""

    method: str
    budget: int
    is_local: bool
    """Whether it rebuilds by the walker's own kernel, and not by whole rollouts."""

    def run(self, problem: Rules[Any], walker: Walker, instance: Any, seed: int) -> Decoded:
        method, budget, is_local = self
        return decode(
            problem, walker, method, budget, instance=instance, seed=seed, is_local=is_local
        )


def plan_search(walker: Walker, size: int, method: str | None, effort: float = 1.0) -> Plan:
    """By default, rebuilding where that is local, and else beam search."""
    if method in (None, "rebuild") and isinstance(walker, LocalWalker):
        return Plan("rebuild", rebuild_budget(walker, effort), is_local=True)
    budget = 1 if method == "greedy" else rollout_budget(walker, size, effort)
    return Plan(method or "beam", budget, is_local=False)


def rollout_budget(walker: Walker, size: int, effort: float = 1.0) -> int:
    """How many rollouts the default budget, times ``effort``, pays for. It is at least one."""
    each = max(walker.work, _LEAST_ROLLOUT_WORK)
    work = min(max(WORK_PER_PAIR * size**2, USUAL_ROLLOUTS * each), MOST_WORK)
    return max(1, int(effort * work / each))


def decode(
    problem: Rules[Any],
    walker: Walker,
    method: str = "greedy",
    rollouts: int | None = None,
    *,
    instance: Any = None,
    seed: int = 0,
    is_local: bool = True,
) -> Decoded:
    """The best run that ``method`` finds within ``rollouts``, by default the usual budget.

    Only rebuilding needs the walker's ``instance``, and only it draws random numbers. It is local
    if the walker can do that and ``is_local`` allows it, and ``rollouts`` then counts rebuilds.
    """
    check_choice("decoding", method, DECODINGS)
    if method == "rebuild" and instance is None:
        raise InputError("Rebuilding needs the instance. Pass instance=, or call solve.")
    if method == "rebuild" and is_local and isinstance(walker, LocalWalker):
        rebuilds = rollouts or rebuild_budget(walker)
        moves = anneal(walker, problem.cost_sign, rebuilds, seed)
        objective = problem.checked_objective(instance, problem.solution_of(instance, moves))
        return Decoded(moves, objective, rebuilds)
    search = _Search(walker, problem.cost_sign)
    if method != "greedy":
        rollouts = rollouts or rollout_budget(walker, search.size)
        with track(rollouts, "Decoding") as search.advance:
            if method == "starts":
                search.try_starts(rollouts, width=1)
            elif method == "beam":
                search.beam(rollouts)
            else:
                rng = np.random.default_rng(seed)
                search.rebuild(partial(problem.reopen, instance), rollouts, rng)
    return Decoded(search.best.moves[0], float(search.best.objectives[0]), search.rollouts)


class _Search:
    """The best complete runs so far, best first.

    It begins with the greedy run from the first start.
    """

    def __init__(self, walker: Walker, sign: float) -> None:
        self.walker, self.sign = walker, sign
        self.best = greedy_runs(walker)
        self.rollouts = 1
        self.advance: Callable[[int], None] = lambda amount: None

    @property
    def size(self) -> int:
        """The most moves that a run has had room for."""
        return int(self.best.moves.shape[1])

    def try_starts(self, count: int, width: int) -> None:
        """Try ``count`` starts in all, spread evenly over the walker's."""
        starts = self.walker.starts
        count = min(count, len(starts))
        chosen = starts[np.arange(1, count) * len(starts) // count]
        for batch in self._batches(len(chosen)):
            self._enter(chosen[batch, None], width)

    def beam(self, rollouts: int) -> None:
        """Sweep from the first move to the last, trying the runner-up at the closest calls.

        A partial solution is worth what the policy's own greedy completion of it reaches.
        """
        length = int(np.count_nonzero(self.best.moves[0] != NO_MOVE))
        rounds = 1 + min(length // _ROUND_MOVES, rollouts // _LEAST_ROUND_ROLLOUTS)
        width = math.ceil(min(_WIDTH_SHARE * rollouts / rounds, _BATCH_MOVES / self.size))
        self.try_starts(math.ceil(_STARTS_SHARE * rollouts), width)
        for round_ in range(rounds):
            first = round_ * length // rounds
            last = first + math.ceil(_WINDOW_ROUNDS * length / rounds)
            self._branch(first, last, (rollouts - self.rollouts) // (rounds - round_), width)

    def rebuild(self, reopen: Reopen, rollouts: int, rng: np.random.Generator) -> None:
        """After a short beam search, have the policy make parts of the best run again."""
        self.beam(math.ceil(_BEAM_SHARE_OF_REBUILD * rollouts))
        least, most = min(_LEAST_REOPENED, self.size / 2), self.size - 1
        while self.rollouts < rollouts and most:
            moves = self.best.moves[0, self.best.moves[0] != NO_MOVE]
            count = min(_REBUILD_BATCH, rollouts - self.rollouts)
            prefixes = np.full((count, self.size), NO_MOVE, dtype=np.int64)
            for prefix in prefixes:
                kept = reopen(moves, int(least * (most / least) ** rng.random()), rng)
                prefix[: len(kept)] = kept
            self._enter(prefixes, width=1)

    def _branch(self, first: int, last: int, count: int, width: int) -> None:
        parents = self.best
        margins = parents.margins[:, first:last]
        count = min(count, int(np.count_nonzero(margins < np.inf)))
        closest = np.argsort(margins, axis=None, kind="stable")[:count]
        rows, steps = np.unravel_index(closest, margins.shape)
        margins[rows, steps] = np.inf  # each call is tried once
        steps = steps + first
        for batch in self._batches(len(rows)):
            prefixes = parents.moves[rows[batch], :last]
            prefixes[np.arange(prefixes.shape[1]) > steps[batch, None]] = NO_MOVE
            runners_up = parents.runners_up[rows[batch], steps[batch]]
            prefixes[np.arange(len(prefixes)), steps[batch]] = runners_up
            self._enter(prefixes, width)

    def _batches(self, count: int) -> list[slice]:
        rows = 1 + _BATCH_MOVES // self.size
        return [slice(first, first + rows) for first in range(0, count, rows)]

    def _enter(self, prefixes: IntArray, width: int) -> None:
        """Complete the prefixes, and keep the best ``width`` runs.

        New ones win ties, which crosses plateaus.
        """
        worthwhile = 1 + int(len(prefixes) * self.walker.work / _THREAD_WORK)
        pieces = min(thread_count(), len(prefixes), worthwhile)
        parts = map_threads(self.walker.complete, np.array_split(prefixes, pieces))
        runs = Rollouts.joined([*parts, self.best])
        kept = np.argsort(self.sign * runs.objectives, kind="stable")[:width]
        self.best = Rollouts._make(table[kept] for table in runs)
        self.rollouts += len(prefixes)
        self.advance(len(prefixes))
