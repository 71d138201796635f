"""The angles of the vertex circuit for one move, and runs that follow its measured readouts."""

import math

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import inlined, kernel
from qertify.graphs.ising_move import NO_ANCHOR, Fading, IsingMove, noisy_values, sampled
from qertify.graphs.policy import Rollouts
from qertify.graphs.rules import NO_MOVE
from qertify.graphs.vertex.graph import Adjacency
from qertify.graphs.vertex.rollouts import OPEN, Terms, move_at


@kernel
def vertex_move(
    graph: Adjacency, terms: Terms, arc_cosines: FloatArray, is_cut: bool, sides: IntArray
) -> IsingMove:
    """The circuit on the open vertices.

    The largest sin(b) is raised to 1, and the others with it. That keeps the readouts' order, and
    sets them as far apart as it can.
    """
    opened = np.flatnonzero(sides == OPEN)
    phases, mixers = np.empty((2, len(opened)))
    pairs, count = np.empty((len(arc_cosines) // 2, 2), np.int64), 0
    cosines, fields = np.empty(len(pairs)), np.zeros(len(sides))
    for vertex in range(len(sides)):
        for arc in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
            other = graph.neighbours[arc]
            if sides[vertex] != OPEN:
                fields[other] += (1 - 2 * sides[vertex]) * terms.pushes[arc]
            elif sides[other] == OPEN and vertex < other:
                pairs[count, 0], pairs[count, 1], cosines[count] = vertex, other, arc_cosines[arc]
                count += 1
    largest = terms.gains[opened].max() or 1.0
    for at, qubit in enumerate(opened):
        phases[at] = math.atan(fields[qubit]) if is_cut else math.pi / 2
        mixers[at] = math.asin(terms.gains[qubit] / largest)
    cosines, sines = cosines[:count], np.sqrt(1 - cosines[:count] ** 2)
    return IsingMove(len(sides), NO_ANCHOR, opened, phases, mixers, pairs[:count], cosines, sines)


@kernel
def complete_measured_run(
    graph: Adjacency,
    terms: Terms,
    is_cut: bool,
    sides: IntArray,
    fading: Fading,
    shots: int,
    rng: np.random.Generator,
    run: Rollouts,
) -> None:
    """Finish the moves of the one row of ``run``, from the ``sides`` before any move."""
    arc_cosines = np.exp(-terms.dampings)
    for step in range(len(sides)):
        if run.moves[0, step] == NO_MOVE:
            if sides.min() != OPEN:
                break
            move = vertex_move(graph, terms, arc_cosines, is_cut, sides)
            values = sampled(noisy_values(move, fading), shots, rng)
            scores = _readouts(graph, terms, move.read, values)
            best = np.argmax(np.abs(scores[move.read]) if is_cut else scores[move.read])
            choice = move_at(graph, is_cut, sides, scores, move.read[best])
            run.moves[0, step], run.runners_up[0, step], run.margins[0, step] = choice
        made = run.moves[0, step]
        if is_cut:
            sides[made // 2] = made % 2
        else:
            for arc in range(graph.offsets[made], graph.offsets[made + 1]):
                sides[graph.neighbours[arc]] = 0
            sides[made] = 1


@inlined
def _readouts(graph: Adjacency, terms: Terms, opened: IntArray, values: FloatArray) -> FloatArray:
    """Each qubit is measured once, for all the readouts that it is in."""
    scores = np.zeros(len(terms.gains))
    for at, vertex in enumerate(opened):
        scores[vertex] += values[at]
        for arc in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
            scores[graph.neighbours[arc]] += terms.shares[arc] * values[at]
    return scores
