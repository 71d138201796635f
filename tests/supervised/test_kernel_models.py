import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer
from sklearn.utils.estimator_checks import check_estimator

import qertify as qt
from qertify import QuantumKernelClassifier, QuantumKernelRegressor

IRIS = qt.load_dataset("iris")


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(40, 9, 200), "town": rng.choice(["a", "b", "c"], 200)})
    y = np.where((X.age > 40) ^ (X.town == "a"), "yes", "no")
    X.loc[::40, "age"] = np.nan
    return X, y


@pytest.mark.parametrize(
    "estimator",
    [
        QuantumKernelClassifier(),
        QuantumKernelRegressor(steps=0),
        QuantumKernelClassifier(kernel="projected", preprocess=False, steps=2, landmarks=15),
    ],
    ids=str,
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


def test_with_nothing_to_choose_it_is_kernel_ridge():
    rng = np.random.default_rng(0)
    X, new, y = rng.random((50, 3)), rng.random((9, 3)), rng.normal(3, 1, 50)
    circuit = qt.reuploading(3, 2)
    weights = rng.normal(size=circuit.n_weights)
    model = QuantumKernelRegressor(circuit, preprocess=False, ridge=0.1, initial_weights=weights)
    centre = KernelCenterer().fit(matrix := qt.kernel(circuit, X, weights=weights)).transform
    theirs = KernelRidge(alpha=0.1, kernel="precomputed").fit(centre(matrix), y - y.mean())
    expected = y.mean() + theirs.predict(centre(qt.kernel(circuit, new, X, weights)))
    np.testing.assert_allclose(model.fit(X, y).predict(new), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
def test_alignment_finds_two_columns_among_noise(kernel):
    X = np.random.default_rng(1).uniform(-1, 1, (1200, 12))
    y = X[:, 3] * X[:, 8] > 0
    trained, plain = (
        QuantumKernelClassifier(kernel=kernel, steps=steps, random_state=0).fit(X[:200], y[:200])
        for steps in ("auto", 0)
    )
    assert trained.score(X[200:], y[200:]) > max(0.88, plain.score(X[200:], y[200:]))


def test_landmarks_learn_from_every_row_and_give_honest_chances():
    X, y = make_moons(12_000, noise=0.3, random_state=0)
    model = QuantumKernelClassifier(landmarks=40, steps=0, bandwidth=2.0, random_state=0)
    chances = model.fit(X[:9000], y[:9000]).predict_proba(X[9000:])
    right = chances.argmax(axis=1) == y[9000:]
    assert len(model.landmarks_) == 40 and right.mean() > 0.9
    assert chances.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.02)


def test_unasked_alignment_is_skipped_where_its_states_do_not_fit(monkeypatch):
    X = np.random.default_rng(0).normal(size=(60, 10))
    model = QuantumKernelClassifier(qt.feature_map(10, group=10), bandwidth=1.0)
    monkeypatch.setenv("QERTIFY_MEMORY_GIB", "0.003")
    assert not len(model.fit(X, X[:, 0] > 0).loss_curve_)
    with pytest.raises(qt.TooLargeError, match="60 states"):
        model.set_params(steps=1).fit(X, X[:, 0] > 0)


def test_the_bandwidth_keeps_angles_defined():
    builder = qt.CircuitBuilder(1)
    circuit = builder.ry(np.arccos(builder.input()) / 8, 0).build()
    X = np.linspace(-1, 1, 40)[:, None]
    model = QuantumKernelRegressor(circuit).fit(X, X[:, 0] ** 3)
    with pytest.warns(UserWarning, match="far outside"):
        assert np.isfinite(model.predict([[-1e6], [1e6]])).all()


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("task", ["two", "three", "number"])
def test_a_saved_model_answers_as_it_did(people, task, kernel, tmp_path):
    X, y = {"two": people, "three": IRIS, "number": (people[0], people[0].age.fillna(0))}[task]
    kind = QuantumKernelRegressor if task == "number" else QuantumKernelClassifier
    model = kind(kernel=kernel, gamma=0.5, steps=3, random_state=0).fit(X, y)
    qt.save(model, tmp_path / "model.json")
    loaded = qt.load(tmp_path / "model.json")
    assert type(loaded) is kind and loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.outputs(X[X.columns[::-1]]), model.outputs(X))
    assert qt.analyze(loaded).to_dict() == qt.analyze(model).to_dict()


@pytest.mark.parametrize("field", ["landmarks", "coefficients", "bias"])
def test_a_damaged_file_is_refused(field, tmp_path):
    path = tmp_path / "model.json"
    qt.save(QuantumKernelClassifier(steps=0).fit(*IRIS), path)
    saved = json.loads(path.read_text())
    saved["model"][field].pop()
    path.write_text(json.dumps(saved))
    with pytest.raises(qt.InputError, match="do not fit"):
        qt.load(path)


def test_certify_analyse_inspect_and_report(people):
    X, y = people
    certificate = qt.certify(QuantumKernelClassifier(), X, y)
    model = certificate.model
    assert certificate.risk_bound < 0.3
    kept = model.circuit_inputs(X.iloc[certificate.training_rows])
    np.testing.assert_allclose(np.sort(model.landmarks_, axis=0), np.sort(kept, axis=0))
    assert not qt.analyze(model, X).concentrated
    assert "fidelity kernel" in qt.inspect(model).subject
    assert "fidelity kernel" in qt.report(model).verdict


def test_analyze_says_when_the_kernel_has_concentrated():
    X = np.random.default_rng(0).normal(size=(60, 30))
    model = QuantumKernelClassifier(bandwidth=6, steps=0).fit(X, X[:, 0] > 0)
    assert "has concentrated" in str(qt.analyze(model, X))


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"landmarks": 10_001}, "past the limit of 10,000"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"ridge": "best"}, "ridge"),
        ({"kernel": "rbf"}, "fidelity, projected"),
        ({"entangler": "star"}, "entangler"),
        ({"circuit": qt.feature_map(50, group=50)}, "50 qubits that the circuit entangles"),
        ({"circuit": qt.hardware_efficient(4, 1), "steps": 5}, "No weight can change"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(qt.QertifyError, match=message):
        QuantumKernelClassifier(**settings).fit(*IRIS)


@pytest.mark.parametrize("model, target", [("kernel", "label"), ("projected-kernel", "age")])
def test_fit_and_predict_commands(cli, people, model, target, tmp_path):
    table, saved, page = (tmp_path / name for name in ("t.csv", "m.json", "r.html"))
    rows = people[0].assign(label=people[1]).dropna()
    rows.to_csv(table, index=False)
    run = cli("fit", table, "-t", target, "--model", model, "-o", saved, "--report", page, "--json")
    result = json.loads(run.out)
    assert result["concentrated"] is False
    assert result["test_error"] < result["baselines"][0]["test_error"]
    assert "The kernel" in page.read_text()
    predictions = json.loads(cli("predict", saved, table, "--json").out)["prediction"]
    expected = qt.load(saved).predict(rows).tolist()
    assert predictions == (expected if target == "label" else pytest.approx(expected))


def test_options_of_the_other_model_are_refused(cli):
    assert "--restarts does not go" in cli("fit", "iris", "--model", "kernel", "--restarts", 2).err
    assert "--bandwidth does not go" in cli("fit", "iris", "--bandwidth", 2).err
