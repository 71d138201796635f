"""A colouring, on a grid of vertices by colours.

A first run opens a colour whenever a vertex has none left. From then on the palette is fixed at one
colour fewer than the best, a vertex with none left waits, and the cost is the weight that waits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.annealing import Annealing, Random, below
from qertify.graphs.discrete.instances import Colouring
from qertify.graphs.quadratic.board import OPEN, WINDOW, Links, Pool, Setup
from qertify.graphs.quadratic.contest import Contest, Weights, gumbel
from qertify.graphs.quadratic.methods import compiled

RULE = Weights(first=0.5, second=0.01, forgotten=-10.0)
"""DSATUR: the fewest colours left, then the highest degree. It takes the commonest colour."""
_TYPICAL_WEIGHT, _GROWTH, _MOST_GROWN = 1000, 30, 10**9
"""Weights are whole numbers that follow the degrees. Those that clash must add up to under 2^31."""
_HOT, _STUBBORN, _COLD = 2.5, 0.33, 0.24
"""Below the second temperature, a vertex grows heavier while it waits. That suits graphs with large
cliques, where steady weights suit random ones, and heat those with a planted colouring."""
_LOOKS, _PART_HEAT, _RETURN_COST = 3, 0.4, 300
_IN_USE, _IS_FIXED, _WAITING_WEIGHT = range(3)


@compiled
class Colours(NamedTuple):
    """A row is a vertex, and a column its colour."""

    links: Links
    palette: int
    degrees: FloatArray
    """As shares of the largest."""
    base_weights: IntArray
    most_growth: int
    weights: IntArray
    colours: IntArray
    held: IntArray
    """The colour that a vertex had when it was last in a part."""
    clashes: NDArray[np.int32]
    """(colours, vertices): the weight of the vertex's neighbours that have the colour."""
    saturations: IntArray
    """In the first run, how many colours each vertex's neighbours have. It sorts ``opened``."""
    level_ends: IntArray
    """For each saturation, the place in ``opened`` after the last vertex that has it."""
    class_sizes: IntArray
    tallies: IntArray
    opened: Pool
    waiting: Pool
    part: Pool

    def offer(self, contest: Contest) -> None:
        """The vertices with the most colours around them, which keeps DSATUR's exact cases."""
        count = self.opened.size[0]
        for vertex in self.opened.members[max(0, count - WINDOW) : count]:
            if self.saturations[vertex] == self.saturations[self.opened.members[count - 1]]:
                self.offer_vertex(contest, vertex)

    def offer_vertex(self, contest: Contest, vertex: int) -> None:
        in_use, degree, left = self.tallies[_IN_USE], self.degrees[vertex], 0
        for colour in range(in_use):
            left += self.clashes[colour, vertex] == 0
        if not left and not self.tallies[_IS_FIXED]:
            contest.enter(vertex, in_use, 0.0, (degree, 0.0, 1.0), False)
        for colour in range(in_use if left else 0):
            if not self.clashes[colour, vertex]:
                features = degree, self.class_sizes[colour] * in_use / len(self.colours), 1 / left
                contest.enter(vertex, colour, -float(left), features, colour == self.held[vertex])

    def coupling(self, row: int, column: int, other_row: int, other_column: int) -> float:
        is_clash = column == other_column and self.links.between(row, other_row) != 0
        return 1.0 if is_clash else 0.0

    def take(self, row: int, column: int) -> None:
        if not self.tallies[_IS_FIXED]:
            self.tallies[_IN_USE] = max(self.tallies[_IN_USE], column + 1)
            for other in self.links.targets[self.links.offsets[row] : self.links.offsets[row + 1]]:
                if self.colours[other] == OPEN and not self.clashes[column, other]:
                    self.saturate(int(other))
            while self.saturations[row] < len(self.level_ends):  # to the very end, and out
                self.saturate(row)
        self.opened.exclude(row)
        self.paint(row, column)

    def saturate(self, vertex: int) -> None:
        """Move an open vertex up one level."""
        level = self.saturations[vertex]
        self.level_ends[level] -= 1
        self.opened.exchange(vertex, self.opened.members[self.level_ends[level]])
        self.saturations[vertex] += 1

    def paint(self, vertex: int, colour: int) -> None:
        """Colour a waiting vertex, or with ``OPEN`` make one wait."""
        sign = -1 if colour == OPEN else 1
        changed = self.colours[vertex] if colour == OPEN else colour
        weight, clashes, links = sign * self.weights[vertex], self.clashes[changed], self.links
        for arc in range(links.offsets[vertex], links.offsets[vertex + 1]):
            clashes[links.targets[arc]] += weight
        self.colours[vertex] = colour
        self.class_sizes[changed] += sign
        self.tallies[_WAITING_WEIGHT] -= weight
        if colour == OPEN:
            self.waiting.include(vertex)
        else:
            self.waiting.exclude(vertex)

    def forget(self, random: Random, temperature: float) -> float:
        """A waiting vertex, and its neighbours of a colour that few of them have."""
        if not self.waiting.size[0]:
            self.drop_colour()
        if not self.waiting.size[0]:
            return 0.0
        vertex, colour = self.light_cell(random, _PART_HEAT * _TYPICAL_WEIGHT * temperature)
        is_stubborn = temperature < _STUBBORN
        if is_stubborn and self.weights[vertex] - self.base_weights[vertex] < self.most_growth:
            self.reweigh(vertex, self.weights[vertex] + _GROWTH)
        before, links = self.cost(), self.links
        self.reopen(vertex)
        for arc in range(links.offsets[vertex], links.offsets[vertex + 1]):
            other = int(links.targets[arc])
            if self.colours[other] == colour:
                self.reopen(other)
                self.paint(other, OPEN)
                if not is_stubborn:
                    self.reweigh(other, self.base_weights[other])
                if not self.clashes[colour, vertex]:
                    break
        return before

    def light_cell(self, random: Random, heat: float) -> tuple[int, int]:
        """Draw one of a few waiting vertices and a colour, favouring little weight in the way."""
        vertex, chosen, least = 0, 0, math.inf
        for _ in range(_LOOKS):
            one = self.waiting.members[below(random, self.waiting.size[0])]
            for colour in range(self.tallies[_IN_USE]):
                rise = float(self.clashes[colour, one] - self.weights[one])
                if rise < least + 6 * heat:
                    rise += _RETURN_COST * (colour == self.held[one]) - heat * gumbel(random)
                    if rise < least:
                        vertex, chosen, least = one, colour, rise
        return vertex, chosen

    def reweigh(self, vertex: int, weight: int) -> None:
        """Only a waiting vertex, which is in no clashes."""
        self.tallies[_WAITING_WEIGHT] += weight - self.weights[vertex]
        self.weights[vertex] = weight

    def reopen(self, vertex: int) -> None:
        self.held[vertex], self.saturations[vertex] = self.colours[vertex], 0
        self.opened.include(vertex)
        self.part.include(vertex)

    def drop_colour(self) -> None:
        """Make the smallest class wait, and give its number to the last."""
        last, smallest = self.tallies[_IN_USE] - 1, 0
        self.tallies[_IS_FIXED] = True
        if last < 2:
            return
        for colour in range(last + 1):
            if self.class_sizes[colour] < self.class_sizes[smallest]:
                smallest = colour
        for vertex in range(len(self.colours)):
            if self.colours[vertex] == smallest:
                self.paint(vertex, OPEN)
        for vertex in range(len(self.colours)):
            self.clashes[smallest, vertex] = self.clashes[last, vertex]
            if self.colours[vertex] == last:
                self.colours[vertex] = smallest
        self.class_sizes[smallest] = self.class_sizes[last]
        self.tallies[_IN_USE] = last

    def cost(self) -> float:
        return float(self.tallies[_WAITING_WEIGHT] / _TYPICAL_WEIGHT)

    def keep(self) -> None:
        self.opened.exclude_all()
        self.part.exclude_all()

    def undo(self) -> None:
        for vertex in self.part.members[: self.part.size[0]]:
            for colour in OPEN, self.held[vertex]:
                if self.colours[vertex] != colour and self.colours[vertex] != self.held[vertex]:
                    self.paint(vertex, colour)
        self.keep()

    def outcome(self) -> float:
        if self.waiting.size[0]:
            return math.inf
        used = 0
        for colour in range(self.tallies[_IN_USE]):
            used += self.class_sizes[colour] > 0
        return float(used)

    def record(self, moves: IntArray) -> int:
        count, used = 0, 0
        for colour in range(self.tallies[_IN_USE]):
            for vertex in range(len(self.colours)):
                if self.colours[vertex] == colour:
                    moves[count] = vertex * self.palette + used
                    count += 1
            used += self.class_sizes[colour] > 0
        return count


def set_up(colouring: Colouring) -> Setup:
    size, palette, links = colouring.size, colouring.palette, Links.of(colouring.graph)
    links = links._replace(weights=np.ones(len(links.targets)))
    degrees = colouring.graph.degrees
    order = np.argsort(degrees, kind="stable")
    # Only a vertex with c neighbours can be forced to open colour c.
    most_forced = int((degrees[order[::-1]] + np.arange(size)).min()) + 1
    weights = 1 + (_TYPICAL_WEIGHT * degrees / (degrees.mean() or 1.0)).astype(np.int64)

    def board(given: IntArray) -> Colours:
        colours = most_forced + int((given[given >= 0] % palette).max(initial=0)) + 1
        return Colours(
            links=links,
            palette=palette,
            degrees=degrees / (degrees.max() or 1),
            base_weights=weights,
            most_growth=_MOST_GROWN // palette - _GROWTH,
            weights=weights.copy(),
            colours=np.full(size, OPEN),
            held=np.full(size, OPEN),
            clashes=np.zeros((colours, size), np.int32),
            saturations=np.zeros(size, np.int64),
            level_ends=np.full(colours + 1, size),
            class_sizes=np.zeros(colours, np.int64),
            tallies=np.array([0, 0, weights.sum()]),
            opened=Pool.of(size, order),
            waiting=Pool.of(size, order),
            part=Pool.of(size),
        )

    degree = degrees.mean()
    return Setup(
        board=board,
        width=palette,
        steps=size,
        starts=order[::-1] * palette,
        work=size * (300 + min(size, WINDOW) * (10 + degree / 5)),
        annealing=Annealing(100 * size**2, 450 + 3.2 * degree, _HOT, _COLD, coolings=3),
        spread=lambda _: 1.0,
    )
