import json
import math
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import qertify as qt
from benchmarks.reproduction import print_page
from qertify.studies.experiments import catalogue, claims, classifiers, quantities
from qertify.studies.experiments.catalogue import EXPERIMENTS
from qertify.studies.statistics import Estimate


def cells(**means):
    # Seeds differ a great deal.
    noise = np.random.default_rng(0).normal(0, 0.1, (len(means), 12)) + np.arange(12)
    rows = [
        (name, seed, mean + noise[at, seed])
        for at, (name, mean) in enumerate(means.items())
        for seed in range(12)
    ]
    return pd.DataFrame(rows, columns=["entangler", "seed", "gap"])


def verdict(rule, table):
    return claims.jointly(rule.verdict(quantity.ours(table)) for quantity in rule.quantities)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_runs_at_a_tiny_size(name):
    if name == "hardware":
        pytest.importorskip("qiskit_aer")
    result = qt.reproduce(name, quick=True, workers=1)
    experiment, data = result.experiment, json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert not result.failures
    holds = {"holds": True, "fails": False, "not decided": None}
    assert all(claim["holds"] is holds[claim["verdict"]] for claim in data["claims"])
    parts = [part for claim in result.claims for part in claim.parts]
    assert all(math.isfinite(part.ours) for part in parts)
    assert "say nothing about the paper" in result.summary()
    if experiment.both_encodings:
        assert result.other_encoding.cells != result.cells
    reference = experiment.reference
    assert sum(bool(row["paper"]) for row in data["rows"]) == len(reference.table)
    assert set(reference.figures) <= {figure.quantity for figure in (*parts, *result.statistics)}
    for plot in experiment.plots:
        assert {plot.x, *plot.y, *(plot.where or ())} <= set(result.sweep.cell_table.columns)


def test_our_own_experiments_are_marked_and_counted_apart(monkeypatch, tmp_path):
    monkeypatch.setitem(catalogue.GROUPS, "all", ["learnable-regime", "tsp-1000", "noise-gap"])
    result = qt.reproduce("all", quick=True, workers=1)
    assert "The paper's claims: of 3," in result.summary()
    assert "Hypotheses of our own: of 19," in result.summary()
    assert len(result.to_dict()["claims"]) == 3
    ours = result.experiments[2]
    assert "Our own experiment, in neither paper" in str(ours)
    qt.report(ours).save(tmp_path / "ours.html")
    assert "paper&#39;s figure" not in (tmp_path / "ours.html").read_text()
    dimensions = ours.sweep.cell_table.groupby("noise").effective_dimension.mean()
    assert dimensions[0.1] < dimensions[0.0]


def test_table_1_comes_out(cli, tmp_path):
    outcome = cli(
        "reproduce",
        "entanglement-gap",
        "--seeds",
        12,
        "--workers",
        1,
        "--json",
        "--report",
        tmp_path / "r",
    )
    result = json.loads(outcome.out)
    for row in (row for row in result["rows"] if row["paper"]):
        # It had 8 seeds.
        assert abs(row["gap"] - row["paper"]["gap"]) < 3 * row["gap_se"] * math.sqrt(1 + 12 / 8)
    order, accuracy = result["claims"][0], result["claims"][5]
    assert [part["paper"] for part in order["parts"]] == [0.045, 0.235]
    assert (order["holds"], order["is_fitted"], order["is_ours"]) == (True, True, False)
    assert (accuracy["verdict"], accuracy["other_verdict"]) == ("holds", "fails")
    page = (tmp_path / "r").read_text()
    assert "<img" in page
    assert "Under RY(x): Claims" in page


def test_the_effective_dimension_predicts_the_gap():
    result = qt.reproduce("gap-predictors", workers=1)
    table = result.sweep.cell_table
    rho, by_count = (
        stats.spearmanr(table[name], table["gap"]).statistic
        for name in ("effective_dimension", "weights")
    )
    assert len(table) == 300
    assert rho > max(
        0.7, by_count + 0.15
    )  # 0.75 at this seed; training is chaotic, so other processors differ a little
    assert (result.claims[0].ours, result.claims[1].ours) == pytest.approx((rho, rho - by_count))


def test_an_order_is_tested_at_every_step():
    rising = claims.rises("gap")
    assert verdict(rising, cells(none=0, linear=1, full=2)) == "holds"
    assert verdict(rising, cells(none=0, linear=3, full=2)) == "fails"
    barely = cells(none=0, linear=1, full=1)
    means = barely.groupby("entangler").gap.mean()
    barely.loc[barely.entangler == "full", "gap"] += means["linear"] - means["full"] + 0.001
    assert verdict(rising, barely) == "not decided"
    assert verdict(rising, barely.assign(gap=0.0)) == "fails"


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.05, 0.05, ("not decided", "not decided", "holds")),
        (-1, 1, ("not decided", "not decided", "not decided")),
        (0.01, 0.05, ("holds", "fails", "holds")),
        (0.05, 0.2, ("holds", "fails", "not decided")),
        (-0.3, -0.2, ("fails", "holds", "fails")),
        (math.nan, math.nan, ("not decided", "not decided", "not decided")),
    ],
)
def test_an_interval_decides_and_a_null_result_needs_its_margin(low, high, expected):
    gap = quantities.average("gap")
    rules = claims.above(gap), claims.below(gap), claims.within(gap, margin=0.1, because="")
    assert tuple(rule.verdict(Estimate((low + high) / 2, low, high)) for rule in rules) == expected


def test_a_wide_interval_is_not_hidden_behind_the_lowest_mean():
    table = pd.DataFrame(
        {"entangler": 3 * ["none"] + 3 * ["full"], "seed": 2 * [0, 1, 2], "gap": [1, 1, 1, 0, 2, 9]}
    )
    lowest = quantities.lowest(quantities.average("gap"), ["entangler"])
    assert verdict(claims.above(lowest), table) == "not decided"


def test_the_papers_figure_is_shown_only_for_the_same_cells():
    result = qt.reproduce("depth-ablation", quick=True, workers=1)
    assert [part.paper for part in result.claims[4].parts] == [None, None, -0.02]
    pooled = quantities.difference("gap", "entangler", "full", "linear", layers=(2, 3, 4))
    grid = result.sweep.table[[*result.sweep.axes]]
    assert result.experiment.reference.figure(pooled, grid) is None


def test_the_estimate_is_judged_on_larger_targets_only():
    [rule, *_] = EXPERIMENTS["tsp-estimate"].claims.values()
    points = [(n, m) for n in (4, 6, 8, 10) for m in (n, 15)]
    table = pd.DataFrame(
        [(n, m, seed, m - n, 0.5) for n, m in points for seed in (0, 1)],
        columns=["source", "target", "seed", "zero_shot", "estimate"],
    )
    assert verdict(rule, table) == "holds"


def test_a_lenient_pass_says_that_it_excludes_the_papers_figure(tmp_path):
    result = qt.reproduce("learnable-regime", workers=1, store=tmp_path / "cells.jsonl")
    claim = result.claims[0]
    assert claim.holds
    assert claim.high < claim.paper == 0.72
    note = "holds, but our interval excludes the paper"
    assert note in str(result)
    assert note in qt.report(result).html()
    assert qt.read_results(tmp_path / "cells.jsonl").cells == result.cells


def test_pooled_cells_count_as_one_seed():
    table = cells(none=0, full=1)
    contrast = quantities.difference("gap", "entangler", "full", "none")
    paired = stats.ttest_rel(
        table.gap[table.entangler == "full"], table.gap[table.entangler == "none"]
    )
    found = contrast.ours(pd.concat([table] * 5))
    assert (found.low, found.high) == pytest.approx(paired.confidence_interval())


def test_nothing_is_judged_on_failed_cells_or_one_seed(monkeypatch, cli):
    assert {
        claim.holds for claim in qt.reproduce("barren-plateaus", seeds=1, workers=1).claims
    } == {None}

    def task(qubits, seed, alpha):
        return classifiers.untrained(qubits, seed, alpha) if seed else 1 / 0

    monkeypatch.setitem(
        EXPERIMENTS, "barren-plateaus", replace(EXPERIMENTS["barren-plateaus"], task=task)
    )
    outcome = cli("reproduce", "barren-plateaus", "--quick", "--workers", 1)
    assert outcome.code == 1
    assert "No claim was judged" in outcome.out


def test_a_group_names_the_experiment_of_each_claim(monkeypatch, capsys):
    monkeypatch.setitem(catalogue.GROUPS, "all", ["barren-plateaus", "learnable-regime"])
    result = qt.reproduce("all", quick=True, workers=1)
    assert [claim["experiment"] for claim in result.to_dict()["claims"]] == 2 * [
        "barren-plateaus"
    ] + 3 * ["learnable-regime"]
    assert qt.report(result).html().count("<img") == 2
    print_page(result.to_dict())
    assert capsys.readouterr().out.count("| paper") == 5


def test_matched_accuracy_takes_the_usual_steps_and_stops_early():
    never, usual = (
        classifiers.train("full", 0, steps=20, stop_at=stop).model for stop in (2.0, None)
    )
    assert never.parameters == pytest.approx(usual.parameters)
    assert (
        0.72
        <= classifiers.train("full", 1, rows=16, stop_at=0.72).accuracies()["train_accuracy"]
        < 0.9
    )


def test_a_real_device_gets_one_seed():
    assert [
        catalogue._study(EXPERIMENTS["hardware"], None, False, name).seeds
        for name in ("ibm_x", "fake_x")
    ] == [
        1,
        16,
    ]


def test_a_real_device_is_quoted_once_for_all_cells(cli, tmp_path, monkeypatch):
    runtime = pytest.importorskip("qiskit_ibm_runtime")
    service = SimpleNamespace(backend=lambda name: runtime.fake_provider.FakeManilaV2())
    monkeypatch.setattr(runtime, "QiskitRuntimeService", lambda: service)
    monkeypatch.chdir(tmp_path)
    line = ("reproduce", "hardware", "--quick", "--backend", "ibm_manila", "--workers", 1)
    for unpaid in (cli(*line), cli(*line, "--budget", 1)):
        assert (unpaid.code, unpaid.err.count("this needs")) == (2, 1)
    assert not list(tmp_path.iterdir())
    paid = cli(*line, "--budget", 300, "--json")
    assert (paid.code, len(json.loads(paid.out)["cells"])) == (0, 3)
    assert paid.err.count("The budget has 100 s left") == 3


def test_the_command_lists_and_refuses(cli):
    assert [
        one["name"] for one in json.loads(cli("reproduce", "--list", "--json").out)["experiments"]
    ] == [*EXPERIMENTS]
    assert "Did you mean 'gap-predictors'" in cli("reproduce", "gap-predictor").err
    assert cli("reproduce", "bandit", "--backend", "aer").code == cli("reproduce").code == 2


def docs(name):
    return (Path(__file__).parents[2] / "docs" / name).read_text("utf-8")


def test_the_docs_list_every_claim_with_its_rule():
    page = docs("results/reproduction.md")
    for experiment in EXPERIMENTS.values():
        assert experiment.assumed in page
        for claim, rule in experiment.claims.items():
            assert any(claim in line and rule.text in line for line in page.splitlines())


def test_the_prose_has_the_counts_and_figures_of_the_generated_page():
    prose, page = docs("reproduction.md"), docs("results/reproduction.md")
    counts = []
    for part in page.split("\n## ")[2:]:
        rows = [line.split(" | ") for line in part.splitlines()]
        counts += [
            (part.startswith('"Ent'), row[1], row[4].strip("*| "))
            for row in rows
            if len(row) > 4 and re.fullmatch("(paper|ours)(, fitted)?", row[1])
        ]
    groups = [
        [one for one in counts if one[0] and "paper" in one[1]],
        [one for one in counts if not one[0] and "paper" in one[1]],
        [one for one in counts if "ours" in one[1]],
    ]
    for group in groups:
        verdicts = [sum(one[2].startswith(name) for one in group) for name in claims.VERDICTS]
        fitted = sum("fitted" in whose and "holds" in found for _, whose, found in group)
        excluding = sum(found == "holds†" for *_, found in group)
        assert " | ".join(map(str, [*verdicts, fitted, excluding])) in prose
    assert len(counts) == sum(len(experiment.claims) for experiment in EXPERIMENTS.values())
    table_1 = page.split("### ")[1]
    measured = {f"{float(mean):.3f}" for mean in re.findall(r"(0\.\d+) ±", table_1)}
    assert set(re.findall(r"\b0\.\d+", prose)) <= measured
