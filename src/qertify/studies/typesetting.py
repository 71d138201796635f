"""A table of means as text, Markdown or LaTeX, with no more digits than its errors support."""

import math
import re
from collections.abc import Sequence

from qertify.base.text import cell_text

Rows = Sequence[Sequence[str]]
"""A header, and then the body."""

_ROUNDING = 1e-9
_LARGEST = 1e290
_MOST_DIGITS = 7
_IN_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[*"}  # which would join the last row's line break
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def label_text(label: object) -> str:
    """A setting's value on one line, with enough digits to tell it from its neighbours."""
    text = f"{label:.10g}" if isinstance(label, float) else cell_text(label)
    return " ".join(text.split())


def mean_text(mean: float | None, error: float | None, ends: Sequence[float] = ()) -> str:
    """Write ``mean ± error``, or ``mean [low, high]``, down to the spread's second digit."""
    if mean is None or error is None or not _ROUNDING * abs(mean) < error < _LARGEST:
        return cell_text(mean)
    decimals = 1 - math.floor(math.log10(ends[1] - mean if ends else error))

    def rounded(value: float) -> str:
        if abs(decimals) < _MOST_DIGITS:
            return f"{value:z.{max(decimals, 0)}f}"
        digits = decimals + math.floor(math.log10(abs(value) or error))
        return f"{value:.{max(digits, 0)}e}"

    if ends:
        return f"{rounded(mean)} [{', '.join(map(rounded, ends))}]"
    return f"{rounded(mean)} ± {rounded(error)}"


def markdown_table(rows: Rows, labels: int) -> str:
    """The first ``labels`` columns hold text, and the others figures."""
    header, *body = rows
    lines = [
        list(map(_markdown_text, header)),
        ["---"] * labels + ["---:"] * (len(header) - labels),
        *([*map(_markdown_text, row[:labels]), *row[labels:]] for row in body),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex_table(rows: Rows, labels: int) -> str:
    """As ``markdown_table``, for the booktabs package."""
    header, *body = rows

    def line(texts: Sequence[str], figures: Sequence[str] = ()) -> str:
        cells = [*(text.translate(_IN_LATEX) for text in texts), *map(_latex_figure, figures)]
        return " & ".join(cells) + r" \\"

    alignment = "l" * labels + "r" * (len(header) - labels)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(header),
        r"\midrule",
        *(line(row[:labels], row[labels:]) for row in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]|$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex_figure(text: str) -> str:
    text = re.sub(r"e([+-]\d+)", lambda power: rf"\times 10^{{{int(power[1])}}}", text)
    return "$" + text.replace("±", r"\pm").replace(" [", r"\ [") + "$"
