import csv
import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qertify.errors import InputError
from qertify.graphs.tsp import heuristics
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.optimum import optimum
from qertify.graphs.tsp.problem import PROBLEM


@st.composite
def instances(draw, largest):
    """Random families, and small grids, which are full of ties and coincident cities."""
    rng, size = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(3, largest))
    family = draw(st.sampled_from([*PROBLEM.families, "grid", "whole"]))
    if family == "whole":
        upper = np.triu(rng.integers(0, 6, (size, size)), 1)
        return Cities.from_matrix(upper + upper.T)
    if family == "grid":
        return Cities.from_coordinates(rng.integers(0, 3, (size, 2)))
    return PROBLEM.generate(size, rng, family)


@given(instances(largest=8))
def test_the_optimum_is_the_shortest_of_all_tours_and_the_bound_is_below_it(cities):
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, cities.size))])
    shortest = cities.matrix()[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min()
    found = optimum(cities)
    assert found.exact and found.value == pytest.approx(shortest, rel=1e-9)
    assert optimum(cities, branches=0).value <= shortest * (1 + 1e-9)


def test_optima_and_bounds_against_the_published_ones(shared_data):
    folder = shared_data / "tsplib"
    optima = {
        row["name"]: int(row["optimum"])
        for row in csv.DictReader((folder / "optima.csv").read_text().split())
    }
    for name in [
        "burma14",
        "gr17",
        "fri26",
        "bayg29",
        "dantzig42",
        "att48",
        "gr48",
        "eil51",
        "berlin52",
    ]:
        found = optimum(PROBLEM.load(folder / f"{name}.tsp"))
        assert (found.exact, found.value) == (True, optima[name]), name
    for name in ["kroA100", "ch130", "si175", "gr202", "a280"]:
        found = optimum(PROBLEM.load(folder / f"{name}.tsp"))
        assert not found.exact and 0.97 * optima[name] < found.value <= optima[name], name


@given(instances(largest=20))
def test_no_reversal_shortens_a_two_opt_tour(cities):
    tour = heuristics.two_opt(cities, np.arange(cities.size))
    lengths, after = cities.matrix(), np.roll(tour, -1)
    for i, j in itertools.combinations(range(cities.size), 2):
        kept = lengths[tour[i], after[i]] + lengths[tour[j], after[j]]
        assert lengths[tour[i], tour[j]] + lengths[after[i], after[j]] >= kept - 1e-9


@given(instances(largest=12))
def test_no_baseline_beats_the_optimum(cities):
    assert min(baseline.objective for baseline in PROBLEM.baselines(cities)) >= optimum(
        cities
    ).value * (1 - 1e-9)


def test_nearest_neighbour_and_farthest_insertion_follow_their_definitions():
    cities = PROBLEM.generate(25, np.random.default_rng(0))
    lengths = cities.matrix()
    expected = nx.approximation.greedy_tsp(nx.from_numpy_array(lengths), source=0)[:-1]
    assert heuristics.nearest_neighbour(cities).tolist() == expected
    tour = [0]
    while len(tour) < 25:
        city = int(lengths[tour].min(axis=0).argmax())
        options = ([*tour[:at], city, *tour[at:]] for at in range(1, len(tour) + 1))
        tour = min(options, key=lambda option: lengths[option, np.roll(option, 1)].sum())
    assert cities.tour_length(heuristics.farthest_insertion(cities)) == pytest.approx(
        cities.tour_length(tour)
    )


def test_slow_baselines_are_skipped_visibly():
    skipped = [
        one
        for one in PROBLEM.baselines(PROBLEM.generate(201, np.random.default_rng(0)))
        if one.note
    ]
    assert [(one.name, one.objective) for one in skipped] == [("Christofides", None)]


def test_a_graph_keeps_its_labels():
    graph = nx.Graph()
    graph.add_weighted_edges_from([("a", "b", 3), ("b", "c", 4), ("a", "c", 5)])
    cities = PROBLEM.load(graph)
    assert cities.labels == ("a", "b", "c") and cities.tour_length([0, 1, 2]) == 12


@pytest.mark.parametrize(
    "source, message",
    [
        ([[0, 1, 2], [1, 0, 3], [2, 4, 0]], "Asymmetric"),
        ([[0, 1, 2], [1, 0, -3], [2, -3, 0]], "from 1 to 2 is -3"),
        ([[0, 0], [1, np.nan], [2, 2]], "City 1"),
        ([[0, 0], [1, 1]], "at least 3"),
        (nx.path_graph(4), "no edge from 0 to 2"),
        (nx.complete_graph(4), "no 'weight'"),
    ],
)
def test_bad_instances_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        PROBLEM.load(source)


@pytest.mark.parametrize("tour", [[0, 1], [0, 1, 1], [0, 1, 3], [0, 1.5, 2]])
def test_an_infeasible_tour_is_refused(tour):
    with pytest.raises(InputError, match="each of the city indices"):
        PROBLEM.load([[0, 0], [1, 0], [0, 1]]).tour_length(tour)


@pytest.mark.parametrize("size", [12, 50, 300])
def test_the_optimum_on_a_line_is_there_and_back(size):
    along = np.random.default_rng(size).random(size)
    found = optimum(PROBLEM.load(np.outer(along, [0.6, 0.8])))
    assert found.value == pytest.approx(2 * np.ptp(along), rel=1e-8)


def test_a_graph_with_no_edges_is_read_by_its_positions_and_polishing_uncrosses_a_tour():
    graph = nx.empty_graph("abcd")
    nx.set_node_attributes(graph, {"a": (0, 0), "b": (1, 1), "c": (0, 1), "d": (1, 0)}, "pos")
    cities, crossed = PROBLEM.load(graph), np.arange(4)
    assert cities.tour_length(crossed) == pytest.approx(2 + 2 * 2**0.5)
    assert cities.tour_length(PROBLEM.polish(cities, crossed)) == 4
