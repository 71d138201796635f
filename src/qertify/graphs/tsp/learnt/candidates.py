"""Each city's candidate edges, and how often the Held-Karp relaxation of the tour uses each.

Tables are (cities, CANDIDATES). A city with too few others fills its row with itself.
"""

from typing import NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import inlined, kernel
from qertify.graphs.tsp.distances import distance, fill_distances
from qertify.graphs.tsp.heuristics import fill_smallest

CANDIDATES = 10
NEAREST = 6
ROUNDS = 100


class Candidates(NamedTuple):
    cities: IntArray
    lengths: FloatArray
    remoteness: FloatArray
    """Each city's mean distance to all cities."""


class Relaxation(NamedTuple):
    usage: FloatArray
    """The share of the 1-trees, later ones counting more, that hold each candidate edge."""
    penalties: FloatArray


@kernel
def find_candidates(geometry: FloatArray, metric: int) -> Candidates:
    """A city's six nearest, then the four whose link would lengthen the spanning tree least.

    The four, Helsgaun's alpha-nearest, are what joins one cluster to the next.
    """
    size = len(geometry)
    order, parents, links = _spanning_tree(geometry, metric)
    cities, remoteness = np.empty((size, CANDIDATES), np.int64), np.empty(size)
    row, keys, on_path = np.empty(size), np.empty(size), np.full(size, -1)
    for city in range(size):
        fill_distances(geometry, metric, city, row)
        remoteness[city] = row.mean()
        _fill_longest_links(city, order, parents, links, on_path, keys)
        for other in range(size):
            # Under 1, so that the shorter edge wins a tie.
            keys[other] = row[other] - 0.999 * keys[other]
        chosen = cities[city]
        chosen[:] = city
        row[city] = keys[city] = np.inf
        fill_smallest(row, chosen[:NEAREST])
        for other in chosen[:NEAREST]:
            keys[other] = np.inf
        fill_smallest(keys, chosen[NEAREST:])
    return Candidates(cities, candidate_lengths(geometry, metric, cities), remoteness)


@kernel
def candidate_lengths(geometry: FloatArray, metric: int, candidates: IntArray) -> FloatArray:
    lengths = np.empty(candidates.shape)
    for city in range(len(candidates)):
        for slot in range(candidates.shape[1]):
            lengths[city, slot] = distance(geometry, metric, city, candidates[city, slot])
    return lengths


@inlined
def _spanning_tree(geometry: FloatArray, metric: int) -> tuple[IntArray, IntArray, FloatArray]:
    """Prim's tree: the cities as they join, and each one's parent and distance to it."""
    size = len(geometry)
    order, parents = np.arange(size), np.zeros(size, np.int64)
    links, row = np.full(size, np.inf), np.empty(size)
    for joined in range(1, size):
        newest, pick, shortest = order[joined - 1], joined, np.inf
        fill_distances(geometry, metric, newest, row)
        for at in range(joined, size):
            city = order[at]
            if row[city] < links[city]:
                links[city], parents[city] = row[city], newest
            if links[city] < shortest:
                pick, shortest = at, links[city]
        order[joined], order[pick] = order[pick], order[joined]
    return order, parents, links


@inlined
def _fill_longest_links(
    city: int,
    order: IntArray,
    parents: IntArray,
    links: FloatArray,
    on_path: IntArray,
    longest: FloatArray,
) -> None:
    """The longest edge on the tree's path from ``city`` to each: up to the root, then down."""
    longest[city], on_path[city], at = 0.0, city, city
    while at != order[0]:
        longest[parents[at]] = max(longest[at], links[at])
        at = parents[at]
        on_path[at] = city
    for other in order:
        if on_path[other] != city:
            longest[other] = max(longest[parents[other]], links[other])


@kernel
def relax(candidates: IntArray, lengths: FloatArray) -> Relaxation:
    """Average the candidates' shortest 1-trees, as penalties push each city towards two edges."""
    size = len(candidates)
    ends, edge_lengths, edge_of_slot = _undirected(candidates, lengths)
    penalties, heading = np.zeros(size), np.zeros(size)
    excess, strides = np.empty(size), np.empty(size)
    for city in range(size):
        strides[city] = lengths[city].mean()
    costs, counts = np.empty(len(ends)), np.zeros(len(ends) + 1)
    for round_ in range(ROUNDS):
        for edge in range(len(ends)):
            costs[edge] = edge_lengths[edge] + (penalties[ends[edge, 0]] + penalties[ends[edge, 1]])
        excess[:] = -2.0
        for edge in one_tree(size, ends, costs):
            excess[ends[edge, 0]] += 1.0
            excess[ends[edge, 1]] += 1.0
            counts[edge] += 3 * (round_ + 0.5) ** 2 / ROUNDS**3
        shrinking = 0.005 + 0.25 * (1 - round_ / ROUNDS) ** 2
        for city in range(size):
            heading[city] = 0.7 * excess[city] + 0.3 * heading[city]
            penalties[city] += shrinking * strides[city] * heading[city]
    usage = np.empty((size, CANDIDATES))
    for city in range(size):
        for slot in range(CANDIDATES):
            usage[city, slot] = counts[edge_of_slot[city, slot]]
    return Relaxation(usage, penalties)


@inlined
def _undirected(candidates: IntArray, lengths: FloatArray) -> tuple[IntArray, FloatArray, IntArray]:
    """Each candidate edge once: its ends and length, and each slot's edge (-1 for a filler)."""
    ends, edge_lengths = np.empty((candidates.size, 2), np.int64), np.empty(candidates.size)
    edge_of_slot, count = np.full(candidates.shape, -1), 0
    for city in range(len(candidates)):
        for slot in range(CANDIDATES):
            other = candidates[city, slot]
            for back in range(CANDIDATES):
                if other < city and candidates[other, back] == city:
                    edge_of_slot[city, slot] = edge_of_slot[other, back]
            if other != city and edge_of_slot[city, slot] < 0:
                ends[count, 0], ends[count, 1] = city, other
                edge_lengths[count] = lengths[city, slot]
                edge_of_slot[city, slot] = count
                count += 1
    return ends[:count], edge_lengths[:count], edge_of_slot


@inlined
def one_tree(size: int, ends: IntArray, costs: FloatArray) -> IntArray:
    """The cheapest spanning forest, plus the second edge of the leaf for which that costs most."""
    tree = np.empty(size, np.int64)
    count = _fill_spanning_forest(ends, costs, tree)
    degrees, is_used = np.zeros(size, np.int64), np.zeros(len(ends), np.bool_)
    for edge in tree[:count]:
        degrees[ends[edge, 0]] += 1
        degrees[ends[edge, 1]] += 1
        is_used[edge] = True
    second, prices = np.full(size, -1), np.full(size, np.inf)
    for edge in range(len(ends)):
        for side in range(2):
            city = ends[edge, side]
            if costs[edge] < prices[city] and not is_used[edge]:
                second[city], prices[city] = edge, costs[edge]
    dearest = -np.inf
    for city in range(size):
        if degrees[city] == 1 and second[city] >= 0 and prices[city] > dearest:
            tree[count], dearest = second[city], prices[city]
    return tree[: count + (dearest > -np.inf)]


@inlined
def _fill_spanning_forest(ends: IntArray, costs: FloatArray, tree: IntArray) -> int:
    """Boruvka's method: every part takes its cheapest outgoing edge, until none has one.

    Returns the edge count.
    """
    size, count = len(tree), 0
    parts, cheapest, prices = np.arange(size), np.empty(size, np.int64), np.empty(size)
    outgoing, remaining = np.arange(len(ends)), len(ends)
    while remaining:
        prices[:] = np.inf
        for edge in outgoing[:remaining]:
            for side in range(2):
                part = parts[ends[edge, side]]
                is_cheaper = costs[edge] < prices[part]
                cheapest[part] = edge if is_cheaper else cheapest[part]
                prices[part] = min(costs[edge], prices[part])
        for part in range(size):
            if prices[part] < np.inf:
                first = _root(parts, ends[cheapest[part], 0])
                second = _root(parts, ends[cheapest[part], 1])
                if first != second:
                    parts[first], tree[count] = second, cheapest[part]
                    count += 1
        for city in range(size):
            parts[city] = _root(parts, city)
        kept = 0
        for edge in outgoing[:remaining]:
            outgoing[kept] = edge
            kept += parts[ends[edge, 0]] != parts[ends[edge, 1]]
        remaining = kept
    return count


@inlined
def _root(parts: IntArray, city: int) -> int:
    while parts[city] != city:
        parts[city] = parts[parts[city]]
        city = parts[city]
    return city
