"""qt.TorchLayer beside PennyLane's layer

Each time is the median of a whole training step: the loss on float32 inputs, its gradient, and a
step of `torch.optim.SGD`, repeated for 0.3 seconds and at least once. The circuit is an
`AngleEmbedding` and `StronglyEntanglingLayers`, with Z read on every qubit. All three layers are
checked to reach the same weights. Lightning runs with `device_vjp=True`.

"First step" includes tracing and checking the QNode. "Gain" is over the quicker of the two others.
"Floor" is the same step through `torch.nn.Linear`, so it is the time that Torch takes by itself.
"""

import pennylane as qml
import torch

import qertify as qt
from benchmarks.timing import duration, measure, print_table

PEERS = {"default.qubit": {}, "lightning.qubit": {"device_vjp": True}}
WORKLOADS = [(4, 3, 1), (4, 3, 32), (8, 4, 32), (12, 4, 1), (12, 4, 32)]


def make_layer(kind, qubits, layers, device="default.qubit", **options):
    @qml.qnode(qml.device(device, wires=qubits), **options)
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(qubits))
        qml.StronglyEntanglingLayers(weights, range(qubits))
        return [qml.expval(qml.Z(wire)) for wire in range(qubits)]

    torch.manual_seed(0)
    return kind(circuit, {"weights": (layers, qubits, 3)})


def training_step(layer, inputs):
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1)
    targets = torch.ones_like(inputs)

    def step():
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(layer(inputs), targets).backward()
        optimiser.step()

    return step


def row(qubits, layers, rows):
    models = [make_layer(qt.TorchLayer, qubits, layers)]
    for device, options in PEERS.items():
        models.append(make_layer(qml.qnn.TorchLayer, qubits, layers, device, **options))
    inputs = torch.randn(rows, qubits).squeeze(0)
    steps = [training_step(model, inputs) for model in models]
    first = measure(steps[0], 0).first  # two steps, as each peer now takes
    for step, model in zip(steps[1:], models[1:], strict=True):
        measure(step, 0)
        torch.testing.assert_close(model.weights, models[0].weights)
    ours, *peers = (measure(step, 0.3).seconds for step in steps)
    floor = measure(training_step(torch.nn.Linear(qubits, qubits), inputs), 0.2).seconds
    times = map(duration, [first, ours, *peers])
    return [f"{qubits}x{layers}, {rows}", *times, f"{min(peers) / ours:.0f}x", duration(floor)]


if __name__ == "__main__":
    header = ["Qubits x layers, rows", "First step", "qt.TorchLayer", *PEERS, "Gain", "Floor"]
    print_table(header, (row(*workload) for workload in WORKLOADS))
