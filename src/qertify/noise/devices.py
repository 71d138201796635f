"""``DeviceNoise``: a circuit as a device runs it, routed, in native gates, with their errors."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from qertify.backends.compiling import compile_for
from qertify.circuits import Angle, Channel, Circuit, Gate, Input, Weight, as_angle
from qertify.circuits.channels import READOUT_ERROR
from qertify.circuits.pruning import light_cone
from qertify.engines.slots import DEAD_WEIGHT, Slots, slots_of
from qertify.interop.qiskit_gates import QiskitTranslator
from qertify.noise.aer_models import AerNoise
from qertify.noise.source import NoiseSource

_FOREVER = 1e12
"""Seconds, for a qubit with no T1. A model file cannot hold infinity."""


class Calibration:
    """The errors that Aer derives from a device's figures."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def after(self, name: str, qubits: tuple[int, ...]) -> list[Channel]:
        """Relaxation for the gate's time, after what depolarising brings it to its stated error."""
        figures = self._figures(name, qubits)
        if figures is None:
            return []
        relaxation = [self._relaxation(qubit, figures.duration or 0.0) for qubit in qubits]
        size = 2 ** len(qubits)
        overlap = math.prod(channel.transfer.trace() / 4 for channel in relaxation)
        fidelity = (size * overlap + 1) / (size + 1)
        excess = min(figures.error or 0.0, size / (size + 1)) - (1 - fidelity)
        channels = relaxation if figures.duration else []
        if excess <= 0:
            return channels
        mixed_share = size * excess / (size * fidelity - 1)
        chance = min(float(mixed_share * (1 - size**-2)), 1.0)
        kind = "depolarising" if size == 2 else "depolarising2"
        return [Channel(kind, qubits, (chance,)), *channels]

    def on_reading(self, qubit: int) -> list[Channel]:
        figures = self._figures("measure", (qubit,))
        if figures is None:
            return []
        names = "prob_meas1_prep0", "prob_meas0_prep1"
        chances = tuple(float(getattr(figures, name, figures.error) or 0) for name in names)
        return [Channel(READOUT_ERROR, (qubit,), chances)] if any(chances) else []

    def _figures(self, name: str, qubits: tuple[int, ...]) -> Any:
        return (self._target.get(name) or {}).get(qubits)

    def _relaxation(self, qubit: int, seconds: float) -> Channel:
        times = self._target.qubit_properties and self._target.qubit_properties[qubit]
        t1 = getattr(times, "t1", None) or _FOREVER
        t2 = min(getattr(times, "t2", None) or math.inf, 2 * t1)
        return Channel("thermal_relaxation", (qubit,), (float(t1), float(t2), float(seconds), 0.0))


@dataclasses.dataclass(frozen=True)
class DeviceNoise(NoiseSource):
    """A ``BackendV2``. An ``AerSimulator`` has the errors of its own noise model."""

    device: Any

    def added_to(self, circuit: Circuit) -> Circuit:
        circuit.unitary_gates(f"be routed for {self}")
        slots = slots_of(circuit)
        routed = compile_for(slots.circuit, self.device).circuit
        width = slots.circuit.qubits
        measured = routed.layout.final_index_layout() if routed.layout else list(range(width))
        gates = list(self._gates(routed, _angles_by_slot(slots), measured))
        used = dict.fromkeys([*measured, *(qubit for gate in gates for qubit in gate.qubits)])
        place = {qubit: new for new, qubit in enumerate(used)}
        return dataclasses.replace(
            circuit,
            qubits=len(place),
            gates=tuple(gate.moved(place) for gate in gates),
            readouts=slots.circuit.readouts,
            is_routed=True,
            wire_labels=circuit.wire_labels if len(place) == width == circuit.qubits else (),
        )

    def _gates(
        self, routed: Any, angles: dict[str, Angle], measured: list[int]
    ) -> Iterator[Gate | Channel]:
        errors = Calibration(self.device.target) if self.model is None else AerNoise(self.model)
        translator = QiskitTranslator(angles)
        instructions = []
        for instruction in routed.data:
            qubits = tuple(routed.find_bit(qubit).index for qubit in instruction.qubits)
            yield from translator.unitary(instruction.operation, qubits).gates
            yield from errors.after(instruction.name, qubits)
            instructions.append((instruction.name, qubits))
        if isinstance(errors, AerNoise):
            errors.check_reached(instructions)
        for qubit in measured:
            yield from errors.on_reading(qubit)

    @property
    def model(self) -> Any:
        return getattr(self.device.options, "noise_model", None)

    @property
    def is_calibrated(self) -> bool:
        """Whether the device states an error for any gate."""
        return any(
            figures is not None and figures.error
            for name, by_qubits in self.device.target.items()
            if not name.startswith("measure")
            for figures in by_qubits.values()
        )

    def __str__(self) -> str:
        return str(self.device.name)


def _angles_by_slot(slots: Slots) -> dict[str, Angle]:
    """Dead weights are held as a backend holds them."""
    source = slots.source
    live = {source.weight_names[position] for position in light_cone(source).weights}
    symbols: dict[str, Angle | float] = dict.fromkeys(source.weight_names, DEAD_WEIGHT)
    symbols |= {name: Weight(name) for name in live}
    symbols |= {name: Input(name) for name in source.input_names}
    angles = (as_angle(angle.evaluate(symbols)) for angle in slots.angles)
    return dict(zip(slots.circuit.weight_names, angles, strict=True))
