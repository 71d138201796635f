"""The fidelity kernel, |<state(x)|state(y)>|^2."""

from typing import Any

import numpy as np

from qertify.autodiff import Framework, framework_of, function_of, state
from qertify.autodiff.frameworks import Array
from qertify.base.arrays import FloatArray
from qertify.base.limits import check_memory, memory_limit
from qertify.base.progress import track
from qertify.circuits import Circuit, Weight
from qertify.circuits.angles import symbols_of
from qertify.engines import Engine, find_engine
from qertify.engines.routine import STATE
from qertify.errors import InputError
from qertify.kernels.base import Kernel
from qertify.kernels.factors import kernel_factors
from qertify.kernels.overlaps import BYTES_PER_AMPLITUDE, States, multiply_by_fidelities

_BLOCK_BYTES = 2**28
_WIDE_BLOCK_ROWS = 128
"""A block holds this many rows if memory allows, or finding states again would take most time."""
_ORTHOGONAL = 1e-12


def kernel(
    circuit: Circuit, X: Any, Y: Any = None, weights: Any = None, engine: str | Engine = "auto"
) -> Array:
    """The fidelity ``|<state(x)|state(y)>|^2`` of every row of ``X`` with every row of ``Y``.

    Qubits that the circuit never entangles with each other are simulated apart, so only its widest
    entangled group has to fit in memory. Given Torch, JAX or autograd arrays, it returns their
    kind, and is differentiable in the weights and in the rows.

    Args:
        circuit: The feature map. Its readouts play no part.
        X: (rows, inputs), in the order of ``circuit.input_names``.
        Y: More rows. The default is ``X``, which takes half the time.
        weights: In the order of ``circuit.weight_names``, or a dict by name. A circuit that says
            where its weights start, as ``feature_map`` does, is untrained without them.
        engine: Any engine that gives states.

    Returns:
        (len(X), len(Y)) numbers from 0 to 1.

    Example:
        >>> import qertify as qt
        >>> circuit = qt.CircuitBuilder(1).ry(qt.Input("x"), 0).build()
        >>> qt.kernel(circuit, [[0.0], [1.5708], [3.1416]], [[0.0]]).round(4).ravel()
        array([1. , 0.5, 0. ])
    """
    return FidelityKernel(circuit, find_engine(engine))(X, Y, weights)


class FidelityKernel(Kernel):
    """The kernel of "Supervised learning with quantum-enhanced feature spaces"."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.engine).state is Engine.state and "state" not in vars(self.engine):
            raise InputError(
                f"The fidelity kernel needs states, and the engine {self.engine.name} gives none."
                ' Use the projected kernel, which needs only readouts, or engine="auto".'
            )

    @property
    def factors(self) -> tuple[Circuit, ...]:
        return kernel_factors(self.circuit) if self.engine.exact else (self.circuit,)

    def matrix(self, weights: FloatArray, X: FloatArray, Y: FloatArray | None = None) -> FloatArray:
        columns = X if Y is None else Y
        blocks = []
        for factor in self.factors:
            size = _block_rows(factor.qubits)
            blocks += [(factor, top, size) for top in range(0, len(X), size)]
        matrix = np.ones((len(X), len(columns)))
        with track(len(blocks), "Kernel") as advance:
            for factor, top, size in blocks:
                left = self._states(factor, weights, X[top : top + size])
                for start in range(top if Y is None else 0, len(columns), size):
                    right = left  # which also frees the block before
                    if Y is not None or start != top:
                        right = self._states(factor, weights, columns[start : start + size])
                    multiply_by_fidelities(matrix, (top, start), left, right, mirror=Y is None)
                advance()
        if Y is None:
            np.fill_diagonal(matrix, 1.0)
        return matrix

    def gradient(
        self, weights: FloatArray, X: FloatArray, matrix: FloatArray, cotangent: FloatArray
    ) -> FloatArray:
        gradient = np.zeros(len(weights))
        weighted = 4 * cotangent * matrix
        for factor in self.factors:
            _check_states_fit(len(X), factor.qubits)
            function = function_of(factor, self.engine, STATE)
            states = function.values(weights[None], X[None])[0].view(complex)
            overlaps = states.conj() @ states.T
            # matrix / overlap is the conjugate overlap, times all the other factors' kernels.
            overlaps[np.abs(overlaps) < _ORTHOGONAL] = np.inf
            by_states = ((weighted / overlaps) @ states).view(float)
            gradient += function.vjp(weights[None], X[None], by_states[None], False)[0][0]
        return gradient

    def has_live_weights(self) -> bool:
        gates = (gate for factor in self.factors for gate in factor.gates)
        return any(isinstance(one, Weight) for gate in gates for one in symbols_of(gate.angles))

    def _states(self, factor: Circuit, weights: FloatArray, rows: FloatArray) -> States:
        return States(self.engine.state(factor, weights[None], rows[None])[0])

    def _traced(self, framework: Framework, weights: Any, X: Any, Y: Any) -> Array:
        join = framework.xp.concatenate
        matrix = 1.0
        for factor in self.factors:
            parts = []
            for rows in [X] if Y is None else [X, Y]:
                states = state(factor, weights, rows, self.engine)
                self._check_no_draws(states)
                own = framework_of(states).xp
                parts += [own.real(states), own.imag(states)]
            parts = framework.real_arrays(parts)
            left, (real, imaginary) = join(parts[:2], 1), parts[-2:]
            real_overlaps = left @ join([real, imaginary], 1).T
            imaginary_overlaps = left @ join([imaginary, -real], 1).T
            matrix = matrix * (real_overlaps**2 + imaginary_overlaps**2)
        return matrix


def _block_rows(qubits: int) -> int:
    """How many rows' states are held at once, on each side of the product."""
    _check_states_fit(2, qubits)
    row_bytes = BYTES_PER_AMPLITUDE << qubits
    wanted = max(_BLOCK_BYTES // row_bytes, _WIDE_BLOCK_ROWS)
    return max(1, min(wanted, memory_limit() // 6 // row_bytes))


def _check_states_fit(rows: int, qubits: int) -> None:
    check_memory(
        rows * 48 << qubits,
        f"{rows:,} states of the {qubits} qubits that the circuit entangles",
        "Use fewer qubits, or the projected kernel, which needs only light cones.",
    )
