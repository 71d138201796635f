"""Whether a certified model beats the best of some baselines, or trails it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.rounding import DOWN, UP, figure
from qertify.supervised.certifying.claims import Claim
from qertify.supervised.certifying.folds import Fold, HeldOut
from qertify.supervised.certifying.table_certificate import Comparison, TableCertificate

COMPARED_ROWS = 5000
"""The most rows that a baseline is asked to predict, as a support vector machine is slow."""

PredictRows = Callable[[IntArray], NDArray[Any]]


def against_baselines(
    certificate: TableCertificate, baselines: Mapping[str, PredictRows]
) -> TableCertificate:
    """Add bounds on the model's error less that of the best baseline, from their paired losses.

    Half of the fold's delta goes to each end. The upper end need only hold for the truly best
    baseline, while the lower is divided among them all.

    Args:
        certificate: Returned unchanged if its rows bound nothing but the mean error.
        baselines: By name, functions from row positions to predictions. Each must be trained on
            none but the certificate's ``training_rows``.

    Returns:
        The certificate with a ``comparison``, and one more of its ``claims``.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> certificate = qt.certify(qt.QuantumClassifier(), X, y)
        >>> guess = {"one class": lambda rows: ["setosa"] * len(rows)}
        >>> qt.supervised.against_baselines(certificate, guess).comparison.verdict
        'beats'
    """
    fold = certificate.folds[certificate.chosen]
    if not fold.is_fresh or not baselines:
        return certificate
    is_balanced = certificate.metric == "balanced-error"
    labels = list(certificate.class_deltas) if is_balanced else [None]
    fold = _thinned(fold, labels)
    pairs = {name: _Pair.of(fold, predict, labels) for name, predict in baselines.items()}
    scale = fold.scorer.measure.worst
    if is_balanced:  # every model misses all of a class that no training row has
        scale = len(labels) / len(certificate.class_bounds)
    half = fold.delta / 2
    differences = {
        name: (-scale * pair.most(-1, half / len(pairs)), scale * pair.most(1, half))
        for name, pair in pairs.items()
    }
    low, high = np.max(list(differences.values()), axis=0).tolist()
    best = max(pairs, key=lambda name: pairs[name].measured())
    verdict = "beats" if high < 0 else "trails" if low > 0 else "undecided"
    outcome = {
        "beats": "It beats every baseline",
        "trails": "It trails the best baseline",
        "undecided": "It is not shown to beat or to trail the best baseline",
    }[verdict]
    measure = "balanced error" if is_balanced else certificate.loss
    statement = (
        f"{outcome}: its {measure} less the best one's lies between {figure(low, DOWN)} and"
        f" {figure(high, UP)}. The best on these rows was: {best}."
    )
    others = (claim for claim in certificate.claims if claim.name != "baselines")
    return replace(
        certificate,
        comparison=Comparison(
            verdict, best, low=low, high=high, differences=differences, statement=statement
        ),
        claims=(*others, Claim("baselines", statement, low=low, high=high)),
    )


def beats_every_constant(certificate: TableCertificate) -> bool:
    """Whether a classifier's error rate is certified to be lower than that of any one answer.

    The bound need only hold for the truly best answer, so the answers do not divide delta.
    """
    fold = _thinned(certificate.folds[certificate.chosen], [None])
    guesses = (functools.partial(_always, label) for label in certificate.class_bounds)
    return all(_Pair.of(fold, guess, [None]).most(1, fold.delta) < 0 for guess in guesses)


def _always(label: Any, rows: IntArray) -> NDArray[Any]:
    return np.full(len(rows), label)


class _Pair:
    """For each reading, the model's loss less a baseline's on every row."""

    def __init__(self, fold: Fold, excess: dict[HeldOut, FloatArray], labels: list[Any]) -> None:
        self._fold, self._excess, self._labels = fold, excess, labels

    @classmethod
    def of(cls, fold: Fold, predict: PredictRows, labels: list[Any]) -> "_Pair":
        excess = {}
        for rows in fold.readings:
            theirs = np.reshape(predict(rows.rows), rows.targets.shape)
            own = fold.scorer.losses(rows.answers.predictions, rows.targets)
            excess[rows] = own - fold.scorer.losses(theirs, rows.targets)
        return cls(fold, excess, labels)

    def most(self, sign: int, delta: float) -> float:
        """An upper bound on ``sign`` times the mean excess, averaged over the classes."""
        each = (functools.partial(self._losses, sign, label) for label in self._labels)
        bounds = [self._fold.upper(losses, delta / len(self._labels)) for losses in each]
        return 2 * float(np.mean(bounds)) - 1

    def measured(self) -> float:
        each = (self._losses(1, label, self._fold.readings[0]) for label in self._labels)
        return float(sum(losses.mean() for losses in each if len(losses)))

    def _losses(self, sign: int, label: Any, rows: HeldOut) -> FloatArray:
        among = slice(None) if label is None else rows.of_class(label)
        return rows.means((1 + sign * self._excess[rows]) / 2, among)


def _thinned(fold: Fold, labels: list[Any]) -> Fold:
    """Few enough rows for a baseline, with the same mean loss within each of ``labels``.

    Each class is thinned by itself, or a group would count for more the fuller of it that it is.
    """
    most = max(1, COMPARED_ROWS // len(labels))

    def thinned(rows: HeldOut) -> HeldOut:
        everyone = np.arange(len(rows.rows))
        classes = (everyone if label is None else rows.of_class(label) for label in labels)
        return rows.only(np.concatenate([at[_few_of(rows.units[at], most)] for at in classes]))

    return replace(fold, readings=tuple(map(thinned, fold.readings)))


def _few_of(units: IntArray, most: int) -> IntArray:
    """The positions of random units' rows, and of large groups only random ones."""
    rng = np.random.default_rng(0)
    codes, distinct = pd.factorize(units)
    places = rng.permutation(len(distinct))[codes]
    kept = rng.permutation(np.flatnonzero(places < most))
    turns = pd.Series(kept).groupby(codes[kept]).cumcount().to_numpy()
    return kept[turns < max(1, most // max(1, len(distinct)))]
