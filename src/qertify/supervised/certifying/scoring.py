"""The loss that a table's certificate is about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from qertify.base.arrays import FloatArray, IntArray, as_floats
from qertify.base.checks import check_choice
from qertify.certificates import Measure
from qertify.errors import InputError

REGRESSION_POWERS = {"absolute": 1, "squared": 2}

TargetRange = tuple[float, float] | Sequence[tuple[float, float]] | Literal["training"] | None


@dataclass(frozen=True)
class Scorer:
    """Turns predictions into losses in [0, 1].

    ``power`` is None for the error rate, else that of the distance. Of several targets,
    ``of_each`` scores them one by one, and a row's error is their mean in units of their ranges.
    """

    measure: Measure
    power: int | None = None
    of_each: tuple["Scorer", ...] = ()

    @property
    def widths(self) -> FloatArray:
        """The width of each target's range."""
        scorers = self.of_each or (self,)
        return np.array([one.measure.worst ** (1 / (self.power or 1)) for one in scorers])

    def errors(self, predictions: NDArray[Any], targets: NDArray[Any]) -> FloatArray:
        """Each row's error in the measure's units, with no cap."""
        if self.power is None:
            return np.asarray(predictions != targets, dtype=float)
        distances = np.abs(predictions - targets.astype(float))
        if self.of_each:
            return np.asarray(np.mean((distances / self.widths) ** self.power, axis=-1))
        return np.asarray(distances**self.power)

    def capped(self, errors: FloatArray) -> FloatArray:
        """Errors as losses in [0, 1]. NaN counts as the worst."""
        return np.asarray(np.fmin(errors / self.measure.worst, 1.0))

    def losses(self, predictions: NDArray[Any], targets: NDArray[Any]) -> FloatArray:
        return self.capped(self.errors(predictions, targets))

    def slopes(self, predictions: FloatArray, targets: NDArray[Any]) -> FloatArray:
        """The derivative of a regression loss in the predictions, ignoring the cap."""
        errors, power = predictions - targets.astype(float), self.power or 1
        return np.asarray(
            power * np.sign(errors) * np.abs(errors) ** (power - 1) / self.measure.worst
        )

    def constant_guess(self, targets: NDArray[Any]) -> float:
        """The mean loss, in the measure's units, of the best guess that ignores the features."""
        if self.power is None:
            return 1 - int(pd.Series(targets).value_counts().max()) / len(targets)
        values = targets.astype(float)
        centre = np.median(values, axis=0) if self.power == 1 else values.mean(axis=0)
        return float(self.errors(centre, values).mean())


def check_estimator(estimator: Any) -> None:
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        raise InputError(
            f"Expected a scikit-learn estimator, such as QuantumClassifier(), got {estimator!r}."
        )
    try:
        predicts = is_classifier(estimator) or is_regressor(estimator)
    except AttributeError:  # it has scikit-learn's mixins without its base class
        raise InputError(
            f"A {type(estimator).__name__} is not a whole scikit-learn estimator. Train it, and"
            " give certify_fitted a function of one row that calls it, with outputs and classes."
        ) from None
    if not predicts:
        raise InputError(
            f"Only classifiers and regressors can be certified; {type(estimator).__name__} is"
            " neither."
        )


def scorer_for(
    estimator: Any,
    targets: NDArray[Any],
    training: IntArray | None,
    target_range: TargetRange,
    *,
    loss: str | None,
    grouped: bool,
) -> Scorer:
    if is_classifier(estimator):
        if target_range is not None or loss is not None:
            raise InputError(
                "target_range and loss are for regressors. A classifier's bound is on its error"
                " rate."
            )
        classes = max(len(pd.unique(targets)), len(getattr(estimator, "classes_", ())))
        return Scorer(replace(Measure.error_rate(classes), binary=not grouped))
    loss = "absolute" if loss is None else loss
    check_choice("loss", loss, REGRESSION_POWERS)
    values = as_floats(targets, "A regressor's y")
    if values.ndim == 1:
        return _of_one_target(values, training, target_range, loss)
    count = values.shape[1]
    ranges: Any = target_range
    if np.shape(np.array(ranges, dtype=object)) != (count, 2):
        ranges = [target_range] * count
    each = [_of_one_target(values[:, at], training, ranges[at], loss) for at in range(count)]
    name = f"mean {loss} error over the {count} targets, in units of their ranges (capped at 1)"
    power = REGRESSION_POWERS[loss]
    return Scorer(Measure(name, guessing=0.5**power), power, tuple(each))


def _of_one_target(
    values: FloatArray, training: IntArray | None, target_range: Any, loss: str
) -> Scorer:
    if training is not None and isinstance(target_range, str) and target_range == "training":
        values = values[training]  # the cap is then fixed before any certifying row is read
        target_range = values.min(), values.max()
    width, power = _checked_width(target_range, values), REGRESSION_POWERS[loss]
    name = f"mean {loss} error (each capped at {width**power:g})"
    return Scorer(Measure(name, worst=width**power, guessing=(width / 2) ** power), power)


def _checked_width(target_range: TargetRange, targets: FloatArray) -> float:
    ends = np.empty(0)
    if not isinstance(target_range, str | None):
        ends = as_floats(target_range, "target_range")
    if ends.shape != (2,) or not 0 < ends[1] - ends[0] < math.sqrt(np.finfo(float).max):
        raise InputError(
            "A regression bound needs the target's range as two finite numbers (low, high), got"
            f" {target_range!r}. State the lowest and highest value that it could ever take, not"
            " those seen in this table."
        )
    outside = (targets < ends[0]) | (targets > ends[1])
    if outside.any():
        raise InputError(
            f"y[{outside.argmax()}] is {targets[outside][0]:g}, outside the stated range"
            f" {ends[0]:g} to {ends[1]:g}. State a range that holds for every possible value."
        )
    return float(ends[1] - ends[0])
