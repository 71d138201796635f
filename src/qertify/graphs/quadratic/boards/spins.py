"""A QUBO, as spins. An open spin is 0, so it counts as half a bit in its neighbours' fields.

While a part is open only its own fields follow the moves. The rest hear of a change that is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.annealing import Annealing, Random, below
from qertify.graphs.discrete.instances import Qubo
from qertify.graphs.quadratic.board import OPEN, WINDOW, Links, Pool, Setup, part_size
from qertify.graphs.quadratic.contest import Contest, Weights
from qertify.graphs.quadratic.methods import compiled

RULE = Weights(forgotten=-1.0)
"""Fix the variable with the strongest field."""
_PART, _LOOKS, _FIRST_LOOKS = (2, 16), 8, 2


@compiled
class Spins(NamedTuple):
    """A row is a variable, and a column its bit."""

    links: Links
    unit: float
    """The size of a typical field."""
    spins: FloatArray
    held: FloatArray
    """For the members of ``part``, the spin that was forgotten."""
    fields: FloatArray
    doubts: FloatArray
    """The sum of the squared couplings to open spins."""
    energy: FloatArray
    opened: Pool
    part: Pool
    inner: FloatArray
    """The couplings within the part, by places in it."""

    def offer(self, contest: Contest) -> None:
        count = self.opened.size[0]
        for variable in self.opened.members[max(0, count - WINDOW) : count]:
            field = self.fields[variable] / self.unit
            doubt = math.sqrt(abs(self.doubts[variable])) / self.unit
            sureness = field / (abs(field) + doubt + 0.1)
            for bit in range(2):
                spin = 2.0 * bit - 1
                features = -spin * sureness, doubt, -spin * field * doubt
                contest.enter(variable, bit, -spin * field, features, spin == self.held[variable])

    def coupling(self, row: int, column: int, other_row: int, other_column: int) -> float:
        if row == other_row:
            return 0.0
        if self.part.size[0]:
            weight = self.inner[self.part.places[row], self.part.places[other_row]]
        else:
            weight = self.links.between(row, other_row)
        return float(max(0.0, weight if column == other_column else -weight) / self.unit)

    def take(self, row: int, column: int) -> None:
        self.opened.exclude(row)
        self.turn(row, 2.0 * column - 1)

    def turn(self, variable: int, spin: float) -> None:
        links, before = self.links, self.spins[variable]
        change, opening = spin - before, before * before - spin * spin
        self.spins[variable] = spin
        self.energy[0] += change * self.fields[variable]
        if self.part.size[0]:
            for place in range(self.part.size[0]):
                weight = self.inner[self.part.places[variable], place]
                self.fields[self.part.members[place]] += change * weight
                self.doubts[self.part.members[place]] += opening * weight * weight
        else:
            for arc in range(links.offsets[variable], links.offsets[variable + 1]):
                weight, neighbour = links.weights[arc], links.targets[arc]
                self.fields[neighbour] += change * weight
                self.doubts[neighbour] += opening * weight * weight

    def forget(self, random: Random, temperature: float) -> float:
        """A connected part, grown towards spins that would gladly turn with a member."""
        before, part = self.cost(), self.part
        for _ in range(part_size(random, _PART)):
            variable, place = self.weak_neighbour(random), part.size[0]
            if variable != OPEN:
                for other in range(place):
                    weight = self.links.between(part.members[other], variable)
                    self.inner[place, other] = self.inner[other, place] = weight
                part.include(variable)
        for variable in part.members[: part.size[0]]:
            self.held[variable] = self.spins[variable]
            self.turn(variable, 0.0)
            self.opened.include(variable)
        return before

    def weak_neighbour(self, random: Random) -> int:
        """Of a few beside a member of the part, or from anywhere if that has none."""
        links, first, degree, source = self.links, 0, 0, 0
        if self.part.size[0]:
            source = self.part.members[below(random, self.part.size[0])]
            first = int(links.offsets[source])
            degree = int(links.offsets[source + 1]) - first
        weakest, least = OPEN, math.inf
        for _ in range(_LOOKS if degree else _FIRST_LOOKS):
            variable, support = below(random, degree or len(self.spins)), 0.0
            if degree:
                support = 2 * links.weights[first + variable] * self.spins[source]
                variable = int(links.targets[first + variable])
            hold = self.spins[variable] * (support - self.fields[variable])
            if hold < least and not self.part.holds(variable):
                weakest, least = variable, hold
        return weakest

    def cost(self) -> float:
        return float(self.energy[0])

    def keep(self) -> None:
        count = self.part.size[0]
        self.undo()
        for variable in self.part.members[:count]:
            if self.held[variable] != self.spins[variable]:
                self.turn(variable, self.held[variable])

    def undo(self) -> None:
        """Leaves the spins that were built in ``held``."""
        for variable in self.part.members[: self.part.size[0]]:
            built = self.spins[variable]
            if built != self.held[variable]:
                self.turn(variable, self.held[variable])
                self.held[variable] = built
        self.part.exclude_all()

    def outcome(self) -> float:
        return float(self.energy[0])

    def record(self, moves: IntArray) -> int:
        for variable in range(len(self.spins)):
            moves[variable] = 2 * variable + (self.spins[variable] > 0)
        return len(self.spins)


def _finest_scale(links: Links, fields: FloatArray, unit: float) -> float:
    """Where penalties make most of a field, the costs that matter are far smaller than ``unit``."""
    scales = [unit, float(fields.std())]
    if len(links.weights):
        degree = len(links.weights) / len(fields)
        scales.append(6 * float(np.quantile(np.abs(links.weights), 0.1)) * math.sqrt(degree))
    return max(0.01 * unit, min(scale for scale in scales if scale > 1e-9 * unit))


def set_up(qubo: Qubo) -> Setup:
    size, links = qubo.size, Links.of(qubo.graph, 0.25)
    sources = qubo.graph.sources
    fields = qubo.slopes / 2
    doubts = np.bincount(sources, links.weights**2, size).astype(np.float64)
    energy = qubo.offset + qubo.linear.sum() / 2 + qubo.graph.weights.sum() / 4
    unit = math.sqrt(doubts.mean()) or float(np.abs(fields).mean()) or 1.0
    order = np.argsort(fields**2 + doubts, kind="stable")

    def board(_: IntArray) -> Spins:
        return Spins(
            links=links,
            unit=unit,
            spins=np.zeros(size),
            held=np.zeros(size),
            fields=fields.copy(),
            doubts=doubts.copy(),
            energy=np.array([energy], np.float64),
            opened=Pool.of(size, order),
            part=Pool.of(size),
            inner=np.zeros((_PART[1], _PART[1])),
        )

    degree = len(sources) / size
    return Setup(
        board=board,
        width=2,
        steps=size,
        starts=(2 * order[::-1, None] + np.arange(2)).ravel(),
        work=size * (300 + 6 * min(size, WINDOW) + degree),
        annealing=Annealing(
            rebuilds=max(1000, 10 * size) * min(size, 200),
            work=2500 + 5 * min(degree, 300) + degree,
            hot=1.3 * unit,
            cold=0.08 * _finest_scale(links, fields, unit),
            coolings=3,
        ),
        spread=lambda temperature: 1.5 * temperature / unit,
    )
