"""``minimise`` against exact ground energies, and its metric against PennyLane's."""

import itertools
import json
import threading

import numpy as np
import pennylane as qml
import pytest
import scipy.optimize
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from qiskit.primitives import StatevectorEstimator

import qertify as qt
from qertify.backends.billing import BudgetError
from qertify.base.threads import one_thread, thread_count
from qertify.engines import tangents
from qertify.training import minimising
from qertify.training.natural_gradient import Metric

HYDROGEN = "-1.05237325 + 0.39793742*Z0 - 0.39793742*Z1 - 0.0112801*Z0 Z1 + 0.1809312*X0 X1"
RING = [(k, (k + 1) % 8) for k in range(8)]


def hydrogen():
    builder = qt.CircuitBuilder(2)
    builder.ry(builder.weight(), 0).ry(builder.weight(), 1).cnot(0, 1)
    return builder.ry(builder.weight(), 0).build(HYDROGEN)


def qaoa(edges, depth, readout=None):
    qubits = max(map(max, edges)) + 1
    builder = qt.CircuitBuilder(qubits)
    for qubit in range(qubits):
        builder.h(qubit)
    for _ in range(depth):
        gamma, beta = builder.weight(), builder.weight()
        for edge in edges:
            builder.rzz(gamma, *edge)
        for qubit in range(qubits):
            builder.rx(beta, qubit)
    return builder.build(readout or " + ".join(f"0.5*Z{a} Z{b} - 0.5" for a, b in edges))


@pytest.mark.parametrize("optimiser", minimising.Minimising.declared()["optimiser"].choices)
def test_every_optimiser_finds_the_ground_energy_of_hydrogen(optimiser):
    found = qt.minimise(hydrogen(), optimiser=optimiser.upper(), restarts=2)
    assert found.value == pytest.approx(-1.857275, abs=2e-6)
    assert found.converged
    assert qt.expectation(hydrogen(), found.weights)[0, 0] == pytest.approx(found.value)


def test_hydrogen_from_pennylane_reaches_the_lowest_eigenvalue():
    molecule = qml.qchem.Molecule(["H", "H"], np.array([[0, 0, 0], [0, 0, 1.389]]))
    hamiltonian, qubits = qml.qchem.molecular_hamiltonian(molecule)

    @qml.qnode(qml.device("default.qubit"))
    def energy(theta):
        qml.BasisState(np.array([1, 1, 0, 0]), range(qubits))
        qml.DoubleExcitation(theta, range(qubits))
        return qml.expval(hamiltonian)

    found = qt.minimise(qt.from_pennylane(energy, weights={"theta": 0.0}))
    assert found.value == pytest.approx(np.linalg.eigvalsh(qml.matrix(hamiltonian))[0], abs=1e-9)


@pytest.mark.parametrize(("optimiser", "error"), [("l-bfgs-b", 1e-7), ("natural", 1e-6)])
def test_the_ising_ring_reaches_its_free_fermion_energy(optimiser, error):
    field = 0.8
    terms = [f"- Z{a} Z{b} - {field}*X{a}" for a, b in RING]
    momenta = np.pi * (2 * np.arange(8) + 1) / 8
    exact = -np.sqrt(1 + field**2 + 2 * field * np.cos(momenta)).sum()
    found = qt.minimise(qaoa(RING, 4, " ".join(terms)), optimiser=optimiser, restarts=3)
    assert exact - 1e-10 <= found.value <= exact + error


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_qaoa_on_a_ring_cuts_the_known_share_of_its_edges(depth):
    share = (2 * depth + 1) / (2 * depth + 2)  # "A Quantum Approximate Optimization Algorithm"
    assert -qt.minimise(qaoa(RING, depth)).value == pytest.approx(8 * share, abs=1e-7)


def test_samples_of_qaoa_are_mostly_maximum_cuts():
    edges = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (0, 2), (1, 5), (3, 5)]

    def cuts(bits):
        return sum(bits[:, a] != bits[:, b] for a, b in edges)

    circuit = qaoa(edges, 4)
    found = qt.minimise(circuit)
    drawn = cuts(qt.sample(circuit, found.weights, shots=4000, seed=0)[0])
    largest = cuts(np.array(list(itertools.product((0, 1), repeat=6)))).max()
    assert np.mean(drawn == largest) > 0.5
    assert drawn.mean() == pytest.approx(-found.value, abs=0.05)


def test_a_given_start_follows_scipy():
    def energy(weights):
        return qt.expectation(hydrogen(), weights)[0, 0]

    start = [0.3, -0.2, 1.0]
    theirs = scipy.optimize.minimize(energy, start, method="Nelder-Mead", options={"maxiter": 20})
    ours = qt.minimise(hydrogen(), start, optimiser="nelder-mead", steps=20)
    assert ours.weights == pytest.approx(theirs.x)
    assert (ours.converged, ours.evaluations) == (False, theirs.nfev)
    assert "ran out of steps" in str(ours)


def test_restarts_leave_a_stationary_start():
    circuit = qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build("Z0")
    found = qt.minimise(circuit, {"w": 0.0}, restarts=3)
    assert found.restart_values == pytest.approx([1, -1, -1])
    assert "2 of 3 ended there" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["value"] == pytest.approx(-1)


def test_threads_do_not_change_the_result(monkeypatch):
    monkeypatch.setattr(minimising, "_LEAST_CYCLES_FOR_THREADS", 0)
    threads = set()
    value = minimising._Search.value
    monkeypatch.setattr(
        minimising._Search, "value", lambda *a: threads.add(threading.get_ident()) or value(*a)
    )
    with one_thread():
        alone = qt.minimise(qaoa(RING, 2))
    assert qt.minimise(qaoa(RING, 2)).to_dict() == alone.to_dict()
    assert len(threads) > 1 or thread_count() == 1


def test_rows_of_inputs_share_the_weights():
    circuit = qt.CircuitBuilder(1).ry(qt.Weight("w") + qt.Input("x"), 0).build("Z0")
    assert qt.minimise(circuit, inputs=[0.7]).value == pytest.approx(-1)
    for optimiser in ("l-bfgs-b", "natural"):
        both = qt.minimise(circuit, inputs=[[0.0], [1.0]], engine="pauli", optimiser=optimiser)
        assert both.value == pytest.approx(-np.cos(0.5))


def test_noise_and_shots_are_keywords_as_they_are_for_training():
    circuit = qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build("Z0")
    misread = qt.minimise(circuit, noise="readout=0.1")
    assert misread.value == pytest.approx(-0.8) and "readout=0.1" in misread.engine
    first, again = (qt.minimise(hydrogen(), shots=10_000) for _ in range(2))
    assert first.value == again.value == pytest.approx(-1.857275, abs=0.03)
    assert first.optimiser == "cobyla" and "shots" in first.engine
    with pytest.raises(qt.InputError, match="with_readouts"):
        qt.minimise(circuit, "Z0")


def test_an_engine_with_shots_is_measured_afresh_at_the_end():
    class Shaky(qt.Engine):
        exact = False
        rng = np.random.default_rng(0)

        def expectation(self, circuit, weights, inputs):
            values = qt.expectation(circuit, weights, inputs)
            self.last = values + self.rng.normal(0, 0.003, values.shape)
            return self.last

    engine = Shaky()
    found = qt.minimise(hydrogen(), engine=engine)
    assert (found.optimiser, found.engine, len(found.restart_values)) == ("cobyla", "Shaky", 1)
    assert found.value == engine.last.item() not in found.history
    assert qt.expectation(hydrogen(), found.weights)[0, 0] == pytest.approx(-1.857, abs=0.03)


def test_a_billed_search_is_quoted_whole_before_anything_is_sent():
    class Unsent(StatevectorEstimator):
        def run(self, *arguments, **named):
            raise AssertionError("a job was sent")

    engine = qt.EstimatorEngine(Unsent(), shots=1000, billed=True, budget=5)
    with pytest.raises(BudgetError, match="21 jobs"):
        qt.minimise(hydrogen(), engine=engine, steps=20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"circuit": hydrogen().with_readouts(["Z0", "Z1"])}, "one readout"),
        ({"circuit": qt.CircuitBuilder(1).build()}, "no weights"),
        ({"circuit": qt.hardware_efficient(2, 1)}, "inputs is missing"),
        ({"weights": [0.0]}, "has 3 weights"),
        ({"weights": [0.0, np.nan, 0.0]}, "finite"),
        ({"weights": np.zeros((3, 3)), "restarts": 2}, "3 starts"),
        ({"optimiser": "lbfgs"}, "Did you mean"),
        ({"optimizer": "adam"}, "Did you mean 'optimiser'"),
        ({"learning_rate": 0.1}, "takes no learning_rate"),
        ({"circuit": qaoa([(0, 59)], 1), "optimiser": "natural"}, "another optimiser"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(qt.InputError, match=message):
        qt.minimise(**{"circuit": hydrogen()} | arguments)


def gates_from(*kinds):
    weight = st.integers(0, 2)
    gate = st.tuples(st.sampled_from(kinds), st.permutations(range(3)), weight, weight)
    return st.lists(gate, min_size=2, max_size=5)


def prepare(gates, weights, x):
    for wire in range(3):
        qml.RY(weights[wire], wire)
    for gate, wires, first, second in gates:
        angle = weights[first] * (weights[second] + x) if first != second else weights[first]
        qml.Hadamard(wires[1])
        gate(angle, wires=wires[: gate.num_wires])


def metrics(gates, seed):
    """Our metric at random weights, with the QNode that it came from and those weights."""

    @qml.qnode(qml.device("default.qubit", wires=4))
    def node(weights, x):
        prepare(gates, weights, x)
        return qml.expval(qml.Z(0))

    weights = np.random.default_rng(seed).uniform(-2, 2, 3)
    circuit = qt.from_pennylane(node, weights={"weights": weights}, inputs={"x": 0.0})
    return Metric(circuit).at(weights, np.array([[0.4]])), node, weights


@settings(max_examples=6, phases=[Phase.generate])
@given(gates_from(qml.RX, qml.RY, qml.RZ, qml.IsingXX), st.integers(0, 1000))
def test_the_metric_is_pennylanes(gates, seed):
    ours, node, weights = metrics(gates, seed)
    theirs = qml.metric_tensor(node, approx=None, aux_wire=3)(qml.numpy.array(weights), 0.4)
    assert ours == pytest.approx(np.array(theirs), abs=1e-9)


@settings(max_examples=10, phases=[Phase.generate])
@given(gates_from(qml.PhaseShift, qml.CRY, qml.CRZ, qml.SingleExcitation), st.integers(0, 1000))
def test_the_metric_follows_from_differences_of_pennylanes_state(gates, seed):
    # metric_tensor itself disagrees with these where a generator is no Pauli string.
    @qml.qnode(qml.device("default.qubit", wires=3))
    def state(weights):
        prepare(gates, weights, 0.4)
        return qml.state()

    ours, _, weights = metrics(gates, seed)
    slopes = np.array([state(weights + h) - state(weights - h) for h in 1e-6 * np.eye(3)]) / 2e-6
    along = slopes @ state(weights).conj()
    theirs = slopes.conj() @ slopes.T - np.outer(along.conj(), along)
    assert ours == pytest.approx(theirs.real, abs=1e-7)


def test_the_metric_of_loaded_amplitudes_in_blocks(monkeypatch):
    monkeypatch.setattr(tangents, "_AMPLITUDES_AT_ONCE", 1)
    builder = qt.CircuitBuilder(1).amplitudes()
    circuit = builder.ry(builder.weight(), 0).phase(builder.weight(), 0).build()
    metric = Metric(circuit).at(np.array([0.3, 1.0]), np.array([[3.0, 4.0]]))
    polar = 0.3 + 2 * np.arctan2(4, 3)
    assert metric == pytest.approx(np.diag([1, np.sin(polar) ** 2]) / 4)


def test_natural_steps_are_those_of_pennylanes_optimiser():
    @qml.qnode(qml.device("default.qubit", wires=3))
    def node(weights):
        qml.RY(weights[0], 0)
        qml.CNOT([0, 1])
        qml.RX(weights[1], 1)
        qml.RY(weights[2], 0)
        return qml.expval(qml.Z(0) @ qml.Z(1) + 0.5 * qml.X(0))

    theirs = start = qml.numpy.array([0.4, 0.9, -0.3])
    for _ in range(3):
        theirs = qml.QNGOptimizer(0.1, approx=None, lam=0.01).step(node, theirs)
    circuit = qt.from_pennylane(node, weights={"weights": start})
    ours = qt.minimise(circuit, start, optimiser="natural", steps=3, learning_rate=0.1)
    assert ours.weights == pytest.approx(np.array(theirs))
