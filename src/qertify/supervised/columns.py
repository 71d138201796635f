"""``ColumnEncoder``: a table of numbers, text and empty cells as standardised numbers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from qertify.base.arrays import FloatArray
from qertify.data.names import find_columns, listed
from qertify.data.times import holds_times, iso_times
from qertify.errors import InputError
from qertify.supervised.frames import (
    MAX_CATEGORIES,
    Table,
    as_table,
    column_at,
    column_name,
    column_names,
    is_text,
    number_columns,
    row_places,
    spellings,
)
from qertify.supervised.identifiers import (
    COUNTS_ROWS,
    HOLDS_TIMES,
    ROWS_PER_CATEGORY,
    are_numbered_names,
    number_identifier,
)
from qertify.supervised.row_weights import checked_weights, moments

NEVER_VARIES = "the value never varies"
_FENCE = 3.0
_DECIMAL = re.compile(r"[+-]?\d*[.,]\d+")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+")


@dataclass(frozen=True)
class NumberColumn:
    """Standardised after clipping, so that one wild cell cannot flatten the others."""

    position: int
    low: float
    high: float
    mean: float
    scale: float


@dataclass(frozen=True)
class TextColumn:
    """One centred indicator for each category, or one for both where there are two.

    ``shares`` are their rates.
    """

    position: int
    categories: tuple[str, ...]
    shares: tuple[float, ...]

    @property
    def width(self) -> int:
        return 1 if len(self.categories) == 2 else len(self.categories)

    def positions_of(self, column: "pd.Series[Any]") -> Any:
        """Each cell's category: -1 for an empty cell, and -2 for an unknown one."""
        codes, texts = spellings(column)
        known = {"": -1} | {category: position for position, category in enumerate(self.categories)}
        return np.array([known.get(spelling, -2) for spelling in texts] + [-1])[codes]

    def encode(self, column: "pd.Series[Any]") -> FloatArray:
        count = len(self.categories)
        # An even split then has a standard deviation of 1.
        indicators = 2 * (np.eye(count) - self.shares)
        with_blanks = np.vstack([indicators, np.zeros((2, count))])
        return np.asarray(with_blanks[self.positions_of(column), : self.width])


class ColumnEncoder(TransformerMixin, BaseEstimator):
    """Standardises numbers and one-hot encodes text. An empty cell or a new category is the mean.

    Args:
        include: The positions of columns to use even if they look like identifiers or dates.

    Attributes:
        numbers_, texts_: the columns in use.
        dates_: the positions of those numbers whose cells are dates, which count as seconds.
        unused_: why each other column was left out, by position.
    """

    numbers_: list[NumberColumn]
    texts_: list[TextColumn]
    dates_: list[int]
    unused_: dict[int, str]

    def __init__(self, include: Collection[int] = ()) -> None:
        self.include = include

    def fit(self, X: Any, y: Any = None, sample_weight: FloatArray | None = None) -> Self:
        table = as_table(X)
        weights = checked_weights(sample_weight, len(table))
        self.numbers_, self.texts_, self.dates_ = [], [], []
        self.unused_ = {}
        numeric = []
        for position, kind in enumerate(pd.DataFrame(table, copy=False).dtypes):
            if kind.kind not in "iufc" and is_text(column := column_at(table, position)):
                self._learn_text(position, column, weights)
            else:
                numeric.append(position)
        places = row_places(table)
        order = np.argsort(places)
        # Without a header, the first column is as likely a measurement as any other.
        has_names = table.shape[1] < 2 or column_name(table, 1) != "column 2"
        for position, values in zip(numeric, number_columns(table, numeric).T, strict=True):
            rows = order[~np.isnan(values[order])]
            name = str(column_name(table, position)) if has_names else ""
            is_open = position not in self.include and len(rows) > 1 and np.ptp(values[rows]) > 0
            if is_open and (reason := number_identifier(values[rows], places[rows], name)):
                self.unused_[position] = reason
            else:
                self._learn_numbers(position, values, weights)
        return self

    def _learn_numbers(self, position: int, values: FloatArray, weights: FloatArray) -> None:
        is_filled = ~np.isnan(values)
        values, weights = values[is_filled], weights[is_filled]
        if not len(values) or not np.ptp(values) > 1e-150:
            self.unused_[position] = NEVER_VARIES
            return
        lower, upper = _bulk(values, weights)
        reach = _FENCE * (upper - lower if upper - lower > 1e-150 else np.ptp(values))
        low, high = float(lower - reach), float(upper + reach)
        mean, scale = map(float, moments(values.clip(low, high), weights))
        self.numbers_.append(NumberColumn(position, low, high, mean, scale))

    def _learn_text(self, position: int, column: "pd.Series[Any]", weights: FloatArray) -> None:
        is_included = position in self.include
        if holds_times(column):
            if is_included:
                self._learn_numbers(position, iso_times(column), weights)
                self.dates_.append(position)
            else:
                self.unused_[position] = HOLDS_TIMES
            return
        counts = _category_counts(column)
        filled, kept = sum(counts.values()), sum(islice(counts.values(), MAX_CATEGORIES))
        are_distinct = len(counts) > max(2, 0.6 * filled) or kept < 0.1 * filled
        are_rare = filled < ROWS_PER_CATEGORY * len(counts)
        if len(counts) < 2:
            self.unused_[position] = NEVER_VARIES
        elif are_distinct and not is_included:
            self.unused_[position] = "it has too many different texts, as names do"
        elif are_rare and are_numbered_names(list(counts)) and not is_included:
            self.unused_[position] = COUNTS_ROWS
        else:
            counts = counts if np.ptp(weights) == 0 else _category_counts(column, weights)
            categories, total = tuple(counts)[:MAX_CATEGORIES], sum(counts.values())
            shares = tuple(counts[category] / total for category in categories)
            self.texts_.append(TextColumn(position, categories, shares))

    @property
    def width_(self) -> int:
        """How many columns ``transform`` returns: one of zeros, if no column is of any use."""
        return max(1, len(self.numbers_) + sum(column.width for column in self.texts_))

    def transform(self, X: Any) -> FloatArray:
        table = as_table(X)
        parts = []
        if self.numbers_:
            statistics = [(one.low, one.high, one.mean, one.scale) for one in self.numbers_]
            low, high, mean, scale = np.array(statistics).T
            standardised = (self._numbers(table).clip(low, high) - mean) / scale
            parts.append(np.nan_to_num(standardised, copy=False))
        for text in self.texts_:
            parts.append(text.encode(column_at(table, text.position)))
        return np.hstack(parts) if parts else np.zeros((len(table), 1))

    def surprises(self, table: Table) -> Iterator[tuple[int, str]]:
        """The position of each column that holds what training never saw, and what that is.

        Numbers in place of words are refused: they are another coding, and not new categories.
        """
        for text in self.texts_:
            column = column_at(table, text.position)
            found = text.positions_of(column)
            if found.min() > -2:
                continue
            new = column[found == -2].astype(str).unique().tolist()
            are_numbers = found.max() < 0 and all(map(_NUMBER.fullmatch, new))
            if are_numbers and not any(map(_NUMBER.fullmatch, text.categories)):
                raise InputError(
                    f"Column {column.name!r} holds numbers ({listed(new, 4)}), but the model learnt"
                    f" it as the categories {listed(text.categories, 4)}. Write it with those."
                )
            unknown = f"has categories that the model does not know ({listed(new, 4)})"
            yield text.position, f"{unknown}; they count as empty."
        if not self.numbers_:
            return
        values = self._numbers(table)
        low, high = np.array([(one.low, one.high) for one in self.numbers_]).T
        is_outside = (values < low) | (values > high)
        # A heavy tail puts a few rows past the fence, though never far past it.
        is_far = (values < 2 * low - high) | (values > 2 * high - low)
        for at in np.flatnonzero(is_far.any(axis=0) | (is_outside.mean(axis=0) > 0.1)):
            furthest = np.nanargmax(np.abs(values[:, at] - (low[at] + high[at]) / 2))
            outside = f"is far outside its usual range, as with {values[furthest, at]:g}"
            yield self.numbers_[at].position, f"{outside}. Are its units the same?"
        for at in np.flatnonzero(np.isnan(values).all(axis=0)):
            yield self.numbers_[at].position, "is empty; it counts as its mean."

    def _numbers(self, table: Table) -> FloatArray:
        for position in set(self.dates_) - self.unused_.keys():
            table = pd.DataFrame(table).copy(deep=False)
            table.isetitem(position, iso_times(table.iloc[:, position]))
        return number_columns(table, [column.position for column in self.numbers_])


def fitted_encoder(
    table: Table, include: Sequence[str | int], weights: FloatArray | None = None
) -> ColumnEncoder:
    """An encoder that uses the columns in ``include``, by name or position, whatever they hold."""
    names = column_names(table)
    positions = [one for one in include if not isinstance(one, str)]
    found = find_columns([one for one in include if isinstance(one, str)], names, "X")
    if max(positions, default=0) >= table.shape[1]:
        raise InputError(f"include names column {max(positions)}, and X has {table.shape[1]}.")
    encoder = ColumnEncoder({*positions, *map(names.index, found)}).fit(table, None, weights)
    left_out = [at for at, why in encoder.unused_.items() if why in (COUNTS_ROWS, HOLDS_TIMES)]
    if encoder.numbers_ or encoder.texts_ or not left_out:
        return encoder
    if not names:  # nobody builds an array of nothing but row numbers by mistake
        return ColumnEncoder(left_out).fit(table, None, weights)
    name = names[left_out[0]]
    raise InputError(
        f"No column is of use to learn from ({name!r}: {encoder.unused_[left_out[0]]}). If that is"
        f" a measurement, pass --include {name!r}, or in Python include=[{name!r}]."
    )


def _bulk(values: FloatArray, weights: FloatArray) -> FloatArray:
    """The two values that have a twentieth of the weight beyond them."""
    if np.ptp(weights) == 0:  # sorting alone is several times quicker
        return np.sort(values)[[len(values) // 20, -1 - len(values) // 20]]
    order = np.argsort(values)
    tail = weights.sum() / 20
    ends = [way[np.argmax(np.cumsum(weights[way]) > tail)] for way in (order, order[::-1])]
    return values[ends]


def _category_counts(
    column: "pd.Series[Any]", weights: FloatArray | None = None
) -> dict[str, float]:
    """How often each category occurs, commonest first."""
    codes, texts = spellings(column)
    tallies = np.bincount(codes + 1, weights, minlength=len(texts) + 1)[1:]
    totals: defaultdict[str, float] = defaultdict(float)
    for text, tally in zip(texts, tallies.tolist(), strict=True):
        totals[text] += tally
    totals.pop("", None)
    counts = dict(sorted(totals.items(), key=lambda pair: (-pair[1], pair[0])))
    decimals = [text for text in islice(counts, 1000) if _DECIMAL.fullmatch(text)]
    if len(decimals) > max(10, min(len(counts), 1000) / 2):
        raise InputError(
            f"Column {column.name!r} holds numbers as text, such as {decimals[0]!r}. Turn every"
            " cell into a number or empty it, as read_table does with decimal commas and NA,"
            " or leave the column out."
        )
    return counts
