"""The chromatic number of a small graph, and a clique as a bound on that of any graph."""

import numpy as np

from qertify.graphs.problem import OptimumBound
from qertify.graphs.vertex.graph import Graph

MAX_EXACT_VERTICES, MAX_BRANCHES = 64, 20_000
_CLIQUE_STARTS = 200


def chromatic_bound(graph: Graph, reached: int) -> OptimumBound:
    """The optimum or a lower bound, given that some colouring has ``reached`` colours."""
    clique = _greedy_clique(graph)
    if len(clique) == reached:
        return OptimumBound(float(reached), True, "a clique of that size")
    if graph.size > MAX_EXACT_VERTICES:
        return OptimumBound(float(len(clique)), False, "a clique")
    search = _Backtracking(graph)
    for colours in range(len(clique), reached):
        if search.can_colour(clique, colours):
            return OptimumBound(float(colours), True, "backtracking")
        if search.branches > MAX_BRANCHES:
            return OptimumBound(float(colours), False, "backtracking, cut short")
    return OptimumBound(float(reached), True, "backtracking")


def _greedy_clique(graph: Graph) -> list[int]:
    """The largest that grows from a vertex of high degree, by the neighbour of highest degree."""
    degrees, best = graph.degrees, [0]
    for vertex in np.argsort(-degrees, kind="stable")[:_CLIQUE_STARTS].tolist():
        clique, common = [vertex], graph.neighbours(vertex)
        while len(common) and len(clique) + len(common) > len(best):
            clique.append(int(common[degrees[common].argmax()]))
            common = np.intersect1d(common, graph.neighbours(clique[-1]), assume_unique=True)
        best = max(best, clique, key=len)
    return best


class _Backtracking:
    """Sets of vertices are the bits of a number."""

    def __init__(self, graph: Graph) -> None:
        self.neighbours = [0] * graph.size
        for first, second in graph.edges.tolist():
            self.neighbours[first] |= 1 << second
            self.neighbours[second] |= 1 << first
        self.branches = 0

    def can_colour(self, clique: list[int], colours: int) -> bool:
        """Whether a colouring was found before the branches ran out."""
        left = (1 << len(self.neighbours)) - 1 - sum(1 << vertex for vertex in clique)
        barred = [self.neighbours[vertex] for vertex in clique]
        return self._extend(left, barred + [0] * (colours - len(clique)))

    def _extend(self, left: int, barred: list[int]) -> bool:
        """Colour the vertices ``left``, the most hemmed in first. ``barred`` has each colour's."""
        self.branches += 1
        if not left or self.branches > MAX_BRANCHES:
            return not left
        at_least = [left]  # the vertices that are barred from at least 0, 1, 2... colours
        for closed in barred:
            raised = [at_least[0], *(vertices & closed for vertices in at_least)]
            at_least = [old | new for old, new in zip([*at_least, 0], raised, strict=True)]
        vertex = next(filter(None, reversed(at_least))).bit_length() - 1
        for colour, closed in enumerate(barred):
            is_like_earlier = closed in barred[:colour]
            if not closed >> vertex & 1 and not is_like_earlier:
                later = [*barred[:colour], closed | self.neighbours[vertex], *barred[colour + 1 :]]
                if self._extend(left ^ 1 << vertex, later):
                    return True
        return False
