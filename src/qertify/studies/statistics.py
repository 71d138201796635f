"""Statistics for the tables of a sweep. Every estimate comes with its 95% interval."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from qertify.base.arrays import FloatArray, IntArray, as_floats, check_finite
from qertify.base.checks import check_whole
from qertify.base.records import Result
from qertify.errors import InputError
from qertify.studies.results import standard_error

RESAMPLES = 5000
_RESAMPLED_VALUES = 15_000
"""How many resampled values are held at once: few enough to stay in cache."""


@dataclass(frozen=True)
class Estimate(Result):
    """A value with its 95% interval and standard error, which are NaN if they cannot be known.

    Attributes:
        value: The estimate.
        low: The lower end of the interval.
        high: Its upper end.
        standard_error: The estimate's standard error.
    """

    value: float
    low: float = math.nan
    high: float = math.nan
    standard_error: float = math.nan

    @property
    def sigmas(self) -> float:
        """How many standard errors the value lies above zero."""
        return self.value / self.standard_error if self.standard_error > 0 else math.nan

    def __str__(self) -> str:
        interval = f" [{self.low:.3g}, {self.high:.3g}]" if self.low < self.high else ""
        return f"{self.value:.3g}{interval}"


def mean(values: ArrayLike) -> Estimate:
    """The mean of independent values, with Student's interval.

    Args:
        values: One number for each seed, or other independent unit.

    Example:
        >>> print(mean([1, 2, 3]))
        2 [-0.484, 4.48]
    """
    [sample] = _samples(1, values=values)
    if len(sample) == 1:
        return Estimate(float(sample[0]))
    return _student(sample.mean(), standard_error(sample), len(sample) - 1)


def contrast(first: ArrayLike, second: ArrayLike, *, paired: bool = False) -> Estimate:
    """The mean of ``first`` less that of ``second``, with Welch's interval.

    Args:
        first: One sample.
        second: The other.
        paired: Take the values in pairs, as befits cells that share their seeds.

    Example:
        >>> print(contrast([5, 7, 9], [4, 5, 6], paired=True))
        2 [-0.484, 4.48]
    """
    if paired:
        one, other = _samples(2, first=first, second=second)
        return mean(one - other)
    [one] = _samples(2, first=first)
    [other] = _samples(2, second=second)
    errors = np.array([standard_error(one), standard_error(other)])
    error = math.hypot(*errors)
    shares = (errors / error) ** 2 if error else np.ones(2)
    freedom = 1 / np.sum(shares**2 / [len(one) - 1, len(other) - 1])
    return _student(one.mean() - other.mean(), error, float(freedom))


def spearman(x: ArrayLike, y: ArrayLike, *, resamples: int = RESAMPLES, seed: int = 0) -> Estimate:
    """Spearman's rank correlation, with a percentile bootstrap over the pairs.

    Args:
        x: One column of numbers.
        y: Another, of the same length.
        resamples: The size of the bootstrap.
        seed: Draws the resamples.

    Example:
        >>> round(spearman([1, 2, 3, 4], [1, 3, 2, 9]).value, 2)
        0.8
    """
    one, other = map(_ranker, _samples(3, x=x, y=y))

    def rho(rows: IntArray) -> FloatArray:
        return _correlation(one(rows), other(rows))

    return _bootstrap(rho, np.size(x), resamples=resamples, seed=seed)


def spearman_difference(
    first: ArrayLike, second: ArrayLike, y: ArrayLike, *, resamples: int = RESAMPLES, seed: int = 0
) -> Estimate:
    """How much better ``first`` ranks ``y``: rho(first, y) - rho(second, y), bootstrapped.

    Args:
        first: One predictor.
        second: Its rival.
        y: The target.
        resamples: The size of the bootstrap.
        seed: Draws the resamples.
    """
    one, other, target = map(_ranker, _samples(3, first=first, second=second, y=y))

    def margin(rows: IntArray) -> FloatArray:
        ranks = target(rows)
        return _correlation(one(rows), ranks) - _correlation(other(rows), ranks)

    return _bootstrap(margin, np.size(y), resamples=resamples, seed=seed)


def partial_correlation(x: ArrayLike, y: ArrayLike, given: ArrayLike) -> Estimate:
    """Pearson's correlation of what ``given`` leaves unexplained in ``x`` and ``y``.

    The interval is Fisher's.

    Args:
        x: One column of numbers.
        y: Another, of the same length.
        given: A column of numbers, several such columns, or a column of text categories.
    """
    one, other = _samples(3, x=x, y=y)
    design = _design(len(one), given=given)
    freedom = len(one) - np.linalg.matrix_rank(design) - 2
    value = float(_correlation(_residuals(design, one), _residuals(design, other)))
    if freedom < 1 or not abs(value) < 1:
        return Estimate(value)
    reach = stats.norm.ppf(0.975) / math.sqrt(freedom)
    low, high = np.tanh(math.atanh(value) + np.array([-reach, reach]))
    return Estimate(value, float(low), float(high), (1 - value**2) / math.sqrt(freedom))


def added_r_squared(
    y: ArrayLike, added: ArrayLike, given: ArrayLike, *, resamples: int = 1000, seed: int = 0
) -> Estimate:
    """The screening test: how far R² rises when ``added`` joins ``given``.

    Near 0, ``given`` screens it off. The interval is a percentile bootstrap.

    Args:
        y: The target.
        added: A column of numbers, several such columns, or a column of text categories.
        given: The same.
        resamples: The size of the bootstrap.
        seed: Draws the resamples.
    """
    [target] = _samples(3, y=y)
    small = _design(len(target), given=given)
    large = _design(len(target), given=given, added=added)

    def rise(rows: IntArray) -> FloatArray:
        before = _residuals(small[rows], target[rows]).var(axis=-1)
        after = _residuals(large[rows], target[rows]).var(axis=-1)
        return np.asarray((before - after) / target[rows].var(axis=-1))

    return _bootstrap(rise, len(target), resamples=resamples, seed=seed)


def regression(y: ArrayLike, predictors: Mapping[str, ArrayLike]) -> dict[str, Estimate]:
    """Least squares, with Student's intervals.

    Args:
        y: The target.
        predictors: Columns of numbers, by name.

    Returns:
        For each predictor, the change in ``y`` for one standard deviation of it, the others held.

    Example:
        >>> print(regression([0, 1, 4, 5], {"x": [-1, -1, 1, 1]})["x"])
        2 [0.479, 3.52]
    """
    target, *columns = _samples(len(predictors) + 2, **{"the target": y}, **predictors)
    design = np.column_stack([np.ones(len(target)), *map(_standardised, columns)])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise InputError(
            f"One of {', '.join(predictors)} is constant or follows from the others. Leave it out."
        )
    inverse = np.linalg.pinv(design)
    slopes = inverse @ target
    freedom = len(target) - design.shape[1]
    variance = np.sum((target - design @ slopes) ** 2) / freedom
    errors = np.sqrt(variance * np.sum(inverse**2, axis=1))
    return {
        name: _student(slope, float(error), freedom)
        for name, slope, error in zip(predictors, slopes[1:], errors[1:], strict=True)
    }


def _student(value: float, error: float, freedom: float) -> Estimate:
    reach = error * float(stats.t.ppf(0.975, freedom)) if error else 0.0
    return Estimate(float(value), float(value - reach), float(value + reach), error)


def _bootstrap(
    statistic: Callable[[IntArray], FloatArray], count: int, *, resamples: int, seed: int
) -> Estimate:
    """``statistic`` takes (resamples, count) row numbers.

    A resample on which it is undefined is left out, where SciPy's own interval would be NaN.
    """
    check_whole("resamples", resamples, least=20)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value = statistic(np.arange(count)[None]).item()
        if not math.isfinite(value):
            return Estimate(math.nan)
        values = stats.bootstrap(
            (np.arange(count),),
            lambda rows, axis: statistic(np.atleast_2d(rows)),
            n_resamples=resamples,
            batch=max(1, _RESAMPLED_VALUES // count),
            method="percentile",
            rng=seed,
        ).bootstrap_distribution
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.025, 0.975])
    return Estimate(value, float(low), float(high), float(values.std(ddof=1)))


def _ranker(sample: FloatArray) -> Callable[[IntArray], FloatArray]:
    """From resampled row numbers to their values' mid-ranks, less a constant.

    Counting is about eight times as fast as sorting each resample, as SciPy would.
    """
    levels = stats.rankdata(sample, method="dense").astype(np.int64) - 1

    def ranks(rows: IntArray) -> FloatArray:
        slots = levels[rows] + len(sample) * np.arange(len(rows))[:, None]
        counts = np.bincount(slots.ravel())
        return np.asarray((counts.cumsum() - counts / 2)[slots])

    return ranks


def _correlation(x: FloatArray, y: FloatArray) -> FloatArray:
    x, y = x - x.mean(-1, keepdims=True), y - y.mean(-1, keepdims=True)
    return np.asarray(np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)))


def _residuals(design: FloatArray, target: FloatArray) -> FloatArray:
    """What least squares leaves of ``target``, along the last axis.

    The columns need not be independent.
    """
    inverse = np.linalg.pinv(design.mT @ design, rtol=1e-12, hermitian=True)
    return np.asarray(target - (design @ (inverse @ (design.mT @ target[..., None])))[..., 0])


def _standardised(columns: FloatArray) -> FloatArray:
    spread = np.where(np.ptp(columns, axis=0), columns.std(axis=0), np.inf)
    return np.asarray((columns - columns.mean(axis=0)) / spread)


def _design(rows: int, **predictors: ArrayLike) -> FloatArray:
    columns = [np.ones((rows, 1))]
    for name, values in predictors.items():
        array = np.asarray(values)
        if array.shape[:1] != (rows,):
            raise InputError(
                f"{name} has the shape {array.shape}, and needs one entry for each of the {rows}"
                " rows."
            )
        if array.ndim == 1 and any(isinstance(value, str) for value in array):
            array = array.astype(str)[:, None] == np.unique(array.astype(str))[1:]
        block = as_floats(array, name).reshape(rows, -1)
        check_finite(block, name)
        columns.append(_standardised(block))
    return np.hstack(columns)


def _samples(least: int, /, **named: ArrayLike) -> list[FloatArray]:
    samples = [as_floats(values, name) for name, values in named.items()]
    for name, sample in zip(named, samples, strict=True):
        if sample.ndim != 1 or len(sample) < least:
            raise InputError(
                f"{name} must be a list of at least {least} numbers, not of the shape"
                f" {sample.shape}."
            )
        if len(sample) != len(samples[0]):
            raise InputError(
                f"{name} has {len(sample)} values and {next(iter(named))} {len(samples[0])}; pair"
                " them."
            )
        check_finite(sample, name)
    return samples
