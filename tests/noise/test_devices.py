import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus
from qiskit_aer import AerSimulator
from qiskit_aer import noise as aer
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qertify as qt
from qertify.backends.aer import _noise_model, _part_of
from qertify.backends.compiling import compile_for
from qertify.backends.devices import fake_device
from qertify.engines.slots import slots_of
from qertify.noise.adding import find_noise
from tests.oracle import random_circuit, random_kraus


def aer_state(circuit, model):
    circuit.save_density_matrix()
    simulator = AerSimulator(method="density_matrix", noise_model=model)
    return DensityMatrix(simulator.run(circuit).result().data()["density_matrix"])


def misread_values(state, circuit, place, misreading):
    """Each letter of a term is misread as a bit would be."""

    def mean(string):
        after = state.data.reshape(state.dim, state.dim)
        factors = [np.eye(2)] * state.num_qubits
        for qubit, letter in string:
            (_, one_for_zero), (zero_for_one, _) = misreading(place[qubit])
            pauli = qt.circuits.gates.pauli_matrix(letter)
            offset = (zero_for_one - one_for_zero) * np.eye(2)
            factors[place[qubit]] = (1 - one_for_zero - zero_for_one) * pauli + offset
        observable = np.eye(1)
        for factor in factors:
            observable = np.kron(factor, observable)
        return np.trace(after @ observable).real

    sums = [readout.as_pauli_sum().terms for readout in circuit.readouts]
    return [sum(value * mean(string) for value, string in terms) for terms in sums]


@pytest.mark.parametrize("name", ["fake_aachen", "fake_manila", "fake_brisbane"])
def test_a_device_agrees_with_aers_density_matrix(name):
    rng = np.random.default_rng(len(name))
    circuit = random_circuit(rng, 4, 12)
    weights, row = rng.uniform(-1, 1, 5), rng.uniform(-1, 1, 3)
    slots, device = slots_of(circuit), fake_device(name)
    compiled = compile_for(slots.circuit, device)
    filled = slots.values(np.concatenate([weights, row])[None])[0]
    routed = compiled.circuit.assign_parameters(filled[compiled.slots])
    measured = routed.layout.final_index_layout()
    steps = [(one.operation, [routed.find_bit(q).index for q in one.qubits]) for one in routed]
    used = sorted({*measured, *(qubit for _, qubits in steps for qubit in qubits)})
    narrow = QuantumCircuit(len(used))
    for operation, qubits in steps:
        narrow.append(operation, list(map(used.index, qubits)))
    model = _noise_model(_part_of(device.target, {qubit: used.index(qubit) for qubit in used}))
    expected = misread_values(
        aer_state(narrow, model),
        slots.circuit,
        list(map(used.index, measured)),
        lambda qubit: model._local_readout_errors[qubit,].probabilities,
    )
    noisy = qt.noisy(circuit, name)
    assert (noisy.qubits, noisy.weight_names) == (len(used), circuit.weight_names)
    assert_allclose(qt.expectation(noisy, weights, [row])[0], expected, atol=1e-9)


def test_a_device_agrees_with_its_backend_within_shot_error():
    circuit = qt.hardware_efficient(4, 2, "full", readouts=["Z0", "Z1 Z3"])
    rng = np.random.default_rng(0)
    weights, rows = rng.normal(size=circuit.n_weights) / 3, rng.normal(size=(2, 4)) / 3
    measured = qt.backend("fake_manila", shots=20_000, seed=0).estimate(circuit, weights, rows)

    def misses(circuit):
        values = qt.expectation(circuit, weights, rows)
        return (abs(values - measured.values) / measured.standard_errors).max()

    assert misses(qt.noisy(circuit, "Fake_Manila")) < 4 < misses(circuit)


def test_a_simulator_of_a_device_has_its_noise_in_factors():
    circuit = qt.hardware_efficient(3, 1, readouts=["Z0", "X1 Z2"])
    noisy = qt.noisy(circuit, AerSimulator.from_backend(FakeManilaV2()))
    assert {gate.name for gate in noisy.gates if len(gate.qubits) == 2} == {"cnot", "depolarising2"}
    arguments = np.linspace(0, 1, circuit.n_weights), [[0.1, 0.2, 0.3]]
    calibrated = qt.noisy(circuit, FakeManilaV2())
    assert_allclose(qt.jacobian(noisy, *arguments), qt.jacobian(calibrated, *arguments), atol=1e-9)


def test_a_device_has_a_name():
    assert str(find_noise(" fake_aachen")) == "fake_aachen"


def custom_model(rng):
    model = aer.NoiseModel()
    damping = aer.amplitude_damping_error(0.2).tensor(aer.thermal_relaxation_error(1, 0.5, 0.2))
    model.add_all_qubit_quantum_error(damping.compose(aer.depolarizing_error(0.1, 2)), "cx")
    model.add_quantum_error(aer.QuantumError(Kraus(list(random_kraus(rng, 2)))), "cx", [1, 0])
    model.add_all_qubit_quantum_error(aer.pauli_error([("XI", 0.1), ("II", 0.9)]), "cz")
    model.add_all_qubit_quantum_error(aer.reset_error(0.1, 0.05), ["ry", "h"])
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.2, 0.8]])
    return model


@pytest.mark.filterwarnings("ignore:.*overrides")
def test_a_noise_model_agrees_with_aer():
    rng = np.random.default_rng(1)
    model = custom_model(rng)
    circuit = random_circuit(rng, 3, 30, ["cnot", "cz", "ry", "h", "rz"])
    weights, row = rng.uniform(-1, 1, 5), rng.uniform(-1, 1, 3)
    state = aer_state(qt.to_qiskit(circuit, weights, row), model)
    expected = misread_values(state, circuit, range(3), lambda _: [[0.9, 0.1], [0.2, 0.8]])
    assert_allclose(
        qt.expectation(qt.noisy(circuit, model), weights, [row])[0], expected, atol=1e-9
    )


def model_with(error, names, qubits=None):
    model = aer.NoiseModel()
    if qubits is None:
        model.add_all_qubit_quantum_error(error, names)
    else:
        model.add_quantum_error(error, names, qubits)
    return model


@pytest.mark.parametrize(("names", "gates"), [(["u1", "u2", "u3"], 1), (["sx", "x"], 2)])
def test_other_gates_are_written_in_the_models(names, gates):
    circuit = qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build("Z0")
    noisy = qt.noisy(circuit, model_with(aer.depolarizing_error(0.1, 1), names))
    assert_allclose(qt.expectation(noisy, [0.7]), [[0.9**gates * np.cos(0.7)]])


def test_an_error_on_measure_is_a_readout_error_in_any_basis():
    model = model_with(aer.amplitude_damping_error(0.25), "measure")
    circuit = qt.CircuitBuilder(1).x(0).h(0).build("X0")
    assert_allclose(qt.expectation(qt.noisy(circuit, model)), [[-0.5]])


BELL = qt.CircuitBuilder(3).h(0).cnot(0, 2).build("Z0 Z2")


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        (lambda: model_with(aer.depolarizing_error(0.1, 2), "cz"), "no gate error"),
        (lambda: model_with(aer.depolarizing_error(0.1, 1), "h", [1]), "no gate error"),
        (lambda: aer.NoiseModel.from_backend(FakeManilaV2()), r"no cx on \[0, 2\]"),
        (AerSimulator, "no noise to add"),
        (
            lambda: AerSimulator.from_backend(
                FakeManilaV2(), noise_model=model_with(aer.depolarizing_error(0.1, 1), "x")
            ),
            "no gate error",
        ),
        (lambda: "fake_aachn", "fake_aachen"),
        (lambda: "ibm_aachen", "fake_aachen"),
    ],
)
def test_noise_that_would_miss_the_circuit_is_refused(noise, cause):
    with pytest.raises(qt.InputError, match=cause):
        qt.noisy(BELL, noise())


def test_gates_that_a_model_spares_are_named():
    model = model_with(aer.depolarizing_error(0.1, 2), "cz")
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 1), "h")
    with pytest.warns(UserWarning, match="no error for cx"):
        qt.noisy(BELL, model)


def test_a_routed_circuit_refuses_to_be_read_in_another_way(tmp_path):
    qt.save(
        qt.noisy(qt.hardware_efficient(3, 1, readouts="Z1"), "fake_manila"), tmp_path / "c.json"
    )
    routed = qt.load(tmp_path / "c.json")
    given = np.zeros(6), np.zeros((1, 3))
    for call in (
        lambda: routed.with_readouts("Z2"),
        lambda: qt.sample(routed, *given),
        lambda: routed.compose(routed),
    ):
        with pytest.raises(qt.InputError, match="Choose the readouts first"):
            call()
    measured = qt.expectation(routed, *given, qt.Shots(10**8, seed=0))
    assert measured == pytest.approx(qt.expectation(routed, *given), abs=1e-3)
