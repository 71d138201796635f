"""An undirected weighted graph, stored by its edges."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import BoolArray, FloatArray, IntArray, as_floats
from qertify.base.text import counted, first_few
from qertify.errors import InputError, TooLargeError
from qertify.graphs.reading import Labels, coded
from qertify.graphs.rules import membership

if TYPE_CHECKING:
    import networkx as nx

MAX_VERTICES = 1_000_000
MAX_EDGES = 5_000_000
LARGEST_WEIGHT = 1e100
WEIGHT_NAMES = (
    *("weight", "weights", "edge weight", "edgeweight", "w"),
    *("cost", "value", "length", "distance", "capacity"),
)
"""What a file may call the edges' weights. The first five outrank the others."""

Weights = Literal["edges", "vertices", "both"]
"""Whose weights a problem uses. Faults in the others are no reason to refuse a graph."""


class Adjacency(NamedTuple):
    """Each edge in both directions.

    Vertex v's arcs are those from ``offsets[v]`` up to ``offsets[v + 1]``.
    """

    offsets: IntArray
    neighbours: IntArray
    weights: FloatArray


@dataclass(frozen=True, eq=False)
class Graph:
    """Build one with a ``from_`` method, which checks its input.

    Attributes:
        edges: (edges, 2) pairs of different vertices, each pair once.
        looped: which vertices have an edge to themselves.
        vertex_weights: None if each vertex counts as 1.
        notes: what building the graph had to decide, for the user to see.
        summary: one line on what was read.
    """

    labels: Labels = field(repr=False)
    edges: IntArray = field(repr=False)
    weights: FloatArray = field(repr=False)
    looped: BoolArray = field(repr=False)
    vertex_weights: FloatArray | None = field(default=None, repr=False)
    name: str = "graph"
    notes: tuple[str, ...] = ()
    summary: str = field(default="", repr=False)
    has_repeats: bool = field(default=False, repr=False)

    @classmethod
    def from_edges(
        cls,
        labels: Labels,
        edges: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        vertex_weights: Iterable[float | None] | None = None,
        name: str = "graph",
        may_be_mirrored: bool = False,
    ) -> Graph:
        """A graph from pairs of positions in ``labels``. The weights of a repeated edge add up.

        With ``may_be_mirrored``, a list that gives every edge in both directions counts each once.
        """
        size = len(labels)
        pairs, values = _checked_edges(labels, edges, weights)
        own, notes = _checked_vertex_weights(labels, vertex_weights)
        is_loop, looped = pairs[:, 0] == pairs[:, 1], np.zeros(size, dtype=np.bool_)
        looped[pairs[is_loop, 0]] = True
        pairs, values = pairs[~is_loop], values[~is_loop]
        if looped.any():
            notes.append(
                f"Self-loops: {looped.sum():,}. None is ever cut, and its vertex is in every cover."
            )
        if may_be_mirrored and is_mirrored(pairs, values):
            is_forward = pairs[:, 0] < pairs[:, 1]
            pairs, values = pairs[is_forward], values[is_forward]
            notes.append("Every edge is listed in both directions, and is counted once.")
        keys, merged = np.unique(pairs.min(axis=1) * size + pairs.max(axis=1), return_inverse=True)
        if repeats := len(pairs) - len(keys):
            notes.append(f"Repeated edges: {repeats:,}. In a cut, their weights add up.")
        return cls(
            labels=labels,
            edges=np.column_stack(np.divmod(keys, size)),
            weights=np.bincount(merged, values, len(keys)).astype(np.float64),
            looped=looped,
            vertex_weights=own,
            name=name,
            notes=tuple(notes),
            has_repeats=bool(repeats),
        )

    @classmethod
    def from_neighbours(cls, vertices: Labels, lists: Sequence[Collection[Hashable]]) -> Graph:
        """A graph from each vertex's neighbours. An edge may be listed at one end or at both."""
        labels, codes = coded([*vertices, *itertools.chain(*lists)])
        sources = codes[: len(vertices)].repeat(list(map(len, lists)))
        pairs = np.sort(np.column_stack([sources, codes[len(vertices) :]]))
        return cls.from_edges(labels, np.unique(pairs, axis=0))

    @classmethod
    def from_networkx(
        cls,
        graph: nx.Graph[Any],
        weight: str | None = "weight",
        vertex_weight: str | None = "weight",
    ) -> Graph:
        """A graph from NetworkX. An edge or a vertex without the named attribute weighs 1."""
        check_graph_size(len(graph), graph.number_of_edges())
        position = {label: index for index, label in enumerate(graph)}
        listed = list(graph.edges(data=True))
        return cls.from_edges(
            tuple(position),
            [(position[u], position[v]) for u, v, _ in listed],
            [attributes.get(weight, 1.0) for *_, attributes in listed] if weight else None,
            vertex_weights=[own.get(vertex_weight or "") for own in graph.nodes.values()],
            name=str(graph.name or "graph"),
            may_be_mirrored=graph.is_directed(),
        )

    def to_networkx(self) -> nx.Graph[Any]:
        """The graph under its own labels, with ``weight`` on every edge and vertex."""
        import networkx as nx

        graph: nx.Graph[Any] = nx.Graph(name=self.name)
        for label, weight in zip(self.labels, self.worths.tolist(), strict=True):
            graph.add_node(label, weight=weight)
        loops = [[vertex, vertex] for vertex in np.flatnonzero(self.looped).tolist()]
        weights = self.weights.tolist() + [1.0] * len(loops)
        for (u, v), weight in zip(self.edges.tolist() + loops, weights, strict=True):
            graph.add_edge(self.labels[u], self.labels[v], weight=weight)
        return graph

    @classmethod
    def from_adjacency(cls, matrix: Any) -> Graph:
        """A graph from a symmetric matrix, dense or SciPy sparse, where zero means no edge."""
        from scipy import sparse

        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind == "c":
            raise InputError(
                f"An adjacency matrix must be square and real; got {matrix.dtype} of shape"
                f" {matrix.shape}."
            )
        check_graph_size(matrix.shape[0], 0)
        weights = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        weights.eliminate_zeros()
        unequal = sparse.coo_array(abs(weights - weights.T) > 1e-9 * abs(weights))
        if unequal.nnz or not np.isfinite(weights.data).all():
            where = f": see row {unequal.row[0]}, column {unequal.col[0]}" if unequal.nnz else ""
            raise InputError(
                f"An adjacency matrix must be finite and symmetric, and this one is not{where}."
            )
        upper = sparse.triu(weights, format="coo")
        return cls.from_edges(
            range(matrix.shape[0]), np.column_stack([upper.row, upper.col]), upper.data
        )

    @property
    def size(self) -> int:
        return len(self.labels)

    @cached_property
    def worths(self) -> FloatArray:
        """What each vertex adds to a set's objective."""
        return np.ones(self.size) if self.vertex_weights is None else self.vertex_weights

    @cached_property
    def barred(self) -> BoolArray:
        """The vertices that no best independent set holds: looped ones, and those below 0."""
        return self.looped | (self.worths < 0)

    @property
    def has_edge_weights(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def counts(self) -> str:
        """Such as '5 vertices and 4 weighted edges'."""
        on_vertices = "" if self.vertex_weights is None else "weighted "
        on_edges = "weighted " if self.has_edge_weights else ""
        vertices = counted(self.size, f"{on_vertices}vertex", f"{on_vertices}vertices")
        return f"{vertices} and {counted(len(self.edges), f'{on_edges}edge')}"

    def described(self, source: str, skipped: Sequence[str] = ()) -> Graph:
        """The same graph, with the line that says where it came from."""
        unused = f" Not used: {first_few(skipped)}." if skipped else ""
        return replace(self, summary=f"Read {self.counts} from {source}.{unused}")

    @cached_property
    def adjacency(self) -> Adjacency:
        sources, targets = self.edges.T.ravel(), self.edges[:, ::-1].T.ravel()
        order = np.argsort(sources * self.size + targets)
        offsets = np.searchsorted(sources[order], np.arange(self.size + 1))
        return Adjacency(offsets, targets[order], np.tile(self.weights, 2)[order])

    @cached_property
    def degrees(self) -> IntArray:
        return np.diff(self.adjacency.offsets)

    @property
    def sources(self) -> IntArray:
        """The vertex that each of the ``adjacency``'s arcs leaves."""
        return np.arange(self.size).repeat(self.degrees)

    def neighbours(self, vertex: int) -> IntArray:
        offsets, neighbours, _ = self.adjacency
        return neighbours[offsets[vertex] : offsets[vertex + 1]]

    def matrix(self) -> FloatArray:
        """The weights, as a dense symmetric matrix."""
        one_way = np.zeros((self.size, self.size))
        one_way[tuple(self.edges.T)] = self.weights
        return one_way + one_way.T

    def received(self, values: FloatArray | BoolArray, on_arcs: FloatArray | float) -> FloatArray:
        """On each vertex, the sum of its neighbours' values, each times its arc's number."""
        sent = values.repeat(self.degrees) * on_arcs
        return np.bincount(self.adjacency.neighbours, sent, self.size).astype(np.float64)

    def fields(self, values: FloatArray) -> FloatArray:
        """On each vertex, the sum of its neighbours' values, each times the edge's weight."""
        pulls = self.weights[:, None] * values[self.edges[:, ::-1]]
        return np.bincount(self.edges.ravel(), pulls.ravel(), self.size).astype(np.float64)

    def membership(self, vertices: ArrayLike) -> BoolArray:
        """A set of vertices as a mask. Raises unless they are different vertices of this graph."""
        return membership(vertices, self.size, "vertices")


def frame_labels(axis: Any) -> list[Hashable]:
    """The index or the columns of a data frame."""
    for repeat in axis[axis.duplicated()][:1].tolist():
        raise InputError(f"The data frame has the label {repeat!r} twice. Give each its own.")
    return list(axis.tolist())


def weight_name(names: Iterable[str], source: object) -> str | None:
    """Which of a file's columns or attributes holds the edges' weights, if any."""
    found = [name for name in names if name.lower() in WEIGHT_NAMES]
    found = [name for name in found if name.lower() in WEIGHT_NAMES[:5]] or found
    if len(found) > 1:
        raise InputError(
            f"{source}: the edges' weights could be {found[0]!r} or {found[1]!r}. Call only one of"
            " them weight; in a table, --columns does that."
        )
    return found[0] if found else None


def check_graph_size(vertices: int, edges: int) -> None:
    """Refuse a graph with no vertices, or one past the limits."""
    if vertices < 1:
        raise InputError("The graph has no vertices. Give it at least one.")
    if vertices > MAX_VERTICES or edges > MAX_EDGES:
        raise TooLargeError(
            f"A graph of {vertices:,} vertices and {edges:,} edges is past the limit of"
            f" {MAX_VERTICES:,} vertices and {MAX_EDGES:,} edges. Solve its connected components"
            " one by one."
        )


def _checked_edges(
    labels: Labels, edges: ArrayLike, weights: ArrayLike | None
) -> tuple[IntArray, FloatArray]:
    size, pairs = len(labels), np.asarray(edges, dtype=np.int64).reshape(-1, 2)
    check_graph_size(size, len(pairs))
    values = np.ones(len(pairs)) if weights is None else as_floats(weights, "The edge weights")
    if values.shape != (len(pairs),) or pairs.min(initial=0) < 0 or pairs.max(initial=0) >= size:
        raise InputError(f"Each edge needs two positions from 0 to {size - 1}, and one weight.")
    for bad in np.flatnonzero(~(np.abs(values) <= LARGEST_WEIGHT))[:1]:
        u, v = pairs[bad]
        raise InputError(
            f"The edge from {labels[u]!r} to {labels[v]!r} weighs {values[bad]:g}. Give a finite"
            f" weight, up to {LARGEST_WEIGHT:g} in size."
        )
    return pairs, values


def _checked_vertex_weights(
    labels: Labels, weights: Iterable[float | None] | None
) -> tuple[FloatArray | None, list[str]]:
    """The weights, or None if all are 1, and a note if only some were given."""
    given = [] if weights is None else list(weights)
    missing = sum(weight is None for weight in given)
    if missing == len(given):
        return None, []
    values = as_floats([1.0 if one is None else one for one in given], "The vertex weights")
    if values.shape != (len(labels),):
        raise InputError(f"Give one weight for each of the {len(labels)} vertices.")
    for bad in np.flatnonzero(~(np.abs(values) <= LARGEST_WEIGHT))[:1]:
        raise InputError(f"Vertex {labels[bad]!r} weighs {values[bad]:g}. Give a finite weight.")
    notes = [f"Vertices with no weight: {missing:,}. Each weighs 1."] if missing else []
    return values if (values != 1).any() else None, notes


def is_mirrored(pairs: IntArray, weights: FloatArray) -> bool:
    """Whether every edge is listed in both directions, with the same weight."""
    if not 0 < len(pairs) == 2 * np.count_nonzero(pairs[:, 0] < pairs[:, 1]):
        return False
    forward, backward = (np.lexsort((weights, *ends.T)) for ends in (pairs, pairs[:, ::-1]))
    are_paired = np.array_equal(pairs[forward], pairs[backward, ::-1])
    return are_paired and np.array_equal(weights[forward], weights[backward])
