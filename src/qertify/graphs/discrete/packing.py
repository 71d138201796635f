"""The most profitable items that fit: what knapsacks, set packings and matchings share."""

from typing import Any, TypeVar

import numpy as np

from qertify.base.arrays import IntArray
from qertify.errors import InputError
from qertify.graphs.discrete import relaxations
from qertify.graphs.discrete.fitting import rows_of, take_in_turn
from qertify.graphs.discrete.instances import Packing
from qertify.graphs.discrete.problem import DiscreteProblem, as_moves, skipped
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.rules import membership

PackingT = TypeVar("PackingT", bound=Packing)

_MOST_EXCHANGE_WORK = 3e8
_ROUNDED = "rounded linear programme"


class PackingProblem(DiscreteProblem[PackingT]):
    """Move i takes item i. A solution lists the items, in rising order."""

    maximise = True

    def legal_moves(self, instance: PackingT, state: Any) -> IntArray:
        """The items that fit and bring a profit."""
        taken, uses = as_moves(state), instance.uses.tocoo()
        is_open = ~membership(taken, len(instance.profits), "items") & (instance.profits > 0)
        is_over = instance.loads(taken)[uses.col] + uses.data > instance.room[uses.col]
        is_open[uses.row[is_over]] = False
        return np.flatnonzero(is_open)

    def solution(self, instance: PackingT, moves: Any) -> IntArray:
        return np.sort(as_moves(moves))

    def objective(self, instance: PackingT, solution: IntArray) -> float:
        taken = membership(solution, len(instance.profits), "items")
        loads = instance.loads(as_moves(solution))
        for over in np.flatnonzero(loads > instance.room)[:1]:
            raise InputError(
                f"The solution uses {loads[over]:.15g} of {instance.resource_labels[over]!r}, whose"
                f" capacity is {instance.capacities[over]:.15g}."
            )
        return float(instance.profits[taken].sum())

    def worst_objective(self, size: int, family: str) -> float:
        return 0.0

    def baselines(self, instance: PackingT, seed: int = 0) -> tuple[MethodResult, ...]:
        greedy = _filled(instance, _by_efficiency(instance))
        is_quick = len(greedy) * instance.uses.nnz <= _MOST_EXCHANGE_WORK
        simple = self.greedy_and_polished(instance, greedy, is_quick=is_quick)
        return *simple, *self.other_baselines(instance)

    def other_baselines(self, instance: PackingT) -> tuple[MethodResult, ...]:
        """Take the items in the order of the shares that the linear programme takes of them."""
        relaxed = relaxations.linear_programme(instance)
        if relaxed is None:
            return (skipped(_ROUNDED),)
        order = _by_efficiency(instance)
        order = order[np.argsort(-relaxed.shares[order].round(9), kind="stable")]
        return (self.measure(instance, _ROUNDED, _filled(instance, order), "SciPy's HiGHS"),)

    def polish(self, instance: PackingT, solution: IntArray) -> IntArray:
        """Give up an item and fill its room greedily with others, while that gains."""
        order, profits = _by_efficiency(instance), instance.profits
        best, improved = _filled(instance, order, solution), True
        while improved:
            improved = False
            for item in best.tolist():
                other = _filled(instance, order[order != item], best[best != item])
                if profits[other].sum() > (1 + 1e-12) * profits[best].sum():
                    best, improved = _filled(instance, order, other), True
        return best

    def optimum(self, instance: PackingT) -> OptimumBound:
        best = relaxations.best_items(instance)
        if best is not None:
            return OptimumBound(self.objective(instance, best), True, "branch and bound")
        return self.bound(*relaxations.profit_bound(instance), instance.profits)


def _by_efficiency(instance: Packing) -> IntArray:
    order = np.argsort(-instance.efficiencies, kind="stable")
    return order[instance.profits[order] > 0]


def _filled(instance: Packing, order: IntArray, kept: IntArray | None = None) -> IntArray:
    """The items ``kept``, and then each one in ``order`` that still fits."""
    taken = np.zeros(len(instance.profits), dtype=np.bool_)
    turns = order if kept is None else np.concatenate([kept, order])
    take_in_turn(rows_of(instance.uses), instance.room, turns, taken)
    return np.flatnonzero(taken)
