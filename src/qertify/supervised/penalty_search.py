"""Choosing the default circuit's penalty, by validation inside the training rows."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.supervised.default_circuit import SPARSE, Penalty, Recipe, Recipes
from qertify.supervised.row_weights import Examples
from qertify.training import Schedule, fit
from qertify.training.losses import Loss

RowScores = Callable[[FloatArray, NDArray[Any]], NDArray[Any]]
"""From outputs and targets to a number for each row."""

USUAL = 1.0
_FOLDS = 4
_HEAVIER, _LIGHTER = (4.0, 16.0, 64.0), (1 / 4, 1 / 16, 1 / 64, 1 / 256)
_CAUTION = 0.7
"""A lighter penalty must gain so many standard errors: brief training hides its overfitting."""
_FEWEST_ROWS, _ENOUGH_HELD, _MOST_ROWS = 20, 400, 8000
_FEW_PARAMETERS = 250
_BATCH_ROWS = 48
_DIGITS = 9
"""Equal counts of misses must tie, in whatever order their weights were added."""


class _Trial(NamedTuple):
    penalty: Penalty
    errors: FloatArray
    """Of each different row that was held back, times its weight."""
    misses: float
    recipe: Recipe
    """It starts from the fold's model that does best on all the rows."""

    def beats(self, other: "_Trial", caution: float = 0.0) -> bool:
        """Whether it gains more than ``caution`` standard errors."""
        gains = other.errors - self.errors
        return bool(gains.mean() > caution * gains.std() / np.sqrt(len(gains)))

    def clearly_beats(self, other: "_Trial") -> bool:
        return self.misses < other.misses and self.beats(other, _CAUTION)


@dataclasses.dataclass(frozen=True)
class PenaltySearch:
    """Trains each penalty briefly on three quarters of the rows, and scores it on the rest."""

    recipes: Recipes
    schedule: Schedule
    loss: Loss
    errors: RowScores
    """A smooth score, by which penalties are compared."""
    misses: RowScores
    """What the user counts. A lighter penalty must cut this too, and not only gain confidence."""
    seed: int
    """All penalties get the same starts and batches, so that luck does not choose among them."""

    def best(self, examples: Examples) -> tuple[Penalty, Recipe]:
        """Make the penalty heavier while that helps, or else lighter; then try the sparse one."""
        rng = np.random.default_rng(self.seed)
        if len(examples.inputs) > _MOST_ROWS:
            examples = examples.take(rng.permutation(len(examples.inputs))[:_MOST_ROWS])
        places = _places(examples)
        if places.max() < _FEWEST_ROWS:
            return USUAL, self.recipes.recipe(USUAL, self.schedule, rng)
        usual = leader = self._trial(USUAL, examples, places)
        for penalty in _HEAVIER:
            trial = self._trial(penalty, examples, places)
            if not trial.beats(leader):
                break
            leader = trial
        if leader is usual:
            for penalty in _LIGHTER:
                trial = self._trial(penalty, examples, places)
                if not trial.clearly_beats(leader):
                    break
                leader = trial
        sparse = self._trial(SPARSE, examples, places)
        leader = sparse if sparse.beats(leader) else leader
        return leader.penalty, leader.recipe

    def _trial(self, penalty: Penalty, examples: Examples, places: IntArray) -> _Trial:
        affordable = _FOLDS if self.recipes.n_parameters <= _FEW_PARAMETERS else _FOLDS // 2
        needed = math.ceil(_FOLDS * _ENOUGH_HELD / (places.max() + 1))
        errors, misses, ends = [], 0.0, {}
        for fold in range(min(affordable, needed)):
            is_held = places % _FOLDS == fold
            recipe = self._trained(penalty, examples.take(~is_held), self.seed + fold)
            outputs = recipe.start.outputs(examples.inputs)
            scores = examples.weights * self.errors(outputs, examples.targets)
            errors.append(np.bincount(places[is_held] // _FOLDS, scores[is_held]))
            misses += (is_held * examples.weights) @ self.misses(outputs, examples.targets)
            ends[scores.sum()] = recipe
        return _Trial(penalty, np.concatenate(errors), round(misses, _DIGITS), ends[min(ends)])

    def _trained(self, penalty: Penalty, kept: Examples, seed: int) -> Recipe:
        """A recipe whose start has been trained briefly on the rows that are kept."""
        rng = np.random.default_rng(seed)
        start, schedule = self.recipes.recipe(penalty, self.schedule, rng)
        share = 1 - 1 / _FOLDS
        brief = dataclasses.replace(
            schedule,
            steps=schedule.steps // 3,
            batch_size=_BATCH_ROWS,
            weight_decay=np.divide(schedule.weight_decay, share),
            l1=np.divide(schedule.l1, share),
        )
        found = fit(
            start,
            kept.inputs,
            kept.targets,
            loss=self.loss,
            schedule=brief,
            rng=rng,
            row_weights=kept.weights / kept.weights.mean(),
            anneal=True,
        )
        return Recipe(found.model, schedule)


def _places(examples: Examples) -> IntArray:
    """Each row's place when the different rows are sorted by target, to be dealt into folds.

    So each fold has its share of every class. Equal rows have one place, or learning them by heart
    would score well.
    """
    _, firsts, kinds = np.unique(examples.inputs, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(examples.targets.reshape(len(kinds), -1)[firsts, 0], kind="stable")
    return np.argsort(order)[kinds]
