"""Matchings: of a table's rows to its columns, or in any graph."""

from typing import Any

import numpy as np
from scipy import sparse

from qertify.data.cells import Cells
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.grids import counted_table, grid_in
from qertify.graphs.discrete.inputs.numbers import has_counts, opening, starts_with_gaps
from qertify.graphs.discrete.inputs.pair_lists import find_pairs, may_be_pairs, pairs_in
from qertify.graphs.discrete.instances import Matching
from qertify.graphs.reading import InstanceFile
from qertify.graphs.table_columns import END_WORDS, named_ends, role_key
from qertify.graphs.vertex import files
from qertify.graphs.vertex.graph import Graph
from qertify.graphs.vertex.neighbour_lists import lists_neighbours
from qertify.graphs.vertex.objects import as_graph

FORMATS = ("table", "pairs", "orlib", *files.FORMATS)


def from_file(file: InstanceFile, format: str | None) -> list[Matching]:
    table = None if format in files.FORMATS else _table_in(file, format)
    if table is None:
        return [Matching.of_graph(files.graph_in(file, "edges"))]
    return [_from_table(table)]


def _table_in(file: InstanceFile, format: str | None) -> tables.Table | None:
    """The file's table of rows and columns, or None if it holds a graph."""
    lines = opening(file)
    if format == "orlib" or (format is None and has_counts(lines, range(1, 2))):
        return counted_table(file)
    if format is None and _is_graph_format(file, lines):
        return None
    may_be_edges = format != "table" and all(len(line) < 4 for line in lines)
    cells = tables.table_cells(file, END_WORDS, numbering_is_data=may_be_edges)
    if format is None and _lists_edges(file, cells):
        return None
    pairs = None if format == "table" else find_pairs(cells, format == "pairs")
    if pairs is not None:
        table = pairs_in(file, cells, pairs)
        are_sides = all(role_key(name) in tables.SIDE_NAMES for name in pairs[:2])
        if format or are_sides or not set(map(str, table.rows)) & set(map(str, table.columns)):
            return table
        raise file.two_readings(edges="a graph's edges", pairs="pairs from two separate sides")
    table = grid_in(file, cells, gap=-np.inf)
    if format or not _is_adjacency(table.values):
        return table
    if cells.has_names and list(table.rows) == list(table.columns):
        return None
    raise file.two_readings(table="rows to match with columns", matrix="an adjacency matrix")


def _is_graph_format(file: InstanceFile, lines: list[list[float]]) -> bool:
    is_named_so = file.ending in (*files.METIS_ENDINGS, ".mtx")
    is_counted = has_counts(lines, range(2, 3)) and not starts_with_gaps(file)
    is_from_networkx = "{'" in file.text or "{}" in file.text
    return is_named_so or is_counted or is_from_networkx or lists_neighbours(file)


def _lists_edges(file: InstanceFile, cells: Cells) -> bool:
    names = [role_key(name) for name in cells.columns]
    if cells.has_names:
        have_one_stem = len(names) in (2, 3) and names[0][:-1] == names[1][:-1] != ""
        is_pair = have_one_stem and find_pairs(cells) is not None
        return is_pair or named_ends(cells) is not None
    if not may_be_pairs(cells):
        return find_pairs(cells) is not None
    ends = np.array([cells.text(name).to_pylist() for name in list(cells.columns)[:2]], dtype=float)
    are_numbered = 2 * len(np.unique(ends)) > ends.max() and (ends[0] != ends[1]).all()
    if not are_numbered or len(cells.lines) <= len(names):
        raise file.two_readings(edges="a graph's edges", table="rows to match with columns")
    return True


def _is_adjacency(values: Any) -> bool:
    weights = np.where(values == -np.inf, 0, values)
    return len(weights) > 2 and np.array_equal(weights, weights.T) and not weights.diagonal().any()


def from_object(source: Any) -> Matching:
    """A data frame with the same names on both sides may be a graph's adjacency matrix."""
    if isinstance(source, Graph) or hasattr(source, "is_directed"):
        return Matching.of_graph(as_graph(source, "edges"))
    table = tables.table_of(source, "The weights")
    are_names = table.rows == table.columns and all(isinstance(row, str) for row in table.rows)
    if are_names and hasattr(source, "iloc") and _is_adjacency(table.values):
        return Matching.of_graph(as_graph(source, "edges"))
    return _from_table(table)


def _from_table(table: tables.Table) -> Matching:
    values, rows, columns, source = table
    if isinstance(values, sparse.coo_array):
        matching = Matching.of_cells(rows, columns, np.column_stack(values.coords), values.data)
    else:
        matching = Matching.of_table(values, rows, columns)
    return matching.described(source, "For the least total, solve it as an assignment.")
