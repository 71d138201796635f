"""``CircuitFunction``: a circuit, an engine and a goal, as one NumPy function with its gradient."""

import functools

import numpy as np

from qertify.base.arrays import FloatArray, check_finite
from qertify.circuits import Circuit
from qertify.engines import Engine, ExactEngine
from qertify.engines.plans import Goal
from qertify.engines.routine import READOUTS, routine_for
from qertify.errors import InputError

_LEAST_CYCLES_TO_KEEP = 2e4
_MOST_KEPT_SLOPES = 10**6


class CircuitFunction:
    """From (draws, weights) and (draws, batch, inputs) to (draws, batch, ``width``)."""

    def __init__(self, circuit: Circuit, engine: Engine, goal: Goal) -> None:
        self.circuit = circuit
        self.engine = engine
        self.goal = goal
        self.width = 2 << circuit.qubits if goal.state else len(circuit.readouts)
        is_ours = type(engine) is ExactEngine
        self._routine = routine_for(circuit, engine.name, goal) if is_ours else None
        if goal != READOUTS and not is_ours:
            raise InputError(
                f"States from the engine {engine.name} cannot be differentiated. Pass NumPy arrays,"
                ' or use engine="auto".'
            )

    @functools.cached_property
    def before_gradient(self) -> "CircuitFunction":
        """The same function, for a call whose gradient by the weights alone is likely to follow."""
        is_slow = self._routine and self._routine.plan.cycles >= _LEAST_CYCLES_TO_KEEP
        if is_slow and self.width == 1:
            return _KeepingSlopes(self.circuit, self.engine, self.goal)
        return self

    def values(self, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        if self._routine is not None:
            return self._routine.values(weights, inputs)
        check_finite(weights, "weights")
        check_finite(inputs, "inputs")
        return self.engine.expectation(self.circuit, weights, inputs)

    def vjp(
        self, weights: FloatArray, inputs: FloatArray, cotangent: FloatArray, by_inputs: bool
    ) -> tuple[FloatArray, ...]:
        """The gradient by the weights and, if asked for, the one by the inputs."""
        if self._routine is not None:
            return self._routine.vjp(weights, inputs, cotangent, by_inputs)[: 1 + by_inputs]
        if by_inputs:
            return self.engine.vjp(self.circuit, weights, inputs, cotangent)
        slopes = self.engine.jacobian(self.circuit, weights, inputs)
        return (np.einsum("dbr,dbrw->dw", cotangent, slopes),)


class _KeepingSlopes(CircuitFunction):
    """One readout's Jacobian costs what its VJP does, and comes with the values: one pass less."""

    _latest: tuple[FloatArray, FloatArray, FloatArray] | None = None

    def values(self, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        kept = weights.size * inputs.shape[1] + inputs.size
        if self._routine is None or kept > _MOST_KEPT_SLOPES:
            return super().values(weights, inputs)
        values, slopes = self._routine.values_and_jacobian(weights, inputs)
        self._latest = weights.copy(), inputs.copy(), slopes
        return values

    def vjp(
        self, weights: FloatArray, inputs: FloatArray, cotangent: FloatArray, by_inputs: bool
    ) -> tuple[FloatArray, ...]:
        latest = None if by_inputs else self._latest
        if latest and np.array_equal(weights, latest[0]) and np.array_equal(inputs, latest[1]):
            return (np.einsum("dbr,dbrw->dw", cotangent, latest[2]),)
        return super().vjp(weights, inputs, cotangent, by_inputs)


def function_of(circuit: Circuit, engine: Engine, goal: Goal = READOUTS) -> CircuitFunction:
    """The same object each time on our own engines, so that JAX need not compile again."""
    if type(engine) is not ExactEngine:
        return CircuitFunction(circuit, engine, goal)
    key = CircuitFunction, engine.name, goal
    found: CircuitFunction | None = circuit.memo.get(key)
    if found is None:
        found = circuit.memo[key] = CircuitFunction(circuit, engine, goal)
    return found
