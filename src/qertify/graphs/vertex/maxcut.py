"""Max-Cut: part the vertices in two so that the edges between the parts weigh most.

Weights may be negative.
"""

from typing import Any

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.jit import kernel
from qertify.graphs.problem import OptimumBound
from qertify.graphs.vertex.bounds import cut_bound
from qertify.graphs.vertex.graph import Adjacency, Graph
from qertify.graphs.vertex.problem import SHARED_FAMILIES, VertexProblem, learnt_circuit

MAX_EXACT_VERTICES = 25


class MaxCut(VertexProblem):
    """Move 2v + s puts vertex v on side s. A solution is the side without the first vertex."""

    name = "maxcut"
    maximise = True
    any_first_move = True
    goal = "cut"
    uses = "edges"
    greedy_name = "strongest-field greedy"
    dedicated_solvers = "breakout local search and BiqMac"
    families = (*SHARED_FAMILIES, "signed", "weighted", "dense", "hub")
    circuits = learnt_circuit(goal)

    def legal_moves(self, instance: Graph, state: Any) -> IntArray:
        is_open = ~instance.membership(np.asarray(state, dtype=np.int64) // 2)
        return np.flatnonzero(is_open.repeat(2))

    def worst_objective(self, size: int, family: str) -> float:
        """That of the empty set. A cut below it counts as no better."""
        return 0.0

    def solution(self, instance: Graph, moves: Any) -> IntArray:
        sides = np.sort(moves) % 2
        return np.flatnonzero(sides != sides[0])

    def objective(self, instance: Graph, solution: IntArray) -> float:
        first, second = instance.membership(solution)[instance.edges.T]
        return float(instance.weights[first != second].sum())

    def optimum(self, instance: Graph) -> OptimumBound | None:
        if instance.size > MAX_EXACT_VERTICES:
            return cut_bound(instance)
        return OptimumBound(self.objective(instance, best_side(instance)), True, "every cut tried")

    def polish(self, instance: Graph, solution: IntArray) -> IntArray:
        sides = instance.membership(solution)
        _flip_while_better(instance.adjacency, sides)
        return np.flatnonzero(sides != sides[0])


def best_side(graph: Graph) -> IntArray:
    """The side of the heaviest cut that lacks the first vertex, by trying every one."""
    sides = _best_of_all_cuts(graph.matrix()) >> np.arange(graph.size) & 1
    return np.flatnonzero(sides != sides[0])


@kernel
def _flip_while_better(graph: Adjacency, sides: BoolArray) -> None:
    improved = True
    while improved:
        improved = False
        for vertex in range(len(sides)):
            gain = rounding = 0.0
            for arc in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
                is_uncut = sides[graph.neighbours[arc]] == sides[vertex]
                gain += graph.weights[arc] * (1 if is_uncut else -1)
                rounding += 1e-10 * abs(graph.weights[arc])
            if gain > rounding:
                sides[vertex], improved = not sides[vertex], True


@kernel
def _best_of_all_cuts(weights: FloatArray) -> int:
    """The best side as bits. Gray code order visits each cut by flipping one vertex."""
    size = len(weights)
    fields = np.zeros(size)
    for vertex in range(size):
        fields[vertex] = weights[vertex].sum()
    side, cut, best_side, best_cut = 0, 0.0, 0, 0.0
    for count in range(1, 2 ** (size - 1)):
        vertex = 0
        while not count >> vertex & 1:
            vertex += 1
        spin = 1 - 2 * (side >> vertex & 1)
        cut += spin * fields[vertex]
        side ^= 1 << vertex
        for other in range(size):
            fields[other] -= 2 * spin * weights[vertex, other]
        if cut > best_cut:
            best_side, best_cut = side, cut
    return best_side


PROBLEM = MaxCut()
