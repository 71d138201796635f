import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import qertify as qt
from qertify.rl import (
    ALGORITHMS,
    BANDIT,
    GATED_MDP,
    PAPER_SETTINGS,
    VALUE_TASK,
    Environment,
    Training,
    fit_value,
)
from qertify.rl.critic import generalised_advantages
from qertify.rl.policy_gradient import clipped_slopes
from qertify.rl.settings import learning_rates
from tests.rl.toys import Walk


class Steady(gym.Env):
    """One state that pays 1 a step, until it terminates or is truncated after one step."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, self.terminates, not self.terminates, {}


@given(st.integers(0, 2**31))
def test_advantages_equal_their_defining_sum(seed):
    rng = np.random.default_rng(seed)
    episodes = rng.permutation(np.repeat([0, 1, 2], [1, 4, 6]))
    rewards, values = rng.normal(size=(2, 11))
    next_values = np.zeros(11)
    for number in range(3):
        own = np.flatnonzero(episodes == number)
        next_values[own[:-1]] = values[own[1:]]
    errors = rewards + 0.9 * next_values - values
    later = [errors[row:][episodes[row:] == number] for row, number in enumerate(episodes)]
    expected = [tail @ (0.9 * 0.8) ** np.arange(len(tail)) for tail in later]
    found = generalised_advantages(episodes, rewards, values, 0.9, 0.8)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@given(st.integers(0, 2**31))
def test_ppo_climbs_the_clipped_objective(seed):
    rng = np.random.default_rng(seed)
    (logits, direction), actions = rng.normal(size=(2, 30, 3)), rng.integers(3, size=30)
    before, advantages = rng.uniform(0.1, 0.6, 30), rng.normal(size=30)

    def objective(logits):
        chances = softmax(logits, axis=1)
        ratios = chances[np.arange(30), actions] / before
        clipped = np.minimum(ratios * advantages, ratios.clip(0.8, 1.2) * advantages)
        return clipped.sum()

    slope = clipped_slopes(qt.models.Categorical(), logits, actions, np.log(before), advantages)
    change = objective(logits + 1e-7 * direction) - objective(logits - 1e-7 * direction)
    assert np.sum(slope * direction) == pytest.approx(change / 2e-7, abs=1e-5)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_learns_the_gated_mdp(algorithm):
    result = qt.train_policy(GATED_MDP, algorithm=algorithm, updates=30, certify=False)
    assert result.random_return == pytest.approx(4, abs=0.3)
    assert result.mean_return > 6


@pytest.mark.parametrize("algorithm", ["fitted-q", "q-learning"])
@pytest.mark.parametrize(("terminates", "value"), [(True, 1.0), (False, 2.0)])
def test_q_values_go_on_past_a_truncation_but_not_a_termination(algorithm, terminates, value):
    settings = {
        "discount": 0.5,
        "updates": 5 if algorithm == "fitted-q" else 60,
        "keep_best": False,
        "test_episodes": 2,
    }
    policy = qt.train_policy(lambda: Steady(terminates), algorithm=algorithm, **settings).policy
    np.testing.assert_allclose(policy.model.outputs(policy.circuit_inputs(0)), value, atol=0.1)


def test_cartpole_is_solved_and_the_policy_balances_in_gymnasiums_own_loop():
    result = qt.train_policy("CartPole-v1")
    assert result.mean_return >= 475 and 450 <= result.certificate.return_bound < result.mean_return
    env, steps, ended = gym.make("CartPole-v1"), 0, False
    observation, _ = env.reset(seed=1)
    while not ended:
        observation, _, terminated, truncated, _ = env.step(result.policy.act(observation))
        steps, ended = steps + 1, terminated or truncated
    assert steps == 500


class Puck(gym.Env):
    """A force moves a mass in a line, at a quadratic cost. Random pushes send it far away."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-6, 10, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed, self.steps = self.np_random.normal(), 0.0, 0
        return [self.place, self.speed], {}

    def step(self, action):
        self.speed += 0.2 * float(action[0])
        self.place += 0.2 * self.speed
        self.steps += 1
        return [self.place, self.speed], -(self.place**2), False, self.steps == 20, {}


def test_a_system_that_drifts_without_bound_is_brought_to_rest():
    result = qt.train_policy(Puck, updates=40, test_episodes=200, baseline=False)
    assert result.mean_return > -5  # no force at all earns -20
    everyone, close_up = (figure.axes[0] for figure in qt.report(result).sections[0].figures)
    assert everyone.get_xlim()[0] < result.random_return < 10 * close_up.get_xlim()[0]


def test_states_near_a_time_limit_of_the_environments_own_are_not_fitted():
    class Clocked(Puck):
        def step(self, action):
            _, _, *ends = super().step(action)
            return [0.0, 0.0], 1.0, *ends

    fitted = fit_value(
        Clocked, every_state=True, discount=0.7, train_episodes=4, test_episodes=4, steps=100
    )
    # With the last steps too, the mean return to come would be 2.94.
    assert fitted.value_function.predict([0, 0]) == pytest.approx(1 / (1 - 0.7), abs=0.1)


def test_frozen_lake_without_slipping_is_solved():
    lake = Environment("FrozenLake-v1", arguments={"is_slippery": False})
    assert qt.train_policy(lake, test_episodes=10).mean_return == 1


def test_each_kind_of_parameter_has_its_own_rate():
    circuit = qt.reuploading(4, 2)
    model = qt.train_policy(
        BANDIT, circuit, updates=2, learning_rate=0, output_rate=0, certify=False
    ).policy.model
    moved = np.flatnonzero(model.parameters != model.initial_parameters)
    assert len(moved) > 0 and all(
        circuit.weight_names[index].startswith("scale") for index in moved
    )
    rates = learning_rates(Training(learning_rate=1, input_rate=2, output_rate=3), model)
    assert rates.tolist() == [2, 1, 1] * 8 + [3]


def test_a_few_fixed_contexts_are_overfitted_and_many_are_not():
    def gap(contexts, seed):
        circuit, settings = qt.hardware_efficient(4, 2, "full"), PAPER_SETTINGS | {"updates": 200}
        return qt.train_policy(
            BANDIT, circuit, train_episodes=contexts, seed=seed, certify=False, **settings
        ).gap

    assert np.mean([gap(8, seed) for seed in range(4)]) > 0.15
    assert abs(gap(2000, 0)) < 0.05


def test_with_fixed_seeds_only_those_episodes_shape_the_policy():
    def seeds_met(**settings):
        met = set()

        class Watched(Walk):
            def reset(self, *, seed=None, options=None):
                met.add(seed)
                return super().reset(seed=seed)

        snapshot = set()
        qt.train_policy(
            Watched, test_episodes=2, on_trained=lambda _: snapshot.update(met), **settings
        )
        return snapshot

    assert (
        len(seeds_met(train_episodes=6, updates=12) - seeds_met(train_episodes=6, updates=0)) == 6
    )


def test_the_same_seed_gives_the_same_result():
    first, again, other = (
        qt.train_policy(Walk, updates=2, test_episodes=20, seed=seed) for seed in (5, 5, 6)
    )
    assert first.to_dict() == again.to_dict() != other.to_dict()


def test_monte_carlo_values_match_the_six_step_sum():
    result = fit_value(
        VALUE_TASK, qt.reuploading(4, 4, readouts=["Z0", "Z1", "Z2", "Z3"]), train_episodes=500
    )
    x = starts = np.random.default_rng(0).uniform(-1, 1, (4000, 4))
    exact = np.zeros(4000)
    for step in range(6):
        exact += 0.9**step * np.sign(x[:, 0] * x[:, 1] - x[:, 2] * x[:, 3] + x[:, 0] / 2)
        x = np.tanh(1.3 * np.roll(x, 1, axis=1) + 0.2 * x)
    r2 = 1 - np.mean((result.value_function.predict(starts) - exact) ** 2) / exact.var()
    assert r2 > 0.3 and result.test_r2 == pytest.approx(r2, abs=0.08)


@pytest.mark.parametrize(("method", "value"), [("monte-carlo", 1.0), ("fitted-q", 2.0)])
def test_only_a_bootstrapped_value_looks_past_a_truncation(method, value):
    result = fit_value(
        lambda: Steady(False), method=method, discount=0.5, train_episodes=4, test_episodes=4
    )
    assert result.value_function.predict(0) == pytest.approx(value, abs=0.05)


@pytest.mark.parametrize(("threshold", "is_solved"), [(0.7, True), (0.99, False)])
def test_solved_is_judged_on_the_test_episodes(threshold, is_solved):
    class Lucky(Steady):
        pay = 1.0

        def step(self, action):
            return 0, self.pay, True, False, {}

    def luck_runs_out(_):
        Lucky.pay = 0.8

    name = f"Lucky{is_solved}-v0"
    gym.register(name, entry_point=lambda: Lucky(True), reward_threshold=threshold)
    result = qt.train_policy(name, test_episodes=10, on_trained=luck_runs_out)
    assert result.updates < 20
    assert ("solved" in str(result)) == is_solved


class Aim(gym.Env):
    """Pays for two numbers near (x / 2, -x / 2). Always playing 0 earns -1/6."""

    observation_space = gym.spaces.Box(-1, 1, (1,), np.float64)
    action_space = gym.spaces.Box(-3, 3, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1)
        return self.x, {}

    def step(self, action):
        assert action in self.action_space
        return self.x, -np.sum((action - self.x * [0.5, -0.5]) ** 2), True, False, {}


def test_a_policy_with_a_gaussian_learns_vectors_and_is_certified_and_saved(tmp_path):
    result = qt.train_policy(
        Aim, distribution=qt.models.Gaussian(), return_range=(-25, 0), updates=30
    )
    assert result.mean_return > max(-0.1, result.certificate.return_bound)
    qt.save(result.policy, tmp_path / "policy.json")
    action = qt.load(tmp_path / "policy.json").act([0.8])
    assert action in Aim.action_space
    np.testing.assert_array_equal(action, result.policy.act([0.8]))


def test_a_distribution_of_ones_own_acts_and_one_that_cannot_is_refused():
    class Contrary(qt.models.Categorical):
        def mode(self, outputs):
            return outputs.argmin(axis=-1)

    result = qt.train_policy(BANDIT, distribution=Contrary(), updates=20, keep_best=False)
    assert result.mean_return < 0.3
    for env, wrong in [(BANDIT, qt.models.Gaussian()), (Aim, qt.models.Categorical())]:
        with pytest.raises(qt.InputError, match="cannot draw the actions"):
            qt.train_policy(env, distribution=wrong)
