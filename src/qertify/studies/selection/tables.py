"""``select``: which ansatz to use on a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from qertify.backends.billing import one_bill
from qertify.base.checks import check_delta, check_whole, given
from qertify.circuits import ENTANGLERS
from qertify.complexity import analyze
from qertify.data import is_regression
from qertify.errors import InputError
from qertify.studies.selection.comparison import (
    Circuits,
    Comparison,
    Entry,
    check_seeds,
    compare,
    list_entries,
)
from qertify.studies.selection.table_record import TableSelection
from qertify.studies.selection.table_trials import FISHER_ROWS, FOLDS, Search, draw_folds
from qertify.supervised import QuantumClassifier, QuantumEstimator, QuantumRegressor, certify
from qertify.supervised.assessing.assessment import Assessment, assess
from qertify.supervised.assessing.baselines import Task
from qertify.supervised.assessing.notes import comparison_notes, weight_notes
from qertify.supervised.assessing.row_scores import ACCURACY, OF_METRIC, R2
from qertify.supervised.certifying.goals import Goals, metric_name, resolved_metric, steered
from qertify.supervised.certifying.scoring import scorer_for
from qertify.supervised.certifying.splitting import (
    split_table,
)
from qertify.supervised.frames import take_rows
from qertify.supervised.matching import expecting_unfamiliar_rows
from qertify.supervised.seeds import generator
from qertify.supervised.targets import flat_target

_LAYERS = (1, 2, 3)
_PROCEDURE = (
    "Each candidate was trained from each seed ({seeds} in all) on three quarters of {rows:,} rows,"
    " and validated on the last quarter. The recommended one was then trained on all {rows:,}. The"
    " other {others:,} rows only certify it."
)
_PROCEDURE_IN_TIME = (
    "Each candidate was trained from each seed ({seeds} in all) on the earlier of {rows:,} rows,"
    " and validated on the next fifth. The recommended one was then trained on all {rows:,}. The"
    " {others:,} later rows only test it."
)


@one_bill
@expecting_unfamiliar_rows()
def select(
    X: Any,
    y: ArrayLike,
    circuits: Circuits | None = None,
    *,
    estimator: Any = None,
    entanglers: Sequence[str] | None = None,
    layers: Sequence[int] | None = None,
    seeds: int = 4,
    delta: float = 0.05,
    groups: ArrayLike | None = None,
    time: Any = None,
    target_range: tuple[float, float] | None = None,
    train_share: float | None = None,
    noise: Any = None,
    shots: int | None = None,
    metric: str = "auto",
    sample_weight: ArrayLike | None = None,
    bounds: Sequence[str] = (),
    sensitivity: float | None = None,
    positive: Any = None,
    coverage: float | None = None,
    random_state: int = 0,
) -> TableSelection:
    """Recommend the simplest ansatz that validates about as well as the best, and certify it.

    The certifying rows are set aside before anything is trained, so the bound holds however many
    candidates there are.

    Args:
        X: The features, as the estimator takes them.
        y: Labels or target values.
        circuits: Your own candidates, as a list or by name. Without them, the compact circuit is
            tried with every one of ``entanglers`` at every depth in ``layers``. If you give none
            of the three, so is the circuit that ``fit`` would shape to the table.
        estimator: A ``QuantumClassifier`` or ``QuantumRegressor`` whose other settings all
            candidates share. By default, the one that suits ``y``.
        entanglers: Those to try. By default, all five.
        layers: The depths to try. By default, 1 to 3.
        seeds: How many times each candidate is trained, each from a new start and with another fold
            held back.
        delta: The chance that the certificate is allowed to be wrong.
        groups: A label for each row, if rows come in groups that must not be split.
        time: What orders the rows in time, as in ``certify``.
        target_range: All that a regression's target could be. Without it, errors are capped at the
            span of the training rows.
        train_share: The share of the rows that select and train. The others certify.
        noise: Noise that every candidate is trained and validated under, as ``noisy`` takes it.
        shots: Shots for every candidate, in place of exact values.
        metric: What the candidates are trained for and compared by, as in ``fit_table``.
        sample_weight: How much each row counts.
        bounds: Further things to bound, as in ``certify``.
        sensitivity: The share of the positive class that must be found, as in ``certify``.
        positive: The label of that class.
        coverage: The share of rows that prediction sets must cover, as in ``certify``.
        random_state: Seeds the split, the folds and the starting weights.

    Returns:
        The candidates' scores, the ``recommended`` one, its fitted ``model`` and ``certificate``,
        and that model's ``assessment`` beside the baselines.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> selection = qt.select(X, y, entanglers=["none", "ring"], layers=[1], seeds=2)
        >>> len(selection.candidates), selection.certificate.certifying_units
        (2, 75)
    """
    if hasattr(X, "fit"):
        raise InputError("select takes the table first. Call select(X, y, estimator=...).")
    check_delta(delta)
    # A generator would give another split the second time.
    check_whole("random_state", random_state, least=0)
    estimator = clone(_checked_estimator(estimator, flat_target(y)))
    estimator.set_params(**given(noise=noise, shots=shots))
    entries = _entries(estimator, circuits, entanglers, layers)
    check_seeds(seeds, entries)
    task = Task.of(estimator, X, y, sample_weight)
    ends: Any = "training" if target_range is None and not task.classifies else target_range
    goals: dict[str, Any] = {
        "bounds": bounds,
        "sensitivity": sensitivity,
        "positive": positive,
        "coverage": coverage,
    }
    splitting: dict[str, Any] = {
        "groups": groups,
        "time": time,
        "train_share": train_share,
        "random_state": random_state,
    }
    # Bad settings are refused before the work.
    Goals.checked(estimator, task.target, metric=metric, loss=None, **goals)
    claims: dict[str, Any] = goals | {
        "delta": delta,
        "target_range": ends,
        "sample_weight": sample_weight,
    }
    found, assessment = _choose_and_certify(
        estimator,
        entries,
        task,
        X,
        y,
        metric=metric,
        seeds=seeds,
        claims=claims,
        splitting=splitting,
    )
    return _concluded(found, assessment, task, seeds=seeds, seed=random_state, metric=metric)


def _choose_and_certify(
    estimator: QuantumEstimator,
    entries: list[Entry],
    task: Task,
    X: Any,
    y: ArrayLike,
    *,
    metric: str,
    seeds: int,
    claims: dict[str, Any],
    splitting: dict[str, Any],
) -> tuple[Comparison, Assessment]:
    """``claims`` and ``splitting`` are arguments of ``certify``."""
    is_steered = claims["sensitivity"] is not None or claims["sample_weight"] is not None
    ends = claims["target_range"]
    while True:
        split = split_table(X, task.target, **splitting)
        scorer_for(estimator, task.target, split.training, ends, loss=None, grouped=False)
        aim = resolved_metric(estimator, metric, task.target[split.training], is_steered=is_steered)
        rng = generator(splitting["random_state"]).spawn(2)[1]
        search = Search(
            estimator=steered(estimator, aim),
            task=task.on(split.training),
            score=_score(metric, aim, task),
            folds=draw_folds(task, split, splitting["groups"], seeds, rng),
            seeds=rng.integers(2**31, size=seeds).tolist(),
        )
        found = compare(entries, search.trial, seeds, search.score, reuse=max(1, seeds / FOLDS))
        if aim != "balanced-error":  # the others only lead the output, so any row may decide
            aim = resolved_metric(estimator, metric, task.target, is_steered=True)
        winner = search.winner(entries[found.winner])
        # With the same arguments, certify makes the same split.
        certificate = certify(winner, X, y, method="half-split", metric=aim, **claims, **splitting)
        if certificate.time is None or split.forward is not None:
            break
        # Only the winner's errors showed that the rows drift, so choose again without the later.
        clock = next(one for one in split.clocks if one.name == certificate.time)
        splitting = splitting | {"time": clock}
    if np.isin(certificate.certifying_rows, split.training).any():
        raise AssertionError("Rows that chose the ansatz were counted in its certificate.")
    return found, assess(certificate, task, aim)


def _entries(
    estimator: QuantumEstimator,
    circuits: Circuits | None,
    entanglers: Sequence[str] | None,
    layers: Sequence[int] | None,
) -> list[Entry]:
    is_open = circuits is None and entanglers is None and layers is None
    entanglers = ENTANGLERS if entanglers is None else entanglers
    entries = list_entries(circuits, entanglers, _LAYERS if layers is None else layers)
    if is_open and estimator.shapes_its_circuit():
        entries.append(Entry("the default circuit"))
    return entries


def _score(asked: str, aim: str, task: Task) -> str:
    """Unasked, candidates are compared on what they are trained for."""
    if metric_name(asked) != "auto" or aim == "balanced-error":
        return OF_METRIC[aim if task.classifies or aim != "error" else "mae"]
    return ACCURACY if task.classifies else R2


def _concluded(
    found: Comparison, assessment: Assessment, task: Task, *, seeds: int, seed: int, metric: str
) -> TableSelection:
    certificate = assessment.certificate
    counted = certificate.certifying_rows
    template = _PROCEDURE if certificate.time is None else _PROCEDURE_IN_TIME
    fisher_rows = take_rows(task.table, counted[:FISHER_ROWS])
    selection = found.conclude(
        model=certificate.model,
        certificate=certificate,
        analysis=analyze(certificate.model, fisher_rows, delta=certificate.delta),
        procedure=template.format(
            seeds=seeds, rows=len(certificate.training_rows), others=len(counted)
        ),
        seed=seed,
        notes=(*weight_notes(task), *comparison_notes(assessment, metric)),
    )
    return TableSelection(**vars(selection), assessment=assessment)


def _checked_estimator(estimator: Any, targets: NDArray[Any]) -> Any:
    if estimator is None:
        has_several = np.ndim(targets) == 2 and np.shape(targets)[1] > 1
        is_regressed = has_several or is_regression(np.ravel(targets))
        return QuantumRegressor() if is_regressed else QuantumClassifier()
    if not isinstance(estimator, QuantumEstimator):
        raise InputError(
            f"estimator must be a QuantumClassifier or QuantumRegressor, not {estimator!r}."
        )
    if estimator.circuit is not None:
        raise InputError(
            "The estimator has a circuit of its own. Leave it out, and pass the candidates as"
            " circuits."
        )
    return estimator
