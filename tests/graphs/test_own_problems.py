"""Problems and circuits that users write themselves, through public names only."""

import csv
import itertools
import json
import re
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt


class Items(NamedTuple):
    values: np.ndarray
    weights: np.ndarray
    capacity: float


class Knapsack(qt.Problem):
    """Its ``step`` changes the state in place."""

    maximise = True

    def generate(self, size, rng):
        weights = rng.uniform(0.1, 1, size)
        return Items(rng.uniform(0.1, 1, size), weights, weights.sum() / 3)

    def start(self, items):
        return {"packed": [], "room": float(items.capacity)}

    def legal_moves(self, items, sack):
        return set(np.flatnonzero(items.weights <= sack["room"]).tolist()) - set(sack["packed"])

    def step(self, items, sack, item):
        sack["packed"].append(item)
        sack["room"] -= items.weights[item]
        return sack

    def objective(self, items, sack):
        return items.values[sack["packed"]].sum()


class Stable(qt.Problem):
    """The independent set as a negative cost, on NetworkX graphs."""

    maximise = False

    def generate(self, size, rng):
        return nx.gnp_random_graph(size, 0.3, seed=int(rng.integers(2**32)))

    def legal_moves(self, graph, chosen):
        return [v for v in graph if v not in chosen and graph[v].keys().isdisjoint(chosen)]

    def objective(self, graph, chosen):
        return -len(chosen)


class SolvedStable(Stable):
    def optimum(self, graph):
        return -nx.max_weight_clique(nx.complement(graph), weight=None)[1]


class Blind(qt.Problem):
    """One move, to a cost from 1 to 2 that the features do not show."""

    maximise = False

    def generate(self, size, rng):
        return 1 + rng.random(size)

    def legal_moves(self, costs, chosen):
        return [] if chosen else range(len(costs))

    def objective(self, costs, chosen):
        return costs[chosen[0]]

    def features(self, costs, chosen, moves):
        return np.ones(len(moves))

    def optimum(self, costs):
        return qt.graphs.OptimumBound(1.0, False, "the least cost")


class Pairs(qt.GraphCircuit):
    """Fits every problem here: a qubit for each move, turned further if it is legal."""

    def __init__(self, moves=lambda instance: instance.size):
        self.moves = moves

    def build(self, instance):
        count = self.moves(instance)
        builder = qt.CircuitBuilder(count)
        turn, twist = builder.weight("turn"), builder.weight("twist", centre=1.0)
        for move, is_legal in enumerate(builder.inputs(count)):
            builder.ry(turn * is_legal * np.cos(move), move)
            if move % 2:
                builder.rxx(twist, move - 1, move)
        return builder.build([f"Z{move}" for move in range(count)])

    def inputs(self, instance, state, moves):
        return np.isin(np.arange(self.moves(instance)), moves)


@pytest.fixture(scope="module")
def packer():
    return qt.train_solver(Knapsack(), 10, steps=15)


@pytest.fixture(scope="module")
def stable():
    return qt.train_solver(Stable, 8, steps=3)


def run_of(policy, instance):
    walker = policy.walker(instance)
    return [move for move in walker.complete(walker.starts[:1, None]).moves[0] if move >= 0]


def test_the_default_circuit_learns_and_transfers(packer):
    study = qt.transfer(packer, 18, instances=100, fine_tune_steps=0)
    assert study.reference == "simple-rule"
    found = study.at(18).zero_shot
    assert 1.02 < found.certificate.return_bound < found.mean_ratio
    assert "ratio to the simple rule" in qt.report(study).html()


@pytest.mark.parametrize("decoding", ["greedy", "starts", "beam", "rebuild"])
def test_solutions_are_feasible_and_search_finds_the_optimum(packer, decoding):
    items = Knapsack().generate(8, np.random.default_rng(3))
    found = qt.solve(Knapsack(), items, packer, decoding=decoding, effort=0.1)
    packed = found.solution["packed"]
    assert items.weights[packed].sum() <= items.capacity and len(set(packed)) == len(packed)
    assert found.objective == items.values[packed].sum()
    subsets = np.array(list(itertools.product([0, 1], repeat=8)))
    best = (subsets @ items.values)[subsets @ items.weights <= items.capacity].max()
    assert found.objective <= best + 1e-12
    assert decoding in ("greedy", "starts") or found.objective == pytest.approx(best)
    assert json.loads(json.dumps(found.to_dict()))["solution"]["packed"] == packed


@pytest.mark.parametrize("decoding", ["greedy", "beam", "rebuild"])
def test_an_instance_with_no_legal_move(packer, decoding):
    found = qt.solve(Knapsack(), Items(np.ones(3), np.ones(3), 0.5), packer, decoding=decoding)
    assert found.objective == 0 and "greedy rule" in str(found)


def test_every_move_is_the_state_vectors_choice(stable):
    rng = np.random.default_rng(0)
    policy = stable.policy.with_parameters(rng.normal(0, 0.5, len(stable.parameters)))
    graph = nx.gnp_random_graph(11, 0.25, seed=1)
    moves = run_of(policy, graph)
    assert any(gate.name == "rzz" for gate in policy.circuit(graph, []).gates)
    for step, move in enumerate(moves):
        values = qt.expectation(policy.circuit(graph, moves[:step]), engine="statevector")[0]
        scores = policy.scorer(graph)(moves[:step], policy.parameters[None])[0]
        assert values == pytest.approx(np.exp(scores))
        assert values[Stable().legal_moves(graph, moves[:step]).index(move)] > values.max() - 1e-12


@given(st.integers(0, 10**6))
def test_choices_depend_on_neither_labels_nor_units(packer, seed):
    rng = np.random.default_rng(seed)
    items, order = Knapsack().generate(12, rng), rng.permutation(12)
    other = Items(1e6 * items.values[order], items.weights[order] / 8, items.capacity / 8)
    assert order[run_of(packer.policy, other)].tolist() == run_of(packer.policy, items)


def test_negative_objectives_are_scored_the_right_way_round():
    model = qt.train_solver(SolvedStable(), 8, steps=3)
    study = qt.transfer(model, 12, instances=40, fine_tune_steps=1, from_scratch=True)
    row = study.at(12)
    assert any("Objectives are negative" in note for note in study.notes)
    # The greedy rule takes any vertex, and the circuit sees which ones conflict.
    assert 1 <= row.zero_shot.mean_ratio < row.simple_rule.mean_ratio < 1.5
    assert row.zero_shot.mean_objective < row.simple_rule.mean_objective < 0
    assert row.zero_shot.mean_ratio < row.zero_shot.certificate.risk_bound
    assert row.simple_rule.quality == pytest.approx(2 - row.simple_rule.mean_ratio)


def test_the_certificate_covers_a_known_mean():
    model = qt.train_solver(Blind(), 3, steps=0)
    studies = (
        qt.transfer(model, 3, instances=20, fine_tune_steps=0, delta=0.2, seed=seed)
        for seed in range(40)
    )
    rows = [study.at(3).zero_shot for study in studies]
    bounds = np.array([row.certificate.risk_bound for row in rows])
    assert np.mean(bounds < 1.5) <= 0.2 < np.mean([row.mean_ratio < 1.5 for row in rows])
    assert bounds.mean() < 1.62


def test_instances_that_depend_on_one_another_are_not_certified():
    class Drifting(Blind):
        drawn = itertools.count()

        def generate(self, size, rng):
            return 1 + rng.random(size) / (1 + next(self.drawn))

    with pytest.raises(qt.InputError, match="may not be independent"):
        qt.transfer(qt.train_solver(Drifting(), 3, steps=0), 4)


def test_a_false_optimum_is_refused():
    class Boastful(Blind):
        def optimum(self, costs):
            return 1.5

    with pytest.raises(qt.InputError, match="but a solution reaches"):
        qt.transfer(qt.train_solver(Boastful(), 3, steps=0), 4)


def test_users_code_stays_on_their_thread():
    threads = set()

    class Watched(Stable):
        def objective(self, graph, chosen):
            threads.add(threading.current_thread())
            return -len(chosen)

    model = qt.train_solver(Watched(), 6, steps=1)
    qt.transfer(model, 7, instances=4)
    str(qt.solve(Watched(), nx.petersen_graph(), model, effort=0.05))
    assert threads == {threading.current_thread()}


def test_a_saved_policy_holds_no_code_and_runs_once_it_has_its_problem(packer, tmp_path):
    qt.save(packer, path := tmp_path / "policy.json")
    loaded, items = qt.load(path), Knapsack().generate(9, np.random.default_rng(0))
    assert loaded.to_dict() == packer.to_dict() and "Knapsack" in qt.report(loaded).html()
    first, second = (qt.solve(Knapsack, items, one, effort=0.02) for one in (packer, loaded))
    assert first.solution == second.solution
    assert qt.analyze(loaded.using(Knapsack())).rank > 0
    with pytest.raises(qt.InputError, match="Pass it again"):
        qt.transfer(loaded)
    with pytest.raises(qt.InputError, match="trained for your own Knapsack"):
        qt.solve(Stable(), nx.path_graph(3), loaded)


@pytest.mark.parametrize("key", ["problem", "circuit"])
def test_a_name_in_a_model_file_is_never_imported(tmp_path, monkeypatch, key):
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    qt.save(qt.graphs.default_solver("mis"), path := tmp_path / "policy.json")
    content = json.loads(path.read_text())
    content["model"][key] = "planted:Thing"
    path.write_text(json.dumps(content))
    with pytest.raises(qt.InputError, match="damaged"):
        qt.load(path)


@pytest.mark.parametrize("key", ["problem", "circuit"])
def test_a_study_never_names_code(key):
    settings = {"problem": "mis", "size": 5, key: "os:getcwd"}
    with pytest.raises(qt.InputError, match="never name code"):
        qt.sweep(qt.Study("solve", {"steps": [1]}, settings))


def test_a_problem_may_share_a_name_with_one_of_ours(tmp_path):
    class Mine(Stable):
        name = "mis"

    qt.save(qt.train_solver(Mine(), 5, steps=0), tmp_path / "policy.json")
    with pytest.raises(qt.InputError, match="your own mis"):
        qt.solve("mis", nx.path_graph(3), qt.load(tmp_path / "policy.json"))


@pytest.mark.parametrize(
    ("problem", "moves"),
    [
        ("tsp", lambda cities: cities.size),
        ("maxcut", lambda graph: 2 * graph.size),
        ("mis", lambda graph: graph.size),
        ("vertex-cover", lambda graph: graph.size),
        (Stable(), len),
    ],
)
def test_an_own_circuit_serves_any_problem(problem, moves, tmp_path):
    model = qt.train_solver(problem, 4, circuit=Pairs(moves), steps=1)
    qt.save(model, tmp_path / "policy.json")
    loaded, instance = (
        qt.load(tmp_path / "policy.json"),
        model.problem.draw_instance(6, np.random.default_rng(1)),
    )
    with pytest.raises(qt.InputError, match="Pass it again: circuit"):
        qt.solve(problem, instance, loaded)
    found = qt.solve(
        problem, instance, loaded, circuit=Pairs(moves), decoding="rebuild", effort=0.05
    )
    assert found.objective == pytest.approx(model.problem.objective(instance, found.nodes))
    run = run_of(model.policy, instance)
    for step in range(1, len(run)):
        values = qt.expectation(model.policy.circuit(instance, run[:step]), model.parameters)[0]
        legal = sorted(model.problem.legal_moves(instance, run[:step]))
        assert values[legal.index(run[step])] > values.max() - 1e-12
    study = qt.transfer(loaded, 5, problem=problem, circuit=Pairs(moves), instances=3)
    assert study.at(5).fine_tuned.solver.circuit == "Pairs"


def test_the_commands_take_module_and_object(cli, tmp_path, monkeypatch):
    source = Path(__file__).read_text().partition("@pytest.fixture")[0]
    (tmp_path / "my_problems.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    sack, sets = "my_problems:Knapsack", "my_problems:Stable"
    assert cli("train", sack, "--size", 6, "--steps", 1, "-o", "sack.json").code == 0
    content = {"values": [3, 2, 2], "weights": [2, 1, 1], "capacity": 2}
    (tmp_path / "items.json").write_text(json.dumps(content))
    outputs = "-o", "best.json", "--report", "best.html", "--json"
    outcome = cli("solve", sack, "items.json", "--model", "sack.json", *outputs)
    assert json.loads(outcome.out)["objective"] == 4
    assert sorted(json.loads((tmp_path / "best.json").read_text())["packed"]) == [1, 2]
    options = "--sizes", 7, "--instances", 5
    assert cli("transfer", "sack.json", "--problem", sack, *options).code == 0
    assert "--problem" in cli("transfer", "sack.json", *options).err
    assert "No policy ships" in cli("solve", sack, "items.json").err
    assert "the keys values" in cli("solve", sack, "best.json", "--model", "sack.json").err
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\n")
    cli("train", sets, "--size", 5, "--steps", 0, "-o", "sets.json")
    assert "reaches -2" in cli("solve", sets, "edges.csv", "--model", "sets.json").out
    circuit = "--circuit", "my_problems:Pairs"
    cli("train", "mis", "--size", 4, "--steps", 1, *circuit, "-o", "pairs.json")
    assert "reaches 2" in cli("solve", "mis", "edges.csv", "--model", "pairs.json", *circuit).out
    assert cli("transfer", "pairs.json", *circuit, *options).code == 0
    assert "Cannot import" in cli("train", "my_problems:Nothing").err


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"maximise": None}, "which way is better"),
        ({"legal_moves": lambda *_: [(0, 1)]}, "whole numbers"),
        ({"legal_moves": lambda *_: [True, False]}, "mask"),
        ({"legal_moves": lambda *_: None}, r"return \[\]"),
        ({"legal_moves": lambda *_: []}, "no first move"),
        ({"legal_moves": lambda *_: range(5)}, "limit of 10,000 moves"),
        ({"step": lambda _, graph, chosen, v: graph.remove_node(v) or (*chosen, v)}, "made again"),
        ({"objective": lambda _, graph, chosen: len(chosen) or np.inf}, "inf. The default feat"),
        ({"step": lambda *_: None}, "Return the new state"),
        ({"objective": lambda *_: np.nan}, "finite number"),
        ({"features": lambda *_: [1.0]}, "one row of numbers"),
    ],
)
def test_mistakes_in_a_problem_are_named(members, cause):
    with pytest.raises(qt.InputError, match=cause):
        qt.train_solver(type("Faulty", (Stable,), members), 5, steps=1)


def test_a_policy_that_learns_nothing_says_what_to_write(packer):
    class Heaviest(Stable):
        def legal_moves(self, graph, chosen):
            return [] if chosen else list(graph)

    assert "write features" in qt.train_solver(Heaviest(), 5, steps=1).verdict
    assert "write features" not in packer.verdict


@pytest.mark.parametrize(
    ("draw", "is_noted"),
    [(lambda rng: np.random.default_rng(4), True), (lambda rng: rng.spawn(1)[0], False)],
)
def test_a_study_says_if_every_instance_is_the_same(draw, is_noted):
    class Seeded(Blind):
        def generate(self, size, rng):
            return 1 + draw(rng).random(size)

    study = qt.transfer(qt.train_solver(Seeded(), 3, steps=0), 4, instances=5, fine_tune_steps=0)
    assert any("just one instance" in note for note in study.notes) == is_noted
    with pytest.raises(qt.InputError, match=r"one of \[3, 4\]"):
        study.at(5)


def test_a_step_in_place_keeps_the_old_state_and_its_shared_parts():
    class Shared(Blind):
        def step(self, costs, state, move):
            state["made"].append(move)
            state["items"].values[move] = 1
            state["sets"][0].add(move)
            return state

    made = [7]
    state = {"made": made, "twin": (made,), "items": Items(np.zeros(2), [], 1.0), "sets": [set()]}
    later = Shared().checked_step(None, state, 1)
    assert (later["twin"], later["items"].values[1], later["sets"]) == (([7, 1],), 1, [{1}])
    assert (made, state["items"].values[1], state["sets"]) == ([7], 0, [set()])


def read_like(example, path, text):
    path.write_text(text)
    return type("Like", (Blind,), {"generate": lambda *_: example})().load(path)


COVERAGE = {"sets": [set(), {1}], "near": {0: [(1, 0.5)]}, "mask": 3, "costs": np.ones(2)}
COVERAGE_JSON = (
    '{"sets": [[4, 5], [], [6]], "near": {"7": [[2, 1.5]], "9": []},'
    ' "mask": 9007199254740993, "costs": [1, 2, 3]}'
)


def test_json_is_read_into_the_types_that_generate_gives(tmp_path):
    found = read_like(COVERAGE, tmp_path / "own.json", COVERAGE_JSON)
    assert found.pop("costs").tolist() == [1, 2, 3]
    near = {7: [(2, 1.5)], 9: []}
    assert found == {"sets": [{4, 5}, set(), {6}], "near": near, "mask": 2**53 + 1}


def test_json_in_a_code_page_is_refused_and_not_guessed(tmp_path):
    (path := tmp_path / "names.json").write_bytes('["é"]'.encode("cp1252"))
    with pytest.raises(qt.InputError, match="not JSON"):
        type("Names", (Blind,), {"generate": lambda *_: ["a"]})().load(path)


def test_damaged_json_is_read_or_refused(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    tokens = re.findall(r'"\w+"|[\d.]+|.', COVERAGE_JSON)
    others = [*tokens, "null", "true", "NaN", "1e999", "9" * 400, "[]", "{}", "[[1]]", '"x"', ""]
    for _ in range(500):
        changed = list(tokens)
        changed[rng.integers(len(tokens))] = others[rng.integers(len(others))]
        try:
            found = read_like(COVERAGE, tmp_path / "own.json", "".join(changed))
        except qt.InputError:
            refused += 1
        else:
            assert all(type(one) is set for one in found["sets"])
            assert np.isfinite(found["costs"]).all()
    assert 100 < refused < 500


def test_an_array_is_read_from_a_table_with_the_right_columns(tmp_path):
    path, points = tmp_path / "points.csv", np.ones((13, 2))
    assert read_like(points, path, "x;y\n0,5;1\n2;3,25\n").tolist() == [[0.5, 1], [2, 3.25]]
    assert read_like(np.ones(13), path, "cost\n4\n2\n").tolist() == [4, 2]
    assert read_like(np.eye(13), path, "0,1.5\n1.5,0\n").tolist() == [[0, 1.5], [1.5, 0]]
    with pytest.raises(qt.InputError, match="needs 2"):
        read_like(points, path, "id,x,y\n1,0.5,1\n2,2,3\n")


class Jobs(NamedTuple):
    hours: np.ndarray
    due: np.ndarray


def test_vectors_of_one_length_are_read_from_columns_by_name(tmp_path):
    path, jobs = tmp_path / "jobs.csv", Jobs(np.arange(13), np.ones(13))
    text = "job;due;hours\nsaw;2,5;4\nsand;7;1\n"
    found = read_like(jobs, path, text)
    assert (found.hours.tolist(), found.due.tolist()) == ([4, 1], [2.5, 7])
    assert found.hours.dtype == jobs.hours.dtype
    assert read_like(jobs._asdict(), path, text)["due"].tolist() == [2.5, 7]
    with pytest.raises(qt.InputError, match="needs the columns hours, due"):
        read_like(jobs, path, "due,time\n2,4\n7,1\n")
    with pytest.raises(qt.InputError, match="not JSON"):
        read_like(Jobs(np.arange(13), np.ones(2)), path, text)


@pytest.mark.parametrize(
    ("solution", "rows"),
    [
        ((2, 0, 1), [["solution"], ["2"], ["0"], ["1"]]),
        (
            {"packed": (1, 0), "room": 0.5},
            [["key", "value"], ["packed", "[1, 0]"], ["room", "0.5"]],
        ),
    ],
)
def test_a_solution_is_saved_in_the_format_that_its_name_says(solution, rows, tmp_path):
    Blind().write(None, solution, tmp_path / "best.csv")
    assert list(csv.reader((tmp_path / "best.csv").read_text().splitlines())) == rows
    Blind().write(None, solution, tmp_path / "best.json")
    assert (tmp_path / "best.json").read_text().strip() == json.dumps(solution)


def test_a_graph_file_keeps_its_numbers_or_says_that_it_does_not(stable, tmp_path):
    (path := tmp_path / "star.csv").write_text("source,target\n2,1\n2,0\n")
    found = qt.solve(Stable(), path, stable, effort=0.01)
    assert sorted(found.solution) == [0, 1] and not found.notes
    path.write_text("source,target\nhub,b\nhub,a\n")
    assert "0 is 'hub'" in qt.solve(Stable(), path, stable, effort=0.01).notes[0]


def test_mistakes_in_a_circuit_are_named():
    class Growing(Pairs):
        def build(self, graph):
            return qt.efficient_su2(graph.size, 1, readouts=[f"Z{v}" for v in range(graph.size)])

    model = qt.train_solver("mis", 4, circuit=Growing(), steps=0)
    with pytest.raises(qt.InputError, match="same weights at every size"):
        qt.solve("mis", nx.path_graph(5), model)
    with pytest.raises(qt.InputError, match="keeps its own circuit"):
        qt.solve("mis", nx.path_graph(4), model, circuit=Pairs())
    with pytest.raises(qt.InputError, match="one for each move"):
        qt.train_solver("maxcut", 4, circuit=Pairs(), steps=1)
    with pytest.raises(qt.InputError, match=r"subclass of qertify\.GraphCircuit"):
        qt.train_solver("mis", 4, circuit=qt.efficient_su2(4, 1))


DOMINATING = """
import numpy as np
import qertify as qt

class Dominating(qt.Problem):
    maximise = False

    def generate(self, size, rng):
        near = rng.random((size, size)) < 2 / size
        return near | near.T | np.eye(size, dtype=bool)

    def legal_moves(self, near, chosen):
        return np.flatnonzero(near[:, ~near[list(chosen)].any(axis=0)].any(axis=1))

    def objective(self, near, chosen):
        return len(chosen)
"""


def test_a_file_names_a_problem_whose_default_features_learn_a_cover(tmp_path, monkeypatch):
    """Every move costs the same, so only what it rules out tells a good one."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "dominating_sets.py").write_text(DOMINATING)
    problem = qt.graphs.find_problem(f"{tmp_path / 'dominating_sets.py'}:Dominating")
    model, ours, greedy = qt.train_solver(problem, 20), 0, 0
    for seed in range(5):
        near = problem.generate(80, np.random.default_rng(seed))
        ours += qt.solve(problem, near, model, decoding="greedy", baselines=False).objective
        is_left = np.ones(80, bool)
        while is_left.any():
            is_left &= ~near[near[:, is_left].sum(axis=1).argmax()]
            greedy += 1
    assert ours <= 1.1 * greedy
