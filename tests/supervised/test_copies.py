"""Tables with repeated rows, on which the true risk of the certified model is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import qertify as qt
from qertify.certificates import coverage
from qertify.supervised import METHODS, fit_table
from tests.supervised.splits import split_rows

MEMORISER = KNeighborsClassifier(1)


def noise(rows, seed, columns=3):
    """Every model errs on half of all new rows."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)), rng.integers(2, size=rows)


def with_copies(X, y, share):
    rows = np.arange(round(len(y) * (1 + share))) % len(y)
    return X[rows], y[rows]


def assert_holds_and_is_tight(bounds, risks, slack):
    found = coverage(list(zip(bounds, np.broadcast_to(risks, len(bounds)), strict=True)))
    assert found.holds, found
    assert found.mean_bound < found.mean_risk + slack, found


@pytest.mark.parametrize(
    ("rows", "share", "slack"), [(19_050, 0.0499, 0.015), (400, 0.3, 0.08), (200, 6, 0.11)]
)
def test_copies_do_not_make_a_memoriser_look_good(rows, share, slack):
    tables = (with_copies(*noise(rows, seed), share) for seed in range(10))
    bounds = [qt.certify(MEMORISER, X, y).risk_bound for X, y in tables]
    assert_holds_and_is_tight(bounds, 0.5, slack)


@pytest.mark.parametrize(("bits", "share"), [(30, 0.3), (16, 0.3), (9, 2)])
def test_copies_among_binary_features_are_found(bits, share):
    tables = (noise(1000, seed, bits) for seed in range(10))
    tables = (with_copies(X > 0, y, share) for X, y in tables)
    bounds = [qt.certify(DecisionTreeClassifier(), X, y).risk_bound for X, y in tables]
    assert_holds_and_is_tight(bounds, 0.5, 0.06)


@pytest.mark.parametrize(
    "identifier",
    [
        np.arange(520),
        np.arange(520) * 0.37,
        np.r_[0:260, 1:261],
        [f"P{row * 7919 % 1000}" for row in range(520)],
        pd.date_range("2020", periods=52)[np.random.default_rng(0).integers(52, size=520)],
    ],
)
def test_an_identifier_that_the_model_leaves_out_hides_no_copy(identifier):
    model = make_pipeline(make_column_transformer(("passthrough", list("abc"))), MEMORISER)
    bounds = []
    for seed in range(8):
        X, y = with_copies(*noise(400, seed), 0.3)
        table = pd.DataFrame(X, columns=list("abc")).assign(tag=identifier)
        bounds.append(qt.certify(model, table, y, random_state=seed).risk_bound)
    assert_holds_and_is_tight(bounds, 0.5, 0.1)


@pytest.mark.parametrize("train_share", [0.25, 0.5, 0.8])
def test_an_oversampled_class_is_counted_at_its_original_rate(train_share):
    bounds = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1000, 3)), (rng.random(1000) < 0.1) * 1
        rows = np.r_[0:1000, rng.choice(np.flatnonzero(y), 700)]
        never = DummyClassifier(strategy="constant", constant=0)
        found = qt.certify(never, X[rows], y[rows], train_share=train_share, random_state=seed)
        bounds.append(found.risk_bound - found.parts.get("counting the repeats", 0))
    assert_holds_and_is_tight(bounds, 0.1, 0.06)


def test_copies_of_a_measured_target_are_found_among_coarse_features():
    rng = np.random.default_rng(0)
    X, y = with_copies(rng.integers(2, size=(400, 7)), rng.random(400), 0.5)
    found = qt.certify(KNeighborsRegressor(1), X, y, target_range=(0, 1))
    assert set(y[found.training_rows]).isdisjoint(y[found.certifying_rows])


@pytest.mark.parametrize("kind", ["plain", "one-hot", "redundant", "ages", "rounded"])
@pytest.mark.parametrize("rows", [400, 3000])
def test_a_table_of_few_distinct_rows_keeps_its_ordinary_bound(kind, rows):
    rng = np.random.default_rng(rows)
    codes = rng.integers(6, size=(rows, 2))
    X = {
        "plain": rng.integers(2, size=(rows, 6)),
        "one-hot": np.eye(6)[codes].reshape(rows, -1),
        "redundant": np.tile(codes / 7, 8),
        "ages": rng.integers(18, 90, size=(rows, 1)),
        "rounded": (rng.normal(size=(rows, 1)) * rows).round() / 100,
    }[kind]
    y = (X[:, 0] > X[:, 0].mean()) ^ (rng.random(rows) < 0.1)
    found = qt.certify(DecisionTreeClassifier(), X, y, method="half-split")
    fitted = qt.certify_fitted(found.model, X[found.certifying_rows], y[found.certifying_rows])
    errors = round(found.empirical_risk * rows / 2)
    assert np.array_equal(found.certifying_rows, split_rows(y).certifying)
    assert found.risk_bound == pytest.approx(stats.beta.ppf(0.95, errors + 1, rows / 2 - errors))
    assert fitted.risk_bound == found.risk_bound


def test_chance_repeats_that_look_like_copies_keep_the_bound_per_row():
    """The frequent rows are the hard ones, so a bound on distinct rows alone would be false."""
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = (X[:, 0] > 0) ^ (np.arange(2000) < 30)
    chances = np.where(np.arange(2000) < 30, 0.3 / 30, 0.7 / 1970)
    bounds, risks = [], []
    for seed in range(25):
        rows = np.random.default_rng(seed).choice(2000, 600, p=chances)
        found = qt.certify(LogisticRegression(), X[rows], y[rows], random_state=seed)
        assert found.unit == "row"
        bounds.append(found.risk_bound)
        risks.append(chances @ (found.model.predict(X) != y))
    assert_holds_and_is_tight(bounds, risks, 0.07)


def test_which_rows_train_does_not_depend_on_the_drawn_certifying_rows():
    X, y = with_copies(*noise(300, 0), 0.5)
    other = X.copy()
    other[split_rows(y).certifying] = noise(225, 1)[0]
    first, second = (qt.certify(MEMORISER, table, y).training_rows for table in (X, other))
    assert len(first) < 225
    assert np.array_equal(first, second)


def test_a_row_that_makes_up_much_of_the_table_is_always_learnt():
    X, y = noise(400, 0)
    X[:120], y[:120] = 0, 1
    for seed in range(6):
        assert (qt.certify(MEMORISER, X, y, random_state=seed).training_rows < 120).any()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_counts_each_original_once(method):
    X, y = with_copies(*noise(80, 0), 1.5)
    estimator = qt.QuantumClassifier(qt.hardware_efficient(3, 1), steps=20)
    found = qt.certify(estimator, X, y, method=method)
    assert found.certifying_units == len(set(found.certifying_rows % 80)) < 80
    assert sum(found.parts.values()) == pytest.approx(found.risk_bound)
    assert "each original is counted once" in str(found.notes)


def test_sparse_rows_and_texts_are_compared_too():
    X, y = with_copies(*noise(100, 0, 300), 0.5)
    for features in (sparse.csr_array(X), [str(row[:3]) for row in X]):
        found = qt.certify(DummyClassifier(), features, y)
        assert set(found.training_rows % 100).isdisjoint(found.certifying_rows % 100)


def test_copies_need_no_care_within_a_group_but_do_between_groups():
    X, y = with_copies(*noise(300, 0), 1)
    assert "repeat" not in str(qt.certify(MEMORISER, X, y, groups=np.arange(600) % 300).notes)
    for groups in (np.arange(600) // 3, np.arange(600) // 7):
        found = qt.certify(MEMORISER, X, y, groups=groups)
        assert set(found.training_rows % 300).isdisjoint(found.certifying_rows % 300)


def test_select_and_fit_keep_copies_from_the_rows_that_score():
    X, y = with_copies(*noise(100, 0), 2.5)
    estimator = qt.QuantumClassifier(steps=5)
    chosen = qt.select(X, y, estimator=estimator, entanglers=["ring"], layers=[1], seeds=1)
    for found in (chosen.certificate, fit_table(estimator, X, y).certificate):
        assert set(found.training_rows % 100).isdisjoint(found.certifying_rows % 100)


def test_a_trained_model_gets_no_bound_from_rows_that_copy_each_other():
    X, y = with_copies(*noise(2000, 0), 0.2)
    training, fresh = split_rows(y)
    model = KNeighborsClassifier(1).fit(X[training], y[training])
    found = qt.certify_fitted(model, X[fresh], y[fresh])
    assert found.estimate < 0.45
    assert found.risk_bound == 1
    assert found.statement.startswith("No bound is claimed, because rows copy each other")
    vouched = qt.certify_fitted(model, X[fresh], y[fresh], groups=range(len(fresh)))
    assert vouched.estimate is None


def test_too_few_distinct_rows_are_refused():
    X, y = with_copies(*noise(10, 3), 9.5)
    with pytest.raises(qt.InputError, match="Too few distinct held-out rows"):
        qt.certify(MEMORISER, X, y, train_share=0.9)


def test_a_handful_of_oversampled_rows_are_tested_too():
    untested = 0
    for seed in range(20):
        X, y = noise(200, seed)[0], np.arange(200) < 8
        rows = np.r_[0:200, np.random.default_rng(seed).integers(8, size=184)]
        found = qt.certify(MEMORISER, X[rows], y[rows], random_state=seed, train_share=0.5)
        untested += not y[rows][found.certifying_rows].any()
    assert untested <= 1  # each is held out with probability 1/2, so none is in 1 of 256


@pytest.mark.parametrize(
    "stacked",
    [
        lambda X: np.c_[np.tile((X * 1e4).round(), (2, 1))[:600], np.arange(600)],
        lambda X: np.c_[np.r_[X, X[:200]], np.arange(600) < 400],
        lambda X: np.r_[X, X[:200].astype(np.float32)],
    ],
    ids=["whole numbers and a row id", "a source column", "single precision"],
)
def test_copies_are_found_in_a_second_export(stacked):
    X, y = noise(400, 0)
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), MEMORISER)
    found = qt.certify(model, stacked(X), np.r_[y, y[:200]])
    assert set(found.training_rows % 400).isdisjoint(found.certifying_rows % 400)
    assert found.estimate is None
