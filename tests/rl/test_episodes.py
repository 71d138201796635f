from contextlib import suppress

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import qertify as qt
from qertify.rl import BANDIT, GATED_MDP, VALUE_TASK, Environment, Policy
from qertify.rl.acting import random_actor
from qertify.rl.actions import DiscreteActions
from qertify.rl.encoding import DiscreteEncoder
from qertify.rl.episodes import play
from tests.rl.toys import Walk, altered


def rule(x):
    return int(x[0] * x[1] - x[2] * x[3] + x[0] / 2 > 0)


@pytest.mark.parametrize("task", [BANDIT, VALUE_TASK, GATED_MDP])
def test_tasks_pass_gymnasiums_checker(task):
    check_env(gym.make(task).unwrapped, skip_render_check=True)


@given(st.sampled_from([(BANDIT, 1), (VALUE_TASK, 6), (GATED_MDP, 8)]), st.integers(0, 2**31))
def test_tasks_follow_their_formulas(task, seed):
    (name, horizon), rng = task, np.random.default_rng(seed)
    env = gym.make(name)
    x, _ = env.reset(seed=seed)
    for step in range(1, horizon + 1):
        action = rng.integers(env.action_space.n)
        moved, reward, terminated, truncated, _ = env.step(action)
        sign = 1 if name == VALUE_TASK or action == rule(x) else -1
        assert reward == (2 * rule(x) - 1 if name == VALUE_TASK else action == rule(x))
        np.testing.assert_allclose(moved, np.tanh(1.3 * sign * np.roll(x, 1) + 0.2 * x), atol=1e-14)
        assert (terminated, truncated) == (step == horizon, False)
        x = moved


def test_start_states_are_uniform_and_independent():
    starts, _ = gym.make_vec(BANDIT, 40_000).reset(seed=np.arange(40_000))
    np.testing.assert_allclose(starts.mean(axis=0), 0, atol=0.015)
    np.testing.assert_allclose(
        np.cov(np.hstack([starts[1:], starts[:-1]]).T), np.eye(8) / 3, atol=0.01
    )


@pytest.mark.parametrize("source", ["CartPole-v1", "FrozenLake-v1", GATED_MDP, Walk])
def test_replays_match_a_plain_loop_over_single_episodes(source):
    # More than one vector of single environments.
    environment, seeds = Environment(source), np.arange(70) * 11
    actor = random_actor(environment.actions, seeds)
    returns, steps, batch = play(environment, actor, seeds, replay=True, record=67)
    env, lengths = environment.make(), []
    for number, seed in enumerate(seeds):
        seen, rewards, ended = [env.reset(seed=int(seed))[0]], [], False
        while not ended:
            chosen = actor(None, batch.allowed[:1], np.array([number]), len(rewards))
            action = chosen[0] + environment.actions.first
            observation, reward, terminated, truncated, _ = env.step(action)
            seen, rewards, ended = [*seen, observation], [*rewards, reward], terminated or truncated
        lengths.append(len(rewards))
        assert returns[number] == sum(rewards)
        own = batch.episodes == number
        assert own.sum() == (len(rewards) if number < 67 else 0)
        if number < 67:
            np.testing.assert_array_equal(batch.observations[own], seen[:-1])
            np.testing.assert_array_equal(batch.next_observations[own], seen[1:])
            assert batch.terminated[own].tolist() == [False] * (len(rewards) - 1) + [terminated]
    assert steps == sum(lengths)


def test_an_environments_own_vector_form_stops_counting_at_each_episodes_end():
    environment, seeds = Environment("CartPole-v1", max_steps=20), np.arange(300)
    returns, _, batch = play(
        environment, random_actor(environment.actions, seeds), seeds, record=300
    )
    fallen = np.abs(batch.next_observations[:, 2]) > np.radians(12)
    np.testing.assert_array_equal(batch.terminated, fallen)
    np.testing.assert_array_equal(returns, np.bincount(batch.episodes))
    assert returns.max() == 20 and 0 < fallen.sum() < 300
    assert set(np.flatnonzero(returns < 20)) <= set(batch.episodes[fallen])


@pytest.mark.parametrize(
    ("link", "outputs", "greedy", "epsilon", "chances"),
    [
        ("sigmoid", [0.7], False, 0.0, [expit(-0.7), expit(0.7)]),
        ("softmax", [900.0, 901.0, 899.0], False, 0.0, softmax([0, 1, -1])),
        ("identity", [0.0, 2.0, 1.0], True, 0.3, [0.1, 0.8, 0.1]),
        ("sigmoid", [-0.1], True, 0.0, [1, 0]),
    ],
)
def test_actions_have_the_stated_chances(link, outputs, greedy, epsilon, chances):
    head = qt.Head(link, bias=True, dense_outputs=len(outputs))
    model = qt.CircuitModel.start(qt.reuploading(1, 1), head, rng=0)
    only_biases = np.r_[np.zeros(model.n_parameters - len(outputs)), outputs]
    actions = DiscreteActions(len(chances))
    policy = Policy(model.with_parameters(only_biases), DiscreteEncoder(1), actions, greedy)
    episodes, allowed = np.arange(40_000), np.ones((40_000, len(chances)), dtype=bool)
    chosen = policy.agent.actor(episodes, epsilon)(np.zeros(40_000), allowed, episodes, 3)
    shares = np.bincount(chosen, minlength=len(chances)) / 40_000
    np.testing.assert_allclose(shares, chances, atol=0.01)


ODD_VALUES = [
    *(
        None,
        "1",
        b"1",
        1j,
        10**30,
        np.nan,
        {},
        {"action_mask": "all"},
        object(),
        [],
        [[1], [2, 3]],
    ),
    *(True, 1, [1.0], np.ones(1), np.ones(2), np.ones((1, 1)), np.array(["a"]), np.float16(1)),
]


@pytest.mark.parametrize("position", range(5))
def test_whatever_a_step_returns_is_read_or_refused_by_name(position):
    def with_value(value):
        def change(x, *rest):
            parts = [x, *rest]
            return tuple([*parts[:position], value, *parts[position + 1 :]] if x > 100 else parts)

        return altered(change)

    policy = qt.train_policy(Walk, updates=0, test_episodes=2, certify=False).policy
    for value in ODD_VALUES:
        try:
            returns = qt.rl.episode_returns(policy, Environment(with_value(value), max_steps=5), 9)
        except qt.rl.FaultyEnvironmentError as error:
            assert "Altered" in str(error)
        else:
            assert set(returns) <= set(range(6))


def test_whatever_a_policy_is_shown_gets_an_action_or_is_refused():
    for env, good in [(Walk, [1.0]), ("Taxi-v4", 3), ("Blackjack-v1", (12, 3, 0))]:
        policy = qt.train_policy(env, updates=0, test_episodes=2, certify=False).policy
        for value in ODD_VALUES:
            for observation, mask in [(value, None), (good, value), (value, np.ones(6))]:
                with suppress(qt.InputError):
                    assert set(np.ravel(policy.act(observation, mask=mask))) <= set(range(9))
