"""A checked table with its independent units and its loss, where all certifying starts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from qertify.base.arrays import FloatArray, IntArray
from qertify.certificates import Subject
from qertify.errors import InputError
from qertify.models.outside import OutsidePredictor
from qertify.models.predictor import Ruled
from qertify.supervised.certifying.scoring import Scorer, TargetRange, scorer_for
from qertify.supervised.certifying.splitting import (
    unit_name,
    unit_of_each_row,
)
from qertify.supervised.frames import as_table, with_places
from qertify.supervised.row_weights import checked_weights
from qertify.supervised.table_estimator import TableEstimator
from qertify.supervised.targets import checked_target

_UNWEIGHTED = (
    "sample_weight steered the training only. Every figure here is of the unweighted loss."
)


@dataclass(frozen=True, eq=False)
class Sample:
    features: Any
    targets: NDArray[Any]
    units: IntArray
    """The independent unit that each row belongs to."""
    unit: str
    scorer: Scorer
    target_names: tuple[Any, ...] = ()
    """Of several targets."""
    weights: FloatArray | None = None
    """They steer training, and no bound."""

    @classmethod
    def checked(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None,
        target_range: TargetRange,
        loss: str | None,
        training: IntArray | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "Sample":
        features, targets = rows_and_targets(estimator, X, y)
        rows = len(targets)
        names = () if targets.ndim == 1 else getattr(y, "columns", range(targets.shape[1]))
        scorer = scorer_for(
            estimator, targets, training, target_range, loss=loss, grouped=groups is not None
        )
        return cls(
            features=features,
            targets=targets,
            units=unit_of_each_row(groups, rows),
            unit=unit_name(groups),
            scorer=scorer,
            target_names=tuple(names),
            weights=None if sample_weight is None else checked_weights(sample_weight, rows),
        )

    def check_suits(self, model: Any) -> None:
        if isinstance(model, OutsidePredictor):
            model.check_labels(self.targets)
            return
        try:
            check_is_fitted(model.model if isinstance(model, Ruled) else model)
        except NotFittedError:
            raise InputError(
                f"This {type(model).__name__} is not trained. Use certify, which trains it."
            ) from None
        known = np.asarray(getattr(model, "classes_", ())).tolist()
        if known and set(known).isdisjoint(self.targets.tolist()):
            raise InputError(
                f"y has labels such as {self.targets[:1].tolist()}, but the model's are"
                f" {known[:10]}."
            )

    def count(self, rows: IntArray) -> int:
        return int(np.count_nonzero(np.bincount(self.units[rows])))

    def features_of(self, rows: IntArray) -> Any:
        return _safe_indexing(self.features, rows)

    def train(
        self, estimator: Any, rows: IntArray, rng: np.random.Generator, **settings: Any
    ) -> Any:
        """Fit a clone, preprocessing and all, on these rows alone.

        Parts with no seed get one from ``rng``.
        """
        model = clone(estimator)
        unseeded = [
            name
            for name, value in model.get_params().items()
            if value is None and name.endswith("random_state")
        ]
        model.set_params(**{name: int(rng.integers(2**31)) for name in unseeded}, **settings)
        features = self.features_of(rows)
        targets: Any = self.targets[rows]
        if isinstance(model, TableEstimator):
            features = with_places(as_table(features), rows)  # a counter shows only in order
            if any(isinstance(name, str) for name in self.target_names):
                targets = pd.DataFrame(targets, columns=list(self.target_names))
        weights = {} if self.weights is None else {_weight_keyword(model): self.weights[rows]}
        return model.fit(features, targets, **weights)

    def subject(self, model: Any, training_units: int | None) -> Subject:
        if isinstance(model, Ruled):
            inner = self.subject(model.model, training_units)
            return replace(inner, predictor=f"{inner.predictor} and its rule", model=model)
        subject = Subject(
            predictor=f"this very {type(model).__name__}, with its preprocessing",
            measure=self.scorer.measure,
            unit=self.unit,
            training_units=training_units,
            notes=() if self.weights is None else (_UNWEIGHTED,),
            model=model,
        )
        if not isinstance(model, OutsidePredictor):
            return subject.run_by(model, "row")
        named = f"this very {model.program.name}, {model.rule()}"
        subject = replace(subject, predictor=named, engine="its own code")
        return subject.assuming(model.program.assumption)


def rows_and_targets(estimator: Any, X: Any, y: ArrayLike) -> tuple[Any, NDArray[Any]]:
    """Features that can be indexed, and for each row a label, a value or several values."""
    try:
        (features,) = indexable(X)
        rows = np.shape(features)[0]
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"X must be a table with rows of one length; this {type(X).__name__} is not."
        ) from None
    flat = np.ravel(y) if np.shape(y)[1:] == (1,) else y
    return features, checked_target(flat, rows, several=not is_classifier(estimator))


def unit_means(losses: NDArray[Any], units: IntArray) -> FloatArray:
    """The mean loss of each unit, in the order in which the units first occur."""
    codes = pd.factorize(units)[0]
    return np.asarray(np.bincount(codes, losses) / np.bincount(codes), dtype=float)


def _weight_keyword(estimator: Any) -> str:
    """What ``fit`` calls the weights of the last step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if getattr(estimator, "estimator", None) is not None:  # a search hands them on
        return _weight_keyword(estimator.estimator)
    raise InputError(f"A {type(estimator).__name__} takes no sample_weight. Leave it out.")
