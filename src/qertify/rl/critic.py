"""The value baselines that the policy-gradient methods subtract, and the advantages they give.

They are classical and take no part in acting, so the circuit that is analysed and certified is the
policy alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import kernel
from qertify.base.threads import one_blas_thread
from qertify.rl.stepping import Transitions

Features = Callable[[FloatArray, IntArray], NDArray[Any]]
"""From inputs and their steps to a row of features for each."""

_MOST_CROSSED = 12  # with more inputs than this, products of two different inputs are left out
_WAVES = 200
_MEMORY_ROWS = 200  # batches much smaller than this are pooled with those before them
_FREQUENCY = 1.5  # of the waves, in radians for each unit of three inputs


class Critic:
    """A ridge regression of the return to come on features of the inputs and the step.

    Nothing is to come after an episode's last step, even at a time limit. That is the return which
    is certified, and values carried past the limit would rest on steps that no episode reaches.

    Args:
        trace: of generalised advantage estimation.
        memory: the least weight that earlier batches keep, beside a new one.
    """

    def __init__(self, features: Features, discount: float, trace: float, memory: float) -> None:
        self._features, self._discount = features, discount
        self._trace, self._memory = trace, memory
        self._gram: Any = 0.0
        self._moments: Any = 0.0
        self._coefficients: FloatArray | None = None

    @one_blas_thread()
    def advantages(self, batch: Transitions, inputs: FloatArray, hindsight: bool) -> FloatArray:
        """Learn from the batch, and say how much better each step went than expected.

        With ``hindsight`` the expectation has learnt from this batch too, which is sharper but
        takes up some of the batch's own luck.
        """
        features = self._features(inputs, batch.steps)
        values, advantages = self._estimate(batch, features)
        self._refit(features, values + advantages)
        return self._estimate(batch, features)[1] if hindsight else advantages

    def _estimate(
        self, batch: Transitions, features: NDArray[Any]
    ) -> tuple[FloatArray, FloatArray]:
        """Each step's value and advantage."""
        values = np.zeros(len(features))
        if self._coefficients is not None:
            values[:] = features @ self._coefficients.astype(features.dtype)
        steps = batch.episodes, batch.rewards, values
        return values, generalised_advantages(*steps, self._discount, self._trace)

    def _refit(self, features: NDArray[Any], returns: FloatArray) -> None:
        memory = max(self._memory, _MEMORY_ROWS / (_MEMORY_ROWS + len(features)))
        products = (features.T @ features).astype(np.float64)
        self._gram = memory * self._gram + products
        self._moments = memory * self._moments + returns.astype(features.dtype) @ features
        # Single precision needs a ridge that is well above its round-off.
        ridge = max(1e-2, 1e3 * np.finfo(features.dtype).eps * self._gram.diagonal().mean())
        solution = np.linalg.solve(self._gram + ridge * np.eye(len(products)), self._moments)
        self._coefficients = np.asarray(solution, dtype=np.float64)


def quadratic_features(width: int) -> Features:
    """Products of two of: 1, the step, and each of ``width`` inputs."""
    left, right = np.triu_indices(width + 2)
    kept = (left == 0) | (left == right) | (width <= _MOST_CROSSED)
    left, right = left[kept], right[kept]

    def features(inputs: FloatArray, steps: IntArray) -> FloatArray:
        terms = _terms(inputs, steps)
        return np.asarray(terms[:, left] * terms[:, right])

    return features


def random_features(width: int, rng: np.random.Generator) -> Features:
    """Cosines along random directions (Rahimi and Recht, 2007), of several wavelengths."""
    directions = rng.normal(size=(width + 2, _WAVES)) * rng.uniform(0.2, 1.3, _WAVES)
    directions *= _FREQUENCY * (3 / width) ** 0.5
    directions[0] = rng.uniform(0, 2 * np.pi, _WAVES)  # the phases
    directions[1] *= 0.3  # values change slowly with the step
    directions[:, 0] = 0.0  # a constant
    single = directions.astype(np.float32)  # whose cosines are many times as fast
    return lambda inputs, steps: np.cos(_terms(inputs, steps).astype(np.float32) @ single)


def _terms(inputs: FloatArray, steps: IntArray) -> FloatArray:
    """1, the step on a log scale, and each input. Unscaled inputs are softly capped at 10."""
    capped = inputs / (1 + 0.1 * np.abs(inputs))
    return np.column_stack([np.ones(len(steps)), np.log1p(steps) / 4, capped])


@kernel
def generalised_advantages(
    episodes: IntArray, rewards: FloatArray, values: FloatArray, discount: float, trace: float
) -> FloatArray:
    """Generalised advantage estimation (Schulman et al., 2016), for whole episodes.

    With a trace of 1 it is the discounted return less the value.
    """
    advantages = np.empty(len(rewards))
    to_come = np.zeros(episodes.max() + 1)  # the next value, and the trace of the next advantage
    for row in range(len(rewards) - 1, -1, -1):
        episode = episodes[row]
        advantages[row] = rewards[row] + discount * to_come[episode] - values[row]
        to_come[episode] = values[row] + trace * advantages[row]
    return advantages
