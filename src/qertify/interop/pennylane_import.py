"""``from_pennylane``."""

import contextlib
import functools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from qertify.base.imports import require
from qertify.circuits import Angle, Channel, Circuit, Input, Probability, Readout, Weight
from qertify.circuits.angles import ZERO, symbols_of
from qertify.circuits.channels import READOUT_ERROR
from qertify.circuits.names import leaves
from qertify.errors import InputError
from qertify.interop.assembly import Assembly, outcomes_where
from qertify.interop.checking import (
    MAX_OPERATION_QUBITS,
    Point,
    Translation,
    can_check,
    can_simulate,
    check_operation,
    check_readouts,
    check_same,
    evaluate,
    fresh_points,
    warn_unchecked,
)
from qertify.interop.pennylane_channels import channels_of_operation, is_channel
from qertify.interop.pennylane_gates import WITHOUT_EFFECT, PennyLaneTranslator, traced_amplitudes
from qertify.interop.pennylane_readouts import readouts_of
from qertify.interop.pennylane_source import Arguments, QuantumFunction, evolve
from qertify.interop.pennylane_tracing import Traced, traced
from qertify.interop.refusals import located, unsupported

_ADVICE = "The function must apply the same gates at every call, with angles that are arithmetic."
_TRACING_ADVICE = (
    "Give the examples as arrays of the right shapes, and compute angles with NumPy's functions."
)
_NONE: Arguments = {}


def from_pennylane(
    qnode: Any, weights: Arguments = _NONE, inputs: Arguments = _NONE, static: Arguments = _NONE
) -> Circuit:
    """Import a QNode or a quantum function, and check the import against PennyLane's own.

    Each of the three dicts is keyed by the names of the function's arguments. The QNode's own
    device is never run, and its shots are ignored. Its ``readout_prob`` and any channels are kept.

    An angle may use arithmetic, ``abs``, and ``sin cos tan arcsin arccos arctan tanh exp log sqrt``
    from NumPy, ``qml.math``, JAX, Torch or ``math``. Methods that only tensors have, such as
    ``.view``, cannot be followed. ``BasisEmbedding`` becomes RX(pi x), which is the same on bits,
    so fit it with ``preprocess=False``. Wires that are all whole numbers keep their numbers, and
    other names are numbered in the device's order and kept in ``wire_labels``.

    Args:
        qnode: Must return ``expval`` or ``probs`` of up to 12 wires, one or several. A matrix
            observable has at most 6 wires. Its transforms are applied. A ``TorchLayer`` brings its
            own ``weights``.
        weights: An example of each trained argument: a number, an array, or dicts and lists of
            those. It gives the shapes, and the values near which training starts.
            ``shaped_weights`` gives trained weights back so.
        inputs: An example of each argument that one row of data supplies.
        static: The other arguments, which are passed as they are.

    Returns:
        The same circuit, global phase included, with a readout for each result.

    Example:
        >>> import pennylane as qml
        >>> import qertify as qt
        >>> def function(w, x):
        ...     qml.RY(w[0] * x + w[1], wires=0)
        ...     return qml.expval(qml.Z(0))
        >>> qt.from_pennylane(function, weights={"w": [1.0, 0.0]}, inputs={"x": 0.0}).weight_names
        ('w[0]', 'w[1]')
    """
    if hasattr(qnode, "qnode_weights"):
        weights = weights or qnode.qnode_weights
        qnode = qnode.qnode
    source = QuantumFunction(qnode, [weights, inputs], static)
    starts = dict(leaf for name, example in weights.items() for leaf in leaves(name, example))
    input_names = [leaf for name, example in inputs.items() for leaf, _ in leaves(name, example)]
    symbols: dict[str, Angle] = {name: Weight(name) for name in starts}
    symbols |= {name: Input(name) for name in input_names}
    with located("the function", _TRACING_ADVICE):
        tape = source.traced_tape(traced(symbols))
    importer = _Importer(source, tape, input_names)
    circuit = importer.circuit(starts)
    importer.check(circuit)
    if not source.readout_error:
        return circuit
    return importer.with_readout_errors(starts)


def _numbered(wires: Sequence[Any]) -> tuple[dict[Any, int], list[str | int]]:
    """The qubit of each wire, and the qubits' labels. Whole numbers stay, and need no labels."""
    if all(isinstance(wire, numbers.Integral) and int(wire) >= 0 for wire in wires):
        return {wire: int(wire) for wire in wires}, []
    labels = [wire if isinstance(wire, int) else str(wire) for wire in wires]
    return {wire: place for place, wire in enumerate(wires)}, labels


class _Importer:
    """Translates a tape's operations, and keeps what each became for the check."""

    def __init__(self, source: QuantumFunction, tape: Any, inputs: list[str]) -> None:
        self._qml = require("pennylane", "pennylane")
        self._source = source
        self._tape = tape
        self._inputs = inputs
        self._wires = source.wires(tape)
        self._qubit_of, self._labels = _numbered(self._wires)
        self._translator = PennyLaneTranslator(self._qubit_of)
        self._assembly = Assembly(max(self._qubit_of.values(), default=-1) + 1)
        self._spare_of_measurement: dict[Any, int] = {}
        self._readouts: list[Readout] = []
        self._loads: list[list[Angle]] = []
        self._steps = list(self._narrowed(tape))
        self._translations: list[Translation | None] = []

    def circuit(self, starts: Mapping[str, float]) -> Circuit:
        for position, operation in self._steps:
            with _at(position, operation):
                self._translations.append(self._add(operation))
        for position, measurement in enumerate(self._tape.measurements):
            with located(f"measurement {position}, {str(measurement)[:60]}", _TRACING_ADVICE):
                self._readouts += readouts_of(measurement, self._qubit_of, self._wires)
        return self._assembly.build(self._readouts, starts, self._inputs, self._labels)

    def with_readout_errors(self, starts: Mapping[str, float]) -> Circuit:
        """The circuit, with the device's chance of misreading each wire."""
        chances = (float(self._source.readout_error),) * 2
        qubits = self._qubit_of.values()
        self._assembly.extend([Channel(READOUT_ERROR, (qubit,), chances) for qubit in qubits])
        return self._assembly.build(self._readouts, starts, self._inputs, self._labels)

    def check(self, circuit: Circuit) -> None:
        """Run the function again on numbers. PennyLane simulates each step, and then the whole."""
        reads_all = any(not measurement.wires for measurement in self._tape.measurements)
        wires = self._wires if reads_all else self._tape.wires.tolist()
        is_narrow = can_simulate(circuit, len(wires) + self._assembly.spares)
        unapplied = ", ".join(self._source.unapplied_transforms)
        refusal = unsupported(
            f"The transform {unapplied}, which needs numbers or works on the results,",
            "import the QNode without it.",
        )
        if unapplied and not is_narrow:
            raise refusal
        for point in fresh_points(circuit, self._translator.bits):
            self._normalise_amplitudes(point)
            with located("the function", _ADVICE):
                tape = self._source.tape(point)
            self._check_steps(tape, point)
            if is_narrow:
                with located("the QNode, which PennyLane's simulator must be able to run", _ADVICE):
                    theirs = self._source.simulate(tape, wires)
                check_readouts(circuit, point, theirs, str(refusal) if unapplied else _ADVICE)
        if not is_narrow:
            pairs = zip(self._steps, self._translations, strict=True)
            warn_unchecked({one.name for (_, one), done in pairs if done and not can_check(done)})

    def _check_steps(self, tape: Any, point: Point) -> None:
        steps = list(self._narrowed(tape))
        if _outline(steps) != _outline(self._steps):
            raise InputError(
                f"The function applied other gates when it was called again. {_ADVICE}"
            )
        compared = zip(self._steps, steps, self._translations, strict=True)
        for (_, first), (position, again), translation in compared:
            with _at(position, again):
                if translation and can_check(translation):
                    bare = _unconditioned(again)[0]
                    check_operation(translation, point, functools.partial(evolve, bare), _ADVICE)
                elif traced_amplitudes(first) is None:
                    _check_data(first, again, point)

    def _narrowed(self, tape: Any) -> Iterator[tuple[int, Any]]:
        """The operations by position, with those too wide to check whole in their parts."""
        pending = list(enumerate(tape.operations))[::-1]
        while pending:
            position, operation = pending.pop()
            with _at(position, operation):
                parts = self._parts(operation)
            if parts is None:
                yield position, operation
            else:
                pending += ((position, part) for part in reversed(parts))

    def _parts(self, operation: Any) -> list[Any] | None:
        qml = self._qml
        kept_whole = (qml.StatePrep, qml.MottonenStatePreparation, qml.BasisState)
        if len(operation.wires) <= MAX_OPERATION_QUBITS:
            return None
        if isinstance(operation, (*kept_whole, qml.ops.Conditional, qml.ops.Controlled)):
            return None
        if isinstance(operation, qml.ops.Adjoint) and (parts := self._parts(operation.base)):
            return [qml.adjoint(part) for part in reversed(parts)]
        is_decomposed = self._translator.is_decomposed(operation)
        return self._translator.decomposition(operation) if is_decomposed else None

    def _add(self, conditioned: Any) -> Translation | None:
        operation, tests = _unconditioned(conditioned)
        if operation.name == "MidMeasureMP":
            self._measure(operation, tests)
            return None
        qubits = self._translator.qubits(operation.wires)
        if is_channel(operation):
            if tests:
                raise unsupported("noise under a condition", "apply it plainly")
            self._assembly.extend(channels_of_operation(operation, qubits))
            return None
        if not tests and (amplitudes := traced_amplitudes(operation)):
            return self._load_amplitudes(amplitudes, qubits)
        unitary = self._translator.unitary(operation)
        condition = self._condition(tests) if tests else None
        acted_on = () if operation.name == "GlobalPhase" else qubits
        translation = self._assembly.apply(unitary, acted_on, condition)
        return None if operation.name in WITHOUT_EFFECT else translation

    def _measure(self, measurement: Any, tests: Sequence[Any]) -> None:
        if measurement.postselect is not None or tests:
            raise unsupported("a postselected or conditional measurement", "measure plainly")
        (qubit,) = self._translator.qubits(measurement.wires)
        self._spare_of_measurement[measurement.meas_uid] = self._assembly.measure(qubit)
        if measurement.reset:
            self._assembly.reset(qubit)

    def _condition(self, tests: Sequence[Any]) -> Probability:
        def spares(test: Any) -> list[int]:
            return [self._spare_of_measurement[one.meas_uid] for one in test.measurements]

        def holds(bit_in: Mapping[int, int]) -> bool:
            return all(test.processing_fn(*(bit_in[one] for one in spares(test))) for test in tests)

        return outcomes_where((spare for test in tests for spare in spares(test)), holds)

    def _load_amplitudes(
        self, amplitudes: list[Angle], qubits: tuple[int, ...]
    ) -> Translation | None:
        self._loads.append(amplitudes)
        unitary = self._assembly.load(amplitudes, qubits, self._are_all_the_inputs(amplitudes))
        return None if unitary is None else Translation(unitary, qubits, is_preparation=True)

    def _are_all_the_inputs(self, amplitudes: list[Angle]) -> bool:
        """Whether they are the inputs in order, padded with zeros, and perhaps scaled."""
        count = len(self._inputs)
        if symbols_of(amplitudes) != tuple(map(Input, self._inputs)) or count > len(amplitudes):
            return False
        rows = np.random.default_rng(0).normal(size=(2, count))
        for row in (*rows, *-rows):
            values = np.array(evaluate(amplitudes, dict(zip(self._inputs, row, strict=True))))
            padded = np.pad(row, (0, len(values) - count))
            if not np.allclose(values / np.linalg.norm(values), padded / np.linalg.norm(row)):
                return False
        return True

    def _normalise_amplitudes(self, point: Point) -> None:
        """PennyLane wants a unit vector unless it is told to normalise."""
        for amplitudes in self._loads:
            names = [one.name for one in amplitudes if isinstance(one, Weight | Input)]
            if len(names) + amplitudes.count(ZERO) == len(amplitudes):
                length = float(np.linalg.norm([point[name] for name in names]))
                point.update({name: point[name] / length for name in names})


def _at(position: int, operation: Any) -> contextlib.AbstractContextManager[None]:
    where = f"operation {position}, {operation.name} on wires {operation.wires.tolist()}"
    return located(where, _TRACING_ADVICE)


def _unconditioned(operation: Any) -> tuple[Any, list[Any]]:
    """The operation within any ``qml.cond``, and the tests on measurements that it waits for."""
    tests = []
    while hasattr(operation, "meas_val"):
        tests.append(operation.meas_val)
        operation = operation.base
    return operation, tests


def _outline(steps: Iterable[tuple[int, Any]]) -> list[tuple[str, Any]]:
    return [(operation.name, operation.wires) for _, operation in steps]


def _check_data(first: Any, again: Any, point: Point) -> None:
    """For an operation too wide to simulate, compare the numbers that it was given."""
    for symbolic, numeric in zip(first.data, again.data, strict=True):
        pairs = zip(np.ravel(symbolic), np.ravel(numeric), strict=True)
        found = [(one.angle, value) for one, value in pairs if isinstance(one, Traced)]
        ours = evaluate([angle for angle, _ in found], point)
        check_same(ours, [value for _, value in found], what="angles", advice=_ADVICE)
