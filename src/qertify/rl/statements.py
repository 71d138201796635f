"""What the returns of independent episodes certify: a chance, a CVaR, and who beats whom."""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_delta
from qertify.base.records import HIDDEN, Result
from qertify.base.rounding import DOWN, UP, confidence, figure, percent
from qertify.base.text import wrapped
from qertify.certificates import Certificate, Measure, gaffke_bound
from qertify.certificates.tails import chance_bound, cvar_bound, tail_mean, tolerance_bound
from qertify.errors import InputError
from qertify.rl.ranges import ReturnRange
from qertify.rl.replay import Replay

MEAN_DIFFERENCE, WIN_CHANCE = "mean difference", "chance of winning"
_RANKED = "order statistic"


@dataclass(frozen=True)
class Asked:
    """What is to be certified. It is fixed before any episode is played."""

    delta: float = 0.05
    threshold: float | None = None
    tail: float = 0.1

    def __post_init__(self) -> None:
        check_delta(self.delta)
        if self.threshold is not None and not _is_finite(self.threshold):
            raise InputError(f"threshold must be a finite number, not {self.threshold!r}.")
        if not (_is_finite(self.tail) and 0 < self.tail < 1):
            raise InputError(
                f"tail must lie strictly between 0 and 1, not {self.tail!r}. It is a share of the"
                " episodes: 0.1 is the worst 10%."
            )


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


@dataclass(frozen=True)
class Chance:
    """A new episode earns ``threshold`` or more with a chance of at least ``bound``.

    Attributes:
        threshold: the return to reach.
        source: of the threshold: "given", "reward_threshold", "order statistic" or "above the
            lowest".
        bound: the certified chance.
        measured: the share of the certifying episodes that reached it.
        statement: the certificate as a sentence.
        level: the returns that count, in words.
    """

    threshold: float
    source: str
    bound: float
    measured: float
    statement: str
    level: str = field(metadata=HIDDEN)

    @classmethod
    def of(
        cls,
        returns: FloatArray,
        asked: Asked,
        solved_at: float | None,
        ends: ReturnRange | None = None,
    ) -> "Chance":
        if solved_at is not None and ends is not None and solved_at > ends[1]:
            solved_at = None  # an argument has changed the rewards that it was set for
        threshold = solved_at if asked.threshold is None else asked.threshold
        source = "reward_threshold" if asked.threshold is None else "given"
        if threshold is None:
            threshold, bound = tolerance_bound(returns, asked.tail, asked.delta)
            source, level = _RANKED, f"{figure(threshold, DOWN)} or more"
        else:
            level = f"{threshold:.15g} or more"
        # Every policy reaches the lowest return. This change of statement costs no delta: if that
        # return is likelier than the tail, both fail only when too few episodes earn it, and
        # otherwise this one cannot fail.
        if source == _RANKED and ends is not None and threshold <= ends[0]:
            threshold, source = math.nextafter(ends[0], math.inf), "above the lowest"
            level = f"more than {ends[0]:.15g}"
        hits = int((returns >= threshold).sum())
        if source != _RANKED:
            bound = chance_bound(hits, len(returns), asked.delta)
        meaning = ", the environment's threshold," if source == "reward_threshold" else ""
        statement = (
            f"An episode earns {level}{meaning} with a chance of at least {percent(bound, DOWN)}."
        )
        measured = hits / len(returns)
        return cls(float(threshold), source, bound, measured, statement=statement, level=level)


@dataclass(frozen=True)
class CVaR:
    """The worst ``tail`` of new episodes earn at least ``bound`` on average.

    Attributes:
        tail: a share of the episodes.
        bound: their certified mean return.
        measured: that mean among the certifying episodes.
        vacuous: whether the bound is the lowest possible return.
        statement: the certificate as a sentence.
    """

    tail: float
    bound: float
    measured: float
    vacuous: bool
    statement: str

    @classmethod
    def of(cls, returns: FloatArray, asked: Asked, least: float) -> "CVaR":
        bound = cvar_bound(returns, least, asked.tail, asked.delta)
        is_vacuous = bound <= least
        statement = (
            f"The worst {100 * asked.tail:.12g}% of episodes earn at least {figure(bound, DOWN)} on"
            f" average (CVaR){', as under any policy' if is_vacuous else ''}."
        )
        measured = tail_mean(returns, asked.tail)
        return cls(asked.tail, bound, measured, vacuous=is_vacuous, statement=statement)


@dataclass(frozen=True)
class Comparison:
    """The policy and a rival on the same seeds: ``measure`` lies between ``low`` and ``high``.

    Attributes:
        verdict: "beats", "trails" or "undecided".
        measure: "mean difference", the policy's mean return less the rival's, where returns have a
            known range. Otherwise "chance of winning", in an episode that is no tie.
        low: the measure's lower bound.
        high: its upper bound.
        wins: the episodes in which the policy earned more.
        ties: those in which it earned the same.
        losses: those in which it earned less.
        rival_return: the rival's mean return.
        statement: the certificate as a sentence.
        rival_returns: of each of the rival's episodes.
    """

    verdict: str
    measure: str
    low: float
    high: float
    wins: int
    ties: int
    losses: int
    rival_return: float
    statement: str
    rival_returns: FloatArray = field(compare=False, repr=False, metadata=HIDDEN)

    @classmethod
    def of(
        cls, ours: FloatArray, theirs: FloatArray, name: str, ends: ReturnRange | None, delta: float
    ) -> "Comparison":
        """Half of ``delta`` goes to each end."""
        wins, losses = int((ours > theirs).sum()), int((ours < theirs).sum())
        if ends is None:
            low = chance_bound(wins, wins + losses, delta / 2)
            high = 1 - chance_bound(losses, wins + losses, delta / 2)
            measure, even = WIN_CHANCE, 0.5
            found = f"ties apart, it wins {percent(low, DOWN)} to {percent(high, UP)} of episodes"
        else:
            low = _least_lead(ours, theirs, ends, delta / 2)
            high = -_least_lead(theirs, ours, ends, delta / 2)
            measure, even = MEAN_DIFFERENCE, 0.0
            found = f"its lead in mean return is between {figure(low, DOWN)} and {figure(high, UP)}"
        verdict = "beats" if low > even else "trails" if high < even else "undecided"
        outcome = "is not shown to beat or to trail" if verdict == "undecided" else verdict
        return cls(
            verdict=verdict,
            measure=measure,
            low=low,
            high=high,
            wins=wins,
            ties=len(ours) - wins - losses,
            losses=losses,
            rival_return=float(theirs.mean()),
            statement=f"The policy {outcome} {name}: {found}.",
            rival_returns=theirs,
        )


def _least_lead(ours: FloatArray, theirs: FloatArray, ends: ReturnRange, delta: float) -> float:
    width = ends[1] - ends[0]
    lead = Measure.returns(-width, width)
    return lead.value(gaffke_bound(lead.losses(ours - theirs), delta))


@dataclass(frozen=True, eq=False, repr=False)
class ReturnCertificates(Result):
    """Statements about one policy's returns, each of which holds with probability 1 - ``delta``.

    Attributes:
        environment: its name.
        episodes: how many the statements rest on.
        mean_return: of those episodes: an estimate.
        delta: the most probability with which any one statement fails.
        mean: the bound on the mean return, or None without a range of returns.
        chance: the bound on the chance of reaching a threshold.
        cvar: the bound on the mean of the worst episodes, or None without a range of returns.
        comparisons: with each rival, by name.
        covers: the policy, the environment and the engine that the statements are about.
        assumptions: what they take for granted.
        notes: why a statement is missing.
        seed: the one that was given.
        returns: of each episode.
        replay: plays one more episode for the report.
        joint_delta: the most probability that any of the statements fails.
    """

    environment: str
    episodes: int
    mean_return: float
    delta: float
    mean: Certificate | None
    chance: Chance
    cvar: CVaR | None
    comparisons: dict[str, Comparison]
    covers: str
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    seed: int
    returns: FloatArray = field(metadata=HIDDEN)
    replay: Replay = field(metadata=HIDDEN)
    joint_delta: float = field(init=False)

    def __post_init__(self) -> None:
        together = float(Decimal(repr(float(self.delta))) * len(self.rows()))
        object.__setattr__(self, "joint_delta", min(1.0, together))

    def rows(self) -> list[tuple[str, str, str]]:
        """Each statement, what was measured, and the method."""
        rows = []
        if (mean := self.mean) is not None:
            vacuous = ", which is no better than guessing" if mean.vacuous else ""
            statement = f"The mean return is at least {mean.limit}{vacuous}."
            rows.append((statement, f"{self.mean_return:.4g}", mean.inequality))
        is_ranked = self.chance.source == _RANKED
        method = "tolerance bound from ranks" if is_ranked else "exact binomial bound"
        rows.append((self.chance.statement, percent(self.chance.measured), method))
        if self.cvar is not None:
            rows.append((self.cvar.statement, f"{self.cvar.measured:.4g}", "Berk-Jones band"))
        for one in self.comparisons.values():
            method = "exact sign test" if one.measure == WIN_CHANCE else "Gaffke's bound"
            score = f"{one.wins:,} won, {one.ties:,} tied, {one.losses:,} lost"
            rows.append((one.statement, score, f"{method} on paired seeds"))
        return rows

    @property
    def confidence(self) -> str:
        """How sure each statement is, and how sure all are together."""
        count, each = len(self.rows()), confidence(self.delta)
        if count == 1:
            return f"The statement holds with {each} confidence."
        every = "both" if count == 2 else f"all {count}"
        return (
            f"Each statement holds with {each} confidence, and {every} together with"
            f" {confidence(self.joint_delta)}. For {each} together, divide delta by {count}."
        )

    def terms(self) -> list[tuple[str, str]]:
        """The small print, as (label, text)."""
        return [
            ("Holds", self.confidence),
            ("Covers", self.covers),
            ("Assumes", " ".join(self.assumptions)),
            *(("Note", note) for note in self.notes),
        ]

    def __str__(self) -> str:
        heading = (
            f"Certified on {self.episodes:,} new episodes, whose mean return is"
            f" {self.mean_return:.4g}:"
        )
        statements = (wrapped(row[0], "  - ", "    ") for row in self.rows())
        terms = (wrapped(text, f"  {label}".ljust(11), " " * 11) for label, text in self.terms())
        return "\n".join([heading, *statements, "", *terms])
