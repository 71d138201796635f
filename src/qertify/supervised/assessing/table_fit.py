"""``fit_table``: train, certify, analyse and compare, in one call."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from qertify.backends.billing import one_bill
from qertify.complexity import analyze
from qertify.errors import InputError
from qertify.models.predictor import unwrap
from qertify.supervised.assessing.assessment import (
    Assessment,
    assess,
    common_units,
    mean_error,
    seen_outcomes,
)
from qertify.supervised.assessing.baselines import Task
from qertify.supervised.assessing.notes import (
    comparison_notes,
    label_notes,
    table_notes,
    weight_notes,
)
from qertify.supervised.assessing.result import FitResult
from qertify.supervised.certifying.certification import certify
from qertify.supervised.certifying.comparison import COMPARED_ROWS
from qertify.supervised.certifying.folds import Fold
from qertify.supervised.certifying.goals import resolved_metric
from qertify.supervised.certifying.scoring import check_estimator
from qertify.supervised.certifying.trials import DEFAULT_METHOD, HOLD_OUT_METHODS
from qertify.supervised.frames import as_table, take_rows
from qertify.supervised.matching import expecting_unfamiliar_rows
from qertify.supervised.table_estimator import TableEstimator

FISHER_ROWS = 2000
_AFRESH = (
    "This method trains on the rows that it certifies, so the estimates come from models that are"
    " trained afresh on {trained:,} rows and scored on the other {scored:,}."
)


@one_bill
@expecting_unfamiliar_rows()
def fit_table(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    method: str = DEFAULT_METHOD,
    metric: str = "auto",
    balance: bool = True,
    groups: ArrayLike | None = None,
    time: Any = None,
    sample_weight: ArrayLike | None = None,
    target_range: tuple[float, float] | None = None,
    random_state: int = 0,
    source: str = "table",
    **options: Any,
) -> FitResult:
    """Train and certify a model, and compare it with baselines, as ``qertify fit`` does.

    Args:
        estimator: One of qertify's, or a pipeline or search that ends in one.
        X, y, delta, method, groups, time, sample_weight, random_state: As in ``certify``.
        metric, balance: As in ``certify``, but ``balance`` is on, so rare classes are learnt.
            A ``sensitivity`` or a ``sample_weight`` turns it off.
        target_range: As in ``certify``. Without it, a regression bound caps each error at the span
            of the training rows' targets.
        source: The table's name in print.
        **options: The other arguments of ``certify``, such as ``train_share``, ``bounds``,
            ``sensitivity`` and ``coverage``.

    Returns:
        The verdict, the certificate, the model that it covers, the baselines and the analysis.

    Example:
        >>> import qertify as qt
        >>> result = qt.supervised.fit_table(qt.QuantumClassifier(), *qt.load_dataset("iris"))
        >>> result.auc > 0.9, result.confusion.sum(axis=1).tolist()
        (True, [50, 50, 50])
    """
    _check_is_ours(estimator)
    task = Task.of(estimator, X, y, sample_weight)
    is_steered = options.get("sensitivity") is not None or sample_weight is not None
    is_steered = is_steered or method not in HOLD_OUT_METHODS or not balance
    is_uncapped = target_range is None and not task.classifies
    shared: dict[str, Any] = {
        "X": task.table,
        "y": y if len(task.names) > 1 else task.target,
        "metric": metric,
        "groups": groups,
        "time": time,
        "sample_weight": sample_weight,
        "target_range": "training" if is_uncapped else target_range,
        "random_state": random_state,
    }
    certificate = certify(
        estimator, delta=delta, method=method, balance=not is_steered, **shared, **options
    )
    parts = unwrap(certificate.model)
    fitted, training = parts.core, certificate.training_rows
    aim = resolved_metric(estimator, metric, task.target[training], is_steered=is_steered)
    if aim != "balanced-error":  # the others only lead the output, so any row may decide
        aim = resolved_metric(estimator, metric, task.target, is_steered=True)
    inputs = as_table(parts.rows_for_core(task.table))
    notes = [*table_notes(fitted, inputs), *label_notes(fitted, y, task.target)]
    notes += weight_notes(task)
    stand_ins: tuple[Fold, ...] = ()
    if np.isin(certificate.certifying_rows, training).any():
        stand_ins = certify(clone(fitted), method="half-split", **shared).folds
        sizes = len(stand_ins[0].training_rows), len(stand_ins[0].certifying_rows)
        notes.append(_AFRESH.format(trained=sizes[0], scored=sizes[1]))
    found = assess(certificate, task, aim, stand_ins)
    fisher_rows = take_rows(inputs, certificate.certifying_rows[:FISHER_ROWS])
    return FitResult(
        source=source,
        read=getattr(X, "attrs", {}).get("read"),
        target=", ".join(task.names),
        task="classification" if task.classifies else "regression",
        classes=found.classes,
        rows=len(task.table),
        features=task.table.shape[1],
        training_rows=len(training),
        certifying_rows=len(certificate.certifying_rows),
        engine=fitted.engine_name(),
        train_error=_training_error(found, task),
        test_error=found.overall.test_error,
        confusion=getattr(found.figures, "confusion", None),
        auc=getattr(found.figures, "auc", None),
        comparison=found.own,
        baselines=found.baselines,
        certificate=found.certificate,
        analysis=analyze(fitted, fisher_rows, rows=len(training), delta=delta),
        notes=(*notes, *comparison_notes(found, metric)),
        seed=random_state,
        assessment=found,
        estimator=fitted,
    )


def _training_error(found: Assessment, task: Task) -> float:
    """Of the delivered model, on all the rows that trained it."""
    certificate = found.certificate
    training = certificate.training_rows
    if not found.is_refitted and found.folds == 1 and len(training) <= COMPARED_ROWS:
        return found.own.train_error  # a backend is not asked twice
    seen = seen_outcomes(task, certificate.model, training)
    return mean_error([seen], common_units(certificate.folds[certificate.chosen]))


def _check_is_ours(estimator: Any) -> None:
    check_estimator(estimator)
    core = unwrap(estimator).core
    if not isinstance(core, TableEstimator):
        searched = getattr(core, "estimator", None)
        if searched is None or not hasattr(core, "refit"):
            raise InputError(
                "fit_table takes one of qertify's estimators, or a pipeline or search that ends in"
                f" one. For a {type(core).__name__}, use certify."
            )
        _check_is_ours(searched)
