"""What a user asks of a certificate, beyond its bound on the mean error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from qertify.base.checks import check_choice
from qertify.errors import InputError
from qertify.models.predictor import unwrap
from qertify.supervised.certifying.schemes import parts_of
from qertify.supervised.regressor import QuantumRegressor
from qertify.supervised.table_targets import TableClassifier

METRICS = ("auto", "error", "per-class", "balanced-error", "auc", "mae", "mse")
BOUNDS = ("balanced-error", "precision", "auc")
UNEVEN = 3
"""Classes are uneven if the largest has more than this many times the rows of the smallest."""

DOMINANT_SHARE = 0.85
"""Where one class holds this much, training on the plain error learns to ignore the others."""

_LOSSES = {"mae": "absolute", "mse": "squared"}
_OTHER_NAMES = {
    "accuracy": "error",
    "balanced-accuracy": "balanced-error",
    "recall": "balanced-error",
    "roc-auc": "auc",
    "rmse": "mse",
    "r2": "mse",
}


@dataclass(frozen=True)
class Goals:
    """The arguments of ``certify`` that have these names, checked and with "auto" worked out."""

    metric: str = "error"
    bounds: tuple[str, ...] = ()
    loss: str | None = None
    sensitivity: float | None = None
    positive: Any = None
    coverage: float | None = None

    @classmethod
    def checked(
        cls,
        estimator: Any,
        targets: NDArray[Any],
        *,
        metric: str,
        bounds: Sequence[str],
        loss: str | None,
        sensitivity: float | None,
        positive: Any,
        coverage: float | None,
    ) -> "Goals":
        metric = metric_name(metric)
        bounds = [_spelt(name) for name in ([bounds] if isinstance(bounds, str) else bounds or ())]
        for name in bounds:
            check_choice("bounds", name, BOUNDS)
        _check_share("sensitivity", sensitivity)
        _check_share("coverage", coverage)
        if positive is not None and sensitivity is None:
            raise InputError("positive names the class whose sensitivity is asked for. Give both.")
        if not is_classifier(estimator):
            if bounds or sensitivity is not None:
                raise InputError("bounds and sensitivity are for classifiers, not for regression.")
            loss = _regression_loss(metric, loss)
            return cls("mse" if loss == "squared" else "mae", loss=loss, coverage=coverage)
        if metric in _LOSSES:
            raise InputError(f"The metric {metric} is for regression, and this is a classifier.")
        metric = resolved_metric(estimator, metric, targets, is_steered=True)
        asked = cls(
            metric,
            tuple(bounds),
            loss,
            sensitivity=sensitivity,
            positive=positive,
            coverage=coverage,
        )
        return asked.led_by(metric)

    def led_by(self, metric: str) -> "Goals":
        """With that metric, and a bound on it."""
        bounds = tuple(name for name in BOUNDS if name in (metric, *self.bounds))
        return replace(self, metric=metric, bounds=bounds)

    @property
    def sets_a_rule(self) -> bool:
        return self.sensitivity is not None or self.coverage is not None

    @property
    def needs_scores(self) -> bool:
        return self.sets_a_rule or "auc" in self.bounds


def metric_name(metric: str) -> str:
    """One of ``METRICS``, from any of its usual spellings."""
    name = _spelt(metric)
    check_choice("metric", name, METRICS)
    return name


def resolved_metric(
    estimator: Any, metric: str, labels: NDArray[Any], *, is_steered: bool = False
) -> str:
    """Work out a classifier's "auto": the balanced error where a class dominates.

    ``is_steered`` says that something else, such as a threshold, already decides what is learnt.
    Unless it does, the answer shapes the model, so ``labels`` must be those of training rows.
    """
    name = metric_name(metric)
    if name != "auto" or not is_classifier(estimator):
        return name
    if not is_steered and calls_for_balance(estimator, labels):
        return "balanced-error"
    counts = pd.Series(labels).value_counts()
    return "per-class" if counts.max() > UNEVEN * counts.min() else "error"


def calls_for_balance(estimator: Any, labels: NDArray[Any]) -> bool:
    """Whether a classifier should weigh its classes alike, were it trained on these labels."""
    class_weight = getattr(unwrap(estimator).core, "class_weight", {})
    if class_weight is not None:
        return bool(class_weight == "balanced")
    return bool(pd.Series(labels).value_counts().max() >= DOMINANT_SHARE * len(labels))


def steered(estimator: Any, metric: str) -> Any:
    """The estimator, with any circuit in it trained for the metric, unless it is set otherwise."""
    name = metric_name(metric)
    if name not in ("balanced-error", "mae"):
        return estimator
    other = clone(estimator)
    for part in parts_of(other):
        if name == "mae":
            if isinstance(part, QuantumRegressor) and part.loss is None:
                part.set_params(loss="absolute")
        elif isinstance(part, TableClassifier) and part.class_weight is None:
            part.set_params(class_weight="balanced")
    return other


def _spelt(name: str) -> str:
    spelt = str(name).strip().lower().replace("_", "-").replace(" ", "-")
    return _OTHER_NAMES.get(spelt, spelt)


def _regression_loss(metric: str, loss: str | None) -> str | None:
    if metric in ("auto", "error"):
        return loss
    if metric not in _LOSSES:
        raise InputError(f"The metric {metric} is for classifiers. For regression, use mae or mse.")
    if loss not in (None, _LOSSES[metric]):
        raise InputError(f"The metric {metric} and the loss {loss!r} disagree. Give only one.")
    return _LOSSES[metric]


def _check_share(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie strictly between 0 and 1, such as 0.9, not {value!r}.")
