"""``TableEstimator``: from a user's table to a circuit's inputs, whatever is then learnt."""

import copy
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qertify.base.arrays import FloatArray
from qertify.circuits import Circuit
from qertify.data.notation import Notation
from qertify.engines import ExactEngine, find_engine, plan
from qertify.errors import InputError
from qertify.models import CircuitModel
from qertify.models.predictor import History, Predictor
from qertify.supervised.columns import fitted_encoder
from qertify.supervised.frames import (
    Table,
    as_table,
    column_name,
    column_names,
    number_columns,
    take_rows,
)
from qertify.supervised.inputs import InputScaler, RawInputs, natural_range
from qertify.supervised.matching import UnfamiliarRowsWarning, by_name, check_order, input_columns
from qertify.supervised.row_weights import (
    ClassWeight,
    Examples,
    as_row_counts,
    checked_weights,
    effective_rows,
)
from qertify.supervised.seeds import seeded
from qertify.supervised.targets import checked_target

_VALUES_PER_BLOCK = 2_000_000
_PROJECTION_ROWS = 20_000


class TrainingRows(NamedTuple):
    """The rows that have any weight."""

    table: Table
    examples: Examples
    sample_weights: FloatArray
    """As they were given, without the classes' weights."""


class TableEstimator(Predictor, BaseEstimator):
    """Checks a table, learns its preprocessing, and matches the columns of new rows to it.

    A subclass has the settings that are declared here, and writes ``outputs``,
    ``_default_circuit`` and ``fit``, which starts with ``_learn_table`` and sets ``model_`` last.
    """

    circuit: Circuit | None
    preprocess: bool
    input_range: tuple[float, float] | None
    include: Sequence[str | int] | None
    class_weight: ClassWeight
    engine: Any
    random_state: Any

    model_: CircuitModel
    loss_curve_: FloatArray
    preprocessor_: Any
    notation_: Notation | None
    n_features_in_: int
    n_samples_fit_: int

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row.

        Args:
            X: Rows with the columns that ``fit`` saw. A DataFrame's are matched by name.

        Returns:
            A label or a number for each row, or for several targets a row of numbers.
        """
        return self.decode(self.outputs(X))

    def outputs(self, X: Any) -> FloatArray:
        """Give the logits or standardised values from which predictions are made.

        Args:
            X: Rows with the columns that ``fit`` saw.

        Returns:
            An array of shape (rows, outputs).
        """
        raise NotImplementedError

    def circuit_inputs(self, X: Any) -> FloatArray:
        """Show what the preprocessing hands to the circuit.

        Args:
            X: Rows with the columns that ``fit`` saw.

        Returns:
            An array of shape (rows, inputs).
        """
        check_is_fitted(self, "preprocessor_")
        return np.concatenate(list(self._input_blocks(X)))

    def circuit_targets(self, y: Any) -> NDArray[Any]:
        """``y`` as the loss sees it.

        :meta private:
        """
        raise NotImplementedError

    def decode(self, outputs: FloatArray) -> NDArray[Any]:
        """Predictions from outputs of shape (..., outputs).

        :meta private:
        """
        raise NotImplementedError

    def with_model(self, model: CircuitModel) -> Self:
        """A fitted copy that keeps the preprocessing and runs ``model``.

        :meta private:
        """
        other = copy.copy(self)
        other.model_ = model
        return other

    def simulated(self) -> Self:
        """A fitted copy on exact simulation."""
        other = self.with_model(dataclasses.replace(self.model_, engine=find_engine("auto")))
        other.engine = "auto"
        return other

    def without_entanglers(self) -> Self:
        """An unfitted estimator that differs only in that. It is simulated exactly.

        :meta private:
        """
        circuit = self.model_.circuit.without_entanglers()
        other: Self = clone(self).set_params(circuit=circuit, engine="auto")
        scaler = self.preprocessor_["inputs"] if self.preprocess else None
        if scaler is not None and not isinstance(scaler, RawInputs):
            other.set_params(input_range=(scaler.low, scaler.high))
        return other

    def engine_name(self) -> str:
        """The backend's name, or that of the exact engine which the planner chose."""
        circuit, engine = self.model_.circuit, self.model_.engine
        name = plan(circuit, engine.name).engine if isinstance(engine, ExactEngine) else engine.name
        return name if not circuit.is_noisy else f"{name} under {self.noise_text()}"

    def column_names(self) -> list[str]:
        """The names of the columns that ``fit`` saw, if they had any."""
        return list(getattr(self, "feature_names_in_", ()))

    def used_columns(self) -> list[str]:
        """The names of the columns that predictions depend on. Empty if ``fit`` saw no names."""
        unused = {} if self.preprocessor_ is None else self.preprocessor_["columns"].unused_
        return [name for at, name in enumerate(self.column_names()) if at not in unused]

    def circuit_model(self) -> CircuitModel:
        return self.model_

    def is_trained(self) -> bool:
        return hasattr(self, "model_")

    def training_history(self) -> History:
        seed = self.random_state if isinstance(self.random_state, int) else None
        return History(self.n_samples_fit_, self.loss_curve_, seed)

    def description(self) -> str:
        shape = f"{self.n_samples_fit_:,} rows of {self.n_features_in_:,} columns"
        return f"A {type(self).__name__} trained on {shape}."

    def _learn_table(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[TrainingRows, Circuit]:
        """Forget any earlier fit, and learn the target's coding and the preprocessing."""
        table = as_table(X)
        target = checked_target(y, len(table), several=is_regressor(self))
        given = checked_weights(sample_weight, len(table))
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._learn_target(target, as_row_counts(given))
        coded = self.circuit_targets(target)
        weights = self._row_weights(coded, given)
        self.n_samples_fit_, self.n_features_in_ = table.shape
        self.notation_ = Notation.of(table)
        if names := column_names(table):
            self.feature_names_in_ = np.asarray(names, dtype=object)
        if not weights.all():
            kept = np.flatnonzero(weights)
            table = take_rows(table, kept)
            coded, weights, given = coded[kept], weights[kept], given[kept]
        learn = self._learn_inputs if self.preprocess else self._take_raw_inputs
        circuit, inputs = learn(table, weights)
        check_order(self.used_columns(), circuit)
        return TrainingRows(table, Examples(inputs, coded, weights), given), circuit

    def _learn_target(self, y: NDArray[Any], weights: FloatArray) -> None:
        raise NotImplementedError

    def _row_weights(self, coded: NDArray[Any], sample_weights: FloatArray) -> FloatArray:
        return as_row_counts(sample_weights)

    def _default_circuit(self, features: int, rows: float) -> Circuit:
        """With preprocessing, it may have fewer inputs than there are features."""
        raise NotImplementedError

    def _generator(self) -> np.random.Generator:
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        return seeded(seed)

    def _take_raw_inputs(self, table: Table, weights: FloatArray) -> tuple[Circuit, FloatArray]:
        self.preprocessor_ = None
        circuit = self.circuit or self._default_circuit(table.shape[1], effective_rows(weights))
        if circuit.n_inputs != table.shape[1]:
            raise InputError(
                f"X has {table.shape[1]} columns and the circuit takes {circuit.n_inputs}"
                " inputs. Make them agree, or leave preprocessing on."
            )
        return circuit, _raw_inputs(table)

    def _learn_inputs(self, table: Table, weights: FloatArray) -> tuple[Circuit, FloatArray]:
        asked = [*(self.include or ()), *input_columns(column_names(table), self.circuit)]
        measured = Notation.of(table).units.keys() & column_names(table)
        encoder = fitted_encoder(table, [*asked, *measured], weights)
        circuit = self.circuit or self._default_circuit(encoder.width_, effective_rows(weights))
        low, high = natural_range(circuit) if self.input_range is None else self.input_range
        scaler = InputScaler(circuit.n_inputs, low, high, repeat=not circuit.amplitude_qubits)
        sample = slice(None, None, 1 + len(table) // _PROJECTION_ROWS)
        features = encoder.transform(take_rows(table, sample))
        scaler.fit(features, sample_weight=weights[sample])
        self.preprocessor_ = Pipeline([("columns", encoder), ("inputs", scaler)])
        if len(features) == len(table) <= _block_rows(self.preprocessor_, table):
            return circuit, scaler.transform(features)
        return circuit, preprocessed(self.preprocessor_, table)

    def _input_blocks(self, X: Any) -> Iterator[FloatArray]:
        """The inputs for new rows, with a warning for each column that holds something new."""
        table = self._matched(as_table(X))
        surprises: dict[int, str] = {}
        for block in _blocks(self.preprocessor_, table):
            if self.preprocessor_ is not None:
                surprises = dict(self.preprocessor_["columns"].surprises(block)) | surprises
            yield preprocessed(self.preprocessor_, block)
        for position, surprise in surprises.items():
            message = f"Column {column_name(table, position)!r} {surprise}"
            warnings.warn(message, UnfamiliarRowsWarning, stacklevel=2)

    def _matched(self, table: Table) -> Table:
        """The columns that ``fit`` saw, in its order. One that is not used may be absent."""
        if names := self.column_names():
            if self.notation_ is not None:
                self.notation_.check(Notation.of(table), self.used_columns())
            table = by_name(table, names, self.used_columns())
        elif given := column_names(table):
            check_order(given, self.model_.circuit)
            positions = [str(position) for position in range(len(given))]
            table = by_name(table, positions, positions) if set(given) == set(positions) else table
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input."
            )
        return table

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_trained()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = bool(self.preprocess)
        return tags


def _block_rows(preprocessor: Any, table: Table) -> int:
    width: int = 0 if preprocessor is None else preprocessor["columns"].width_
    return 1 + _VALUES_PER_BLOCK // max(table.shape[1], width)


def _blocks(preprocessor: Any, table: Table) -> Iterator[Table]:
    size = _block_rows(preprocessor, table)
    if len(table) <= size:
        return iter([table])
    return (take_rows(table, slice(start, start + size)) for start in range(0, len(table), size))


def preprocessed(preprocessor: Any, table: Table) -> FloatArray:
    """The circuit's inputs for rows whose columns are those of ``fit``."""
    if preprocessor is None:
        return _raw_inputs(table)
    encoder, scaler = preprocessor["columns"], preprocessor["inputs"]
    blocks = _blocks(preprocessor, table)
    return np.concatenate([scaler.transform(encoder.transform(block)) for block in blocks])


def _raw_inputs(table: Table) -> FloatArray:
    inputs = number_columns(table, list(range(table.shape[1])))
    has_empty = np.isnan(inputs).any(axis=0)
    if has_empty.any():
        name = column_name(table, int(has_empty.argmax()))
        raise InputError(
            f"Column {name!r} has an empty cell (NaN). Fill it, or leave preprocessing on."
        )
    return np.ascontiguousarray(inputs)
