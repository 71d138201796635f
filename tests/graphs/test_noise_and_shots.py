"""Graph policies under noise and shots, against the engines run on each move's own circuit."""

import itertools
import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import qertify as qt
from qertify.base.threads import one_thread
from qertify.graphs import decode, default_solver, find_problem
from qertify.graphs.ising_move import NO_ANCHOR, Fading, IsingMove, noisy_values, sampled
from qertify.graphs.measuring import Measuring
from qertify.graphs.noisy_rollouts import MeasuredPolicy
from qertify.graphs.rules import NO_MOVE
from qertify.graphs.transferring.scoring import Exam
from qertify.graphs.tsp.equivariant import EquivariantPolicy
from qertify.graphs.tsp.joint_shots import sampled_jointly

TSP = find_problem("tsp")
PUBLISHED = EquivariantPolicy.from_angles(1.0, 1.1)
PAULI = qt.Noise(0.02, two_qubit=0.03, phase_damping=0.05, readout=0.04)
DAMPED = qt.Noise(0.02, two_qubit=0, amplitude_damping=0.04, phase_damping=0.05, readout=0.04)
EVERY = qt.Noise(0.02, two_qubit=0.03, amplitude_damping=0.04, phase_damping=0.05, readout=0.04)
chances = st.sampled_from([0.0, 0.01, 0.2, 0.8, 1.0])


class Scattered(qt.Problem):
    """The heaviest items of which no two are neighbours on a ring."""

    maximise = True

    def generate(self, size, rng):
        return rng.random(size)

    def legal_moves(self, values, chosen):
        near = {(item + step) % len(values) for item in chosen for step in (-1, 0, 1)}
        return set(range(len(values))) - near

    def objective(self, values, chosen):
        return float(sum(values[item] for item in chosen))


class Sparsest(qt.GraphCircuit):
    def build(self, graph):
        builder = qt.CircuitBuilder(graph.size)
        gamma, is_open = builder.weight("gamma"), builder.inputs(graph.size)
        for u, v in graph.edges:
            builder.rxx(gamma * is_open[u] * is_open[v], u, v)
        return builder.build([f"Z{v}" for v in range(graph.size)])

    def inputs(self, graph, state, moves):
        return [v in moves for v in range(graph.size)]


def scores_on_engines(policy, instance, moves, noise=None, engine="auto"):
    circuit = qt.noisy(policy.circuit(instance, moves), noise)
    readouts = qt.expectation(circuit, policy.parameters[: circuit.n_weights], engine=engine)
    return policy.move_scores(instance, moves, readouts[0])


def greedy_run(problem, policy, instance, noise=None, shots=None, seed=0):
    measuring = Measuring().changed(noise, shots)
    walker = MeasuredPolicy(problem, policy, measuring, [seed]).walker(instance)
    return walker.complete(walker.starts[:1, None])


@settings(max_examples=60)
@given(st.integers(0, 2**32 - 1), st.tuples(*[chances] * 5), st.booleans())
def test_the_closed_form_is_the_density_matrixs_value(seed, strengths, has_anchor):
    rng, noise = np.random.default_rng(seed), qt.Noise(*strengths)
    fading = Fading.of(noise)
    graph = nx.complete_graph(5) if fading.suits_triangles else nx.complete_bipartite_graph(2, 3)
    pairs = rng.permutation(np.array(graph.edges))[1:]
    read = np.arange(5) if not has_anchor else np.arange(1 if fading.suits_triangles else 2, 5)
    angles, (phases, mixers) = rng.normal(size=len(pairs)), rng.normal(size=(2, len(read)))
    anchor = 0 if has_anchor else NO_ANCHOR
    move = IsingMove(5, anchor, read, phases, mixers, pairs, np.cos(angles), np.sin(angles))
    circuit = move.circuit("Z0 " * has_anchor + f"Z{qubit}" for qubit in read)
    expected = qt.expectation(qt.noisy(circuit, noise))[0]
    assert noisy_values(move, fading) == pytest.approx(expected, abs=1e-12)


def case(name):
    if name == "own problem":
        return Scattered(), qt.train_solver(Scattered(), 6, steps=1).policy
    if name == "own circuit":
        return find_problem("mis"), qt.train_solver("mis", 5, circuit=Sparsest(), steps=0).policy
    others = {
        "published": lambda: PUBLISHED,
        "deep": lambda: EquivariantPolicy.from_angles([1.0, 0.5], [1.1, 0.2]),
        "su2": lambda: qt.train_solver("tsp", 5, circuit="su2", steps=0).policy,
    }
    if name in others:
        return TSP, others[name]()
    return find_problem(name), default_solver(name).policy


@pytest.mark.parametrize("noise", [PAULI, DAMPED, EVERY, qt.Noise(0.97)], ids=str)
@pytest.mark.parametrize(
    "name",
    [
        "tsp",
        "maxcut",
        "mis",
        "vertex-cover",
        "published",
        "deep",
        "su2",
        "own problem",
        "own circuit",
    ],
)
def test_every_noisy_move_is_the_engines_choice(name, noise):
    problem, policy = case(name)
    instance = problem.draw_instance(7, np.random.default_rng(3))
    run = greedy_run(problem, policy, instance, noise)
    moves = run.moves[0][run.moves[0] != NO_MOVE].tolist()
    assert run.objectives[0] == pytest.approx(
        problem.objective(instance, problem.solution_of(instance, run.moves[0]))
    )
    for step in range(problem.any_first_move, len(moves)):
        legal = problem.checked_moves(instance, tuple(moves[:step])).tolist()
        values = scores_on_engines(policy, instance, moves[:step], noise)
        scores = dict(zip(legal, values, strict=True))
        assert scores[moves[step]] == pytest.approx(values.max(), abs=1e-12)
        if name in ("tsp", "mis", "own problem") and run.runners_up[0, step] != NO_MOVE:
            gap = values.max() - scores[run.runners_up[0, step]]
            assert run.margins[0, step] == pytest.approx(gap, abs=1e-12)


@pytest.mark.parametrize("noise", [PAULI, DAMPED], ids=str)
def test_the_published_circuits_scores_under_noise(noise):
    cities, moves = TSP.generate(7, np.random.default_rng(0)), [0, 5, 3]
    correlations = PUBLISHED.closed_form(cities).noisy_correlations(Fading.of(noise))
    values = correlations(3) * cities.matrix()[3]
    expected = scores_on_engines(PUBLISHED, cities, moves, noise)
    assert np.delete(values, moves) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("noise", "error"),
    [(qt.Noise(0.02, 0, phase_damping=0.05, readout=0.04), 1e-12), (PAULI, 0.01)],
)
def test_the_products_of_the_published_circuits_terms(noise, error):
    cities, policy = (
        TSP.generate(6, np.random.default_rng(0)),
        EquivariantPolicy.from_angles(1, 1.3),
    )
    pairs = list(itertools.combinations([1, 2, 4, 5], 2))
    circuit = policy.circuit(cities, [0, 3]).with_readouts(f"Z{v} Z{w}" for v, w in pairs)
    expected = qt.expectation(qt.noisy(circuit, noise), policy.parameters)[0]
    _, products = policy.closed_form(cities).pair_correlations(Fading.of(noise))
    assert abs(products[*zip(*pairs, strict=True)] - expected).max() < error


def test_joint_shots_have_the_covariance_of_real_ones():
    cities, rng = TSP.generate(5, np.random.default_rng(0)), np.random.default_rng(0)
    policy, among = EquivariantPolicy.from_angles(1, 1.5), [1, 2, 3, 4]
    weights = np.tile(policy.parameters, (4000, 1))
    real = qt.expectation(policy.circuit(cities, [0]), weights, engine=qt.Shots(100, 0))
    real = real.reshape(4000, 4) / cities.matrix()[0, 1:]
    anchored, products = policy.closed_form(cities).pair_correlations(Fading.of(qt.Noise()))
    terms = anchored[0, among], products[1:, 1:]
    ours = np.array([sampled_jointly(*terms, 100, rng) for _ in range(4000)])
    assert ours.mean(axis=0) == pytest.approx(real.mean(axis=0), abs=0.01)
    assert 100 * np.cov(ours.T) == pytest.approx(100 * np.cov(real.T), abs=0.1)
    assert np.corrcoef(real.T)[np.triu_indices(4, 1)].max() > 0.25


@pytest.mark.parametrize(("shots", "value"), [(1, 0.3), (20, 0.9), (100, -0.1), (4096, 0.37)])
def test_a_terms_shots_are_binomial(shots, value):
    rng, binomial = np.random.default_rng(0), stats.binom(shots, (1 + value) / 2)
    counts = np.rint((sampled(np.full(20_000, value), shots, rng) + 1) * shots / 2)
    uniform = binomial.cdf(counts - 1) + rng.random(len(counts)) * binomial.pmf(counts)
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3


def quality_both_ways(name, size, shots, runs):
    """The objectives on one instance by the closed form, and with whole bit strings drawn."""
    problem, policy = case(name)
    instance = problem.draw_instance(size, np.random.default_rng(1))
    apart = [greedy_run(problem, policy, instance, 0, shots, seed) for seed in range(runs)]
    engine, circuits, together = qt.Shots(shots, seed=0), {}, []
    for _ in range(runs):
        moves = (0,) * problem.any_first_move
        while len(legal := problem.checked_moves(instance, moves)):
            if moves not in circuits:
                circuits[moves] = policy.circuit(instance, moves)
            weights = policy.parameters[: circuits[moves].n_weights]
            readouts = qt.expectation(circuits[moves], weights, engine=engine)[0]
            moves += (int(legal[policy.move_scores(instance, moves, readouts).argmax()]),)
        together.append(problem.state_objective(instance, moves))
    return [run.objectives[0] for run in apart], together


@pytest.mark.parametrize(("name", "shots"), [("tsp", 8), ("published", 64), ("maxcut", 8)])
def test_the_closed_forms_shots_give_solutions_as_good_as_real_shots_do(name, shots):
    apart, together = quality_both_ways(name, 7, shots, runs=150)
    assert np.std(apart) > 0
    assert stats.ttest_ind(apart, together, equal_var=False).pvalue > 1e-3


@pytest.mark.parametrize("name", ["tsp", "maxcut", "mis", "vertex-cover"])
def test_shipped_policies_lose_under_2_percent_with_4096_shots(name):
    exact = default_solver(name)
    assert (exact.noise, exact.shots) == (None, None)
    exam = Exam(exact.problem, exact.families[0], size=100, count=100, delta=0.05, seed=5)

    def total(solver):
        return sum(
            exam.objective(exam.measured(solver, at), exam.instance(at)) for at in range(100)
        )

    assert total(exact.under(shots=4096)) / total(exact) == pytest.approx(1, abs=0.02)
    assert total(exact.under(shots=1)) / total(exact) != pytest.approx(1, abs=0.02)


def test_shots_follow_the_seed_and_not_the_threads():
    points = np.random.default_rng(0).random((30, 2))

    def tour(seed):
        return qt.solve("tsp", points, shots=4, effort=0.05, seed=seed).solution

    with one_thread():
        alone = tour(0)
    assert alone == tour(0) != tour(1)
    first, second = (qt.solve("tsp", points, shots=4, effort=0.05) for _ in range(2))
    assert first.seed != second.seed
    assert first.solution == tour(first.seed)


def test_each_instance_of_an_exam_has_its_own_shots():
    solver = default_solver("tsp").under(shots=4)
    exam = Exam(TSP, "unit-square", size=20, count=9, delta=0.05, seed=0)
    walkers = (exam.measured(solver, index).walker(exam.instance(0)) for index in range(9))
    assert len({decode(TSP, walker).objective for walker in walkers}) == 9


def test_a_saved_policy_holds_its_noise_and_shots(cli, tmp_path):
    path, noise = tmp_path / "cut.json", "depolarising=0.00123456789,readout=0.01"
    cli("train", "maxcut", "--size", 10, "--steps", 2, "--noise", noise, "--shots", 8, "-o", path)
    model, graph = qt.load(path), nx.karate_club_graph()
    assert (model.noise, model.shots) == (noise, 8)
    again = json.loads(cli(*model.command.split()[1:], "--json").out)
    assert again["parameters"] == model.parameters.tolist()
    assert again["parameters"] != qt.train_solver("maxcut", 10, steps=2).parameters.tolist()
    assert "8 shots a move under the noise" in qt.solve("maxcut", graph, model).verdict
    ideal = qt.solve("maxcut", graph, model, noise=0, shots=0)
    assert ideal.solution == qt.solve("maxcut", graph, model.policy).solution
    study = qt.transfer(model, 12, instances=10, fine_tune_steps=1).at(12)
    for found in (study.zero_shot, study.fine_tuned):
        assert f"8 shots a move under the noise {noise}" in found.certificate.predictor
        assert (found.solver.noise, found.solver.shots) == (noise, 8)
    assert "shots" not in study.simple_rule.certificate.predictor


def test_transfer_shows_that_the_published_circuit_needs_more_shots():
    options = {"instances": 16, "fine_tune_steps": 0, "reference": "simple-rule"}
    published = qt.train_solver("tsp", 6, circuit="equivariant", trainer="q-learning", steps=0)
    study = qt.transfer(replace(published, policy=PUBLISHED), 30, shots=256, **options)
    assert study.at(30).zero_shot.mean_ratio > 1.1
    assert study.at(30).shots_needed.shots > max(256, study.source.shots_needed.shots)
    assert "Shots needed" in str(study)
    assert qt.transfer(default_solver("tsp"), 30, **options).at(30).shots_needed.shots <= 4096


def test_what_cannot_run_is_refused_by_cause():
    points = np.random.default_rng(0).random((40, 2))
    with pytest.raises(qt.TooLargeError, match="no closed form"):
        qt.solve("tsp", points, PUBLISHED, noise=EVERY)
    with pytest.raises(qt.InputError, match="Q-learning"):
        qt.train_solver("tsp", 5, trainer="q-learning", shots=10)
    with pytest.raises(qt.InputError, match="shots"):
        qt.solve("tsp", points, shots=-1)
    with pytest.raises(qt.InputError, match="under noise"):
        qt.analyze(default_solver("mis").under(0.1))
