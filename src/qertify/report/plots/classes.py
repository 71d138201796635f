"""How a classifier did: the error in each class, the confusion matrix, ROC and calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from qertify.base.text import short_names
from qertify.report.plots.style import BLUE, COLOURS, GREY, INK, ORANGE, WIDTH, literal, new_axes
from qertify.supervised.assessing.performance import FALSE_ALARM_RATES, Calibration, ClassFigures

_SQUARE = 3.9
_NAMED_CURVES = 6


def confusion_plot(figures: ClassFigures, classes: Sequence[object]) -> Figure:
    """The confusion matrix, shaded by the share of each true class, so that rare ones show."""
    counts = figures.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = [literal(name) for name in short_names(classes, 22)]
    margin = 0.075 * max(map(len, names))
    side = min(1.5 + 0.5 * len(names) + margin, WIDTH)
    figure, axes = new_axes(side, side)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    size = 10 if len(names) <= 10 else 7
    for row, column in np.argwhere(counts > 0):
        axes.text(
            column,
            row,
            f"{counts[row, column]:,}",
            ha="center",
            va="center",
            size=size,
            color="white" if shares[row, column] > 0.55 else INK,
            in_layout=False,
        )
    slant: dict[str, Any] = {}
    if margin * len(names) > side - margin - 0.5:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), names, **slant)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="answer", ylabel="true class")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.grid(visible=False)
    return figure


def roc_plot(figures: ClassFigures, classes: Sequence[object]) -> Figure:
    """Each class's ROC curve against the rest. Of many, only the hardest few are named."""
    figure, axes = _unit_square("false alarms among the other rows", "share of the class found")
    names = short_names(classes, 22)
    hardest_first = sorted(figures.roc, key=lambda label: figures.roc[label].mean())
    named = hardest_first if len(hardest_first) <= _NAMED_CURVES else hardest_first[:3]
    rates = np.r_[0, FALSE_ALARM_RATES]
    for label in hardest_first[len(named) :]:
        axes.plot(rates, np.r_[0, figures.roc[label]], color=GREY, linewidth=0.6)
    lines = [
        axes.plot(rates, np.r_[0, figures.roc[label]], color=colour, linewidth=1.8)[0]
        for label, colour in zip(named, COLOURS, strict=False)
    ]
    if len(classes) == 2:
        for label in named:  # where the model's own answers lie on its curve
            errors = figures.class_errors
            axes.scatter(errors[1 - label], 1 - errors[label], color=INK, zorder=3, clip_on=False)
    axes.legend(
        lines,
        [literal(names[label]) for label in named],
        title=None if named is hardest_first else "the hardest classes",
        loc="lower right",
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
    return figure


def calibration_plot(calibration: Calibration) -> Figure:
    """What happened against what was stated. A dot's area grows with its rows."""
    figure, axes = _unit_square("stated probability", "how often it came true")
    sizes = 12 + 160 * np.sqrt(calibration.rows / calibration.rows.max())
    axes.plot(calibration.stated, calibration.observed, color=BLUE, linewidth=1, alpha=0.4)
    axes.scatter(calibration.stated, calibration.observed, sizes, color=BLUE, clip_on=False)
    return figure


def _unit_square(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, axes = new_axes(_SQUARE - 0.2, _SQUARE)
    axes.plot([0, 1], [0, 1], color=ORANGE, linestyle="--", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes
