"""Setting a rule on held-out rows, so that it has the sensitivity or the coverage asked for."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from qertify.base.arrays import FloatArray
from qertify.certificates.thresholds import least_certified, units_needed
from qertify.data.names import category_key, listed
from qertify.errors import InputError
from qertify.supervised.certifying.folds import Fold, HeldOut
from qertify.supervised.certifying.goals import Goals
from qertify.supervised.rules import RuledModel, ruled

_TAIL = [float(f"{one:.3g}") for one in expit(np.sinh(np.linspace(-3.7, 0, 100)[:-1]))]
THRESHOLDS = np.array([*(round(1 - one, 12) for one in _TAIL), 0.5, *reversed(_TAIL), 0.0])
"""Fixed, so that the rows which pick one can bound the rest under a union bound.

They fall, and have few digits, so that each is printed exactly.
"""

_SLACK = 1 + 1e-9
"""So that rounding leaves no tie outside an interval."""

_SET_SLACK = 1e-6
"""Nor outside a set: a row's probability may differ between batches, in single precision too."""


def rarer_position(classes: list[Any], labels: NDArray[Any]) -> int:
    return int(np.sum(labels == classes[1]) <= np.sum(labels == classes[0]))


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
            raise InputError(
                f"To certify a sensitivity of {sensitivity:g} takes"
                f" {units_needed(1 - sensitivity, delta):,} independent held-out cases of"
                f" {label!r}, and there are {len(np.unique(rows.units[is_positive])):,}. Ask for"
                " less, lower train_share, or add cases."
            )
        return -found

    moved = ruled(model, positive=position, threshold=min(map(highest, readings)))
    return moved, tuple(
        replace(rows, answers=moved.rule.decided(rows.answers, classes)) for rows in readings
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
    radii = [radius + _SET_SLACK] if fold.classes else (_SLACK * radius * _widths(fold)).tolist()
    return fold.with_model(ruled(fold.model, coverage=goals.coverage, radii=tuple(radii)))


def _distances(fold: Fold, rows: HeldOut) -> FloatArray:
    """The least radius that covers each row. None covers a label that the model cannot give."""
    predictions, scores = rows.answers
    if scores is None:
        errors = np.abs(predictions - rows.targets.astype(float)).reshape(len(predictions), -1)
        return np.asarray(np.max(errors / _widths(fold), axis=1))
    at = pd.Index(fold.classes).get_indexer(pd.Index(rows.targets))
    return np.where(at >= 0, 1 - scores[np.arange(len(at)), at], np.inf)


def _widths(fold: Fold) -> FloatArray:
    """Each target's range, which puts several on one scale."""
    scorers = fold.scorer.of_each or [fold.scorer]
    return np.array([one.measure.worst ** (1 / (one.power or 1)) for one in scorers])
