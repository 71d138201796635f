"""What the kernel classifier and the kernel regressor share."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.checks import check_number, check_whole
from qertify.circuits import Circuit
from qertify.engines import Engine, ExactEngine, find_engine, plan
from qertify.errors import InputError
from qertify.kernels import Kernel, KernelAnalysis, analyze_kernel, feature_map
from qertify.kernels.alignment import named_kernel, starting_weights
from qertify.kernels.base import check_matrix_fits
from qertify.kernels.projected import bloch_circuit
from qertify.kernels.ridge import BLOCK_ENTRIES, RIDGES, RidgeFit, RowWeights, fit_ridge
from qertify.models import CircuitModel, Head
from qertify.supervised.kernel_tuning import Tuned, Tuning
from qertify.supervised.parameter_checks import check_parameters
from qertify.supervised.row_weights import ClassWeight
from qertify.supervised.table_estimator import TableEstimator
from qertify.training import Schedule

MAX_LANDMARKS = 10_000
_FEWEST_QUBITS = 12
"""A qubit gives a column only three features, so few columns are each given several qubits."""
_ANALYSED_ROWS = 1000
_AUTO_STEPS = 50
_BATCH_ROWS = 128


class KernelEstimator(TableEstimator):
    """The base of ``QuantumKernelClassifier``, which lists the settings, and of the regressor."""

    file_kind = "kernels"

    kernel_: str
    gamma_: float
    bandwidth_: float
    ridge_: float
    landmarks_: FloatArray
    dual_coef_: FloatArray
    intercept_: FloatArray

    def __init__(
        self,
        circuit: Circuit | None = None,
        *,
        qubits: int = 64,
        layers: int = 2,
        entangler: str = "linear",
        kernel: str = "fidelity",
        gamma: float = 1.0,
        bandwidth: float | str = "auto",
        ridge: float | str = "auto",
        landmarks: int = 1500,
        initial_weights: ArrayLike | None = None,
        steps: int | str = "auto",
        learning_rate: float = 0.05,
        preprocess: bool = True,
        input_range: tuple[float, float] | None = None,
        include: Sequence[str | int] | None = None,
        class_weight: ClassWeight = None,
        engine: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.circuit = circuit
        self.qubits = qubits
        self.layers = layers
        self.entangler = entangler
        self.kernel = kernel
        self.gamma = gamma
        self.bandwidth = bandwidth
        self.ridge = ridge
        self.landmarks = landmarks
        self.initial_weights = initial_weights
        self.steps = steps
        self.learning_rate = learning_rate
        self.preprocess = preprocess
        self.input_range = input_range
        self.include = include
        self.class_weight = class_weight
        self.engine = engine
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the preprocessing, tune the kernel, and solve for the coefficients.

        Args:
            X: (rows, features). It may hold text and empty cells.
            y: The target of each row.
            sample_weight: A weight of 2 counts a row twice, and one of 0 leaves it out.

        Returns:
            This estimator.
        """
        self._check_settings()
        rows, circuit = self._learn_table(X, y, sample_weight)
        (inputs, coded, totals), given = rows.examples, rows.sample_weights
        landmarks = min(self.landmarks, len(inputs))
        check_matrix_fits(landmarks, landmarks, copies=8)
        kernel = named_kernel(self.kernel, circuit, find_engine(self.engine), self.gamma)
        self.kernel_, self.gamma_ = self.kernel, self.gamma
        rng = self._generator()
        start = starting_weights(circuit, rng)
        order = _shuffled(inputs, rng)  # the first rows tune the kernel, and are the landmarks
        inputs, coded = inputs[order], coded[order]
        copies = np.ones(len(inputs)) if np.any(given % 1) else given
        row_weights = RowWeights(totals, copies).take(order)
        tuning = self._tuning(kernel, inputs, self._ridge_targets(coded), row_weights)
        weights, self.bandwidth_, self.loss_curve_, _ = self._tuned(tuning, start, rng)
        inputs = self.bandwidth_ * inputs
        matrix = functools.partial(kernel.matrix, weights)
        found = fit_ridge(matrix, inputs, tuning.targets, landmarks, tuning.ridges, row_weights)
        factor = self._output_factor(found, coded, row_weights)
        self.dual_coef_, self.intercept_ = factor * found.coefficients, factor * found.bias
        self.ridge_, self.landmarks_ = float(found.ridge), inputs[:landmarks].copy()
        self.model_ = feature_model(circuit, weights, kernel.engine)
        return self

    def outputs(self, X: Any) -> FloatArray:
        """Logits or standardised values, of shape (rows, outputs)."""
        check_is_fitted(self)
        kernel, weights = self.fitted_kernel(), self.model_.weights
        step = BLOCK_ENTRIES // len(self.landmarks_)
        sums = []
        for inputs in self._input_blocks(X):
            for block in np.split(self.bandwidth_ * inputs, range(step, len(inputs), step)):
                sums.append(kernel.matrix(weights, block, self.landmarks_) @ self.dual_coef_)
        return np.concatenate(sums) + self.intercept_

    def circuit_inputs(self, X: Any) -> FloatArray:
        """What the feature map receives for each row, bandwidth included."""
        return super().circuit_inputs(X) * self.bandwidth_

    def fitted_kernel(self) -> Kernel:
        """The kernel that was tuned. Call it with ``circuit_inputs`` and ``model_.weights``."""
        _check_exact(self.model_.engine)  # the coefficients would magnify the noise of shots
        return named_kernel(self.kernel_, self.model_.circuit, self.model_.engine, self.gamma_)

    def engine_name(self) -> str:
        """The engine that finds the states or, for the projected kernel, the readouts."""
        engine = self.model_.engine
        if not isinstance(engine, ExactEngine):
            return engine.name
        is_projected = self.kernel_ == "projected"
        return plan(self.model_.circuit, engine.name).engine if is_projected else "statevector"

    def own_analysis(self, X: Any, /, **options: Any) -> KernelAnalysis:
        """On up to 1,000 rows of ``X``, or of the landmarks without it."""
        inputs = self.landmarks_ if X is None else self.circuit_inputs(X)
        inputs = np.random.default_rng(0).permutation(inputs)[:_ANALYSED_ROWS]
        matrix = self.simulated().fitted_kernel().matrix(self.model_.weights, inputs)
        return analyze_kernel(matrix, self.ridge_, options.get("rows"))

    def description(self) -> str:
        return (
            f"{super().description()} It compares a row with {len(self.landmarks_):,} training rows"
            f" by the {self.kernel_} kernel, at bandwidth {self.bandwidth_:.3g} and ridge"
            f" {self.ridge_:.3g}."
        )

    def without_entanglers(self) -> Self:
        """It chooses its own bandwidth, as this one did."""
        other = super().without_entanglers()
        other.input_range = self.input_range
        if self.circuit is None:
            other.circuit, other.entangler = None, "none"
        return other

    def _ridge_targets(self, coded: NDArray[Any]) -> FloatArray:
        return coded

    def _output_factor(self, found: RidgeFit, coded: NDArray[Any], weights: RowWeights) -> float:
        return 1.0

    def _default_circuit(self, features: int, rows: float) -> Circuit:
        inputs = min(features, self.qubits) if self.preprocess else features
        copies = min(math.ceil(_FEWEST_QUBITS / inputs), self.qubits // inputs)
        qubits = inputs * copies if self.preprocess else inputs
        return bloch_circuit(feature_map(qubits, self.layers, self.entangler))

    def _check_settings(self) -> None:
        check_parameters(self.get_params(deep=False))
        check_whole("qubits", self.qubits)
        check_whole("landmarks", self.landmarks, most=MAX_LANDMARKS)
        for name, value in {"bandwidth": self.bandwidth, "ridge": self.ridge}.items():
            if value != "auto":
                check_number(f"{name}, unless it is 'auto',", value, least=1e-12)
        _check_exact(find_engine(self.engine))

    def _tuning(
        self, kernel: Kernel, inputs: FloatArray, targets: FloatArray, weights: RowWeights
    ) -> Tuning:
        bandwidth = None if isinstance(self.bandwidth, str) else float(self.bandwidth)
        is_scaled = not self.preprocess or self.input_range is not None
        if self.circuit is not None and (is_scaled or self.circuit.amplitude_qubits):
            bandwidth = bandwidth or 1.0
        reach = inputs[:1]
        if self.preprocess:
            scaler = self.preprocessor_["inputs"]
            reach = np.outer([scaler.low, scaler.high], np.ones(inputs.shape[1]))
        ridges = RIDGES if isinstance(self.ridge, str) else [self.ridge]
        return Tuning(
            kernel, inputs, targets, weights, ridges=ridges, bandwidth=bandwidth, reach=reach
        )

    def _tuned(self, tuning: Tuning, start: FloatArray, rng: np.random.Generator) -> Tuned:
        kernel = tuning.kernel
        if self.initial_weights is not None:
            start = kernel.checked_weights(self.initial_weights)
        steps = _AUTO_STEPS if isinstance(self.steps, str) else self.steps
        schedule = Schedule(steps=steps, learning_rate=self.learning_rate, batch_size=_BATCH_ROWS)
        if self.steps != "auto":
            return tuning.trained(start, schedule, rng) if steps else tuning.untrained(start)
        if self.initial_weights is None and kernel.has_live_weights():
            return tuning.better(start, schedule, rng)
        return tuning.untrained(start)


def feature_model(circuit: Circuit, weights: FloatArray, engine: Engine) -> CircuitModel:
    """A trained feature map. Every qubit counts in a kernel, whatever the circuit reads out."""
    return CircuitModel.start(
        bloch_circuit(circuit), Head("identity"), weights=weights, engine=engine
    )


def _check_exact(engine: Engine) -> None:
    if not engine.exact:
        raise InputError(
            f"Kernel models need exact simulation, not {engine.name}. For a backend, give the"
            " matrix of projected_kernel to a scikit-learn model with kernel='precomputed'."
        )


def _shuffled(inputs: FloatArray, rng: np.random.Generator) -> IntArray:
    """A random order of the rows, with repeats last: as landmarks they add nothing."""
    order = rng.permutation(len(inputs))
    is_repeat = pd.DataFrame(inputs[order]).duplicated().to_numpy()
    return order[np.argsort(is_repeat, kind="stable")]
