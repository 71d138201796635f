"""Models to hold a circuit against: trained on its rows, with its weights, and never tuned."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVC, SVR

from qertify.base.arrays import FloatArray, IntArray, as_floats
from qertify.models.predictor import unwrap
from qertify.supervised.assessing.performance import Outcomes
from qertify.supervised.certifying.sample import rows_and_targets
from qertify.supervised.columns import ColumnEncoder
from qertify.supervised.frames import Table, as_table, take_rows
from qertify.supervised.row_weights import as_row_counts, checked_weights, class_factors
from qertify.supervised.rules import answers_of
from qertify.supervised.table_estimator import TableEstimator
from qertify.supervised.targets import sorted_classes

SVM_ROWS = 4000
"""The most rows for a support vector machine, whose training takes quadratic time."""

LINEAR_VALUES = 2_000_000
WITHOUT_ENTANGLERS = "same circuit without entanglers"

Asker = Callable[[IntArray], Outcomes]
"""A trained model, asked by the positions of rows."""


@dataclass(frozen=True, eq=False)
class Task:
    """The table on which the circuit and the baselines are trained and scored."""

    table: Table
    target: NDArray[Any]
    classes: NDArray[Any]
    """Empty for regression."""
    truth: NDArray[Any]
    """Each row's class by its position among ``classes``, or its values."""
    weights: FloatArray
    names: tuple[str, ...]
    """Of the targets."""

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None) -> "Task":
        table, classifies = as_table(X), is_classifier(estimator)
        _, target = rows_and_targets(estimator, table, y)
        weights = checked_weights(sample_weight, len(table))
        names = [getattr(y, "name", None) or "y"]
        if classifies:
            classes = sorted_classes(target)
            truth: NDArray[Any] = pd.Index(classes).get_indexer(pd.Index(target))
        else:
            classes, truth = np.zeros(0), as_floats(target, "For regression, the target")
        if not classifies and np.ndim(y) == 2:
            names = getattr(y, "columns", [f"y{at + 1}" for at in range(np.shape(y)[1])])
        return cls(table, target, classes, truth, weights=weights, names=tuple(map(str, names)))

    @property
    def classifies(self) -> bool:
        return len(self.classes) > 0

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def on(self, rows: IntArray) -> "Task":
        return replace(
            self,
            table=take_rows(self.table, rows),
            target=self.target[rows],
            truth=self.truth[rows],
            weights=self.weights[rows],
        )

    def predictor(self, ask: Asker) -> Callable[[IntArray], NDArray[Any]]:
        """The model's predictions as the target spells them."""
        if self.classifies:
            return lambda rows: self.classes[ask(rows).predictions]
        return lambda rows: ask(rows).predictions

    def constant_outcomes(self, answer: Any, rows: IntArray) -> Outcomes:
        truth = self.truth[rows]
        scores = np.broadcast_to(0.0, (len(rows), len(self.classes))) if self.classifies else None
        return Outcomes(rows, truth, np.full_like(truth, answer), scores)

    def outcomes(
        self, rows: IntArray, predictions: Any, scores: FloatArray | None = None, known: Any = ()
    ) -> Outcomes:
        """A model's answers. Its ``scores`` have a column for each label that it has ``known``."""
        truth = self.truth[rows]
        if not self.classifies:
            return Outcomes(rows, truth, np.reshape(predictions, truth.shape))
        position_of = pd.Index(self.classes).get_indexer
        if scores is not None:
            given, scores = scores, np.full((len(rows), len(self.classes)), min(scores.min(), 0.0))
            scores[:, position_of(pd.Index(known))] = given
        return Outcomes(rows, truth, position_of(pd.Index(predictions)), scores)


def trained_baselines(task: Task, model: Any, training: IntArray) -> dict[str, Asker]:
    """Train each baseline on the rows that trained ``model``, which come in random order.

    The one that always gives the same answer is first, and the circuit without entanglers last.
    In a pipeline, they take the place of its last step.
    """
    parts = unwrap(model)
    fitted = parts.core

    def table_of(rows: IntArray) -> Table:
        return as_table(parts.rows_for_core(take_rows(task.table, rows)))

    table = table_of(training)
    if fitted.preprocess:
        encoder = fitted.preprocessor_["columns"]
    else:
        encoder = ColumnEncoder(include=range(table.shape[1])).fit(table)
    trainer = _Classical(task, fitted, training, lambda rows: encoder.transform(table_of(rows)))
    plain = fitted.without_entanglers().fit(table, task.target[training], task.weights[training])

    def plain_outcomes(rows: IntArray) -> Outcomes:
        answers = answers_of(plain, table_of(rows))
        return task.outcomes(rows, *answers, getattr(plain, "classes_", ()))

    if task.classifies:
        constant, machine = "majority class", SVC()
        linear = "logistic regression, all features", LogisticRegression(max_iter=500)
    else:
        constant, machine = "median", MultiOutputRegressor(SVR())
        linear = "ridge regression, all features", Ridge()
    return dict(
        [
            (constant, functools.partial(task.constant_outcomes, best_constant(task, training))),
            trainer.train(*linear, max(SVM_ROWS, LINEAR_VALUES // encoder.width_)),
            trainer.train("RBF support vector machine, all features", machine, SVM_ROWS),
            (WITHOUT_ENTANGLERS, plain_outcomes),
        ]
    )


def best_constant(task: Task, rows: IntArray) -> Any:
    """The position of the commonest class among those rows, or their median."""
    truth = task.truth[rows]
    return np.bincount(truth).argmax() if task.classifies else np.median(truth, axis=0)


@dataclass(frozen=True, eq=False)
class _Classical:
    """Trains scikit-learn's models as the circuit ``fitted`` was trained."""

    task: Task
    fitted: TableEstimator
    training: IntArray
    features: Callable[[IntArray], FloatArray]

    @functools.cached_property
    def weights(self) -> FloatArray:
        """For each row of the table, its own weight times its class's."""
        task = self.task
        if not task.classifies:
            return task.weights
        labels, own = task.truth[self.training], task.weights[self.training]
        factors = class_factors(self.fitted.class_weight, task.classes, labels, own)
        return np.asarray(task.weights * factors[task.truth])

    def train(self, name: str, model: Any, most_rows: int) -> tuple[str, Asker]:
        rows = self._rows(most_rows)
        if len(self.training) > most_rows:
            name = f"{name} ({most_rows:,} of the rows)"
        if not self.task.classifies:
            return name, self._regressor(model, rows)
        if not np.ptp(self.task.truth[rows]):  # only one class has any weight
            return name, functools.partial(self.task.constant_outcomes, self.task.truth[rows[0]])
        return name, self._classifier(model, rows)

    def _rows(self, count: int) -> IntArray:
        """The first rows, with one of each class. Weighted classes take turns, for a fair share."""
        rows = self.training[self.weights[self.training] > 0]
        if self.task.classifies and len(rows) > count:
            labels = self.task.truth[rows]
            turns = pd.Series(labels).groupby(labels).cumcount().to_numpy()
            order = turns > 0 if self.fitted.class_weight is None else turns
            rows = rows[np.argsort(order, kind="stable")]
        return rows[:count]

    def _classifier(self, model: Any, rows: IntArray) -> Asker:
        task = self.task
        model.fit(self.features(rows), task.truth[rows], sample_weight=self._weights(rows))
        known = task.classes[model.classes_]

        def outcomes(rows: IntArray) -> Outcomes:
            ask = getattr(model, "predict_proba", model.decision_function)
            scores = ask(self.features(rows))
            scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
            return task.outcomes(rows, known[scores.argmax(axis=1)], scores, known)

        return outcomes

    def _weights(self, rows: IntArray) -> FloatArray:
        """Weights under which each class has the share of the loss that it had for the circuit."""
        truth, count = self.task.truth, len(self.task.classes)
        wanted = np.bincount(truth[self.training], self.weights[self.training], count)
        labels, weights = truth[rows], self.weights[rows]
        weights = weights * wanted[labels] / np.bincount(labels, weights, count)[labels]
        return as_row_counts(weights * len(rows) / len(self.training))

    def _regressor(self, model: Any, rows: IntArray) -> Asker:
        values = self.task.truth[rows].reshape(len(rows), -1)
        shift, scale = values.mean(axis=0), values.std(axis=0)
        scale[scale == 0] = 1.0
        weights = as_row_counts(self.weights[rows])
        model.fit(self.features(rows), (values - shift) / scale, sample_weight=weights)

        def outcomes(rows: IntArray) -> Outcomes:
            outputs = model.predict(self.features(rows)).reshape(len(rows), -1)
            return self.task.outcomes(rows, shift + scale * outputs)

        return outcomes
