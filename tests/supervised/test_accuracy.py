import numpy as np
import pytest

import qertify as qt
from benchmarks.accuracy import errors
from qertify.data import synthetic
from qertify.supervised import paper_classifier

SEEDS = 32


@pytest.mark.parametrize(
    ("name", "margin"), [("iris", 2), ("wine", 4), ("breast-cancer", 2), ("digits", 2)]
)
def test_defaults_beside_the_better_of_logistic_regression_and_an_svm(name, margin):
    circuit, *rivals = errors(*qt.load_dataset(name))
    assert circuit <= min(rivals) + margin


@pytest.mark.parametrize(
    ("entangler", "rows", "expected"),
    [
        ("none", 16, (0.73, 0.62, 3.7)),
        ("linear", 16, (0.85, 0.63, 11.3)),
        ("full", 16, (0.92, 0.59, 21.2)),
        ("none", 64, (0.69, 0.65, 3.0)),
        ("linear", 64, (0.73, 0.65, 7.8)),
        ("full", 64, (0.72, 0.61, 12.6)),
    ],
)
def test_the_papers_settings_give_the_reference_figures(entangler, rows, expected):
    """Training accuracy, test accuracy and d_eff, against the means of 32 seeds of a separate
    implementation.
    """
    found = []
    for seed in range(SEEDS):
        X, y = synthetic("interaction", rows + 2000, np.random.default_rng([seed, rows]))
        model = paper_classifier(qt.hardware_efficient(4, 2, entangler), seed).fit(
            X[:rows], y[:rows]
        )
        right = model.predict(X) == y
        dimension = qt.analyze(model, X[-40:], entanglement=False).effective_dimension
        found.append((right[:rows].mean(), right[rows:].mean(), dimension))
    error_of_difference = np.std(found, axis=0, ddof=1) * np.sqrt(2 / SEEDS)
    rounding = np.array([0.005, 0.005, 0.05])
    assert (np.abs(np.mean(found, axis=0) - expected) <= 3 * error_of_difference + rounding).all()
