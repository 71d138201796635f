"""Torch models and QNodes that were trained elsewhere."""

import copy
import subprocess
import sys

import numpy as np
import pennylane as qml
import pytest
import torch
from scipy.stats import beta
from torch import nn
from torch.distributions import Bernoulli, Categorical

import qertify as qt

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (40, 3))
WEIGHTS = RNG.uniform(0, 3, (2, 3, 3))


def ansatz(inputs, weights):
    qml.AngleEmbedding(inputs, range(3))
    qml.StronglyEntanglingLayers(weights, range(3))


def qnode(measure=lambda: [qml.expval(qml.Z(wire)) for wire in range(3)]):
    @qml.qnode(qml.device("default.qubit", wires=3))
    def circuit(inputs, weights):
        ansatz(inputs, weights)
        return measure()

    return circuit


def network(*tail, layer=None):
    torch.manual_seed(0)
    quantum = (layer or qt.TorchLayer)(qnode(), {"weights": WEIGHTS.shape})
    return nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.5), quantum, *copy.deepcopy(tail)).double()


def fisher_spectrum(law_at, weights, rows):
    """The mean of the score's square over outcomes, from Torch's own log-probabilities."""
    total = torch.zeros(weights.numel(), weights.numel(), dtype=torch.float64)
    for row in torch.tensor(rows):
        law = law_at(row)
        for outcome in law.enumerate_support():
            logarithm = law.log_prob(outcome).sum()
            (score,) = torch.autograd.grad(logarithm, weights, retain_graph=True)
            total += logarithm.exp().detach() * torch.outer(score.ravel(), score.ravel())
    return np.linalg.eigvalsh(total / len(rows))[::-1]


@pytest.mark.parametrize(
    ("tail", "outputs", "read_as", "law"),
    [
        ([nn.Linear(3, 4)], None, "logits", lambda out: Categorical(logits=out)),
        ([nn.LogSoftmax(-1)], None, "logits", lambda out: Categorical(logits=out)),
        ([nn.Linear(3, 2), nn.Softmax(-1)], None, "probabilities", Categorical),
        ([nn.Linear(3, 1)], "logits", "logit", lambda out: Bernoulli(logits=out)),
        ([nn.Linear(3, 1), nn.Sigmoid()], "probabilities", "probability", Bernoulli),
        ([nn.Linear(3, 1), nn.Tanh()], "sign", "expectation", lambda out: Bernoulli((1 + out) / 2)),
    ],
)
def test_the_fisher_matrix_is_that_of_torch_on_pennylanes_layer(tail, outputs, read_as, law):
    ours, theirs = network(*tail), network(*tail, layer=qml.qnn.TorchLayer).eval()
    theirs.load_state_dict(ours.state_dict())
    expected = fisher_spectrum(lambda row: law(theirs(row)), theirs[2].weights, X[:5])
    found = qt.analyze(ours, X[:5], outputs=outputs)
    assert found.fisher_eigenvalues == pytest.approx(expected, abs=1e-9)
    assert expected[0] > 1e-3 and found.outputs == read_as and read_as in str(found)


def test_values_and_two_layers_in_float32():
    circuit = qt.hardware_efficient(3, 1, readouts=["Z0", "Z1", "Z2"])
    model = nn.Sequential(qt.TorchLayer(circuit), qt.TorchLayer(circuit), nn.Linear(3, 2))
    weights, rows = [model[0].weights, model[1].weights], torch.tensor(X[:6]).float()
    slopes = [torch.autograd.grad(one, weights, retain_graph=True) for one in model(rows).ravel()]
    jacobian = torch.stack([torch.cat(line) for line in slopes]).double().numpy()
    found = qt.analyze(model, X[:6], outputs="values")
    expected = np.linalg.eigvalsh(jacobian.T @ jacobian / 6)[::-1]
    assert found.fisher_eigenvalues == pytest.approx(expected, abs=1e-5)
    assert (found.displacement, found.entangling_power) == (0, None)


def test_entanglement_is_measured_on_what_reaches_the_layer():
    model = network()
    inputs = model[0](torch.tensor(X)).detach().numpy()
    found = qt.analyze(model, X).entangling_power
    model(torch.tensor(X))  # only its copy has been traced so far
    assert found == qt.complexity.meyer_wallach(model[2].circuit, model[2].flat_weights, inputs)


def test_the_certificate_covers_a_copy_in_eval_mode_and_leaves_the_model_alone():
    model = network(nn.BatchNorm1d(3), nn.Linear(3, 3))
    model[3].eval()
    y = copy.deepcopy(model).eval()(torch.tensor(X)).argmax(dim=1)
    answers = y.tolist()
    y[:4] = (y[:4] + 1) % 3
    state, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    certificate = qt.certify_fitted(model, torch.tensor(X), y)
    qt.analyze(model, X[:3])
    assert certificate.empirical_risk == pytest.approx(0.1)
    assert certificate.risk_bound == pytest.approx(beta.ppf(0.95, 5, 36))
    assert "Sequential in eval mode" in certificate.predictor
    assert model.training and model[1].training and not model[3].training
    assert all(torch.equal(state[name], one) for name, one in model.state_dict().items())
    assert all(one.requires_grad and one.grad is None for one in model.parameters())
    assert torch.equal(random, torch.get_rng_state())

    model[4].weight.data.neg_()
    assert certificate.model.predict(X).tolist() == answers
    assert qt.certify_fitted(model, X, y).predictor != certificate.predictor
    assert "The circuit" in [section.title for section in qt.report(certificate).sections]


def test_images_values_and_models_without_our_layer_are_certified():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 1, 2), nn.Flatten(), nn.Linear(4, 1), nn.Tanh())
    images = torch.rand(30, 1, 3, 3)
    y = 0.1 + model(images).detach() / 2
    error = float((model(images).detach() - y).abs().mean())
    model.kept = model(images)  # which deepcopy refuses
    certificate = qt.certify_fitted(model, images, y, target_range=(-1, 1))
    assert certificate.empirical_risk == pytest.approx(error, abs=1e-6)
    assert "The circuit" not in [section.title for section in qt.report(certificate).sections]
    with pytest.raises(qt.InputError, match=r"holds no qt\.TorchLayer"):
        qt.analyze(model, images, outputs="values")


@pytest.mark.parametrize("kind", [np.array, qml.numpy.array, torch.tensor])
def test_a_qnode_is_certified_and_analysed_at_its_weights(kind):
    circuit = qnode(lambda: qml.expval(qml.Z(0)))
    y = np.sign(circuit(X, WEIGHTS))
    y[:2] *= -1
    options = {"weights": {"weights": kind(WEIGHTS)}, "outputs": "sign"}
    certificate = qt.certify_fitted(circuit, X, y, **options)
    assert certificate.empirical_risk == pytest.approx(0.05)
    assert "QNode circuit" in certificate.predictor and "above 0" in certificate.predictor
    weights = torch.tensor(WEIGHTS, requires_grad=True)
    expected = fisher_spectrum(lambda x: Bernoulli((1 + circuit(x, weights)) / 2), weights, X[:5])
    with qml.Tracker(circuit.device) as tracker:
        found = qt.analyze(circuit, X[:5], **options)
    assert found.fisher_eigenvalues == pytest.approx(expected, abs=1e-9)
    assert not tracker.totals and found.to_dict()["ranking_score"] is None


def test_a_function_with_a_bias_is_certified_under_the_labels_given():
    circuit = qnode(lambda: qml.expval(qml.Z(0)))

    def classifier(weights, bias, x):
        return circuit(x, weights) + bias

    y = np.where(classifier(WEIGHTS, 0.1, X) > 0, "a", "b")
    options = {"weights": {"weights": WEIGHTS, "bias": 0.1}, "outputs": "sign"}
    assert qt.certify_fitted(classifier, X, y, classes=["b", "a"], **options).empirical_risk == 0
    assert qt.certify_fitted(classifier, X, y, classes=["a", "b"], **options).empirical_risk == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Say what it is"),
        ({"outputs": "sign"}, "classes="),
        ({"outputs": "logit"}, "logits"),
        ({"outputs": "logits", "classes": [0, 1, 2]}, "2 different labels"),
        ({"outputs": "logits", "weights": WEIGHTS}, "by name"),
        ({"outputs": "logits", "weights": None}, "by name"),
    ],
)
def test_nothing_is_guessed(options, cause):
    circuit = qnode(lambda: qml.expval(qml.Z(0)))
    options = {"weights": {"weights": WEIGHTS}} | options
    with pytest.raises(qt.InputError, match=cause):
        qt.certify_fitted(circuit, X, np.arange(40) % 2, **options)


def test_outputs_that_are_not_what_they_are_said_to_be_are_refused():
    with pytest.raises(qt.InputError, match="no probabilities"):
        qt.analyze(network(), X, outputs="probabilities")
    with pytest.raises(qt.InputError, match="knows its own"):
        qt.analyze(qt.QuantumClassifier(steps=1).fit(X, X[:, 0] > 0), X, outputs="logits")


def test_pennylanes_own_layer_is_analysed_without_being_run(monkeypatch):
    ours, theirs = network(), network(layer=qml.qnn.TorchLayer)
    theirs.load_state_dict(ours.state_dict())
    monkeypatch.setattr(qml.qnn.TorchLayer, "__call__", None)
    found = qt.analyze(theirs, X[:5])
    assert found.fisher_eigenvalues == pytest.approx(qt.analyze(ours, X[:5]).fisher_eigenvalues)
    assert type(theirs[2]) is qml.qnn.TorchLayer and np.isnan(found.displacement)


def test_a_function_gets_its_rows_in_the_dtype_of_the_tensors():
    matrix, rows = torch.tensor([1.0, -2.0, 0.5]), torch.tensor(X).float()
    y = (rows @ matrix > 0).long()
    closed = qt.certify_fitted(lambda x: matrix @ x, rows, y, outputs="logits")
    assert closed.empirical_risk == 0 and "weights" not in closed.predictor
    weights = {"order": torch.arange(3), "w": matrix}
    given = qt.certify_fitted(
        lambda order, w, x: w @ x[order], X, y, weights=weights, outputs="logits"
    )
    assert given.empirical_risk == 0


def test_several_values_for_each_row():
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh()).double()
    y = model(torch.tensor(X)).detach().numpy() + np.array([0.1, -0.1])
    certificate = qt.certify_fitted(model, X, y, target_range=(-2, 2))
    assert certificate.empirical_risk == pytest.approx(0.1 / 4)  # in units of the range
    with pytest.raises(qt.InputError, match="2 values for each row, and y has 1"):
        qt.certify_fitted(model, X, y[:, 0], target_range=(-2, 2))


def test_probabilities_are_scored_as_their_logits_are():
    logits = nn.Linear(3, 1).double()
    y = X[:, 0] > 0
    found = qt.certify_fitted(nn.Sequential(logits, nn.Sigmoid()), X, y, outputs="probabilities")
    assert found.model.decision_function(X) == pytest.approx(
        logits(torch.tensor(X)).detach().numpy()
    )


def test_torch_and_pennylane_stay_optional():
    program = (
        "import sys, qertify as qt; qt.analyze, qt.certify_fitted, qt.save;"
        " sys.exit(bool({'torch', 'pennylane', 'skops'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_row_may_be_an_optional_argument_and_loaded_weights_have_no_known_start():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(weights, x=None):
        ansatz(x, weights)
        return qml.probs(wires=0)

    y = circuit(WEIGHTS, X).argmax(axis=1)
    assert qt.certify_fitted(circuit, X, y, weights={"weights": WEIGHTS}).empirical_risk == 0
    model = network()
    model.load_state_dict(network().state_dict())
    assert np.isnan(qt.analyze(model, X[:3]).displacement)


class Closing(nn.Module):
    """The sign of ``scale * x``, by a function that closes over the module."""

    def __init__(self, kind):
        super().__init__()
        self.scale, self.dropout = nn.Parameter(torch.tensor(1.0)), nn.Dropout(0.5)

        def scaled(x):
            return self.dropout(self.scale * x[0, 0])

        @qml.qnode(qml.device("default.qubit", wires=1))
        def circuit(x):
            qml.RY(scaled(x), 0)
            return qml.expval(qml.X(0))

        self.steps = [circuit if kind == "qnode" else scaled]
        if kind == "hook":
            self.steps = [nn.Identity()]
            self.register_forward_hook(lambda _, given, __: scaled(*given))

    def forward(self, x):
        return self.steps[0](x)


@pytest.mark.parametrize("kind", ["function", "qnode", "hook"])
def test_functions_that_close_over_a_model_read_its_certified_copy(kind):
    model, y = Closing(kind), (X[:, 0] > 0).astype(int)
    certificate = qt.certify_fitted(model, X, y, outputs="logits")
    assert certificate.empirical_risk == 0  # so dropout is off
    model.scale.data.neg_()
    assert certificate.model.predict(X).tolist() == y.tolist()
    assert model.eval()(torch.ones(1, 3)) < 0


def test_a_loader_and_a_save_are_refused_with_advice_that_works(tmp_path):
    model, labels = network(), np.arange(len(X)) % 3
    rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(labels))
    loader = torch.utils.data.DataLoader(rows, batch_size=16)
    with pytest.raises(qt.InputError, match=r"map\(torch.cat, zip\(\*loader\)\)"):
        qt.certify_fitted(model, loader)
    certificate = qt.certify_fitted(model, *map(torch.cat, zip(*loader, strict=True)))
    assert certificate.risk_bound == qt.certify_fitted(model, X, labels).risk_bound
    with pytest.raises(qt.InputError, match=r"torch\.save"):
        qt.save(certificate.model, tmp_path / "model.json")
