import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import qertify as qt
from qertify.supervised import fit_table
from qertify.supervised.assessing import baselines
from qertify.supervised.assessing.verdict import headlines
from tests.supervised.splits import split_rows

SMALL = {"qubits": 2, "layers": 1, "steps": 60, "restarts": 1}
ONE_SPLIT = {"method": "half-split"}
ONE_CANDIDATE = {"entanglers": ["none"], "layers": [1], "seeds": 2}


def classifier(**settings):
    return qt.QuantumClassifier(**SMALL | settings)


def rare(rows, seed=0):
    """One row in twenty is sick, and hardly any is likelier sick than well."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, np.where(X[:, 0] + 1.3 * rng.normal(size=rows) > 2.7, "sick", "well")


def test_the_estimates_come_from_all_folds_alike():
    X, _ = rare(160)
    y = X[:, 0] + X[:, 1] ** 2 > 1
    result = fit_table(classifier(), X, y)
    folds = result.certificate.folds
    errors = [
        np.mean(one.model.predict(X)[one.certifying_rows] != y[one.certifying_rows])
        for one in folds
    ]
    assert len(folds) > 1 and result.test_error == pytest.approx(np.mean(errors))
    majority = [
        np.mean(y[one.certifying_rows] != (y[one.training_rows].mean() > 0.5)) for one in folds
    ]
    assert result.baselines[0].test_error == pytest.approx(np.mean(majority))
    assert result.confusion.sum(axis=1).tolist() == np.bincount(y).tolist()
    by_class = np.average(result.to_dict()["class_errors"], weights=np.bincount(y))
    assert by_class == pytest.approx(result.test_error, abs=0.002)
    assert result.to_dict()["learning"] == "certified"


def test_a_rare_class_is_found_by_default_and_leads_the_verdict():
    X, y = rare(3000)
    result = fit_table(classifier(), X, y, **ONE_SPLIT)
    new, truth = rare(4000, seed=1)
    missed = np.mean(result.model.predict(new[truth == "sick"]) != "sick")
    assert missed <= result.certificate.class_bounds["sick"] < 0.5
    assert "for 'sick'" in result.verdict.split(". ")[0]
    assert next(iter(headlines(result.assessment))) == "Certified error on 'sick'"
    train, test = result.certificate.training_rows, result.certificate.certifying_rows
    peer = LogisticRegression(class_weight="balanced").fit(X[train], y[train])
    balanced = 1 - balanced_accuracy_score(y[test], peer.predict(X[test]))
    assert result.baselines[1].balanced_error == pytest.approx(balanced, abs=0.01)


@pytest.mark.parametrize("options", [{"metric": "error"}, {"method": "single-draw"}])
def test_a_low_mean_error_is_no_headline_for_a_model_that_misses_the_rare_class(options):
    result = fit_table(classifier(steps=30), *rare(400), **ONE_SPLIT | options)
    assert result.certificate.risk_bound < 0.2 and result.estimator.class_weight is None
    assert result.verdict.startswith("Nothing was learnt") and "'well'" in result.verdict
    assert not any("Certified" in name for name in headlines(result.assessment))


def test_a_method_that_bounds_only_the_mean_still_takes_class_weights():
    result = fit_table(classifier(class_weight="balanced"), *rare(400), method="single-draw")
    assert "bounds none of them by itself" in result.verdict
    assert next(iter(headlines(result.assessment))) == "Estimated error on 'sick'"


@pytest.mark.parametrize("metric", ["error", "balanced-error", "auc", "mae", "mse"])
def test_noise_teaches_nothing(metric):
    X = np.random.default_rng(0).normal(size=(200, 3))
    estimator, y = classifier(), X[:, 2] > 0
    if metric in ("mae", "mse"):
        estimator, y = qt.QuantumRegressor(**SMALL), X[:, 2]
    result = fit_table(estimator, X[:, :2], y, metric=metric, **ONE_SPLIT)
    assert str(result).startswith("Verdict\n  - Nothing was learnt") and qt.report(result).warns


def test_luck_on_a_few_large_groups_is_not_learning():
    groups = np.arange(600) // 50
    X = (groups % 2 + np.random.default_rng(0).normal(0, 0.05, 600))[:, None]
    held_out = np.unique(groups[split_rows(groups, groups=groups).certifying])
    y = (groups % 2 == 1) ^ (groups == held_out[0])
    result = fit_table(classifier(), X, y, groups=groups, **ONE_SPLIT)
    assert result.test_error == pytest.approx(1 / 6) and result.assessment.guess.test_error > 0.3
    assert result.verdict.startswith("Nothing was learnt that chance does not explain")


def test_beating_a_majority_that_is_out_of_date_is_not_learning():
    days = np.arange(200)
    y = np.where((days >= 100) | (days % 3 == 0), "new", "old")
    result = fit_table(classifier(), np.c_[y == "new"] * 1.0, y, time=days)
    assert (result.test_error, result.baselines[0].test_error) == (0, 1)
    assert result.verdict.startswith("Nothing was learnt") and "No bound" in result.verdict


def test_the_verdict_says_when_the_circuit_trails_or_beats_the_baselines():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 1))
    untrained = fit_table(classifier(steps=0), X, np.abs(X[:, 0]) > 0.5, **ONE_SPLIT)
    assert "certified to trail" in untrained.verdict
    builder = qt.CircuitBuilder(1)
    stripes = builder.ry(40 * builder.inputs(1)[0] + builder.weight(), 0).build("Z0")
    knowing = qt.QuantumClassifier(stripes, preprocess=False, steps=100)
    assert (
        "certified to beat" in fit_table(knowing, X, np.cos(40 * X[:, 0]) > 0, **ONE_SPLIT).verdict
    )


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SelectKBest(k=1), classifier()),
        GridSearchCV(classifier(), {"steps": [20, 40]}, cv=2),
        qt.QuantumKernelClassifier(qubits=3),
        classifier(noise=0.01, shots=64),
    ],
)
def test_every_kind_of_model_gets_the_same_figures(estimator):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("abc"))
    result = fit_table(estimator, X, X["b"] > 0, groups=np.arange(120) // 2, **ONE_SPLIT)
    figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert figures["auc"] > 0.9 and np.sum(figures["confusion"]) == 60
    assert figures["certificate"]["class_bounds"].keys() == {"False", "True"}
    assert "weighs groups equally" in result.verdict and "all rows" not in result.verdict
    assert "on new groups" in result.verdict and figures["baselines"][1]["auc"] > 0.9


def test_an_estimator_without_a_circuit_is_sent_to_certify():
    with pytest.raises(qt.InputError, match="use certify"):
        fit_table(LogisticRegression(), *rare(100))


def test_a_baseline_that_gets_few_rows_still_sees_the_rare_class(monkeypatch):
    monkeypatch.setattr(baselines, "SVM_ROWS", 60)
    machine = fit_table(classifier(steps=5), *rare(3000), **ONE_SPLIT).baselines[2]
    assert "(60 of the rows)" in machine.name and machine.balanced_error < 0.35


def test_sample_weights_reach_the_circuit_and_every_baseline():
    X = np.random.default_rng(0).normal(size=(300, 1))
    is_sound = np.arange(300) % 3 == 0
    y = (X[:, 0] > 0) == is_sound
    result = fit_table(classifier(), X, y, sample_weight=is_sound, **ONE_SPLIT)
    assert min(line.test_error for line in (result.comparison, *result.baselines[1:])) > 0.55


@pytest.mark.parametrize("classes", [2, 3])
def test_no_model_answers_with_a_class_that_has_no_weight(classes):
    y = np.arange(60) % classes
    jitter = np.random.default_rng(0).normal(0, 0.05, (60, 2))
    estimator = classifier(class_weight={0: 0})
    result = fit_table(estimator, np.c_[np.sin(y), np.cos(y)] + jitter, y, **ONE_SPLIT)
    errors = [line.balanced_error for line in (result.comparison, *result.baselines[1:3])]
    assert errors == pytest.approx([1 / classes] * 3)


def test_later_rows_of_one_class_have_no_auc():
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = np.r_[X[:40, 0] > 0, [True] * 50]
    result = fit_table(classifier(), X, y, time=np.arange(90), metric="auc")
    assert result.auc is None and "against 0%" in qt.report(result).verdict


def test_select_finds_a_rare_class_and_compares_by_the_metric():
    X, y = rare(1200)
    selection = qt.select(X, y, estimator=classifier(), **ONE_CANDIDATE)
    assert (selection.metric, selection.model.class_weight) == ("balanced accuracy", "balanced")
    assert 0.6 < selection.recommended.validation_score < 0.85
    assert selection.to_dict()["confusion"][0][0] > selection.to_dict()["confusion"][0][1]
    by_auc = qt.select(X, y, estimator=classifier(), metric="AUC", **ONE_CANDIDATE)
    assert by_auc.metric == "AUC" and "the AUC on new rows is at least" in str(by_auc)


@pytest.mark.parametrize("time", [None, "date"])
def test_rows_in_time_get_estimates_by_class_and_no_bound(time):
    level = np.sin(np.arange(301) / 9) + np.random.default_rng(0).normal(0, 0.1, 301)
    X = pd.DataFrame({"date": pd.date_range("2024", periods=300), "today": level[:-1]})
    y = np.where(level[1:] > 0.93, "peak", "usual")
    fitted = fit_table(classifier(), X, y, time=time)
    selected = qt.select(X, y, estimator=classifier(), time=time, **ONE_CANDIDATE)
    for result in (fitted, selected):
        certificate = result.certificate
        assert certificate.training_rows.max() < certificate.certifying_rows.min()
        assert "No bound is claimed" in str(result) and "ertified" not in str(result)
        assert next(iter(headlines(result.assessment))).startswith("Estimated error on")


def test_the_metric_mae_learns_the_median_and_its_bound_is_called_capped():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 1))
    y = X[:, 0] + 10 * (rng.random(800) < 0.2)  # the mean lies 2 above the median
    estimator = qt.QuantumRegressor(**SMALL | {"steps": 200})
    plain = fit_table(estimator, X, y, **ONE_SPLIT)
    steered = fit_table(estimator, X, y, metric="mae", **ONE_SPLIT)
    assert np.median(plain.model.predict(X) - X[:, 0]) == pytest.approx(2, abs=0.5)
    assert np.median(steered.model.predict(X) - X[:, 0]) == pytest.approx(0, abs=0.2)
    assert next(iter(headlines(steered.assessment))) == "Certified capped mean absolute error"
    assert "in capped errors" in steered.verdict


def test_a_class_without_weight_is_pointed_out():
    X, y = qt.load_dataset("iris")
    result = fit_table(classifier(), X, y, sample_weight=y != "setosa", **ONE_SPLIT)
    notes = " ".join(result.notes)
    assert "weight 0 (50)" in notes and "labelled 'setosa' weighs 0" in notes


def test_a_sensitivity_is_reported_with_the_specificity_that_it_costs():
    X, y = rare(3000)
    result = fit_table(classifier(), X, y, sensitivity=0.93)
    found = result.certificate
    new, truth = rare(20_000, seed=1)
    is_right = result.model.predict(new) == truth
    assert is_right[truth == "sick"].mean() >= found.sensitivity == 0.93
    assert is_right[truth == "well"].mean() >= found.specificity > 0.07
    specificity = f"{np.floor(1000 * found.specificity) / 10:.1f}%"
    assert f"at least 93.0% and the specificity at least {specificity}." in result.verdict
    assert headlines(result.assessment)["Certified specificity"] == f"≥ {specificity}"
    assert qt.report(found).headlines["Certified specificity"] == f"≥ {specificity}"
    assert found.risk_bound > 0.5 and not found.vacuous and not qt.report(result).warns
    assert not any(word in str(result) for word in ("trail", "balanced-error", "show learning"))


def test_no_target_outweighs_the_others_by_its_units():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = np.c_[X[:, 0], X[:, 1] ** 2]
    estimator = qt.QuantumRegressor(**SMALL)
    plain, scaled = (fit_table(estimator, X, y * [units, 1], **ONE_SPLIT) for units in (1, 1024))
    for figure in (
        lambda one: one.certificate.risk_bound,
        lambda one: [one.certificate.comparison.low, one.certificate.comparison.high],
        lambda one: [one.train_error, *(line.test_error for line in one.baselines)],
    ):
        assert figure(scaled) == pytest.approx(figure(plain))
    rows = plain.certificate.certifying_rows
    errors = np.abs(plain.model.predict(X) - y) / np.ptp(y[plain.certificate.training_rows], axis=0)
    assert plain.test_error == pytest.approx(errors[rows].mean())


@pytest.mark.parametrize("seed", range(12))
def test_any_mixture_of_requests_is_reported_or_refused(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(150, 3)).round(2)).iloc[rng.integers(150, size=150)]
    y = np.where(X[0] + rng.normal(size=150) > 0.5, "ill", "well")
    y[: seed % 2] = "odd"
    requests = {
        "sensitivity": 0.6,
        "coverage": 0.7,
        "bounds": ["auc", "precision", "balanced-error"],
        "metric": "auc",
        "groups": rng.integers(70, size=150),
    }
    asked = {name: value for name, value in requests.items() if rng.random() < 0.6}
    try:
        result = fit_table(classifier(steps=15), X, y, **ONE_SPLIT, **asked)
    except qt.InputError as error:
        assert "needs two classes" in str(error) or "To certify a sensitivity" in str(error)
    else:
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"]
        assert "With 95% confidence" in str(result) and headlines(result.assessment)
