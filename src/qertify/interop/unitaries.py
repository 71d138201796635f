"""``Unitary``: what one operation of any framework becomes, and what modifiers do to it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qertify.circuits import Angle, Constant, Gate, Probability, as_angle
from qertify.circuits.angles import ZERO
from qertify.circuits.gates import pauli_rotation
from qertify.interop.refusals import check_operations

Letters = Sequence[tuple[int, str]]
_WITH_ONE_CONTROL = {
    "x": "cnot",
    "y": "cy",
    "z": "cz",
    "cnot": "toffoli",
    "rx": "crx",
    "ry": "cry",
    "rz": "crz",
    "phase": "cphase",
}
_MOST_CONTROLS_EXPANDED = 5
_TINY = 1e-30


class Unitary(NamedTuple):
    """Gates in order, times exp(i phase)."""

    gates: tuple[Gate, ...] = ()
    phase: Angle = ZERO

    def inverse(self) -> Unitary:
        return Unitary(tuple(gate.inverse() for gate in reversed(self.gates)), -self.phase)

    def repeated(self, times: int) -> Unitary:
        check_operations(len(self.gates) * abs(times))
        once = self if times >= 0 else self.inverse()
        return Unitary(once.gates * abs(times), once.phase * abs(times))

    def controlled(self, condition: Probability) -> Unitary:
        """The same, acting only where other qubits hold one of the condition's outcomes."""
        controlled_gates = in_turn(_controlled_gate(gate, condition) for gate in self.gates)
        return in_turn([controlled_gates, _controlled_rotation((), -2 * self.phase, condition)])


def in_turn(unitaries: Iterable[Unitary]) -> Unitary:
    """The first unitary, then the second, and so on."""
    gates: list[Gate] = []
    phases = []
    for unitary in unitaries:
        gates += unitary.gates
        phases.append(unitary.phase)
        check_operations(len(gates))
    return Unitary(tuple(gates), total(phases))


def total(angles: Iterable[Angle]) -> Angle:
    """The sum, taken in pairs so that the expression stays shallow."""
    terms = [angle for angle in angles if angle != ZERO] or [ZERO]
    while len(terms) > 1:
        terms = [sum(terms[start : start + 2], ZERO) for start in range(0, len(terms), 2)]
    return terms[0]


def bits_are(qubits: Sequence[int], values: Iterable[object]) -> Probability:
    """The condition that each qubit holds its value."""
    outcome = int("".join("1" if value else "0" for value in values), 2)
    return Probability(tuple(qubits), (outcome,))


def rotation(string: Letters, angle: Angle) -> Unitary:
    """exp(-i angle P / 2), which for the identity is a global phase."""
    if all(letter == "I" for _, letter in string):
        return Unitary(phase=-angle / 2)
    return Unitary((pauli_rotation(string, angle),))


def bit_flips(bits: Sequence[Angle], qubits: Sequence[int]) -> Unitary:
    """X to the power of each bit, so that all bit strings share one circuit."""
    turns = [math.pi * bit for bit in bits]
    gates = [Gate("rx", (qubit,), (turn,)) for qubit, turn in zip(qubits, turns, strict=True)]
    return Unitary(tuple(gates), total(turns) / 2)


def rotations_of(gate: Gate) -> Iterator[tuple[Letters, Angle]]:
    """The Pauli rotations whose product, with ``gate.kind.phase``, is the gate."""
    for letters, angle in gate.kind.factors(*gate.angles):
        pairs = zip(gate.qubits, letters, strict=True)
        yield [(qubit, letter) for qubit, letter in pairs if letter != "I"], as_angle(angle)


def _controlled_gate(gate: Gate, condition: Probability) -> Unitary:
    name: str | None = gate.name
    for _ in condition.qubits:
        name = _WITH_ONE_CONTROL.get(name or "")
    if name and condition.outcomes == (2 ** len(condition.qubits) - 1,):
        return Unitary((Gate(name, condition.qubits + gate.qubits, gate.angles),))
    phase = as_angle(gate.kind.phase(*gate.angles))
    factors = [*rotations_of(gate), ((), -2 * phase)]
    return in_turn(_controlled_rotation(string, angle, condition) for string, angle in factors)


def _controlled_rotation(string: Letters, angle: Angle, condition: Probability) -> Unitary:
    """A rotation under a projector is one rotation for each of the projector's Z strings."""
    if angle == ZERO:
        return Unitary()
    if len(condition.outcomes) == 1 and len(condition.qubits) > _MOST_CONTROLS_EXPANDED:
        return _under_many_controls(string, angle, condition)
    if len(string) == len(condition.qubits) == 1 and condition.outcomes == (1,):
        return _controlled_gate(pauli_rotation(string, angle), condition)
    return in_turn(
        rotation(sorted([*string, *controls]), coefficient * angle)
        for coefficient, controls in condition.as_pauli_sum().terms
    )


def _under_many_controls(string: Letters, angle: Angle, condition: Probability) -> Unitary:
    """Halve the controls, so that the number of gates grows as a power of theirs.

    Each half turns the rotation's axis round. Four quarter rotations of alternating sign then add
    up if both halves hold, and cancel otherwise.
    """
    qubits = condition.qubits
    values = [bit == "1" for bit in f"{condition.outcomes[0]:0{len(qubits)}b}"]
    if not string:
        # A phase where the last control holds is half a phase and half a rotation about Z.
        rest = bits_are(qubits[:-1], values[:-1])
        about_z = -angle / 2 if values[-1] else angle / 2
        turn = _controlled_rotation([(qubits[-1], "Z")], about_z, rest)
        return in_turn([turn, _controlled_rotation((), angle / 2, rest)])
    target, letter = string[0]
    other_axis = [(target, "Z" if letter == "X" else "X")]
    half = len(qubits) // 2
    first, second = (
        _controlled_rotation(other_axis, Constant(math.pi), bits_are(qubits[part], values[part]))
        for part in (slice(half), slice(half, None))
    )
    forth, back = rotation(string, angle / 4), rotation(string, -angle / 4)
    return in_turn([forth, first, back, second, forth, first.inverse(), back, second.inverse()])


def state_preparation(amplitudes: Sequence[Angle], qubits: Sequence[int]) -> Unitary:
    """Take the qubits, most significant first, from |0...0> to real amplitudes, normalised.

    This is the tree of rotations in "Transformation of quantum states using uniformly controlled
    rotations" (Möttönen et al.).
    """
    check_operations(2 ** (len(qubits) + 1))
    lengths = [*amplitudes, *[ZERO] * (2 ** len(qubits) - len(amplitudes))]
    levels = []
    for depth in reversed(range(len(qubits))):
        pairs = [_polar(*lengths[start : start + 2]) for start in range(0, len(lengths), 2)]
        lengths = [length for length, _ in pairs]
        turns = [2 * direction for _, direction in pairs]
        levels.append(_multiplexed_ry(turns, qubits[:depth], qubits[depth]))
    return in_turn(reversed(levels))


def _polar(x: Angle, y: Angle) -> tuple[Angle, Angle]:
    """The length and direction of a point.

    The half-angle formula fails on one ray. Turned by a radian, that is a ray on which no data lie.
    """
    length = (x * x + y * y + _TINY).sqrt()
    along = math.cos(1) * x + math.sin(1) * y
    across = math.cos(1) * y - math.sin(1) * x
    return length, 1 + 2 * (across / (length + along)).arctan()


def _multiplexed_ry(turns: Sequence[Angle], controls: Sequence[int], target: int) -> Unitary:
    """RY by ``turns[k]`` where the controls spell k."""
    if not controls:
        return rotation([(target, "Y")], turns[0])
    pairs = list(zip(turns, turns[len(turns) // 2 :], strict=False))
    shared = _multiplexed_ry([(low + high) / 2 for low, high in pairs], controls[1:], target)
    opposed = _multiplexed_ry([(low - high) / 2 for low, high in pairs], controls[1:], target)
    flip = Unitary((Gate("cnot", (controls[0], target)),))
    return in_turn([shared, flip, opposed, flip])
