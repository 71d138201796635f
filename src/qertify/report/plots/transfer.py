"""Measured transfer beside its estimate and its certificates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qertify.graphs.transferring.result import Performance, SizeResult, TransferResult
from qertify.report.plots.style import BLUE, COLOURS, GREEN, GREY, INK, ORANGE, RED, new_axes

LOOKS = {
    "zero-shot": (BLUE, "o"),
    "rescaled": (COLOURS[4], "D"),
    "fine-tuned": (GREEN, "s"),
    "partly tuned": (COLOURS[3], "P"),
    "restarted": (COLOURS[6], "v"),
    "from scratch": (ORANGE, "^"),
    "simple rule": (GREY, "x"),
}


def estimate_figure(result: TransferResult) -> Figure:
    """Quality against size, over the transfer estimate, as in Figure 2 of arXiv:2510.14533."""
    figure, axes, rows = _size_axes(result, "quality (1 is best)")
    start = result.source.zero_shot.quality
    for at_sizes, found, style in _series(rows):
        means = [one.quality for one in found]
        spreads = [one.quality_spread for one in found]
        axes.errorbar(at_sizes, means, spreads, capsize=2, **style)
    axes.plot(
        result.source.size, start, "*", color=INK, markersize=13, label="source size", zorder=5
    )
    sizes = np.array([row.size for row in rows])
    line = np.array(
        [row.estimate.fitted_without_generalisation if row.estimate else start for row in rows],
        float,
    )
    if not np.isnan(line).any():
        axes.plot(sizes, line, "--", color=RED, label="fitted estimate, without G_n")
        axes.fill_between(sizes, line, 1.0, color=GREEN, alpha=0.08, linewidth=0)
        lowered = line - result.generalisation[result.regime]
        axes.plot(sizes, lowered, ":", color=RED, label="fitted estimate")
    axes.set_ylim(max(0.0, axes.get_ylim()[0]), 1.02)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure


def ratio_figure(result: TransferResult) -> Figure:
    """The mean ratio against size, with the certified limit on the zero-shot one."""
    to = "the optimum or its bound" if result.reference == "optimum" else "the simple rule"
    figure, axes, rows = _size_axes(result, f"ratio to {to}")
    for sizes, found, style in _series(rows):
        axes.plot(sizes, [one.mean_ratio for one in found], **style)
    certificates = [row.zero_shot.certificate for row in rows]
    limits = [
        one.risk_bound if one.return_bound is None else one.return_bound for one in certificates
    ]
    axes.plot([row.size for row in rows], limits, "--", color=BLUE, label="zero-shot, certified")
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure


def _series(rows: list[SizeResult]) -> Iterator[tuple[list[int], list[Performance], Any]]:
    """For each kind of policy: the sizes that it was scored at, how it did, and how to draw it."""
    for name, (colour, marker) in LOOKS.items():
        if scored := [row for row in rows if name in row.performances]:
            style = {"color": colour, "marker": marker, "linewidth": 1, "label": name}
            yield [row.size for row in scored], [row.performances[name] for row in scored], style


def _size_axes(result: TransferResult, label: str) -> tuple[Figure, Axes, list[SizeResult]]:
    figure, axes = new_axes(height=3.4)
    rows = result.rows
    axes.set(xscale="log", xlabel="size", ylabel=label)
    axes.set_xticks([row.size for row in rows], [str(row.size) for row in rows])
    axes.minorticks_off()
    return figure, axes, rows
