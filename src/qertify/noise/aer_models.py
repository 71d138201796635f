"""``AerNoise``: the errors of a Qiskit ``NoiseModel``, by instruction name and qubits.

Aer has no public way to look an error up, so this reads the model's own tables.
"""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from qertify.backends.fingerprints import fingerprint
from qertify.base.imports import require
from qertify.circuits import Channel, Circuit, Gate, Weight, parse_readouts
from qertify.circuits.channels import READOUT_ERROR
from qertify.errors import InputError
from qertify.interop import to_qiskit
from qertify.interop.qiskit_channels import channels_of_error
from qertify.interop.qiskit_gates import QiskitTranslator
from qertify.noise.source import NoiseSource

_NOT_GATES = {"measure", "reset", "delay", "id"}


class AerNoise(NoiseSource):
    """Qubit k is the model's qubit k. Nothing is routed, merged or cancelled."""

    def __init__(self, model: Any) -> None:
        for step in model._custom_noise_passes:
            is_relaxation = type(step).__name__ == "RelaxationNoisePass"
            if not is_relaxation or [kind.__name__ for kind in step._ops] != ["Delay"]:
                raise InputError(
                    f"The noise model adds errors by a {type(step).__name__}, which cannot be read."
                    " Run that pass on the Qiskit circuit, and import the result."
                )
        self._model = model
        self._channels: dict[str, list[Channel]] = {}
        self._native: dict[tuple[str, str], Any] = {}

    def added_to(self, circuit: Circuit) -> Circuit:
        gates: list[Gate | Channel] = []
        instructions: dict[tuple[str, tuple[int, ...]], None] = {}
        for gate in circuit.gates:
            for name, qubits, parts in self._instructions(gate):
                gates += [*parts, *self.after(name, qubits)]
                instructions[name, qubits] = None
        self.check_reached(list(instructions))
        gates += [channel for qubit in range(circuit.qubits) for channel in self.on_reading(qubit)]
        return dataclasses.replace(circuit, gates=tuple(gates))

    def after(self, name: str, qubits: tuple[int, ...]) -> list[Channel]:
        """The channels that follow an instruction."""
        error = self._error(name, qubits)
        if error is None:
            return []
        if error.num_qubits != len(qubits):
            raise InputError(f"The error of {name} is on {error.num_qubits} qubit(s), not its own.")
        if error.id not in self._channels:
            self._channels[error.id] = channels_of_error(error, range(len(qubits)))
        return [channel.moved(qubits) for channel in self._channels[error.id]]

    def on_reading(self, qubit: int) -> list[Channel]:
        """An error on ``measure``, and then the readout error, as one chance for each bit."""
        local = self._model._local_readout_errors
        if any(len(qubits) > 1 and qubit in qubits for qubits in local):
            raise InputError(
                "A readout error on several qubits at once is not supported; give each its own."
            )
        mean_z = np.eye(4)[2]
        for channel in reversed(self.after("measure", (qubit,))):
            mean_z = mean_z @ channel.transfer
        offset, by_x, scale, by_y = mean_z
        if abs(by_x) + abs(by_y) > 1e-12:
            raise InputError("An error on measure that turns the qubit is not supported.")
        ones = np.array([1 - offset - scale, 1 - offset + scale]) / 2
        error = local.get((qubit,), self._model._default_readout_error)
        if error is not None:
            ones = (1 - ones) * error.probabilities[0][1] + ones * error.probabilities[1][1]
        chances = np.clip([ones[0], 1 - ones[1]], 0, 1)
        return [Channel(READOUT_ERROR, (qubit,), tuple(chances.tolist()))] if chances.any() else []

    def _error(self, name: str, qubits: tuple[int, ...]) -> Any:
        default = self._model._default_quantum_errors.get(name)
        return self._model._local_quantum_errors.get(name, {}).get(qubits, default)

    def _instructions(
        self, gate: Gate | Channel
    ) -> Iterator[tuple[str, tuple[int, ...], tuple[Gate | Channel, ...]]]:
        """Yield the name, the qubits and the gates of each instruction that the gate runs as."""
        if isinstance(gate, Channel):
            yield "reset" if gate.name == "reset" else "", gate.qubits, (gate,)
        elif gate.kind.qiskit in self._model.basis_gates:
            yield gate.kind.qiskit, gate.qubits, (gate,)
        else:
            native = self._in_basis(gate)
            translator = QiskitTranslator({str(k): angle for k, angle in enumerate(gate.angles)})
            for part in native.data:
                qubits = tuple(gate.qubits[native.find_bit(one).index] for one in part.qubits)
                yield part.name, qubits, translator.unitary(part.operation, qubits).gates

    def _in_basis(self, gate: Gate) -> Any:
        """The gate, with parameters "0", "1" and so on, in gates with errors if those will do."""
        key = gate.name, gate.pauli
        if key in self._native:
            return self._native[key]
        qiskit = require("qiskit", "qiskit")
        names = tuple(map(str, range(len(gate.angles))))
        width = len(gate.qubits)
        general = Gate(gate.name, tuple(range(width)), tuple(map(Weight, names)), gate.pauli)
        exported = to_qiskit(Circuit(width, (general,), parse_readouts("Z0"), names))
        standard = set(qiskit.circuit.library.get_standard_gate_name_mapping()) - _NOT_GATES
        noisy = standard.intersection(self._model.noise_instructions)
        known = standard.intersection(self._model.basis_gates)
        for basis in filter(None, [noisy, noisy | (known & {"rz"}), known]):
            with contextlib.suppress(qiskit.transpiler.TranspilerError):
                native = qiskit.transpile(exported, basis_gates=sorted(basis), optimization_level=0)
                return self._native.setdefault(key, native)
        raise InputError(f"{gate} cannot be written in the noise model's gates, {sorted(known)}.")

    def check_reached(self, instructions: list[tuple[str, tuple[int, ...]]]) -> None:
        """Say so where the circuit would miss errors that were meant for it."""
        local = self._model._local_quantum_errors
        noisy = set(self._model.noise_instructions) - _NOT_GATES
        named = [(name, qubits) for name, qubits in instructions if name]
        missed = [(name, qubits) for name, qubits in named if self._error(name, qubits) is None]
        astray = [f"{name} on {list(on)}" for name, on in missed if name in local and len(on) > 1]
        if astray and self._model._custom_noise_passes:  # only a device's model has one
            raise InputError(
                f"The noise model is a device's, which has no {astray[0]}. Pass the device itself,"
                " so that the circuit is routed."
            )
        widths = {self._width(name) for name in noisy}
        reached = {len(qubits) for _, qubits in set(named).difference(missed)}
        spared = sorted({name for name, qubits in missed if len(qubits) in widths - reached})
        if noisy and missed and not reached:
            name, qubits = missed[0]
            raise InputError(
                f"The noise model would add no gate error: it has them for {sorted(noisy)}, but the"
                f" circuit runs {name} on {list(qubits)} and the like. Add errors for"
                " the circuit's gates, or name the model's basis_gates."
            )
        if spared or astray:
            warnings.warn(
                f"The noise model has no error for {', '.join(spared or astray[:3])}, which will"
                f" run without noise. It has errors for {sorted(noisy)}.",
                stacklevel=4,
            )

    def _width(self, name: str) -> int:
        local = self._model._local_quantum_errors.get(name)
        error = next(iter(local.values())) if local else self._model._default_quantum_errors[name]
        return int(error.num_qubits)

    def __str__(self) -> str:
        return f"Qiskit noise model {fingerprint(self._model)[:8]}"
