"""Numbers as people write them: ``1,5``, ``1.234,5``, ``1 234``, ``12%``, ``$3``, ``(4.5)``."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qertify.base.arrays import BoolArray, FloatArray

MISSING = (
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "?",
    ".",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "\\n",
)
"""What stands for an empty cell among numbers, in any case."""

MISSING_LABELS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "?", "\\N")
"""What stands for an empty cell among labels. ``None``, ``-`` and ``Na`` are common real ones."""

AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""A number whose one mark may be decimal or may group thousands."""

_SPACE = r"[\s\x{a0}\x{2009}\x{202f}]"
_CURRENCIES = "$€£¥₹"
_UNIT = rf"{_SPACE}*[{_CURRENCIES}]{_SPACE}*|{_SPACE}*%$"
_AMOUNT = r"[+-]?(?:\d[\d.,'\s]*)?\d"
_TOUCHING = r"°[CFK]?|[‰₽₩]|[mk]?g|[cmk]?m|m[lLs]|lbs?|ft|min|[kMG]?Hz"
"""The units that need no space before them. Other letters there may be a name's, as in 12b."""
_WITH_UNIT = re.compile(
    rf"(?P<before>[A-Z]{{1,2}}\$|Rs\.?|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\s?{_AMOUNT}"
    rf"|{_AMOUNT}\s?(?P<after>{_TOUCHING}|(?<=\s)(?:[^\W\d]|°)[\w/]{{0,9}})"
)


@dataclass(frozen=True)
class Numbers:
    """A column read both ways.

    Each array has NaN where a cell is no number under that decimal mark.
    """

    with_point: FloatArray
    with_comma: FloatArray
    signs: tuple[str, ...] = ()
    """The currency and per cent signs among the cells."""

    @property
    def is_number(self) -> BoolArray:
        return ~np.isnan(self.with_point) | ~np.isnan(self.with_comma)

    @property
    def is_ambiguous(self) -> BoolArray:
        return (self.with_point < self.with_comma) | (self.with_point > self.with_comma)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        no_point, no_comma = np.isnan(self.with_point), np.isnan(self.with_comma)
        return {
            mark
            for mark, proof in ((".", no_comma & ~no_point), (",", no_point & ~no_comma))
            if proof.any()
        }

    def values(self, mark: str) -> FloatArray:
        """Read each cell the one way it can be read, and the ambiguous ones with ``mark``."""
        first, second = self.with_point, self.with_comma
        if mark != ".":
            first, second = second, first
        return np.where(np.isnan(first), second, first)


def read_numbers(cells: Any) -> Numbers:
    """Read an Arrow array of trimmed text."""
    has_point, has_comma = (as_mask(pc.match_substring(cells, mark)) for mark in ".,")
    uses_commas = has_comma.any() and not has_point.any()
    try:  # the quick way, for plain numbers
        filled = pc.if_else(is_missing(cells), None, cells)
        values = _floats(pc.replace_substring(filled, ",", ".") if uses_commas else filled)
    except pa.ArrowInvalid:
        return _read_formatted(cells)
    otherwise = np.where(has_point | has_comma, np.nan, values)
    is_ambiguous = matches(cells, AMBIGUOUS)
    otherwise[is_ambiguous] = np.round(values[is_ambiguous] * 1000)
    return Numbers(otherwise, values) if uses_commas else Numbers(values, otherwise)


def _read_formatted(cells: Any) -> Numbers:
    divisor = np.where(as_mask(pc.ends_with(cells, "%")), 100.0, 1.0)
    signs = pc.extract_regex(cells, f"(?P<sign>[{_CURRENCIES}%])")
    signs = sorted(pc.unique(pc.struct_field(signs, "sign")).drop_null().to_pylist())
    cells = pc.replace_substring_regex(cells, _UNIT, "")
    cells = pc.replace_substring_regex(
        cells, r"^\((.+)\)$|^[\x{2212}\x{2013}](.+)$|^(.*[.,]\d+)-$", r"-\1\2\3"
    )
    with_point = _read_with(cells, ".", ",") / divisor
    with_comma = _read_with(cells, ",", ".") / divisor
    return Numbers(with_point, with_comma, tuple(signs))


def _read_with(cells: Any, decimal: str, thousands: str) -> FloatArray:
    gap = rf"(?:[{thousands}'\x{{2019}}]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:,\d\d)+{gap}\d{{3}})"
    number = (
        rf"(?i)[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf|infinity)"
    )
    valid = pc.if_else(matches(cells, number), cells, None)
    return _floats(pc.replace_substring(pc.replace_substring_regex(valid, gap, ""), decimal, "."))


def without_unit(cells: Any) -> tuple[Any, str | None]:
    """Strip a unit, as in ``178 cm`` or ``CHF 4``, if every filled cell has it. Return it too."""
    filled = cells[:100].filter(~is_missing(cells[:100]))
    found = _WITH_UNIT.fullmatch(filled[0].as_py()) if len(filled) else None
    if found is None:
        return cells, None
    unit = found["before"] or found["after"]
    spelt = re.escape(unit)
    pattern = f"^{spelt}{_SPACE}?" if found["before"] else f"{_SPACE}?{spelt}$"
    if not (as_mask(pc.match_substring_regex(cells, pattern)) | is_missing(cells)).all():
        return cells, None
    return pc.replace_substring_regex(pc.if_else(is_missing(cells), "", cells), pattern, ""), unit


def is_missing(cells: Any) -> BoolArray:
    return as_mask(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)))


def matches(cells: Any, pattern: str) -> BoolArray:
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def as_mask(flags: Any) -> BoolArray:
    return np.asarray(flags, dtype=bool)


def _floats(cells: Any) -> FloatArray:
    return np.asarray(pc.cast(cells, pa.float64()))
