"""A table written cell by cell: under any labels, or under a line of counts."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qertify.base.arrays import FloatArray
from qertify.data.cells import Cells
from qertify.data.headers import header_doubt
from qertify.data.numbers import matches, read_numbers
from qertify.errors import InputError
from qertify.graphs.discrete.inputs.numbers import Numbers, opening
from qertify.graphs.discrete.inputs.tables import (
    GAP,
    Table,
    holds_labels,
    holds_words,
    labels_of,
    source_of,
    table_of_cells,
)
from qertify.graphs.discrete.limits import check_count
from qertify.graphs.reading import InstanceFile, as_labels
from qertify.graphs.table_columns import joined, number_block, role_key

_SUMMARY_ROW = re.compile(r"(?i)(demand|supply|capacity|average|mean):?")
_ASIDE = re.compile(r"totals?|sum|due( date)?|deadline|release (date|time)|priority")
"""Columns of numbers that are not part of a grid."""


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


def counted_table(file: InstanceFile) -> Table:
    """'n' or 'rows columns', then every cell row by row, or lines 'i j cost' from 1."""
    lines, numbers = opening(file), Numbers(file, "OR-Library")
    is_square = numbers.width != 2
    height = numbers.count("rows")
    width = height if is_square else numbers.count("columns")
    check_count(height * width, "costs")
    rows, columns = range(1, height + 1), range(1, width + 1)
    if {len(line) for line in lines[1:]} == {3} and (width != 3 or len(lines) > height + 1):
        first, second, costs = numbers.rows(None, 3, "pairs").T
        down = numbers.positions(first, height, "row")
        across = numbers.positions(second, width, "column")
        return table_of_cells((rows, down), (columns, across), costs, numbers.source)
    costs = numbers.take(height * width, "table", may_be_infinite=True)
    numbers.check_end()
    return Table(costs.reshape(height, width), rows, columns, numbers.source)


def check_no_counts(file: InstanceFile, table: Table, format: str) -> None:
    """Refuse a bare table whose first row is also right as the counts of the rest."""
    first, rest = table.values[0], table.values[1:]
    if len(first) > 1 and sorted(first[:2]) == sorted(rest.shape):
        readings = {"table": "a table", format: "a line of counts above one"}
        raise file.two_readings(**readings)
