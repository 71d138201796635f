"""The walker of the vertex problems, and their simple rules as special cases of its terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.graphs.annealing import Annealing
from qertify.graphs.ising_move import Fading
from qertify.graphs.policy import Rollouts
from qertify.graphs.vertex.graph import Graph
from qertify.graphs.vertex.moves import complete_measured_run
from qertify.graphs.vertex.patches import CutChain, SetChain
from qertify.graphs.vertex.rollouts import OPEN, Terms, complete_runs

GOALS = ("cut", "independent", "cover")
"""A cover is built as the independent set that it leaves out."""
_CACHED_VERTICES = 50_000
"""Beyond so many, a patch waits on memory."""
_REBUILDS = 200
"""For one chain, times the number of vertices to the power 1.3."""


@dataclass(frozen=True, eq=False)
class VertexWalker:
    graph: Graph
    goal: str
    terms: Terms

    @property
    def barred(self) -> BoolArray:
        """The vertices that no move may take."""
        return self.graph.barred & (self.goal != "cut")

    @cached_property
    def starts(self) -> IntArray:
        if self.goal == "cut":
            return 2 * np.arange(self.graph.size)
        own_choice = self.complete(np.empty((1, 0), dtype=np.int64)).moves[0, 0]
        others = np.flatnonzero(~self.barred)
        return np.append(own_choice, others[others != own_choice])

    @cached_property
    def work(self) -> float:
        degrees = self.graph.degrees.astype(np.float64)
        share = 1.0 if self.goal == "cut" else 0.3
        second_hops = (degrees[self.terms.is_shared] ** 2).sum() * share
        return float(150 * self.graph.size + 25 * degrees.sum() + 1.2 * second_hops)

    def complete(self, prefixes: IntArray) -> Rollouts:
        graph, runs = self.graph, Rollouts.started(prefixes, self.graph.size)
        is_cut = self.goal == "cut"
        complete_runs(graph.adjacency, graph.worths, self.terms, is_cut, self.barred, runs)
        if self.goal == "cover":
            return runs._replace(objectives=graph.worths.sum() - runs.objectives)
        return runs

    def annealing(self) -> Annealing:
        graph, (_, neighbours, weights) = self.graph, self.graph.adjacency
        degrees = graph.degrees.astype(np.float64)
        met_degree = (degrees**2).sum() / (degrees.sum() or 1.0)  # at the end of a random edge
        slowing = 1 + min(graph.size / _CACHED_VERTICES, 6.0)
        rebuilds = _REBUILDS * graph.size**1.3
        if self.goal != "cut":
            stake = _typical(graph.worths[~graph.barred])
            return Annealing(rebuilds, slowing * (550 + 7 * met_degree), stake, 0.15 * stake)
        stake = _typical(np.sqrt(np.bincount(neighbours, weights**2, graph.size)))
        # A small cut freezes early, so it gains more from melting again than from cooling slowly.
        coolings = max(1, int(min(rebuilds / 5000, (400 / graph.size) ** 2)))
        hot = stake * (2.6 if coolings > 1 else 1.8)
        return Annealing(rebuilds, slowing * (1000 + 7 * met_degree), hot, 0.2 * stake, coolings)

    def chain(self, moves: IntArray) -> CutChain | SetChain:
        if self.goal == "cut":
            return CutChain.of(self.graph, self.terms, moves)
        return SetChain.of(self.graph, self.terms, moves, is_cover=self.goal == "cover")

    def play(
        self, fading: Fading, shots: int, prefix: IntArray, rng: np.random.Generator
    ) -> Rollouts:
        """Complete one prefix by measured readouts."""
        run, sides = Rollouts.started(prefix, self.graph.size), np.where(self.barred, 0, OPEN)
        tables = self.graph.adjacency, self.terms, self.goal == "cut", sides
        complete_measured_run(*tables, fading, shots, rng, run)
        return run._replace(objectives=self.complete(run.moves).objectives)


def _typical(stakes: FloatArray) -> float:
    """What one vertex's choice is worth, as the unit of temperature."""
    return float(np.median(stakes[stakes > 0])) if (stakes > 0).any() else 0.0


@dataclass(frozen=True)
class GreedyRule:
    """For a cut, fix the vertex with the strongest field.

    Otherwise take the vertex with the most weight over 1 + its number of open neighbours, as in "A
    note on greedy algorithms for the maximum weighted independent set problem".
    """

    goal: str

    def walker(self, instance: Graph) -> VertexWalker:
        weights = instance.adjacency.weights
        nothing, unshared = np.zeros(len(weights)), np.zeros(instance.size, dtype=np.bool_)
        terms = Terms(nothing, nothing, nothing, np.ones(instance.size), unshared)
        if self.goal == "cut":
            # Powers of two keep sums of whole numbers exact, and so ties tied.
            step = 2.0 ** -np.frexp(instance.degrees.max())[1]
            scaled = np.ldexp(weights, -np.frexp(np.abs(weights).max(initial=0))[1])
            terms = terms._replace(pushes=-step * scaled)
        else:
            terms = terms._replace(dampings=nothing + 1, gains=instance.worths, divides=True)
        return VertexWalker(instance, self.goal, terms)
