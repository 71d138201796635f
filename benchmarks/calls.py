"""Each public call, on a small and a large input

One process makes the calls in this order, with default settings and its kernels already on disk.
"First" includes whatever the call imports, loads and plans. "Again" is the median of further
calls, and is left empty where the first took over two seconds.

| Input | Small | Large |
|---|---|---|
| `circuit`: `hardware_efficient` with a ring, and its `inputs` | 4 qubits, 3 layers, 8 rows | 14 qubits, 10 layers, 256 rows |
| `narrow`, for noise and shots: the same, with its `rows` | 3 qubits, 2 layers, 8 rows | 7 qubits, 4 layers, 64 rows |
| `X`, `y`: a generated table of 8 columns; `few`: some of its rows | 200 rows; 50 | 20,000 rows; 2,000 |
| `chain`: a transverse-field Ising chain | 4 qubits | 12 qubits |
| `cities`, and `size` in training | 20; 10 | 1,000; 30 |
"""  # noqa: E501

import contextlib
import multiprocessing
import tempfile
import time

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import qertify as qt
from benchmarks.timing import duration, measure, print_table

CALLS = """
qt.strongly_entangling(qubits, layers)
qt.reuploading(qubits, layers)
qt.light_cone(circuit)
qt.plan(circuit)
qt.expectation(circuit, weights, inputs)
qt.jacobian(circuit, weights, inputs)
qt.vjp(circuit, weights, inputs, inputs[:, :1])
qt.state(circuit, weights, inputs)
qt.probabilities(circuit, weights, inputs)
qt.sample(circuit, weights, inputs)
qt.kernel(circuit, inputs, weights=weights)
qt.projected_kernel(circuit, inputs, weights=weights)
qt.inspect(circuit)
noisy = qt.noisy(narrow, qt.Noise(0.01))
qt.jacobian(noisy, angles, rows)
qt.probabilities(noisy, angles, rows)
qt.expectation(noisy, angles, rows, qt.TruncatedPaulis(1000))
qt.jacobian(narrow, angles, rows, qt.Shots(1024))
qt.noisy(narrow, "fake_aachen")
qt.expectation(narrow, angles, rows, qt.backend("aer"))
qt.minimise(chain)
text = qt.to_qasm(circuit)
qt.from_qasm(text)
qiskit_circuit = qt.to_qiskit(circuit)
qt.from_qiskit(qiskit_circuit)
qnode = qt.to_pennylane(circuit)
qt.from_pennylane(qnode, {"weights": weights}, {"inputs": inputs[0]})
qt.read_table("table.csv")
qt.load_dataset("table.csv", "y")
model = qt.QuantumClassifier().fit(X, y)
model.predict(X)
qt.QuantumRegressor().fit(X, X[:, 0] * X[:, 1])
qt.QuantumKernelClassifier().fit(X, y)
qt.align_kernel(qt.feature_map(8), X[few], y[few])
certificate = qt.certify(qt.QuantumClassifier(), X, y)
qt.certify_fitted(model, X_new, y_new)
qt.select(X[few], y[few])
qt.analyze(model, X)
qt.save(model, "model.json")
qt.load("model.json")
qt.report(certificate).save("report.html")
qt.train_policy(environment)
qt.fit_value(environment)
qt.select_policy(environment)
solver = qt.train_solver("tsp", size)
qt.solve("tsp", cities)
qt.transfer(solver, [2 * size])
qt.sweep(study)
""".strip().splitlines()


def inputs_of(is_large):
    """The names that the calls use."""
    qubits, layers, batch, rows = (14, 10, 256, 20_000) if is_large else (4, 3, 8, 200)
    rng = np.random.default_rng(0)
    circuit = qt.hardware_efficient(qubits, layers, "ring")
    narrow = qt.hardware_efficient(*((7, 4) if is_large else (3, 2)), "ring")
    X, y = make_classification(2 * rows, 8, n_informative=5, random_state=0)
    pd.DataFrame(X[:rows]).add_prefix("x").assign(y=y[:rows]).to_csv("table.csv", index=False)
    sites = 12 if is_large else 4
    energy = " ".join(f"- Z{site} Z{(site + 1) % sites} - X{site}" for site in range(sites))
    ansatz = qt.efficient_su2(sites, 3, readouts=energy)
    return {
        "qt": qt,
        "qubits": qubits,
        "layers": layers,
        "circuit": circuit,
        "weights": rng.normal(size=circuit.n_weights),
        "inputs": rng.normal(size=(batch, qubits)),
        "narrow": narrow,
        "angles": rng.normal(size=narrow.n_weights),
        "rows": rng.normal(size=(64 if is_large else 8, narrow.qubits)),
        "chain": qt.Circuit(sites, ansatz.gates[sites:], ansatz.readouts, ansatz.weight_names),
        "X": X[:rows],
        "y": y[:rows],
        "X_new": X[rows:],
        "y_new": y[rows:],
        "few": slice(2_000 if is_large else 50),
        "environment": "Acrobot-v1" if is_large else "CartPole-v1",
        "size": 30 if is_large else 10,
        "cities": rng.random((1_000 if is_large else 20, 2)),
        "study": qt.Study("classify", {"layers": [1, 2, 3]}, {"data": "wine"}, batch // 4),
    }


def times(call, names):
    code = compile(call, "call", "exec")
    start = time.perf_counter()
    exec(code, names)
    first = time.perf_counter() - start
    again = "" if first > 2 else duration(measure(lambda: exec(code, names), 0.1).seconds)
    return [duration(first), again]


def compile_kernels():
    for is_large in (False, True):
        # No kernel depends on the environment, and the large one takes minutes.
        exec("\n".join(CALLS), inputs_of(is_large) | {"environment": "CartPole-v1"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compiling = multiprocessing.get_context("spawn").Process(target=compile_kernels)
        compiling.start()
        compiling.join()
        for is_large in (False, True):
            names = inputs_of(is_large)
            print("## Large\n" if is_large else "## Small\n")
            rows = ([f"`{call}`", *times(call, names)] for call in CALLS)
            print_table(["Call", "First", "Again"], rows)
