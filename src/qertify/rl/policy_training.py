"""``train_policy``: train, test, analyse and certify."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from qertify.backends.billing import rehearsed
from qertify.base.arrays import FloatArray, IntArray
from qertify.circuits import Circuit
from qertify.engines import Engine
from qertify.errors import InputError
from qertify.models import CircuitModel, Distribution
from qertify.models.conditions import is_simulated, with_noise, with_shots
from qertify.rl.baseline import Baseline, train_baseline
from qertify.rl.certification import (
    NEEDS_RANGE,
    certificates_from,
    describe,
    pac_bayes_certificate,
    with_comparison,
    with_rival,
)
from qertify.rl.checks import seeded
from qertify.rl.environment import MOST_COPIES, Environment, Source, as_environment
from qertify.rl.episodes import Episodes, play, play_to_test, practise
from qertify.rl.faults import FaultyEnvironmentError
from qertify.rl.fisher import analyze_within_masks
from qertify.rl.heads import starting_model
from qertify.rl.keeping import AT_THE_TOP, SOLVED
from qertify.rl.learning import INTERRUPTED, Run, Streams
from qertify.rl.noise import draw_seeds
from qertify.rl.policy import Policy, default_circuit
from qertify.rl.replay import Replay
from qertify.rl.result import PolicyResult
from qertify.rl.rivals import NETWORK, RANDOM, Against, Rival, rivals_in
from qertify.rl.settings import learning_rates
from qertify.rl.statements import Asked
from qertify.rl.stepping import Transitions
from qertify.training.settings import Training

_TEST_STEPS, _BILLED_TEST_STEPS = 50_000, 2000
_FISHER_EPISODES, _FISHER_STATES = 256, 512
_RANDOM_EPISODES = 64, 256


def train_policy(
    env: Environment | Source,
    circuit: Circuit | None = None,
    *,
    distribution: Distribution | None = None,
    seed: int = 0,
    return_range: Sequence[float] | None = None,
    certify: bool = True,
    baseline: bool | None = None,
    delta: float = 0.05,
    threshold: float | None = None,
    tail: float = 0.1,
    against: Against = (),
    noise: Any = None,
    shots: int | None = None,
    engine: str | Engine = "auto",
    on_trained: Callable[[Policy], object] | None = None,
    **settings: Any,
) -> PolicyResult:
    """Train a circuit policy by reward, then measure and certify its return on new episodes.

    Ctrl-C ends training and keeps the best policy so far. If the environment fails, that policy is
    the ``.policy`` of the ``FaultyEnvironmentError``.

    Args:
        env: a Gymnasium id, a class or function that makes an environment, an environment to
            copy, or a ``qertify.rl.Environment``, which takes a time limit and arguments too.
        circuit: one with an input for each number of an observation. Default: ``default_circuit``.
        distribution: how the outputs become actions. By default it follows from their space. A
            policy with a distribution of your own cannot be saved, as a model file holds no code.
        seed: fixes the starting weights and every episode.
        return_range: the lowest and highest return that an episode could have, if it is not known.
        certify: False skips the certificates.
        baseline: also train a classical network of the same size. By default, if ``certify``.
        delta: the chance that each certificate is allowed to be wrong.
        threshold: certify the chance of this return, as ``certify_returns`` does.
        tail: the share of the worst episodes that the CVaR is the mean of.
        against: rivals, as for ``certify_returns``. Random play and the classical network are
            compared with in any case.
        noise: as for ``noisy``. Training, the test and the certificates all run under it.
        shots: measure each observation with so many shots, as ``engine=Shots(shots)`` does.
        engine: runs the test episodes. Training always uses exact simulation.
        on_trained: is given the policy before it is tested, or when the environment fails.
        settings: the fields of ``qertify.rl.Training``, such as ``algorithm``, ``updates``,
            ``test_episodes`` and ``greedy``.

    Returns:
        A ``PolicyResult``, with ``.policy``, ``.mean_return``, ``.certificate.return_bound`` and
        the other ``.certificates``.

    Example:
        >>> import qertify as qt
        >>> result = qt.train_policy("qertify/InteractionBandit-v0", updates=20)
        >>> result.certificate.return_bound > 0.5
        True
    """
    training = Training.of(settings)
    asked = Asked(delta, threshold, tail)
    if not certify and (threshold is not None or against):
        raise InputError("threshold and against ask for certificates. Leave out certify=False.")
    learning, testing, replaying = seeded(seed).spawn(3)
    streams = Streams(*learning.spawn(4))
    same_streams = copy.deepcopy(streams)
    tester = with_shots(engine, shots, seed)
    with closing(as_environment(env, return_range)) as environment:
        rivals = rivals_in(against, environment)
        circuit = default_circuit(environment) if circuit is None else circuit
        encoder = environment.encoder_for(circuit)
        circuit, noise_name = with_noise(circuit, noise)
        start = starting_model(circuit, environment, training, distribution, streams.starting)
        run = Run(environment, start, encoder, training, streams=streams)
        run.train(learning_rates(training, start))
        policy = _policy_of(run, environment, engine=tester, noise_name=noise_name)
        if run.fault is not None and not run.curve:
            raise run.fault
        if on_trained is not None:
            on_trained(policy)
        count = training.test_episodes or _usual_test_episodes(environment, run, tester.billed)
        seeds = draw_seeds(count, testing)
        with _keeping(policy):
            if run.fault is not None:
                raise run.fault
            test = rehearsed(tester, lambda: _test(environment, policy, seeds, run.train_seeds))
            steps = test.played.transitions
            met = steps.at(testing.permutation(len(steps.rewards))[:_FISHER_STATES])
            result = _measured(environment, training, run, policy, test, met=met, seed=seed)
            if certify and not test.doubt:
                inputs = policy.encoder(met.observations) if training.theorem == 2 else None
                result = _certified(
                    result, environment, run, inputs=inputs, asked=asked, rng=replaying
                )
                result = _compared(result, rivals, environment, seeds)
        if run.stopped == INTERRUPTED or not (certify if baseline is None else baseline):
            return result
        as_long = replace(training, updates=len(run.curve))
        network = train_baseline(environment, start, as_long, seeds=seeds, streams=same_streams)
        return _beside(result, network, environment)


def _policy_of(run: Run, environment: Environment, **conditions: Any) -> Policy:
    agent = run.agent
    assert isinstance(agent.model, CircuitModel)
    return Policy(
        replace(agent.model, **conditions),
        agent.encoder,
        agent.actions,
        greedy=agent.greedy,
        obeys_masks=agent.obeys_masks,
        parts=environment.layout.nested_parts,
    )


@contextmanager
def _keeping(policy: Policy) -> Iterator[None]:
    """Hand the policy over with any fault of the environment's."""
    try:
        yield
    except FaultyEnvironmentError as error:
        error.policy = policy
        error.add_note("The best policy so far is this error's .policy.")
        raise


class _Test(NamedTuple):
    played: Episodes
    train_return: float | None = None
    doubt: str | None = None
    """Why these episodes cannot be certified on."""


def _usual_test_episodes(environment: Environment, run: Run, is_billed: bool) -> int:
    if is_billed:
        return int(np.clip(_BILLED_TEST_STEPS / run.episode_length, 10, 200))
    most = 10_000 if environment.is_standard else 2000  # any other is made anew for each episode
    return int(np.clip(_TEST_STEPS / run.episode_length, 200, most))


def _test(
    environment: Environment, policy: Policy, seeds: IntArray, fixed: IntArray | None
) -> _Test:
    """All that runs on the policy's engine: new episodes, and a replay of the ``fixed`` ones."""
    played, error = play_to_test(environment, policy.actor(seeds), seeds, record=_FISHER_EPISODES)
    if error is not None:
        doubt = f"There is no certificate, and the interval may be too narrow. {error}"
        return _Test(played, doubt=doubt)
    if fixed is None:
        return _Test(played)
    # A sampling policy meets each seed with several action noises, or luck would swamp the gap.
    rounds = 1 if policy.greedy else max(1, len(seeds) // len(fixed))
    again = np.tile(fixed, rounds)
    actor = policy.actor(again + (np.repeat(np.arange(rounds), len(fixed)) << 31))
    return _Test(played, float(play(environment, actor, again, replay=True).returns.mean()))


def _measured(
    environment: Environment,
    training: Training,
    run: Run,
    policy: Policy,
    test: _Test,
    met: Transitions,
    seed: int,
) -> PolicyResult:
    played, train_return, doubt = test
    count = len(played.returns)
    mean = float(played.returns.mean())
    error = float(played.returns.std(ddof=1) / count**0.5)
    margin = error * float(stdtrit(count - 1, 0.975))
    episodes = training.train_episodes or run.episodes
    length = played.steps / count
    kappa = training.kappa or length
    analysis = analyze_within_masks(
        policy.model,
        policy.encoder(met.observations),
        met.allowed if policy.obeys_masks else None,
        rows=max(1, round(episodes * length)),
        kappa=kappa,
    )
    return PolicyResult(
        environment=environment.name,
        algorithm=training.algorithm,
        greedy=policy.greedy,
        mean_return=mean,
        standard_error=error,
        return_interval=(mean - margin, mean + margin),
        test_episodes=count,
        random_return=run.random_return,
        train_return=train_return,
        gap=None if train_return is None else train_return - mean,
        effective_dimension=analysis.effective_dimension,
        ranking_score=analysis.ranking_score,
        kappa=kappa,
        train_episodes=episodes,
        updates=len(run.curve),
        steps=run.steps,
        stopped=_confirmed(run.stopped, mean, environment),
        analysis=analysis,
        seed=seed,
        policy=policy,
        returns=played.returns,
        curve=np.array(run.curve),
        timing=run.timing,
        replay=Replay(policy, environment),
        normalisers=tuple(environment.normalisers),
        note=doubt,
    )


def _confirmed(reason: str, test_return: float, environment: Environment) -> str:
    """Why training stopped. A claim of success, made on a few episodes, must hold in the test."""
    highest = environment.return_range and environment.return_range[1]
    goal = {SOLVED: environment.solved_at, AT_THE_TOP: highest}.get(reason)
    if goal is None or test_return >= goal:
        return reason
    return f"a check in training reached {goal:g}, but the test episodes fall short of that"


def _certified(
    result: PolicyResult,
    environment: Environment,
    run: Run,
    inputs: FloatArray | None,
    asked: Asked,
    rng: np.random.Generator,
) -> PolicyResult:
    policy, trained_on = result.policy, result.train_episodes
    found = certificates_from(
        result.returns,
        policy,
        environment,
        asked,
        seed=result.seed,
        trained_on=trained_on,
        random_return=run.random_return,
    )
    result = replace(result, certificate=found.mean, certificates=found)
    if found.mean is None:
        return replace(result, note=NEEDS_RANGE)
    if run.train_seeds is None or not is_simulated(policy.model.engine):
        return result
    draws = int(np.clip(4 * _TEST_STEPS / run.episode_length, 400, 4000))
    subject = describe(policy, environment, trained_on, run.random_return)
    bound = pac_bayes_certificate(
        policy, environment, run.train_seeds, asked.delta, subject, rng, inputs=inputs, draws=draws
    )
    return replace(result, pac_bayes=bound)


def _compared(
    result: PolicyResult, rivals: dict[str, Rival], environment: Environment, seeds: IntArray
) -> PolicyResult:
    """Compare with random play and the rivals. One that fails must not cost the rest."""
    found = result.certificates
    assert found is not None
    for name, rival in (rivals_in("random", environment) | rivals).items():
        try:
            paired = seeds if name in rivals else _few_of(seeds, environment, rival)
            found = with_rival(found, name, rival, environment, paired)
        except InputError as error:
            found = replace(
                found, notes=(*found.notes, f"The policy was not compared with {name}. {error}")
            )
    if RANDOM in found.comparisons:
        result = replace(result, random_return=found.comparisons[RANDOM].rival_return)
    return replace(result, certificates=found)


def _few_of(seeds: IntArray, environment: Environment, rival: Rival) -> IntArray:
    """The first seeds, as random episodes can be long. Two other episodes show how long."""
    if environment.width(replay=False) > MOST_COPIES:
        return seeds  # a vector form pairs its episodes only in equal batches
    others = np.arange(2)
    length = practise(environment, rival.actor(others), others).steps / len(others)
    return seeds[: int(np.clip(_TEST_STEPS / length, *_RANDOM_EPISODES))]


def _beside(
    result: PolicyResult, network: Baseline | None, environment: Environment
) -> PolicyResult:
    found = result.certificates
    if found is not None and network is not None and network.is_independent:
        found = with_comparison(found, NETWORK, network.returns, environment)
    return replace(result, baseline=network, certificates=found)
