"""What each file in ``version-2`` is asked. Its answers were stored when it was written."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import qertify as qt

FOLDER = Path(__file__).parent / "version-2"
ROWS = pd.DataFrame(
    {
        "dose": [0.5, np.nan, -2.0, 1.25],
        "age": [30, 45, 80, 400],
        "ward": ["East", "west", "new", None],
        "smokes": ["yes", "no", "no", "yes"],
        "seen": ["2024-01-05", "2024-02-10", "2023-12-31", "2024-01-20"],
        "id": [1, 2, 3, 4],
    }
)
POINTS = np.array([[0.5, -0.1, 0.3, 0.9], [-0.7, 0.2, 0.1, -0.4], [0.1, 0.8, -0.9, -0.3]])
PAIRS = POINTS[:, :2]
NESTED = {"cell": 7, "state": (np.array([0.3, -0.6]), 2)}


def scattered(rows, columns, shift=0):
    """Whole numbers from 1 to 101, which no random generator has to repeat."""
    return (np.arange(shift + 1, shift + 1 + rows * columns) ** 3 % 101 + 1).reshape(rows, columns)


GRAPH = nx.Graph([(u, v) for u, v in scattered(30, 2) % 14 if u != v])
INSTANCES = {
    "tsp": scattered(24, 2) / 100,
    "maxcut": GRAPH,
    "mis": GRAPH,
    "vertex-cover": GRAPH,
    "colouring": GRAPH,
    "qubo": scattered(10, 10) - 50,
    "assignment": scattered(4, 4),
    "matching": scattered(4, 4),
    "qap": (scattered(4, 4), scattered(4, 4, shift=40)),
    "knapsack": (*scattered(2, 10), 200),
    "set-packing": [set(row % 17) for row in scattered(10, 3)],
    "flow-shop": scattered(4, 3),
}


class Spread(qt.Problem):
    """Choose three points that lie far apart."""

    maximise = True

    def generate(self, size, rng):
        return rng.random((size, 2))

    def legal_moves(self, points, chosen):
        return set(range(len(points))) - set(chosen) if len(chosen) < 3 else []

    def objective(self, points, chosen):
        ours = points[list(chosen)]
        return np.linalg.norm(ours[:, None] - ours, axis=2).sum() / 2


class Neighbours(qt.GraphCircuit):
    def build(self, graph):
        builder = qt.CircuitBuilder(graph.size)
        gamma, beta = builder.weight("gamma"), builder.weight("beta")
        is_open = builder.inputs(graph.size)
        for vertex in range(graph.size):
            builder.ry(1 + vertex / 20, vertex)
        for u, v in graph.edges:
            builder.rzz(gamma * is_open[u] * is_open[v], u, v)
        for vertex in range(graph.size):
            builder.ry(beta, vertex)
        return builder.build([f"Z{vertex}" for vertex in range(graph.size)])

    def inputs(self, graph, state, moves):
        return [vertex in moves for vertex in range(graph.size)]


def readouts(circuit):
    weights, inputs = np.sin(np.arange(circuit.n_weights) + 1), POINTS[:, : circuit.n_inputs]
    return qt.expectation(circuit, weights, inputs)


def labelled(rows):
    return lambda model: [model.predict(rows), model.predict_proba(rows)]


def valued(rows):
    return lambda model: [model.predict(rows)]


def scores(policy, observations):
    return policy.model.outputs(policy.circuit_inputs(observations))


def acted(observations, **mask):
    return lambda model: [model.act(observations, **mask), scores(model, observations)]


def solved(model):
    name = model.problem.name
    found = qt.solve(name, INSTANCES[name], model, decoding="greedy", shots=0)
    solution = found.solution
    return [list(solution.items() if isinstance(solution, dict) else solution), found.objective]


def short_tour(model):
    """For circuits that have no closed form."""
    return [qt.solve("tsp", INSTANCES["tsp"][:8], model, decoding="greedy").solution]


def spread(model):
    return [qt.solve(Spread(), INSTANCES["tsp"], model, decoding="greedy").solution]


PROBLEMS = [name for name in INSTANCES if name != "tsp"]
QUESTIONS = {
    "circuit": lambda circuit: [
        readouts(circuit),
        qt.state(circuit, np.ones(circuit.n_weights), PAIRS[:1]).view(float),
    ],
    "circuit-of-amplitudes": lambda circuit: [readouts(circuit)],
    "circuit-with-channels": lambda circuit: [readouts(circuit)],
    "circuit-on-a-device": lambda circuit: [readouts(circuit)],
    "circuit-model": lambda model: [model.outputs(PAIRS)],
    "default-classifier": labelled(ROWS),
    "default-regressor": valued(POINTS),
    "classifier-from-a-file": labelled(pd.DataFrame({"column 1": [1.5, 9], "column 2": [3, 0.5]})),
    "classifier-of-components": labelled(POINTS),
    "classifier-with-noise": labelled(PAIRS),
    "classifier-with-shots": labelled(PAIRS),
    "classifier-on-aer": labelled(PAIRS),
    "classifier-on-a-device": labelled(PAIRS),
    "classifier-with-threshold": labelled(PAIRS),
    "classifier-with-sets": lambda model: [
        [[label in found for label in model.classes_] for found in model.predict_set(PAIRS)]
    ],
    "randomised-classifier": lambda model: [
        model.estimator.predict_proba(PAIRS),
        model.posterior.factor[-1],
    ],
    "regressor-of-raw-inputs": valued(POINTS[:, :1]),
    "regressor-with-intervals": lambda model: [model.predict_interval(PAIRS)],
    "pipeline": labelled(POINTS),
    "fidelity-kernel": labelled(ROWS),
    "projected-kernel": valued(PAIRS),
    "policy": acted(POINTS),
    "policy-with-masks": acted(np.arange(12), mask=np.arange(36).reshape(12, 3) % 4 > 0),
    "policy-of-nested-observations": acted(NESTED),
    "policy-of-several-choices": acted(PAIRS, mask=1 - np.eye(3, 5, k=2, dtype=int)),
    "policy-of-ranges": acted(PAIRS),
    "sampling-policy-with-noise": lambda model: [scores(model, PAIRS)],
    "randomised-policy": lambda model: [scores(model.centre, PAIRS), model.posterior.factor[-1]],
    "value-function": valued(PAIRS),
    **{f"tsp-{name}": solved for name in ("learnt", "equivariant", "skolik", "pooled")},
    "tsp-su2": short_tour,
    **{f"{name}-{circuit}": solved for name in PROBLEMS for circuit in ("learnt", "pooled")},
    "tsp-rescaled": solved,
    "tsp-tuned": short_tour,
    "tsp-with-noise-and-shots": solved,
    "own-problem-learnt": spread,
    "own-problem-pooled": spread,
    "own-circuit": lambda model: solved(model.using(circuit=Neighbours())),
}


def answers_of(name, path):
    """As flat lists. Shots are random, so a model that was saved with them answers exactly."""
    has_engine = json.loads(path.read_bytes()).get("engine")
    model = qt.load(path, run_on="auto" if has_engine else None)
    return [np.ravel(answer).tolist() for answer in QUESTIONS[name](model)]
