"""The PennyLane device against default.qubit."""

import copy
import pickle
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pennylane.exceptions import DeviceError, WireError
from scipy.stats import chisquare, unitary_group

from qertify.plugins.pennylane import operations

pytestmark = [
    pytest.mark.usefixtures("jax_in_float64"),
    pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning"),
]

TERMS = [qml.X(1), qml.Y(2)]
LABELS = ["a", 3, "aux", -1]
H = qml.Hamiltonian([0.3, -0.8, 0.5], [qml.X(0) @ qml.Y(1), qml.Z(1), qml.Z(0) @ qml.X(2)])


def on_both(function, wires=None, **options):
    return [
        qml.QNode(function, qml.device(name, wires=wires, seed=0), **options)
        for name in ("qertify", "default.qubit")
    ]


def assert_same(ours, theirs, atol=1e-10):
    if isinstance(theirs, tuple | list):
        assert type(ours) is type(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, atol)
    elif isinstance(theirs, dict):
        assert ours == theirs
    else:
        assert qml.math.get_interface(ours) == qml.math.get_interface(theirs)
        assert qml.math.shape(ours) == qml.math.shape(theirs)
        assert qml.math.get_dtype_name(ours) == qml.math.get_dtype_name(theirs)
        assert_allclose(*qml.math.unwrap([ours, theirs]), atol=atol)


def assert_agree(function, *arguments, wires=None, **options):
    ours, theirs = on_both(function, wires, **options)
    assert_same(ours(*arguments), theirs(*arguments))


class Own(qml.operation.Operation):
    """Its gates depend on an attribute that PennyLane knows nothing of."""

    repeats = 1

    def decomposition(self):
        return [qml.RX(self.data[0], self.wires[0]), qml.CNOT(self.wires)] * self.repeats


# Each takes three angles and the wires in some order.
OPERATIONS = [
    lambda t, w: qml.Hadamard(w[0]),
    lambda t, w: qml.S(w[0]) @ qml.SX(w[1]) @ qml.T(w[2]),
    lambda t, w: (qml.CNOT(w[:2]), qml.CY(w[1:3]), qml.CH(w[2:]), qml.ISWAP(w[::2])),
    lambda t, w: (qml.CSWAP(w[:3]), qml.ECR(w[2:]), qml.SISWAP(w[:2]), qml.CCZ(w[1:])),
    lambda t, w: qml.MultiControlledX(w, control_values=[1, 0, 1]),
    lambda t, w: (qml.RX(t[0], w[0]), qml.RY(t[1], w[1]), qml.RZ(t[2], w[2])),
    lambda t, w: (qml.Rot(*t, w[0]), qml.U3(*t, w[1]), qml.U2(*t[:2], w[2]), qml.U1(t[0], w[3])),
    lambda t, w: (qml.CRot(*t, w[:2]), qml.CRY(t[0], w[2:]), qml.CPhaseShift01(t[1], w[1:3])),
    lambda t, w: (qml.IsingXY(t[0], w[:2]), qml.PSWAP(t[1], w[2:]), qml.MultiRZ(t[2], w)),
    lambda t, w: (qml.PauliRot(t[0], "XIYZ", w), qml.PauliRot(t[1], "II", w[:2])),
    lambda t, w: (qml.SingleExcitation(t[0], w[:2]), qml.SingleExcitationPlus(t[1], w[2:])),
    lambda t, w: (qml.DoubleExcitation(t[0], w), qml.DoubleExcitationMinus(t[1], w)),
    lambda t, w: (qml.OrbitalRotation(t[0], w), qml.FermionicSWAP(t[1], w[:2])),
    lambda t, w: qml.GlobalPhase(t[0]),
    lambda t, w: qml.PCPhase(t[0], 3, w[:3]),
    lambda t, w: qml.adjoint(qml.Rot(*t, w[0])),
    lambda t, w: qml.ctrl(qml.IsingXX(t[0], w[2:]), w[:2], [0, 1]),
    lambda t, w: qml.ctrl(qml.GlobalPhase(t[0]), w[0]),
    lambda t, w: (qml.pow(qml.RX(t[0], w[0]), 2), qml.pow(qml.X(w[1]), 0.3)),
    lambda t, w: qml.exp(qml.X(w[0]) @ qml.Z(w[1]), 1j * t[0]),
    lambda t, w: qml.evolve(qml.X(w[0]) + 0.5 * qml.Y(w[1]), t[0]),
    lambda t, w: qml.ApproxTimeEvolution(H.map_wires(dict(enumerate(w))), t[0], 2),
    lambda t, w: qml.TrotterProduct(qml.X(w[0]) + qml.Z(w[0]) + qml.X(w[0]), t[0], order=2),
    lambda t, w: qml.AngleEmbedding(t, w[:3], rotation="Y"),
    lambda t, w: qml.IQPEmbedding(t, w[:3], n_repeats=2),
    lambda t, w: qml.BasicEntanglerLayers(t[None], w[:3]),
    lambda t, w: qml.StronglyEntanglingLayers(qml.math.stack([t, 2 * t])[None], w[:2]),
    lambda t, w: qml.RandomLayers(t[None], w, seed=1),
    lambda t, w: qml.ArbitraryUnitary(t, w[:1]),
    lambda t, w: (qml.QFT(w[:3]), qml.GroverOperator(w), qml.Barrier(w), qml.Snapshot()),
    lambda t, w: qml.QubitUnitary(unitary_group.rvs(4, random_state=0), w[:2]),
    lambda t, w: qml.DiagonalQubitUnitary(qml.math.exp(1j * t[:2]), w[0]),
    lambda t, w: qml.SpecialUnitary(t, w[:1]),
    lambda t, w: Own(t[0], w[:2]),
]


def measurements(w):
    hermitian = np.array([[1, 2 - 1j], [2 + 1j, -3]])
    return (
        qml.expval(qml.Z(w[0])),
        qml.expval(H.map_wires(dict(enumerate(w)))),
        qml.expval(qml.Hermitian(hermitian, w[1]) @ qml.X(w[2])),
        qml.expval(qml.Projector([1, 0], w[2:])),
        qml.expval(qml.Hadamard(w[3])),
        qml.var(qml.Y(w[1]) + 2 * qml.X(w[2])),
        qml.probs([w[2], w[0]]),
        qml.probs(op=qml.X(w[1])),
    )


@pytest.mark.parametrize("position", range(len(OPERATIONS)))
def test_each_operation_has_its_state_and_gradient(position):
    def circuit(angles):
        qml.StronglyEntanglingLayers(np.linspace(0, 5, 12).reshape(1, 4, 3), LABELS)
        qml.RY(angles[0], "a")
        OPERATIONS[position](angles, LABELS[::-1])
        return qml.state()

    ours, theirs = on_both(circuit, LABELS)
    for numbers in ([0.3, -1.1, 2.0], [np.pi, 0.0, 0.4]):  # the second call is remembered
        assert_same(ours(np.array(numbers)), theirs(np.array(numbers)))
    angles = torch.tensor([0.5, 0.9, -0.2], dtype=torch.float64, requires_grad=True)
    totals = [(node(angles).real * torch.arange(16)).sum() for node in (ours, theirs)]
    assert_same(*(torch.autograd.grad(total, angles) for total in totals))


HF = qml.qchem.hf_state(2, 4)
SINGLES, DOUBLES = qml.qchem.excitations(2, 4)
WIRES = range(4)
# Each takes a function that draws an array of a given shape.
WHOLE = {
    "UCCSD": lambda r: qml.UCCSD(
        r(3), WIRES, *qml.qchem.excitations_to_wires(SINGLES, DOUBLES), HF
    ),
    "AllSinglesDoubles": lambda r: qml.AllSinglesDoubles(r(3), WIRES, HF, SINGLES, DOUBLES),
    "kUpCCGSD": lambda r: qml.kUpCCGSD(r((1, 6)), WIRES, init_state=HF),
    "GateFabric": lambda r: qml.GateFabric(r((1, 1, 2)), WIRES, HF),
    "SimplifiedTwoDesign": lambda r: qml.SimplifiedTwoDesign(r(4), r((2, 3, 2)), WIRES),
    "batched QAOAEmbedding": lambda r: qml.QAOAEmbedding(r((5, 4)), r((2, 8)), WIRES),
    "batched IQPEmbedding": lambda r: qml.IQPEmbedding(r((3, 4)), WIRES),
    "batched adjoint": lambda r: qml.adjoint(qml.AngleEmbedding(r((7, 4)), WIRES)),
    "batch of one": lambda r: qml.AngleEmbedding(r((1, 4)), WIRES),
    "batched evolution": lambda r: qml.ApproxTimeEvolution(H, r(3), 1),
    "power": lambda r: qml.pow(qml.CRX(r(), [0, 1]), 3),
    "product": lambda r: qml.prod(qml.RX(r(), 0), qml.RY(r(), 0)),
    "phase estimation": lambda r: qml.QuantumPhaseEstimation(qml.RX(r(), 0), None, [1, 2]),
}


@pytest.mark.parametrize("name", WHOLE)
def test_templates_are_taken_whole(name):
    operation = WHOLE[name](np.random.default_rng(0).random)
    (stretch,) = operations.stretches_of([operation])
    assert len(stretch.translations) == 1
    tape = qml.tape.QuantumScript([operation, qml.RY(0.3, 0)], [qml.state()])
    devices = [qml.device(one, wires=4) for one in ("qertify", "default.qubit")]
    assert_same(*(qml.execute([tape], device) for device in devices))


@given(st.lists(st.sampled_from(OPERATIONS), max_size=5), st.integers(0, 10**6), st.booleans())
def test_any_circuit_gives_default_qubits_results(chosen, seed, has_wires):
    def circuit():
        rng = np.random.default_rng(seed)
        qml.AngleEmbedding(rng.normal(size=4), LABELS[::-1])
        for operation in chosen:
            operation(rng.normal(size=3), [LABELS[k] for k in rng.permutation(4)])
        entropies = qml.vn_entropy(LABELS[1:]), qml.mutual_info(LABELS[:1], LABELS[2:])
        states = qml.state(), qml.probs(), qml.density_matrix(LABELS[1:3]), qml.purity(["a"])
        return *entropies, *states, *measurements(LABELS)

    assert_agree(circuit, wires=[*LABELS, "idle"] if has_wires else None)


def layered(inputs, weights):
    qml.AngleEmbedding(inputs, range(4))
    qml.StronglyEntanglingLayers(weights, range(4))
    qml.CRX(weights[0, 0, 0], [0, 2])
    qml.RZ(inputs[..., 1], 3)
    qml.RY(0.3, 3)
    return *measurements(range(4)), qml.purity([0, 1])


def embedded(inputs, weights):
    qml.AmplitudeEmbedding(inputs, [2, 0], normalize=True)
    qml.QubitUnitary(qml.RX.compute_matrix(weights[0, 0, 0]), 1)
    qml.BasicEntanglerLayers(weights[..., 0], range(4))
    return qml.expval(qml.Z(0)), qml.probs(), qml.expval(qml.dot(weights[0, 1, :2], TERMS))


def torch_gradient(loss):
    def gradient(*arrays):
        tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
        return torch.autograd.grad(loss(*tensors), tensors)

    return gradient


GRADIENTS = {
    "autograd": lambda loss: qml.grad(loss, argnums=(0, 1)),
    "torch": torch_gradient,
    "jax": lambda loss: jax.jit(jax.grad(loss, argnums=(0, 1))),
}
INPUTS = np.linspace(-1, 2, 12).reshape(3, 4)
WEIGHTS = np.linspace(-2, 3, 12).reshape(1, 4, 3)


def loss_of(node):
    return lambda *given: sum(qml.math.sum(qml.math.sin(part)) for part in node(*given))


@pytest.mark.parametrize("framework", GRADIENTS)
@pytest.mark.parametrize("inputs", [INPUTS[0], INPUTS], ids=["row", "batch"])
@pytest.mark.parametrize("circuit", [layered, embedded])
def test_gradients_in_weights_and_inputs(circuit, inputs, framework):
    ours, theirs = on_both(circuit, 4)
    found = GRADIENTS[framework](loss_of(ours))(inputs, WEIGHTS)
    expected = torch_gradient(loss_of(theirs))(inputs, WEIGHTS)
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, atol=1e-10)


@pytest.mark.parametrize("inputs", [INPUTS[0], INPUTS], ids=["row", "batch"])
@pytest.mark.parametrize(
    "kind",
    [np.array, qml.numpy.array, jnp.array, torch.tensor, lambda array: torch.tensor(array).float()],
    ids=["numpy", "autograd", "jax", "torch", "float32"],
)
def test_results_have_default_qubits_kinds_and_shapes(kind, inputs):
    ours, theirs = on_both(layered, 4)
    assert_same(ours(inputs, kind(WEIGHTS)), theirs(inputs, kind(WEIGHTS)), atol=1e-5)


def simple(angles):
    qml.RX(angles[0], 0)
    qml.CRY(angles[1] * angles[0], [0, 1])
    qml.IsingXX(angles[2], [0, 1])
    return qml.expval(qml.Z(1) + qml.Y(0))


ANGLES = np.array([0.7, -1.2, 0.4])
METHODS = ["best", "backprop", "adjoint", "device", "parameter-shift"]


@pytest.mark.parametrize("method", METHODS)
def test_second_derivatives_are_never_zero(method):
    node = qml.QNode(simple, qml.device("qertify"), diff_method=method)
    expected = torch.autograd.functional.hessian(on_both(simple)[1], torch.tensor(ANGLES))
    assert_allclose(qml.jacobian(qml.grad(node))(qml.numpy.array(ANGLES)), expected, atol=1e-10)
    assert_allclose(torch.autograd.functional.hessian(node, torch.tensor(ANGLES)), expected)
    if method == "adjoint":
        assert_allclose(jax.jit(jax.hessian(node))(ANGLES), expected, atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [{"diff_method": "finite-diff"}, {"diff_method": "hadamard"}, {"device_vjp": True}],
    ids=str,
)
def test_other_ways_to_differentiate(options):
    def circuit(angles):
        qml.RX(angles[0], 0)
        qml.IsingYY(angles[1], [0, 1])
        return qml.expval(qml.Z(0))

    extra = {"gradient_kwargs": {"aux_wire": 2}} if "hadamard" in options.values() else {}
    node = qml.QNode(circuit, qml.device("qertify", wires=3), **options, **extra)
    expected = -np.sin([0.7, 0.2]) * np.cos([0.2, 0.7])
    assert_allclose(qml.grad(node)(qml.numpy.array([0.7, 0.2])), expected, atol=1e-6)


def test_a_tracker_sees_each_shifted_circuit():
    totals = []
    for node in on_both(simple, diff_method="parameter-shift"):
        with qml.Tracker(node.device) as tracker:
            qml.grad(node)(qml.numpy.array(ANGLES))
        totals.append(tracker.totals["simulations"])
    assert totals[0] == totals[1] > 6


def test_vmap_and_the_metric_tensor():
    ours, theirs = on_both(simple, 3)
    many = jnp.array([ANGLES, -ANGLES])
    assert_same(jax.jit(jax.vmap(ours))(many), jax.vmap(theirs)(many))
    angles = qml.numpy.array(ANGLES)
    assert_same(qml.metric_tensor(ours)(angles), qml.metric_tensor(theirs)(angles))


@pytest.mark.parametrize("shots", [50, (7, 7, 20)])
@pytest.mark.parametrize("inputs", [INPUTS[0], INPUTS], ids=["row", "batch"])
def test_a_seed_gives_default_qubits_very_shots(shots, inputs):
    def circuit():
        qml.AngleEmbedding(inputs, LABELS)
        qml.BasicEntanglerLayers(WEIGHTS[..., 0], LABELS)
        drawn = qml.sample(), qml.counts(wires=LABELS[:2]), qml.sample(qml.X("a"))
        return *drawn, *measurements(LABELS)

    ours, theirs = (qml.set_shots(node, shots) for node in on_both(circuit, LABELS))
    assert_same(ours(), theirs())


def test_shots_are_differentiated_by_parameter_shift_under_jit():
    node = qml.set_shots(qml.QNode(simple, qml.device("qertify", wires=2, seed=0)), 20_000)
    exact = jax.grad(on_both(simple)[1])(ANGLES)
    assert_allclose(jax.jit(jax.grad(node))(ANGLES), exact, atol=0.04)


def test_a_jax_key_stands_for_one_draw():
    def circuit():
        qml.Hadamard(0)
        return qml.sample()

    node = qml.set_shots(qml.QNode(circuit, qml.device("qertify", seed=jax.random.key(1))), 40)
    assert_array_equal(node(), node())


def teleported(angle, postselect=None):
    qml.RY(angle, 0)
    qml.Hadamard(1)
    qml.CNOT([1, 2])
    qml.CNOT([0, 1])
    qml.Hadamard(0)
    first, second = qml.measure(0, reset=True), qml.measure(1, postselect=postselect)
    qml.cond(second, qml.X)(2)
    qml.cond(first, qml.Z)(2)
    return qml.expval(qml.Z(2)), qml.expval(first), qml.probs(op=[first, second]), qml.probs()


@pytest.mark.parametrize("method", [None, "deferred", "tree-traversal"])
def test_mid_circuit_measurements_need_no_spare_wires(method):
    node = qml.QNode(teleported, qml.device("qertify", wires=3), mcm_method=method)
    height, mean, outcomes, every = node(0.8)
    assert_allclose([height, mean, *outcomes], [np.cos(0.8), 0.5, *[0.25] * 4])
    assert_allclose(
        every, np.kron([0.5, 0.5, 0, 0], [np.cos(0.4) ** 2, np.sin(0.4) ** 2]), atol=1e-12
    )
    assert qml.grad(lambda angle: node(angle, 1)[0], argnums=0)(0.8) == pytest.approx(-np.sin(0.8))


@pytest.mark.parametrize(("mode", "kept"), [("hw-like", 0.5), ("fill-shots", 1)])
def test_postselection_with_shots(mode, kept):
    @qml.set_shots(4000)
    @qml.qnode(qml.device("qertify", wires=3, seed=0), postselect_mode=mode)
    def circuit():
        qml.Hadamard(0)
        qml.CRY(1.0, [0, 1])
        qml.measure(0, postselect=1)
        return qml.sample(qml.measure(1))

    bits = circuit().ravel()
    assert len(bits) == pytest.approx(4000 * kept, abs=130)
    expected = len(bits) * np.array([np.cos(0.5) ** 2, np.sin(0.5) ** 2])
    assert chisquare(np.bincount(bits), expected).pvalue > 0.001


def test_a_batch_of_one_that_a_template_does_not_declare():
    def circuit():
        qml.BasicEntanglerLayers(WEIGHTS[..., :1].reshape(1, 1, 4), range(4))
        return qml.probs()

    assert_agree(circuit, wires=4)


def test_bits_and_states_to_start_from():
    def circuit(bits, amplitudes):
        qml.BasisEmbedding(bits, [0, 1])
        qml.StatePrep(amplitudes, [2])
        qml.CNOT([1, 2])
        return qml.state()

    for bits in ([0, 1], [1, 1], 2):
        assert_agree(circuit, bits, np.array([0.6, 0.8j]), wires=3)


def test_a_template_is_decomposed_once(monkeypatch):
    ours, _ = on_both(layered, 4)
    ours(INPUTS, WEIGHTS)
    monkeypatch.setattr(qml.StronglyEntanglingLayers, "compute_decomposition", None)
    monkeypatch.setattr(operations, "_translated", None)
    assert ours(INPUTS, 2 * WEIGHTS)[0].shape == (3,)


def test_nothing_stale_is_remembered(monkeypatch):
    def block(weights, wires):
        qml.RY(scale * weights[0], wires[0])

    def circuit(coefficient):
        Own(0.4, [0, 1])
        qml.MPS(range(2), 2, block, 1, [[0.3]])
        qml.evolve(coefficient * qml.X(0) + qml.Z(1), 0.3)
        return qml.expval(coefficient * qml.Z(0) + qml.Y(1))

    for scale in (1, 2):
        monkeypatch.setattr(Own, "repeats", scale)
        assert_agree(circuit, 0.5 * scale)


@pytest.mark.parametrize("make", [qml.dot, qml.Hamiltonian])
@pytest.mark.parametrize("terms", [2, 6])
def test_a_hamiltonian_whose_numbers_are_replaced(make, terms):
    hamiltonian = make([2.0] * terms, [qml.Z(wire) for wire in range(terms)])
    node = qml.QNode(lambda: qml.expval(hamiltonian), qml.device("qertify"))
    assert node() == pytest.approx(2 * terms)
    hamiltonian.data = (0.5,) * terms
    expected = qml.QNode(node.func, qml.device("default.qubit"))()
    assert node() == pytest.approx(expected)


def test_layers_without_a_seed_are_drawn_anew():
    @qml.qnode(qml.device("qertify"))
    def circuit():
        qml.RandomLayers(WEIGHTS[0], range(3), seed=None)
        return qml.expval(qml.Z(0))

    assert len({float(circuit()) for _ in range(6)}) > 1


def test_a_coefficient_of_zero_has_a_gradient():
    def circuit(coefficients):
        qml.RY(0.3, 0)
        return qml.expval(qml.dot(coefficients, [qml.Z(0), qml.X(0)]))

    found = qml.grad(on_both(circuit)[0])(qml.numpy.zeros(2))
    assert_allclose(found, [np.cos(0.3), np.sin(0.3)])


def test_a_hundred_wires_run_on_the_light_cone():
    @qml.qnode(qml.device("qertify", wires=100))
    def circuit(angles):
        qml.StatePrep([0.6, 0.8], 99)
        qml.AngleEmbedding(angles, range(100), rotation="Y")
        for wire in range(0, 100, 2):
            qml.CNOT([wire, wire + 1])
        return qml.expval(qml.Z(51)), qml.probs(range(0, 12, 2))

    height, chances = circuit(np.full(100, 0.3))
    assert_allclose([height, chances[0]], [np.cos(0.3) ** 2, np.cos(0.15) ** 12])


@pytest.mark.parametrize("framework", GRADIENTS)
@pytest.mark.parametrize("inputs", [INPUTS[0], INPUTS], ids=["row", "batch"])
def test_a_sparse_hamiltonian_has_its_gradient(framework, inputs):
    def circuit(inputs, weights, observable):
        qml.AngleEmbedding(inputs, range(4))
        qml.StronglyEntanglingLayers(weights, range(4))
        mixture = qml.dot([weights[0, 0, 0], 2.0], [observable, qml.X(3)])
        return qml.expval(observable), qml.expval(mixture)

    ours, theirs = on_both(circuit, 4)
    sparse = qml.SparseHamiltonian(H.sparse_matrix([2, 0, 1]), [2, 0, 1])
    found = GRADIENTS[framework](loss_of(lambda *given: ours(*given, sparse)))(inputs, WEIGHTS)
    expected = torch_gradient(loss_of(lambda *given: theirs(*given, H)))(inputs, WEIGHTS)
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, atol=1e-10)
    with pytest.raises(DeviceError, match="SparseHamiltonian"):
        qml.set_shots(ours, 10)(inputs, WEIGHTS, sparse)


def test_what_is_not_unitary_or_not_hermitian_is_not_made_so():
    def circuit():
        qml.RY(0.4, 0)
        qml.X(1) + qml.Z(1)
        return qml.state(), qml.expval(1j * qml.X(0))

    assert_agree(circuit)


@pytest.mark.parametrize("angle", [0.1, np.array([0.1, 0.0])], ids=["row", "batch"])
def test_more_mid_circuit_measurements_than_a_state_has_room_for(angle):
    @qml.set_shots((40, 80))
    @qml.qnode(qml.device("qertify", wires=["target", "coin"], seed=0))
    def circuit():
        qml.RY(angle, "target")
        for _ in range(30):
            qml.RX(2.0, "coin")
            outcome = qml.measure("coin", reset=True)
            qml.cond(outcome, qml.BasicEntanglerLayers)([[0.07]], ["target"], rotation=qml.RY)
        return qml.expval(qml.Z("target")), qml.sample(outcome), qml.probs("coin")

    heads = np.sin(1.0) ** 2
    expected = np.real(np.exp(1j * angle) * (1 - heads + heads * np.exp(0.07j)) ** 30)
    _, (height, outcomes, coin) = circuit()
    assert_allclose(height, expected, atol=0.35)  # three standard errors
    assert outcomes.shape[: np.ndim(angle) + 1] == (*np.shape(angle), 80)
    assert outcomes.mean() == pytest.approx(heads, abs=0.15)
    assert_allclose(coin[..., 0], 1)


def test_a_run_does_not_stop_another_thread_from_recording():
    tape = qml.tape.QuantumScript([Own(0.1, [0, 1])], [qml.probs(0)])
    is_running, has_recorded = threading.Event(), threading.Event()

    def decomposition():
        is_running.set()
        has_recorded.wait(0.2)
        return []

    tape[0].decomposition = decomposition
    thread = threading.Thread(target=qml.device("qertify").execute, args=[tape])
    with qml.queuing.AnnotatedQueue() as queue:
        thread.start()
        is_running.wait(0.2)
        qml.X(0)
        has_recorded.set()
    thread.join()
    assert len(queue) == 1


def test_a_copy_of_the_device_draws_the_same_shots():
    device = qml.device("qertify", wires=3, seed=0, max_workers=2)
    devices = [pickle.loads(pickle.dumps(device)), copy.deepcopy(device), device]
    assert len({float(qml.QNode(simple, one, shots=999)(ANGLES)) for one in devices}) == 1


class Opaque(qml.operation.Operation):
    pass


@pytest.mark.parametrize(
    ("body", "measure", "error", "cause"),
    [
        (lambda: qml.QubitDensityMatrix(np.eye(2) / 2, 0), qml.state, DeviceError, "DensityMatrix"),
        (lambda: qml.adjoint(qml.TRX(0.3, 0)), lambda: qml.probs(0), DeviceError, "TRX"),
        (lambda: qml.QutritBasisState([0], 0), lambda: qml.probs(0), DeviceError, "QutritBasis"),
        (lambda: qml.Displacement(1, 0, 0), lambda: qml.probs(0), DeviceError, "Displacement"),
        (lambda: qml.X(0), lambda: qml.expval(qml.GellMann(0, 3)), DeviceError, "GellMann"),
        (lambda: qml.X(0), lambda: qml.var(qml.QuadX(0)), DeviceError, "QuadX"),
        (lambda: qml.X(0), lambda: qml.expval(qml.RX(1, 0)), DeviceError, "RX"),
        (lambda: Opaque(wires=0), qml.state, DeviceError, "Opaque"),
        (lambda: qml.X(0), qml.sample, DeviceError, "sample.*analytic"),
        (lambda: qml.X(70), lambda: qml.probs(0), WireError, "70"),
        (lambda: qml.X(0), qml.state, DeviceError, "60 qubits"),
        (lambda: qml.RX(np.nan, 0), lambda: qml.probs(0), DeviceError, "nan"),
        (lambda: qml.measure(0, postselect=1), lambda: qml.probs(0), DeviceError, "probability 0"),
    ],
)
def test_what_cannot_run_is_refused_by_name(body, measure, error, cause):
    def circuit():
        body()
        return measure()

    with pytest.raises(error, match=cause):
        qml.QNode(circuit, qml.device("qertify", wires=60))()


@pytest.mark.parametrize("terms", [2, 6])
def test_a_coefficient_that_changes_in_place_is_seen(terms):
    coefficients = [np.array(0.5) for _ in range(terms)]
    hamiltonian = qml.dot(coefficients, [qml.Z(wire) for wire in range(terms)])
    energy = qml.QNode(lambda: qml.expval(hamiltonian), qml.device("qertify"))
    assert energy() == pytest.approx(terms / 2)
    coefficients[0] += 1
    assert energy() == pytest.approx(terms / 2 + 1)


@pytest.mark.parametrize("angle", [7.0, qml.numpy.array(7.0)], ids=["fixed", "trained"])
def test_a_fractional_power_is_on_default_qubits_branch(angle):
    def circuit(angle):
        qml.Hadamard(0)
        qml.pow(qml.PhaseShift(angle, 0), 0.5)
        return qml.expval(qml.X(0))

    ours, theirs = (qml.QNode(circuit, qml.device(name)) for name in ("qertify", "default.qubit"))
    assert ours(angle) == pytest.approx(theirs(angle))
    assert qml.grad(ours, argnums=0)(angle) == pytest.approx(-np.sin(3.5) / 2)


def test_random_stacks_of_modifiers_give_default_qubits_state():
    rng = np.random.default_rng(0)
    kinds = [qml.RX, qml.PhaseShift, qml.CRY, qml.IsingXY, qml.PSWAP, qml.SingleExcitation]
    modifiers = [
        lambda operation, _: qml.adjoint(operation),
        lambda operation, wire: qml.ctrl(operation, wire, control_values=int(rng.integers(2))),
        lambda operation, _: qml.pow(operation, [2, -1, 0.5, -1.5][rng.integers(4)]),
    ]
    start = [qml.Rot(*rng.normal(size=3), wire) for wire in range(4)]
    for _ in range(100):
        kind = kinds[rng.integers(len(kinds))]
        operation = kind(rng.uniform(-10, 10), range(kind.num_wires))
        for spare_wire in (2, 3):
            operation = modifiers[rng.integers(3)](operation, spare_wire)
        tape = qml.tape.QuantumScript([*start, operation], [qml.state()])
        ours, theirs = (
            qml.execute([tape], qml.device(name, wires=4)) for name in ("qertify", "default.qubit")
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-7, err_msg=str(operation))
