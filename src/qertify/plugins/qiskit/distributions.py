"""The distribution of a circuit's classical registers, and its derivatives."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.limits import check_memory
from qertify.circuits import Probability
from qertify.engines.parities import from_parities, parities_of
from qertify.engines.routine import Routine
from qertify.engines.tangents import Tangents, tangent_bytes
from qertify.plugins.qiskit.reading import reading_of
from qertify.plugins.qiskit.results import Bits, numbers_shown
from qertify.plugins.qiskit.translation import Translation, translation_of

FEWER = "Ask for fewer at a time."
_NUMBERS_AT_ONCE = 2**21
_MOST_QUBITS_FOR_ADJOINT = 6
"""The adjoint method takes a pass for each outcome, and the other a state for each rotation."""
_BYTES_IN_A_DICT = 100
"""For each entry, with its float."""


class Measured:
    """A circuit with its classical registers."""

    def __init__(self, circuit: Any) -> None:
        self.reading = reading_of(circuit)
        self.translation: Translation = translation_of(self.reading, is_sampled=True)
        index_of = {clbit: index for index, clbit in enumerate(circuit.clbits)}
        self.registers: dict[str, Bits] = {
            register.name: tuple([self.translation.bit_of.get(index_of[bit]) for bit in register])
            for register in circuit.cregs
        }

    def probabilities(self, points: FloatArray, shots: int) -> Iterator[tuple[slice, FloatArray]]:
        """Each outcome's, for as many points at a time as keep the states and shots small."""
        translation = self.translation
        start = translation.start(self.reading, points)
        at_once = max(_NUMBERS_AT_ONCE // max(2**translation.circuit.qubits, shots), 1)
        for first in range(0, len(points), at_once):
            rows = slice(first, first + at_once)
            if translation.circuit.is_noisy:
                parities = _parity_routine(translation).values(points[rows], start)
                yield rows, from_parities(parities[:, 0])
                continue
            states = translation.states(translation.circuit, points[rows], start)
            parts = states.view(np.float64).reshape(len(states), 2**translation.measured, -1)
            yield rows, np.einsum("pok,pok->po", parts, parts)


def distribution_slopes(circuit: Any, values: FloatArray) -> tuple[list[int], Iterable[FloatArray]]:
    """The numbers that can be read, and at each row of values their probabilities' derivatives.

    Those are (weights, numbers), and the weights start with the circuit's parameters.
    """
    measured = Measured(circuit)
    translation = measured.translation
    check_memory(_BYTES_IN_A_DICT * values.size << translation.measured, "The gradients", FEWER)
    points = measured.reading.points(values)
    start = translation.start(measured.reading, points)
    bits = _bits_read(circuit, measured.registers)
    outcomes = _outcomes(translation.measured, bits, circuit.num_qubits)
    is_few = 0 < translation.measured <= _MOST_QUBITS_FOR_ADJOINT
    if is_few or translation.circuit.is_noisy:
        routine = _outcome_routine(translation, tuple(outcomes.values()))
        return list(outcomes), routine.jacobian(points, start)[:, 0].swapaxes(1, 2)
    check_memory(
        2 * tangent_bytes(translation.circuit), "The state's derivatives", "Use fewer qubits."
    )
    return list(outcomes), _by_tangents(translation, points, start, list(outcomes.values()))


def _bits_read(circuit: Any, registers: dict[str, Bits]) -> Bits:
    """The bits that ``SamplerQNN`` reads as a number."""
    bits = registers.get("meas") or tuple(itertools.chain(*registers.values()))
    if circuit.layout is None:
        return bits
    places = circuit.layout.final_index_layout(filter_ancillas=True)
    return tuple(bits[place] if place < len(bits) else None for place in places)


@functools.lru_cache(maxsize=32)
def _outcomes(measured: int, bits: Bits, qubits: int) -> dict[int, tuple[int, ...]]:
    """The outcomes behind each number. ``SamplerQNN`` leaves out numbers from 2^qubits up."""
    outcomes: dict[int, list[int]] = {}
    for outcome, number in enumerate(numbers_shown(2**measured, bits)):
        if number.bit_length() <= qubits:
            outcomes.setdefault(number, []).append(outcome)
    return {number: tuple(own) for number, own in outcomes.items()}


@functools.lru_cache(maxsize=32)
def _outcome_routine(translation: Translation, outcomes: tuple[tuple[int, ...], ...]) -> Routine:
    qubits = tuple(range(translation.measured))
    return translation.routine([Probability(qubits, own) for own in outcomes])


@functools.lru_cache(maxsize=32)
def _parity_routine(translation: Translation) -> Routine:
    return translation.routine(parities_of(translation.measured))


@functools.lru_cache(maxsize=32)
def _tangents(translation: Translation) -> Tangents:
    return Tangents(translation.circuit, translation.states)


def _by_tangents(
    translation: Translation, points: FloatArray, start: FloatArray, outcomes: list[tuple[int, ...]]
) -> Iterator[FloatArray]:
    order = np.concatenate(outcomes)
    firsts = np.cumsum([0, *map(len, outcomes[:-1])])
    for point in points:
        state, tangents = _tangents(translation).at(point, start[0, 0])
        slopes = 2 * (tangents * state.conj()).real
        by_outcome = slopes.reshape(len(point), 2**translation.measured, -1).sum(axis=2)
        yield np.add.reduceat(by_outcome[:, order], firsts, axis=1)
