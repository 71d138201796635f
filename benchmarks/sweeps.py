"""The speed of sweeps and of `select`.

The grid is the 300 runs of `qertify reproduce gap-predictors`. PennyLane trains five of its cells
for 100 steps on default.qubit, with backpropagation and the whole batch at once, and must reach
the same loss. Its time is scaled up to the whole grid. It leaves out the test, the Fisher matrix
and the entangling power, which are in ours. The other tables time one run of each job.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pennylane as qml
from pennylane import numpy as pnp

import qertify as qt
from benchmarks.timing import duration, measure, print_table
from qertify.base.threads import thread_count
from qertify.circuits import entangler_pairs
from qertify.studies.experiments import classifiers

# Each entangler and each depth once, with as many gates on average as the whole grid has.
SAMPLE = [("ring", 1, 64), ("full", 2, 16), ("alt", 3, 32), ("none", 4, 64), ("linear", 5, 16)]
SAMPLE_STEPS = 100
GRID_CELLS = 300


def pennylane_seconds(entangler, layers, rows):
    """One cell's training on default.qubit, scaled to all its steps."""
    ours = classifiers.train(entangler, 0, rows=rows, layers=layers, steps=SAMPLE_STEPS)

    @qml.qnode(qml.device("default.qubit", wires=4), diff_method="backprop")
    def circuit(weights):
        qml.AngleEmbedding(np.pi * ours.train.X, range(4), rotation="Y")
        for layer in range(layers):
            for qubit in range(4):
                qml.RY(weights[8 * layer + 2 * qubit], qubit)
                qml.RZ(weights[8 * layer + 2 * qubit + 1], qubit)
            for pair in entangler_pairs(entangler, 4):
                qml.CNOT(pair)
        return qml.expval(qml.Z(0))

    def loss(parameters):
        return pnp.mean(
            pnp.logaddexp(0, (1 - 2 * ours.train.y) * parameters[-1] * circuit(parameters[:-1]))
        )

    parameters, optimiser = (
        pnp.array(ours.model.initial_parameters),
        qml.AdamOptimizer(0.08, beta2=0.999),
    )
    qml.grad(loss)(parameters)
    start = time.perf_counter()
    for _ in range(SAMPLE_STEPS):
        parameters = optimiser.step(loss, parameters)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(loss(parameters), ours.train.log_loss(ours.model), atol=1e-3)
    return seconds * classifiers.STEPS / SAMPLE_STEPS


def reproduce_grid():
    command = [sys.executable, "-m", "qertify", "reproduce", "gap-predictors", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(result["cells"]) == len(result["other_encoding"]["cells"]) == GRID_CELLS


def sweep_grid():
    classifiers.trained.cache_clear()
    qt.sweep(qt.studies.EXPERIMENTS["gap-predictors"].study())


def grid_rows():
    cores = thread_count()
    one_grid = GRID_CELLS * np.mean([pennylane_seconds(*cell) for cell in SAMPLE])
    for name, run, grids in (
        ("the whole command: two encodings, start-up and statistics", reproduce_grid, 2),
        ("qt.sweep", sweep_grid, 1),
    ):
        seconds, peer = measure(run, budget=2).seconds, grids * one_grid
        yield (
            name,
            duration(seconds),
            duration(peer),
            f"{peer / seconds:.0f}x",
            f"{peer / cores / seconds:.0f}x",
        )


def overhead_rows():
    study = qt.Study(lambda size, seed: size, {"size": range(1000)}, seeds=5)
    with tempfile.TemporaryDirectory() as folder:
        for name, workers, file in (
            ("one process", 1, "a"),
            ("two processes", 2, "b"),
            ("resuming", 2, "b"),
        ):
            start = time.perf_counter()
            qt.sweep(study, workers=workers, store=Path(folder, file))
            yield name, duration((time.perf_counter() - start) / study.cell_count)


def selection_rows():
    for name in ("iris", "breast-cancer", "digits"):
        X, y = qt.load_dataset(name)
        qt.select(X, y, entanglers=["ring"], layers=[1], seeds=1)  # compiles the kernels
        start = time.perf_counter()
        qt.select(X, y)
        yield name, len(X), X.shape[1], y.nunique(), duration(time.perf_counter() - start)


if __name__ == "__main__":
    print("## A grid of 300 classifiers\n")
    shared = f"Gain, were the peer shared perfectly among {thread_count()} cores"
    print_table(["Job", "qertify", "PennyLane default.qubit", "Gain", shared], grid_rows())
    print("## The runner's own cost\n")
    print_table(["5,000 empty cells, stored", "Time for each"], overhead_rows())
    print("## Selecting among 16 candidates, with 4 seeds each\n")
    print_table(["Table", "Rows", "Columns", "Classes", "Time"], selection_rows())
