"""How often the certificates are false

Each cell certifies many fresh tables at delta = 0.05, and counts the statements that turn out to
be false. A bound that spends exactly its delta averages 5 in 100. A cell is marked FAILS if such a
bound would give so many less than once in 1,000 studies. The controls are invalid on purpose, to
show that the study can fail.

The first study tests every statement of the default method, on 400 rows or groups (2,000 for a
sensitivity with a class of 5%). The truth comes from 40,000 fresh ones, and is worked out without
the library. The learner adds a random direction to its weights, so all splits are about as good but
err on different rows, which is the worst case for a union bound. The lines marked "circuit" train
circuits instead. The controls give each split all of delta. The column "classes" includes the
specificity.

The other studies test the bound on the mean error, with circuits. Each table is drawn with
replacement from a finite population, so a deterministic model's true error is exact. A randomised
predictor's has a standard error of 0.011 at most. The rows are moved by 1e-12, or their repeats
would earn the looser bound for copies. After each count come the mean bound and the mean true
error.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.datasets import make_classification

import qertify as qt
from benchmarks import claim_coverage
from benchmarks.timing import print_table
from qertify.certificates import Gaussian, coverage
from qertify.complexity import fisher_matrix
from qertify.data.generators import synthetic
from qertify.supervised import METHODS, paper_classifier
from qertify.supervised.randomised import RandomisedPredictor

DELTA = 0.05
SIZE = 128
REPEATS = 300
SLOW_REPEATS = 100
"""For the studies in which one table takes long."""
POPULATION = 2048
QUICK = {"steps": 60, "learning_rate": 0.15, "batch_size": 64}
NOISE = qt.Noise(0.01, amplitude_damping=0.02, readout=0.03)
SHOTS = 8
"""So few that they cause many of the errors."""
DRAWS = 4
NOISY_METHODS = ("hold-out", "half-split", "single-draw", "pac-bayes")


class Case(NamedTuple):
    """``X`` is (units, rows in a unit, features), and ``y`` is (units, rows in a unit)."""

    estimator: Any
    X: np.ndarray
    y: np.ndarray
    target_range: tuple[float, float] | None = None


def pure_noise():
    X = np.random.default_rng(1).uniform(-1, 1, (POPULATION // 2, 1, 3)).repeat(2, axis=0)
    estimator = qt.QuantumClassifier(qt.hardware_efficient(3, 3, "ring"), preprocess=False, **QUICK)
    return Case(estimator, X, np.arange(POPULATION)[:, None] % 2)


def deep_circuit():
    X, y = synthetic("interaction", POPULATION, 2)
    estimator = paper_classifier(qt.hardware_efficient(4, 8, "ring")).set_params(**QUICK)
    return Case(estimator, X[:, None], y[:, None])


def wide_table():
    X, y = make_classification(
        POPULATION,
        60,
        n_informative=4,
        n_redundant=30,
        n_classes=3,
        n_clusters_per_class=1,
        random_state=3,
    )
    circuit = qt.hardware_efficient(3, 2, "linear", readouts=["Z0", "Z1", "Z2"])
    return Case(qt.QuantumClassifier(circuit, **QUICK), X[:, None], y[:, None])


def grouped_regression():
    """Three rows to a group, which share most of their features and a rare shift of the target."""
    rng = np.random.default_rng(4)
    X = rng.uniform(-1, 1, (POPULATION, 1, 2)) + rng.normal(0, 0.05, (POPULATION, 3, 2))
    y = np.sin(2 * X[..., 0]) + 4 * (rng.random((POPULATION, 1)) < 0.1)
    return Case(qt.QuantumRegressor(qt.reuploading(2, 2), **QUICK), X, y, (-1, 5))


CASES = {
    "pure noise": pure_noise,
    "deep circuit": deep_circuit,
    "wide, PCA": wide_table,
    "grouped regression": grouped_regression,
}


def trial(case, size, method, seed):
    """(bound, true risk) from one fresh table of ``size`` units."""
    rng = np.random.default_rng([size, seed])
    picked = rng.integers(POPULATION, size=size)
    rows_in_a_unit, features = case.X.shape[1:]
    X = case.X[picked].reshape(-1, features)
    certificate = qt.certify(
        case.estimator,
        X + rng.normal(0, 1e-12, X.shape),
        case.y[picked].ravel(),
        groups=np.arange(size).repeat(rows_in_a_unit) if rows_in_a_unit > 1 else None,
        delta=DELTA,
        method=method,
        target_range=case.target_range,
        random_state=seed,
    )
    seeded = {"random_state": POPULATION + seed} if certificate.randomised else {}
    errors = certificate.model.predict(case.X.reshape(-1, features), **seeded) - case.y.ravel()
    if case.target_range is None:
        return certificate.risk_bound, np.mean(errors != 0)
    losses = np.minimum(np.abs(errors), np.ptp(case.target_range))
    return certificate.risk_bound, losses.mean()


@functools.cache
def noisy_case():
    X, y = synthetic("interaction", POPULATION, 5, 2)
    circuit = qt.reuploading(2, 2, "linear", readouts="Z0")
    estimator = qt.QuantumClassifier(circuit, noise=NOISE, shots=SHOTS, backend_steps=0, **QUICK)
    return estimator, X, y


def risk_under_shots(predictor, X, y, rng):
    """The error rate over the population and every count of the shots, with nothing measured.

    A randomised predictor gets ``DRAWS`` draws of its weights for each row.
    """
    estimator = getattr(predictor, "centre", predictor)
    model, inputs = estimator.model_.simulated(), estimator.circuit_inputs(X)
    parameters = np.tile(model.parameters, (len(X), 1))
    if estimator is not predictor:
        inputs, y = inputs.repeat(DRAWS, axis=0), y.repeat(DRAWS)
        parameters = predictor.posterior.sample(len(y), rng)
    values = model.readouts(inputs[:, None], parameters)[:, 0]
    ups = np.arange(SHOTS + 1)
    chances = stats.binom.pmf(ups, SHOTS, (1 + values) / 2)
    scale, bias = parameters[:, -2:-1], parameters[:, -1:]
    predictions = estimator.decode((scale * (2 * ups / SHOTS - 1) + bias)[..., None])
    return float(np.sum(chances * (predictions != y[:, None]), axis=1).mean())


def noisy_trial(size, method, seed, ignoring_shots=False):
    """(bound, true risk) under noise and shots.

    As a control, the bound can come from the same weights measured exactly.
    """
    estimator, X, y = noisy_case()
    rng = np.random.default_rng([size, seed])
    picked = rng.integers(POPULATION, size=size)
    rows = X[picked] + rng.normal(0, 1e-12, X[picked].shape)
    found = qt.certify(estimator, rows, y[picked], delta=DELTA, method=method, random_state=seed)
    risk = risk_under_shots(found.model, X, y, rng)
    if ignoring_shots:
        fresh = found.certifying_rows
        found = qt.certify_fitted(found.model.simulated(), rows[fresh], y[picked][fresh])
    return found.risk_bound, risk


def plug_in_trial(seed, size=2048, gamma=50.0):
    """The paper's promise (training error plus ranking score), and its own Q's true risk."""
    X, y = synthetic("interaction", size + POPULATION, seed)
    fitted = paper_classifier(qt.hardware_efficient(4, 4, "ring"), seed).fit(X[:size], y[:size])
    model, weights = fitted.model_, fitted.model_.circuit.n_weights
    training_error = 1 - fitted.score(X[:size], y[:size])
    promise = training_error + qt.analyze(fitted, X[:size], entanglement=False).ranking_score
    fisher = fisher_matrix(model, X[:size])[:weights, :weights]
    prior = Gaussian.diagonal(model.weights, 1.0)
    factor = prior.fisher_shaped(model.weights, fisher, gamma).factor
    predictor = RandomisedPredictor(fitted, Gaussian(model.parameters, np.pad(factor, (0, 1))))
    return promise, np.mean(predictor.predict(X[size:], random_state=seed) != y[size:])


def study(one_trial, repeats):
    return coverage([one_trial(seed) for seed in range(repeats)], DELTA)


def summary(found):
    return (
        f"{found.violations}{'' if found.holds else ' FAILS'} ({found.mean_bound:.2f} /"
        f" {found.mean_risk:.2f})"
    )


def repeats_of(method):
    return REPEATS if method in ("hold-out", "half-split") else SLOW_REPEATS


def method_lines(size):
    for method in METHODS:
        repeats = repeats_of(method)
        trials = (functools.partial(trial, case(), size, method) for case in CASES.values())
        yield [f"`{method}`", repeats, *(summary(study(one, repeats)) for one in trials)]


def noisy_lines(size):
    for method in NOISY_METHODS:
        found = study(functools.partial(noisy_trial, size, method), repeats_of(method))
        yield [f"`{method}`", found.repeats, summary(found)]
    control = functools.partial(noisy_trial, size, "hold-out", ignoring_shots=True)
    yield ["control: the shots are ignored", SLOW_REPEATS, summary(study(control, SLOW_REPEATS))]


def main():
    print("## Every statement of the default\n")
    claim_coverage.main(REPEATS, SLOW_REPEATS // 2)
    print(f"## Each method, on {SIZE} rows or groups\n")
    print_table(["Method", "Tables", *CASES], method_lines(SIZE))
    print(f"## Under noise and {SHOTS} shots, on 512 rows\n")
    print_table(["Method", "Tables", "False bounds"], noisy_lines(512))
    found = study(plug_in_trial, 10)
    print(
        "## A formula that is no bound\n\n"
        '"Entanglement as a Structural Complexity Axis" evaluates its theorem by adding the'
        " complexity term to the trained point's error. With a ring of 4 layers on 2,048 rows, that"
        f" promised {found.mean_bound:.3f} on average. The true error of its posterior was"
        f" {found.mean_risk:.3f}, and the promise was false in {found.violations} of"
        f" {found.repeats} tables."
    )


if __name__ == "__main__":
    main()
