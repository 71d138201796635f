"""The statements beside the mean error, against SciPy, MAPIE and a known truth."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qertify as qt
from benchmarks.claim_coverage import CASES, study
from qertify.certificates import gaffke_bound
from qertify.certificates.thresholds import ranking_losses
from qertify.supervised import against_baselines

RNG = np.random.default_rng(1)
X = RNG.normal(size=(600, 3))
SCORE = X[:, 0] + 0.5 * RNG.normal(size=600)
Y = np.where(SCORE > 0.4, "ill", "well")
THREE = np.digitize(SCORE, [-0.5, 0.5])
VALUES = np.tanh(SCORE)
QUICK = {"qubits": 2, "layers": 1, "steps": 40, "restarts": 1}
OLD, FRESH = slice(200), slice(200, None)


def upper(wrong, delta):
    test = stats.binomtest(int(wrong.sum()), len(wrong), alternative="less")
    return test.proportion_ci(1 - delta).high


def test_class_and_precision_bounds_are_scipys_at_the_folds_share_of_delta():
    found = qt.certify(LogisticRegression(), X, THREE, bounds=["precision", "balanced-error"])
    truth, given = THREE[found.certifying_rows], found.model.predict(X[found.certifying_rows])
    delta = 0.05 * found.folds[found.chosen].share / 3
    errors = {label: upper(given[truth == label] != label, delta) for label in range(3)}
    precisions = {label: 1 - upper(truth[given == label] != label, delta) for label in range(3)}
    assert found.class_bounds == pytest.approx(errors)
    assert found.precision_bounds == pytest.approx(precisions)
    assert found.claim("balanced-error").high == pytest.approx(np.mean(list(errors.values())))
    assert found.together.endswith("All 3 hold together with 85%.")


def test_a_class_counts_each_group_that_has_it_once():
    groups = np.arange(400) // 4
    model = LogisticRegression().fit(X[OLD], Y[OLD])
    found = qt.certify_fitted(model, X[FRESH], Y[FRESH], groups=groups)
    is_ill = Y[FRESH] == "ill"
    means = pd.Series(model.predict(X[FRESH]) != "ill")[is_ill].groupby(groups[is_ill]).mean()
    assert found.class_bounds["ill"] == pytest.approx(gaffke_bound(means, 0.025))
    assert found.class_counts["ill"] == pytest.approx((means.sum(), len(means)))


def test_a_class_of_one_row_has_its_line_on_either_side_of_the_split():
    y = np.r_[["odd"], Y[1:]]
    found = [
        qt.certify(LogisticRegression(), X, y, train_share=0.5, random_state=n) for n in range(6)
    ]
    assert {one.class_bounds["odd"] for one in found} == {1}
    grounds = {one.claim("classes").statement.split("'odd' (")[1].split(")")[0] for one in found}
    assert grounds == {
        "0 wrong of 0 rows, too few for a close bound",
        "no training row has it, so it is never predicted",
    }


def test_ranking_losses_average_to_one_less_the_auc():
    higher, lower = RNG.integers(2, 9, 7), RNG.integers(0, 6, 23)
    draws = [ranking_losses(RNG.permutation(higher), RNG.permutation(lower)) for _ in range(2000)]
    auc = roc_auc_score(np.arange(30) < 7, np.r_[higher, lower])
    assert np.mean(draws) == pytest.approx(1 - auc, abs=0.005)


def test_an_auc_bound_lies_a_little_below_the_measured_one():
    model = RidgeClassifier().fit(X[OLD], Y[OLD])
    low = qt.certify_fitted(model, X[FRESH], Y[FRESH], bounds="auc").claim("auc").low
    assert 0 < roc_auc_score(Y[FRESH], model.decision_function(X[FRESH])) - low < 0.07


def test_an_interval_is_scipys_tolerance_limit_and_mapies_at_that_rank():
    conformal = pytest.importorskip("mapie.regression").SplitConformalRegressor
    model = LinearRegression().fit(X[OLD], VALUES[OLD])
    found = qt.certify_fitted(model, X[FRESH], VALUES[FRESH], target_range=(-1, 1), coverage=0.9)
    errors = np.abs(model.predict(X[FRESH]) - VALUES[FRESH])
    limit = stats.quantile_test(errors, p=0.9, alternative="less").confidence_interval(0.95).high
    assert found.model.rule.radii == pytest.approx((limit,))
    level = (np.sum(errors <= limit) - 0.5) / 401
    theirs = conformal(model, confidence_level=level).conformalize(X[FRESH], VALUES[FRESH])
    expected = theirs.predict_interval(X[OLD])[1][..., 0]
    assert found.model.predict_interval(X[OLD]) == pytest.approx(expected)


def test_a_set_is_mapies_at_the_certified_rank():
    conformal = pytest.importorskip("mapie.classification").SplitConformalClassifier
    model = LogisticRegression().fit(X[OLD], THREE[OLD])
    found = qt.certify_fitted(model, X[FRESH], THREE[FRESH], coverage=0.9)
    missed = stats.binom.ppf(0.05, 400, 0.1) - 1
    theirs = conformal(model, confidence_level=(399.5 - missed) / 401)
    inside = theirs.conformalize(X[FRESH], THREE[FRESH]).predict_set(X)[1][..., 0]
    assert found.model.predict_set(X) == [np.flatnonzero(row).tolist() for row in inside]


def test_every_bound_is_about_the_model_with_its_threshold(tmp_path):
    pipeline = make_pipeline(StandardScaler(), qt.QuantumClassifier(**QUICK))
    found = qt.certify(pipeline, X, Y, sensitivity=0.9, positive="ILL")
    qt.save(found.model, tmp_path / "model.json")
    loaded, rows = qt.load(tmp_path / "model.json"), found.certifying_rows
    given, truth = loaded.predict(X[rows]), Y[rows]
    assert np.sum(given == "ill") > np.sum(loaded.model.predict(X[rows]) == "ill")
    assert upper(given[truth == "ill"] != "ill", 0.025) <= found.class_bounds["ill"] == 0.1
    false_alarms = given[truth == "well"] == "ill"
    assert found.specificity == pytest.approx(1 - upper(false_alarms, 0.05 / 2.1))
    assert found.risk_bound == pytest.approx(upper(given != truth, 0.05 / 1000))
    assert loaded.score(X[rows], truth) == pytest.approx(1 - found.row_risk)
    assert qt.certify_fitted(loaded, X[rows], truth).row_risk == found.row_risk
    assert "from a probability of" in qt.report(loaded).verdict
    assert qt.analyze(loaded, X[:20]).effective_dimension > 0


def test_the_threshold_wastes_almost_no_specificity_beside_the_order_statistic():
    rng = np.random.default_rng(0)
    y = rng.random(12_000) < 0.05
    table = rng.normal(size=(12_000, 1)) + 1.5 * y[:, None]
    model = LogisticRegression().fit(table[:2000], y[:2000])
    scores, wasted = model.predict_proba(table[2000:])[:, 1], []
    for share in (0.8, 0.85, 0.9, 0.95):
        found = qt.certify_fitted(model, table[2000:], y[2000:], sensitivity=share)
        limits = stats.quantile_test(scores[y[2000:]], p=1 - share, alternative="greater")
        best, threshold = limits.confidence_interval(0.975).low, found.model.rule.threshold
        assert threshold <= best
        wasted.append(np.mean((scores >= threshold) & (scores < best)))
    assert max(wasted) < 0.01


def test_the_specificity_holds_at_every_threshold_where_all_rows_help_to_choose_it():
    """That is so with copies, and with groups."""
    rows = np.r_[np.arange(600), np.flatnonzero(Y == "ill")]
    copied = qt.certify(LogisticRegression(), X[rows], Y[rows], sensitivity=0.8, positive="ill")
    grouped = qt.certify(LogisticRegression(), X, Y, sensitivity=0.8, groups=np.arange(600) // 2)
    assert copied.class_deltas == pytest.approx({"ill": 0.025, "well": 0.05 / 42 / 1000})
    assert grouped.class_deltas == pytest.approx({"ill": 0.025, "well": 0.025 / 1000})


def test_a_class_that_only_the_counted_rows_have_does_not_choose_the_aucs_test():
    model = LogisticRegression().fit(X[OLD], Y[OLD])
    stray = Y[FRESH].copy()
    stray[np.argmax(stray == "ill")] = "odd"
    plain, found = (qt.certify_fitted(model, X[FRESH], y, bounds="auc") for y in (Y[FRESH], stray))
    assert found.claim("auc").low == pytest.approx(plain.claim("auc").low / 3)


@pytest.mark.parametrize("task", ["sets", "intervals"])
def test_predict_gives_what_was_certified(task, tmp_path, cli):
    frame, paths = pd.DataFrame(X, columns=[*"abc"]), [tmp_path / "m.json", tmp_path / "new.csv"]
    if task == "sets":
        found = qt.certify(qt.QuantumClassifier(**QUICK), frame, Y, coverage=0.97, sensitivity=0.8)
    else:
        y, asked = np.c_[VALUES, 50 * VALUES], {"target_range": [(-1, 1), (-50, 50)]}
        found = qt.certify(qt.QuantumRegressor(**QUICK), frame, y, coverage=0.9, **asked)
    qt.save(found.model, paths[0])
    frame.to_csv(paths[1], index=False)
    table = pd.read_csv(io.StringIO(cli("predict", *paths).out))
    if task == "sets":
        assert table["prediction"].tolist() == found.model.predict(frame).tolist()
        assert table["set"].str.split("|").tolist() == found.model.predict_set(frame)
        assert "ill|well" in set(table["set"])
    else:
        expected = found.model.predict_interval(frame)[:, 1]
        assert table[["low_2", "high_2"]].to_numpy() == pytest.approx(expected)


def test_a_rule_that_does_not_suit_its_model_is_damage(tmp_path):
    path = tmp_path / "model.json"
    qt.save(qt.QuantumClassifier(**QUICK).fit(X, THREE), path)
    rule = {"positive": 1, "threshold": 0.2, "coverage": None, "radii": []}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rule": rule}))
    with pytest.raises(qt.InputError, match="damaged: its threshold"):
        qt.load(path)


def test_each_target_has_a_bound_in_its_own_units():
    y = pd.DataFrame({"small": VALUES, "large": 100 * np.tanh(X[:, 1])})
    found = qt.certify(LinearRegression(), X, y, target_range=[(-1, 1), (-100, 100)])
    rows, delta = found.certifying_rows, 0.05 * found.folds[found.chosen].share / 2
    losses = (np.abs(found.model.predict(X[rows]) - y.iloc[rows]) / [2, 200]).clip(upper=1)
    expected = [gaffke_bound(losses[name], delta) for name in y] * np.array([2, 200])
    assert found.target_bounds == pytest.approx(dict(zip(y, expected, strict=True)))


@pytest.mark.parametrize(
    ("rivals", "verdict"),
    [(["guess"], "beats"), (["guess", "itself"], "undecided"), (["guess", "truth"], "trails")],
)
def test_a_comparison_is_with_the_best_baseline(rivals, verdict, monkeypatch):
    monkeypatch.setattr("qertify.supervised.certifying.comparison.COMPARED_ROWS", 150)
    found = qt.certify(LogisticRegression(), X, Y, train_share=0.5)
    answers = {"guess": np.full(600, "ill"), "itself": found.model.predict(X), "truth": Y}
    asked = []

    def predictor(name):
        return lambda rows: asked.append(len(rows)) or answers[name][rows]

    comparison = against_baselines(found, {name: predictor(name) for name in rivals}).comparison
    assert (comparison.verdict, comparison.baseline) == (verdict, rivals[-1])
    assert set(asked) == {150}


def test_rows_in_time_certify_nothing_further():
    found = qt.certify(LogisticRegression(), X, Y, time=np.arange(600), bounds=["auc"])
    assert (found.claims, found.class_bounds) == ((), {"ill": 1, "well": 1})
    assert against_baselines(found, {"truth": lambda rows: Y[rows]}).comparison is None


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"sensitivity": 0.999}, r"3,688 .* cases of 'ill', and there are 1\d\d, .* 0\.96\d at"),
        (Y, {"sensitivity": 90}, "strictly between 0 and 1"),
        (Y, {"sensitivity": 0.9, "positive": "sick"}, "positive must be one of"),
        (Y, {"positive": "ill"}, "Give both"),
        (THREE, {"sensitivity": 0.9}, "needs two classes"),
        (Y, {"coverage": 0.999}, "It takes 2,995 held-out rows"),
        (Y, {"coverage": 0.9, "time": np.arange(600)}, "because the rows are a series in time"),
        (Y, {"bounds": ["f1"]}, "bounds must be one of"),
        (Y, {"metric": "mae"}, "is for regression"),
        (Y, {"metric": "auc", "method": "fisher"}, "bounds only the mean error"),
        (Y, {"sample_weight": -np.ones(600)}, "must not be negative"),
    ],
)
def test_what_cannot_be_certified_is_refused(y, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.certify(LogisticRegression(), X, y, **options)


@pytest.mark.parametrize("case", ["even classes", "sensitivity, groups", "two targets, groups"])
def test_every_statement_holds(case):
    assert all(found.holds for found in study(CASES[case], 25).values())


def test_a_missing_union_bound_is_caught():
    assert not study(CASES["even classes"], 50, union=False)["mean error"].holds
