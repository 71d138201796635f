"""Kernel ridge regression with a free bias, and its ridge chosen by leaving each row out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.progress import track
from qertify.kernels.alignment import centred_matrix

RIDGES = tuple(10.0 ** (power / 2) for power in range(6, -13, -1))
BLOCK_ENTRIES = 4_000_000
_SCORED_ROWS = 4000
_CAUTION = 0.3
"""A fit that passes through its rows can do well on those left out by luck, so its error counts
for up to this much more.
"""
_NOISE = 1e-13
"""Times a matrix's number of rows, the eigenvalues that rounding could have made."""

Matrix = Callable[[FloatArray, FloatArray | None], FloatArray]


class RidgeFit(NamedTuple):
    """A row's outputs are ``kernel(row, landmarks) @ coefficients + bias``."""

    coefficients: FloatArray
    bias: FloatArray
    ridge: float
    left_out: FloatArray
    """For each of the first rows, the outputs of the fit to all the others."""
    score: float
    """Their mean squared error, raised by ``_CAUTION``."""


class RowWeights(NamedTuple):
    totals: FloatArray
    copies: FloatArray
    """How many rows each stands for. They share its weight, and are left out one at a time."""

    def take(self, rows: Any) -> "RowWeights":
        return RowWeights(self.totals[rows], self.copies[rows])


class _Basis(NamedTuple):
    """Features ``(kernel(row, landmarks) - centre) @ directions``, uncorrelated over the rows."""

    centre: FloatArray
    directions: FloatArray
    squares: FloatArray
    """Each feature's sum of squares."""
    moments: FloatArray
    """Each feature's products with the targets."""
    scored: FloatArray
    """The features of the first rows."""


def fit_ridge(
    matrix: Matrix,
    X: FloatArray,
    targets: FloatArray,
    landmarks: int,
    ridges: Sequence[float],
    row_weights: RowWeights,
) -> RidgeFit:
    """Fit all the rows, in the span of the first ``landmarks`` of them (Nyström's method)."""
    weights, copies = row_weights
    mean = np.average(targets, axis=0, weights=weights)
    centred = targets - mean
    if len(X) <= landmarks:
        basis = _whole_basis(matrix(X, None), centred, weights)
    else:
        basis = _landmark_basis(matrix, X, centred, weights, landmarks=X[:landmarks])
    scored = slice(len(basis.scored))
    truth, squared_features = centred[scored], basis.scored**2

    def residuals(ridge: float) -> FloatArray:
        shrunk = 1 / (basis.squares + ridge)
        leverages = (1 / weights.sum() + squared_features @ shrunk) * (weights / copies)[scored]
        missed = truth - basis.scored @ (shrunk[:, None] * basis.moments)
        left_out: FloatArray = missed / np.maximum(1 - leverages, _NOISE)[:, None]
        return left_out

    def score(ridge: float) -> float:
        freedom = np.sum(basis.squares / (basis.squares + ridge)) / copies.sum()
        error = np.average(np.mean(residuals(ridge) ** 2, axis=1), weights=weights[scored])
        return float(error * (1 + _CAUTION * freedom))

    ridge = min(ridges, key=score)
    coefficients = basis.directions @ (basis.moments / (basis.squares + ridge)[:, None])
    return RidgeFit(
        coefficients=coefficients,
        bias=mean - basis.centre @ coefficients,
        ridge=ridge,
        left_out=mean + truth - residuals(ridge),
        score=score(ridge),
    )


def _whole_basis(matrix: FloatArray, targets: FloatArray, weights: FloatArray) -> _Basis:
    roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
    squares, vectors = _eigenpairs(roots * centred_matrix(matrix, weights) * roots.T, weights.sum())
    features = vectors / roots * np.sqrt(squares)
    features -= shares @ features  # rounding mixes the smallest with the constant vector
    weighted = weights[:, None] * features
    return _Basis(shares @ matrix, weighted / squares, squares, weighted.T @ targets, features)


def _landmark_basis(
    matrix: Matrix, X: FloatArray, targets: FloatArray, weights: FloatArray, landmarks: FloatArray
) -> _Basis:
    among = matrix(landmarks, None)
    values, vectors = _eigenpairs(among, len(among))
    whitening, guess = vectors / np.sqrt(values), among.mean(axis=0)
    products = np.zeros((len(values), len(values)))
    moments, total = np.zeros((len(values), targets.shape[1])), np.zeros(len(landmarks))
    step = BLOCK_ENTRIES // len(landmarks)
    with track(len(X), "Fitting") as advance:
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            block, roots = matrix(X[rows], landmarks), np.sqrt(weights[rows])[:, None]
            block -= guess
            features = roots * (block @ whitening)
            total += weights[rows] @ block
            products += features.T @ features
            moments += features.T @ (roots * targets[rows])
            advance(len(block))
    count = weights.sum()
    shift = total / count @ whitening
    spread = products - count * np.outer(shift, shift)
    squares, rotation = _eigenpairs(spread, len(spread) * weights.mean())
    centre, directions = guess + total / count, whitening @ rotation
    scored = (matrix(X[:_SCORED_ROWS], landmarks) - centre) @ directions
    return _Basis(centre, directions, squares, rotation.T @ moments, scored)


def _eigenpairs(matrix: FloatArray, rows: float) -> tuple[FloatArray, FloatArray]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _NOISE * rows
    return values[kept], vectors[:, kept]
