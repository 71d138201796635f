"""A tape with noise. Whatever it measures comes from the expectations of Pauli strings."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import qubit, qubit_mixed
from pennylane.exceptions import DeviceError
from pennylane.measurements import (
    ExpectationMP,
    ProbabilityMP,
    SampleMeasurement,
    StateMP,
)

from qertify.autodiff import framework_of
from qertify.circuits import PauliSum
from qertify.circuits.gates import pauli_matrix
from qertify.engines.parities import from_parities, parities_of
from qertify.plugins.pennylane.channels import as_gates, readout_errors
from qertify.plugins.pennylane.from_state import check_observable
from qertify.plugins.pennylane.observables import Finish, Measured, as_readouts
from qertify.plugins.pennylane.operations import Stretch
from qertify.plugins.pennylane.simulation import Simulation
from qertify.plugins.pennylane.stretches import run_stretch

MAX_MATRIX_WIRES = 8
_HALF_PAULIS = np.array([pauli_matrix(letter).ravel() / 2 for letter in "IXYZ"])


def mixed_results(
    tape: Any, allowed_wires: Any, misreading: float, like: str | None, rng: np.random.Generator
) -> Any:
    """The tape's results. ``misreading`` is the chance that a measured bit is flipped."""
    for measurement in tape.measurements:
        check_observable(measurement, bool(tape.shots))
    if tape.shots:
        return _MixedSimulation(tape, allowed_wires, misreading).sampled_results(rng)
    # A density matrix or an entropy reads no bits.
    are_read = [isinstance(one, SampleMeasurement) for one in tape.measurements]
    if not misreading or len(set(are_read)) == 1:
        chance = misreading if are_read[0] else 0.0
        return _MixedSimulation(tape, allowed_wires, chance).exact_results(like)
    singles = (tape.copy(measurements=[one]) for one in tape.measurements)
    return tuple([mixed_results(one, allowed_wires, misreading, like, rng) for one in singles])


class _MixedSimulation(Simulation):
    def __init__(self, tape: Any, allowed_wires: Any, misreading: float) -> None:
        self._misreading = misreading
        super().__init__(tape, allowed_wires)

    def _read_operations(self) -> list[Stretch]:
        stretch = as_gates(self._tape.operations)
        if self._misreading:
            wires = _measured_wires(self._tape.measurements)
            stretch.translations.append(readout_errors(wires, self._misreading))
        return [stretch]

    def _as_readouts(self, measurement: Any) -> tuple[Measured, Finish | None]:
        wires = tuple(measurement.wires)
        if type(measurement) is ProbabilityMP and measurement.obs is measurement.mv is None:
            return _parities(wires, "Z" * len(wires)), _probabilities
        if found := as_readouts(measurement, is_wide=False):
            return found
        return _every_string(wires), functools.partial(_from_matrix, measurement)

    def sampled_results(self, rng: np.random.Generator, fill_shots: bool = False) -> Any:
        measurements, shots = self._tape.measurements, self._tape.shots
        wires = _measured_wires(measurements)
        basis = _shared_basis(measurements, wires)
        measured = _every_string(wires) if basis is None else _parities(wires, basis)
        rows = run_stretch(self._stretches[0], self._wires, None, [measured])
        (values,) = qml.math.unwrap([rows.as_on_tape])
        if basis is None:
            sampler, state = qubit_mixed, _density_tensor(values)
        else:
            sampler, state = qubit, _state_with(from_parities(values), basis)
        place = {wire: position for position, wire in enumerate(wires)}
        placed = [one.map_wires(place) for one in measurements]
        return self._packed(
            sampler.measure_with_samples(placed, state, shots, rows.is_batched, rng)
        )


def _measured_wires(measurements: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(wire for one in measurements for wire in one.wires))


def _shared_basis(measurements: Iterable[Any], wires: tuple[Any, ...]) -> str | None:
    """A letter for each wire, if one basis serves all the measurements."""
    letters: dict[Any, str] = {}
    for wire, letter in itertools.chain.from_iterable(map(_letters_read, measurements)):
        if letter is None or letters.setdefault(wire, letter) != letter:
            return None
    return "".join(letters.get(wire, "Z") for wire in wires)


def _letters_read(measurement: Any) -> Iterator[tuple[Any, str | None]]:
    observable = measurement.obs
    if observable is None:
        letter = "Z" if isinstance(measurement, SampleMeasurement) else None
        yield from ((wire, letter) for wire in measurement.wires)
    elif observable.pauli_rep is None or isinstance(measurement, ProbabilityMP):
        yield None, None
    else:
        yield from (pair for word in observable.pauli_rep for pair in word.items())


def _state_with(chances: Any, basis: str) -> Any:
    """A pure state that has these probabilities in that basis, and so gives the same shots."""
    state = np.sqrt(chances).reshape(*chances.shape[:-1], *(2,) * len(basis)).astype(complex)
    for wire, letter in enumerate(basis):
        for turn in reversed(getattr(qml, letter)(wire).diagonalizing_gates()):
            state = qubit.apply_operation(qml.adjoint(turn), state, chances.ndim > 1)
    return state


@functools.lru_cache(maxsize=64)
def _parities(wires: tuple[Any, ...], basis: str) -> Measured:
    strings = (parity.terms[0][1] for parity in parities_of(len(wires)))
    turned = (tuple((place, basis[place]) for place, _ in string) for string in strings)
    return Measured(wires, tuple(PauliSum(((1.0, string),)) for string in turned))


def _probabilities(parities: Any) -> Any:
    return from_parities(parities, framework_of(parities).xp)


@functools.lru_cache(maxsize=64)
def _every_string(wires: tuple[Any, ...]) -> Measured:
    if len(wires) > MAX_MATRIX_WIRES:
        raise DeviceError(
            f"Under noise this measurement needs the density matrix of {len(wires)} wires, and"
            f" qertify gives it for up to {MAX_MATRIX_WIRES}. Measure fewer wires, or Pauli words"
            " (with shots, in one basis)."
        )
    words = itertools.product("IXYZ", repeat=len(wires))
    strings = (tuple(pair for pair in enumerate(word) if pair[1] != "I") for word in words)
    return Measured(wires, tuple(PauliSum(((1.0, string),)) for string in strings))


def _density_tensor(values: Any) -> Any:
    """From the mean of every string to an axis for each wire's row, then one for each column."""
    *batch, size = values.shape
    width = size.bit_length() // 2
    tensor = qml.math.cast(values, complex)
    paulis = qml.math.convert_like(_HALF_PAULIS, tensor)
    for _ in range(width):
        tensor = qml.math.tensordot(tensor.reshape((-1, 4, size // 4)), paulis, axes=[[1], [0]])
    tensor = tensor.reshape((*batch, *(2,) * 2 * width))
    axes = range(len(batch), len(batch) + 2 * width)
    return qml.math.transpose(tensor, (*range(len(batch)), *axes[::2], *axes[1::2]))


def _from_matrix(measurement: Any, values: Any) -> Any:
    wires = measurement.wires
    tensor = _density_tensor(values)
    matrix = tensor.reshape((*values.shape[:-1], 2 ** len(wires), 2 ** len(wires)))
    if isinstance(measurement, StateMP):
        return matrix
    if type(measurement) is ExpectationMP and measurement.obs is not None:
        # PennyLane's own route through SciPy would cut the gradient.
        observable = measurement.obs
        has_matrix = observable.has_matrix
        dense = observable.matrix() if has_matrix else observable.sparse_matrix().toarray()
        matrix, dense = qml.math.coerce([matrix, dense], like=qml.math.get_interface(matrix, dense))
        products = matrix * qml.math.moveaxis(dense, -1, -2)
        return qml.math.real(qml.math.sum(products, axis=(-2, -1)))
    placed = measurement.map_wires({wire: position for position, wire in enumerate(wires)})
    return qubit_mixed.measure(placed, tensor, len(values.shape) > 1)
