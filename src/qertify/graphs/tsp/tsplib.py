"""The TSPLIB95 format: symmetric instances in every weight type and matrix layout, and tours."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.errors import InputError, TooLargeError
from qertify.graphs.number_rows import NumberRows, are_repeats
from qertify.graphs.reading import InstanceFile
from qertify.graphs.tsp import distances
from qertify.graphs.tsp.instance import MAX_CITIES, MAX_MATRIX_CITIES, Cities, on_unit_sphere

# Each weight type's metric, and the number of coordinates of a city.
METRICS = {
    "EUC_2D": (distances.ROUNDED_EUCLIDEAN, 2),
    "EUC_3D": (distances.ROUNDED_EUCLIDEAN, 3),
    "MAN_2D": (distances.ROUNDED_MANHATTAN, 2),
    "MAN_3D": (distances.ROUNDED_MANHATTAN, 3),
    "MAX_2D": (distances.ROUNDED_MAXIMUM, 2),
    "MAX_3D": (distances.ROUNDED_MAXIMUM, 3),
    "CEIL_2D": (distances.CEILING_EUCLIDEAN, 2),
    "ATT": (distances.PSEUDO_EUCLIDEAN, 2),
    "GEO": (distances.TSPLIB_GEOGRAPHIC, 2),
}
# Whether a layout fills the upper triangle row by row, and whether it holds the diagonal. By
# symmetry, one triangle by columns is the other by rows.
TRIANGLES = {
    "UPPER_ROW": (True, False),
    "LOWER_COL": (True, False),
    "LOWER_ROW": (False, False),
    "UPPER_COL": (False, False),
    "UPPER_DIAG_ROW": (True, True),
    "LOWER_DIAG_COL": (True, True),
    "LOWER_DIAG_ROW": (False, True),
    "UPPER_DIAG_COL": (False, True),
}
_UNSUPPORTED = {
    "FIXED_EDGES_SECTION": "Fixed edges",
    "EDGE_DATA_SECTION": "Graphs with missing edges",
}
_ASYMMETRIC = "Asymmetric instances are not supported"
_LEAST_SPACING = 3.0
"""Where neighbouring cities are closer than this, rounding is worth a note."""
_TSPLIB_PI = 3.141592
_KEYWORD = re.compile(
    r"(NAME|TYPE|COMMENT|DIMENSION|CAPACITY|EOF|[A-Z_]{1,30}_(?:TYPE|FORMAT|SECTION))\b\s*[:=]?\s*(.*)",
    re.IGNORECASE,
)


class _Entry(NamedTuple):
    """A keyword, with the text after it or, for a section, with its lines of numbers."""

    line: int
    text: str
    rows: NumberRows


class _Entries(dict[str, _Entry]):
    """A file's entries by keyword."""

    def __init__(self, file: InstanceFile) -> None:
        self.file = file
        section = None
        for line, text in file.texts():
            if match := _KEYWORD.match(text.strip()):
                keyword, text = match[1].upper(), match[2]
                if keyword == "EOF":
                    break
                if keyword in self and keyword != "COMMENT":
                    message = f"{keyword} is already on line {self[keyword].line}. Keep one."
                    raise file.error(line, message)
                self[keyword] = _Entry(line, text, NumberRows(file))
                section = self[keyword] if keyword.endswith("_SECTION") else None
            if section and (words := file.words(text)):
                section.rows.add(line, words)

    def __missing__(self, keyword: str) -> _Entry:
        raise InputError(
            f"{self.file.path} has no {keyword} line, which this kind of TSPLIB file needs. Add it."
        )

    def choice(self, keyword: str, allowed: Collection[str]) -> str:
        word = "".join(self[keyword].text.upper().split()[:1])
        if word not in allowed:
            reason = _ASYMMETRIC if word == "ATSP" else "That is not supported"
            message = f"{keyword} is {word[:40]!r}. {reason}; use {', '.join(allowed)}."
            raise self.file.error(self[keyword].line, message)
        return word

    def dimension(self, limit: int) -> int:
        line, text, _ = self["DIMENSION"]
        count = float(text) if re.fullmatch(r"[0-9]+", text) else 0
        if not 3 <= count <= limit:
            message = f"DIMENSION is {text[:40]!r}. Give the number of cities, from 3 to {limit}."
            raise self.file.error(line, message, TooLargeError if count > limit else InputError)
        return int(count)

    def positions(self, keyword: str, size: int, width: int) -> tuple[list[int], FloatArray]:
        """The cities' numbers and their coordinates."""
        rows = self[keyword].rows
        remedy = f"Give a city's whole number and {width} coordinates."
        table = rows.table(width + 1, remedy)
        rows.check(table[:, 0] % 1 > 0, remedy)
        rows.check(are_repeats(table[:, 0]), "An earlier city has this number. Renumber one.")
        if len(rows) != size:
            message = f"DIMENSION is {size}, but {keyword} lists {len(rows)}. Make the two agree."
            raise self.file.error(self["DIMENSION"].line, message)
        return list(map(int, table[:, 0])), table[:, 1:]


def read_tsplib(file: InstanceFile) -> Cities:
    file.check_no_table_options("TSPLIB")
    entries = _Entries(file)
    if "TYPE" in entries:
        entries.choice("TYPE", ["TSP"])
    for keyword, what in _UNSUPPORTED.items():
        if keyword in entries:
            message = f"{what} ({keyword}) are not supported. Remove the section."
            raise file.error(entries[keyword].line, message)
    name = ("NAME" in entries and entries["NAME"].text) or file.name
    kind = entries.choice("EDGE_WEIGHT_TYPE", [*METRICS, "EXPLICIT"])
    cities = _explicit(entries) if kind == "EXPLICIT" else _placed(entries, kind)
    rounding = "" if kind == "EXPLICIT" else ", whose distances are rounded to whole numbers"
    summary = f"Read {cities.size:,} cities from {file.path} (TSPLIB, {kind}{rounding})."
    return replace(cities, name=name, summary=summary)


def tour_text(name: str, numbers: Sequence[object], length: float) -> str:
    """A TSPLIB tour file."""
    head = [
        f"NAME : {' '.join(name.split())}.tour",
        f"COMMENT : Length {length:.12g}",
        "TYPE : TOUR",
        f"DIMENSION : {len(numbers)}",
    ]
    return "\n".join([*head, "TOUR_SECTION", *map(str, numbers), "-1", "EOF", ""])


def _placed(entries: _Entries, kind: str) -> Cities:
    metric, width = METRICS[kind]
    labels, points = entries.positions("NODE_COORD_SECTION", entries.dimension(MAX_CITIES), width)
    if kind == "GEO":
        # The digits after the point are minutes.
        degrees = np.trunc(points) + (points - np.trunc(points)) * 5 / 3
        on_sphere = on_unit_sphere(_TSPLIB_PI * degrees / 180)
        cities = Cities.from_coordinates(on_sphere, labels, metric=metric)
        return replace(cities, display=degrees[:, ::-1])
    cities = Cities.from_coordinates(points, labels, metric=metric)
    spacing = np.ptp(points, axis=0).max() / math.sqrt(cities.size)
    note = (
        f"{kind} rounds each distance to a whole number, and these cities lie only about"
        f" {spacing:.2g} apart, so the rounding decides the length. For true distances, multiply"
        " the coordinates by 1,000, or give them as a table with columns x and y."
    )
    return replace(cities, notes=(note,)) if spacing < _LEAST_SPACING else cities


def _explicit(entries: _Entries) -> Cities:
    size = entries.dimension(MAX_MATRIX_CITIES)
    layout = entries.choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *TRIANGLES])
    matrix = _matrix(entries["EDGE_WEIGHT_SECTION"], layout, size)
    cities = Cities.from_matrix(matrix, range(1, size + 1))
    if "DISPLAY_DATA_SECTION" not in entries:
        return cities
    labels, points = entries.positions("DISPLAY_DATA_SECTION", size, 2)
    return replace(cities, display=points[np.argsort(labels)])


def _matrix(section: _Entry, layout: str, size: int) -> FloatArray:
    rows, is_full = section.rows, layout == "FULL_MATRIX"

    def error(position: int, message: str) -> InputError:
        line = rows.lines[rows.row_of(position)] if len(rows) else section.line
        return rows.file.error(line, message)

    is_upper, has_diagonal = TRIANGLES.get(layout, (False, True))
    needed = size * size if is_full else math.comb(size, 2) + size * has_diagonal
    if len(rows.numbers) != needed:
        raise error(
            needed,
            f"the matrix has {len(rows.numbers)} numbers, but {layout} with DIMENSION {size} needs"
            f" {needed}. Correct the matrix or those two lines.",
        )
    filled = np.tri(size, k=size if is_full else has_diagonal - 1, dtype=np.bool_)
    filled = filled.T if is_upper else filled
    matrix = np.zeros((size, size))
    matrix[filled] = rows.numbers
    np.fill_diagonal(matrix, 0.0)
    matrix = np.where(filled, matrix, matrix.T)
    faults = {"Distances cannot be negative": matrix < 0, _ASYMMETRIC: matrix != matrix.T}
    for rule, is_faulty in faults.items():
        for i, j in np.argwhere(is_faulty & filled)[:1]:
            raise error(
                int(is_faulty[filled].argmax()),
                f"the distance from city {i + 1} to {j + 1} is {matrix[i, j]:.12g}, and"
                f" {matrix[j, i]:.12g} back. {rule}; correct the matrix.",
            )
    return matrix
