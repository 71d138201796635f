"""Columns that say which row it is, or when, and nothing about it.

A file is often sorted by its target. A row's number then predicts the target on that file, and on
no other, so a model that saw it would get a bound that new rows break.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, pdtr

from qertify.base.arrays import FloatArray, IntArray
from qertify.data.times import numbers_as_times

COUNTS_ROWS = "it only numbers the rows"
HOLDS_TIMES = "it holds dates or times"
ROWS_PER_CATEGORY = 10
"""Numbered names with so many rows each are categories, such as "Zone 7"."""

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z](Id|ID)")
_INDEX_NAME = re.compile(r"(?i)index|row([ _.]?(names?|number))?|no\.?|#|column 1|unnamed: 0")
_PERSON_NAME = re.compile(r"(?i)(patient|subject|participant|mrn)[ _.-]?(id|no|nr|number|code)?")
_FEWEST_NUMBERS = 16
"""With fewer different values, a column that repeats is as likely a grade or a count."""
_WIDEST_GAP = 25
_NEARBY = 5
_CHANCE = 0.002


def number_identifier(values: FloatArray, places: IntArray, name: str) -> str | None:
    """Why a column of numbers is no feature, or None if it is one.

    ``values`` has no empty cells and is in the file's order. ``places`` are their rows in the file,
    which have gaps when the values are only a sample of it.
    """
    if numbers_as_times(values, name) is not None:
        return HOLDS_TIMES
    if (values[:100] % 1).any() or (values % 1).any():
        return None
    distinct, counts = np.unique(values, return_counts=True)
    never_repeats = len(distinct) == len(values)
    is_many = len(distinct) >= _FEWEST_NUMBERS
    if _ID_NAME.fullmatch(name) and (never_repeats or is_many):
        return COUNTS_ROWS
    if _INDEX_NAME.fullmatch(name) and never_repeats:
        return COUNTS_ROWS
    if distinct[0] < 0 or len(distinct) < 5:
        return None
    step = np.gcd.reduce(np.diff(distinct).clip(max=2**53).astype(np.int64))
    if step > 1 and not never_repeats:
        return None  # levels that were tried several times, such as 0, 10, 20
    if is_many and _repeats_too_little(distinct, counts, step):
        return COUNTS_ROWS
    if is_many and never_repeats and step == 1 and _rises_too_steadily(values, places):
        return COUNTS_ROWS
    counts_up = _counts_up(values, places, distinct)
    return COUNTS_ROWS if counts_up or _counts_up(values[::-1], -places[::-1], distinct) else None


def _repeats_too_little(distinct: FloatArray, counts: IntArray, step: int) -> bool:
    """Whether whole numbers avoid each other, in whatever order they come.

    Among n independent measurements that span s values, at least about n^2 / 2s pairs agree,
    whatever their law; and two are as likely to agree as to differ by any given amount, or more so.
    Numbers that were handed out agree far less often. All are multiples of ``step`` apart.
    """
    if len(distinct) < 4 * _FEWEST_NUMBERS and np.diff(distinct).min() > 1:
        return False  # the settings of an experiment, such as 45, 47, 49
    tail = len(distinct) // 10
    for part in (slice(None), slice(tail, len(distinct) - tail)):  # without a stray 99999
        rows, span = counts[part].sum(), np.ptp(distinct[part]) / step + 1
        expected = rows * (rows - 1) / (2 * span)
        pairs = (counts[part] * (counts[part] - 1)).sum() // 2
        if pairs < 0.8 * expected and pdtr(pairs, expected) < _CHANCE:
            return True
    totals = np.cumsum(counts)
    reach = np.searchsorted(distinct, distinct + _NEARBY * step, side="right") - 1
    near = (counts * (totals[reach] - totals)).sum()
    pairs = (counts * (counts - 1)).sum() // 2
    share = 1 / (2 * _NEARBY + 1)
    return bool(pairs < 0.5 * share * near and bdtr(pairs, pairs + near, share) < _CHANCE)


def _rises_too_steadily(values: FloatArray, places: IntArray) -> bool:
    """Whether values rise or fall by small steps that are more alike than chance allows.

    The gaps between sorted independent measurements have a variance of at least their mean squared.
    """
    rows = np.diff(places)
    gap = (values[-1] - values[0]) / rows.sum()
    dispersion = np.mean((np.diff(values) / gap - rows) ** 2 / rows)
    return bool(abs(gap) <= _WIDEST_GAP and dispersion < min(0.6, np.exp(-6 / len(rows) ** 0.5)))


def _counts_up(values: FloatArray, places: IntArray, distinct: FloatArray) -> bool:
    """Whether values rise with the rows as a counter does, with gaps, repeats or a few new starts.

    A sorted measurement rises too. But it is seldom spread evenly, and it starts at neither 1, nor
    1001, nor a number far larger than its range.
    """
    steps = np.diff(values)
    if np.count_nonzero(steps < 0) > (len(distinct) + 4) // 10:
        return False
    if np.mean(steps == np.diff(places)) >= 0.8:
        return True
    low, span = distinct[0], np.ptp(distinct)
    shares = (np.sort(values) - low) / span
    is_even = np.abs(shares - np.linspace(0, 1, len(values))).max() < 0.2 + 0.5 / len(values) ** 0.5
    lower, upper = np.quantile(shares, [0.25, 0.75])
    is_bell = upper - lower < min(0.35, 0.5 - 1.7 / len(values) ** 0.5)
    if len(distinct) < _FEWEST_NUMBERS or not is_even or is_bell:
        return False
    slope = np.polyfit(places - places[0], values - low, 1)[0]
    # Each number as often as the next. Chance would stray by about span / sqrt(rows).
    if slope < 1 and np.ptp(values - slope * places) < 1.1 and span**2 > len(values):
        return True
    # A sample may lack the file's first few rows.
    start = low % 1000 - np.clip(places[0], 0, 20) * span / np.ptp(places)
    starts_counting = start <= 1 + 3 * span / len(values) and span <= _WIDEST_GAP * len(distinct)
    return bool(starts_counting or low > max(2100, 10 * span))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name))


def shared_values(column: "pd.Series[Any]") -> int:
    """How many different IDs a column holds, if some repeat as a patient's does. Otherwise 0."""
    is_named = is_id_name(str(column.name))
    first = column.iloc[:1000].dropna() if column.dtype.kind == "O" else ()
    if not is_named and not are_numbered_names(list(dict.fromkeys(map(str, first)))):
        return 0
    filled = column.dropna()
    distinct = (filled.map(str) if filled.dtype == object else filled).nunique()
    are_categories = not is_named and len(filled) >= ROWS_PER_CATEGORY * distinct
    return distinct if _FEWEST_NUMBERS <= distinct < len(filled) and not are_categories else 0


def are_numbered_names(spellings: list[str]) -> bool:
    """Whether many categories are one word and a number, as P001, P002 and so on are."""
    if len(spellings) < _FEWEST_NUMBERS:
        return False
    parts = [re.fullmatch(r"(\D+)\d+(\D*)", spelling) for spelling in spellings[:1000]]
    return all(parts) and len({part.groups() for part in parts if part}) == 1
