"""The certified loss as a function of a circuit model's live parameters."""

from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.certificates import Gaussian
from qertify.complexity import fisher_matrix
from qertify.errors import TooLargeError
from qertify.supervised.certifying.sample import Sample, unit_means

ROWS_PER_DRAW = 32
ROWS_PER_STEP = 64
FISHER_ROWS = 512
MAX_LIVE_PARAMETERS = 1000
_DIAGNOSTIC_DRAWS = 64
SHARPNESS = 2.0
"""Logits are multiplied by this in the smooth stand-in for the error rate."""


class ParameterLosses:
    """Losses on the certifying ``rows``, with ``fitted``'s preprocessing held fixed.

    Vectors here hold the live parameters only. The rest lie outside the light cone, where no value
    changes any prediction, so they are no part of the hypothesis and cost nothing.
    """

    def __init__(self, sample: Sample, fitted: Any, rows: IntArray) -> None:
        self.sample = sample
        self.fitted = fitted
        self.rows = rows
        self.model = fitted.model_
        self._exact = fitted.model_.simulated()  # for what shapes the posterior, not its risk
        self.live = fitted.model_.live_parameters
        if self.live.sum() > MAX_LIVE_PARAMETERS:
            raise TooLargeError(
                f"The model has {self.live.sum():,} live parameters, past the limit of"
                f" {MAX_LIVE_PARAMETERS:,} for the PAC-Bayes methods. Use 'hold-out', which has"
                " none."
            )
        self.inputs = fitted.circuit_inputs(sample.features_of(rows))
        self.targets = sample.targets[rows]
        self.coded_targets = fitted.circuit_targets(self.targets)
        self.units = sample.count(rows)
        _, self._unit_starts, self._unit_sizes = np.unique(
            sample.units[rows], return_index=True, return_counts=True
        )

    def draw_losses(self, draws: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Each draw's loss on rows picked for it alone: independent, and with the right mean."""
        picked = self._pick((len(draws), ROWS_PER_DRAW), rng)
        outputs = self.model.outputs(self.inputs[picked], self.with_dead(draws))
        losses = self.sample.scorer.losses(self.fitted.decode(outputs), self.targets[picked])
        return np.asarray(losses.mean(axis=1))

    def unit_losses(self, parameters: FloatArray) -> FloatArray:
        outputs = self.model.outputs(self.inputs, self.with_dead(parameters))
        losses = self.sample.scorer.losses(self.fitted.decode(outputs), self.targets)
        return unit_means(losses, self.sample.units[self.rows])

    def surrogate(
        self, parameters: FloatArray, rng: np.random.Generator
    ) -> tuple[float, FloatArray]:
        """The loss on a few random rows, and the gradient of a smooth stand-in for it."""
        picked = self._pick((ROWS_PER_STEP,), rng)
        parameters = self.with_dead(parameters)
        inputs = self.inputs[picked]
        targets = self.targets[picked]
        scorer = self.sample.scorer
        outputs = self._exact.outputs(inputs, parameters)
        predictions = self.fitted.decode(outputs)
        if scorer.power is None:
            slopes = self._miss_slopes(outputs, self.coded_targets[picked])
        else:
            slopes = scorer.slopes(predictions, targets)[:, None] * self.fitted.target_scale_
        gradient = self._exact.vjp(inputs, slopes / len(picked), parameters)
        return float(scorer.losses(predictions, targets).mean()), gradient[self.live]

    def log_loss_rise(self, posterior: Gaussian, rng: np.random.Generator) -> float:
        """An estimate of how far the posterior's mean log loss lies above that of its centre."""
        draws = posterior.sample(_DIAGNOSTIC_DRAWS, rng)
        picked = self._pick((len(draws), ROWS_PER_DRAW), rng)
        centres = np.broadcast_to(posterior.mean, draws.shape)
        return self._log_loss(draws, picked) - self._log_loss(centres, picked)

    def fisher(self, parameters: FloatArray, inputs: FloatArray) -> FloatArray:
        model = self._exact.with_parameters(self.with_dead(parameters))
        return np.asarray(fisher_matrix(model, inputs[:FISHER_ROWS])[np.ix_(self.live, self.live)])

    def with_dead(self, parameters: FloatArray) -> FloatArray:
        whole = np.empty((*parameters.shape[:-1], len(self.live)))
        whole[:] = self.model.parameters
        whole[..., self.live] = parameters
        return whole

    def estimator_at(self, parameters: FloatArray) -> Any:
        estimator = self.fitted.with_model(self.model.with_parameters(self.with_dead(parameters)))
        estimator.n_samples_fit_ = len(self.sample.targets)
        return estimator

    def law_with_dead(self, law: Gaussian) -> Gaussian:
        factor = np.zeros((len(self.live), len(self.live)))
        factor[np.ix_(self.live, self.live)] = law.factor
        return Gaussian(self.with_dead(law.mean), factor)

    def _pick(self, shape: tuple[int, ...], rng: np.random.Generator) -> IntArray:
        """A unit at random, then one of its rows.

        A split keeps each unit's rows next to each other.
        """
        units = rng.integers(self.units, size=shape)
        if self.units == len(self.rows):
            return units
        return np.asarray(self._unit_starts[units] + rng.integers(self._unit_sizes[units]))

    def _log_loss(self, draws: FloatArray, picked: IntArray) -> float:
        outputs = self._exact.outputs(self.inputs[picked], self.with_dead(draws))
        coded = self.coded_targets[picked]
        law = self.model.head.distribution
        losses = -law.log_probability(np.concatenate(outputs), np.concatenate(coded))
        return float(np.mean(losses * (self.sample.scorer.power is not None or coded.ravel() >= 0)))

    def _miss_slopes(self, outputs: FloatArray, labels: IntArray) -> FloatArray:
        """The derivative in the logits of the chance to miss.

        It is zero for a label that the model cannot give.
        """
        law, sharp = self.model.head.distribution, SHARPNESS * outputs
        chances = law.likelihood(sharp, labels) * (labels >= 0)
        return np.asarray(-SHARPNESS * chances[:, None] * law.score(sharp, labels))
