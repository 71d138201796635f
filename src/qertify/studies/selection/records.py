"""What ansatz selection returns."""

from dataclasses import dataclass, field
from typing import Any

from qertify.base.records import HIDDEN, Result
from qertify.base.text import text_table, wrapped
from qertify.certificates import Certificate
from qertify.circuits import Circuit
from qertify.complexity import Analysis, Plateau


@dataclass(frozen=True)
class Candidate(Result):
    """One ansatz. Its figures are means over the seeds.

    Attributes:
        name: What the table calls it.
        entangler: Its entangler, or ``None`` for your own circuit and a table's default one.
        layers: Its depth, or ``None`` likewise.
        weights: How many weights it has.
        live_weights: How many of them can change a prediction.
        effective_dimension: The Fisher effective dimension, as in ``analyze``.
        ranking_score: As in ``analyze``. It is not a bound.
        train_score: Its score in training, or ``None`` for a policy whose episodes are all new.
        validation_score: Its score on rows or episodes that it was not trained on.
        standard_error: That of ``validation_score``.
        on_front: Whether it validates better than every candidate of lower effective dimension.
        plateau: The check for a barren plateau.
        circuit: The circuit.
    """

    name: str
    entangler: str | None
    layers: int | None
    weights: int
    live_weights: int
    effective_dimension: float
    ranking_score: float
    train_score: float | None
    validation_score: float
    standard_error: float
    on_front: bool
    plateau: Plateau
    circuit: Circuit = field(metadata=HIDDEN)

    @property
    def validation_text(self) -> str:
        return f"{score_text(self.validation_score)} +/- {score_text(self.standard_error)}"


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The candidates, the one to use and why, and that one trained and certified.

    Attributes:
        recommended: The candidate to use.
        reason: Why, in a sentence.
        candidates: All of them, in the order in which they were given.
        metric: What the scores are, such as accuracy, R^2 or return. Higher is better.
        procedure: How they were trained and validated, in words.
        certificate: For ``model``, from rows or episodes that took no part in the choice. It is
            ``None`` if a policy's returns cannot be bounded, and ``notes`` then says why.
        analysis: What ``analyze`` gives for ``model``.
        seed: The seed of the whole selection.
        model: The fitted estimator or the policy.
        notes: Warnings, such as of a barren plateau.
    """

    recommended: Candidate
    reason: str
    candidates: tuple[Candidate, ...]
    metric: str
    procedure: str
    certificate: Certificate | None
    analysis: Analysis
    seed: int
    model: Any = field(metadata=HIDDEN)
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """Which candidate to use, and why."""
        chosen = self.recommended
        settings = f"entangler={chosen.entangler} and layers={chosen.layers}"
        return f"Use {chosen.name if chosen.entangler is None else settings}. {self.reason}"

    @property
    def front(self) -> tuple[Candidate, ...]:
        """The Pareto front, simplest first."""
        return tuple(candidate for candidate in self.by_complexity() if candidate.on_front)

    def by_complexity(self) -> list[Candidate]:
        """The candidates in rising order of effective dimension."""
        return sorted(self.candidates, key=lambda candidate: candidate.effective_dimension)

    def table(self) -> list[tuple[str, ...]]:
        """A header, then the candidates, simplest first."""
        header = (
            "Candidate",
            "Live weights",
            "d_eff",
            "Training",
            f"Validation {self.metric}",
            "Outcome",
        )
        return [header, *map(self._row, self.by_complexity())]

    def _row(self, candidate: Candidate) -> tuple[str, ...]:
        outcome = "on the front" if candidate.on_front else "dropped"
        if candidate is self.recommended:
            outcome = "recommended"
        return (
            candidate.name,
            f"{candidate.live_weights} of {candidate.weights}",
            f"{candidate.effective_dimension:.1f}",
            "-" if candidate.train_score is None else score_text(candidate.train_score),
            candidate.validation_text,
            outcome + (", barren plateau" if candidate.plateau.is_barren else ""),
        )

    def printed_candidates(self) -> list[str]:
        return [
            text_table(self.table()),
            wrapped(f"{LEGEND} {self.procedure}"),
            *(wrapped(note) for note in self.notes),
        ]

    def __str__(self) -> str:
        parts = [wrapped(self.verdict), *self.printed_candidates()]
        return "\n\n".join(parts if self.certificate is None else [*parts, str(self.certificate)])


LEGEND = (
    "d_eff is the Fisher effective dimension: how freely a circuit can bend to its data. A"
    " candidate is dropped when one with a lower d_eff validates at least as well. +/- is one"
    " standard error."
)


def score_text(score: float) -> str:
    """Three decimals for an accuracy, one for a return in the hundreds."""
    return f"{score:.3f}" if abs(score) < 10 else f"{score:.1f}"
