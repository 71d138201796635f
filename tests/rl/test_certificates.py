import numpy as np
import pytest
from scipy.stats import binomtest

import qertify as qt
from benchmarks.return_coverage import trained_coverage
from qertify.rl import BANDIT, GATED_MDP, Environment, certify_policy, episode_returns
from tests.rl.toys import Walk


@pytest.mark.parametrize("task", [BANDIT, GATED_MDP])
def test_both_certificates_cover_the_true_return(task):
    fresh, pac_bayes = trained_coverage(
        task, repeats=20, train_episodes=200, updates=4, truth_episodes=4000
    )
    assert fresh.holds and pac_bayes.holds
    assert fresh.mean_bound < 1.6 * fresh.mean_risk


@pytest.mark.parametrize(("theorem", "least"), [(1, 0.5), (2, 0.7)])
def test_pac_bayes_measures_the_posterior_and_beats_guessing_with_enough_seeds(theorem, least):
    result = qt.train_policy(BANDIT, train_episodes=2000, updates=20, theorem=theorem)
    bound = result.pac_bayes
    truth = episode_returns(bound.model, BANDIT, 20_000).mean()
    assert least < bound.return_bound < truth
    assert 1 - bound.empirical_risk == pytest.approx(truth, abs=0.03)
    assert (bound.certifying_units, bound.method) == (2000, f"theorem-{theorem}")
    assert not np.array_equal(*(bound.model.draw(seed).model.parameters for seed in (0, 1)))


def test_the_bandits_bound_is_the_exact_binomial_one():
    result = qt.train_policy(BANDIT, updates=3, test_episodes=150, delta=0.1)
    interval = binomtest(int(result.returns.sum()), 150, alternative="greater").proportion_ci(0.9)
    assert result.certificate.return_bound == pytest.approx(interval.low)


def test_kappa_counts_each_episode_once_unless_it_is_set():
    default, pooled = (
        qt.train_policy(GATED_MDP, train_episodes=10, updates=1, certify=False, kappa=k)
        for k in (None, 2)
    )
    assert default.kappa == 8
    assert default.ranking_score == pytest.approx(2 * pooled.ranking_score)


def test_without_a_range_it_trains_and_says_what_a_certificate_needs():
    result = qt.train_policy(Walk, updates=5, test_episodes=64)
    assert result.certificate is None and "--return-range" in str(result)
    assert result.mean_return > 1.5 * result.random_return
    with pytest.raises(qt.InputError, match="lowest and highest return"):
        certify_policy(result.policy, Walk)
    assert 2 < certify_policy(result.policy, Walk, return_range=(0, 5)).return_bound < 3.7
    with pytest.raises(qt.InputError, match="environment that it was trained on"):
        certify_policy(result.policy, BANDIT)
    for needs_a_policy in (certify_policy, episode_returns):
        with pytest.raises(qt.InputError, match="is a PolicyResult"):
            needs_a_policy(result, BANDIT)
    assert repr(result.policy).startswith("<Policy: 2 qubits")


def test_a_certificate_names_the_environments_settings():
    environment = Environment("FrozenLake-v1", max_steps=9, arguments={"is_slippery": False})
    covered = qt.train_policy(environment, updates=1, test_episodes=4).certificate.predictor
    assert "is_slippery=False" in covered and "max_steps=9" in covered


def test_episodes_that_measured_a_policy_do_not_certify_it():
    policy = qt.train_policy(GATED_MDP, updates=1, certify=False).policy
    measured = [8 - episode_returns(policy, GATED_MDP, seed=seed).mean() for seed in range(3)]
    counted = [certify_policy(policy, GATED_MDP, seed=seed).empirical_risk for seed in range(3)]
    assert measured != pytest.approx(counted)


def test_on_a_backend_only_the_measured_certificate_is_given():
    engine = qt.backend("aer", shots=64, seed=0)
    result = qt.train_policy(
        BANDIT,
        qt.hardware_efficient(4, 1),
        updates=2,
        train_episodes=4,
        test_episodes=4,
        engine=engine,
    )
    assert result.certificate.engine == engine.name and result.pac_bayes is None


def test_the_policy_that_is_handed_over_for_saving_has_its_backend():
    engine, kept = qt.backend("aer", shots=16, seed=0), []
    settings = {"updates": 1, "test_episodes": 2, "engine": engine, "on_trained": kept.append}
    result = qt.train_policy(Walk, return_range=(0, 5), **settings)
    assert kept == [result.policy] and result.policy.model.engine is engine
