"""The travelling salesman problem on the common interface.

A move is the next city, and a solution is their order.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qertify.base.arrays import IntArray
from qertify.graphs.policy import CircuitKind, CircuitPolicy, Policy
from qertify.graphs.problem import MethodResult, NodeProblem, OptimumBound
from qertify.graphs.tsp import heuristics
from qertify.graphs.tsp.files import read_cities, write_tour
from qertify.graphs.tsp.generators import GENERATORS, longest_possible_tour
from qertify.graphs.tsp.instance import (
    MAX_CITIES,
    MAX_MATRIX_CITIES,
    Cities,
    as_cities,
    check_city_count,
)
from qertify.graphs.tsp.learnt.policy import NearestCandidate, RelaxationRule
from qertify.graphs.tsp.optimum import MAX_BOUND_CITIES, optimum

# Each heuristic, and the most cities that it is run on.
HEURISTICS: dict[str, tuple[Callable[[Cities], IntArray], int]] = {
    "nearest neighbour": (heuristics.nearest_neighbour, 30_000),
    "farthest insertion": (heuristics.farthest_insertion, 30_000),
    "Christofides": (heuristics.christofides, 200),
    "2-opt": (
        lambda cities: heuristics.two_opt(cities, heuristics.nearest_neighbour(cities)),
        30_000,
    ),
}


def _equivariant(scaling: str) -> CircuitKind:
    return CircuitKind("tsp.equivariant.EquivariantPolicy", ("depth",), {"scaling": scaling})


_CIRCUITS = {
    "learnt": CircuitKind("tsp.learnt.policy.LearntTourPolicy"),
    "equivariant": _equivariant("sqrt"),
    "skolik": _equivariant("skolik"),
    "pooled": _equivariant("pooled"),
    "su2": CircuitKind("tsp.su2.SU2Policy", ("size", "depth")),
}


class TravellingSalesman(NodeProblem[Cities]):
    """Find the shortest closed tour through every city."""

    name = "tsp"
    maximise = False
    any_first_move = True
    families = tuple(GENERATORS)
    circuits = _CIRCUITS
    dedicated_solvers = "LKH and Concorde"

    def generate(self, size: int, rng: np.random.Generator, family: str | None = None) -> Cities:
        check_city_count(size, MAX_MATRIX_CITIES if family == "uniform-edges" else MAX_CITIES)
        return GENERATORS[family or self.families[0]](size, rng)

    def read(self, path: Path, **options: Any) -> Cities:
        return read_cities(path, **options)

    def convert(self, source: Any) -> Cities:
        return as_cities(source)

    def legal_moves(self, instance: Cities, state: Any) -> IntArray:
        return np.setdiff1d(np.arange(instance.size), state)

    def worst_objective(self, size: int, family: str) -> float:
        return longest_possible_tour(size, family)

    def solution(self, instance: Cities, moves: Any) -> IntArray:
        return np.roll(np.asarray(moves), -int(np.argmin(moves)))

    def reopen(
        self, instance: Cities, moves: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray:
        return np.roll(moves, rng.integers(len(moves)))[:: rng.choice((1, -1))][:-count]

    def objective(self, instance: Cities, solution: IntArray) -> float:
        return instance.tour_length(solution)

    def simple_rule(self) -> NearestCandidate:
        return NearestCandidate()

    def feature_rules(self, policy: CircuitPolicy[Cities]) -> Mapping[str, Policy[Cities]]:
        return {"Held-Karp feature alone": RelaxationRule()} if policy.name == "learnt" else {}

    def caveats(self, policy: CircuitPolicy[Cities]) -> tuple[str, ...]:
        if policy.name != "learnt":
            return super().caveats(policy)
        strongest = (
            "The circuit's strongest input is classical: how often the Held-Karp relaxation uses"
            " each edge."
        )
        return strongest, *super().caveats(policy)

    def baselines(self, instance: Cities, seed: int = 0) -> tuple[MethodResult, ...]:
        return tuple(
            MethodResult(name, instance.tour_length(build(instance)))
            if instance.size <= limit
            else MethodResult(name, None, f"skipped: slow beyond {limit} cities")
            for name, (build, limit) in HEURISTICS.items()
        )

    def optimum(self, instance: Cities) -> OptimumBound | None:
        return optimum(instance) if instance.size <= MAX_BOUND_CITIES else None

    def polish(self, instance: Cities, solution: IntArray) -> IntArray:
        return heuristics.two_opt(instance, solution)

    def write(self, instance: Cities, solution: IntArray, path: Path) -> None:
        write_tour(instance, solution, path)


PROBLEM = TravellingSalesman()
