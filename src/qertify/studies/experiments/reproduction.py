"""``Reproduction``: our figures beside the paper's, and a verdict on each claim."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qertify.base.records import HIDDEN, Result
from qertify.base.text import text_table, wrapped
from qertify.studies.experiments.claims import HOLDS, VERDICTS
from qertify.studies.experiments.experiment import OTHER_ENCODING, Experiment
from qertify.studies.results import Failure, SweepResult
from qertify.studies.statistics import Estimate
from qertify.studies.typesetting import mean_text

METHOD = (
    "Brackets are 95% intervals. A claim holds if all its intervals meet its rule, fails if one"
    " lies wholly outside it, and is otherwise not decided. A fitted claim rests on runs that a"
    " setting was chosen to match."
)
QUICK_NOTE = (
    "This was a quick run at a tiny size. Its figures and verdicts say nothing about the paper."
)


@dataclass(frozen=True)
class Figure(Result):
    """One quantity, as the paper prints it and as we find it.

    Attributes:
        quantity: Its name.
        paper: The paper's value, if it prints one.
        ours: Our value.
        low: The lower end of our 95% interval.
        high: Its upper end.
        standard_error: That of our value.
        excludes_paper: Whether the paper's value lies outside our interval.
    """

    quantity: str
    paper: float | None
    ours: float
    low: float
    high: float
    standard_error: float
    excludes_paper: bool

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.ours, self.low, self.high, self.standard_error)

    def __str__(self) -> str:
        paper = "" if self.paper is None else f"; paper {self.paper:g}"
        outside = ", outside our interval" if self.excludes_paper else ""
        return f"{self.quantity}: {self.estimate}{paper}{outside}"


@dataclass(frozen=True)
class Part(Figure):
    """One quantity of a claim, such as one step of an order, judged by the claim's rule."""

    verdict: str
    """``"holds"``, ``"fails"`` or ``"not decided"``."""


@dataclass(frozen=True)
class Claim(Part):
    """A claim, judged.

    Its own figure is that of the first part with its verdict, and it ``excludes_paper`` if any
    part does. Failed cells, or one seed, give no intervals and so decide nothing.

    Attributes:
        claim: The claim in words.
        rule: What its intervals must do for it to hold.
        parts: Each quantity that it rests on, with a verdict of its own.
        verdict: ``"holds"``, ``"fails"`` or ``"not decided"``.
        holds: The same as ``True``, ``False`` or ``None``.
        is_ours: Whether it is our own hypothesis, and no paper's claim.
        is_fitted: Whether it rests only on runs that a setting was chosen to match.
        other_verdict: The verdict under the encoding RY(x), if that was run.
    """

    claim: str
    rule: str
    parts: tuple[Part, ...]
    holds: bool | None
    is_ours: bool
    is_fitted: bool
    other_verdict: str | None

    @property
    def whose(self) -> str:
        return ("ours" if self.is_ours else "the paper's") + ", fitted" * self.is_fitted

    @property
    def outcome(self) -> str:
        is_lenient = self.verdict == HOLDS and self.excludes_paper
        return self.verdict + ", but our interval excludes the paper's figure" * is_lenient

    def __str__(self) -> str:
        lines = [f"{self.claim} ({self.whose}): {self.outcome}.", f"  Rule: {self.rule}."]
        return "\n".join([*lines, *_part_lines(self)])


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """One experiment, run and judged.

    Attributes:
        name: The experiment's name.
        title: What it is meant to show.
        citation: The paper.
        source: The table or figure there.
        is_ours: Whether it is in neither paper, so that its claims are our own guesses.
        seed: The seed that chose the set of seeds.
        seeds: How many repeats there were.
        quick: Whether it ran at a tiny size.
        settings: The settings of every cell.
        assumed: What the paper leaves out, and was chosen here.
        axes: The settings that vary in ``rows``.
        rows: Each row's axes, our mean and ``_se`` of each metric, and the ``paper``'s figures.
        statistics: Figures that no claim rests on.
        claims: Each claim with its verdict.
        failures: The cells that could not run.
        cells: The settings, seed and metrics of every other cell.
        other_encoding: The same experiment under RY(x), if it bears on the choice of an ansatz.
        sweep: The ``SweepResult`` behind it.
        experiment: Its declaration, whose ``study()`` can be varied.
    """

    name: str
    title: str
    citation: str
    source: str
    is_ours: bool
    seed: int
    seeds: int
    quick: bool
    settings: Mapping[str, Any]
    assumed: str
    axes: tuple[str, ...]
    rows: tuple[dict[str, Any], ...]
    statistics: tuple[Figure, ...]
    claims: tuple[Claim, ...]
    failures: tuple[Failure, ...]
    cells: tuple[dict[str, Any], ...]
    other_encoding: "Reproduction | None"
    sweep: SweepResult = field(metadata=HIDDEN)
    experiment: Experiment = field(metadata=HIDDEN)

    def summary(self) -> str:
        if self.sweep.failures:
            return (
                f"No claim was judged, because {len(self.failures)} cells failed. The first:"
                f" {self.failures[0]}"
            )
        notes = [_tally(self.claims)]
        if self.failures:
            notes.append(f"Cells failed under {OTHER_ENCODING}. The first: {self.failures[0]}")
        return " ".join(notes + [QUICK_NOTE] * self.quick)

    def origin(self) -> str:
        if self.is_ours:
            return "Our own experiment, in neither paper"
        return f"{self.source[0].upper()}{self.source[1:]} of {self.citation}"

    def legend(self) -> str:
        theirs = "" if self.is_ours else ", and (the paper's figure)"
        return f"Our mean over {self.seeds} seeds ± one standard error{theirs}"

    def text_rows(self) -> list[list[object]]:
        """The table under its header, with each metric as ours ± standard error (the paper's)."""
        shown = self.experiment.shown
        body = [
            [*(row[axis] for axis in self.axes), *(_beside(row, name) for name in shown)]
            for row in self.rows
        ]
        return [[*self.axes, *shown], *body]

    def __str__(self) -> str:
        other = self.other_encoding
        lines = [f"{self.name}: {self.title}", self.origin(), "", f"{self.legend()}:"]
        lines += [text_table(self.text_rows()), *(f"  {one}" for one in self.statistics)]
        if other is not None:
            lines += ["", f"The same under {OTHER_ENCODING}:", text_table(other.text_rows())]
            lines += [f"  {one}" for one in other.statistics]
        lines += ["", wrapped(METHOD)]
        for index, claim in enumerate(self.claims):
            lines += ["", str(claim)]
            if other is not None:
                lines += [f"  Under {OTHER_ENCODING}: {claim.other_verdict}."]
                lines += _part_lines(other.claims[index])
        lead = "Settings" if self.is_ours else "Left out by the paper, and chosen here"
        assumed = [wrapped(f"{lead}: {self.assumed}")] if self.assumed else []
        return "\n".join([*lines, "", *assumed, wrapped(self.summary())])


@dataclass(frozen=True, repr=False)
class Reproductions(Result):
    """Every experiment.

    As data, its ``rows`` and ``claims`` are all of the papers', each naming its experiment.
    Our own are only under ``experiments``.

    Attributes:
        experiments: A ``Reproduction`` for each.
    """

    experiments: tuple[Reproduction, ...]

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(failure for one in self.experiments for failure in one.failures)

    def to_dict(self) -> dict[str, Any]:
        each = [one.to_dict() for one in self.experiments]
        joined = {
            key: [
                {"experiment": one["name"], **item}
                for one in each
                for item in one[key]
                if not (one["is_ours"] or item.get("is_ours"))
            ]
            for key in ("rows", "claims")
        }
        return {**joined, "summary": self.summary(), "experiments": each}

    def summary(self) -> str:
        """A paragraph for each paper's claims, and one for our own."""
        claims: dict[str, list[Claim]] = {}
        for one in self.experiments:
            for claim in one.claims:
                claims.setdefault("" if claim.is_ours else f"{one.citation}. ", []).append(claim)
        notes = [lead + _tally(found) for lead, found in claims.items()]
        if self.failures:
            notes.append(f"{len(self.failures)} cells failed. The first: {self.failures[0]}")
        return "\n\n".join(notes + [QUICK_NOTE] * self.experiments[0].quick)

    def text_rows(self) -> list[list[object]]:
        rows: list[list[object]] = [["experiment", "claims", "hold", "fail", "not decided"]]
        for one in self.experiments:
            for is_ours, claims in _by_owner(one.claims):
                counts = _counts([claim.verdict for claim in claims])
                rows.append([one.name, "ours" if is_ours else "the paper's", *counts])
        return rows

    def __str__(self) -> str:
        summary = "\n\n".join(map(wrapped, self.summary().split("\n\n")))
        counts = f"{text_table(self.text_rows())}\n\n{summary}"
        return "\n\n\n".join([*map(str, self.experiments), counts])


def _part_lines(claim: Claim) -> list[str]:
    return [f"    {part.verdict:11}  {part}" for part in claim.parts]


def _by_owner(claims: Sequence[Claim]) -> Iterator[tuple[bool, list[Claim]]]:
    for is_ours in (False, True):
        if found := [claim for claim in claims if claim.is_ours == is_ours]:
            yield is_ours, found


def _counts(verdicts: Sequence[str]) -> list[int]:
    return [verdicts.count(verdict) for verdict in VERDICTS]


def _spelt_out(verdicts: Sequence[str]) -> str:
    holds, fails, undecided = _counts(verdicts)
    return f"of {len(verdicts)}, {holds} held, {fails} failed, {undecided} not decided"


def _tally(claims: Sequence[Claim]) -> str:
    sentences = []
    for is_ours, found in _by_owner(claims):
        kind = "Hypotheses of our own" if is_ours else "The paper's claims"
        sentences.append(f"{kind}: {_spelt_out([claim.verdict for claim in found])}.")
        sentences += _cautions([claim for claim in found if claim.holds])
    return " ".join(sentences)


def _cautions(held: Sequence[Claim]) -> Iterator[str]:
    """What weakens the claims that hold."""
    if fitted := sum(claim.is_fitted for claim in held):
        yield f"A setting was fitted for {fitted} of those that held."
    if excluded := sum(claim.excludes_paper for claim in held):
        yield f"Our interval excludes the paper's figure in {excluded} of those that held."
    if again := [claim.other_verdict for claim in held if claim.other_verdict]:
        yield f"Those that held and were run again under {OTHER_ENCODING}: {_spelt_out(again)}."


def _beside(row: Mapping[str, Any], name: str) -> str:
    ours = "-" if math.isnan(row[name]) else mean_text(row[name], row[f"{name}_se"])
    return f"{ours} ({row['paper'][name]:g})" if name in row["paper"] else ours
