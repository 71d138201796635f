"""Setting a rule on held-out rows, so that it has the sensitivity or the coverage asked for."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.rounding import DOWN, figure
from qertify.certificates import binomial_bound
from qertify.certificates.thresholds import least_certified, units_needed
from qertify.data.names import category_key, listed
from qertify.errors import InputError
from qertify.supervised.certifying.folds import Fold, HeldOut
from qertify.supervised.certifying.goals import Goals
from qertify.supervised.rules import RuledModel, ruled

_LOW_HALF = [float(f"{one:.3g}") for one in expit(np.sinh(np.linspace(-3.7, 0, 500)[:-1]))]
THRESHOLDS = np.array([*(round(1 - one, 12) for one in _LOW_HALF), 0.5, *_LOW_HALF[::-1], 0.0])
"""Fixed, so that a figure which the choice among them affects can be bounded at them all.

The sensitivity needs no such union bound, nor does the specificity of independent rows. The mean
error does: it is not monotone in the threshold, and counts the very rows that chose it. A coarser
grid would make that bound a little tighter, but would waste specificity in every model.

They fall, and have few digits, so that each is printed exactly.
"""

_SLACK = 1 + 1e-9
"""So that rounding leaves no tie outside an interval."""

_SET_SLACK = 1e-6
"""Nor outside a set: a row's probability may differ between batches, in single precision too."""


def rarer(sizes: Sequence[int] | IntArray) -> int:
    """Of two classes, the position of the smaller, or of the second."""
    return int(sizes[1] <= sizes[0])


def named_position(classes: list[Any], positive: Any) -> int | None:
    """Which of two classes is meant: by default 1 or True, or None if only rows could tell."""
    if len(classes) != 2:
        raise InputError(
            f"sensitivity needs two classes, and the model has {len(classes)}. Label the rows as"
            " one class against the rest."
        )
    if positive is None:
        return 1 if classes in ([0, 1], [-1, 1]) else None
    if positive in classes:
        return classes.index(positive)
    spelt = [category_key(str(label)).lower() for label in classes]
    if spelt.count(wanted := category_key(str(positive)).lower()) != 1:
        raise InputError(f"positive must be one of {listed(classes)}, not {positive!r}.")
    return spelt.index(wanted)


def with_threshold(
    model: Any, readings: tuple[HeldOut, ...], *, position: int, sensitivity: float, delta: float
) -> tuple[RuledModel, tuple[HeldOut, ...]]:
    """The model at the highest threshold that certifies the sensitivity, and its answers there."""
    classes = np.asarray(model.classes_)
    label = classes.tolist()[position]

    def highest(rows: HeldOut) -> float:
        assert rows.answers.scores is not None
        scores, is_positive = rows.answers.scores[:, position], rows.targets == label
        found = least_certified(
            candidates=-THRESHOLDS,
            losses_at=lambda negated: rows.means(~(scores >= -negated), is_positive),
            risk=1 - sensitivity,
            delta=delta,
        )
        if math.isinf(found):
            cases = len(np.unique(rows.units[is_positive]))
            raise InputError(_too_few_cases(label, cases, sensitivity=sensitivity, delta=delta))
        return -found

    moved = ruled(model, positive=position, threshold=min(map(highest, readings)))
    return moved, tuple(
        replace(rows, answers=moved.rule.decided(rows.answers, classes)) for rows in readings
    )


def _too_few_cases(label: Any, cases: int, *, sensitivity: float, delta: float) -> str:
    most = figure(1 - binomial_bound(0, cases, delta), DOWN)
    return (
        f"To certify a sensitivity of {sensitivity:g} takes"
        f" {units_needed(1 - sensitivity, delta):,} independent held-out cases of {label!r}, and"
        f" there are {cases:,}, which can certify {most} at most. Ask for less, add cases, or hold"
        " out more rows with a lower --train-share (train_share in Python)."
    )


def with_coverage(fold: Fold, goals: Goals) -> Fold | None:
    """The fold with the smallest sets or intervals that certify the coverage, if any do."""
    if goals.coverage is None:
        return fold
    risk, delta = 1 - goals.coverage, fold.split_delta

    def least(rows: HeldOut) -> float:
        distances = _distances(fold, rows)
        return least_certified(
            candidates=np.unique(distances[np.isfinite(distances)]),
            losses_at=lambda radius: rows.means(~(distances <= radius)),
            risk=risk,
            delta=delta,
        )

    radius = max(map(least, fold.readings))
    if math.isinf(radius):
        return None
    if fold.classes:
        radii = [radius + _SET_SLACK]
    else:
        radii = (_SLACK * radius * fold.scorer.widths).tolist()
    return fold.with_bound(model=ruled(fold.model, coverage=goals.coverage, radii=tuple(radii)))


def _distances(fold: Fold, rows: HeldOut) -> FloatArray:
    """The least radius that covers each row. None covers a label that the model cannot give."""
    predictions, scores = rows.answers
    if scores is None:
        errors = np.abs(predictions - rows.targets.astype(float)).reshape(len(predictions), -1)
        return np.asarray(np.max(errors / fold.scorer.widths, axis=1))
    at = pd.Index(fold.classes).get_indexer(pd.Index(rows.targets))
    return np.where(at >= 0, 1 - scores[np.arange(len(at)), at], np.inf)
