"""The part of ``benchmarks.coverage`` that tests each statement of the default certificate."""

import functools
import itertools
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import qertify as qt
from benchmarks.timing import print_table
from qertify.certificates import coverage
from qertify.supervised import against_baselines
from qertify.supervised.certifying import schemes

DELTA = 0.05
UNITS = 400
FRESH_UNITS = 40_000
FEATURES = 16
SIGNALS = 3
RANGE = (-4, 4)


class Erratic(BaseEstimator):
    """Its outputs are the first features, each plus a random direction among the others."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def _draw(self, outputs):
        noise = np.random.default_rng(self.random_state).normal(size=(FEATURES - SIGNALS, outputs))
        self.weights_ = np.r_[np.eye(SIGNALS, outputs), noise / np.linalg.norm(noise, axis=0)]
        return self


class ErraticClassifier(ClassifierMixin, Erratic):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.weights_ = self._draw(SIGNALS).weights_[:, self.classes_]
        return self

    def predict_proba(self, X):
        return softmax(self.weights_.T @ X.T, axis=0).T

    def predict(self, X):
        return self.classes_[(X @ self.weights_).argmax(axis=1)]


class ErraticRegressor(RegressorMixin, Erratic):
    def fit(self, X, y):
        return self._draw(np.size(y[0]))

    def predict(self, X):
        return (X @ self.weights_).squeeze()


class Case(NamedTuple):
    shares: tuple[float, ...] | int
    """Of the classes, or the number of regression targets."""
    grouped: bool
    asked: dict[str, Any]
    estimator: Any = None
    """By default, the erratic learner."""
    units: int = UNITS
    oversampled: bool = False
    """Whether each row of the second class is given twice more."""


MORE = {"bounds": ["balanced-error", "precision", "auc"], "coverage": 0.9}
SCREENING = MORE | {"sensitivity": 0.85}
CASES = {
    "even classes": Case((0.5, 0.5), False, MORE),
    "even classes, by AUC": Case((0.5, 0.5), False, {"metric": "auc"}),
    "a class of 5%": Case((0.95, 0.05), False, MORE),
    "a class of 0.3%": Case((0.5, 0.497, 0.003), False, MORE | {"metric": "balanced-error"}),
    "groups, a class of 1%": Case((0.6, 0.39, 0.01), True, MORE | {"metric": "balanced-error"}),
    "sensitivity": Case((0.7, 0.3), False, SCREENING),
    "sensitivity, a class of 5%": Case((0.95, 0.05), False, SCREENING, units=5 * UNITS),
    "sensitivity, copies": Case((0.7, 0.3), False, SCREENING, oversampled=True),
    "sensitivity, groups": Case((0.7, 0.3), True, SCREENING),
    "regression": Case(1, False, {"coverage": 0.9, "target_range": RANGE}),
    "two targets, groups": Case(2, True, {"coverage": 0.9, "target_range": RANGE}),
}
SMALL = {"qubits": 2, "layers": 1, "steps": 40, "learning_rate": 0.15}
CIRCUIT_CASES = {
    "a class of 15%": Case(
        (0.85, 0.15), False, MORE | {"balance": True}, qt.QuantumClassifier(**SMALL)
    ),
    "sensitivity, groups": CASES["sensitivity, groups"]._replace(
        estimator=qt.QuantumClassifier(**SMALL)
    ),
    "two targets": Case(
        2, False, {"coverage": 0.9, "target_range": RANGE}, qt.QuantumRegressor(**SMALL)
    ),
    "the default, 120 rows": Case((0.5, 0.5), False, MORE, qt.QuantumClassifier(), units=120),
}
STATEMENTS = (
    "mean error",
    "classes",
    "targets",
    "sensitivity",
    "balanced-error",
    "precision",
    "auc",
    "coverage",
    "baselines",
)


def table(shares, grouped, units, seed):
    """A group has 1 to 4 rows, which share most of their noise and often their class."""
    rng = np.random.default_rng([units, seed])
    groups = np.arange(units).repeat(rng.integers(1, 5, units) if grouped else 1)
    X = 0.9 * rng.normal(size=(units, FEATURES))[groups]
    X += np.sqrt(1 - 0.9**2) * rng.normal(size=X.shape)
    if isinstance(shares, int):
        return X, X[:, :shares].clip(*RANGE).squeeze(), groups
    y = rng.choice(len(shares), units, p=shares)[groups]
    y = np.where(rng.random(len(y)) < 0.3, rng.choice(len(shares), len(y), p=shares), y)
    X[:, :SIGNALS] = 0.1 * X[:, :SIGNALS] + 1.3 * np.eye(SIGNALS)[y]
    return X, y, groups


class Truth:
    """Means over very many fresh groups, each weighing the same."""

    def __init__(self, shares, grouped):
        self.X, self.y, self.groups = table(shares, grouped, FRESH_UNITS, 0)
        self._everyone = self._weights(np.ones(len(self.y), bool))
        labels = range(0 if isinstance(shares, int) else len(shares))
        self._own = [self._weights(self.y == label) for label in labels]
        self._others = [self._weights(self.y != label) for label in labels]

    def _weights(self, among):
        weights = among / np.bincount(self.groups, among).clip(min=1)[self.groups]
        return weights / (weights.sum() or 1)

    def losses(self, predictions):
        if self._own:
            return predictions != self.y
        errors = np.abs(predictions - self.y).reshape(len(self.y), -1)
        capped = errors.mean(axis=1).clip(max=np.ptp(RANGE))
        return capped if self.y.ndim == 1 else capped / np.ptp(RANGE)

    def mean(self, values):
        return self._everyone @ values

    def class_errors(self, predictions):
        return np.array([weights @ (predictions != self.y) for weights in self._own])

    def precision(self, predictions, label):
        return self._weights(predictions == label) @ (self.y == label)

    def auc(self, scores, label):
        order = np.argsort(scores)
        return self._own[label][order] @ np.cumsum(self._others[label][order])


truth_of = functools.cache(Truth)


def trial(case, seed):
    """For each statement, how far the truth lies on its safe side. Below 0, it is false."""
    X, y, groups = table(case.shares, case.grouped, case.units, seed)
    if case.oversampled:
        rows = np.r_[np.arange(len(y)), np.flatnonzero(y == 1).repeat(2)]
        X, y = X[rows], y[rows]
    learner = ErraticRegressor if isinstance(case.shares, int) else ErraticClassifier
    estimator = learner() if case.estimator is None else case.estimator
    found = qt.certify(
        estimator, X, y, groups=groups if case.grouped else None, random_state=seed, **case.asked
    )
    rows = found.training_rows
    rivals = [learner([seed, at]).fit(X[rows], y[rows]) for at in range(2)]
    found = against_baselines(
        found, {str(one): lambda at, one=one: one.predict(X[at]) for one in rivals}
    )
    truth = truth_of(case.shares, case.grouped)
    predictions = found.model.predict(truth.X)
    margins = {"mean error": found.risk_bound - truth.mean(truth.losses(predictions))}
    margins["baselines"] = _baseline_margin(found, truth, predictions, rivals)
    of_task = _class_margins if found.class_bounds else _value_margins
    return margins | dict(of_task(found, truth, predictions))


def _baseline_margin(found, truth, predictions, rivals):
    def risk(answers):
        if found.metric == "balanced-error":
            return truth.class_errors(answers)[list(found.class_bounds)].mean()
        return truth.mean(truth.losses(answers))

    excess = risk(predictions) - min(risk(one.predict(truth.X)) for one in rivals)
    return min(found.comparison.high - excess, excess - found.comparison.low)


def _class_margins(found, truth, predictions):
    errors, claims = truth.class_errors(predictions), {one.name: one for one in found.claims}
    labels = list(found.class_bounds)
    yield "classes", min(found.class_bounds[one] - errors[one] for one in labels) + 1e-12
    if "sensitivity" in claims:
        yield "sensitivity", 1 - errors[found.positive] - claims["sensitivity"].low
    if "balanced-error" in claims:
        yield "balanced-error", claims["balanced-error"].high - errors[labels].mean()
    if "precision" in claims:
        lows = found.precision_bounds.items()
        yield "precision", min(truth.precision(predictions, label) - low for label, low in lows)
    scores = np.zeros((len(truth.y), SIGNALS))
    scores[:, found.model.classes_] = found.model.predict_proba(truth.X)
    if "auc" in claims:
        each = [truth.auc(scores[:, one], one) for one in (labels if len(labels) > 2 else [1])]
        yield "auc", np.mean(each) - claims["auc"].low
    if "coverage" in claims:
        is_near = 1 - scores[np.arange(len(scores)), truth.y] <= found.model.rule.radii[0]
        yield "coverage", truth.mean(is_near | (predictions == truth.y)) - claims["coverage"].low


def _value_margins(found, truth, predictions):
    low, high = np.moveaxis(found.model.predict_interval(truth.X), -1, 0)
    is_inside = ((low <= truth.y) & (truth.y <= high)).reshape(len(low), -1).all(axis=1)
    yield "coverage", truth.mean(is_inside) - found.claim("coverage").low
    if found.target_bounds:
        errors = truth.mean(np.abs(predictions - truth.y).clip(max=np.ptp(RANGE)))
        yield "targets", min(high - errors[at] for at, high in found.target_bounds.items())


def study(case, repeats, *, union=True):
    """Each statement's ``Coverage``. Without ``union``, every fold spends all of delta."""
    cuts = schemes.cuts

    def unpaid(*arguments):
        return (cut._replace(share=1.0) for cut in cuts(*arguments))

    with mock.patch.object(schemes, "cuts", cuts if union else unpaid):
        trials = [trial(case, seed) for seed in range(repeats)]
    return {name: coverage([(one[name], 0) for one in trials], DELTA) for name in trials[0]}


def line(name, case, repeats, *, union=True):
    found = study(case, repeats, union=union)
    cells = {key: f"{one.violations}{'' if one.holds else ' FAILS'}" for key, one in found.items()}
    return [name, repeats, *(cells.get(key, "") for key in STATEMENTS)]


def main(repeats, circuit_repeats):
    controls = list(CASES.items())[:2]
    lines = itertools.chain(
        (line(name, case, repeats) for name, case in CASES.items()),
        (line(f"circuit: {name}", case, circuit_repeats) for name, case in CIRCUIT_CASES.items()),
        (line(f"control: {name}", case, repeats, union=False) for name, case in controls),
    )
    print_table(["Case", "Tables", *STATEMENTS], lines)
