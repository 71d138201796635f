"""A certified model beside its baselines, with estimates from all of the certificate's folds."""

import functools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.records import plain
from qertify.base.threads import map_threads
from qertify.models.predictor import unwrap
from qertify.supervised.assessing import row_scores as scores
from qertify.supervised.assessing.baselines import Asker, Task, best_constant, trained_baselines
from qertify.supervised.assessing.performance import (
    ClassFigures,
    Outcomes,
    ValueFigures,
    mean_auc,
    pool,
)
from qertify.supervised.certifying.comparison import (
    COMPARED_ROWS,
    against_baselines,
    beats_every_constant,
)
from qertify.supervised.certifying.folds import Fold
from qertify.supervised.certifying.schemes import runs_in_threads
from qertify.supervised.certifying.table_certificate import TableCertificate
from qertify.supervised.frames import take_rows
from qertify.supervised.rules import answers_of

_BEYOND_CHANCE = 2.0
"""Standard errors."""

Learning = Literal["certified", "likely", "within chance", "none"]


@dataclass(frozen=True)
class Baseline:
    """A kind of model's estimates.

    Errors are error rates, or mean absolute errors. Several targets count in units of their ranges.
    """

    name: str
    train_error: float
    test_error: float
    balanced_error: float | None = None
    auc: float | None = None
    rmse: float | None = None

    def shortfall(self, metric: str) -> float:
        """By that metric, lower is better."""
        misranked = None if self.auc is None else 1 - self.auc
        figures = {"balanced-error": self.balanced_error, "mse": self.rmse, "auc": misranked}
        found = figures.get(metric)
        return self.test_error if found is None else found


@dataclass(frozen=True, eq=False)
class Assessment:
    """All that ``fit`` and ``select`` say about how good a model is."""

    certificate: TableCertificate
    metric: str
    """What the figures are led by, even where the certificate cannot bound it."""
    classes: tuple[Any, ...]
    """Empty for regression."""
    class_sizes: tuple[int, ...]
    targets: tuple[str, ...]
    figures: ClassFigures | ValueFigures
    overall: Baseline
    """The circuit's line from every held-out row."""
    own: Baseline
    """Its line from the rows on which the baselines were scored."""
    baselines: tuple[Baseline, ...]
    """The constant is first, and the circuit without entanglers last."""
    constant: Any
    """The best answer to give always, judged on the held-out rows themselves."""
    guess: Baseline
    learning: Learning
    """Whether the circuit does better than that."""
    folds: int
    is_refitted: bool
    """Whether the estimates are those of a separately trained copy."""

    @property
    def compared_by(self) -> str:
        """The metric, unless only the circuit's threshold is moved, which the AUC does not see."""
        return self.metric if self.certificate.positive is None else "auc"

    @property
    def best_baseline(self) -> Baseline:
        """Of the classical ones."""
        return min(self.baselines[:-1], key=lambda one: one.shortfall(self.compared_by))

    @property
    def is_weighted(self) -> bool:
        return unwrap(self.certificate.model).core.class_weight is not None

    def plain_figures(self) -> dict[str, Any]:
        """The figures as JSON-ready data."""
        names = "certificate", "metric", "classes", "targets", "baselines", "learning"
        figures = {name: getattr(self, name) for name in names}
        figures |= {"comparison": self.own, "test_error": self.overall.test_error}
        return {"confusion": None, "auc": None, **plain(self.figures), **plain(figures)}


def assess(
    certificate: TableCertificate, task: Task, metric: str, stand_ins: Sequence[Fold] = ()
) -> Assessment:
    """Train the baselines on every fold, and score them and the circuit on the same rows.

    ``stand_ins`` take the place of the folds of a method that holds no rows out.
    """
    if not task.classifies:
        metric = certificate.metric
    folds = stand_ins or certificate.folds
    chosen = 0 if stand_ins else certificate.chosen
    contests = _contests(task, folds)
    if certificate.positive is None:  # a moved threshold gives up errors on purpose
        *classical, _ = contests[chosen].baselines.items()
        rivals = {name: task.predictor(ask) for name, ask in classical}
        certificate = against_baselines(certificate, rivals)
    line = functools.partial(_line, widths=common_units(folds[chosen]))
    own, *baselines = (
        line(name, [one.trained[at] for one in contests], [one.held_out[at] for one in contests])
        for at, name in enumerate(["this circuit", *contests[chosen].baselines])
    )
    everything = [_outcomes(task, fold) for fold in folds]
    scored = np.concatenate([fold.certifying_rows for fold in folds])
    units = np.concatenate([fold.readings[0].units for fold in folds])
    constant = best_constant(task, scored)
    guesses = [task.constant_outcomes(constant, fold.certifying_rows) for fold in folds]
    seen = [one.trained[0] for one in contests]
    sizes = np.bincount(task.truth) if task.classifies else np.zeros(0, int)
    return Assessment(
        certificate=certificate,
        metric=metric,
        classes=tuple(task.classes.tolist()),
        class_sizes=tuple(sizes.tolist()),
        targets=task.names,
        figures=ClassFigures.of(everything, sizes) if len(sizes) else ValueFigures.of(everything),
        overall=line(own.name, seen, everything),
        own=own,
        baselines=tuple(baselines),
        constant=plain(task.classes[constant] if task.classifies else constant),
        guess=line("one answer", guesses, guesses),
        learning=_learning(certificate, metric, everything, guesses, units=units),
        folds=len(folds),
        is_refitted=bool(stand_ins),
    )


def common_units(fold: Fold) -> FloatArray | float:
    """What errors are divided by, so that no target outweighs the others by its units."""
    return fold.scorer.widths if fold.scorer.of_each else 1.0


def mean_error(folds: Sequence[Outcomes], widths: FloatArray | float) -> float:
    """The mean over the folds of the error rate, or of the mean absolute error."""
    return float(np.mean([np.mean(fold.errors / widths) for fold in folds]))


def seen_outcomes(task: Task, model: Any, rows: IntArray) -> Outcomes:
    """A model's answers on rows that trained it. A billed device is spared them."""
    parts, table = unwrap(model), take_rows(task.table, rows)
    if not parts.core.model_.engine.billed:
        seeded: dict[str, Any] = {} if parts.posterior is None else {"random_state": 0}
        return task.outcomes(rows, answers_of(model, table, **seeded).predictions)
    answers = answers_of(parts.core.simulated(), parts.rows_for_core(table))
    if parts.rule is not None:
        answers = parts.rule.decided(answers, task.classes)
    return task.outcomes(rows, answers.predictions)


@dataclass(frozen=True, eq=False)
class _Contest:
    """One fold's baselines, and on each side the circuit's outcomes and then theirs."""

    baselines: dict[str, Asker]
    trained: list[Outcomes]
    held_out: list[Outcomes]

    @classmethod
    def held(cls, task: Task, fold: Fold, folds: int) -> "_Contest":
        baselines = trained_baselines(task, fold.model, fold.training_rows)
        seen = fold.training_rows[: COMPARED_ROWS // folds]
        own = _outcomes(task, fold).part(slice(COMPARED_ROWS))
        both = [ask(np.r_[seen, own.rows]) for ask in baselines.values()]
        trained = [one.part(slice(len(seen))) for one in both]
        held_out = [one.part(slice(len(seen), None)) for one in both]
        return cls(baselines, [seen_outcomes(task, fold.model, seen), *trained], [own, *held_out])


def _contests(task: Task, folds: Sequence[Fold]) -> list[_Contest]:
    parts = unwrap(folds[0].model)
    run = map_threads if runs_in_threads(parts.core) and not parts.steps() else map
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return list(run(lambda fold: _Contest.held(task, fold, len(folds)), folds))


def _outcomes(task: Task, fold: Fold) -> Outcomes:
    return task.outcomes(fold.certifying_rows, fold.predictions, fold.scores, fold.classes)


def _line(
    name: str, trained: Sequence[Outcomes], held_out: Sequence[Outcomes], widths: FloatArray | float
) -> Baseline:
    errors = mean_error(trained, widths), mean_error(held_out, widths)
    pooled, weights = pool(held_out)
    if not pooled.classifies:
        squares = np.mean([np.mean((one.errors / widths) ** 2) for one in held_out])
        return Baseline(name, *errors, rmse=float(np.sqrt(squares)))
    sizes = np.bincount(pooled.truth, weights)
    missed = np.bincount(pooled.truth, weights * pooled.errors)[sizes > 0] / sizes[sizes > 0]
    return Baseline(name, *errors, balanced_error=float(missed.mean()), auc=mean_auc(held_out))


def _learning(
    certificate: TableCertificate,
    metric: str,
    folds: Sequence[Outcomes],
    constants: Sequence[Outcomes],
    units: IntArray,
) -> Learning:
    """Hold the circuit against always giving one answer, whose class errors add up to classes - 1.

    A moved threshold gives up accuracy on purpose, so there the classes weigh alike.
    """
    is_moved = certificate.positive is not None
    score = scores.BALANCED_ACCURACY if is_moved else scores.OF_METRIC[metric]
    own, constant = pool(folds)[0], pool(constants)[0]
    gains = scores.row_scores(score, own) - scores.row_scores(score, constant)
    if gains.mean() <= max(_BEYOND_CHANCE * _noise(gains, own.rows, units), 1e-9):
        return "within chance" if gains.mean() > 1e-9 else "none"
    if not certificate.folds[certificate.chosen].is_fresh:
        return "likely"
    if metric == "auc":
        return "certified" if (certificate.claim("auc").low or 0.0) > 0.5 else "likely"
    return "certified" if _is_shown_better(certificate, score) else "likely"


def _is_shown_better(certificate: TableCertificate, score: str) -> bool:
    """Telling the classes apart is not yet a lower error rate than a constant's."""
    bounds = certificate.class_bounds.values()
    if not bounds:  # the first baseline is the training rows' median
        assert certificate.comparison is not None
        (_, most_excess), *_ = certificate.comparison.differences.values()
        return most_excess < 0
    if score == scores.ACCURACY:
        return beats_every_constant(certificate)
    return sum(bounds) < len(bounds) - 1


def _noise(values: FloatArray, rows: IntArray, units: IntArray) -> float:
    """The standard error of their mean. A repeated row is no news, and a group moves as one."""
    by_row = values.std() / np.sqrt(np.count_nonzero(np.bincount(rows)))
    by_unit = np.linalg.norm(np.bincount(units, values - values.mean())) / len(values)
    return float(max(by_row, by_unit))
