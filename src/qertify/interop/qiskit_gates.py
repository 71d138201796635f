"""Qiskit's operations as gates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qertify.base.imports import require
from qertify.circuits import GATES, Angle, Constant, Gate, Weight
from qertify.errors import InputError
from qertify.interop.checking import MAX_OPERATION_QUBITS
from qertify.interop.qiskit_angles import angle_of
from qertify.interop.refusals import OperationCount, unsupported
from qertify.interop.unitaries import Unitary, bits_are, in_turn

_ALIASES = {"u1": "phase", "u3": "u", "cu1": "cphase"}
_NAMES = {kind.qiskit: name for name, kind in GATES.items()} | _ALIASES
_WITHOUT_EFFECT = ("id", "delay")
_SCALED_BY_POWERS = {name for name, kind in GATES.items() if kind.angles == 1}


class QiskitTranslator:
    """Turns Qiskit's unitary operations into gates.

    Args:
        symbols: The angle that each parameter stands for, by its name.
        train_angles: Turn each numeric angle into a weight, which ``trained_angles`` then holds.
    """

    def __init__(self, symbols: Mapping[str, Angle], train_angles: bool = False) -> None:
        self.symbols = dict(symbols)
        self.trained_angles: dict[str, float] = {}
        self._train_angles = train_angles
        self._qiskit = require("qiskit", "qiskit")
        self._standard = self._qiskit.circuit.library.get_standard_gate_name_mapping()
        self._operations = OperationCount()

    def unitary(self, operation: Any, qubits: Sequence[int]) -> Unitary:
        """The gates and global phase that equal ``operation`` on ``qubits``."""
        return self._unitary(operation, tuple(qubits), self._train_angles)

    def _unitary(self, operation: Any, qubits: tuple[int, ...], is_trained: bool) -> Unitary:
        self._operations.add()
        if isinstance(operation, self._qiskit.circuit.AnnotatedOperation):
            return self._modified(operation.base_op, operation.modifiers, qubits, is_trained)
        name = operation.name
        kind = getattr(operation, "base_class", None)
        is_standard = name in self._standard and kind is self._standard[name].base_class
        if name == "barrier" or (is_standard and name in _WITHOUT_EFFECT):
            return Unitary()
        if is_standard and name == "global_phase":
            return Unitary(phase=angle_of(operation.params[0], self.symbols))
        # A library gate is trained by its own angles, not by those of its parts.
        rebuild = kind if is_standard else getattr(operation, "with_angles", None)
        if is_trained and rebuild and operation.params:
            operation = rebuild(*map(self._as_weight, operation.params))
        if is_standard and name in _NAMES:
            angles = tuple(angle_of(value, self.symbols) for value in operation.params)
            return Unitary((Gate(_NAMES[name], qubits, angles),))
        return self._body(definition_of(operation), qubits, is_trained and not rebuild)

    def _body(self, body: Any, qubits: tuple[int, ...], is_trained: bool) -> Unitary:
        place = dict(zip(body.qubits, qubits, strict=True))
        parts = [Unitary(phase=angle_of(body.global_phase, self.symbols))]
        for part in body.data:
            placed = tuple(place[qubit] for qubit in part.qubits)
            parts.append(self._unitary(part.operation, placed, is_trained))
        return in_turn(parts)

    def _modified(
        self, base: Any, modifiers: Sequence[Any], qubits: tuple[int, ...], is_trained: bool
    ) -> Unitary:
        """The last modifier is the outermost, and its controls are the first qubits."""
        if not modifiers:
            return self._unitary(base, qubits, is_trained)
        *inner, outer = modifiers
        count = getattr(outer, "num_ctrl_qubits", 0)
        power = getattr(outer, "power", -1)  # or it is an inverse
        if count:
            values = [outer.ctrl_state >> place & 1 for place in range(count)]
            unitary = self._modified(base, inner, qubits[count:], is_trained)
            return unitary.controlled(bits_are(qubits[:count], values))
        if power == round(power):
            return self._modified(base, inner, qubits, is_trained).repeated(round(power))
        unitary = self._modified(base, inner, qubits, is_trained=False)
        angles = [unitary.phase, *(angle for gate in unitary.gates for angle in gate.angles)]
        if not all(isinstance(angle, Constant) for angle in angles):
            return _scaled(unitary, power)
        return self._matrix_power(self._qiskit.circuit.AnnotatedOperation(base, modifiers), qubits)

    def _matrix_power(self, operation: Any, qubits: tuple[int, ...]) -> Unitary:
        if len(qubits) > MAX_OPERATION_QUBITS:
            what = f"a fractional power of a gate on more than {MAX_OPERATION_QUBITS} qubits"
            raise unsupported(what, "put the controls outside the power")
        matrix = require("qiskit.quantum_info", "qiskit").Operator(operation).data
        if not qubits:
            return Unitary(phase=Constant(float(np.angle(matrix.item()))))
        gate = self._qiskit.circuit.library.UnitaryGate(matrix)
        return self._unitary(gate, qubits, is_trained=False)

    def _as_weight(self, expression: Any) -> Any:
        if getattr(expression, "parameters", None):
            return expression
        name = f"angle[{len(self.trained_angles)}]"
        if name in self.symbols:
            raise InputError(f"the circuit already has a parameter {name}; rename it")
        self.trained_angles[name] = float(expression)
        self.symbols[name] = Weight(name)
        return self._qiskit.circuit.Parameter(name)


def definition_of(operation: Any) -> Any:
    """The ``QuantumCircuit`` that an operation stands for, exactly."""
    if operation.name == "clifford":
        return operation.to_circuit()
    if operation.name == "permutation" and hasattr(operation, "pattern"):
        return require("qiskit.synthesis", "qiskit").synth_permutation_basic(operation.pattern)
    if hasattr(operation, "synthesis") and not terms_commute(hamiltonian_of(operation.operator)):
        raise unsupported(
            "an exact exponential of terms that do not commute",
            "import circuit.decompose(), which holds Qiskit's product formula for it",
        )
    if getattr(operation, "definition", None) is None:
        raise InputError(f"{operation.name} has no definition in terms of other gates; give it one")
    return operation.definition


def hamiltonian_of(operator: Any) -> Any:
    """What a ``PauliEvolutionGate`` evolves under, as one ``SparsePauliOp``."""
    info = require("qiskit.quantum_info", "qiskit")
    parts = [
        info.SparsePauliOp.from_sparse_observable(part)
        if isinstance(part, info.SparseObservable)
        else part
        for part in (operator if isinstance(operator, list) else [operator])
    ]
    return info.SparsePauliOp.sum(parts).simplify(atol=0, rtol=0)


def terms_commute(hamiltonian: Any) -> bool:
    paulis = hamiltonian.paulis
    return len(paulis.commutes_with_all(paulis)) == len(paulis)


def _scaled(unitary: Unitary, power: float) -> Unitary:
    """A power of one rotation, or of a phase, scales its angle."""
    gates = unitary.gates
    if len(gates) > 1 or not all(gate.name in _SCALED_BY_POWERS for gate in gates):
        what = "a fractional power of gates with weights or inputs"
        raise unsupported(what, "scale their angles instead")
    scaled = tuple(Gate(gate.name, gate.qubits, (power * gate.angles[0],)) for gate in gates)
    return Unitary(scaled, power * unitary.phase)
