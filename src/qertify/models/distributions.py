"""What a model's outputs say about a class, a value or an action."""

import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import kernel
from qertify.errors import InputError

Outcomes = NDArray[Any]
"""One for each row: an index, as (rows,), or a vector, as (rows, size)."""

_TINY = 1e-300
_LEAST_DEVIATION = 0.02


class Distribution(ABC):
    """The base of a distribution of your own, for ``Head(link=)`` and ``train_policy``.

    Every method takes a model's ``outputs`` as (rows, outputs), and treats each row alone.

    Example:
        >>> import numpy as np, qertify as qt
        >>> class Narrow(qt.models.Gaussian):
        ...     deviation = 0.1
        >>> qt.Head(Narrow()).distribution.fisher_factor(np.zeros((1, 1)))
        array([[[10.]]])
    """

    @abstractmethod
    def mode(self, outputs: FloatArray) -> Outcomes:
        """The likeliest outcome."""

    @abstractmethod
    def sample(self, outputs: FloatArray, noise: FloatArray) -> Outcomes:
        """Draw outcomes from ``noise`` alone, which is uniform on [0, 1) and shaped as the outputs.

        So an episode's seed fixes its actions, whatever is played beside it.
        """

    @abstractmethod
    def log_probability(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        """The logarithm of each outcome's chance or density, as (rows,)."""

    @abstractmethod
    def score(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        """The derivative of the log-probability by the outputs."""

    @abstractmethod
    def fisher_factor(self, outputs: FloatArray) -> FloatArray:
        """For each row a matrix A, such that A^T A is the Fisher information in the outputs."""

    def likelihood(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        """Each outcome's chance or density, as (rows,)."""
        return np.exp(self.log_probability(outputs, outcomes))

    def entropy_slope(self, outputs: FloatArray) -> FloatArray:
        """The derivative of the entropy by the outputs. Left at zero, PPO pays no entropy bonus."""
        return np.zeros_like(outputs)

    def probabilities(self, outputs: FloatArray) -> FloatArray:
        """Each class's probability, along the last axis, where there are classes."""
        raise InputError(f"A {type(self).__name__} head gives values, not probabilities.")

    def accepts(self, outputs: int) -> bool:
        """Whether this many outputs describe such a distribution."""
        return True


@dataclass(frozen=True)
class Categorical(Distribution):
    """One of several classes or actions, by the softmax of a logit for each: the link ``softmax``.

    Example:
        >>> import numpy as np, qertify as qt
        >>> qt.models.Categorical().probabilities(np.log([[1.0, 3.0]]))
        array([[0.25, 0.75]])
    """

    def accepts(self, outputs: int) -> bool:
        return outputs >= 2

    def probabilities(self, outputs: FloatArray) -> FloatArray:
        odds: FloatArray = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds

    def mode(self, outputs: FloatArray) -> Outcomes:
        return np.asarray(outputs.argmax(axis=-1), np.int64)

    def sample(self, outputs: FloatArray, noise: FloatArray) -> Outcomes:
        return _sample_softmax(outputs, noise)

    def likelihood(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        return np.asarray(self.probabilities(outputs)[np.arange(len(outputs)), outcomes])

    def log_probability(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        return np.log(self.likelihood(outputs, outcomes) + _TINY)

    def score(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        chances = self.probabilities(outputs)
        by_logits: FloatArray = (outcomes[:, None] == np.arange(chances.shape[1])) - chances
        return by_logits[:, -outputs.shape[1] :]

    def entropy_slope(self, outputs: FloatArray) -> FloatArray:
        chances = self.probabilities(outputs)
        surprisal = -np.log(chances + _TINY)
        entropy = (chances * surprisal).sum(axis=1, keepdims=True)
        by_logits: FloatArray = chances * (surprisal - entropy)
        return by_logits[:, -outputs.shape[1] :]

    def fisher_factor(self, outputs: FloatArray) -> FloatArray:
        p = self.probabilities(outputs)
        return np.asarray(np.sqrt(p)[..., None] * (np.eye(p.shape[-1]) - p[..., None, :]))


@dataclass(frozen=True)
class Bernoulli(Categorical):
    """One of two, by one logit: the link ``sigmoid``. It is a softmax whose first logit is 0.

    Example:
        >>> import numpy as np, qertify as qt
        >>> qt.models.Bernoulli().probabilities(np.log([[3.0]]))
        array([[0.25, 0.75]])
    """

    def accepts(self, outputs: int) -> bool:
        return outputs == 1

    def probabilities(self, outputs: FloatArray) -> FloatArray:
        return super().probabilities(np.concatenate([np.zeros_like(outputs), outputs], axis=-1))

    def mode(self, outputs: FloatArray) -> Outcomes:
        return np.asarray(outputs[..., 0] > 0, np.int64)

    def sample(self, outputs: FloatArray, noise: FloatArray) -> Outcomes:
        return np.asarray(noise[:, 0] < expit(outputs[:, 0]), np.int64)

    def fisher_factor(self, outputs: FloatArray) -> FloatArray:
        return np.asarray(np.sqrt(self.probabilities(outputs).prod(axis=-1))[..., None, None])


@dataclass(frozen=True)
class Gaussian(Distribution):
    """A vector whose means are the outputs, with a deviation of 1: the link ``identity``.

    Example:
        >>> import numpy as np, qertify as qt
        >>> qt.models.Gaussian().score(np.array([[1.0]]), np.array([[3.0]]))
        array([[2.]])
    """

    deviation: ClassVar[float] = 1.0

    def mode(self, outputs: FloatArray) -> Outcomes:
        return outputs

    def sample(self, outputs: FloatArray, noise: FloatArray) -> Outcomes:
        return np.asarray(outputs + self.deviation * ndtri(noise + _TINY))

    def log_probability(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        standard = (outcomes.reshape(outputs.shape) - outputs) / self.deviation
        normaliser = math.log(self.deviation * math.sqrt(2 * math.pi))
        return np.asarray(-(standard**2 / 2 + normaliser).sum(axis=1))

    def score(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        return np.asarray((outcomes.reshape(outputs.shape) - outputs) / self.deviation**2)

    def fisher_factor(self, outputs: FloatArray) -> FloatArray:
        size = outputs.shape[-1]
        return np.broadcast_to(np.eye(size) / self.deviation, (*outputs.shape, size))


@dataclass(frozen=True)
class MultiCategorical(Distribution):
    """Several independent choices, each by the softmax of its own stretch of the outputs.

    Args:
        sizes: how many values each choice has.

    Example:
        >>> import numpy as np, qertify as qt
        >>> qt.models.MultiCategorical((2, 3)).mode(np.array([[0.0, 1.0, 5.0, 2.0, 3.0]]))
        array([[1, 0]])
    """

    sizes: tuple[int, ...]

    def accepts(self, outputs: int) -> bool:
        return outputs == sum(self.sizes)

    def mode(self, outputs: FloatArray) -> Outcomes:
        return np.column_stack([_ONE.mode(logits) for logits in self._split(outputs)])

    def sample(self, outputs: FloatArray, noise: FloatArray) -> Outcomes:
        return np.column_stack(list(map(_ONE.sample, self._split(outputs), self._split(noise))))

    def log_probability(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        return np.asarray(sum(map(_ONE.log_probability, self._split(outputs), outcomes.T)))

    def score(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        return np.hstack(list(map(_ONE.score, self._split(outputs), outcomes.T)))

    def entropy_slope(self, outputs: FloatArray) -> FloatArray:
        return np.hstack([_ONE.entropy_slope(logits) for logits in self._split(outputs)])

    def fisher_factor(self, outputs: FloatArray) -> FloatArray:
        factors = np.zeros((*outputs.shape, outputs.shape[1]))
        for part in self._stretches():
            factors[:, part, part] = _ONE.fisher_factor(outputs[:, part])
        return factors

    def _stretches(self) -> list[slice]:
        ends = itertools.accumulate(self.sizes, initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    def _split(self, columns: FloatArray) -> list[FloatArray]:
        return [columns[:, part].copy() for part in self._stretches()]


_ONE = Categorical()


@dataclass(frozen=True)
class ScaledGaussian(Distribution):
    """A vector of independent Gaussians, with one output for each mean and then each deviation.

    A mean is ``centre + unit * output``. A deviation is ``unit`` times a sigmoid of its output,
    which runs from 0.02 to 2.02.

    Args:
        centres: for each number, the middle of its range.
        units: for each number, half the width of its range.

    Example:
        >>> import numpy as np, qertify as qt
        >>> qt.models.ScaledGaussian(centres=(10.0,), units=(2.0,)).mode(np.array([[0.5, 0.0]]))
        array([[11.]])
    """

    centres: tuple[float, ...]
    units: tuple[float, ...]

    def accepts(self, outputs: int) -> bool:
        return outputs == 2 * len(self.centres) == 2 * len(self.units)

    def mode(self, outputs: FloatArray) -> Outcomes:
        return np.asarray(outputs[..., : len(self.units)] * self.units + self.centres)

    def deviations(self, outputs: FloatArray) -> FloatArray:
        """The standard deviation of each number."""
        return np.asarray((_LEAST_DEVIATION + 2 * self._openness(outputs)) * self.units)

    def sample(self, outputs: FloatArray, noise: FloatArray) -> Outcomes:
        normal = ndtri(noise[:, : len(self.units)] + _TINY)
        return np.asarray(self.mode(outputs) + self.deviations(outputs) * normal)

    def log_probability(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        deviations = self.deviations(outputs)
        standard = (outcomes - self.mode(outputs)) / deviations
        normalisers = np.log(deviations * math.sqrt(2 * math.pi))
        return np.asarray(-(standard**2 / 2 + normalisers).sum(axis=1))

    def score(self, outputs: FloatArray, outcomes: Outcomes) -> FloatArray:
        deviations = self.deviations(outputs)
        standard = (outcomes - self.mode(outputs)) / deviations
        by_means = standard * self.units / deviations
        return np.hstack([by_means, (standard**2 - 1) * self._log_deviation_slope(outputs)])

    def entropy_slope(self, outputs: FloatArray) -> FloatArray:
        slopes = self._log_deviation_slope(outputs)
        return np.hstack([np.zeros_like(slopes), slopes])

    def fisher_factor(self, outputs: FloatArray) -> FloatArray:
        of_means = np.divide(self.units, self.deviations(outputs))
        roots = np.hstack([of_means, math.sqrt(2) * self._log_deviation_slope(outputs)])
        return np.asarray(roots[..., None] * np.eye(roots.shape[1]))

    def _openness(self, outputs: FloatArray) -> FloatArray:
        return np.asarray(expit(outputs[..., len(self.units) :]))

    def _log_deviation_slope(self, outputs: FloatArray) -> FloatArray:
        openness = self._openness(outputs)
        return np.asarray(2 * openness * (1 - openness) / (_LEAST_DEVIATION + 2 * openness))


@kernel
def _sample_softmax(logits: FloatArray, noise: FloatArray) -> IntArray:
    """Invert the distribution function at the first column of ``noise``."""
    rows, classes = logits.shape
    picks, odds = np.zeros(rows, dtype=np.int64), np.empty(classes)
    for row in range(rows):
        top, total = logits[row, 0], 0.0
        for k in range(classes):
            top = max(top, logits[row, k])
        for k in range(classes):
            odds[k] = math.exp(logits[row, k] - top)
            total += odds[k]
        remaining = noise[row, 0] * total
        for k in range(classes - 1):
            remaining -= odds[k]
            picks[row] += remaining >= 0.0
    return picks
