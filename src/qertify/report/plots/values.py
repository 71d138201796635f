"""How a regressor did."""

import numpy as np
from matplotlib.figure import Figure

from qertify.base.rounding import UP, figure
from qertify.report.plots.style import BLUE, ORANGE, literal, new_axes
from qertify.supervised.assessing.performance import ValueFigures


def predicted_against_true(
    figures: ValueFigures, name: str = "value", *, target: int = 0, radius: float | None = None
) -> Figure:
    """Held-out predictions of one target, with a band of that ``radius`` around the diagonal."""
    truth, predictions = figures.truth[:, target], figures.predictions[:, target]
    picture, axes = new_axes(3.7, 3.9)
    ends = np.array([min(truth.min(), predictions.min()), max(truth.max(), predictions.max())])
    axes.scatter(truth, predictions, 9, color=BLUE, alpha=0.45, linewidths=0)
    axes.plot(ends, ends, color=ORANGE, linestyle="--", linewidth=1)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_xlim(), ylabel="predicted")
    axes.set_xlabel(literal(f"true {name}", 44))
    if radius is not None and np.isfinite(radius):
        label = f"interval: ± {figure(radius, UP)}"
        axes.fill_between(
            ends, ends - radius, ends + radius, label=label, color=ORANGE, alpha=0.13, lw=0
        )
        axes.legend(loc="upper left", frameon=False, fontsize=9)
    return picture
