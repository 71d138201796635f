"""A symmetric travelling salesman instance."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import BoolArray, FloatArray, IntArray, as_floats
from qertify.errors import InputError, TooLargeError
from qertify.graphs.tsp import distances

if TYPE_CHECKING:
    import networkx as nx

MAX_CITIES = 100_000
MAX_MATRIX_CITIES = 10_000
# Squares and sums of values below this stay finite.
LARGEST_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Cities:
    """Cities and the distances between them. Build them with a ``from_`` method, which checks.

    Attributes:
        geometry: one row per city, its coordinates or its distances (see ``distances``).
        metric: one of the constants in ``distances``.
        labels: the user's name for each city.
        given_unit: the length that counts as 1 in a circuit's angles; by default it is taken from
            the cities.
        display: (cities, 2) positions for drawing, where they differ from ``geometry``.
        summary: one line on what was read.
        notes: what the user should know about the reading.
    """

    geometry: FloatArray = field(repr=False)
    metric: int
    labels: Sequence[Hashable] = field(repr=False)
    name: str = "cities"
    given_unit: float | None = None
    display: FloatArray | None = field(default=None, repr=False)
    summary: str = field(default="", repr=False)
    notes: tuple[str, ...] = ()

    @classmethod
    def from_coordinates(
        cls,
        points: ArrayLike,
        labels: Sequence[Hashable] | None = None,
        *,
        metric: int = distances.EUCLIDEAN,
        name: str = "cities",
        unit: float | None = None,
    ) -> Cities:
        """Cities at ``points``, of shape (cities, 2) or (cities, 3)."""
        geometry = _numbers(points, "coordinates")
        if geometry.ndim != 2 or geometry.shape[1] not in (2, 3):
            raise InputError(
                f"Coordinates need shape (cities, 2) or (cities, 3); got {geometry.shape}."
            )
        labels = _checked_labels(labels, len(geometry), MAX_CITIES)
        if len(bad := np.flatnonzero(~(np.abs(geometry) <= LARGEST_VALUE).all(axis=1))):
            raise InputError(
                f"City {labels[bad[0]]!r} is at {geometry[bad[0]].tolist()}; give finite"
                " coordinates."
            )
        return cls(geometry, metric, labels, name, unit)

    @classmethod
    def from_latitude_longitude(
        cls, degrees: ArrayLike, labels: Sequence[Hashable] | None = None, *, name: str = "cities"
    ) -> Cities:
        """Places at ``degrees``, rows of (latitude, longitude).

        Distances are great-circle kilometres.
        """
        flat = cls.from_coordinates(degrees, labels)
        if flat.geometry.shape[1] != 2:
            raise InputError(
                f"Give one (latitude, longitude) pair per place; got shape {flat.geometry.shape}."
            )
        if len(bad := np.flatnonzero((np.abs(flat.geometry) > [90, 360]).any(axis=1))):
            latitude, longitude = flat.geometry[bad[0]]
            raise InputError(
                f"Place {flat.labels[bad[0]]!r} has latitude {latitude:g} and longitude"
                f" {longitude:g}. Give degrees, within 90 and 360 of zero, and check that the two"
                " are not swapped."
            )
        points = on_unit_sphere(np.radians(flat.geometry))
        return cls(
            points, distances.GREAT_CIRCLE, flat.labels, name, display=flat.geometry[:, ::-1]
        )

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike,
        labels: Sequence[Hashable] | None = None,
        *,
        name: str = "cities",
        unit: float | None = None,
    ) -> Cities:
        """Cities from a symmetric matrix of distances. The diagonal is ignored."""
        geometry = _numbers(matrix, "distances")
        if geometry.ndim != 2 or geometry.shape[0] != geometry.shape[1]:
            raise InputError(f"A distance matrix must be square; got shape {geometry.shape}.")
        labels = _checked_labels(labels, len(geometry), MAX_MATRIX_CITIES)
        np.fill_diagonal(geometry, 0.0)
        if len(bad := np.argwhere(~((geometry >= 0) & (geometry <= LARGEST_VALUE)))):
            i, j = bad[0]
            raise InputError(
                f"The distance from {labels[i]!r} to {labels[j]!r} is {geometry[i, j]:g}. "
                "Distances must be finite and not negative."
            )
        if len(bad := np.argwhere(np.abs(geometry - geometry.T) > 1e-9 * geometry)):
            i, j = bad[0]
            raise InputError(
                f"The distance from {labels[i]!r} to {labels[j]!r} is {geometry[i, j]:.12g}, but"
                f" {geometry[j, i]:.12g} the other way. Asymmetric instances are not supported;"
                " give one distance per pair."
            )
        return cls(
            np.minimum(geometry, geometry.T, order="C"), distances.MATRIX, labels, name, unit
        )

    @classmethod
    def from_graph(cls, graph: nx.Graph[Any]) -> Cities:
        """Cities from a complete NetworkX graph, or from the nodes' ``pos`` if it has no edges."""
        import networkx as nx

        labels = _checked_labels(list(graph), len(graph), MAX_CITIES)
        positions = list(nx.get_node_attributes(graph, "pos").values())
        if graph.number_of_edges() == 0 and len(positions) == len(graph):
            return cls.from_coordinates(positions, labels)
        for u, neighbours in graph.adjacency():
            if len(neighbours) - (u in neighbours) < len(graph) - 1:
                v = next(v for v in graph if v != u and v not in neighbours)
                raise InputError(
                    f"The graph has no edge from {u!r} to {v!r}, and a tour needs a distance for"
                    " every pair. To travel by shortest paths, pass"
                    " networkx.floyd_warshall_numpy(graph)."
                )
        for u, v, attributes in graph.edges(data=True):
            if attributes.get("weight") is None and u != v:
                raise InputError(
                    f"The edge from {u!r} to {v!r} has no 'weight'. Set it to the distance."
                )
        return cls.from_matrix(nx.to_numpy_array(graph, multigraph_weight=min), labels)

    @property
    def size(self) -> int:
        """The number of cities."""
        return len(self.geometry)

    @property
    def plane(self) -> FloatArray | None:
        """(cities, 2) positions for drawing, or None for a bare matrix."""
        if self.display is not None or self.metric == distances.MATRIX:
            return self.display
        return self.geometry[:, :2]

    @cached_property
    def longest_edge(self) -> float:
        """The largest distance between two cities."""
        if self.metric == distances.MATRIX:
            return float(self.geometry.max())
        return distances.longest_edge(self.geometry, self.metric)

    @property
    def unit(self) -> float:
        """What counts as 1 in angles: the side of a square whose diagonal is the longest edge."""
        return self.given_unit or self.longest_edge / math.sqrt(2.0) or 1.0

    def matrix(self) -> FloatArray:
        """Every distance, as a (cities, cities) array. Do not write to it."""
        if self.metric == distances.MATRIX:
            return self.geometry
        if self.size > MAX_MATRIX_CITIES:
            raise TooLargeError(
                f"A distance matrix holds at most {MAX_MATRIX_CITIES} cities; got {self.size}."
            )
        return self.rows(np.arange(self.size))

    def rows(self, cities: IntArray) -> FloatArray:
        """The distances from each of ``cities`` to every city."""
        out = np.empty((len(cities), self.size))
        distances.fill_rows(self.geometry, self.metric, cities, out)
        return out

    def tour_length(self, tour: ArrayLike) -> float:
        """The length of a closed tour, given as city indices.

        Raises unless it visits every city once.
        """
        order = np.asarray(tour)
        if order.ndim != 1 or not np.array_equal(np.sort(order), np.arange(self.size)):
            raise InputError(
                f"A tour must list each of the city indices 0 to {self.size - 1} once; got {order}."
            )
        return distances.tour_length(self.geometry, self.metric, order.astype(np.int64))

    def tour_lengths(self, tours: IntArray) -> FloatArray:
        """The length of each row as a closed tour, unchecked."""
        lengths = np.empty(len(tours))
        distances.fill_tour_lengths(self.geometry, self.metric, tours, lengths)
        return lengths

    def legs(self, tour: IntArray) -> FloatArray:
        """The distance from each stop of a closed tour to the next."""
        return self.tour_lengths(np.column_stack([tour, np.roll(tour, -1)])) / 2

    def unvisited(self, moves: Sequence[int]) -> BoolArray:
        """Which cities a partial tour leaves. Raises unless ``moves`` is one."""
        unvisited = ~np.isin(np.arange(self.size), moves)
        if not 0 < len(moves) == np.count_nonzero(~unvisited) < self.size:
            raise InputError(
                f"A partial tour lists some, but not all, of the cities 0 to {self.size - 1}, each"
                f" once; got {moves}."
            )
        return unvisited


def as_cities(source: Any) -> Cities:
    """Cities from coordinates, a square distance matrix or a NetworkX graph."""
    if isinstance(source, Cities):
        return source
    if hasattr(source, "adjacency"):
        cities, form = Cities.from_graph(source), "a NetworkX graph"
    elif is_distance_matrix(array := _numbers(source, "coordinates or distances")):
        cities, form = Cities.from_matrix(array), "a matrix of distances"
    else:
        cities, form = Cities.from_coordinates(array), "rows of coordinates"
    return replace(cities, summary=f"Read {cities.size:,} cities from {form}.")


def is_distance_matrix(array: FloatArray) -> bool:
    """Whether an array is square.

    A 3 x 3 one counts only if its diagonal is zero, and is otherwise points in space.
    """
    return (
        array.ndim == 2
        and array.shape[0] == array.shape[1]
        and (len(array) > 3 or not array.diagonal().any())
    )


def on_unit_sphere(radians: FloatArray) -> FloatArray:
    """Rows of (latitude, longitude) as points in space."""
    latitude, longitude = radians.T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _numbers(values: ArrayLike, what: str) -> FloatArray:
    return as_floats(values, f"The {what}").copy()


def check_city_count(size: int, limit: int = MAX_CITIES) -> None:
    """Refuse too few cities for a tour, or more than ``limit``."""
    if size < 3:
        raise InputError(f"A tour needs at least 3 cities; got {size}.")
    if size > limit:
        raise TooLargeError(f"This kind of instance holds at most {limit} cities; got {size}.")


def _checked_labels(labels: Sequence[Hashable] | None, size: int, limit: int) -> Sequence[Hashable]:
    check_city_count(size, limit)
    if labels is None:
        return range(size)
    if len(labels) != size:
        raise InputError(
            f"There are {size} cities but {len(labels)} labels. Give one label per city."
        )
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} cities are called {label!r}. Give each city its own label.")
    return tuple(labels)
