import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qertify as qt
from qertify.base.threads import one_thread
from qertify.kernels import fidelity
from tests.oracle import matrix_state, random_circuit, slopes

KERNELS = [qt.kernel, qt.projected_kernel]


def random_problem(seed, qubits, gates, rows, amplitudes=0):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, qubits, gates, amplitudes=amplitudes)
    X = rng.uniform(0.1, 0.9, (rows, circuit.n_inputs))
    return circuit, rng.uniform(0.1, 0.9, circuit.n_weights), X


def overlaps(left, right):
    return np.abs(np.conj(left) @ np.transpose(right)) ** 2


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.integers(2, 9), st.integers(0, 12), st.integers(1, 40), st.booleans()
)
def test_fidelities_are_those_of_the_gates_matrices(seed, qubits, gates, rows, has_amplitudes):
    circuit, weights, X = random_problem(seed, qubits, gates, rows, 3 * has_amplitudes)
    states = [matrix_state(circuit, weights, row) for row in X]
    found = qt.kernel(circuit, X, weights=weights)
    np.testing.assert_allclose(found, overlaps(states, states), atol=1e-12)
    assert (found == found.T).all() and (np.diagonal(found) == 1).all() and found.max() <= 1
    part = qt.kernel(circuit, X[rows // 2 :], X, weights)
    np.testing.assert_allclose(part, found[rows // 2 :], atol=1e-12)


@pytest.mark.parametrize("qubits, rows", [(3, 651), (10, 70)])
@pytest.mark.parametrize("block_rows", [None, 1, 7, 37])
def test_blocks_tiles_and_threads_change_nothing(qubits, rows, block_rows, monkeypatch):
    circuit = qt.reuploading(qubits, 2)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows if block_rows is None else 80, qubits)) / 3
    weights = rng.normal(size=circuit.n_weights)
    states = qt.state(circuit, weights, X)
    if block_rows:
        monkeypatch.setattr(fidelity, "_block_rows", lambda qubits: block_rows)
    found = qt.kernel(circuit, X, weights=weights)
    np.testing.assert_allclose(found, overlaps(states, states), atol=1e-12)
    np.testing.assert_allclose(
        qt.kernel(circuit, X[9:], X[:-2], weights), found[9:, :-2], atol=1e-12
    )
    assert (found == found.T).all()
    with one_thread():
        assert (qt.kernel(circuit, X, weights=weights) == found).all()


def test_real_states_beside_complex_ones():
    builder = qt.CircuitBuilder(1)
    circuit = builder.ry(builder.input(), 0).rx(builder.input(), 0).build()
    X = np.random.default_rng(0).normal(size=(40, 2))
    real = X * [1, 0]
    for left, right in [(real, X), (real, real), (np.r_[X, real], real)]:
        expected = overlaps(qt.state(circuit, (), left), qt.state(circuit, (), right))
        np.testing.assert_allclose(qt.kernel(circuit, left, right), expected, atol=1e-13)


def test_the_tile_for_narrower_processors(tmp_path):
    program = """
import numpy as np
from qertify.kernels import overlaps
assert overlaps._TILE_ROWS == 4
found = np.random.default_rng(0).normal(size=(45, 1024)).view(complex) / 40
matrix, states = np.ones((45, 45)), overlaps.States(found)
overlaps.multiply_by_fidelities(matrix, (0, 0), states, states, mirror=True)
np.testing.assert_allclose(matrix, abs(found.conj() @ found.T) ** 2, atol=1e-14)
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=os.environ | generic, check=True)


def test_states_are_held_in_blocks(monkeypatch):
    circuit, weights = qt.feature_map(13, group=13), np.ones(13)
    X = np.random.default_rng(0).random((600, 13))  # 79 MB of states
    qt.kernel(circuit, X[:20], weights=weights)
    monkeypatch.setenv("QERTIFY_MEMORY_GIB", "0.06")
    tracemalloc.start()
    qt.kernel(circuit, X, weights=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_an_angle_encoding_has_its_closed_form_at_any_width():
    """The entangling layers follow the last input, so they cancel."""
    circuit = qt.hardware_efficient(101, 2, "ring", input_scale=1.0)
    rng = np.random.default_rng(0)
    X = rng.random((30, 101)) / 2
    expected = np.prod(np.cos((X[:, None] - X) / 2) ** 2, axis=2)
    found = qt.kernel(circuit, X, weights=rng.normal(size=circuit.n_weights))
    np.testing.assert_allclose(found, expected, atol=1e-13)


def test_qiskit_agrees():
    from qiskit.circuit.library import zz_feature_map
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    source = zz_feature_map(4, reps=2)
    circuit = qt.from_qiskit(source, inputs=list(source.parameters))
    X, Y = np.random.default_rng(0).random((2, 20, 4))
    theirs = FidelityStatevectorKernel(feature_map=source)
    np.testing.assert_allclose(qt.kernel(circuit, X), theirs.evaluate(X), atol=1e-12)
    np.testing.assert_allclose(qt.kernel(circuit, X, Y), theirs.evaluate(X, Y), atol=1e-12)


def test_pennylane_agrees_on_both_kernels_and_on_alignment():
    import pennylane as qml

    def embed(x, weights):
        for layer in range(2):
            for qubit in range(3):
                qml.RY(weights[qubit] * x[qubit] / 2, qubit)
            for pair in [] if layer else [(0, 1), (1, 2)]:
                qml.CZ(pair)

    @qml.qnode(qml.device("default.qubit"))
    def overlap(x, y):
        embed(x, weights)
        qml.adjoint(embed)(y, weights)
        return qml.probs(range(3))

    @qml.qnode(qml.device("default.qubit"))
    def reduced(x):
        embed(x, weights)
        return [qml.density_matrix(qubit) for qubit in range(3)]

    def theirs(x, y):
        return overlap(x, y)[0]

    circuit, weights, y = qt.feature_map(3), [1.5, 2.0, 3.0], [1, 1, 1, 1, -1]
    X = np.random.default_rng(0).normal(size=(5, 3))
    expected = qml.kernels.square_kernel_matrix(X, theirs)
    np.testing.assert_allclose(qt.kernel(circuit, X, weights=weights), expected, atol=1e-12)
    alignment = qt.align_kernel(circuit, X, y, weights, centred=False).initial_alignment
    assert alignment == pytest.approx(
        qml.kernels.target_alignment(X, y, theirs, rescale_class_labels=False)
    )
    rho = np.array([reduced(x) for x in X])
    expected = np.exp(-0.7 * np.sum(np.abs(rho[:, None] - rho) ** 2, axis=(2, 3, 4)))
    found = qt.projected_kernel(circuit, X, weights=weights, gamma=0.7)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    found = qt.projected_kernel(circuit, X[:2], X, weights, gamma=0.7)
    np.testing.assert_allclose(found, expected[:2], atol=1e-12)


def test_a_projected_kernel_works_where_no_state_fits():
    X = np.zeros((2, 120))
    X[1, 60] = 1.0  # beside qubits in |0>, the CZ gates do nothing
    circuit = qt.feature_map(120, group=120)
    found = qt.projected_kernel(circuit, X, weights=np.ones(120))
    assert found[0, 1] == pytest.approx(np.exp(np.cos(1.0) - 1))
    with pytest.raises(qt.TooLargeError, match="projected"):
        qt.kernel(circuit, X, weights=np.ones(120))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("framework", ["torch", "jax", "autograd"])
@pytest.mark.parametrize("varied", ["weights", "X", "Y", "both sides"])
def test_gradients_reach_each_argument(kernel, framework, varied, jax_in_float64):
    first = qt.reuploading(2, 2)
    circuit = first.compose(qt.feature_map(3), qubits=[2, 3, 4])
    rng = np.random.default_rng(0)
    arguments = {"X": rng.random((3, 3)), "Y": rng.random((3, 3))}
    arguments["weights"] = rng.normal(size=circuit.n_weights)
    if varied == "both sides":
        varied, arguments["Y"] = "X", None
    shape, point = arguments[varied].shape, arguments[varied].ravel()

    def loss(flat):
        matrix = kernel(circuit, **arguments | {varied: flat.reshape(shape)})
        return matrix[0, 1] + 2 * matrix[2, 0] ** 2 + matrix[1, 1]

    if framework == "torch":
        import torch

        tensor = torch.tensor(point, requires_grad=True)
        found = torch.autograd.grad(loss(tensor), tensor)[0]
    elif framework == "jax":
        import jax

        found = jax.jit(jax.grad(loss))(point)
    else:
        import autograd

        found = autograd.grad(loss)(point)
    np.testing.assert_allclose(found, slopes(loss, point), atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_torch_keeps_its_dtype_and_has_second_derivatives(kernel):
    import torch

    circuit, X = qt.feature_map(2), np.random.default_rng(0).random((3, 2))
    assert kernel(circuit, X, torch.ones(2, 2), weights=[1, 1]).dtype == torch.float32
    weights = torch.ones(2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda w: kernel(circuit, X, weights=w), weights)
    with pytest.raises(qt.InputError, match="weights has shape"):
        kernel(circuit, X, weights=torch.ones(4, 2))


@pytest.mark.parametrize("kernel", KERNELS)
def test_arguments(kernel):
    circuit, ones = qt.feature_map(2), [1.0, 1.0]
    X = np.random.default_rng(0).random((3, 2))
    by_name = kernel(circuit, X, weights={"scale": ones})
    np.testing.assert_array_equal(by_name, kernel(circuit, X, weights=ones))
    np.testing.assert_array_equal(by_name, kernel(circuit, X))
    assert kernel(circuit, X[:0], weights=ones).shape == (0, 0)
    assert kernel(circuit, X, X[:0], ones).shape == (3, 0)
    for arguments, message in [
        ((qt.hardware_efficient(2, 1), X), "has 4 weights"),
        ((circuit, X[0], None, ones), r"X has shape \(2,\)"),
        ((circuit, X, [[0, np.nan]], ones), r"Y\[0, 1\] is nan"),
        ((circuit, pd.DataFrame(X, columns=["x1", "x0"]), None, ones), "another order"),
        ((qt.CircuitBuilder(1).build(), X), "no inputs"),
        (("circuit", X), "Expected a qertify Circuit"),
    ]:
        with pytest.raises(qt.InputError, match=message):
            kernel(*arguments)
    with pytest.raises(qt.TooLargeError, match="fewer rows"):
        kernel(circuit, np.zeros((2_000_000, 2)), weights=ones)


def test_an_engine_without_states_gives_only_the_projected_kernel():
    class Halved(qt.Engine):
        def expectation(self, circuit, weights, inputs):
            return qt.expectation(circuit, weights, inputs) / 2

    arguments = qt.feature_map(2), [[0, 1], [1, 2]], None, [1, 1]
    np.testing.assert_allclose(
        qt.projected_kernel(*arguments, Halved()), qt.projected_kernel(*arguments, gamma=0.25)
    )
    with pytest.raises(qt.InputError, match="Halved gives none"):
        qt.kernel(*arguments, Halved())
