"""The learnt-angle equivariant circuit for vertex problems.

One qubit for each vertex. On the open ones: H, RZZ(t_vk) on the edges between them, RZ(h_v), then
RX(b_v), so that

    <Z_v> = sin(b_v) sin(h_v) * product over open neighbours k of cos(t_vk).

Vertex v's readout is Z_v plus a weighted sum of its open neighbours' Z, which looks two edges
ahead. In a cut, h_v is the arctangent of the field from the fixed neighbours; the readout of
largest size picks the vertex, and its sign the side. Otherwise h_v is pi / 2, and the largest
readout picks the next vertex of the independent set; sin(b_v) then rises with v's weight.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.checks import check_choice
from qertify.base.jit import kernel
from qertify.circuits import Circuit, PauliSum
from qertify.errors import InputError
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import CircuitPolicy, Player, Scorer, mean_objective
from qertify.graphs.vertex.graph import Graph
from qertify.graphs.vertex.moves import vertex_move
from qertify.graphs.vertex.rollouts import OPEN, Terms
from qertify.graphs.vertex.walkers import GOALS, VertexWalker
from qertify.training.evolution import Evolution
from qertify.training.settings import Schedule

HUB_DEGREE = 100
_AFFORDABLE_PATHS = 3e7
_SYMMETRIC_FEATURES, _FEATURES = 5, 6
# Log-linear weights for the dampings, the pushes and the shares, then one weight for the gains.
_SPLITS = [_SYMMETRIC_FEATURES, -_FEATURES - 1, -1]
PARAMETERS = _SYMMETRIC_FEATURES + 2 * _FEATURES + 1
_OF_TARGET = np.array([[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, -1]])
"""The sums of an arc's features that depend on its target alone."""
TRUE_FIELD_PARAMETERS = PARAMETERS - _FEATURES + len(_OF_TARGET)
_LARGEST_EXPONENT = 6.0
_WORTH_POWER = 3.0
"""Trained dampings fall about as fast as 1 / degree^3, so the cube ranks by weight per degree."""


class Survey(NamedTuple):
    """All that the learnt function sees of a graph.

    None of it depends on the numbering or the unit of weight.
    """

    features: FloatArray
    """(features, arcs). All but the last are the same in both directions."""
    weights: FloatArray
    """On each arc, the weight over the root of a typical vertex's sum of squared weights."""
    strengths: FloatArray
    """On each vertex, the logarithm of its own such root over the typical one."""
    reach: FloatArray
    """On each arc, the scale of its source's coefficient in its target's readout."""
    is_shared: BoolArray
    worths: FloatArray
    """On each vertex, the factor from 0 to 1 that its weight puts on sin(b)."""


@dataclass(frozen=True, eq=False)
class LearntVertexPolicy(CircuitPolicy[Graph]):
    """Its parameters are those of the function that gives the angles and the readouts."""

    goal: str

    evolution = Evolution(Schedule(150, 0.04), spread=0.2, pairs=8, trials=8)
    training_starts = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_learnt(TRUE_FIELD_PARAMETERS if self.has_true_fields else PARAMETERS)
        check_choice("goal", self.goal, GOALS)

    @classmethod
    def start(cls, rng: np.random.Generator, goal: str) -> Self:
        """An untrained policy, with parameters drawn from N(0, 0.1^2)."""
        parameters = rng.normal(0.0, 0.1, TRUE_FIELD_PARAMETERS if goal == "cut" else PARAMETERS)
        return cls(parameters, parameters, goal)

    @property
    def has_true_fields(self) -> bool:
        """Whether all pushes on a vertex share one factor, so that its field is the cut's own.

        A stored cut policy of 18 parameters gives each edge its own factor instead.
        """
        return self.goal == "cut" and len(self.parameters) == TRUE_FIELD_PARAMETERS

    def walker(self, instance: Graph) -> VertexWalker:
        return next(self._walkers(instance, self.parameters[None]))

    def objectives(
        self, instance: Graph, parameter_sets: FloatArray, starts: int = 1
    ) -> FloatArray:
        walkers = self._walkers(instance, parameter_sets)
        return np.array([mean_objective(walker, starts) for walker in walkers])

    def scorer(self, instance: Graph) -> Scorer:
        """The scores are those of ``move_scores``, but for a scale."""
        found, walker = survey(instance, self.goal), self.walker(instance)

        def readouts(sides: IntArray, terms: Terms) -> FloatArray:
            is_open = sides == OPEN
            dampings = instance.received(is_open, terms.dampings)
            phases = self._phases(instance, sides, terms)
            own = is_open * terms.gains * np.sin(phases) * np.exp(-dampings)
            shared = instance.received(own, terms.shares)
            return self.move_scores(instance, (), (own + shared)[is_open])

        def score(moves: Sequence[int], parameter_sets: FloatArray) -> FloatArray:
            sides = _sides_after(walker, moves)
            return np.array([readouts(sides, self._terms(found, row)) for row in parameter_sets])

        return score

    def move_scores(
        self, instance: Graph, moves: Sequence[int], readouts: FloatArray
    ) -> FloatArray:
        """In a cut, each readout also stands negated for the other side."""
        return np.outer(readouts, [1, -1]).ravel() if self.goal == "cut" else readouts

    def players(
        self, instance: Graph, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player] | None:
        fading, shots = measuring.fading, measuring.shots or 0
        targets = instance.adjacency.neighbours
        if fading is None or not fading.is_exact_on(instance.sources, targets):
            return None
        steps = instance.size * (1.0 if self.goal == "cut" else 0.3)
        work = 5e4 + steps * (120 * instance.size + 10 * len(targets))
        walkers = self._walkers(instance, parameter_sets)
        return (Player(partial(walker.play, fading, shots), work) for walker in walkers)

    def _walkers(self, graph: Graph, parameter_sets: FloatArray) -> Iterator[VertexWalker]:
        found = survey(graph, self.goal)
        return (VertexWalker(graph, self.goal, self._terms(found, row)) for row in parameter_sets)

    def _terms(self, found: Survey, parameters: FloatArray) -> Terms:
        def factors(weights: FloatArray) -> FloatArray:
            exponents = np.einsum("f,fa->a", weights, found.features[: len(weights)])
            positive: FloatArray = np.exp(exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))
            return positive

        for_dampings, for_pushes, for_shares, for_gains = np.split(parameters, _SPLITS)
        if self.has_true_fields:
            for_pushes = for_pushes @ _OF_TARGET
        return Terms(
            dampings=0.5 * found.weights**2 * factors(for_dampings),
            pushes=-found.weights * factors(for_pushes),
            shares=0.6 * found.reach * factors(for_shares),
            gains=(0.5 + 0.5 * np.tanh(for_gains * found.strengths)) * found.worths,
            is_shared=found.is_shared,
        )

    def _phases(self, graph: Graph, sides: IntArray, terms: Terms) -> FloatArray:
        """Each vertex's RZ angle."""
        if self.goal != "cut":
            return np.full(graph.size, math.pi / 2)
        spins = np.where(sides == OPEN, 0.0, 1 - 2 * sides)
        return np.arctan(graph.received(spins, terms.pushes))

    def circuit(self, instance: Graph, moves: Sequence[int]) -> Circuit:
        """The circuit, with its angles as numbers.

        It has one readout for each open vertex, in rising order.
        """
        walker = self.walker(instance)
        sides, terms = _sides_after(walker, moves), walker.terms
        sources, targets = instance.sources, instance.adjacency.neighbours
        cosines = np.exp(-terms.dampings)
        move = vertex_move(instance.adjacency, terms, cosines, self.goal == "cut", sides)
        readouts = {vertex: [(1.0, ((vertex, "Z"),))] for vertex in move.read.tolist()}
        is_open = (sides[sources] == OPEN) & (sides[targets] == OPEN)
        for arc in np.flatnonzero(is_open & (terms.shares != 0)):
            term = float(terms.shares[arc]), ((int(sources[arc]), "Z"),)
            readouts[int(targets[arc])].append(term)
        return move.circuit(PauliSum(tuple(readout)) for readout in readouts.values())


def survey(graph: Graph, goal: str) -> Survey:
    """Work out every arc's features. A cut looks at the edges' weights, a set at the vertices'."""
    offsets, targets, weights = graph.adjacency
    sources, degrees = graph.sources, graph.degrees
    worths = np.ones(graph.size)
    if goal == "cut":
        weights = weights / (np.abs(weights).max(initial=0) or 1.0)
    else:
        weights, worths = np.ones(len(weights)), np.where(graph.barred, 0.0, graph.worths)
        worths = (worths / (worths.max() or 1.0)) ** _WORTH_POWER
    connected = int(np.count_nonzero(degrees)) or 1
    mean_degree = max(1.0, len(weights) / connected)
    typical = math.sqrt((weights**2).sum() / connected) or 1.0
    weights = weights / typical
    strengths = 0.5 * np.log(np.clip(np.bincount(sources, weights**2, graph.size), 1e-2, 1e2))
    is_shared = _can_be_shared(degrees, mean_degree)
    triangles = np.sign(weights) * _paths_round(offsets, targets, weights, is_shared)
    features = [
        np.ones(len(weights)),
        np.full(len(weights), math.log(mean_degree / 8)),
        strengths[sources] + strengths[targets],
        np.log(np.clip(np.abs(weights) * math.sqrt(mean_degree), 0.1, 10.0)),
        np.clip(3 * triangles * np.exp(-(strengths[sources] + strengths[targets])), -3.0, 3.0),
        strengths[sources] - strengths[targets],
    ]
    # Weights of one sign make all fields lean the same way, and a look-ahead that outweighed that
    # would overturn them.
    reach = -weights * is_shared[sources] / (1 + abs(weights.sum()) / connected)
    return Survey(np.array(features), weights, strengths, reach, is_shared, worths)


def _can_be_shared(degrees: IntArray, mean_degree: float) -> BoolArray:
    """Who is in neighbours' readouts.

    That costs the square of the degree, too much for hubs or dense graphs.
    """
    ordinary = degrees <= max(HUB_DEGREE, 4 * mean_degree)
    paths = (degrees[ordinary] ** 2).sum()
    return ordinary & bool(paths <= max(_AFFORDABLE_PATHS, HUB_DEGREE * degrees.sum()))


@kernel
def _paths_round(
    offsets: IntArray, neighbours: IntArray, weights: FloatArray, is_shared: BoolArray
) -> FloatArray:
    """On each arc, the sum over its triangles of the other two weights' product.

    It is zero if neither end is shared.
    """
    totals, reach = np.zeros(len(weights)), np.zeros(len(offsets) - 1)
    for vertex in range(len(reach)):
        for arc in range(offsets[vertex], offsets[vertex + 1]):
            reach[neighbours[arc]] = weights[arc]
        for arc in range(offsets[vertex], offsets[vertex + 1]):
            first, last = offsets[neighbours[arc]], offsets[neighbours[arc] + 1]
            if is_shared[neighbours[arc]]:
                back = arc
                total = 0.0
                for onward in range(first, last):
                    total += weights[onward] * reach[neighbours[onward]]
                    back = onward if neighbours[onward] == vertex else back
                totals[arc] = totals[back] = total
        for arc in range(offsets[vertex], offsets[vertex + 1]):
            reach[neighbours[arc]] = 0.0
    return totals


def _sides_after(walker: VertexWalker, moves: Sequence[int]) -> IntArray:
    sides = np.where(walker.barred, 0, OPEN)
    for move in moves:
        vertex, side = divmod(move, 2) if walker.goal == "cut" else (move, 1)
        if not 0 <= vertex < len(sides) or sides[vertex] != OPEN:
            raise InputError(
                f"Move {move} is for vertex {vertex}, which is not open after the moves before it."
            )
        if walker.goal != "cut":
            sides[walker.graph.neighbours(vertex)] = 0
        sides[vertex] = side
    if OPEN not in sides:
        raise InputError(
            "These moves leave no vertex open, so there is no next move to choose. Give fewer."
        )
    return sides
