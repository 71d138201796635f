"""Derivatives in Torch, JAX and autograd, against differences of NumPy values and PennyLane."""

import dataclasses
import subprocess
import sys

import autograd
import autograd.numpy as anp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import qertify as qt
from qertify.autodiff import framework_of, function_of
from qertify.circuits.angles import BINARY_FUNCTIONS, UNARY_FUNCTIONS, call
from qertify.circuits.derivatives import derivative
from qertify.engines.plans import Goal
from tests.oracle import pennylane_values, random_circuit, slopes

pytestmark = pytest.mark.usefixtures("jax_in_float64")

CIRCUIT = qt.reuploading(2, 2, readouts=["Z0", "X1"])
WEIGHTS, ROWS = np.linspace(-1, 1, 12), np.array([[0.3, -0.2], [0.9, 0.5], [0.1, 0.4]])


def on_tensors(transform):
    return lambda function: lambda point: transform(function)(torch.tensor(point)).detach().numpy()


def torch_classic(kind):
    return lambda function: lambda point: kind(function, torch.tensor(point)).numpy()


def forward_over_reverse(function):
    push = autograd.make_jvp(autograd.grad(function))
    return lambda point: [push(point)(unit)[1] for unit in np.eye(len(point))]


def forward_mode(function):
    return lambda point: [autograd.make_jvp(function)(point)(one)[1] for one in np.eye(len(point))]


FIRST = {
    "torch": torch_classic(torch.autograd.functional.jacobian),
    "torch.func.grad": on_tensors(torch.func.grad),
    "torch.func.jacfwd": on_tensors(torch.func.jacfwd),
    "jax.grad": jax.grad,
    "jax.jit": lambda function: jax.jit(jax.grad(function)),
    "jax.jacfwd": lambda function: jax.jit(jax.jacfwd(function)),
    "autograd": autograd.grad,
    "autograd forward": forward_mode,
}
SECOND = {
    "torch": torch_classic(torch.autograd.functional.hessian),
    "torch.func": on_tensors(torch.func.hessian),
    "jax": lambda function: jax.jit(jax.hessian(function)),
    "jax reverse over forward": lambda function: jax.jit(jax.jacrev(jax.jacfwd(function))),
    "autograd": autograd.hessian,
    "autograd forward": forward_over_reverse,
}


def loss_of(kind):
    """A function of the weights and of two rows, which is not linear in the circuit's values."""
    rng = np.random.default_rng(3)
    circuit = random_circuit(rng, 2, 14, amplitudes=3 * kind.endswith("amplitudes"))
    circuit = dataclasses.replace(circuit, phase=qt.Weight("w0") * qt.Input("x1"))
    goal = Goal(state=kind.startswith("state"), resumed=kind.endswith("resumed"))
    function = function_of(circuit, qt.engines.find_engine("auto"), goal)
    mixing = rng.normal(size=(2, function.width))

    def loss(point):
        framework = framework_of(point)
        values = framework.apply(function, point[None, :5], point[5:].reshape(1, 2, -1))[0]
        return framework.xp.sum(framework.xp.sin(values * framework.constant(mixing, point)))

    return loss, rng.normal(size=5 + 2 * (3 + 8 * goal.resumed)) / 2


@pytest.mark.parametrize("how", FIRST)
@pytest.mark.parametrize("kind", ["readouts", "state resumed", "readouts amplitudes"])
def test_first_derivatives(kind, how):
    loss, point = loss_of(kind)
    assert_allclose(FIRST[how](loss)(point), slopes(loss, point), atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        *(("state", how) for how in SECOND),
        *((kind, "torch") for kind in ["readouts", "readouts amplitudes", "readouts resumed"]),
        *((kind, "autograd") for kind in ["state amplitudes", "state resumed"]),
    ],
)
def test_second_derivatives(kind, how):
    loss, point = loss_of(kind)
    assert_allclose(SECOND[how](loss)(point), slopes(autograd.grad(loss), point), atol=1e-6)


@pytest.mark.parametrize("grad", [jax.grad, autograd.grad, torch.func.grad])
def test_a_third_derivative(grad):
    circuit = qt.CircuitBuilder(1).ry(qt.Weight("w") ** 2, 0).build()
    at = torch.tensor(0.7, dtype=torch.float64) if grad is torch.func.grad else 0.7
    third = grad(grad(grad(lambda w: qt.expectation(circuit, [w])[0, 0])))(at)
    assert float(third) == pytest.approx(8 * 0.7**3 * np.sin(0.49) - 12 * 0.7 * np.cos(0.49))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_a_hessian_is_pennylanes():
    circuit, row = qt.reuploading(2, 1, readouts="X0 Y1"), [0.3, -0.5]
    ours = autograd.hessian(lambda w: qt.expectation(circuit, w, [row])[0, 0])(WEIGHTS[:6])
    theirs = autograd.hessian(lambda w: pennylane_values(circuit, w, row)[0])(WEIGHTS[:6])
    assert abs(theirs).max() > 0.01
    assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("function", [*UNARY_FUNCTIONS, *BINARY_FUNCTIONS])
def test_each_function_of_an_angle_has_its_derivative(function):
    w = qt.Weight("w")
    angle = call(function, *[0.5 * w, w + 1][: 1 + (function in BINARY_FUNCTIONS)])
    expected = slopes(lambda at: angle.evaluate({"w": at[0]}), np.array([0.8]))[0]
    assert derivative(angle, w).evaluate({"w": 0.8}) == pytest.approx(expected)


@pytest.mark.parametrize("ask", [qt.expectation, qt.state, qt.probabilities])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("make", [torch.tensor, jnp.asarray])
def test_the_kind_and_dtype_are_kept(ask, dtype, make):
    weights = make(WEIGHTS.astype(dtype))
    found = ask(CIRCUIT, weights, ROWS)
    assert type(found) is type(weights)
    assert found.real.dtype == weights.dtype
    assert_allclose(found, ask(CIRCUIT, WEIGHTS, ROWS), atol=1e-6)


@pytest.mark.parametrize(("vmap", "make"), [(jax.vmap, jnp.asarray), (torch.vmap, torch.tensor)])
def test_vmap_over_weights_rows_or_both(vmap, make):
    sets = np.stack([WEIGHTS, -WEIGHTS, 2 * WEIGHTS])

    def one(weights, row):
        return qt.expectation(CIRCUIT, weights, row[None])[0]

    every = qt.expectation(CIRCUIT, sets, ROWS)
    assert_allclose(vmap(one, (None, 0))(make(WEIGHTS), make(ROWS)), every[0], atol=1e-12)
    assert_allclose(vmap(one, (1, None))(make(sets.T), make(ROWS[1])), every[:, 1], atol=1e-12)
    assert_allclose(vmap(one)(make(sets), make(ROWS)), every.diagonal().T, atol=1e-12)
    grad = jax.grad if vmap is jax.vmap else torch.func.grad
    by_row = vmap(grad(lambda *at: one(*at)[1]), (None, 0))(make(WEIGHTS), make(ROWS))
    assert_allclose(by_row, qt.jacobian(CIRCUIT, WEIGHTS, ROWS)[:, 1], atol=1e-12)


def test_a_recurrence_under_scan():
    def last(weights, scan):
        rows, _ = scan(
            lambda rows, _: (qt.expectation(CIRCUIT, weights, rows), None), ROWS, None, 3
        )
        return rows.sum()

    def in_python(step, rows, _, length):
        for _ in range(length):
            rows, _ = step(rows, None)
        return rows, None

    found = jax.jit(jax.grad(lambda weights: last(weights, jax.lax.scan)))(WEIGHTS)
    assert_allclose(found, slopes(lambda weights: last(weights, in_python), WEIGHTS), atol=1e-7)


def test_draws_of_weights_share_the_rows_gradient():
    sets = torch.tensor(np.stack([WEIGHTS, -WEIGHTS]), requires_grad=True)
    rows = torch.tensor(ROWS, requires_grad=True)
    qt.expectation(CIRCUIT, sets, rows).sum().backward()
    by_weights, by_inputs = qt.vjp(CIRCUIT, sets, rows, np.ones((2, 3, 2)))
    assert_allclose(sets.grad, by_weights)
    assert_allclose(rows.grad, by_inputs.sum(axis=0))


def test_weights_in_dicts_and_lists_keep_their_gradients():
    expected = qt.vjp(CIRCUIT, WEIGHTS, ROWS, np.ones((3, 2)))[0]
    named = qt.shaped_weights(CIRCUIT, WEIGHTS)

    def total(weights):
        return qt.expectation(CIRCUIT, weights, ROWS).sum()

    for grad in (jax.grad, autograd.grad):
        assert_allclose(qt.flat_weights(CIRCUIT, grad(total)(named)), expected, atol=1e-12)
        assert_allclose(grad(total)(WEIGHTS.tolist()), expected, atol=1e-12)
    scale = torch.tensor(named["scale"], requires_grad=True)
    total({"w": named["w"], "scale": scale}).backward()
    assert_allclose(scale.grad, qt.shaped_weights(CIRCUIT, expected)["scale"], atol=1e-12)


def test_a_state_and_its_probabilities_are_differentiable():
    def overlap(xp, weights):
        state = qt.state(CIRCUIT, weights, ROWS)
        return (
            xp.real(state[0, 1] * xp.conj(state[1, 2]))
            + qt.probabilities(CIRCUIT, weights, ROWS)[2, 3]
        )

    expected = slopes(lambda weights: overlap(np, weights), WEIGHTS)
    for xp, grad in ((jnp, jax.grad), (anp, autograd.grad), (torch, FIRST["torch"])):
        found = grad(lambda weights, xp=xp: overlap(xp, weights))(WEIGHTS)
        assert_allclose(found, expected, atol=1e-8)


def test_an_engine_of_ones_own_is_differentiated_too():
    class Halved(qt.Engine):
        def expectation(self, circuit, weights, inputs):
            return qt.expectation(circuit, weights, inputs) / 2

    def total(weights, engine):
        return anp.sum(qt.expectation(CIRCUIT, weights, ROWS, engine))

    for transform in (autograd.grad, autograd.hessian):
        found, whole = (transform(total)(WEIGHTS, engine) for engine in (Halved(), "auto"))
        assert_allclose(found, whole / 2, atol=1e-12)


@pytest.mark.parametrize(
    ("weights", "rows", "cause"),
    [
        (torch.ones(11), ROWS, "12 weights"),
        (jnp.ones(12), ROWS[0], r"Pass \(batch, 2\)"),
        (torch.ones(12), jnp.ones((1, 2)), "cannot be mixed"),
        (torch.ones(12) * 1j, ROWS, "complex"),
        (torch.ones(12) / 0, ROWS, "inf"),
        ({"w": torch.ones(2, 2, 2)}, ROWS, "weights are"),
        ([torch.ones(2), torch.ones(10)], ROWS, "ragged"),
    ],
)
def test_bad_input_is_named(weights, rows, cause):
    with pytest.raises(qt.InputError, match=cause):
        qt.expectation(CIRCUIT, weights, rows)


def test_no_framework_is_imported_for_numpy():
    program = (
        "import sys, qertify as qt; qt.expectation(qt.CircuitBuilder(1).build());"
        "assert not {'torch', 'jax', 'autograd'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("qubits", [10, 19], ids=["one thread", "threads share the row"])
def test_slopes_that_are_kept_belong_to_their_own_call(qubits):
    circuit = qt.hardware_efficient(qubits, 3, "ring", readouts="Z0 + X1X4")
    rng = np.random.default_rng(0)
    points, rows = rng.normal(size=(2, circuit.n_weights)), rng.normal(size=(2, qubits))
    tensors = [torch.tensor(point, requires_grad=True) for point in points]
    values = [qt.expectation(circuit, one, torch.tensor(rows), "statevector") for one in tensors]
    (values[0] * values[1]).sum().backward()
    plain = qt.expectation(circuit, points, rows, "statevector")
    np.testing.assert_allclose(torch.stack(values).detach(), plain, atol=1e-12)
    expected = qt.vjp(circuit, points, rows, plain[::-1], "statevector")[0]
    np.testing.assert_allclose([one.grad for one in tensors], expected, atol=1e-12)


def test_noisy_probabilities_are_differentiated():
    circuit = qt.noisy(CIRCUIT, qt.Noise(depolarising=0.05))
    expected = slopes(lambda point: qt.probabilities(circuit, point, ROWS[:1])[0], WEIGHTS)
    found = jax.jacrev(lambda point: qt.probabilities(circuit, point, ROWS[:1])[0])(WEIGHTS)
    assert_allclose(found, expected, atol=1e-7)


def test_jax_maps_a_change_over_its_points():
    def change(point):
        return jax.jvp(lambda own: qt.expectation(CIRCUIT, own, ROWS), (point,), (point,))[1]

    points = jnp.stack([WEIGHTS, WEIGHTS**2])
    assert_allclose(jax.vmap(change)(points), [change(point) for point in points], atol=1e-12)
