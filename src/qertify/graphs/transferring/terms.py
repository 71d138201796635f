"""The transfer estimate of "Transferable Equivariant Quantum Circuits for TSP", term by term.

    P_m >= P_n - G_n - D_param - D_struct

for a policy trained at size n and run at size m. It is an estimate and not a bound: G_n has an
unknown constant, here taken as 1, the structural term is a conjecture, and the strength of the
parametric term is fitted.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray

BHH_CONSTANT = 0.712
"""Beardwood, Halton and Hammersley: n points in the unit square have a tour of this * sqrt(n)."""
UNITARY_LIPSCHITZ = 2.0
"""L_U = 2 ||M|| for an observable of norm 1 (Appendix G)."""


def quality(objectives: ArrayLike, optima: ArrayLike, worst: float) -> FloatArray:
    """The tour-quality measure of section 3.5: 1 at the optimum, and 0 at ``worst`` or beyond."""
    shortfall = np.subtract(objectives, optima, dtype=float)
    span = np.subtract(worst, optima, dtype=float)
    losses = np.divide(shortfall, span, out=np.zeros_like(shortfall), where=span != 0)
    return np.asarray(1.0 - losses.clip(0.0, 1.0))


def tetrahedral_number(size: int) -> int:
    """Te_{n+1}: the dimension of the operators on n qubits that commute with every permutation."""
    return math.comb(size + 3, 3)


def generalisation_term(
    size: int, instances: int, delta: float, mixing_time: float | None = None
) -> float:
    """G_n (Appendix C).

    ``instances`` counts fresh episodes, a pool's members, or episodes with a ``mixing_time``.
    """
    if instances < 1:
        return math.inf
    if mixing_time is not None:
        return math.sqrt(tetrahedral_number(size) * mixing_time / instances)
    complexity = math.sqrt(tetrahedral_number(size) / instances)
    return complexity + math.sqrt(math.log(1 / delta) / instances)


def size_gap(source: int, target: int) -> float:
    """|m - n| / max(n, m). The parametric term is a strength times this (Appendices E and I)."""
    return abs(target - source) / max(source, target)


def worst_case_strength(parameters: ArrayLike) -> float:
    """L_U * 2 * exp(theta_max) * ||theta||_1, for generators of norm 1 (Theorem 1)."""
    sizes = np.abs(parameters)
    with np.errstate(over="ignore"):
        return float(UNITARY_LIPSCHITZ * 2 * np.exp(sizes.max()) * sizes.sum())


def fitted_strength(source: int, drops: Mapping[int, float], judged_size: int) -> float | None:
    """alpha_n: the least strength that covers the drops at all other sizes, if there are any.

    ``drops`` maps each size to the fall in performance from the source size, less the structural
    term.
    """
    needed = [
        drop / size_gap(source, size)
        for size, drop in drops.items()
        if size not in (source, judged_size)
    ]
    return max(0.0, *needed) if needed else None


def structural_term(source: int, target: int, longest_tour: float, shortest_tour: float) -> float:
    """C' |m - n| / sqrt(n), with C' = beta_2 / (2 (L_max - L_opt)) at size n (Appendix G)."""
    factor = BHH_CONSTANT / (2 * (longest_tour - shortest_tour))
    return factor * abs(target - source) / math.sqrt(source)
