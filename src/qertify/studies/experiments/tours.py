"""The tasks behind the experiments of "Transferable Equivariant Quantum Circuits for TSP".

Many cells share a trained policy or a set of instances. Each is a function of its arguments alone,
so it is cached.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.transferring import terms
from qertify.graphs.tsp import heuristics
from qertify.graphs.tsp.equivariant import EquivariantPolicy
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.optimum import optimum
from qertify.graphs.tsp.problem import PROBLEM
from qertify.graphs.tsp.q_policy import QPolicy
from qertify.graphs.tsp.q_training import q_learn
from qertify.graphs.tsp.su2 import SU2Policy
from qertify.studies.experiments import lifted
from qertify.training.q_learning import QSettings

SIZES = (4, 6, 8, 10, 12, 15)
EPISODES = 1000
TESTED_CITIES = 600
"""A seed's test set has about this many cities in all, and at least one instance."""
EPSILON_MOVES = 1000
LONGEST_EDGE = 2.0
MOST_CITIES = {"scratch": 20, "fine_tuned": 50, "christofides": 100}
"""Past these sizes a column is left empty: it would take most of the run."""

_START, _TUNE, _TEST = range(3)


class Course(NamedTuple):
    """All that fixes a policy's training, apart from the size."""

    circuit: str
    family: str
    episodes: int
    seed: int


def costs(
    circuit: str,
    source: int,
    target: int,
    seed: int,
    family: str = "uniform-edges",
    episodes: int = EPISODES,
    tested_cities: int = TESTED_CITIES,
) -> dict[str, float | None]:
    """Mean tour costs on fresh instances of ``target`` cities, for each way of getting a tour."""
    course = Course(circuit, family, episodes, seed)
    tests = shared_test_set(family, target, tested_cities, seed)
    ways: dict[str, Callable[[], FloatArray]] = {
        "zero_shot": lambda: tests.lengths(_trained(course, source).tour),
        "fine_tuned": lambda: tests.lengths(_tuned(course, source, target).tour),
        "scratch": lambda: tests.lengths(_trained(course, target).tour),
        "christofides": lambda: tests.christofides,
        "nearest_neighbour": lambda: tests.lengths(heuristics.nearest_neighbour),
        "optimum": lambda: tests.optima,
    }
    return {
        name: way().mean() if target <= MOST_CITIES.get(name, target) else None
        for name, way in ways.items()
    }


def ratios(
    circuit: str,
    source: int,
    target: int,
    family: str,
    seed: int,
    episodes: int = EPISODES,
    tested_cities: int = 200,
    largest: int = 1000,
) -> dict[str, float | None]:
    """``costs`` over the optimum or, past 60 cities, its Held-Karp lower bound.

    ``largest`` caps the target.
    """
    found = costs(circuit, source, min(target, largest), seed, family, episodes, tested_cities)
    least = found.pop("optimum")
    return {name: cost and least and cost / least for name, cost in found.items()}


def performance(
    source: int,
    target: int,
    seed: int,
    episodes: int = EPISODES,
    tested_cities: int = TESTED_CITIES,
) -> dict[str, float]:
    """The pooled circuit's tour quality, where 1 is optimal, beside the paper's estimated floor."""
    course = Course("pooled", "uniform-edges", episodes, seed)
    policy = _trained(course, source)
    tests = {
        size: shared_test_set(course.family, size, tested_cities, seed)
        for size in SIZES
        if size >= source
    }
    zero_shot = {size: tests[size].quality(policy.tour) for size in tests}
    structural = {size: tests[source].structural_term(size) for size in tests}
    drops = {size: zero_shot[source] - zero_shot[size] - structural[size] for size in tests}
    at_source = zero_shot[source] - terms.generalisation_term(source, episodes, delta=0.05)
    floor = at_source - structural[target]
    gap = terms.size_gap(source, target)
    return {
        "zero_shot": zero_shot[target],
        "fine_tuned": tests[target].quality(_tuned(course, source, target).tour),
        "estimate": floor - gap * (terms.fitted_strength(source, drops, target) or 0.0),
        "worst_case": floor - gap * terms.worst_case_strength(policy.parameters),
    }


def lifting(
    source: int,
    target: int,
    seed: int,
    episodes: int = EPISODES,
    tested_cities: int = TESTED_CITIES,
) -> dict[str, float]:
    """The tour quality of Appendix E's policies, and its split of the loss in transfer."""
    course = Course("pooled", "uniform-edges", episodes, seed)
    policy = _trained(course, source)
    assert isinstance(policy, EquivariantPolicy)
    home = shared_test_set(course.family, source, tested_cities, seed)
    away = shared_test_set(course.family, target, tested_cities, seed)

    def quality(values: Callable[[EquivariantPolicy, int, FloatArray], FloatArray]) -> float:
        return away.quality(
            lambda cities: lifted.greedy_tour(cities, values(policy, source, cities.matrix()))
        )

    at_source, as_lifted = home.quality(policy.tour), quality(lifted.lifted_values)
    as_twirled = quality(lifted.twirled_values)
    return {
        "at_source": at_source,
        "lifted": as_lifted,
        "twirled": as_twirled,
        "zero_shot": away.quality(policy.tour),
        "lifted_loss": at_source - as_lifted,
        "twirled_loss": at_source - as_twirled,
        "structural_term": home.structural_term(target),
    }


class _TestSet:
    def __init__(self, family: str, size: int, cities: int, seed: int) -> None:
        rng = np.random.default_rng([seed, size, _TEST])
        self.size = size
        self.instances = [
            PROBLEM.generate(size, rng, family) for _ in range(max(1, cities // size))
        ]
        self.optima = np.array([optimum(instance).value for instance in self.instances])

    @functools.cached_property
    def christofides(self) -> FloatArray:
        return self.lengths(heuristics.christofides)

    def lengths(self, tour_of: Callable[[Cities], IntArray]) -> FloatArray:
        return np.array([instance.tour_length(tour_of(instance)) for instance in self.instances])

    def quality(self, tour_of: Callable[[Cities], IntArray]) -> float:
        worst = LONGEST_EDGE * self.size
        return float(terms.quality(self.lengths(tour_of), self.optima, worst).mean())

    def structural_term(self, target: int) -> float:
        """The paper's, for transfer from this size."""
        worst, shortest = LONGEST_EDGE * self.size, float(self.optima.mean())
        return terms.structural_term(self.size, target, worst, shortest)


shared_test_set = functools.lru_cache(maxsize=64)(_TestSet)


@functools.lru_cache(maxsize=512)
def _trained(course: Course, size: int) -> QPolicy:
    rng = np.random.default_rng([course.seed, size, _START])
    start = (
        SU2Policy.start(rng, size)
        if course.circuit == "su2"
        else EquivariantPolicy.start(rng, 1, course.circuit)
    )
    return _learn(start, size, course.episodes, course.family, rng)


@functools.lru_cache(maxsize=512)
def _tuned(course: Course, source: int, target: int) -> QPolicy:
    rng = np.random.default_rng([course.seed, target, _TUNE])
    return _learn(_trained(course, source), target, course.episodes // 10, course.family, rng)


def _learn(
    policy: QPolicy, size: int, episodes: int, family: str, rng: np.random.Generator
) -> QPolicy:
    settings = QSettings(
        learning_rate=0.01,
        discount=0.9,
        batch_size=10,
        replay_size=10_000,
        update_every=5,
        target_every=3,
        epsilon_start=1.0,
        epsilon_decay=math.exp(-(size - 1) / EPSILON_MOVES),
        epsilon_floor=0.01,
    )
    return q_learn(policy, size, episodes, rng, family=family, settings=settings)[0]
