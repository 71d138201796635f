"""What the classifier and the regressor share: their settings, and training the circuit."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from qertify.backends.billing import one_bill
from qertify.base.arrays import FloatArray
from qertify.certificates import Gaussian
from qertify.circuits import Circuit
from qertify.engines import Engine, ExactEngine, find_engine, simulator_for
from qertify.errors import InputError
from qertify.models import CircuitModel, Head
from qertify.models.conditions import with_noise, with_shots
from qertify.supervised import default_circuit
from qertify.supervised.default_circuit import Penalty, Recipes
from qertify.supervised.frames import Table
from qertify.supervised.inputs import has_trained_encoding, other_scalers
from qertify.supervised.parameter_checks import check_parameters
from qertify.supervised.penalty_search import USUAL, PenaltySearch
from qertify.supervised.randomised import RandomisedPredictor
from qertify.supervised.row_weights import ClassWeight, Examples, effective_rows
from qertify.supervised.table_estimator import TableEstimator, preprocessed
from qertify.supervised.targets import checked_target
from qertify.training import Fit, Schedule, fit, fit_many

Loss = str | Callable[..., Any]

_QUBITS, _LAYERS, _INPUTS_PER_QUBIT = 4, 3, 8
"""The compact circuit's shape."""
_POOR_MISFIT = 0.1
_WIDE_SPREAD = 2.0
_WIDE_STARTS = 4


class QuantumEstimator(TableEstimator):
    """The base of ``QuantumClassifier`` and ``QuantumRegressor``, which list the settings."""

    _LOSSES: ClassVar[tuple[str, ...]]
    _DECAY: ClassVar[float]

    file_kind = "supervised"
    penalty_: Penalty | None

    def __init__(
        self,
        circuit: Circuit | None = None,
        *,
        qubits: int | str = "auto",
        layers: int | str = "auto",
        entangler: str = "ring",
        head: Head | None = None,
        loss: Loss | None = None,
        initial_weights: ArrayLike | None = None,
        spread: float = 0.3,
        steps: int | str = "auto",
        learning_rate: float | str = "auto",
        optimiser: str = "adam",
        batch_size: int | str | None = "auto",
        weight_decay: float | str = "auto",
        penalty: Penalty = "auto",
        restarts: int = 1,
        patience: int | None = None,
        validation_fraction: float = 0.2,
        preprocess: bool = True,
        input_range: tuple[float, float] | None = None,
        include: Sequence[str | int] | None = None,
        class_weight: ClassWeight = None,
        noise: Any = None,
        shots: int | None = None,
        engine: Any = "auto",
        backend_steps: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.circuit = circuit
        self.qubits = qubits
        self.layers = layers
        self.entangler = entangler
        self.head = head
        self.loss = loss
        self.initial_weights = initial_weights
        self.spread = spread
        self.steps = steps
        self.learning_rate = learning_rate
        self.optimiser = optimiser
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.penalty = penalty
        self.restarts = restarts
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.preprocess = preprocess
        self.input_range = input_range
        self.include = include
        self.class_weight = class_weight
        self.noise = noise
        self.shots = shots
        self.engine = engine
        self.backend_steps = backend_steps
        self.random_state = random_state

    @one_bill
    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the preprocessing, then train.

        Args:
            X: The features, of shape (rows, columns). They may hold text and empty cells.
            y: The target of each row.
            sample_weight: How much each row counts, times any ``class_weight``. A weight of 2
                counts a row twice, and one of 0 leaves it out.

        Returns:
            This estimator.
        """
        check_parameters(self.get_params(deep=False), self._LOSSES)
        if self.penalty != "auto" and not self.shapes_its_circuit():
            raise InputError(
                "penalty is for the circuit that fit shapes itself. With your own circuit, shape,"
                " head or inputs, or with noise, shots or a backend, set weight_decay."
            )
        (table, examples, _), circuit = self._learn_table(X, y, sample_weight)
        circuit, head = self._with_head(circuit)
        self.check_head(circuit, head)
        rng = self._generator()
        engine = self._engine(rng)
        noisy, noise_name = with_noise(circuit, self.noise)
        if self.shapes_its_circuit():
            trained, self.penalty_ = self._train_default(circuit, head, examples, rng)
        else:
            starts = [self._start(noisy, head, rng, self.spread) for _ in range(self.restarts)]
            trained, self.penalty_ = self._train(starts, examples, rng), None
            trained, examples = self._best_attempt(trained, table, examples, rng)
        if not engine.exact:
            trained = self._on_backend(engine, trained, examples, rng)
        self.loss_curve_ = np.asarray(trained.losses)
        self.model_ = dataclasses.replace(trained.model, noise_name=noise_name)
        return self

    @one_bill
    def outputs(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return np.concatenate([self.model_.outputs(inputs) for inputs in self._input_blocks(X)])

    @one_bill
    def trained_on(self, X: Any, y: Any) -> Self:
        """A fitted copy that keeps the preprocessing and trains on from ``model_``.

        New labels are skipped.

        :meta private:
        """
        inputs = self.circuit_inputs(X)
        targets = self.circuit_targets(checked_target(y, len(inputs), is_regressor(self)))
        start = dataclasses.replace(self.model_, engine=simulator_for(self.engine))
        known = targets >= 0 if targets.dtype.kind == "i" else slice(None)
        weights = self._row_weights(targets[known], np.ones(len(inputs))[known])
        examples = Examples(inputs[known], targets[known], weights)
        rng = self._generator()
        trained = self._train([start], examples, rng)
        engine = self.model_.engine if self.shots else find_engine(self.engine)
        if not engine.exact:  # new shots from the same seed would repeat those of the first fit
            trained = self._on_backend(engine, trained, examples, rng)
        other = self.with_model(trained.model)
        other.loss_curve_, other.n_samples_fit_ = trained.losses, len(inputs)
        return other

    def schedule(
        self, rows: int, circuit: Circuit | None = None, worth: float | None = None
    ) -> Schedule:
        """How the compact circuit or your own trains on that many rows, with "auto" worked out.

        The circuit defaults to the fitted one, and the rows' ``worth`` to their number.

        :meta private:
        """
        # Trained input scales let a circuit learn noise, the more so the more inputs it has.
        circuit = circuit or self.model_.circuit
        strength = self._DECAY * circuit.n_inputs**0.75 * has_trained_encoding(circuit)
        return self._overruled(
            Schedule(
                steps=min(max(rows // 2, 300), 1500),
                learning_rate=0.05,
                batch_size=None if rows <= 512 else 256,
                weight_decay=strength / self._n_logits() / (worth or rows),
            )
        )

    def compact(self) -> Self:
        """An unfitted copy whose default circuit is the compact one, with fewer weights.

        :meta private:
        """
        other: Self = clone(self)
        if self.shapes_its_circuit():
            other.set_params(qubits=_QUBITS, penalty="auto")
        return other

    def description(self) -> str:
        return f"{super().description()} Its head's link is {self.model_.head.link}."

    def with_posterior(self, posterior: Gaussian) -> RandomisedPredictor:
        return RandomisedPredictor(self, posterior)

    def without_entanglers(self) -> Self:
        """It has the same noise, and no shots.

        :meta private:
        """
        if self.penalty_ is not None:
            same: Self = clone(self).set_params(entangler="none", penalty=self.penalty_)
            same.engine = "auto"
            return same
        other: Self = super().without_entanglers().set_params(head=self.model_.head, shots=None)
        if self.noise is not None:  # the gates go first, and so their noise and routing with them
            circuit = self.circuit or self._compact_circuit(self.model_.circuit.n_inputs)
            other.circuit = self._with_head(circuit)[0].without_entanglers()
        return other

    def simulated(self) -> Self:
        other = super().simulated()
        other.shots = None
        if self.penalty_ is None and other.shapes_its_circuit():  # a refit keeps its circuit
            other.qubits = _QUBITS
        return other

    def check_head(self, circuit: Circuit, head: Head) -> None:
        """Refuse a head whose outputs do not suit the target.

        :meta private:
        """
        raise NotImplementedError

    def _misses(self, outputs: FloatArray, targets: NDArray[Any]) -> NDArray[Any]:
        """For each row, whether its class is missed, or its squared or absolute error."""
        raise NotImplementedError

    def _errors(self, outputs: FloatArray, targets: NDArray[Any]) -> FloatArray:
        """What validation counts against each row."""
        return self._misses(outputs, targets)

    def _n_logits(self) -> int:
        """How many outputs the default head has."""
        raise NotImplementedError

    def _misfit(self, model: CircuitModel, examples: Examples) -> float:
        """The share of the targets, or of their variance, that the model gets wrong."""
        misses = self._misses(model.outputs(examples.inputs), examples.targets)
        return float(np.average(misses, weights=examples.weights))

    def _with_head(self, circuit: Circuit) -> tuple[Circuit, Head]:
        raise NotImplementedError

    def shapes_its_circuit(self) -> bool:
        """Whether no setting fixes the circuit's shape or its inputs, or makes it dear to run.

        :meta private:
        """
        fixed = self.circuit, self.head, self.initial_weights, self.input_range
        return (
            all(setting is None for setting in (*fixed, self.noise, self.shots))
            and self.qubits == self.layers == "auto"
            and np.ndim(self.learning_rate) == 0
            and self.preprocess
            and isinstance(find_engine(self.engine), ExactEngine)
        )

    def _default_circuit(self, features: int, rows: float) -> Circuit:
        if not self.shapes_its_circuit():
            return self._compact_circuit(features)
        inputs = default_circuit.input_count(features, rows)
        return default_circuit.default_circuit(inputs, self._n_logits(), rows, self.entangler)

    def _compact_circuit(self, features: int) -> Circuit:
        qubits = _QUBITS if isinstance(self.qubits, str) else self.qubits
        layers = _LAYERS if isinstance(self.layers, str) else self.layers
        inputs = min(features, _INPUTS_PER_QUBIT * qubits) if self.preprocess else features
        return default_circuit.compact_circuit(inputs, qubits, layers, self.entangler)

    def _overruled(self, automatic: Schedule) -> Schedule:
        """The schedule with each of this estimator's settings that is not "auto"."""
        names = "steps", "learning_rate", "batch_size", "weight_decay"
        own = {name: getattr(self, name) for name in names}
        given = {name: value for name, value in own.items() if not isinstance(value, str)}
        return dataclasses.replace(
            automatic, optimiser=self.optimiser, patience=self.patience, **given
        )

    def _train_default(
        self, circuit: Circuit, head: Head, examples: Examples, rng: np.random.Generator
    ) -> tuple[Fit[CircuitModel], Penalty]:
        """It trains on the inputs in order of relevance, so the columns' order is no matter."""
        order = default_circuit.by_relevance(examples, not is_regressor(self))
        examples = examples._replace(inputs=np.take(examples.inputs, order, axis=1))
        # Training magnifies rounding, which alone tells a weight of 2 from two rows in one batch.
        if len(examples.inputs) <= default_circuit.BATCH_ROWS and not callable(self.loss):
            examples = examples.merged()
        recipes = Recipes(self._start(circuit, head, rng, self.spread), examples, self.spread)
        plain = self._overruled(default_circuit.schedule(effective_rows(examples.weights)))
        has_own_decay = not isinstance(self.weight_decay, str)
        if self.penalty == "auto" and plain.steps and not has_own_decay and not self.patience:
            seed = int(rng.integers(2**62))
            search = PenaltySearch(
                recipes, plain, self._loss(), errors=self._errors, misses=self._misses, seed=seed
            )
            penalty, (start, schedule) = search.best(examples)
        else:
            penalty = USUAL if self.penalty == "auto" else self.penalty
            start, schedule = recipes.recipe(penalty, plain, rng)
        if has_own_decay:
            schedule = dataclasses.replace(schedule, weight_decay=self.weight_decay, l1=0.0)
        others = [recipes.recipe(penalty, plain, rng).start for _ in range(self.restarts - 1)]
        trained = self._train([start, *others], examples, rng, annealed=schedule)
        return Fit(default_circuit.with_inputs_at(trained.model, order), trained.losses), penalty

    def _loss(self) -> Loss:
        return self.loss or self._LOSSES[0]

    def _engine(self, rng: np.random.Generator) -> Engine:
        """What makes the predictions. Seeding its shots leaves the training's draws alone."""
        seed = None if self.shots is None else int(copy.deepcopy(rng).integers(2**63))
        return with_shots(self.engine, self.shots, seed)

    def _start(
        self, circuit: Circuit, head: Head, rng: np.random.Generator, spread: float
    ) -> CircuitModel:
        engine = simulator_for(self.engine)
        return CircuitModel.start(
            circuit, head, rng, spread=spread, weights=self.initial_weights, engine=engine
        )

    def _train(
        self,
        starts: list[CircuitModel],
        examples: Examples,
        rng: np.random.Generator,
        annealed: Schedule | None = None,
    ) -> Fit[CircuitModel]:
        """Train each start on a simulator, and keep the one with the lowest loss.

        An ``annealed`` schedule takes the place of the usual one.
        """
        validation = None
        if self.patience is not None:
            order = rng.permutation(len(examples.inputs))
            held, kept = np.split(order, [max(1, int(self.validation_fraction * len(order)))])
            validation, examples = examples.take(held), examples.take(kept)
        inputs, targets, weights = examples
        circuit = self.circuit or starts[0].circuit
        schedule = annealed or self.schedule(len(inputs), circuit, effective_rows(weights))
        # A backend's circuit may be too wide to simulate.
        if not schedule.steps and not find_engine(self.engine).exact:
            return Fit(starts[0], np.zeros(0))
        has_batches = (schedule.batch_size or len(inputs)) < len(inputs) and validation is None
        cooling = schedule.steps // 4 if has_batches and not annealed else 0
        main = dataclasses.replace(schedule, steps=schedule.steps - cooling)
        fits = fit_many(
            starts,
            inputs,
            targets,
            loss=self._loss(),
            schedule=main,
            rng=rng,
            row_weights=weights / weights.mean(),
            validation=validation,
            anneal=annealed is not None,
        )
        last = max(10, schedule.steps // 8) if annealed else 10  # a small batch's loss is noisy
        best = min(fits, key=lambda one: one.losses[-last:].sum())
        return self._continued(best, examples, rng, steps=cooling) if cooling else best

    def _best_attempt(
        self, first: Fit[CircuitModel], table: Table, examples: Examples, rng: np.random.Generator
    ) -> tuple[Fit[CircuitModel], Examples]:
        """Where the user's own circuit fits poorly, try wider starts with ``other_scalers``.

        An attempt is kept, with its scaler, only if it halves the misfit on the training rows.
        """
        is_default = self.input_range is None and self.initial_weights is None
        if self.circuit is None or not self.preprocess or not is_default or self.steps == 0:
            return first, examples
        best = first
        circuit, head = first.model.circuit, first.model.head
        encoder = self.preprocessor_["columns"]
        for scaler in other_scalers(self.circuit, encoder, self.preprocessor_["inputs"]):
            misfit = self._misfit(best.model, examples)
            if misfit <= _POOR_MISFIT:
                break
            preprocessor = Pipeline([("columns", encoder), ("inputs", scaler)])
            scaled = examples._replace(inputs=preprocessed(preprocessor, table))
            starts = [self._start(circuit, head, rng, _WIDE_SPREAD) for _ in range(_WIDE_STARTS)]
            attempt = self._train(starts, scaled, rng)
            if self._misfit(attempt.model, scaled) < misfit / 2:
                best, examples, self.preprocessor_ = attempt, scaled, preprocessor
        return best, examples

    def _on_backend(
        self,
        engine: Engine,
        trained: Fit[CircuitModel],
        examples: Examples,
        rng: np.random.Generator,
    ) -> Fit[CircuitModel]:
        steps = self.backend_steps
        if steps is None:
            steps = 0 if engine.billed else 3
        moved = Fit(dataclasses.replace(trained.model, engine=engine), trained.losses)
        return self._continued(moved, examples, rng, steps=steps, batch_size=8, patience=None)

    def _continued(
        self,
        trained: Fit[CircuitModel],
        examples: Examples,
        rng: np.random.Generator,
        **changes: Any,
    ) -> Fit[CircuitModel]:
        """Train on at a tenth of the rate, with those changes to the schedule."""
        inputs, targets, weights = examples
        circuit = self.circuit or trained.model.circuit
        schedule = self.schedule(len(inputs), circuit, effective_rows(weights))
        rate = np.divide(schedule.learning_rate, 10)
        gentle = dataclasses.replace(schedule, learning_rate=rate, **changes)
        loss = self._loss()
        more = fit(trained.model, inputs, targets, loss, gentle, rng, weights / weights.mean())
        return Fit(more.model, np.concatenate([trained.losses, more.losses]))
