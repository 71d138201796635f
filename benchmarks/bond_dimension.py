"""The bond dimension that the equivariant TSP circuit needs.

Each cell is the least bond dimension, from the ladder 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, at which a
matrix product state loses under 1% of its squared norm in a tour's first step. It takes one
unit-square instance of each size, in random city order, and angles from 400 episodes of Q-learning
at 8 cities.
"""

import numpy as np

from benchmarks.timing import print_table
from qertify.engines.mps import MatrixProductEngine
from qertify.graphs.tsp.equivariant import EquivariantPolicy
from qertify.graphs.tsp.problem import PROBLEM
from qertify.graphs.tsp.q_training import q_learn

SIZES = (8, 12, 16, 24)
BONDS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
TOLERANCE = 0.01


def needed_bonds(policy):
    untried = list(BONDS)
    for size in SIZES:
        circuit = policy.circuit(PROBLEM.generate(size, np.random.default_rng(size)), [0])
        while untried and truncation_error(circuit, policy, untried[0]) > TOLERANCE:
            del untried[0]  # too small here, so it is not tried on more cities
        yield untried[0] if untried else f"over {BONDS[-1]}"


def truncation_error(circuit, policy, bond):
    engine = MatrixProductEngine(bond)
    engine.chain(circuit, policy.parameters)
    return engine.truncation_error


def trained(scaling, depth):
    rng = np.random.default_rng(0)
    return q_learn(EquivariantPolicy.start(rng, depth, scaling), 8, 400, rng)[0]


if __name__ == "__main__":
    cases = [("sqrt", 1), ("sqrt", 3), ("skolik", 1)]
    policies = (trained(*case) for case in cases)
    rows = ([policy.name, policy.depth, *needed_bonds(policy)] for policy in policies)
    print_table(["Circuit", "Depth", *(f"{size} cities" for size in SIZES)], rows)
