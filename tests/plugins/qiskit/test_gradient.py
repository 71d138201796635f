"""``QiskitGradient`` against Qiskit's gradients, and against differences where those stop."""

import numpy as np
import pytest
from hypothesis import given, settings
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit import library as lib
from qiskit.circuit.library import real_amplitudes
from qiskit.exceptions import QiskitError
from qiskit.primitives import StatevectorEstimator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2 as AerEstimator
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient, ParamShiftSamplerGradient
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.primitives import QMLSampler

import qertify as qt
from qertify.plugins.qiskit import distributions
from tests.plugins.qiskit import random_circuits as random
from tests.plugins.qiskit.random_circuits import SEEDS

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
SHIFTABLE = [g for g in random.STANDARD if g.name in ParamShiftEstimatorGradient.SUPPORTED_GATES]


@pytest.fixture(params=["adjoint", "tangents"])
def either_method(request, monkeypatch):
    if request.param == "tangents":
        monkeypatch.setattr(distributions, "_MOST_QUBITS_FOR_ADJOINT", 0)


def differences(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.stack([function(point + h) - function(point - h) for h in steps], axis=-1) / 2e-6


@settings(max_examples=10)
@given(SEEDS)
def test_expectations_match_parameter_shift(rng):
    one, other = (random.circuit(rng, standard=SHIFTABLE, library=False) for _ in range(2))
    circuits = [one, other, one]
    observables = [random.observable(rng) for _ in circuits]
    arguments = circuits, observables, rng.normal(size=(3, 3)), [None, None, one.parameters[::-2]]
    ours = qt.QiskitGradient().run(*arguments).result()
    theirs = ParamShiftEstimatorGradient(StatevectorEstimator()).run(*arguments).result()
    assert ours.metadata == theirs.metadata
    for gradient, reference in zip(ours.gradients, theirs.gradients, strict=True):
        np.testing.assert_allclose(gradient, reference, atol=1e-9, strict=True)


@settings(max_examples=10)
@given(SEEDS)
def test_probabilities_match_parameter_shift(either_method, rng):
    circuit = random.circuit(rng, standard=SHIFTABLE, library=False)
    circuit.measure_all()
    arguments = [circuit] * 2, rng.normal(size=(2, 3)), [None, circuit.parameters[1:]]
    ours = qt.QiskitGradient().run(*arguments).result()
    theirs = ParamShiftSamplerGradient(QMLSampler()).run(*arguments).result()
    assert ours.metadata == theirs.metadata
    for lines, references in zip(ours.gradients, theirs.gradients, strict=True):
        for line, reference in zip(lines, references, strict=True):
            assert line == pytest.approx(dict.fromkeys(line, 0) | reference, abs=1e-9)


@settings(max_examples=15)
@given(SEEDS)
def test_any_gate_matches_differences_of_the_reference(rng):
    circuit, observable, point = random.circuit(rng), random.observable(rng), rng.normal(size=3)

    def value(point):
        return StatevectorEstimator().run([(circuit, observable, point)]).result()[0].data.evs

    ours = qt.QiskitGradient().run(circuit, observable, [point]).result().gradients[0]
    assert ours == pytest.approx(differences(value, point), abs=1e-6)


def _with_amplitudes():
    return raw_feature_vector(4).compose(lib.real_amplitudes(2, reps=1))


def _initialised():
    circuit = QuantumCircuit(2)
    circuit.initialize([0.5, 0.5j, -0.5, 0.5])
    return circuit.compose(lib.efficient_su2(2, reps=1))


def _with_a_reset():
    circuit = lib.real_amplitudes(2, reps=1)
    circuit.reset(0), circuit.rx(Parameter("z"), 0), circuit.cx(0, 1)
    return circuit


def _transpiled():
    device = GenericBackendV2(5, seed=0)
    return transpile(lib.real_amplitudes(2, reps=1), device, initial_layout=[4, 1])


@pytest.mark.parametrize("make", [_with_amplitudes, _initialised, _with_a_reset, _transpiled])
@pytest.mark.parametrize("kind", [EstimatorQNN, SamplerQNN])
def test_a_networks_backward_pass_is_the_slope_of_its_forward_pass(either_method, make, kind):
    circuit = make()
    primitive = {"sampler": qt.QiskitSampler(default_shots=None)}
    if kind is EstimatorQNN:
        observable = SparsePauliOp(["XZ", "ZI"]).apply_layout(circuit.layout)
        primitive = {"estimator": qt.QiskitEstimator(), "observables": observable}
    network = kind(
        circuit=circuit,
        input_params=circuit.parameters[:2],
        weight_params=circuit.parameters[2:],
        gradient=qt.QiskitGradient(),
        input_gradients=True,
        **primitive,
    )
    point = np.random.default_rng(0).normal(size=circuit.num_parameters)
    slopes = differences(lambda point: network.forward(point[:2], point[2:]), point)
    assert np.abs(slopes).max() > 0.05
    ours = np.concatenate(network.backward(point[:2], point[2:]), axis=-1)
    assert ours == pytest.approx(slopes, abs=1e-7)


def test_keywords_and_an_ideal_primitive_are_accepted():
    circuit = lib.real_amplitudes(1, reps=0)
    gradient = qt.QiskitGradient(estimator=qt.QiskitEstimator())
    job = gradient.run(circuits=[circuit], observables=[SparsePauliOp("X")], parameter_values=[[0]])
    assert job.result().gradients == [pytest.approx([1])]
    circuit.measure_all()
    job = gradient.run(circuits=[circuit], parameter_values=[[np.pi / 2]])
    assert job.result().gradients == [[pytest.approx({0: -0.5, 1: 0.5})]]
    with pytest.raises(ValueError, match="never run the EstimatorV2"):
        qt.QiskitGradient(AerEstimator())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([SparsePauliOp("ZZ")], [[0]]), "its observable 2"),
        (([SparsePauliOp("Z")] * 2, [[0]]), "2 observables"),
        (([SparsePauliOp("Z")], [[0, 1]]), "has 1 parameters"),
        (([[0], [1]],), "2 sets of parameter values"),
        (([[0]], [[Parameter("stranger")]]), "stranger"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        qt.QiskitGradient().run([lib.real_amplitudes(1, reps=0)], *arguments)


def test_a_distribution_that_is_too_wide_is_refused():
    circuit = lib.real_amplitudes(40, reps=0).measure_all(inplace=False)
    with pytest.raises(QiskitError, match="gradients would need"):
        qt.QiskitGradient().run([circuit], [np.zeros(40)]).result()


def test_an_observable_that_changes_in_place_is_read_again():
    circuit, observable = real_amplitudes(1, reps=0), SparsePauliOp(["X"], [1.0])
    slopes = []
    for coefficient in (1.0, 3.0):
        observable.coeffs[0] = coefficient
        slopes += qt.QiskitGradient().run([circuit], [observable], [[0]]).result().gradients
    assert np.ravel(slopes) == pytest.approx([1, 3])
