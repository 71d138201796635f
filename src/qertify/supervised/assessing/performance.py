"""How a kind of model did on held-out rows, over all folds alike. These are estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import metrics

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.records import HIDDEN
from qertify.supervised.certifying.calibration import rarer

FALSE_ALARM_RATES = np.linspace(0, 1, 401)
"""Where each fold's ROC curve is read, so that the curves can be averaged."""

_BINS = 10
_DRAWN_ROWS = 1500


class Outcomes(NamedTuple):
    """What one model said on some rows. A class is given by its position among all classes."""

    rows: IntArray
    truth: NDArray[Any]
    predictions: NDArray[Any]
    scores: FloatArray | None = None
    """Of shape (rows, classes), higher where a class is likelier."""

    @property
    def classifies(self) -> bool:
        return self.truth.dtype.kind == "i"

    @property
    def errors(self) -> FloatArray:
        """For each row, 1 if its class is missed, or its absolute errors."""
        distances: FloatArray = np.abs(self.predictions - self.truth)
        return np.sign(distances) if self.classifies else distances

    def part(self, at: slice | IntArray) -> "Outcomes":
        scores = None if self.scores is None else self.scores[at]
        return Outcomes(self.rows[at], self.truth[at], self.predictions[at], scores)


@dataclass(frozen=True)
class Calibration:
    """Stated probabilities against what happened, in those of ten equal bins that hold rows.

    With two classes the probability is that of the rarer one, and with more that of the answer.
    """

    stated: FloatArray
    observed: FloatArray
    rows: FloatArray
    error: float
    """The mean distance between ``stated`` and ``observed``: the expected calibration error."""


@dataclass(frozen=True, eq=False)
class ClassFigures:
    """A classifier's estimates. Arrays follow the order of the classes, with NaN for no rows."""

    confusion: IntArray
    """True classes down and answers across: the mean over the splits, rounded to whole rows."""
    class_errors: FloatArray
    class_precisions: FloatArray
    balanced_error: float
    auc: float | None
    """With more than two classes, the mean of each one's against the rest."""
    calibration: Calibration | None
    roc: dict[int, FloatArray] = field(metadata=HIDDEN)
    """For the position of a class, the share of it that is found at each ``FALSE_ALARM_RATES``."""

    @classmethod
    def of(cls, folds: Sequence[Outcomes], sizes: IntArray) -> "ClassFigures":
        """The folds' ``scores`` must be probabilities. ``sizes`` counts each class's rows."""
        classes, positive = len(sizes), rarer(sizes)
        pooled, weights = pool(folds)
        confusion = metrics.confusion_matrix(
            pooled.truth, pooled.predictions, labels=np.arange(classes), sample_weight=weights
        )
        with np.errstate(invalid="ignore"):
            errors = 1 - confusion.diagonal() / confusion.sum(axis=1)
            precisions = confusion.diagonal() / confusion.sum(axis=0)
        ranked = [positive] if classes == 2 else range(classes)
        curves = {label: _roc_curves(folds, label) for label in ranked}
        return cls(
            confusion=_whole_rows(confusion),
            class_errors=errors,
            class_precisions=precisions,
            balanced_error=float(np.nanmean(errors)),
            auc=mean_auc(folds),
            calibration=_calibration(pooled, weights, positive),
            roc={label: np.mean(each, axis=0) for label, each in curves.items() if each},
        )


@dataclass(frozen=True, eq=False)
class ValueFigures:
    """A regressor's estimates, with one entry for each target."""

    mean_absolute_errors: FloatArray
    root_mean_squared_errors: FloatArray
    r2: FloatArray
    truth: FloatArray = field(metadata=HIDDEN)
    predictions: FloatArray = field(metadata=HIDDEN)
    """These two are some rows to draw, of shape (rows, targets)."""

    @classmethod
    def of(cls, folds: Sequence[Outcomes]) -> "ValueFigures":
        pooled, weights = pool(folds)
        truth = pooled.truth.reshape(len(weights), -1)
        predictions = pooled.predictions.reshape(truth.shape)
        options = {"sample_weight": weights, "multioutput": "raw_values"}
        once_each = np.sort(np.unique(pooled.rows, return_index=True)[1])
        drawn = once_each[:: 1 + len(once_each) // _DRAWN_ROWS]
        return cls(
            mean_absolute_errors=metrics.mean_absolute_error(truth, predictions, **options),
            root_mean_squared_errors=metrics.root_mean_squared_error(truth, predictions, **options),
            r2=metrics.r2_score(truth, predictions, **options),
            truth=truth[drawn],
            predictions=predictions[drawn],
        )


def pool(folds: Sequence[Outcomes]) -> tuple[Outcomes, FloatArray]:
    """All folds' outcomes together, and weights under which folds count alike, and rows once."""
    rows = np.concatenate([fold.rows for fold in folds])
    scores = [fold.scores for fold in folds if fold.scores is not None]
    pooled = Outcomes(
        rows=rows,
        truth=np.concatenate([fold.truth for fold in folds]),
        predictions=np.concatenate([fold.predictions for fold in folds]),
        scores=np.concatenate(scores) if scores else None,
    )
    weights = np.concatenate([np.full(len(fold.rows), 1 / len(fold.rows)) for fold in folds])
    return pooled, weights / np.bincount(rows, weights)[rows]


def mean_auc(folds: Sequence[Outcomes]) -> float | None:
    """Each fold is ranked apart, as its model has a scale of its own."""
    areas = []
    for fold in folds:
        sizes = np.bincount(fold.truth)
        if fold.scores is None or np.count_nonzero(sizes) < 2:
            continue
        # Mann and Whitney's form ranks all classes at once, where roc_auc_score takes them in turn.
        own_ranks = rankdata(fold.scores, axis=0)[np.arange(len(fold.truth)), fold.truth]
        rank_sums, sizes = np.bincount(fold.truth, own_ranks)[sizes > 0], sizes[sizes > 0]
        in_order = rank_sums - sizes * (sizes + 1) / 2
        areas.append(np.mean(in_order / (sizes * (sizes.sum() - sizes))))
    return float(np.mean(areas)) if areas else None


def _whole_rows(counts: FloatArray) -> IntArray:
    """Round so that each line keeps its sum: the largest remainders go up."""
    whole = np.floor(counts + 1e-6)
    places = rankdata(whole - counts, method="ordinal", axis=1)
    missing = np.rint((counts - whole).sum(axis=1, keepdims=True))
    return np.asarray(whole + (places <= missing), np.int64)


def _roc_curves(folds: Sequence[Outcomes], label: int) -> list[FloatArray]:
    """From each fold that holds that class and another."""
    curves = []
    for fold in folds:
        belongs = fold.truth == label
        if fold.scores is not None and belongs.any() and not belongs.all():
            false_alarms, found, _ = metrics.roc_curve(belongs, fold.scores[:, label])
            curves.append(np.interp(FALSE_ALARM_RATES, false_alarms, found))
    return curves


def _calibration(pooled: Outcomes, weights: FloatArray, positive: int) -> Calibration | None:
    if pooled.scores is None:
        return None
    named = pooled.predictions
    if pooled.scores.shape[1] == 2:
        named = np.full_like(named, positive)
    chances = pooled.scores[np.arange(len(named)), named]
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    rows = np.bincount(bins, weights).astype(float)
    used = rows > 0
    stated = np.bincount(bins, weights * chances)[used] / rows[used]
    observed = np.bincount(bins, weights * (pooled.truth == named))[used] / rows[used]
    error = np.average(np.abs(stated - observed), weights=rows[used])
    return Calibration(stated, observed, rows=rows[used].round(6), error=float(error))
