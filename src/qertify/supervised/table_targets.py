"""The two kinds of ``TableEstimator``: of classes, and of numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from qertify.base.arrays import FloatArray, IntArray, as_floats
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.models import Bernoulli, Categorical
from qertify.supervised.frames import MAX_MAGNITUDE, column_names
from qertify.supervised.row_weights import as_row_counts, class_factors, moments
from qertify.supervised.table_estimator import TableEstimator, TrainingRows
from qertify.supervised.targets import flat_target, sorted_classes


def class_distribution(outputs: FloatArray) -> Categorical:
    """That of a logit for each class, or of one logit for the second of two."""
    return Bernoulli() if outputs.shape[-1] == 1 else Categorical()


class TableClassifier(ClassifierMixin, TableEstimator):
    """Its outputs are a score for each class, or for two classes one score for the second."""

    classes_: NDArray[Any]

    def predict_proba(self, X: Any) -> FloatArray:
        """Give the probability of each of ``classes_``.

        Args:
            X: Rows with the columns that ``fit`` saw.

        Returns:
            An array of shape (rows, classes).
        """
        return self.chances(self.outputs(X))

    def chances(self, outputs: FloatArray) -> FloatArray:
        """The classes' probabilities from outputs.

        :meta private:
        """
        return class_distribution(outputs).probabilities(outputs)

    def decision_function(self, X: Any) -> FloatArray:
        """Give the logits.

        Args:
            X: Rows with the columns that ``fit`` saw.

        Returns:
            An array of shape (rows, classes). With two classes, the second one's log odds, of shape
            (rows,).
        """
        outputs = self.outputs(X)
        if len(self.classes_) > 2:
            return outputs
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy.

        Args:
            X: Rows with the columns that ``fit`` saw.
            y: Their labels, or one-hot rows.
            sample_weight: How much each row counts.

        Returns:
            The share of the rows that are predicted rightly.
        """
        return float(super().score(X, flat_target(y), sample_weight))

    def circuit_targets(self, y: Any) -> IntArray:
        """Each label's position in ``classes_``, or -1 for a label that ``fit`` never saw.

        :meta private:
        """
        labels = pd.Index(np.ravel(flat_target(y)))
        return np.asarray(pd.Index(self.classes_).get_indexer(labels), dtype=np.int64)

    def decode(self, outputs: FloatArray) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes_[class_distribution(outputs).mode(outputs)]
        return labels

    def _row_weights(self, coded: NDArray[Any], sample_weights: FloatArray) -> FloatArray:
        factors = class_factors(self.class_weight, self.classes_, coded, sample_weights)
        return as_row_counts(sample_weights * factors[coded])

    def _learn_target(self, y: NDArray[Any], weights: FloatArray) -> None:
        self.classes_ = sorted_classes(y)
        if len(self.classes_) < 2:
            raise InputError(
                f"The {len(y):,} training rows hold only one class, {self.classes_.tolist()[0]!r}."
                " Add rows of another class."
            )


class TableRegressor(RegressorMixin, TableEstimator):
    """Its outputs are the standardised targets."""

    target_mean_: Any
    target_scale_: Any
    """Each is a float, or for several targets an array."""
    target_names_: list[str]
    """Of several targets, if ``y`` named them."""

    @property
    def n_outputs_(self) -> int:
        """How many targets it predicts."""
        return int(np.size(self.target_mean_))

    def circuit_targets(self, y: Any) -> FloatArray:
        """The standardised targets, of shape (rows, targets).

        :meta private:
        """
        values = as_floats(y, "y").reshape(-1, self.n_outputs_)
        return np.asarray((values - self.target_mean_) / self.target_scale_)

    def decode(self, outputs: FloatArray) -> FloatArray:
        values: FloatArray = self.target_mean_ + self.target_scale_ * outputs
        return values if self.n_outputs_ > 1 else values[..., 0]

    def _learn_table(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[TrainingRows, Circuit]:
        learnt = super()._learn_table(X, y, sample_weight)
        self.target_names_ = column_names(y) if self.n_outputs_ > 1 else []
        return learnt

    def _learn_target(self, y: NDArray[Any], weights: FloatArray) -> None:
        if self.class_weight is not None:
            raise InputError("A regressor has no classes to weigh. Give fit a sample_weight.")
        values = as_floats(y, "For regression, the target")
        if not np.abs(values).max() <= MAX_MAGNITUDE:
            raise InputError(
                f"The target reaches {np.abs(values).max()}; keep it within {MAX_MAGNITUDE:g} of 0."
            )
        if len(values) < 2:
            raise InputError(
                "There is only one sample, which is too few to learn from. Add more rows."
            )
        mean, scale = moments(values, weights)
        varies = np.ptp(values[weights > 0], axis=0) > 0
        self.target_mean_ = np.where(self.preprocess, mean, 0.0)[()]
        self.target_scale_ = np.where(self.preprocess & varies & (scale > 0), scale, 1.0)[()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
