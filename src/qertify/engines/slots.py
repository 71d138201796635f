"""A circuit as a device runs it: fixed gates, and Pauli rotations whose angles are slots to fill.

With a slot for every rotation, one transpiled circuit serves all weights and rows, and the two-term
shift rule is exact for each slot. Shared weights, expressions and controlled rotations are then a
matter of the chain rule.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.circuits import (
    Angle,
    Channel,
    Circuit,
    Gate,
    Readout,
    Weight,
    as_angle,
    light_cone,
)
from qertify.circuits.angles import symbols_of
from qertify.circuits.derivatives import derivative
from qertify.circuits.gates import pauli_rotation
from qertify.errors import InputError, TooLargeError

MAX_AMPLITUDE_QUBITS = 10
DEAD_WEIGHT = 0.5
"""Noise could let a dead weight show. Held at this, it stays dead on every backend."""


@dataclass(frozen=True)
class Slots:
    """The light cone of ``source``. A *point* is its weights followed by one row of its inputs."""

    source: Circuit
    circuit: Circuit
    """Its weights are the slots: first those that load amplitudes, then one for each of ``angles``.
    """
    angles: tuple[Angle, ...]

    @property
    def first_angle(self) -> int:
        return self.circuit.n_weights - len(self.angles)

    def values(self, points: FloatArray) -> FloatArray:
        """What fills the slots, as (points, slots)."""
        angles = angle_values(self.source, self.angles, self._held(points))
        return np.hstack([self.loading(points[:, self.source.n_weights :]), angles])

    def loading(self, rows: FloatArray) -> FloatArray:
        """The slots that load ``rows`` as amplitudes."""
        if not self.first_angle:
            return np.empty((len(rows), 0))
        if not rows.any(axis=1).all():
            raise InputError(
                "A row of inputs is all zero, so it is not the amplitudes of any state. Leave it"
                " out."
            )
        return _loading_angles(np.pad(rows, [(0, 0), (0, self.first_angle + 1 - rows.shape[1])]))

    def slopes(self, points: FloatArray, columns: int) -> Iterator[tuple[int, int, FloatArray]]:
        """Yield (slot, column, d slot / d column at each point), for live columns up to there."""
        named = self.source.by_name(self._held(points).T)
        column_of = {
            name: column
            for column, name in enumerate(named)
            if column < columns and self._is_live[column]
        }
        for slot, angle in enumerate(self.angles, self.first_angle):
            for symbol in angle.symbols:
                if symbol.name in column_of:
                    slope = derivative(angle, symbol).evaluate(named)
                    yield slot, column_of[symbol.name], np.broadcast_to(slope, len(points))

    def _held(self, points: FloatArray) -> FloatArray:
        return np.where(self._is_live, points, DEAD_WEIGHT)

    @functools.cached_property
    def _is_live(self) -> list[bool]:
        live = set(light_cone(self.source).weights)
        weights = [weight in live for weight in range(self.source.n_weights)]
        return weights + [True] * self.source.n_inputs


def points_of(weights: FloatArray, inputs: FloatArray) -> FloatArray:
    """Each draw of weights beside each of its rows: (draws * batch, weights + inputs)."""
    rows = np.concatenate(np.broadcast_to(inputs, (len(weights), *inputs.shape[1:])))
    return np.hstack([np.repeat(weights, inputs.shape[1], axis=0), rows])


def angle_values(circuit: Circuit, angles: Sequence[Angle], points: FloatArray) -> FloatArray:
    """Some of the circuit's angles at each point, as (points, angles)."""
    named, values = circuit.by_name(points.T), np.empty((len(points), len(angles)))
    with np.errstate(all="ignore"):
        for column, angle in enumerate(angles):
            values[:, column] = angle.evaluate(named)
    if not np.isfinite(values).all():
        angle = angles[np.argwhere(~np.isfinite(values))[0, 1]]
        raise InputError(
            f"The angle {angle} is not finite for some row. Scale the inputs into the range that it"
            " accepts."
        )
    return values


def with_slots(
    gates: Iterable[Gate | Channel], first: int = 0
) -> tuple[list[Gate | Channel], list[Angle]]:
    """Give each rotation that has a weight or an input a slot, and list the slots' angles."""
    slotted, angles = [], []
    for gate in gates:
        if isinstance(gate, Channel) or not symbols_of(gate.angles):
            slotted.append(gate)
            continue
        for letters, value in gate.kind.factors(*gate.angles):
            angle = as_angle(value)
            if angle.symbols:
                angles.append(angle)
                angle = _slot(first + len(angles) - 1)
            slotted.append(pauli_rotation(zip(gate.qubits, letters, strict=True), angle))
    return slotted, angles


def slot_names(count: int) -> tuple[str, ...]:
    return tuple(_slot(number).name for number in range(count))


@functools.lru_cache(maxsize=32)
def slots_of(source: Circuit) -> Slots:
    """Cut the circuit to its light cone, number its qubits from 0, and give it slots."""
    first = 2 ** len(source.amplitude_qubits) - 1
    loading = list(_loading_gates(source.amplitude_qubits))
    slotted, angles = with_slots((source.gates[k] for k in light_cone(source).gates), first)
    gates = [*loading, *slotted]
    parts: list[Gate | Channel | Readout] = [*gates, *source.readouts]
    used = sorted({qubit for part in parts for qubit in part.qubits})
    place = {qubit: new for new, qubit in enumerate(used)}
    circuit = Circuit(
        qubits=max(len(used), 1),
        gates=tuple(gate.moved(place) for gate in gates),
        readouts=tuple(readout.moved(place) for readout in source.readouts),
        weight_names=slot_names(first + len(angles)),
    )
    return Slots(source, circuit, tuple(angles))


def _slot(number: int) -> Weight:
    return Weight(f"slot_{number}")


def _loading_gates(qubits: Sequence[int]) -> Iterator[Gate]:
    """An RY on each qubit for every setting of those before it, between Gray-coded CNOTs."""
    if len(qubits) > MAX_AMPLITUDE_QUBITS:
        raise TooLargeError(
            f"Gates load amplitudes on at most {MAX_AMPLITUDE_QUBITS} qubits, not {len(qubits)}."
        )
    for level, qubit in enumerate(qubits):
        code = _gray_code(level)
        for step, (word, following) in enumerate(zip(code, code[1:] + code[:1], strict=True)):
            yield Gate("ry", (qubit,), (_slot(2**level - 1 + step),))
            if level:
                yield Gate("cnot", (qubits[level - (word ^ following).bit_length()], qubit))


def _loading_angles(amplitudes: FloatArray) -> FloatArray:
    """Each RY splits a branch's norm between its two halves. The last level also sets the signs."""
    levels = []
    for level in reversed(range(amplitudes.shape[1].bit_length() - 1)):
        low, high = amplitudes[:, ::2], amplitudes[:, 1::2]
        parities = np.bitwise_count(np.arange(2**level)[:, None] & _gray_code(level)) % 2
        levels.append(2 * np.arctan2(high, low) @ (1.0 - 2 * parities) / 2**level)
        amplitudes = np.hypot(low, high)
    return np.hstack(levels[::-1])


def _gray_code(bits: int) -> list[int]:
    return [number ^ number >> 1 for number in range(2**bits)]
