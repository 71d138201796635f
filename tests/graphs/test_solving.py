import itertools
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import qertify as qt
from qertify.graphs import decode, decoding, default_solver, find_problem
from qertify.graphs.catalogue import PROBLEM_MODULES
from qertify.graphs.vertex.bounds import independent_set_bound

VERTEX_PROBLEMS = ["maxcut", "mis", "vertex-cover"]


def measured(name, graph, chosen):
    """The objective by NetworkX, or None if the set is not feasible."""
    chosen = set(chosen)
    if name == "maxcut":
        return sum(
            weight for u, v, weight in graph.edges(data="weight") if (u in chosen) != (v in chosen)
        )
    left_out = chosen if name == "mis" else set(graph) - chosen
    weight = sum(graph.nodes[vertex].get("weight", 1) for vertex in chosen)
    return None if graph.subgraph(left_out).number_of_edges() else weight


@st.composite
def untidy_graphs(draw):
    size = draw(st.integers(1, 8))
    graph, vertex = (
        nx.empty_graph("abcdefgh"[:size], nx.MultiGraph),
        st.sampled_from("abcdefgh"[:size]),
    )
    graph.add_weighted_edges_from(
        draw(st.lists(st.tuples(vertex, vertex, st.integers(-3, 5)), max_size=20))
    )
    weights = st.integers(-4, 24).map(lambda quarters: quarters / 4)
    nx.set_node_attributes(graph, draw(st.dictionaries(vertex, weights)), "weight")
    return graph


@pytest.mark.parametrize("name", VERTEX_PROBLEMS)
@settings(max_examples=80)
@given(untidy_graphs(), st.sampled_from(decoding.DECODINGS))
def test_weights_loops_repeats_and_isolated_vertices_give_the_right_answer(name, graph, method):
    result = qt.solve(name, graph, decoding=method, polish=True, effort=0.1)
    subsets = (
        set(chosen)
        for size in range(len(graph) + 1)
        for chosen in itertools.combinations(graph, size)
    )
    values = [value for chosen in subsets if (value := measured(name, graph, chosen)) is not None]
    better = max if result.problem.maximise else min
    assert result.objective == measured(name, graph, result.solution)
    assert result.polished.objective == measured(name, graph, result.polished.solution)
    assert result.polished.objective == better(result.objective, result.polished.objective)
    assert (result.optimum.value, result.optimum.exact) == (better(values), True)


@pytest.mark.parametrize("name", PROBLEM_MODULES)
def test_each_decoding_is_measured_right_and_keeps_its_budget(name):
    problem = find_problem(name)
    instance = problem.generate(150, np.random.default_rng(4))
    walker, sign = default_solver(name).policy.walker(instance), -1 if problem.maximise else 1
    runs = {
        method: decode(problem, walker, method, 200, instance=instance)
        for method in decoding.DECODINGS
    }
    for run in runs.values():
        assert run.objective == pytest.approx(
            problem.objective(instance, problem.solution_of(instance, run.moves))
        )
        assert sign * run.objective <= sign * runs["greedy"].objective + 1e-9
        assert run.rollouts <= 200
    assert runs["starts"].rollouts == min(200, len(walker.starts))


@pytest.mark.parametrize("name", ["tsp", "maxcut"])
@pytest.mark.parametrize("method", ["beam", "rebuild"])
def test_threads_do_not_change_the_result(name, method, monkeypatch):
    instance = find_problem(name).generate(80, np.random.default_rng(5))
    monkeypatch.setattr(decoding, "_THREAD_WORK", 1.0)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(decoding, "thread_count", lambda count=threads: count)
        results.append(qt.solve(name, instance, decoding=method, effort=0.2).solution)
    assert results[0] == results[1]


def test_small_tours_are_within_half_a_percent_of_the_optimum():
    rng = np.random.default_rng(6)
    results = [qt.solve("tsp", rng.random((20, 2))) for _ in range(20)]
    assert all(result.optimum.exact for result in results)
    assert (
        1 - 1e-9 <= np.mean([result.objective / result.optimum.value for result in results]) < 1.005
    )


@pytest.mark.parametrize(
    ("points", "length"),
    [
        ([(0, 0), (3, 0), (0, 4)], 12),
        ([(2, 2)] * 30, 0),
        ([(0, 0), (0, 1), (1, 1), (1, 0)] * 15, 4),
        ([(x, 0) for x in range(40)], 78),
        ([(x, y) for x in range(6) for y in range(6)], 36),
    ],
)
def test_degenerate_cities(points, length):
    assert qt.solve("tsp", points).objective == pytest.approx(length)


def test_published_instances(shared_data):
    assert qt.solve("tsp", shared_data / "tsplib/kroA100.tsp").objective < 1.035 * 21282
    assert qt.solve("mis", shared_data / "dimacs/1tc.64.txt").objective == 20
    cut = qt.solve("maxcut", shared_data / "gset/G11.txt", effort=0.05)
    assert cut.baselines[0].objective == 540 < cut.objective <= 564


def test_a_hub_costs_no_more_than_its_edges():
    star = find_problem("maxcut").load(nx.star_graph(20_000))
    assert default_solver("maxcut").policy.walker(star).work < 1000 * len(star.edges)
    assert qt.solve("maxcut", star, decoding="greedy").objective == 20_000


def test_matrices_and_rows_of_edges():
    matrix = nx.to_numpy_array(nx.petersen_graph())
    for source in (
        matrix,
        sparse.csr_array(matrix),
        list(nx.petersen_graph().edges),
        np.argwhere(matrix),
    ):
        assert [qt.solve(name, source).objective for name in VERTEX_PROBLEMS] == [12, 4, 6]


def test_infeasible_sets_are_refused():
    path = find_problem("mis").load(nx.path_graph("abc"))
    for name, chosen, cause in [
        ("mis", [0, 1], "not independent.*'a', 'b'"),
        ("vertex-cover", [0], "not a cover.*'b', 'c'"),
        ("maxcut", [0, 0], "different vertices"),
    ]:
        with pytest.raises(qt.InputError, match=cause):
            find_problem(name).objective(path, np.array(chosen))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (nx.DiGraph([(0, 1)]), {}, "directed"),
        (nx.Graph(), {}, "no vertices"),
        (nx.Graph([(0, 1, {"weight": np.nan})]), {}, "finite weight"),
        (nx.Graph([(0, 1, {"weight": "heavy"})]), {}, "real numbers"),
        (np.triu(np.ones((4, 4))), {}, "symmetric"),
        ([(0.5, 1), (1, 2), (2, 3)], {}, "whole numbers"),
        (None, {}, "square"),
        (nx.path_graph(3), {"effort": 0}, "effort"),
        (nx.path_graph(3), {"decoding": "best"}, "decoding must be one of"),
        (nx.path_graph(3), {"seed": -1}, "seed"),
        (nx.path_graph(3), {"model": "model.json"}, "not a policy"),
    ],
)
def test_bad_input(source, options, cause):
    with pytest.raises(qt.InputError, match=cause):
        qt.solve("maxcut", source, **options)


def test_the_command_answers_in_the_files_own_labels(cli, tmp_path):
    edges = tmp_path / "edges.csv"
    edges.write_text("source,target\nhub,=1+1\nhub,<b>\nhub,c\n")
    outcome = cli(
        "solve",
        "mis",
        edges,
        "--json",
        "--polish",
        "-o",
        tmp_path / "set.csv",
        "--report",
        tmp_path / "r.html",
    )
    result = json.loads(outcome.out)
    assert (result["solution"], result["objective"]) == (["=1+1", "<b>", "c"], 3)
    assert (
        result["baselines"]["min-degree greedy, same decoding"]
        == result["polished"]["objective"]
        == 3
    )
    assert (tmp_path / "set.csv").read_text().split() == ["vertex", "'=1+1", "<b>", "c"]
    assert "&lt;b&gt;" in (tmp_path / "r.html").read_text()
    assert "from one start" in cli("solve", "vertex-cover", edges, "--greedy").out
    assert "overwrite" in cli("solve", "mis", edges, "-o", edges).err


def test_vertex_weights_steer_the_policy_and_every_baseline():
    star = nx.star_graph(5)
    star.nodes[0]["weight"] = 50
    found = qt.solve("mis", star, decoding="greedy")
    assert (found.solution, found.objective, found.optimum.value) == ([0], 50, 50)
    assert [row.objective for row in found.baselines] == pytest.approx([50] * 4, abs=0.1)
    assert qt.solve("vertex-cover", star, decoding="greedy").solution == [1, 2, 3, 4, 5]
    star.nodes[0]["weight"] = "heavy"
    assert qt.solve("maxcut", star).objective == 5
    with pytest.raises(qt.InputError, match="vertex weights"):
        qt.solve("mis", star)


@pytest.mark.parametrize(("size", "density"), [(30, 0.1), (70, 0.3), (128, 0.6)])
def test_the_heaviest_set_and_its_bound_against_networkx(size, density):
    graph = nx.gnp_random_graph(size, density, seed=size)
    weights = dict(enumerate(np.random.default_rng(size).integers(1, 200, size).tolist()))
    complement = nx.complement(graph)
    for one in (graph, complement):
        nx.set_node_attributes(one, weights, "weight")
    heaviest, found = nx.max_weight_clique(complement)[1], qt.solve("mis", graph)
    assert (found.optimum.value, found.optimum.exact) == (heaviest, True)
    assert 0.97 * heaviest <= found.objective <= heaviest
    assert heaviest <= independent_set_bound(found.instance).value < sum(weights.values())


def test_the_report_draws_the_tour():
    page = qt.report(qt.solve("tsp", np.random.default_rng(0).random((12, 2))))
    assert page.html().count("<img") == 2
    assert "nearest neighbour, same decoding" in page.html()


@pytest.mark.parametrize(
    ("size", "density"), [(40, 0.1), (64, 0.3), (65, 0.3), (100, 0.4), (128, 0.5), (128, 0.9)]
)
def test_the_largest_independent_set_is_the_complements_largest_clique(size, density):
    graph = nx.gnp_random_graph(size, density, seed=size)
    found = qt.solve("mis", graph, decoding="greedy").optimum
    assert (found.value, found.exact) == (
        nx.max_weight_clique(nx.complement(graph), weight=None)[1],
        True,
    )


def test_the_baselines_can_be_left_out(cli, tmp_path, monkeypatch):
    (path := tmp_path / "square.csv").write_text("x,y\n0,0\n1,1\n0,1\n1,0\n")
    for method in ("baselines", "optimum", "simple_rule"):
        monkeypatch.setattr(type(find_problem("tsp")), method, None)
    outputs = "--json", "--report", tmp_path / "tour.html"
    found = json.loads(cli("solve", "tsp", path, "--no-baselines", *outputs).out)
    assert (found["objective"], found["baselines"], found["optimum"]) == (4, {}, None)
    assert "reaches 4" in str(qt.solve("tsp", path, baselines=False))
