"""``Table``: numbers by row and column, from a grid of cells, a list of pairs or an object."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from qertify.base.arrays import FloatArray, IntArray, as_floats
from qertify.base.text import first_few
from qertify.data.cells import Cells
from qertify.data.headers import header_doubt
from qertify.data.numbers import is_missing, matches, read_numbers
from qertify.errors import InputError
from qertify.graphs.discrete.limits import check_count
from qertify.graphs.number_rows import are_repeats
from qertify.graphs.reading import InstanceFile, Labels, as_labels, coded
from qertify.graphs.table_columns import (
    coded_columns,
    find_square,
    is_unnamed,
    joined,
    named_ends,
    number_block,
    role_key,
    row_labels,
)
from qertify.graphs.vertex.graph import WEIGHT_NAMES, frame_labels

Coded = tuple[Labels, IntArray]
"""Each label once, and the place among them of each that was given."""

GAP = r"(?i)|x|-+|[\x{2013}\x{2014}]"
"""What a cell holds for a pair that is not allowed."""
SIDE_NAMES = (
    *("row", "column", "col", "left", "right", "worker", "agent", "employee", "person", "student"),
    *("job", "task", "project", "machine", "facility", "location", "item", "set", "variable"),
)
"""Columns of these names hold labels, even if those are numbers."""
VALUE_NAMES = (
    *WEIGHT_NAMES,
    *("profit", "score", "price", "time", "bias", "coefficient", "coeff", "coef", "q"),
)
_ID = re.compile(r"(.* )?(#|id|index|no\.?|nr\.?|number|name|label)")
_AMOUNT = r"[-+]?\d[\d.,]*(\s\S+|:\d\d.*|[cmk]?[gm]|min|h|s)"
_SUMMARY_ROW = re.compile(r"(?i)(demand|supply|capacity|average|mean):?")
_ASIDE = re.compile(r"totals?|sum|due( date)?|deadline|release (date|time)|priority")
"""Columns of numbers that are not part of a grid."""


class Table(NamedTuple):
    values: Any
    """An array, or a sparse array of the cells that were given."""
    rows: Labels
    columns: Labels
    source: str

    def dense(self, gap: float) -> FloatArray:
        if isinstance(self.values, np.ndarray):
            return self.values
        check_count(len(self.rows) * len(self.columns), "costs")
        filled, given = np.full(self.values.shape, gap), self.values.tocoo()
        filled[given.coords] = given.data
        return filled

    def square(self, name: str) -> "Table":
        """With the columns in the order of the rows, if they have the same labels."""
        rows, columns = list(self.rows), list(self.columns)
        if len(rows) != len(columns):
            raise InputError(
                f"{name} must be a square matrix, and {self.source} has {len(rows):,} rows and"
                f" {len(columns):,} columns of numbers. Is it whole?"
            )
        if rows == columns or set(rows) != set(columns):
            is_named = not isinstance(self.columns, range) and all(type(row) is int for row in rows)
            return self._replace(rows=columns) if is_named else self
        places = {label: place for place, label in enumerate(columns)}
        order = [places[label] for label in rows]
        values = self.values if isinstance(self.values, np.ndarray) else self.values.tocsr()
        return self._replace(values=values[:, order], columns=rows)


class Pairs(NamedTuple):
    """The columns of a table that has one row for each pair."""

    first: str
    second: str
    value: str | None


def table_cells(file: InstanceFile, known: Sequence[str] = (), **options: Any) -> Cells:
    return file.cells(known=[*known, *SIDE_NAMES, *VALUE_NAMES], **options)


def source_of(cells: Cells, unused: Sequence[str] = ()) -> str:
    parts = [*cells.skipped, *(f"the column {name[:60]!r}" for name in unused)]
    skipped = f"; skipped {first_few(parts)}" if parts else ""
    return f"{cells.path} ({cells.kind}{skipped})"


def holds_words(cells: Cells, column: str) -> bool:
    """Whether a column has more words than numbers. Past the first, 5 min and 1:30 are no words."""
    texts = cells.text(column)[:1000]
    is_number = read_numbers(texts).is_number
    if column != next(iter(cells.columns)):
        is_number |= matches(texts, _AMOUNT)
    return bool((~is_number & ~is_missing(texts) & ~matches(texts, GAP)).sum() > is_number.sum())


def is_id(cells: Cells, column: str) -> bool:
    """Whether its name says that a column holds labels, or it is a first column with none."""
    is_bare = column == next(iter(cells.columns)) and not column.isdecimal() and is_unnamed(column)
    has_bare_rest = is_bare and all(name.startswith("column ") for name in cells.columns)
    return (
        cells.has_names and not has_bare_rest and (is_bare or bool(_ID.fullmatch(role_key(column))))
    )


def holds_labels(cells: Cells, column: str) -> bool:
    is_side = role_key(column).removesuffix("s") in SIDE_NAMES
    return is_side or is_id(cells, column) or holds_words(cells, column)


def labels_of(file: InstanceFile, cells: Cells, column: str | None) -> Labels:
    """Each row's label. With no column of them, a data frame's index, or numbers from 1."""
    if column is None and file.frame is not None:
        return frame_labels(file.frame.index[cells.lines - 2])
    return row_labels(cells, column)


def grid_in(file: InstanceFile, cells: Cells, gap: float | None = None) -> Table:
    """A table with any labels. ``gap``, an infinity, stands for the cells that allow no pair."""
    label_column, names, unused = _grid_roles(cells)
    if gap is None:
        values = number_block(cells, names, file.decimal)
    else:
        values = _numbers_and_gaps(file, cells, names, gap)
    if label_column is None and file.header is None and file.columns is None:
        _check_bare_table(cells, values)
    columns = as_labels(names) if cells.has_names else range(1, len(names) + 1)
    rows = labels_of(file, cells, label_column)
    if file.format is None and _SUMMARY_ROW.fullmatch(str(rows[-1])) and rows[-1] not in columns:
        raise InputError(
            f"{cells.path}: the last row, {rows[-1]!r}, may not belong to the table. This problem"
            " has no such row, so remove it. If it is one like the others, give it another name."
        )
    return Table(values, rows, columns, source_of(cells, unused))


def _numbers_and_gaps(file: InstanceFile, cells: Cells, names: list[str], gap: float) -> FloatArray:
    marks = f"{GAP}|{'-' if gap < 0 else '[+]?'}(inf|infinity|∞)"
    if file.frame is not None:  # where a blank is a NaN
        marks = str(gap)
    gaps, filled = matches(joined(cells, names), marks).reshape(len(names), -1).T, {**cells.columns}
    for at in np.flatnonzero(gaps.any(axis=0)):
        zero = pa.scalar("0").cast(filled[names[at]].type)
        filled[names[at]] = pc.if_else(gaps[:, at], zero, filled[names[at]])
    remedy = f"Fill in the cell, or to forbid the pair write {gap}."
    values = number_block(replace(cells, columns=filled), names, file.decimal, remedy=remedy)
    return np.where(gaps, gap, values)


def _grid_roles(cells: Cells) -> tuple[str | None, list[str], list[str]]:
    """The column of labels, those of numbers, and those of remarks or totals."""
    first, *others = cells.columns
    first_cells = pa.array([cells.text(name)[0].as_py() for name in others], pa.string())
    is_number = read_numbers(first_cells).is_number  # which spares a look at most columns
    aside = [first] if others and holds_labels(cells, first) else []
    for name, starts_with_number in zip(others, is_number, strict=True):
        if cells.has_names and not starts_with_number and holds_words(cells, name):
            aside.append(name)
    label_column = next(iter(aside), None)
    aside += [name for name in others if _ASIDE.fullmatch(role_key(name))]
    names = [name for name in cells.columns if name not in aside]
    if not names:
        raise InputError(f"{cells.summary} No column holds numbers.")
    return label_column, names, [name for name in aside if name != label_column]


def _check_bare_table(cells: Cells, values: FloatArray) -> None:
    """Refuse a first row or column that may as well count or number the others."""
    if not cells.has_names and len(values) == 1:
        raise InputError(
            f"{cells.path} has one line of numbers, which may count others that are missing. Is the"
            " file whole? If the line is the table, add --no-header."
        )
    has_corner = np.isinf(values[0, 0])
    if not cells.has_names and has_corner and len(values[0]) > 2 and _counts_up(values[0, 1:]):
        raise header_doubt(cells.path, ["", *(f"{value:g}" for value in values[0, 1:])])
    if len(values) > 3 and values.shape[1] > 1 and _counts_up(values[:, 0]):
        raise InputError(
            f"{cells.path}: the first column counts up by one, and may number the rows or hold"
            " data. If it numbers them, call it id, in the file or with --columns. If not, add"
            f" {'--header' if cells.has_names else '--no-header'}."
        )


def _counts_up(values: FloatArray) -> bool:
    return bool(np.isfinite(values).all() and (np.diff(values) == 1).all())


def find_pairs(file: InstanceFile, cells: Cells) -> Pairs | None:
    """The table's columns, if two hold labels and any third a value."""
    names = list(cells.columns)
    values = [name for name in names if role_key(name) in VALUE_NAMES]
    others = [name for name in names if name not in values]
    if len(values) == 1 and len(others) > 2:
        if all(holds_labels(cells, name) for name in others):
            names = [*sorted(others, key=lambda name: _rank_as_side(cells, name))[:2], *values]
        elif ends := _ends_of_pairs(cells):
            names = [*ends, *values]
    if len(names) not in (2, 3):
        if file.format == "pairs":
            raise InputError(f"{cells.summary} A list of pairs has two labels and a value a row.")
        return None
    value = None if len(names) == 2 else values[0] if len(values) == 1 else names[2]
    first, second = (name for name in names if name != value)
    is_sure = file.format == "pairs" or values == [value] or holds_labels(cells, second)
    is_sure = is_sure or (value not in (None, "k") and _ends_of_pairs(cells) == [first, second])
    return Pairs(first, second, value) if is_sure else None


def _ends_of_pairs(cells: Cells) -> list[str] | None:
    """Two columns such as i and j, unless those are the labels of a square matrix."""
    square = find_square(cells, None)
    return None if square and square.is_sure else named_ends(cells)


def _rank_as_side(cells: Cells, column: str) -> tuple[bool, bool]:
    return role_key(column) not in SIDE_NAMES, is_id(cells, column)


def pairs_in(file: InstanceFile, cells: Cells, pairs: Pairs) -> Table:
    """The table whose cells the rows list. With no value, each is 1."""
    rows, columns = (checked_labels(file, cells, [name], "pairs") for name in pairs[:2])
    values = np.ones(len(cells.lines))
    if pairs.value is not None:
        values = number_block(cells, [pairs.value], file.decimal)[:, 0]
    unused = [name for name in cells.columns if name not in pairs]
    source = f"the pairs of {pairs.first!r} and {pairs.second!r} in {source_of(cells, unused)}"
    return table_of_cells(rows, columns, values, source)


def checked_labels(file: InstanceFile, cells: Cells, columns: Sequence[str], format: str) -> Coded:
    """The labels in some columns, row by row. Naming the ``format`` keeps like spellings apart."""
    labels, codes = coded_columns(cells, columns)
    file.check_spellings(map(str, labels), format)
    return labels, codes.ravel()


def may_be_pairs(cells: Cells) -> bool:
    """Whether two or three bare columns begin with two of whole numbers from 0 up."""
    names = list(cells.columns)
    if cells.has_names or len(names) not in (2, 3):
        return False
    return all(matches(cells.text(name), r"\d+(\.0+)?").all() for name in names[:2])


def table_of_cells(rows: Coded, columns: Coded, values: Any, source: str) -> Table:
    """From each given cell's row, column and value."""
    (row_names, down), (column_names, across) = rows, columns
    for cell in np.flatnonzero(are_repeats(down * len(column_names) + across))[:1]:
        pair = row_names[down[cell]], column_names[across[cell]]
        raise InputError(f"The pair {pair} occurs twice in {source}. Keep one.")
    shape = len(row_names), len(column_names)
    matrix = sparse.coo_array((as_floats(values, "The values"), (down, across)), shape)
    return Table(matrix, row_names, column_names, source)


def table_of(source: Any, name: str) -> Table:
    """From an array, SciPy's sparse one, a data frame, a dict of pairs, or a dict of rows."""
    if isinstance(source, Mapping):
        cells = dict(_cells_of(source, name))
        rows, columns = (coded([pair[side] for pair in cells]) for side in (0, 1))
        return table_of_cells(rows, columns, list(cells.values()), "a dict")
    is_sparse = sparse.issparse(source)
    values = sparse.coo_array(source, copy=True) if is_sparse else as_floats(source, name)
    if values.ndim != 2:
        raise InputError(f"{name} must be a matrix, not an array of shape {values.shape}.")
    if isinstance(values, sparse.coo_array):
        values.data = as_floats(values.data, name)
        values.sum_duplicates()
    if hasattr(source, "iloc"):
        return Table(
            values, frame_labels(source.index), frame_labels(source.columns), "a data frame"
        )
    kind = "a sparse matrix" if is_sparse else "an array"
    return Table(values, range(values.shape[0]), range(values.shape[1]), kind)


def _cells_of(source: Mapping[Any, Any], name: str) -> Iterable[tuple[tuple[Any, Any], Any]]:
    for key, entry in source.items():
        if isinstance(entry, Mapping):
            yield from (((key, column), value) for column, value in entry.items())
        elif np.ndim(entry) == 1:
            yield from (((key, column), value) for column, value in enumerate(entry))
        elif isinstance(key, tuple) and len(key) == 2:
            yield key, entry
        else:
            raise InputError(
                f"{name}, as a dict, must map pairs to numbers or labels to rows, not {key!r} to"
                f" {entry!r}."
            )


def parts_of(source: Any, names: Sequence[str], problem: str) -> list[Any]:
    """The parts of an instance, from a tuple of them or a dict with these keys."""
    if isinstance(source, Mapping) and set(source) == set(names):
        return [source[name] for name in names]
    if isinstance(source, tuple | list | np.ndarray) and len(source) == len(names):
        return list(source)
    raise InputError(
        f"Give a {problem} as a file, as ({', '.join(names)}), or as a dict with those keys."
    )
