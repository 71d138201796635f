"""Plain-text pieces of printed results."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_LINE_WIDTH = 100


def wrapped(text: str, first: str = "", rest: str = "") -> str:
    """Break a paragraph into lines.

    ``first`` goes before the first of them, and ``rest`` before the others.
    """
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=first, subsequent_indent=rest)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as ``1 row`` or ``2,500 rows``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(items: Sequence[Any], most: int = 12, show: Callable[[Any], str] = str) -> str:
    """List the items, as in ``a, b and 3 more``."""
    return ", ".join(map(show, items[:most])) + (
        f" and {len(items) - most:,} more" if len(items) > most else ""
    )


def shortened(text: str, length: int = 24) -> str:
    """The text on one line of at most ``length`` characters."""
    text = _on_one_line(text[: length + 1])
    return text if len(text) <= length else text[: length - 3] + "..."


def short_names(labels: Sequence[object], length: int) -> list[str]:
    """Labels on one short line each, cut in the middle, and numbered if they then look alike."""
    names = []
    for label in labels:
        name = _on_one_line(str(label))
        tail = (length - 3) // 2
        names.append(name if len(name) <= length else f"{name[:tail]}...{name[-tail:]}")
    if len({name.strip() for name in names}) == len(names):
        return names
    return [f"{number}: {name}" for number, name in enumerate(names, 1)]


def cell_text(value: object) -> str:
    """Show a table cell: four significant digits for a float, a dash for what is missing."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return str(value)


def text_table(rows: Iterable[Sequence[object]], indent: str = "  ") -> str:
    """Align ``rows`` in columns. A header is just the first row."""
    cells = [[cell_text(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def _on_one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
