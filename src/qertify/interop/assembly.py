"""``Assembly``: the circuit that an importer is putting together."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from qertify.circuits import Angle, Channel, Circuit, Gate, Input, Probability, Readout
from qertify.circuits.circuit import check_size
from qertify.interop.channels import letters_read
from qertify.interop.checking import Translation
from qertify.interop.refusals import check_condition_size, check_operations, unsupported
from qertify.interop.unitaries import Unitary, state_preparation, total


class Assembly:
    """Gates in order, with measurements deferred.

    A measurement copies its qubit to a spare one, which then controls what depends on it.
    """

    def __init__(self, qubits: int) -> None:
        check_size(qubits, 0)
        self.qubits = qubits
        self.gates: list[Gate | Channel] = []
        self._amplitude_qubits: tuple[int, ...] = ()
        self._phases: list[Angle] = []
        self._last_gate: dict[int, int] = {}
        self._measurements: dict[int, int] = {}
        """The spare qubit of each copying gate, by the gate's position."""

    def _is_fresh(self, qubits: Iterable[int]) -> bool:
        """Whether the qubits are still in |0>, untouched."""
        return not any(qubit in self._last_gate for qubit in qubits)

    def apply(
        self, unitary: Unitary, qubits: tuple[int, ...], condition: Probability | None
    ) -> Translation:
        """Add one operation's gates, to act only for the condition's outcomes if there is one."""
        if condition:
            unitary = unitary.controlled(condition)
        self._add(unitary)
        return Translation(unitary, qubits, condition)

    def _add(self, unitary: Unitary) -> None:
        self._phases.append(unitary.phase)
        self.extend(unitary.gates)

    def extend(self, gates: Sequence[Gate | Channel]) -> None:
        check_operations(len(self.gates) + len(gates))
        for gate in gates:
            self._last_gate.update(dict.fromkeys(gate.qubits, len(self.gates)))
            self.gates.append(gate)

    def measure(self, qubit: int) -> int:
        """Return the spare qubit that holds the outcome."""
        position = self._last_gate.get(qubit)
        if position in self._measurements:
            return self._measurements[position]
        spare = self.qubits + len(self._measurements)
        check_size(spare + 1, 0)
        self._measurements[len(self.gates)] = spare
        self.extend([Gate("cnot", (qubit, spare))])
        return spare

    def reset(self, qubit: int) -> None:
        """Measure the qubit, and flip it where it was 1."""
        if not self._is_fresh([qubit]):
            self.extend([Gate("cnot", (self.measure(qubit), qubit))])

    def load(
        self, amplitudes: Sequence[Angle], qubits: Sequence[int], is_all_inputs: bool
    ) -> Unitary | None:
        """Start the qubits, most significant first, in these amplitudes. Returns any gates used.

        Amplitudes that are all the inputs, in order and padded with zeros, need no gates.
        """
        if not self._is_fresh(qubits):
            raise unsupported("loading amplitudes after other gates", "load them first")
        if is_all_inputs and not self._amplitude_qubits:
            self._amplitude_qubits = tuple(qubits)
            self._last_gate.update(dict.fromkeys(qubits, -1))
            return None
        unitary = state_preparation(amplitudes, qubits)
        self._add(unitary)
        return unitary

    @property
    def spares(self) -> int:
        return len(self._measurements)

    def build(
        self,
        readouts: Sequence[Readout],
        weights: Mapping[str, float],
        inputs: Iterable[str],
        labels: Sequence[str | int] = (),
    ) -> Circuit:
        """The circuit, with ``weights`` as names and starting values."""
        gates, spares = self._without_needless_copies(readouts)
        inputs = tuple(inputs)
        held = self._amplitude_qubits
        if held and Channel in map(type, gates):  # a mixed state starts from |0...0>
            gates = [*state_preparation(list(map(Input, inputs)), held).gates, *gates]
            held = ()
        spare_labels = [f"measurement {spare}" for spare in range(spares)]
        return Circuit(
            qubits=self.qubits + spares,
            gates=tuple(gates),
            readouts=tuple(readouts),
            weight_names=tuple(weights),
            input_names=inputs,
            amplitude_qubits=held,
            weight_centres=tuple(weights.values()) if any(weights.values()) else (),
            wire_labels=(*labels, *spare_labels) if labels else (),
            phase=total(self._phases),
        )

    def _without_needless_copies(
        self, readouts: Sequence[Readout]
    ) -> tuple[list[Gate | Channel], int]:
        """A measured qubit that nothing turns afterwards is its own record."""
        if not self._measurements:
            return self.gates, 0
        turned = {qubit for qubit, letter in letters_read(readouts) if letter != "Z"}
        place = list(range(self.qubits))
        dropped = set()
        spares = 0
        for position in self._measurements:
            qubit = self.gates[position].qubits[0]
            if self._last_gate[qubit] == position and qubit not in turned:
                place.append(qubit)
                dropped.add(position)
            else:
                place.append(self.qubits + spares)
                spares += 1
        kept = (gate for position, gate in enumerate(self.gates) if position not in dropped)
        return [gate.moved(place) for gate in kept], spares


def outcomes_where(spares: Iterable[int], holds: Callable[[dict[int, int]], bool]) -> Probability:
    """The outcomes for which ``holds``, given the bit in each spare qubit, is true."""
    spares = tuple(dict.fromkeys(spares))
    check_condition_size(len(spares))
    outcomes = itertools.product((0, 1), repeat=len(spares))
    truths = (holds(dict(zip(spares, bits, strict=True))) for bits in outcomes)
    return Probability(spares, tuple(outcome for outcome, truth in enumerate(truths) if truth))
