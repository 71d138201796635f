"""``Tangents``: the derivatives of a whole state by each weight."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from qertify.base.arrays import ComplexArray, FloatArray
from qertify.circuits import Circuit, Weight
from qertify.circuits.angles import ZERO
from qertify.circuits.derivatives import derivative
from qertify.engines.slots import slot_names, with_slots

States = Callable[[Circuit, FloatArray, FloatArray], ComplexArray]
"""An engine's ``state``, or the like."""

_AMPLITUDES_AT_ONCE = 2**22


class Tangents:
    """Adding pi to a Pauli rotation's angle gives twice the state's derivative by that angle.

    So each rotation costs one state. The global phase is left out: no probability or distance
    between states depends on it.
    """

    def __init__(self, circuit: Circuit, states: States) -> None:
        gates, self._angles = with_slots(circuit.gates)
        amplitudes = range(circuit.n_inputs if circuit.amplitude_qubits else 0)
        self._slotted = dataclasses.replace(
            circuit,
            gates=tuple(gates),
            weight_names=slot_names(len(self._angles)),
            input_names=tuple(f"amplitude_{position}" for position in amplitudes),
            weight_centres=(),
            phase=ZERO,
        )
        column_of = {name: column for column, name in enumerate(circuit.weight_names)}
        self._chain = [
            (slot, column_of[symbol.name], derivative(angle, symbol))
            for slot, angle in enumerate(self._angles)
            for symbol in angle.symbols
            if isinstance(symbol, Weight)
        ]
        self._circuit = circuit
        self._states = states

    def at(self, weights: FloatArray, row: FloatArray) -> tuple[ComplexArray, ComplexArray]:
        """The state and its derivatives. A state to resume from follows the inputs in ``row``."""
        circuit = self._circuit
        named = circuit.by_name([*weights, *row[: circuit.n_inputs]])
        slots = np.array([[angle.evaluate(named) for angle in self._angles]])
        start = row[None, None, circuit.n_inputs - self._slotted.n_inputs :]
        state = self._states(self._slotted, slots, start)[0, 0]
        tangents = np.zeros((len(weights), len(state)), np.complex128)
        at_once = max(_AMPLITUDES_AT_ONCE // max(len(state), slots.size), 1)
        for first in range(0, len(self._chain), at_once):
            links = self._chain[first : first + at_once]
            moved, places = np.unique([slot for slot, _, _ in links], return_inverse=True)
            steps = math.pi * np.equal.outer(moved, range(slots.size))
            shifted = self._states(self._slotted, slots + steps, start)[:, 0]
            for place, (_, column, slope) in zip(places, links, strict=True):
                tangents[column] += slope.evaluate(named) / 2 * shifted[place]
        return state, tangents


def tangent_bytes(circuit: Circuit) -> int:
    """The memory that the derivatives at one point hold."""
    return 16 * (circuit.n_weights + 4) << circuit.qubits
