"""How each problem lays its open moves out as qubits, and which kinds of Z and ZZ term they get.

A kind is a set of terms that the problem's symmetry keeps together, so relabelling by that symmetry
only renumbers the qubits. What has been decided enters through the Z terms.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.move_circuit import Arcs
from qertify.graphs.pooled.couplings import Coupling, Exclusions, Listed, Products
from qertify.graphs.rules import Rules
from qertify.graphs.stepping import checked_features

Terms = tuple[list[FloatArray], list[Coupling]]
"""For each kind of Z term, what each qubit gains by Z = 1. Then the kinds of ZZ term."""


class Statement(ABC):
    """One instance. Unless it ``is_two_way``, there is a qubit for each legal move."""

    is_two_way = False
    """Whether moves 2v and 2v + 1 are the two values of one qubit."""
    gain_kinds = 1

    def __init__(self, rules: Rules[Any], instance: Any) -> None:
        self.rules, self.instance = rules, instance

    @property
    @abstractmethod
    def counts(self) -> tuple[int, ...]:
        """In the whole instance: the qubits, then the ZZ terms of each kind."""

    @abstractmethod
    def terms(self, state: Any, moves: IntArray) -> Terms:
        """Among the legal ``moves`` of a state."""

    @property
    def term_counts(self) -> list[int]:
        """Of each generator: the Z ones, the ZZ ones, and X."""
        qubits, *pairs = self.counts
        fields = self.gain_kinds + (0 if self.is_two_way else len(pairs))
        return [qubits] * fields + [*pairs, qubits]

    def gains(self, state: Any, moves: IntArray) -> FloatArray:
        """The problem's first feature."""
        return checked_features(self.rules, self.instance, state, moves)[:, 0]


class _OnGraph(Statement):
    """One kind of ZZ term, which is the same in every state."""

    @cached_property
    def edges(self) -> Listed:
        graph = self.instance
        return Listed(graph.size, graph.edges, graph.weights)

    @property
    def counts(self) -> tuple[int, ...]:
        return self.edges.qubits, len(self.edges.pairs)


class Cut(_OnGraph):
    is_two_way = True

    def terms(self, state: Any, moves: IntArray) -> Terms:
        made, opened = np.array(state, dtype=np.int64), moves[::2] // 2
        spins = np.zeros(self.instance.size)
        spins[made // 2] = 1 - 2 * (made % 2)
        return [-self.instance.fields(spins)[opened]], [self.edges.among(opened)]


class Qubo(_OnGraph):
    is_two_way = True

    @cached_property
    def edges(self) -> Listed:
        graph = self.instance.graph
        return Listed(graph.size, graph.edges, graph.weights)

    def terms(self, state: Any, moves: IntArray) -> Terms:
        return [self.gains(state, moves[::2])], [self.edges.among(moves[::2] // 2)]


class IndependentSet(_OnGraph):
    @cached_property
    def edges(self) -> Listed:
        graph = self.instance
        return Listed(graph.size, graph.edges, np.ones(len(graph.edges)))

    def terms(self, state: Any, moves: IntArray) -> Terms:
        return [self.instance.worths[moves]], [self.edges.among(moves)]


class Packing(_OnGraph):
    """Its ZZ terms come from a penalty on the square of each load's share of its capacity."""

    gain_kinds = 2

    @cached_property
    def edges(self) -> Listed:
        packing = self.instance
        return Listed.sharing(packing.uses.multiply(_inverse(packing.capacities)).tocsr())

    def terms(self, state: Any, moves: IntArray) -> Terms:
        packing = self.instance
        left = packing.room - packing.loads(np.array(state, dtype=np.int64))
        shares = packing.uses @ _inverse(left)
        return [packing.profits[moves], -shares[moves]], [self.edges.among(moves)]


class Matching(Statement):
    """A table's rows and columns are its vertices, and swapping the two is a symmetry as well."""

    gain_kinds = 2

    @property
    def counts(self) -> tuple[int, ...]:
        ends = self.instance.ends
        return len(ends), int(Exclusions.within(*ends.T).counts.sum()) // 2

    def terms(self, state: Any, moves: IntArray) -> Terms:
        ends, profits = self.instance.ends[moves], self.instance.profits[moves]
        rivals = _means(ends.ravel(), profits.repeat(2)).reshape(-1, 2).sum(axis=1)
        return [profits, -rivals], [Exclusions.within(*ends.T)]


class _OnGrid(Statement):
    """Move row * columns + column. The gains enter as they are, and pooled by row and by column."""

    gain_kinds = 3

    @property
    def shape(self) -> tuple[int, int]:
        return self.instance.size, self.instance.size

    @property
    def counts(self) -> tuple[int, ...]:
        rows, columns = self.shape
        return rows * columns, rows * math.comb(columns, 2), columns * math.comb(rows, 2)

    def terms(self, state: Any, moves: IntArray) -> Terms:
        rows, columns = np.divmod(moves, self.shape[1])
        gains = self.gains(state, moves)
        # Each row gets one move, so a shift of all the gains changes nothing.
        gains = gains - gains.max()
        kinds = [gains, -_means(rows, gains), -_means(columns, gains)]
        return kinds, [Exclusions.within(rows), Exclusions.within(columns)]


class Assignment(_OnGrid):
    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.instance.costs.shape
        return rows, columns

    def gains(self, state: Any, moves: IntArray) -> FloatArray:
        return np.maximum(super().gains(state, moves), -self._dearest)

    @cached_property
    def _dearest(self) -> float:
        """What a forbidden cell counts as. Its full penalty would drown the other costs."""
        allowed = self.instance.costs[~self.instance.forbidden]
        return float(allowed.max() + (np.ptp(allowed) or abs(allowed[0]) or 1.0))


class Qap(_OnGrid):
    @property
    def counts(self) -> tuple[int, ...]:
        return *super().counts, 2 * math.comb(self.instance.size, 2) ** 2

    def terms(self, state: Any, moves: IntArray) -> Terms:
        gains, exclusions = super().terms(state, moves)
        facilities, locations = map(np.unique, np.divmod(moves, self.instance.size))
        flows = self.instance.flows[facilities[:, None], facilities]
        distances = self.instance.distances[locations[:, None], locations]
        return gains, [*exclusions, Products(_within_one(flows), _within_one(distances))]


class FlowShop(_OnGrid):
    """Jobs by places. A makespan is not quadratic, so it enters only by what an insertion adds."""

    def terms(self, state: Any, moves: IntArray) -> Terms:
        jobs, places = np.divmod(moves, self.instance.size)
        _, lengths, delays = checked_features(self.rules, self.instance, state, moves).T
        kinds = [-delays, lengths, _means(places, delays)]
        return kinds, [Exclusions.within(jobs), Exclusions.within(places)]


class Colouring(Statement):
    """Vertices by colours. A colour that is in use gains 1 over a new one."""

    @property
    def counts(self) -> tuple[int, ...]:
        size, palette = self.instance.size, self.instance.palette
        edges = len(self.instance.graph.edges)
        return size * palette, size * math.comb(palette, 2), edges * palette

    def terms(self, state: Any, moves: IntArray) -> Terms:
        vertices, colours = np.divmod(moves, self.instance.palette)
        is_in_use = np.isin(colours, np.array(state, dtype=np.int64) % self.instance.palette)
        qubits = np.full((self.instance.size, colours.max() + 1), -1)
        qubits[vertices, colours] = np.arange(len(moves))

        def list_pairs() -> IntArray:
            pairs = qubits[self.instance.graph.edges].transpose(0, 2, 1).reshape(-1, 2)
            return np.ascontiguousarray(pairs[(pairs >= 0).all(axis=1)])

        on_edges = Exclusions((self._links @ (qubits >= 0))[vertices, colours], list_pairs)
        return [is_in_use.astype(np.float64)], [Exclusions.within(vertices), on_edges]

    @cached_property
    def _links(self) -> Any:
        from scipy.sparse import csr_array

        offsets, neighbours, _ = self.instance.graph.adjacency
        shape = (self.instance.size,) * 2
        return csr_array((np.ones_like(neighbours), neighbours, offsets), shape)


class Own(Statement):
    """Any problem, by its first feature and its ``couplings``."""

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs.of(self.rules, self.instance)

    @property
    def counts(self) -> tuple[int, ...]:
        first = self.rules.checked_moves(self.instance, self.rules.start(self.instance))
        return len(first), len(self._arcs.sources) // 2

    def terms(self, state: Any, moves: IntArray) -> Terms:
        arcs = self._arcs.among(moves)
        return [self.gains(state, moves)], [Listed(len(moves), *arcs.pairs(arcs.strengths))]


_STATEMENTS: dict[str, type[Statement]] = {
    "maxcut": Cut,
    "mis": IndependentSet,
    "vertex-cover": IndependentSet,
    "qubo": Qubo,
    "assignment": Assignment,
    "matching": Matching,
    "qap": Qap,
    "colouring": Colouring,
    "knapsack": Packing,
    "set-packing": Packing,
    "flow-shop": FlowShop,
}


def statement_of(rules: Rules[Any], instance: Any) -> Statement:
    kind = Own if rules.is_own else _STATEMENTS.get(rules.name, Own)
    return kind(rules, instance)


def _means(groups: IntArray, values: FloatArray) -> FloatArray:
    """For each value, the mean of its group."""
    return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def _within_one(matrix: FloatArray) -> FloatArray:
    """Keeps the squares of products from overflowing."""
    return np.asarray(matrix / (np.abs(matrix).max() or 1.0))


def _inverse(room: FloatArray) -> FloatArray:
    return 1 / np.where(room > 0, room, 1.0)
