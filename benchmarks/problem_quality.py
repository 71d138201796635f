"""Quality on the discrete problems.

The shipped policies solve instances that played no part in their training, with the default search,
seed 0 and no polishing. Each figure is the percentage by which a solution is worse than the best
known one, averaged over the instances of its row. There is one run on each instance, so small
differences between the columns mean nothing.

The columns "sum of its features" and "simple rule" have the circuit's inputs, search and budget,
but no circuit. "One start" is the circuit with no search. The last column is a classical baseline.

The QUBOs are Beasley's, from the Biq Mac library. The QAPs are from QAPLIB, the graphs from the
DIMACS colouring set, and the knapsacks from OR-Library. The flow shops are Taillard's, and are
measured against the upper bounds in his files. Later work has lowered some of those, so the true
gaps are larger. Assignments, matchings and set packings are generated, one from each family, and
are measured against optima from SciPy.
"""

import csv
import re

import numpy as np
from scipy.optimize import LinearConstraint, linear_sum_assignment, milp

import qertify as qt
from benchmarks.timing import DATA, print_table
from qertify.graphs import find_problem

SEED = 20_270_104
METHODS = ["circuit", "sum of its features", "simple rule", "one start"]


def objectives(name, source, baseline):
    """The objectives of METHODS, and then of one classical baseline."""
    solution = qt.solve(name, source)
    simple, summed = (row.objective for row in solution.without_circuit)
    greedy = qt.solve(name, solution.instance, decoding="greedy").objective
    rival = next(row.objective for row in solution.baselines if baseline in row.name)
    return np.array([solution.objective, summed, simple, greedy, rival])


def print_gaps(name, baseline, groups):
    """Print a row for each group of (source, best known objective), and return every gap."""
    sign, gaps = find_problem(name).cost_sign, {}
    for label, cases in groups.items():
        gaps[label] = [
            100 * sign * (objectives(name, source, baseline) - best) / abs(best)
            for source, best in cases
        ]
    rows = (
        [label, *(f"{round(gap, 2) + 0:.2f}" for gap in np.mean(group, axis=0))]
        for label, group in gaps.items()
    )
    print(f"## `{name}`\n")
    print_table(["Instances", *METHODS, baseline], rows)
    return np.concatenate(list(gaps.values()))


def published(folder, ending, names):
    with (DATA / folder / "best_known.csv").open() as file:
        best = {row["instance"]: int(row["best_known"]) for row in csv.DictReader(file)}
    return {name: [(DATA / folder / f"{name}{ending}", best[name])] for name in names.split()}


def knapsacks():
    problem, path = find_problem("knapsack"), DATA / "knapsack" / "mknapcb1.txt"
    bests = np.array(path.read_text().split()[1:], float).reshape(30, -1)[:, 2]
    cases = [(problem.load(path, instance=number), bests[number - 1]) for number in (1, 11, 21)]
    groups = {"mknapcb1, numbers 1, 11 and 21": cases}
    for single in sorted(path.parent.glob("*.dat")):
        groups[single.stem] = [(single, float(single.read_text().split()[2]))]
    return groups


def flow_shops():
    problem, groups = find_problem("flow-shop"), {}
    for name, count in (("tai20_5", 4), ("tai50_10", 2), ("tai100_20", 1)):
        path = DATA / "flowshop" / f"{name}.txt"
        bounds = re.findall(r"lower bound\s*:\s+\d+\s+\d+\s+\d+\s+(\d+)", path.read_text())
        groups[f"{name}, the first {count}"] = [
            (problem.load(path, instance=number), int(bound))
            for number, bound in enumerate(bounds[:count], 1)
        ]
    return groups


def generated(name, size, families, optimum):
    problem, rng = find_problem(name), np.random.default_rng(SEED)
    instances = [problem.draw_instance(size, rng, family) for family in families]
    return {f"{len(instances)} of size {size}": [(one, optimum(one)) for one in instances]}


def cheapest_assignment(instance):
    return instance.costs[linear_sum_assignment(instance.costs)].sum()


def heaviest_matching(instance):
    table = instance.profits.reshape(instance.sides)
    return table[linear_sum_assignment(table, maximize=True)].sum()


def heaviest_sets(instance):
    once, exact = LinearConstraint(instance.uses.T, ub=1), {"mip_rel_gap": 0}
    found = milp(-instance.profits, integrality=1, bounds=(0, 1), constraints=once, options=exact)
    return round(-found.fun)


def main():
    tables, sets = find_problem("assignment").families, find_problem("set-packing").families
    graphs = "DSJC250.5 le450_15a miles500 queen10_10"
    parts = [
        ("qubo", "local search", published("qubo", ".sparse", "bqp50-1 bqp250-1 bqp500-1")),
        ("qap", "FAQ", published("qaplib", ".dat", "chr25a tai25a nug30 tai35b sko100a")),
        ("colouring", "DSATUR", published("colouring", ".col", graphs)),
        ("knapsack", "rounded linear programme", knapsacks()),
        ("flow-shop", "NEH", flow_shops()),
        ("assignment", "greedy rule", generated("assignment", 100, tables, cheapest_assignment)),
        ("matching", "greedy rule", generated("matching", 100, tables, heaviest_matching)),
        (
            "set-packing",
            "rounded linear programme",
            generated("set-packing", 150, sets, heaviest_sets),
        ),
    ]
    circuit, summed, *_ = np.concatenate([print_gaps(*part) for part in parts]).round(9).T
    print(
        f"## Summary\n\nThe circuit reaches the best known on {(circuit <= 0).sum()} of these"
        f" {len(circuit)} instances, and the sum of its features on {(summed <= 0).sum()}. The"
        f" circuit is ahead of that sum on {(circuit < summed).sum()}, and behind it on"
        f" {(circuit > summed).sum()}."
    )


if __name__ == "__main__":
    main()
