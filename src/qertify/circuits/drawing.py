"""Laying a circuit out in columns, and drawing it as text with its dead gates marked."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qertify.base.text import first_few, shortened
from qertify.circuits.angles import Angle, walk
from qertify.circuits.channels import Channel
from qertify.circuits.circuit import Circuit
from qertify.circuits.gates import Gate
from qertify.circuits.pruning import light_cone

CONTROL = "@"
NOISE = "~"
MOST_QUBITS = 16
MOST_COLUMNS = 80

_CONTROLLED = {
    "cnot": "X",
    "toffoli": "X",
    "cy": "Y",
    "cz": CONTROL,
    "crx": "RX",
    "cry": "RY",
    "crz": "RZ",
    "cphase": "P",
}


class Placed(NamedTuple):
    """A gate in a drawing."""

    gate: Gate | Channel
    is_live: bool
    wires: range
    """The wires that it touches or crosses, among those shown."""

    def symbols(self) -> dict[int, tuple[str, str]]:
        """For each of its qubits that is shown, the name to write there and the angles to write
        with it.
        """
        gate = self.gate
        if isinstance(gate, Channel):
            return {qubit: (NOISE, "") for qubit in gate.qubits if qubit in self.wires}
        *others, last = gate.qubits
        name = (
            f"R{gate.pauli}"
            if 0 < len(gate.pauli) <= 3
            else gate.name.upper().replace("PHASE", "P")
        )
        names = dict.fromkeys(gate.qubits, name)
        if gate.name in _CONTROLLED:
            names = dict.fromkeys(others, CONTROL) | {last: _CONTROLLED[gate.name]}
        elif len(gate.pauli) > 3:
            names = {
                qubit: f"R.{letter}" for qubit, letter in zip(gate.qubits, gate.pauli, strict=True)
            }
        angles = shortened(",".join(map(_angle_text, gate.angles)))
        return {
            qubit: (name, angles if qubit == last else "")
            for qubit, name in names.items()
            if qubit in self.wires
        }


class Layout(NamedTuple):
    """The part of a circuit that a drawing shows."""

    qubits: int
    columns: list[list[Placed]]
    note: str
    """What was left out, if anything."""


def lay_out(circuit: Circuit) -> Layout:
    """Move each gate as far left as it can go.

    Only the first qubits and columns of a large circuit are kept.
    """
    live = set(light_cone(circuit).gates)
    qubits = min(circuit.qubits, MOST_QUBITS)
    free_from = [0] * qubits
    columns: list[list[Placed]] = [[] for _ in range(MOST_COLUMNS)]
    barriers = _layer_edges(circuit)
    for position, gate in enumerate(circuit.gates):
        if position in barriers:
            free_from = [max(free_from)] * qubits
        if wires := range(min(gate.qubits), min(max(gate.qubits) + 1, qubits)):
            column = max(free_from[wires.start : wires.stop])
            free_from[wires.start : wires.stop] = [column + 1] * len(wires)
            if column < MOST_COLUMNS:
                columns[column].append(Placed(gate, position in live, wires))
    columns = [column for column in columns if column]
    shown = sum(map(len, columns))
    note = (
        f"Shown: {qubits} of {circuit.qubits:,} qubits and {shown:,} of {len(circuit.gates):,}"
        f" gates{' and channels' * circuit.is_noisy}."
    )
    return Layout(
        qubits, columns, note if (qubits, shown) != (circuit.qubits, len(circuit.gates)) else ""
    )


def _layer_edges(circuit: Circuit) -> set[int]:
    """Where each run of one-qubit gates that covers every qubit starts and stops.

    Such layers are kept upright.
    """
    edges = set()
    for is_local, grouped in itertools.groupby(
        enumerate(circuit.gates), lambda item: len(item[1].qubits) == 1
    ):
        run = dict(grouped)
        if is_local and len({gate.qubits for gate in run.values()}) == circuit.qubits:
            edges |= {min(run), max(run) + 1}
    return edges


def fold(widths: Sequence[float], limit: float) -> Iterator[range]:
    """Split columns into consecutive strips that are each at most about `limit` wide."""
    start = 0
    for stop in range(1, len(widths)):
        if sum(widths[start : stop + 1]) > limit:
            # A narrow column before a wide one is usually the end of a layer, the best place to
            # break.
            late = range(stop, (start + 2 * stop) // 3, -1)
            cut = next((index for index in late if 2 * widths[index - 1] < widths[index]), stop)
            yield range(start, cut)
            start = cut
    yield range(start, len(widths))


def wire_names(circuit: Circuit, qubits: int) -> list[str]:
    """What to write before each of the first wires."""
    labels = circuit.wire_labels[:qubits] or range(qubits)
    return [f"q{label}" if isinstance(label, int) else shortened(label) for label in labels]


def draw(circuit: Circuit, width: int = 110) -> str:
    """Draw the circuit in lines of about `width` characters.

    `@` is a control, and a gate in braces is dead.
    """
    layout = lay_out(circuit)
    names = wire_names(circuit, layout.qubits)
    margin = max(map(len, names)) + 1
    heads = [line for name in names for line in (name.ljust(margin) + "-", " " * (margin + 1))]
    columns = [_column_lines(column, layout.qubits) for column in layout.columns]
    strips = (
        "\n".join(
            "".join(parts).rstrip()
            for parts in zip(heads, *columns[strip.start : strip.stop], strict=True)
        )
        for strip in fold([len(column[0]) for column in columns], width - margin - 1)
    )
    return "\n\n".join([*(strip.rstrip() for strip in strips), layout.note]).rstrip()


def describe(circuit: Circuit) -> list[str]:
    """The circuit's size and readouts, its light cone, and any dead weights and inputs, in a
    sentence each.
    """
    cone = light_cone(circuit)
    readouts = first_few(circuit.readouts, show=lambda readout: shortened(str(readout), 40))
    gates = len(circuit.without_noise().gates)
    sentences = [
        (
            f"Qubits: {circuit.qubits:,}. Gates: {gates:,}. Weights:"
            f" {circuit.n_weights:,}. Inputs: {circuit.n_inputs:,}. Read out: {readouts}."
        ),
        (
            f"The light cone, all that can change a readout, holds {len(cone.qubits):,} of"
            f" {circuit.qubits:,} qubits and {len(cone.weights):,} of {circuit.n_weights:,}"
            " weights."
        ),
    ]
    if circuit.is_noisy:
        sentences.append(f"Noise channels, drawn as {NOISE}: {len(circuit.gates) - gates:,}.")
    for label, names in (
        ("Dead weights", dead_weights(circuit)),
        ("Inputs that it cannot see", dead_inputs(circuit)),
    ):
        if names:
            sentences.append(f"{label}: {first_few(names, show=shortened)}.")
    return sentences


def dead_weights(circuit: Circuit) -> tuple[str, ...]:
    """The names of the weights outside the light cone."""
    return _all_but(circuit.weight_names, light_cone(circuit).weights)


def dead_inputs(circuit: Circuit) -> tuple[str, ...]:
    """The names of the inputs outside the light cone."""
    return _all_but(circuit.input_names, light_cone(circuit).inputs)


def _all_but(names: tuple[str, ...], positions: tuple[int, ...]) -> tuple[str, ...]:
    live = set(positions)
    return tuple(name for position, name in enumerate(names) if position not in live)


def _column_lines(column: list[Placed], qubits: int) -> list[str]:
    """Even lines are wires, and odd lines the space below each."""
    cells = [""] * (2 * qubits)
    for placed in column:
        for line in range(2 * placed.wires.start, min(2 * max(placed.gate.qubits), len(cells))):
            cells[line] = "|"
        for qubit, (name, angles) in placed.symbols().items():
            label = f"{name}({angles})" if angles else name
            cells[2 * qubit] = label if placed.is_live else f"{{{label}}}"
    width = max(map(len, cells))
    fills = itertools.cycle("- ")
    return [f"{cell:{fill}^{width}}{fill}" for cell, fill in zip(cells, fills, strict=False)]


def _angle_text(angle: Angle) -> str:
    # Printing a huge expression could take for ever.
    is_long = len(list(itertools.islice(walk([angle]), 16))) == 16
    return "..." if is_long else str(angle)
