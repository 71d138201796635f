"""``CircuitModel``: a circuit with a head."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

import qertify.engines as engines
from qertify.backends.billing import one_bill
from qertify.base.arrays import BoolArray, FloatArray, IntArray, as_floats, check_finite
from qertify.circuits import Circuit, light_cone
from qertify.engines import Engine, find_engine, simulator_for
from qertify.errors import InputError
from qertify.models.conditions import noise_text
from qertify.models.heads import BIAS, Head, apply_head, differentiate_head
from qertify.models.predictor import Predictor

_PLANNED = find_engine("auto")


@dataclass(frozen=True, eq=False)
class CircuitModel(Predictor):
    """A circuit with a head. Its parameters are the circuit's weights, then the head's.

    Make one with ``start``, and train it with ``qt.training.fit``.

    Args:
        circuit: from inputs to readouts.
        head: from readouts to outputs.
        parameters: where it is now.
        initial_parameters: where training began.
        engine: what runs the circuit.
        noise_name: what to call the circuit's noise, such as a device's name.

    Example:
        >>> import qertify as qt
        >>> model = qt.CircuitModel.start(qt.reuploading(2, 1), qt.Head("sigmoid"), rng=0)
        >>> model.outputs([[0.1, 0.2], [0.3, 0.4]]).shape
        (2, 1)
    """

    file_kind = "circuit_models"

    circuit: Circuit
    head: Head
    parameters: FloatArray
    initial_parameters: FloatArray
    engine: Engine = _PLANNED
    noise_name: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "engine", find_engine(self.engine))
        for name in ("parameters", "initial_parameters"):
            vector = as_floats(getattr(self, name), name).copy()
            if vector.shape != (self.n_parameters,):
                raise InputError(
                    f"{name} has shape {vector.shape}, but the model has {self.n_parameters}"
                    " parameters."
                )
            check_finite(vector, name)
            object.__setattr__(self, name, vector)

    @classmethod
    def start(
        cls,
        circuit: Circuit,
        head: Head | None = None,
        rng: np.random.Generator | int | None = None,
        spread: float = 0.3,
        weights: ArrayLike | None = None,
        engine: str | Engine = "auto",
    ) -> Self:
        """An untrained model.

        Args:
            circuit: from inputs to readouts.
            head: from readouts to outputs. Default: a sigmoid on one readout.
            rng: a seed or a generator, for the starting parameters.
            spread: the standard deviation of the starting weights about their centres.
            weights: the circuit's starting weights, in place of random ones.
            engine: what runs the circuit.
        """
        head, rng = head or Head(), np.random.default_rng(rng)
        if weights is None:
            weights = rng.normal(circuit.weight_centres or 0.0, spread, circuit.n_weights)
        weights = as_floats(weights, "weights")
        if weights.shape != (circuit.n_weights,):
            raise InputError(
                f"The starting weights have shape {weights.shape}; the circuit has"
                f" {circuit.n_weights}."
            )
        check_finite(weights, "weights")
        parameters = np.concatenate([weights, head.start(len(circuit.readouts), rng)])
        return cls(circuit, head, parameters, parameters, find_engine(engine))

    @cached_property
    def wiring(self) -> IntArray:
        return self.head.wiring(len(self.circuit.readouts))

    @cached_property
    def n_outputs(self) -> int:
        return self.head.n_outputs(len(self.circuit.readouts))

    @cached_property
    def n_parameters(self) -> int:
        return self.circuit.n_weights + len(self.wiring)

    @property
    def weights(self) -> FloatArray:
        """The circuit's part of the parameters."""
        return self.parameters[: self.circuit.n_weights]

    @property
    def live_parameters(self) -> BoolArray:
        """False for the weights outside the light cone, which no output depends on."""
        live = np.arange(self.n_parameters) >= self.circuit.n_weights
        live[list(light_cone(self.circuit).weights)] = True
        return live

    def circuit_model(self) -> Self:
        return self

    def simulated(self) -> Self:
        """The same model on an exact engine. It keeps its circuit's noise."""
        return dataclasses.replace(self, engine=simulator_for(self.engine))

    def noise_text(self) -> str | None:
        return noise_text(self.circuit, self.noise_name)

    def with_parameters(self, parameters: ArrayLike) -> Self:
        """The same model at other ``parameters``. It still remembers where it started."""
        return dataclasses.replace(self, parameters=as_floats(parameters, "parameters"))

    def readouts(self, inputs: ArrayLike, parameters: FloatArray | None = None) -> FloatArray:
        """The circuit's readouts, before the head. The arguments are those of ``outputs``."""
        weights = self._weights(self._checked(parameters))
        return engines.expectation(self.circuit, weights, inputs, self.engine)

    def outputs(self, inputs: ArrayLike, parameters: FloatArray | None = None) -> FloatArray:
        """Logits or values, as (batch, outputs).

        Args:
            inputs: the rows, as (batch, inputs).
            parameters: in place of the model's own. Several, as (draws, P), put a draws axis first.
        """
        parameters = self._checked(parameters)
        readouts = engines.expectation(self.circuit, self._weights(parameters), inputs, self.engine)
        outputs = np.empty((*readouts.shape[:-1], self.n_outputs))
        apply_head(self.wiring, *_with_draws(parameters, readouts, outputs))
        return outputs

    @one_bill
    def vjp(
        self, inputs: ArrayLike, cotangent: FloatArray, parameters: FloatArray | None = None
    ) -> FloatArray:
        """The gradient of ``sum(cotangent * outputs)`` by the parameters.

        Args:
            inputs: the rows, as (batch, inputs).
            cotangent: shaped as the outputs.
            parameters: in place of the model's own.
        """
        parameters, cotangent = self._checked(parameters), as_floats(cotangent, "cotangent")
        readouts = self.readouts(inputs, parameters)
        if cotangent.shape != (shape := (*readouts.shape[:-1], self.n_outputs)):
            raise InputError(
                f"cotangent has shape {cotangent.shape}; it must have the outputs' {shape}."
            )
        by_readouts, gradient = np.zeros_like(readouts), np.zeros_like(parameters)
        arrays = _with_draws(parameters, readouts, cotangent, by_readouts, gradient)
        differentiate_head(self.wiring, *arrays)
        at = self.circuit, self._weights(parameters), inputs
        if self.engine.exact:
            by_weights, _ = engines.vjp(*at, by_readouts, self.engine)
        else:  # a device would run more circuits for the inputs' gradient, which is not needed
            slopes = engines.jacobian(*at, self.engine)
            by_weights = np.einsum("...br,...brw->...w", by_readouts, slopes)
        gradient[..., : self.circuit.n_weights] = by_weights
        return gradient

    @one_bill
    def jacobian(self, inputs: ArrayLike, parameters: FloatArray | None = None) -> FloatArray:
        """The derivatives of ``outputs``, for its arguments, as (batch, outputs, parameters)."""
        parameters, first = self._checked(parameters), self.circuit.n_weights
        readouts = self.readouts(inputs, parameters)
        slopes = np.zeros((*readouts.shape[:-1], self.n_outputs, self.n_parameters))
        mixing = np.zeros((*parameters.shape[:-1], 1, self.n_outputs, readouts.shape[-1]))
        for column, (output, source) in enumerate(self.wiring, first):
            slopes[..., output, column] = 1.0 if source == BIAS else readouts[..., source]
            if source != BIAS:
                mixing[..., 0, output, source] += parameters[..., column]
        slopes[..., :first] = self._mixed_jacobian(mixing, self._weights(parameters), inputs)
        return slopes

    def _mixed_jacobian(
        self, mixing: FloatArray, weights: FloatArray, inputs: ArrayLike
    ) -> FloatArray:
        """The derivatives of ``mixing @ readouts``, in one pass an output if those are fewer."""
        if self.n_outputs >= mixing.shape[-1] or weights.ndim > 1 or not self.engine.exact:
            return mixing @ engines.jacobian(self.circuit, weights, inputs, self.engine)
        # A VJP sums over rows but not over draws, so each row becomes a draw.
        rows = as_floats(inputs, "inputs")[:, None]
        draws = np.tile(weights, (len(rows), 1))
        cotangents = (np.tile(line, (len(rows), 1, 1)) for line in mixing[0])
        slopes = [engines.vjp(self.circuit, draws, rows, one, self.engine)[0] for one in cotangents]
        return np.stack(slopes, axis=1)

    def _weights(self, parameters: FloatArray) -> FloatArray:
        return parameters[..., : self.circuit.n_weights]

    def _checked(self, parameters: FloatArray | None) -> FloatArray:
        if parameters is None:
            return self.parameters
        parameters = as_floats(parameters, "parameters")
        if parameters.ndim not in (1, 2) or parameters.shape[-1] != self.n_parameters:
            raise InputError(
                f"parameters has shape {parameters.shape}, but the model has {self.n_parameters}."
            )
        check_finite(parameters, "parameters")
        return parameters


def _with_draws(parameters: FloatArray, *arrays: FloatArray) -> list[FloatArray]:
    """Views that all start with a draws axis, as the head's kernels need."""
    return [array if parameters.ndim == 2 else array[None] for array in (parameters, *arrays)]
