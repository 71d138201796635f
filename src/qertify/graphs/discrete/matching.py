"""Matching: the heaviest pairs of which no two share a row, a column or a vertex."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from qertify.base.arrays import IntArray
from qertify.graphs.discrete import generators, relaxations
from qertify.graphs.discrete.instances import Matching
from qertify.graphs.discrete.limits import LIMITS
from qertify.graphs.discrete.packing import PackingProblem
from qertify.graphs.discrete.problem import as_moves
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.qaoa import packing_rows

_MOST_BLOSSOM_WORK = 3e6
"""Vertices times the sum of vertices and edges."""


class MatchingProblem(PackingProblem[Matching]):
    """An item is an edge. In a full table, it is row * columns + column."""

    name = "matching"
    dedicated_solvers = "the Hungarian and blossom algorithms"
    prices = "Sinkhorn's iteration, which nearly solves this problem"
    record = Matching
    headings = ("row", "column")
    generators = generators.MATCHING
    largest_generated = 1_900

    def other_baselines(self, instance: Matching) -> tuple[MethodResult, ...]:
        """No linear programme, as the optimum itself is quicker to find."""
        return packing_rows(instance, partial(self.objective, instance))

    def optimum(self, instance: Matching) -> OptimumBound:
        vertices, edges = len(instance.capacities), len(instance.ends)
        if instance.sides and math.prod(instance.sides) <= LIMITS["costs"]:
            best, method = _best_cells(instance, *instance.sides), "SciPy's linear_sum_assignment"
        elif not edges or vertices * (vertices + edges) <= _MOST_BLOSSOM_WORK:
            best, method = _best_edges(instance), "NetworkX's max_weight_matching"
        else:
            return self.bound(*relaxations.profit_bound(instance), instance.profits)
        return OptimumBound(self.objective(instance, best), True, method)

    def labelled(self, instance: Matching, solution: IntArray) -> Any:
        """In a table, a map from the matched rows to their columns. In a graph, the pairs."""
        labels, ends = instance.resource_labels, sorted(instance.ends[solution].tolist())
        pairs = [(labels[first], labels[second]) for first, second in ends]
        return dict(pairs) if instance.sides else pairs

    def columns(self, instance: Matching, solution: IntArray) -> Mapping[str, Iterable[Any]]:
        if instance.sides:
            return super().columns(instance, solution)
        pairs = self.labelled(instance, solution)
        return {"source": [pair[0] for pair in pairs], "target": [pair[1] for pair in pairs]}


def _best_cells(instance: Matching, rows: int, columns: int) -> IntArray:
    cells = instance.ends[:, 0], instance.ends[:, 1] - rows
    table, partners = np.zeros((rows, columns)), np.full(rows, -1)
    table[cells] = instance.profits.clip(min=0)
    matched, chosen = linear_sum_assignment(table, maximize=True)
    partners[matched] = chosen
    return np.flatnonzero((partners[cells[0]] == cells[1]) & (instance.profits > 0))


def _best_edges(instance: Matching) -> IntArray:
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph()
    for item, (first, second) in enumerate(instance.ends.tolist()):
        graph.add_edge(first, second, weight=float(instance.profits[item]), item=item)
    return as_moves(sorted(graph.edges[pair]["item"] for pair in nx.max_weight_matching(graph)))


PROBLEM = MatchingProblem()
