"""Running a stretch of gates on the arrays of whichever framework the tape holds."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qertify.autodiff import CircuitFunction, Framework, framework_of, function_of
from qertify.autodiff.frameworks import NUMPY, Array, framework_of_type
from qertify.circuits import Angle, Channel, Circuit, Gate, Input, Weight, as_angle, parse_readouts
from qertify.engines import find_engine
from qertify.engines.plans import Goal
from qertify.interop.unitaries import total
from qertify.plugins.pennylane.observables import Measured
from qertify.plugins.pennylane.operations import Argument, Stretch, Translation


class Rows(NamedTuple):
    """Results as (batch, width), with a batch of one where the tape has none."""

    array: Array
    is_batched: bool

    @property
    def as_on_tape(self) -> Array:
        """With a batch axis only if the tape has one."""
        return self.array if self.is_batched else self.array[0]


class _Groups(NamedTuple):
    """The positions of a stretch's arrays, by kind, since each call into a framework is slow."""

    traced_numbers: list[int]
    traced_arrays: list[int]
    plain_numbers: list[int]
    plain_arrays: list[int]
    batched: list[int]


class _Program(NamedTuple):
    """A stretch's circuit. Batched arrays are its inputs, and the others its weights."""

    function: CircuitFunction
    batch: int | None
    groups: _Groups


def run_stretch(
    stretch: Stretch, wires: tuple[Any, ...], start: Rows | None, measured: Sequence[Measured] = ()
) -> Rows:
    """The values of the readouts or, if none are given, the state."""
    if start is not None and not stretch.translations and not measured:
        return start
    arrays = stretch.arrays
    is_traced = tuple([framework_of_type(type(array)) is not NUMPY for array in arrays])  # type: ignore[arg-type]
    translations = tuple(stretch.translations)
    resumed = start is not None
    function, batch, groups = _program(translations, is_traced, wires, tuple(measured), resumed)
    framework = framework_of(*itertools.compress(arrays, is_traced), start and start.array)

    weights = _weights(framework, groups, arrays)
    columns = [framework.widest(arrays[k]).reshape(batch, -1) for k in groups.batched]
    if start is not None:
        columns.append(framework.as_pairs(start.array))
    inputs = _joined(framework, columns)
    found = framework.apply(function, weights[None], inputs[None])[0]
    is_batched = batch is not None or (start is not None and start.is_batched)
    return Rows(found if measured else framework.as_complex(found), is_batched)


def _weights(framework: Framework, groups: _Groups, arrays: list[Any]) -> Array:
    parts = [framework.widest(arrays[k]).reshape(-1) for k in groups.traced_arrays]
    if groups.traced_numbers:
        numbers = framework.vector([arrays[k] for k in groups.traced_numbers])
        parts.insert(0, framework.widest(numbers))
    if groups.plain_numbers or groups.plain_arrays or not parts:
        plain = [np.array([arrays[k] for k in groups.plain_numbers])]
        plain += [np.asarray(arrays[k]).ravel() for k in groups.plain_arrays]
        parts.append(framework.widest(np.concatenate(plain)))
    return parts[0] if len(parts) == 1 else framework.xp.concatenate(parts)


def _joined(framework: Framework, columns: list[Array]) -> Array:
    if len(columns) < 2:
        return columns[0] if columns else framework.widest(np.empty((1, 0)))
    batch = max(part.shape[0] for part in columns)
    parts = [framework.broadcast(part, (batch, part.shape[1])) for part in columns]
    return framework.xp.concatenate(parts, 1)


@functools.lru_cache(maxsize=256)
def _program(
    translations: tuple[Translation, ...],
    is_traced: tuple[bool, ...],
    wires: tuple[Any, ...],
    measured: tuple[Measured, ...],
    resumed: bool,
) -> _Program:
    arguments = [argument for one in translations for argument in one.arguments]
    batches = {argument.batch for argument in arguments if argument.batch is not None}
    if len(batches) > 1:
        raise ValueError(f"The operations' batch sizes do not match: they include {batches}.")
    groups = _grouped(arguments, is_traced)
    order = list(itertools.chain.from_iterable(groups))
    circuit = _circuit(translations, arguments, order, wires, measured)
    function = function_of(circuit, find_engine("auto"), Goal(state=not measured, resumed=resumed))
    return _Program(function, max(batches, default=None), groups)


def _grouped(arguments: Sequence[Argument], is_traced: Sequence[bool]) -> _Groups:
    groups = _Groups([], [], [], [], [])
    for position, argument in enumerate(arguments):
        if argument.batch is not None:
            group = groups.batched
        elif is_traced[position]:
            group = groups.traced_arrays if argument.shape else groups.traced_numbers
        else:
            group = groups.plain_arrays if argument.shape else groups.plain_numbers
        group.append(position)
    return groups


def _circuit(
    translations: Sequence[Translation],
    arguments: Sequence[Argument],
    order: Sequence[int],
    wires: Sequence[Any],
    measured: Sequence[Measured],
) -> Circuit:
    symbols = [
        [(Weight if one.batch is None else Input)(f"{position}:{k}") for k in range(one.size)]
        for position, one in enumerate(arguments)
    ]
    qubit_of = {wire: qubit for qubit, wire in enumerate(wires)}
    gates: list[Gate | Channel] = []
    phases: list[Angle] = []
    unused = iter(symbols)
    for translation in translations:
        own = itertools.chain.from_iterable(itertools.islice(unused, len(translation.arguments)))
        named = {str(k): symbol for k, symbol in enumerate(own)}
        place = [qubit_of[wire] for wire in translation.wires]
        for gate in translation.unitary.gates:
            angles = tuple(as_angle(angle.evaluate(named)) for angle in gate.angles)
            gates.append(dataclasses.replace(gate.moved(place), angles=angles))
        gates += [channel.moved(place) for channel in translation.channels]
        phases.append(as_angle(translation.unitary.phase.evaluate(named)))
    readouts = tuple(
        readout.moved([qubit_of[wire] for wire in one.wires])
        for one in measured
        for readout in one.readouts
    )
    ordered = [symbol for position in order for symbol in symbols[position]]
    return Circuit(
        qubits=len(wires),
        gates=tuple(gates),
        readouts=readouts or parse_readouts("Z0"),
        weight_names=tuple(symbol.name for symbol in ordered if isinstance(symbol, Weight)),
        input_names=tuple(symbol.name for symbol in ordered if isinstance(symbol, Input)),
        phase=total(phases),
    )
