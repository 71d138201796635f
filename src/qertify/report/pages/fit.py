"""The page for ``fit``."""

from pathlib import PurePath

from qertify.base.text import first_few, short_names
from qertify.report.findings import assessment_sections
from qertify.report.page import Page, Section, page
from qertify.report.sections import analysis_section, model_sections
from qertify.supervised.assessing.result import FitResult
from qertify.supervised.assessing.verdict import headlines, is_warning, verdict


@page.register
def fit_page(result: FitResult) -> Page:
    found = result.assessment
    about_the_table = filter(None, [result.read, result.summary(), *result.notes])
    sections = [
        *assessment_sections(found),
        Section("The table", "\n\n".join(about_the_table)),
        *model_sections(result.estimator),
        analysis_section(result.analysis),
    ]
    source = PurePath(result.source).name if result.read else result.source
    return Page(
        title=f"Predicting {first_few(short_names(found.targets, 60), 3)} in {source}",
        verdict="\n\n".join(verdict(found)),
        sections=sections,
        seed=result.seed,
        headlines=headlines(found),
        warns=is_warning(found),
    )
