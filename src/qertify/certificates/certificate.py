"""The record of a bound: what it covers, what it promises and what it assumes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import pairwise
from typing import Any

from qertify.base.records import HIDDEN, Result
from qertify.base.rounding import confidence
from qertify.base.text import wrapped
from qertify.certificates.gaussian import Gaussian
from qertify.certificates.measure import Measure
from qertify.engines.shots import Shots
from qertify.models.conditions import EXACT, conditions_text
from qertify.models.predictor import unwrap


@dataclass(frozen=True)
class Subject:
    """What a bound is about.

    ``unit`` names the independent thing that is counted: a row, a group, an episode.
    """

    predictor: str = "the predictor whose losses were given"
    measure: Measure = field(default_factory=Measure)
    unit: str = "unit"
    training_units: int | None = None
    engine: str = EXACT
    randomised: bool = False
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    model: Any = None

    def assuming(self, assumption: str) -> "Subject":
        return replace(self, assumptions=(assumption, *self.assumptions))

    def run_by(self, model: Any, draw: str) -> "Subject":
        """Name what makes the predictions. A ``draw`` is one use of it: a row or an episode."""
        found = unwrap(model)
        engine, noise = found.runs_on(), found.noise_text()
        if engine is None:
            return replace(self, engine="its own predict method")
        named = replace(self, engine=conditions_text(engine, noise))
        if noise is not None:
            named = named.assuming("The noise is exactly that simulated. A real device's differs.")
        if isinstance(engine, Shots):
            return named.assuming(f"Each {draw} is measured with fresh shots.")
        steady = f"The backend's noise is independent between {draw}s, and stays as it was."
        return named if engine.exact else named.assuming(steady)


@dataclass(frozen=True, repr=False)
class Certificate(Result):
    """With probability 1 - delta or more, the expected loss of ``model`` is at most ``risk_bound``.

    Attributes:
        risk_bound: The bound, in the loss's own units. Where higher is better, it is the shortfall
            from the best value.
        return_bound: Where higher is better, the lower bound itself, and otherwise None.
        empirical_risk: What was measured, in the units of ``risk_bound``.
        delta: The chance that the bound fails.
        method: How the units were used.
        inequality: What gives the bound.
        vacuous: Whether the bound is no better than guessing.
        loss: The name of what is bounded.
        loss_range: Its lowest and highest possible value.
        predictor: In words, what the bound covers.
        randomised: Whether that draws fresh weights for each use.
        engine: The simulator, noise, shots or backend that it ran on.
        unit: The independent thing that is counted, such as a row or an episode.
        training_units: How many trained the predictor, if that is known.
        certifying_units: How many were counted.
        assumptions: What must be true for the bound to hold.
        notes: Warnings and remarks.
        parts: Named terms that add up to ``risk_bound``.
        details: The method's own figures, such as the KL.
        estimate: What was measured, where the data rules out any bound, and otherwise None.
            ``risk_bound`` is then the worst possible loss, which promises nothing.
        no_bound_because: The reason for that.
        model: The predictor itself.
        posterior: The law of its weights, for the PAC-Bayes methods.

    Example:
        >>> from qertify.certificates import hold_out
        >>> hold_out([0] * 59).statement
        'With 95% confidence, the mean loss on new units is at most 0.04951.'
    """

    risk_bound: float
    return_bound: float | None
    empirical_risk: float
    delta: float
    method: str
    inequality: str
    vacuous: bool
    loss: str
    loss_range: tuple[float, float]
    predictor: str
    randomised: bool
    engine: str
    unit: str
    training_units: int | None
    certifying_units: int
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    parts: dict[str, float]
    details: dict[str, float]
    estimate: float | None = None
    no_bound_because: str | None = None
    model: Any = field(default=None, compare=False, metadata=HIDDEN)
    posterior: Gaussian | None = field(default=None, compare=False, metadata=HIDDEN)

    @classmethod
    def issue(
        cls,
        subject: Subject,
        steps: Mapping[str, float],
        *,
        delta: float,
        method: str,
        inequality: str,
        units: int,
        details: Mapping[str, float] | None = None,
        posterior: Gaussian | None = None,
    ) -> "Certificate":
        """Write up a bound.

        ``steps`` climb, as losses in [0, 1], from what was measured to the bound. Each is named for
        what it adds.

        :meta private:
        """
        measure = subject.measure
        levels = [min(level, 1.0) for level in steps.values()]
        risks = [measure.risk(level) for level in levels]
        rises = [risk - below for below, risk in pairwise([0.0, *risks])]
        trivial = 1.0 if measure.guessing is None else float(measure.losses(measure.guessing))
        independence = (
            f"The {subject.unit}s are independent draws from one distribution, and new ones come"
            " from it too."
        )
        return cls(
            risk_bound=risks[-1],
            return_bound=measure.value(levels[-1]) if measure.higher_is_better else None,
            empirical_risk=risks[0],
            delta=float(delta),
            method=method,
            inequality=inequality,
            vacuous=levels[-1] >= trivial,
            loss=measure.name,
            loss_range=(min(measure.best, measure.worst), max(measure.best, measure.worst)),
            predictor=subject.predictor,
            randomised=subject.randomised or posterior is not None,
            engine=subject.engine,
            unit=subject.unit,
            training_units=subject.training_units,
            certifying_units=units,
            assumptions=(independence, *subject.assumptions),
            notes=subject.notes,
            parts=dict(zip(steps, rises, strict=True)),
            details=dict(details or {}),
            model=subject.model,
            posterior=posterior,
        )

    @classmethod
    def withheld(
        cls,
        subject: Subject,
        estimate: float,
        *,
        reason: str,
        method: str,
        units: int,
        delta: float,
    ) -> "Certificate":
        """Claim no bound, for ``reason``, and report an ``estimate`` of a loss in its own units.

        :meta private:
        """
        trivial = cls.issue(
            subject, {"no bound": 1.0}, delta=delta, method=method, inequality="none", units=units
        )
        return replace(
            trivial,
            empirical_risk=estimate,
            estimate=estimate,
            no_bound_because=reason,
            assumptions=(),
        )

    @property
    def limit(self) -> str:
        """The bound as text, rounded outwards so that it holds as printed."""
        if self.return_bound is None:
            return _rounded(self.risk_bound, ROUND_CEILING)
        return _rounded(self.return_bound, ROUND_FLOOR)

    @property
    def statement(self) -> str:
        """The promise in one sentence."""
        if self.estimate is not None:
            return (
                f"No bound is claimed, because {self.no_bound_because}. The {self.loss} is"
                f" estimated at {self.estimate:.4g}, and may well be higher on new {self.unit}s."
            )
        side = "most" if self.return_bound is None else "least"
        promise = (
            f"With {confidence(self.delta)} confidence, the {self.loss} on new {self.unit}s is at"
            f" {side} {self.limit}."
        )
        if self.vacuous:
            return f"{promise} This bound is vacuous: it is no better than guessing."
        return promise

    def terms(self) -> list[tuple[str, str]]:
        """The small print, as (label, text)."""
        measured = self.empirical_risk
        if self.return_bound is not None:
            measured = self.loss_range[1] - measured
        is_bound = self.estimate is None
        role = "certified" if is_bound else "tested"
        counts = f"{self.certifying_units:,} {role} it; measured on those: {measured:.4g}."
        if self.training_units is not None:
            counts = f"{self.training_units:,} trained it and {counts}"
        grounds = [
            ("Method", f"{self.method} ({self.inequality}), delta = {self.delta:g}."),
            ("Assumes", " ".join(self.assumptions)),
        ]
        return [
            ("Covers" if is_bound else "Model", f"{self.predictor}; run by {self.engine}."),
            (f"{self.unit.capitalize()}s", counts),
            *(grounds if is_bound else [("Method", f"{self.method}: an estimate, not a bound.")]),
            *(("Note", note) for note in self.notes),
        ]

    def __str__(self) -> str:
        lines = self.terms()
        width = max(len(label) for label, _ in lines) + 4
        paragraphs = (
            wrapped(text, f"  {label}".ljust(width), " " * width) for label, text in lines
        )
        return "\n".join([wrapped(self.statement), *paragraphs])


def _rounded(value: float, rounding: str) -> str:
    return f"{Context(prec=4, rounding=rounding).create_decimal(str(float(value))).normalize():f}"
