"""``to_qasm``."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from qertify.base.imports import require
from qertify.circuits import GATES, Angle, Call, Circuit, Constant, Gate, as_angle
from qertify.circuits.angles import ZERO, walk
from qertify.circuits.names import Values, bound_values
from qertify.errors import InputError, TooLargeError
from qertify.interop.refusals import check_amplitudes
from qertify.interop.unitaries import Letters, rotations_of, state_preparation, total

_MAX_WRITTEN = 100_000_000
"""Characters in all parts of one formula. One that uses a part twice may double at each step."""
_FORMS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "power": "({} ** {})",
    "tanh": "(1.0 - 2.0 / (exp(2.0 * {}) + 1.0))",
    "absolute": "sqrt({} ** 2.0)",
}
_HEADERS = {
    2: 'OPENQASM 2.0;\ninclude "qelib1.inc";',
    3: 'OPENQASM 3.0;\ninclude "stdgates.inc";',
}
_IN_BOTH = "x y z h s sdg t tdg rx ry rz cnot cy cz toffoli crz"
_IN_VERSION_3 = f"{_IN_BOTH} sx phase swap crx cry cphase"
# Readers disagree on the global phase of version 3's U and u3, so those are never written.
_SPELLINGS = {
    2: {name: GATES[name].qiskit for name in _IN_BOTH.split()}
    | {"phase": "u1", "cphase": "cu1", "u": "u3"},
    3: {name: GATES[name].qiskit for name in _IN_VERSION_3.split()},
}
"""The gates that each version's own include file defines."""
_TURNS_TO_Z = {"X": ("h",), "Y": ("sdg", "h"), "Z": ()}
_RESERVED = (
    "q true false pi π tau τ euler ℇ sin cos tan arcsin arccos arctan exp log sqrt mod floor"
    " ceiling popcount rotl rotr ch cswap cu CX id phase cphase u1 u2 u3 U rzx"
)


def to_qasm(
    circuit: Circuit, weights: Values | None = None, inputs: Values | None = None, version: int = 3
) -> str:
    """Export as OpenQASM, using only the gates of the version's own include file.

    Args:
        circuit: Its readouts are written as comments.
        weights: Bound if they are given, in the circuit's order or by name.
        inputs: One row, bound if it is given.
        version: 2 or 3. Version 2 holds numbers only. In version 3 what is unbound is declared as
            ``input``, under a name that the language allows: ``w[0,1]`` becomes ``w_0_1``.

    Returns:
        The program's text.

    Example:
        >>> import qertify as qt
        >>> print(qt.to_qasm(qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build("Z0")), end="")
        OPENQASM 3.0;
        include "stdgates.inc";
        input float[64] w;
        qubit[1] q;
        ry(w) q[0];
        // readout: Z0
    """
    if version not in (2, 3):
        raise InputError(f"version must be 2 or 3, not {version!r}.")
    bound = bound_values(circuit, weights, inputs)
    free = [name for name in circuit.input_names + circuit.weight_names if name not in bound]
    if version == 2 and free:
        raise InputError(
            "OpenQASM 2 has no parameters. Pass the weights and a row of inputs, or use version=3."
        )
    identifiers = _identifiers(free)
    lines = [_HEADERS[version], *(f"input float[64] {name};" for name in identifiers.values())]
    lines.append(f"qreg q[{circuit.qubits}];" if version == 2 else f"qubit[{circuit.qubits}] q;")
    loading = _amplitude_gates(circuit, bound)
    gates, phase = _in_library(
        [*loading, *circuit.unitary_gates("be written as OpenQASM")], version
    )
    phase += circuit.phase
    if version == 2 and phase != ZERO:
        # Version 2 has no statement for it, so each state of one qubit is given the phase in turn.
        gates += [Gate("phase", (0,), (phase,)), Gate("x", (0,))] * 2
    for gate in gates:
        angles = ", ".join(_expression(angle, bound, identifiers) for angle in gate.angles)
        name = _SPELLINGS[version][gate.name] + (f"({angles})" if angles else "")
        lines.append(f"{name} {', '.join(f'q[{qubit}]' for qubit in gate.qubits)};")
    if version == 3 and phase != ZERO:
        lines.append(f"gphase({_expression(phase, bound, identifiers)});")
    lines += (f"// readout: {readout}" for readout in circuit.readouts)
    return "\n".join(lines) + "\n"


def _amplitude_gates(circuit: Circuit, bound: Mapping[str, float]) -> Sequence[Gate]:
    if not circuit.amplitude_qubits:
        return ()
    if circuit.input_names[0] not in bound:
        raise InputError(
            "The gates that load amplitudes depend on the row. Pass one row of inputs."
        )
    row = [bound[name] for name in circuit.input_names]
    check_amplitudes(row)
    largest = max(map(abs, row))
    amplitudes = [Constant(value / largest) for value in row]
    return state_preparation(amplitudes, circuit.amplitude_qubits).gates


def _in_library(gates: Iterable[Gate], version: int) -> tuple[list[Gate], Angle]:
    """The same gates in those that the version has, and the global phase that this leaves out."""
    written = []
    phases = []
    for gate in gates:
        if gate.name in _SPELLINGS[version]:
            written.append(gate)
        elif gate.name in ("sx", "sxdg"):
            written += (Gate(name, gate.qubits) for name in ("h", gate.name.replace("x", ""), "h"))
        elif gate.name == "swap":
            orders = (gate.qubits, gate.qubits[::-1], gate.qubits)
            written += (Gate("cnot", qubits) for qubits in orders)
        else:
            phases.append(as_angle(gate.kind.phase(*gate.angles)))
            for string, angle in rotations_of(gate):
                written += _rotation(string, angle)
    return written, total(phases)


def _rotation(string: Letters, angle: Angle) -> Iterator[Gate]:
    """Gather a Pauli string's parity on its last qubit, turn that, and undo the gathering."""
    last, letter = string[-1]
    if len(string) == 1:
        yield Gate("r" + letter.lower(), (last,), (angle,))
        return
    gather = [Gate(name, (qubit,)) for qubit, letter in string for name in _TURNS_TO_Z[letter]]
    gather += (Gate("cnot", pair) for pair in pairwise(qubit for qubit, _ in string))
    yield from gather
    yield Gate("rz", (last,), (angle,))
    yield from (gate.inverse() for gate in reversed(gather))


def _identifiers(names: Sequence[str]) -> dict[str, str]:
    keywords = require("openqasm3.parser", "qiskit").qasm3Lexer.literalNames if names else []
    taken = {keyword.strip("'") for keyword in keywords}
    taken.update(_RESERVED.split(), (kind.qiskit for kind in GATES.values()))
    identifiers = {}
    for name in names:
        identifier = "_".join(re.findall(r"\w+", name))
        if not identifier[:1].isalpha():
            identifier = "_" + identifier
        while identifier in taken:
            identifier += "_"
        taken.add(identifier)
        identifiers[name] = identifier
    return identifiers


def _expression(angle: Angle, bound: Mapping[str, float], identifiers: Mapping[str, str]) -> str:
    if all(symbol.name in bound for symbol in angle.symbols):
        return _number(Constant(float(angle.evaluate(bound))).value)
    texts: dict[int, str] = {}
    written = 0
    for node in walk([angle]):
        if isinstance(node, Call):
            form = _FORMS.get(node.function, node.function + "({})")
            texts[id(node)] = form.format(*(texts[id(argument)] for argument in node.arguments))
        elif isinstance(node, Constant) or node.name in bound:
            value = node.value if isinstance(node, Constant) else bound[node.name]
            texts[id(node)] = f"({_number(value)})" if value < 0 else _number(value)
        else:
            texts[id(node)] = identifiers[node.name]
        written += len(texts[id(node)])
        if written > _MAX_WRITTEN:
            raise TooLargeError(
                "An angle's formula is too long to write out. Pass the weights and a row of inputs."
            )
    return texts[id(angle)]


def _number(value: float) -> str:
    """Version 2's grammar wants a decimal point, even before an exponent."""
    text = repr(float(value))
    return text if "." in text else text.replace("e", ".0e")
