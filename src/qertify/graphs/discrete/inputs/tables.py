"""``Table``: numbers by row and column, and which of a file's columns hold labels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qertify.base.arrays import FloatArray, IntArray, as_floats
from qertify.base.text import first_few
from qertify.data.cells import Cells
from qertify.data.numbers import is_missing, matches, read_numbers
from qertify.errors import InputError
from qertify.graphs.discrete.limits import check_axes, check_count
from qertify.graphs.number_rows import are_repeats
from qertify.graphs.reading import InstanceFile, Labels, coded
from qertify.graphs.table_columns import coded_columns, is_unnamed, role_key, row_labels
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
    if not cells.has_names:
        return False
    if column == next(iter(cells.columns)) and not column.isdecimal() and is_unnamed(column):
        return not all(name.startswith("column ") for name in cells.columns)
    return bool(_ID.fullmatch(role_key(column)))


def holds_labels(cells: Cells, column: str) -> bool:
    is_side = role_key(column).removesuffix("s") in SIDE_NAMES
    return is_side or is_id(cells, column) or holds_words(cells, column)


def labels_of(file: InstanceFile, cells: Cells, column: str | None) -> Labels:
    """Each row's label. With no column of them, a data frame's index, or numbers from 1."""
    if column is None and file.frame is not None:
        return frame_labels(file.frame.index[cells.lines - 2])
    return row_labels(cells, column)


def checked_labels(file: InstanceFile, cells: Cells, columns: Sequence[str], format: str) -> Coded:
    """The labels in some columns, row by row. Naming the ``format`` keeps like spellings apart."""
    labels, codes = coded_columns(cells, columns)
    file.check_spellings(map(str, labels), format)
    return labels, codes.ravel()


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
    check_axes(values.shape, name, 2)
    if isinstance(values, sparse.coo_array):
        values.data = as_floats(values.data, name)
        values.sum_duplicates()
    if hasattr(source, "iloc"):
        index, names = frame_labels(source.index), frame_labels(source.columns)
        return Table(values, index, names, "a data frame")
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


def entries_of(source: Any) -> dict[Any, Any]:
    """Those of a dict, or of a series, whose labels must then differ."""
    if hasattr(source, "iloc"):
        frame_labels(source.index)
    return dict(source.items())


def parts_of(source: Any, names: Sequence[str], problem: str) -> list[Any]:
    """The parts of an instance, from a tuple of them or a dict with these keys."""
    if isinstance(source, Mapping) and set(source) == set(names):
        return [source[name] for name in names]
    if isinstance(source, tuple | list | np.ndarray) and len(source) == len(names):
        return list(source)
    raise InputError(
        f"Give a {problem} as a file, as ({', '.join(names)}), or as a dict with those keys."
    )
