"""Greedy runs and annealed chains on any board."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.annealing import Annealing, Random
from qertify.graphs.policy import Rollouts
from qertify.graphs.quadratic.board import Setup
from qertify.graphs.quadratic.contest import Contest, Weights
from qertify.graphs.quadratic.methods import kernel_for
from qertify.graphs.quadratic.runs import Builder, build, rebuild
from qertify.graphs.rules import NO_MOVE

_CALL_WORK = 5e4
_LEAST_REBUILDS = 10_000
_MELTING_REBUILDS, _COOLING_REBUILDS = 20, 100
"""For each move: the fewest that are worth the full heat, and a further cooling."""
_MOST_WORK = 6e9
"""Of one chain. A printed result runs the search three times: twice with no circuit."""


@dataclass(frozen=True, eq=False)
class BoardWalker:
    """A ``LocalWalker``: the circuit's, or a classical rule's if the weights have no strength."""

    setup: Setup
    weights: Weights

    @cached_property
    def starts(self) -> IntArray:
        """The policy's own first move, and then the board's."""
        builder = self.builder(np.empty(0, np.int64))
        own_choice = advance(builder, Rollouts.empty(1, 1)).moves[0, 0]
        return np.append(own_choice, self.setup.starts[self.setup.starts != own_choice])

    @property
    def work(self) -> float:
        return _CALL_WORK + self.setup.work

    def builder(self, given: IntArray) -> Builder:
        """An empty board, with room for the given moves."""
        return Builder(self.setup.board(given), Contest.empty(self.weights), self.setup.width)

    def complete(self, prefixes: IntArray) -> Rollouts:
        runs = Rollouts.started(prefixes, max(1, self.setup.steps))
        for row, prefix in enumerate(prefixes):
            advance(self.builder(prefix), Rollouts._make(table[row : row + 1] for table in runs))
        return runs._replace(objectives=self.setup.cost_sign * runs.objectives + 0.0)

    def annealing(self) -> Annealing:
        """Where the budget gives each move few rebuilds, heat would undo more than they mend."""
        plan = self.setup.annealing
        rebuilds = min(max(plan.rebuilds, _LEAST_REBUILDS), _MOST_WORK / plan.work)
        each = rebuilds / max(1, self.setup.steps)
        if each < _MELTING_REBUILDS:
            warmth = (plan.hot / plan.cold) ** (each / _MELTING_REBUILDS)
            plan = plan._replace(hot=plan.cold * warmth)
        coolings = max(1, min(plan.coolings, int(each / _COOLING_REBUILDS)))
        return plan._replace(rebuilds=rebuilds, coolings=coolings)

    def chain(self, moves: IntArray) -> "BoardChain":
        builder, run = self.builder(moves), Rollouts.started(moves[None], max(1, self.setup.steps))
        advance(builder, run, is_kept=True)
        return BoardChain(self, builder, run.moves[0], run.objectives)


@dataclass(frozen=True, eq=False)
class BoardChain:
    walker: BoardWalker
    builder: Builder = field(repr=False)
    best_moves: IntArray
    best_cost: FloatArray

    def rebuild(self, count: int, temperature: float, random: Random) -> float:
        setup, heat = self.walker.setup, float(temperature)
        if setup.steps:
            kernel = kernel_for(type(self.builder.board), rebuild)
            spread = float(setup.spread(heat))
            kernel(self.builder, count, heat, spread, random, self.best_moves, self.best_cost)
        return setup.cost_sign * float(self.best_cost[0])

    def moves(self) -> IntArray:
        """A packing may still have room for an item far from the parts, which the policy adds."""
        if self.best_moves[-1] != NO_MOVE:
            return self.best_moves.copy()
        completed: IntArray = self.walker.complete(self.best_moves[None]).moves[0]
        return completed


def advance(builder: Builder, run: Rollouts, is_kept: bool = False) -> Rollouts:
    """Fill the one row of ``run``, and leave the builder's contest at the step after it."""
    kernel_for(type(builder.board), build)(builder, run, is_kept)
    return run
