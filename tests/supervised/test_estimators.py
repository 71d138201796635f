import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qertify as qt
from qertify import Head, InputError, QuantumClassifier, QuantumRegressor
from qertify.data import is_regression, synthetic
from qertify.supervised.inputs import SQUASH, natural_range

PAPER = qt.hardware_efficient(4, 2, "full")
IRIS = qt.load_dataset("iris")


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "Patient ID": np.arange(200),
            "age": pd.array(rng.integers(20, 80, 200), dtype="Int64"),
            "city": rng.choice(["Bonn", "Lyon", "Oslo"], 200),
            "smoker": rng.random(200) < 0.5,
            "name": [f"person {row}" for row in range(200)],
        }
    )
    y = np.where((X["city"] == "Oslo") ^ X["smoker"], "ill", "well")
    X.loc[::17, "age"] = None
    X.loc[5, "city"] = None
    return X, y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        QuantumClassifier(steps=60),
        QuantumRegressor(steps=60),
        QuantumClassifier(steps=60, preprocess=False),
    ],
    ids=str,
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


def test_pipeline_and_search():
    pipeline = make_pipeline(StandardScaler(), QuantumClassifier(steps=60, random_state=0))
    search = GridSearchCV(
        pipeline, {"quantumclassifier__circuit": [None, PAPER]}, cv=3, error_score="raise"
    )
    assert search.fit(*IRIS).best_score_ > 0.9


def test_text_columns_empty_cells_and_identifiers(people):
    X, y = people
    model = QuantumClassifier(random_state=0).fit(X[:150], y[:150])
    assert model.used_columns() == ["age", "city", "smoker"]
    assert model.score(X[150:], y[150:]) > 0.95
    retyped = (
        X[["smoker", "city", "age"]]
        .assign(extra=1, city=X["city"].str.upper())
        .rename(columns={"age": "Age"})
    )
    assert np.array_equal(model.predict_proba(retyped), model.predict_proba(X))
    assert np.array_equal(model.outputs(X.assign(city="Rome")), model.outputs(X.assign(city=None)))
    assert np.array_equal(model.outputs(X.to_numpy().tolist()), model.outputs(X))
    with pytest.raises(InputError, match="no column 'city'"):
        model.predict(X.drop(columns="city"))
    with pytest.raises(InputError, match="'age' must hold numbers"):
        model.predict(X.assign(age="old"))


def test_reduction_is_standardising_then_principal_components():
    X, y = qt.load_dataset("wine")
    inputs = QuantumClassifier(PAPER, steps=0, input_range=(-1, 1)).fit(X, y).circuit_inputs(X)
    expected = make_pipeline(StandardScaler(), PCA(4)).fit_transform(X)
    assert SQUASH * np.arctanh(inputs) == pytest.approx(
        expected / np.sqrt(expected.var(axis=0).mean())
    )


def test_one_wild_cell_does_not_flatten_its_column():
    X, y = synthetic("low-order", 300, 0, 2)
    wild = X.copy()
    wild[0, 0] = 999_999
    assert QuantumClassifier(random_state=0).fit(wild, y).score(X, y) > 0.93


@pytest.mark.parametrize(
    ("angle", "expected"),
    [
        (lambda x: x, (-1, 1)),
        (lambda x: np.pi * x, (-0.5, 0.5)),
        (np.arcsin, (-1, 1)),
        (np.sqrt, (1e-3, 1)),
    ],
)
def test_inputs_are_scaled_so_that_no_angle_wraps_or_is_undefined(angle, expected):
    assert natural_range(
        qt.CircuitBuilder(1).ry(angle(qt.Input("x")), 0).build("X0")
    ) == pytest.approx(expected)


def test_a_circuit_that_cannot_see_signs_gets_positive_inputs():
    circuit = qt.CircuitBuilder(1).h(0).rz(2 * qt.Input("x"), 0).ry(qt.Weight("w"), 0).build()
    X = np.linspace(-1, 1, 40)[:, None]
    assert (
        QuantumClassifier(circuit, random_state=0).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9
    )


def amplitude_circuit(readouts):
    builder = qt.CircuitBuilder(3).amplitudes()
    for _ in range(3):
        for qubit in range(3):
            builder.ry(builder.weight(), qubit)
        builder.cnot(0, 1).cnot(1, 2)
    return builder.build(readouts)


@pytest.mark.parametrize(
    "circuit",
    [
        PAPER,
        qt.reuploading(1, 3, inputs=4),
        qt.strongly_entangling(6, 2, readouts=["Z0", "Z1", "Z2"]),
        amplitude_circuit(qt.probability([0], "1")),
        amplitude_circuit([qt.probability([0, 1], bits) for bits in ("00", "01", "10", "11")]),
    ],
    ids=["one readout", "one qubit", "wider than the table", "amplitudes", "probabilities"],
)
def test_any_circuit_learns_two_or_three_classes(circuit):
    X, y = IRIS
    assert QuantumClassifier(circuit, random_state=0).fit(X, y).score(X, y) > 0.9
    binary = QuantumClassifier(circuit, random_state=0).fit(X[50:], y[50:])
    assert binary.score(X[50:], y[50:]) > 0.88 and binary.model_.circuit == circuit


def test_with_everything_set_the_estimator_is_the_formula():
    X, y = synthetic("interaction", 30, 0)
    weights = np.linspace(-1, 1, 16)
    model = QuantumClassifier(
        PAPER, head=Head(scale=2), initial_weights=weights, preprocess=False, steps=0
    ).fit(X, y)
    logits = 2 * qt.expectation(PAPER, weights, X)[:, 0]
    assert model.predict_proba(X)[:, 1] == pytest.approx(1 / (1 + np.exp(-logits)))


def test_a_loss_function_trains_as_the_named_loss_does():
    def cross_entropy(outputs, targets):
        chance = 1 / (1 + np.exp(-outputs))
        return -np.log(np.abs(1 - targets[:, None] - chance)).mean(), (
            chance - targets[:, None]
        ) / len(outputs)

    X, y = synthetic("interaction", 50, 0)
    named, own = (
        QuantumClassifier(loss=loss, steps=20, random_state=0).fit(X, y)
        for loss in (None, cross_entropy)
    )
    assert own.model_.parameters == pytest.approx(named.model_.parameters, abs=1e-6)


def test_restarts_keep_the_best_and_patience_stops_early():
    X, y = synthetic("teacher", 60, 0)
    one, many = (
        QuantumClassifier(PAPER, restarts=count, random_state=0).fit(X, y) for count in (1, 8)
    )
    assert many.loss_curve_[-1] < one.loss_curve_[-1]
    assert (
        len(QuantumClassifier(steps=5000, patience=20, random_state=0).fit(X, y).loss_curve_) < 500
    )


def test_regression_is_in_the_targets_units():
    X = np.random.default_rng(0).uniform(-1, 1, (900, 3))
    y = 5e6 + 1e5 * (X[:, 0] * X[:, 1] + X[:, 2])
    assert QuantumRegressor(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"circuit": PAPER, "initial_weights": [np.nan] * 16}, r"weights\[0\] is nan"),
        ({"circuit": PAPER, "initial_weights": [0.0] * 3}, "circuit has 16"),
        ({"circuit": PAPER, "head": Head("sigmoid")}, "cannot tell 3 classes apart"),
        (
            {"circuit": qt.hardware_efficient(2, 1), "preprocess": False},
            "4 columns and the circuit takes 2",
        ),
        ({"circuit": qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build()}, "no inputs"),
        ({"circuit": "ansatz.qasm"}, "Expected a qertify Circuit"),
        ({"loss": "mse"}, "loss must be"),
        ({"entangler": [(0, 1)]}, "entangler must be"),
        ({"steps": -1}, "steps must be"),
        ({"learning_rate": np.nan}, "learning_rate must be"),
        ({"input_range": (1, 0)}, "input_range must be"),
        ({"engine": "gpu", "steps": 0}, "gpu"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        QuantumClassifier(**options).fit(*IRIS)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], ["a", "a"], "only one class, 'a'"),
        ([[1], [2]], [0, 1, 1], "2 rows and y has 3"),
        ([[1], [2]], ["a", None], r"y\[1\] is None"),
        ([[1], [np.inf]], [0, 1], "holds inf"),
        ([1, 2], [0, 1], "table of rows and columns"),
        (
            pd.DataFrame({"size": [f"{n},5" for n in range(20)]}),
            [0, 1] * 10,
            "'size' holds numbers as text",
        ),
        ([[1], [2]], [0.5, 1], "QuantumRegressor"),
    ],
)
def test_bad_tables_are_named(X, y, message):
    with pytest.raises(InputError, match=message):
        QuantumClassifier().fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        QuantumClassifier(steps=5, random_state=0),
        QuantumClassifier(
            qt.hardware_efficient(2, 1), head=Head(bias=True), steps=5, random_state=0
        ),
        QuantumClassifier(amplitude_circuit("Z0"), steps=5, random_state=0),
        QuantumRegressor(steps=5, random_state=0),
    ],
)
def test_a_saved_model_predicts_and_refits_exactly_as_before(people, tmp_path, estimator):
    X, y = people[0], people[1] == "ill"
    qt.save(estimator.fit(X, y), tmp_path / "model.json")
    for copy in (qt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(estimator))):
        assert np.array_equal(copy.outputs(X), estimator.outputs(X))
        assert repr(copy.predict(X)) == repr(estimator.predict(X))
        assert np.array_equal(copy.fit(X, y).outputs(X), estimator.outputs(X))


@pytest.fixture(scope="module")
def saved_model(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.json"
    qt.save(
        QuantumClassifier(qt.hardware_efficient(2, 1), steps=1, random_state=0).fit(*people), path
    )
    return path


@settings(max_examples=200)
@given(st.data(), st.sampled_from([None, -1, 0, 7, 1e308, float("nan"), "x", [], [1], {}]))
def test_a_damaged_model_gives_a_message_or_finite_outputs(people, saved_model, data, junk):
    holder = content = json.loads(saved_model.read_text())
    key = "model"
    while (
        isinstance(inner := holder[key], dict | list)
        and inner
        and (key == "model" or data.draw(st.integers(0, 4)))
    ):
        holder, key = (
            inner,
            data.draw(
                st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner)))
            ),
        )
    holder[key] = junk
    (path := saved_model.with_name("damaged.json")).write_text(json.dumps(content))
    try:
        with np.errstate(all="ignore"):
            assert np.isfinite(qt.load(path).predict_proba(people[0][:3])).all()
    except InputError as error:
        assert str(error)


def test_the_type_that_stores_a_column_does_not_change_the_model():
    rng = np.random.default_rng(0)
    sizes = [f"{size:.2f}" for size in rng.normal(size=60)]
    texts = pd.DataFrame(
        {"size": sizes, "ward": rng.choice(["a", "b"], 60), "code": rng.choice(["007", "7"], 60)}
    )
    texts.loc[3] = None
    plain = texts.astype({"size": float})
    decimals = texts["size"].map(Decimal, na_action="ignore").astype(object)
    exact = pd.ArrowDtype(pa.decimal128(6, 2))
    tables = [
        *(texts.astype(kind) for kind in (object, "string", pd.ArrowDtype(pa.string()))),
        plain.astype({"ward": "category", "code": "category"}),
        plain.convert_dtypes(dtype_backend="pyarrow"),
        texts.assign(size=decimals),
        texts.assign(size=pd.array(pa.array(decimals, from_pandas=True), dtype=exact)),
        pa.Table.from_pandas(plain),
    ]
    y = np.arange(60) % 2
    expected = QuantumClassifier(steps=3, random_state=0).fit(plain, y)
    assert len(expected.preprocessor_["columns"].texts_) == 2
    for table in tables:
        model = QuantumClassifier(steps=3, random_state=0).fit(table, y)
        assert np.array_equal(model.outputs(table), expected.outputs(plain))
    assert is_regression(decimals.dropna())


@pytest.mark.parametrize("preprocess", [True, False])
def test_the_circuits_inputs_in_another_order_are_refused(preprocess):
    X, y = synthetic("interaction", 30, 0)
    swapped = pd.DataFrame(X, columns=PAPER.input_names).iloc[:, ::-1]
    model = QuantumClassifier(PAPER, steps=1, preprocess=preprocess)
    with pytest.raises(InputError, match="another order"):
        model.fit(swapped, y)
    with pytest.raises(InputError, match="another order"):
        model.fit(X, y).predict(swapped)
    assert np.array_equal(model.outputs(pd.DataFrame(X).iloc[:, ::-1]), model.outputs(X))


def test_python_checks_new_rows_as_the_command_does(people):
    X, y = people
    model = QuantumClassifier(steps=1).fit(X, y)
    with pytest.warns(UserWarning, match="'city' has categories .*'Rome'"):
        model.predict(X.assign(city="Rome"))
    with pytest.warns(UserWarning, match="'age' is far outside"):
        model.predict(X.assign(age=4000))
    with pytest.raises(InputError, match="'city' holds numbers"):
        model.predict(X.assign(city=1))
    with pytest.raises(InputError, match="200 different labels in 200 rows"):
        model.fit(X, X["name"])


def test_one_hot_labels_train_as_their_classes_do():
    X, y = IRIS
    expected = QuantumClassifier(steps=30, random_state=0).fit(X, y)
    for one_hot in (pd.get_dummies(y), pd.get_dummies(y).to_numpy(float)):
        model = QuantumClassifier(steps=30, random_state=0).fit(X, one_hot)
        assert np.array_equal(model.outputs(X), expected.outputs(X))
        assert model.score(X, one_hot) == expected.score(X, y)


@pytest.mark.parametrize("seed", range(5))
def test_an_encoding_with_its_own_scale_is_not_ruined(seed, tmp_path):
    x = qt.Input("x")
    fourier = qt.CircuitBuilder(1)
    for _ in range(3):
        fourier.u(fourier.weight(), fourier.weight(), fourier.weight(), 0).rx(x, 0)
    fourier.u(fourier.weight(), fourier.weight(), fourier.weight(), 0)
    chebyshev = qt.CircuitBuilder(2)
    for qubit in range(2):
        chebyshev.rx(chebyshev.weight() * np.arccos(x), qubit).ry(chebyshev.weight(), qubit)
    X = np.linspace(-6, 6, 70)[:, None]
    for circuit, y in [
        (fourier.build("Z0"), 0.3 * np.cos(X[:, 0]) - 0.3 * np.sin(3 * X[:, 0])),
        (chebyshev.build(["Z0", "Z1"]), np.abs(X[:, 0])),
    ]:
        qt.save(QuantumRegressor(circuit, random_state=seed).fit(X, y), tmp_path / "model.json")
        assert qt.load(tmp_path / "model.json").score(X, y) > 0.9


def test_a_warning_about_a_range_quotes_the_value_that_caused_it():
    X = np.random.default_rng(0).uniform(0, 1, (100, 2))
    model = qt.QuantumClassifier(qubits=2, layers=1, steps=1).fit(X, X[:, 0] > 0.5)
    X[:2, 1] = 5, 500
    with pytest.warns(UserWarning, match="as with 500"):
        model.predict(X)


@pytest.mark.parametrize("limit", ["_VALUES_PER_BLOCK", "_PROJECTION_ROWS"])
def test_a_table_that_is_read_in_parts_trains_the_same_model(monkeypatch, limit):
    estimator = QuantumClassifier(layers=1, steps=5, random_state=0)
    whole = estimator.fit(*IRIS).predict_proba(IRIS[0])
    monkeypatch.setattr(f"qertify.supervised.table_estimator.{limit}", 100)
    np.testing.assert_allclose(estimator.fit(*IRIS).predict_proba(IRIS[0]), whole)
