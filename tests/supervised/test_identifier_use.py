"""Noise sorted by its label, which only a row's number predicts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import qertify as qt
from qertify.supervised import fit_table

NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
TABLE = NOISE.assign(id=np.arange(1, 401))
LABELS = np.repeat([0, 1], 200)
QUICK = qt.QuantumClassifier(steps=20)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("estimator", [TREE, make_pipeline(StandardScaler(), QUICK)])
@pytest.mark.parametrize(
    ("X", "name"), [(TABLE, "id"), (TABLE.to_numpy(), 2), (TABLE.to_numpy().tolist(), 2)]
)
def test_a_model_that_reads_a_row_number_gets_no_bound(estimator, X, name):
    found = qt.certify(estimator, X, LABELS)
    fitted = qt.certify_fitted(found.model, X[1::2], LABELS[1::2])
    for one in (found, fitted):
        assert one.risk_bound == 1
        assert one.estimate == pytest.approx(0.5, abs=0.12)
        assert f"include={[name]}" in one.notes[0]


def test_numbered_names_count_too():
    digits = FunctionTransformer(lambda X: X.assign(id=X["id"].str[1:].astype(int)))
    named = TABLE.assign(id=[f"P{row:03}" for row in range(400)])
    assert "'id'" in qt.certify(make_pipeline(digits, TREE), named, LABELS).no_bound_because


def test_a_circuit_without_preprocessing_is_checked_in_a_fit():
    raw = qt.QuantumClassifier(steps=5, preprocess=False)
    result = fit_table(raw, TABLE, LABELS)
    assert "reads column 'id'" in " ".join(str(result).split())


def test_the_bound_stays_if_the_column_is_unread_or_included():
    unread = make_pipeline(make_column_transformer(("drop", ["id"]), remainder="passthrough"), TREE)
    expected = qt.certify(TREE, NOISE, LABELS).risk_bound
    assert qt.certify(unread, TABLE, LABELS).risk_bound == expected
    for include in (["id"], [2]):
        assert qt.certify(TREE, TABLE, LABELS, include=include).risk_bound < 0.1
    assert qt.certify(qt.QuantumClassifier(steps=5, include=["id"]), TABLE, LABELS).estimate is None


def test_measurements_in_whole_numbers_keep_their_bound():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.integers(18, 90, 300), rng.poisson(400, 300), rng.integers(10**4, size=300)]
        X = X[np.argsort(X[:, 1])] / 1.0
        found = qt.certify(make_pipeline(StandardScaler(), LogisticRegression()), X, X[:, 0] > 50)
        assert found.estimate is None


@pytest.mark.parametrize(
    "held", [np.asarray, lambda X: pd.DataFrame(X).rename(index="row {}".format)]
)
def test_a_counter_with_repeats_is_left_out_though_no_index_remembers_the_order(held):
    counter = np.random.default_rng(0).integers(3, size=400).cumsum() + 1
    found = qt.certify(QUICK, held(np.c_[NOISE, counter]), LABELS)
    assert list(found.model.preprocessor_["columns"].unused_) == [2]


PATIENTS = np.random.default_rng(0).permutation(400) // 4


@pytest.mark.parametrize(
    "X",
    [
        NOISE.assign(patient_id=PATIENTS * 37 % 1009),
        NOISE.assign(who=[f"MRN-{number}" for number in PATIENTS]),
        NOISE.assign(id=[[number] for number in PATIENTS]),
        NOISE.assign(Subject=PATIENTS // 5).set_index("Subject"),
    ],
)
def test_rows_that_share_an_identifier_get_no_bound_until_it_is_their_group(X):
    name = X.index.name or X.columns[-1]
    found = qt.certify(QUICK, X, LABELS, train_share=0.5)
    assert found.risk_bound == 1 and f"share each {name!r}" in found.no_bound_because
    assert qt.certify_fitted(found.model, X, LABELS).no_bound_because == found.no_bound_because
    with pytest.raises(qt.InputError, match=f"pass --group {name!r}"):
        qt.certify(QUICK, X, LABELS, sensitivity=0.8)
    assert qt.certify(QUICK, X, LABELS, groups=PATIENTS // 5, train_share=0.5).estimate is None


def test_an_identifier_must_stay_within_the_groups_that_are_named():
    rng = np.random.default_rng(0)
    patients, visits = np.arange(400) // 10, np.arange(400) // 2
    X = NOISE / 100 + rng.normal(size=(40, 2))[patients]
    X.index = pd.Index(patients, name="patient_id")
    y = rng.integers(2, size=40)[patients]  # so every model errs on half of new patients
    by_visit = qt.certify(TREE, X, y, groups=visits)
    assert by_visit.risk_bound == 1 and "share each 'patient_id'" in by_visit.no_bound_because
    assert 0.5 < qt.certify(TREE, X, y, groups=patients // 2).risk_bound < 1
    assert qt.certify(TREE, X, y, groups=range(400)).estimate is None


def test_categories_and_plain_copies_are_no_shared_identifiers():
    zones = NOISE.assign(zone=[f"Zone {number}" for number in PATIENTS // 5], site_id=PATIENTS % 9)
    shops = NOISE.assign(shop_id=PATIENTS)
    twice = TABLE.iloc[np.r_[0:400, 0:100]]
    assert qt.certify(QUICK, zones, LABELS, train_share=0.5).estimate is None
    assert qt.certify(QUICK, shops, LABELS, train_share=0.5, include=["shop_id"]).estimate is None
    assert qt.certify(QUICK, twice, LABELS[twice.index], train_share=0.5).estimate is None
