"""A graph from an object in memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qertify.base.arrays import are_whole, as_floats
from qertify.errors import InputError
from qertify.graphs.reading import coded
from qertify.graphs.vertex.graph import Graph, Weights, frame_labels


def as_graph(source: Any, uses: Weights) -> Graph:
    """A graph from NetworkX, a dict of neighbours, a matrix, or rows of (u, v) and any weight."""
    if isinstance(source, Graph):
        return source
    if hasattr(source, "is_directed"):
        if source.is_directed():
            raise InputError(
                "The graph is directed, and these problems are not. Pass graph.to_undirected()."
            )
        graph = Graph.from_networkx(source, vertex_weight=None if uses == "edges" else "weight")
        return graph.described("a NetworkX graph")
    if isinstance(source, Mapping):
        return _from_neighbours(source).described("a dict of neighbours")
    if isinstance(source, list | tuple) and source and all(map(_is_named_edge, source)):
        labels, ends = coded([end for row in source for end in row[:2]])
        given = [row[2] if row[2:] else 1.0 for row in source]
        named = Graph.from_edges(labels, ends, given, may_be_mirrored=True)
        return named.described("rows of edges")
    if hasattr(source, "tocsr"):
        return Graph.from_adjacency(source).described("a sparse adjacency matrix")
    return _from_array(source)


def _from_array(source: Any) -> Graph:
    """A 2 x 2 or 3 x 3 one is a matrix if it is symmetric, and otherwise rows of edges."""
    array = as_floats(source, "An adjacency matrix or a list of edges")
    if array.ndim != 2 or array.shape[1] not in (2, 3) or np.array_equal(array, array.T):
        graph = Graph.from_adjacency(array).described("an adjacency matrix")
        is_labelled = hasattr(source, "iloc") and source.index.equals(source.columns)
        return replace(graph, labels=frame_labels(source.index)) if is_labelled else graph
    ends = array[:, :2]
    if not (np.abs(ends) < 2**53).all() or not are_whole(ends):
        raise InputError(
            "Rows of edges must begin with two whole numbers. For other labels, pass a NetworkX"
            " graph."
        )
    labels, pairs = np.unique(ends.astype(np.int64), return_inverse=True)
    weights = array[:, 2] if array.shape[1] == 3 else None
    graph = Graph.from_edges(labels.tolist(), pairs, weights, may_be_mirrored=True)
    return graph.described("rows of edges")


def _is_named_edge(row: Any) -> bool:
    is_row = isinstance(row, list | tuple) and len(row) in (2, 3)
    return is_row and isinstance(row[0], str) and isinstance(row[1], str)


def _from_neighbours(source: Mapping[Any, Any]) -> Graph:
    if not all(isinstance(one, list | tuple | set | frozenset) for one in source.values()):
        raise InputError(
            "As a dict, a graph maps each vertex to a list of its neighbours. For weights, pass"
            " rows of (u, v, weight)."
        )
    return Graph.from_neighbours(list(source), list(source.values()))
