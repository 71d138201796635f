"""Quality of the shipped policies for tours, cuts, independent sets and covers.

Each shipped policy runs unchanged and with no polishing, from one start and under the default
search. Beside it are rules with no circuit, which get the very same search and budget: for tours
the Held-Karp feature alone and nearest neighbour, and for the vertex problems the greedy rule.
No instance here was used in training.

The number of random instances is in brackets, and ± gives a standard error. The *lead* is how much
better the circuit is than the first of those rules, on the same instances. The TSPLIB and Gset
files are read from `../shared/data`, and each is solved with one seed.
"""

import csv

import networkx as nx
import numpy as np

import qertify as qt
from benchmarks.timing import DATA, print_table
from qertify.graphs import decode, find_problem
from qertify.graphs.tsp.learnt.policy import NearestCandidate, RelaxationRule

SEED = 20_251_014
TSP, CUT, MIS, COVER = map(find_problem, ("tsp", "maxcut", "mis", "vertex-cover"))
SEARCHES = {"greedy": "One start", "rebuild": "Default search"}
SMALL_FILE = 300


def reached(problem, instance, rivals):
    """(searches, rules) objectives. The circuit is the first rule."""
    walkers, objectives = [rival.walker(instance) for rival in rivals], []
    for method in SEARCHES:
        found = qt.solve(problem, instance, decoding=method)
        runs = (decode(problem, one, method, found.budget, instance=instance) for one in walkers)
        objectives.append([found.objective, *(run.objective for run in runs)])
    return np.array(objectives)


def header(first, *rivals, lead="lead"):
    names = [*rivals, lead] if lead else rivals
    return [first, *(cell for how in SEARCHES.values() for cell in (f"{how}: circuit", *names))]


def error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def estimate(values):
    return f"{np.mean(values):.2f} ± {error(values):.2f}"


def print_leads(leads):
    """``leads`` is (instances, searches), in percent."""
    for how, values in zip(SEARCHES.values(), np.transpose(leads), strict=True):
        side = "ahead" if values.mean() > 0 else "behind"
        is_clear = abs(values.mean()) > 2 * error(values)
        verdict = f"the circuit is {side}" if is_clear else "no difference is shown"
        print(f"- {how}: over all {len(values)}, the lead is {estimate(values)}%, so {verdict}.")
    print()


def random_tours():
    print("## Random tours\n")
    print("Percent above the optimum at 50 cities, and beyond that above the Held-Karp bound.\n")
    rivals, rows, leads = (RelaxationRule(), NearestCandidate()), [], []
    sets = [("unit-square", 50, 30), ("clustered", 50, 30), ("unit-square", 200, 10)]
    sets += [("clustered", 200, 10), ("unit-square", 1000, 3)]
    for family, size, count in sets:
        rng = np.random.default_rng([SEED, size])
        instances = [TSP.generate(size, rng, family) for _ in range(count)]
        ratios = [reached(TSP, one, rivals) / TSP.optimum(one).value for one in instances]
        gaps = 100 * (np.array(ratios) - 1)
        lead = gaps[..., 1] - gaps[..., 0]
        columns = np.dstack([gaps, lead]).reshape(count, -1).T
        rows.append([f"{size:,} {family} ({count})", *map(estimate, columns)])
        leads.extend(lead)
    print_table(header("Cities", "Held-Karp", "nearest"), rows)
    print_leads(leads)


def tsplib():
    print("## TSPLIB\n\nPercent above the optimum.\n")
    small, large = {}, {}
    for name, optimum in published(DATA / "tsplib/optima.csv", "optimum").items():
        path = DATA / f"tsplib/{name}.tsp"
        if path.exists() and name != "linhp318":  # which has a fixed edge
            cities = TSP.load(path)
            gaps = 100 * (reached(TSP, cities, [RelaxationRule()]).ravel() / optimum - 1)
            (small if cities.size < SMALL_FILE else large)[name] = gaps
    rows = {
        f"median of {len(small)} under {SMALL_FILE} cities": np.median([*small.values()], axis=0),
        "worst of those": np.max([*small.values()], axis=0),
        **large,
    }
    cells = ([name, *map("{:.2f}".format, gaps)] for name, gaps in rows.items())
    print_table(header("File", "Held-Karp", lead=None), cells)
    print(f"From one start the circuit's worst is {max(small, key=lambda one: small[one][0])}.\n")


def gset():
    print("## Gset cuts\n\nThe share of the best cut known.\n")

    def row(name, best):
        cuts = reached(CUT, CUT.load(DATA / f"gset/{name}.txt"), [CUT.simple_rule()])
        return f"{name} ({best:,})", *map("{:.2%}".format, cuts.ravel() / best)

    known = published(DATA / "gset/best_known.csv", "best_known")
    print_table(header("Graph", "greedy rule", lead=None), map(row, known, known.values()))


def random_graph(size, degree, is_weighted, seed):
    graph = nx.gnm_random_graph(size, size * degree // 2, seed)
    weights = np.random.default_rng(seed).integers(1, 201, size).tolist()
    nx.set_node_attributes(graph, dict(enumerate(weights)) if is_weighted else {}, "weight")
    return graph


def vertex_problem(title, problem, groups):
    print(f"## {title}\n")
    rows, leads = [], []
    for name, graphs in groups.items():
        rivals = [problem.simple_rule()]
        found = np.array([reached(problem, problem.load(one), rivals) for one in graphs])
        lead = 100 * problem.cost_sign * (1 - found[..., 0] / found[..., 1])
        cells = [f"{name} ({len(graphs)})"]
        for means, values in zip(found.mean(axis=0), lead.T, strict=True):
            cells += [*map("{:.5g}".format, means), estimate(values)]
        rows.append(cells)
        leads.extend(lead)
    print_table(header("Mean objective", "greedy rule", lead="lead, %"), rows)
    print_leads(leads)


def random_cuts():
    rng = np.random.default_rng(SEED)
    families = ("random", "signed", "dense", "hub")
    groups = {
        f"200 vertices, {family}": [CUT.generate(200, rng, family) for _ in range(6)]
        for family in families
    }
    vertex_problem("Random cuts", CUT, groups)


def sets_and_covers():
    groups = {
        f"{size} vertices, degree {degree}{', weights 1 to 200' * is_weighted}": [
            random_graph(size, degree, is_weighted, SEED + index) for index in range(6)
        ]
        for is_weighted in (False, True)
        for size, degree in ((400, 10), (200, 100))
    }
    vertex_problem("Independent sets", MIS, groups)
    vertex_problem("Vertex covers", COVER, groups)


def published(path, column):
    with path.open() as file:
        return {row["name"]: int(row[column]) for row in csv.DictReader(file)}


if __name__ == "__main__":
    for part in (random_tours, tsplib, random_cuts, gset, sets_and_covers):
        part()
