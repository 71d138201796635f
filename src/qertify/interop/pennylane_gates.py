"""PennyLane's operations as gates."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qertify.base.imports import require
from qertify.circuits import GATES, Angle, Gate, Input
from qertify.errors import InputError
from qertify.interop.pennylane_readouts import MAX_MATRIX_WIRES, pauli_terms
from qertify.interop.pennylane_tracing import Imaginary, angle_of, is_traced
from qertify.interop.refusals import OperationCount, unsupported
from qertify.interop.unitaries import Unitary, bit_flips, bits_are, in_turn, rotation

_NAMES = {kind.pennylane: name for name, kind in GATES.items()} | {"U1": "phase"}
WITHOUT_EFFECT = ("Barrier", "Identity", "Snapshot", "WireCut")
_ROTATIONS = ("PauliRot", "MultiRZ")


class PennyLaneTranslator:
    """Turns PennyLane's unitary operations into gates. Their data may be numbers or ``Traced``.

    Args:
        qubit_of: The qubit that each wire stands for.
    """

    def __init__(self, qubit_of: Mapping[Any, int]) -> None:
        self.bits: set[str] = set()
        """Names of the inputs that the operations accept only as 0 or 1."""
        self._qml = require("pennylane", "pennylane")
        self._qubit_of = qubit_of
        self._operations = OperationCount()

    def qubits(self, wires: Any) -> tuple[int, ...]:
        return tuple(self._qubit_of[wire] for wire in wires)

    def unitary(self, operation: Any) -> Unitary:
        """The gates and global phase that equal ``operation``."""
        self._operations.add()
        if rule := self._rule(operation):
            return rule(operation)
        return in_turn(map(self.unitary, self.decomposition(operation)))

    def is_decomposed(self, operation: Any) -> bool:
        """Whether the operation is translated by way of PennyLane's decomposition."""
        return self._rule(operation) is None

    def decomposition(self, operation: Any) -> list[Any]:
        qml = self._qml
        if traced_amplitudes(operation) is not None:
            what = "loading amplitudes under a control, a condition or an adjoint"
            raise unsupported(what, "load them plainly, before other gates")
        if isinstance(operation, qml.operation.Channel):
            raise unsupported("noise inside another operation", "apply the channel by itself")
        if operation.has_decomposition:
            with qml.QueuingManager.stop_recording():
                return list(operation.decomposition())
        if operation.has_matrix and (matrix := self._as_matrix(operation)) is not None:
            return [matrix]
        what = f"{operation.name}, which PennyLane cannot decompose,"
        raise unsupported(what, "write it with other gates")

    def _as_matrix(self, operation: Any) -> Any:
        """The operation as a ``QubitUnitary``, or ``None`` if it is too wide or holds symbols."""
        if len(operation.wires) > MAX_MATRIX_WIRES or any(map(is_traced, operation.data)):
            return None
        with self._qml.QueuingManager.stop_recording():
            return self._qml.QubitUnitary(operation.matrix(), operation.wires)

    def _rule(self, operation: Any) -> Callable[[Any], Unitary] | None:
        kinds = self._qml.ops
        if operation.name in _NAMES:
            return self._table_gate
        if operation.name in WITHOUT_EFFECT:
            return lambda _: Unitary()
        if operation.name == "GlobalPhase":
            return lambda phase: Unitary(phase=-angle_of(phase.data[0]))
        if operation.name in _ROTATIONS:
            return self._rotation
        if hasattr(operation, "traced_bits"):
            return self._bits
        if isinstance(operation, kinds.Controlled):
            # PennyLane's own decompositions of these need numbers, or drop a phase.
            is_general = operation.name.startswith("C(") or any(map(is_traced, operation.data))
            return self._controlled if is_general else None
        if isinstance(operation, kinds.Adjoint):
            return lambda adjoint: self.unitary(adjoint.base).inverse()
        if isinstance(operation, kinds.Pow) and isinstance(operation.z, int | np.integer):
            is_rotation = operation.base.name in _NAMES and operation.base.num_params == 1
            return None if is_rotation else lambda power: self.unitary(power.base).repeated(power.z)
        return self._exponential if isinstance(operation, kinds.Exp) else None

    def _table_gate(self, operation: Any) -> Unitary:
        angles = tuple(map(angle_of, operation.data))
        return Unitary((Gate(_NAMES[operation.name], self.qubits(operation.wires), angles),))

    def _rotation(self, operation: Any) -> Unitary:
        qubits = self.qubits(operation.wires)
        word = operation.hyperparameters.get("pauli_word", "Z" * len(qubits))
        return rotation(list(zip(qubits, word, strict=True)), angle_of(operation.data[0]))

    def _controlled(self, operation: Any) -> Unitary:
        condition = bits_are(self.qubits(operation.control_wires), operation.control_values)
        return self.unitary(operation.base).controlled(condition)

    def _bits(self, operation: Any) -> Unitary:
        bits = list(map(angle_of, operation.traced_bits))
        for bit in bits:
            if not all(isinstance(symbol, Input) for symbol in bit.symbols):
                raise unsupported(f"the bit {bit}, which depends on a weight,", "use an input")
            self.bits.update(symbol.name for symbol in bit.symbols)
        return bit_flips(bits, self.qubits(operation.wires))

    def _exponential(self, operation: Any) -> Unitary:
        terms = pauli_terms(operation.base)
        pairs = itertools.combinations(terms, 2)
        if not all(first.commutes_with(second) for first, second in pairs):
            if (matrix := self._as_matrix(operation)) is not None:
                return self.unitary(matrix)
            what = "an exact exponential of terms that do not commute"
            raise unsupported(what, "use qml.TrotterProduct")
        return in_turn(
            rotation(
                list(zip(self.qubits(word), word.values(), strict=True)),
                -2 * _imaginary_part(operation.coeff, coefficient),
            )
            for word, coefficient in terms.items()
        )


def traced_amplitudes(operation: Any) -> list[Angle] | None:
    """The amplitudes of a state preparation, if they depend on weights or inputs."""
    qml = require("pennylane", "pennylane")
    is_preparation = isinstance(operation, qml.StatePrep | qml.MottonenStatePreparation)
    if not is_preparation or not is_traced(operation.data[0]):
        return None
    if np.ndim(operation.data[0]) != 1:
        raise InputError(f"its values have the shape {np.shape(operation.data[0])}; give one row")
    return [angle_of(value) for value in operation.data[0]]


def _imaginary_part(*factors: Any) -> Angle:
    """t, where the two factors multiply to i t."""
    first, second = (np.asarray(factor).item() for factor in factors)
    product = second * first if isinstance(second, Imaginary) else first * second
    if isinstance(product, Imaginary):
        return product.angle
    if is_traced(product) or abs(complex(product).real) > 1e-12:
        raise InputError("the exponent must be i times an angle times a Hermitian operator")
    return angle_of(complex(product).imag)
