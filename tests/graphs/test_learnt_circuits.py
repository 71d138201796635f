"""Every move is the choice of a real circuit, and no choice depends on labels or units."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp, Statevector

import qertify as qt
from qertify.graphs import decode, default_solver, find_problem
from qertify.graphs.rules import NO_MOVE
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.learnt.candidates import one_tree
from qertify.graphs.tsp.learnt.policy import LearntTourPolicy, NearestCandidate, survey
from qertify.graphs.vertex.graph import Graph
from qertify.graphs.vertex.learnt import LearntVertexPolicy

TSP = find_problem("tsp")
seeds = st.integers(0, 2**32 - 1)


def on_state_vector(circuit):
    return qt.expectation(circuit, [], engine="statevector")[0]


def first_run(policy, instance):
    walker = policy.walker(instance)
    runs = walker.complete(walker.starts[:1, None])
    return runs.moves[0][runs.moves[0] != NO_MOVE].tolist(), runs.runners_up[0], runs.margins[0]


def scrambled(policy, rng):
    return policy.with_parameters(policy.parameters + rng.normal(0, 0.3, len(policy.parameters)))


@pytest.mark.parametrize("family", TSP.families)
@pytest.mark.parametrize("size", [4, 9, 14])
def test_every_step_of_a_tour_is_the_state_vectors_choice(family, size):
    rng = np.random.default_rng(size)
    cities, shipped = TSP.generate(size, rng, family), default_solver("tsp").policy
    for policy in (shipped, scrambled(shipped, rng)):
        tour, runners_up, _ = first_run(policy, cities)
        for step in range(1, size):
            values = on_state_vector(policy.circuit(cities, tour[:step]))
            ranked = np.array(sorted(tour[step:]))[np.argsort(-values)]
            assert ranked[0] == tour[step]
            assert values.max() > 0.04
            assert runners_up[step] == NO_MOVE or ranked[1] == runners_up[step]


def test_a_jump_past_the_candidates_is_the_state_vectors_choice():
    rng = np.random.default_rng(0)
    cities, policy = TSP.generate(15, rng), default_solver("tsp").policy
    walker = policy.walker(cities)
    for last in range(5):
        prefix = [*walker.candidates[last].tolist(), last]
        tour = walker.complete(np.array([prefix])).moves[0]
        assert (
            sorted(tour[11:])[np.argmax(on_state_vector(policy.circuit(cities, prefix)))]
            == tour[11]
        )


@pytest.mark.parametrize("name", ["maxcut", "mis", "vertex-cover"])
def test_every_vertex_move_is_the_state_vectors_choice(name):
    problem, rng, shipped = (
        find_problem(name),
        np.random.default_rng(1),
        default_solver(name).policy,
    )
    for family in problem.families:
        graph = problem.generate(12, rng, family)
        for policy in (shipped, scrambled(shipped, rng)):
            moves, runners_up, margins = first_run(policy, graph)
            for step in range(name == "maxcut", len(moves)):
                circuit = policy.circuit(graph, moves[:step])
                vertices = [readout.terms[0][1][0][0] for readout in circuit.readouts]
                values = dict(zip(vertices, on_state_vector(circuit), strict=True))
                if name == "maxcut":
                    values = {
                        2 * v + side: value * (1 - 2 * side)
                        for v, value in values.items()
                        for side in (0, 1)
                    }
                scores = policy.scorer(graph)(moves[:step], policy.parameters[None])[0]
                scale = max(map(abs, values.values())) / np.abs(scores).max() if scores.any() else 1
                assert scale * scores == pytest.approx(list(values.values()), abs=1e-10)
                assert values[moves[step]] == pytest.approx(max(values.values()), abs=1e-10)
                if runners_up[step] != NO_MOVE:
                    gap = values[moves[step]] - values[runners_up[step]]
                    assert scale * margins[step] == pytest.approx(
                        gap / 2 if name == "maxcut" else gap, abs=1e-10
                    )


def test_the_exported_circuit_chooses_the_same_in_qiskit():
    cities, policy = TSP.generate(7, np.random.default_rng(2)), default_solver("tsp").policy
    tour = first_run(policy, cities)[0]
    exported = qt.to_qiskit(policy.circuit(cities, tour[:3]))
    state = Statevector(getattr(exported, "circuit", exported))
    values = {
        city: state.expectation_value(
            SparsePauliOp.from_sparse_list([("ZZ", [tour[2], city], 1)], 7)
        ).real
        for city in tour[3:]
    }
    assert max(values, key=values.get) == tour[3]


@given(seeds, st.integers(3, 60), st.sampled_from([1e-6, 1.0, 1e9]))
def test_a_tour_depends_on_neither_labels_nor_units(seed, size, unit):
    rng, policy = np.random.default_rng(seed), default_solver("tsp").policy
    points, order = rng.random((size, 2)), rng.permutation(size)
    tour = first_run(policy, Cities.from_coordinates(points))[0]
    other = policy.walker(Cities.from_coordinates(unit * points[order])).complete(
        np.argmin(order).reshape(1, 1)
    )
    assert order[other.moves[0]].tolist() == tour


@given(seeds)
def test_a_cut_depends_on_neither_labels_nor_units(seed):
    rng, policy = np.random.default_rng(seed), default_solver("maxcut").policy
    edges = np.array(nx.connected_watts_strogatz_graph(30, 4, 0.5, seed=seed).edges)
    weights, order = rng.normal(size=len(edges)), rng.permutation(30)
    moves = np.array(first_run(policy, Graph.from_edges(range(30), edges, weights))[0])
    other = policy.walker(Graph.from_edges(range(30), order[edges], 1e7 * weights)).complete(
        2 * order[:1, None]
    )
    assert other.moves[0].tolist() == (2 * order[moves // 2] + moves % 2).tolist()


@given(seeds, st.integers(3, 80))
def test_the_control_is_plain_nearest_neighbour(seed, size):
    cities = TSP.generate(size, np.random.default_rng(seed), "clustered")
    tour = [0]
    while len(tour) < size:
        tour.append(min(set(range(size)) - set(tour), key=cities.matrix()[tour[-1]].__getitem__))
    assert decode(TSP, NearestCandidate().walker(cities)).moves.tolist() == tour


def test_the_candidates_hold_the_shortest_spanning_tree():
    cities = TSP.generate(120, np.random.default_rng(3), "clustered")
    candidates = survey(cities).candidates
    for u, v in nx.minimum_spanning_tree(nx.from_numpy_array(cities.matrix())).edges:
        assert v in candidates[u] or u in candidates[v]


def test_a_one_tree_is_the_cheapest_spanning_tree_and_one_edge_at_a_leaf():
    graph, rng = nx.gnm_random_graph(40, 200, seed=0), np.random.default_rng(0)
    ends, costs = np.array(graph.edges), rng.normal(size=200)
    graph.add_weighted_edges_from(
        (u, v, cost) for (u, v), cost in zip(ends.tolist(), costs, strict=True)
    )
    tree, (*spanning, extra) = nx.minimum_spanning_tree(graph), one_tree(40, ends, costs)
    assert costs[spanning].sum() == pytest.approx(tree.size("weight"))
    assert extra not in spanning
    assert 1 in [tree.degree[end] for end in ends[extra]]


def test_wrong_parameters_and_moves_are_refused():
    with pytest.raises(qt.InputError, match="267 parameters"):
        LearntTourPolicy(np.zeros(5), np.zeros(5))
    with pytest.raises(qt.InputError, match="within"):
        LearntVertexPolicy(np.full(18, 1e300), np.zeros(18), "cut")
    with pytest.raises(qt.InputError, match="not open"):
        default_solver("mis").policy.circuit(Graph.from_networkx(nx.path_graph(5)), [0, 1])


def test_a_move_has_a_circuit_on_more_cities_than_a_matrix_holds():
    cities = TSP.generate(10_001, np.random.default_rng(0))
    circuit = default_solver("tsp").policy.circuit(cities, [5, 2])
    assert (circuit.qubits, len(circuit.readouts)) == (10_001, 9_999)
    assert [readout.qubits for readout in circuit.readouts[:3]] == [(0, 2), (1, 2), (2, 3)]
