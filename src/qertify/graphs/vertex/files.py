"""Reading a graph in any of its formats."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qertify.base.files import PathLike
from qertify.errors import InputError
from qertify.graphs.reading import InstanceFile
from qertify.graphs.vertex import library_formats, neighbour_lists, numbered_formats
from qertify.graphs.vertex.graph import Graph, Weights

METIS_ENDINGS = (".graph", ".metis", ".chaco")
_READERS = {
    "neighbours": neighbour_lists.read_neighbours,
    "gset": numbered_formats.read_gset,
    "dimacs": numbered_formats.read_dimacs,
    "pace": numbered_formats.read_dimacs,
    "metis": numbered_formats.read_metis,
    "mtx": library_formats.read_matrix_market,
    "graphml": library_formats.read_graphml,
    "gml": library_formats.read_gml,
}
FORMATS = ("edges", "matrix", *_READERS)


def read_graph(path: PathLike, uses: Weights = "both", **options: Any) -> Graph:
    """Read a graph file. ``options`` are those of ``InstanceFile``."""
    return graph_in(InstanceFile(Path(path).expanduser(), **options), uses)


def graph_in(file: InstanceFile, uses: Weights) -> Graph:
    """The content decides the format, and a file that could be of two is refused."""
    format = file.declared_format(FORMATS) or _format_by_layout(file)
    if format not in _READERS:
        from qertify.graphs.vertex.edge_tables import read_table_of_graph

        return replace(read_table_of_graph(file, uses), name=file.name)
    file.check_no_table_options(format)
    return replace(_READERS[format](file, uses), name=file.name)


def _format_by_layout(file: InstanceFile) -> str:
    if file.is_called_a_table:
        return "edges"
    if file.ending == ".mtx":
        return "mtx"
    if neighbour_lists.lists_neighbours(file):
        return "neighbours"
    widths = numbered_formats.widths_under_counts(file)
    if widths is None:
        return "edges"
    if file.ending in METIS_ENDINGS:
        return "metis"
    try:
        numbered_formats.read_metis(file, "edges")
    except InputError:
        return "gset" if widths[:2] == [2, 3] else "edges"
    if len(set(widths)) == 1 and widths[0] < 4 and len(widths) > 1:
        raise file.two_readings(metis="a METIS graph", edges="a list of edges")
    return "metis"
