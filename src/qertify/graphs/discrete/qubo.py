"""QUBO: the bits of least quadratic cost. An Ising model is one, in other variables.

It is a Max-Cut on one more vertex, whose classical methods and bounds therefore serve.
"""

from functools import partial
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.discrete import generators
from qertify.graphs.discrete.instances import Qubo
from qertify.graphs.discrete.problem import DiscreteProblem, as_moves
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.qaoa import qubo_rows
from qertify.graphs.rules import membership
from qertify.graphs.vertex.bounds import cut_bound
from qertify.graphs.vertex.maxcut import MAX_EXACT_VERTICES, best_side
from qertify.graphs.vertex.maxcut import PROBLEM as MAX_CUT


class QuboProblem(DiscreteProblem[Qubo]):
    """Move 2v + b sets bit v to b. A solution lists the bits that are 1."""

    name = "qubo"
    dedicated_solvers = "tabu search and Gurobi"
    maximise = False
    record = Qubo
    generators = generators.QUBO
    largest_generated = 15_000

    def legal_moves(self, instance: Qubo, state: Any) -> IntArray:
        is_set = membership(as_moves(state) // 2, instance.size, "variables")
        return np.flatnonzero(~is_set.repeat(2))

    def features(self, instance: Qubo, state: Any, moves: IntArray) -> FloatArray:
        """How much a move lowers the cost, with the open bits at one half."""
        made, graph = as_moves(state), instance.graph
        shifts = np.zeros(instance.size)
        shifts[made // 2] = made % 2 - 0.5
        slopes = instance.slopes + graph.fields(shifts)
        return slopes[moves // 2] * (0.5 - moves % 2)

    def solution(self, instance: Qubo, moves: Any) -> IntArray:
        made = as_moves(moves)
        return np.sort(made[made % 2 == 1] // 2)

    def objective(self, instance: Qubo, solution: IntArray) -> float:
        bits, graph = membership(solution, instance.size, "variables"), instance.graph
        coupled = graph.weights[bits[graph.edges].all(axis=1)].sum()
        return float(instance.offset + instance.linear[bits].sum() + coupled)

    def worst_objective(self, size: int, family: str) -> float:
        """That of no bits, or the mean over random spins. A higher cost counts as no worse."""
        return 0.0

    def baselines(self, instance: Qubo, seed: int = 0) -> tuple[MethodResult, ...]:
        side = MAX_CUT.greedy_solution(MAX_CUT.simple_rule(), instance.as_cut)
        qaoa = qubo_rows(instance, partial(self.objective, instance))
        return *self.greedy_and_polished(instance, side - 1), *qaoa

    def polish(self, instance: Qubo, solution: IntArray) -> IntArray:
        return MAX_CUT.polish(instance.as_cut, solution + 1) - 1

    def optimum(self, instance: Qubo) -> OptimumBound:
        if instance.as_cut.size <= MAX_EXACT_VERTICES:
            best = best_side(instance.as_cut) - 1
            return OptimumBound(self.objective(instance, best), True, "every choice tried")
        graph, cut = instance.graph, cut_bound(instance.as_cut)
        # A negative coupling is least when half of it goes to each of its bits.
        halves = np.minimum(graph.weights, 0).repeat(2) / 2
        slopes = instance.linear + np.bincount(graph.edges.ravel(), halves, instance.size)
        bounds = [(float(np.minimum(slopes, 0).sum()), "linear bound")]
        if cut is not None:
            bounds.append((-cut.value, cut.method))
        least = self.bound(*max(bounds), instance.linear, graph.weights)
        return OptimumBound(instance.offset + least.value, False, least.method)

    def columns(self, instance: Qubo, solution: IntArray) -> dict[str, Any]:
        bits = membership(solution, instance.size, "variables")
        values = np.where(bits, 1, -1 if instance.is_spin else 0)
        return {"variable": list(instance.labels), "value": values.tolist()}


PROBLEM = QuboProblem()
