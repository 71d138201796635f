"""Tables of costs: OR-Library's and DIMACS's files, grids of cells, and lists of allowed pairs."""

from typing import Any

import numpy as np

from qertify.errors import InputError
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.grids import check_no_counts, counted_table, grid_in
from qertify.graphs.discrete.inputs.numbers import has_counts, opening, starts_with_gaps
from qertify.graphs.discrete.inputs.pair_lists import find_pairs, may_be_pairs, pairs_in
from qertify.graphs.discrete.instances import Assignment
from qertify.graphs.number_rows import NumberRows, are_outside
from qertify.graphs.reading import InstanceFile, coded
from qertify.graphs.vertex.numbered_formats import dimacs_rows, graph_sizes

FORMATS = ("table", "pairs", "orlib", "asn")


def from_file(file: InstanceFile, format: str | None) -> list[Assignment]:
    if format == "asn":
        return [_from_table(_dimacs_table(file))]
    is_counted = has_counts(opening(file), range(1, 3)) and not starts_with_gaps(file)
    if format == "orlib" or (format is None and is_counted):
        return [_from_table(counted_table(file))]
    cells = tables.table_cells(file)
    pairs = None if format == "table" else find_pairs(cells, format == "pairs")
    if pairs is not None and pairs.value is not None:
        return [_from_table(pairs_in(file, cells, pairs))]
    table = grid_in(file, cells, gap=np.inf)
    if format is None and not cells.has_names:
        check_no_counts(file, table, "orlib")
        is_long = len(table.columns) == 3 < len(table.rows) and may_be_pairs(cells)
        if is_long and len(np.unique(table.values[:, :2], axis=0)) == len(table.rows):
            raise file.two_readings(table="a table of three columns", pairs="rows 'i j cost'")
    return [_from_table(table)]


def _dimacs_table(file: InstanceFile) -> tables.Table:
    """'p asn nodes arcs', a line 'n node' for each row, then lines 'a row column cost'."""
    file.check_no_table_options("DIMACS")
    nodes, arcs = NumberRows(file), NumberRows(file)
    _, (line, counts) = dimacs_rows(file, ("asn",), {"n": nodes, "a": arcs})
    size, promised = graph_sizes(file, (line, counts))
    if len(arcs) != promised:
        remedy = f"It promises {promised:,} arcs, and {len(arcs):,} follow. Is the file whole?"
        raise file.refusal(line, remedy)
    named, everyone = nodes.table(1, "Give a line 'n NODE' for each row.")[:, 0], range(1, size + 1)
    nodes.check(are_outside(named, everyone), f"By the counts, nodes run from 1 to {size}.")
    rows, columns = np.intersect1d(everyone, named).astype(int), np.setdiff1d(everyone, named)
    first, second, costs = arcs.table(3, "Give an arc as 'a ROW COLUMN COST'.").T
    is_across = np.isin(first, rows) & np.isin(second, columns)
    arcs.check(~is_across, "An arc leads from a node that has a line 'n' to one that has none.")
    down = rows.tolist(), np.searchsorted(rows, first)
    across = columns.tolist(), np.searchsorted(columns, second)
    return tables.table_of_cells(down, across, costs, f"{file.path} (DIMACS)")


def from_object(source: Any) -> Assignment:
    if not hasattr(source, "is_directed"):
        return _from_table(tables.table_of(source, "The costs"))
    sides = dict(source.nodes(data="bipartite"))
    edges = list(source.edges(data="weight", default=1))
    is_bipartite = all({sides[u], sides[v]} == {0, 1} for u, v, _ in edges)
    if not is_bipartite or not all(degree for _, degree in source.degree):
        raise InputError(
            "For an assignment, give each vertex an edge and the attribute bipartite, 0 for a row"
            " and 1 for a column, and join only rows to columns."
        )
    cells = [(v, u, cost) if sides[u] else (u, v, cost) for u, v, cost in edges]
    rows, columns, costs = ([cell[part] for cell in cells] for part in range(3))
    table = tables.table_of_cells(coded(rows), coded(columns), costs, "a NetworkX graph")
    return _from_table(table)


def _from_table(table: tables.Table) -> Assignment:
    costs = Assignment.of(table.dense(np.inf), table.rows, table.columns)
    return costs.described(table.source, "For the greatest total, solve it as a matching.")
