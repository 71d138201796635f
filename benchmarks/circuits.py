"""Gradients and values of circuits

The gradient is `qt.vjp` of one readout, summed over the rows. `benchmarks/workloads.py` defines the
circuits; a name starts with qubits x layers. Planning happens once for each structure of circuit.
The feature map comes through `from_qiskit`, whose check of the import has planned it already.

Each peer must agree to 1e-9, and gets its best settings: jit and vmap for JAX, the adjoint method
on prebuilt circuits for Qulacs, lightning under Catalyst's compiler, and the faster of a sum and a
sparse matrix for MindQuantum's observable. On molecules MindQuantum also tries its simulator for
chemistry, which takes excitations in place of gates. JAX is left out above 10 qubits, and Catalyst
from 700 terms or 500 gates, as they compile slowly. Only JAX and Qulacs are given angles that
multiply a weight by an input.

Under *interfaces* the same gradients go through each plug-in, with the gain over the fastest peer
called directly. The QNodes are written gate by gate, and the floor is a device that computes
nothing. For *values*, qsim has only single precision, and is called past Cirq with its best fusion
and threads. *AVX2* restricts qertify to the instructions of most laptops, and the peers not.
"""

import argparse
import functools
import operator
import os
import statistics
import subprocess
import sys
import time

import numpy as np

import qertify as qt
from benchmarks.apart import ask
from benchmarks.apart.tasks import is_linear, task_of
from benchmarks.molecules import molecule
from benchmarks.peers import PEERS
from benchmarks.timing import duration, measure, print_table
from benchmarks.workloads import MAIN, OTHERS, WORKLOADS, drawn
from qertify.base.checks import check_names
from qertify.complexity import fisher_matrix

BUDGET = 0.3
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt,+sse4.2,+sse4.1",
}


def measure_checked(call, expected, tolerance, judged_by=np.asarray):
    """Time a peer, and stop if its answer is not ours."""
    last = {}
    timing = measure(lambda: last.update(answer=call()), BUDGET)
    np.testing.assert_allclose(
        judged_by(np.asarray(last["answer"])), expected, rtol=0, atol=tolerance
    )
    return timing


def ask_checked(peer, task, expected, tolerance=1e-9):
    answer, seconds = ask(peer, task)
    np.testing.assert_allclose(answer, expected, rtol=0, atol=tolerance, err_msg=peer)
    return seconds


def gradient_peers(name, circuit, weights, rows, gradient):
    """Each peer's seconds. One is left out where it would take minutes to compile, or to finish."""
    times, terms = {}, len(circuit.readouts[0].terms)
    for peer, prepare in PEERS.items():
        if circuit.qubits <= 10 or "JAX" not in peer:
            call = prepare(circuit, weights, rows)
            times[peer] = measure_checked(call, gradient / len(rows), 1e-9).seconds
    if is_linear(circuit):
        task = task_of(circuit, weights, rows)
        times["MindQuantum"] = ask_checked("mindquantum", task, gradient)
        if terms < 700 and len(circuit.gates) < 500:
            times["Catalyst"] = ask_checked("catalyst", task, gradient)
        if name.endswith("-uccsd"):
            task["molecule"] = molecule(name.removesuffix("-uccsd"))
            times["MindQuantum"] = min(
                times["MindQuantum"], ask_checked("mindquantum", task, gradient)
            )
    return times


def forward_peers(name, circuit, weights, rows, value):
    if not is_linear(circuit) or any(gate.pauli for gate in circuit.gates):
        return {}
    size = len(rows) * sum(abs(coefficient) for coefficient, _ in circuit.readouts[0].terms)
    task = task_of(circuit, weights, rows)
    return {"qsim, float32": ask_checked("qsim", task, value, tolerance=1e-5 * size)}


def print_comparison(names, is_forward=False, is_alone=False):
    """Also returns the fastest peer's seconds, by the workload's name."""
    peers = ["qsim, float32"] if is_forward else [*PEERS, "MindQuantum", "Catalyst"]
    peers, gains, fastest = [] if is_alone else peers, [], {}

    def line(name):
        circuit = WORKLOADS[name].make()
        weights, rows = drawn(circuit, WORKLOADS[name].rows)
        start = time.perf_counter()
        qt.plan(circuit)
        planning = time.perf_counter() - start
        ask_us = functools.partial(qt.vjp, circuit, weights, rows, np.ones((len(rows), 1)))
        if is_forward:
            ask_us = functools.partial(qt.expectation, circuit, weights, rows)
        ours = measure(ask_us, BUDGET).seconds
        cells = [name, len(rows), *([] if is_forward else [duration(planning)]), duration(ours)]
        if is_alone:
            return cells
        compare, answer = (
            (forward_peers, np.sum) if is_forward else (gradient_peers, operator.itemgetter(0))
        )
        times = compare(name, circuit, weights, rows, answer(ask_us()))
        cells += [duration(times[peer]) if peer in times else "" for peer in peers]
        if not times:
            return [*cells, ""]
        fastest[name] = min(times.values())
        gains.append(fastest[name] / ours)
        return [*cells, f"{gains[-1]:,.1f}x"]

    header = ["Workload", "Rows", *([] if is_forward else ["Planning"]), "qertify", *peers]
    print_table(header if is_alone else [*header, "Against the fastest"], map(line, names))
    if gains:
        print(f"Geometric mean: {statistics.geometric_mean(gains):.1f}x\n")
    return fastest


def print_interfaces(fastest):
    from benchmarks.interfaces import INTERFACES, pennylane_floor

    def line(name):
        circuit = WORKLOADS[name].make()
        weights, rows = drawn(circuit, WORKLOADS[name].rows)
        gradient = qt.vjp(circuit, weights, rows, np.ones((len(rows), 1)))[0]
        calls = [prepare(circuit, weights, rows) for prepare in INTERFACES.values()]
        times = [measure_checked(call, gradient, 1e-9).seconds for call in calls]
        times.append(measure(pennylane_floor(circuit, weights, rows), BUDGET).seconds)
        return [name, *(f"{duration(one)} ({fastest[name] / one:.1f}x)" for one in times)]

    print_table(["Workload", *INTERFACES, "PennyLane's floor"], map(line, fastest))


def print_fisher():
    from qiskit.primitives import StatevectorEstimator
    from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient
    from qiskit_machine_learning.neural_networks import EstimatorQNN, LocalEffectiveDimension

    circuit, estimator = qt.hardware_efficient(4, 2, "full"), StatevectorEstimator()
    weights, rows = drawn(circuit, 40)
    model, exported = qt.CircuitModel.start(circuit, weights=weights), qt.to_qiskit(circuit)
    network = EstimatorQNN(
        circuit=exported,
        estimator=estimator,
        gradient=ParamShiftEstimatorGradient(estimator),
        observables=qt.qiskit_observables(circuit),
        input_params=[exported.get_parameter(name) for name in circuit.input_names],
        weight_params=[exported.get_parameter(name) for name in circuit.weight_names],
        default_precision=0.0,
    )
    dimension = LocalEffectiveDimension(network, weight_samples=weights[None], input_samples=rows)

    def theirs():
        # It takes p = (1 + Z) / 2 where ours has p = sigmoid(Z), so each row's matrix is rescaled
        # before comparing.
        gradients, probabilities = dimension.run_monte_carlo()
        sigmoid = 1 / (1 + np.exp(1 - 2 * probabilities[:, 0]))
        scale = 4 * probabilities.prod(axis=1) * sigmoid * (1 - sigmoid)
        return np.mean(
            scale[:, None, None] * dimension.get_fisher_information(gradients, probabilities),
            axis=0,
        )

    ours = measure(lambda: fisher_matrix(model, rows), BUDGET).seconds
    peer = measure_checked(
        theirs, fisher_matrix(model, rows)[: len(weights), : len(weights)], 1e-9
    ).seconds
    print_table(
        ["Fisher matrix", "qertify", "Qiskit's LocalEffectiveDimension", "speed-up"],
        [["4x2-full, 40 inputs", duration(ours), duration(peer), f"{peer / ours:,.0f}x"]],
    )


def print_page():
    print("## Gradients\n")
    fastest = print_comparison(MAIN)
    print("## Gradients of other shapes\n")
    print_comparison(OTHERS)
    print("## Interfaces\n")
    print_interfaces(fastest)
    print("## Values\n")
    print_comparison(MAIN, is_forward=True)
    print("## Gradients with AVX2\n", flush=True)
    command = [sys.executable, "-m", "benchmarks.circuits", "--alone", *MAIN]
    subprocess.run(command, env=os.environ | AVX2, check=True)
    print("## The Fisher matrix\n")
    print_fisher()


def main():
    parser = argparse.ArgumentParser(description="Time some workloads, or print the whole page.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--forward", action="store_true", help="time values, beside qsim")
    parser.add_argument("--alone", action="store_true", help="run no peers")
    arguments = parser.parse_args()
    check_names(arguments.names, WORKLOADS, "workload")
    # Loads the kernels, which happens once for all circuits.
    for engine in ("statevector", "pauli"):
        qt.jacobian(qt.hardware_efficient(2, 1), np.zeros(4), np.zeros((1, 2)), engine)
    if arguments.names:
        print_comparison(arguments.names, arguments.forward, arguments.alone)
    else:
        print_page()


if __name__ == "__main__":
    main()
