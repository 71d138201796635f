"""How good the advice of `select` is.

`select` runs with its defaults on each task, from 10 seeds. Then each of its 16 candidates is
trained as the winner was, and tested. A rule's **regret** is the test accuracy of the best
candidate less that of the one it chose, so lower is better. Figures are means ± one standard error.

Generated tasks are tested on 4,000 fresh rows. Real tables are tested on the half that selection
never saw, which is small, so there the best accuracy is partly luck and every regret is too high.

The other rules are: the best validation score; the rule of `select` with the number of weights in
place of the effective dimension; the fewest weights; and always the default circuit, as `fit` does.
Where a rule cannot tell candidates apart, their mean counts.
"""

import numpy as np
from scipy.stats import sem

import qertify as qt
from benchmarks.timing import print_table
from qertify.base.checks import given
from qertify.data import synthetic
from qertify.studies.selection.rule import pareto_front

SEEDS = 10
GENERATED_ROWS = {"parity": 400, "interaction": 200, "fourier": 200}
TASKS = (*GENERATED_ROWS, "two-class wine", "breast-cancer")
RULES = ("`select`", "Validation alone", "By weight count", "Fewest weights", "Default circuit")
UNSHAPED = {name: getattr(qt.QuantumClassifier(), name) for name in ("entangler", "layers")}


def table(task, seed):
    if task in GENERATED_ROWS:
        return synthetic(task, GENERATED_ROWS[task], seed)
    X, y = qt.load_dataset(task.removeprefix("two-class "))
    kept = y != "class_2"
    return X[kept].to_numpy(), y[kept].to_numpy()


def one_run(task, seed):
    """A selection, and every candidate's test accuracy."""
    X, y = table(task, seed)
    selection = qt.select(X, y, random_state=seed)
    training, unseen = selection.certificate.training_rows, selection.certificate.certifying_rows
    test = (X[unseen], y[unseen])
    if task in GENERATED_ROWS:
        test = synthetic(task, 4000, 10_000 + seed)
    accuracies = []
    for candidate in selection.candidates:
        shape = given(entangler=candidate.entangler, layers=candidate.layers)
        estimator = qt.QuantumClassifier(**selection.model.get_params() | UNSHAPED | shape)
        accuracies.append(estimator.fit(X[training], y[training]).score(*test))
    return selection, np.array(accuracies)


def regrets(selection, accuracies):
    """One for each of ``RULES``."""
    candidates = selection.candidates
    validation = np.array([one.validation_score for one in candidates]).round(9)
    weights = np.array([one.weights for one in candidates])
    front = pareto_front(validation, weights)
    good_enough = validation.max() - candidates[front[-1]].standard_error - 1e-9
    smallest = next(index for index in front if validation[index] >= good_enough)
    choices = (
        [one is selection.recommended for one in candidates],
        validation == validation.max(),
        (weights == weights[smallest]) & (validation == validation[smallest]),
        weights == weights.min(),
        [one.entangler is None for one in candidates],
    )
    return [accuracies.max() - accuracies[choice].mean() for choice in choices]


def with_error(values):
    return f"{np.mean(values):.3f} ± {sem(values):.3f}"


def choice_row(task, runs):
    selections = [selection for selection, _ in runs]
    chosen = np.mean([one.recommended.effective_dimension for one in selections])
    validated = np.mean([one.front[-1].effective_dimension for one in selections])
    unentangled = sum(one.recommended.entangler == "none" for one in selections)
    return [task, f"{chosen:.1f}", f"{validated:.1f}", f"{unentangled} of {len(runs)}"]


def main():
    runs = {task: [one_run(task, seed) for seed in range(SEEDS)] for task in TASKS}
    found = {task: np.array([regrets(*run) for run in runs[task]]) for task in TASKS}
    print("## Regret\n")
    rows = []
    for task in TASKS:
        best = np.mean([accuracies.max() for _, accuracies in runs[task]])
        name = f"{task}, {len(table(task, 0)[1])}"
        rows.append([name, f"{best:.3f}", *map(with_error, found[task].T)])
    print_table(["Task, rows", "Best accuracy", *RULES], rows)
    pooled = np.vstack(list(found.values()))
    print(
        f"Over all {len(pooled)} runs, the regret of `select` less that of validation alone is"
        f" {with_error(pooled[:, 0] - pooled[:, 1])}, and less that of the default circuit"
        f" {with_error(pooled[:, 0] - pooled[:, -1])}.\n"
    )
    print("## What it chose\n")
    header = ["Task", "Effective dimension", "That of the best validated", "No entangler"]
    print_table(header, (choice_row(task, runs[task]) for task in TASKS))


if __name__ == "__main__":
    main()
