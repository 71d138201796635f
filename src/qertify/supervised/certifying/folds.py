"""A model, its answers on the rows that were held out from it, and its bound."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.records import Result
from qertify.certificates import Certificate, gaffke_bound
from qertify.errors import InputError
from qertify.supervised.certifying.sample import Sample, unit_means
from qertify.supervised.certifying.scoring import Scorer
from qertify.supervised.certifying.splitting import Splitter
from qertify.supervised.certifying.time_order import Clock, losses_drift
from qertify.supervised.rules import Answers, answers_of

_STRETCHES = 5
_ROWS_PER_STRETCH = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A model's answers on rows whose units are independent of it and of each other."""

    rows: IntArray
    units: IntArray
    targets: NDArray[Any]
    answers: Answers

    @functools.cached_property
    def _by_label(self) -> dict[Any, Any]:
        return pd.Series(self.rows).groupby(self.targets, sort=False).indices

    def of_class(self, label: Any) -> IntArray:
        """The positions among these rows of those with that label."""
        return np.asarray(self._by_label.get(label, ()), dtype=np.int64)

    def means(self, losses: NDArray[Any], among: Any = slice(None)) -> FloatArray:
        """Each unit's mean loss on its rows ``among`` these. A unit with none is left out."""
        return unit_means(losses[among], self.units[among])

    def errors(self, scorer: Scorer) -> FloatArray:
        return scorer.errors(self.answers.predictions, self.targets)

    def losses(self, scorer: Scorer) -> FloatArray:
        """Of each unit, in [0, 1]."""
        return self.means(scorer.capped(self.errors(scorer)))

    def only(self, at: IntArray) -> "HeldOut":
        predictions, scores = self.answers
        answers = Answers(predictions[at], None if scores is None else scores[at])
        return HeldOut(self.rows[at], self.units[at], self.targets[at], answers)


def held_out(
    model: Any, sample: Sample, readings: Sequence[IntArray], **options: Any
) -> tuple[HeldOut, ...]:
    """The model's answers on each set of rows, from one run."""
    rows = np.flatnonzero(np.bincount(np.concatenate(readings)))
    answers = answers_of(model, sample.features_of(rows), **options)
    targets = sample.targets[rows]
    if answers.predictions.shape != targets.shape:
        raise InputError(
            f"The model's predictions have the shape {answers.predictions.shape}, and those rows"
            f" of y have {targets.shape}."
        )
    together = HeldOut(rows, sample.units[rows], targets, answers)
    places = np.zeros(len(sample.targets), np.int64)
    places[rows] = np.arange(len(rows))
    return tuple(together.only(places[reading]) for reading in readings)


def drifting_clock(table: Splitter, tests: Sequence[tuple[HeldOut, Scorer]]) -> Clock | None:
    """The dates in which held-out losses come in runs, if any do.

    Each row has its mean loss over the folds, as a test for each fold would raise false alarms.
    """
    if not table.clocks:
        return None
    rows = np.concatenate([held.rows for held, _ in tests])
    losses = np.concatenate([scorer.capped(held.errors(scorer)) for held, scorer in tests])
    tested, at = np.unique(rows, return_inverse=True)
    means = np.bincount(at, losses) / np.bincount(at)
    return next(
        (one for one in table.clocks if losses_drift(one, means, tested, table.units)), None
    )


@dataclass(frozen=True, eq=False, repr=False)
class Fold(Result):
    """One of the splits that a certificate chose from.

    Its ``model``, ``risk_bound`` and ``row_risk`` are as a certificate's. ``predictions`` and,
    where they were at hand, ``scores`` are the model's answers on the ``certifying_rows``.

    Attributes:
        training_rows: The positions of the rows that trained its model.
        share: Its share of delta.
    """

    bound: Certificate
    training_rows: IntArray
    readings: tuple[HeldOut, ...]
    """Where rows repeat there are two, and a bound is the larger of theirs."""
    scorer: Scorer
    share: float = 1.0
    thresholds: int = 1
    """Among how many thresholds the split's own share was divided, to give ``share``."""
    is_fresh: bool = True
    """Whether the counted rows are a fair test by themselves, so that they bound other things."""
    remedy: str = ""
    """Where no bound is claimed, how to get one."""

    @property
    def model(self) -> Any:
        return self.bound.model

    @property
    def risk_bound(self) -> float:
        return self.bound.risk_bound

    @property
    def delta(self) -> float:
        return self.share * self.bound.delta

    @property
    def split_delta(self) -> float:
        """Its delta for a statement that no threshold affects."""
        return self.delta * self.thresholds

    @property
    def certifying_rows(self) -> IntArray:
        return self.readings[0].rows

    @property
    def predictions(self) -> NDArray[Any]:
        return self.readings[0].answers.predictions

    @property
    def scores(self) -> FloatArray | None:
        return self.readings[0].answers.scores

    @functools.cached_property
    def errors(self) -> FloatArray:
        """Of each certifying row, with no cap."""
        return self.readings[0].errors(self.scorer)

    @property
    def row_risk(self) -> float:
        return float(self.errors.mean())

    @property
    def classes(self) -> list[Any]:
        """The labels that its model can give."""
        labels: list[Any] = np.asarray(getattr(self.model, "classes_", ())).tolist()
        return labels

    def upper(self, losses_of: Callable[[HeldOut], FloatArray], delta: float) -> float:
        """A bound on the mean of a loss in [0, 1] that is given for each unit."""
        if not self.is_fresh:
            return 1.0
        return max(_upper(losses_of(rows), delta) for rows in self.readings)

    def deciding(self, losses_of: Callable[[HeldOut], FloatArray], delta: float) -> FloatArray:
        """The losses of the reading that gives ``upper`` its figure."""
        each = [losses_of(rows) for rows in self.readings]
        return each[0] if len(each) == 1 else max(each, key=lambda losses: _upper(losses, delta))

    def with_bound(self, **changes: Any) -> "Fold":
        return replace(self, bound=replace(self.bound, **changes))

    def to_dict(self) -> dict[str, Any]:
        names = "training_units", "certifying_units", "empirical_risk", "risk_bound"
        return {"share": self.share} | {name: getattr(self.bound, name) for name in names}

    def __str__(self) -> str:
        return f"Fold({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"


def _upper(losses: FloatArray, delta: float) -> float:
    return gaffke_bound(losses, delta) if len(losses) else 1.0


def unbounded_fold(
    model: Any,
    sample: Sample,
    tested: HeldOut,
    training: IntArray,
    *,
    reason: str,
    remedy: str,
    method: str,
    delta: float,
) -> Fold:
    """Claim no bound, for ``reason``, and estimate the error per row with no cap."""
    subject = sample.subject(model, len(training))
    uncapped = replace(subject.measure, name=subject.measure.name.partition(" (")[0])
    estimate = Certificate.withheld(
        replace(subject, measure=uncapped, unit="row", notes=(*subject.notes, remedy)),
        float(tested.errors(sample.scorer).mean()),
        reason=reason,
        method=method,
        units=len(tested.rows),
        delta=delta,
    )
    return Fold(estimate, training, (tested,), sample.scorer, is_fresh=False, remedy=remedy)


def fold_in_time(
    model: Any, sample: Sample, later: HeldOut, training: IntArray, *, time: str, delta: float
) -> Fold:
    """An estimate from the ``later`` rows, which are in order of time."""
    fold = unbounded_fold(
        model,
        sample,
        later,
        training,
        reason=f"the rows are a series in time ({time!r})",
        remedy=f"Rows near each other in {time!r} cannot count as independent, and later ones may"
        " differ from all seen so far. If each row is really a separate draw, leave that column out"
        " to get a bound.",
        method="forward split" if len(training) else "rows in time",
        delta=delta,
    )
    if len(later.rows) < _STRETCHES * _ROWS_PER_STRETCH:
        return fold
    each = ", ".join(f"{part.mean():.3g}" for part in np.array_split(fold.errors, _STRETCHES))
    note = f"Over {_STRETCHES} successive stretches of those rows it was {each}."
    return fold.with_bound(notes=(*fold.bound.notes, note))


def under_all_readings(bounds: Sequence[Certificate]) -> Certificate:
    """The only bound, or the larger of two, which holds if either does and so costs no delta."""
    if len(bounds) == 1:
        return bounds[0]
    of_originals, as_drawn = bounds
    note = (
        "More rows repeat than chance explains, so each original is counted once, and none that"
        " trained the model. Were the repeats chance after all, the bound would hold too."
    )
    found = replace(of_originals, notes=(*of_originals.notes, note))
    rise = as_drawn.risk_bound - of_originals.risk_bound
    if rise <= 0:
        return found
    measured = (
        f"Counting the repeats gives the larger bound: {as_drawn.empirical_risk:.6g} measured on"
        f" {as_drawn.certifying_units:,} {as_drawn.unit}s."
    )
    return replace(
        found,
        risk_bound=as_drawn.risk_bound,
        vacuous=as_drawn.vacuous,
        parts=found.parts | {"counting the repeats": rise},
        notes=(*found.notes, measured),
    )
