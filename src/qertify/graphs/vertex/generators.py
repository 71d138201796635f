"""Random graphs to train and test on.

Each draws its own density, so that a policy meets sparse and dense ones.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qertify.base.arrays import IntArray
from qertify.graphs.vertex.graph import Graph, check_graph_size

LEAST_DEGREE, MOST_DEGREE = 3, 24
LIGHTEST, HEAVIEST = 0.1, 2.0


def erdos_renyi(size: int, rng: np.random.Generator) -> Graph:
    """Edges drawn uniformly from all pairs."""
    return Graph.from_edges(range(size), _random_pairs(size, rng))


def signed(size: int, rng: np.random.Generator) -> Graph:
    """Random edges that weigh +1 or -1: a spin glass."""
    pairs = _random_pairs(size, rng)
    return Graph.from_edges(range(size), pairs, rng.choice([-1.0, 1.0], len(pairs)))


def weighted(size: int, rng: np.random.Generator) -> Graph:
    """Random edges with weights from U[0.1, 2]."""
    pairs = _random_pairs(size, rng)
    weights = rng.uniform(LIGHTEST, HEAVIEST, len(pairs))
    return Graph.from_edges(range(size), pairs, weights)


def dense(size: int, rng: np.random.Generator) -> Graph:
    """From a third of all pairs to all, with weights from U[0, 1] or from U[-1, 1]."""
    pairs = _dense_pairs(size, rng, least=1 / 3)
    weights = rng.uniform(rng.choice([-1.0, 0.0]), 1.0, len(pairs))
    return Graph.from_edges(range(size), pairs, weights)


def hub(size: int, rng: np.random.Generator) -> Graph:
    """A random QUBO as a cut: one vertex is joined to all, by weights far above the others'."""
    pairs = _dense_pairs(size - 1, rng, least=0.1)
    weights = rng.uniform(-1.0, 1.0, len(pairs))
    sums = np.bincount(pairs.ravel(), weights.repeat(2), size - 1)
    linear = rng.uniform(-2.0, 2.0, size - 1) - sums
    spokes = np.column_stack([np.arange(size - 1), np.full(size - 1, size - 1)])
    edges = rng.permutation(size)[np.concatenate([pairs, spokes])]
    return Graph.from_edges(range(size), edges, np.append(weights, linear))


def vertex_weighted(size: int, rng: np.random.Generator) -> Graph:
    """Random edges, between vertices with weights from U[0.1, 2]."""
    graph = erdos_renyi(size, rng)
    weights = rng.uniform(LIGHTEST, HEAVIEST, size)
    return replace(graph, vertex_weights=weights)


def lattice(size: int, rng: np.random.Generator) -> Graph:
    """A square lattice wound round a torus, with weights of +1 or -1."""
    vertices = np.arange(size)
    onward = np.concatenate([vertices + 1, vertices + math.isqrt(size)]) % size
    pairs = _distinct(np.tile(vertices, 2), onward, size)
    return Graph.from_edges(range(size), pairs, rng.choice([-1.0, 1.0], len(pairs)))


def scale_free(size: int, rng: np.random.Generator) -> Graph:
    """A few hubs and many small vertices: ends are drawn with power-law chances (Chung and Lu)."""
    chances = rng.permutation(np.arange(1, size + 1) ** -0.6)
    first, second = rng.choice(size, (2, _edge_count(size, rng)), p=chances / chances.sum())
    return Graph.from_edges(range(size), _distinct(first, second, size))


def geometric(size: int, rng: np.random.Generator) -> Graph:
    """The closest pairs among random points in a square, which form many triangles."""
    from scipy.spatial import KDTree

    points, count = rng.random((2, size)).T, _edge_count(size, rng)
    tree, reach = KDTree(points), math.sqrt(count) / size
    while len(near := tree.query_pairs(reach, output_type="ndarray")) < count:
        reach *= 2
    lengths = np.hypot(*(points[near[:, 0]] - points[near[:, 1]]).T)
    pairs = near[np.argsort(lengths)[:count]]
    return Graph.from_edges(range(size), pairs)


GENERATORS: dict[str, Callable[[int, np.random.Generator], Graph]] = {
    "random": erdos_renyi,
    "scale-free": scale_free,
    "geometric": geometric,
    "lattice": lattice,
    "signed": signed,
    "weighted": weighted,
    "dense": dense,
    "hub": hub,
    "vertex-weighted": vertex_weighted,
}


def _edge_count(size: int, rng: np.random.Generator) -> int:
    """For a mean degree that is log-uniform from 3 to 24, and at most half of all pairs."""
    most = min(MOST_DEGREE, size / 2)
    least = min(LEAST_DEGREE, most)
    return round(size / 2 * least * math.pow(most / least, rng.random()))


def _random_pairs(size: int, rng: np.random.Generator) -> IntArray:
    return _some_pairs(size, _edge_count(size, rng), rng)


def _some_pairs(size: int, count: int, rng: np.random.Generator) -> IntArray:
    ranks = rng.choice(math.comb(size, 2), count, replace=False)
    larger = ((1 + np.sqrt(1 + 8 * ranks)) / 2).astype(np.int64)
    return np.column_stack([ranks - larger * (larger - 1) // 2, larger])


def _dense_pairs(size: int, rng: np.random.Generator, least: float) -> IntArray:
    count = math.ceil(rng.uniform(least, 1.0) * math.comb(size, 2))
    check_graph_size(size, count)
    return _some_pairs(size, count, rng)


def _distinct(first: IntArray, second: IntArray, size: int) -> IntArray:
    keys = np.minimum(first, second) * size + np.maximum(first, second)
    return np.column_stack(np.divmod(np.unique(keys[first != second]), size))
