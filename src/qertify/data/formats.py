"""Which format a table file has, and the library that reads each."""

import datetime
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from qertify.base.files import check_bytes, text_encoding
from qertify.data.delimited import delimited_sheet
from qertify.data.numbers import AMBIGUOUS
from qertify.data.sheets import MAX_CELLS, Sheet, check_cells
from qertify.errors import InputError, TooLargeError

MAX_BYTES = 1_000_000_000
_OPENING_CHARACTERS = 200_000

_ARFF = re.compile(r"(?:\s|%.*\n)*+@relation\s", re.IGNORECASE)
_ARFF_TYPE = re.compile(
    r"""(?i)(?P<start>\s*@attribute\s+('[^']*'|"[^"]*"|[^\s'"]+)\s+)((?P<date>date)|integer)\b"""
)
_JSON_LINES = re.compile(r'(?:\s|(?:#|//|```).*\n)*+\{\s*".*\}[ \t]*(\n\s*\{|\s*$)')
_JSON_KEY = re.compile(r'"[^"\n]*" ?:')
_JSON_NAN = re.compile(r'":(?<!\\":) ?NaN(?=[,}])')
"""As Python's json module writes it."""
_AMBIGUOUS = re.compile(AMBIGUOUS)
_OTHER_BINARY_FORMATS = {
    rb"ARROW1\0|FEA1": "a Feather file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"SQLite format 3": "an SQLite database",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*": "a SAS file",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"RD[XA]\d\n|X\n\0\0": "an R data file",
    rb"%PDF-": "a PDF",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed with something other than gzip",
}
_OTHER_TEXT_FORMATS = {
    r'\s*(\{\s*"|\[\s*[\[{]|\[.*\]\n\[)': "JSON that does not have one object on each line",
    r"(?i)\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    r"([+-]?[\d.]+( +\d+:[-+.\de]+){2,} *\n){2}": "a LIBSVM file",
}


class Typed(NamedTuple):
    """A ``pyarrow.Table`` from a format that names its columns and gives their types."""

    table: Any
    kind: str
    categories: frozenset[str] = frozenset()


def open_table(
    path: Path, data: bytes, keys: Collection[str], sheet: str | None
) -> Typed | Iterable[Sheet]:
    """Read a file by its content, whatever its name. ``keys`` are names that its header holds."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook_sheets(path, data, sheet)
    if sheet is not None:
        raise InputError(
            f"{path} is not a workbook, so it has no sheet {sheet!r}. Leave the sheet out."
        )
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:1000]):
        return Typed(_parquet_table(path, data), "Parquet")
    for signature, name in _OTHER_BINARY_FORMATS.items():
        if re.match(signature, data):
            raise _not_read(path, name)
    encoding = text_encoding(data)
    if encoding is None:
        raise _not_read(path, "not text (it holds bytes such as NUL)")
    text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    opening = text.read(_OPENING_CHARACTERS)
    text.seek(0)
    if "\0" in opening:
        raise _not_read(path, "not text (it holds NUL bytes)")
    if _ARFF.match(opening):
        return _arff_table(path, text.readlines())
    if _JSON_LINES.match(opening):
        return Typed(_json_lines_table(path, text.read()), "JSON lines")
    for pattern, name in _OTHER_TEXT_FORMATS.items():
        if re.match(pattern, opening):
            raise _not_read(path, name)
    return [delimited_sheet(path, text, keys)]


def _not_read(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} is {what}, which qertify does not read. Save the table as CSV, TSV, xlsx, Parquet,"
        " ARFF or JSON lines."
    )


def _workbook_sheets(path: Path, data: bytes, sheet: str | None) -> Iterator[Sheet]:
    """Yield the sheet that is asked for, or else each visible one."""
    import python_calamine

    try:
        _check_unpacked_size(path, data)
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(
                f"{path} has no sheet {sheet!r}; its sheets are"
                f" {', '.join(map(repr, book.sheet_names))}."
            )
        visible = [
            one.name
            for one in book.sheets_metadata
            if one.visible == python_calamine.SheetVisibleEnum.Visible
        ]
        for name in visible if sheet is None else [sheet]:
            found = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = found.to_python(skip_empty_area=False)
            yield Sheet(enumerate(map(_row_text, rows), 1), f"sheet {name!r}")
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and calamine have no base class in common
        if "Cell limit" in str(error):
            raise TooLargeError(
                f"{path} spans over {MAX_CELLS:,} cells. Remove any that lie far from the table."
            ) from None
        raise InputError(
            f"Cannot read the workbook {path}: {error}. Save it again, as xlsx or CSV."
        ) from None


def _check_unpacked_size(path: Path, data: bytes) -> None:
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise _not_read(path, "a zip archive")
        size = sum(member.file_size for member in archive.infolist())
        check_bytes(path, size, MAX_BYTES, "table")


def _row_text(cells: list[Any]) -> list[str]:
    is_blank = cells.count("") == len(cells)  # as most are, above one stray cell
    return cells if is_blank else list(map(_cell_text, cells))


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if _AMBIGUOUS.fullmatch(text) else text  # a stored 1.234 is never 1234
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _parquet_table(path: Path, data: bytes) -> Any:
    """Return a ``pyarrow.Table``, without the row numbers that pandas may have stored."""
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_cells(path, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        return table.drop_columns(
            [name for name in table.column_names if name.startswith("__index_level_")]
        )
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot read the Parquet file {path}: {str(error).strip()} Write it again."
        ) from None


def _json_lines_table(path: Path, text: str) -> Any:
    import pyarrow.json

    # Each key is a whole column, however few rows have it.
    keys = {found[0] for found in _JSON_KEY.finditer(text)}
    check_cells(path, text.count("}\n"), len(keys))
    data = _JSON_NAN.sub('":null', text).encode()
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data))
        # Text that looks like a date keeps its spelling.
        if pa.timestamp("s") in table.schema.types:
            schema = pa.schema(map(_date_as_text, table.schema))
            options = pyarrow.json.ParseOptions(explicit_schema=schema)
            table = pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)
    except pa.ArrowException as error:
        raise InputError(
            f"Cannot read the JSON lines of {path}: {error}. Give one object on each line, and one"
            " type to each key."
        ) from None
    return table


def _date_as_text(field: Any) -> Any:
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _plain_arff(line: str) -> str:
    """The library has no dates, and cuts the fractions off an integer attribute; Weka does not."""
    found = _ARFF_TYPE.match(line)
    if found is not None:
        line = found["start"] + ("string" if found["date"] else "numeric")
    return line.expandtabs(1)


def _arff_table(path: Path, lines: list[str]) -> Typed:
    import arff

    marks = Counter(line.lstrip()[:1] for line in lines)
    declarations = marks["@"] - 2  # all but @relation and @data
    check_cells(path, len(lines) - marks["@"] - marks["%"] - marks[""], declarations)
    counter = itertools.count()
    counted = zip(lines, counter, strict=False)
    try:
        content = arff.load((_plain_arff(line) for line, _ in counted), return_type=arff.DENSE_GEN)
        attributes = dict(content["attributes"])
        rows = list(content["data"])
    except (arff.ArffException, ValueError, IndexError) as error:
        # Not str(error): that fails where the faulty line holds a per cent sign.
        problem = str(getattr(error, "message", None) or error)[:200]
        problem = problem.replace("line %d", f"line {next(counter)}")
        raise InputError(f"Cannot read the ARFF file {path}: {problem}") from None
    columns = [pa.array(column) for column in zip(*rows, strict=True)]
    nominal = frozenset(name for name, kind in attributes.items() if isinstance(kind, list))
    return Typed(pa.table(columns, names=list(attributes) if rows else []), "ARFF", nominal)
