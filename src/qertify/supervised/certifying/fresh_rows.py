"""Certificates for models that are already trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qertify.backends.billing import one_bill
from qertify.base.arrays import IntArray
from qertify.base.checks import check_delta
from qertify.errors import InputError
from qertify.models.outside import OutsidePredictor, adopted, is_outside
from qertify.supervised.certifying.copies import (
    copies_cross,
    find_originals,
    is_one_value,
    one_of_each,
)
from qertify.supervised.certifying.folds import (
    Fold,
    HeldOut,
    drifting_clock,
    fold_in_time,
    held_out,
    unbounded_fold,
)
from qertify.supervised.certifying.goals import Goals
from qertify.supervised.certifying.identifier_use import Include, unless_identified
from qertify.supervised.certifying.sample import Sample, rows_and_targets
from qertify.supervised.certifying.scoring import TargetRange, check_estimator
from qertify.supervised.certifying.splitting import MIN_UNITS, Splitter, check_enough
from qertify.supervised.certifying.table_certificate import (
    TableCertificate,
    certificate_of,
)
from qertify.supervised.certifying.trials import bounded_fold

_REMEDY = (
    "Use certify, which keeps copies apart from the training rows, or remove them before you split"
    " the table. If every row is a separate draw, say so with groups=range(len(y))."
)
_BEYOND_DOUBT = 500.0
"""This many times the repeats that chance explains, and a trained model's bound is withheld."""

_NO_ROWS = np.zeros(0, np.int64)


@one_bill
def certify_fitted(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    delta: float = 0.05,
    groups: ArrayLike | None = None,
    time: Any = None,
    target_range: TargetRange = None,
    loss: str | None = None,
    include: Include = (),
    training_units: int | None = None,
    notes: tuple[str, ...] = (),
    outputs: str | None = None,
    classes: Sequence[Any] | None = None,
    weights: Any = None,
    metric: str = "auto",
    bounds: Sequence[str] = (),
    sensitivity: float | None = None,
    positive: Any = None,
    coverage: float | None = None,
) -> TableCertificate:
    """Bound the error of a trained model, from rows that it has never seen.

    The rows must have played no part in training, preprocessing or choosing it, which nothing here
    can check. If they copy each other, they may well copy its training rows too, so they give an
    ``estimate`` and no bound. So do rows that depend on their neighbours in time.

    Args:
        model: A fitted scikit-learn classifier or regressor, a Torch model, a QNode or other
            function of one row, or one of Qiskit's networks, such as a ``VQC`` or an
            ``EstimatorQNN``. A Torch model is copied, and the copy runs in eval mode.
        X: The features of the fresh rows.
        y: Their targets, which must be given.
        delta, groups, time, target_range, loss, include: As in ``certify``.
        metric, bounds, sensitivity, positive, coverage: As in ``certify``.
        training_units: How many rows or groups trained the model. It is only reported.
        notes: Sentences to print with the certificate.
        outputs: What a Torch model or a function returns: "logits", "probabilities", "sign" or
            "values". Of several outputs the largest gives the class, so only one output needs it.
        classes: Their labels, in order. By default 0, 1, 2 and so on, or for "sign" -1 and 1.
        weights: A function's arguments by name, all but the one that takes the row. For a bare
            Qiskit network, its array of weights.

    Returns:
        A ``TableCertificate``. With ``sensitivity`` or ``coverage``, its ``model`` is yours with
        the threshold, sets or intervals that were certified.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("breast-cancer")
        >>> model = qt.QuantumClassifier().fit(X[::2], y[::2])
        >>> qt.certify_fitted(model, X[1::2], y[1::2]).risk_bound < 0.15
        True
    """
    check_delta(delta)
    if is_outside(model) and target_range is not None:
        outputs = outputs or "values"
    model = adopted(model, X, outputs=outputs, weights=weights, classes=classes)
    if y is None:  # checked late, so that a loader of rows and labels gets its own advice
        raise InputError("Give the fresh rows' targets as y.")
    if isinstance(model, OutsidePredictor):
        numbers = model.rows(X)
        X = X if isinstance(X, pd.DataFrame) else numbers.reshape(len(numbers), -1)
    check_estimator(model)
    goals = Goals.checked(
        model,
        rows_and_targets(model, X, y)[1],
        metric=metric,
        bounds=bounds,
        loss=loss,
        sensitivity=sensitivity,
        positive=positive,
        coverage=coverage,
    )
    sample = Sample.checked(model, X, y, groups=groups, target_range=target_range, loss=goals.loss)
    sample.check_suits(model)
    rows = np.arange(len(sample.targets))
    check_enough(sample.count(rows), MIN_UNITS, sample.unit)
    table = Splitter.of(X, sample.targets, groups=groups, time=time)
    (answered,) = held_out(model, sample, [rows], scored=goals.needs_scores)
    clock = table.forward or drifting_clock(table, [(answered, sample.scorer)])
    if clock is None:
        fold = _allowing_for_copies(model, sample, table, answered, goals=goals, delta=delta)
    else:
        later = answered.only(clock.in_order(rows))
        fold = fold_in_time(model, sample, later, _NO_ROWS, time=clock.name, delta=delta)
    (fold,) = unless_identified([fold], sample, include)
    fold = fold.with_bound(training_units=training_units, notes=(*notes, *fold.bound.notes))
    return replace(certificate_of([fold], sample, goals), time=clock.name if clock else None)


def _allowing_for_copies(
    model: Any, sample: Sample, table: Splitter, answered: HeldOut, *, goals: Goals, delta: float
) -> Fold:
    readings: tuple[HeldOut, ...] = (answered,)
    if table.originals is not None and copies_cross(table.originals, sample.units):
        distinct = answered.only(one_of_each(table.originals, sample.units))
        if _are_surely_copies(table):
            return unbounded_fold(
                model,
                sample,
                distinct,
                _NO_ROWS,
                reason="rows copy each other, and so may copy rows that trained the model",
                remedy=_REMEDY,
                method="distinct rows",
                delta=delta,
            )
        readings = (distinct, answered)
    return bounded_fold(model, sample, readings, goals, delta=delta, training=_NO_ROWS)


def _are_surely_copies(table: Splitter) -> bool:
    rows = len(table.units)
    if table.unit == "group" and table.count == rows:  # the user vouches for each row
        return False
    originals: IntArray | None = find_originals(table.cells, table.targets, rows, _BEYOND_DOUBT)
    return originals is not None and not is_one_value(originals)
