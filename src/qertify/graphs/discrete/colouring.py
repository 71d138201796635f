"""Graph colouring: the fewest colours with which no edge joins two vertices of one colour."""

import heapq
from typing import Any

import numpy as np

from qertify.base.arrays import IntArray
from qertify.base.jit import kernel
from qertify.errors import InputError
from qertify.graphs.discrete import generators
from qertify.graphs.discrete.chromatic import chromatic_bound
from qertify.graphs.discrete.instances import Colouring
from qertify.graphs.discrete.problem import DiscreteProblem, as_moves
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.vertex.graph import Adjacency, Graph

_RECOLOURINGS = 100


class ColouringProblem(DiscreteProblem[Colouring]):
    """Move vertex * palette + colour colours a vertex. A solution lists each vertex's colour."""

    name = "colouring"
    dedicated_solvers = "TabuCol and HEAD"
    maximise = False
    record = Colouring
    headings = ("vertex", "colour")
    generators = generators.COLOURING
    largest_generated = 15_000

    def legal_moves(self, instance: Colouring, state: Any) -> IntArray:
        """Any colour in use that no neighbour has, or the lowest that is not in use."""
        palette, edges = instance.palette, instance.graph.edges
        colours = np.full(instance.size, -1)
        colours[as_moves(state) // palette] = as_moves(state) % palette
        spare = np.setdiff1d(np.arange(palette), colours)[:1]
        offered = np.union1d(colours[colours >= 0], spare)
        cells = np.add.outer(np.flatnonzero(colours < 0) * palette, offered)
        opposite = colours[edges[:, ::-1]]
        blocked = (edges * palette + opposite)[opposite >= 0]
        return np.setdiff1d(cells, blocked)

    def solution(self, instance: Colouring, moves: Any) -> IntArray:
        return as_moves(np.unique(np.sort(moves) % instance.palette, return_inverse=True)[1])

    def objective(self, instance: Colouring, solution: IntArray) -> float:
        colours, edges = as_moves(solution), instance.graph.edges
        if colours.shape != (instance.size,) or colours.min() < 0:
            raise InputError(f"Each of the {instance.size} vertices needs a colour from 0 up.")
        for edge in edges[colours[edges[:, 0]] == colours[edges[:, 1]]][:1]:
            ends = tuple(instance.labels[end] for end in edge)
            raise InputError(f"The colouring gives one colour to both ends of the edge {ends}.")
        return float(len(np.unique(colours)))

    def worst_objective(self, size: int, family: str) -> float:
        return float(size)

    def baselines(self, instance: Colouring, seed: int = 0) -> tuple[MethodResult, ...]:
        graph = instance.graph
        by_degree = _first_fit(graph.adjacency, np.argsort(-graph.degrees, kind="stable"))
        return (
            *self.greedy_and_polished(instance, dsatur(graph), "DSATUR"),
            self.measure(instance, "largest degree first", by_degree),
        )

    def polish(self, instance: Colouring, solution: IntArray) -> IntArray:
        """Culberson's iterated greedy: colouring again class by class never needs more colours."""
        colours, rng = solution, np.random.default_rng(0)
        for turn in range(_RECOLOURINGS):
            ranks = rng.permutation(colours.max() + 1)[colours] if turn % 3 == 2 else -colours
            colours = _first_fit(instance.graph.adjacency, np.argsort(ranks, kind="stable"))
        return colours

    def optimum(self, instance: Colouring) -> OptimumBound:
        reached = self.polish(instance, dsatur(instance.graph))
        return chromatic_bound(instance.graph, int(self.objective(instance, reached)))

    def labelled(self, instance: Colouring, solution: IntArray) -> Any:
        """A map from each vertex to its colour, counting from 1."""
        return dict(zip(instance.labels, (solution + 1).tolist(), strict=True))


def dsatur(graph: Graph) -> IntArray:
    """Brélaz's rule. It gives NetworkX's colouring, which takes time vertices x edges there."""
    degrees = graph.degrees.tolist()
    colours = [-1] * len(degrees)
    around = [0] * len(degrees)  # the neighbours' colours, as bits
    queue = sorted((0, -degree, vertex) for vertex, degree in enumerate(degrees))
    while queue:
        *_, vertex = heapq.heappop(queue)
        if colours[vertex] >= 0:
            continue
        lowest_free = ~around[vertex] & (around[vertex] + 1)
        colours[vertex] = lowest_free.bit_length() - 1
        for other in graph.neighbours(vertex).tolist():
            if colours[other] < 0 and not around[other] & lowest_free:
                around[other] |= lowest_free
                heapq.heappush(queue, (-around[other].bit_count(), -degrees[other], other))
    return as_moves(colours)


@kernel
def _first_fit(graph: Adjacency, order: IntArray) -> IntArray:
    """Give each vertex in turn the lowest colour that no neighbour has."""
    colours = np.full(len(order), -1)
    barred_for = np.full(len(order) + 1, -1)  # the last entry takes the marks of "no colour"
    for vertex in order:
        for neighbour in graph.neighbours[graph.offsets[vertex] : graph.offsets[vertex + 1]]:
            barred_for[colours[neighbour]] = vertex
        colour = 0
        while barred_for[colour] == vertex:
            colour += 1
        colours[vertex] = colour
    return colours


PROBLEM = ColouringProblem()
