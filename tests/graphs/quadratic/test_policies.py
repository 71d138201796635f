"""The discrete problems' circuit and boards, against a state vector and the plain rules."""

import collections
import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.optimize import linear_sum_assignment

import qertify as qt
from qertify.errors import InputError, TooLargeError
from qertify.graphs import decode, default_solver, find_problem
from qertify.graphs.discrete.instances import (
    Assignment,
    Colouring,
    FlowShop,
    Packing,
    Qap,
    Qubo,
    SetPacking,
)
from qertify.graphs.measuring import Measuring
from qertify.graphs.quadratic.moves import Step
from qertify.graphs.quadratic.policy import BOARDS
from qertify.graphs.rules import NO_MOVE, Rules
from qertify.graphs.vertex.graph import Graph

seeds = st.integers(0, 2**32 - 1)
every_problem = pytest.mark.parametrize("name", BOARDS)


def drawn(name, size, rng):
    """Of any family, and for a QAP also asymmetric, with diagonals."""
    problem = find_problem(name)
    if name == "qap" and rng.random() < 0.5:
        return Qap.of(*rng.normal(size=(2, size, size)))
    return problem.draw_instance(size, rng, rng.choice(problem.families))


def scrambled(name, rng):
    """With strong couplings, so that they decide some moves."""
    policy = default_solver(name).policy
    return policy.with_parameters(rng.normal([0, 0, 0, 0, 2, -1], 0.3))


def first_run(policy, instance):
    walker = policy.walker(instance)
    runs = walker.complete(walker.starts[:1, None])
    return runs.moves[0][runs.moves[0] != NO_MOVE].tolist(), runs


def replayed(problem, instance, moves):
    """The objective by the plain rules, which also check that each move is legal and none left."""
    state = Rules.state_after(problem, instance, moves[moves != NO_MOVE].tolist())
    assert not len(problem.checked_moves(instance, state))
    return problem.state_objective(instance, state)


@every_problem
def test_every_move_is_the_state_vectors_choice(name):
    rng, entangled = np.random.default_rng(2), 0
    instance, policy = drawn(name, 9, rng), scrambled(name, rng)
    (moves, runs), score = first_run(policy, instance), policy.scorer(instance)
    for step, move in enumerate(moves):
        circuit = policy.circuit(instance, moves[:step])
        competing = policy.competing_moves(instance, moves[:step]).tolist()
        state, width = Statevector(qt.to_qiskit(circuit)), len(competing)
        readouts = [SparsePauliOp.from_sparse_list([("Z", [q], 1)], width) for q in range(width)]
        values = np.array([state.expectation_value(one).real for one in readouts])
        assert values[competing.index(move)] == pytest.approx(values.max())
        legal = find_problem(name).checked_moves(instance, moves[:step])
        (own_score,) = policy.move_scores(instance, moves[:step], values)[legal == move]
        assert own_score == pytest.approx(values.max())
        entangled += "rzz" in qt.to_qiskit(circuit).count_ops()
        scores = score(moves[:step], policy.parameters[None])[0]
        if step and width > 1:
            margin = np.diff(np.sort(scores))[-1]
            assert runs.margins[0, step] == pytest.approx(margin, abs=1e-6)
        if scores.min() < -1e-6:  # the closed form leaves only a scale free
            reference = np.argmin(np.where(scores < -1e-6, np.abs(values - 0.4), np.inf))
            scale = np.log(values[reference]) / scores[reference]
            assert values == pytest.approx(np.exp(scale * scores), abs=1e-6)
    assert entangled


@every_problem
@settings(max_examples=8)
@given(seed=seeds, size=st.integers(3, 14))
def test_runs_and_rebuilds_follow_the_plain_rules(name, seed, size):
    problem, rng = find_problem(name), np.random.default_rng(seed)
    instance, prefix = drawn(name, size, rng), []
    for _ in range(rng.integers(size)):
        if len(legal := problem.checked_moves(instance, tuple(prefix))):
            prefix.append(int(rng.choice(legal)))
    walker = scrambled(name, rng).walker(instance)
    runs = walker.complete(np.array([prefix], dtype=np.int64))
    assert runs.moves[0, : len(prefix)].tolist() == prefix
    assert replayed(problem, instance, runs.moves[0]) == pytest.approx(runs.objectives[0])
    chain, random, plan = (
        walker.chain(runs.moves[0]),
        np.array([seed], np.uint64),
        walker.annealing(),
    )
    for temperature in (10 * plan.hot, plan.hot, plan.cold):
        claimed = problem.cost_sign * chain.rebuild(60, temperature, random)
        cost = problem.cost_sign * replayed(problem, instance, chain.moves())
        assert claimed <= problem.cost_sign * runs.objectives[0]
        is_packing = isinstance(instance, Packing)  # the last items may be added afterwards
        assert cost == pytest.approx(claimed) or (is_packing and cost < claimed)


def relabelled(name, size, rng):
    """An instance with no ties, the same one renumbered, and each new move's old number."""
    rows, columns = rng.permutation(size), rng.permutation(size)
    table, other = rng.random((2, size, size))
    cells = np.add.outer(rows * size, columns).ravel()
    if name == "qubo":
        pairs, values = np.argwhere(np.triu(table < 0.6)), rng.normal(size=size**2)
        both = pairs, np.argsort(rows)[pairs]
        instances = [Qubo.of(range(size), ends, values[: len(pairs)]) for ends in both]
        return *instances, np.add.outer(2 * rows, [0, 1]).ravel()
    if name in ("assignment", "matching"):
        return *map(find_problem(name).load, (table, table[rows][:, columns])), cells
    if name == "qap":
        renumbered = Qap.of(table[rows][:, rows], other[columns][:, columns])
        return Qap.of(table, other), renumbered, cells
    if name == "flow-shop":
        places = np.add.outer(rows * size, np.arange(size)).ravel()
        return FlowShop.of(table), FlowShop.of(table[rows]), places
    kind, uses = (Packing, table) if name == "knapsack" else (SetPacking, 1.0 * (table < 0.3))
    room = table.sum(axis=0) / 2 if name == "knapsack" else np.ones(size)
    renumbered = kind.of(other[0, rows], uses[rows][:, columns], room[columns])
    return kind.of(other[0], uses, room), renumbered, rows


@pytest.mark.parametrize("name", sorted(set(BOARDS) - {"colouring"}))
@settings(max_examples=6)
@given(seed=seeds)
def test_relabelling_relabels_the_choices(name, seed):
    instance, renumbered, old_numbers = relabelled(name, 10, np.random.default_rng(seed))
    policy = default_solver(name).policy
    (moves, runs), (others, _) = first_run(policy, instance), first_run(policy, renumbered)
    score, compared = policy.scorer(instance), 0
    for step, (move, other) in enumerate(zip(moves, others, strict=True)):
        scores = np.sort(score(moves[:step], policy.parameters[None])[0])
        if len(scores) > 1 and scores[-1] - scores[-2] < 1e-5:
            break  # a tie goes to the lowest number
        assert old_numbers[other] == move
        compared += 1
    if compared == len(moves):
        assert first_run(policy, renumbered)[1].objectives == pytest.approx(runs.objectives)


@settings(max_examples=10)
@given(seed=seeds)
def test_relabelling_vertices_and_colours_relabels_the_scores(seed):
    rng, size, policy = np.random.default_rng(seed), 12, default_solver("colouring").policy
    edges, vertices = np.argwhere(np.triu(rng.random((size, size)) < 0.6, 1)), rng.permutation(size)
    instance, other = (
        Colouring.of(Graph.from_edges(range(size), e)) for e in (edges, vertices[edges])
    )
    moves, palette = np.array(first_run(policy, instance)[0][: size - 2]), instance.palette
    used = (moves % palette).max() + 1
    colours = np.append(rng.permutation(used), np.arange(used, palette))
    new_numbers = np.add.outer(vertices * palette, colours).ravel()
    step = Step.after(policy.walker(instance), moves)
    renumbered = Step.after(policy.walker(other), new_numbers[moves])
    order = np.argsort(new_numbers[step.moves])
    if len(step.moves) < 6:  # else a tie may decide which moves compete
        assert renumbered.moves.tolist() == new_numbers[step.moves][order].tolist()
        assert renumbered.scores(policy.weights) == pytest.approx(
            step.scores(policy.weights)[order]
        )


@pytest.mark.parametrize("name", sorted(set(BOARDS) - {"colouring"}))
def test_the_default_search_finds_a_small_optimum(name):
    problem = find_problem(name)
    instance = drawn(name, 7, np.random.default_rng(5))
    solution = qt.solve(name, instance, effort=0.1)
    assert solution.decoding == "rebuild"
    assert problem.optimum(instance).exact
    assert solution.objective == pytest.approx(problem.optimum(instance).value)
    assert len(solution.without_circuit) == 2


def test_the_search_finds_a_planted_colouring_that_the_first_run_misses():
    graph = nx.random_partition_graph([15] * 6, 0, 0.3, seed=0)
    assert qt.solve("colouring", graph, decoding="greedy").objective > 6
    assert qt.solve("colouring", graph, effort=0.1).objective == 6


@pytest.mark.parametrize("never", [np.inf, 1e12])
def test_an_assignment_with_ties_and_forbidden_cells_is_optimal(never):
    rng = np.random.default_rng(0)
    table = np.where(rng.random((40, 45)) < 0.5, never, rng.integers(0, 30, (40, 45)))
    best = table[linear_sum_assignment(table)].sum()
    assert qt.solve("assignment", Assignment.of(table)).objective == best


@pytest.mark.parametrize(
    ("name", "instance", "objective"),
    [
        ("qubo", Qubo.of(range(1), [(0, 0)], [-2.0]), -2),
        ("qubo", Qubo.of(range(3), [], [], offset=4), 4),
        ("qap", Qap.of([[2.0]], [[3.0]]), 6),
        ("qap", Qap.of(np.zeros((3, 3)), np.ones((3, 3))), 0),
        ("qap", Qap.of(np.diag([1.0, 2]), np.diag([1.0, 2])), 4),
        ("assignment", Assignment.of([[5.0]]), 5),
        ("assignment", Assignment.of(np.full((3, 4), 1e90)), 3e90),
        ("colouring", Colouring.of(Graph.from_edges(range(3), np.empty((0, 2), int))), 1),
        ("colouring", Colouring.of(Graph.from_networkx(nx.complete_graph(5))), 5),
        ("colouring", Colouring.of(Graph.from_networkx(nx.cycle_graph(600))), 2),
        ("knapsack", Packing.of([1, 2], [[3], [4]], [2]), 0),
        ("knapsack", Packing.of([1, -2, 4], [[0], [0], [0]], [0]), 5),
        ("knapsack", Packing.of([1, 1, 1.5], [[0.1], [0.2], [0.25]], [0.3]), 2),
        ("knapsack", Packing.of([10, 20, 15], [[1], [2], [3]], [5]), 35),
        ("knapsack", Packing.of([2] * 9 + [30], [[1]] * 9 + [[100]], [100]), 30),
        ("set-packing", SetPacking.of([3, 2, -1], [[0], [1], [1]], [1]), 5),
        ("set-packing", SetPacking.of([-1], [[1]], [1]), 0),
        ("flow-shop", FlowShop.of([[1.0, 2.0]]), 3),
        ("flow-shop", FlowShop.of(np.zeros((3, 2))), 0),
    ],
)
def test_toys_and_degenerate_instances(name, instance, objective):
    assert qt.solve(name, instance, effort=0.2).objective == pytest.approx(objective)
    beam = qt.solve(name, instance, decoding="beam", effort=0.01)
    assert beam.problem.cost_sign * (beam.objective - objective) >= -1e-9 * abs(objective)


@every_problem
def test_the_closed_form_under_noise_is_the_density_matrixs(name):
    rng = np.random.default_rng(3)
    instance, policy = drawn(name, 8, rng), scrambled(name, rng)
    step = Step.after(policy.walker(instance), first_run(policy, instance)[0][:1])
    for noise in ("depolarising=0.02,readout=0.01", "amplitude_damping=0.05,phase_damping=0.1"):
        measuring = Measuring().changed(noise)
        simulated = qt.expectation(measuring.noisy(step.circuit(policy.weights)), [])[0]
        assert step.readouts(policy.weights, measuring, rng) == pytest.approx(simulated)


@every_problem
def test_measured_runs_are_feasible_and_follow_the_seed(name):
    problem, solver = find_problem(name), default_solver(name)
    instance = drawn(name, 10, np.random.default_rng(4))
    runs = [
        decode(problem, solver.under(0.01, shots=2).measured(seed).walker(instance))
        for seed in (0, 0, 1, 2)
    ]
    for run in runs:
        assert replayed(problem, instance, run.moves) == pytest.approx(run.objective)
    assert runs[0].moves.tolist() == runs[1].moves.tolist()
    assert any(one.moves.tolist() != two.moves.tolist() for one, two in itertools.pairwise(runs))


def test_a_circuit_is_refused_after_an_illegal_or_a_last_move():
    policy, instance = default_solver("qap").policy, Qap.of(*np.ones((2, 2, 2)))
    with pytest.raises(InputError, match="not legal"):
        policy.circuit(instance, [0, 99])
    with pytest.raises(InputError, match="end the run"):
        policy.circuit(instance, [0, 3])


def test_a_knapsack_too_wide_to_hold_densely_is_refused():
    from scipy.sparse import eye_array

    with pytest.raises(TooLargeError, match="set-packing"):
        qt.solve("knapsack", Packing.of(np.ones(6000), eye_array(6000), np.ones(6000)))


def test_the_users_own_named_tuples_keep_their_fields():
    import numba

    default_solver("qubo").policy.walker(Qubo.of(range(1), [], []))
    offer = collections.namedtuple("Offer", "cost take")
    assert numba.njit(lambda one: one.cost + one.take)(offer(1.0, 2)) == 3
