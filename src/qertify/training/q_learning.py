"""Q-learning with a replay memory, target weights and a decaying chance of random actions."""

from typing import Protocol

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.training.optimisers import Optimiser
from qertify.training.settings import QSettings as QSettings
from qertify.training.settings import Schedule


class QFunction(Protocol):
    """The part of a ``Model`` that Q-learning uses. There is one output for each action."""

    @property
    def parameters(self) -> FloatArray: ...
    def outputs(self, inputs: FloatArray, parameters: FloatArray) -> FloatArray: ...
    def vjp(
        self, inputs: FloatArray, cotangent: FloatArray, parameters: FloatArray
    ) -> FloatArray: ...


class QLearner:
    """An agent. Call ``act`` and ``observe`` at each step, and ``end_episode`` after each episode.

    An observation is one row of the model's inputs. ``allowed`` masks the actions, and by default
    allows all.
    """

    def __init__(
        self, model: QFunction, actions: int, settings: QSettings, rng: np.random.Generator
    ) -> None:
        self.parameters = model.parameters.copy()
        self.epsilon = settings.epsilon_start
        self.losses: list[float] = []
        self._model, self._settings, self._rng = model, settings, rng
        self._all_actions = np.ones(actions, dtype=np.bool_)
        self._target = self.parameters
        schedule = Schedule(learning_rate=settings.learning_rate, l1=settings.l1)
        self._optimiser = Optimiser(schedule, self.parameters)
        self._replay: np.ndarray | None = None
        self._seen = 0

    def act(self, observation: FloatArray, allowed: BoolArray | None = None) -> int:
        """A random allowed action with chance ``epsilon``, or else the one of highest value."""
        choices = (self._all_actions if allowed is None else allowed).nonzero()[0]
        if self._rng.random() < self.epsilon:
            return int(choices[self._rng.integers(len(choices))])
        values = self._model.outputs(observation[None], self.parameters)[0]
        return int(choices[values[choices].argmax()])

    def observe(
        self,
        observation: FloatArray,
        action: int,
        reward: float,
        following: FloatArray,
        terminated: bool,
        allowed_next: BoolArray | None = None,
    ) -> None:
        """Remember a transition, and learn if a step is due.

        An episode that was cut short has not ``terminated``.
        """
        settings = self._settings
        if self._replay is None:
            layout = _transition_type(len(observation), len(self._all_actions))
            self._replay = np.zeros(settings.replay_size, layout)
        allowed = self._all_actions if allowed_next is None else allowed_next
        transition = observation, following, action, reward, terminated, allowed
        self._replay[self._seen % settings.replay_size] = transition
        self._seen += 1
        if self._seen >= settings.batch_size and self._seen % settings.update_every == 0:
            stored = min(self._seen, settings.replay_size)
            self._learn(self._replay[self._rng.integers(stored, size=settings.batch_size)])

    def end_episode(self) -> None:
        """Lower the chance of a random action."""
        lowered = self.epsilon * self._settings.epsilon_decay
        self.epsilon = max(lowered, self._settings.epsilon_floor)

    def _learn(self, batch: np.ndarray) -> None:
        """One step towards the targets r + discount * max Q_target(s', a')."""
        later = self._model.outputs(batch["following"].copy(), self._target)
        best_later = np.where(batch["allowed"], later, -np.inf).max(axis=1)
        to_come = np.where(batch["terminated"], 0.0, best_later)
        targets = batch["reward"] + self._settings.discount * to_come
        rows = batch["observation"].copy(), batch["action"], targets
        loss, gradient = q_error(self._model, self.parameters, *rows)
        self.parameters = self._optimiser.step(gradient)
        self.losses.append(loss)
        if len(self.losses) % self._settings.target_every == 0:
            self._target = self.parameters


def q_error(
    model: QFunction,
    parameters: FloatArray,
    inputs: FloatArray,
    actions: IntArray,
    targets: FloatArray,
) -> tuple[float, FloatArray]:
    """The mean of (Q(s, a) - target)^2, and its gradient."""
    values = model.outputs(inputs, parameters)
    taken = np.arange(len(actions)), actions
    errors = values[taken] - targets
    cotangent = np.zeros_like(values)
    cotangent[taken] = 2.0 * errors / len(errors)
    return float(errors @ errors) / len(errors), model.vjp(inputs, cotangent, parameters)


def _transition_type(inputs: int, actions: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("observation", float, (inputs,)),
            ("following", float, (inputs,)),
            ("action", np.int64),
            ("reward", float),
            ("terminated", bool),
            ("allowed", bool, (actions,)),
        ],
        align=True,
    )
