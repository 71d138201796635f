"""What the vertex problems share. A solution is a set of vertices, in rising order."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qertify.base.arrays import BoolArray, IntArray
from qertify.base.jit import kernel
from qertify.graphs.policy import CircuitKind
from qertify.graphs.problem import POOLED, MethodResult, NodeProblem
from qertify.graphs.qaoa import cut_rows, set_rows
from qertify.graphs.vertex.files import read_graph
from qertify.graphs.vertex.generators import GENERATORS
from qertify.graphs.vertex.graph import Adjacency, Graph, Weights, check_graph_size
from qertify.graphs.vertex.objects import as_graph
from qertify.graphs.vertex.walkers import GreedyRule
from qertify.graphs.writing import write_columns

SHARED_FAMILIES = ("random", "scale-free", "geometric", "lattice")


def learnt_circuit(goal: str) -> Mapping[str, CircuitKind]:
    learnt = CircuitKind("vertex.learnt.LearntVertexPolicy", fixed={"goal": goal})
    return {"learnt": learnt, "pooled": POOLED}


class VertexProblem(NodeProblem[Graph]):
    """A problem on a ``Graph``. A subclass sets the attributes below."""

    goal: str
    greedy_name: str
    uses: Weights

    def generate(self, size: int, rng: np.random.Generator, family: str | None = None) -> Graph:
        check_graph_size(size, 0)
        family = family or self.families[0]
        return replace(GENERATORS[family](size, rng), name=family)

    def read(self, path: Path, **options: Any) -> Graph:
        return self._noting_unused(read_graph(path, self.uses, **options))

    def convert(self, source: Any) -> Graph:
        if isinstance(source, Graph):
            return source
        return self._noting_unused(as_graph(source, self.uses))

    def _noting_unused(self, graph: Graph) -> Graph:
        if self.uses == "edges" and graph.vertex_weights is not None:
            return replace(graph, summary=f"{graph.summary} A cut does not use vertex weights.")
        if self.uses == "vertices" and graph.has_edge_weights:
            return replace(graph, summary=f"{graph.summary} {self.name} does not use edge weights.")
        return graph

    def reopen(
        self, instance: Graph, moves: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray:
        reopened = _ball(instance.adjacency, int(rng.integers(instance.size)), count)
        kept: IntArray = moves[~reopened[moves // 2 if self.goal == "cut" else moves]]
        return kept

    def simple_rule(self) -> GreedyRule:
        return GreedyRule(self.goal)

    def baselines(self, instance: Graph, seed: int = 0) -> tuple[MethodResult, ...]:
        greedy = self.greedy_solution(self.simple_rule(), instance)
        polished = self.objective(instance, self.polish(instance, greedy))
        is_weighed = self.uses == "vertices" and instance.vertex_weights is not None
        name = "weight-per-degree greedy" if is_weighed else self.greedy_name
        return (
            MethodResult(name, self.objective(instance, greedy)),
            MethodResult("local search", polished, "from the greedy result"),
            *self._qaoa_rows(instance),
        )

    def _qaoa_rows(self, graph: Graph) -> tuple[MethodResult, ...]:
        if self.goal == "cut":
            return cut_rows(graph, partial(self.objective, graph))
        return set_rows(
            graph,
            measure=lambda members: self.objective(graph, self.solution(graph, members)),
            objective_at=lambda weight: weight if self.maximise else graph.worths.sum() - weight,
        )

    def write(self, instance: Graph, solution: IntArray, path: Path) -> None:
        write_columns(path, {"vertex": self.labelled(instance, solution)})


@kernel
def _ball(graph: Adjacency, centre: int, count: int) -> BoolArray:
    """The first ``count`` vertices that a breadth-first search reaches."""
    inside, queue = np.zeros(len(graph.offsets) - 1, np.bool_), np.empty(count + 1, np.int64)
    inside[centre], queue[0], done, reached = True, centre, 0, 1
    while done < reached < count:
        vertex = queue[done]
        for neighbour in graph.neighbours[graph.offsets[vertex] : graph.offsets[vertex + 1]]:
            if reached < count and not inside[neighbour]:
                inside[neighbour], queue[reached] = True, neighbour
                reached += 1
        done += 1
    return inside
