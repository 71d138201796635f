"""The Fisher matrix of a graph policy, whose outputs differ in number from one move to the next."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.graphs.policy import CircuitPolicy, greedy_moves

FISHER_INSTANCES = 4
_STATES_EACH = 8
_NUDGE = 1e-5


def move_fisher_matrix(policy: CircuitPolicy[Any], instances: Iterable[Any]) -> FloatArray:
    """The mean of J^T (diag p - p p^T) J over states spread along each instance's greedy run.

    p is the softmax of the competing moves' scores. J is their Jacobian, by central differences.
    """
    from qertify.models import Categorical

    count = len(policy.parameters)
    nudges = _NUDGE * np.eye(count)
    parameter_sets = policy.parameters + np.vstack([np.zeros(count), nudges, -nudges])
    total, states = np.zeros((count, count)), 0
    for instance in instances:
        moves = greedy_moves(policy.walker(instance)).tolist()
        score = policy.scorer(instance)
        steps = range(1, len(moves))
        for step in steps[:: len(steps) // _STATES_EACH + 1]:
            scores = score(moves[:step], parameter_sets)
            raised, lowered = np.split(scores[1:], 2)
            jacobian = (raised - lowered).T / (2 * _NUDGE)
            factor = Categorical().fisher_factor(scores[0]) @ jacobian
            total += factor.T @ factor
            states += 1
    return total / max(states, 1)
