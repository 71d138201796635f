"""The discrete problems' rules, baselines and optima, against brute force and the libraries."""

import itertools
import json
from importlib import import_module

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp

import qertify as qt
from qertify.errors import InputError, TooLargeError
from qertify.graphs.discrete import chromatic, relaxations
from qertify.graphs.discrete.colouring import dsatur
from qertify.graphs.discrete.flow_shop import insertion_makespans
from qertify.graphs.discrete.qap import _projection_bound

MODULES = "qubo assignment matching qap colouring knapsack set_packing flow_shop".split()  # noqa: SIM905
PROBLEMS = {name: import_module(f"qertify.graphs.discrete.{name}").PROBLEM for name in MODULES}
FAMILIES = [(name, family) for name, problem in PROBLEMS.items() for family in problem.families]
SEEDS = st.integers(0, 10**6)


def subsets(count):
    return np.array(list(itertools.product([0, 1], repeat=count)))


def makespan(times):
    ends = [0.0] * times.shape[1]
    for job in times:
        for machine, time in enumerate(job):
            ends[machine] = max(ends[machine], ends[machine - 1] if machine else 0) + time
    return ends[-1]


def best_by_brute_force(name, instance):
    size = instance.size
    if name == "qubo":
        bits, (u, v) = subsets(size), instance.graph.edges.T
        costs = bits @ instance.linear + (bits[:, u] * bits[:, v]) @ instance.graph.weights
        return instance.offset + costs.min()
    if name == "assignment":
        orders = itertools.permutations(range(instance.costs.shape[1]), size)
        return min(instance.true_costs[range(size), order].sum() for order in orders)
    if name == "colouring":
        colours = np.array(list(itertools.product(range(size), repeat=size)))
        u, v = instance.graph.edges.T
        return 1 + colours[(colours[:, u] != colours[:, v]).all(axis=1)].max(axis=1).min()
    if name == "matching":
        graph = nx.Graph()
        graph.add_weighted_edges_from(zip(*instance.ends.T, instance.profits, strict=True))
        return sum(graph.edges[pair]["weight"] for pair in nx.max_weight_matching(graph))
    orders = map(list, itertools.permutations(range(size)))
    if name == "qap":
        return min((instance.flows * instance.distances[p][:, p]).sum() for p in orders)
    if name == "flow_shop":
        return min(makespan(instance.times[order]) for order in orders)
    taken = subsets(size)
    fits = (taken @ instance.uses.toarray() <= instance.capacities).all(axis=1)
    return (taken[fits] @ instance.profits).max()


def random_run(problem, instance, rng, moves=()):
    moves = list(moves)
    while len(legal := problem.legal_moves(instance, moves)):
        moves.append(int(rng.choice(legal)))
    return np.array(moves, dtype=np.int64)


@pytest.mark.parametrize(("name", "family"), FAMILIES)
def test_the_optimum_is_the_best_of_all_solutions(name, family):
    problem = PROBLEMS[name]
    for size in (2, 5, 5):
        instance = problem.draw_instance(size, np.random.default_rng(size + len(family)), family)
        optimum = problem.optimum(instance)
        assert optimum.exact
        assert optimum.value == pytest.approx(best_by_brute_force(name, instance))


@pytest.mark.parametrize(("name", "family"), FAMILIES)
def test_any_run_is_feasible_and_no_method_passes_the_bound(name, family):
    problem, rng = PROBLEMS[name], np.random.default_rng(1)
    instance = problem.draw_instance(28, rng, family)
    first = random_run(problem, instance, rng)
    again = random_run(problem, instance, rng, problem.reopen(instance, first, 5, rng))
    sign, bound = problem.cost_sign, problem.optimum(instance).value
    for moves in (first, again):
        solution = problem.solution_of(instance, moves)
        cost = sign * problem.objective(instance, solution)
        polished = sign * problem.objective(instance, problem.polish(instance, solution))
        assert sign * bound - 1e-9 <= polished <= cost
    for row in (row for row in problem.baselines(instance) if row.objective is not None):
        assert sign * bound - 1e-9 <= sign * row.objective
    assert polished <= sign * problem.worst_objective(28, family)


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [
        ("qap", "qap", "MOST_PERMUTED"),
        ("flow_shop", "flow_shop", "MOST_PERMUTED"),
        ("colouring", "chromatic", "MAX_EXACT_VERTICES"),
        ("colouring", "chromatic", "MAX_BRANCHES"),
        ("knapsack", "relaxations", "MAX_VISITS"),
    ],
)
def test_a_bound_never_beats_the_optimum(name, module, limit, monkeypatch):
    problem, size = PROBLEMS[name], 6 if "PERMUTED" in limit else 16
    draws = itertools.product(problem.families, range(3))
    instances = [problem.draw_instance(size, np.random.default_rng(k), one) for one, k in draws]
    optima = [problem.optimum(instance).value for instance in instances]
    monkeypatch.setattr(f"qertify.graphs.discrete.{module}.{limit}", 0)
    bounds = [problem.optimum(instance).value for instance in instances]
    assert (problem.cost_sign * np.subtract(optima, bounds) >= 0).all()


@pytest.mark.parametrize("name", ["knapsack", "set_packing", "matching"])
def test_the_lagrangian_bound_comes_close_to_the_linear_programme(name, monkeypatch):
    problem = PROBLEMS[name]
    instance = problem.draw_instance(150, np.random.default_rng(0), problem.families[-1])
    exact, _ = relaxations.profit_bound(instance)
    monkeypatch.setattr(relaxations, "_MOST_RESOURCES", 0)
    assert exact - 1e-6 <= relaxations.profit_bound(instance)[0] <= 1.03 * exact


@pytest.mark.parametrize("name", ["knapsack", "set_packing"])
def test_branch_and_bound_agrees_with_highs(name):
    problem = PROBLEMS[name]
    for family, seed in itertools.product(problem.families, range(2)):
        instance = problem.draw_instance(18, np.random.default_rng(seed), family)
        limits = LinearConstraint(instance.uses.T, ub=instance.capacities)
        theirs = milp(-instance.profits, integrality=1, bounds=(0, 1), constraints=limits)
        found = problem.optimum(instance)
        assert (found.value, found.exact) == (pytest.approx(-theirs.fun), True)


def test_the_linear_bound_of_a_large_qubo_is_reached_if_all_couplings_attract():
    ring = {(v, (v + 1) % 2500): -1.5 for v in range(2500)}
    problem = PROBLEMS["qubo"]
    bound = problem.optimum(problem.load(ring))
    assert (bound.value, bound.exact) == (pytest.approx(-3750), False)


@pytest.mark.parametrize(("graph", "colours"), [(nx.mycielski_graph(5), 5), (nx.cycle_graph(9), 3)])
def test_backtracking_finds_a_chromatic_number_above_the_largest_clique(graph, colours):
    found = chromatic.chromatic_bound(PROBLEMS["colouring"].load(graph).graph, len(graph))
    assert (found.value, found.exact) == (colours, True)


@given(SEEDS)
def test_dsatur_is_that_of_networkx(seed):
    graph = PROBLEMS["colouring"].draw_instance(20, np.random.default_rng(seed)).graph
    theirs = nx.greedy_color(graph.to_networkx(), "DSATUR")
    assert dsatur(graph).tolist() == [theirs[vertex] for vertex in range(20)]


@given(SEEDS)
def test_each_insertion_has_the_makespan_of_its_order(seed):
    rng = np.random.default_rng(seed)
    times, (job, *order) = rng.integers(0, 9, (5, 3)).astype(float), rng.permutation(5)
    expected = [makespan(times[np.insert(order, place, job)]) for place in range(5)]
    assert insertion_makespans(times, np.array(order), job).tolist() == expected


@given(SEEDS)
def test_no_swap_improves_a_polished_asymmetric_qap(seed):
    problem, rng = PROBLEMS["qap"], np.random.default_rng(seed)
    instance = problem.load(rng.integers(-5, 9, (2, 6, 6)))
    places = problem.polish(instance, rng.permutation(6))
    for pair in map(list, itertools.combinations(range(6), 2)):
        swapped = places.copy()
        swapped[pair] = places[pair[::-1]]
        assert problem.objective(instance, swapped) >= problem.objective(instance, places)


@given(SEEDS)
def test_the_eigenvalue_bound_holds_for_any_matrices_and_is_reached(seed):
    problem, rng = PROBLEMS["qap"], np.random.default_rng(seed)
    flows, distances = rng.normal(rng.normal(), size=(2, 5, 5))
    instance = problem.load((flows, distances))
    assert _projection_bound(instance) <= best_by_brute_force("qap", instance)
    order = rng.permutation(5)
    mirrored = problem.load((flows, -flows[order][:, order]))
    assert _projection_bound(mirrored) == pytest.approx(-(flows**2).sum())


@pytest.mark.parametrize("unit", [1e-90, 1e98])
@pytest.mark.filterwarnings("error")
def test_the_unit_of_a_qap_does_not_matter(unit):
    matrices = np.random.default_rng(0).integers(0, 50, (2, 9, 9))
    plain, scaled = (qt.solve("qap", one, effort=0.1) for one in (matrices, matrices * unit))
    assert scaled.objective == pytest.approx(plain.objective * unit**2, rel=1e-9, abs=0)
    assert scaled.optimum.value <= min(row.objective for row in scaled.baselines)


@given(SEEDS)
def test_no_run_ends_on_a_forbidden_pair(seed):
    problem, rng = PROBLEMS["assignment"], np.random.default_rng(seed)
    is_allowed = np.eye(6, 4, dtype=bool) | (rng.random((6, 4)) < 0.3)
    costs = np.where(is_allowed, rng.normal(size=(6, 4)), np.inf)
    instance = problem.load(costs)
    solution = problem.solution_of(instance, random_run(problem, instance, rng))
    for one in (solution, problem.polish(instance, solution)):
        pairs = problem.labelled(instance, one).items()
        assert sorted(column for _, column in pairs) == [0, 1, 2, 3]
        assert problem.objective(instance, one) == pytest.approx(sum(costs[p] for p in pairs))


def test_fractions_that_fill_a_capacity_exactly_fit():
    problem = PROBLEMS["knapsack"]
    instance = problem.load(([1, 1, 5], [0.1, 0.2, 0.3000001], 0.3))
    assert problem.legal_moves(instance, [0]).tolist() == [1]
    assert problem.optimum(instance).value == 2


@pytest.mark.parametrize(
    ("name", "source", "solution", "cause"),
    [
        ("qubo", np.eye(2), [1, 1], "different variables"),
        ("assignment", np.eye(2), [0], "2 different columns"),
        ("assignment", [[np.inf, 1], [1, 1]], [0, 1], "forbidden pair"),
        ("qap", np.ones((2, 2, 2)), [1, 1], "different locations"),
        ("colouring", nx.path_graph("abc"), [0, 1, 1], "'b', 'c'"),
        ("knapsack", ([1, 1], [2, 2], 3), [0, 1], "capacity is 3"),
        ("set_packing", ["ab".split(), ["ab", "c"]], [0, 1], "'ab'"),  # noqa: SIM905
        ("matching", nx.path_graph("abc"), [0, 1], "'b'"),
        ("flow_shop", np.ones((3, 2)), [0, 1], "3 different jobs"),
    ],
)
def test_an_infeasible_solution_is_refused(name, source, solution, cause):
    with pytest.raises(InputError, match=cause):
        PROBLEMS[name].objective(PROBLEMS[name].load(source), np.array(solution))


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_policy_trains_transfers_solves_and_reports(name, tmp_path):
    problem = PROBLEMS[name]
    model = qt.train_solver(problem, 5, steps=0)
    study = qt.transfer(model, 6, problem=problem, instances=4, fine_tune_steps=0, shot_instances=0)
    assert "With 95% confidence" in study.at(6).zero_shot.certificate.statement
    instance = problem.draw_instance(6, np.random.default_rng(0))
    found = qt.solve(problem, instance, model, decoding="greedy", polish=True)
    assert json.loads(json.dumps(found.to_dict()))["objective"] == found.objective
    found.write(tmp_path / "solution.csv")
    assert len((tmp_path / "solution.csv").read_text().splitlines()) > 1
    comparison, drawn = qt.report(found).sections
    assert drawn.figures
    assert "With no circuit" in comparison.text
    assert problem.dedicated_solvers in comparison.text
    with pytest.raises(TooLargeError):
        problem.draw_instance(10**6, np.random.default_rng(0))


def test_published_solutions_and_baselines_measure_as_published(shared_data):
    qap = PROBLEMS["qap"]
    for path in (shared_data / "qaplib").glob("*.sln"):
        _, cost, *places = map(int, path.read_text().split())
        instance = qap.load(path.with_suffix(".dat"))
        assert qap.objective(instance, np.array(places) - 1) == cost
        assert qap.optimum(instance).value <= cost
    assert qap.optimum(qap.load(shared_data / "qaplib/nug12.dat")).value == 493
    assert qap.optimum(qap.load(shared_data / "qaplib/nug30.dat")).value == 5266

    shop = PROBLEMS["flow_shop"]
    first = shop.load(shared_data / "flowshop/tai20_5.txt", instance=1)
    assert (shop.baselines(first)[0].objective, shop.optimum(first).value) == (1286, 1232)

    knapsack = PROBLEMS["knapsack"]
    assert knapsack.optimum(knapsack.load(shared_data / "knapsack/hp1.dat")).value == 3418
    chu_beasley = knapsack.load(shared_data / "knapsack/mknapcb1.txt")
    assert relaxations.profit_bound(chu_beasley)[0] == pytest.approx(24585.9, abs=0.05)

    colouring = PROBLEMS["colouring"]
    miles = colouring.load(shared_data / "colouring/miles500.col")
    assert colouring.baselines(miles)[0].objective == colouring.optimum(miles).value == 20
    assert len(colouring.load(shared_data / "colouring/DSJC250.5.col").graph.edges) == 15_668

    qubo = PROBLEMS["qubo"]
    beasley = qubo.load(shared_data / "qubo/bqp50-1.sparse")
    assert qubo.optimum(beasley).value <= -2098 <= qubo.baselines(beasley)[1].objective
