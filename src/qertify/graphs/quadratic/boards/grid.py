"""Quadratic assignment, on a grid of facilities by locations.

The couplings are a Kronecker product and are never written out: facilities i and j at a and b cost
the sum over t of flows[t, i, j] * distances[t, a, b]. One term t serves if either is symmetric.
"""

import math
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import inlined
from qertify.graphs.annealing import Annealing, Random, below, uniform
from qertify.graphs.discrete.instances import Qap
from qertify.graphs.quadratic.board import OPEN, Pool, Setup, part_size
from qertify.graphs.quadratic.contest import Contest, Weights
from qertify.graphs.quadratic.methods import compiled

RULE = Weights(forgotten=-1.0)
"""Take the cell whose expected cost lies furthest below its row's and its column's."""
_PART = (3, 6)
_WHOLE_SHARE = 0.1
"""Of the work, for building all again. That finds a planted optimum where parts do not."""


@compiled
class Grid(NamedTuple):
    """A row is a facility, and a column its location."""

    flows: FloatArray
    distances: FloatArray
    unit: float
    whole_chance: float
    places: IntArray
    held: IntArray
    """The places that were last kept."""
    held_fields: FloatArray
    """What each cell would cost beside all that is held. Only a change that is kept touches it."""
    fields: FloatArray
    """For open rows and columns, what the cell costs beside the moves made."""
    costs: FloatArray
    """Of the moves made, and of those held."""
    rows: Pool
    columns: Pool
    part: Pool
    flow_sums: FloatArray
    """(terms, rows): over the open rows, less the mean. So for ``distance_sums`` and columns."""
    distance_sums: FloatArray
    column_sums: FloatArray
    """Of the open fields, less the mean."""
    shift: FloatArray

    def offer(self, contest: Contest) -> None:
        """What a whole row or column shares decides nothing, so means are taken out."""
        count = self.rows.size[0]
        rows, columns = self.rows.members[:count], self.columns.members[:count]
        if count == 1:
            contest.enter(rows[0], columns[0], 0.0, (0.0, 0.0, 0.0), False)
        if count <= 1:
            return
        for term in range(len(self.flows)):
            _centred_sums(self.flows[term], rows, rows, self.flow_sums[term])
            _centred_sums(self.distances[term], columns, columns, self.distance_sums[term])
        _centred_sums(self.fields.T, columns, rows, self.column_sums)
        for row in rows:
            self.offer_row(contest, row, columns)

    def offer_row(self, contest: Contest, row: int, columns: IntArray) -> None:
        """Its best two cells."""
        count, mean = len(columns), 0.0
        best, second, least, next_least = columns[0], columns[1], math.inf, math.inf
        for column in columns:
            cost = self.fields[row, column] - self.column_sums[column] / count
            cost += self.prospect(row, column)
            mean += cost / count
            if cost < least:
                best, second, least, next_least = column, best, cost, least
            elif cost < next_least:
                second, next_least = column, cost
        regret = (next_least - least) / self.unit
        for column, cost, lead in (best, least, regret), (second, next_least, -regret):
            prospect = self.prospect(row, column) * (count - 2) / (count * self.unit)
            gain = (mean - cost) / self.unit
            contest.enter(row, column, gain, (-prospect, lead, regret), column == self.held[row])

    def prospect(self, row: int, column: int) -> float:
        """The cell's half of its cost beside the open facilities, if they are spread evenly."""
        total = 0.0
        for term in range(len(self.flows)):
            total += self.flow_sums[term, row] * self.distance_sums[term, column]
        return float(total * (0.5 / (self.rows.size[0] - 1)))

    def pair_cost(self, row: int, column: int, other_row: int, other_column: int) -> float:
        total = 0.0
        for term in range(len(self.flows)):
            total += self.flows[term, row, other_row] * self.distances[term, column, other_column]
        return total

    def coupling(self, row: int, column: int, other_row: int, other_column: int) -> float:
        return 1.0 if row == other_row or column == other_column else 0.0

    def take(self, row: int, column: int) -> None:
        self.rows.exclude(row)
        self.columns.exclude(column)
        self.places[row] = column
        self.costs[0] += self.fields[row, column]
        self.press(row, column, 1.0)

    def press(self, row: int, column: int, sign: float) -> None:
        """Add a placed facility to the open cells' fields, or take it out."""
        count = self.rows.size[0]
        for term in range(len(self.flows)):
            for other in self.rows.members[:count]:
                flow = sign * self.flows[term, row, other]
                for place in self.columns.members[:count]:
                    self.fields[other, place] += flow * self.distances[term, column, place]

    def forget(self, random: Random, temperature: float) -> float:
        """A chain of facilities, each of which would suit the last one's location."""
        size, part = len(self.places), self.part
        row = below(random, size)
        part.include(row)
        if uniform(random) < self.whole_chance:
            for other in range(size):
                part.include(other)
        for _ in range(part_size(random, _PART) - 1):
            row = self.related(row, random)
            part.include(row)
        members = part.members[: part.size[0]]
        for row in members:
            self.rows.include(row)
            self.columns.include(self.held[row])
            for other in members:
                self.fields[row, self.held[other]] = self.held_fields[row, self.held[other]]
        for row in members:
            self.costs[0] -= self.fields[row, self.held[row]]
            self.press(row, self.held[row], -1.0)
        return float(self.costs[1])

    def related(self, row: int, random: Random) -> int:
        size, column, fields = len(self.places), self.held[row], self.held_fields
        nearest, least = row, math.inf
        for _ in range(4 + size // 3):
            other = below(random, size)
            place = self.held[other]
            apart = fields[row, place] - fields[row, column]
            apart += fields[other, column] - fields[other, place]
            apart += self.pair_cost(row, column, other, place)
            apart += self.pair_cost(row, place, other, column)
            # Twins, such as two facilities with no flows, would always be the nearest.
            if apart < least and abs(apart) > 1e-9 * self.unit and not self.part.holds(other):
                nearest, least = other, apart
        return nearest

    def cost(self) -> float:
        return float(self.costs[0])

    def keep(self) -> None:
        pivot = OPEN
        for row in self.part.members[: self.part.size[0]]:
            if self.held[row] == self.places[row]:
                continue
            if pivot == OPEN and self.held[row] != OPEN:
                pivot = row  # the rows' shifts add up to 0, so the others can carry this one's
            else:
                for term in range(len(self.flows)):
                    self.shift_held_fields(term, row, pivot)
            self.held[row] = self.places[row]
        self.costs[1] = self.costs[0]
        self.part.exclude_all()

    def shift_held_fields(self, term: int, row: int, pivot: int) -> None:
        flows, distances = self.flows[term], self.distances[term]
        size, old, new = len(self.places), self.held[row], self.places[row]
        for place in range(size):
            self.shift[place] = distances[new, place] - (old != OPEN) * distances[old, place]
        for other in range(size):
            flow = flows[row, other] - (pivot != OPEN) * flows[pivot, other]
            if flow:
                for place in range(size):
                    self.held_fields[other, place] += flow * self.shift[place]

    def undo(self) -> None:
        for row in self.part.members[: self.part.size[0]]:
            self.places[row] = self.held[row]
        self.costs[0] = self.costs[1]
        self.part.exclude_all()

    def outcome(self) -> float:
        return float(self.costs[0])

    def record(self, moves: IntArray) -> int:
        size = len(self.places)
        for row in range(size):
            moves[row] = row * size + self.places[row]
        return size


@inlined
def _centred_sums(table: FloatArray, rows: IntArray, columns: IntArray, sums: FloatArray) -> None:
    """For each of the rows, its sum over the columns less the mean such sum."""
    whole = 0.0
    for row in rows:
        total = 0.0
        for column in columns:
            total += table[row, column]
        sums[row] = total
        whole += total
    for row in rows:
        sums[row] -= whole / len(rows)


def set_up(qap: Qap) -> Setup:
    size, everyone = qap.size, np.arange(qap.size)
    alone = np.outer(qap.flows.diagonal(), qap.distances.diagonal())
    flows, distances = _terms(qap)
    unit, hot, cold = _scales(flows, distances, alone)
    work = 1700 + len(flows) * (4 * size + 0.14 * size**2)
    run_work = (1 + len(flows)) * size**3 + 300 * size

    def board(_: IntArray) -> Grid:
        return Grid(
            flows=flows,
            distances=distances,
            unit=unit,
            whole_chance=_WHOLE_SHARE * work / run_work,
            places=np.full(size, OPEN),
            held=np.full(size, OPEN),
            held_fields=alone.copy(),
            fields=alone.copy(),
            costs=np.zeros(2),
            rows=Pool.of(size, everyone),
            columns=Pool.of(size, everyone),
            part=Pool.of(size, everyone),
            flow_sums=np.zeros((len(flows), size)),
            distance_sums=np.zeros((len(flows), size)),
            column_sums=np.zeros(size),
            shift=np.zeros(size),
        )

    busiest = int(np.argmax(np.abs(flows).sum(axis=(0, 2))))
    return Setup(
        board=board,
        width=size,
        steps=size,
        starts=busiest * size + everyone,
        work=run_work,
        annealing=Annealing(1000 * size**2, work, hot, cold, coolings=2 + 600 // (size + 10)),
        spread=lambda temperature: temperature / unit,
    )


def _scales(flows: FloatArray, distances: FloatArray, alone: FloatArray) -> tuple[float, ...]:
    """The spread of a typical row's fields, and the first and last temperatures."""
    size = len(alone)
    # The squares of products may overflow, and hypot takes none.
    terms = flows.std(axis=2).T * distances.std(axis=(1, 2))
    spreads = math.sqrt(size) * np.hypot.reduce(terms, axis=1)
    spreads = spreads[spreads > 0]
    if not len(spreads):
        unit = float(np.ptp(alone)) / 3 or 1.0
        return unit, unit, 0.01 * unit
    unit = math.hypot(*spreads) / math.sqrt(len(spreads))
    # Clusters move as one only above the temperature at which the strongest pattern melts.
    melting = _strongest_pattern(flows[0]) * _strongest_pattern(distances[0]) / (size * unit)
    return unit, max(0.9, round(3 * melting, 1)) * unit, 0.04 * float(np.median(spreads))


def _strongest_pattern(table: FloatArray) -> float:
    """The largest singular value, once the means of the rows and columns are taken out."""
    centred = table - table.mean(axis=0)
    return float(np.linalg.norm(centred - centred.mean(axis=1, keepdims=True), 2))


def _terms(qap: Qap) -> tuple[FloatArray, FloatArray]:
    """Both directions of each pair, with no diagonals."""
    flows, distances = (table - np.diag(table.diagonal()) for table in (qap.flows, qap.distances))
    if np.array_equal(distances, distances.T):
        terms = [flows + flows.T], [distances]
    elif np.array_equal(flows, flows.T):
        terms = [flows], [distances + distances.T]
    else:
        terms = [flows, flows.T], [distances, distances.T]
    return np.array(terms[0], order="C"), np.array(terms[1], order="C")
