import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt
from qertify.rl import Environment, certify_policy
from qertify.rl.encoding import DiscreteEncoder

QUICK = {"updates": 15, "test_episodes": 60, "batch_episodes": 64, "baseline": False}


class OneStep(gym.Env):
    """Shows a sample of its observation space, and pays ``pay(action)`` once."""

    observation_space = spaces.Box(-1, 1, (2,), np.float64)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.draw()
        return self.x, self.info()

    def draw(self):
        return self.np_random.uniform(-1, 1, 2)

    def info(self):
        return {}

    def step(self, action):
        assert action in self.action_space
        return self.x, float(self.pay(action)), True, False, {}


class Dial(OneStep):
    action_space = spaces.Box(np.float32([[10, -0.01]]), np.float32([[30, 0.01]]))

    def pay(self, action):
        return 1 - np.mean(((action[0] - [20, 0]) / [10, 0.01] - self.x * 0.8) ** 2) / 4


class Unbounded(OneStep):
    action_space = spaces.Box(np.array([-np.inf, 0]), np.inf, dtype=np.float64)

    def pay(self, action):
        return np.exp(-((action[0] - self.x[0]) ** 2))


class Levers(OneStep):
    action_space = spaces.MultiDiscrete([3, 2], start=[-1, 5])

    def pay(self, action):
        return np.mean(action == [np.sign(self.x[0]), 5 + (self.x[1] > 0)])


class Switches(OneStep):
    action_space = spaces.MultiBinary([1, 2])

    def pay(self, action):
        return np.mean(action == (self.x > 0))


class Cards(OneStep):
    observation_space = spaces.Tuple([spaces.Discrete(5, start=1), spaces.Box(0, 9, (1, 2))])

    def draw(self):
        return int(self.np_random.integers(1, 6)), np.float32(self.np_random.uniform(0, 9, (1, 2)))

    def pay(self, action):
        return action == (self.x[0] in (2, 5))


class Nested(OneStep):
    observation_space = spaces.Dict(
        lamps=spaces.MultiBinary(2), inner=spaces.Dict(side=spaces.Discrete(2))
    )

    def draw(self):
        lamps = self.np_random.integers(2, size=2, dtype=np.int8)
        return {"lamps": lamps, "inner": {"side": int(self.np_random.integers(2))}}

    def pay(self, action):
        return action == self.x["inner"]["side"]


class Grid(OneStep):
    observation_space = spaces.MultiDiscrete([3, 4])

    def draw(self):
        return self.np_random.integers([3, 4])

    def pay(self, action):
        return action == (self.x[0] == 1)


class MaskInInfo(OneStep):
    """The highest action pays most, and is allowed half the time. Nothing observed says when."""

    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = np.int8([1, 1, self.np_random.integers(2)])
        return self.shown(), self.told()

    def shown(self):
        return self.x

    def told(self):
        return {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action], "an action that is not allowed"
        reward, self.mask = action / self.mask.nonzero()[0][-1], np.zeros(3, np.int8)
        return self.shown(), reward, True, False, self.told()


class MaskInObservation(MaskInInfo):
    observation_space = spaces.Dict(x=OneStep.observation_space, action_mask=spaces.MultiBinary(3))

    def shown(self):
        return {"x": self.x, "action_mask": self.mask}

    def told(self):
        return {}


class MaskByMethod(MaskInInfo):
    def told(self):
        return {}

    def action_masks(self):
        return [bool(flag) for flag in self.mask]


class MaskedLevers(Levers):
    def info(self):
        return {"action_mask": (np.int8([1, 0, 1]), np.int8([self.x[1] <= 0, self.x[1] > 0]))}

    def pay(self, action):
        assert action[0] != 0 and action[1] == 5 + (self.x[1] > 0)
        return super().pay(action)


MASKED = [MaskInInfo, MaskInObservation, MaskByMethod, MaskedLevers]


def mask_for(env, info):
    return env.action_masks() if isinstance(env, MaskByMethod) else info


@pytest.mark.parametrize("kind", [Dial, Unbounded, Levers, Switches, Cards, Nested, Grid, *MASKED])
def test_each_space_is_learnt_certified_saved_and_analysed(kind, tmp_path):
    result = qt.train_policy(kind, return_range=(0, 1), **QUICK)
    assert result.random_return < result.certificate.return_bound + 0.1
    assert result.mean_return > 0.9 and result.effective_dimension >= 0
    qt.save(result.policy, tmp_path / "policy.json")
    loaded, env = qt.load(tmp_path / "policy.json"), kind()
    seen, masks, actions, rewards = [], [], [], []
    for seed in range(30):
        observation, info = env.reset(seed=seed)
        seen.append(observation)
        masks.append(mask_for(env, info))
        actions.append(loaded.act(observation, mask=masks[-1]))
        rewards.append(env.step(actions[-1])[1])
    assert np.mean(rewards) > 0.85
    np.testing.assert_array_equal(result.policy.act(seen, mask=masks), actions)
    assert qt.analyze(loaded, seen).weights == result.analysis.weights
    assert certify_policy(loaded, kind, 20, return_range=(0, 1)).return_bound > 0.5


@pytest.mark.parametrize("kind", [Dial, MaskedLevers])
def test_a_sampling_policy_gets_pac_bayes_and_a_report(kind, tmp_path):
    settings = QUICK | {"updates": 1, "train_episodes": 10, "greedy": False}
    result = qt.train_policy(Environment(kind, max_steps=500, return_range=(0, 1)), **settings)
    qt.save(result.pac_bayes.model, tmp_path / "posterior.json")
    observation, info = (env := kind()).reset(seed=0)
    drawn = qt.load(tmp_path / "posterior.json").draw(0)
    assert drawn.act(observation, mask=info) in env.action_space
    assert kind.__name__ in qt.report(result).title


@pytest.mark.parametrize("name", ["Blackjack-v1", "Taxi"])
def test_a_batch_from_a_vector_environment_is_read_as_its_rows_are(name):
    name = next(known for known in gym.registry if known.startswith(name))
    policy = qt.train_policy(name, updates=0, test_episodes=2, certify=False).policy
    observations, infos = gym.make_vec(name, 3, "sync").reset(seed=[5, 6, 7])
    singles = [gym.make(name).reset(seed=seed) for seed in (5, 6, 7)]
    expected = [policy.act(observation, mask=info) for observation, info in singles]
    assert policy.act(observations, mask=infos).tolist() == expected
    inputs = [policy.circuit_inputs(observation)[0] for observation, _ in singles]
    np.testing.assert_array_equal(policy.circuit_inputs(observations), inputs)


@pytest.mark.parametrize("algorithm", ["reinforce", "fitted-q", "q-learning"])
def test_every_algorithm_keeps_to_the_masks(algorithm):
    settings = QUICK | {"algorithm": algorithm, "updates": 40, "batch_episodes": 32}
    assert qt.train_policy(MaskInInfo, **settings).mean_return > 0.9


def test_one_logit_for_two_actions_keeps_to_the_masks_and_then_has_no_fisher_information():
    class Forced(OneStep):
        def info(self):
            return {"action_mask": [self.x[0] < 0, self.x[0] >= 0]}

        def pay(self, action):
            return action == (self.x[0] >= 0)

    result = qt.train_policy(Forced, qt.reuploading(2, 1), greedy=False, **QUICK | {"updates": 1})
    assert (result.mean_return, result.random_return, result.effective_dimension) == (1, 1, 0)


def test_an_analysis_keeps_to_the_masks_that_observations_hold_or_says_that_it_has_none():
    def untrained(kind):
        return qt.train_policy(kind, updates=0, test_episodes=2, certify=False).policy

    policy, x = untrained(MaskInObservation), np.array([0.3, -0.2])
    free, forced = ([{"x": x, "action_mask": mask}] for mask in ([1, 1, 1], [0, 1, 0]))
    plain = qt.analyze(policy.model, policy.circuit_inputs(free))
    assert qt.analyze(policy, free).effective_dimension == pytest.approx(plain.effective_dimension)
    assert qt.analyze(policy, forced).effective_dimension == 0 < plain.effective_dimension
    assert "every action allowed" in qt.analyze(untrained(MaskInInfo), [x]).computed_on


def test_a_policy_that_learnt_with_masks_refuses_to_act_without_a_sound_one():
    policy = qt.train_policy(MaskInInfo, updates=0, test_episodes=2, certify=False).policy
    for mask, cause in [
        (None, "trained with action masks"),
        ({}, "trained with action masks"),
        ([1, 1], "each of the 3 choices"),
        ([0, 1, 2], "a 0 or a 1"),
        ([0, 0, 0], "allows no action"),
    ]:
        with pytest.raises(qt.InputError, match=cause):
            policy.act([0.0, 0.0], mask=mask)
    with pytest.raises(qt.rl.FaultyEnvironmentError, match="not allowed"):
        Environment(MaskInInfo, masks=False)


def test_a_nested_observation_with_a_part_missing_is_refused():
    policy = qt.train_policy(Nested, updates=0, test_episodes=2, certify=False).policy
    with pytest.raises(qt.InputError, match=r"\['inner'\]\['side'\]"):
        policy.act({"lamps": [0, 1]})


@given(st.integers(1, 700), st.booleans())
def test_no_two_states_have_the_same_inputs(states, factored):
    inputs = DiscreteEncoder(states, -3, factored)(np.arange(states) - 3)
    assert len(np.unique(inputs, axis=0)) == states


def test_a_circuit_with_an_input_for_each_binary_digit_is_given_those():
    circuit = qt.reuploading(4, 1, inputs=6, readouts=["Z0", "Z1", "Z2", "Z3"])
    cliff = Environment("CliffWalking-v1", max_steps=5)
    policy = qt.train_policy(cliff, circuit, updates=0, test_episodes=2).policy
    assert cliff.n_inputs == 7 and policy.circuit_inputs(37).tolist() == [[1, -1, 1, -1, -1, 1]]
