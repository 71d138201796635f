import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt
from qertify.graphs import find_problem
from qertify.graphs.transferring import terms
from qertify.graphs.transferring.scoring import Exam
from qertify.graphs.tsp.problem import PROBLEM
from qertify.graphs.vertex.bounds import cut_bound, independent_set_bound
from qertify.graphs.vertex.graph import Graph


@pytest.fixture(scope="module")
def model():
    return qt.train_solver("tsp", 6, circuit="equivariant", steps=20)


@pytest.fixture(scope="module")
def study(model):
    return qt.transfer(model, (12, 8, 70), instances=30, fine_tune_steps=2)


def test_the_terms_follow_the_papers_formulas():
    assert [terms.tetrahedral_number(size) for size in range(4)] == [1, 4, 10, 20]
    assert terms.generalisation_term(3, 80, math.exp(-5)) == pytest.approx(0.5 + 0.25)
    assert terms.generalisation_term(3, 80, 0.05, mixing_time=4) == pytest.approx(1.0)
    assert terms.worst_case_strength([1, -2]) * terms.size_gap(10, 15) == pytest.approx(
        4 * math.exp(2)
    )
    assert terms.structural_term(4, 10, longest_tour=5, shortest_tour=2) == pytest.approx(0.356)
    assert terms.quality([2, 4, 9, 0], [2, 2, 2, 6], worst=6).tolist() == [1, 0.5, 0, 1]


def test_alpha_never_sees_the_size_that_it_is_judged_on():
    drops = {20: 0.1, 40: 0.6}
    assert terms.fitted_strength(10, drops, judged_size=40) == pytest.approx(0.2)
    assert terms.fitted_strength(10, drops, judged_size=20) == pytest.approx(0.8)
    assert terms.fitted_strength(10, {20: 0.1}, judged_size=20) is None


def test_the_measures_are_those_of_the_policys_own_tours(model, study):
    instances = [
        Exam(PROBLEM, "unit-square", 8, 30, 0.05, 0).instance(index) for index in range(30)
    ]
    lengths = np.array([cities.tour_length(model.policy.tour(cities)) for cities in instances])
    optima = np.array([PROBLEM.optimum(cities).value for cities in instances])
    found = study.at(8).zero_shot
    assert found.mean_ratio == pytest.approx(np.mean(lengths / optima))
    assert found.ratio_score == pytest.approx(2 - found.mean_ratio)
    assert found.optimal_share == np.isclose(lengths, optima).mean()
    assert found.quality == pytest.approx(
        np.mean(1 - (lengths - optima) / (8 * math.sqrt(2) - optima))
    )
    assert study.at(70).exact_optima < 30 and study.at(8).fine_tuned.solver.sizes == (8,)


def test_the_training_size_stands_once_and_in_its_place(model, study):
    found = qt.transfer(model, (8, 6, 5), instances=30, fine_tune_steps=2)
    assert found.source.zero_shot.mean_ratio == study.source.zero_shot.mean_ratio
    tables = {title: table for title, (_, table) in found.sections().items()}
    assert [row[0] for row in tables["Certified"] if row[1] == "zero-shot"] == [5, 6, 8]
    assert tables["Classical baselines"][0] == ("size", 5, 6, 8)
    assert found.at(6).fine_tuned


def test_the_certificate_covers_the_true_mean_ratio(model):
    def mean_ratio_and_bound(count, seed):
        exam = Exam(PROBLEM, "unit-square", 9, count, 0.2, seed)
        instances = [exam.instance(index) for index in range(count)]
        objectives = np.array([exam.objective(model.policy, cities) for cities in instances])
        optima = np.array([exam.optimum(cities).value for cities in instances])
        found = exam.performance("zero-shot", model, objectives, optima, optima > 0)
        return found.mean_ratio, found.certificate.risk_bound

    truth, tight = mean_ratio_and_bound(2000, seed=1000)
    assert truth < tight < truth + 0.005
    means, bounds = np.transpose([mean_ratio_and_bound(40, seed) for seed in range(30)])
    assert np.mean(bounds < truth) <= 0.2 < np.mean(means < truth)


@pytest.mark.parametrize("problem", ["maxcut", "mis", "vertex-cover"])
def test_vertex_problems(problem):
    model = qt.train_solver(problem, 8, steps=2)
    study = qt.transfer(model, (10, 110), instances=10, fine_tune_steps=0, from_scratch=True)
    row = study.at(110)
    certificate = row.from_scratch.certificate
    if model.problem.maximise:
        assert 0 < certificate.return_bound < row.from_scratch.mean_ratio <= 1
    else:
        assert 1 <= row.from_scratch.mean_ratio < certificate.risk_bound < 2
    assert row.estimate.worst_case < row.estimate.fitted < row.estimate.source_quality


@given(st.integers(0, 10**6), st.integers(3, 14))
def test_the_bounds_for_vertex_problems_are_never_below_the_optimum(seed, size):
    rng, cuts, sets = np.random.default_rng(seed), find_problem("maxcut"), find_problem("mis")
    graph = cuts.generate(size, rng, rng.choice(cuts.families))
    assert cut_bound(graph).value >= cuts.optimum(graph).value
    graph = sets.generate(size, rng, rng.choice(sets.families))
    assert 1e-9 + independent_set_bound(graph).value >= sets.optimum(graph).value


def test_the_bounds_for_vertex_problems_meet_known_values():
    pentagon = Graph.from_edges(range(5), [(v, (v + 1) % 5) for v in range(5)], [0.5] * 5)
    assert cut_bound(pentagon).value == pytest.approx(0.5 * 2.5 * (1 + math.cos(math.pi / 5)))
    assert independent_set_bound(pentagon).value == 3


def test_the_command_repeats_the_call(cli, tmp_path, model, study):
    qt.save(model, tmp_path / "model.json")
    options = (
        "--sizes",
        "8,12,70",
        "--instances",
        30,
        "--fine-tune-steps",
        2,
        "--report",
        tmp_path / "page.html",
    )
    outcome = cli("transfer", tmp_path / "model.json", *options, "--json")
    assert outcome.code == 0 and json.loads(outcome.out) == study.to_dict()
    assert (tmp_path / "page.html").read_text().count("<img") == 3
    assert study.at(70).zero_shot.certificate.limit in str(study)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"sizes": [2]}, "size must be"),
        ({"sizes": []}, "at least one size"),
        ({"sizes": 5000}, "no bound on the optimum"),
        ({"instances": 0}, "instances must be"),
        ({"delta": 1.5}, "delta"),
        ({"family": "moon"}, "family for tsp must be one of"),
    ],
)
def test_bad_arguments_are_refused(model, arguments, message):
    with pytest.raises(qt.InputError, match=message):
        qt.transfer(model, **arguments)
