"""Plots of a sweep's cells: means with their standard errors, and scatters."""

from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from qertify.base.checks import check_names
from qertify.errors import InputError
from qertify.report.plots.style import COLOURS, GREY, literal, new_axes
from qertify.studies.results import SweepResult, errors_in_interval
from qertify.studies.typesetting import label_text

_LINES = ("-", "--", ":", "-.")
_MOST_TICKS = 16
_MOST_LINES = 12
_LOG_SPAN = 20
_NUDGE_INCHES = 0.05


def plot_sweep(
    result: SweepResult, metric: str, x: str | None = None, by: str | Sequence[str] | None = None
) -> Figure:
    """Plot a metric's mean against one setting, with a line for each value of the others.

    Bars are one standard error, or 95% intervals for ``result.with_intervals()``. A setting that
    is neither ``x`` nor in ``by`` is averaged within each seed, and the title names it.

    Args:
        result: What ``sweep`` or ``read_results`` returned.
        metric: The metric to draw.
        x: The setting along the axis. By default, the numeric one with the most values.
        by: The setting or settings that get a line for each value. By default, as many of the
            others as make up to 12 lines.

    Returns:
        A Matplotlib figure. Call its ``savefig``, or change it first through its ``axes``.

    Example:
        >>> import qertify as qt
        >>> grid = {"noise": [0, 0.1], "layers": [1, 2, 3]}
        >>> study = qt.Study(lambda noise, layers, seed: {"loss": noise * layers}, grid)
        >>> figure = qt.plot_sweep(qt.sweep(study, workers=1), "loss", x="layers", by="noise")
        >>> figure.axes[0].get_legend_handles_labels()[1]
        ['0', '0.1']
    """
    if not isinstance(result, SweepResult) or not result.cells:
        raise InputError("There is nothing to plot. Give a sweep's result with finished cells.")
    check_names([metric], result.metrics, "metric")
    cells = result.cell_table
    by = [by] if isinstance(by, str) else by
    x = x or min(axes_to_plot(result), key=lambda axis: axis in (by or ()))
    check_names([x], result.axes, "varied setting")
    others = [axis for axis in result.axes if axis != x]
    check_names(by or (), others, "other setting")
    for axis in result.axes:
        if not _is_numeric(cells[axis]):
            cells[axis] = [label_text(cell[axis]) for cell in result.cells]
    varied = [axis for axis in others if cells[axis].nunique() > 1]
    by = _for_lines(cells, varied) if by is None else by
    pooled = ", ".join(axis for axis in varied if axis not in by)
    bars = "95% intervals" if result.has_intervals else "one standard error"
    return means(
        cells,
        x,
        [metric],
        by,
        log_x=_spans_decades(cells[x]),
        intervals=result.has_intervals,
        title=f"Bars: {bars}" + (f". Averaged over {pooled}" if pooled else ""),
    )


def axes_to_plot(result: SweepResult) -> list[str]:
    """The numeric settings that vary, the one with most values first, or else the best other."""
    table = result.table
    counts = {axis: table[axis].nunique(dropna=False) for axis in reversed(result.axes)}
    ranked = sorted(counts, key=lambda axis: -counts[axis])
    return [axis for axis in ranked if counts[axis] > 1 and _is_numeric(table[axis])] or ranked[:1]


def means(
    cells: pd.DataFrame,
    x: str,
    metrics: Sequence[str],
    by: Sequence[str] = (),
    *,
    paper: pd.DataFrame | None = None,
    log_x: bool = False,
    intervals: bool = False,
    title: str = "",
) -> Figure:
    """Each metric's mean ± one standard error against the setting ``x``, coloured by ``by``.

    ``paper`` has the same columns, and is drawn as hollow marks.
    """
    figure, axes = new_axes(3.0)
    values = list(dict.fromkeys(cells[x]))
    numeric = _is_numeric(cells[x])
    places = {value: value if numeric else at for at, value in enumerate(values)}
    groups = list(_groups(cells, by))
    colours = _colours(len(groups) if by else len(metrics))
    for number, (where, group) in enumerate(groups):
        for kind, metric in enumerate(metrics):
            series = number if by else kind
            found = _over_seeds(group, x, metric)
            names = [*map(label_text, where.values()), *([metric] if len(metrics) > 1 else [])]
            drawn = axes.errorbar(
                found.index.map(places),
                found["mean"],
                found["sem"] * (errors_in_interval(found["count"]) if intervals else 1),
                label=literal(", ".join(names)),
                color=colours[series],
                linestyle=_LINES[kind % len(_LINES)] if numeric else "none",
                marker="o",
                markersize=4,
                capsize=2,
            )
            _nudge(axes, drawn.get_children(), series - (len(colours) - 1) / 2)
            if paper is not None and {x, metric, *by} <= set(paper.columns):
                theirs = paper[(paper[list(by)] == pd.Series(where)).all(axis=1)]
                _mark(axes, theirs[x].map(places), theirs[metric], colours[series])
    if any(line.get_marker() == "D" for line in axes.lines):
        axes.plot([], [], "D", color=GREY, markerfacecolor="none", label="the paper")
    _tick(axes, values, numeric, log_x)
    _finish(axes, x, metrics, by, title)
    return figure


def scatter(
    cells: pd.DataFrame, x: str, y: str, by: Sequence[str] = (), *, title: str = ""
) -> Figure:
    """One point for each cell: the metric ``y`` against the metric ``x``, coloured by ``by``."""
    figure, axes = new_axes(3.0)
    for where, group in _groups(cells, by):
        label = literal(", ".join(map(str, where.values())))
        axes.scatter(group[x], group[y], s=14, alpha=0.65, linewidths=0, label=label)
    _finish(axes, x, [y], by, title)
    return figure


def _is_numeric(setting: "pd.Series[Any]") -> bool:
    """Whether a setting's values lie on a scale, and are not just names."""
    return setting.dtype.kind in "iuf" and bool(setting.notna().all())


def _spans_decades(setting: "pd.Series[Any]") -> bool:
    if not _is_numeric(setting) or setting.min() < 0:
        return False
    return bool(setting.max() >= _LOG_SPAN * setting[setting > 0].min())


def _for_lines(cells: pd.DataFrame, settings: Sequence[str]) -> list[str]:
    chosen: list[str] = []
    for setting in settings:
        if len(cells[[*chosen, setting]].drop_duplicates()) <= _MOST_LINES:
            chosen.append(setting)
    return chosen


def _over_seeds(cells: pd.DataFrame, x: str, metric: str) -> pd.DataFrame:
    """Other settings are averaged within each seed. As in the table, a gap leaves no mean."""
    whole = cells[~cells[x].isin(cells[x][cells[metric].isna()])]
    return whole.groupby([x, "seed"])[metric].mean().groupby(x).agg(["mean", "sem", "count"])


def _colours(count: int) -> Sequence[Any]:
    if count <= len(COLOURS):
        return COLOURS[:count]
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, count)))


def _nudge(axes: Axes, artists: Sequence[Artist], steps: float) -> None:
    """Move a series a little to one side, so that its bars do not hide another's."""
    offset = ScaledTranslation(steps * _NUDGE_INCHES, 0, axes.figure.dpi_scale_trans)
    for artist in artists:
        artist.set_transform(axes.transData + offset)


def _mark(axes: Axes, places: "pd.Series[Any]", figures: "pd.Series[Any]", colour: Any) -> None:
    if figures.notna().any():
        axes.plot(places, figures, "D", color=colour, markerfacecolor="none")


def _groups(
    cells: pd.DataFrame, by: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    if not by:
        yield {}, cells
        return
    for labels, group in cells.groupby(list(by), sort=False, dropna=False):
        yield dict(zip(by, labels, strict=True)), group


def _tick(axes: Axes, values: list[Any], numeric: bool, log_x: bool) -> None:
    if log_x and min(values) == 0:
        axes.set_xscale("symlog", linthresh=min(filter(None, values)))
    elif log_x:
        axes.set_xscale("log")
    if not numeric:
        axes.set_xticks(
            range(len(values)),
            [literal(value) for value in values],
            rotation=30 * (len(values) > 5),
        )
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif len(values) <= _MOST_TICKS:
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.minorticks_off()


def _finish(axes: Axes, x: str, metrics: Sequence[str], by: Sequence[str], title: str) -> None:
    axes.set_xlabel(literal(x))
    axes.set_ylabel(literal(metrics[0]) if len(metrics) == 1 else "")
    axes.set_title(literal(title), fontsize=10, loc="left")
    if axes.get_legend_handles_labels()[1]:
        axes.legend(
            title=literal(", ".join(by)),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize=9,
        )
