import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error, thermal_relaxation_error
from qiskit_ibm_runtime import EstimatorV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qertify as qt

X = np.linspace(-1, 1, 12).reshape(6, 2)
Y = [0, 0, 0, 1, 1, 1]


class Shrinking(qt.Engine):
    exact = False

    def __init__(self, factor, seed=None):
        self.factor, self.seed, self.calls = factor, seed, 0

    def expectation(self, circuit, weights, inputs):
        self.calls += 1
        return self.factor * qt.expectation(circuit, weights, inputs[0])


class Duck:
    exact = False
    __init__, expectation = Shrinking.__init__, Shrinking.expectation


class Distorting(qt.Engine):
    """Keeps its argument under another name."""

    exact = False

    def __init__(self, function):
        self.distort = function

    def expectation(self, circuit, weights, inputs):
        return self.distort(qt.expectation(circuit, weights, inputs[0]))


def distorting(factor=0.5):
    return Distorting(lambda values: factor * values)


def noisy(chance=0.1, gate="cx", misread=0.0, lifetime=50.0, shots=64, seed=None):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(chance, 2), gate)
    noise.add_all_qubit_quantum_error(thermal_relaxation_error(lifetime, 70.0, 1.0), "sx")
    noise.add_all_qubit_readout_error(ReadoutError([[1 - misread, misread], [0, 1]]))
    return qt.backend(noise, shots, seed)


def recalibrated():
    device = FakeManilaV2()
    device.target["measure"][0,].error = 0.4
    return device


def local_runtime(**options):
    return qt.EstimatorEngine(EstimatorV2(FakeManilaV2(), options), shots=64)


@pytest.fixture
def saved(tmp_path):
    def save(engine):
        model = qt.QuantumClassifier(
            qubits=2, layers=1, steps=3, engine=engine, backend_steps=0, random_state=0
        )
        model.fit(X, Y).predict(X[:1])
        qt.save(model, tmp_path / "model.json")
        return tmp_path / "model.json"

    return save


@pytest.mark.parametrize("name", ["aer", "fake_manila", FakeManilaV2()])
def test_a_named_simulator_is_rebuilt_with_its_shots(saved, name):
    path = saved(qt.backend(name, shots=4))
    loaded = qt.load(path)
    readouts = loaded.model_.readouts(loaded.circuit_inputs(X))
    assert set(readouts.ravel()) <= {-1, -0.5, 0, 0.5, 1}
    assert len(pickle.loads(pickle.dumps(loaded)).predict(X)) == 6
    qt.save(loaded, path)
    assert qt.load(path, engine=qt.backend(name, shots=4, seed=1)).model_.engine.shots == 4


@pytest.mark.parametrize(
    ("make", "others"),
    [
        (
            noisy,
            lambda: [
                noisy(chance=0.1001),
                noisy(gate="cz"),
                noisy(misread=0.01),
                noisy(lifetime=51.0),
                noisy(shots=65),
            ],
        ),
        (lambda: Shrinking(0.5, seed=object()), lambda: [Shrinking(0.6), Duck(0.5)]),
        (distorting, lambda: [distorting(0.6), Distorting(np.tanh)]),
        (lambda: Duck(0.5), lambda: [Duck(0.6)]),
        (lambda: qt.backend(recalibrated(), 64), lambda: [qt.backend("fake_manila", 64)]),
        (
            lambda: qt.backend(AerSimulator.from_backend(FakeManilaV2()), 64),
            lambda: [qt.backend(AerSimulator(), 64)],
        ),
        (local_runtime, lambda: [local_runtime(execution={"init_qubits": False})]),
    ],
)
def test_ones_own_engine_refuses_until_the_same_is_passed_again(saved, make, others):
    path = saved(make())
    with pytest.raises(qt.InputError, match="Pass that engine again"):
        qt.load(path).predict(X)
    for other in ["auto", *others()]:
        with pytest.raises(qt.InputError, match="run_on="):
            qt.load(path, engine=other)
    assert len(qt.load(path, engine=make()).predict(X[:1])) == 1


def test_another_engine_runs_when_asked_for(saved):
    path, other = saved(Shrinking(0.5)), Shrinking(0.25)
    inputs = qt.load(path).circuit_inputs(X)
    exact = qt.load(path, run_on="auto").model_.readouts(inputs)
    assert qt.load(path, run_on=other).model_.readouts(inputs) == pytest.approx(exact / 4)
    with pytest.raises(qt.InputError, match="not both"):
        qt.load(path, Shrinking(0.5), run_on="auto")


def test_a_model_is_analysed_without_its_engine(saved):
    assert qt.analyze(qt.load(saved(noisy())), X).effective_dimension > 0


def test_loading_does_not_even_import_qiskit(saved):
    path = saved(qt.backend("fake_manila"))
    program = "import sys, qertify; qertify.load(sys.argv[1]); sys.exit('qiskit' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, path], check=True)


def test_a_file_cannot_name_a_real_device_to_rebuild(saved):
    path = saved(qt.backend("aer"))
    content = json.loads(path.read_text())
    content["engine"]["backend"] = "ibm_nowhere"
    path.write_text(json.dumps(content))
    with pytest.raises(qt.InputError, match="damaged"):
        qt.load(path)


def test_a_bare_circuit_is_saved_with_its_phase(tmp_path):
    builder = qt.CircuitBuilder(1).rx(qt.Weight("a"), 0)
    circuit = builder.global_phase(qt.Weight("a") * qt.Weight("b") + 0.5).build()
    qt.save(circuit, tmp_path / "circuit.json")
    loaded = qt.load(tmp_path / "circuit.json")
    assert loaded == circuit
    assert loaded.phase.evaluate({"a": 2.0, "b": 3.0}) == 6.5
    with pytest.raises(qt.InputError, match="has no engine"):
        qt.load(tmp_path / "circuit.json", run_on="auto")
    with pytest.raises(qt.InputError, match="whole Circuit"):
        qt.save(builder, tmp_path / "circuit.json")


def test_a_kernel_model_refuses_shots_as_its_fit_does(tmp_path):
    qt.save(qt.QuantumKernelClassifier(qubits=2, kernel="projected").fit(X, Y), tmp_path / "k.json")
    with pytest.raises(qt.InputError, match="need exact simulation"):
        qt.load(tmp_path / "k.json", run_on=qt.Shots(10)).predict(X)
