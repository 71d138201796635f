"""A circuit diagram, with the light cone shaded and dead gates greyed out."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from qertify.base.text import shortened
from qertify.circuits import Circuit, Input, light_cone
from qertify.circuits.drawing import (
    CONTROL,
    MOST_COLUMNS,
    Layout,
    Placed,
    fold,
    lay_out,
    wire_names,
)
from qertify.report.plots.style import BLUE, GREEN, GREY, INK, literal

_CONE = "#fdf0cf"
_DEAD = "#e4e7eb"
# Lengths are in units of the distance between two wires.
_INCHES = 0.4
_STRIP_WIDTH = 21.0
_MARGIN = 1.6


def circuit_diagram(circuit: Circuit) -> Figure:
    """Gates that take an input are green, others with weights blue, and dead ones grey.

    Long circuits are folded.
    """
    layout = lay_out(circuit)
    widths = [0.5 if all(map(_is_dots, column)) else 1.1 for column in layout.columns]
    strips = list(fold(widths, _STRIP_WIDTH))
    width = max(min(sum(widths), _STRIP_WIDTH) + 2 * _MARGIN, 16)
    height = len(strips) * (layout.qubits + 0.6) + 0.9
    figure = Figure(figsize=(width * _INCHES, height * _INCHES))
    axes = figure.add_axes(
        (0, 0, 1, 1), xlim=(-_MARGIN, width - _MARGIN), ylim=(height - 0.6, -0.6)
    )
    axes.set_axis_off()
    read = {qubit for readout in circuit.readouts for qubit in readout.qubits}
    ends = _cone_ends(layout, read, light_cone(circuit).qubits)
    for number, strip in enumerate(strips):
        top = number * (layout.qubits + 0.6)
        edges = [0.0, *itertools.accumulate(widths[strip.start : strip.stop])]
        for qubit, name in enumerate(wire_names(circuit, layout.qubits)):
            lit = edges[min(max(ends[qubit] - strip.start, 0), len(strip))]
            _draw_wire(axes, top + qubit, name, edges[-1], lit)
            if qubit in read and strip is strips[-1] and len(layout.columns) < MOST_COLUMNS:
                axes.text(
                    edges[-1] + 0.3,
                    top + qubit,
                    "read",
                    va="center",
                    size=8,
                    color=INK,
                    weight="bold",
                )
        for index, (left, right) in zip(strip, itertools.pairwise(edges), strict=True):
            for placed in layout.columns[index]:
                _draw_gate(axes, placed, (left + right) / 2, top)
    keys = {"light cone": _CONE, "takes an input": GREEN, "weights only": BLUE, "dead": _DEAD}
    handles = [Patch(color=colour, label=label) for label, colour in keys.items()]
    axes.legend(handles=handles, loc="lower left", ncols=4, frameon=False, fontsize=9)
    if layout.note:
        axes.set_title(layout.note, size=9, loc="left", color=INK)
    return figure


def _is_dots(placed: Placed) -> bool:
    return placed.gate.name in ("cnot", "cz", "toffoli")


def _cone_ends(layout: Layout, read: set[int], sources: tuple[int, ...]) -> list[int]:
    """For each wire, the number of columns for which its state can still reach a readout."""
    ends = dict.fromkeys(range(layout.qubits), 0)
    carrying = set(sources)
    for count, column in enumerate(layout.columns, 1):
        for gate in (placed.gate for placed in column if placed.is_live):
            carrying.update(gate.qubits if gate.angles else ())
            ends.update(dict.fromkeys(carrying.intersection(gate.qubits), count))
    return [len(layout.columns) if qubit in read else ends[qubit] for qubit in range(layout.qubits)]


def _draw_wire(axes: Axes, y: float, name: str, length: float, lit: float) -> None:
    if lit:
        axes.fill_between([-0.15, lit], y - 0.5, y + 0.5, color=_CONE, linewidth=0, zorder=0)
    axes.plot([-0.15, length + 0.15], [y, y], color=GREY, linewidth=1, zorder=1)
    axes.text(-0.3, y, literal(shortened(name, 8)), ha="right", va="center", size=9, color=INK)


def _draw_gate(axes: Axes, placed: Placed, x: float, top: float) -> None:
    line = INK if placed.is_live else GREY
    if len(placed.gate.qubits) > 1:
        bottom = min(max(placed.gate.qubits), placed.wires.stop - 0.5)
        axes.plot(
            [x, x], [top + placed.wires.start, top + bottom], color=line, linewidth=1.2, zorder=2
        )
    for qubit, (name, _) in placed.symbols().items():
        if name == CONTROL:
            axes.plot(x, top + qubit, "o", color=line, markersize=5)
        elif _is_dots(placed):
            axes.plot(x, top + qubit, "o", color=line, markerfacecolor="white", markersize=10)
            axes.plot(x, top + qubit, "+", color=line, markersize=10)
        else:
            box = {"boxstyle": "round,pad=0.42", "facecolor": _fill(placed), "linewidth": 0}
            ink = "white" if placed.is_live else "#6b7580"
            size = 8.5 if len(name) < 4 else 6.5
            axes.text(
                x, top + qubit, name, ha="center", va="center", size=size, color=ink, bbox=box
            )


def _fill(placed: Placed) -> str:
    symbols = [symbol for angle in placed.gate.angles for symbol in angle.symbols]
    if not placed.is_live:
        return _DEAD
    return (
        GREEN if any(isinstance(symbol, Input) for symbol in symbols) else BLUE if symbols else INK
    )
