"""What the entanglement paper reads off a Fisher matrix's eigenvalues."""

import math

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_delta, check_number
from qertify.errors import InputError

GAMMA = 50.0
"""The scale of the effective dimension.

The paper uses this value for every circuit and sample size.
"""

# Eigenvalues are exact to about 1e-16 of the largest, and squared gradients that should vanish come
# out near 1e-32.
_RELATIVE_NOISE = 1e-12
_ABSOLUTE_NOISE = 1e-26


def spectrum(fisher: FloatArray) -> FloatArray:
    """The eigenvalues of a Fisher matrix, largest first, with rounding noise set to zero."""
    eigenvalues = np.zeros(len(fisher))
    used = np.flatnonzero(np.diagonal(fisher))
    if used.size:
        eigenvalues[: used.size] = np.linalg.eigvalsh(fisher[np.ix_(used, used)])[::-1]
        eigenvalues[eigenvalues < max(_RELATIVE_NOISE * eigenvalues[0], _ABSOLUTE_NOISE)] = 0.0
    return eigenvalues


def effective_dimension(eigenvalues: FloatArray, gamma: float = GAMMA) -> float:
    """d_eff = ln det(I + gamma F). It can exceed the number of weights."""
    _require_positive(gamma=gamma)
    return float(np.log1p(gamma * np.asarray(eigenvalues)).sum())


def participation_ratio(eigenvalues: FloatArray) -> float:
    """How many directions share the information evenly: the squared sum over the sum of squares."""
    squares = float(np.square(eigenvalues).sum())
    return float(np.sum(eigenvalues)) ** 2 / squares if squares else 0.0


def ranking_score(
    displacement: float,
    effective_dimension: float,
    rows: int,
    *,
    tau: float = 1.0,
    delta: float = 0.05,
    kappa: float = 1.0,
) -> float:
    """The paper's formula, which orders circuits by the train-to-test gap to expect.

    It is sqrt((C + ln(2 sqrt(m) / delta)) / (2 m / kappa)), where C = displacement / (2 tau^2) +
    d_eff / 2. It is no bound on the trained model's gap: the theorem behind it is about a predictor
    with random weights.

    Args:
        displacement: The squared distance that training moved the weights.
        effective_dimension: d_eff.
        rows: m, the size of the training set.
        tau: The width of the prior.
        delta: The formula's chance of failure.
        kappa: How many rows count as one independent sample.
    """
    _require_positive(rows=rows, tau=tau)
    check_delta(delta)
    check_number("kappa", kappa, least=1)
    complexity = displacement / (2 * tau**2) + effective_dimension / 2
    confidence = math.log(2 * math.sqrt(rows) / delta)
    return math.sqrt((complexity + confidence) / (2 * rows / kappa))


def _require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number, got {value}.")
