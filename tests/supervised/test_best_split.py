"""The default certificate: its folds, their shares of delta, and the choice among them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qertify as qt
from qertify.base.threads import one_thread
from qertify.supervised.certifying import schemes
from tests.supervised.splits import split_rows

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 3))
Y = np.where(X[:, 0] + 0.7 * RNG.normal(size=240) > 0, "yes", "no")
QUICK = {"qubits": 2, "layers": 1, "steps": 15, "restarts": 1}


def test_a_referee_can_recompute_the_bound_from_the_print():
    found = qt.certify(LogisticRegression(), X, Y)
    text = " ".join(str(found).split())
    pattern = r"for (\d+) errors in (\d+) rows, at delta / (\d+)"
    errors, rows, parts = map(int, re.search(pattern, text).groups())
    assert errors == np.sum(
        found.model.predict(X[found.certifying_rows]) != Y[found.certifying_rows]
    )
    exact = stats.binomtest(errors, rows, alternative="less").proportion_ci(1 - 0.05 / parts)
    assert found.risk_bound == pytest.approx(exact.high)
    assert found.risk_bound == min(fold.risk_bound for fold in found.folds)
    assert sum(fold.share for fold in found.folds) == pytest.approx(1)


def test_each_fold_learns_from_its_own_rows_and_the_estimate_uses_all():
    found = qt.certify(make_pipeline(StandardScaler(), LogisticRegression()), X, Y)
    errors = []
    for fold in found.folds:
        training, counted = fold.training_rows, fold.certifying_rows
        assert sorted([*training, *counted]) == list(range(240))
        assert fold.model[0].mean_ == pytest.approx(X[training].mean(axis=0))
        errors.append(np.mean(fold.model.predict(X[counted]) != Y[counted]))
    assert found.cross_validated_risk == pytest.approx(np.mean(errors))
    assert found.cross_validated_risk > found.row_risk
    assert np.array_equal(found.folds[0].training_rows, split_rows(Y).training)


@given(st.integers(40, 3000), st.sampled_from([schemes.MANY, schemes.FEW]))
def test_each_partition_holds_every_unit_out_once(units, scheme):
    cuts = list(schemes.cuts(scheme, units, 0))
    held_out = sum(cut.places >= round(cut.train_share * units) for cut in cuts)
    assert (held_out == len(scheme)).all()
    assert sum(cut.share for cut in cuts) == pytest.approx(1)


@pytest.mark.parametrize(
    ("estimator", "units", "scheme"),
    [
        (qt.QuantumClassifier(), 500, schemes.MANY),
        (qt.QuantumClassifier(shots=100), 500, schemes.MANY),
        (qt.QuantumClassifier(), 3000, schemes.FEW),
        (qt.QuantumClassifier(), 1_000_000, schemes.ONE),
        (qt.QuantumClassifier(qubits=4, noise=0.01), 500, schemes.FEW),
        (qt.QuantumClassifier(qubits=8, noise=0.01), 500, schemes.ONE),
        (qt.QuantumClassifier(qt.hardware_efficient(16, 2)), 500, schemes.ONE),
        (qt.QuantumKernelClassifier(), 3000, schemes.ONE),
        (make_pipeline(qt.QuantumClassifier(engine=qt.Engine())), 500, schemes.ONE),
        (GridSearchCV(qt.QuantumClassifier(), {"engine": [qt.Engine()]}), 500, schemes.ONE),
    ],
)
def test_the_scheme_follows_from_the_size_and_the_engine(estimator, units, scheme):
    assert schemes.scheme_for(estimator, units) == scheme


def test_a_train_share_makes_one_split_with_all_of_delta():
    found = qt.certify(LogisticRegression(), X, Y, train_share=0.75)
    assert [(fold.share, len(fold.training_rows)) for fold in found.folds] == [(1, 180)]


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("qertify.base.threads._configured_threads", lambda: 2)
    with config_context(assume_finite=True):
        threaded = qt.certify(qt.QuantumClassifier(**QUICK), X, Y)
    with one_thread():
        assert qt.certify(qt.QuantumClassifier(**QUICK), X, Y) == threaded


def test_groups_and_copies_stay_on_one_side_of_every_fold():
    grouped = qt.certify(LogisticRegression(), X, Y, groups=np.arange(240) % 60)
    copied = qt.certify(KNeighborsClassifier(1), X[np.arange(400) % 240], Y[np.arange(400) % 240])
    for found, period in ((grouped, 60), (copied, 240)):
        assert len(found.folds) > 1
        for fold in found.folds:
            assert set(fold.training_rows % period).isdisjoint(fold.certifying_rows % period)


def test_a_fold_that_fails_is_left_out_and_its_delta_is_not_spent():
    class Fussy(LogisticRegression):
        def fit(self, X, y):
            if len(y) > 120:
                raise ValueError("Too many rows.")
            return super().fit(X, y)

    found = qt.certify(Fussy(), X, Y)
    assert [fold.share for fold in found.folds] == [schemes.MANY[0][1] / 2] * 2
    assert "are left out: Too many rows." in found.notes[-1]


def test_uneven_classes_pick_a_fold_that_finds_the_rare_one():
    class Moody(LogisticRegression):
        """Half of its fits ignore the rare class, and so have the lower mean error."""

        def fit(self, X, y):
            self.set_params(class_weight="balanced", C=1.0)
            if self.random_state % 2:
                self.set_params(class_weight=None, C=1e-6)
            return super().fit(X, y)

    y = X[:, 0] + 0.7 * X[:, 2] > 1.6
    by_error = qt.certify(Moody(), X[:, :2], y, metric="accuracy")
    found = qt.certify(Moody(), X[:, :2], y)
    assert by_error.class_bounds[True] == 1 > found.class_bounds[True]
    assert found.statement.startswith("With 95% confidence, the error within each class")


@pytest.mark.parametrize("metric", ["balanced_accuracy", "ROC-AUC"])
def test_a_metric_picks_the_fold_with_its_best_bound(metric):
    found = qt.certify(LogisticRegression(), X, Y, metric=metric)
    claim = found.claim(found.metric)
    assert claim.statement[4:] in found.statement
    for fold in found.folds:
        rows, delta = fold.certifying_rows, 0.05 * fold.share
        other = qt.certify_fitted(fold.model, X[rows], Y[rows], delta=delta, metric=metric)
        other = other.claim(found.metric)
        assert other.low <= claim.low if found.metric == "auc" else other.high >= claim.high


def test_the_balanced_metric_weighs_a_circuits_classes():
    estimator = qt.QuantumClassifier(**QUICK)
    found = qt.certify(estimator, X, Y, metric="balanced-error", train_share=0.5)
    assert (found.model.class_weight, estimator.class_weight) == ("balanced", None)


def test_weights_go_to_the_rows_that_they_belong_to():
    frame = pd.DataFrame(X, index=np.arange(240)[::-1])
    weights = pd.Series(np.exp(X[:, 1]), index=frame.index)
    pipeline = make_pipeline(make_column_transformer(("passthrough", [0, 1])), LinearRegression())
    y = np.tanh(X[:, 0] * X[:, 1])
    found = qt.certify(pipeline, frame, y, sample_weight=weights, target_range=(-1, 1))
    for fold in found.folds:
        rows = fold.training_rows
        expected = LinearRegression().fit(X[rows, :2], y[rows], np.exp(X[rows, 1]))
        assert fold.model[-1].coef_ == pytest.approx(expected.coef_)
    assert "unweighted loss" in found.notes[0]
    with pytest.raises(qt.InputError, match="takes no sample_weight"):
        qt.certify(KNeighborsClassifier(), X, Y, sample_weight=weights)


def test_the_record_is_json():
    fields = json.loads(json.dumps(qt.certify(LogisticRegression(), X, Y == "yes").to_dict()))
    assert fields["class_bounds"].keys() == {"False", "True"}
    assert fields["folds"][fields["chosen"]]["risk_bound"] == fields["risk_bound"]
