"""``InstanceFile``: a graph problem's input file, and what the user has said about it."""

import itertools
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qertify.base.arrays import IntArray
from qertify.base.checks import check_choice
from qertify.base.files import read_bytes, text_encoding
from qertify.data.names import category_key
from qertify.errors import InputError

if TYPE_CHECKING:
    from qertify.data.cells import Cells

Labels = Sequence[Hashable]
Line = tuple[int, list[str]]
"""A line's number, counting from 1, and its words."""

MAX_BYTES = 200_000_000
_OPENING_CHARACTERS = 200_000
_REMARK = re.compile(r"#|%|//|^\s*c(\s|$)")
_PUNCTUATION = re.compile(r'[#%/c,;"]')

# What gives a format away, near the start of a file. Blanks after ^ must not span lines, which
# would take time in the square of a run of empty ones.
_MARKS = {
    "mtx": r"\A\s*%+ ?MatrixMarket",
    "graphml": r"<graphml\b",
    "gml": r"^[ \t]*graph\s*\[",
    "qbsolv": r"^[ \t]*p[ \t]+qubo\b",
    "asn": r"^[ \t]*p[ \t]+asn\b",
    "dimacs": r"^[ \t]*p[ \t]+[a-z]+([ \t]+\d+){2,}[ \t]*$",
    "tsplib": r"EDGE_WEIGHT_TYPE|(NODE_COORD|EDGE_WEIGHT|EDGE_DATA|TOUR)_SECTION",
}
# Formats that are not read, each with its mark and its endings.
_OTHER_FORMATS = {
    "a Pajek file": (r"^\*vertices\s+\d", ()),
    "a Graphviz file": (r'^[ \t]*(strict\s+)?(di)?graph(\s+("[^"\n]*"|\w+))?\s*\{', ()),
    "a GEXF file": (r"<gexf\b", ()),
    "a graph in JSON": (r'\A\s*\{[\s\S]*"(nodes|elements)"\s*:\s*[\[{]', ()),
    "a graph6 or sparse6 file": (r"\A>>(graph6|sparse6|digraph6)<<", (".g6", ".s6", ".d6")),
    "a LEDA file": (r"^LEDA\.GRAPH", ()),
    "a UCINET file": (r"\A\s*dl[\s,]+n\s*=", ()),
    "a SteinLib file": (r"^SECTION Graph", ()),
    "NetworkX's adjacency list": (None, (".adjlist", ".adj")),
    "a hypergraph": (None, (".hgr",)),
    "a Trivial Graph Format file": (None, (".tgf",)),
}


@dataclass(frozen=True)
class InstanceFile:
    """The options are those of ``solve``. The file is read once, as it may be a pipe."""

    path: Path
    format: str | None = None
    header: bool | None = None
    columns: str | Sequence[str] | None = None
    sheet: str | None = None
    decimal: str | None = None
    frame: Any = None
    """A pandas table that stands in for the file."""
    instance: int | None = None

    def __post_init__(self) -> None:
        if self.instance not in (None, 1):
            raise InputError(f"This problem's files hold one instance, so no {self.instance}.")

    @cached_property
    def data(self) -> bytes:
        if self.frame is not None:
            return bytes(self.frame.to_csv(index=False).encode())
        return read_bytes(self.path, MAX_BYTES, "graph")

    @cached_property
    def text(self) -> str:
        """With plain line ends. It is empty for a workbook, or anything else that is not text."""
        encoding = text_encoding(self.data)
        text = self.data.decode(encoding, errors="replace") if encoding else ""
        if "\0" in text:  # on which the parser of LP files never returns
            return ""
        return text.replace("\r\n", "\n").replace("\r", "\n")

    @property
    def name(self) -> str:
        return self._unzipped.stem

    @property
    def ending(self) -> str:
        return self._unzipped.suffix.lower()

    @property
    def _unzipped(self) -> Path:
        return Path(self.path.name.removesuffix(".gz"))

    @property
    def is_called_a_table(self) -> bool:
        """Whether an option was given that only a table takes."""
        return any(one is not None for one in (self.header, self.columns, self.sheet))

    def check_no_table_options(self, format: str) -> None:
        if self.is_called_a_table:
            raise InputError(
                f"{self.path} is read in the {format} format, which has no columns or sheets. Leave"
                " out --header, --columns and --sheet, or give a table's --format."
            )

    def declared_format(self, formats: Collection[str]) -> str | None:
        """The format that the user or the content names. It must be one of the problem's."""
        if self.format is not None:
            check_choice("The format", self.format, formats)
            return self.format
        if self._marked_format not in (None, *formats):
            raise InputError(
                f"{self.path} is in the {self._marked_format} format, which is for another problem."
                f" This one's formats are {', '.join(formats)}."
            )
        return self._marked_format

    @cached_property
    def _marked_format(self) -> str | None:
        opening, flags = self.text[:_OPENING_CHARACTERS], re.IGNORECASE | re.MULTILINE
        for name, mark in _MARKS.items():
            if re.search(mark, opening, flags):
                return name
        for name, (other, endings) in _OTHER_FORMATS.items():
            if self.ending in endings or (other and re.search(other, opening, flags)):
                raise InputError(
                    f"{self.path} is {name}, which qertify does not read. Save it as GraphML, or"
                    " open it with NetworkX and pass the graph to qertify.solve."
                )
        return None

    def texts(self) -> Iterator[tuple[int, str]]:
        """Each line's number and text. Only those that are asked for are copied."""
        return enumerate(map(re.Match.group, re.finditer(r".*\n|.+", self.text)), 1)

    def lines(self) -> Iterator[Line]:
        """Every line but the remarks. Blank ones stay, as METIS gives them a meaning."""
        for number, text in self.texts():
            words = self.words(text)
            if words or not _REMARK.search(text):
                yield number, words

    def words(self, text: str) -> list[str]:
        """Those of a line of numbers, less any remark, quotes and a spreadsheet's padding."""
        if self.decimal == ",":
            text = re.sub(r"(?<=\d)\.(?=\d{3}\b)", "", text).replace(",", ".")
        if not _PUNCTUATION.search(text):
            return text.split()
        text = _REMARK.split(text, maxsplit=1)[0].replace('"', "").strip().rstrip(",; \t")
        if ";" in text or ("," in text and not re.search(r"[^,\s]\s+[^,\s]", text)):
            return [word.strip() for word in text.split(";" if ";" in text else ",")]
        return text.split()

    def cells(self, known: Sequence[str], **options: Any) -> "Cells":
        """The file as a table, by the one reader of rows. ``known`` names give columns a role."""
        from qertify.data.cells import read_cells

        said = {"header": self.header, "columns": self.columns, "sheet": self.sheet}
        return read_cells(self.path, known=known, **{"data": self.data, **said, **options})

    def check_spellings(self, names: Iterable[str], format: str) -> None:
        """Refuse a pair such as Bonn and bonn, unless the user has named the format."""
        first: dict[str, str] = {}
        for name in dict.fromkeys(names) if self.format is None else ():
            if not name.isdecimal() and first.setdefault(category_key(name), name) != name:
                raise InputError(
                    f"{self.path}: {first[category_key(name)][:60]!r} and {name[:60]!r} could be"
                    f" one label or two. Spell them alike, or add --format {format} to keep them"
                    " apart."
                )

    def error(self, line: int, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.path}, line {line}: {message}")

    def refusal(self, line: int, remedy: str) -> InputError:
        """An error that quotes the line."""
        _, text = next(itertools.islice(self.texts(), line - 1, None), (line, ""))
        return self.error(line, f"cannot use {text.strip()[:80]!r}. {remedy}")

    def two_readings(self, **readings: str) -> InputError:
        """For a file that fits two formats. Each keyword is one, and says what the file then is."""
        formats = " or ".join(f"--format {name}" for name in readings)
        return InputError(
            f"{self.path} could be {', or '.join(readings.values())}. Say which, with {formats}."
        )


def whole_number(text: str) -> int | None:
    """The value of 7, 7.0 or 7.000e+00, and None for any other text."""
    if text.isdecimal():
        return int(text) if len(text) < 30 else None
    if not re.fullmatch(r"-\d+|-?\d+[.,]0+|-?\d(\.\d+)?[eE]\+\d+", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() and abs(value) < 2**53 else None


def as_labels(names: Sequence[str]) -> Labels:
    """Whole numbers if all the names are, and otherwise the names. 007 is a name, and not 7."""
    numbers = [None if re.match(r"0\d", name) else whole_number(name) for name in names]
    return names if None in numbers else numbers


def coded(labels: Labels) -> tuple[list[Any], IntArray]:
    """Each label once, and the place among those of each that was given.

    Whole numbers are put in rising order, and others as they first appear.
    """
    order: list[Any] = list(dict.fromkeys(labels))
    if all(isinstance(label, int | np.integer) for label in order):
        order.sort()
    places = {label: place for place, label in enumerate(order)}
    return order, np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
