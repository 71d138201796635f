"""The record of a table's certificate, and how it is drawn up from folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from qertify.base.arrays import IntArray
from qertify.base.records import HIDDEN
from qertify.base.rounding import UP, confidence, figure
from qertify.base.text import first_few
from qertify.certificates import Certificate
from qertify.certificates.thresholds import units_needed
from qertify.data.names import listed
from qertify.errors import InputError
from qertify.supervised.certifying.calibration import with_coverage
from qertify.supervised.certifying.claims import Claim, Claims
from qertify.supervised.certifying.folds import Fold
from qertify.supervised.certifying.goals import Goals
from qertify.supervised.certifying.sample import Sample

_PART_OF_CLASSES = ("balanced-error", "sensitivity")
_TITLES = {"auc": "AUC", "balanced-error": "Balanced"}


@dataclass(frozen=True)
class Comparison:
    """Bounds on the model's error less that of the best baseline.

    Attributes:
        verdict: "beats", "trails" or "undecided".
        baseline: The one that scored best.
        low: The least that the difference can be.
        high: The most that it can be.
        differences: Each baseline's own ends. The low ones hold together, and each high one by
            itself.
        statement: The same in a sentence.
    """

    verdict: str
    baseline: str
    low: float
    high: float
    differences: dict[str, tuple[float, float]]
    statement: str


@dataclass(frozen=True, repr=False, kw_only=True)
class TableCertificate(Certificate):
    """A certificate with the splits that it chose from, and what else their rows certify.

    It has all that a ``Certificate`` has, such as ``risk_bound`` and ``model``.

    Attributes:
        row_risk: The measured error with every counted row weighing the same, and no cap.
        cross_validated_risk: Its mean over all splits, which is the estimate to report. The
            delivered split's own is optimistic.
        metric: What chose the delivered split, and leads the ``statement``.
        class_bounds: For each label, the most that the error within that class can be. These
            bounds hold together.
        class_counts: For each label, the errors and the rows or groups that were counted.
        class_deltas: The delta of each class bound that takes any.
        positive: The label whose sensitivity was asked for, or None.
        sensitivity: The least share of that class that the model finds, or None.
        specificity: The least share of the other class that it clears, or None.
        precision_bounds: For each label the least precision, if that was asked for.
        target_bounds: A bound for each of several targets, in its own units. These hold together.
        claims: Every statement beside ``risk_bound``. Each holds with probability 1 - delta.
        comparison: The bounds against the best baseline, if there were any.
        time: The column by which the rows were put in order, where that ruled out a bound.
        chosen: The position of the delivered split among ``folds``.
        folds: Every split that was tried, with its rows, its model and its ``share`` of delta.
        training_rows: The positions in the table of the rows that trained the model.
        certifying_rows: The positions of those that were counted.
    """

    row_risk: float
    cross_validated_risk: float
    metric: str
    class_bounds: dict[Any, float]
    class_counts: dict[Any, tuple[float, int]]
    class_deltas: dict[Any, float]
    positive: Any
    sensitivity: float | None
    specificity: float | None
    precision_bounds: dict[Any, float]
    target_bounds: dict[Any, float]
    claims: tuple[Claim, ...]
    comparison: Comparison | None = None
    time: str | None = None
    chosen: int
    folds: tuple[Fold, ...] = field(compare=False)
    training_rows: IntArray = field(compare=False, metadata=HIDDEN)
    certifying_rows: IntArray = field(compare=False, metadata=HIDDEN)

    @property
    def statement(self) -> str:
        """The promise about the metric, that about the mean error, and how they weigh groups."""
        if self.estimate is not None:
            return super().statement
        sentences = [*self._leading(), super().statement]
        if self.unit != "row":
            sentences.append(
                "Groups weigh equally, whatever their size; per row, the measured figure is"
                f" {self.cross_validated_risk:.4g}."
            )
        return " ".join(sentences)

    @property
    def together(self) -> str:
        """Which statements hold together."""
        names = [claim.name for claim in self.claims]
        count = 1 + len([name for name in names if name not in _PART_OF_CLASSES])
        text = f"Each statement holds with {confidence(self.delta)} confidence in all its parts"
        if joined := [name.replace("-", " ") for name in names if name in _PART_OF_CLASSES]:
            text += f", and that on the classes includes the {' and the '.join(joined)}"
        jointly = confidence(min(round(count * self.delta, 15), 1))
        return f"{text}. {'Both' if count == 2 else f'All {count}'} hold together with {jointly}."

    def claim(self, name: str) -> Claim:
        """Look up one of the ``claims``.

        Args:
            name: "classes", "targets", "sensitivity", "balanced-error", "precision", "auc",
                "coverage" or "baselines".

        Returns:
            Its ``statement``, and the ``low`` or ``high`` end of its figure if it has just one.
        """
        found = {claim.name: claim for claim in self.claims}
        if name not in found:
            raise InputError(f"This certificate has no claim {name!r}. It has {list(found)}.")
        return found[name]

    def terms(self) -> list[tuple[str, str]]:
        """The further statements, then the small print, as (label, text)."""
        claims = [(_TITLES.get(one.name, one.name.title()), one.statement) for one in self.claims]
        if claims:
            claims.append(("Together", self.together))
        covers, counts, method, *others = super().terms()
        splits = [] if self.estimate is not None else [*self._choice(), *self._class_shares()]
        return [*claims, covers, counts, method, *splits, *others]

    def _leading(self) -> Iterator[str]:
        sure = f"With {confidence(self.delta)} confidence, "
        for claim in self.claims:
            if claim.name in (self.metric, "sensitivity"):
                yield sure + claim.statement[0].lower() + claim.statement[1:]
            elif (claim.name, self.metric) == ("classes", "per-class") and self.positive is None:
                worst_first = sorted(self.class_bounds.items(), key=lambda item: -item[1])
                each = first_few(worst_first, 4, lambda one: f"{figure(one[1], UP)} for {one[0]!r}")
                yield f"{sure}the error within each class is at most {each}."

    def _choice(self) -> Iterator[tuple[str, str]]:
        """What a referee needs to recompute the bound."""
        fold = self.folds[self.chosen]
        if self.method != "best-split" and fold.share == 1:
            return
        losses = fold.deciding(lambda rows: rows.losses(fold.scorer), fold.delta)
        measured = f"the losses of {len(losses):,} {self.unit}s"
        if fold.scorer.measure.binary:
            measured = f"{int(losses.sum()):,} errors in {len(losses):,} rows"
        text = f"The bound is that for {measured}, at delta"
        if fold.share < 1:
            text += f" / {1 / fold.share:.6g} = {fold.delta:.6g}"
        if fold.thresholds > 1:
            text = f"The threshold is one of {fold.thresholds:,}, which divide delta. {text}"
        if len(self.folds) > 1:
            text = (
                f"The best of {len(self.folds)}, which divide delta. Their mean error is"
                f" {self.cross_validated_risk:.4g}, an estimate; this one's own is optimistic."
                f" {text}"
            )
        yield "Splits", f"{text}."

    def _class_shares(self) -> Iterator[tuple[str, str]]:
        parts = {label: f"{self.delta / one:.6g}" for label, one in self.class_deltas.items()}
        if self.positive is not None:
            own = parts.pop(self.positive)
            ((other, part),) = parts.items()
            text = (
                f"The threshold is the highest at which the bound for {self.positive!r} passes, at"
                f" delta / {own}. The bound for {other!r} is at delta / {part}."
            )
            yield "Shares", text
        elif parts:
            yield "Shares", f"Each class's bound is at delta / {next(iter(parts.values()))}."


def certificate_of(
    folds: Sequence[Fold], sample: Sample, goals: Goals, notes: Sequence[str] = ()
) -> TableCertificate:
    """Deliver the fold that is best by the metric."""
    labels = [] if sample.scorer.power else _labels(sample, folds)
    if not folds[0].is_fresh:
        _check_sets_no_rule(goals, folds[0])
        goals = Goals(goals.metric if goals.metric in ("mae", "mse") else "error")
    each = [Claims(fold, goals, labels, sample.target_names) for fold in folds]
    order = [0] if len(folds) == 1 else sorted(range(len(folds)), key=lambda at: each[at].rank())
    chosen, fold = _first_to_cover(folds, order, goals)
    claims = each[chosen] if fold is folds[chosen] else replace(each[chosen], fold=fold)
    notes = (*fold.bound.notes, *_notes(fold, sample), *_missed_classes(claims), *notes)
    bound = replace(fold.bound, notes=notes)
    if goals.sensitivity is not None:  # a coin with that sensitivity has the rest as specificity
        bound = replace(bound, vacuous=goals.sensitivity + (claims.specificity or 0.0) <= 1)
    return TableCertificate(
        **vars(bound),
        row_risk=fold.row_risk,
        cross_validated_risk=float(np.mean([one.row_risk for one in folds])),
        metric=goals.metric,
        class_bounds=claims.class_bounds,
        class_counts=claims.class_counts,
        class_deltas=claims.class_deltas if fold.is_fresh else {},
        positive=claims.positive,
        sensitivity=goals.sensitivity,
        specificity=claims.specificity,
        precision_bounds=claims.precision_bounds,
        target_bounds=claims.target_bounds,
        claims=tuple(claims.listed()) if fold.is_fresh else (),
        chosen=chosen,
        folds=(*folds[:chosen], fold, *folds[chosen + 1 :]),
        training_rows=fold.training_rows,
        certifying_rows=fold.certifying_rows,
    )


def _labels(sample: Sample, folds: Sequence[Fold]) -> list[Any]:
    labels = dict.fromkeys([*pd.unique(sample.targets).tolist(), *folds[0].classes])
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def _check_sets_no_rule(goals: Goals, fold: Fold) -> None:
    if goals.sets_a_rule:
        raise InputError(
            f"No sensitivity or coverage can be certified, because {fold.bound.no_bound_because}."
            f" {fold.remedy}"
        )


def _first_to_cover(folds: Sequence[Fold], order: list[int], goals: Goals) -> tuple[int, Fold]:
    for at in order:
        if (fold := with_coverage(folds[at], goals)) is not None:
            return at, fold
    first = folds[0]
    needed = units_needed(1 - (goals.coverage or 0), first.split_delta)
    raise InputError(
        f"A coverage of {goals.coverage:g} cannot be certified. It takes {needed:,} held-out"
        f" {first.bound.unit}s, and more if some have a class that no training row has; there are"
        f" {first.bound.certifying_units:,}. Ask for less, add rows, or hold out more with a lower"
        " --train-share (train_share in Python)."
    )


def _notes(fold: Fold, sample: Sample) -> Iterator[str]:
    found, errors, worst = fold.bound, fold.errors, fold.scorer.measure.worst
    if found.estimate is None and (capped := np.count_nonzero(~(errors <= worst))):
        yield (
            f"The cap of {worst:g} was reached on {capped:,} of {len(errors):,} rows. Without it"
            f" their mean is {errors.mean():.4g}, which the bound does not cover."
        )
    guess = fold.scorer.constant_guess(sample.targets)
    if not found.vacuous and found.risk_bound >= guess and fold.thresholds == 1:
        yield (
            f"Always giving the same answer scores {guess:.3g} on this table, so the bound on the"
            " mean error does not show learning."
        )
    if found.estimate is None and not fold.is_fresh and not fold.scorer.power:
        yield "This method bounds only the mean error. The default bounds each class too."


def _missed_classes(claims: Claims) -> Iterator[str]:
    counts = claims.class_counts.items()
    missed = [label for label, (errors, units) in counts if errors > units / 2]
    if missed and claims.goals.metric == "per-class" and claims.goals.sensitivity is None:
        yield (
            f"The model misses most cases of {listed(missed, 4)}. To weigh the classes alike, ask"
            " for the metric balanced-error."
        )
