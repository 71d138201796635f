"""Reading cities from a file of any kind, and writing tours."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.files import PathLike, write_atomically
from qertify.errors import InputError, prefixed
from qertify.graphs.reading import InstanceFile
from qertify.graphs.settings import CITY_FORMATS
from qertify.graphs.tsp import tsplib
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.vertex.files import graph_in
from qertify.graphs.vertex.graph import Graph
from qertify.graphs.writing import write_columns


def read_cities(path: PathLike, **options: Any) -> Cities:
    """Read a TSPLIB file, a table of cities or a complete graph. The content decides which.

    ``options`` are those of ``InstanceFile``.
    """
    file = InstanceFile(Path(path).expanduser(), **options)
    format = file.declared_format(CITY_FORMATS)
    if format in (None, "points", "matrix"):
        from qertify.graphs.tsp.city_tables import read_city_table

        if cities := read_city_table(file):
            return cities
    if format == "tsplib":
        return tsplib.read_tsplib(file)
    graph = graph_in(file, "edges")
    with prefixed(file.path):
        return replace(_from_complete_graph(graph), summary=graph.summary)


def _from_complete_graph(graph: Graph) -> Cities:
    if graph.has_repeats:
        raise InputError("A pair of cities has two distances. Give each pair one.")
    if (is_short := graph.degrees < graph.size - 1).any():
        city = int(is_short.argmax())
        joined = graph.adjacency.neighbours[graph.sources == city]
        other = np.setdiff1d(np.arange(graph.size), [city, *joined])[0]
        raise InputError(
            f"There is no edge from {graph.labels[city]!r} to {graph.labels[other]!r}, and a tour"
            " needs a distance for every pair. To travel by shortest paths, pass"
            " networkx.floyd_warshall_numpy(graph) to qertify.solve."
        )
    matrix = np.zeros((graph.size, graph.size))
    matrix[tuple(graph.edges.T)] = graph.weights
    return Cities.from_matrix(matrix + matrix.T, graph.labels, name=graph.name)


def write_tour(cities: Cities, tour: ArrayLike, path: PathLike) -> None:
    """Write a tour of city indices: as a table if the name ends in .csv, and else as TSPLIB."""
    length, order = cities.tour_length(tour), np.array(tour, dtype=np.int64)
    if Path(path).suffix.lower() == ".csv":
        columns = {
            "stop": range(1, cities.size + 1),
            "city": [cities.labels[city] for city in order],
            "distance_to_next": cities.legs(order).tolist(),
        }
        write_columns(path, columns)
    else:
        are_numbered = all(isinstance(label, int) and label >= 1 for label in cities.labels)
        numbers = cities.labels if are_numbered else range(1, cities.size + 1)
        stops = [numbers[city] for city in order]
        write_atomically(path, tsplib.tour_text(cities.name, stops, length))
