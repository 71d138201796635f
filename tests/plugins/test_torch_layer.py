"""``qt.TorchLayer`` against ``qml.qnn.TorchLayer`` on default.qubit."""

import copy
import functools
import io
import math
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane.exceptions import DeviceError
from torch.autograd import forward_ad
from torch.testing import assert_close

import qertify as qt

WIRES = range(3)
SHAPES = {"weights": (2, 3, 3)}
H = qml.Hamiltonian([0.3, -0.8], [qml.X(0) @ qml.Y(1), qml.Z(2)])
SCALE = 1.0


def gates(inputs, weights):
    qml.AngleEmbedding(inputs, WIRES)
    qml.StronglyEntanglingLayers(weights, WIRES)


def heights():
    return [qml.expval(qml.Z(wire)) for wire in WIRES]


def plain(inputs, weights):
    gates(inputs, weights)
    return heights()


def on_both(function, shapes=SHAPES, init=None, transform=lambda node: node, **options):
    layers = []
    for kind in (qt.TorchLayer, qml.qnn.TorchLayer):
        node = qml.QNode(function, qml.device("default.qubit", wires=3, seed=0), **options)
        torch.manual_seed(0)
        layers.append(kind(transform(node), shapes, copy.deepcopy(init)))
    return layers


def rows(*shape, dtype=torch.float64):
    values = np.random.default_rng(len(shape)).uniform(-0.9, 0.9, shape)
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def outcome(layer, inputs, others=()):
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(1)
    values = layer(inputs)
    mixture = torch.linspace(-1, 2, values.numel()).reshape(values.shape)
    tensors = [inputs, *layer.parameters(), *others]
    return values, torch.autograd.grad((values * mixture).sum(), tensors, materialize_grads=True)


def assert_agree(layers, inputs, way, others=()):
    assert_close(*(outcome(layer, inputs, others) for layer in layers), atol=1e-5, rtol=1e-5)
    assert way in repr(layers[0])


RETURNS = {
    "one": lambda: qml.expval(H),
    "list": heights,
    "list of one": lambda: [qml.expval(qml.Z(1))],
    "tuple": lambda: tuple(heights()),
    "tuple of one": lambda: (qml.expval(qml.Z(1)),),
    "probs": lambda: qml.probs([2, 0]),
    "all probs": qml.probs,
    "mixed list": lambda: [qml.expval(qml.X(0)), qml.probs([1, 2])],
    "tuple of probs": lambda: (qml.probs([0]), qml.probs([2])),
}


@pytest.mark.parametrize("form", RETURNS)
def test_each_form_of_result_has_pennylanes_shape_and_gradients(form):
    measure = RETURNS[form]

    def circuit(inputs, weights):
        gates(inputs, weights)
        return measure()

    layers = on_both(circuit)
    for shape in [(3,), (1, 3), (3, 3), (2, 4, 3)]:
        assert_agree(layers, rows(*shape), "traced once")
    assert_agree(layers, rows(5, 3, dtype=torch.float32), "traced once")


@pytest.mark.parametrize(
    "init",
    [
        None,
        torch.nn.init.normal_,
        {"a": torch.nn.init.uniform_, "b": torch.tensor(0.5), "c": torch.ones(2, 1)},
    ],
)
def test_the_same_parameters_for_the_same_seed(init):
    def circuit(inputs, **named):
        qml.Rot(named["a"][0], named["b"] * inputs[..., 0], named["a"][1], 0)
        qml.CRX(named["c"][1, 0], [0, 1])
        return qml.expval(qml.Z(1))

    ours, theirs = layers = on_both(circuit, {"a": 2, "b": 1, "c": [2, 1]}, init)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    for source, target in (layers, layers[::-1]):
        torch.nn.init.normal_(source.a)
        target.load_state_dict(source.state_dict())
        assert_agree(layers, rows(4, 2), "traced once")


def loop(rotation):
    def circuit(inputs, weights):
        for wire in WIRES:
            qml.RY(rotation(inputs, wire), wire)
        qml.StronglyEntanglingLayers(weights, WIRES)
        return heights()

    return circuit


def amplitudes(inputs, weights):
    qml.AmplitudeEmbedding(inputs, WIRES, pad_with=0, normalize=True)
    qml.StronglyEntanglingLayers(weights, WIRES)
    return heights()


def measured(inputs, weights):
    gates(inputs, weights)
    qml.cond(qml.measure(0), qml.RY)(weights[0, 0, 0], 1)
    return qml.expval(qml.Z(1))


def variance(inputs, weights):
    gates(inputs, weights)
    return qml.var(qml.Z(0))


def guarded(inputs, wire):
    try:
        return inputs[..., wire] * (2 if inputs.sum() > 100 else 1)
    except Exception:
        return inputs[..., wire]


TRACED = {
    "columns": loop(lambda x, k: x[:, k]),
    "last axis": loop(lambda x, k: x[..., k]),
    "torch": loop(lambda x, k: torch.arcsin(x[..., k]) * math.pi),
    "qml.math": loop(lambda x, k: qml.math.sin(x[..., k]) * np.pi),
    "amplitudes": amplitudes,
}
CALLED = {
    "mean of the batch": loop(lambda x, k: x[:, k] - x[:, k].mean()),
    "size of the batch": loop(lambda x, k: x[:, k] * len(x)),
    "first rows": loop(lambda x, k: x[k]),
    "branch": loop(lambda x, k: x[:, k] if x[0, 0] > 0 else -x[:, k]),
    "clamp": loop(lambda x, k: torch.clamp(x[:, k], -0.2, 0.2)),
    "cut gradient": loop(lambda x, k: torch.tensor(x[:, k]) + x[:, 0]),
    "dropout": loop(lambda x, k: torch.nn.functional.dropout(x[:, k], 0.01)),
    "torch noise": loop(lambda x, k: x[:, k] + torch.rand(())),
    "rare numpy": loop(lambda x, k: x[:, k] * (np.random.rand() < 0.999)),  # noqa: NPY002
    "rare python": loop(lambda x, k: x[:, k] * (random.uniform(0, 1) < 0.999)),
    "mode": loop(lambda x, k: x[:, k] * torch.is_grad_enabled()),
    "try": loop(guarded),
    "variance": variance,
}


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("name", [*TRACED, *CALLED])
def test_what_is_traced_and_what_is_not(name):
    layers = on_both((TRACED | CALLED)[name])
    for inputs in (torch.zeros(3, 3, requires_grad=True) + 0.1, rows(3, 3), -rows(3, 3)):
        assert_agree(layers, inputs, "traced once" if name in TRACED else "call by call")


def test_a_qnode_that_wraps_an_exported_circuit_is_traced():
    exported = qt.to_pennylane(qt.hardware_efficient(3, 2, readouts=["Z0", "X1"]))

    def circuit(inputs, weights):
        if not isinstance(SCALE, float):
            raise TypeError("The scale must be a number.")
        return list(exported.func(weights, inputs))

    layers = on_both(circuit, {"weights": 12})
    for inputs in (rows(3), rows(4, 3)):
        assert_agree(layers, inputs, "traced once")


def test_a_large_batch_is_checked_only_once_it_comes_again(monkeypatch):
    layers = on_both(plain)
    assert_agree(layers, rows(2, 3), "traced once")
    with monkeypatch.context() as patch:
        patch.setattr("qertify.plugins.torch_layer.tracing.Trace.call_for", None)
        assert_agree(layers, rows(700, 3), "traced once")
    assert_agree(layers, rows(700, 3), "traced once")
    monkeypatch.setattr("qertify.plugins.pennylane.device.QertifyDevice.execute", None)
    assert_agree(layers, rows(700, 3), "traced once")


def test_each_batch_size_is_checked():
    layers = on_both(loop(lambda x, k: x[..., k] * (2 if len(x) == 7 else 1)))
    assert_agree(layers, rows(4, 3), "traced once")
    assert_agree(layers, rows(7, 3), "call by call")


def test_a_mid_circuit_measurement():
    ours, theirs = on_both(measured)
    theirs.qnode.device = qml.device("default.qubit")  # it needs a spare wire
    assert_agree([ours, theirs], rows(4, 3), "traced once")


def test_the_checks_that_pennylane_makes_on_inputs_remain():
    def circuit(inputs, weights):
        qml.AmplitudeEmbedding(inputs, [0])
        qml.StronglyEntanglingLayers(weights, WIRES)
        return heights()

    ours, theirs = on_both(circuit)
    assert_close(ours(torch.tensor([0.6, 0.8])), theirs(torch.tensor([0.6, 0.8])))
    with pytest.raises(ValueError, match="norm"):
        ours(torch.tensor([3.0, 4.0]))


class Settings:
    scale = 1.0

    def scaled(self, value):
        return value * self.scale


def changing(kind):
    """A function of the inputs, and what changes it."""
    number, items, table = 1.0, [[1.0]], {"scale": 1.0}
    array, tensor = np.ones(2), torch.ones(())
    space, settings = SimpleNamespace(inner=SimpleNamespace(scale=1.0)), Settings()

    def rebind(value):
        nonlocal number
        number = value

    return {
        "global": (lambda x: x * SCALE, lambda value: globals().update(SCALE=value)),
        "closure": (lambda x: x * number, rebind),
        "list": (lambda x: x * items[0][0], lambda value: items[0].insert(0, value)),
        "dict": (lambda x: x * table["scale"], lambda value: table.update(scale=value)),
        "default": (lambda x, given=array: x * given[1], array.fill),
        "partial": (functools.partial(lambda given, x: x * given[1], array), array.fill),
        "tensor": (lambda x: x * float(tensor), tensor.data.fill_),
        "attribute": (lambda x: x * space.inner.scale, lambda v: setattr(space.inner, "scale", v)),
        "method": (lambda x: settings.scaled(x), lambda v: setattr(settings, "scale", v)),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    ["global", "closure", "list", "dict", "default", "partial", "tensor", "attribute", "method"],
)
def test_a_change_to_what_the_qnode_reads_is_seen(kind):
    scaled, change = changing(kind)
    layers = on_both(loop(lambda x, k: scaled(x[..., k])))
    for value in (1.0, 0.5):
        change(value)
        assert_agree(layers, rows(2, 3), "traced once")


def test_a_qnode_that_keeps_changing_is_not_traced_for_ever():
    scaled, change = changing("closure")
    layers = on_both(loop(lambda x, k: scaled(x[..., k])))
    for value in range(10):
        change(value)
        assert_agree(layers, rows(3), "")
    assert "keep changing" in repr(layers[0])


def test_side_effects_happen_once_for_each_call():
    seen, count = [], [0]

    def logged(x, k):
        seen.append(k)
        return x[..., k]

    def counted(x, k):
        count[0] += 1
        return x[..., k]

    for rotation in (logged, counted):
        layer = on_both(loop(rotation))[0]
        layer(rows(3))
        layer(rows(3))
    assert len(seen) == count[0] == 6


def test_another_tensor_gets_its_gradient():
    scale = torch.tensor(0.7)
    layers = on_both(loop(lambda x, k: x[..., k] * scale))
    assert_agree(layers, rows(2, 3), "")
    scale.requires_grad_()
    assert_agree(layers, rows(2, 3), "needs gradients", [scale])


class Model(torch.nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.qubits = 3
        self.layer = kind(qml.QNode(self.circuit, qml.device("default.qubit")), SHAPES)

    def circuit(self, inputs, weights):
        gates(inputs if self.training else inputs / 2, weights)
        return [qml.expval(qml.Z(wire)) for wire in range(self.qubits)]

    def forward(self, inputs):
        return self.layer(inputs)


def test_a_method_of_the_model_that_holds_the_layer():
    models = [Model(qt.TorchLayer), Model(qml.qnn.TorchLayer)]
    models[1].load_state_dict(models[0].state_dict())
    assert_agree(models, rows(2, 3), "traced once")
    twin = copy.deepcopy(models[0]).eval()
    assert_agree(models, rows(2, 3), "traced once")
    assert_agree([twin, models[1].eval()], rows(2, 3), "traced once")


@pytest.mark.parametrize(("seed", "way"), [(3, "traced once"), (None, "call by call")])
def test_random_layers(seed, way):
    def circuit(inputs, weights):
        qml.RY(inputs[0], 0)
        qml.RandomLayers(weights, [0], rotations=[qml.RX] * 999 + [qml.RY], seed=seed)
        return qml.expval(qml.Z(0))

    assert_agree(on_both(circuit, {"weights": (1, 1)}), rows(1), way)


@pytest.mark.parametrize(
    ("transform", "way"),
    [
        (qml.transforms.merge_rotations, "traced once"),
        (lambda node: qml.noise.insert(node, qml.RX, 0.1), "transform"),
        (lambda node: qml.set_shots(node, 100), "shots"),
    ],
)
def test_transforms_and_shots(transform, way):
    ours, theirs = layers = on_both(plain, transform=transform)
    assert_close(ours(rows(2, 3)), theirs(rows(2, 3)))
    assert_agree(layers, rows(3), way)


def test_a_change_to_the_qnode_itself_is_seen():
    layers = on_both(plain)
    assert_agree(layers, rows(3), "traced once")
    for layer in layers:
        layer.func = amplitudes
    assert_agree(layers, rows(3), "traced once")
    layers[0].qnode = qml.set_shots(layers[0].qnode, 1)
    assert layers[0](rows(3)).abs().tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["qertify", "lightning.qubit", "default.mixed"])
def test_no_other_simulator_runs_and_a_tracker_counts(name, monkeypatch):
    device = qml.device(name, wires=3)
    if name != "qertify":
        monkeypatch.setattr(type(device), "execute", None)
    layer = qt.TorchLayer(qml.QNode(plain, device), SHAPES)
    traced = layer(rows(3))
    with qml.Tracker(device) as tracker:
        assert_close(layer(rows(3)), traced)
    assert tracker.totals["simulations"] == 1


class Hardware(qml.devices.Device):
    execute = None


@pytest.mark.parametrize(
    "device",
    [
        Hardware(),
        qml.noise.insert(qml.device("default.mixed", wires=3), qml.BitFlip, 0.1),
    ],
)
def test_hardware_and_noisy_devices_are_refused_by_name(device):
    with pytest.raises(DeviceError, match=device.name):
        qt.TorchLayer(qml.QNode(plain, device), SHAPES)


def test_channels_are_never_left_out():
    def circuit(inputs, weights):
        gates(inputs, weights)
        qml.AmplitudeDamping(0.2, 0)
        return heights()

    layer = qt.TorchLayer(qml.QNode(circuit, qml.device("default.mixed", wires=3)), SHAPES)
    inputs = rows(3)
    theirs = torch.stack(layer.qnode(inputs, layer.weights), dim=-1)
    assert torch.allclose(layer(inputs).double(), theirs.double(), atol=1e-6)


def test_copies_and_pickles_train_apart():
    layer = on_both(plain)[0]
    before = outcome(layer, rows(2, 3))
    torch.save(layer, file := io.BytesIO())
    file.seek(0)
    for twin in (copy.deepcopy(layer), torch.load(file, weights_only=False)):
        assert twin.circuit == layer.circuit
        assert_close(outcome(twin, rows(2, 3)), before)
        torch.nn.init.zeros_(twin.weights)
        assert not torch.allclose(twin(rows(2, 3)), layer(rows(2, 3)))


def test_dtypes():
    ours, theirs = on_both(plain)
    whole = torch.tensor([1, 0, 2])
    assert_close(ours(whole), theirs(whole.float()))
    assert_close(outcome(ours.double(), rows(2, 3)), outcome(theirs.double(), rows(2, 3)))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_first_call_without_gradients(mode):
    layers = on_both(plain)
    with mode():
        assert not layers[0](rows(2, 3)).requires_grad
    assert_agree(layers, rows(2, 3), "traced once")


def test_second_derivatives_and_forward_mode():
    def penalty_gradients(layer):
        inputs = rows(2, 3)
        (slopes,) = torch.autograd.grad(layer(inputs).sin().sum(), inputs, create_graph=True)
        return torch.autograd.grad(slopes.square().sum(), [inputs, layer.weights])

    def tangent(layer):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(rows(2, 3), rows(2, 3) ** 2)
            return forward_ad.unpack_dual(layer(dual)).tangent

    for derivative in (tangent, penalty_gradients):
        assert_close(*map(derivative, on_both(plain)))


@pytest.mark.parametrize("circuit", [plain, variance])
def test_torch_func(circuit):
    ours, theirs = (layer.double() for layer in on_both(circuit))
    inputs, weights = rows(4, 3).detach(), rows(2, 3, 3)

    def loss(weights, row):
        return torch.func.functional_call(ours, {"weights": weights}, row).sum()

    found = torch.func.vmap(torch.func.grad(loss), (None, 0))(weights, inputs)
    theirs.load_state_dict({"weights": weights})
    expected = [torch.autograd.grad(theirs(row).sum(), theirs.weights)[0] for row in inputs]
    assert_close(found, torch.stack(expected))
    assert ("traced once" in repr(ours)) == (circuit is plain)


def test_the_circuit_and_the_flat_weights():
    layer = on_both(plain)[0]
    with pytest.raises(qt.InputError, match="Call it"):
        _ = layer.circuit
    start = layer.weights.detach().numpy().ravel().copy()
    with torch.no_grad():
        layer.weights += 1
        values = layer(inputs := rows(2, 3).detach())
    np.testing.assert_array_equal(layer.initial_weights, start)
    found = qt.expectation(layer.circuit, layer.flat_weights, inputs.numpy())
    np.testing.assert_allclose(found, values)
    assert "StronglyEntanglingLayers" in qml.draw(layer)(inputs)
    layer.load_state_dict(layer.state_dict())
    assert layer.initial_weights is None


def test_a_layer_without_one_circuit_says_why():
    layer = on_both(CALLED["dropout"])[0]
    layer(rows(2, 3))
    with pytest.raises(qt.InputError, match="dropout"):
        _ = layer.circuit


def test_a_circuit_as_the_layer():
    w, x = qt.Weight("w"), qt.Input("x")
    circuit = qt.CircuitBuilder(1).ry(w * x, 0).build(["Z0", "X0"])
    layer = qt.TorchLayer(circuit, init_method={"weights": torch.tensor([0.7])}).double()
    inputs = rows(2, 4, 1)
    closed = copy.deepcopy(layer)
    closed.forward = lambda x: torch.cat(
        [(closed.weights * x).cos(), (closed.weights * x).sin()], 2
    )
    assert_close(outcome(layer, inputs), outcome(closed, inputs))
    assert layer(inputs[0, 0]).shape == (2,)
    assert layer(inputs[:0]).shape == (0, 4, 2)
    with pytest.raises(qt.InputError, match="takes 1 inputs"):
        layer(rows(2, 2))
    without_inputs = qt.TorchLayer(qt.CircuitBuilder(1).ry(w, 0).build("Z0"))
    assert_close(without_inputs(), without_inputs.weights.cos())


def test_without_torch():
    script = """
import sys
sys.modules["torch"] = None
import qertify as qt
assert "TorchLayer" in qt.__all__ and qt.TorchLayer
try:
    qt.TorchLayer(None)
except qt.MissingExtraError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "'torch' extra" in run.stdout


def test_a_variable_that_only_an_inner_function_reads_is_watched():
    scale = 1.0

    def circuit(inputs, weights):
        def turn(wire):
            qml.RY(scale * inputs[..., wire], wire)

        for wire in WIRES:
            turn(wire)
        return plain(inputs, weights)

    layers = on_both(circuit)
    assert "not yet called" in repr(layers[0])
    assert_agree(layers, rows(4, 3), "traced once")
    scale = 2.0
    assert_agree(layers, rows(4, 3), "traced once")


def test_the_inputs_may_go_by_another_name(monkeypatch):
    monkeypatch.setattr(qml.qnn.TorchLayer, "_input_arg", "inputs")  # restored afterwards
    qt.TorchLayer.set_input_argument("x")
    layers = on_both(lambda x, weights: plain(x, weights))
    assert layers[0].input_arg == "x"
    assert_agree(layers, rows(4, 3), "traced once")
