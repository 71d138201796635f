"""The look that all plots share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qertify.base.text import shortened

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
BLUE, ORANGE, GREEN = COLOURS[:3]
RED = COLOURS[5]
GREY = "#9aa3ad"
INK = "#1f2933"
WIDTH = 8.2
_LONGEST_TEXT = 90


def new_axes(height: float = 2.8, width: float = WIDTH) -> tuple[Figure, Axes]:
    """A figure of that size in inches, with one set of axes."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    axes.grid(color="#e9ecef", linewidth=0.8)
    axes.set_axisbelow(True)
    return figure, axes


def literal(text: object, length: int = _LONGEST_TEXT) -> str:
    """A user's text, safe to draw, in lines of at most that length.

    Matplotlib reads whatever stands between two dollar signs as a formula.
    """
    lines = (shortened(line, length) for line in str(text).split("\n"))
    return "\n".join(lines).replace("$", r"\$")
