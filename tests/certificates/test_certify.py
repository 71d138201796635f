import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import qertify as qt
from qertify.certificates import Gaussian, gaffke_bound, theorem_bound
from qertify.certificates.optimised import optimise_posterior
from qertify.supervised import METHODS
from qertify.supervised.certifying import posteriors
from tests.supervised.splits import split_rows

X = np.random.default_rng(0).normal(size=(160, 6))
Y = np.where(X[:, 0] + 0.5 * X[:, 1] > 0, "yes", "no")
VALUES = np.tanh(X[:, 0])
RANDOMISED = ("pac-bayes", "fisher", "theorem-1", "theorem-2")
SMALL = {"circuit": qt.hardware_efficient(3, 2), "steps": 40, "learning_rate": 0.1}


def classifier():
    return qt.QuantumClassifier(**SMALL)


def test_half_split_is_clopper_pearson_on_the_models_own_mistakes():
    certificate = qt.certify(classifier(), X, Y, method="half-split")
    rows = certificate.certifying_rows
    errors = int(np.sum(certificate.model.predict(X[rows]) != Y[rows]))
    assert sorted([*rows, *certificate.training_rows]) == list(range(160))
    assert certificate.risk_bound == pytest.approx(stats.beta.ppf(0.95, errors + 1, 80 - errors))
    assert (
        stats.beta.ppf(0.95, errors, 81 - errors)
        < qt.certify(classifier(), X, Y, method="hold-out").risk_bound
        < certificate.risk_bound
    )


@pytest.mark.parametrize("method", [method for method in METHODS if method != "best-split"])
def test_certifying_rows_leave_the_preprocessing_the_prior_and_a_hold_out_model_bit_identical(
    method, monkeypatch
):
    shapes = []  # every prior is one of these, times a width that delta pays for
    monkeypatch.setattr(
        posteriors,
        "optimise_posterior",
        _spy(optimise_posterior, shapes),
    )
    monkeypatch.setattr(posteriors, "theorem_bound", _spy(theorem_bound, shapes))
    first = qt.certify(classifier(), X, Y, method=method)
    other_x, other_y = X.copy(), Y.copy()
    other_x[first.certifying_rows] = 5 + 3 * X[first.certifying_rows, ::-1]
    other_y[first.certifying_rows[::2]] = "new"
    second = qt.certify(classifier(), other_x, other_y, method=method)
    one, other = (getattr(found.model, "estimator", found.model) for found in (first, second))
    assert second.empirical_risk > first.empirical_risk
    assert np.array_equal(one.circuit_inputs(X), other.circuit_inputs(X))
    assert np.array_equal(one.classes_, other.classes_)
    is_hold_out = method in ("hold-out", "half-split")
    assert np.array_equal(one.model_.parameters, other.model_.parameters) == is_hold_out
    assert is_hold_out or np.array_equal(*shapes)


def _spy(function, shapes):
    def spy(prior, *arguments, **options):
        shapes.append(
            np.c_[prior.mean, prior.factor]
            if isinstance(prior, Gaussian)
            else [prior, options["scale"]]
        )
        return function(prior, *arguments, **options)

    return spy


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", ["classes", "values"])
def test_the_saved_model_is_the_one_that_was_certified(method, task, tmp_path):
    if task == "classes":
        y, estimator, options = np.digitize(X[:, 0], [-0.5, 0.5]), classifier(), {}
    else:
        y, estimator, options = VALUES, qt.QuantumRegressor(**SMALL), {"target_range": (-1, 1)}
    certificate = qt.certify(estimator, X, y, method=method, **options)
    qt.save(certificate.model, tmp_path / "model.json")
    loaded, rows = qt.load(tmp_path / "model.json"), np.tile(certificate.certifying_rows, 30)
    predictions = loaded.predict(X[rows], **({"random_state": 1} if method in RANDOMISED else {}))
    losses = (
        predictions != y[rows]
        if task == "classes"
        else np.minimum(np.abs(predictions - y[rows]), 2)
    )
    assert certificate.randomised == (method in RANDOMISED)
    assert losses.mean() == pytest.approx(
        certificate.empirical_risk, abs=0.04 if certificate.randomised else 1e-12
    )
    assert sum(certificate.parts.values()) == pytest.approx(certificate.risk_bound)
    assert qt.certify(estimator, X, y, method=method, **options) == certificate


def test_a_randomised_predictor_draws_afresh_for_every_row_and_call():
    predictor = qt.certify(
        qt.QuantumRegressor(**SMALL), X, VALUES, method="pac-bayes", target_range=(-1, 1)
    ).model
    same_row = X[[0] * 5000]
    assert len(np.unique([predictor.predict(same_row), predictor.predict(same_row)])) == 10_000
    assert np.array_equal(
        predictor.predict(X, random_state=3), predictor.predict(X, random_state=3)
    )


def test_dead_weights_are_left_out_of_the_kl():
    estimator = qt.QuantumClassifier(qt.hardware_efficient(6, 2, "none"), steps=20)
    details = qt.certify(estimator, X, Y, method="fisher").details
    assert details["live_parameters"] == 3 + 2  # of 24 weights, and the head's scale and bias
    assert {"lemma_1_estimate", "log_loss_rise"} <= details.keys()


@given(st.lists(st.integers(0, 30), min_size=60, max_size=200), st.integers(0, 100))
def test_a_split_keeps_groups_whole(labels, seed):
    groups = np.r_[labels, 31:41]
    training, certifying = split_rows(np.arange(len(groups)), groups=groups, random_state=seed)
    assert sorted([*training, *certifying]) == list(range(len(groups)))
    assert set(groups[training]).isdisjoint(groups[certifying])


def test_groups_are_counted_once_and_weigh_the_same():
    groups = np.minimum(np.arange(160) // 2, 39).astype(str)
    model = DummyClassifier(strategy="constant", constant="yes").fit(X, Y)
    certificate = qt.certify_fitted(model, X, Y, groups=groups)
    assert (certificate.unit, certificate.certifying_units) == ("group", 40)
    assert certificate.risk_bound == pytest.approx(
        gaffke_bound(pd.Series(Y == "no").groupby(groups).mean(), 0.05)
    )


def test_a_grouped_certificate_says_how_it_weighs_and_gives_the_error_per_row():
    groups = np.r_[np.arange(60), np.full(100, 60)]
    y = groups == 60
    model = DummyClassifier(strategy="constant", constant=0).fit(X, y * 1)
    certificate = qt.certify_fitted(model, X, y * 1, groups=groups)
    assert certificate.empirical_risk == pytest.approx(1 / 61)
    assert certificate.to_dict()["row_risk"] == 0.625 > certificate.risk_bound
    assert "Groups weigh equally" in certificate.statement
    assert "per row, the measured figure is 0.625" in certificate.statement


def test_a_posteriors_loss_weighs_groups_equally_too():
    rng = np.random.default_rng(1)
    groups = np.arange(200).repeat(np.tile([1, 1, 1, 17], 50))
    x, y = rng.normal(size=(len(groups), 3)), (groups % 4 == 3).astype(float)
    certificate = qt.certify(
        qt.QuantumRegressor(**SMALL), x, y, groups=groups, method="pac-bayes", target_range=(0, 1)
    )
    rows = np.tile(certificate.certifying_rows, 20)
    losses = pd.Series(
        np.abs(certificate.model.predict(x[rows], random_state=0) - y[rows]).clip(max=1)
    )
    assert certificate.empirical_risk == pytest.approx(
        losses.groupby(groups[rows]).mean().mean(), abs=0.02
    )
    assert abs(certificate.empirical_risk - losses.mean()) > 0.1


@pytest.mark.parametrize(("loss", "power"), [("absolute", 1), ("squared", 2)])
def test_regression_errors_are_capped_by_the_stated_range(loss, power):
    model = DummyRegressor(strategy="constant", constant=2.0).fit(X, VALUES)
    certificate = qt.certify_fitted(model, X, VALUES, target_range=(-1, 1), loss=loss)
    assert certificate.empirical_risk == pytest.approx(np.mean(np.minimum(2 - VALUES, 2) ** power))
    assert certificate.vacuous


def test_a_range_from_training_ignores_the_certifying_rows():
    training, certifying = split_rows(VALUES)
    y = np.where(np.arange(160) == certifying[0], 1e6, VALUES)
    assert qt.certify(LinearRegression(), X, y, target_range="training").loss_range == (
        0,
        np.ptp(VALUES[training]),
    )


@pytest.mark.parametrize("method", ["hold-out", "single-draw"])
def test_a_regression_bound_says_when_its_cap_was_reached(method):
    def notes(y):
        estimator = qt.QuantumRegressor(**SMALL)
        return " ".join(qt.certify(estimator, X, y, target_range="training", method=method).notes)

    wild = VALUES.copy()
    wild[split_rows(VALUES).certifying[:2]] = 4e4
    assert "cap of" not in notes(VALUES)
    assert "was reached on 2 of 80 rows. Without it their mean is 1000" in notes(wild)


def test_any_estimator_and_any_container_will_do():
    frame = pd.DataFrame(X, index=np.arange(160)[::-1])
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_features=2))
    expected = qt.certify(pipeline, X, Y)
    assert (
        qt.certify(pipeline, frame, pd.Series(Y, index=frame.index, dtype="category")) == expected
    )
    assert qt.certify(pipeline, X.tolist(), Y.tolist()) == expected
    texts = [f"{label} number{row}" for row, label in enumerate(Y)]
    assert (
        qt.certify(make_pipeline(CountVectorizer(), LogisticRegression()), texts, Y).empirical_risk
        == 0
    )


def test_a_bound_that_the_majority_class_meets_says_so():
    certificate = qt.certify(DummyClassifier(), X, X[:, 0] > 1.3)
    assert not certificate.vacuous
    assert "does not show learning" in certificate.notes[0]


def test_the_training_side_grows_until_it_has_two_classes():
    order = np.concatenate(split_rows(np.arange(160)))
    assert len(split_rows(np.arange(160) == order[100]).training) == 101


@pytest.mark.parametrize(
    ("estimator", "x", "y", "options", "message"),
    [
        (LogisticRegression(), X, Y, {"delta": 1}, "delta must lie"),
        (LogisticRegression(), X[:9], Y[:9], {}, "Too few rows"),
        (LogisticRegression(), X, Y, {"groups": np.arange(160) % 4}, "Too few groups"),
        (LogisticRegression(), X, Y, {"groups": [1, 2]}, "groups has 2 values for 160 rows"),
        (LogisticRegression(), X, Y[:50], {}, "X has 160 rows and y has 50"),
        (LogisticRegression(), X, np.ones(160), {}, "one class"),
        (LogisticRegression(), X, np.r_[np.nan, VALUES[1:]], {}, r"y\[0\] is nan"),
        (LogisticRegression(), None, Y, {}, "X must be a table"),
        (LogisticRegression(), X, Y, {"train_share": 0.99}, "Lower train_share"),
        (LogisticRegression(), X, Y, {"train_share": 50}, "train_share must lie"),
        (LogisticRegression(), X, Y, {"random_state": -1}, "random_state must be"),
        (LogisticRegression(), X, Y, {"method": "best"}, "method must be one of"),
        (LogisticRegression(), X, Y, {"method": "pac-bayes"}, "needs a QuantumClassifier"),
        (LogisticRegression(), X, Y, {"target_range": (0, 1)}, "for regressors"),
        (LogisticRegression, X, Y, {}, "Expected a scikit-learn estimator"),
        (StandardScaler(), X, Y, {}, "is neither"),
        (LinearRegression(), X, VALUES, {}, "needs the target's range"),
        (LinearRegression(), X, VALUES, {"target_range": (0, np.inf)}, "two finite numbers"),
        (LinearRegression(), X, VALUES, {"target_range": (0, 1)}, "outside the stated range"),
        (
            LinearRegression(),
            X,
            VALUES,
            {"target_range": (-1, 1), "loss": "log"},
            "loss must be one of",
        ),
    ],
)
def test_bad_arguments_are_named(estimator, x, y, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.certify(estimator, x, y, **options)


def test_certify_fitted_refuses_what_it_cannot_score():
    with pytest.raises(qt.InputError, match="not trained"):
        qt.certify_fitted(LogisticRegression(), X, Y)
    with pytest.raises(qt.InputError, match="but the model's are"):
        qt.certify_fitted(LogisticRegression().fit(X, Y), X, (Y == "yes").astype(int))


def test_a_classifier_without_scikit_learns_base_class_is_refused_with_a_remedy():
    class Partial(ClassifierMixin):
        pass

    with pytest.raises(qt.InputError, match="give certify_fitted a function"):
        qt.certify_fitted(Partial(), X, Y)
