"""Classical tours to compare a circuit with. None of them is optimal in general."""

from itertools import combinations

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import inlined, kernel
from qertify.graphs.policy import greedy_moves
from qertify.graphs.tsp.distances import distance, fill_distances
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.walkers import fixed_score_walker

TWO_OPT_NEIGHBOURS = 20


def nearest_neighbour(cities: Cities) -> IntArray:
    """From city 0, always go to the closest unvisited city."""
    walker = fixed_score_walker(cities, lambda current: -cities.rows(current), pair_work=5.0)
    return greedy_moves(walker)


def farthest_insertion(cities: Cities) -> IntArray:
    """Grow a tour by inserting the city farthest from it where that costs least."""
    return _farthest_insertion(cities.geometry, cities.metric)


def christofides(cities: Cities) -> IntArray:
    """NetworkX's Christofides tour.

    It is within 1.5 of the optimum only if the distances form a metric.
    """
    import networkx as nx

    lengths = cities.matrix().tolist()
    graph: nx.Graph[int] = nx.Graph()
    graph.add_weighted_edges_from(
        (u, v, lengths[u][v]) for u, v in combinations(range(cities.size), 2)
    )
    return np.array(nx.approximation.christofides(graph)[:-1], dtype=np.int64)


def two_opt(cities: Cities, tour: IntArray) -> IntArray:
    """Reverse stretches of ``tour`` while that shortens it, linking cities to their 20 nearest."""
    order = np.array(tour, dtype=np.int64)
    cities.tour_length(order)  # the kernel trusts its indices
    count = min(TWO_OPT_NEIGHBOURS, cities.size - 1)
    neighbours = nearest_cities(cities.geometry, cities.metric, count)
    _two_opt(cities.geometry, cities.metric, neighbours, order)
    return np.roll(order, -int(np.argmax(order == tour[0])))


@kernel
def _farthest_insertion(geometry: FloatArray, metric: int) -> IntArray:
    size = len(geometry)
    tour = np.zeros(size, dtype=np.int64)
    onward = np.zeros(size)  # the length of the edge that leaves each place in the tour
    row, gap = np.empty(size), np.empty(size)  # gap: the distance to the tour, or -1 once in it
    fill_distances(geometry, metric, tour[0], gap)
    gap[0] = -1.0
    for count in range(1, size):
        city = 0
        for other in range(size):
            if gap[other] > gap[city]:
                city = other
        fill_distances(geometry, metric, city, row)
        tour[count] = tour[0]
        place, cheapest = 0, np.inf
        for at in range(count):
            detour = row[tour[at]] + row[tour[at + 1]] - onward[at]
            if detour < cheapest:
                place, cheapest = at, detour
        onward_from_city = row[tour[place + 1]]
        for at in range(count, place + 1, -1):
            tour[at], onward[at] = tour[at - 1], onward[at - 1]
        tour[place + 1], onward[place + 1], onward[place] = city, onward_from_city, row[tour[place]]
        for other in range(size):
            gap[other] = min(gap[other], row[other])
        gap[city] = -1.0
    return tour


@kernel
def nearest_cities(geometry: FloatArray, metric: int, count: int) -> IntArray:
    """Each city's ``count`` nearest others, closest first."""
    size = len(geometry)
    neighbours = np.empty((size, count), dtype=np.int64)
    row = np.empty(size)
    for city in range(size):
        fill_distances(geometry, metric, city, row)
        row[city] = np.inf
        fill_smallest(row, neighbours[city])
    return neighbours


@inlined
def fill_smallest(keys: FloatArray, chosen: IntArray) -> None:
    """Write the places of the smallest finite keys, in order. What is left over stays as it is."""
    kept = np.full(len(chosen), np.inf)
    for other in range(len(keys)):
        if keys[other] < kept[-1]:
            rank = len(chosen) - 1
            while rank > 0 and kept[rank - 1] > keys[other]:
                kept[rank], chosen[rank] = kept[rank - 1], chosen[rank - 1]
                rank -= 1
            kept[rank], chosen[rank] = keys[other], other


@inlined
def _reverse(tour: IntArray, place: IntArray, first: int, last: int) -> None:
    """Reverse the places ``first`` to ``last`` of a closed tour, or the rest if that is shorter."""
    size = len(tour)
    length = (last - first) % size + 1
    if 2 * length > size:
        first, last, length = last + 1, first - 1, size - length
    for offset in range(length // 2):
        left, right = (first + offset) % size, (last - offset) % size
        tour[left], tour[right] = tour[right], tour[left]
        place[tour[left]], place[tour[right]] = left, right


@kernel
def _two_opt(geometry: FloatArray, metric: int, neighbours: IntArray, tour: IntArray) -> None:
    size = len(tour)
    place = np.empty(size, dtype=np.int64)
    for at in range(size):
        place[tour[at]] = at
    improved = True
    while improved:
        improved = False
        for attempt in range(2 * size):
            # Swap the edges a-b and c-d for a-c and b-d. b and d both follow, or both precede, a
            # and c.
            a, direction = attempt // 2, 1 - 2 * (attempt % 2)
            b = tour[(place[a] + direction) % size]
            ab = distance(geometry, metric, a, b)
            for c in neighbours[a]:
                ac = distance(geometry, metric, a, c)
                if ac >= ab:
                    break
                d = tour[(place[c] + direction) % size]
                removed = ab + distance(geometry, metric, c, d)
                added = ac + distance(geometry, metric, b, d)
                if added < removed * (1 - 1e-12):
                    first, last = (b, c) if direction == 1 else (c, b)
                    _reverse(tour, place, place[first], place[last])
                    improved = True
                    break
