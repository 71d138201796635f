"""The graph formats that a library parses: Matrix Market by SciPy, GraphML and GML by NetworkX."""

import contextlib
import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from qertify.errors import InputError
from qertify.graphs.reading import InstanceFile, as_labels
from qertify.graphs.vertex.graph import Graph, Weights, check_graph_size, weight_name

_DIRECTED = "The file gives its edges a direction, which plays no part."


def market_matrix(file: InstanceFile, check_size: Callable[[int, int], None]) -> tuple[Any, str]:
    """A real, square sparse matrix, and its symmetry. ``check_size`` takes the rows and entries."""
    import scipy.io
    import scipy.sparse

    # Some collections write the banner with one per cent sign, and SciPy needs the last line ended.
    text = re.sub(r"(?i)\A\s*%+ ?MatrixMarket", "%%MatrixMarket", file.text)
    content = text.encode() + b"\n"
    with _parsing(file, "Matrix Market"):
        rows, columns, entries, _, field, symmetry = scipy.io.mminfo(io.BytesIO(content))
        if rows != columns or field == "complex" or symmetry not in ("general", "symmetric"):
            raise InputError(
                f"{file.path} holds a {field} {symmetry} matrix of {rows} x {columns}. Give one"
                " that is square and real, and is not skew."
            )
        check_size(rows, entries)
        _check_entries(file, field)
        return scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content))), symmetry


def _check_entries(file: InstanceFile, field: str) -> None:
    """SciPy reads a number as far as it can and drops the rest of the line, so 1,5 would be 1."""
    whole = r"[-+]?\d++"
    real = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
    last = whole if field in ("integer", "pattern") else real
    sound = rf"[ \t]*+(?:%.*|(?:{whole}[ \t]++){{0,2}}{last}[ \t]*+)?$"
    if fault := re.search(rf"(?m)^(?!{sound})", file.text):
        line = 1 + file.text.count("\n", 0, fault.start())
        raise file.refusal(line, f"Give an entry as 'ROW COLUMN VALUE', in the field {field}.")


def read_matrix_market(file: InstanceFile, uses: Weights) -> Graph:
    """A square matrix whose entries are the edges. Vertices count from 1."""
    matrix, symmetry = market_matrix(file, lambda rows, cells: check_graph_size(rows, cells // 2))
    matrix.eliminate_zeros()
    pairs = np.column_stack([matrix.row, matrix.col])
    once = pairs[:, 0] <= pairs[:, 1] if symmetry == "symmetric" else slice(None)
    labels = range(1, matrix.shape[0] + 1)
    graph = Graph.from_edges(
        labels, pairs[once], matrix.data[once], may_be_mirrored=symmetry == "general"
    )
    return graph.described(f"{file.path} (Matrix Market)")


def read_graphml(file: InstanceFile, uses: Weights) -> Graph:
    import networkx as nx

    if len(re.findall(r"<graph[\s>]", file.text)) > 1:
        raise InputError(f"{file.path} holds several graphs, or nested ones. Keep one.")
    with _parsing(file, "GraphML"):
        parsed = nx.parse_graphml(file.text.strip(), force_multigraph=True)
    for kind, members in (("node", parsed.nodes(data=True)), ("edge", parsed.edges(data=True))):
        for *_, attributes in members:  # NetworkX leaves the keys' defaults unapplied
            attributes.update({**parsed.graph.get(f"{kind}_default", {}), **attributes})
    return _converted(file, parsed, as_labels(list(parsed)), uses, format="GraphML")


def read_gml(file: InstanceFile, uses: Weights) -> Graph:
    """Vertices go by their labels if each has its own, and otherwise by their ids."""
    import networkx as nx

    # NetworkX refuses a repeated edge unless the file says that it may have some.
    text = re.sub(r"(?m)^[ \t]*multigraph[ \t]+[01][ \t]*$", "", file.text)
    text = re.sub(r"(?m)^[ \t]*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
    with _parsing(file, "GML"):
        parsed = nx.parse_gml(text, label="id")
    names = [str(own["label"]) for own in parsed.nodes.values() if "label" in own]
    labels = as_labels(names if len(set(names)) == len(parsed) else list(map(str, parsed)))
    return _converted(file, parsed, labels, uses, format="GML")


@contextlib.contextmanager
def _parsing(file: InstanceFile, format: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # the parsers' errors have no base class in common
        raise InputError(
            f"Cannot read {file.path} as {format}: {str(error)[:200].rstrip('.')}. Correct the"
            " file, or save it again."
        ) from None


def _converted(file: InstanceFile, parsed: Any, labels: Any, uses: Weights, format: str) -> Graph:
    on_edges = {key: None for *_, attributes in parsed.edges(data=True) for key in attributes}
    on_nodes = {key: None for _, attributes in parsed.nodes(data=True) for key in attributes}
    edge_weight = None if uses == "vertices" else weight_name(on_edges, file.path)
    weighing = (key for key in on_nodes if key.lower() == "weight")
    vertex_weight = None if uses == "edges" else next(weighing, None)
    graph = Graph.from_networkx(parsed, edge_weight, vertex_weight)
    if len(set(labels)) == graph.size:
        graph = replace(graph, labels=labels)
    skipped = [f"the edges' {key!r}" for key in on_edges if key not in (edge_weight, "id")]
    skipped += [f"the vertices' {key!r}" for key in on_nodes if key not in (vertex_weight, "label")]
    if parsed.is_directed():
        graph = replace(graph, notes=(*graph.notes, _DIRECTED))
    weighed = f", edges weighed by {edge_weight!r}" if edge_weight else ""
    return graph.described(f"{file.path} ({format}{weighed})", skipped)
