"""Each command, cold and warm

Every time is that of one whole process, with default settings. "Cold" starts from an empty kernel
cache, as the first command on a new machine would; jobs share kernels, so a later one waits less.
"Warm" is the same command again. The large input is run warm, and the last column is its peak
memory in the main process. All files are generated. Unix only.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import duration, print_table

WRITE_INPUTS = """
import networkx as nx, numpy as np, pandas as pd, qertify as qt
from sklearn.datasets import make_classification

rng = np.random.default_rng(0)
for rows in (500, 5_000, 1_000_000):
    X, y = make_classification(rows, 8, n_informative=5, random_state=0)
    pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y).to_csv(f"{rows}.csv", index=False)
for size in (100, 5_000):
    pd.DataFrame(rng.random((size, 2)), columns=[*"xy"]).to_csv(f"{size}.cities.csv", index=False)
    nx.write_edgelist(nx.random_regular_graph(6, size, 0), f"{size}.edges", data=False)
for size in (50, 500):
    np.savetxt(f"{size}.matrix.csv", rng.integers(-9, 10, (size, size)), "%d", ",")
for qubits in (4, 16):
    qt.save(qt.hardware_efficient(qubits, 4), f"{qubits}.circuit.json")
for seeds in (2, 40):
    grid = '[grid]\\nlayers = [1, 2, 3]\\nentangler = ["none", "ring"]'
    with open(f"{seeds}.toml", "w") as study:
        study.write(f'task = "classify"\\nseeds = {seeds}\\n{grid}\\n[settings]\\ndata = "wine"')
"""
JOBS = [
    ("--help", "", None),
    ("fit {}.csv -t y -o model.json", "500", "1000000"),
    ("predict model.json {}.csv -o predicted.csv", "500", "1000000"),
    ("fit {}.csv -t y --report fit.html", "500", "5000"),
    ("fit {}.csv -t y --noise 0.01", "500", "5000"),
    ("fit {}.csv -t y --model kernel", "500", "5000"),
    ("select {}.csv -t y", "500", "5000"),
    ("inspect {}.circuit.json", "4", "16"),
    ("rl {}", "CartPole-v1", "Acrobot-v1"),
    ("solve tsp {}.cities.csv", "100", "5000"),
    ("solve maxcut {}.edges", "100", "5000"),
    ("solve qubo {}.matrix.csv", "50", "500"),
    ("train tsp --size {} -o tsp.json", "10", "50"),
    ("transfer tsp.json --sizes {}", "20", "200"),
    ("sweep {}.toml", "2", "40"),
    ("reproduce {}", "entanglement-gap", "gap-predictors"),
]


def run(arguments, folder, cache):
    """Seconds and peak megabytes of a fresh Python process."""
    for store in Path(folder).glob("*.cells.jsonl"):  # or a sweep would have nothing left to do
        store.unlink()
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, "NUMBA_CACHE_DIR": cache},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def row(command, small, large, folder):
    def timed(size):
        return run(["-m", "qertify", *command.format(size).split()], folder, cache)

    with tempfile.TemporaryDirectory() as cache:
        cells = [f"`{command.format('N')}`", small, *(duration(timed(small)[0]) for _ in range(2))]
        if large is None:
            return [*cells, "", "", ""]
        seconds, megabytes = timed(large)
    return [*cells, large, duration(seconds), f"{megabytes:,.0f} MB"]


if __name__ == "__main__":
    jobs = [job for job in JOBS if not sys.argv[1:] or job[0].split()[0] in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        run(["-c", WRITE_INPUTS], folder, folder)
        header = ["Command", "Small N", "Cold", "Warm", "Large N", "Time", "Memory"]
        print_table(header, (row(*job, folder) for job in jobs))
