"""``noisy``: a circuit with channels added."""

import dataclasses
import numbers
import re
from typing import Any

from qertify.backends.devices import fake_device
from qertify.base.checks import check_names
from qertify.circuits import Channel, Circuit, Gate, Input, Noise
from qertify.circuits.circuit import check_circuit
from qertify.errors import InputError
from qertify.interop.unitaries import state_preparation
from qertify.noise.aer_models import AerNoise
from qertify.noise.devices import DeviceNoise
from qertify.noise.pennylane_models import PennyLaneNoise
from qertify.noise.source import NoiseSource

_SETTING = re.compile(
    r"((?P<name>[a-z][a-z_ -]{0,40})=\s*)?(?P<chance>[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?)"
)


def noisy(circuit: Circuit, noise: Any) -> Circuit:
    """Add noise channels to a circuit.

    A Qiskit model sees qubit k as its qubit k, and each gate under Qiskit's name for it. A gate
    that is not among its ``basis_gates`` is rewritten in them, and nothing is routed, merged or
    cancelled. An error on ``measure`` joins the readout error. A warning names gates that miss
    their errors. Refused are a device's model that lacks a coupling that the circuit needs (pass
    the device itself), readout errors on several qubits at once, and noise passes other than
    relaxation during delays.

    A PennyLane model may use a gate's angles in the gates that it adds, as for over-rotation, but
    not in a channel. All the readouts of one qubit must get the same noise.

    Args:
        circuit: Any circuit, though a device refuses one that already holds channels. Amplitude
            inputs are loaded by gates, which are noisy too, and are not those of a backend.
        noise: A ``Noise``; its depolarising chance alone; text such as
            ``"depolarising=0.01,readout=0.02"``; a device, as ``"fake_aachen"`` or a ``BackendV2``;
            or a Qiskit or PennyLane ``NoiseModel``. ``None`` adds nothing.

    Returns:
        A circuit with the same weights, inputs and number of readouts. A device runs only the
        readouts' light cone, and its qubits are renumbered, so choose the readouts first.

    Example:
        >>> import qertify as qt
        >>> qt.noisy(qt.hardware_efficient(2, 1), "amplitude_damping=0.1")
        <Circuit: 2 qubits, 15 gates, 4 weights, 2 inputs, 1 readouts>
    """
    check_circuit(circuit)
    model = find_noise(noise)
    if model is None:
        return circuit
    gates = (*_loading_gates(circuit), *circuit.gates)
    circuit = dataclasses.replace(circuit, gates=gates, amplitude_qubits=())
    return _after_each_gate(circuit, model) if isinstance(model, Noise) else model.added_to(circuit)


def _after_each_gate(circuit: Circuit, noise: Noise) -> Circuit:
    gates: list[Gate | Channel] = []
    for gate in circuit.gates:
        gates += [gate, *noise.after(gate)] if isinstance(gate, Gate) else [gate]
    gates += [channel for qubit in range(circuit.qubits) for channel in noise.on_reading(qubit)]
    return dataclasses.replace(circuit, gates=tuple(gates))


def find_noise(noise: Any) -> Noise | NoiseSource | None:
    """The noise model that a user's value stands for, or ``None`` if that is no noise at all."""
    if isinstance(noise, str):
        noise = _named(noise)
    elif isinstance(noise, numbers.Real) and not isinstance(noise, bool):
        noise = Noise(float(noise))
    if isinstance(noise, Noise):
        return noise if any(vars(noise).values()) else None
    if noise is None or isinstance(noise, NoiseSource):
        return noise
    return _foreign(noise)


def _foreign(noise: Any) -> NoiseSource | None:
    if hasattr(noise, "model_map"):
        return PennyLaneNoise(noise) if noise.model_map or noise.meas_map else None
    if hasattr(noise, "noise_instructions"):
        return None if noise.is_ideal() else AerNoise(noise)
    if not hasattr(noise, "target"):
        raise InputError(
            "noise must be a Noise, a number, text, a device, or a Qiskit or PennyLane NoiseModel,"
            f" not {type(noise).__name__}."
        )
    device = DeviceNoise(noise)
    if device.model is not None and noise.coupling_map is None:
        return _foreign(device.model)
    if device.model is None and not device.is_calibrated:
        raise InputError(f"{device} states no gate errors, so it has no noise to add.")
    return device


def _named(text: str) -> Noise | DeviceNoise:
    name = text.strip().lower()
    if name.startswith("ibm_"):
        raise InputError(f"{name} is a real device. Its noise is {name.replace('ibm_', 'fake_')}.")
    if name.startswith("fake"):
        return DeviceNoise(fake_device(name))
    return Noise() if name == "none" else _parsed(name)


def _parsed(text: str) -> Noise:
    """Only the first chance may lack a name: else ``readout=0,01`` would read as two chances."""
    values = {}
    for place, part in enumerate(text.split(",")):
        found = _SETTING.fullmatch(part.strip())
        if found is None or (place and not found["name"]):
            raise InputError(
                f"Cannot read the noise {text!r:.200}. Give a chance with a decimal point, such as"
                " 0.01, settings such as depolarising=0.01,readout=0.02, or a device such as"
                " fake_aachen."
            )
        name = re.sub("[ -]", "_", (found["name"] or "depolarising").strip())
        name = name.replace("izing", "ising")  # as PennyLane and Qiskit spell it
        check_names([name], Noise.declared(), "noise setting")
        if name in values:
            raise InputError(f"The noise {text!r:.200} sets {name} twice. Keep one.")
        values[name] = float(found["chance"])
    return Noise(**values)


def _loading_gates(circuit: Circuit) -> tuple[Gate, ...]:
    if not circuit.amplitude_qubits:
        return ()
    amplitudes = list(map(Input, circuit.input_names))
    return state_preparation(amplitudes, circuit.amplitude_qubits).gates
