"""REINFORCE with a value baseline, and proximal policy optimisation."""

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray
from qertify.models import Distribution
from qertify.models.distributions import Outcomes
from qertify.rl.acting import PolicyModel, input_count
from qertify.rl.actions import masked
from qertify.rl.critic import Critic, quadratic_features, random_features
from qertify.rl.encoding import Encoder
from qertify.rl.stepping import Transitions
from qertify.training.optimisers import Optimiser
from qertify.training.settings import Schedule

_CLIP = 0.2
_ENTROPY_BONUS = 0.01
_STEPS, _ROWS, _TRACE = 16, 1024, 0.95
_DIVERGENCE, _HALVED_AFTER = 0.05, 25  # updates
_MEMORY = 0.5  # the critic's, of earlier batches
_TOO_MANY_TO_MEMORISE = 1000  # steps, for the critic


class Reinforce:
    """One step up the mean of advantage * log pi(action) for each batch (Williams, 1992)."""

    epsilon = None

    def __init__(
        self, model: PolicyModel, rates: FloatArray, discount: float, rng: np.random.Generator
    ) -> None:
        self.model = model
        self._optimiser = Optimiser(Schedule(learning_rate=rates), model.parameters)
        features = quadratic_features(input_count(model))
        self._critic = Critic(features, discount, trace=1.0, memory=0.0)

    def learn(self, batch: Transitions, encoder: Encoder) -> None:
        model, inputs = self.model, encoder(batch.observations)
        # A baseline that has not seen the batch leaves the gradient unbiased.
        advantages = self._critic.advantages(batch, inputs, hindsight=False)
        outputs = _outputs(model, inputs, batch.allowed)
        slopes = advantages[:, None] * model.head.distribution.score(outputs, batch.actions)
        gradient = model.vjp(inputs, slopes / -len(inputs))
        self.model = model.with_parameters(self._optimiser.step(gradient))


class PPO:
    """Several minibatch steps up the clipped objective for each batch (Schulman et al., 2017).

    The rates are ceilings. A policy that grows sure of itself changes more with each step, so the
    steps shrink until an update moves it by about ``_DIVERGENCE``, in KL divergence. That aim
    falls as training goes on, so that the noise of a batch does not keep the policy from settling.
    """

    epsilon = None

    def __init__(
        self, model: PolicyModel, rates: FloatArray, discount: float, rng: np.random.Generator
    ) -> None:
        self.model, self._rng = model, rng
        self._optimiser = Optimiser(Schedule(learning_rate=rates), model.parameters)
        self._share, self._updates = 1.0, 0
        features = random_features(input_count(model), rng)
        self._critic = Critic(features, discount, trace=_TRACE, memory=_MEMORY)

    def learn(self, batch: Transitions, encoder: Encoder) -> None:
        inputs = encoder(batch.observations)
        is_large = len(inputs) >= _TOO_MANY_TO_MEMORISE
        advantages = self._critic.advantages(batch, inputs, hindsight=is_large)
        advantages = (advantages - advantages.mean()) / (advantages.std() or 1.0)
        before = self._log_chances(batch, inputs)
        size = min(-(-len(inputs) // 4), _ROWS)
        model, distribution = self.model, self.model.head.distribution
        parameters = model.parameters
        for rows in np.resize(self._rng.permutation(len(inputs)), (_STEPS, size)):
            outputs = _outputs(model, inputs[rows], batch.allowed[rows], parameters)
            taken = batch.actions[rows], before[rows], advantages[rows]
            slopes = clipped_slopes(distribution, outputs, *taken)
            slopes += _ENTROPY_BONUS * distribution.entropy_slope(outputs)
            parameters = self._step(parameters, model.vjp(inputs[rows], slopes / -size, parameters))
        self.model = model.with_parameters(parameters)
        divergence = np.mean((self._log_chances(batch, inputs) - before) ** 2) / 2
        self._updates += 1
        aim = _DIVERGENCE / (1 + self._updates / _HALVED_AFTER)
        change = np.clip(np.sqrt(aim / (divergence + 1e-12)), 0.5, 1.3)
        self._share = min(1.0, self._share * float(change))

    def _step(self, parameters: FloatArray, gradient: FloatArray) -> FloatArray:
        self._optimiser.parameters = parameters.copy()
        return parameters + self._share * (self._optimiser.step(gradient) - parameters)

    def _log_chances(self, batch: Transitions, inputs: FloatArray) -> FloatArray:
        outputs = _outputs(self.model, inputs, batch.allowed)
        return self.model.head.distribution.log_probability(outputs, batch.actions)


def clipped_slopes(
    distribution: Distribution,
    outputs: FloatArray,
    actions: Outcomes,
    before: FloatArray,
    advantages: FloatArray,
) -> FloatArray:
    """The derivative of the sum of min(ratio A, clip(ratio) A) by the outputs.

    A ratio is an action's chance now over its chance ``before``, which is given as a logarithm.
    """
    ratios = np.exp(np.minimum(distribution.log_probability(outputs, actions) - before, 20))
    is_free = np.sign(advantages) * (ratios - 1) < _CLIP
    weights = is_free * ratios * advantages
    return np.asarray(weights[:, None] * distribution.score(outputs, actions))


def _outputs(
    model: PolicyModel, inputs: FloatArray, allowed: BoolArray, parameters: FloatArray | None = None
) -> FloatArray:
    outputs = model.outputs(inputs, parameters)
    return outputs if allowed.all() else masked(outputs, allowed)
