"""Quadratic assignment: place facilities so that the sum of flow times distance is least."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import helmert, svdvals
from scipy.optimize import linear_sum_assignment, quadratic_assignment

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.files import write_atomically
from qertify.graphs.discrete import generators
from qertify.graphs.discrete.instances import Qap
from qertify.graphs.discrete.limits import LIMITS
from qertify.graphs.discrete.problem import (
    MOST_PERMUTED,
    DiscreteProblem,
    all_orders,
    as_moves,
    free_cells,
    skipped,
)
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.rules import membership

_MOST_SWAPPED, _MOST_FOR_FAQ, _MOST_GREEDY = 300, 500, 1_000
_FAQ = "SciPy's FAQ"


class QapProblem(DiscreteProblem[Qap]):
    """Move facility * size + location places a facility. A solution lists their locations."""

    name = "qap"
    dedicated_solvers = "robust tabu search"
    maximise = False
    record = Qap
    headings = ("facility", "location")
    generators = generators.QAP
    largest_generated = LIMITS["facilities"]

    def legal_moves(self, instance: Qap, state: Any) -> IntArray:
        return free_cells(state, instance.size, instance.size)

    def features(self, instance: Qap, state: Any, moves: IntArray) -> FloatArray:
        """What a move adds to the cost among the facilities placed so far, negated."""
        placed, places = np.divmod(as_moves(state), instance.size)
        added = instance.lone_costs() + _interactions(instance, placed, places)
        return -added.ravel()[moves]

    def solution(self, instance: Qap, moves: Any) -> IntArray:
        return np.sort(as_moves(moves)) % instance.size

    def objective(self, instance: Qap, solution: IntArray) -> float:
        membership(solution, instance.size, "locations", needed=instance.size)
        return float((instance.flows * instance.distances[np.ix_(solution, solution)]).sum())

    def worst_objective(self, size: int, family: str) -> float:
        return float(size * (size - 1) * generators.HIGHEST_COST**2)

    def baselines(self, instance: Qap, seed: int = 0) -> tuple[MethodResult, ...]:
        if instance.size > _MOST_GREEDY:
            return tuple(map(skipped, ("greedy rule", "local search", _FAQ)))
        is_quick = instance.size <= _MOST_SWAPPED
        simple = self.greedy_and_polished(instance, _greedy(instance), is_quick=is_quick)
        if instance.size > _MOST_FOR_FAQ:
            return *simple, skipped(_FAQ)
        options: Any = {"rng": np.random.default_rng(seed)}
        found = quadratic_assignment(instance.flows, instance.distances, options=options)
        return *simple, self.measure(instance, _FAQ, as_moves(found.col_ind), "one run")

    def polish(self, instance: Qap, solution: IntArray) -> IntArray:
        """Swap two facilities while that is cheaper."""
        places, everyone = solution.copy(), np.arange(instance.size)
        flow_spans, distance_spans = _spans(instance.flows), _spans(instance.distances)
        rounding = 1e-10 * np.abs(instance.flows).max() * np.abs(instance.distances).max()
        costs, improved = _interactions(instance, everyone, places), True
        while improved:
            improved = False
            for one, own in enumerate(places):
                changes = costs[one, places] + costs[:, own] - costs[everyone, places]
                changes += flow_spans[one] * distance_spans[own, places] - costs[one, own]
                if changes[other := changes.argmin()] < -rounding * instance.size:
                    pair = np.array([one, other])
                    costs -= _interactions(instance, pair, places[pair])
                    places[pair] = places[pair[::-1]]
                    costs += _interactions(instance, pair, places[pair])
                    improved = True
        return places

    def optimum(self, instance: Qap) -> OptimumBound:
        flows, distances = instance.flows, instance.distances
        if instance.size > MOST_PERMUTED:
            bounds = [
                (_gilmore_lawler(instance), "Gilmore and Lawler"),
                (_projection_bound(instance), "eigenvalue bound"),
            ]
            return self.bound(*max(bounds), flows, distances)
        orders = all_orders(instance.size)
        costs = np.einsum("ij,pij->p", flows, distances[orders[:, :, None], orders[:, None]])
        best = self.objective(instance, orders[costs.argmin()])
        return OptimumBound(best, True, "every placement tried")

    def labelled(self, instance: Qap, solution: IntArray) -> Any:
        """A map from each facility to its location."""
        locations = (instance.location_labels[place] for place in solution.tolist())
        return dict(zip(instance.labels, locations, strict=True))

    def write(self, instance: Qap, solution: IntArray, path: Path) -> None:
        """As QAPLIB does: the size and the cost, then the locations from 1. Or else as CSV."""
        if path.suffix.lower() == ".csv":
            return super().write(instance, solution, path)
        cost, places = self.objective(instance, solution), " ".join(map(str, solution + 1))
        return write_atomically(path, f"{instance.size} {cost:.17g}\n{places}\n")


def _interactions(instance: Qap, placed: IntArray, places: IntArray) -> FloatArray:
    """(facilities, locations): the cost of each with those ``placed``, in both directions."""
    flows = np.vstack([instance.flows[placed], instance.flows.T[placed]])
    distances = np.vstack([instance.distances[places], instance.distances.T[places]])
    return flows.T @ distances


def _spans(matrix: FloatArray) -> FloatArray:
    """M_ii + M_jj - M_ij - M_ji: the term of a swap that concerns the two alone."""
    return np.asarray(np.add.outer(matrix.diagonal(), matrix.diagonal()) - matrix - matrix.T)


def _greedy(instance: Qap) -> IntArray:
    """Always make the placement that adds least."""
    added = instance.lone_costs()
    places = np.empty(instance.size, dtype=np.int64)
    for _ in range(instance.size):
        facility, place = np.divmod([added.argmin()], instance.size)
        places[facility] = place
        added += _interactions(instance, facility, place)
        added[facility] = added[:, place] = np.inf
    return places


def _gilmore_lawler(instance: Qap) -> float:
    """At best, a facility's largest flows meet its location's shortest distances."""
    flows, distances, size = instance.flows, instance.distances, instance.size
    others = ~np.eye(size, dtype=np.bool_)
    falling = np.sort(flows[others].reshape(size, -1))[:, ::-1].copy()
    rising = np.sort(distances[others].reshape(size, -1))
    least = falling @ rising.T + instance.lone_costs()
    return float(least[linear_sum_assignment(least)].sum())


def _projection_bound(instance: Qap) -> float:
    """That of "A new lower bound via projection for the quadratic assignment problem".

    With the means of rows and columns taken out, what is left of the matrices costs no less than
    their eigenvalues paired in opposite orders. The means and diagonals are a linear assignment.
    """
    size, given = instance.size, (instance.flows, instance.distances)
    flows, distances = (matrix - np.diag(matrix.diagonal()) for matrix in given)
    linear = instance.lone_costs()
    for axis in (0, 1):
        linear += np.outer(flows.sum(axis), distances.sum(axis)) / size
    means = linear[linear_sum_assignment(linear)].sum() - flows.sum() * distances.sum() / size**2
    (own, own_skew), (other, other_skew) = _spectra(flows), _spectra(distances)
    rounding = 1e-10 * math.prod(float(np.linalg.norm(matrix)) for matrix in given)
    return float(means + own @ other[::-1] - own_skew @ other_skew - rounding)


def _spectra(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """On vectors that sum to 0: the symmetric part's eigenvalues, and the rest's singular ones."""
    basis = helmert(len(matrix))
    symmetric, skew = (matrix + matrix.T) / 2, (matrix - matrix.T) / 2
    singular = svdvals(basis @ skew @ basis.T) if skew.any() else np.zeros(len(basis))
    return np.asarray(np.linalg.eigvalsh(basis @ symmetric @ basis.T), np.float64), singular


PROBLEM = QapProblem()
