"""A metric as one score for each row: their mean is the metric, and their spread its noise."""

import numpy as np
from scipy.stats import rankdata

from qertify.base.arrays import FloatArray
from qertify.supervised.assessing.performance import Outcomes

ACCURACY, BALANCED_ACCURACY, AUC = "accuracy", "balanced accuracy", "AUC"
R2, ABSOLUTE_SKILL = "R^2", "MAE skill"
"""1 less the ratio of the squared, or the absolute, error to that of the best constant."""

OF_METRIC = {
    "error": ACCURACY,
    "per-class": BALANCED_ACCURACY,
    "balanced-error": BALANCED_ACCURACY,
    "auc": AUC,
    "mae": ABSOLUTE_SKILL,
    "mse": R2,
}


def row_scores(score: str, outcomes: Outcomes, all_truth: FloatArray | None = None) -> FloatArray:
    """Higher is better. A regression is held against the best constant for ``all_truth``."""
    if score in (R2, ABSOLUTE_SKILL):
        reference = outcomes.truth if all_truth is None else all_truth
        return _skill(outcomes, reference, power=2 if score == R2 else 1)
    right = np.asarray(outcomes.predictions == outcomes.truth, float)
    if score == ACCURACY:
        return right
    return _balanced(right, outcomes.truth) if score == BALANCED_ACCURACY else _ranking(outcomes)


def _skill(outcomes: Outcomes, reference: FloatArray, power: int) -> FloatArray:
    """Several targets weigh alike, whatever their units."""
    centre = reference.mean(axis=0) if power == 2 else np.median(reference, axis=0)
    spread = np.mean(np.abs(reference - centre) ** power, axis=0)
    unit = np.where(spread > 0, spread, 1)
    errors = np.abs(outcomes.predictions - outcomes.truth) ** power / unit
    return np.asarray(1 - errors.reshape(len(errors), -1).mean(axis=1))


def _balanced(values: FloatArray, strata: np.ndarray) -> FloatArray:
    """The mean of the strata's means, plus each row's influence on it."""
    _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    means = np.bincount(stratum, values) / sizes
    weights = len(values) / (len(sizes) * sizes)
    return np.asarray(means.mean() + weights[stratum] * (values - means[stratum]))


def _ranking(outcomes: Outcomes) -> FloatArray:
    """The AUC of each class against the rest, plus each row's influence, as in DeLong's test."""
    present = np.unique(outcomes.truth)
    total = np.zeros(len(outcomes.truth))
    if outcomes.scores is None or len(present) < 2:
        return total + 0.5
    for label in present:
        belongs = outcomes.truth == label
        scores = outcomes.scores[:, label]
        others_below = rankdata(scores)
        for side in (belongs, ~belongs):
            others_below[side] -= rankdata(scores[side])
        in_order = np.where(
            belongs, others_below / np.sum(~belongs), 1 - others_below / np.sum(belongs)
        )
        halved = _balanced(in_order, belongs)  # both sides' means are the AUC, so their noise adds
        total += 2 * halved - halved.mean()
    return total / len(present)
