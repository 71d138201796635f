"""``PennyLaneNoise``: what ``qml.add_noise`` would add to the exported circuit."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from qertify.base.imports import require
from qertify.circuits import Channel, Circuit, Gate, Probability, Readout
from qertify.circuits.angles import Constant
from qertify.errors import InputError
from qertify.interop.pennylane_channels import channels_of_operation, is_channel
from qertify.interop.pennylane_export import as_observable, as_operation
from qertify.interop.pennylane_gates import PennyLaneTranslator
from qertify.interop.pennylane_tracing import Traced
from qertify.interop.refusals import located
from qertify.noise.source import NoiseSource

_ADVICE = "It may use a gate's angles in other gates, but not to choose its noise."
Gates = list[Gate | Channel]


@dataclasses.dataclass(frozen=True)
class PennyLaneNoise(NoiseSource):
    """A ``qml.NoiseModel``. It sees each gate as the operation that ``to_pennylane`` makes."""

    model: Any

    def added_to(self, circuit: Circuit) -> Circuit:
        qml = require("pennylane", "pennylane")
        wires = list(circuit.wire_labels or range(circuit.qubits))
        with qml.QueuingManager.stop_recording(), located("the noise model", _ADVICE):
            gates = [part for gate in circuit.gates for part in self._around(gate, wires)]
            gates += _merged(circuit, [self._before(one, wires) for one in circuit.readouts])
        if tuple(gates) == circuit.gates:
            names = {gate.kind.pennylane for gate in gates if isinstance(gate, Gate)}
            raise InputError(
                "The noise model would add nothing: none of its conditions holds for the circuit's"
                f" operations, {', '.join(sorted(names))}, on its wires."
            )
        return dataclasses.replace(circuit, gates=tuple(gates))

    def _around(self, gate: Gate | Channel, wires: Sequence[Any]) -> Gates:
        """Noise follows the gate, unless its function queues the gate itself."""
        if isinstance(gate, Channel):
            return [gate]
        angles = [one.value if isinstance(one, Constant) else Traced(one) for one in gate.angles]
        gates: Gates = [gate]
        for added in self._added(self.model.model_map, as_operation(gate, angles, wires), wires):
            if gate in added:
                place = added.index(gate)
                gates = added[:place] + gates + added[place + 1 :]
            else:
                gates += added
        return gates

    def _before(self, readout: Readout, wires: Sequence[Any]) -> Gates:
        qml = require("pennylane", "pennylane")
        if isinstance(readout, Probability):
            measurement = qml.probs([wires[qubit] for qubit in readout.qubits])
        else:
            measurement = qml.expval(as_observable(readout, wires))
        parts = self._added(self.model.meas_map, measurement, wires)
        return [gate for added in parts for gate in added]

    def _added(self, rules: Any, subject: Any, wires: Sequence[Any]) -> Iterator[Gates]:
        """What each rule that holds for an operation or a measurement queues."""
        qml = require("pennylane", "pennylane")
        translator = PennyLaneTranslator({wire: qubit for qubit, wire in enumerate(wires)})
        for condition, function in rules.items():
            if not condition(subject):
                continue
            with qml.queuing.AnnotatedQueue() as queue:
                function(subject, **self.model.metadata)
            gates: Gates = []
            for operation in qml.tape.QuantumScript.from_queue(queue).operations:
                if is_channel(operation):
                    gates += channels_of_operation(operation, translator.qubits(operation.wires))
                else:
                    gates += translator.unitary(operation).gates
            yield gates

    def __str__(self) -> str:
        return "PennyLane noise model"


def _merged(circuit: Circuit, by_readout: list[Gates]) -> Gates:
    """One list of noise that gives each readout just its own."""
    first = by_readout[0]
    if all(gates == first for gates in by_readout):
        return first
    by_qubit: dict[int, Gates] = {}
    for readout, gates in zip(circuit.readouts, by_readout, strict=True):
        for qubit in readout.qubits:
            own = [gate for gate in gates if qubit in gate.qubits]
            if by_qubit.setdefault(qubit, own) != own or any(len(one.qubits) > 1 for one in own):
                raise InputError(
                    f"the readouts of qubit {qubit} get different noise, or noise that spans"
                    " qubits; add it to a circuit with one readout at a time"
                )
    return [gate for gates in by_qubit.values() for gate in gates]
