"""``QiskitSampler`` against ``StatevectorSampler``, exact distributions and Aer."""

import copy
import pickle

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import library as lib
from qiskit.exceptions import QiskitError
from qiskit.primitives import BaseSamplerV2, BitArray, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator

import qertify as qt
from qertify.plugins.qiskit import distributions
from qertify.plugins.qiskit.results import Shots
from tests.plugins.qiskit import random_circuits as random
from tests.plugins.qiskit.random_circuits import SEEDS

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


def exact(circuit, values=None):
    result = qt.QiskitSampler(default_shots=None).run([(circuit, values)]).result()
    return result[0].join_data().get_int_counts()


def assert_drawn_from(counts, chances):
    assert set(counts) <= set(chances)
    shots = sum(counts.values())
    for outcome, chance in chances.items():
        test = scipy.stats.binomtest(counts.get(outcome, 0), shots, min(chance, 1))
        assert test.pvalue > 1e-6


def assert_same(pubs, shots=None, **settings):
    ours, theirs = (
        kind(**copy.deepcopy(settings)).run(pubs, shots=shots).result()
        for kind in (qt.QiskitSampler, StatevectorSampler)
    )
    assert ours.metadata == theirs.metadata
    for one, other in zip(ours, theirs, strict=True):
        assert (one.metadata, one.data.shape) == (other.metadata, other.data.shape)
        assert list(one.data) == list(other.data)
        pairs = [*zip(one.data.values(), other.data.values(), strict=True)]
        for register, reference in [*pairs, (one.join_data(), other.join_data())]:
            np.testing.assert_array_equal(register.array, reference.array, strict=True)
            assert list(register.get_counts().items()) == list(reference.get_counts().items())


def with_registers(circuit, rng):
    """Some qubits are measured twice and some never, and some bits are never written."""
    circuit.add_register(QuantumRegister(1, "idle"))
    circuit.add_register(ClassicalRegister(2, "a"), ClassicalRegister(10, "b"))
    for _ in range(5):
        circuit.measure(int(rng.integers(5)), int(rng.integers(12)))
    return circuit


@given(SEEDS, st.sampled_from([(), (1,), (2, 3)]))
def test_a_seed_gives_the_references_shots(rng, shape):
    circuit = with_registers(random.circuit(rng), rng)
    other = random.circuit(rng, parameters=0, gates=3).measure_all(inplace=False)
    points = rng.normal(size=(*shape, 3))
    pubs = [(circuit, points), (circuit, -points), other, (circuit, points, 7)]
    assert_same(pubs, default_shots=40, seed=5)
    assert_same(pubs, shots=30, seed=np.random.default_rng(2))


@given(SEEDS)
def test_shots_follow_the_exact_distribution(rng):
    circuit = random.circuit(rng, parameters=0)
    chances = dict(enumerate(Statevector(circuit).probabilities()))
    circuit.measure_all()
    assert dict.fromkeys(chances, 0) | exact(circuit) == pytest.approx(chances, abs=1e-9)
    result = qt.QiskitSampler(seed=rng).run([circuit], shots=20_000).result()
    assert_drawn_from(result[0].data.meas.get_int_counts(), chances)


def test_without_a_seed_rows_and_calls_are_independent(monkeypatch):
    monkeypatch.setattr(distributions, "_NUMBERS_AT_ONCE", 2048)
    pub = lib.real_amplitudes(1, reps=0).measure_all(inplace=False), [[1.5]] * 5
    primitive = qt.QiskitSampler()
    assert isinstance(primitive, BaseSamplerV2)
    rows = [row for _ in range(2) for row in primitive.run([pub]).result()[0].data.meas.array]
    assert len({row.tobytes() for row in rows}) == 10


@given(SEEDS)
def test_measurements_resets_and_conditions_follow_aer(rng):
    circuit = QuantumCircuit(3, 3)
    for _ in range(7):
        qubit, other, _ = rng.permutation(3).tolist()
        clbit = int(rng.integers(3))
        circuit.ry(rng.normal(), other), circuit.cx(other, qubit)
        match rng.integers(4):
            case 0:
                circuit.reset(qubit)
            case 1:
                circuit.measure(qubit, clbit), circuit.reset(qubit)
            case 2:
                circuit.measure(qubit, clbit)
            case 3:
                with circuit.if_test((clbit, 1)):
                    circuit.rx(1.0, qubit)
    circuit.measure(0, 0)
    theirs = AerSimulator(seed_simulator=1).run(circuit, shots=1500).result().get_counts()
    assert_drawn_from(theirs.int_outcomes(), exact(circuit))


def test_a_transpiled_circuit_with_every_qubit_of_a_wide_device_measured():
    circuit = QuantumCircuit(2)
    circuit.initialize([0.6, 0, 0, 0.8])
    placed = transpile(circuit, GenericBackendV2(70, seed=0), initial_layout=[69, 3])
    placed.measure_all()
    chances = {0: 0.36, 2**69 + 2**3: 0.64}
    assert exact(placed) == pytest.approx(chances)
    shots = qt.QiskitSampler(seed=0).run([placed]).result()[0].data.meas
    assert_drawn_from(shots.get_int_counts(), chances)


@given(SEEDS, st.sampled_from([1, 8, 9, 16, 17]))
def test_counts_are_those_of_a_bit_array(rng, bits):
    array = rng.integers(256, size=(2, 3, 20, -(-bits // 8)), dtype=np.uint8)
    ours, theirs = pickle.loads(pickle.dumps(Shots(array, bits))), BitArray(array, bits)
    assert ours == theirs
    for loc in (None, (1, 2), 1):
        assert list(ours.get_counts(loc).items()) == list(theirs.get_counts(loc).items())


def test_registers_are_read_again_after_a_change():
    circuit = QuantumCircuit(2, 2)
    circuit.x(0), circuit.measure(0, 0)
    assert exact(circuit) == pytest.approx({1: 1})
    circuit.data[-1] = circuit.data[-1].replace(clbits=[circuit.clbits[1]])
    assert exact(circuit) == pytest.approx({2: 1})


def test_a_circuit_without_registers_warns():
    with pytest.warns(UserWarning, match="no classical registers"):
        assert len(qt.QiskitSampler().run([QuantumCircuit(1)]).result()[0].data) == 0


def test_too_much_is_refused_before_any_work():
    wide = QuantumCircuit(60)
    wide.h(range(60)), wide.measure_all()
    with pytest.raises(QiskitError, match="60 qubits"):
        qt.QiskitSampler().run([wide]).result()
    with pytest.raises(QiskitError, match="shots would need"):
        qt.QiskitSampler().run([QuantumCircuit(1, 1)], shots=10**13).result()
    with pytest.raises(ValueError, match="positive"):
        qt.QiskitSampler().run([wide], shots=0)
