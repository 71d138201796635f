"""Bounds on the optima of the vertex problems, for graphs too large to solve exactly."""

import math

import numpy as np

from qertify.base.arrays import FloatArray, are_whole
from qertify.base.jit import kernel
from qertify.graphs.problem import OptimumBound
from qertify.graphs.vertex.graph import Adjacency, Graph

MAX_SPECTRAL_VERTICES = 2000
_RANK, _SWEEPS = 16, 100


def cut_bound(graph: Graph) -> OptimumBound | None:
    """The dual of the semidefinite relaxation, or None beyond 2000 vertices.

    With spins s and weights W, a cut is (sum(W) - sWs) / 4. For any y, sWs >= n lambda_min(W +
    diag(y)) - sum(y). So the bound holds however roughly the relaxation, which supplies y, has been
    solved.
    """
    if graph.size > MAX_SPECTRAL_VERTICES:
        return None
    vectors = np.random.default_rng(0).normal(size=(graph.size, _RANK))
    shifts = np.zeros(graph.size)
    _oppose_neighbours(graph.adjacency, vectors, shifts)
    lowest = np.linalg.eigvalsh(graph.matrix() + np.diag(shifts))[0]
    rounding = 1e-10 * np.abs(graph.weights).sum()
    bound = float(graph.weights.sum() / 2 + (shifts.sum() - graph.size * lowest) / 4 + rounding)
    bound = float(math.floor(bound)) if are_whole(graph.weights) else bound
    return OptimumBound(bound, False, "semidefinite bound")


def independent_set_bound(graph: Graph) -> OptimumBound:
    """The total charge of cliques, found greedily, that charge each vertex its weight or more.

    An independent set has at most one vertex in each clique.
    """
    degrees, owed, total = graph.degrees, graph.worths.tolist(), 0.0
    left = set(np.flatnonzero(~graph.barred).tolist())
    for first in np.argsort(degrees, kind="stable").tolist():
        if first not in left:
            continue
        charge, common, vertex = owed[first], left, first
        total += charge
        # Grow the clique by the neighbour that has the fewest other chances.
        while vertex in common:
            owed[vertex] -= charge
            if owed[vertex] <= 0:
                left.remove(vertex)
            common = common.intersection(graph.neighbours(vertex).tolist())
            vertex = min(common, key=degrees.__getitem__, default=-1)
    return OptimumBound(total, False, "clique cover")


@kernel
def _oppose_neighbours(graph: Adjacency, vectors: FloatArray, strengths: FloatArray) -> None:
    """Turn each unit vector against the weighted sum of its neighbours', and note its length."""
    field = np.empty(_RANK)
    for _ in range(_SWEEPS):
        for vertex in range(len(vectors)):
            field[:] = 0.0
            for arc in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
                for axis in range(_RANK):
                    field[axis] += graph.weights[arc] * vectors[graph.neighbours[arc], axis]
            squares = 0.0
            for axis in range(_RANK):
                squares += field[axis] ** 2
            strengths[vertex] = math.sqrt(squares)
            if squares > 0:
                for axis in range(_RANK):
                    vectors[vertex, axis] = -field[axis] / strengths[vertex]
