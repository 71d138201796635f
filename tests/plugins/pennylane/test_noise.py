import jax
import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_allclose
from pennylane.exceptions import DeviceError
from scipy.stats import chisquare, unitary_group

import qertify as qt

WIRES = ["a", 0, 2]
RNG = np.random.default_rng(0)
WEIGHTS, ROWS = RNG.normal(size=(2, 3, 3)), RNG.normal(size=(4, 3))
HERMITIAN = np.array([[1, 2j, 0, 1], [-2j, 0, 1, 0], [0, 1, -1, 1j], [1, 0, -1j, 2]])
MEASUREMENTS = {
    "expval": lambda: qml.expval(qml.X("a") @ qml.Y(2) + 0.5 * qml.Z(0)),
    "hermitian": lambda: qml.expval(qml.Hermitian(HERMITIAN, [2, "a"])),
    "hadamard": lambda: qml.expval(qml.Hadamard(0)),
    "var": lambda: qml.var(qml.Y(0)),
    "var of a matrix": lambda: qml.var(qml.Hermitian(HERMITIAN, [2, "a"])),
    "probs": lambda: qml.probs([2, "a"]),
    "all probs": qml.probs,
    "turned probs": lambda: qml.probs(op=qml.X(0) @ qml.Y("a")),
    "density matrix": lambda: qml.density_matrix([2, "a"]),
    "state": qml.state,
    "purity": lambda: qml.purity([0, 2]),
    "entropy": lambda: qml.vn_entropy([0], log_base=2),
    "mutual information": lambda: qml.mutual_info([2], ["a"]),
}


def layers(weights, inputs):
    qml.AngleEmbedding(inputs, WIRES)
    qml.StronglyEntanglingLayers(weights[:1], WIRES)
    qml.AmplitudeDamping(0.2, "a")
    qml.PauliError("XZ", 0.1, [2, 0])
    qml.ThermalRelaxationError(0.1, 1.0, 0.6, 0.2, 2)
    qml.StronglyEntanglingLayers(weights[1:], WIRES)
    qml.DepolarizingChannel(0.1, 0)


def both(measure, gates=layers, wires=WIRES, **options):
    def function(weights, inputs):
        gates(weights, inputs)
        return measure()

    names = "qertify", "default.mixed"
    return [qml.QNode(function, qml.device(name, wires=wires), **options) for name in names]


@pytest.mark.parametrize("inputs", [ROWS[0], ROWS], ids=["one", "batch"])
@pytest.mark.parametrize("name", MEASUREMENTS)
def test_results_are_those_of_default_mixed(name, inputs):
    ours, theirs = (qnode(WEIGHTS, inputs) for qnode in both(MEASUREMENTS[name]))
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, atol=1e-9)


def gradient(qnode, interface):
    def loss(weights):
        results = [qml.math.ravel(qml.math.abs(one + 1j)) for one in qnode(weights, ROWS)]
        return sum(qml.math.sum(one**3) for one in results)

    if interface == "autograd":
        return qml.grad(loss, argnums=0)(WEIGHTS)
    if interface == "jax":
        return np.asarray(jax.jit(jax.grad(loss))(WEIGHTS))
    weights = torch.tensor(WEIGHTS, requires_grad=True)
    return torch.autograd.grad(loss(weights), weights)[0]


@pytest.mark.usefixtures("jax_in_float64")
@pytest.mark.parametrize("interface", ["autograd", "torch", "jax"])
def test_gradients_are_those_of_default_mixed(interface):
    ours, theirs = both(lambda: [measure() for measure in MEASUREMENTS.values()])
    assert_allclose(gradient(ours, interface), gradient(theirs, "torch"), atol=1e-8)


def test_a_sparse_observable_keeps_its_gradient():
    sparse = qml.SparseHamiltonian(scipy.sparse.csr_matrix(HERMITIAN), [2, "a"])
    ours, _ = both(lambda: [qml.expval(sparse)])
    _, theirs = both(lambda: [MEASUREMENTS["hermitian"]()])
    assert_allclose(gradient(ours, "torch"), gradient(theirs, "torch"), atol=1e-9)


OPERATIONS = {
    "amplitudes": lambda x: qml.AmplitudeEmbedding(x, [2, 0], pad_with=0.0, normalize=True),
    "complex state": lambda _: qml.StatePrep(unitary_group.rvs(4, random_state=0)[0], [2, 0]),
    "bits": lambda _: qml.BasisState(np.array([1, 0]), [2, 0]),
    "unitary": lambda _: qml.QubitUnitary(unitary_group.rvs(4, random_state=1), [2, "a"]),
    "wide unitary": lambda _: qml.QubitUnitary(unitary_group.rvs(8, random_state=2), WIRES),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_states_and_matrices_run_under_noise(name):
    def gates(weights, inputs):
        OPERATIONS[name](inputs)
        layers(weights, inputs)

    ours, theirs = both(qml.probs, gates)
    assert_allclose(ours(WEIGHTS, ROWS[0]), theirs(WEIGHTS, ROWS[0]), atol=1e-9)


def test_amplitudes_have_a_gradient_under_noise():
    @qml.qnode(qml.device("qertify"))
    def circuit(inputs):
        qml.AmplitudeEmbedding(inputs, 0, normalize=True)
        qml.BitFlip(0.1, 0)
        return qml.expval(qml.Z(0))

    inputs = torch.tensor(ROWS[:, :2], requires_grad=True)
    expected = 0.8 * (inputs[:, 0] ** 2 - inputs[:, 1] ** 2) / (inputs**2).sum(1)
    slopes = [torch.autograd.grad(one.sum(), inputs)[0] for one in (circuit(inputs), expected)]
    assert_allclose(*slopes, atol=1e-9)


def test_measurements_in_the_middle_run_under_noise():
    def gates(weights, inputs):
        qml.RY(inputs[0], 0)
        qml.BitFlip(0.2, 0)
        qml.cond(qml.measure(0, reset=True), qml.RX)(inputs[1], 1)
        qml.AmplitudeDamping(0.3, 1)

    ours, theirs = both(lambda: qml.probs([0, 1]), gates, wires=None)
    assert_allclose(ours(WEIGHTS, ROWS[0]), theirs(WEIGHTS, ROWS[0]), atol=1e-9)


@pytest.mark.parametrize("others", [[], [qml.X(0)], [qml.X(2), qml.Y(2)]], ids=len)
def test_shots_follow_the_exact_distribution(others):
    def function(weights, inputs, read):
        layers(weights, inputs)
        return read(wires=["a"] if others else WIRES), *map(qml.expval, others)

    device = qml.device("qertify", wires=WIRES, seed=0)
    exact = qml.QNode(function, qml.device("default.mixed"))(WEIGHTS, ROWS, qml.probs)
    drawn = qml.QNode(function, device, shots=20_000)(WEIGHTS, ROWS, qml.probs)
    assert chisquare(20_000 * drawn[0], 20_000 * exact[0], axis=1).pvalue.min() > 1e-3
    assert_allclose(drawn[1:], exact[1:], atol=0.03)
    first, second = qml.QNode(function, device, shots=[3, 5])(WEIGHTS, ROWS[0], qml.sample)
    assert (len(first[0]), len(second[0])) == (3, 5)


def test_shots_of_a_wide_circuit_need_only_their_light_cone():
    @qml.qnode(qml.device("qertify", seed=0), shots=10_000)
    def circuit(angle):
        for wire in range(40):
            qml.RX(angle, wire)
            qml.DepolarizingChannel(0.15, wire)
        return qml.expval(qml.Y(7))

    assert_allclose(qml.grad(circuit, argnums=0)(0.3), -0.8 * np.cos(0.3), atol=0.03)


def test_noise_transforms_apply():
    def gates(weights, inputs):
        qml.AngleEmbedding(inputs, WIRES)
        qml.StronglyEntanglingLayers(weights, WIRES)

    damping = qml.noise.partial_wires(qml.AmplitudeDamping, 0.1)
    model = qml.NoiseModel({qml.noise.op_eq(qml.Rot): damping})
    for transform in (
        lambda target: qml.add_noise(target, model),
        lambda target: qml.noise.insert(target, qml.PhaseFlip, 0.05),
    ):
        ours, theirs = both(MEASUREMENTS["probs"], gates)
        expected = transform(theirs)(WEIGHTS, ROWS)
        assert_allclose(transform(ours)(WEIGHTS, ROWS), expected, atol=1e-9)
        on_device = qml.QNode(ours.func, transform(ours.device))
        assert_allclose(on_device(WEIGHTS, ROWS), expected, atol=1e-9)


def test_readout_prob_flips_bits_and_leaves_the_state():
    @qml.qnode(qml.device("qertify", wires=2, readout_prob=0.1))
    def circuit():
        qml.H(0)
        qml.X(1)
        return qml.expval(qml.X(0)), qml.probs([1]), qml.purity([0, 1])

    assert_allclose(np.hstack(circuit()), [0.8, 0.1, 0.9, 1])


def test_a_changed_strength_is_seen():
    @qml.qnode(qml.device("qertify"), diff_method="finite-diff")
    def circuit(chance):
        qml.BitFlip(chance, 0)
        return qml.expval(qml.Z(0))

    assert_allclose(qml.grad(circuit)(qml.numpy.array(0.2)), -2, atol=1e-6)


@pytest.mark.parametrize(
    "differentiate",
    [
        lambda qnode: qml.grad(qnode, argnums=0)(0.1),
        lambda qnode: jax.grad(qnode)(0.1),
        lambda qnode: qnode(torch.tensor(0.1, requires_grad=True)),
    ],
)
@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        (lambda p: qml.BitFlip(p, 0), "strength of BitFlip"),
        (lambda p: qml.QubitUnitary(qml.RX.compute_matrix(p), 0), "entries of QubitUnitary"),
    ],
)
def test_what_has_no_gradient_is_refused(differentiate, operation, cause):
    @qml.qnode(qml.device("qertify"))
    def circuit(number):
        qml.PhaseFlip(0.1, 0)
        operation(number)
        return qml.expval(qml.Z(0))

    with pytest.raises(DeviceError, match=cause):
        differentiate(circuit)


@pytest.mark.parametrize("readout_prob", [None, 0.1])
def test_a_noisy_layer_is_traced_once(readout_prob):
    ours, theirs = both(lambda: qml.expval(qml.Z(0)))
    qnode = qml.QNode(ours.func, qml.device("default.mixed", readout_prob=readout_prob))
    layer = qt.TorchLayer(qnode, {"weights": WEIGHTS.shape}).double()
    found = layer(torch.tensor(ROWS))
    expected = (1 - 2 * (readout_prob or 0)) * theirs(layer.weights, torch.tensor(ROWS))
    assert_allclose(found.detach(), expected.detach(), atol=1e-9)
    assert "traced once" in repr(layer)


LOADINGS = {
    "real": lambda w, x: qml.AmplitudeEmbedding(x, [2, "a"], pad_with=0.5, normalize=True),
    "trained": lambda w, x: qml.StatePrep(w.ravel()[:4], [2, "a"], normalize=True),
    "complex": lambda w, x: qml.StatePrep(np.array([0.6, 0.8j]), [0]),
}


@pytest.mark.parametrize("name", LOADINGS)
def test_amplitudes_are_loaded_before_noise(name):
    def gates(weights, inputs):
        LOADINGS[name](weights, inputs)
        layers(weights, inputs)

    ours, theirs = both(lambda: [qml.expval(qml.Y(2)), qml.probs([0, "a"])], gates)
    for found, expected in zip(ours(WEIGHTS, ROWS), theirs(WEIGHTS, ROWS), strict=True):
        assert_allclose(found, expected, atol=1e-9)
    assert_allclose(gradient(ours, "torch"), gradient(theirs, "torch"), atol=1e-8)


def test_shots_of_a_matrix_observable_have_its_mean():
    ours, theirs = both(MEASUREMENTS["hermitian"])
    sampled = qml.set_shots(ours, 200_000)(WEIGHTS, ROWS[0])
    assert sampled == pytest.approx(theirs(WEIGHTS, ROWS[0]), abs=0.05)
