"""Tours of the published equivariant circuit.

The circuit has depth 1, and is trained with the default steps on fresh cities in the unit square.
The test sets of Skolik et al., "Equivariant quantum circuits for learning on weighted graphs", are
read from `../shared/data/skolik`.
"""

import numpy as np

import qertify as qt
from benchmarks.timing import DATA, print_table
from qertify.graphs.tsp.instance import Cities

SEEDS = 5


def on_skoliks_set(size, trainer):
    data, ratios = np.load(DATA / f"skolik/tsp{size}.npz"), []
    test = [Cities.from_coordinates(points, unit=1.0) for points in data["test_coords"]]
    for seed in range(SEEDS):
        model = qt.train_solver("tsp", size, circuit="equivariant", trainer=trainer, seed=seed)
        lengths = [cities.tour_length(model.policy.tour(cities)) for cities in test]
        ratios.append(np.mean(lengths / data["test_opt_length"]))
    return size, trainer, *map("{:.3f}".format, np.quantile(ratios, [0, 0.5, 1]))


def trainers():
    print("## The two trainers\n")
    print(f"The mean ratio to the optimum on Skolik's 100 test instances, over {SEEDS} seeds.\n")
    rows = (on_skoliks_set(size, how) for size in (10, 20) for how in ("q-learning", "direct"))
    print_table(["Cities", "Trainer", "Best seed", "Median", "Worst seed"], rows)


def transfers():
    print("## From 10 cities to more\n")
    print(
        "One policy for each scaling of the angles, on 200 fresh instances of each size. Ratios are"
        " to the optimum, and from 100 cities to the Held-Karp bound. One above 2 counts as 2. The"
        " rescaling is learnt below 20 cities.\n"
    )
    rows, estimates = [], {}
    for circuit in ("equivariant", "skolik", "pooled"):
        model = qt.train_solver("tsp", 10, circuit=circuit)
        study = qt.transfer(model, (20, 100, 200), rescale=True, shot_instances=0)
        estimates[circuit] = study.at(200).estimate
        for row in (study.source, *study.targets):
            others = (row.fine_tuned, row.rescaled, row.simple_rule)
            ratios = [row.zero_shot.mean_ratio, row.zero_shot.certificate.risk_bound]
            ratios += [one and one.mean_ratio for one in others]
            rows.append([circuit, row.size, *(f"{one:.3f}" if one else "" for one in ratios)])
    names = ["Zero-shot", "Certified at 95%", "Fine-tuned", "Rescaled", "Nearest neighbour"]
    print_table(["Circuit", "Cities", *names], rows)
    terms = estimates["equivariant"]
    print(
        "For `equivariant` at 200 cities, the paper's transfer estimate takes these terms from a"
        f" quality of {terms.source_quality:.2f}: G_n is {terms.generalisation:.2f}, the structural"
        f" term {terms.structural:.2f}, and the worst-case parametric term"
        f" {terms.parametric_worst_case:.1f}."
    )


if __name__ == "__main__":
    trainers()
    transfers()
