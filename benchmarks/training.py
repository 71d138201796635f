"""Time of a whole fit.

The fit is 600 full-batch steps of Adam on 64 rows, with a fully entangled circuit of 4 qubits and 2
layers. Every peer starts from the same parameters, and must end at the same loss. The JAX loops are
one compiled `scan`. The first fit includes any compiling.
"""

import functools

import numpy as np

import qertify as qt
from benchmarks.circuits import BUDGET, measure_checked
from benchmarks.peers import JAX_READOUTS, double_precision_jax
from benchmarks.timing import duration, measure, print_table
from benchmarks.workloads import WORKLOADS
from qertify.data import synthetic
from qertify.supervised import paper_classifier
from qertify.training import fit

SCHEDULE = qt.Schedule(steps=600, learning_rate=0.08)


def cross_entropy(library, readout, parameters, rows, labels):
    logits = parameters[-1] * readout(parameters[:-1], rows)
    return library.mean(library.logaddexp(0, logits) - labels * logits)


def pennylane_fit(model, rows, labels):
    import pennylane as qml

    qnode = qt.to_pennylane(model.circuit, diff_method="backprop")
    loss = functools.partial(
        cross_entropy, qml.numpy, lambda *given: qnode(*given)[0], rows=rows, labels=labels
    )

    def train():
        optimiser, parameters = (
            qml.AdamOptimizer(SCHEDULE.learning_rate, beta2=0.999),
            qml.numpy.array(model.parameters),
        )
        for _ in range(SCHEDULE.steps):
            parameters = optimiser.step(loss, parameters)
        return parameters

    return train


def jax_fit(make_readout, model, rows, labels):
    """The whole loop is one compiled ``scan``."""
    import optax

    jax, optimiser = double_precision_jax(), optax.adam(SCHEDULE.learning_rate)
    gradient = jax.grad(functools.partial(cross_entropy, jax.numpy, make_readout(model.circuit)))

    @jax.jit
    def train(start, rows, labels):
        def step(carried, _):
            parameters, state = carried
            change, state = optimiser.update(gradient(parameters, rows, labels), state)
            return (parameters + change, state), None

        return jax.lax.scan(step, (start, optimiser.init(start)), length=SCHEDULE.steps)[0][0]

    return lambda: train(model.parameters, rows, labels).block_until_ready()


PEERS = {"default.qubit": pennylane_fit} | {
    name: functools.partial(jax_fit, one) for name, one in JAX_READOUTS.items()
}


def compare(name):
    circuit = WORKLOADS[name].make()
    rows, labels = synthetic("interaction", 64, np.random.default_rng(0))
    model = qt.CircuitModel.start(circuit, rng=0)
    loop = measure(lambda: fit(model, rows, labels, schedule=SCHEDULE), BUDGET)
    estimator = measure(lambda: paper_classifier(circuit, 0).fit(rows, labels), BUDGET)
    yield "qertify.training.fit", duration(loop.seconds), duration(loop.first), "", ""
    yield "QuantumClassifier.fit", duration(estimator.seconds), duration(estimator.first), "", ""

    def readout(weights, rows):
        return qt.expectation(circuit, weights, rows)[:, 0]

    loss = functools.partial(cross_entropy, np, readout, rows=rows, labels=labels)
    reached = loss(fit(model, rows, labels, schedule=SCHEDULE).model.parameters)
    for peer, prepare in PEERS.items():
        timing = measure_checked(prepare(model, rows, labels), reached, 1e-3, loss)
        ratios = [f"{timing.seconds / ours.seconds:,.1f}x" for ours in (loop, estimator)]
        yield peer, duration(timing.seconds), duration(timing.first), *ratios


if __name__ == "__main__":
    header = ["Trainer", "Fit", "First fit", "Against training.fit", "Against the classifier"]
    print_table(header, compare("4x2-full"))
