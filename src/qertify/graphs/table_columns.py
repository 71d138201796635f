"""What the problems' tables share: the roles of columns, labels, numbers and square matrices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from qertify.base.arrays import FloatArray, IntArray
from qertify.data.cells import Cells
from qertify.data.names import name_key
from qertify.data.notation import checked_mark
from qertify.data.numbers import is_missing, read_numbers, without_unit
from qertify.errors import InputError
from qertify.graphs.reading import Labels, as_labels, coded

_END_STEMS = [
    *[("source", "target"), ("src", "dst"), ("from", "to"), ("origin", "destination")],
    *[("tail", "head"), ("start", "end")],
]
_END_SUFFIXES = ("", "node", "vertex", "id", " node", " vertex", " id", "nodeid", " node id")
END_NAMES = [
    *(
        (first + suffix, second + suffix)
        for first, second in _END_STEMS
        for suffix in _END_SUFFIXES
    ),
    *(
        (noun + first, noun + second)
        for noun in ("node", "node ", "vertex", "vertex ")
        for first, second in ("12", "ab", "uv")
    ),
    ("u", "v"),
    ("i", "j"),
]
"""The names of an edge's two ends. Of several pairs in one table, the first counts."""
END_WORDS = [name for pair in END_NAMES for name in pair]
_SAMPLE_ROWS = 1000


class Square(NamedTuple):
    """The columns of a square matrix, in the order of its rows, and any column of labels."""

    label_column: str | None
    columns: list[str]
    is_sure: bool
    """Whether the user said so, or the header repeats the rows' labels."""


def role_key(column: str) -> str:
    """A column's name, less its case and a unit in brackets."""
    return name_key(re.sub(r"\s*[(\[].*", "", column))


def columns_by_role(cells: Cells) -> dict[str, str]:
    return {role_key(name): name for name in cells.columns}


def first_named(cells: Cells, roles: Iterable[str]) -> str | None:
    """The column that has the earliest of these names."""
    keys = columns_by_role(cells)
    return next((keys[role] for role in roles if role in keys), None)


def named_ends(cells: Cells) -> list[str] | None:
    """The two columns whose names are those of an edge's ends."""
    keys = columns_by_role(cells)
    return next(([keys[a], keys[b]] for a, b in END_NAMES if a in keys and b in keys), None)


def is_unnamed(column: str) -> bool:
    """Whether a column has only the name that the reader, pandas or R gives to a bare one."""
    return bool(re.fullmatch(r"(column |unnamed: |v)?\d+|row name", column.lower()))


def holds_numbers(cells: Cells, column: str) -> bool:
    return bool(read_numbers(cells.text(column)[:_SAMPLE_ROWS]).is_number.mean() > 0.5)


def joined(cells: Cells, columns: Sequence[str]) -> Any:
    """The texts of some columns, one column after another."""
    return pa.chunked_array([chunk for name in columns for chunk in cells.text(name).chunks])


def coded_columns(cells: Cells, columns: Sequence[str]) -> tuple[list[Any], IntArray]:
    """The labels that some columns share, and each cell's place among them as (rows, columns)."""
    texts = joined(cells, columns)
    by_row = texts.take(np.arange(len(texts)).reshape(len(columns), -1).T.ravel())
    encoded = by_row.combine_chunks().dictionary_encode()
    names = [unicodedata.normalize("NFC", name) for name in encoded.dictionary.to_pylist()]
    labels, places = coded(as_labels(names))
    codes = places[np.asarray(encoded.indices)].reshape(-1, len(columns))
    if "" in labels:
        row, side = np.argwhere(codes == labels.index(""))[0]
        where = cells.where(row, columns[side])
        raise InputError(f"{where} is empty. Fill it in, or remove the row.")
    return labels, codes


def find_square(cells: Cells, format: str | None) -> Square | None:
    """How the table would be a square matrix of numbers, if it can be one."""
    if format not in (None, "matrix"):
        return None
    if cells.has_names and (labelled := _square_by_labels(cells)):
        return labelled
    names, size = list(cells.columns), len(cells.lines)
    has_labels = len(names) != size or not holds_numbers(cells, names[0])
    square = Square(names[0] if has_labels else None, names[has_labels:], format == "matrix")
    if len(square.columns) == size:
        are_numbers = all(holds_numbers(cells, name) for name in square.columns)
        return square if square.is_sure or are_numbers else None
    if square.is_sure:
        raise InputError(f"{cells.summary} A matrix has as many columns of numbers as rows.")
    return None


def _square_by_labels(cells: Cells) -> Square | None:
    """By a column whose cells each name another column."""
    keys, size = {name_key(name): name for name in cells.columns}, len(cells.lines)
    if not 2 < size < len(keys):
        return None
    for label_column, labels in cells.columns.items():
        if name_key(labels[0].as_py()) in keys:
            columns = [keys.get(name_key(row), "") for row in cells.text(label_column).to_pylist()]
            if len(set(columns) - {"", label_column}) == size:
                return Square(label_column, columns, is_sure=True)
    return None


def number_block(
    cells: Cells,
    columns: Sequence[str],
    decimal: str | None,
    *,
    are_small: bool = False,
    is_matrix: bool = False,
    remedy: str = "Fill in the cell, or remove the row.",
) -> FloatArray:
    """(rows, columns) numbers that share one decimal mark, and any unit.

    Small ones never group thousands, and a matrix may leave its diagonal blank or infinite.
    """
    texts, _ = without_unit(joined(cells, columns))
    numbers, rows = read_numbers(texts), len(cells.lines)

    def refuse(position: int, advice: str) -> InputError:
        where = cells.where(position % rows, columns[position // rows])
        return InputError(f"{where}: {texts[position].as_py()[:60]!r} {advice}")

    is_finite = np.isfinite(numbers.values("."))
    is_blank_diagonal = np.zeros(len(texts), dtype=np.bool_)
    if is_matrix:
        diagonal = np.arange(rows) * (rows + 1)
        is_infinite = (numbers.is_number & ~is_finite)[diagonal]
        is_blank_diagonal[diagonal] = is_missing(texts.take(diagonal)) | is_infinite
    for at in np.flatnonzero(~is_finite & ~is_blank_diagonal)[:1]:
        raise refuse(at, f"is not a finite number. {remedy}")
    are_typed = all(cells.columns[name].type != pa.string() for name in columns)
    given = checked_mark(decimal)
    mark = "." if are_typed else given
    marks = {mark} if mark else numbers.marks
    if len(marks) != 1 and len(unclear := np.flatnonzero(numbers.is_ambiguous)):
        marks = {"," if "," in texts[at].as_py() else "." for at in unclear}
        if len(marks) > 1 or not (are_small or (marks == {"."} and cells.separator != ";")):
            advice = "may mark decimals or thousands. Say which with --decimal . or --decimal ,"
            raise refuse(unclear[0], advice)
    values = np.where(is_blank_diagonal, 0.0, numbers.values(min(marks, default=".")))
    return values.reshape(-1, rows).T


def row_labels(cells: Cells, column: str | None) -> Labels:
    """Each row's name, with its line if that repeats or is missing. Unnamed rows count from 1."""
    if column is None:
        return range(1, len(cells.lines) + 1)
    names = cells.text(column).to_pylist()
    if len(set(labels := as_labels(names))) == len(names) and all(names):
        return labels
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name} (line {line})".lstrip()
        for name, line in zip(names, cells.lines, strict=True)
    ]
