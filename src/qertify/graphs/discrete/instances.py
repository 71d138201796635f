"""The instances of the discrete problems. Each checks its numbers when it is made."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qertify.base.arrays import BoolArray, FloatArray, IntArray, are_whole, as_floats
from qertify.base.text import counted
from qertify.errors import InputError
from qertify.graphs.discrete.limits import check_count, checked_numbers
from qertify.graphs.reading import Labels
from qertify.graphs.vertex.graph import LARGEST_WEIGHT, Graph

_ROUNDING = 1e-12
"""The share by which a sum of fractional weights may pass a capacity, as 0.1 + 0.2 passes 0.3."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Instance:
    """What every instance has. ``labels`` name its variables, rows, vertices, items or jobs."""

    labels: Labels
    name: str = "instance"
    summary: str = ""
    """One line on what was read."""
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def counts(self) -> str:
        """Such as '20 jobs on 5 machines'."""
        raise NotImplementedError

    def described(self, source: object, *remarks: str) -> Self:
        """The same instance, with the line that says where it came from and how it was taken."""
        sentences = [f"Read {self.counts} from {source}.", *filter(None, remarks)]
        return replace(self, summary=" ".join(sentences))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.counts}>"


@dataclass(frozen=True, eq=False, repr=False)
class Qubo(Instance):
    """The cost of bits x is offset + linear . x + the sum over the edges of weight x_u x_v."""

    graph: Graph
    linear: FloatArray
    offset: float = 0.0
    is_spin: bool = False
    """Whether the user's variables are spins, of which +1 is the bit 1."""

    @classmethod
    def of(
        cls,
        labels: Labels,
        pairs: ArrayLike,
        values: ArrayLike,
        *,
        offset: float = 0.0,
        is_spin: bool = False,
    ) -> Qubo:
        """From terms, which add up: a value times two variables, or times one that is named twice.

        ``pairs`` holds positions in ``labels``.
        """
        ends = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
        terms, size = as_floats(values, "The coefficients"), len(labels)
        check_count(size, "variables")
        for bad in np.flatnonzero(~(np.abs(terms) <= LARGEST_WEIGHT))[:1]:
            first, second = (labels[end] for end in ends[bad])
            raise InputError(
                f"The coefficient of ({first!r}, {second!r}) is {terms[bad]}. Give a finite number."
            )
        offset = float(checked_numbers([offset], "The offset")[0])
        is_single = ends[:, 0] == ends[:, 1]
        linear = np.bincount(ends[is_single, 0], terms[is_single], size).astype(np.float64)
        summed = sparse.coo_array((terms[~is_single], np.sort(ends[~is_single]).T), (size, size))
        summed.sum_duplicates()
        summed.eliminate_zeros()
        check_count(summed.nnz, "couplings", least=0)
        edges, weights = np.column_stack(summed.coords), summed.data
        if is_spin:  # s = 2x - 1
            offset += float(weights.sum() - linear.sum())
            linear = 2 * (linear - np.bincount(edges.ravel(), weights.repeat(2), size))
            weights = 4 * weights
        return cls(Graph.from_edges(labels, edges, weights), linear, offset, is_spin, labels=labels)

    @property
    def counts(self) -> str:
        variables = counted(self.size, "spin" if self.is_spin else "variable")
        return f"{variables} and {counted(len(self.graph.edges), 'coupling')}"

    @cached_property
    def slopes(self) -> FloatArray:
        """What raising each bit adds to the cost, when all the others are one half."""
        return self.linear + self.graph.fields(np.full(self.size, 0.5))

    @cached_property
    def as_cut(self) -> Graph:
        """A graph whose cuts weigh ``offset`` less the cost. Vertex 0 is on the side of the 0s."""
        spokes = np.column_stack([np.zeros(self.size, np.int64), np.arange(1, self.size + 1)])
        edges = np.vstack([spokes, self.graph.edges + 1])
        weights = np.concatenate([-self.slopes, self.graph.weights / 2])
        return Graph(range(self.size + 1), edges, weights, np.zeros(self.size + 1, np.bool_))


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Instance):
    """Each row takes a column of its own. There are no more rows than columns.

    A forbidden cell's cost is a penalty, too large for any other cells to make up.
    """

    costs: FloatArray
    forbidden: BoolArray
    column_labels: Labels
    is_transposed: bool = False
    """Whether these rows are the columns of the user's table."""

    @classmethod
    def of(
        cls, table: ArrayLike, rows: Labels | None = None, columns: Labels | None = None
    ) -> Assignment:
        """From a table in which infinity forbids a pair."""
        given = as_floats(table, "The costs")
        check_count(given.size, "costs")
        forbidden = given == np.inf
        advice = " To forbid a pair, give it an infinite cost."
        costs = checked_numbers(np.where(forbidden, 0.0, given), "The costs", 2, advice)
        rows, columns = rows or range(len(costs)), columns or range(costs.shape[1])
        is_tall = len(rows) > len(columns)
        if is_tall:
            costs, forbidden, rows, columns = costs.T.copy(), forbidden.T.copy(), columns, rows
        notes: tuple[str, ...] = ()
        if forbidden.any():
            _check_assignable(forbidden, rows, "column" if is_tall else "row")
            allowed = costs[~forbidden]
            spread = np.ptp(allowed) or abs(allowed[0]) or 1.0
            costs[forbidden] = allowed.max() + len(rows) * spread
            notes = (
                f"Forbidden pairs: {forbidden.sum():,}. A run that ends on one is mended by moving"
                " the fewest rows, with no regard to cost.",
            )
        return cls(costs, forbidden, columns, is_tall, labels=rows, notes=notes)

    @property
    def counts(self) -> str:
        rows, columns = self.costs.T.shape if self.is_transposed else self.costs.shape
        return f"the costs of {counted(rows, 'row')} and {counted(columns, 'column')}"

    @property
    def true_costs(self) -> FloatArray:
        """With infinity in the forbidden cells."""
        return np.where(self.forbidden, np.inf, self.costs)


@dataclass(frozen=True, eq=False, repr=False)
class Qap(Instance):
    """With facility i at location p_i, the cost is the sum of flows[i, j] distances[p_i, p_j]."""

    flows: FloatArray
    distances: FloatArray
    location_labels: Labels

    @classmethod
    def of(
        cls,
        flows: ArrayLike,
        distances: ArrayLike,
        facilities: Labels | None = None,
        locations: Labels | None = None,
    ) -> Qap:
        first = checked_numbers(flows, "The flows", 2)
        second = checked_numbers(distances, "The distances", 2)
        size = len(first)
        check_count(size, "facilities")
        if not first.shape == second.shape == (size, size):
            raise InputError(
                f"The flows and distances must be square matrices of one size, and have the shapes"
                f" {first.shape} and {second.shape}. For spare locations, add facilities with no"
                " flows."
            )
        return cls(first, second, locations or range(size), labels=facilities or range(size))

    @property
    def counts(self) -> str:
        return f"the flows and distances of {counted(self.size, 'facility', 'facilities')}"

    def lone_costs(self) -> FloatArray:
        """(facilities, locations): what each costs there with no other placed."""
        return np.outer(self.flows.diagonal(), self.distances.diagonal())


@dataclass(frozen=True, eq=False, repr=False)
class Colouring(Instance):
    """No edge may join two vertices of one colour."""

    graph: Graph

    @classmethod
    def of(cls, graph: Graph) -> Colouring:
        for vertex in np.flatnonzero(graph.looped)[:1]:
            raise InputError(
                f"Vertex {graph.labels[vertex]!r} has an edge to itself, so no colouring exists."
                " Remove the self-loops."
            )
        summary = graph.summary
        if graph.vertex_weights is not None or graph.has_edge_weights:
            summary += " A colouring uses no weights."
        return cls(graph, labels=graph.labels, name=graph.name, summary=summary)

    @property
    def counts(self) -> str:
        return self.graph.counts

    @cached_property
    def palette(self) -> int:
        """The largest degree and one: no vertex needs a later colour."""
        return int(self.graph.degrees.max()) + 1


@dataclass(frozen=True, eq=False, repr=False)
class Packing(Instance):
    """The chosen items' rows of ``uses``, (items, resources), sum to at most the capacities."""

    profits: FloatArray
    uses: sparse.csr_array[np.float64]
    capacities: FloatArray
    resource_labels: Labels

    @classmethod
    def of(
        cls,
        profits: ArrayLike,
        uses: Any,
        capacities: ArrayLike,
        *,
        items: Labels | None = None,
        resources: Labels | None = None,
        **fields: Any,
    ) -> Self:
        gains = checked_numbers(profits, "The profits")
        limits = checked_numbers(capacities, "The capacities")
        check_count(len(gains), "items", least=0 if cls is Matching else 1)
        check_count(len(limits), "constraints", least=0 if cls is SetPacking else 1)
        items, resources = items or range(len(gains)), resources or range(len(limits))
        matrix = sparse.csr_array(uses, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        check_count(matrix.nnz, "weights", least=0)
        if matrix.shape != (len(gains), len(limits)):
            raise InputError(
                f"There are {counted(len(gains), 'profit')} and"
                f" {counted(len(limits), 'capacity', 'capacities')}, but {matrix.shape[0]} x"
                f" {matrix.shape[1]} weights. Give each item one weight for each capacity."
            )
        for bad in np.flatnonzero(~((matrix.data >= 0) & (matrix.data <= LARGEST_WEIGHT)))[:1]:
            item = items[int(np.searchsorted(matrix.indptr, bad, side="right")) - 1]
            raise InputError(
                f"Item {item!r} weighs {matrix.data[bad]:g}. Give a finite weight from 0 up."
            )
        for bad in np.flatnonzero(limits < 0)[:1]:
            raise InputError(
                f"Capacity {resources[bad]!r} is {limits[bad]:g}, so the instance is infeasible:"
                " even no items pass it. Give a capacity from 0 up."
            )
        for part in ("indices", "indptr"):  # kernels compile for one type
            setattr(matrix, part, getattr(matrix, part).astype(np.int64))
        return cls(gains, matrix, limits, resources, labels=items, **fields)

    @property
    def counts(self) -> str:
        limits = counted(len(self.capacities), "capacity", "capacities")
        return f"{counted(len(self.profits), 'item')} and {limits}"

    @cached_property
    def room(self) -> FloatArray:
        """The most that each load may be."""
        return self.capacities * (1.0 if are_whole(self.uses.data) else 1 + _ROUNDING)

    @cached_property
    def efficiencies(self) -> FloatArray:
        """Each item's profit over the sum of its shares of the capacities."""
        shares = self.uses @ (1 / np.where(self.capacities > 0, self.capacities, 1.0))
        return np.asarray(self.profits / np.asarray(shares).clip(min=_ROUNDING))

    def loads(self, items: IntArray) -> FloatArray:
        return np.asarray(self.uses[items].sum(axis=0))


@dataclass(frozen=True, eq=False, repr=False)
class SetPacking(Packing):
    """An item is a set, and each element may be used once."""

    @classmethod
    def of_members(
        cls, weights: ArrayLike, members: ArrayLike, elements: Labels, **fields: Any
    ) -> Self:
        """``members`` has rows (set, element) of positions. A repeated one counts once."""
        pairs = np.asarray(members, dtype=np.int64).reshape(-1, 2)
        shape = (np.size(weights), len(elements))
        uses = sparse.csr_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape)
        uses.data[:] = 1.0
        return cls.of(weights, uses, np.ones(len(elements)), resources=elements, **fields)

    @property
    def counts(self) -> str:
        sets = counted(self.size, "weighted set" if (self.profits != 1).any() else "set")
        return f"{sets} of {counted(len(self.capacities), 'element')}"


@dataclass(frozen=True, eq=False, repr=False)
class Matching(SetPacking):
    """An item is an edge, and an element a vertex. A table's rows come before its columns."""

    ends: IntArray = field(kw_only=True)
    sides: tuple[int, int] | None = None
    """The rows and columns of a table, and None for a graph."""

    @classmethod
    def of_edges(
        cls, vertices: Labels, ends: IntArray, weights: ArrayLike, **fields: Any
    ) -> Matching:
        members = np.column_stack([np.arange(len(ends)).repeat(2), ends.ravel()])
        return cls.of_members(weights, members, vertices, ends=ends, **fields)

    @classmethod
    def of_graph(cls, graph: Graph) -> Matching:
        notes = ["A self-loop is in no matching."] if graph.looped.any() else []
        if graph.has_repeats:
            notes.append("The weights of a repeated edge add up.")
        said = {"name": graph.name, "summary": graph.summary, "notes": tuple(notes)}
        return cls.of_edges(graph.labels, graph.edges, graph.weights, **said)

    @classmethod
    def of_cells(cls, rows: Labels, columns: Labels, cells: IntArray, weights: Any) -> Matching:
        """``cells`` has the (row, column) of each pair that may be matched."""
        ends = cells.astype(np.int64) + np.array([0, len(rows)])
        return cls.of_edges([*rows, *columns], ends, weights, sides=(len(rows), len(columns)))

    @classmethod
    def of_table(
        cls, table: ArrayLike, rows: Labels | None = None, columns: Labels | None = None
    ) -> Matching:
        """From a table in which minus infinity forbids a pair."""
        given = as_floats(table, "The weights")
        check_count(given.size, "items")
        is_pair = given != -np.inf
        advice = " To forbid a pair, give it the weight 0."
        weights = checked_numbers(np.where(is_pair, given, 0.0), "The weights", 2, advice)
        rows, columns = rows or range(len(weights)), columns or range(weights.shape[1])
        return cls.of_cells(rows, columns, np.argwhere(is_pair), weights[is_pair])

    @property
    def size(self) -> int:
        return self.sides[0] if self.sides else len(self.capacities)

    @property
    def counts(self) -> str:
        pairs = counted(len(self.ends), "pair")
        if self.sides is None:
            return f"{pairs} among {counted(self.size, 'vertex', 'vertices')}"
        return f"{pairs} of {counted(self.sides[0], 'row')} and {counted(self.sides[1], 'column')}"


@dataclass(frozen=True, eq=False, repr=False)
class FlowShop(Instance):
    """Every job passes the machines in their order. ``times`` is (jobs, machines)."""

    times: FloatArray
    machine_labels: Labels

    @classmethod
    def of(
        cls, table: ArrayLike, jobs: Labels | None = None, machines: Labels | None = None
    ) -> FlowShop:
        times = checked_numbers(table, "The processing times", 2)
        check_count(len(times), "jobs")
        check_count(times.size, "processing times")
        jobs, machines = jobs or range(len(times)), machines or range(times.shape[1])
        for job, machine in np.argwhere(times < 0)[:1]:
            raise InputError(
                f"Job {jobs[job]!r} takes {times[job, machine]:g} on machine"
                f" {machines[machine]!r}. Give a time from 0 up."
            )
        return cls(times, machines, labels=jobs)

    @property
    def counts(self) -> str:
        return f"{counted(self.size, 'job')} on {counted(self.times.shape[1], 'machine')}"


def _check_assignable(forbidden: BoolArray, labels: Labels, noun: str) -> None:
    from scipy.sparse.csgraph import maximum_bipartite_matching

    partners = maximum_bipartite_matching(sparse.csr_array(~forbidden), perm_type="column")
    for left_out in np.flatnonzero(partners < 0)[:1]:
        raise InputError(
            f"The instance is infeasible: the allowed pairs serve at most {(partners >= 0).sum():,}"
            f" of the {len(labels):,} {noun}s, leaving out {labels[left_out]!r} for one. Allow more"
            " pairs, or solve it as a matching."
        )
