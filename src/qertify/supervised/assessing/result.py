"""The record of a fit job, and how it reads in print."""

from dataclasses import dataclass, field
from typing import Any

from qertify.base.arrays import IntArray
from qertify.base.records import HIDDEN, Result
from qertify.base.text import wrapped
from qertify.complexity import Analysis
from qertify.data.names import listed
from qertify.supervised.assessing.assessment import Assessment, Baseline
from qertify.supervised.assessing.findings import (
    printed_certificate,
    printed_findings,
    printed_verdict,
)
from qertify.supervised.assessing.verdict import error_text, verdict
from qertify.supervised.certifying.table_certificate import TableCertificate
from qertify.supervised.table_estimator import TableEstimator


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Result):
    """What ``fit_table`` found.

    Errors are error rates, or for regression mean absolute errors. Several targets count in units
    of their ranges.

    Attributes:
        source: The table's name.
        read: What was read from the file and what was skipped, if the table came from one.
        target: The name of the column that is predicted.
        task: "classification" or "regression".
        classes: The labels, or nothing for regression.
        rows: How many rows the table has.
        features: How many other columns it has.
        training_rows: How many rows trained the delivered model.
        certifying_rows: How many certified it.
        engine: What makes its predictions.
        train_error: The delivered model's error on the rows that trained it.
        test_error: An estimate from the held-out rows of all splits alike. Where the method holds
            none out, it is that of the same estimator trained afresh on a split.
        confusion: True classes down and answers across, or None for regression. It is the mean over
            the splits, rounded to whole rows.
        auc: An estimate, or None for regression.
        comparison: The circuit's line in the table of baselines.
        baselines: The other lines, from the constant answer to the circuit without entanglers.
        certificate: The bounds.
        analysis: The Fisher figures of the delivered model.
        notes: How the table was read, and how the models were compared.
        seed: The ``random_state``.
        assessment: Every estimate. Its ``figures`` has those of each class or target, and its
            ``learning`` is "certified", "likely", "within chance" or "none".
        estimator: The fitted estimator, without any pipeline, threshold or posterior around it.
    """

    source: str
    read: str | None
    target: str
    task: str
    classes: tuple[Any, ...]
    rows: int
    features: int
    training_rows: int
    certifying_rows: int
    engine: str
    train_error: float
    test_error: float
    confusion: IntArray | None
    auc: float | None
    comparison: Baseline
    baselines: tuple[Baseline, ...]
    certificate: TableCertificate
    analysis: Analysis
    notes: tuple[str, ...]
    seed: int
    assessment: Assessment = field(metadata=HIDDEN)
    estimator: TableEstimator = field(metadata=HIDDEN)

    @property
    def model(self) -> Any:
        """The predictor that the certificate covers: ``estimator``, with what stands around it."""
        return self.certificate.model

    @property
    def verdict(self) -> str:
        """Whether anything was learnt, what is certified, and how the baselines compare."""
        return " ".join(verdict(self.assessment))

    def to_dict(self) -> dict[str, Any]:
        """The fields, with the assessment's and the analysis's figures at the top level too."""
        fields = super().to_dict()
        extras = {"qubits": self.estimator.model_.circuit.qubits, "verdict": self.verdict}
        return {**fields["analysis"], **self.assessment.plain_figures(), **fields, **extras}

    def summary(self) -> str:
        """The table, the circuit and the split, in a few sentences."""
        circuit, targets = self.estimator.model_.circuit, self.assessment.targets
        verb = "certified" if self.certificate.estimate is None else "tested"
        kind = "a number" if len(targets) == 1 else "numbers"
        return (
            f"{self.source}: predicting {listed(targets)}"
            f" ({f'{len(self.classes)} classes' if self.classes else kind}) from {self.features:,}"
            f" columns of {self.rows:,} rows. The circuit has {circuit.qubits} qubits and"
            f" {circuit.n_weights} weights (engine: {self.engine}). {self.training_rows:,} rows"
            f" trained it, and {self.certifying_rows:,} {verb} it. Training error:"
            f" {error_text(self.assessment, self.train_error)}."
        )

    def __str__(self) -> str:
        read = [wrapped(text, "  ", "  ") for text in (self.read, self.summary()) if text]
        notes = [wrapped(note, "  - ", "    ") for note in self.notes]
        sections = [
            printed_verdict(verdict(self.assessment)),
            "\n".join(["The table", *read, *notes]),
            *printed_findings(self.assessment),
            printed_certificate(self.certificate),
            f"Why it generalises, or does not\n{self.analysis}",
        ]
        return "\n\n".join(sections)
