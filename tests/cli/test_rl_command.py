import json
import sys

import numpy as np
import pytest

import qertify as qt
from qertify.rl import BANDIT, PAPER_SETTINGS, VALUE_TASK
from qertify.rl.policy_gradient import PPO
from tests.rl.toys import Rig, Walk

TOYS = "tests.rl.toys"


def test_the_command_certifies_saves_and_reports(cli, tmp_path):
    saved, report = tmp_path / "policy.json", tmp_path / "report.html"
    options = [
        "--return-range",
        0,
        5,
        "--updates",
        5,
        "--train-episodes",
        20,
        "--test-episodes",
        64,
    ]
    outcome = cli("rl", f"{TOYS}:ToyWalk-v0", *options, "--json", "-o", saved, "--report", report)
    result = json.loads(outcome.out)
    assert outcome.code == 0
    assert (
        result["pac_bayes"]["return_bound"]
        < result["certificate"]["return_bound"]
        < result["mean_return"]
    )
    assert result["return_interval"][0] < result["mean_return"] < result["return_interval"][1]
    assert qt.load(saved).act([[50.0], [150.0]]).tolist() == [7, 8]
    assert "The certificate from the training seeds" in report.read_text()


def test_a_module_in_the_current_folder_and_its_arguments_are_found(cli, tmp_path, monkeypatch):
    (tmp_path / "my_lake.py").write_text(
        "import gymnasium\ndef make(slips, name):\n    assert slips is False\n"
        "    return gymnasium.make('FrozenLake-v1', is_slippery=slips, map_name=name)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    arguments = ["--env-arg", "slips=FALSE", "--env-arg", "name=8x8"]
    outcome = cli("rl", "my_lake:make", *arguments, "--updates", 0, "--test-episodes", 2)
    assert outcome.code == 0 and "6 qubits" in outcome.out


def test_a_file_gives_an_environment_and_a_rival_unless_its_name_is_taken(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("my_walk.py", "json.py"):
        (tmp_path / name).write_text(
            f"from {TOYS} import Walk\ndef rule(x):\n    return 7 + int(x[0] > 100)\n"
        )
    file, quick = tmp_path / "my_walk.py", ["--updates", 0, "--test-episodes", 30, "--json"]
    outcome = cli("rl", f"{file}:Walk", "--against", f"{file}:rule", *quick)
    assert json.loads(outcome.out)["certificates"]["comparisons"][f"{file}:rule"]["wins"] == 0
    assert "another module named json" in cli("rl", f"{tmp_path / 'json.py'}:Walk").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["CartPol-v1"], "Unknown environment 'CartPol-v1'"),
        (["no_such_module:Env-v0"], "No module named 'no_such_module'"),
        (["Pendulum-v1", "--algorithm", "fitted-q"], "Use ppo"),
        ([f"{TOYS}:Reads"], "cannot read a Text"),
        ([f"{TOYS}:Gestures"], "action space Tuple"),
        ([VALUE_TASK], "fit_value"),
        ([f"{TOYS}:Camera"], "image observations"),
        ([f"{TOYS}:Endless"], "--max-steps"),
        ([f"{TOYS}:NanReward"], "a reward with the value NaN"),
        ([f"{TOYS}:InfiniteObservation"], "an observation with the value inf"),
        ([f"{TOYS}:WrongShape"], "shape (1,)"),
        ([f"{TOYS}:ManyFlags"], "as terminated or truncated"),
        (["no_such_file.py:Env"], "no file no_such_file.py"),
        ([f"{TOYS}:OldStyle"], "terminated, truncated"),
        ([f"{TOYS}:Counting", "--train-episodes", 5], "not independent"),
        ([f"{TOYS}:Walk", "--return-range", 0, 1], "outside the return range"),
        ([BANDIT, "--return-range", 1, 0], "lowest return first"),
        ([BANDIT, "--env-arg", "colour=red"], "colour"),
        ([BANDIT, "--env-arg", "colour"], "NAME=VALUE"),
        ([BANDIT, "--algorithm", "dqn"], "ppo, reinforce"),
        ([BANDIT, "--algorithm", "fitted-q", "--sampled"], "greedy"),
        ([BANDIT, "--discount", "nan"], "discount"),
        ([BANDIT, "--delta", 1], "delta"),
        ([BANDIT, "--test-episodes", 10**12], "past the limit"),
    ],
)
def test_bad_input_gets_one_message_that_names_the_cause(cli, arguments, cause):
    outcome = cli("rl", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_bad_python_arguments_are_named():
    shared = Walk()
    for env, options, cause in [
        (BANDIT, {"circuit": qt.hardware_efficient(3, 1)}, "3 inputs"),
        ("Acrobot-v1", {"circuit": qt.hardware_efficient(6, 1)}, "only one readout"),
        (BANDIT, {"episodes": 3}, "no setting 'episodes'"),
        (lambda: shared, {}, "same object"),
        (3, {}, "Gymnasium id"),
    ]:
        with pytest.raises(qt.InputError, match=cause):
            qt.train_policy(env, **options)


def test_ctrl_c_keeps_and_certifies_the_best_policy_so_far(cli, tmp_path, monkeypatch):
    expected = qt.train_policy(BANDIT, updates=5).policy.model.parameters
    learn, calls = PPO.learn, iter(range(7))

    def learn_until_interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        learn(*arguments)

    monkeypatch.setattr(PPO, "learn", learn_until_interrupted)
    outcome = cli("rl", BANDIT, "--json", "-o", tmp_path / "policy.json")
    result = json.loads(outcome.out)
    assert (outcome.code, result["stopped"], result["updates"]) == (130, "interrupted", 7)
    assert result["certificate"]["return_bound"] > 0.6
    np.testing.assert_array_equal(qt.load(tmp_path / "policy.json").model.parameters, expected)
    with pytest.raises(KeyboardInterrupt):  # a study must not take half a run for a whole one
        qt.train_policy(BANDIT, **PAPER_SETTINGS | {"algorithm": "ppo"})


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("nan", "a reward with the value NaN"), ("raise", "in step with OSError: the rig is offline")],
)
def test_a_failing_environment_is_named_and_costs_no_policy(
    cli, tmp_path, monkeypatch, fault, cause
):
    learn, saved = PPO.learn, tmp_path / "policy.json"

    def fail_after(updates):
        calls = iter(range(updates - 1))

        def learn_and_break(*arguments):
            learn(*arguments)
            if next(calls, None) is None:
                Rig.fault = fault

        monkeypatch.setattr(Rig, "fault", None)
        monkeypatch.setattr(PPO, "learn", learn_and_break)

    expected = qt.train_policy(Rig, updates=5, test_episodes=2, certify=False).policy
    fail_after(7)
    outcome = cli("rl", f"{TOYS}:Rig", "-o", saved)
    assert outcome.code == 2 and cause in outcome.err and "Saved" in outcome.err
    np.testing.assert_array_equal(qt.load(saved).model.parameters, expected.model.parameters)
    fail_after(7)
    with pytest.raises(qt.rl.FaultyEnvironmentError, match=cause) as caught:
        qt.train_policy(Rig)
    np.testing.assert_array_equal(caught.value.policy.model.parameters, expected.model.parameters)
    before = saved.read_bytes()  # one that fails at once must not replace a trained policy
    assert cli("rl", f"{TOYS}:Rig", "-o", saved).code == 2 and saved.read_bytes() == before


def test_randomised_policies_and_value_functions_survive_saving(tmp_path):
    path, states = tmp_path / "model.json", np.random.default_rng(0).uniform(-1, 1, (50, 4))
    result = qt.train_policy(BANDIT, updates=1, train_episodes=5, greedy=False)
    qt.save(result.pac_bayes.model, path)
    assert (
        qt.load(path).draw(1).act(states, 2) == result.pac_bayes.model.draw(1).act(states, 2)
    ).all()
    fitted = qt.fit_value(VALUE_TASK, steps=5, every_state=True, test_episodes=20)
    qt.save(fitted.value_function, path)
    np.testing.assert_array_equal(
        qt.load(path).predict(states), fitted.value_function.predict(states)
    )
    assert "R²" in qt.report(fitted).verdict
    with pytest.raises(qt.InputError, match=r"\.policy"):
        qt.save(result, path)


def test_a_policy_refuses_what_it_cannot_read(tmp_path):
    lake = qt.train_policy("FrozenLake-v1", updates=0, test_episodes=2).policy
    box = qt.train_policy(BANDIT, updates=0, test_episodes=2).policy
    for policy, observation in [
        (lake, 16),
        (lake, 1.5),
        (box, [0, 0, 0]),
        (box, [0, 0, 0, np.nan]),
        (box, "left"),
    ]:
        with pytest.raises(qt.InputError, match="observation"):
            policy.act(observation)
    qt.save(lake, path := tmp_path / "policy.json")
    path.write_text(path.read_text().replace('"states": 16', '"states": 64'))
    with pytest.raises(qt.InputError, match="damaged"):
        qt.load(path)
