"""The trials of ``select``: which rows train and validate, and how a candidate does on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

from qertify.base.arrays import IntArray
from qertify.complexity import analyze
from qertify.engines import find_engine
from qertify.engines.shots import Shots
from qertify.errors import InputError
from qertify.studies.selection.comparison import Entry, Trial
from qertify.supervised import QuantumEstimator
from qertify.supervised.assessing.baselines import Task
from qertify.supervised.assessing.row_scores import row_scores
from qertify.supervised.certifying.splitting import TableSplit, unit_of_each_row
from qertify.supervised.frames import take_rows

FOLDS = 4
FISHER_ROWS = 256

Folds = list[tuple[IntArray, IntArray]]
"""Positions among a split's training rows: those that train, and those that validate."""


def draw_folds(
    task: Task, split: TableSplit, groups: ArrayLike | None, count: int, rng: np.random.Generator
) -> Folds:
    """As many folds as ``count``, each with something to learn."""
    folds: Folds = []
    while len(folds) < count:
        folds += _one_round(task, split, groups, seed=int(rng.integers(2**31)))
    for training, _ in folds[:count]:
        truth = task.truth[split.training[training]]
        if (truth == truth[0]).all():
            raise InputError(
                f"Of the {len(split.training):,} rows that select, too few have a second class or"
                " value. Add more."
            )
    return folds[:count]


def _one_round(task: Task, split: TableSplit, groups: ArrayLike | None, seed: int) -> Folds:
    """Validation is as honest as the split: it keeps groups and copies whole, and looks ahead."""
    rows = split.training
    labels = np.unique(task.truth[rows], axis=0, return_inverse=True)[1].ravel()
    if split.forward is not None:
        order = np.argsort(np.nan_to_num(split.forward.times[rows], nan=-np.inf))
        cuts = reversed(list(TimeSeriesSplit(FOLDS).split(order)))
        forwards = [(order[earlier], order[later]) for earlier, later in cuts]
        return [fold for fold in forwards if np.ptp(labels[fold[0]])] or forwards
    units = split.originals
    if groups is not None:
        units = unit_of_each_row(groups, len(task.truth))[rows]
    if units is not None and len(np.unique(units)) >= FOLDS:
        splitter = GroupKFold(FOLDS, shuffle=True, random_state=seed)
        return list(splitter.split(labels, labels, units))
    can_stratify = task.classifies and np.bincount(labels).min() >= FOLDS
    kind = StratifiedKFold if can_stratify else KFold
    return list(kind(FOLDS, shuffle=True, random_state=seed).split(labels, labels))


@dataclass(frozen=True, eq=False)
class Search:
    """The rows that selection may see, and for each seed those that train and validate."""

    estimator: QuantumEstimator
    task: Task
    score: str
    folds: Folds
    seeds: list[int]

    def configured(self, entry: Entry, index: int) -> Any:
        return clone(self.estimator).set_params(
            circuit=entry.circuit, random_state=self.seeds[index], **entry.shape
        )

    def winner(self, entry: Entry) -> Any:
        """It gets as many starts as all its trials had."""
        chosen = self.configured(entry, 0)
        return chosen.set_params(restarts=len(self.seeds) * chosen.restarts)

    def trial(self, entry: Entry, index: int) -> Trial:
        training, validation = self.folds[index]
        fitted = self.configured(entry, index)
        engine = find_engine(fitted.engine)
        if isinstance(engine, Shots):  # threads that shared its draws would not repeat
            fitted.set_params(engine="auto", shots=engine.shots)
        elif not engine.exact:  # only the winner is worth a backend's time
            fitted.set_params(engine="auto")
        task = self.task
        fitted.fit(take_rows(task.table, training), task.target[training], task.weights[training])
        inputs = fitted.circuit_inputs(task.table)
        outputs = fitted.model_.outputs(inputs)
        chances = (fitted.chances(outputs), fitted.classes_) if task.classifies else ()
        outcomes = task.outcomes(np.arange(len(inputs)), fitted.decode(outputs), *chances)
        held_out = inputs[validation[:: 1 + len(validation) // FISHER_ROWS]]
        analysis = analyze(fitted.model_, held_out, rows=len(training), entanglement=False)
        return Trial(
            outcome=fitted,
            circuit=fitted.model_.circuit,
            inputs=held_out,
            analysis=analysis,
            train_score=row_scores(self.score, outcomes.part(training), task.truth).mean(),
            scores=row_scores(self.score, outcomes.part(validation), task.truth),
        )
