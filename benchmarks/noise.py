"""The speed of exact noisy gradients.

Each simulator computes, in doubles, the gradient by the weights of the sum of Z over all qubits and
rows. The peers get the same gates and channels, and must agree with qertify to 1e-9. Times leave
out compiling. A shape such as 4x3 is 4 qubits and 3 layers. The layered circuit has depolarising
noise and amplitude damping on every qubit.

MindQuantum runs from an environment of its own, which `python -m benchmarks.apart` makes. JAX takes
minutes to compile the wider circuits.
"""

import argparse
import importlib.util

import jax
import numpy as np
import pennylane as qml

import qertify as qt
from benchmarks.apart import ask
from benchmarks.apart.tasks import task_of
from benchmarks.timing import duration, measure, print_table
from qertify.circuits import Channel
from qertify.interop.channels import exportable_gates

jax.config.update("jax_enable_x64", True)
TOLERANCE = 1e-9


def every_z(qubits):
    return " + ".join(f"Z{qubit}" for qubit in range(qubits))


def layered(qubits, layers=3):
    """Depolarising and amplitude damping on every qubit, after each layer."""
    builder = qt.CircuitBuilder(qubits)
    for qubit, value in enumerate(builder.inputs(qubits)):
        builder.ry(value, qubit)
    for _ in range(layers):
        for qubit in range(qubits):
            builder.ry(builder.weight(), qubit).rz(builder.weight(), qubit)
        for qubit in range(qubits):
            builder.cnot(qubit, (qubit + 1) % qubits)
        for qubit in range(qubits):
            builder.depolarising(0.01, qubit).amplitude_damping(0.02, qubit)
    return builder.build(every_z(qubits))


def reuploading(qubits, layers):
    builder = qt.CircuitBuilder(qubits)
    inputs = builder.inputs(qubits)
    for _ in range(layers):
        for qubit, value in enumerate(inputs):
            builder.rx(value, qubit).ry(builder.weight(), qubit)
        for qubit in range(qubits - 1):
            builder.cz(qubit, qubit + 1)
    return builder.build(every_z(qubits))


def cases():
    for qubits, rows in [(4, 32), (6, 32), (8, 8)]:
        yield f"Noise after each layer, {qubits}x3", lambda n=qubits: layered(n), rows
    noise = qt.Noise(0.002, two_qubit=0.01, amplitude_damping=0.005)
    yield "Re-uploading, noise after each gate, 5x3", lambda: qt.noisy(reuploading(5, 3), noise), 16
    yield "On fake_aachen, 4x2", lambda: qt.noisy(reuploading(4, 2), "fake_aachen"), 32


def ours(circuit, weights, rows):
    ones = np.ones((len(rows), 1))
    return lambda: qt.vjp(circuit, weights, rows, ones)[0]


def jitted(loss, weights, rows):
    gradient = jax.jit(jax.grad(loss))
    weights, rows = jax.numpy.array(weights), jax.numpy.array(rows)
    return lambda: gradient(weights, rows).block_until_ready()


def default_mixed(circuit, weights, rows):
    qnode = qt.to_pennylane(circuit, qml.device("default.mixed"), diff_method="backprop")
    return jitted(lambda weights, rows: qnode(weights, rows)[0].sum(), weights, rows)


def tensorcircuit(circuit, weights, rows):
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    # Its default order of contraction wants over 200 GB at 8 qubits. "plain" goes gate by gate.
    if circuit.qubits < 6:
        tc.set_contractor("greedy", preprocessing=True)
    else:
        tc.set_contractor("plain")
    names = circuit.weight_names + circuit.input_names
    heights = np.zeros((2,) * circuit.qubits)
    for qubit in circuit.readouts[0].qubits:
        heights += 1 - 2 * np.indices(heights.shape)[qubit]

    def value(weights, row):
        named = dict(zip(names, [*weights, *row], strict=True))
        theirs = tc.DMCircuit2(circuit.qubits)
        for gate in exportable_gates(circuit):
            if isinstance(gate, Channel):
                both_sides = sum(np.kron(one, one.conj()) for one in gate.kraus())
                theirs.apply_superoperator(both_sides, *gate.qubits)
            elif gate.angles:
                getattr(theirs, gate.name)(*gate.qubits, theta=gate.angles[0].evaluate(named))
            else:
                theirs.any(*gate.qubits, unitary=gate.matrix())
        return theirs.densitymatrix().diagonal().real @ heights.ravel()

    return jitted(lambda *both: jax.vmap(value, (None, 0))(*both).sum(), weights, rows)


def mindquantum(circuit, weights, rows):
    """Its gradient and its seconds. It has no noise on two qubits."""
    if any(isinstance(gate, Channel) and len(gate.qubits) > 1 for gate in circuit.gates):
        return None
    return ask("mindquantum", task_of(circuit, weights, rows))


def timed(prepare):
    def peer(*arguments):
        call = prepare(*arguments)
        seconds = measure(call, budget=0.5).seconds
        return call(), seconds

    return peer


def row_of(name, build, batch, peers):
    circuit = build()
    rng = np.random.default_rng(0)
    arguments = (
        circuit,
        rng.uniform(-np.pi, np.pi, circuit.n_weights),
        rng.uniform(-np.pi, np.pi, (batch, circuit.n_inputs)),
    )
    gradient, seconds = timed(ours)(*arguments)
    times = {}
    for peer, run in peers.items():
        if answer := run(*arguments):
            theirs, times[peer] = answer
            np.testing.assert_allclose(theirs, gradient, rtol=0, atol=TOLERANCE, err_msg=peer)
    cells = [duration(times[peer]) if peer in times else "cannot run it" for peer in peers]
    return [name, batch, duration(seconds), *cells, f"{min(times.values()) / seconds:.0f}x"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", metavar="WORD", help="run the shapes named so")
    options = parser.parse_args()
    peers = {"default.mixed, jitted": timed(default_mixed)}
    if importlib.util.find_spec("tensorcircuit"):
        peers["TensorCircuit-NG, jitted"] = timed(tensorcircuit)
    else:
        print("Skipping TensorCircuit-NG: install tensorcircuit-ng.\n")
    peers["MindQuantum mqmatrix"] = mindquantum
    rows = (row_of(*case, peers) for case in cases() if options.only in case[0])
    print_table(["Circuit", "Rows", "qertify", *peers, "Gain on the fastest"], rows)


if __name__ == "__main__":
    main()
