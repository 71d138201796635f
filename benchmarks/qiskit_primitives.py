"""The Qiskit primitives beside Qiskit's own and Aer's

The circuit is `zz_feature_map` and then `real_amplitudes`, as in Qiskit's tutorials. Each time is
the median of calls repeated for 0.2 seconds and at least once, after a first call.

A network's call is a forward and a backward pass. "Primitive only" changes its estimator or sampler
to qertify's, and "With gradient" adds `qt.QiskitGradient()`, whose gradients are checked against
the default network's. The default sampler and qertify's have no shots there, and Aer's has 1,024.
The last two columns give the gain of qertify's last time on the first two.
"""

import numpy as np
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2 as AerEstimator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN

import qertify as qt
from benchmarks.timing import duration, measure, print_table

BUDGET = 0.2
NETWORK_SIZES = [(2, 1, 1), (4, 2, 16), (8, 2, 4), (12, 1, 1)]
SAMPLER_NETWORK_SIZES = [(2, 1, 16), (4, 2, 8)]
PRIMITIVE_SIZES = [(4, 2, 64), (10, 2, 16), (16, 2, 1)]
SIZE = "Qubits x layers, rows"


def model(qubits, layers, rows):
    """The circuit of Qiskit's tutorials, and random values for its inputs and weights."""
    features, ansatz = zz_feature_map(qubits), real_amplitudes(qubits, reps=layers)
    settings = {
        "circuit": features.compose(ansatz),
        "input_params": features.parameters,
        "weight_params": ansatz.parameters,
    }
    rng = np.random.default_rng(0)
    return settings, rng.random((rows, qubits)), rng.random(ansatz.num_parameters)


def row(size, calls):
    """The times of the peers and then of qertify, and the gains of the last on the first two."""
    times = [measure(call, BUDGET).seconds for call in calls]
    gains = [f"{peer / times[-1]:.0f}x" for peer in times[:2]]
    return ["{}x{}, {}".format(*size), *map(duration, times), *gains]


def network_row(size, kind, choices):
    settings, inputs, weights = model(*size)
    networks = [kind(**settings, **primitives) for primitives in choices]
    slopes = {}

    def passes(network):
        network.forward(inputs, weights)
        slopes[network] = network.backward(inputs, weights)[1]

    timed = row(size, [lambda network=network: passes(network) for network in networks])
    np.testing.assert_allclose(slopes[networks[-1]], slopes[networks[0]], atol=1e-8)
    return timed


def primitive_row(size, primitives, is_sampled, is_bound):
    settings, _, _ = model(*size)
    circuit = settings["circuit"]
    observable = () if is_sampled else (SparsePauliOp("Z" * circuit.num_qubits),)
    if is_sampled:
        circuit.measure_all()
    rng = np.random.default_rng(0)

    def call(primitive):
        points = rng.random((size[2], circuit.num_parameters))
        pubs = [(circuit, *observable, points)]
        if is_bound:
            pubs = [(circuit.assign_parameters(point), *observable) for point in points]
        return primitive.run(pubs).result()

    return row(size, [lambda primitive=primitive: call(primitive) for primitive in primitives])


def main():
    header = [SIZE, "Default", "Aer", "Primitive only", "With gradient", "On default", "On Aer"]
    print("## EstimatorQNN\n")
    ours = {"estimator": qt.QiskitEstimator()}
    choices = [{}, {"estimator": AerEstimator()}, ours, ours | {"gradient": qt.QiskitGradient()}]
    print_table(header, (network_row(size, EstimatorQNN, choices) for size in NETWORK_SIZES))

    print("## SamplerQNN\n")
    ours = {"sampler": qt.QiskitSampler(default_shots=None)}
    choices = [{}, {"sampler": AerSampler()}, ours, ours | {"gradient": qt.QiskitGradient()}]
    print_table(header, (network_row(size, SamplerQNN, choices) for size in SAMPLER_NETWORK_SIZES))

    header = [SIZE, "Reference", "Aer", "qertify", "On reference", "On Aer"]
    estimators = StatevectorEstimator(), AerEstimator(), qt.QiskitEstimator()
    samplers = StatevectorSampler(), AerSampler(), qt.QiskitSampler()
    for title, *case in [
        ("Estimator, one PUB", estimators, False, False),
        ("Estimator, binding a circuit for each row", estimators, False, True),
        ("Sampler, one PUB, 1,024 shots", samplers, True, False),
    ]:
        print(f"## {title}\n")
        print_table(header, (primitive_row(size, *case) for size in PRIMITIVE_SIZES))


if __name__ == "__main__":
    main()
