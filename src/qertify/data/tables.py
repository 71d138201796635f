"""``read_table``: a file as a DataFrame of number and text columns."""

import functools
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qertify.base.arrays import FloatArray
from qertify.base.files import PathLike
from qertify.data.cells import Cells, read_cells
from qertify.data.names import name_key
from qertify.data.notation import Mark, Notation, checked_mark
from qertify.data.numbers import (
    MISSING_LABELS,
    Numbers,
    as_mask,
    is_missing,
    matches,
    read_numbers,
    without_unit,
)
from qertify.errors import InputError

MAX_NUMBERED_CLASSES = 20
_STRAY_SHARE = 0.2
_CODE = r"0\d+|\d{16,}"
"""Digits whose spelling a float would lose."""

Role = Literal["any", "numeric", "text", "category", "target", "labels"]
"""``category`` is text that stays text in an estimator. ``labels`` is a target read as text."""


def read_table(
    path: PathLike,
    target: str | None = None,
    *,
    text: Sequence[str] = (),
    numeric: Sequence[str] = (),
    ignore: Sequence[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    columns: str | Sequence[str] | None = None,
    labels: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, ODS, Parquet, ARFF or JSON lines file.

    The header is the row that holds the names given here. Their case and spacing may differ in the
    file; the columns come back spelt as they are here.

    Args:
        path: The file, gzipped or not.
        target: The column to predict. In it ``NA`` and ``?`` are empty, and ``None`` is a label.
        text: Columns to keep as text, whatever they look like.
        numeric: Columns that must hold numbers.
        ignore: Columns to leave out.
        decimal: ``"."`` or ``","``, for a file in which no cell settles what ``1,234`` means.
        sheet: The sheet of a workbook. By default, the first that names the columns.
        header: Whether the first row names the columns, for a file that does not show it.
        columns: A name for each column, in place of any header.
        labels: The target holds classes, even if they look like measurements.

    Returns:
        Columns of floats or of text, with NaN for empty cells. ``attrs["read"]`` says in a line
        what was read and what was skipped.

    Example:
        >>> import pathlib, tempfile
        >>> import qertify as qt
        >>> path = pathlib.Path(tempfile.mkdtemp(), "survey.csv")
        >>> _ = path.write_text("height;diagnosis\\n1,72;flu\\n")
        >>> qt.read_table(path).to_dict("list")
        {'height': [1.72], 'diagnosis': ['flu']}
    """
    roles: dict[str, Role] = {} if target is None else {target: "labels" if labels else "target"}
    roles |= dict.fromkeys(numeric, "numeric")
    roles |= {name: "text" if name == target else "category" for name in text}
    names = list(dict.fromkeys([*roles, *ignore]))
    is_numbered = name_key(target).removeprefix("column ").isdigit()
    cells = read_cells(
        path, names, header=header, columns=columns, sheet=sheet, words_are_names=not is_numbered
    )
    table = typed_table(cells, roles, ignore=ignore, decimal=decimal, target=target)
    del cells
    pa.default_memory_pool().release_unused()  # Arrow would keep the text's memory for itself
    return table


def typed_table(
    cells: Cells,
    roles: Mapping[str, Role],
    *,
    ignore: Sequence[str] = (),
    only: bool = False,
    decimal: str | None = None,
    learnt_decimal: Mark | None = None,
    target: str | None = None,
) -> pd.DataFrame:
    """Read each column as its role says. ``learnt_decimal`` is the mark of a model's own file."""
    names = list(dict.fromkeys([*roles, *ignore]))
    asked = dict(zip(cells.find(names), names, strict=True))
    reader = _ColumnReader(cells, decimal, learnt_decimal)
    columns = {}
    for name in cells.columns:
        if name in asked and asked[name] not in ignore:
            columns[asked[name]] = reader.read(name, roles[asked[name]])
        elif name not in asked and not only:
            columns[name] = reader.read(name, "any")
    table = pd.DataFrame(columns, index=pd.RangeIndex(len(cells.lines)))
    table.attrs["read"] = cells.summary
    Notation(
        decimal=reader.decimal or (min(reader.marks) if len(reader.marks) == 1 else None),
        units={asked.get(name, name): unit for name, unit in reader.units.items()},
        unproved=tuple(reader.unproved),
        positions=() if cells.has_names else tuple(asked.get(name, name) for name in cells.columns),
        target=target,
    ).attach(table)
    return table


def is_quantity(values: FloatArray) -> bool:
    """Whether numbers measure something, as opposed to naming a few classes."""
    values = values[np.isfinite(values)]
    return bool((values != np.round(values)).any()) or len(np.unique(values)) > MAX_NUMBERED_CLASSES


class _ColumnReader:
    """Reads the columns of one file, and notes the marks and units that it meets."""

    def __init__(self, cells: Cells, decimal: str | None, learnt: Mark | None) -> None:
        self.cells = cells
        self.decimal = checked_mark(decimal)
        self.learnt = learnt
        self.marks: set[Any] = set()
        self.units: dict[str, str] = {}
        self.unproved: list[str] = []

    def read(self, name: str, role: Role) -> Any:
        column = self.cells.columns[name]
        if name in self.cells.categories and role in ("any", "target"):
            role = "category" if role == "any" else "labels"
        if role == "text":
            return _text(self.cells.text(name))
        if role == "category":
            return _categories(self.cells.text(name))
        if role == "labels":
            return _labels(self.cells.text(name))
        if column.type != pa.string():
            return self._finite(name, np.asarray(column))
        bare, unit = (column, None) if role == "target" else without_unit(column)
        numbers = read_numbers(bare)
        if role == "target" and _are_labels(column, numbers):
            return self._target_labels(name)
        if not self._holds_numbers(name, numbers, role):
            return self._target_labels(name) if role == "target" else _text(column)
        units = [unit] if unit else list(numbers.signs)
        if units == ["%"]:
            is_bare = numbers.is_number & ~matches(column, ".*%")
            if numbers.values(".")[is_bare].any():
                units.append("bare numbers")
        self._note_unit(name, units)
        return self._finite(name, numbers.values(self._mark(name, numbers)))

    def _target_labels(self, name: str) -> Any:
        column = self.cells.columns[name]
        labels = pc.unique(column)
        if "NA" in labels.to_pylist() and len(labels) > 2 and matches(labels, "[A-Z]{2}|").all():
            raise InputError(
                f"{self.cells.path}: among the two-letter codes of column {name!r}, NA could be one"
                f" of them or an empty cell. Pass --text {name!r} to keep it as a label, or --task"
                " classification to leave those rows out."
            )
        return _labels(column)

    def _holds_numbers(self, name: str, numbers: Numbers, role: Role) -> bool:
        column, is_number = self.cells.columns[name], numbers.is_number
        if is_number.all():
            return True
        strays = np.flatnonzero(~is_number & ~is_missing(column))
        count = int(is_number.sum())
        are_few = count > 1 and len(strays) <= max(1, _STRAY_SHARE * count)
        if len(strays) and (role == "numeric" or are_few):
            otherwise = "" if role == "numeric" else ", or name the column in --text or --ignore"
            raise InputError(
                f"{self.cells.where(strays[0], name)}: {column[strays[0]].as_py()[:60]!r} is not a"
                f" number, in a column of numbers. Correct the cell or empty it{otherwise}."
            )
        return not len(strays) and (count > 0 or role == "numeric")

    def _note_unit(self, name: str, units: Sequence[str]) -> None:
        if len(units) > 1:
            raise InputError(
                f"{self.cells.path}: column {name!r} mixes {' and '.join(units)}. Convert its cells"
                " to one unit."
            )
        if units:
            self.units[name] = units[0]

    def _mark(self, name: str, numbers: Numbers) -> str:
        """The decimal mark for cells such as 1,234: as given, as proved, or as a model learnt."""
        proved = numbers.marks
        self.marks |= proved
        ambiguous = np.flatnonzero(numbers.is_ambiguous)
        if self.decimal or not len(ambiguous):
            return self.decimal or "."
        column = self.cells.columns[name]
        has_comma = pc.any(pc.match_substring(column, ",")).as_py()
        marks = proved or self._marks_in_file
        if self.learnt and not proved:
            # A separator that goes with the other mark shows that another program wrote this file.
            other = ";" if self.learnt == "." else ","
            if marks or self.cells.separator != other:
                marks = marks | {self.learnt}
        elif not marks and not has_comma and self.cells.separator != ";":
            self.unproved.append(name)
            marks = {"."}
        if len(marks) == 1:
            self.marks |= marks
            return min(marks)
        raise InputError(
            f"{self.cells.where(ambiguous[0], name)}: the mark in {column[ambiguous[0]].as_py()!r}"
            " may be decimal or may group thousands. Name the decimal mark with --decimal . or"
            " --decimal ,"
        )

    @functools.cached_property
    def _marks_in_file(self) -> set[str]:
        texts = (column for column in self.cells.columns.values() if column.type == pa.string())
        read = (numbers for numbers in map(read_numbers, texts) if numbers.is_number.mean() > 0.5)
        return {mark for numbers in read for mark in numbers.marks}

    def _finite(self, name: str, values: FloatArray) -> FloatArray:
        if np.isinf(values).any():
            row = int(np.isinf(values).argmax())
            raise InputError(
                f"{self.cells.where(row, name)}: the number is infinite. Correct the cell or"
                " empty it."
            )
        return values


def _are_labels(column: Any, numbers: Numbers) -> bool:
    """Whether a target is text: codes such as 007, or a few numbers beside a word such as None."""
    values = numbers.values(".")
    if matches(column, _CODE).any() and not np.nansum(values % 1):
        return True
    is_word = ~is_missing(column) | as_mask(pc.equal(pc.utf8_lower(column), "none"))
    return not is_quantity(values) and bool((is_word & ~numbers.is_number).any())


def _labels(column: Any) -> Any:
    return _text(pc.if_else(pc.is_in(column, pa.array(MISSING_LABELS)), "", column))


def _categories(column: Any) -> Any:
    """Text. Where it looks like numbers, only the categorical type keeps it from being them."""
    text = _text(column)
    return text.astype("category") if read_numbers(column).is_number.mean() > 0.5 else text


def _text(column: Any) -> Any:
    if not pc.all(pc.string_is_ascii(column)).as_py():
        cells = (unicodedata.normalize("NFC", cell) for cell in column.to_pylist())
        column = pa.array([cell.replace("\xa0", " ") for cell in cells])
    if matches(column, "(?i)true|false|").all():  # each program spells these its own way
        column = pc.utf8_capitalize(column)
    return pc.if_else(pc.equal(column, ""), None, column).to_pandas()
