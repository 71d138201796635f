"""The tables that follow the verdict, in print and in the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qertify.base.rounding import DOWN, UP, confidence, figure, percent
from qertify.base.text import short_names, text_table, wrapped
from qertify.certificates import Certificate
from qertify.models.predictor import unwrap
from qertify.supervised.assessing.assessment import Assessment
from qertify.supervised.assessing.performance import ClassFigures, ValueFigures
from qertify.supervised.assessing.verdict import error_text, over_all_targets, quoted
from qertify.supervised.certifying.calibration import rarer
from qertify.supervised.certifying.claims import FEW_UNITS

_PRINTED_CLASSES = 8
"""With more, the confusion matrix is too wide for a terminal."""

_COMMONEST = 10


class Finding(NamedTuple):
    """The table's first row is its header."""

    title: str
    text: str
    table: Sequence[Sequence[str]] = ()

    def __str__(self) -> str:
        lines = [self.title, wrapped(self.text, "  ", "  ")]
        return "\n".join([*lines, text_table(self.table, "    ")] if self.table else lines)


def printed_verdict(paragraphs: Sequence[str]) -> str:
    return "\n".join(["Verdict", *(wrapped(text, "  - ", "    ") for text in paragraphs)])


def small_print(certificate: Certificate) -> list[tuple[str, str]]:
    """The certificate's terms, without those that its statement or a table has given."""
    given = "Classes", "Precision", "Sensitivity"
    return [term for term in certificate.terms() if term[0] not in given]


def printed_certificate(certificate: Certificate) -> str:
    terms = (
        wrapped(text, f"    {label}".ljust(17), " " * 17)
        for label, text in small_print(certificate)
    )
    title = "The certificate" if certificate.estimate is None else "The estimate"
    return "\n".join([title, wrapped(certificate.statement, "  ", "  "), *terms])


def printed_findings(found: Assessment) -> list[str]:
    figures = found.figures
    if isinstance(figures, ValueFigures):
        parts = [by_target(found, figures)]
    else:
        parts = [by_class(found, figures), confusion(found, figures), *ranking(found, figures)]
    return [str(part) for part in (*parts, baselines(found))]


def by_class(found: Assessment, figures: ClassFigures, name_length: int = 24) -> Finding:
    certificate, unit = found.certificate, found.certificate.unit
    columns = {
        "Class": short_names(found.classes, name_length),
        "Rows": [f"{size:,}" for size in found.class_sizes],
        "Error": list(map(percent, figures.class_errors)),
        "Precision": list(map(percent, figures.class_precisions)),
    }
    text = (
        "Error is the share of a class that is missed, and precision the share of an answer that is"
        f" right. Both are {_estimates(found)}."
    )
    if certificate.claims:
        counts = [certificate.class_counts[label] for label in found.classes]
        bounds = [certificate.class_bounds[label] for label in found.classes]
        columns["Certified error"] = [f"<= {percent(bound, UP)}" for bound in bounds]
        columns["Counted"] = [f"{round(errors, 2):,g} of {units:,}" for errors, units in counts]
        text += (
            f" The bounds are for the delivered model, from the errors counted on its certifying"
            f" {unit}s, and all hold together with {confidence(certificate.delta)} confidence."
        )
        are_few = [units < FEW_UNITS for _, units in counts]
        if any(are_few):
            which = "Every class has" if all(are_few) else "Some classes have"
            text += f" {which} fewer than {FEW_UNITS} such {unit}s, too few for a close bound."
    elif certificate.estimate is None:
        text += " This method bounds only the mean error; the default bounds each class too."
    if least := certificate.precision_bounds:
        texts = [f">= {percent(least[label], DOWN)}" for label in found.classes]
        columns["Certified precision"] = texts
    return Finding("By class", text, _table(columns))


def confusion(found: Assessment, figures: ClassFigures) -> Finding:
    """The matrix, or of many classes its largest mistakes."""
    counts = figures.confusion
    if len(counts) > _PRINTED_CLASSES:
        return commonest_mistakes(found, figures)
    names = short_names(found.classes, max(9, min(24, 90 // (len(counts) + 1) - 2)))
    rows = [[name, *map("{:,}".format, row)] for name, row in zip(names, counts, strict=True)]
    text = f"True classes down, and answers across. {counted_rows(found)}"
    return Finding("Confusion", text, [["", *names], *rows])


def commonest_mistakes(found: Assessment, figures: ClassFigures) -> Finding:
    counts, names = figures.confusion, short_names(found.classes, 32)
    mistakes = counts - np.diag(counts.diagonal())
    largest = np.argsort(-mistakes, axis=None, kind="stable")[:_COMMONEST]
    rows = [
        [names[true], names[answer], f"{count:,}", percent(count / counts[true].sum())]
        for true, answer in zip(*np.unravel_index(largest, counts.shape), strict=True)
        if (count := mistakes[true, answer])
    ]
    text = f"The commonest mistakes. {counted_rows(found)}"
    return Finding("Confusion", text, [["True class", "Taken for", "Rows", "Of the class"], *rows])


def counted_rows(found: Assessment) -> str:
    if found.folds == 1:
        return "These are the held-out rows."
    return "Counts are means over the splits, rounded."


def ranking(found: Assessment, figures: ClassFigures) -> list[Finding]:
    """Nothing, where the held-out rows hold only one class."""
    if figures.auc is None or figures.calibration is None:
        return []
    kind, stated = "mean AUC of each class against the rest", "its answer"
    if len(found.classes) == 2:
        kind, stated = "AUC", quoted(found.classes)[rarer(found.class_sizes)]
    text = (
        f"The {kind} is {figures.auc:.3f}, where 0.5 is guessing. The probability that it states"
        f" for {stated} is on average {100 * figures.calibration.error:.1f} points from how often"
        f" that comes true (the expected calibration error). Both are {_estimates(found)}."
    )
    if found.is_weighted:
        text += " Class weights tilt the probabilities on purpose, so do not read them as risks."
    return [Finding("ROC and calibration", text)]


def by_target(found: Assessment, figures: ValueFigures, name_length: int = 24) -> Finding:
    certificate = found.certificate
    columns = {
        "Target": short_names(found.targets, name_length),
        "Mean absolute error": list(map(figure, figures.mean_absolute_errors)),
        "RMSE": list(map(figure, figures.root_mean_squared_errors)),
        "R^2": [f"{r2:.3f}" for r2 in figures.r2],
    }
    text = f"R^2 is 0 for always answering the mean. The errors and R^2 are {_estimates(found)}."
    if certificate.estimate is None:
        bounds = list(certificate.target_bounds.values()) or [certificate.risk_bound]
        title = f"Certified capped {certificate.metric.upper()}"
        columns[title] = [f"<= {figure(bound, UP)}" for bound in bounds]
    if radii := interval_radii(found):
        columns["Interval"] = [f"+/- {figure(radius, UP)}" for radius in radii]
    return Finding("Predictions", text, _table(columns))


def interval_radii(found: Assessment) -> tuple[float, ...]:
    rule = unwrap(found.certificate.model).rule
    return () if rule is None else tuple(rule.radii)


def baselines(found: Assessment) -> Finding:
    lines = (found.own, *found.baselines)
    columns = {
        "": [line.name for line in lines],
        "Training": [error_text(found, line.train_error) for line in lines],
        "Held-out": [error_text(found, line.test_error) for line in lines],
    }
    if found.classes:
        columns["Balanced"] = [percent(line.shortfall("balanced-error")) for line in lines]
        columns["AUC"] = ["-" if line.auc is None else f"{line.auc:.3f}" for line in lines]
    else:
        columns["RMSE"] = [figure(line.shortfall("mse")) for line in lines]
    error = "error rate" if found.classes else "mean absolute error"
    text = (
        f"The {error}{over_all_targets(found)} of each model, trained and"
        f" scored on the same rows{' with the same class weights' * found.is_weighted}."
        f" The figures are {_estimates(found)}, and no baseline is tuned."
    )
    if found.certificate.positive is not None:
        text += " Only the circuit's threshold is moved, at a cost in errors, so compare the AUCs."
    return Finding("Baselines", text, _table(columns))


def _table(columns: dict[str, list[str]]) -> list[Sequence[str]]:
    return [list(columns), *zip(*columns.values(), strict=True)]


def _estimates(found: Assessment) -> str:
    if found.folds == 1:
        return "estimates from the held-out rows"
    return f"estimates from all {found.folds} splits alike"
