"""Speed of quantum kernels.

The first table times the fidelity kernel of Qiskit's ZZ feature map (two repetitions, linear
entanglement) on uniform random rows. All three tools work in float64, and their matrices must agree
to 1e-10. JAX is jitted and gets a simulator written for this one circuit, with the faster of a
complex product and two real ones. Both it and qertify spend most of their time on the matrix
product, which limits the ratio between them. Qiskit's `FidelityStatevectorKernel` is timed once, on
the shapes that it finishes in seconds. Every other time is a median after a first call, and each
bracket is a multiple of qertify's time.

The second table times qertify alone, on circuits too wide for a state vector and on training.
"""

import functools
import time

import jax
import jax.numpy as jnp
import numpy as np
from qiskit.circuit.library import zz_feature_map
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from scipy.linalg import hadamard

import qertify as qt
from benchmarks.timing import duration, measure, print_table
from qertify.base.rounding import figure

SHAPES = [  # qubits, rows, and other rows if the kernel is not symmetric
    (10, 1000, None),
    (10, 1000, 200),
    (4, 200, None),
    (4, 4000, None),
    (9, 2500, None),
    (14, 200, None),
]
BUDGET = 0.4


def jax_kernels(qubits):
    bits = (np.arange(2**qubits)[:, None] >> np.arange(qubits) & 1).astype(float)
    parities = np.abs(bits[:, 1:] - bits[:, :-1])
    top, bottom = (hadamard(2**half).astype(float) for half in (qubits // 2, (qubits + 1) // 2))

    @jax.vmap
    def states(x):
        phases = jnp.exp(2j * (bits @ x + parities @ ((np.pi - x[1:]) * (np.pi - x[:-1]))))
        square = phases.reshape(len(top), len(bottom))
        mixed = top @ square.real @ bottom + 1j * (top @ square.imag @ bottom)
        return phases * mixed.ravel() / 2**qubits

    def complex_product(left, right):
        overlaps = left.conj() @ right.T
        return overlaps.real**2 + overlaps.imag**2

    def real_products(left, right):
        pairs = jnp.hstack([left.real, left.imag])
        real = pairs @ jnp.hstack([right.real, right.imag]).T
        return real**2 + (pairs @ jnp.hstack([right.imag, -right.real]).T) ** 2

    def whole(product, X, Y):
        left = states(X)
        return product(left, left if Y is None else states(Y))

    return [jax.jit(functools.partial(whole, one)) for one in (complex_product, real_products)]


def jax_seconds(function, X, Y, expected):
    X, Y = jnp.asarray(X), None if Y is None else jnp.asarray(Y)
    np.testing.assert_allclose(function(X, Y), expected, atol=1e-10)
    return measure(lambda: function(X, Y).block_until_ready(), BUDGET).seconds


def qiskit_seconds(source, X, Y, expected):
    start = time.perf_counter()
    found = FidelityStatevectorKernel(feature_map=source, enforce_psd=False).evaluate(X, Y)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(found, expected, atol=1e-10)
    return seconds


def shape_row(qubits, rows, others):
    source = zz_feature_map(qubits, reps=2, entanglement="linear")
    circuit = qt.from_qiskit(source, inputs=list(source.parameters))
    rng = np.random.default_rng(0)
    X = rng.random((rows, qubits))
    Y = rng.random((others, qubits)) if others else None
    ours = measure(lambda: qt.kernel(circuit, X, Y), BUDGET).seconds
    expected = qt.kernel(circuit, X, Y)
    peers = [min(jax_seconds(one, X, Y, expected) for one in jax_kernels(qubits))]
    peers.append(qiskit_seconds(source, X, Y, expected) if rows <= 1000 and qubits <= 10 else None)
    shown = [f"{duration(peer)} ({figure(peer / ours)}x)" if peer else "" for peer in peers]
    return [qubits, f"{rows:,} x {others or rows:,}", duration(ours), *shown]


def own_rows():
    X = np.random.default_rng(0).random((1000, 100))
    grouped, chain = qt.feature_map(100), qt.feature_map(100, group=100)
    ones, narrow = np.ones(100), qt.feature_map(10, group=10)
    calls = {
        "Fidelity kernel, 100 qubits in groups of 4": lambda: qt.kernel(grouped, X, weights=ones),
        "Projected kernel, a chain of 100 qubits": (
            lambda: qt.projected_kernel(chain, X, weights=ones)
        ),
        "`QuantumKernelClassifier().fit`, 10 features": (
            lambda: qt.QuantumKernelClassifier(random_state=0).fit(X[:, :10], X[:, 0] > 0.5)
        ),
        "100 steps of alignment, 10 qubits": (
            lambda: qt.align_kernel(narrow, X[:, :10], X[:, 0] > 0.5)
        ),
    }
    return ([name, duration(measure(call, BUDGET).seconds)] for name, call in calls.items())


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    header = ["Qubits", "Kernel", "qertify", "JAX, jitted", "FidelityStatevectorKernel"]
    print("## Beside JAX and Qiskit\n")
    print_table(header, (shape_row(*shape) for shape in SHAPES))
    print("## Wide circuits and training\n")
    print_table(["On 1,000 rows", "qertify"], own_rows())
