"""What ``select`` returns for a table: the choice, and how good the chosen model is."""

from dataclasses import dataclass, field
from typing import Any

from qertify.base.records import HIDDEN
from qertify.studies.selection.records import Selection
from qertify.supervised.assessing.assessment import Assessment
from qertify.supervised.assessing.findings import (
    printed_certificate,
    printed_findings,
    printed_verdict,
)
from qertify.supervised.assessing.verdict import has_learnt, verdict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableSelection(Selection):
    """A selection whose ``assessment`` has the figures by class and the baselines."""

    assessment: Assessment = field(metadata=HIDDEN)

    def paragraphs(self) -> list[str]:
        """The recommendation and the model's verdict. That nothing was learnt comes before all."""
        paragraphs = verdict(self.assessment)
        paragraphs.insert(0 if has_learnt(self.assessment) else 1, self.verdict)
        return paragraphs

    def to_dict(self) -> dict[str, Any]:
        """The fields, with the assessment's figures at the top level too."""
        verdict = {"verdict": " ".join(self.paragraphs())}
        return {**self.assessment.plain_figures(), **super().to_dict(), **verdict}

    def __str__(self) -> str:
        sections = [
            printed_verdict(self.paragraphs()),
            *self.printed_candidates(),
            *printed_findings(self.assessment),
            printed_certificate(self.assessment.certificate),
        ]
        return "\n\n".join(sections)
