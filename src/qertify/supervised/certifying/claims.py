"""The statements that a fold's rows certify, beside its bound on the mean error.

Each spends the fold's whole share of delta, so it holds whichever fold is then delivered.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.rounding import DOWN, UP, figure
from qertify.certificates.thresholds import ranking_losses
from qertify.models.predictor import unwrap
from qertify.supervised.certifying.folds import Fold, HeldOut
from qertify.supervised.certifying.goals import Goals

FEW_UNITS = 30
"""A class with fewer is said to have too few for a close bound."""

_FOR_COPIES = 1 / 21
"""The part of the specificity's delta that is kept for tables in which copies are found."""


@dataclass(frozen=True)
class Claim:
    """A certified statement, with the ends between which its figure lies, if it has just one."""

    name: str
    statement: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False)
class Claims:
    """What one fold can certify. ``labels`` are all the table's classes."""

    fold: Fold
    goals: Goals
    labels: list[Any]
    target_names: tuple[Any, ...]

    @property
    def known(self) -> list[Any]:
        """The labels that the model can give. They divide delta, as no certifying row sets them."""
        return self.fold.classes or self.labels

    @property
    def positive(self) -> Any:
        """The label whose sensitivity is asked for, or None."""
        if self.goals.sensitivity is None:
            return None
        return self.known[unwrap(self.fold.model).rule.positive]

    @property
    def negative(self) -> Any:
        return self.known[1 - self.known.index(self.positive)]

    @property
    def specificity(self) -> float | None:
        return None if self.positive is None else 1 - self.class_bounds[self.negative]

    @functools.cached_property
    def class_bounds(self) -> dict[Any, float]:
        """A label that the model never gives has the bound 1, which takes none of delta."""
        return {label: self._class_bound(label) for label in self.labels}

    @functools.cached_property
    def class_deltas(self) -> dict[Any, float]:
        deltas = {label: self.fold.split_delta / len(self.known) for label in self.known}
        if self.positive is not None:
            deltas[self.negative] *= self._part_for_specificity()
        return deltas

    @functools.cached_property
    def class_counts(self) -> dict[Any, tuple[float, int]]:
        """The errors and the units behind each bound. A group counts as its share of errors."""
        losses = {
            label: self.fold.deciding(
                functools.partial(_class_losses, label),
                self.class_deltas.get(label, self.fold.delta),
            )
            for label in self.labels
        }
        counts = {label: (float(one.sum()), len(one)) for label, one in losses.items()}
        if not self.fold.scorer.measure.binary:
            return counts
        return {label: (int(errors), units) for label, (errors, units) in counts.items()}

    @property
    def balanced_bound(self) -> float:
        return float(np.mean(list(self.class_bounds.values())))

    @functools.cached_property
    def auc_bound(self) -> float:
        """Of more than two classes, the mean AUC of each against the rest.

        The model's classes decide which are bounded. Any other class counts as 0.
        """
        fold = self.fold
        positions = [1] if len(self.known) == 2 else range(len(self.known))
        delta = fold.split_delta / len(positions)
        each = [1 - fold.upper(functools.partial(self._misranked, at), delta) for at in positions]
        return sum(each) / (1 if len(self.labels) == 2 else len(self.labels))

    @functools.cached_property
    def precision_bounds(self) -> dict[Any, float]:
        if "precision" not in self.goals.bounds:
            return {}

        def wrong(label: Any, rows: HeldOut) -> FloatArray:
            return rows.means(rows.targets != label, rows.answers.predictions == label)

        delta = self.fold.delta / len(self.known)
        return {
            one: 1 - self.fold.upper(functools.partial(wrong, one), delta) for one in self.labels
        }

    @functools.cached_property
    def target_bounds(self) -> dict[Any, float]:
        scorers = self.fold.scorer.of_each

        def losses(at: int, rows: HeldOut) -> FloatArray:
            return rows.means(
                scorers[at].losses(rows.answers.predictions[:, at], rows.targets[:, at])
            )

        return {
            name: scorers[at].measure.risk(
                self.fold.upper(functools.partial(losses, at), self.fold.delta / len(scorers))
            )
            for at, name in enumerate(self.target_names)
        }

    def rank(self) -> tuple[float, float]:
        """The fold with the lowest is delivered. All bounds hold together, so any rule is valid."""
        metric, bound = self.goals.metric, self.fold.risk_bound
        if metric == "auc":
            return -self.auc_bound, bound
        if metric == "balanced-error":
            return self.balanced_bound, bound
        if metric == "per-class":
            rates = [
                errors / units if units and label in self.known else 1.0
                for label, (errors, units) in self.class_counts.items()
            ]
            return bound + float(np.mean(rates)), bound
        return bound, bound

    def listed(self) -> Iterator[Claim]:
        if self.labels:
            yield self._of_classes()
        if self.target_names:
            yield self._of_targets()
        if self.goals.sensitivity is not None:
            yield self._of_sensitivity(self.goals.sensitivity)
        if "balanced-error" in self.goals.bounds:
            high = self.balanced_bound
            text = f"The balanced error (the classes' mean) is at most {figure(high, UP)}."
            yield Claim("balanced-error", text, high=high)
        if "precision" in self.goals.bounds:
            each = (
                f"{figure(low, DOWN)} for {label!r}" for label, low in self.precision_bounds.items()
            )
            yield Claim("precision", f"The precision is at least {', '.join(each)}.")
        if "auc" in self.goals.bounds:
            kind = "AUC" if len(self.labels) == 2 else "mean AUC of each class against the rest"
            yield Claim(
                "auc", f"The {kind} is at least {figure(self.auc_bound, DOWN)}.", self.auc_bound
            )
        if self.goals.coverage is not None:
            yield self._of_coverage(self.goals.coverage)

    def _part_for_specificity(self) -> float:
        """Only the positive rows set the threshold, so independent others are a fresh test of it.

        A group may hold both kinds, and all rows decide which are copies. Then the bound must hold
        at every threshold. The rows also decide whether there are copies, so both cases are paid.
        """
        fold = self.fold
        if fold.bound.unit != "row":
            return 1 / fold.thresholds
        return 1 - _FOR_COPIES if len(fold.readings) == 1 else _FOR_COPIES / fold.thresholds

    def _class_bound(self, label: Any) -> float:
        if label not in self.class_deltas:
            return 1.0
        if self.goals.sensitivity is not None and label == self.positive:
            return round(1 - self.goals.sensitivity, 15)
        return self.fold.upper(functools.partial(_class_losses, label), self.class_deltas[label])

    def _misranked(self, position: int, rows: HeldOut) -> FloatArray:
        """With groups, a random half of them gives a row of the class, and the rest the others."""
        assert rows.answers.scores is not None
        scores, is_own = (
            rows.answers.scores[:, position],
            rows.targets == self.fold.classes[position],
        )
        rng = np.random.default_rng(0)
        order = rng.permutation(len(scores))
        own, others = order[is_own[order]], order[~is_own[order]]
        if not self.fold.scorer.measure.binary:
            places = rng.permutation(int(rows.units.max()) + 1)[rows.units]
            is_first_half = np.unique(places, return_inverse=True)[1] % 2 == 0
            own = _one_of_each(places, own[is_first_half[own]])
            others = _one_of_each(places, others[~is_first_half[others]])
        return ranking_losses(scores[own], scores[others])

    def _of_classes(self) -> Claim:
        unit, each = self.fold.bound.unit, []
        for label, (errors, units) in self.class_counts.items():
            grounds = f"{errors:.6g} wrong of {units:,} {unit}s"
            if label not in self.known:
                grounds = "no training row has it, so it is never predicted"
            elif units < FEW_UNITS:
                grounds += ", too few for a close bound"
            each.append(f"{figure(self.class_bounds[label], UP)} for {label!r} ({grounds})")
        return Claim("classes", f"The error within each class is at most {'; '.join(each)}.")

    def _of_targets(self) -> Claim:
        each = (
            f"For {name!r}, the {scorer.measure.name} is at most {figure(high, UP)}."
            for scorer, (name, high) in zip(
                self.fold.scorer.of_each, self.target_bounds.items(), strict=True
            )
        )
        return Claim("targets", " ".join(each))

    def _of_sensitivity(self, wanted: float) -> Claim:
        threshold = unwrap(self.fold.model).rule.threshold
        text = (
            f"The sensitivity for {self.positive!r} is at least {wanted} and the specificity at"
            f" least {figure(self.specificity or 0.0, DOWN)}, as the model predicts it from a"
            f" probability of {threshold} up."
        )
        if threshold == 0:
            text += " So it predicts nothing else: no other threshold was sure to find so many."
        return Claim("sensitivity", text, low=wanted)

    def _of_coverage(self, wanted: float) -> Claim:
        rule, answers = unwrap(self.fold.model).rule, self.fold.readings[0].answers
        rows = "new rows" if self.fold.bound.unit == "row" else "a new group's rows, on average"
        share = f"at least {wanted} of {rows}"
        if self.labels:
            size = np.mean(list(map(len, rule.sets(answers, np.asarray(self.fold.classes)))))
            text = (
                f"The prediction set holds the true class in {share}. Its mean size was {size:.3g}."
            )
        else:
            radii = ", ".join(figure(radius, UP) for radius in rule.radii)
            truth = "all the true values" if self.target_names else "the true value"
            text = f"The prediction, plus or minus {radii}, holds {truth} in {share}."
        return Claim("coverage", text, low=wanted)


def _class_losses(label: Any, rows: HeldOut) -> FloatArray:
    own = rows.only(rows.of_class(label))
    return own.means(own.answers.predictions != label)


def _one_of_each(units: IntArray, rows: IntArray) -> IntArray:
    """Each unit's first row, in the order of the units."""
    return rows[np.unique(units[rows], return_index=True)[1]]
