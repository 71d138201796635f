"""Time and memory of the graph solvers.

Commands run from a new process to the printed result, with their kernels already compiled. The
second table sets `qt.solve` beside NetworkX's approximations, on one random instance of 100 nodes.
A tour should be short, and a cut or a set large. The last trains with the default steps, and
includes the knapsack of `examples/own_problem.py`, which is written in plain Python.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
from networkx import approximation

import qertify as qt
from benchmarks.timing import duration, measure, print_table
from examples.own_problem import Knapsack


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def against_networkx():
    points, cities = np.random.default_rng(0).random((100, 2)), nx.Graph()
    for u, v in combinations(range(100), 2):
        cities.add_edge(u, v, weight=np.hypot(*points[u] - points[v]))
    graph = nx.gnm_random_graph(100, 500, seed=0)
    peers = {
        "tsp": ("christofides", lambda: approximation.christofides(cities)[:-1]),
        "maxcut": ("one_exchange", lambda: approximation.one_exchange(graph, seed=0)[1][0]),
        "mis": ("maximum_independent_set", lambda: approximation.maximum_independent_set(graph)),
    }
    objectives = {
        "tsp": lambda tour: nx.path_weight(cities, [*tour, tour[0]], "weight"),
        "maxcut": partial(nx.cut_size, graph),
        "mis": len,
    }
    for problem, (peer, peer_call) in peers.items():
        objective, source = objectives[problem], points if problem == "tsp" else graph
        solution, seconds = timed(peer_call)
        yield problem, f"NetworkX `{peer}`", duration(seconds), f"{objective(solution):.4g}"
        for decoding in ("greedy", "rebuild"):
            call = partial(qt.solve, problem, source, decoding=decoding)
            seconds, value = measure(call, 0.3).seconds, objective(call().solution)
            yield problem, f"qertify, `{decoding}`", duration(seconds), f"{value:.4g}"


def run_command(folder, *arguments):
    command = [sys.executable, "-m", "qertify", "solve", arguments[0], folder / arguments[1]]
    start = time.perf_counter()
    with subprocess.Popen([*command, *arguments[2:], "--json"], stdout=subprocess.PIPE) as process:
        result, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    spent = duration(time.perf_counter() - start), f"{usage.ru_maxrss / 1024:.0f} MB"
    return f"`qertify solve {' '.join(arguments)}`", *spent, f"{result['objective']:.5g}"


def whole_commands():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in (100, 1000, 100_000):
            points = np.random.default_rng(0).random((size, 2))
            np.savetxt(folder / f"{size}.csv", points, delimiter=",", header="x,y", comments="")
        graph = nx.gnm_random_graph(1000, 5000, seed=0)
        nx.write_graphml(graph, folder / "1000.graphml")
        run_command(folder, "tsp", "100.csv")  # these two compile the kernels
        run_command(folder, "maxcut", "1000.graphml", "--effort", "0.01")
        yield run_command(folder, "tsp", "100.csv")
        yield run_command(folder, "tsp", "1000.csv")
        yield run_command(folder, "tsp", "1000.csv", "--no-baselines")
        yield run_command(folder, "tsp", "100000.csv", "--greedy", "--no-baselines")
        yield run_command(folder, "maxcut", "1000.graphml")


def training():
    for problem in ("tsp", "maxcut", Knapsack()):
        qt.train_solver(problem, 10, steps=1)
        solver, seconds = timed(partial(qt.train_solver, problem, 20))
        yield solver.problem.name, solver.steps, duration(seconds), f"{solver.history[-1]:.3f}"


if __name__ == "__main__":
    # The commands come first, since a child's peak memory starts at its parent's.
    print("## Whole commands\n\nA file's name gives its number of nodes.\n")
    print_table(["Command", "Time", "Peak memory", "Objective"], whole_commands())
    print("## Beside NetworkX\n")
    print_table(["Problem", "Method", "Time", "Objective"], against_networkx())
    print("## Training at size 20\n")
    print_table(["Problem", "Steps", "Time", "Objective / greedy rule's"], training())
