"""Building a patch of a cut or a set again, at a cost that follows the patch's edges.

The patch's vertices are opened, and the policy closes them one by one by the scores of
``rollouts``. So that it does not always build the same, its circuit is first shaken at random: in
a cut the field behind each RZ angle, and in a set the sine of each RX angle.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.jit import inlined
from qertify.graphs.annealing import Random, allowed_rise, below, rebuild_kernel, uniform
from qertify.graphs.vertex.graph import Adjacency, Graph
from qertify.graphs.vertex.rollouts import OPEN, Terms, expectation

FEWEST_VERTICES, MOST_VERTICES = 3, 10
"""In a patch of a cut."""
_ROOM = 32
"""The most vertices that a patch of a set opens."""
_FIELD_SHAKE = 0.25
"""Times the temperature."""
_GAIN_SHAKE = 0.5
_LOOKS, _MORE_CHANCE = 64, 0.3
"""So many vertices are looked at for one that a single member blocks, or by chance some more."""
_WIDER_CHANCE, _LIGHT = 0.5, 2
"""By this chance a set's patch also frees a nearby vertex, if no more members block that."""
_MOST_COPIED = 20_000
"""On larger graphs the best solution is looked for between stages only: a copy takes too long."""
_OUTSIDE = -1


class _Solution(NamedTuple):
    sides: BoolArray
    best_sides: BoolArray
    objectives: FloatArray
    """The weight of the present cut or set, and of the best."""
    pressures: FloatArray
    """On each vertex, its neighbours' spins by weight, or in a set the members among them."""
    fields: FloatArray
    places: IntArray
    """Each vertex's place in the patch, or ``_OUTSIDE``."""


class _Patch(NamedTuple):
    """A small graph. Its tables go by place, and ``arcs`` holds the whole graph's numbers."""

    vertices: IntArray
    sides: IntArray
    offsets: IntArray
    arcs: IntArray
    targets: IntArray
    gains: FloatArray
    fields: FloatArray
    dampings: FloatArray
    expectations: FloatArray
    scores: FloatArray

    @classmethod
    def empty(cls) -> Self:
        return cls(
            *np.zeros((3, _ROOM + 1), np.int64),
            *np.zeros((2, _ROOM**2), np.int64),
            *np.zeros((5, _ROOM)),
        )


def _solution(
    sides: BoolArray, weight: float, pressures: FloatArray, fields: FloatArray
) -> _Solution:
    places = np.full(len(sides), _OUTSIDE)
    return _Solution(sides, sides.copy(), np.full(2, float(weight)), pressures, fields, places)


@dataclass(frozen=True, eq=False)
class CutChain:
    """A cut whose patches the policy builds again."""

    graph: Adjacency
    terms: Terms
    units: FloatArray
    """On each vertex, the field that a unit of weight makes."""
    solution: _Solution
    patch: _Patch

    @classmethod
    def of(cls, graph: Graph, terms: Terms, moves: IntArray) -> Self:
        arcs, sides, ones = graph.adjacency, np.sort(moves) % 2 == 1, np.ones(graph.size)
        spins, (first, second) = 1.0 - 2 * sides, sides[graph.edges.T]
        solution = _solution(
            sides,
            weight=graph.weights[first != second].sum(),
            pressures=graph.received(spins, arcs.weights),
            fields=graph.received(spins, terms.pushes),
        )
        weights = graph.received(ones, np.abs(arcs.weights))
        units = graph.received(ones, np.abs(terms.pushes)) / np.where(weights > 0, weights, 1.0)
        return cls(arcs, terms, units, solution, _Patch.empty())

    def rebuild(self, count: int, temperature: float, random: Random) -> float:
        tables = self.graph, self.terms, self.units, self.solution, self.patch
        _rebuild_cut(*tables, count, temperature, random)
        return float(self.solution.objectives[1])

    def moves(self) -> IntArray:
        return 2 * np.arange(len(self.units)) + self.solution.best_sides


@dataclass(frozen=True, eq=False)
class SetChain:
    """An independent set whose patches the policy builds again."""

    graph: Graph
    terms: Terms
    is_cover: bool
    solution: _Solution
    patch: _Patch

    @classmethod
    def of(cls, graph: Graph, terms: Terms, moves: IntArray, is_cover: bool) -> Self:
        sides = graph.membership(moves[moves >= 0])
        # A barred vertex counts as blocked for ever, by more than a patch can hold.
        pressures = graph.received(sides, 1.0) + _ROOM * graph.barred
        solution = _solution(sides, graph.worths[sides].sum(), pressures, fields=np.zeros(0))
        return cls(graph, terms, is_cover, solution, _Patch.empty())

    def rebuild(self, count: int, temperature: float, random: Random) -> float:
        tables = self.graph.adjacency, self.terms, self.graph.worths, self.solution, self.patch
        _rebuild_set(*tables, count, temperature, random)
        weight = self.solution.objectives[1]
        return float(self.graph.worths.sum() - weight if self.is_cover else weight)

    def moves(self) -> IntArray:
        return np.flatnonzero(self.solution.best_sides)


@rebuild_kernel
def _rebuild_cut(
    graph: Adjacency,
    terms: Terms,
    units: FloatArray,
    solution: _Solution,
    patch: _Patch,
    count: int,
    temperature: float,
    random: Random,
) -> None:
    centre = below(random, len(units))
    for _ in range(count):
        centre = centre + 1 if centre + 1 < len(units) else 0
        size = _grow(graph, solution, patch, centre, random)
        _link(graph, terms, solution, patch, size)
        for place in range(size):
            vertex = patch.vertices[place]
            shake = _FIELD_SHAKE * temperature * units[vertex] * _logistic(random)
            patch.gains[place] = terms.gains[vertex]
            patch.fields[place] = solution.fields[vertex] + shake
        for place in range(size):
            spin = _spin(solution.sides[patch.vertices[place]])
            for link in range(patch.offsets[place], patch.offsets[place + 1]):
                patch.fields[patch.targets[link]] -= spin * terms.pushes[patch.arcs[link]]
        _build(terms, patch, size, True)
        if _is_accepted(solution, _cut_gain(graph, solution, patch, size), temperature, random):
            for place in range(size):
                if patch.sides[place] != solution.sides[patch.vertices[place]]:
                    _change_side(graph, terms, solution, patch.vertices[place])
    _keep_if_best(solution)


@inlined
def _grow(graph: Adjacency, solution: _Solution, patch: _Patch, centre: int, random: Random) -> int:
    """From the centre, add random neighbours of the patch. Returns its size."""
    wanted = FEWEST_VERTICES + below(random, MOST_VERTICES - FEWEST_VERTICES + 1)
    size = _include(solution, patch, 0, centre)
    for _ in range(2 * wanted):
        if size < wanted:
            vertex = _any_neighbour(graph, patch.vertices[below(random, size)], random)
            size = _include(solution, patch, size, vertex)
    return size


@inlined
def _cut_gain(graph: Adjacency, solution: _Solution, patch: _Patch, size: int) -> float:
    gain = 0.0
    for place in range(size):
        side = solution.sides[patch.vertices[place]]
        if patch.sides[place] != side:
            pressure = solution.pressures[patch.vertices[place]]
            for link in range(patch.offsets[place], patch.offsets[place + 1]):
                other = solution.sides[patch.vertices[patch.targets[link]]]
                if patch.sides[patch.targets[link]] != other:  # then this edge stays as it was
                    pressure -= _spin(other) * graph.weights[patch.arcs[link]]
            gain += _spin(side) * pressure
    return gain


@inlined
def _change_side(graph: Adjacency, terms: Terms, solution: _Solution, vertex: int) -> None:
    solution.sides[vertex] = not solution.sides[vertex]
    change = 2 * _spin(solution.sides[vertex])
    for arc in range(np.uint64(graph.offsets[vertex]), np.uint64(graph.offsets[vertex + 1])):
        neighbour = np.uint64(graph.neighbours[arc])
        solution.pressures[neighbour] += change * graph.weights[arc]
        solution.fields[neighbour] += change * terms.pushes[arc]


@rebuild_kernel
def _rebuild_set(
    graph: Adjacency,
    terms: Terms,
    worths: FloatArray,
    solution: _Solution,
    patch: _Patch,
    count: int,
    temperature: float,
    random: Random,
) -> None:
    for _ in range(count):
        forgotten = _forget(graph, solution, patch, _lightly_blocked(solution, random), random)
        size, gain = forgotten, 0.0
        for place in range(forgotten):
            vertex = patch.vertices[place]
            if solution.sides[vertex]:
                gain -= worths[vertex]
                size = _unblock(graph, solution, patch, size, vertex)
        _link(graph, terms, solution, patch, size)
        for place in range(size):
            shake = math.exp(_GAIN_SHAKE * _logistic(random))
            patch.gains[place] = terms.gains[patch.vertices[place]] * shake
        _build(terms, patch, size, False)
        for place in range(size):
            gain += patch.sides[place] * worths[patch.vertices[place]]
        is_accepted = _is_accepted(solution, gain, temperature, random)
        for place in range(size):
            vertex = patch.vertices[place]
            if is_accepted:
                solution.sides[vertex] = patch.sides[place] == 1
            if solution.sides[vertex]:
                for arc in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
                    solution.pressures[np.uint64(graph.neighbours[np.uint64(arc)])] += 1
    _keep_if_best(solution)


@inlined
def _lightly_blocked(solution: _Solution, random: Random) -> int:
    """A vertex outside the set, with few neighbours in it if one turns up."""
    enough = 1
    while uniform(random) < _MORE_CHANCE:
        enough += 1
    vertex = best = below(random, len(solution.sides))
    for _ in range(_LOOKS):
        if not solution.sides[best] and solution.pressures[best] <= enough:
            break
        vertex = below(random, len(solution.sides))
        is_lighter = solution.sides[best] or solution.pressures[vertex] < solution.pressures[best]
        best = vertex if is_lighter and not solution.sides[vertex] else best
    return best


@inlined
def _forget(
    graph: Adjacency, solution: _Solution, patch: _Patch, centre: int, random: Random
) -> int:
    """Put in the patch the members that block the centre, and perhaps some vertices near it."""
    size = 0
    while size + solution.pressures[centre] < _ROOM // 2:
        if solution.pressures[centre] == 0:
            size = _include(solution, patch, size, centre)
        for arc in range(np.uint64(graph.offsets[centre]), np.uint64(graph.offsets[centre + 1])):
            if solution.sides[np.uint64(graph.neighbours[arc])]:
                size = _include(solution, patch, size, graph.neighbours[arc])
        if uniform(random) > _WIDER_CHANCE:
            break
        centre = _any_neighbour(graph, patch.vertices[below(random, size)], random)
        if solution.pressures[centre] > _LIGHT:
            break
    return size


@inlined
def _unblock(graph: Adjacency, solution: _Solution, patch: _Patch, size: int, member: int) -> int:
    """Take a member's hold off its neighbours, and open those that nothing else blocks."""
    for arc in range(np.uint64(graph.offsets[member]), np.uint64(graph.offsets[member + 1])):
        neighbour = np.uint64(graph.neighbours[arc])
        solution.pressures[neighbour] -= 1
        if solution.pressures[neighbour] == 0 and size < _ROOM:
            size = _include(solution, patch, size, graph.neighbours[arc])
    return size


@inlined
def _link(graph: Adjacency, terms: Terms, solution: _Solution, patch: _Patch, size: int) -> None:
    """Find the arcs within the patch, and open its vertices."""
    links = 0
    for place in range(size):
        vertex = patch.vertices[place]
        for arc in range(np.uint64(graph.offsets[vertex]), np.uint64(graph.offsets[vertex + 1])):
            target = solution.places[np.uint64(graph.neighbours[arc])]
            patch.arcs[np.uint64(links)], patch.targets[np.uint64(links)] = arc, target
            links += target != _OUTSIDE
        patch.offsets[place + 1], damping = links, 0.0
        for link in range(patch.offsets[place], links):
            damping += terms.dampings[patch.arcs[link]]
        patch.sides[place], patch.dampings[place] = OPEN, damping
        patch.expectations[place] = patch.scores[place] = 0.0
    for place in range(size):
        solution.places[patch.vertices[place]] = _OUTSIDE


@inlined
def _build(terms: Terms, patch: _Patch, size: int, is_cut: bool) -> None:
    """Close the open vertex with the best score, until none is left."""
    for place in range(size):
        _refresh(terms, patch, place, is_cut)
    while True:
        best, best_score = _OUTSIDE, -np.inf
        for place in range(size):
            score = abs(patch.scores[place]) if is_cut else patch.scores[place]
            if patch.sides[place] == OPEN and (score > best_score or best == _OUTSIDE):
                best, best_score = place, score
        if best == _OUTSIDE:
            return
        patch.sides[best] = patch.scores[best] < 0 if is_cut else 1
        _leave(terms, patch, best)
        for link in range(patch.offsets[best], patch.offsets[best + 1]):
            target = patch.targets[link]
            if patch.sides[target] == OPEN and is_cut:
                _refresh(terms, patch, target, is_cut)
            elif patch.sides[target] == OPEN:
                patch.sides[target] = 0
                _leave(terms, patch, target)
        for place in range(0 if is_cut else size):
            if patch.sides[place] == OPEN:
                _refresh(terms, patch, place, is_cut)


@inlined
def _leave(terms: Terms, patch: _Patch, place: int) -> None:
    """Tell a closed vertex's neighbours."""
    spin = _spin(patch.sides[place] == 1)
    for link in range(np.uint64(patch.offsets[place]), np.uint64(patch.offsets[place + 1])):
        target, arc = np.uint64(patch.targets[link]), np.uint64(patch.arcs[link])
        patch.fields[target] += spin * terms.pushes[arc]
        patch.dampings[target] -= terms.dampings[arc]
        patch.scores[target] -= terms.shares[arc] * patch.expectations[place]


@inlined
def _refresh(terms: Terms, patch: _Patch, place: int, is_cut: bool) -> None:
    at = np.uint64(place)
    value = expectation(terms, patch.gains[at], patch.fields[at], patch.dampings[at], is_cut)
    change, patch.expectations[at] = value - patch.expectations[at], value
    patch.scores[at] += change
    for link in range(np.uint64(patch.offsets[place]), np.uint64(patch.offsets[place + 1])):
        share = terms.shares[np.uint64(patch.arcs[link])]
        patch.scores[np.uint64(patch.targets[link])] += share * change


@inlined
def _is_accepted(solution: _Solution, gain: float, temperature: float, random: Random) -> bool:
    """Decide on a patch, and count its gain. A solution is remembered before it gets worse."""
    if gain < 0:
        if -gain > allowed_rise(random, temperature):
            return False
        if len(solution.sides) <= _MOST_COPIED:
            _keep_if_best(solution)
    solution.objectives[0] += gain
    return True


@inlined
def _keep_if_best(solution: _Solution) -> None:
    if solution.objectives[0] > solution.objectives[1]:
        solution.objectives[1] = solution.objectives[0]
        for vertex in range(len(solution.sides)):
            solution.best_sides[vertex] = solution.sides[vertex]


@inlined
def _include(solution: _Solution, patch: _Patch, size: int, vertex: int) -> int:
    if solution.places[vertex] != _OUTSIDE:
        return size
    patch.vertices[size], solution.places[vertex] = vertex, size
    return size + 1


@inlined
def _any_neighbour(graph: Adjacency, vertex: int, random: Random) -> int:
    """A random one, or the vertex itself if it has none."""
    first, last = graph.offsets[vertex], graph.offsets[vertex + 1]
    return int(graph.neighbours[first + below(random, last - first)] if last > first else vertex)


@inlined
def _spin(side: bool) -> float:
    return -1.0 if side else 1.0


@inlined
def _logistic(random: Random) -> float:
    chance = uniform(random)
    return math.log(chance / (1 - chance))
