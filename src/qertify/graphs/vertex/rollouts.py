"""Greedy runs of the vertex circuit's closed form, in time that follows the edges.

Every open vertex has an expectation <Z_v>, and a score: its own expectation plus a weighted sum of
its open neighbours'. Closing a vertex makes its neighbours' expectations stale, and those in turn
change their neighbours' scores. The scores sit in the leaves of a binary tree of maxima, so the
best is found without a scan.

In a cut, move 2v + s puts vertex v on side s. Otherwise move v takes v into the independent set.
"""

import math
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.jit import inlined, kernel
from qertify.graphs.policy import Rollouts
from qertify.graphs.rules import NO_MOVE
from qertify.graphs.vertex.graph import Adjacency

OPEN = -1


class Terms(NamedTuple):
    """The circuit's numbers. Those on an arc say what its source does to its target."""

    dampings: FloatArray
    """On each arc, -log cos of the RZZ angle between two open vertices."""
    pushes: FloatArray
    """On each arc, what a source on side 0 adds to the target's field.

    From side 1 it is taken away.
    """
    shares: FloatArray
    """On each arc, the coefficient of the source's Z in the target's readout."""
    gains: FloatArray
    """On each vertex, the sine of its RX angle."""
    is_shared: BoolArray
    """On each vertex, whether any of its ``shares`` is other than zero."""
    divides: bool = False
    """For a classical rule only: a gain is divided by 1 + damping, not multiplied by exp(-it)."""


class _Queue(NamedTuple):
    """A set of vertices. ``members[0]`` is their number, and they follow it."""

    members: IntArray
    holds: BoolArray


class _State(NamedTuple):
    sides: IntArray
    fields: FloatArray
    dampings: FloatArray
    expectations: FloatArray
    scores: FloatArray
    tree: FloatArray
    stale: _Queue
    changed: _Queue


@kernel
def complete_runs(
    graph: Adjacency,
    worths: FloatArray,
    terms: Terms,
    is_cut: bool,
    barred: BoolArray,
    runs: Rollouts,
) -> None:
    """Finish each row of ``runs.moves``. The objective is the cut's weight, or the set's."""
    state = _new_state(len(barred))
    for run in range(len(runs.moves)):
        _reset(graph, terms, barred, state)
        total = 0.0
        for step in range(len(barred)):
            if runs.moves[run, step] == NO_MOVE:
                _refresh(graph, terms, is_cut, state)
                if not state.tree[1] > -np.inf:
                    break
                choice = move_at(graph, is_cut, state.sides, state.scores, _leader(state.tree))
                runs.moves[run, step], runs.runners_up[run, step], runs.margins[run, step] = choice
            move = runs.moves[run, step]
            if is_cut:
                total += _close(graph, terms, state, move // 2, move % 2)
            else:
                _take(graph, terms, state, move)
                total += worths[move]
        runs.objectives[run] = total


@inlined
def expectation(terms: Terms, gain: float, field: float, damping: float, is_cut: bool) -> float:
    """An open vertex's <Z>. Its RZ angle is atan(field) in a cut, and otherwise pi / 2."""
    if terms.divides:
        return gain / (1 + damping)
    sine = field / math.sqrt(1 + field * field) if is_cut else 1.0
    return gain * sine * math.exp(-damping)


@inlined
def _new_state(size: int) -> _State:
    leaves = 1
    while leaves < size:
        leaves *= 2
    stale = _Queue(np.zeros(size + 2, np.int64), np.zeros(size, np.bool_))
    changed = _Queue(np.zeros(size + 2, np.int64), np.zeros(size, np.bool_))
    fields, dampings, expectations, scores = np.empty((4, size))
    sides, tree = np.empty(size, np.int64), np.empty(2 * leaves)
    return _State(sides, fields, dampings, expectations, scores, tree, stale, changed)


@inlined
def _reset(graph: Adjacency, terms: Terms, barred: BoolArray, state: _State) -> None:
    state.tree[:] = -np.inf
    for vertex in range(len(barred)):
        state.sides[vertex] = 0 if barred[vertex] else OPEN
        state.fields[vertex] = state.expectations[vertex] = state.scores[vertex] = damping = 0.0
        for arc in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
            damping += 0.0 if barred[graph.neighbours[arc]] else terms.dampings[arc]
        state.dampings[vertex] = damping
        _add(state.stale, vertex)


@inlined
def _add(queue: _Queue, vertex: int) -> None:
    """Without a branch: a vertex that is there already is written past the end, and not counted."""
    queue.members[np.uint64(queue.members[0] + 1)] = vertex
    queue.members[0] += not queue.holds[np.uint64(vertex)]
    queue.holds[np.uint64(vertex)] = True


@inlined
def _take(graph: Adjacency, terms: Terms, state: _State, move: int) -> None:
    """Put a vertex in the independent set, and its open neighbours out."""
    _close(graph, terms, state, move, 1)
    for neighbour in graph.neighbours[graph.offsets[move] : graph.offsets[move + 1]]:
        if state.sides[neighbour] == OPEN:
            _close(graph, terms, state, neighbour, 0)


@inlined
def _close(graph: Adjacency, terms: Terms, state: _State, vertex: int, side: int) -> float:
    """Fix a vertex, and return the weight of its edges to the other side."""
    state.sides[vertex] = side
    _set_leaf(state.tree, vertex, -np.inf)
    spin, value, cut = 1.0 - 2 * side, state.expectations[vertex], 0.0
    for arc in range(np.uint64(graph.offsets[vertex]), np.uint64(graph.offsets[vertex + 1])):
        neighbour = np.uint64(graph.neighbours[arc])
        cut += graph.weights[arc] * (state.sides[neighbour] == 1 - side)
        state.fields[neighbour] += spin * terms.pushes[arc]
        state.dampings[neighbour] -= terms.dampings[arc]
        state.scores[neighbour] -= terms.shares[arc] * value
        _add(state.stale, graph.neighbours[arc])
    return cut


@inlined
def _refresh(graph: Adjacency, terms: Terms, is_cut: bool, state: _State) -> None:
    for vertex in state.stale.members[1 : 1 + state.stale.members[0]]:
        state.stale.holds[vertex] = False
        if state.sides[vertex] == OPEN:
            field, damping = state.fields[vertex], state.dampings[vertex]
            value = expectation(terms, terms.gains[vertex], field, damping, is_cut)
            before, state.expectations[vertex] = state.expectations[vertex], value
            # Exact where nothing is shared.
            state.scores[vertex] = (state.scores[vertex] - before) + value
            _add(state.changed, vertex)
            if terms.is_shared[vertex] and value != before:
                first, last = np.uint64(graph.offsets[vertex]), np.uint64(graph.offsets[vertex + 1])
                for arc in range(first, last):
                    shared = terms.shares[arc] * (value - before)
                    state.scores[np.uint64(graph.neighbours[arc])] += shared
                    _add(state.changed, graph.neighbours[arc])
    for vertex in state.changed.members[1 : 1 + state.changed.members[0]]:
        state.changed.holds[vertex] = False
        if state.sides[vertex] == OPEN:
            score = state.scores[vertex]
            _set_leaf(state.tree, vertex, abs(score) if is_cut else score)
    state.stale.members[0] = state.changed.members[0] = 0


@inlined
def _leader(tree: FloatArray) -> int:
    """The vertex with the best score. Ties go to the lowest."""
    node, leaves = 1, len(tree) // 2
    while node < leaves:
        node = 2 * node + (tree[2 * node + 1] > tree[2 * node])
    return node - leaves


@inlined
def move_at(
    graph: Adjacency, is_cut: bool, sides: IntArray, scores: FloatArray, vertex: int
) -> tuple[int, int, float]:
    """The leading vertex's move, the best one that conflicts with it, and the margin."""
    score = scores[vertex]
    if is_cut:
        return 2 * vertex + (score < 0), 2 * vertex + (score >= 0), abs(score)
    rival, margin = NO_MOVE, np.inf
    for neighbour in graph.neighbours[graph.offsets[vertex] : graph.offsets[vertex + 1]]:
        if sides[neighbour] == OPEN and score - scores[neighbour] < margin:
            rival, margin = neighbour, score - scores[neighbour]
    return vertex, rival, margin


@inlined
def _set_leaf(tree: FloatArray, vertex: int, value: float) -> None:
    node, one = np.uint64(len(tree) // 2 + vertex), np.uint64(1)
    while node and tree[node] != value:
        tree[node] = value
        value = max(value, tree[node ^ one])
        node >>= one
