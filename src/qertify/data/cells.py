"""``read_cells``: the one reader of rows, for tables, edge lists and cities alike."""

import itertools
import re
import statistics
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qertify.base.arrays import IntArray
from qertify.base.files import PathLike, read_bytes
from qertify.base.text import counted
from qertify.data import formats
from qertify.data.headers import Expected, Start, Top
from qertify.data.names import find_columns, listed, name_key
from qertify.data.numbers import is_missing, matches, read_numbers
from qertify.data.sheets import TOP_ROWS, Row, Sheet, check_cells, is_comment
from qertify.errors import InputError

ROW_NAMES = "row name"
_CELLS_PER_BLOCK = 200_000
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")


@dataclass(frozen=True)
class Cells:
    """A file's cells under their column names, before anything is read as a number."""

    path: Path
    columns: dict[str, Any]
    """Arrow arrays of trimmed text, or of floats where the format stores them as such."""
    lines: IntArray
    kind: str
    """The format, and where the header is."""
    separator: str = ""
    has_names: bool = True
    """False if the columns are only numbered: ``column 1``, ``column 2`` and so on."""
    skipped: tuple[str, ...] = ()
    categories: frozenset[str] = frozenset()
    """The columns that the file itself declares to be categories."""

    @property
    def summary(self) -> str:
        """One line that says what was read and what was skipped."""
        size = f"{counted(len(self.lines), 'row')} of {counted(len(self.columns), 'column')}"
        skipped = f" Skipped {', '.join(self.skipped)}." if self.skipped else ""
        return f"Read {size} from {self.path} ({self.kind}).{skipped}"

    def find(self, names: Sequence[str]) -> list[str]:
        """Each name as the file spells it, or an error that says how to name the columns."""
        try:
            return find_columns(names, self.columns, self.path)
        except InputError as error:
            if not self.has_names:
                raise InputError(f"{error} It has no header: name them with --columns.") from None
            if any(re.fullmatch(r"column \d+", name_key(name)) for name in names):
                raise InputError(f"{error} If those are data, pass --no-header.") from None
            raise

    def text(self, column: str) -> Any:
        return pc.cast(self.columns[column], pa.string()).fill_null("")

    def where(self, row: int, column: str) -> str:
        unit = "line" if self.separator else "row"
        return f"{self.path}, {unit} {self.lines[row]}, column {column!r}"


def read_cells(
    path: PathLike,
    names: Sequence[str] = (),
    *,
    known: Sequence[str] = (),
    header: bool | None = None,
    columns: str | Sequence[str] | None = None,
    sheet: str | None = None,
    data: bytes | None = None,
    keep_empty: bool = False,
    numbering_is_data: bool = False,
    words_are_names: bool = False,
) -> Cells:
    """Read the rows of a file, and refuse one that could be read in two ways.

    Args:
        names: Columns that the user asked for. The row that holds most of them is the header.
        known: Names that give columns a role. A row of words with two of them is the header.
        header: Whether the file has a header, if the user has said.
        columns: A name for each column, in place of any header. Commas may part them.
        sheet: The sheet of a workbook. By default, the one that holds most of the names.
        data: The file's content, if it has been read: a pipe cannot be read twice.
        keep_empty: Keep rows of empty cells, and full rows that start as a comment does.
        numbering_is_data: Take a first row 0, 1, 2 for data, though pandas writes such headers.
        words_are_names: In a table of only text, take a first row that never recurs for the header.
    """
    path = Path(path).expanduser()
    if data is None:
        data = read_bytes(path, formats.MAX_BYTES, "table")
    given = columns.split(",") if isinstance(columns, str) else list(columns or ())
    expected = Expected(
        names=set(map(name_key, given or names)),
        known=set(map(name_key, known)),
        header=header,
        numbering_is_data=numbering_is_data,
        words_are_names=words_are_names and not given,
    )
    content = formats.open_table(path, data, {*expected.names, *expected.known}, sheet)
    if isinstance(content, formats.Typed):
        cells = _from_typed(path, content)
    else:
        readers = [_SheetReader(path, one) for one in content]
        filled = [one for one in readers if one.top]
        if not filled:
            raise _empty(path)
        tops = {one: Top(one.top, one.sheet.separator, expected) for one in filled}
        best = max(filled, key=lambda one: (max(tops[one].named), len(one.top) > 1))
        cells = best.read(tops[best].start(path), keep_empty)
    return _renamed(cells, given) if given else cells


class _SheetReader:
    """Turns one sheet's rows into columns, and counts what it passes over."""

    def __init__(self, path: Path, sheet: Sheet) -> None:
        self.path = path
        self.sheet = sheet
        self.blanks = array("q"), array("q"), array("q")
        """The lines with no cell, with one empty cell, and with several."""
        self.comments = 0
        self.rows = self._filled_rows()
        self.top = self._top_rows()

    def read(self, beginning: Start, keep_empty: bool) -> Cells:
        header, start = beginning
        body = self.top[start:]
        names, shape = self._layout(header, body)
        columns, lines = self._columns(itertools.chain(body, self.rows), shape, keep_empty)
        if not len(lines):
            under = f" under its header ({listed(names)})" if header else ""
            raise InputError(f"{self.path} has no rows{under}.")
        place = "no header" if header is None else f"header on line {header[0]}"
        cells = Cells(
            path=self.path,
            columns=_named(self.path, names, columns),
            lines=lines,
            kind=f"{self.sheet.kind}, {place}",
            separator=self.sheet.separator,
            has_names=header is not None,
        )
        if header is not None:
            _check_no_units_row(cells)
        cells = _without_totals(cells)
        rows = len(cells.lines)
        if keep_empty:
            cells = self._with_empty_rows(cells, header, start)
        counts = {
            ("line above the table", "lines above the table"): start - (header is not None),
            ("comment", "comments"): self.comments,
            ("blank row", "blank rows"): sum(map(len, self.blanks)) + rows - len(cells.lines),
        }
        skipped = [counted(count, *nouns) for nouns, count in counts.items() if count]
        return replace(cells, skipped=(*skipped, *cells.skipped))

    def _layout(self, header: Row | None, body: list[Row]) -> tuple[list[str], "_Shape"]:
        lengths = [len(row[1]) for row in body if not self._is_remark(row)] or [0]
        usual = statistics.mode(lengths)
        if header is None:
            names = [""] * usual
            needed = min(usual, max((_filled_length(cells) for _, cells in body), default=0))
        else:
            names = _header_names(header, body, usual, self.sheet.separator)
            needed = _filled_length(names)
        return names, _Shape(width=max(len(names), 1), fewest=needed, most=max(usual, len(names)))

    def _filled_rows(self) -> Iterator[Row]:
        for row in self.sheet.rows:
            if "".join(row[1]).strip():
                yield row
            else:
                self.blanks[min(len(row[1]), 2)].append(row[0])

    def _top_rows(self) -> list[Row]:
        """The first rows. Of a long run of comments, only the last can be a header."""
        top: list[Row] = []
        for row in self.rows:
            check_cells(self.path, 1, len(row[1]))
            if len(top) > 1 and all(map(self._is_remark, (*top[-2:], row))):
                top.pop()
                self.comments += 1
            top.append(row)
            if len(top) == TOP_ROWS:
                break
        return top

    def _columns(
        self, rows: Iterator[Row], shape: "_Shape", keep_all: bool
    ) -> tuple[list[Any], IntArray]:
        width = shape.width
        chunks: list[list[Any]] = [[] for _ in range(width)]
        lines = array("q")
        while block := self._block(rows, shape, keep_all, lines):
            check_cells(self.path, len(lines), width)
            flat = pc.utf8_trim_whitespace(pa.array(block, pa.string()))
            by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
            height = len(flat) // width
            for at, column in enumerate(chunks):
                column.append(by_column.slice(at * height, height))
        return [pa.chunked_array(column, pa.string()) for column in chunks], np.asarray(lines)

    def _block(
        self, rows: Iterator[Row], shape: "_Shape", keep_all: bool, lines: "array[int]"
    ) -> list[str]:
        """The next rows' cells, end to end: a list for each would keep the collector busy."""
        block: list[str] = []
        for row in rows:
            line, cells = row
            if cells[0].startswith(("#", "%")) and self._is_comment(row, shape.width, keep_all):
                self.comments += 1
                continue
            block += cells if len(cells) == shape.width else shape.evened(self.path, row)
            lines.append(line)
            if len(block) >= _CELLS_PER_BLOCK:
                break
        return block

    def _is_remark(self, row: Row) -> bool:
        return is_comment(row[1], self.sheet.separator)

    def _is_comment(self, row: Row, width: int, keep_all: bool) -> bool:
        """Whether a row that starts with a mark is a comment, as one of another width must be."""
        if not _filled_length(row[1]) <= width <= len(row[1]):
            return True
        could_be_data = keep_all and _filled_length(row[1]) > 1 and self.sheet.separator != " "
        return self._is_remark(row) and not could_be_data

    def _with_empty_rows(self, cells: Cells, header: Row | None, start: int) -> Cells:
        """Put back the rows of empty cells. In a single column, so is a blank line among rows."""
        no_cell, one_cell, lines = map(np.asarray, self.blanks)
        if len(cells.columns) == 1:
            lines = np.concatenate([no_cell[no_cell < cells.lines[-1]], one_cell, lines])
        # A workbook has empty rows above any table that does not start in its corner.
        above = 0 if self.sheet.separator and not start else cells.lines[0]
        if header is not None:
            above = header[0]
        lines = np.append(cells.lines, lines[lines > above])
        if len(lines) == len(cells.lines):
            return cells
        order = np.argsort(lines)
        places = pa.array(order, mask=order >= len(cells.lines))
        columns = {name: cells.columns[name].take(places).fill_null("") for name in cells.columns}
        return replace(cells, columns=columns, lines=lines[order])


@dataclass(frozen=True)
class _Shape:
    """How many cells a row has, and the fewest and most that separators at its end allow."""

    width: int
    fewest: int
    most: int

    def evened(self, path: Path, row: Row) -> list[str]:
        line, cells = row
        if not self.fewest <= len(cells) <= self.most or _filled_length(cells) > self.width:
            raise InputError(
                f"{path}, line {line}: the row has {len(cells)} cells ({listed(cells, 6)}), but the"
                f" table has {self.width} columns. Give it one cell for each column, with quotes"
                " around any that holds the separator, or remove it."
            )
        return (cells + [""] * self.width)[: self.width]


def _empty(path: Path) -> InputError:
    return InputError(f"{path} is empty. Give a table with one or more rows.")


def _filled_length(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _header_names(header: Row, body: Sequence[Row], usual_length: int, separator: str) -> list[str]:
    """The header's cells. R's ``write.table`` gives none to the column of row names."""
    names = header[1]
    if names[0] == "#" and len(names) == usual_length + 1:
        return names[1:]
    rows = [[cell.strip() for cell in cells] for _, cells in body]
    if not rows or any(len(cells) != len(names) + 1 for cells in rows):
        return names
    first = {cells[0] for cells in rows}
    are_measured = any(re.match(r"-|\d*[.,]\d\d", cell) for cell in first)
    may_be_decimals = separator == "," and all((cells[0] + cells[1]).isdigit() for cells in rows)
    if len(first) < len(rows) or are_measured or may_be_decimals:
        return names
    return [ROW_NAMES, *names] if any(cells[-1] for cells in rows) else names


def _check_no_units_row(cells: Cells) -> None:
    first = pa.array([column[0].as_py() for column in cells.columns.values()])
    if matches(first, r"[-:\x{2013}\x{2014}]*").all() and any(
        read_numbers(column[:TOP_ROWS]).is_number.any() for column in cells.columns.values()
    ):
        raise InputError(
            f"{cells.path}, line {cells.lines[0]}: the dashes under the header could be a row of"
            " units or a row of empty cells. Remove the line, or write NA in its cells."
        )


def _without_totals(cells: Cells) -> Cells:
    """Leave out a last row that starts with a word such as Total, if it cannot be data."""
    first, *others = cells.columns.values()
    if len(first) < 3 or not _TOTAL.fullmatch(first[-1].as_py()):
        return cells
    above = first[:-1]
    is_under_numbers = (read_numbers(above).is_number | is_missing(above)).all()
    if not is_under_numbers and not _ends_with_sums(others):
        return cells
    return replace(
        cells,
        columns={name: column[:-1] for name, column in cells.columns.items()},
        lines=cells.lines[:-1],
        skipped=(f"the totals on line {cells.lines[-1]}",),
    )


def _ends_with_sums(columns: Sequence[Any]) -> bool:
    agreements = []
    for column in columns:
        if read_numbers(column[-1:]).is_number.all():
            numbers = read_numbers(column)
            readings = numbers.values("."), numbers.values(",")
            sums = [np.isclose(one[-1], np.nansum(one[:-1]), rtol=1e-3) for one in readings]
            agreements.append(any(sums))
        elif not is_missing(column[-1:]).all():
            return False
    return bool(agreements) and all(agreements)


def _named(path: Path, header: Sequence[str], columns: Sequence[Any]) -> dict[str, Any]:
    """Columns by name. An empty one with no name goes, unless it stands among others like it."""
    is_filled = [
        bool(name.strip()) or column.type != pa.string() or pc.any(pc.not_equal(column, "")).as_py()
        for name, column in zip(header, columns, strict=True)
    ]
    if not any(map(str.strip, header)):
        is_filled = [any(is_filled[at:]) and any(is_filled[: at + 1]) for at in range(len(header))]
    names = [" ".join(name.split()) or f"column {at}" for at, name in enumerate(header, 1)]
    pairs = list(itertools.compress(zip(names, columns, strict=True), is_filled))
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named {name!r}. Give each its own name.")
    return dict(pairs)


def _renamed(cells: Cells, names: Sequence[str]) -> Cells:
    if len(names) != len(cells.columns):
        raise InputError(
            f"{cells.path} has {counted(len(cells.columns), 'column')}, and --columns names"
            f" {len(names)}. Give one name for each, with commas between."
        )
    pairs = zip(cells.columns, names, strict=True)
    return replace(
        cells,
        columns=_named(cells.path, names, list(cells.columns.values())),
        has_names=True,
        categories=frozenset(new.strip() for old, new in pairs if old in cells.categories),
    )


def _from_typed(path: Path, typed: formats.Typed) -> Cells:
    table = typed.table
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    check_cells(path, table.num_rows, table.num_columns)
    if not table.num_rows or not table.num_columns:
        raise _empty(path)
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        try:
            if pa.types.is_decimal(kind):  # straight to floats, Arrow may miss the nearest one
                columns.append(column.cast(pa.string()).cast(pa.float64()))
            elif pa.types.is_floating(kind):
                columns.append(column.cast(pa.float64()))
            else:
                columns.append(pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null(""))
        except pa.ArrowException:
            raise InputError(
                f"{path}: column {name!r} holds {kind}. Keep one number or text in each cell."
            ) from None
    return Cells(
        path=path,
        columns=_named(path, table.column_names, columns),
        lines=np.arange(1, table.num_rows + 1),
        kind=typed.kind,
        categories=typed.categories,
    )
