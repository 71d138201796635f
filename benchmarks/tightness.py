"""How tight the certificates are

A bound is useful if it is low, which takes both a good model and a small margin above its true
error. Each cell is the mean bound of `certify(QuantumClassifier(), X, y)` at delta = 0.05, and
then the mean error of the delivered model on other rows. Those are 4,000 fresh rows of a generated
table, or what is left of a built-in one. The PAC-Bayes methods train the compact circuit in place
of the default one.

The second table asks for a sensitivity on generated tables in which 6% of the rows are positive.
Its true figures come from 50,000 fresh rows. The best specificity is that of the best possible
model at exactly the sensitivity that was asked for.
"""

import numpy as np
from scipy.stats import norm

import qertify as qt
from benchmarks.timing import print_table
from qertify.data.generators import synthetic
from qertify.supervised import METHODS

TABLES = (("iris", 120), ("breast-cancer", 400), ("interaction", 256), ("interaction", 2048))
TEST_ROWS = 4000
SEEDS = 8
SCREENINGS = ((600, 0.7), (3000, 0.9), (30_000, 0.9))
SHIFT = np.array([1.2, 0.8, 0.5, 0, 0, 0])
"""How far the positive rows lie from the others, in standard deviations."""


def trial(name, size, method, seed):
    """(bound, test error)."""
    if name == "interaction":
        X, y = synthetic(name, size + TEST_ROWS, seed)
    else:
        X, y = map(np.asarray, qt.load_dataset(name))
        order = np.random.default_rng(seed).permutation(len(y))
        X, y = X[order], y[order]
    found = qt.certify(qt.QuantumClassifier(), X[:size], y[:size], method=method, random_state=seed)
    seeded = {"random_state": TEST_ROWS + seed} if found.randomised else {}
    return found.risk_bound, np.mean(found.model.predict(X[size:], **seeded) != y[size:])


def screened(rows, rng):
    y = rng.random(rows) < 0.06
    return rng.normal(size=(rows, len(SHIFT))) + SHIFT * y[:, None], y


def screening_trial(size, sensitivity, seed):
    """The true sensitivity, and the certified and the true specificity."""
    rng = np.random.default_rng([size, seed])
    table = screened(size, rng)
    found = qt.certify(qt.QuantumClassifier(), *table, sensitivity=sensitivity, random_state=seed)
    X, y = screened(50_000, rng)
    is_right = found.model.predict(X) == y
    return is_right[y].mean(), found.specificity, is_right[~y].mean()


def screening_line(size, sensitivity):
    means = np.mean([screening_trial(size, sensitivity, seed) for seed in range(SEEDS)], axis=0)
    best = norm.cdf(np.linalg.norm(SHIFT) - norm.ppf(sensitivity))
    return [f"{size:,}", *(f"{share:.1%}" for share in (sensitivity, *means, best))]


def method_line(method):
    trials = ([trial(*table, method, seed) for seed in range(SEEDS)] for table in TABLES)
    return [f"`{method}`", *("{:.3f} / {:.3f}".format(*np.mean(one, axis=0)) for one in trials)]


def main():
    print(f"## Each method\n\nBound / error, as means over {SEEDS} seeds.\n")
    tables = [f"{name}, {size:,} rows" for name, size in TABLES]
    print_table(["Method", *tables], map(method_line, METHODS))
    print(f"## What a sensitivity costs\n\nMeans over {SEEDS} tables of each size.\n")
    figures = "Sensitivity asked", "True", "Specificity certified", "True", "Best"
    print_table(["Rows", *figures], (screening_line(*one) for one in SCREENINGS))


if __name__ == "__main__":
    main()
