"""The few sentences that open what ``fit`` and ``select`` print, and their headline figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qertify.base.rounding import DOWN, NEAREST, UP, confidence, figure, percent
from qertify.base.text import first_few, short_names
from qertify.models.predictor import unwrap
from qertify.supervised.assessing.assessment import Assessment, Baseline
from qertify.supervised.assessing.performance import ClassFigures, ValueFigures
from qertify.supervised.certifying.table_certificate import TableCertificate

NAMED = 3
"""The most classes or targets that a verdict names."""

_BY_CLASS = ("per-class", "balanced-error")
_LOPSIDED = 1.5
"""Classes nearer in size than this ratio gain little from weights."""
_CONSTANT_AUC = 0.6
"""Above this, a model that always gives one answer still ranks its rows to some use."""


def verdict(found: Assessment) -> list[str]:
    """In order: that nothing was learnt, the promise, the estimates, and the comparison."""
    paragraphs = [
        [*_nothing_learnt(found)],
        [_promise(found), *_weighing_of_groups(found)],
        [*_further_promises(found)],
        [_estimates(found), *_missed_classes(found)],
        [*_against_baselines(found)],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def has_learnt(found: Assessment) -> bool:
    return found.learning in ("certified", "likely")


def is_warning(found: Assessment) -> bool:
    """Whether the reader should think twice before using the model."""
    return not has_learnt(found) or found.certificate.vacuous or any(_missed_classes(found))


def headlines(found: Assessment) -> dict[str, str]:
    """Up to four figures by name, led by the metric's."""
    certificate, figures = found.certificate, found.figures
    name, own = measured(found, found.overall)
    if not has_learnt(found):
        constant = measured(found, found.guess)[1]
        return {f"Estimated {name}": own, "Always giving one answer": constant}
    if certificate.positive is not None:
        return {
            **screening_headlines(certificate),
            "Estimated precision": _screening_estimates(found)[2],
            "Estimated AUC": measured(found, found.overall, "auc")[1],
        }
    shown = dict(list(_bounds(found))[:NAMED]) if certificate.estimate is None else {}
    if not certificate.claims and found.metric in _BY_CLASS:  # the mean error must not lead
        shown = {f"Estimated error on {label}": text for label, text in _class_estimates(found)[:2]}
    shown[f"Estimated {name}" + " (no bound)" * (certificate.estimate is not None)] = own
    if isinstance(figures, ValueFigures):
        shown["Estimated R²"] = f"{figures.r2.mean():.2f}"
    elif figures.auc is not None:
        shown["Estimated AUC"] = f"{figures.auc:.3f}"
    if found.compared_by == found.metric:
        shown["Best classical baseline"] = measured(found, found.best_baseline)[1]
    return dict(list(shown.items())[:4])


def screening_headlines(certificate: TableCertificate) -> dict[str, str]:
    sensitivity, specificity = _screening_bounds(certificate)
    return {
        "Certified sensitivity": f"≥ {sensitivity}",
        "Certified specificity": f"≥ {specificity}",
    }


def over_all_targets(found: Assessment) -> str:
    return " over all targets (in units of their ranges)" if len(found.targets) > 1 else ""


def error_text(found: Assessment, error: float, rounding: str = NEAREST) -> str:
    return percent(error, rounding) if found.classes else figure(error, rounding)


def measured(found: Assessment, line: Baseline, metric: str | None = None) -> tuple[str, str]:
    """The name of the figure that the metric compares models by, and that of this line."""
    metric = metric or (found.metric if found.certificate.positive is None else "balanced-error")
    if metric == "auc" and line.auc is not None:
        return "AUC", f"{line.auc:.3f}"
    names = {
        "balanced-error": "balanced error",
        "mae": "mean absolute error",
        "mse": "root mean squared error",
    }
    name = names.get(metric, "error rate") + over_all_targets(found)
    return name, error_text(found, line.shortfall(metric))


def quoted(labels: tuple[Any, ...]) -> list[str]:
    """Labels as they stand in a sentence."""
    return [f"'{name}'" for name in short_names(labels, 32)]


def _nothing_learnt(found: Assessment) -> Iterator[str]:
    if has_learnt(found):
        return
    answer = "the median"
    if found.classes:
        answer = quoted(found.classes)[found.classes.index(found.constant)]
    name, own = measured(found, found.overall)
    constant = measured(found, found.guess)[1]
    lead = "Nothing was learnt"
    if found.learning == "within chance":
        lead += " that chance does not explain"
    yield (
        f"{lead}: the circuit is no better than always answering {answer} ({name} {own}, against"
        f" {constant})."
    )
    sizes = found.class_sizes or (0,)
    would_change = max(sizes) > _LOPSIDED * min(sizes) and found.metric in ("error", "per-class")
    would_change = would_change and found.certificate.positive is None
    if would_change and (found.overall.auc or 0) > _CONSTANT_AUC:
        yield "Its scores may still rank the rows, which --metric balanced-error would put to use."


def _promise(found: Assessment) -> str:
    certificate = found.certificate
    new = f"new {certificate.unit}s"
    if certificate.estimate is not None:
        return (
            f"No bound is claimed, because {certificate.no_bound_because}. Every figure is an"
            f" estimate, and the error may well be higher on {new}."
        )
    sure = f"With {confidence(certificate.delta)} confidence,"
    if certificate.positive is not None:
        return f"{sure} {_screening_promise(found)}"
    if certificate.metric in _BY_CLASS:
        each = _listed(_class_bounds(found), rest="no more")
        return f"{sure} the error on {new} is at most {each}."
    if certificate.metric == "auc":
        return f"{sure} the AUC on {new} is at least {_least_auc(found)}."
    loss = certificate.loss.partition(" (")[0].partition(" over ")[0]
    if certificate.target_bounds:
        limits = f"{_listed(_target_bounds(found))}, with capped errors"
    elif found.classes:
        limits = percent(certificate.risk_bound, UP)
    else:
        cap = figure(certificate.loss_range[1], DOWN)
        limits = f"{figure(certificate.risk_bound, UP)}, with each error capped at {cap}"
    text = f"{sure} the {loss} on {new} is at most {limits}{_if_vacuous(certificate)}."
    if found.metric in _BY_CLASS:
        return f"The classes are uneven, and this method bounds none of them by itself. {text}"
    return text


def _screening_promise(found: Assessment) -> str:
    certificate = found.certificate
    label = quoted(found.classes)[found.classes.index(certificate.positive)]
    sensitivity, specificity = _screening_bounds(certificate)
    return (
        f"the sensitivity for {label} on new {certificate.unit}s is at least {sensitivity} and the"
        f" specificity at least {specificity}{_if_vacuous(certificate)}. The model answers {label}"
        f" from a probability of {unwrap(certificate.model).rule.threshold} up."
    )


def _if_vacuous(certificate: TableCertificate) -> str:
    return ", which is no better than guessing" if certificate.vacuous else ""


def _screening_bounds(certificate: TableCertificate) -> list[str]:
    return [percent(one or 0.0, DOWN) for one in (certificate.sensitivity, certificate.specificity)]


def _screening_estimates(found: Assessment) -> list[str]:
    """The sensitivity, the specificity and the precision."""
    assert isinstance(found.figures, ClassFigures)
    errors, positive = found.figures.class_errors, found.classes.index(found.certificate.positive)
    (negative,) = (
        found.classes.index(label)
        for label in found.certificate.class_deltas
        if label != found.certificate.positive
    )
    shares = 1 - errors[positive], 1 - errors[negative], found.figures.class_precisions[positive]
    return list(map(percent, shares))


def _weighing_of_groups(found: Assessment) -> Iterator[str]:
    if found.certificate.unit != "row" and found.certificate.estimate is None:
        yield "Every bound weighs groups equally, whatever their size."


def _further_promises(found: Assessment) -> Iterator[str]:
    certificate, classes = found.certificate, found.classes
    claims = {claim.name for claim in certificate.claims}
    parts = []
    is_screening = certificate.positive is not None
    if "coverage" in claims:
        kind = "prediction sets" if classes else "intervals"
        coverage = percent(certificate.claim("coverage").low or 0.0, DOWN)
        parts.append(f"its {kind} hold the truth at least {coverage} of the time")
    if "balanced-error" in claims:
        parts.append(f"the balanced error (the classes' mean) is at most {_most_balanced(found)}")
    if is_screening or certificate.metric in (*_BY_CLASS, "auc"):
        parts.append(f"the overall error is at most {percent(certificate.risk_bound, UP)}")
    if "auc" in claims and (is_screening or certificate.metric != "auc"):
        parts.append(f"the AUC is at least {_least_auc(found)}")
    if least := certificate.precision_bounds:
        limits = [percent(least[label], DOWN) for label in classes]
        each = list(zip(quoted(classes), limits, strict=True))
        parts.append(f"the precision is at least {_listed(each)}")
    if parts:
        yield f"Also certified, each with the same confidence: {'; '.join(parts)}."


def _estimates(found: Assessment) -> str:
    figures = found.figures
    if isinstance(figures, ValueFigures):
        errors = list(map(figure, figures.mean_absolute_errors))
        named = list(zip(quoted(found.targets), errors, strict=True))
        each = errors[0] if len(errors) == 1 else _listed(named)
        text = f"a mean absolute error of {each}, and an R^2 of {figures.r2.mean():.2f}"
    else:
        overall = percent(found.overall.test_error)
        text = f"an error rate of {overall}"
        if found.certificate.positive is not None:
            rates = _screening_estimates(found)
            text = "a sensitivity of {}, a specificity of {}, a precision of {}".format(*rates)
        elif found.metric in _BY_CLASS and len(found.classes) <= NAMED:
            text = f"an error of {_listed(_class_estimates(found))}, or {overall} in all"
        if figures.auc is not None:
            text += f", and an AUC of {figures.auc:.3f}"
    source = f"Estimated over {found.folds} splits" if found.folds > 1 else "On the held-out rows"
    return f"{source}, {'a separately trained copy' if found.is_refitted else 'it'} has {text}."


def _missed_classes(found: Assessment) -> Iterator[str]:
    if not isinstance(found.figures, ClassFigures) or not has_learnt(found):
        return
    if found.certificate.positive is not None:  # the verdict opens with both classes' figures
        return
    missed = np.flatnonzero(found.figures.class_errors > 0.5)
    if len(missed):
        names = first_few([quoted(found.classes)[at] for at in missed], NAMED)
        yield f"It misses most rows of {names}."
        if not found.is_weighted and found.metric == "per-class":
            yield "To weigh all classes alike, use --metric balanced-error."


def _against_baselines(found: Assessment) -> Iterator[str]:
    best, comparison = found.best_baseline, found.certificate.comparison
    name, theirs = measured(found, best, found.compared_by)
    if best is found.baselines[0]:
        yield "No classical baseline does better than always giving one answer."
    else:
        yield (
            f"The best classical baseline is the {best.name.replace(', all features', '')}: {name}"
            f" {theirs}, against the circuit's {measured(found, found.own, found.compared_by)[1]}."
        )
    by = ", in capped errors"
    if found.classes:
        by = ", in error rate" if found.metric == "auc" else ""
    yield {
        None: "No bound compares them.",
        "beats": f"The circuit is certified to beat every classical baseline{by}. None is tuned.",
        "trails": f"The circuit is certified to trail the best baseline{by}.",
        "undecided": f"These rows do not show that the circuit beats or trails the best one{by}.",
    }[None if comparison is None else comparison.verdict]
    if found.learning == "likely" and found.certificate.claims:
        yield "It seems to beat always giving one answer, but these rows do not certify that."


def _bounds(found: Assessment) -> Iterator[tuple[str, str]]:
    """The certified headline figures."""
    certificate = found.certificate
    if certificate.metric == "auc":
        yield "Certified AUC", f"≥ {_least_auc(found)}"
    elif certificate.metric in _BY_CLASS or certificate.target_bounds:
        each = _class_bounds(found) if found.classes else _target_bounds(found)
        error = "error" if found.classes else f"capped {certificate.metric.upper()}"
        for label, limit in each[: 2 if len(each) == 2 else 1]:
            yield f"Certified {error} on {label}", f"≤ {limit}"
        if certificate.metric == "balanced-error":
            yield "Certified balanced error", f"≤ {_most_balanced(found)}"
        elif len(found.classes) > 2:
            yield "Certified overall error", f"≤ {percent(certificate.risk_bound, UP)}"
    else:
        limit = error_text(found, certificate.risk_bound, UP)
        capped = "" if found.classes else "capped "
        yield f"Certified {capped}{certificate.loss.partition(' (')[0]}", f"≤ {limit}"


def _least_auc(found: Assessment) -> str:
    return figure(found.certificate.claim("auc").low or 0.0, DOWN)


def _most_balanced(found: Assessment) -> str:
    return percent(found.certificate.claim("balanced-error").high or 1.0, UP)


def _class_bounds(found: Assessment) -> list[tuple[str, str]]:
    bounds = [found.certificate.class_bounds[label] for label in found.classes]
    return _worst_first(found, bounds, UP)


def _class_estimates(found: Assessment) -> list[tuple[str, str]]:
    assert isinstance(found.figures, ClassFigures)
    return _worst_first(found, found.figures.class_errors, NEAREST)


def _worst_first(found: Assessment, errors: Any, rounding: str) -> list[tuple[str, str]]:
    """Or the rarer first, of two."""
    names = quoted(found.classes)
    order = np.argsort(found.class_sizes if len(names) == 2 else np.negative(errors), kind="stable")
    return [(names[at], percent(errors[at], rounding)) for at in order if not np.isnan(errors[at])]


def _target_bounds(found: Assessment) -> list[tuple[str, str]]:
    limits = (figure(bound, UP) for bound in found.certificate.target_bounds.values())
    return list(zip(quoted(found.targets), limits, strict=True))


def _listed(figures: list[tuple[str, str]], rest: str = "as listed below") -> str:
    """As in "3% for 'a' and 2% for 'b'"."""
    parts = [f"{text} for {name}" for name, text in figures[:NAMED]]
    if len(figures) > NAMED:
        parts.append(f"{rest} for the other {len(figures) - NAMED}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
