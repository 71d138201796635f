"""QAOA at depth 1, and recursive QAOA, as baselines. Both use exact expectations.

The circuit is H, exp(-i gamma C / 2) and RX(beta), for a cost C of Z and ZZ terms. The recursion is
that of "Obstacles to Variational Quantum Optimization from Symmetry Protection" (Bravyi et al.).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.engines.ising import mixed_terms
from qertify.graphs.pooled.couplings import Listed
from qertify.graphs.problem import MethodResult
from qertify.graphs.vertex.graph import Graph

QAOA, RECURSIVE = "QAOA, depth 1", "recursive QAOA"
MAX_PATHS = 5_000_000
"""The sum of the squares of the degrees, which an evaluation of the closed form takes."""
MAX_RECURSIVE_SPINS = 500
MAX_RECURSIVE_WORK = 1_000_000
"""Spins times couplings."""
ENUMERATED_SPINS = 8

_BETAS = np.linspace(-math.pi, math.pi, 2048, endpoint=False)
_TURNS = np.array([np.sin(_BETAS), np.sin(2 * _BETAS) / 2, np.sin(_BETAS) ** 2])
_SCAN_STEP, _STEPS_BETWEEN_SCANS = 0.3, 16
_SCAN = _SCAN_STEP * np.arange(-6, 7)
"""Logarithms of gamma, in units of a typical spin's field."""

Rows = tuple[MethodResult, MethodResult]
"""What QAOA and recursive QAOA reach."""


class Spins(NamedTuple):
    """The cost sum of fields[u] z_u, plus weight z_u z_v for each pair, as arcs both ways."""

    fields: FloatArray
    sources: IntArray
    targets: IntArray
    weights: FloatArray

    @classmethod
    def of_table(cls, table: FloatArray) -> Self:
        """From symmetric weights, whose first spin is held at +1 and so gives the fields."""
        sources, targets = map(np.ascontiguousarray, np.nonzero(table[1:, 1:]))
        return cls(table[0, 1:].copy(), sources, targets, table[sources + 1, targets + 1])

    @classmethod
    def on(cls, graph: Graph, fields: FloatArray, factor: float = 1.0) -> Self:
        _, targets, weights = graph.adjacency
        return cls(fields, graph.sources, targets, factor * weights)

    def table(self) -> FloatArray:
        table = np.zeros((len(self.fields) + 1,) * 2)
        table[0, 1:] = table[1:, 0] = self.fields
        table[self.sources + 1, self.targets + 1] = self.weights
        return table


class State(NamedTuple):
    """The circuit at one gamma, with the best beta."""

    cost: float
    gamma: float
    beta: float
    means: FloatArray
    correlations: FloatArray
    """On each arc to a higher spin."""


def best_state(spins: Spins, near: float | None = None, refinements: int = 4) -> State:
    """The least expected cost that is found: by a scan of gamma, or else ``near`` a good one."""
    offsets = np.searchsorted(spins.sources, np.arange(len(spins.fields) + 1))

    def state(gamma: float) -> State:
        terms = mixed_terms(offsets, spins.targets, gamma * spins.weights, gamma * spins.fields)
        alone, one_turned, both_turned = terms
        totals = [alone @ spins.fields, one_turned @ spins.weights, both_turned @ spins.weights]
        costs = totals @ _TURNS
        turns = _TURNS[:, (best := costs.argmin())]
        correlations = turns[1] * one_turned + turns[2] * both_turned
        return State(costs[best], gamma, _BETAS[best], turns[0] * alone, correlations)

    gammas = np.exp(_SCAN) / _typical_field(spins) if near is None else [near]
    best, step = min(map(state, gammas), key=_cost), _SCAN_STEP / 2
    for _ in range(refinements):
        low, high = (state(best.gamma * math.exp(shift)) for shift in (-step, step))
        bend = low.cost + high.cost - 2 * best.cost
        shift = step * np.clip((low.cost - high.cost) / (2 * bend), -2, 2) if bend > 0 else 0.0
        best, step = min(best, low, high, state(best.gamma * math.exp(shift)), key=_cost), step / 3
    return best


def recursive_spins(spins: Spins) -> FloatArray:
    """Tie the most correlated pair together, or fix the most certain spin, until few are left."""
    table, names = spins.table(), np.arange(len(spins.fields) + 1)
    ties: list[tuple[int, int, float]] = []
    gamma = None
    while len(table) > ENUMERATED_SPINS + 1 and table.any():
        left = Spins.of_table(table)
        state = best_state(left, gamma if len(ties) % _STEPS_BETWEEN_SCANS else None, 1)
        values = np.concatenate([state.means, state.correlations])
        strongest, gamma = int(np.abs(values).argmax()), state.gamma
        arc = strongest - len(state.means)
        kept, gone = (
            (0, strongest + 1) if arc < 0 else (left.sources[arc] + 1, left.targets[arc] + 1)
        )
        sign = math.copysign(1.0, values[strongest])
        ties.append((names[gone], names[kept], sign))
        table[kept] += sign * table[gone]
        table[:, kept] = table[kept]
        table[kept, kept] = 0.0
        table, names = np.delete(np.delete(table, gone, 0), gone, 1), np.delete(names, gone)
    found = np.ones(len(spins.fields) + 1)
    if table.any():
        found[names] = _best_of_all(table)
    for gone, kept, sign in reversed(ties):
        found[gone] = sign * found[kept]
    return found[1:]


def qaoa_rows(
    spins: Spins,
    objective_at: Callable[[float], float],
    measure: Callable[[IntArray], float],
    expected: str = "expected value",
) -> Rows:
    """Both baselines.

    Args:
        spins: the cost.
        objective_at: from an expected cost to the objective that it stands for.
        measure: from the spins that are -1 to the objective of a solution, on the input itself.
        expected: what the first row's figure is.
    """
    scale = float(np.abs(np.concatenate([spins.fields, spins.weights])).max(initial=0)) or 1.0
    spins = spins._replace(fields=spins.fields / scale, weights=spins.weights / scale)
    first, second = skipped_rows()
    if _paths(spins.sources) <= MAX_PATHS:
        note = f"{expected}, at the best angles found; not a solution"
        first = MethodResult(QAOA, float(objective_at(scale * best_state(spins).cost)), note)
    size, pairs = len(spins.fields), len(spins.weights) // 2
    if size <= MAX_RECURSIVE_SPINS and size * pairs <= MAX_RECURSIVE_WORK:
        down = np.flatnonzero(recursive_spins(spins) < 0)
        second = MethodResult(RECURSIVE, measure(down), "depth 1; a solution")
    return first, second


def skipped_rows() -> Rows:
    paths = f"skipped: the squared degrees sum to over {MAX_PATHS:,}"
    work = (
        f"skipped: over {MAX_RECURSIVE_SPINS} qubits, or {MAX_RECURSIVE_WORK:,} qubits x couplings"
    )
    return MethodResult(QAOA, None, paths), MethodResult(RECURSIVE, None, work)


def cut_rows(graph: Graph, measure: Callable[[IntArray], float]) -> Rows:
    """For Max-Cut. ``measure`` takes one side."""
    return qaoa_rows(
        Spins.on(graph, np.zeros(graph.size), factor=0.5),
        objective_at=lambda cost: graph.weights.sum() / 2 - cost,
        measure=measure,
    )


def qubo_rows(qubo: Any, measure: Callable[[IntArray], float]) -> Rows:
    """For a ``Qubo``, whose bit 1 is the spin -1 here. ``measure`` takes the bits that are 1."""
    average = qubo.offset + qubo.linear.sum() / 2 + qubo.graph.weights.sum() / 4
    return qaoa_rows(
        Spins.on(qubo.graph, -qubo.slopes / 2, factor=0.25),
        objective_at=lambda cost: average + cost,
        measure=measure,
    )


def packing_rows(packing: Any, measure: Callable[[IntArray], float]) -> Rows:
    """For a ``SetPacking``: an independent set in the graph of the sets that overlap."""
    items = len(packing.profits)
    if not items:
        nothing = measure(np.empty(0, np.int64))
        return MethodResult(QAOA, nothing), MethodResult(RECURSIVE, nothing)
    if min(_paths(packing.uses.indices), items**2) > MAX_PATHS:
        return skipped_rows()
    pairs = Listed.sharing(packing.uses).pairs
    graph = Graph.from_edges(range(items), pairs, vertex_weights=packing.profits)
    return set_rows(graph, measure, objective_at=float)


def set_rows(
    graph: Graph, measure: Callable[[IntArray], float], objective_at: Callable[[float], float]
) -> Rows:
    """For an independent set, which ``measure`` takes, and whose weight ``objective_at`` takes.

    An edge inside the set costs the weight of its lighter end. That is the least with which
    dropping that end never loses, so a mended sample is worth at least the expected value.
    """
    worths = np.where(graph.barred, 0.0, graph.worths)
    penalties = worths[graph.edges].min(axis=1)
    edges, penalties = graph.edges[penalties > 0], penalties[penalties > 0]
    if _paths(edges.ravel()) > MAX_PATHS:
        return skipped_rows()
    fields = worths / 2 - np.bincount(edges.ravel(), penalties.repeat(2), graph.size) / 4
    average = worths.sum() / 2 - penalties.sum() / 4

    def mended(down: IntArray) -> float:
        members = np.isin(np.arange(graph.size), down) & (worths > 0)
        for ends in edges[members[edges].all(axis=1)]:
            if members[ends].all():
                members[ends[worths[ends].argmin()]] = False
        return measure(np.flatnonzero(members))

    return qaoa_rows(
        Spins.on(Graph.from_edges(graph.labels, edges, penalties), fields, factor=0.25),
        objective_at=lambda cost: objective_at(average - cost),
        measure=mended,
        expected="expected value with penalties",
    )


def _paths(ends: IntArray) -> float:
    return float((np.bincount(ends).astype(np.float64) ** 2).sum())


def _cost(state: State) -> float:
    return state.cost


def _typical_field(spins: Spins) -> float:
    squares = spins.fields**2 + np.bincount(spins.sources, spins.weights**2, len(spins.fields))
    return math.sqrt((squares**2).sum() / squares.sum()) if squares.any() else 1.0


def _best_of_all(table: FloatArray) -> FloatArray:
    """The first spin is +1."""
    even_numbers = np.arange(0, 2 ** len(table), 2)
    bits = (even_numbers[:, None] >> np.arange(len(table))) & 1
    choices = 1.0 - 2 * bits
    return np.asarray(choices[((choices @ table) * choices).sum(axis=1).argmin()])
