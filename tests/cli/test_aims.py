import json

import numpy as np
import pandas as pd
import pytest

import qertify as qt

COMMANDS = {
    "fit": ("fit", "--layers", 1, "--train-share", 0.5),
    "select": ("select", "--layers", 1, "--entanglers", "none", "--seeds", 1),
}


@pytest.fixture(params=COMMANDS)
def run(request, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)).round(2), columns=["a", "b"])
    table["state"] = np.where(table["a"] + rng.normal(0, 0.5, 300) > 0.5, "ill=1", "well")
    table["cost"], table["w"] = 100 * table["a"] + 0.5, rng.uniform(0, 2, 300).round(1)
    table.to_csv("table.csv", index=False)
    pd.get_dummies(table, columns=["state"], dtype=int).to_csv("one-hot.csv", index=False)

    def run(*options, data="table.csv"):
        quick = ("--qubits", 2, "--steps", 40, "--json", "-o", "model.json")
        outcome = cli(*COMMANDS[request.param], data, *quick, *options)
        return outcome if outcome.code else json.loads(outcome.out)

    return run


def test_weights_and_further_bounds(run):
    weights = ("--class-weight", "ILL=1=4", "--sample-weight", "w")
    result = run("-t", "state", *weights, "--bound", "auc,precision", "--bound", "balanced_error")
    model = qt.load("model.json")
    assert model.class_weight == {"ill=1": 4, "well": 1} and "w" not in model.column_names()
    names = {claim["name"] for claim in result["certificate"]["claims"]}
    assert names == {"classes", "auc", "precision", "balanced-error", "baselines"}
    assert result["auc"] > 0.8 and np.shape(result["confusion"]) == (2, 2)


def test_a_wanted_sensitivity_and_sets(run):
    result = run("-t", "state", "--sensitivity", 0.8, "--positive", "ill=1", "--coverage", 0.8)
    assert "sensitivity for 'ill=1' on new rows is at least 80.0%" in result["verdict"]
    assert qt.load("model.json").rule.coverage == 0.8


def test_several_targets_are_regressed_unless_they_are_one_hot(run):
    result = run("-t", "cost", "-t", "b", "--metric", "mse")
    assert list(result["certificate"]["target_bounds"]) == ["cost", "b"] == result["targets"]
    assert (result["confusion"], result["auc"], len(result["r2"])) == (None, None, 2)
    result = run("-t", "state_ill=1", "-t", "state_well", data="one-hot.csv")
    assert result["classes"] == ["state_ill=1", "state_well"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("-t", "state", "--metric", "f7"), "balanced-error"),
        (("-t", "state", "--metric", "mae"), "for regression"),
        (("-t", "cost", "--metric", "auc"), "for classifiers"),
        (("-t", "cost", "--class-weight", "balanced"), "--sample-weight"),
        (("-t", "state", "--class-weight", "sick=2"), "'well', 'ill=1'"),
        (("-t", "state", "--class-weight", "well"), "LABEL=WEIGHT"),
        (("-t", "state", "--class-weight", "well=-1"), "weight of class"),
        (("-t", "state", "--sample-weight", "a"), "from 0 up"),
        (("-t", "state", "--sensitivity", 95), "between 0 and 1"),
        (("-t", "cost", "-t", "state"), "'state' does not"),
        (("-t", "cost", "-t", "cost"), "Apart from its target"),
    ],
)
def test_bad_aims_name_their_cause(run, options, cause):
    outcome = run(*options)
    assert outcome.code == 2 and cause in outcome.err
