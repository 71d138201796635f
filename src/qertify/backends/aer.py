"""An estimator that samples shots in Aer, with a device's noise model or with none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qertify.base.imports import require
from qertify.base.threads import thread_count
from qertify.errors import TooLargeError

MAX_QUBITS = 24


class SeededEstimator:
    """Samples shots on a simulator.

    Each job has a new seed, since one for all of them would repeat their shots.
    """

    def __init__(self, simulator: Any, seed: int | np.random.Generator | None) -> None:
        self._simulator, self._rng = simulator, np.random.default_rng(seed)

    def run(self, blocs: Sequence[Any], *, precision: float) -> Any:
        options = {"seed_simulator": int(self._rng.integers(2**62))}
        estimator = require("qiskit", "qiskit").primitives.BackendEstimatorV2(
            backend=self._simulator, options=options
        )
        return estimator.run(blocs, precision=precision)


class AerEstimator:
    """Runs transpiled circuits on just the qubits that they use.

    Aer would otherwise read a whole device's noise for every job.

    Aer's own ``EstimatorV2`` will not do: it has no readout error, and adds Gaussian noise in place
    of shots.
    """

    def __init__(self, device: Any, seed: int | None) -> None:
        self._device = device
        self._rng = np.random.default_rng(seed)
        self._simulators: dict[tuple[int, ...], Any] = {}

    def run(self, blocs: Sequence[tuple[Any, Sequence[Any], Any]], *, precision: float) -> Any:
        ((circuit, observables, values),) = blocs
        place, narrow, observables = _narrowed(circuit, observables)
        estimator = SeededEstimator(self._simulator(place), self._rng)
        return estimator.run([(narrow, observables, values)], precision=precision)

    def _simulator(self, place: dict[int, int]) -> Any:
        if len(place) > MAX_QUBITS:
            raise TooLargeError(
                f"Aer would have to hold {len(place)} qubits, past the limit of {MAX_QUBITS}. "
                "Use a narrower or shallower circuit, an exact engine, or a real device."
            )
        if tuple(place) not in self._simulators:
            noise = None
            if self._device is not None:
                noise = _noise_model(_part_of(self._device.target, place))
            simulator = require("qiskit_aer", "qiskit").AerSimulator
            self._simulators[tuple(place)] = simulator(
                noise_model=noise, max_parallel_threads=thread_count()
            )
        return self._simulators[tuple(place)]


def _narrowed(circuit: Any, observables: Sequence[Any]) -> tuple[dict[int, int], Any, list[Any]]:
    """The new number of each qubit that is used, and the circuit and observables on those."""
    qiskit = require("qiskit", "qiskit")
    terms = [observable.to_sparse_list() for observable in observables]
    wires = [[circuit.find_bit(qubit).index for qubit in step.qubits] for step in circuit.data]
    used = set().union(*wires, *(qubits for each in terms for _, qubits, _ in each))
    place = {qubit: new for new, qubit in enumerate(sorted(used or {0}))}
    narrow = qiskit.QuantumCircuit(len(place), global_phase=circuit.global_phase)
    for step, qubits in zip(circuit.data, wires, strict=True):
        narrow.append(step.operation, [place[qubit] for qubit in qubits])
    narrow_observables = []
    for each in terms:
        moved = [(letters, list(map(place.get, qubits)), value) for letters, qubits, value in each]
        narrow_observables.append(
            qiskit.quantum_info.SparsePauliOp.from_sparse_list(moved, len(place))
        )
    return place, narrow, narrow_observables


def _part_of(target: Any, place: dict[int, int]) -> Any:
    """The device's gates and calibration on some of its qubits, renumbered."""
    qiskit = require("qiskit", "qiskit")
    properties = target.qubit_properties and [target.qubit_properties[qubit] for qubit in place]
    part = qiskit.transpiler.Target(
        num_qubits=len(place), dt=target.dt, qubit_properties=properties
    )
    for name in target.operation_names:
        kept = {
            tuple(place[qubit] for qubit in qubits): calibration
            for qubits, calibration in target[name].items()
            if qubits is not None and place.keys() >= set(qubits)
        }
        if kept:
            part.add_instruction(target.operation_from_name(name), kept, name=name)
    return part


def _noise_model(target: Any) -> Any:
    noise = require("qiskit_aer.noise", "qiskit")
    model = noise.NoiseModel(basis_gates=sorted(target.operation_names))
    for qubits, error in noise.device.basic_device_readout_errors(target=target):
        model.add_readout_error(error, qubits)
    for name, qubits, error in noise.device.basic_device_gate_errors(target=target):
        model.add_quantum_error(error, name, qubits)
    return model
