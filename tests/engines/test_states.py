"""States, probabilities and samples, against Qiskit and plain matrix products."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Statevector
from scipy.stats import chisquare

import qertify as qt
from qertify.circuits import GATES
from qertify.engines.plans import Goal
from qertify.engines.routine import routine_for
from tests.oracle import matrix_state, random_circuit, slopes

CLIFFORD = ["x", "y", "z", "h", "s", "sdg", "sx", "sxdg", "cnot", "cy", "cz", "swap"]


def with_phase(circuit):
    return dataclasses.replace(circuit, phase=0.3 + qt.Weight("w1") * qt.Input("x0"))


@pytest.mark.parametrize("seed", range(6))
def test_the_state_is_qiskits_with_its_global_phase(seed):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, 3 + 2 * (seed % 5), 90, names=list(GATES))
    weights, rows = rng.normal(size=5), rng.normal(size=(10, 3))
    named = dict(zip(circuit.weight_names + circuit.input_names, [*weights, *rows[9]], strict=True))
    theirs = QuantumCircuit(circuit.qubits)
    for gate in circuit.gates:
        kind = get_standard_gate_name_mapping()[gate.kind.qiskit].base_class
        theirs.append(kind(*(angle.evaluate(named) for angle in gate.angles)), gate.qubits)
    expected = Statevector(theirs).reverse_qargs().data
    assert_allclose(qt.state(circuit, weights, rows)[9], expected, atol=1e-12)
    assert_allclose(qt.probabilities(circuit, weights, rows)[9], abs(expected) ** 2, atol=1e-12)


@given(
    st.integers(0, 10**6),
    st.integers(2, 11),
    st.integers(0, 60),
    st.sampled_from([None, CLIFFORD, ["rz", "rzz", "phase", "cnot", "x", "crz", "ry"]]),
    st.sampled_from([0, 3]),
)
def test_any_state_is_the_product_of_its_gates(seed, qubits, gates, names, amplitudes):
    rng = np.random.default_rng(seed)
    circuit = with_phase(random_circuit(rng, qubits, gates, names, amplitudes))
    weights, rows = rng.normal(size=(2, 5)), rng.normal(size=(5, 3))
    expected = matrix_state(circuit, weights[1], rows[4])
    assert_allclose(qt.state(circuit, weights, rows)[1, 4], expected, atol=1e-12)


@pytest.mark.parametrize("qubits", [1, 3, 10])
@pytest.mark.parametrize("start", ["zero", "amplitudes", "resumed"])
def test_the_gradient_through_a_state(qubits, start):
    rng = np.random.default_rng(qubits)
    circuit = random_circuit(rng, qubits, 12 * qubits, amplitudes=2 * (start == "amplitudes"))
    whole = routine_for(with_phase(circuit), goal=Goal(state=True, resumed=start == "resumed"))
    width = circuit.n_inputs + (2 << qubits if start == "resumed" else 0)
    weights, rows = rng.normal(size=(1, 5)), rng.normal(size=(1, 9, width))
    cotangent = rng.normal(size=(1, 9, 2 << qubits)) / 2**qubits
    direction = rng.normal(size=rows.shape) / 4

    def total(point):
        return np.sum(cotangent * whole.values(point[None, :5], rows + point[5] * direction))

    by_weights, by_inputs = whole.vjp(weights, rows, cotangent)
    found = [*by_weights[0], np.sum(by_inputs * direction)]
    assert_allclose(found, slopes(total, np.append(weights, 0), 2e-4), atol=1e-7)
    assert_allclose(whole.vjp(weights, rows, cotangent, by_inputs=False)[0], by_weights, atol=1e-12)


@pytest.mark.parametrize("qubits", [2, 10])
def test_a_circuit_resumes_from_the_state_of_another(qubits):
    rng = np.random.default_rng(qubits)
    first, second = (random_circuit(rng, qubits, 10 * qubits) for _ in range(2))
    weights, rows = rng.normal(size=(1, 5)), rng.normal(size=(1, 9, 3))
    given = np.concatenate([rows, qt.state(first, weights, rows).view(float)], axis=2)
    both = first.compose(second)
    resumed = routine_for(second, goal=Goal(state=True, resumed=True)).values(weights, given)
    assert_allclose(resumed.view(complex), qt.state(both, weights, rows), atol=1e-12)
    readouts = routine_for(second, goal=Goal(resumed=True)).values(weights, given)
    assert_allclose(readouts, qt.expectation(both, weights, rows), atol=1e-12)


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_the_inverse_undoes_a_circuit_and_its_phase(seed, qubits):
    rng = np.random.default_rng(seed)
    circuit = with_phase(random_circuit(rng, qubits, 30))
    found = qt.state(circuit.compose(circuit.inverse()), rng.normal(size=5), [[0.1, 0.2, 0.3]])
    assert_allclose(found, np.eye(1, 2**qubits), atol=1e-12)


def test_a_fidelity_is_a_circuit_followed_by_its_renamed_inverse():
    circuit = qt.reuploading(3, 2, readouts=qt.probability(range(3), "000"))
    other = circuit.renamed({name: f"other {name}" for name in circuit.input_names})
    weights, rows = np.linspace(-1, 1, 18), np.array([[0.1, 0.5, -1.0], [0.7, 0.2, 0.3]])
    left, right = qt.state(circuit, weights, rows)
    found = qt.expectation(circuit.compose(other.inverse()), weights, rows.reshape(1, 6))
    assert found[0, 0] == pytest.approx(abs(np.vdot(left, right)) ** 2)


def test_composing_places_the_second_circuit():
    bell = qt.CircuitBuilder(2).h(0).cnot(0, 1).build("X0 Z1")
    both = qt.CircuitBuilder(1).x(0).build().compose(bell, qubits=[2, 1])
    assert_allclose(qt.probabilities(both), [[0, 0, 0, 0, 0.5, 0, 0, 0.5]], atol=1e-15)
    assert str(both.readouts[0]) == "Z1 X2"


def test_samples_follow_the_probabilities_and_the_seed():
    circuit = qt.hardware_efficient(3, 2, "ring")
    weights, rows = np.linspace(-1, 2, 12), [[0.3, 0.5, 0.1], [0.6, -0.4, 0.2]]
    bits = qt.sample(circuit, weights, rows, shots=20_000, seed=0)
    assert bits.shape == (2, 20_000, 3)
    assert_array_equal(bits, qt.sample(circuit, weights, rows, shots=20_000, seed=0))
    for row_bits, chances in zip(bits, qt.probabilities(circuit, weights, rows), strict=True):
        counts = np.bincount(row_bits @ [4, 2, 1], minlength=8)
        assert chisquare(counts, 20_000 * chances).pvalue > 0.001


def test_blocks_of_rows_change_nothing(monkeypatch):
    circuit, rng = qt.hardware_efficient(3, 1), np.random.default_rng(0)
    weights, rows = rng.normal(size=(3, 6)), rng.normal(size=(3, 5, 3))
    whole = qt.sample(circuit, weights, rows, shots=9, seed=0)
    for amplitudes in (16, 80):
        monkeypatch.setattr(qt.engines.engine, "_AMPLITUDES_AT_ONCE", amplitudes)
        assert_array_equal(qt.sample(circuit, weights, rows, shots=9, seed=0), whole)


AMPLITUDES = qt.CircuitBuilder(1).amplitudes().build()
WIDE = qt.CircuitBuilder(60).h(0).build()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: qt.state(WIDE), "60 qubits"),
        (lambda: qt.probabilities(WIDE), "60 qubits"),
        (lambda: qt.sample(WIDE), "60 qubits"),
        (lambda: qt.sample(AMPLITUDES, [], [[1, 0]], shots=10**12), "of memory"),
        (lambda: qt.sample(AMPLITUDES, [], [[1, 0]], shots=0), "shots must be"),
        (lambda: qt.state(AMPLITUDES, [], [[0, 0]]), "all zero"),
        (lambda: qt.state(AMPLITUDES, [], [[1, 0]], "pauli"), "holds no state"),
        (AMPLITUDES.inverse, "cannot be inverted"),
        (lambda: WIDE.compose(AMPLITUDES), "cannot follow"),
        (lambda: AMPLITUDES.compose(qt.hardware_efficient(3, 1)), "inputs of its own"),
        (lambda: WIDE.compose(qt.hardware_efficient(2, 1), [1, 1]), "different qubits"),
        (lambda: AMPLITUDES.renamed({"y": "z"}), "no weight or input 'y'"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(qt.InputError, match=cause):
        call()
