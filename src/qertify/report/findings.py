"""The sections that say how good a table's model is, on the pages of ``fit`` and ``select``."""

from matplotlib.figure import Figure

from qertify.base.rounding import figure, percent
from qertify.report.page import Section
from qertify.report.plots.bars import comparison
from qertify.report.plots.classes import calibration_plot, confusion_plot, roc_plot
from qertify.report.plots.values import predicted_against_true
from qertify.report.sections import certificate_section
from qertify.supervised.assessing import findings
from qertify.supervised.assessing.assessment import Assessment
from qertify.supervised.assessing.findings import Finding
from qertify.supervised.assessing.performance import ClassFigures, ValueFigures
from qertify.supervised.assessing.verdict import measured

_DRAWN_CLASSES = 30
_DRAWN_TARGETS = 8
_NAME_LENGTH = 120
_SIGNS = {"<= ": "≤ ", ">= ": "≥ ", "+/- ": "± ", "R^2": "R²"}


def assessment_sections(found: Assessment) -> list[Section]:
    """The figures by class or target, the baselines, and the certificate."""
    figures, certificate = found.figures, found.certificate
    if isinstance(figures, ValueFigures):
        sections = [_predictions(found, figures)]
    else:
        sections = _of_classes(found, figures)
    terms = findings.small_print(certificate)
    return [*sections, _baselines(found), certificate_section(certificate, terms=terms)]


def _of_classes(found: Assessment, figures: ClassFigures) -> list[Section]:
    sections = [_section(findings.by_class(found, figures, _NAME_LENGTH))]
    if len(found.classes) > _DRAWN_CLASSES:
        sections.append(Section(*findings.commonest_mistakes(found, figures)))
    else:
        text = f"Darker is a larger share of the true class. {findings.counted_rows(found)}"
        sections.append(
            Section("Confusion", text, figures=[confusion_plot(figures, found.classes)])
        )
    for finding in findings.ranking(found, figures):
        assert figures.calibration is not None
        text = (
            f"{finding.text}\n\nAn ROC curve is better the further it lies above the dashed line,"
            " and a calibration curve the nearer it lies to it. Larger dots hold more rows."
        )
        if len(found.classes) == 2:
            text += " The dot on the ROC curve marks the model's threshold."
        plots = [roc_plot(figures, found.classes), calibration_plot(figures.calibration)]
        sections.append(Section(finding.title, text, figures=plots))
    return sections


def _predictions(found: Assessment, figures: ValueFigures) -> Section:
    radii = findings.interval_radii(found)
    plots = [
        predicted_against_true(figures, name, target=at, radius=radii[at] if radii else None)
        for at, name in enumerate(found.targets[:_DRAWN_TARGETS])
    ]
    finding = findings.by_target(found, figures, _NAME_LENGTH)
    text = f"Each dot is a row, predicted by a model that did not train on it. {finding.text}"
    return _section(finding._replace(text=text), plots)


def _baselines(found: Assessment) -> Section:
    lines = (found.own, *found.baselines)
    name = measured(found, found.own, found.compared_by)[0]
    if name == "AUC":
        values = {line.name: line.auc or 0.0 for line in lines}
    else:
        values = {line.name: line.shortfall(found.compared_by) for line in lines}
    bars = comparison(
        values,
        f"{name} on held-out rows ({'higher' if name == 'AUC' else 'lower'} is better)",
        highlight=found.own.name,
        spec=percent if found.classes and name != "AUC" else figure,
    )
    return _section(findings.baselines(found), [bars], marked_row=0)


def _section(
    finding: Finding, figures: list[Figure] | None = None, marked_row: int | None = None
) -> Section:
    """With the signs that a terminal may lack. The first column is the user's own text."""
    table = [[name, *map(_with_signs, cells)] for name, *cells in finding.table]
    return Section(
        finding.title, _with_signs(finding.text), table, figures or (), marked_row=marked_row
    )


def _with_signs(cell: str) -> str:
    for plain, sign in _SIGNS.items():
        cell = cell.replace(plain, sign)
    return cell
