"""A table written as a list: two labels on each row, and any value."""

from typing import NamedTuple

import numpy as np

from qertify.data.cells import Cells
from qertify.data.numbers import matches
from qertify.errors import InputError
from qertify.graphs.discrete.inputs.tables import (
    SIDE_NAMES,
    VALUE_NAMES,
    Table,
    checked_labels,
    holds_labels,
    is_id,
    source_of,
    table_of_cells,
)
from qertify.graphs.reading import InstanceFile
from qertify.graphs.table_columns import find_square, named_ends, number_block, role_key


class Pairs(NamedTuple):
    """The columns of a table that has one row for each pair."""

    first: str
    second: str
    value: str | None


def find_pairs(cells: Cells, is_declared: bool = False) -> Pairs | None:
    """The table's columns, if two hold labels and any third a value.

    If it ``is_declared`` to be a list of pairs, its columns need not look so.
    """
    names = list(cells.columns)
    values = [name for name in names if role_key(name) in VALUE_NAMES]
    others = [name for name in names if name not in values]
    if len(values) == 1 and len(others) > 2:
        if all(holds_labels(cells, name) for name in others):
            names = [*sorted(others, key=lambda name: _rank_as_side(cells, name))[:2], *values]
        elif ends := _ends_of_pairs(cells):
            names = [*ends, *values]
    if len(names) not in (2, 3):
        if is_declared:
            raise InputError(f"{cells.summary} A list of pairs has two labels and a value a row.")
        return None
    value = None
    if len(names) == 3:
        value = values[0] if len(values) == 1 else names[2]
    first, second = (name for name in names if name != value)
    is_sure = is_declared or values == [value] or holds_labels(cells, second)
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


def may_be_pairs(cells: Cells) -> bool:
    """Whether two or three bare columns begin with two of whole numbers from 0 up."""
    names = list(cells.columns)
    if cells.has_names or len(names) not in (2, 3):
        return False
    return all(matches(cells.text(name), r"\d+(\.0+)?").all() for name in names[:2])
