import json

import numpy as np
import pytest

import qertify as qt
from qertify.data import synthetic
from qertify.engines.exact import ExactEngine
from qertify.rl import BANDIT
from qertify.studies.selection import tables

QUICK = {
    "estimator": qt.QuantumClassifier(steps=20),
    "entanglers": ["none", "ring"],
    "layers": [1],
    "seeds": 2,
}


@pytest.fixture
def table():
    return synthetic("interaction", 80, 0)


def test_parity_needs_an_entangled_circuit_and_its_bound_holds_on_fresh_rows():
    selection = qt.select(*synthetic("parity", 400, 0), entanglers=["none", "linear"], layers=[2])
    assert selection.recommended.entangler == "linear"
    assert (
        1 - selection.model.score(*synthetic("parity", 4000, 1))
        <= selection.certificate.risk_bound
        < 0.3
    )


def test_on_two_class_wine_the_winner_is_simpler_than_the_median():
    X, y = qt.load_dataset("wine")
    selection = qt.select(
        X[y != "class_2"].to_numpy(), y[y != "class_2"], entanglers=["none", "full"]
    )
    median = np.median([candidate.effective_dimension for candidate in selection.candidates])
    assert selection.recommended.effective_dimension < median


def test_the_default_circuit_competes_unless_a_setting_rules_it_out():
    X, y = qt.load_dataset("digits", rows=400)
    selection = qt.select(X, y, estimator=qt.QuantumClassifier(steps=30), seeds=1)
    assert len(selection.candidates) == 16
    best = selection.front[-1]
    assert (best.name, best.circuit.qubits) == ("the default circuit", 8)
    narrow = qt.QuantumClassifier(steps=1, qubits=2)
    assert len(qt.select(X[:60], y[:60], estimator=narrow, seeds=1).candidates) == 15


def test_the_certifying_rows_change_nothing_but_the_bound(table):
    X, y = table
    before = qt.select(X, y, **QUICK)
    rows = before.certificate.certifying_rows
    X[rows], y[rows] = 5 * X[rows] + 1, 1 - before.model.predict(5 * X[rows] + 1)
    after = qt.select(X, y, **QUICK)
    assert after.candidates == before.candidates
    assert after.model.model_.parameters.tobytes() == before.model.model_.parameters.tobytes()
    assert after.certificate.risk_bound == 1


def test_groups_stay_whole_in_the_folds_and_are_what_is_counted(table, monkeypatch):
    X, y = table
    X[:, 0] = groups = np.arange(80) // 4
    searches, trial = [], tables.Search.trial
    monkeypatch.setattr(
        tables.Search, "trial", lambda self, *job: searches.append(self) or trial(self, *job)
    )
    certificate = qt.select(X, y, groups=groups, **QUICK).certificate
    assert (certificate.unit, certificate.training_units + certificate.certifying_units) == (
        "group",
        20,
    )
    seen = searches[0].task.table[:, 0]
    assert set(seen).isdisjoint(groups[certificate.certifying_rows])
    assert all(
        set(seen[training]).isdisjoint(seen[validation])
        for training, validation in searches[0].folds
    )


def test_own_circuits_keep_their_names_and_a_plateau_is_flagged(table):
    builder = qt.CircuitBuilder(24)
    for qubit, feature in enumerate(builder.inputs(4) * 6):
        builder.ry(feature + builder.weight(), qubit)
    circuits = {
        "global": builder.build(" ".join(f"Z{q}" for q in range(24))),
        "small": qt.hardware_efficient(4, 1),
    }
    selection = qt.select(*table, circuits, estimator=QUICK["estimator"], seeds=1)
    assert {one.name: one.plateau.is_barren for one in selection.candidates} == {
        "global": True,
        "small": False,
    }
    assert "global: Barren plateau" in str(selection)


def test_a_regression_is_scored_by_r_squared():
    X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    selection = qt.select(
        X, 100 * X[:, 0], entanglers="none", layers=[1], seeds=1, target_range=(-100, 100)
    )
    assert selection.metric == "R^2"
    assert 0.9 < selection.recommended.validation_score <= 1
    assert selection.certificate.loss_range == (0, 200)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"delta": 0}, "delta"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": 10**6}, "limit"),
        ({"entanglers": ["star"]}, "star"),
        ({"layers": [1.5]}, "layers"),
        ({"layers": []}, "no candidate"),
        ({"circuits": ["a.qasm"]}, "not a Circuit"),
        ({"circuits": {"blind": qt.CircuitBuilder(1).h(0).build()}}, "'blind'.*no inputs"),
        ({"estimator": "forest"}, "QuantumClassifier"),
        ({"estimator": qt.QuantumClassifier(qt.hardware_efficient(4, 1))}, "circuit of its own"),
        ({"groups": np.arange(80) % 3}, "Too few groups"),
        ({"target_range": (0, 1)}, "regressors"),
        ({"random_state": np.random.default_rng(0)}, "random_state"),
    ],
)
def test_bad_settings_name_their_cause(table, settings, cause):
    with pytest.raises(qt.InputError, match=cause):
        qt.select(*table, **settings)


def test_only_the_winner_runs_on_a_backend(table):
    class Counted(qt.Engine):
        exact = False

        def expectation(self, circuit, weights, inputs):
            seen.add(circuit)
            return ExactEngine().expectation(circuit, weights, inputs)

    seen = set()
    estimator = qt.QuantumClassifier(steps=5, engine=Counted(), backend_steps=0)
    selection = qt.select(*table, **QUICK | {"estimator": estimator})
    assert seen == {selection.recommended.circuit}
    assert selection.certificate.engine == "Counted"


def test_a_policy_that_can_see_beats_one_that_cannot_and_is_certified_on_other_episodes():
    blind = qt.CircuitBuilder(1)
    blind.inputs(4)
    circuits = {"blind": blind.ry(blind.weight(), 0).build(), "seeing": qt.reuploading(4, 2)}
    selection = qt.select_policy(BANDIT, circuits, seeds=1, episodes=400, updates=60)
    assert selection.recommended.name == "seeing"
    assert 0.5 < selection.certificate.return_bound < 1 - selection.certificate.empirical_risk
    assert 1 - selection.certificate.empirical_risk != pytest.approx(
        selection.recommended.validation_score
    )
    assert selection.certificate.model is selection.model


def test_the_command_saves_the_certified_model_and_its_report(cli, tmp_path):
    model, report = tmp_path / "model.json", tmp_path / "report.html"
    quick = ["--entanglers", "none,ring", "--layers", "1", "--seeds", "1", "--steps", "30"]
    result = json.loads(
        cli("select", "iris", *quick, "--json", "-o", model, "--report", report).out
    )
    assert result["recommended"] in result["candidates"] and len(result["candidates"]) == 2
    assert qt.load(model).entangler == result["recommended"]["entangler"]
    assert result["recommended"]["name"] in report.read_text(encoding="utf-8")


def test_the_command_selects_a_policy(cli):
    outcome = cli(
        "select",
        BANDIT,
        "--policy",
        "--entanglers",
        "none",
        "--layers",
        "1",
        "--steps",
        "5",
        "--json",
    )
    assert 0 <= json.loads(outcome.out)["certificate"]["return_bound"] <= 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["iris", "--layers", "two"], "--layers"),
        (["iris", "--circuit", "a.qasm", "--layers", "2"], "--circuit"),
        (["iris", "--max-steps", "9"], "--policy"),
        ([BANDIT, "--policy", "--target", "y"], "--target"),
    ],
)
def test_the_command_refuses_options_that_clash(cli, arguments, cause):
    outcome = cli("select", *arguments)
    assert outcome.code == 2 and cause in outcome.err
