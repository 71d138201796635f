"""``Reading``: a ``QuantumCircuit`` as it is now, split into its structure and its numbers.

A ``QuantumCircuit`` can change in place, so every call reads it anew, or compares it with a copy.
Translating is slow, and is done once for all circuits whose readings are equal.
"""

import functools
import pickle
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Instruction, Parameter, ParameterExpression
from qiskit.circuit.library import (
    HamiltonianGate,
    Initialize,
    PauliEvolutionGate,
    RZGate,
    StatePreparation,
    UnitaryGate,
)

from qertify.base.arrays import ComplexArray, FloatArray
from qertify.circuits import Constant
from qertify.circuits.rotations import quarter_turns
from qertify.errors import InputError
from qertify.interop.qiskit_channels import is_noise
from qertify.interop.qiskit_gates import definition_of
from qertify.interop.qiskit_steps import is_amplitude_inputs
from qertify.interop.refusals import check_operations, located
from qertify.plugins.qiskit.matrices import as_pauli_evolution, exact_evolution, exact_unitary

_MOST_QUBITS_FOR_ANY_ANGLES = 14
"""A wider circuit may be feasible only because its quarter turns are Clifford gates."""
_MOST_QUBITS_TO_START_WHOLE = 20

Indices = tuple[int, ...]
Angles = tuple[str | float | None, ...]
"""Each is an expression's text, a number that counts as structure, or None for one taken out."""


class Preparation(NamedTuple):
    """Amplitudes for qubits that nothing has touched. The first qubit is the lowest bit."""

    qubits: Indices
    amplitudes: ComplexArray


class _Entry(NamedTuple):
    """All of an instruction that a translation depends on."""

    identity: Hashable
    qubits: Indices
    angles: Angles
    kind: str = "gate"
    """Says how ``template`` writes it."""
    clbits: Indices = ()


class Reading:
    """Equal readings have the same translation, in which ``numbers`` follow the parameters."""

    def __init__(self, circuit: Any) -> None:
        self.circuit = circuit
        self.parameters = tuple([parameter.name for parameter in circuit.parameters])
        self.numbers: list[float] = []
        self.preparations: list[Preparation] = []
        self.has_whole_operations = False
        """Whether some operation, such as an ``if``, was not looked into."""
        self.is_standard = True
        """Whether it holds only Qiskit's own gates and measurements, which have no hidden state."""
        self._sources: list[Any] = []
        self._entries: list[tuple[Any, ...]] = []  # plain tuples are quicker to make
        is_wide = circuit.num_qubits > _MOST_QUBITS_FOR_ANY_ANGLES
        self._keeps_quarter_turns = is_wide or bool(self.parameters)
        self._read(circuit, range(circuit.num_qubits), range(circuit.num_clbits))
        self._key = circuit.num_qubits, circuit.num_clbits, self.parameters, tuple(self._entries)
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reading) and self._key == other._key

    @property
    def weight_names(self) -> list[str]:
        return [*self.parameters, *map(_number_name, range(len(self.numbers)))]

    def points(self, values: FloatArray) -> FloatArray:
        """The translation's weights, for rows of the parameters' values."""
        if not self.numbers:
            return values
        points = np.empty((len(values), len(self.parameters) + len(self.numbers)))
        points[:, : len(self.parameters)] = values
        points[:, len(self.parameters) :] = self.numbers
        return points

    def template(self) -> Any:
        """A flat circuit, with a parameter for each number and without the preparations."""
        template = self.circuit.copy_empty_like()
        template.global_phase = 0
        stand_ins = (Parameter(_number_name(place)) for place in range(len(self.numbers)))
        for source, entry in zip(self._sources, self._entries, strict=True):
            _, qubits, angles, kind, clbits = _Entry(*entry)
            operation = source.operation
            pairs = zip(angles, source.params, strict=False)
            values = [next(stand_ins) if angle is None else value for angle, value in pairs]
            match kind:
                case "gate" if values:
                    template.append(operation.base_class(*values), qubits, copy=False)
                case "evolution":
                    template.compose(exact_evolution(operation, *values), qubits, inplace=True)
                case "matrix":
                    template.compose(
                        exact_unitary(source.name, _matrix(source)), qubits, inplace=True
                    )
                case "preparation":  # only marks the qubits as no longer in |0>
                    template.append(RZGate(0), [qubits])
                case _:
                    template.append(operation, qubits, clbits, copy=False)
        return template

    def _read(self, block: Any, qubits: Sequence[int], clbits: Sequence[int]) -> None:
        """Every call of a primitive runs this loop, so a standard gate is kept to few steps."""
        qubit_at = dict(zip(block.qubits, qubits, strict=True)).__getitem__
        clbit_at = dict(zip(block.clbits, clbits, strict=True)).__getitem__
        add_source, add_entry, angle = self._sources.append, self._entries.append, self._angle
        for source in block.data:
            on = tuple(map(qubit_at, source.qubits))
            if source.is_standard_gate():
                values = source.params
                add_source(source)
                add_entry((source.name, on, tuple(map(angle, values)) if values else ()))
            elif source.name != "barrier":
                self._read_other(source, on, tuple(map(clbit_at, source.clbits)))
        check_operations(len(self._entries))

    def _angle(self, value: Any) -> str | float | None:
        if type(value) is not float:
            if isinstance(value, ParameterExpression) and (value.is_symbol() or value.parameters):
                return str(value)  # in full precision, whereas == is approximate and slow
            value = float(value)
        if self._keeps_quarter_turns and _is_quarter_turns(value):
            return float(value)
        self.numbers.append(value)
        return None

    def _read_other(self, source: Any, qubits: Indices, clbits: Indices) -> None:
        operation = source.operation

        def add(kind: str, identity: Hashable, angles: Angles = ()) -> None:
            self._sources.append(source)
            self._entries.append(_Entry(identity, qubits, angles, kind, clbits))

        is_plain = source.name in ("measure", "reset", "delay")
        self.is_standard &= is_plain
        if is_plain:
            add("plain", source.name)
        elif is_noise(operation):
            error = getattr(operation, "_quantum_error", None)
            add("plain", _content(operation.params) if error is None else error.id)
        elif source.is_control_flow() or not isinstance(operation, Instruction):
            self.has_whole_operations = True
            add("whole", (_content(operation), tuple(self.circuit.clbits)))
        elif is_amplitude_inputs(operation):
            add("plain", tuple(map(str, operation.params)))
        elif self._can_start_with(operation, qubits):
            self.preparations.append(Preparation(qubits, _amplitudes(operation)))
            add("preparation", None)
        elif isinstance(operation, PauliEvolutionGate):
            add("evolution", _content(operation.operator), (self._angle(operation.time),))
        elif isinstance(operation, HamiltonianGate):
            self._read(as_pauli_evolution(operation), qubits, clbits)
        elif _is_given_by_matrix(operation):
            add("matrix", _matrix(source).tobytes())
        else:
            with located(f"{source.name} on qubits {list(qubits)}", "Check its definition."):
                definition = definition_of(operation)
            self._read(definition, qubits, clbits)

    def _can_start_with(self, operation: Any, qubits: Indices) -> bool:
        """Amplitudes that the simulator starts from need no gates, so new ones cost little."""
        is_preparation = isinstance(operation, Initialize | StatePreparation)
        if not (is_preparation or operation.name == "ParameterizedInitialize"):
            return False
        values = operation.params
        if operation.name.endswith("_dg") or len(values) != 2 ** len(qubits):
            return False  # an inverse, a label or a number
        if self.circuit.num_qubits > max(len(qubits), _MOST_QUBITS_TO_START_WHOLE):
            return False
        if any(map(is_noise, self.circuit.data)):
            return False  # a mixed state starts from |0...0>
        return all(set(qubits).isdisjoint(touched) for _, touched, *_ in self._entries)


def reading_of(circuit: Any) -> Reading:
    """The circuit as it is now. Qiskit compares standard gates sooner than they can be read."""
    latest = _latest(id(circuit))
    outline = list(circuit.qubits), list(circuit.clbits), list(circuit.parameters)
    for old_outline, old_instructions, old_reading in latest:
        if outline == old_outline and circuit._data == old_instructions:
            return old_reading
    reading = Reading(circuit)
    latest[:] = [(outline, circuit._data.copy(), reading)] if reading.is_standard else []
    return reading


@functools.lru_cache(maxsize=8)
def _latest(_: int) -> list[tuple[Any, Any, Reading]]:
    """Room for one circuit's latest reading, which keeps the circuit alive and its id its own."""
    return []


def _number_name(place: int) -> str:
    return f"the circuit's number {place}"


@functools.lru_cache(maxsize=1024)
def _is_quarter_turns(value: float) -> bool:
    return quarter_turns(Constant(value)) is not None


def _content(value: Any) -> Hashable:
    """Bytes that differ wherever two objects do. They are only compared, and never loaded."""
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()  # equal to nothing, so the circuit is translated each time


def _amplitudes(operation: Any) -> ComplexArray:
    amplitudes = np.array(operation.params, dtype=np.complex128)
    length = np.linalg.norm(amplitudes)
    if not 0 < length < np.inf:
        raise InputError(f"Cannot run {operation.name}: its amplitudes have the length {length}.")
    return amplitudes / length


def _matrix(source: Any) -> ComplexArray:
    """A circuit keeps its own copy of a ``UnitaryGate``'s matrix, and that is the one that runs."""
    operation = source.operation
    matrix = source.matrix if type(operation) is UnitaryGate else operation.to_matrix()
    return np.asarray(matrix, np.complex128)


def _is_given_by_matrix(operation: Any) -> bool:
    """``Statevector`` prefers a gate's matrix. For Qiskit's own gates the definition agrees."""
    if not hasattr(operation, "__array__") or operation.is_parameterized():
        return False
    is_qiskits = type(operation).__module__.startswith("qiskit.")
    return isinstance(operation, UnitaryGate) or not is_qiskits
