"""``Circuit``: gates, readouts, and the order of weights and inputs."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from qertify.base.checks import check_names
from qertify.circuits.angles import ZERO, Angle, Input, Weight, as_angle, symbols_of
from qertify.circuits.channels import READOUT_ERROR, Channel
from qertify.circuits.gates import Gate
from qertify.circuits.readouts import Readout, parse_readouts
from qertify.errors import InputError, TooLargeError

MAX_QUBITS = 100_000
MAX_GATES = 2_000_000


@dataclass(frozen=True, repr=False)
class Circuit:
    """An immutable circuit that starts from ``|0...0>``.

    Make one with ``CircuitBuilder``, an ansatz or an importer.

    Args:
        qubits: How many there are.
        gates: The gates and any noise channels, first applied first.
        readouts: What ``expectation`` measures.
        weight_names: The order of the weights in arrays.
        input_names: The order of the inputs in a row.
        amplitude_qubits: If given, these qubits start in the state whose amplitudes are the inputs,
            padded with zeros and normalised. The first is the top bit of an input's position.
        weight_centres: Where each weight starts before noise is added, such as 1 for an input
            scale. Empty means all zero.
        wire_labels: The source framework's names for the qubits, if they are not their numbers.
        phase: The state is multiplied by exp(i phase). No readout depends on it.
        is_routed: Whether it was cut to its readouts and laid out on a device, as by ``noisy``.

    Example:
        >>> import qertify as qt
        >>> circuit = qt.hardware_efficient(2, 1)
        >>> circuit.compose(circuit.inverse())
        <Circuit: 2 qubits, 14 gates, 4 weights, 2 inputs, 1 readouts>
    """

    qubits: int
    gates: tuple[Gate | Channel, ...]
    readouts: tuple[Readout, ...]
    weight_names: tuple[str, ...] = ()
    input_names: tuple[str, ...] = ()
    amplitude_qubits: tuple[int, ...] = ()
    weight_centres: tuple[float, ...] = ()
    wire_labels: tuple[str | int, ...] = ()
    phase: Angle = ZERO
    is_routed: bool = False

    def __post_init__(self) -> None:
        check_size(self.qubits, len(self.gates))
        if not self.readouts:
            raise InputError("A circuit needs at least one readout, such as 'Z0'.")
        self._check_qubits()
        self._check_names()
        if self.is_noisy:
            self._check_noise()
        centres = self.weight_centres
        if len(centres) not in (0, self.n_weights) or not all(map(math.isfinite, centres)):
            raise InputError(
                f"weight_centres must hold one finite number for each of the {self.n_weights}"
                " weights."
            )
        if len(self.wire_labels) not in (0, self.qubits):
            raise InputError(
                f"wire_labels must hold one label for each of the {self.qubits} qubits."
            )
        if self.amplitude_qubits and not 1 <= self.n_inputs <= 2 ** len(self.amplitude_qubits):
            raise InputError(
                f"{len(self.amplitude_qubits)} qubits hold 1 to {2 ** len(self.amplitude_qubits)}"
                f" amplitudes, not {self.n_inputs}. Change the number of qubits or of inputs."
            )

    @property
    def n_weights(self) -> int:
        return len(self.weight_names)

    @property
    def n_inputs(self) -> int:
        return len(self.input_names)

    @cached_property
    def is_noisy(self) -> bool:
        return Channel in set(map(type, self.gates))

    def without_noise(self) -> Circuit:
        """The same circuit with its channels left out."""
        gates = tuple(gate for gate in self.gates if isinstance(gate, Gate))
        return dataclasses.replace(self, gates=gates) if self.is_noisy else self

    def unitary_gates(self, purpose: str) -> Sequence[Gate]:
        """The gates of a circuit that has no channels. ``purpose`` ends the refusal of others."""
        if self.is_noisy:
            raise InputError(
                f"A circuit with noise channels cannot {purpose}. Use circuit.without_noise()."
            )
        return cast(Sequence[Gate], self.gates)

    def by_name(self, point: Iterable[Any]) -> dict[str, Any]:
        """The values of the weights and then the inputs, under their names."""
        return dict(zip(self.weight_names + self.input_names, point, strict=True))

    def with_readouts(self, readouts: str | Readout | Iterable[str | Readout]) -> Circuit:
        """The same gates, measured another way."""
        self._check_is_whole("be measured in another way")
        return dataclasses.replace(self, readouts=parse_readouts(readouts))

    def without_entanglers(self) -> Circuit:
        """The same circuit and weights with every gate on two or more qubits left out."""
        local_gates = tuple(gate for gate in self.gates if len(gate.qubits) == 1)
        return dataclasses.replace(self, gates=local_gates)

    def inverse(self) -> Circuit:
        """The circuit that undoes this one, with the same weights, inputs and readouts."""
        self._check_has_no_amplitudes("be inverted")
        gates = tuple(gate.inverse() for gate in reversed(self.unitary_gates("be inverted")))
        return dataclasses.replace(self, gates=gates, phase=-self.phase)

    def compose(self, following: Circuit, qubits: Iterable[int] | None = None) -> Circuit:
        """This circuit, then ``following``, measured by the readouts of ``following``.

        A weight or input that has the same name in both is shared. Use ``renamed`` to part them.

        Args:
            following: The circuit that comes second.
            qubits: Where its qubits go. The default is 0, 1, and so on.

        Returns:
            A circuit as wide as both need. New weights and inputs follow this circuit's own.
        """
        check_circuit(following)
        for part in (self, following):
            part._check_is_whole("be composed")
        following._check_has_no_amplitudes("follow another circuit")
        place = list(range(following.qubits) if qubits is None else qubits)
        if len(set(place)) != len(place) or len(place) != following.qubits:
            raise InputError(f"qubits must be {following.qubits} different qubits, not {place}.")
        inputs = tuple(dict.fromkeys(self.input_names + following.input_names))
        if self.amplitude_qubits and inputs != self.input_names:
            raise InputError(
                "Every input of a circuit with amplitude inputs is an amplitude, so the circuit"
                " that follows it cannot bring inputs of its own."
            )
        weights = tuple(dict.fromkeys(self.weight_names + following.weight_names))
        centre_of = following._centres | self._centres
        centres = tuple(centre_of[name] for name in weights)
        width = max(self.qubits, max(place) + 1)
        return Circuit(
            qubits=width,
            gates=self.gates + tuple(gate.moved(place) for gate in following.gates),
            readouts=tuple(readout.moved(place) for readout in following.readouts),
            weight_names=weights,
            input_names=inputs,
            amplitude_qubits=self.amplitude_qubits,
            weight_centres=centres if any(centres) else (),
            wire_labels=self.wire_labels if width == self.qubits else (),
            phase=self.phase + following.phase,
        )

    def renamed(self, names: Mapping[str, str]) -> Circuit:
        """The same circuit, with the weights and inputs in ``names`` under their new names."""
        check_names(names, self.weight_names + self.input_names, "weight or input")
        weights = {old: Weight(names.get(old, old)) for old in self.weight_names}
        inputs = {old: Input(names.get(old, old)) for old in self.input_names}
        symbols = weights | inputs

        def with_new_names(gate: Gate | Channel) -> Gate | Channel:
            if isinstance(gate, Channel):
                return gate
            angles = tuple(as_angle(angle.evaluate(symbols)) for angle in gate.angles)
            return dataclasses.replace(gate, angles=angles)

        return dataclasses.replace(
            self,
            gates=tuple(map(with_new_names, self.gates)),
            weight_names=tuple(weight.name for weight in weights.values()),
            input_names=tuple(symbol.name for symbol in inputs.values()),
            phase=as_angle(self.phase.evaluate(symbols)),
        )

    @property
    def _centres(self) -> dict[str, float]:
        centres = self.weight_centres or (0.0,) * self.n_weights
        return dict(zip(self.weight_names, centres, strict=True))

    def _check_has_no_amplitudes(self, purpose: str) -> None:
        if self.amplitude_qubits:
            raise InputError(
                f"A circuit with amplitude inputs cannot {purpose}: they set the starting state,"
                " and are not gates."
            )

    def _check_is_whole(self, purpose: str) -> None:
        if self.is_routed:
            raise InputError(
                f"A circuit with a device's noise cannot {purpose}: it holds only what its readouts"
                " need, on the device's qubits. Choose the readouts first, and then add the noise."
                " For bit strings, read out qertify.probability(qubits, bits)."
            )

    def _check_noise(self) -> None:
        self._check_has_no_amplitudes("hold noise channels")
        measured: set[int] = set()
        for gate in self.gates:
            if not measured.isdisjoint(gate.qubits):
                raise InputError(
                    f"{gate} on qubits {gate.qubits} follows a readout error, which must be the"
                    " last thing on its qubit."
                )
            if gate.name == READOUT_ERROR:
                measured.update(gate.qubits)

    def _check_qubits(self) -> None:
        parts: tuple[Gate | Channel | Readout, ...] = (*self.gates, *self.readouts)
        for part in parts:
            if not all(0 <= qubit < self.qubits for qubit in part.qubits):
                raise InputError(
                    f"{part} is on qubits {part.qubits}, but the circuit has 0 to"
                    f" {self.qubits - 1}."
                )
        held = self.amplitude_qubits
        if len(set(held)) != len(held) or not all(0 <= qubit < self.qubits for qubit in held):
            raise InputError(
                f"Amplitudes need different qubits from 0 to {self.qubits - 1}, not {held}."
            )

    def _check_names(self) -> None:
        counts = Counter(self.weight_names + self.input_names)
        repeated = [name for name, count in counts.items() if count > 1]
        if repeated:
            raise InputError(
                f"The name {repeated[0]!r} is given to two weights or inputs; rename one."
            )
        declared = {Weight: set(self.weight_names), Input: set(self.input_names)}
        angles = [angle for gate in self.gates for angle in gate.angles]
        for node in symbols_of([*angles, self.phase]):
            if node.name not in declared[type(node)]:
                raise InputError(
                    f"A gate uses {node!r}, which is not among the circuit's names of that kind."
                )

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What engines derive from this circuit, kept here to spare them comparing circuits."""
        return {}

    @cached_property
    def _fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    @cached_property
    def _hash(self) -> int:
        return hash(self._fields)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Circuit, self._fields  # hashes of text differ between processes

    def __deepcopy__(self, memo: dict[int, Any]) -> Circuit:
        return self

    def __repr__(self) -> str:
        return (
            f"<Circuit: {self.qubits} qubits, {len(self.gates)} gates, {self.n_weights} weights, "
            f"{self.n_inputs} inputs, {len(self.readouts)} readouts>"
        )


def check_size(qubits: int, gates: int) -> None:
    """Refuse a circuit with no qubits, or one past the limits."""
    if qubits < 1:
        raise InputError(f"A circuit needs at least one qubit, not {qubits}.")
    if qubits > MAX_QUBITS or gates > MAX_GATES:
        raise TooLargeError(
            f"A circuit of {qubits:,} qubits and {gates:,} gates is past the limit of"
            f" {MAX_QUBITS:,} qubits and {MAX_GATES:,} gates. Use fewer qubits or layers."
        )


def check_circuit(circuit: object) -> None:
    """Refuse what is commonly passed in a circuit's place."""
    if not isinstance(circuit, Circuit):
        advice = "Import it with from_qiskit, from_pennylane or from_qasm"
        if hasattr(circuit, "model_"):
            advice = "Pass its model_.circuit, with model_.weights"
        raise InputError(f"Expected a qertify Circuit, not a {type(circuit).__name__}. {advice}.")
