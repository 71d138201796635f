"""The pooled circuit beside the learnt one.

For each problem, a pooled circuit of depth 1 is trained at size 12 with the default settings. The
learnt circuit is the policy that ships, which was trained at sizes up to 50. Each builds one
solution, with no search, on 40 fresh instances of the problem's first family.

A figure is the mean percentage by which that solution is better than the simple rule's, with its
standard error. For `assignment`, `matching`, `knapsack` and `set-packing`, the simple rule and the
learnt circuit see reduced costs from a relaxation, and the pooled circuit does not.
"""

import numpy as np

import qertify as qt
from benchmarks.timing import print_table
from qertify.graphs import default_solver, find_problem

PROBLEMS = [
    *("maxcut", "mis", "vertex-cover", "qubo", "assignment", "matching"),
    *("qap", "colouring", "knapsack", "set-packing", "flow-shop"),
]
SEED = 2027
SMALL, LARGE, INSTANCES = 12, 36, 40


def gain(problem, policy, size):
    rng = np.random.default_rng([SEED, size])
    instances = [problem.draw_instance(size, rng) for _ in range(INSTANCES)]
    found, simple = (
        np.array([problem.objective(one, problem.greedy_solution(rule, one)) for one in instances])
        for rule in (policy, problem.simple_rule())
    )
    gains = 100 * problem.cost_sign * (simple - found) / np.abs(simple)
    return f"{round(gains.mean(), 1) + 0:.1f} ± {gains.std(ddof=1) / INSTANCES**0.5:.1f}"


def row(name):
    problem, learnt = find_problem(name), default_solver(name).policy
    pooled = qt.train_solver(name, SMALL, circuit="pooled").policy
    cases = (pooled, SMALL), (pooled, LARGE), (learnt, LARGE)
    return f"`{name}`", *(gain(problem, policy, size) for policy, size in cases)


if __name__ == "__main__":
    header = ["Problem", f"Pooled at {SMALL}", f"Pooled at {LARGE}", f"Learnt at {LARGE}"]
    print_table(header, map(row, PROBLEMS))
