"""``Translation``: the qertify circuit that serves every ``QuantumCircuit`` of one structure."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit.circuit.library import CXGate

from qertify.base.arrays import ComplexArray, FloatArray
from qertify.circuits import Circuit, PauliSum, Readout
from qertify.engines.planner import check_state_fits
from qertify.engines.plans import Goal
from qertify.engines.routine import Routine, routine_for
from qertify.errors import InputError
from qertify.interop.qiskit_import import Source, import_source
from qertify.interop.qiskit_steps import (
    Step,
    all_steps_of,
    is_amplitude_inputs,
    without_final_measurements,
)
from qertify.plugins.qiskit.reading import Reading


class Translation:
    """Idle qubits are left out, and measured ones come first.

    Attributes:
        circuit: Its weights are a reading's ``points``.
        place: Where each of the source's qubits went.
        measured: How many qubits a sampler reads. Their bits make an *outcome*.
        bit_of: For each classical bit that is written, its position in an outcome.
    """

    def __init__(self, reading: Reading, is_sampled: bool) -> None:
        steps = all_steps_of(reading.template())
        records: dict[int, int] = {}
        if is_sampled:
            steps, records = _with_records(steps, reading.circuit.num_qubits)
        steps = without_final_measurements(steps)
        used = {qubit for step in steps for qubit in step.qubits}
        # Ordered as StatevectorSampler orders them, so that a seed gives the same shots.
        measured = sorted(used.intersection(records.values()))
        order = [*reversed(measured), *sorted(used.difference(measured))]
        self.place = {qubit: place for place, qubit in enumerate(order)}
        self.measured = len(measured)
        self.bit_of = {bit: measured.index(at) for bit, at in records.items() if at in used}
        self.circuit = self._imported(reading, steps, is_sampled)
        self._is_resumed = bool(reading.preparations)
        self._amplitude_columns = _amplitude_columns(steps, reading.parameters)

    def routine(self, readouts: Sequence[Readout]) -> Routine:
        goal = Goal(resumed=self._is_resumed)
        return routine_for(self.circuit.with_readouts(readouts), "auto", goal)

    def states(self, circuit: Circuit, points: FloatArray, start: FloatArray) -> ComplexArray:
        """As an engine's ``state``, for ``self.circuit`` or a rewriting of it."""
        routine = routine_for(circuit, "auto", Goal(state=True, resumed=self._is_resumed))
        return routine.values(points, start).view(np.complex128)

    def moved(self, observable: PauliSum) -> PauliSum:
        """An observable on the source's qubits, as a readout. An idle qubit is in |0>."""
        terms = [
            (coefficient, tuple(pair for pair in string if pair[0] in self.place))
            for coefficient, string in observable.terms
            if all(qubit in self.place or letter == "Z" for qubit, letter in string)
        ]
        return PauliSum(tuple(terms) or ((0.0, ()),)).moved(self.place)

    def start(self, reading: Reading, points: FloatArray) -> FloatArray:
        """A routine's inputs: nothing, or the state that the reading's preparations make.

        Points that give no state to start from are refused.
        """
        for columns in self._amplitude_columns:
            if not points[:, columns].any(axis=1).all():
                raise InputError("Cannot run raw_feature_vector on amplitudes that are all zero.")
        if not self._is_resumed:
            return np.empty((1, 1, 0))
        check_state_fits(self.circuit.qubits)
        amplitudes: Any = np.ones(1)
        indices = np.zeros(1, np.int64)
        for qubits, own in reading.preparations:
            amplitudes = np.kron(own, amplitudes)
            for qubit in qubits:
                bit = 1 << (self.circuit.qubits - 1 - self.place[qubit])
                indices = np.concatenate([indices, indices + bit])
        state = np.zeros((1, 1, 2**self.circuit.qubits), np.complex128)
        state[0, 0, indices] = amplitudes
        return state.view(np.float64)

    def _imported(self, reading: Reading, steps: Iterable[Step], is_sampled: bool) -> Circuit:
        width = max(len(self.place), 1)
        placed = [
            step._replace(qubits=tuple(map(self.place.__getitem__, step.qubits))) for step in steps
        ]
        # The importer simplifies measurements by what is read out, and an observable may have X.
        string = () if is_sampled else tuple((qubit, "X") for qubit in range(width))
        return import_source(
            Source(width, placed, reading.weight_names),
            inputs=(),
            readouts=PauliSum(((1.0, string),)),
            train_angles=False,
            is_checked=reading.has_whole_operations,
        )


@functools.lru_cache(maxsize=128)
def translation_of(reading: Reading, is_sampled: bool) -> Translation:
    return Translation(reading, is_sampled)


def _with_records(steps: Sequence[Step], qubits: int) -> tuple[list[Step], dict[int, int]]:
    """Steps after which a qubit holds each classical bit's last value, and those qubits.

    A measured qubit that is used again is first copied to a new one.
    """
    last_use: dict[int, int] = {}
    last_write: dict[int, int] = {}
    for position, step in enumerate(steps):
        if step.operation.name == "measure":
            last_write[step.clbits[0]] = position
        else:
            last_use.update(dict.fromkeys(step.qubits, position))
    rewritten: list[Step] = []
    records: dict[int, int] = {}
    copy_of: dict[int, int] = {}
    for position, step in enumerate(steps):
        name = step.operation.name
        copies = [copy_of.pop(qubit) for qubit in step.qubits if qubit in copy_of]
        if name == "reset" and copies:  # spares the importer a second copy
            step = step._replace(operation=CXGate(), qubits=(*copies, *step.qubits))
        elif name == "measure" and last_write[step.clbits[0]] == position:
            (qubit,), (clbit,) = step.qubits, step.clbits
            if last_use.get(qubit, -1) > position:
                copy_of[qubit] = qubits + clbit
                rewritten.append(Step(CXGate(), (qubit, copy_of[qubit]), origin=step.origin))
                step = step._replace(qubits=(copy_of[qubit],))
            records[clbit] = step.qubits[0]
        rewritten.append(step)
    return rewritten, records


def _amplitude_columns(steps: Iterable[Step], parameters: Sequence[str]) -> list[list[int]]:
    """For each ``raw_feature_vector``, the parameters that are its amplitudes."""
    column_of = {name: column for column, name in enumerate(parameters)}
    loaded = (step.operation.params for step in steps if is_amplitude_inputs(step.operation))
    names = [list(map(str, amplitudes)) for amplitudes in loaded]
    return [[column_of[name] for name in own] for own in names if column_of.keys() >= set(own)]
