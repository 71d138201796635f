"""The learnt-angle equivariant circuit for the travelling salesman problem.

One qubit per city, H on each, RZZ(t_vk) between the cities v that compete and visited cities k,
then RX(b_v) on the former. With u the current city, the tour goes on to the v with the largest

    <Z_u Z_v> = sin(b_v) sin(t_uv) * product over the other k of cos(t_vk).

A small learnt function gives the logarithm of each factor, from the features of the edge and the
role of its visited end. So a tour needs sums only, and the angles themselves are worked out when
the circuit is asked for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.circuits import Circuit
from qertify.circuits.circuit import check_size
from qertify.graphs.annealing import Annealing
from qertify.graphs.ising_move import Fading, IsingMove
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import CircuitPolicy, Player, Rollouts, Scorer
from qertify.graphs.tsp.heuristics import nearest_cities
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.learnt.angles import (
    CURRENT,
    FADING,
    HIDDEN_PARAMETERS,
    PARAMETERS,
    ROLES,
    START,
    VISITED,
    Strengths,
    Survey,
    describe,
    strengths,
)
from qertify.graphs.tsp.learnt.candidates import CANDIDATES, candidate_lengths, relax
from qertify.graphs.tsp.learnt.cells import MAX_WHOLE_CITIES, candidates_by_cells
from qertify.graphs.tsp.learnt.moves import complete_measured_tour, tour_move
from qertify.graphs.tsp.learnt.patches import TourChain, local_spreads
from qertify.graphs.tsp.learnt.rollouts import complete_tours
from qertify.graphs.tsp.walkers import TourWalker
from qertify.training.evolution import Evolution
from qertify.training.settings import Schedule

_REBUILDS, _MOST_REBUILDS = 400, 5e6
"""A chain makes the first times cities^1.3. The limit leaves time for a result's two rivals."""
_HOT, _COLD = 0.6, 0.025
"""In units of the local spread of lengths."""


@dataclass(frozen=True, eq=False)
class LearntTourPolicy(CircuitPolicy[Cities]):
    """Its parameters are those of the function that gives the angles."""

    evolution = Evolution(Schedule(400, 0.015), spread=0.08, pairs=32, trials=4)
    training_starts = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_learnt(PARAMETERS)

    @classmethod
    def start(cls, rng: np.random.Generator) -> Self:
        """An untrained policy. Its output layer is zero, so it goes to the nearest candidate."""
        parameters = np.zeros(PARAMETERS)
        parameters[:HIDDEN_PARAMETERS] = rng.normal(0.0, 0.3, HIDDEN_PARAMETERS)
        return cls(parameters, parameters)

    def walker(self, instance: Cities) -> "LearntWalker":
        return _walker(instance, survey(instance), self.parameters)

    def objectives(
        self, instance: Cities, parameter_sets: FloatArray, starts: int = 1
    ) -> FloatArray:
        """One set of tables serves all the rollouts, which on small tours take microseconds."""
        found, firsts = survey(instance), np.arange(min(starts, instance.size))
        runs = Rollouts.started(firsts[:, None], instance.size)
        blank = runs.moves.copy()
        totals = np.empty((len(parameter_sets), len(blank)))
        for row, parameters in enumerate(parameter_sets):
            runs.moves[:] = blank
            terms = strengths(found, parameters)
            complete_tours(instance.geometry, instance.metric, found.candidates, terms, runs)
            totals[row] = runs.objectives
        means: FloatArray = totals.mean(axis=1)
        return means

    def scorer(self, instance: Cities) -> Scorer:
        """The scores are the logarithms of the readouts, but for a shift and a scale."""
        found = survey(instance)

        def score(moves: Sequence[int], parameter_sets: FloatArray) -> FloatArray:
            unvisited = ~np.isin(np.arange(instance.size), moves)
            walkers = (_walker(instance, found, row) for row in parameter_sets)
            scores = np.array([walker.score_terms(moves).sum(axis=1) for walker in walkers])
            return scores[:, unvisited & np.isfinite(scores[0])]

        return score

    def circuit(self, instance: Cities, moves: Sequence[int]) -> Circuit:
        """The circuit, with its angles as numbers.

        It has one readout for each unvisited city, in rising order: 0 if it does not compete.
        """
        check_size(instance.size, instance.size)
        unvisited = np.flatnonzero(instance.unvisited(moves))
        readouts = (f"Z{int(moves[-1])} Z{city}" for city in unvisited)
        return self.walker(instance).move(moves).circuit(readouts)

    def move_scores(
        self, instance: Cities, moves: Sequence[int], readouts: FloatArray
    ) -> FloatArray:
        unvisited = np.setdiff1d(np.arange(instance.size), moves)
        competes = np.isin(unvisited, self.walker(instance).move(moves).read)
        return np.where(competes, readouts, -np.inf)

    def players(
        self, instance: Cities, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player] | None:
        """No two visited cities are coupled, nor two unvisited, so there is never a triangle."""
        fading, shots = measuring.fading, measuring.shots or 0
        if fading is None:
            return None
        found, work = survey(instance), 5e4 + 3e3 * instance.size + 15.0 * instance.size**2
        walkers = (_walker(instance, found, row) for row in parameter_sets)
        return (Player(partial(walker.play, fading, shots), work) for walker in walkers)


def _walker(cities: Cities, found: Survey, parameters: FloatArray) -> "LearntWalker":
    return LearntWalker(cities, found.candidates, strengths(found, parameters))


@dataclass(frozen=True)
class NearestCandidate:
    """Nearest neighbour on the circuit's own kernel, so that both get the very same decoding."""

    def walker(self, instance: Cities) -> "LearntWalker":
        geometry, metric = instance.geometry, instance.metric
        if instance.size > MAX_WHOLE_CITIES:
            candidates = candidates_by_cells(instance).cities
        else:
            nearest = nearest_cities(geometry, metric, min(CANDIDATES, instance.size - 1))
            candidates = np.repeat(np.arange(instance.size)[:, None], CANDIDATES, axis=1)
            candidates[:, : nearest.shape[1]] = nearest
        return _rule_walker(instance, candidates, -candidate_lengths(geometry, metric, candidates))


@dataclass(frozen=True)
class RelaxationRule:
    """Take the edge that the Held-Karp relaxation uses most, and of equals the shortest."""

    def walker(self, instance: Cities) -> "LearntWalker":
        candidates, lengths, _ = candidates_by_cells(instance)
        usage = relax(candidates, lengths).usage
        return _rule_walker(instance, candidates, usage * lengths.mean() - 0.01 * lengths)


def _rule_walker(cities: Cities, candidates: IntArray, scores: FloatArray) -> "LearntWalker":
    """With no circuit: each candidate has a fixed score, and a jump goes to the nearest city."""
    edges, nothing = np.zeros((*candidates.shape, ROLES)), np.zeros(cities.size)
    edges[:, :, CURRENT] = scores
    return LearntWalker(cities, candidates, Strengths(edges, nothing, nothing, nothing, 1.0))


@dataclass(frozen=True, eq=False)
class LearntWalker(TourWalker):
    candidates: IntArray
    terms: Strengths

    @property
    def work(self) -> float:
        return 40.0 * self.cities.size + 0.04 * self.cities.size**2

    def complete(self, prefixes: IntArray) -> Rollouts:
        runs = Rollouts.started(prefixes, self.cities.size)
        complete_tours(self.cities.geometry, self.cities.metric, self.candidates, self.terms, runs)
        return runs

    def annealing(self) -> Annealing:
        size, spread = self.cities.size, local_spreads(self.cities, self.candidates).mean()
        rebuilds, work = min(_REBUILDS * size**1.3, _MOST_REBUILDS), 850 + 3 * size**0.5
        return Annealing(rebuilds, work, hot=_HOT * spread, cold=_COLD * spread)

    def chain(self, moves: IntArray) -> TourChain:
        return TourChain.of(self.cities, self.candidates, self.terms, moves)

    def play(
        self, fading: Fading, shots: int, prefix: IntArray, rng: np.random.Generator
    ) -> Rollouts:
        """Complete one prefix by measured readouts."""
        run = Rollouts.started(prefix, self.cities.size)
        tables = self.cities.geometry, self.cities.metric, self.candidates, self.terms
        complete_measured_tour(*tables, fading, shots, rng, run)
        return run

    def move(self, moves: Sequence[int]) -> IsingMove:
        """The circuit that chooses the city after ``moves``."""
        tables = self.cities.geometry, self.cities.metric, self.candidates, self.terms
        return tour_move(*tables, np.array(moves, dtype=np.int64))

    def score_terms(self, moves: Sequence[int]) -> FloatArray:
        """(cities, moves + 1): what each visited city adds to each score, then the own term."""
        step, start, current = len(moves), moves[0], moves[-1]
        edges, terms = self.terms.edges, np.zeros((self.cities.size, len(moves) + 1))
        for column, city in enumerate(moves[:-1]):
            strength = edges[city, :, VISITED] + self.terms.fades[step] * edges[city, :, FADING]
            terms[self.candidates[city], column] = strength
        from_start, from_current = self.cities.rows(np.array([start, current]))
        if np.isin(self.candidates[current], moves).all():
            terms[:, -2] = -self.terms.jump * from_current
        else:
            terms[:, -2] = -np.inf
            terms[self.candidates[current], -2] = edges[current, :, CURRENT]
        terms[:, 0] += self.terms.pulls[step] * from_start
        terms[self.candidates[start], 0] += edges[start, :, START]
        terms[:, -1] = self.terms.own
        return terms


def survey(cities: Cities) -> Survey:
    """The candidate edges and their features."""
    found = candidates_by_cells(cities)
    return describe(cities.geometry, cities.metric, found, relax(found.cities, found.lengths))
