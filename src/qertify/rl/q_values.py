"""Learning a value for each action: fitted-Q iteration, and Q-learning with replay."""

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.rl.acting import PolicyModel
from qertify.rl.actions import masked
from qertify.rl.encoding import Encoder
from qertify.rl.stepping import Transitions
from qertify.training.loop import Descent
from qertify.training.q_learning import QLearner, q_error
from qertify.training.settings import QSettings, Schedule

_MEMORY = 50_000
_EPSILON_DECAY, _EPSILON_FLOOR = 0.93, 0.05  # the decay is for each update
_ITERATIONS, _STEPS, _ROWS = 4, 16, 128


class FittedQ:
    """Fitted-Q iteration (Ernst, Geurts and Wehenkel, 2005) on the latest transitions.

    An iteration fixes the targets r + discount * max Q(s', a'), and then regresses on them.
    """

    def __init__(
        self, model: PolicyModel, rates: FloatArray, discount: float, rng: np.random.Generator
    ) -> None:
        self.model, self.epsilon = model, 1.0
        self._discount, self._rng = discount, rng
        self._descent = Descent(Schedule(_STEPS, rates), model.parameters)
        self._memory: list[np.ndarray] = []

    def learn(self, batch: Transitions, encoder: Encoder) -> None:
        columns = _columns(batch, encoder)
        if self._memory:
            kept = max(_MEMORY, len(batch.rewards))
            old_and_new = zip(self._memory, columns, strict=True)
            columns = [np.concatenate(parts)[-kept:] for parts in old_and_new]
        self._memory = columns
        for _ in range(_ITERATIONS):
            self._iterate()
        self.epsilon = max(self.epsilon * _EPSILON_DECAY, _EPSILON_FLOOR)

    def _iterate(self) -> None:
        model = self.model
        picked = self._rng.integers(len(self._memory[0]), size=_STEPS * _ROWS)
        inputs, actions, rewards, following, ended, allowed = (one[picked] for one in self._memory)
        best_later = masked(model.outputs(following), allowed).max(axis=1)
        targets = rewards + self._discount * ~ended * best_later
        batches = zip(*(np.split(one, _STEPS) for one in (inputs, actions, targets)), strict=True)
        parameters, _ = self._descent.follow(lambda at: q_error(model, at, *next(batches)))
        self.model = model.with_parameters(parameters)


class ReplayQ:
    """Feeds each batch of episodes to the Q-learner that the graph policies use too."""

    def __init__(
        self, model: PolicyModel, rates: FloatArray, discount: float, rng: np.random.Generator
    ) -> None:
        self.model = model
        settings = QSettings(
            learning_rate=rates,
            discount=discount,
            batch_size=_ROWS,
            replay_size=_MEMORY,
            update_every=32,
            target_every=16,
            epsilon_decay=_EPSILON_DECAY,
            epsilon_floor=_EPSILON_FLOOR,
        )
        self._learner = QLearner(model, model.n_outputs, settings, rng)

    @property
    def epsilon(self) -> float:
        return self._learner.epsilon

    def learn(self, batch: Transitions, encoder: Encoder) -> None:
        for transition in zip(*_columns(batch, encoder), strict=True):
            self._learner.observe(*transition)
        self._learner.end_episode()
        self.model = self.model.with_parameters(self._learner.parameters)


def _columns(batch: Transitions, encoder: Encoder) -> list[np.ndarray]:
    inputs, next_inputs = encoder(batch.observations), encoder(batch.next_observations)
    return [inputs, batch.actions, batch.rewards, next_inputs, batch.terminated, batch.next_allowed]
