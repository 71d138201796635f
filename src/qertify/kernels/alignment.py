"""Training a feature map so that its kernel matches the targets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.base.checks import check_choice
from qertify.base.records import HIDDEN, Result
from qertify.circuits import Circuit
from qertify.engines import Engine, find_engine
from qertify.errors import InputError
from qertify.kernels.base import Kernel, check_matrix_fits
from qertify.kernels.fidelity import FidelityKernel
from qertify.kernels.projected import ProjectedKernel
from qertify.training import Schedule, descend

KERNELS = ("fidelity", "projected")
SCHEDULE = Schedule(steps=100, learning_rate=0.05)
_BATCH_ROWS = 256
_SCORED_ROWS = 2000
_SPREAD = 0.1
_FLAT = 1e-12
"""A kernel whose entries vary by less than this holds nothing but rounding."""


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Result):
    """A trained feature map. Its figures are on the training rows, so they are no bound.

    Attributes:
        weights: The trained weights, to pass to ``kernel``.
        alignment: The cosine between the kernel and the targets' own, on up to 2,000 rows.
        initial_alignment: The same before training.
        history: Each batch's alignment before its step.
    """

    weights: FloatArray
    alignment: float
    initial_alignment: float
    history: FloatArray = field(metadata=HIDDEN)

    def __str__(self) -> str:
        return (
            f"Kernel-target alignment went from {self.initial_alignment:.3f} to"
            f" {self.alignment:.3f} in {len(self.history):,} steps."
        )


def align_kernel(
    circuit: Circuit,
    X: Any,
    y: ArrayLike,
    weights: Any = None,
    *,
    schedule: Schedule = SCHEDULE,
    kernel: str = "fidelity",
    gamma: float = 1.0,
    regression: bool = False,
    centred: bool = True,
    seed: int | np.random.Generator | None = 0,
    engine: str | Engine = "auto",
) -> Alignment:
    """Train a feature map's weights by kernel-target alignment, with exact gradients.

    Args:
        circuit: The feature map. Some of its weights must come before its last input.
        X: (rows, inputs), in the order of ``circuit.input_names``.
        y: A label for each row, of two or more classes.
        weights: Where to start. By default they are drawn near the circuit's ``weight_centres``.
        schedule: The steps and the rate. Without a ``batch_size``, a step takes up to 256 rows.
        kernel: ``"fidelity"`` or ``"projected"``.
        gamma: How fast the projected kernel falls with distance.
        regression: ``y`` holds quantities, not labels.
        centred: Centre the kernel and the targets, so that uneven classes earn nothing.
        seed: Seeds the start and the batches.
        engine: As in ``kernel`` or ``projected_kernel``.

    Returns:
        The trained ``.weights``, with ``.alignment`` and ``.initial_alignment``.

    Example:
        >>> import qertify as qt
        >>> X, y = [[0.0], [0.1], [1.0], [1.1]], ["a", "a", "b", "b"]
        >>> qt.align_kernel(qt.feature_map(1), X, y).alignment > 0.99
        True
    """
    chosen = named_kernel(kernel, circuit, find_engine(engine), gamma)
    rows = chosen.checked_rows(X, "X")
    rng = np.random.default_rng(seed)
    start = starting_weights(circuit, rng) if weights is None else chosen.checked_weights(weights)
    targets = _target_columns(y, len(rows), regression)
    return align(chosen, rows, targets, start, schedule=schedule, rng=rng, centred=centred)


def named_kernel(name: str, circuit: Circuit, engine: Engine, gamma: float = 1.0) -> Kernel:
    check_choice("kernel", name, KERNELS)
    if name == "projected":
        return ProjectedKernel(circuit, engine, gamma)
    return FidelityKernel(circuit, engine)


def starting_weights(circuit: Circuit, rng: np.random.Generator) -> FloatArray:
    """Near the centres, since the gradient often vanishes at them."""
    return rng.normal(circuit.weight_centres or 0.0, _SPREAD, circuit.n_weights)


def align(
    kernel: Kernel,
    X: FloatArray,
    targets: FloatArray,
    start: FloatArray,
    *,
    schedule: Schedule,
    rng: np.random.Generator,
    centred: bool = True,
    row_weights: FloatArray | None = None,
) -> Alignment:
    """Raise the alignment with ``targets @ targets.T``."""
    counts = np.ones(len(X)) if row_weights is None else row_weights
    if schedule.steps and not kernel.has_live_weights():
        raise InputError(
            "No weight can change this kernel: gates that follow the last input cancel in a"
            " fidelity. Put weights before or between the inputs, as feature_map does."
        )
    batch = min(schedule.batch_size or _BATCH_ROWS, len(X))
    if batch < 2:
        raise InputError("Alignment compares pairs of rows, so a batch needs at least 2.")
    check_matrix_fits(batch, batch, copies=10)

    def drawn(count: int) -> Any:
        return rng.choice(len(X), count, replace=False) if count < len(X) else slice(None)

    def objective(weights: FloatArray) -> tuple[float, FloatArray]:
        rows = drawn(batch)
        matrix = kernel.matrix(weights, X[rows])
        value, slopes = target_alignment(matrix, targets[rows], centred, counts[rows])
        return -value, -kernel.gradient(weights, X[rows], matrix, slopes)

    weights, losses = descend(objective, start, schedule)
    scored = drawn(_SCORED_ROWS)
    before, after = (
        target_alignment(kernel.matrix(one, X[scored]), targets[scored], centred, counts[scored])[0]
        for one in (start, weights)
    )
    return Alignment(weights, alignment=after, initial_alignment=before, history=-losses)


def target_alignment(
    matrix: FloatArray, targets: FloatArray, centred: bool = True, counts: FloatArray | None = None
) -> tuple[float, FloatArray]:
    """The cosine between the kernel and ``targets @ targets.T``, and its gradient by the kernel.

    ``counts`` weigh the rows, as if each were there so many times.
    """
    counts = np.ones(len(matrix)) if counts is None else counts / counts.mean()
    if centred:
        matrix = centred_matrix(matrix, counts)
        targets = targets - np.average(targets, axis=0, weights=counts)
    pairs = np.outer(np.sqrt(counts), np.sqrt(counts))
    matrix, ideal = pairs * matrix, pairs * (targets @ targets.T)
    size, ideal_size = np.linalg.norm(matrix), np.linalg.norm(ideal)
    if min(size, ideal_size) < _FLAT * len(matrix):  # as in a batch of one class
        return 0.0, np.zeros_like(matrix)
    cosine = float(np.vdot(matrix, ideal) / (size * ideal_size))
    return cosine, pairs * (ideal / ideal_size - cosine / size * matrix) / size


def centred_matrix(matrix: FloatArray, counts: FloatArray) -> FloatArray:
    """The symmetric kernel of the same features, less their mean."""
    means = np.average(matrix, axis=0, weights=counts)
    centred: FloatArray = matrix - means - (means - np.average(means, weights=counts))[:, None]
    return centred


def _target_columns(y: ArrayLike, rows: int, regression: bool) -> FloatArray:
    """One column of quantities, or for classes the corners of a simplex: +1 and -1 for two."""
    import pandas as pd

    values = np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"y has shape {values.shape}; give one value for each of {rows:,} rows.")
    if regression or values.dtype.kind == "f":
        values = as_floats(values, "y")
        check_finite(values, "y")
    positions, classes = pd.factorize(values.ravel())
    if np.any(positions < 0):
        raise InputError(f"y[{positions.argmin()}] is missing; leave that row out.")
    if len(classes) < 2:
        raise InputError("y never varies, so there is nothing to align the kernel with.")
    if regression:
        return as_floats(values / values.std(), "y").reshape(rows, 1)
    if len(classes) > 2 and values.dtype.kind == "f" and np.any(values % 1):
        raise InputError("y holds fractions, which are no labels. Pass regression=True.")
    check_matrix_fits(rows, len(classes))
    columns: FloatArray = np.equal.outer(positions, np.arange(len(classes))) - 1 / len(classes)
    return columns
