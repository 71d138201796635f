import itertools
import random

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeReward, TransformReward
from scipy.stats import binom

import qertify as qt
from qertify.rl import Environment, certify_policy, episode_returns

RANGE = (0, 1)


class Coin(gym.Env):
    """Pays ``toss()`` on its last step. In every kind below, the true mean return is one half."""

    observation_space = gym.spaces.Box(-1, 1, (2,), np.float64)
    action_space = gym.spaces.Discrete(2)
    length = 2

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.begin()
        return np.zeros(2), {}

    def step(self, action):
        self.steps += 1
        is_last = self.steps == self.length
        return np.zeros(2), float(is_last and self.toss()), is_last, False, {}

    def begin(self):
        pass

    def toss(self):
        return self.np_random.random() < 0.5


class PayoutDrawnWhenMade(Coin):
    def __init__(self):
        self.chance = random.random()

    def toss(self):
        return random.random() < self.chance


class OwnGenerator(Coin):
    length = 10

    def __init__(self, generator=None):
        self.hidden = {"deep": [generator or np.random.default_rng(0)]}

    def toss(self):
        return self.hidden["deep"][0].random() < 0.5


class SeedsTheGlobalGenerator(Coin):
    def __init__(self):
        random.seed(0)

    def toss(self):
        return random.random() < 0.5


class PayoutInTheClass(Coin):
    chance = 0.0

    def begin(self):
        type(self).chance = self.np_random.integers(2)

    def toss(self):
        return self.chance


class SamplesItsClassesSpace(Coin):
    coins = gym.spaces.Discrete(2)

    def toss(self):
        return self.coins.sample()


class IgnoresItsSeed(Coin):
    def toss(self):
        return np.random.default_rng().random() < 0.5


def generator_in_a_closure():
    generator = np.random.default_rng(0)
    return type("Enclosed", (Coin,), {"toss": lambda self: generator.random() < 0.5})


class SameTossForAll(gym.vector.VectorEnv):
    """A vector form that would make all its episodes one."""

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros((self.num_envs, 2)), {}

    def step(self, actions):
        ended = np.ones(self.num_envs, dtype=bool)
        return np.zeros((self.num_envs, 2)), ended * self.np_random.integers(2), ended, ~ended, {}


gym.register("SharedCoin-v0", entry_point=Coin, vector_entry_point=SameTossForAll)


@pytest.fixture(scope="module")
def policy():
    return qt.train_policy(Coin, updates=0, test_episodes=2).policy


@pytest.mark.parametrize(
    "source",
    [
        PayoutDrawnWhenMade,
        OwnGenerator,
        OwnGenerator(),
        OwnGenerator(random.Random(0)),
        OwnGenerator(np.random.RandomState(0)),
        SeedsTheGlobalGenerator,
        PayoutInTheClass,
        SamplesItsClassesSpace,
        generator_in_a_closure(),
        "SharedCoin-v0",
    ],
)
def test_bounds_cover_a_known_return_where_chance_would_be_shared(policy, source):
    environment, repeats, delta = Environment(source, return_range=RANGE), 20, 0.1
    found = [certify_policy(policy, environment, 100, delta=delta, seed=s) for s in range(repeats)]
    violations = sum(one.return_bound > 0.5 for one in found)
    assert binom.sf(violations - 1, repeats, delta) > 0.01
    # Independent episodes also have the binomial's spread, which replayed chance would not.
    means = 1 - np.array([one.empirical_risk for one in found])
    assert means.mean() == pytest.approx(0.5, abs=0.05)
    assert 0.025 < means.std() < 0.08


def test_a_torch_generator_is_seeded_anew(policy):
    torch = pytest.importorskip("torch")

    class Torched(Coin):
        def __init__(self):
            self.generator = torch.Generator().manual_seed(0)

        def toss(self):
            return torch.rand(1, generator=self.generator).item() < 0.5

    assert episode_returns(policy, Torched, 400).mean() == pytest.approx(0.5, abs=0.1)


def test_the_users_generators_are_left_as_they_were(policy):
    generator = np.random.default_rng(0)
    shared = type("Shared", (Coin,), {"toss": lambda self: generator.random() < random.random()})
    before = random.getstate()
    first, again = (episode_returns(policy, shared, 50) for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert random.getstate() == before
    assert generator.random() == np.random.default_rng(0).random()


def test_one_that_ignores_its_seed_is_certified_but_has_no_fixed_episodes(policy):
    assert 0.2 < certify_policy(policy, IgnoresItsSeed, return_range=RANGE).return_bound < 0.7
    with pytest.raises(qt.InputError, match="no fixed training episodes"):
        qt.train_policy(IgnoresItsSeed, train_episodes=10)


class Streak(Coin):
    length, last = 30, 0

    def toss(self):
        self.last = self.last if self.np_random.random() < 0.5 else 1 - self.last
        return self.last


class StreakInTheClass(Coin):
    last = 0

    def toss(self):
        StreakInTheClass.last ^= np.random.default_rng().random() < 0.3
        StreakInTheClass.tosses += 1
        return StreakInTheClass.last

    tosses = 0


def payouts_in_a_closure():
    payouts = itertools.cycle([0, 0, 1, 1, 1])
    return type("Cycling", (Coin,), {"toss": lambda self: next(payouts)})


def lakes_in_turn():
    maps = itertools.cycle([["SG", "FF"], ["SH", "FG"], ["SF", "GF"]])
    return lambda: gym.make("FrozenLake-v1", desc=next(maps), is_slippery=False)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (Streak, "from one episode to the next"),
        (Streak(), "from one episode to the next"),
        (lambda: TransformReward(NormalizeReward(Coin()), np.tanh), "from one episode to the next"),
        (StreakInTheClass, "share something that changes"),
        (payouts_in_a_closure(), "share something that changes"),
        (lakes_in_turn(), "share something that changes"),
    ],
)
def test_what_cannot_be_made_independent_trains_but_is_not_certified(source, cause):
    environment = Environment(source, return_range=RANGE)
    result = qt.train_policy(environment, updates=1, test_episodes=8, baseline=False)
    assert result.certificate is None and cause in result.note
    for refused in (certify_policy, episode_returns):
        with pytest.raises(qt.InputError, match=cause):
            refused(result.policy, environment)
    with pytest.raises(qt.InputError, match=cause):
        qt.train_policy(environment, train_episodes=4)


def test_a_drift_too_slow_for_the_probe_is_caught_on_the_certifying_episodes(policy):
    played = []

    class Seasons(Coin):
        def toss(self):
            played.append(None)
            return len(played) // 500 % 2

    environment = Environment(Seasons, return_range=RANGE)
    with pytest.raises(qt.InputError, match="not independent"):
        certify_policy(policy, environment, 600)
    result = qt.train_policy(environment, updates=0, test_episodes=600)
    assert result.certificate is None and "not independent" in result.note


def test_shared_state_that_only_the_policy_reaches_is_caught(policy):
    chosen, visits = policy.act(np.zeros(2)), []

    class Corridor(Coin):
        length = 30

        def begin(self):
            self.is_on_track = True

        def step(self, action):
            self.is_on_track &= action == chosen
            return super().step(action)

        def toss(self):
            visits.extend([None] * bool(self.is_on_track))
            return self.is_on_track and len(visits) < 50

    environment = Environment(Corridor, return_range=RANGE)
    with pytest.raises(qt.InputError, match="not independent"):
        certify_policy(policy, environment, 30)


class Curriculum(Coin):
    played = 0

    def begin(self):
        self.played += 1

    def toss(self):
        return self.np_random.random() < (0.95 if self.played <= 50 else 0.2)


class UnseededDays(Curriculum):
    def toss(self):
        return np.random.default_rng().random() < (0.9 if self.played % 5 == 1 else 0.1)


class GrowingCourse(Curriculum):
    """Later episodes begin as the first do, and then go on to lose it all."""

    def step(self, action):
        self.steps += 1
        is_last = self.steps == (2 if self.played <= 50 else 3)
        return np.zeros(2), 0.5 if self.steps < 3 else -1.0, is_last, False, {}


@pytest.mark.parametrize("source", [Curriculum, UnseededDays, GrowingCourse])
def test_a_first_episode_is_not_certified_for_the_later_ones(policy, source):
    environment = Environment(source, return_range=RANGE)
    with pytest.raises(qt.InputError, match="from one episode to the next"):
        certify_policy(policy, environment)
    result = qt.train_policy(environment, updates=0, test_episodes=200)
    assert result.certificate is None and "from one episode to the next" in result.note


def test_a_shared_log_does_no_harm(policy):
    log = []
    logged = type("Logged", (Coin,), {"begin": lambda self: log.append(self.np_random_seed)})
    found = episode_returns(policy, logged, 50)
    np.testing.assert_array_equal(found, episode_returns(policy, Coin, 50))


def test_an_environment_can_be_sent_to_another_process(policy):
    environment = Environment(OwnGenerator())
    sent = cloudpickle.loads(cloudpickle.dumps(environment))
    np.testing.assert_array_equal(
        *(episode_returns(policy, env, 30) for env in (environment, sent))
    )
