"""The projected kernel, from each qubit's own state."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from qertify.autodiff import Framework, expectation, function_of
from qertify.autodiff.frameworks import Array
from qertify.base.arrays import FloatArray
from qertify.base.checks import check_number
from qertify.circuits import Circuit, PauliSum, light_cone
from qertify.engines import Engine, find_engine
from qertify.kernels.base import Kernel


def projected_kernel(
    circuit: Circuit,
    X: Any,
    Y: Any = None,
    weights: Any = None,
    engine: str | Engine = "auto",
    *,
    gamma: float = 1.0,
) -> Array:
    """The projected kernel of "Power of data in quantum machine learning".

    It is ``exp(-gamma sum |rho_q(x) - rho_q(y)|^2)``, over each qubit's reduced state ``rho_q`` and
    in the Frobenius norm. That needs only each qubit's light cone, so a shallow circuit can have
    any width. It is differentiable as ``kernel`` is.

    Args:
        circuit: The feature map. Its readouts play no part.
        X: (rows, inputs), in the order of ``circuit.input_names``.
        Y: More rows. The default is ``X``.
        weights: In the order of ``circuit.weight_names``, or a dict by name. A circuit that says
            where its weights start, as ``feature_map`` does, is untrained without them.
        engine: Any engine. A backend is asked for X, Y and Z on each qubit, once for each row.
        gamma: How fast the kernel falls with distance.

    Returns:
        (len(X), len(Y)) numbers from 0 to 1.

    Example:
        >>> import qertify as qt
        >>> circuit = qt.CircuitBuilder(1).ry(qt.Input("x"), 0).build()
        >>> qt.projected_kernel(circuit, [[0.0], [1.5708]], [[0.0]]).round(4).ravel()
        array([1.    , 0.3679])
    """
    return ProjectedKernel(circuit, find_engine(engine), gamma)(X, Y, weights)


@functools.lru_cache(maxsize=256)
def bloch_circuit(circuit: Circuit) -> Circuit:
    """The same gates, read out by X, Y and Z on each qubit."""
    qubits = range(circuit.qubits)
    strings = (((qubit, letter),) for qubit in qubits for letter in "XYZ")
    return circuit.with_readouts(PauliSum(((1.0, string),)) for string in strings)


@dataclass(frozen=True)
class ProjectedKernel(Kernel):
    """Two states of a qubit lie half their Bloch vectors' squared distance apart."""

    gamma: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("gamma", self.gamma)

    def matrix(self, weights: FloatArray, X: FloatArray, Y: FloatArray | None = None) -> FloatArray:
        left = self._bloch_vectors(weights, X)
        right = left if Y is None else self._bloch_vectors(weights, Y)
        centre = right.mean(axis=0) if len(right) else 0.0  # keeps small distances precise
        left = left - centre
        right = left if Y is None else right - centre
        matrix = left @ right.T
        halves = np.sum(right * right, axis=1) / 2
        for line, half in zip(matrix, np.sum(left * left, axis=1) / 2, strict=True):
            line -= half + halves
        matrix *= self.gamma
        np.exp(np.minimum(matrix, 0, out=matrix), out=matrix)
        if Y is None:
            np.fill_diagonal(matrix, 1.0)
        return matrix

    def gradient(
        self, weights: FloatArray, X: FloatArray, matrix: FloatArray, cotangent: FloatArray
    ) -> FloatArray:
        vectors = self._bloch_vectors(weights, X)
        pulls = 2 * self.gamma * cotangent * matrix
        by_vectors = pulls @ vectors - pulls.sum(axis=1)[:, None] * vectors
        function = function_of(bloch_circuit(self.circuit), self.engine)
        gradient: FloatArray = function.vjp(weights[None], X[None], by_vectors[None], False)[0][0]
        return gradient

    def has_live_weights(self) -> bool:
        return bool(light_cone(bloch_circuit(self.circuit)).weights)

    def _bloch_vectors(self, weights: FloatArray, rows: FloatArray) -> FloatArray:
        circuit = bloch_circuit(self.circuit)
        vectors: FloatArray = self.engine.expectation(circuit, weights[None], rows[None])[0]
        return vectors

    def _traced(self, framework: Framework, weights: Any, X: Any, Y: Any) -> Array:
        circuit, xp = bloch_circuit(self.circuit), framework.xp
        sides = [X] if Y is None else [X, Y]
        vectors = [expectation(circuit, weights, rows, self.engine) for rows in sides]
        self._check_no_draws(vectors[0])
        vectors = framework.real_arrays(vectors)
        left, right = vectors[0], vectors[-1]
        lengths = xp.sum(left * left, axis=1)[:, None] + xp.sum(right * right, axis=1)
        return xp.exp(self.gamma * (left @ right.T - lengths / 2))
