"""The target of a table, in whatever form it is passed, as one value for each row."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from qertify.data.datasets import plain_numbers
from qertify.data.tables import MAX_NUMBERED_CLASSES
from qertify.errors import InputError, TooLargeError

MAX_CLASSES = 1000


def flat_target(y: Any) -> Any:
    """One-hot rows as labels: the names of a DataFrame's columns, or else 0, 1, 2 and so on.

    Numbers held as objects become NumPy's own. Anything else comes back as an array, unchanged.
    """
    values = plain_numbers(np.asarray(y))
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "biuf":
        return values
    if not np.isin(values, (-1, 0, 1)).all() or ((values == 1).sum(axis=1) != 1).any():
        return values
    positions = values.argmax(axis=1)
    return np.asarray(y.columns)[positions] if isinstance(y, pd.DataFrame) else positions


def checked_target(y: Any, rows: int, several: bool = False) -> NDArray[Any]:
    """Return ``y`` as a flat array with one value for each row.

    With ``several``, two or more columns are each a target, and stay as they are.
    """
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    try:
        target: NDArray[Any] = plain_numbers(np.asarray(y)) if several else flat_target(y)
        if not several or target.ndim != 2 or target.shape[1] < 2:
            target = column_or_1d(target, warn=not several)
    except ValueError as error:
        raise InputError(
            f"y must hold one value for each row, or one-hot rows: {error} Only a regressor's"
            " fit takes several targets; otherwise, use one model for each."
        ) from None
    if len(target) != rows:
        raise InputError(
            f"X has {rows:,} rows and y has {len(target):,}. Give one target for each row."
        )
    is_missing = ~np.isfinite(target) if target.dtype.kind == "f" else pd.isna(target)
    if is_missing.any():
        row = np.argwhere(is_missing)[0, 0]
        raise InputError(
            f"y[{row}] is {target[row]}; it must not be NaN, empty or infinite. Fill it or drop the"
            " row."
        )
    if target.dtype.kind in "OU":
        _check_no_mark(target.ravel())
    return target


def _check_no_mark(target: NDArray[Any]) -> None:
    """Refuse the marks for an empty cell that pandas leaves as text, unless among punctuation."""
    labels = {str(label).strip() for label in pd.unique(target)}
    marks = labels & {"", "?"}
    if marks and all(any(map(str.isalnum, label)) for label in labels - marks):
        raise InputError(
            f"The label {max(marks)!r} marks an empty target. Drop those rows, as load_dataset"
            " does, or if it is a class, give it a name."
        )


def sorted_classes(target: NDArray[Any]) -> NDArray[Any]:
    """The different labels, if they are fit to be classes."""
    try:
        classes = np.sort(pd.unique(target))
    except TypeError:
        raise InputError(
            "The labels mix text with numbers. Make them all one or the other."
        ) from None
    if any(isinstance(label, float | np.floating) and label % 1 for label in classes):
        raise InputError(
            "Unknown label type: continuous. To predict numbers with fractions, use"
            " QuantumRegressor."
        )
    _check_class_count(len(classes), len(target))
    return np.asarray(classes, target.dtype)


def _check_class_count(classes: int, rows: int) -> None:
    """Refuse too many classes, and labels that hardly ever repeat. Warn where few do."""
    if classes > MAX_CLASSES:
        raise TooLargeError(
            f"The target has {classes:,} classes, past the limit of {MAX_CLASSES:,}. Is it the"
            " right column?"
        )
    problem = (
        f"The target has {classes:,} different labels in {rows:,} rows. Choose a column of classes,"
        " or predict numbers with QuantumRegressor."
    )
    if classes > max(MAX_NUMBERED_CLASSES, 0.9 * rows):
        raise InputError(problem)
    if classes > max(MAX_NUMBERED_CLASSES, rows / 2):
        warnings.warn(problem, stacklevel=2)
