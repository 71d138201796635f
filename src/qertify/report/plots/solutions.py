"""A picture of a solution, chosen by the type of its instance."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike
from scipy import sparse

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.text import shortened
from qertify.graphs.discrete.flow_shop import completion_times
from qertify.graphs.discrete.instances import (
    Assignment,
    Colouring,
    FlowShop,
    Matching,
    Packing,
    Qap,
    Qubo,
    SetPacking,
)
from qertify.graphs.tsp.instance import Cities
from qertify.report.plots.style import BLUE, GREY, INK, ORANGE, RED, literal, new_axes
from qertify.report.plots.tours import tour_figure

Picture = tuple[str, Figure | None]
"""A sentence on what is drawn, and the drawing."""

_MOST_LABELS, _LONGEST_LABEL = 30, 16
_MOST_PIXELS, _MOST_LINES, _MOST_BARS = 250, 5_000, 20_000
_MOST_SPRUNG = 100
_PALE = LinearSegmentedColormap.from_list("pale", ["white", "#6aaed6"])


@functools.singledispatch
def solution_picture(instance: Any, solution: IntArray) -> Picture:
    """``solution`` is as the problem's ``objective`` takes it."""
    return "", None


@solution_picture.register
def _tour(instance: Cities, solution: IntArray) -> Picture:
    return "", tour_figure(instance, solution)


@solution_picture.register
def _qubo(instance: Qubo, solution: IntArray) -> Picture:
    size, graph = instance.size, instance.graph
    order = _first(solution, size)
    ends = np.argsort(order)[np.vstack([graph.edges, np.arange(size).repeat(2).reshape(-1, 2)])]
    halves = sparse.coo_array((np.append(graph.weights, instance.linear) / 2, ends.T), (size, size))
    labels = [instance.labels[at] for at in order]
    figure, axes = _matrix_axes(halves + halves.T, labels, labels, "entry of Q", is_signed=True)
    corners = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * len(solution) - 0.5
    axes.plot(*corners, color=INK, linewidth=1.5, clip_on=False)
    axes.set(xlabel="variable", ylabel="variable")
    text = "The matrix Q over bits, with the chosen variables first. The framed entries sum to the"
    return f"{text} objective{', less its constant' * bool(instance.offset)}.", figure


@solution_picture.register
def _assignment(instance: Assignment, solution: IntArray) -> Picture:
    costs = np.where(instance.forbidden, np.nan, instance.costs)
    labels, cells = (instance.labels, instance.column_labels), (np.arange(instance.size), solution)
    if instance.is_transposed:
        costs, labels, cells = costs.T, labels[::-1], cells[::-1]
    return "The table of costs. Dots mark the chosen cells.", _cells(costs, labels, cells, "cost")


@solution_picture.register
def _matching(instance: Matching, solution: IntArray) -> Picture:
    vertices = instance.resource_labels
    if instance.sides is None:
        figure, axes, points = _graph_axes(vertices, instance.ends, np.arange(instance.size))
        chosen = points[instance.ends[solution]]
        width = float(np.clip(200 / len(points), 0.2, 2.5))
        axes.add_collection(LineCollection(list(chosen), colors=ORANGE, linewidths=width))
        axes.scatter(points[:, 0], points[:, 1], s=_dot_area(len(points)), color=BLUE, zorder=3)
        return "The graph, with the matched edges in orange.", figure
    rows, cells = instance.size, instance.ends - [0, instance.size]
    weights = sparse.coo_array((instance.profits, cells.T), instance.sides)
    figure = _cells(weights, (vertices[:rows], vertices[rows:]), cells[solution].T, "weight")
    return "The table of weights. Dots mark the matched cells.", figure


@solution_picture.register
def _qap(instance: Qap, solution: IntArray) -> Picture:
    figure, axes = new_axes(height=3.6)
    flows, distances = instance.flows.ravel(), instance.distances[solution][:, solution].ravel()
    levels = np.unique(distances)
    margin = np.ptp(levels) / (2 * len(levels) - 2 or 1) or 0.5  # which centres even levels
    edges = np.linspace(levels[0] - margin, levels[-1] + margin, min(30, len(levels)) + 1)
    # At random, any flow between two facilities is as likely on one pair of locations as another.
    is_own = np.eye(instance.size, dtype=np.bool_).ravel()
    spread = np.where(is_own, flows[is_own].mean(), flows[~is_own].sum() / max(1, (~is_own).sum()))
    axes.stairs(
        np.histogram(distances, edges, weights=flows)[0], edges, fill=True, label="solution"
    )
    at_random = np.histogram(distances, edges, weights=spread)[0]
    axes.stairs(at_random, edges, color=ORANGE, linewidth=2, label="random placement")
    axes.set(xlabel="distance (the second matrix)", ylabel="flow (the first matrix)")
    axes.legend(frameon=False)
    return "How much flow travels each distance. A good placement moves it to the left.", figure


@solution_picture.register
def _colouring(instance: Colouring, solution: IntArray) -> Picture:
    order = np.argsort(solution, kind="stable")
    figure, axes, points = _graph_axes(instance.labels, instance.graph.edges, order)
    colours = _distinct_colours(solution.max() + 1)[solution]
    axes.scatter(points[:, 0], points[:, 1], s=_dot_area(len(points)), c=colours, zorder=3)
    return "The coloured graph. No edge joins two vertices of one colour.", figure


@solution_picture.register
def _knapsack(instance: Packing, solution: IntArray) -> Picture:
    capacities, loads = instance.capacities, instance.loads(solution)
    shares = np.divide(loads, capacities, np.zeros(len(loads)), where=capacities > 0)
    shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LABELS])
    figure, axes = new_axes(0.9 + 0.26 * len(shown))
    places = np.arange(len(shown))
    whole = axes.barh(places, 100, color="#e9ecef", height=0.7)
    axes.barh(places, 100 * shares[shown], color=BLUE, height=0.7)
    filled = [f"{loads[at]:,.8g} of {capacities[at]:,.8g}" for at in shown]
    axes.bar_label(whole, filled, padding=4, fontsize=9)
    _name_ticks(axes.yaxis, [instance.resource_labels[at] for at in shown])
    axes.set(xlabel="% filled", ylabel="capacity", xlim=(0, 125), xticks=range(0, 101, 25))
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.grid(visible=False)
    which = "each capacity" if len(shown) == len(shares) else "the fullest capacities"
    return f"How much the chosen items fill of {which}.", figure


@solution_picture.register
def _set_packing(instance: SetPacking, solution: IntArray) -> Picture:
    figure, axes = new_axes(height=5.0)
    sets = _first(solution, instance.size)
    elements = _first(instance.uses[solution].indices, len(instance.room))
    members = instance.uses[sets][:, elements].tocoo()
    area = _dot_area(max(members.shape)) / 2
    for is_chosen, colour in ((False, GREY), (True, RED)):
        shown = _thinned(np.flatnonzero((members.row < len(solution)) == is_chosen), _MOST_BARS)
        axes.scatter(members.col[shown], members.row[shown], area, colour, marker="s", linewidths=0)
    _name_ticks(axes.yaxis, [instance.labels[at] for at in sets])
    _name_ticks(axes.xaxis, [instance.resource_labels[at] for at in elements])
    axes.set(xlabel="element", ylabel="set")
    axes.invert_yaxis()
    return "Each set's elements. The chosen sets come first, in colour, and share none.", figure


@solution_picture.register
def _flow_shop(instance: FlowShop, solution: IntArray) -> Picture:
    times = instance.times[solution]
    ends, machines = completion_times(times), times.shape[1]
    figure, axes = new_axes(min(7.0, 1.2 + 0.3 * machines))
    # Where bars would be thinner than a pixel, one stands for a run of jobs.
    firsts = _thinned(np.arange(instance.size), _MOST_BARS // machines)
    lasts = np.append(firsts[1:], instance.size) - 1
    left, right = (ends - times)[firsts].ravel(), ends[lasts].ravel()
    level = np.tile(np.arange(machines), len(firsts))
    x, y = np.array([left, right, right, left]), level + 0.4 * np.array([[-1], [-1], [1], [1]])
    colours = _distinct_colours(20)[np.arange(len(firsts)).repeat(machines) % 20]
    axes.add_collection(PolyCollection(list(np.dstack([x.T, y.T])), facecolors=colours))
    for bar in range(len(left)) if instance.size <= _MOST_LABELS else ():
        label = _short(instance.labels[solution[bar // machines]])
        if right[bar] - left[bar] > 0.011 * len(label) * ends.max():
            middle = (left[bar] + right[bar]) / 2
            axes.text(middle, level[bar], label, ha="center", va="center", fontsize=7)
    _name_ticks(axes.yaxis, instance.machine_labels)
    axes.set(
        xlabel="time", ylabel="machine", xlim=(0, ends.max() or 1), ylim=(machines - 0.5, -0.5)
    )
    axes.grid(axis="y", visible=False)
    return "The schedule. A job keeps its colour from machine to machine.", figure


def _cells(matrix: Any, labels: Sequence[Sequence[Hashable]], cells: Any, unit: str) -> Figure:
    figure, axes = _matrix_axes(matrix, labels[0], labels[1], unit)
    area = _dot_area(max(matrix.shape))
    axes.scatter(cells[1], cells[0], area, RED, linewidths=0)
    axes.set(xlabel="column", ylabel="row")
    return figure


def _matrix_axes(
    matrix: Any,
    rows: Sequence[Hashable],
    columns: Sequence[Hashable],
    unit: str,
    is_signed: bool = False,
) -> tuple[Figure, Axes]:
    """A large matrix is drawn by the means of its blocks."""
    figure, axes = new_axes(height=5.6, width=7.0)
    shown: Any = _block_means(len(rows)) @ matrix @ _block_means(len(columns)).T
    shown = shown if isinstance(shown, np.ndarray) else shown.toarray()
    reach = float(np.abs(shown).max()) or 1.0
    scale: Any = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if is_signed else {"cmap": _PALE}
    extent = (-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5)
    image = axes.imshow(shown, extent=extent, aspect="auto", interpolation="nearest", **scale)
    figure.colorbar(image, label=unit if shown.shape == matrix.shape else f"mean {unit} in a block")
    _name_ticks(axes.yaxis, rows)
    _name_ticks(axes.xaxis, columns)
    axes.set(facecolor=GREY, autoscale_on=False)  # grey shows through a forbidden cell
    axes.grid(visible=False)
    return figure, axes


def _block_means(count: int) -> Any:
    blocks = np.arange(count) * min(count, _MOST_PIXELS) // count
    return sparse.csr_array((1 / np.bincount(blocks)[blocks], (blocks, np.arange(count))))


def _graph_axes(
    labels: Sequence[Hashable], edges: IntArray, order: IntArray
) -> tuple[Figure, Axes, FloatArray]:
    """The edges, and where the vertices are: by springs, or if many, round a circle in order."""
    import networkx as nx

    figure, axes = new_axes(height=6.0, width=6.4)
    angles = 2 * np.pi * np.argsort(order) / len(order)
    points = np.column_stack([np.sin(angles), np.cos(angles)])
    if len(labels) <= _MOST_SPRUNG:
        graph: nx.Graph[int] = nx.empty_graph(len(labels))
        graph.add_edges_from(edges.tolist())
        points = np.array(list(nx.spring_layout(graph, k=0.6, seed=0).values()))
    lines = points[_thinned(edges, _MOST_LINES)]
    width = float(np.clip(150 / (1 + len(lines)), 0.08, 1.0))
    axes.add_collection(LineCollection(list(lines), colors=GREY, linewidths=width))
    for label, point in zip(labels, points, strict=True) if len(labels) <= _MOST_LABELS else ():
        axes.annotate(_short(label), point, xytext=(6, 5), textcoords="offset points", fontsize=8)
    axes.set_aspect(1)
    axes.set_axis_off()
    return figure, axes, points


def _name_ticks(axis: Axis, labels: Sequence[Hashable]) -> None:
    def name(place: float, _: object) -> str:
        return _short(labels[int(place)]) if place in range(len(labels)) else ""

    axis.set_major_locator(MaxNLocator(_MOST_LABELS + 1, integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(name))
    if axis.axis_name == "x" and any(len(str(label)) > 2 for label in labels):  # type: ignore[attr-defined]
        axis.set_tick_params(labelrotation=90)


def _short(label: Hashable) -> str:
    return literal(shortened(str(label), _LONGEST_LABEL))


def _first(chosen: ArrayLike, count: int) -> IntArray:
    """The numbers below ``count``, with the chosen ones first."""
    return np.concatenate([chosen, np.setdiff1d(np.arange(count), chosen)])


def _thinned(rows: IntArray, most: int) -> IntArray:
    return rows[:: 1 + len(rows) // most]


def _dot_area(count: int) -> float:
    return float(np.clip(3000 / count, 5, 90))


def _distinct_colours(count: int) -> FloatArray:
    """Neighbours in the list differ most."""
    steps = np.arange(count)
    if count <= 20:
        return np.asarray(colormaps["tab20"](2 * steps % 20 + steps // 10))
    return np.asarray(colormaps["turbo"](steps * 0.618034 % 1))
