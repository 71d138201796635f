"""Certificates for estimators on tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from qertify.backends.billing import one_bill
from qertify.base.arrays import IntArray
from qertify.base.checks import check_choice, check_delta
from qertify.supervised.certifying.folds import drifting_clock
from qertify.supervised.certifying.goals import Goals, metric_name, steered
from qertify.supervised.certifying.identifier_use import Include, unless_identified
from qertify.supervised.certifying.sample import Sample, rows_and_targets
from qertify.supervised.certifying.scoring import TargetRange, check_estimator
from qertify.supervised.certifying.splitting import Splitter
from qertify.supervised.certifying.table_certificate import TableCertificate, certificate_of
from qertify.supervised.certifying.trials import DEFAULT_METHOD, HOLD_OUT_METHODS, METHODS, Trials
from qertify.supervised.matching import expecting_unfamiliar_rows
from qertify.supervised.seeds import Seed


@one_bill
@expecting_unfamiliar_rows()
def certify(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    delta: float = 0.05,
    random_state: Seed = 0,
    method: str = DEFAULT_METHOD,
    groups: ArrayLike | None = None,
    time: Any = None,
    train_share: float | None = None,
    target_range: TargetRange = None,
    loss: str | None = None,
    include: Include = (),
    sample_weight: ArrayLike | None = None,
    metric: str = "auto",
    balance: bool = False,
    bounds: Sequence[str] = (),
    sensitivity: float | None = None,
    positive: Any = None,
    coverage: float | None = None,
) -> TableCertificate:
    """Train copies of ``estimator`` on several splits, and bound the best one's error on new rows.

    The result's ``model`` is the fitted predictor that ``risk_bound`` covers. Choose every argument
    before you look at a result: the best of several calls is not covered.

    Args:
        estimator: Any scikit-learn classifier, regressor, pipeline or search. It is cloned, never
            changed.
        X: The features, one row for each value of ``y``, as the estimator takes them.
        y: Labels, one-hot rows, or the values of one target or several.
        delta: The chance that the bound fails.
        random_state: Seeds the split, and the estimator where it has no seed of its own.
        method: "best-split" keeps the best of several splits. "half-split" and "hold-out" make one.
            "single-draw", "pac-bayes", "fisher", "theorem-1" and "theorem-2" are PAC-Bayes methods,
            which train on every row and bound only the mean error.
        groups: A label for each row. Whole groups are then split and counted, and each weighs the
            same. Rows that share an identifier, such as a patient's, get no bound without it.
        time: The name of a column of dates or numbers, or one for each row. The earlier rows then
            train, and the later give an ``estimate`` in place of a bound. That happens unasked if
            ``X`` has dates and its rows depend on their neighbours in time.
        train_share: Makes one split, with this share set aside to learn from and not counted. The
            named methods take 0.5, or 0.1 for the Fisher and theorem methods.
        target_range: For regression, the lowest and highest value that ``y`` could ever take. Each
            error is capped at their distance. "training" caps it at the span of the rows that are
            set aside instead. Several targets share one range, or have one each.
        loss: For regression, "absolute" (the default) or "squared" error.
        include: Columns, by name or position, that are features though they look like identifiers.
            A model that reads any other such column gets an ``estimate`` and no bound.
        sample_weight: One for each row. It steers training; every bound is on the unweighted loss.
        metric: What picks the split and leads the statement: "error", "per-class",
            "balanced-error" (which also weighs a circuit's classes alike) or "auc", or for
            regression "mae" (which also trains a circuit on that error) or "mse". "auto" is
            "per-class" where one class has over three times the rows of another: the split with
            the lowest sum of its bound and its measured balanced error wins.
        balance: Makes "auto" "balanced-error" where one class holds 85% of a split's training rows
            or more, as ``fit_table`` does.
        bounds: Any of "balanced-error", "precision" and "auc", to certify too.
        sensitivity: Moves the threshold between two classes, so that this share of the positive
            one is certified to be found. The certificate gives the ``specificity`` that is left.
        positive: That class. By default it is 1 or True, or else the rarer.
        coverage: Gives the model a ``predict_set`` or a ``predict_interval`` that holds the truth
            in this share of new rows.

    Returns:
        The certificate, with the fitted ``model`` and the rows that trained and certified it.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> certificate = qt.certify(qt.QuantumClassifier(), X, y)
        >>> len(certificate.folds), certificate.risk_bound < 0.25
        (11, True)
        >>> certificate.class_bounds["setosa"] < 0.5
        True
    """
    check_delta(delta)
    check_choice("method", method, METHODS)
    check_estimator(estimator)
    _, targets = rows_and_targets(estimator, X, y)
    goals = Goals.checked(
        estimator,
        targets,
        metric=metric,
        bounds=bounds,
        loss=loss,
        sensitivity=sensitivity,
        positive=positive,
        coverage=coverage,
    )
    splitter = Splitter.of(X, targets, groups=groups, time=time)

    def sample_for(training: IntArray) -> Sample:
        return Sample.checked(
            estimator,
            X,
            y,
            groups=groups,
            target_range=target_range,
            loss=goals.loss,
            training=training,
            sample_weight=sample_weight,
        )

    is_open = is_classifier(estimator) and metric_name(metric) == "auto"
    trials = Trials(
        estimator=steered(estimator, metric),
        splitter=splitter,
        sample_for=sample_for,
        goals=goals,
        may_balance=balance and is_open and method in HOLD_OUT_METHODS,
        method=method,
        delta=delta,
        train_share=train_share,
        random_state=random_state,
    )
    return _concluded(trials, include)


def _concluded(trials: Trials, include: Include) -> TableCertificate:
    """The best fold's certificate, unless the rows or their losses turn out to run in time."""
    clock = trials.splitter.forward
    if clock is None:
        folds, goals, notes = trials.at_random()
        clock = drifting_clock(trials.splitter, [(one.readings[0], one.scorer) for one in folds])
        if clock is None:
            sample = trials.sample_for(folds[0].training_rows)
            folds = unless_identified(folds, sample, include)
            return certificate_of(folds, sample, goals, notes)
    fold = trials.forwards(clock)
    found = certificate_of([fold], trials.sample_for(fold.training_rows), trials.goals)
    return replace(found, time=clock.name)
