"""The page for ``select``."""

from qertify.report.findings import assessment_sections
from qertify.report.page import Page, Section, page
from qertify.report.plots.pareto import pareto_front
from qertify.report.sections import (
    analysis_section,
    certificate_headline,
    certificate_section,
    circuit_section,
)
from qertify.studies.selection.records import LEGEND, Selection, score_text
from qertify.studies.selection.table_record import TableSelection
from qertify.supervised.assessing.verdict import headlines, is_warning

_TITLE = "Which ansatz to use"


@page.register
def selection_page(selection: Selection) -> Page:
    chosen, certificate = selection.recommended, selection.certificate
    verdict = selection.verdict
    figures = {
        "Recommended": chosen.name,
        f"Validation {selection.metric}": score_text(chosen.validation_score),
        "Effective dimension": f"{chosen.effective_dimension:.1f}",
    }
    sections = [_candidates(selection), *_of_the_circuit(selection)]
    if certificate is not None:
        verdict += f" {certificate.statement}"
        figures |= certificate_headline(certificate)
        sections.append(certificate_section(certificate))
    return Page(_TITLE, verdict, sections, selection.seed, figures)


@page.register
def table_selection_page(selection: TableSelection) -> Page:
    found = selection.assessment
    figures = list(headlines(found).items())[:3]
    return Page(
        title=_TITLE,
        verdict="\n\n".join(selection.paragraphs()),
        sections=[_candidates(selection), *assessment_sections(found), *_of_the_circuit(selection)],
        seed=selection.seed,
        headlines={"Recommended": selection.recommended.name, **dict(figures)},
        warns=is_warning(found),
    )


def _candidates(selection: Selection) -> Section:
    is_chosen = [candidate is selection.recommended for candidate in selection.by_complexity()]
    return Section(
        title="The candidates",
        text="\n\n".join([LEGEND, selection.procedure, *selection.notes]),
        table=selection.table(),
        figures=[pareto_front(selection)],
        marked_row=is_chosen.index(True),
    )


def _of_the_circuit(selection: Selection) -> list[Section]:
    return [
        circuit_section(selection.recommended.circuit, "The recommended circuit"),
        analysis_section(selection.analysis),
    ]
