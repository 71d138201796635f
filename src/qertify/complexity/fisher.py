"""The one Fisher matrix: F = mean over inputs of (A J)^T (A J).

J is the model's Jacobian, and A the Fisher factor of its head's distribution.

For a sigmoid head on one readout f, the block of the circuit's weights is mean alpha^2 p (1 - p)
grad f grad f^T, as in the appendix of "Entanglement as a Structural Complexity Axis".
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import BoolArray, FloatArray, IntArray, as_floats
from qertify.complexity.spectra import spectrum
from qertify.errors import InputError, TooLargeError
from qertify.models import Model

MAX_SIDE = 8192
"""The most rows that a Fisher matrix may have: half a gigabyte, and a minute to diagonalise."""

_CHUNK_ENTRIES = 2**22


def fisher_matrix(model: Model, inputs: ArrayLike) -> FloatArray:
    """The Fisher matrix of all a model's parameters, as a mean over rows.

    With J the Jacobian of the outputs, a row gives p (1 - p) J^T J for a sigmoid head,
    J^T (diag p - p p^T) J for a softmax, and J^T J for an identity head.

    Args:
        model: A ``CircuitModel``, such as an estimator's ``model_``.
        inputs: Rows of the circuit's inputs.

    Returns:
        A square matrix, in which the circuit's weights come before the head's.
    """
    return _summed_over_inputs(model, as_rows(inputs), np.arange(len(model.parameters)))


def fisher_eigenvalues(model: Model, inputs: FloatArray, is_live: BoolArray) -> FloatArray:
    """The spectrum for the first ``len(is_live)`` parameters, largest first. Dead ones give 0."""
    columns = np.flatnonzero(is_live)
    score_rows = len(inputs) * _output_count(model, inputs)
    if score_rows >= len(columns):
        found = spectrum(_summed_over_inputs(model, inputs, columns))
    else:  # S S^T has the same non-zero eigenvalues as S^T S, and is the smaller of the two here
        _check_side(score_rows)
        scores = np.concatenate(list(_scores(model, inputs, columns)))
        found = spectrum(scores @ scores.T / len(inputs))
    return np.pad(found, (0, len(is_live) - len(found)))


def as_rows(inputs: ArrayLike) -> FloatArray:
    """The inputs as an array with at least one row."""
    rows = as_floats(inputs, "inputs")
    if rows.ndim < 2 or not len(rows):
        raise InputError(
            f"The inputs have shape {rows.shape}; give one or more rows, as (rows, inputs)."
        )
    return rows


def _summed_over_inputs(model: Model, inputs: FloatArray, columns: IntArray) -> FloatArray:
    _check_side(len(columns))
    total = np.zeros((len(columns), len(columns)))
    for scores in _scores(model, inputs, columns):
        total += scores.T @ scores
    return total / len(inputs)


def _scores(model: Model, inputs: FloatArray, columns: IntArray) -> Iterator[FloatArray]:
    """The rows of A J, for a few inputs at a time, so that memory does not grow with them."""
    step = max(1, _CHUNK_ENTRIES // max(1, len(model.parameters) * _output_count(model, inputs)))
    for start in range(0, len(inputs), step):
        chunk = inputs[start : start + step]
        factors = model.head.distribution.fisher_factor(model.outputs(chunk))
        scores = factors @ model.jacobian(chunk)[:, :, columns]
        yield scores.reshape(len(chunk) * scores.shape[1], len(columns))


def _output_count(model: Model, inputs: FloatArray) -> int:
    return int(model.outputs(inputs[:1]).shape[1])


def _check_side(side: int) -> None:
    if side > MAX_SIDE:
        raise TooLargeError(
            f"The Fisher matrix would have {side:,} rows, past the limit of {MAX_SIDE:,}. Use fewer"
            " weights or inputs."
        )
