"""The loop of every algorithm: play a batch of episodes, learn from it, keep the best policy."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.progress import track
from qertify.errors import InputError
from qertify.rl.acting import Actor, Agent, PolicyModel, random_actor
from qertify.rl.actions import BoxActions
from qertify.rl.encoding import BoxEncoder, Encoder
from qertify.rl.environment import Environment
from qertify.rl.episodes import Episodes, play, practise
from qertify.rl.faults import FaultyEnvironmentError
from qertify.rl.independence import USE_THE_SEED
from qertify.rl.keeping import MOST_CHECKED, Keeper
from qertify.rl.noise import draw_seeds
from qertify.rl.normalisation import OBSERVATIONS, REWARDS, Centring
from qertify.rl.policy_gradient import PPO, Reinforce
from qertify.rl.q_values import FittedQ, ReplayQ
from qertify.rl.settings import learning_discount
from qertify.rl.stepping import Transitions
from qertify.training.settings import Training

INTERRUPTED = "interrupted"

_PERSISTENCE, _PERSISTENCE_HALVED_AFTER = (0.5, 0.95), 30  # updates
_BATCH_STEPS, _BATCH_EPISODES = 3000, (8, 1024)


class Learner(Protocol):
    model: PolicyModel

    @property
    def epsilon(self) -> float | None:
        """The chance of a random action in place of the greedy one.

        None to explore by sampling from the policy.
        """

    def learn(self, batch: Transitions, encoder: Encoder) -> None: ...


_LEARNERS: dict[str, Callable[[PolicyModel, FloatArray, float, np.random.Generator], Learner]] = {
    "ppo": PPO,
    "reinforce": Reinforce,
    "fitted-q": FittedQ,
    "q-learning": ReplayQ,
}


class Streams(NamedTuple):
    """The independent random numbers of a run."""

    scouting: np.random.Generator
    fixing: np.random.Generator
    starting: np.random.Generator
    playing: np.random.Generator


@dataclass(frozen=True)
class Timing:
    """The seconds that training took.

    Attributes:
        environment: in the environment's ``reset`` and ``step``.
        qertify: in acting and learning.
    """

    environment: float
    qertify: float

    def __str__(self) -> str:
        return (
            f"Training took {self.environment + self.qertify:.1f} s: {self.environment:.1f} s in"
            f" the environment and {self.qertify:.1f} s in qertify."
        )


class Run:
    """The training of one model, without testing or certifying.

    Nothing that the agent starts from depends on the training seeds.

    Attributes:
        agent: the best one, or without ``keep_best`` the latest.
        episode_length: of that agent, as last seen.
        fault: what the environment did wrong, if that ended training.
    """

    def __init__(
        self,
        environment: Environment,
        model: PolicyModel,
        encoder: Encoder,
        training: Training,
        streams: Streams,
    ) -> None:
        self._environment, self._training = environment, training
        self._started = time.perf_counter(), environment.reader.seconds
        self._rng = streams.playing
        fixed = training.train_episodes
        if fixed is not None:
            _check_has_fixed_episodes(environment)
        self.train_seeds = None if fixed is None else draw_seeds(fixed, streams.fixing)
        scouted = scout(environment, streams.scouting)
        self.random_return = float(scouted.returns.mean())
        self.episode_length = scouted.steps / len(scouted.returns)
        self._reward_unit = _reward_unit(environment, scouted)
        self._centring, encoder = centred(
            environment, encoder, scouted, training.scale_observations
        )
        has_masks = environment.reader.has_masks
        self.agent = Agent(model, encoder, environment.actions, training.greedy, has_masks)
        self.curve: list[float] = []
        self.episodes = self.steps = 0
        self.stopped = "ran every update"
        self.fault: FaultyEnvironmentError | None = None
        self.timing = Timing(0.0, 0.0)

    def train(self, rates: FloatArray, subject: str = "Training") -> None:
        """Learn, with a rate for each parameter, until there is a reason to stop."""
        training, environment = self._training, self._environment
        discount = learning_discount(training, self.episode_length)
        learner = _LEARNERS[training.algorithm](self.agent.model, rates, discount, self._rng)
        keeper = self._keeper() if training.keep_best else None
        try:
            with track(training.updates, f"{subject} on {environment.name}") as advance:
                self._loop(learner, keeper, advance)
        except FaultyEnvironmentError as error:
            self.fault = error
        except KeyboardInterrupt:
            if keeper is None:
                raise
            self.stopped = INTERRUPTED
        if keeper is not None:
            self.agent = keeper.best or self.agent
            self.episode_length = keeper.episode_length
        in_environment = environment.reader.seconds - self._started[1]
        in_all = time.perf_counter() - self._started[0]
        self.timing = Timing(in_environment, in_all - in_environment)

    def _loop(self, learner: Learner, keeper: Keeper | None, advance: Callable[[], object]) -> None:
        updates = self._training.updates
        for update in range(1, updates + 1):
            self._update(learner)
            advance()
            if keeper is None or not (keeper.is_due(update) or update == updates):
                continue
            if reason := keeper.check(self.agent, self.curve):
                self.stopped = reason
                return

    def _update(self, learner: Learner) -> None:
        agent, seeds = self.agent, self._batch_seeds()
        explorer = replace(agent, greedy=learner.epsilon is not None)
        actor = explorer.actor(
            draw_seeds(len(seeds), self._rng),
            epsilon=learner.epsilon or 0.0,
            persistence=self._persistence(len(seeds)),
        )
        returns, steps, batch = self._play(actor, seeds, record=len(seeds))
        batch = batch._replace(rewards=batch.rewards / self._reward_unit)
        encoder = agent.encoder
        learner.learn(batch, encoder)
        # PAC-Bayes lets only the parameters depend on the fixed seeds.
        if self._centring is not None and self.train_seeds is None:
            encoder = self._centring.after(batch.observations)
        self.agent = replace(agent, model=learner.model, encoder=encoder)
        self.curve.append(float(returns.mean()))
        self.episodes += len(seeds)
        self.steps += steps
        self.episode_length = steps / len(seeds)

    def _persistence(self, episodes: int) -> FloatArray | None:
        """How correlated each episode's noise is from step to step.

        White noise on a force averages out before it moves anything far. But a policy would come
        to lean on noise that pushes, so the correlation fades, and one that will sample has none.
        """
        if not (isinstance(self.agent.actions, BoxActions) and self.agent.greedy):
            return None
        fading = 1 + (len(self.curve) / _PERSISTENCE_HALVED_AFTER) ** 2
        return np.linspace(*_PERSISTENCE, episodes) / fading

    def _batch_seeds(self) -> IntArray:
        fixed, count = self.train_seeds, self._training.batch_episodes
        if fixed is not None:
            return np.resize(self._rng.permutation(fixed), count or min(len(fixed), 256))
        usual = int(np.clip(_BATCH_STEPS / self.episode_length, *_BATCH_EPISODES))
        return draw_seeds(count or usual, self._rng)

    def _keeper(self) -> Keeper:
        """With fixed seeds it plays only those, so that the policy has met no other episode."""
        seeds = self.train_seeds
        return Keeper(
            self._environment,
            play=lambda agent, seeds: self._play(agent.actor(seeds), seeds),
            seeds=draw_seeds(MOST_CHECKED, self._rng) if seeds is None else seeds[:MOST_CHECKED],
            episode_length=self.episode_length,
        )

    def _play(self, actor: Actor, seeds: IntArray, record: int = 0) -> Episodes:
        """Training episodes. Fixed ones must be the very episodes that PAC-Bayes will replay."""
        if self.train_seeds is None:
            return practise(self._environment, actor, seeds, record=record)
        return play(self._environment, actor, seeds, replay=True, record=record)


def scout(environment: Environment, rng: np.random.Generator) -> Episodes:
    """Play at random, to find the observations' spread and the return to beat."""
    seeds = draw_seeds(256 if environment.width(replay=False) >= 256 else 32, rng)
    return practise(environment, random_actor(environment.actions, seeds), seeds, record=32)


def centred(
    environment: Environment, encoder: Encoder, scouted: Episodes, scale: bool = True
) -> tuple[Centring | None, Encoder]:
    """The encoder, centred on random play, and what goes on centring it in place of a wrapper."""
    normalises = OBSERVATIONS in environment.normalisers
    if isinstance(encoder, BoxEncoder) and not scale:
        encoder = replace(encoder, spread=np.zeros_like(encoder.spread))
    centring = Centring(encoder, every_number=normalises)
    encoder = centring.after(scouted.transitions.observations)
    return centring if normalises else None, encoder


def _reward_unit(environment: Environment, scouted: Episodes) -> float:
    """What learning divides rewards by, in place of a wrapper. Only Q-values depend on it."""
    if REWARDS not in environment.normalisers:
        return 1.0
    return float(np.sqrt(np.mean(scouted.returns**2))) or 1.0


def _check_has_fixed_episodes(environment: Environment) -> None:
    if doubt := environment.habits.dependence:
        raise InputError(f"{doubt} Or train without train_episodes, and without a certificate.")
    if not environment.habits.follows_seed:
        raise InputError(
            f"{environment.name} ignores its seed, so it has no fixed training episodes."
            f" {USE_THE_SEED}"
        )
