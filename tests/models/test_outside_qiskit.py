"""Qiskit Machine Learning's models are imported, certified and analysed as they are."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.algorithms import VQC, VQR, NeuralNetworkClassifier
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.optimizers import COBYLA
from scipy.stats import beta, norm

import qertify as qt

FEATURES, ANSATZ = zz_feature_map(2, reps=1), real_amplitudes(2, reps=1)
RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.random((40, 2)), RNG.random(4)
CLASSES = (X[:, 0] > X[:, 1]).astype(int)


def parts(circuit=None):
    """The parameters are in neither Qiskit's order nor the natural one."""
    return {
        "circuit": circuit or FEATURES.compose(ANSATZ),
        "input_params": list(FEATURES.parameters)[::-1],
        "weight_params": list(ANSATZ.parameters)[::-1],
    }


def training():
    return {"optimizer": COBYLA(maxiter=8), "initial_point": WEIGHTS}


def vqc(**options):
    sampler = qt.QiskitSampler(default_shots=None)
    return VQC(None, FEATURES, ANSATZ, sampler=sampler, **training(), **options)


NETWORKS = {
    "estimator": lambda: EstimatorQNN(**parts()),
    "observables": lambda: EstimatorQNN(
        **parts(), observables=[SparsePauliOp("XI"), SparsePauliOp(["IZ", "YY"], [0.5, 2])]
    ),
    "sampler": lambda: SamplerQNN(**parts()),
    "interpreted": lambda: SamplerQNN(**parts(), interpret=lambda k: int(k == 1), output_shape=2),
    "measured": lambda: SamplerQNN(**parts(FEATURES.compose(ANSATZ).measure_all(inplace=False))),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_an_imported_network_gives_its_own_outputs(name):
    network = NETWORKS[name]()
    found = qt.expectation(qt.from_qiskit(network), WEIGHTS, X[:3])
    assert found == pytest.approx(network.forward(X[:3], WEIGHTS), abs=1e-9)


def test_a_sampler_network_with_other_measurements_is_refused():
    circuit = FEATURES.compose(ANSATZ)
    circuit.add_register(ClassicalRegister(2))
    circuit.measure([0, 1], [1, 0])
    with pytest.raises(qt.InputError, match="measurements of its own"):
        qt.from_qiskit(SamplerQNN(**parts(circuit)))


@pytest.mark.parametrize(
    "y",
    [CLASSES, 7 - 4 * CLASSES, np.array(["b", "a"])[CLASSES], np.eye(2)[CLASSES]],
    ids=["numbers", "other numbers", "text", "one-hot"],
)
def test_a_vqc_is_certified_on_its_own_answers(y):
    model = vqc().fit(X[:10], y[:10])
    errors = round(29 * (1 - model.score(X[11:], y[11:])))  # odd, so that swapped labels show
    certificate = qt.certify_fitted(model, X[11:], y[11:])
    assert certificate.risk_bound == pytest.approx(beta.ppf(0.95, errors + 1, 29 - errors))
    answers = certificate.model.predict(X)
    model.fit(X[:10], y[:10][::-1])
    assert (certificate.model.predict(X) == answers).all()


def test_one_output_is_read_by_its_sign():
    network, y = EstimatorQNN(**parts(), estimator=qt.QiskitEstimator()), 2 * CLASSES - 1
    model = NeuralNetworkClassifier(network, **training()).fit(X[:10], y[:10])
    bare = qt.certify_fitted(network, X, y, weights=model.weights, outputs="sign")
    for certificate in (qt.certify_fitted(model, X, y), bare):
        assert certificate.empirical_risk == pytest.approx(1 - model.score(X, y))
    with pytest.raises(qt.InputError, match="label 0"):
        qt.certify_fitted(model, X, CLASSES)


NOISE = 0.2
ANGLES = np.pi / 2 + np.random.default_rng(0).uniform(-0.3, 0.3, (200, 1))
SIGNS = np.where(ANGLES[:, 0] < np.pi / 2, 1, -1)
NOISY_ERROR = norm.cdf(-abs(np.cos(ANGLES)) / NOISE).mean()


def noisy_cosine(seed):
    """Without its noise, it makes no error on ``ANGLES`` at the weight 0."""
    angle, weight, circuit = Parameter("angle"), Parameter("weight"), QuantumCircuit(1)
    circuit.ry(angle + weight, 0)
    return EstimatorQNN(
        circuit=circuit,
        input_params=[angle],
        weight_params=[weight],
        estimator=StatevectorEstimator(seed=seed),
        default_precision=NOISE,
    )


def test_a_seeded_primitive_is_not_certified_on_one_draw_of_its_noise():
    network = noisy_cosine(seed=0)
    found = qt.certify_fitted(network, ANGLES, SIGNS, weights=[0.0], outputs="sign")
    answers = np.sign(network.forward(ANGLES, [0.0]))[:, 0]
    assert found.empirical_risk == pytest.approx(np.mean(answers != SIGNS))
    assert found.empirical_risk == pytest.approx(NOISY_ERROR, abs=0.1)


def test_a_torch_connector_must_draw_new_noise_in_each_call():
    pytest.importorskip("torch")
    from qiskit_machine_learning.connectors import TorchConnector

    def certified(seed):
        model = TorchConnector(noisy_cosine(seed), np.zeros(1))
        return qt.certify_fitted(model, ANGLES, SIGNS, outputs="sign")

    with pytest.raises(qt.InputError, match="fixed seed"):
        certified(0)
    assert certified(np.random.default_rng(0)).empirical_risk == pytest.approx(NOISY_ERROR, abs=0.1)


def test_a_vqr():
    y = X[:, 0] - 0.5
    model = VQR(None, FEATURES, ANSATZ, estimator=qt.QiskitEstimator(), **training()).fit(X, y)
    error = np.abs(model.predict(X)[:, 0] - y).mean()
    assert qt.certify_fitted(model, X, y, target_range=(-1, 1)).empirical_risk == pytest.approx(
        error
    )


def test_models_without_weights_are_refused():
    with pytest.raises(qt.InputError, match="Fit the VQC first"):
        qt.certify_fitted(vqc(), X, CLASSES)
    with pytest.raises(qt.InputError, match="as weights="):
        qt.certify_fitted(NETWORKS["sampler"](), X, CLASSES)


def test_the_fisher_matrix_of_a_vqc_is_that_of_qiskits_gradients(monkeypatch):
    model = vqc().fit(X[:10], CLASSES[:10])
    chances = model.neural_network.forward(X[:4], model.weights)
    slopes = model.neural_network.backward(X[:4], model.weights)[1]
    fisher = np.einsum("rcv,rcw,rc->vw", slopes, slopes, 1 / chances) / 4
    monkeypatch.setattr(qt.QiskitSampler, "run", None)
    found = qt.analyze(model, X[:4])
    assert found.fisher_eigenvalues == pytest.approx(np.linalg.eigvalsh(fisher)[::-1], abs=1e-9)
    assert found.displacement == pytest.approx(np.sum((model.weights - WEIGHTS) ** 2))


def test_a_torch_connector_is_analysed():
    torch = pytest.importorskip("torch")
    from qiskit_machine_learning.connectors import TorchConnector

    network = NETWORKS["observables"]()
    model = torch.nn.Sequential(TorchConnector(network, WEIGHTS))
    slopes = network.backward(X[:3], WEIGHTS)[1].reshape(6, 4)
    found = qt.analyze(model, X[:3], outputs="values").fisher_eigenvalues
    assert found == pytest.approx(np.linalg.eigvalsh(slopes.T @ slopes / 3)[::-1], abs=1e-5)
