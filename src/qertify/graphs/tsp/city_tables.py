"""Cities from a table of coordinates or of distances, and a tour as a table."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qertify.data.cells import Cells
from qertify.data.names import listed
from qertify.errors import InputError, prefixed
from qertify.graphs.reading import InstanceFile, as_labels
from qertify.graphs.table_columns import (
    find_square,
    first_named,
    holds_numbers,
    is_unnamed,
    named_ends,
    number_block,
    row_labels,
)
from qertify.graphs.tsp.instance import Cities, is_distance_matrix

HEADINGS = {
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "x": ("x", "x coord", "xcoord.", "x coordinate", "easting"),
    "y": ("y", "y coord", "ycoord.", "y coordinate", "northing"),
    "z": ("z", "z coord", "z coordinate"),
    "name": ("name", "city", "city name", "place", "label", "id", "node"),
}
_DISTANCES, _DEGREES, _COORDINATES = "distances", "latitude and longitude", "coordinates"
_BUILDERS: dict[str, Callable[..., Cities]] = {
    _DISTANCES: Cities.from_matrix,
    _DEGREES: Cities.from_latitude_longitude,
    _COORDINATES: Cities.from_coordinates,
}


class _Roles(NamedTuple):
    meaning: str
    columns: list[str]
    label_column: str | None


def read_city_table(file: InstanceFile) -> Cities | None:
    """Columns get their roles from ``HEADINGS``. None stands for a table that lists edges."""
    cells = file.cells(known=[heading for some in HEADINGS.values() for heading in some])
    named = _by_name(cells)
    roles = _as_matrix(file, cells, named) or named
    if roles is None and file.format is None and named_ends(cells):
        return None
    meaning, columns, label_column = roles or _bare(file, cells)
    values = number_block(
        cells, columns, file.decimal, are_small=meaning == _DEGREES, is_matrix=meaning == _DISTANCES
    )
    labels = row_labels(cells, label_column)
    if file.frame is not None and label_column is None:
        labels = range(len(labels))  # as for an array
    elif meaning == _DISTANCES and label_column is None and not all(map(is_unnamed, columns)):
        labels = as_labels(columns)
    with prefixed(file.path):
        cities = _BUILDERS[meaning](values, labels, name=file.name)
    summary = f"{cells.summary} {cities.size:,} cities, with {meaning} in {listed(columns, 3)}"
    summary += f"; labels in {label_column!r}." if label_column else "."
    unused = cells.columns.keys() - {*columns, label_column}
    summary += f" Not used: {listed(sorted(unused))}." if unused else ""
    return replace(cities, summary=summary)


def _by_name(cells: Cells) -> _Roles | None:
    named = {role: name for role in HEADINGS if (name := first_named(cells, HEADINGS[role]))}
    if "latitude" in named and "longitude" in named:
        meaning, columns = _DEGREES, [named["latitude"], named["longitude"]]
    elif "x" in named and "y" in named:
        meaning, columns = _COORDINATES, [named[axis] for axis in "xyz" if axis in named]
    else:
        return None
    texts = (one for one in cells.columns if one not in columns and not holds_numbers(cells, one))
    return _Roles(meaning, columns, named.get("name") or next(texts, None))


def _as_matrix(file: InstanceFile, cells: Cells, named: _Roles | None) -> _Roles | None:
    """The table as distances, if that is what it is. Cities may well be called X and Y."""
    square = find_square(cells, file.format)
    if square is None:
        return None
    roles = _Roles(_DISTANCES, square.columns, square.label_column)
    if square.is_sure:
        return roles
    if file.columns is not None and named:
        return None
    values = number_block(
        cells, square.columns, file.decimal or ("." if named else None), is_matrix=True
    )
    has_diagonal, is_symmetric = values.diagonal().any(), np.array_equal(values, values.T)
    if named is None:
        may_be_cities = len(values) == 4 and has_diagonal and not is_symmetric
        is_matrix = len(values) > 2 and is_distance_matrix(values) and not may_be_cities
        return roles if is_matrix else None
    if has_diagonal or not is_symmetric:
        return None
    raise file.two_readings(matrix="a matrix of distances", points=named.meaning)


def _bare(file: InstanceFile, cells: Cells) -> _Roles:
    """Unnamed coordinates. Words, or numbers that count the rows, may stand before them."""
    columns, rows = list(cells.columns), len(cells.lines)
    first = row_labels(cells, columns[0])
    is_counter = any(list(first) == list(range(start, start + rows)) for start in (0, 1))
    has_labels = not holds_numbers(cells, columns[0]) or (is_counter and len(columns) > 2)
    rest = columns[has_labels:]
    is_plain_frame = file.frame is not None and len(columns) == 2
    if len(rest) not in (2, 3) or not (is_plain_frame or all(map(is_unnamed, rest))):
        raise InputError(
            f"{cells.path} has {rows} rows and the columns {listed(columns)}. Give columns named x"
            " and y, or latitude and longitude, or name them with --columns; or give a square"
            " matrix of distances, or a TSPLIB file."
        )
    if len(rest) == 3:
        values = number_block(cells, rest, file.decimal)
        for column, numbers in zip(rest[::2], values.T[::2], strict=True):
            if np.ptp(numbers) and not (numbers % 1).any():
                raise InputError(
                    f"{cells.path}: the whole numbers in {column!r} could be a coordinate, or the"
                    " cities' ids or sizes. Name the columns, as with --columns id,x,y or"
                    " --columns x,y,z. A name with no role skips its column."
                )
    return _Roles(_COORDINATES, rest, columns[0] if has_labels else None)
