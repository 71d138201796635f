"""Nothing is learnt from certifying rows unless it is paid for, and the print holds as printed."""

import re

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import qertify as qt
from qertify.supervised import against_baselines, fit_table
from qertify.supervised.certifying.calibration import THRESHOLDS
from tests.supervised.splits import split_rows

RNG = np.random.default_rng(2)
X = RNG.normal(size=(400, 3))
Y = np.where(X[:, 0] + 0.7 * RNG.normal(size=400) > 0.3, "ill", "well")
QUICK = {"qubits": 2, "layers": 1, "steps": 15}


class Reader(ClassifierMixin, BaseEstimator):
    """The first column is its probability of the second class, less ``drift`` for a lone row."""

    def __init__(self, drift=0.0):
        self.drift = drift

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        chance = X[:, 0] - self.drift * (len(X) == 1)
        return np.c_[1 - chance, chance]

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def printed(result):
    return " ".join(str(result).split())


def clopper_pearson(errors, rows, parts):
    return stats.beta.isf(0.05 / parts, errors + 1, rows - errors)


@pytest.mark.parametrize(("rare_in_training", "class_weight"), [(14, "balanced"), (16, None)])
def test_certifying_labels_do_not_decide_the_class_weights(rare_in_training, class_weight):
    training, certifying = split_rows(Y[:200])
    results = []
    for rare_in_the_rest in (5, 25):
        y = np.zeros(200, int)
        y[training[:rare_in_training]] = y[certifying[:rare_in_the_rest]] = 1
        results.append(fit_table(qt.QuantumClassifier(**QUICK), X[:200], y, method="half-split"))
    assert [one.estimator.class_weight for one in results] == [class_weight] * 2
    assert np.array_equal(*(one.model.predict_proba(X) for one in results))
    for one in results:
        is_balanced = class_weight is not None
        assert (one.assessment.metric == "balanced-error") == is_balanced
        assert (one.certificate.metric == "balanced-error") == is_balanced


@pytest.mark.parametrize("rare", [30, 31])
def test_a_split_whose_own_rows_call_for_other_class_weights_is_left_out(rare):
    y = X[:200, 0] >= np.sort(X[:200, 0])[-rare]
    found = fit_table(qt.QuantumClassifier(**QUICK), X[:200], y).certificate
    for fold in found.folds:
        is_dominated = np.mean(~y[fold.training_rows]) >= 0.85
        assert (fold.model.class_weight == "balanced") == is_dominated == (rare == 30)
    assert 1 < len(found.folds) < 11 and "their share of delta goes unspent" in printed(found)


def test_balanced_class_weights_fix_the_metric_whatever_the_labels():
    estimator = qt.QuantumClassifier(**QUICK, class_weight="balanced")
    assert fit_table(estimator, X, Y, method="half-split").certificate.metric == "balanced-error"


def test_a_positive_class_that_the_counted_rows_chose_is_paid_for():
    model = LogisticRegression().fit(X[:100], Y[:100])
    named = qt.certify_fitted(model, X[100:], Y[100:], sensitivity=0.8, positive="ill")
    chosen = qt.certify_fitted(model, X[100:], Y[100:], sensitivity=0.8)
    assert chosen.positive == "ill" and chosen.folds[0].share == named.folds[0].share / 2


def test_scores_that_are_not_numbers_rank_nothing():
    class Lost(Reader):
        def predict_proba(self, X):
            return np.full((len(X), 2), np.nan)

    assert qt.certify(Lost(), X, Y, bounds=["auc"]).claim("auc").low == 0


def test_rounding_drops_no_tied_rows_from_the_sets():
    table = np.c_[np.full(400, 0.3), X]
    y = X[:, 0] > 0.5
    model = qt.certify(Reader(drift=1e-15), table, y, coverage=0.9).model
    assert model.predict_set(table[:1]) == model.predict_set(table)[:1] == [[False, True]]


@pytest.mark.parametrize("chance", [0.99971, 0.4, 0.0123])
def test_the_printed_threshold_is_the_models(chance):
    y = X[:, 0] > 0
    found = qt.certify(Reader(), np.c_[chance * y, X], y, sensitivity=2 / 3)
    pattern = r"is at least (\S+) and the specificity .*? from a probability of (\S+) up"
    sensitivity, threshold = map(float, re.search(pattern, printed(found)).groups())
    assert (sensitivity, threshold) == (2 / 3, found.model.rule.threshold)
    assert f"of {threshold}." in str(found.model.rule)
    assert (np.diff(THRESHOLDS) < 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_referee_gets_every_bound_from_the_print_though_rows_repeat(seed):
    wrong = np.flatnonzero((X[:, 0] > 0.3) != (Y == "ill"))
    rows = np.r_[np.arange(400), wrong[:40].repeat(3)]
    found = qt.certify(LogisticRegression(), X[rows], Y[rows], random_state=seed)
    text = printed(found)
    counts = re.search(r"for (\d+) errors in (\d+) rows, at delta / (\d+)", text).groups()
    assert found.risk_bound == pytest.approx(clopper_pearson(*map(int, counts)))
    parts = int(re.search(r"Each class's bound is at delta / (\d+)", text).group(1))
    for label, bound in found.class_bounds.items():
        counts = re.search(rf"'{label}' \((\d+) wrong of (\d+) rows", text).groups()
        assert bound == pytest.approx(clopper_pearson(*map(int, counts), parts))


def test_thinning_large_groups_leaves_each_groups_weight_within_a_class(monkeypatch):
    """The model wins on the groups that are full of a class, and loses on the more that are not."""
    monkeypatch.setattr("qertify.supervised.certifying.comparison.COMPARED_ROWS", 300)
    groups, place = np.divmod(np.arange(300 * 40), 40)
    is_mixed = groups % 10 < 3
    y = np.where(is_mixed, place < 20, place < 1)
    own = np.where(y, is_mixed, False)
    rival = np.where(y, ~is_mixed, False)
    table = np.c_[own, RNG.normal(size=(len(y), 3))]
    found = qt.certify_fitted(
        Reader().fit(table, y), table, y, groups=groups, metric="balanced-error"
    )
    comparison = against_baselines(found, {"rival": lambda rows: rival[rows]}).comparison
    assert comparison.low <= (0.7 - 0.3) / 2 <= comparison.high
    assert comparison.verdict == "trails"


def test_a_rare_class_is_not_thinned_out_of_a_comparison(monkeypatch):
    monkeypatch.setattr("qertify.supervised.certifying.comparison.COMPARED_ROWS", 100)
    y = np.arange(2000) % 40 == 0
    table = np.c_[y, RNG.normal(size=(2000, 3))]
    found = qt.certify_fitted(Reader().fit(table, y), table, y, metric="balanced-error")
    guess = {"guess": lambda rows: np.zeros(len(rows), bool)}
    assert against_baselines(found, guess).comparison.verdict == "beats"


def test_telling_the_classes_apart_does_not_certify_a_lower_error_rate():
    """On each side of the split, 108 of the 180 marked rows are cases, and 20 of the other 420."""
    is_marked, y = np.zeros((2, 1200), bool)
    for rows in split_rows(np.arange(1200)):
        is_marked[rows[:180]] = y[rows[:108]] = y[rows[-20:]] = True
    table = is_marked[:, None] + RNG.normal(0, 0.01, (1200, 1))
    estimator = qt.QuantumClassifier(**QUICK | {"steps": 100})
    result = fit_table(estimator, table, y, metric="error", method="half-split", delta=1e-4)
    assert result.test_error == pytest.approx(92 / 600)
    assert sum(result.certificate.class_bounds.values()) < 1
    assert result.assessment.learning == "likely"
