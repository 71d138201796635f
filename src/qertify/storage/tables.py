"""What every fitted ``TableEstimator`` holds, as plain data."""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Field,
    PositiveFloat,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
)
from sklearn.pipeline import Pipeline

from qertify.base.records import plain
from qertify.circuits import Circuit
from qertify.data.notation import Mark, Notation
from qertify.engines import ExactEngine
from qertify.errors import InputError
from qertify.models import CircuitModel
from qertify.storage.circuits import CircuitRecord
from qertify.storage.records import KindRecord, StrictRecord, require
from qertify.supervised.columns import ColumnEncoder, NumberColumn, TextColumn
from qertify.supervised.inputs import InputScaler, RawInputs
from qertify.supervised.table_estimator import TableEstimator
from qertify.supervised.table_targets import TableRegressor

Setting = (
    StrictBool
    | StrictInt
    | StrictFloat
    | StrictStr
    | list[StrictInt | StrictStr]
    | list[float]
    | None
)
_PLAIN = (str, int, float, list, tuple, np.ndarray, np.generic, type(None))
"""Other settings are code and not data: a loss function, a backend, a random generator."""


class PreprocessorRecord(StrictRecord):
    numbers: list[NumberColumn]
    texts: list[TextColumn]
    unused: dict[int, str]
    components: list[list[float]] | None
    variance_kept: float
    low: float
    high: float
    dates: list[int] = Field(default_factory=list)
    raw: bool = False
    """The circuit takes the columns on their own scale."""

    @classmethod
    def of(cls, preprocessor: Pipeline) -> Self:
        encoder, scaler = preprocessor["columns"], preprocessor["inputs"]
        return cls(
            numbers=encoder.numbers_,
            texts=encoder.texts_,
            unused=encoder.unused_,
            components=plain(scaler.components_),
            variance_kept=scaler.variance_kept_,
            low=scaler.low,
            high=scaler.high,
            dates=encoder.dates_,
            raw=isinstance(scaler, RawInputs),
        )

    def build(self, columns: int, circuit: Circuit) -> Pipeline:
        encoder = self._encoder(columns)
        return Pipeline([("columns", encoder), ("inputs", self._scaler(encoder.width_, circuit))])

    def _encoder(self, columns: int) -> ColumnEncoder:
        used = [one.position for one in self.numbers] + [one.position for one in self.texts]
        positions = sorted([*used, *self.unused])
        is_complete = len(positions) == columns and positions == list(range(columns))
        require(is_complete, "its preprocessing does not cover each column once")
        require({*self.dates} <= {*positions}, "a column of dates is not there")
        for number in self.numbers:
            require(number.scale > 0 and number.low <= number.high, "a column has no valid scale")
        for text in self.texts:
            require(len(text.categories) == len(text.shares) > 1, "a column's categories are cut")
        encoder = ColumnEncoder()
        encoder.numbers_, encoder.texts_ = self.numbers, self.texts
        encoder.dates_, encoder.unused_ = self.dates, self.unused
        return encoder

    def _scaler(self, width: int, circuit: Circuit) -> InputScaler:
        misfit = "its preprocessing does not fit its circuit"
        inputs = circuit.n_inputs
        if self.raw:
            require(not self.texts and len(self.numbers) == inputs > 0, misfit)
            return RawInputs(self.numbers, self.low, self.high)
        scaler = InputScaler(inputs, self.low, self.high, repeat=not circuit.amplitude_qubits)
        scaler.variance_kept_ = self.variance_kept
        scaler.components_ = None if self.components is None else np.array(self.components)
        is_reduced = np.shape(self.components or []) == (width, inputs)
        require(width <= inputs if self.components is None else is_reduced, misfit)
        require(self.low < self.high, misfit)
        return scaler


class LabelsRecord(StrictRecord):
    kind: Literal["labels"] = "labels"
    classes: list[StrictStr] | list[StrictBool] | list[StrictInt] | list[StrictFloat]
    weights: list[tuple[StrictStr | StrictBool | StrictInt | StrictFloat, float]] | None = None
    """A ``class_weight`` that is a dict, as pairs: JSON's keys can only be text."""

    @classmethod
    def of(cls, classifier: Any) -> Self:
        for label in classifier.classes_:
            if isinstance(label, np.timedelta64) or not isinstance(label, str | Real | np.bool_):
                raise InputError(
                    f"Cannot save the label {label!r}: a model file holds labels that are text,"
                    " numbers, True or False. Fit with y.astype(str)."
                )
        pairs = None
        if isinstance(classifier.class_weight, Mapping):
            pairs = plain(list(classifier.class_weight.items()))
        return cls(classes=plain(classifier.classes_), weights=pairs)

    @property
    def outputs(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    def restore(self, classifier: Any) -> None:
        labels = self.classes
        require(len(set(labels)) == len(labels) > 1, "it lists no two different classes")
        classifier.classes_ = np.array(labels, object if isinstance(labels[0], str) else None)
        classifier.class_weight = None if self.weights is None else dict(self.weights)


class QuantityRecord(StrictRecord):
    kind: Literal["quantity"] = "quantity"
    mean: float | Annotated[list[float], Field(min_length=2)]
    scale: PositiveFloat | list[PositiveFloat]
    names: list[str] = Field(default_factory=list)

    @property
    def outputs(self) -> int:
        return int(np.size(self.mean))

    def restore(self, regressor: Any) -> None:
        require(np.shape(self.mean) == np.shape(self.scale), "its targets' scales do not add up")
        require(len(self.names) in (0, self.outputs), "its targets' names do not add up")
        regressor.target_names_ = self.names
        regressor.target_mean_ = np.array(self.mean)[()]
        regressor.target_scale_ = np.array(self.scale)[()]


class NotationRecord(StrictRecord):
    """How the training file wrote its numbers, which new files must agree with."""

    decimal: Mark | None
    units: dict[str, str]
    positions: tuple[str, ...]
    target: str | None

    @classmethod
    def of(cls, notation: Notation) -> Self:
        return cls(**{name: getattr(notation, name) for name in cls.model_fields})

    def build(self) -> Notation:
        return Notation(**dict(self))


class TableRecord(KindRecord):
    """A subclass adds what its estimator learnt. Only a refit needs the last two fields."""

    columns: list[str] | None
    n_columns: int = Field(ge=1)
    training_rows: int = Field(ge=1)
    target: LabelsRecord | QuantityRecord = Field(discriminator="kind")
    preprocessor: PreprocessorRecord | None
    notation: NotationRecord | None = None
    settings: dict[str, Setting]
    given_circuit: CircuitRecord | None

    @classmethod
    def of_table(cls, model: TableEstimator, **more: Any) -> Self:
        """``more`` are the subclass's fields."""
        target: LabelsRecord | QuantityRecord
        if isinstance(model, TableRegressor):
            target = QuantityRecord(
                mean=plain(model.target_mean_),
                scale=plain(model.target_scale_),
                names=model.target_names_,
            )
        else:
            target = LabelsRecord.of(model)
        settings = model.get_params(deep=False)
        return cls(
            columns=model.column_names() or None,
            n_columns=model.n_features_in_,
            training_rows=model.n_samples_fit_,
            target=target,
            preprocessor=model.preprocessor_ and PreprocessorRecord.of(model.preprocessor_),
            notation=None if model.notation_ is None else NotationRecord.of(model.notation_),
            settings={
                name: plain(value)
                for name, value in settings.items()
                if isinstance(value, _PLAIN) and name not in ("circuit", "head")
            },
            given_circuit=None if model.circuit is None else CircuitRecord.of(model.circuit),
            **more,
        )

    def restored(self, classifier: type, regressor: type, trained: CircuitModel) -> Any:
        """An estimator of the class that suits the target, with these fields restored."""
        model = classifier() if self.target.kind == "labels" else regressor()
        self.target.restore(model)
        require(self.settings.keys() <= model.get_params().keys(), "it has an unknown setting")
        model.set_params(**self.settings)
        model.circuit = self.given_circuit and self.given_circuit.build()
        model.model_ = trained
        if not isinstance(trained.engine, ExactEngine):
            model.engine = trained.engine  # so that clones and further training stay on it
        model.notation_ = self.notation and self.notation.build()
        model.n_features_in_, model.n_samples_fit_ = self.n_columns, self.training_rows
        if self.columns is not None:
            agree = len(set(self.columns)) == len(self.columns) == self.n_columns
            require(agree, "its column names do not add up")
            model.feature_names_in_ = np.array(self.columns, dtype=object)
        circuit = trained.circuit
        if getattr(model, "noise", None) is not None and model.circuit is not None:
            circuit = model.circuit  # the scaler is for its amplitudes, which noise makes gates
        fits = self.preprocessor is not None or circuit.n_inputs == self.n_columns
        require(fits, "its columns and its circuit's inputs differ in number")
        model.preprocessor_ = self.preprocessor and self.preprocessor.build(self.n_columns, circuit)
        return model
