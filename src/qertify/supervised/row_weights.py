"""How much each training row counts: ``sample_weight`` times its class's ``class_weight``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qertify.base.arrays import FloatArray, IntArray, as_floats, check_finite
from qertify.base.checks import check_number
from qertify.data.names import listed
from qertify.errors import InputError

ClassWeight = str | Mapping[Any, float] | None


class Examples(NamedTuple):
    """Training rows as the circuit and the loss see them."""

    inputs: FloatArray
    targets: NDArray[Any]
    weights: FloatArray

    def take(self, rows: Any) -> "Examples":
        return Examples(*(part[rows] for part in self))

    def merged(self) -> "Examples":
        """The different rows, sorted and at single precision, each with its repeats' weight."""
        rows = np.column_stack([self.inputs, self.targets]).astype(np.float32)
        different, kinds = np.unique(rows, axis=0, return_inverse=True)
        inputs, targets = np.hsplit(different.astype(float), [self.inputs.shape[1]])
        targets = targets.reshape(-1, *self.targets.shape[1:]).astype(self.targets.dtype)
        return Examples(inputs, targets, np.bincount(kinds, self.weights).astype(float))


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> FloatArray:
    """One weight for each row. A single number stands for them all."""
    weights = as_floats(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}; give one for each of the {rows:,} rows."
        )
    weights = np.broadcast_to(weights, rows)
    check_finite(weights, "sample_weight")
    if (weights < 0).any():
        row = np.argmax(weights < 0)
        raise InputError(f"sample_weight[{row}] is {weights[row]:g}; it must not be negative.")
    return weights


def class_factors(
    class_weight: ClassWeight, classes: NDArray[Any], positions: IntArray, weights: FloatArray
) -> FloatArray:
    """Each class's weight. ``positions`` are the rows' classes, and ``weights`` their own."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(positions, weights, minlength=len(classes))
        even_share = totals.sum() / max(np.count_nonzero(totals), 1)
        return np.asarray(even_share / np.where(totals > 0, totals, np.inf))
    if not isinstance(class_weight, Mapping):
        raise InputError(
            "class_weight must be 'balanced', a dict from labels to weights, or None, not"
            f" {class_weight!r}."
        )
    for label, factor in class_weight.items():
        check_number(f"The weight of class {label!r}", factor)
    labels = classes.tolist()
    strangers = [repr(label) for label in class_weight if label not in labels]
    # A fold may lack a rare class, so a stranger is a slip only if some class has no weight.
    if strangers and any(label not in class_weight for label in labels):
        raise InputError(
            f"class_weight names {listed(strangers, 4)}, but the training rows' classes are"
            f" {listed(list(map(repr, labels)), 8)}. Give a weight for each of those."
        )
    return np.array([class_weight.get(label, 1.0) for label in labels], float)


def as_row_counts(weights: FloatArray) -> FloatArray:
    """A weight of 2 counts as two rows. Weights that average less than 1 are scaled up to it.

    Otherwise weights that sum to 1, as in boosting, would be taken for a table of one row.
    """
    if not weights.any():
        raise InputError("Every row's weight is zero, so there is nothing to learn from.")
    return weights / min(1.0, weights[weights > 0].mean())


def moments(values: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The weighted mean and standard deviation along the first axis."""
    mean = weights @ values / weights.sum()
    return mean, np.sqrt(weights @ (values - mean) ** 2 / weights.sum())


def effective_rows(weights: FloatArray) -> float:
    """How many rows these are worth, which is what a penalty is weighed against.

    Whole weights count as repeated rows, unless they are as large as a survey's. Others count by
    Kish's formula, so a few heavy rows are not taken for many.
    """
    if np.any(weights % 1):
        return float(weights.sum() ** 2 / (weights @ weights))
    return float(min(weights.sum(), max(4 * len(weights), 1000)))
