"""From a model's scores to its answers: a moved threshold, prediction sets and intervals."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from qertify.backends.billing import one_bill
from qertify.base.arrays import FloatArray
from qertify.errors import InputError
from qertify.models.predictor import Ruled, unwrap
from qertify.supervised.table_estimator import TableEstimator
from qertify.supervised.table_targets import class_distribution
from qertify.supervised.targets import flat_target

_AS_THE_MODEL = ("predict_proba", "decision_function", "circuit_inputs", "__sklearn_tags__")


class Answers(NamedTuple):
    predictions: NDArray[Any]
    scores: FloatArray | None = None
    """From 0 to 1, of shape (rows, the model's classes)."""


@dataclass(frozen=True)
class Rule:
    """What a certificate has set, beside the model's weights.

    Attributes:
        positive, threshold: Of two classes, the one at that position in ``classes_`` is predicted
            wherever its probability is at least the threshold.
        coverage: How often a set or an interval is certified to hold the truth.
        radii: A set holds the prediction, and each class whose probability is within the one
            radius of 1. An interval reaches its target's radius to each side of the prediction.
    """

    positive: int | None = None
    threshold: float | None = None
    coverage: float | None = None
    radii: tuple[float, ...] = ()

    def suits(self, core: Any) -> bool:
        is_half_set = (self.positive is None) != (self.threshold is None)
        if is_half_set or not isinstance(core, TableEstimator):
            return False
        radii = 0 if self.coverage is None else getattr(core, "n_outputs_", 1)
        has_two_classes = len(getattr(core, "classes_", ())) == 2
        return len(self.radii) == radii and (self.threshold is None or has_two_classes)

    def decided(self, answers: Answers, classes: NDArray[Any]) -> Answers:
        if self.positive is None or self.threshold is None or answers.scores is None:
            return answers
        is_positive = answers.scores[:, self.positive] >= self.threshold
        chosen = np.where(is_positive, self.positive, 1 - self.positive)
        return Answers(classes[chosen], answers.scores)

    def sets(self, answers: Answers, classes: NDArray[Any]) -> list[list[Any]]:
        assert answers.scores is not None
        is_in = (1 - answers.scores <= self.radii[0]) | (answers.predictions[:, None] == classes)
        return [classes[row].tolist() for row in is_in]

    def intervals(self, predictions: FloatArray) -> FloatArray:
        return np.stack([predictions - self.radii, predictions + self.radii], axis=-1)

    def __str__(self) -> str:
        sentences = []
        if self.threshold is not None:
            which = ("first", "second")[self.positive or 0]
            sentences.append(f"It gives its {which} class from a probability of {self.threshold}.")
        if self.coverage is not None:
            sentences.append(f"Its sets or intervals are certified to cover {self.coverage}.")
        return " ".join(sentences)


@dataclass(frozen=True, eq=False)
class RuledModel(Ruled):
    """A trained ``model`` with the threshold, sets or intervals that its certificate is about.

    Its fitted attributes, ``predict_proba`` and ``decision_function`` are the model's own. So use
    ``predict``: the likelier class is not the one that a moved threshold gives.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> model = qt.certify(qt.QuantumClassifier(), X, y, coverage=0.9).model
        >>> "setosa" in model.predict_set(X[:1])[0]
        True
    """

    rule: Rule

    def predict(self, X: Any) -> NDArray[Any]:
        """One prediction for each row, by the threshold if there is one."""
        return answers_of(self, X).predictions

    def predict_set(self, X: Any) -> list[list[Any]]:
        """For each row, the labels that it may have. The prediction is always one of them."""
        self._check_gives("sets", is_classifier(self.model))
        return self.rule.sets(answers_of(self, X, scored=True), self.classes_)

    def predict_interval(self, X: Any) -> FloatArray:
        """The lowest and highest value, of shape (rows, 2), or (rows, targets, 2) for several."""
        self._check_gives("intervals", not is_classifier(self.model))
        return self.rule.intervals(self.predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of ``predict``, or its R^2."""
        if not is_classifier(self.model):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        return float(accuracy_score(flat_target(y), self.predict(X), sample_weight=sample_weight))

    def _check_gives(self, what: str, suits: bool) -> None:
        if not suits or not self.rule.radii:
            raise InputError(
                f"This model has no prediction {what}. With coverage=, certify gives a classifier"
                " predict_set, and a regressor predict_interval."
            )

    def __getattr__(self, name: str) -> Any:
        if name in _AS_THE_MODEL or (name.endswith("_") and not name.startswith("_")):
            return getattr(self.model, name)
        raise AttributeError(f"A RuledModel has no {name!r}. The estimator itself is its .model.")


def ruled(model: Any, **changes: Any) -> RuledModel:
    """The model, with those changes to any rule that it has."""
    if isinstance(model, Ruled):
        return RuledModel(model.model, replace(model.rule, **changes))
    return RuledModel(model, Rule(**changes))


@one_bill
def answers_of(model: Any, X: Any, *, scored: bool = False, **options: Any) -> Answers:
    """What ``model.predict`` gives, with scores if they are free or ``scored`` asks for them.

    A circuit gives both from one run: a second would draw other shots, and might be billed.
    """
    if isinstance(model, Ruled):
        if model.rule.threshold is None:
            return answers_of(model.model, X, scored=scored)
        rule: Rule = model.rule
        return rule.decided(answers_of(model.model, X, scored=True), model.model.classes_)
    parts = unwrap(model)
    is_ours = getattr(type(parts.core), "predict", None) is TableEstimator.predict
    is_plain = all(hasattr(step, "transform") for step in parts.steps())
    if is_ours and is_plain and parts.posterior is None and parts.rule is None:
        outputs = parts.core.outputs(parts.rows_for_core(X))
        scores = parts.core.chances(outputs) if is_classifier(parts.core) else None
        return Answers(parts.core.decode(outputs), scores)
    predictions = np.asarray(model.predict(X, **options))
    if predictions.shape[1:] == (1,):
        predictions = predictions[:, 0]
    return Answers(predictions, _scores(model, X) if scored and is_classifier(model) else None)


def _scores(model: Any, X: Any) -> FloatArray:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)
    decide = getattr(model, "decision_function", None) or getattr(model, "outputs", None)
    if decide is None:
        raise InputError(
            f"A {type(model).__name__} has neither predict_proba nor decision_function, which AUC,"
            " sensitivity and coverage need."
        )
    values = np.asarray(decide(X), dtype=float)
    values = values.reshape(len(values), -1)
    return class_distribution(values).probabilities(values)
