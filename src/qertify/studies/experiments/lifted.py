"""Appendix E of "Transferable Equivariant Quantum Circuits for TSP": the lifted policy.

The circuit trained on n cities acts on n of the m qubits, with their own distances, and leaves the
others in |+>. Twirling averages that state over all relabellings, and so over all choices of n.
"""

import math

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.policy import greedy_moves
from qertify.graphs.tsp.equivariant import SCALINGS, EquivariantPolicy
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.walkers import TableWalker


def lifted_values(policy: EquivariantPolicy, source: int, lengths: FloatArray) -> FloatArray:
    """Q(v) from each city u, at depth 1, if the circuit acts on the first ``source`` cities."""
    inside = twirled_values(policy, source, lengths[:source, :source])
    return np.pad(inside, (0, len(lengths) - source))


def twirled_values(policy: EquivariantPolicy, source: int, lengths: FloatArray) -> FloatArray:
    """Q(v) from each city u, at depth 1, averaged over all choices of ``source`` cities.

    A choice that holds u and v gives <Z_u Z_v> = sin(b) sin(t_uv) times the product of cos(t_vk)
    over its other cities k. Any other choice gives 0.
    """
    size = len(lengths)
    strength, mixer = policy.parameters * SCALINGS[policy.scaling](source)
    angles = strength * np.arctan(lengths)
    # sums[j, u, v] adds up the products over all choices of j cities other than u and v.
    sums = np.zeros((source - 1, size, size))
    sums[0] = 1.0
    for city in range(size):
        is_other = np.arange(size) != city
        sums[1:] += sums[:-1] * np.outer(is_other, is_other * np.cos(angles[city]))
    correlations = math.sin(mixer) * np.sin(angles) * sums[-1] / math.comb(size, source)
    return np.asarray(lengths * correlations)


def greedy_tour(cities: Cities, values: FloatArray) -> IntArray:
    """From city 0, always to the unvisited city of the largest value. Ties go to the first."""
    return greedy_moves(TableWalker(cities, values))
