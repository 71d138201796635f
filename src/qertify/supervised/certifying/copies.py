"""Tell rows that repeat because they were copied from rows that repeat by chance.

No table can prove which it is. A certificate therefore holds under both readings (see
``splitting.Splitter``), and taking chance for copying costs only tightness.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.data.times import holds_times

HARMLESS_COPIES = 0.1
"""This times the root of the number of rows moves a measured error by a tenth of its noise."""

COMMON = 3.0
"""Where chance alone gives a row this many matches, its repeats are no sign of copying."""

_MISFIT = 1.25
_GLANCE = 64
_MOST_STACKED = 10
_FEWEST_STACKED_ROWS = 20
_MOST_LABELS = 32
_ROWS_PER_LEVEL = 25
_IDENTIFYING_SHARE = 0.4
_FEWEST_MEASUREMENTS = 3


def find_originals(
    cells: pd.DataFrame, targets: NDArray[Any], table_rows: int, excess: float = _MISFIT
) -> IntArray | None:
    """Number the rows so that copies share a number. None if there are too few copies to matter.

    Args:
        cells, targets: Some or all of the rows of a table. No others are read.
        table_rows: How many rows the whole table has.
        excess: How many times more repeats than chance explains it takes to call them copies.
    """
    labels = pd.factorize(targets)[0]
    found = []
    for columns, keys in _views(cells):
        if not _could_matter(_joint([keys, labels])):
            continue
        if labels.max() >= _MOST_LABELS:  # a measured target tells rows apart, as a feature does
            columns.append(pd.Series(targets))
            keys = _joint([keys, labels])
        chances = _chances(columns, int(keys.max()) + 1, table_rows)
        originals = _originals(keys, labels, chances, table_rows, excess)
        if originals is not None:
            found.append(originals)
    return min(found, key=np.max, default=None)


def find_stacked(cells: pd.DataFrame, targets: NDArray[Any]) -> IntArray | None:
    """As ``find_originals``, for a table that was repeated whole, however coarse its columns.

    The counts of all its distinct rows then share a factor. Chance gives that to twenty counts
    about twice in a million tables.
    """
    labels = pd.factorize(targets)[0]
    for _, keys in _views(cells):
        rows = _joint([keys, labels])
        counts = np.bincount(rows)
        times = np.gcd.reduce(counts)
        if 1 < times <= _MOST_STACKED and len(counts) >= _FEWEST_STACKED_ROWS:
            return np.asarray(np.argsort(np.argsort(rows, kind="stable")) // times)
    return None


def of_units(originals: IntArray, units: IntArray) -> IntArray:
    """For each row, a number that its unit shares with the units that hold the same rows."""
    sums = np.zeros(units.max() + 1, np.uint64)
    np.add.at(sums, units, pd.util.hash_array(originals))
    return np.asarray(pd.factorize(sums[units])[0], np.int64)


def odd_copies(
    rows: IntArray, originals: IntArray, targets: NDArray[Any], units: IntArray
) -> tuple[IntArray, IntArray]:
    """The rows that train, and their originals: those drawn for training an odd number of times.

    At an even split, an original is then held out with probability one half however many copies it
    has. Holding out only those with no copy drawn would miss an oversampled class altogether.
    """
    families = of_units(originals, units[rows])
    sizes = _units_in_family(families, units[rows])
    # A model must see a row that makes up so much of the table, such as one of all zeros. Several
    # such rows may be a whole oversampled class, which would then never be tested.
    is_dominant = sizes >= max(10, len(rows) / 20)
    is_dominant &= len(np.unique(families[is_dominant])) == 1
    trains = (sizes % 2 == 1) | is_dominant
    if len(pd.unique(targets[rows[trains]])) < 2:
        return rows, families
    return rows[trains], families[trains]


def evened_out(
    rows: IntArray, families: IntArray, units: IntArray, share: float, rng: np.random.Generator
) -> IntArray:
    """Thin the rows so that every original had the same chance to be held out, at any share."""
    chances = (1 + (1 - 2 * share) ** _units_in_family(families, units)) / 2
    luck = rng.random(int(units.max()) + 1)[units[rows]]
    return np.asarray(rows[luck * chances[rows] <= chances.min()])


def _units_in_family(families: IntArray, units: IntArray) -> IntArray:
    first_rows = np.unique(units, return_index=True)[1]
    return np.asarray(np.bincount(families[first_rows])[families])


def one_of_each(originals: IntArray, units: IntArray) -> IntArray:
    """The rows of the first of each set of units that copy each other."""
    first_rows = np.unique(of_units(originals, units), return_index=True)[1]
    return np.flatnonzero(np.isin(units, units[first_rows]))


def count_distinct_rows(cells: pd.DataFrame) -> int:
    return _count_distinct(_mixed([_hashes(column) for _, column in cells.items()]))


def copies_cross(originals: IntArray, units: IntArray) -> bool:
    """Whether enough copies to matter lie in other units than their originals."""
    once_in_each_unit = np.unique(_joint([originals, units]), return_index=True)[1]
    return _could_matter(originals[once_in_each_unit])


def is_one_value(originals: IntArray) -> bool:
    """Whether a single row, such as one of all zeros, accounts for the repeats."""
    return not _could_matter(_joint([originals[originals != np.bincount(originals).argmax()]]))


def _views(cells: pd.DataFrame) -> "Iterator[tuple[list[pd.Series[Any]], IntArray]]":
    """All columns, then ever fewer: a row number or a source's name makes every copy look new.

    Each view comes with a number for every distinct row.
    """
    if _differ_at_a_glance(cells):
        return
    columns = [column for _, column in cells.items()]
    hashes = [_hashes(column) for column in columns]
    suspects = {at for at, column in enumerate(columns) if _identifies(column)}
    # Whole numbers that repeat may be features, such as prices.
    plain = {at for at in suspects if pd.Index(hashes[at]).is_unique or holds_times(columns[at])}
    for left_out in dict.fromkeys(map(frozenset, ((), plain, suspects))):
        if kept := [at for at in range(len(columns)) if at not in left_out]:
            yield [columns[at] for at in kept], _joint([hashes[at] for at in kept])
    if len(measured := list(_measurements(cells))) >= _FEWEST_MEASUREMENTS:
        yield measured, _joint([_hashes(column) for column in measured])


def _measurements(cells: pd.DataFrame) -> "Iterator[pd.Series[Any]]":
    """The columns of decimals that seldom repeat, in the single precision that a copy may have."""
    for _, column in cells.items():
        is_decimal = _has_fractions(column) and not _identifies(column)
        if is_decimal and _count_distinct(column.dropna().to_numpy(float)) > len(column) / 4:
            with np.errstate(over="ignore"):
                single = column.to_numpy(np.float32, na_value=np.nan)
            yield pd.Series(single)


def _differ_at_a_glance(cells: pd.DataFrame) -> bool:
    """Whether a few columns that every view holds already tell the rows apart."""
    few = cells.iloc[:, :: 1 + cells.shape[1] // _GLANCE]
    columns = list(itertools.islice(_measurements(few), _FEWEST_MEASUREMENTS))
    if len(columns) < _FEWEST_MEASUREMENTS and cells.shape[1] > _GLANCE:
        columns = [column for _, column in few.items() if not _identifies(column)]
    if not columns:
        return False
    copies = len(cells) - _count_distinct(_mixed([_hashes(column) for column in columns]))
    return copies <= HARMLESS_COPIES * math.sqrt(len(cells))


def _count_distinct(values: NDArray[Any]) -> int:
    """Sorting is several times faster than hashing where nearly all differ."""
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _originals(
    keys: IntArray, labels: IntArray, chances: FloatArray, table_rows: int, excess: float
) -> IntArray | None:
    is_rare = chances * table_rows < COMMON
    matches = np.bincount(keys)[keys]
    seen_pairs = (matches[is_rare] - 1).sum() / 2
    chance_pairs = len(keys) * chances[is_rare].sum() / 2
    if seen_pairs <= excess * chance_pairs + 4 * math.sqrt(chance_pairs):
        return None
    whole_rows = _joint([keys, labels])
    has_one_label = np.bincount(whole_rows)[whole_rows] == matches  # a copy keeps its label
    apart = len(keys) + np.arange(len(keys))
    originals = _joint([np.where(is_rare & has_one_label, whole_rows, apart)])
    return originals if _could_matter(originals, table_rows) else None


def _could_matter(originals: IntArray, table_rows: int = 0) -> bool:
    copies = len(originals) - int(originals.max(initial=-1)) - 1
    return copies > HARMLESS_COPIES * math.sqrt(table_rows or len(originals))


def _chances(columns: "list[pd.Series[Any]]", distinct_rows: int, table_rows: int) -> FloatArray:
    """For each row, an estimate of the chance that an independent row equals it.

    Neighbouring columns are merged while their joint values stay few, which takes care of one-hot
    and redundant ones. The blocks then count as independent.
    """
    chances = np.ones(len(columns[0]))
    block = np.zeros(len(chances), np.int64)
    most_levels = max(table_rows / _ROWS_PER_LEVEL, min(table_rows / 4, 2 * _MOST_LABELS))
    seen = set()
    for column in columns:
        codes = _joint([_hashes(column)])
        if (pattern := hash(codes.tobytes())) in seen:
            continue
        seen.add(pattern)
        if codes.max() >= distinct_rows / 2 and (chance := _chance_if_fine(column)) is not None:
            chances *= chance
            continue
        merged = _joint([block, codes])
        if merged.max() > max(most_levels, block.max(), codes.max()):
            chances *= np.bincount(block)[block] / len(block)
            merged = codes
        block = merged
    return np.asarray(chances * np.bincount(block)[block] / len(block))


def _chance_if_fine(column: "pd.Series[Any]") -> float | None:
    """The chance that two cells agree, where values are too sparse for their counts to show it.

    That is zero for free text and unrounded numbers, and for rounded ones follows from their step.
    """
    if column.dtype.kind not in "iuf":
        return 0.0 if len(np.unique(_hashes(column))) > 2 * _MOST_LABELS else None
    gaps = np.diff(np.unique(column.dropna().to_numpy(float)))
    if len(gaps) < 8 or not np.median(gaps) > 2.5 * gaps.min():
        return None
    steps = gaps[gaps <= np.median(gaps)] / gaps.min()
    is_rounded = np.abs(steps - steps.round()).max() < 0.01
    return float(1 / (len(gaps) * steps.max())) if is_rounded else 0.0


def _identifies(column: "pd.Series[Any]") -> bool:
    """Whether a column dates, names or numbers the rows."""
    if holds_times(column):
        return True
    if _has_fractions(column):
        values = column.to_numpy(float, na_value=np.nan)
        return bool((values[1:] > values[:-1]).all())
    return len(pd.unique(_hashes(column))) > _IDENTIFYING_SHARE * len(column)


def _has_fractions(column: "pd.Series[Any]") -> bool:
    parts = (column.iloc[:_GLANCE], column)  # the first few usually settle it
    return column.dtype.kind == "f" and any((part.round() - part).any() for part in parts)


def _hashes(column: "pd.Series[Any]") -> NDArray[np.uint64]:
    cells = column.map(str) if column.dtype == object else column
    return np.asarray(pd.util.hash_pandas_object(cells, index=False))


def _joint(columns: list[NDArray[Any]]) -> IntArray:
    """Number the distinct rows of these columns from 0."""
    return np.asarray(pd.factorize(_mixed(columns))[0], np.int64)


def _mixed(columns: list[NDArray[Any]]) -> NDArray[np.uint64]:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = pd.util.hash_array(mixed) ^ column.astype(np.uint64)
    return mixed
