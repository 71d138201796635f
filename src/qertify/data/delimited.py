"""Rows of text whose cells are parted by a comma, a semicolon, a tab, a bar or spaces."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from qertify.data.names import name_key
from qertify.data.sheets import COMMENT, TOP_ROWS, Row, Sheet
from qertify.errors import InputError

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_SAMPLE_LINES = 30
_SAMPLE_CHARACTERS = 20_000
_SPACED_NUMBERS = re.compile(r"[+-]?\d+(,\d+)?( +[+-]?\d+(,\d+)?)+")


def delimited_sheet(path: Path, lines: io.TextIOWrapper, keys: Collection[str]) -> Sheet:
    """Read text with any separator. The line that holds most ``keys`` shows which it is."""
    dialect = _dialect(_sample(lines, keys), keys)
    lines.seek(0)
    separator = dialect["delimiter"]
    source = map(_single_spaced, lines) if separator == " " else lines
    kind = f"{SEPARATORS.get(separator, 'space')}-separated"
    if not lines.encoding.lower().startswith(("ascii", "utf")):
        kind += f", taken to be {lines.encoding}"
    return Sheet(_rows(path, source, dialect), kind, separator)


def _single_spaced(line: str) -> str:
    if '"' not in line and not COMMENT.match(line):
        line = line.partition(" #")[0] if re.search(r" #(\s|$)", line) else line
    return line.replace("\t", " ").strip()


def _names_in(line: str, keys: Collection[str]) -> int:
    """How many of the keys are cells of this line, under the separator that gives most."""
    splits = (line.replace('"', "").replace("'", "").split(mark) for mark in (*SEPARATORS, None))
    return max(len({name_key(cell) for cell in cells} & set(keys)) for cells in splits)


def _sample(lines: Iterable[str], keys: Collection[str]) -> list[str]:
    """The first lines of the table itself, without comments, or titles that lack a separator."""
    filled = (line[: _SAMPLE_CHARACTERS // 2] for line in lines if line.strip())
    uncommented = (line for line in filled if not COMMENT.match(line))
    top = list(itertools.islice(uncommented, TOP_ROWS))
    marked = [any(mark in line for mark in SEPARATORS) for line in top]
    is_marked = 2 * sum(marked) >= len(top)
    likeness = [
        (_names_in(line, keys) if keys else 0, has_mark and is_marked)
        for line, has_mark in zip(top, marked, strict=True)
    ]
    start = likeness.index(max(likeness)) if top else 0
    return top[start : start + _SAMPLE_LINES]


def _dialect(lines: list[str], keys: Collection[str]) -> dict[str, Any]:
    sample = "".join(lines)[:_SAMPLE_CHARACTERS]
    counts = [_names_in(line, keys) for line in lines]
    headers = [line for line, count in zip(lines, counts, strict=True) if count == counts[0]]
    unquoted = [re.sub(r'(?<!\S)"[^"]*"(?!\S)', "x", line) for line in headers]
    separators = [
        mark for mark in SEPARATORS if 2 * sum(mark in line for line in unquoted) >= len(headers)
    ]
    has_decimal_commas = all(_SPACED_NUMBERS.fullmatch(line.strip()) for line in lines[1:] or lines)
    if not lines or not separators or (separators == [","] and has_decimal_commas):
        if not _is_spaced(lines, keys):
            return {"delimiter": "\t"}
        return {"delimiter": " ", "escapechar": "\\" if '\\"' in sample else None}
    found = None
    if len(separators) > 1 or re.search(r"['\\]", sample):  # otherwise there is nothing to choose
        import clevercsv

        found = clevercsv.Detector().detect(sample, delimiters=separators)
    if found is None or not found.delimiter:
        return {"delimiter": max(separators, key=lines[0].count)}
    return {
        "delimiter": found.delimiter,
        "quotechar": "'" if found.quotechar == "'" else '"',
        "escapechar": "\\" if found.escapechar == "\\" else None,
    }


def _is_spaced(lines: list[str], keys: Collection[str]) -> bool:
    """Whether spaces part the cells, as opposed to the words of a single column."""
    if not lines or name_key(lines[0].strip().strip('"')) in keys:
        return False
    are_spaced = [len(line.split()) > 1 for line in lines]
    return 2 * sum(are_spaced) > len(lines) and (are_spaced[0] or bool(keys))


def _rows(path: Path, lines: Iterable[str], dialect: dict[str, Any]) -> Iterator[Row]:
    # An empty line after the end comes back as an empty row, unless an open quote swallows it.
    reader = csv.reader(itertools.chain(lines, ["\n"]), skipinitialspace=True, **dialect)
    line = 1
    last: Row | None = None
    try:
        for cells in reader:
            if last:
                yield last
            last = line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. Look for a quote that is never closed."
        ) from None
    if last and last[1]:
        raise InputError(f"{path}, line {last[0]}: a quote is never closed. Close it or remove it.")
