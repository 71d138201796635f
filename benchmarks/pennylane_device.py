"""The PennyLane device beside PennyLane's simulators

Each time is the median of a whole training step through a QNode: the loss, its gradient and an
update, repeated for 0.2 seconds and at least once after a first call. A size is qubits x layers.
Every simulator's step is checked against qertify's. Lightning runs with `device_vjp=True`.

"Gain" is over the quicker of the two others. "Floor" is the same step on a device that computes
nothing, so it is the time that PennyLane and the framework take by themselves, and no device can
beat it. Under `jax.jit` PennyLane runs only while the step is compiled, which is not timed.
"""

import math
from dataclasses import replace

import jax
import numpy as np
import pennylane as qml
import torch

from benchmarks.timing import duration, measure, print_table
from qertify.autodiff.frameworks import NUMPY, framework_of

jax.config.update("jax_enable_x64", True)
BUDGET = 0.2
PEERS = ("default.qubit", "lightning.qubit")


class Floor(qml.devices.Device):
    """Each result is the sum of the trained numbers, so that a gradient reaches each of them."""

    def supports_derivatives(self, execution_config=None, circuit=None):
        return True

    def setup_execution_config(self, config=None, circuit=None):
        return replace(config, gradient_method="backprop", use_device_gradient=True)

    def preprocess_transforms(self, execution_config=None):
        return qml.CompilePipeline()

    def execute(self, circuits, execution_config=None):
        (tape,) = circuits
        arrays = [array for operation in tape.operations for array in operation.data]
        traced = [array for array in arrays if framework_of(array) is not NUMPY]
        traced = [array for array in traced if getattr(array, "requires_grad", True)]
        joined = traced[0] if len(traced) == 1 else framework_of(*traced).vector(traced)
        results = (joined.sum(),) * len(tape.measurements)
        return (results if len(results) > 1 else results[0],)


def classifier(qubits, layers, rows):
    def circuit(weights, inputs):
        qml.AngleEmbedding(inputs, range(qubits))
        qml.StronglyEntanglingLayers(weights, range(qubits))
        return qml.expval(qml.Z(0))

    return f"Templates, {qubits}x{layers}, {rows} rows", qubits, circuit, (layers, qubits, 3), rows


def gate_by_gate(qubits, layers, rows):
    def circuit(weights, inputs):
        for wire in range(qubits):
            qml.RY(inputs[:, wire], wire)
        for layer in weights:
            for wire in range(qubits):
                qml.RY(layer[wire, 0], wire)
                qml.RZ(layer[wire, 1], wire)
            for wire in range(qubits):
                qml.CNOT([wire, (wire + 1) % qubits])
        return qml.expval(qml.Z(0))

    name = f"Gate by gate, {qubits}x{layers}, {rows} rows"
    return name, qubits, circuit, (layers, qubits, 2), rows


def qaoa(qubits, layers):
    edges = [(u, (u + reach) % qubits) for reach in (1, 3) for u in range(qubits)]
    cost = qml.dot([0.5] * len(edges), [qml.Z(u) @ qml.Z(v) for u, v in edges])
    mixer = qml.qaoa.x_mixer(range(qubits))

    def circuit(weights, _):
        for wire in range(qubits):
            qml.Hadamard(wire)
        for layer in weights:
            qml.qaoa.cost_layer(layer[0], cost)
            qml.qaoa.mixer_layer(layer[1], mixer)
        return qml.expval(cost)

    return f"QAOA, {qubits} qubits, depth {layers}", qubits, circuit, (layers, 2), 1


WORKLOADS = [classifier(4, 3, 32), classifier(10, 3, 32), gate_by_gate(4, 3, 32), qaoa(12, 1)]


def torch_step(node, weights, inputs):
    weights, inputs = torch.tensor(weights, requires_grad=True), torch.tensor(inputs)

    def step():
        (gradient,) = torch.autograd.grad(((node(weights, inputs) - 1) ** 2).mean(), weights)
        return (weights.detach() - 0.1 * gradient).numpy()

    return step


def autograd_step(node, weights, inputs):
    weights = qml.numpy.array(weights)
    gradient = qml.grad(lambda weights: qml.math.mean((node(weights, inputs) - 1) ** 2))
    return lambda: weights - 0.1 * gradient(weights)


def jax_step(node, weights, inputs):
    gradient = jax.grad(lambda weights, inputs: ((node(weights, inputs) - 1) ** 2).mean())
    step = jax.jit(lambda weights, inputs: weights - 0.1 * gradient(weights, inputs))
    given = jax.numpy.array(weights), jax.numpy.array(inputs)
    return lambda: step(*given).block_until_ready()


FRAMEWORKS = {"Torch": torch_step, "Autograd": autograd_step, "JAX, under jit": jax_step}


def peer_seconds(step, expected):
    try:
        found = step()
    except ValueError:  # default.qubit's own fault, on wide batches under autograd
        return math.inf
    np.testing.assert_allclose(found, expected, atol=1e-9)
    return measure(step, BUDGET).seconds


def row(make_step, name, qubits, circuit, shape, rows):
    rng = np.random.default_rng(0)
    given = rng.normal(size=shape), rng.normal(size=(rows, qubits))
    nodes = [qml.QNode(circuit, qml.device(one, wires=qubits)) for one in ("qertify", PEERS[0])]
    nodes.append(qml.QNode(circuit, qml.device(PEERS[1], wires=qubits), device_vjp=True))
    steps = [make_step(node, *given) for node in nodes]
    ours = measure(steps[0], BUDGET).seconds
    peers = [peer_seconds(step, steps[0]()) for step in steps[1:]]
    times = [duration(seconds) if seconds < math.inf else "fails" for seconds in [ours, *peers]]
    cells = [name, *times, f"{min(peers) / ours:.1f}x"]
    if make_step is jax_step:
        return [*cells, "none"]
    floor = measure(make_step(qml.QNode(circuit, Floor(qubits)), *given), BUDGET).seconds
    return [*cells, duration(floor)]


if __name__ == "__main__":
    for framework, make_step in FRAMEWORKS.items():
        print(f"## {framework}\n")
        header = ["Circuit", "qertify", *PEERS, "Gain", "Floor"]
        print_table(header, (row(make_step, *workload) for workload in WORKLOADS))
