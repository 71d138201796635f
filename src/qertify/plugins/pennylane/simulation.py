"""One tape, from its operations to its results.

Gates run on qertify's kernel. PennyLane's own array code does what has no gates: it multiplies in a
matrix, and turns the kernel's state into a density matrix, an entropy or shots.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.qubit import apply_operation, measure_with_samples
from pennylane.exceptions import DeviceError, WireError
from pennylane.measurements import Shots
from pennylane.operation import StatePrepBase

from qertify.autodiff import framework_of
from qertify.autodiff.frameworks import NUMPY
from qertify.engines.planner import check_state_fits
from qertify.plugins.pennylane.from_state import check_observable, exact_result
from qertify.plugins.pennylane.observables import Finish, Measured, as_readouts
from qertify.plugins.pennylane.operations import Stretch, refuse_qutrits, stretches_of
from qertify.plugins.pennylane.stretches import Rows, run_stretch

_WIDE = 20
"""Past this many wires a whole state is worth avoiding, even at some cost in planning."""


class Simulation:
    """A tape whose measurements all name their wires. Only ``one_shot`` measures mid-circuit."""

    def __init__(self, tape: Any, allowed_wires: Any) -> None:
        self._tape = tape
        self._preparation: Any = None
        self._stretches = self._read_operations()
        touched = [tuple(self._preparation.wires)] if self._preparation else []
        for stretch in self._stretches:
            touched += [translation.wires for translation in stretch.translations]
            touched += [] if stretch.matrix is None else [tuple(stretch.matrix.wires)]
        measured = tuple([measurement.wires.labels for measurement in tape.measurements])
        self._wires = _wire_order(tuple(touched), measured, allowed_wires)
        self._survival: Any = 1.0

    def _read_operations(self) -> list[Stretch]:
        operations = self._tape.operations
        if operations and _is_loaded_whole(operations[0], self._tape):
            self._preparation, *operations = operations
            refuse_qutrits(self._preparation)
        return stretches_of(operations)

    def _as_readouts(self, measurement: Any) -> tuple[Measured, Finish | None] | None:
        return as_readouts(measurement, len(self._wires) > _WIDE)

    def exact_results(self, like: str | None) -> Any:
        """``like`` is the interface whose arrays to give where the tape holds none."""
        measurements = self._tape.measurements
        found = list(map(self._as_readouts, measurements))
        measured = [pair[0] for pair in found if pair]
        start = self._last_start()
        if measured:
            values = run_stretch(self._stretches[-1], self._wires, start, measured)
            table = _like(values.as_on_tape, like)
            singles = framework_of(table).columns(table) if len(measured) > 2 else None
        if len(measured) < len(measurements):
            state = run_stretch(self._stretches[-1], self._wires, start)
            tensor = _like(self._as_tensor(state), like)
        results, first = [], 0
        for measurement, pair in zip(measurements, found, strict=True):
            if pair is None:
                results.append(exact_result(self._on_qubits(measurement), tensor, state.is_batched))
                continue
            count, finish = len(pair[0].readouts), pair[1]
            if finish is not None:
                results.append(finish(table[..., first : first + count]))
            elif singles is not None:
                results.append(singles[first])
            else:
                results.append(table[:, first] if values.is_batched else table[first])
            first += count
        return results[0] if len(results) == 1 else tuple(results)

    def sampled_results(self, rng: np.random.Generator, fill_shots: bool) -> Any:
        for measurement in self._tape.measurements:
            check_observable(measurement, has_shots=True)
        tensor, is_batched = self._state_to_sample()
        shots = self._surviving_shots(rng, fill_shots)
        measurements = list(map(self._on_qubits, self._tape.measurements))
        return self._packed(measure_with_samples(measurements, tensor, shots, is_batched, rng))

    def _packed(self, results: Any) -> Any:
        """A lone measurement's result stands by itself."""
        if len(self._tape.measurements) > 1:
            return results
        is_split = self._tape.shots.has_partitioned_shots
        return tuple(part[0] for part in results) if is_split else results[0]

    def one_shot(self, rng: np.random.Generator) -> Any:
        """For a tape from ``dynamic_one_shot``, on wires 0, 1 and so on."""
        options = {"rng": rng, "mid_measurements": {}}
        tensor, _ = self._state_to_sample(**options)
        results = measure_with_samples(self._tape.measurements, tensor, Shots(1), **options)
        return results if len(results) > 1 else results[0]

    def _state_to_sample(self, **options: Any) -> tuple[Any, bool]:
        """The last state as a NumPy tensor, and whether it is a batch."""
        state = run_stretch(self._stretches[-1], self._wires, self._last_start(**options))
        return qml.math.unwrap([self._as_tensor(state)])[0], state.is_batched

    def _last_start(self, **options: Any) -> Rows | None:
        """The state before the last stretch, unless that is |0...0>."""
        state = None
        if self._preparation is not None:
            check_state_fits(len(self._wires))
            vector = self._preparation.state_vector(wire_order=self._wires)
            vector = vector.toarray() if hasattr(vector, "toarray") else vector
            flat = qml.math.reshape(vector, (-1, 2 ** len(self._wires)))
            state = Rows(flat, self._preparation.batch_size is not None)
        for stretch in self._stretches[:-1]:
            state = run_stretch(stretch, self._wires, state)
            state = self._multiplied(state, stretch.matrix, options)
        return state

    def _multiplied(self, state: Rows, operation: Any, options: dict[str, Any]) -> Rows:
        if isinstance(operation, qml.operation.Channel):
            raise DeviceError(
                f"qertify cannot run {operation.name} inside another operation. Apply it by itself."
            )
        tensor = self._as_tensor(state)
        if framework_of(tensor) is NUMPY and operation.data:
            tensor = qml.math.convert_like(tensor, operation.data[0])
        tensor = apply_operation(self._on_qubits(operation), tensor, state.is_batched, **options)
        flat = qml.math.reshape(tensor, (-1, 2 ** len(self._wires)))
        if isinstance(operation, qml.Projector):  # which is how postselection arrives
            chance = qml.math.sum(qml.math.real(flat) ** 2 + qml.math.imag(flat) ** 2, axis=1)
            if not qml.math.is_abstract(chance) and qml.math.any(chance < 1e-24):
                raise DeviceError("qertify cannot postselect on an outcome of probability 0.")
            flat = flat / qml.math.sqrt(chance)[:, None]
            self._survival = self._survival * chance
        return Rows(flat, state.is_batched or operation.batch_size is not None)

    def _surviving_shots(self, rng: np.random.Generator, fill_shots: bool) -> Shots:
        if fill_shots or isinstance(self._survival, float):
            return self._tape.shots
        if len(self._survival) > 1:
            raise DeviceError(
                "qertify cannot postselect on a batch, whose rows would keep different numbers of"
                ' shots. Use postselect_mode="fill-shots", or qml.transforms.broadcast_expand.'
            )
        chance = min(float(self._survival[0]), 1.0)
        kept = [int(rng.binomial(shots, chance)) for shots in self._tape.shots]
        if 0 in kept:
            raise DeviceError("No shot on qertify passed postselection. Use more shots.")
        return Shots(kept)

    def _as_tensor(self, state: Rows) -> Any:
        axes = (2,) * len(self._wires)
        return state.array.reshape((len(state.array), *axes) if state.is_batched else axes)

    def _on_qubits(self, part: Any) -> Any:
        if self._wires == tuple(range(len(self._wires))):
            return part
        return part.map_wires({wire: qubit for qubit, wire in enumerate(self._wires)})


def _is_loaded_whole(operation: Any, tape: Any) -> bool:
    """Bits have gates, as does a small state in a circuit too wide for a state vector."""
    if not isinstance(operation, StatePrepBase) or isinstance(operation, qml.BasisState):
        return False
    return len(operation.wires) > _WIDE // 2 or len(tape.wires) <= _WIDE


def _like(array: Any, interface: str | None) -> Any:
    if interface is None or framework_of(array) is not NUMPY:
        return array
    return qml.math.asarray(array, like=interface)


@functools.lru_cache(maxsize=256)
def _wire_order(
    touched: Sequence[tuple[Any, ...]], measured: Sequence[tuple[Any, ...]], allowed: Any
) -> tuple[Any, ...]:
    """The wire of each qubit, in default.qubit's order, which shows on a device without wires."""
    gated = dict.fromkeys(wire for wires in touched for wire in wires)
    every = gated | dict.fromkeys(wire for wires in measured for wire in wires)
    if allowed is not None and (unknown := set(every) - set(allowed)):
        raise WireError(
            f"Cannot run circuit(s) on qertify as they contain wires not found on the device:"
            f" {unknown}"
        )
    is_numbered = all(set(wires) == set(range(len(wires))) for wires in (gated, every))
    return tuple(range(max(len(every), 1)) if is_numbered else every)
