"""The entanglement paper's recipe for picking a candidate by score and effective dimension."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import sem

from qertify.base.arrays import FloatArray

Scores = Sequence[FloatArray]
"""One candidate's scores, higher being better: for each seed, one for each row or episode."""

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Choice:
    """The outcome of the recipe, as positions in the list of candidates."""

    front: tuple[int, ...]
    best: int
    recommended: int


def choose(
    scores: Sequence[Scores], effective_dimensions: Sequence[float], reuse: float = 1
) -> Choice:
    """The simplest candidate on the Pareto front within a standard error of the best."""
    validation = [mean_score(candidate) for candidate in scores]
    front = pareto_front(validation, effective_dimensions)
    best = front[-1]
    good_enough = validation[best] - standard_error(scores[best], reuse) - _ROUNDING
    return Choice(front, best, next(index for index in front if validation[index] >= good_enough))


def pareto_front(
    validation: Sequence[float], effective_dimensions: Sequence[float]
) -> tuple[int, ...]:
    """The candidates that validate better than every simpler one, simplest first.

    A tie goes to the first listed.
    """
    # Rounding keeps two circuits that compute the same function from being told apart by
    # floating-point noise.
    scores = np.round(validation, 9)
    dimensions = np.round(effective_dimensions, 6)
    front: list[int] = []
    for index in np.lexsort((-scores, dimensions)):
        if not front or scores[index] > scores[front[-1]]:
            front.append(int(index))
    return tuple(front)


def mean_score(scores: Scores) -> float:
    """The mean over every row or episode of every seed."""
    return float(np.concatenate(scores).mean())


def standard_error(scores: Scores, reuse: float = 1) -> float:
    """The noise in `mean_score`: from the rows or episodes, or from the seeds if that is more.

    ``reuse`` is how many seeds validate on each row, which counts once all the same.
    """
    pooled = np.concatenate(scores)
    over_rows = sem(pooled) * np.sqrt(reuse) if len(pooled) > 1 else 0
    over_seeds = sem([seed.mean() for seed in scores]) if len(scores) > 1 else 0
    return float(max(over_rows, over_seeds))
