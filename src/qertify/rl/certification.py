"""Certificates on a policy's returns.

The independent unit is an episode: its seed and its action noise.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from qertify.backends.billing import rehearsed
from qertify.base.arrays import FloatArray, IntArray
from qertify.certificates import Certificate, Measure, Subject, hold_out, theorem_bound
from qertify.complexity import fisher_matrix
from qertify.errors import InputError
from qertify.rl.checks import check_count, seeded
from qertify.rl.environment import Environment, Source, as_environment
from qertify.rl.episodes import play, play_to_certify
from qertify.rl.noise import draw_seeds
from qertify.rl.policy import Policy, RandomisedPolicy, check_policy
from qertify.rl.replay import Replay
from qertify.rl.rivals import Against, Rival, rivals_in
from qertify.rl.statements import Asked, Chance, Comparison, CVaR, ReturnCertificates

NEEDS_RANGE = (
    "A bound on the mean or the CVaR needs the lowest and highest return that an episode could ever"
    " have. Give them with --return-range LOW HIGH, or return_range=(low, high). If costs have no"
    " limit there is no such range, unless the environment clips its rewards."
)

_NEW_COPIES = (
    "The bound is for an episode in a new copy of the environment, whose generators are seeded"
    " anew. It covers a reused copy only if that carries nothing over; playing these episodes again"
    " in one copy showed no sign that it does. Copies share no state outside Python's objects, such"
    " as a file or a server."
)
_FRESH = (
    "The episodes are independent draws from one distribution, and new ones come from it too. They"
    " played no part in making or choosing the policy, or what is stated about it."
)

# Streams of one seed; training has stream 0. Episodes that helped to choose a policy must not
# certify it.
_MEASURING, _CERTIFYING = 1, 2
_PRIOR_WIDTHS = (0.25, 0.5, 1.0, 2.0)
# In units of the weights' width: a head's scales grow to tens, where an angle moves by 1.
_HEAD_PRIOR_WIDTH = 8.0


def episode_returns(
    policy: Policy | RandomisedPolicy, env: Environment | Source, episodes: int = 200, seed: int = 0
) -> FloatArray:
    """Measure a policy on new, independent episodes.

    Args:
        policy: a trained policy, or the randomised one of a PAC-Bayes certificate.
        env: as for ``train_policy``.
        episodes: how many to play.
        seed: fixes them. They are not those that ``certify_policy`` plays with the same seed.

    Returns:
        Each episode's sum of rewards.

    Example:
        >>> import qertify as qt
        >>> policy = qt.train_policy(qt.rl.BANDIT, updates=1).policy
        >>> qt.rl.episode_returns(policy, qt.rl.BANDIT, episodes=3).shape
        (3,)
    """
    check_count("episodes", episodes)
    rng = seeded(seed, _MEASURING)
    seeds, parameters = draw_seeds(episodes, rng), None
    if isinstance(policy, RandomisedPolicy):
        parameters = policy.posterior.sample(episodes, rng)
        policy = policy.centre
    with closing(as_environment(env)) as environment:
        check_policy(policy, environment)
        return _returns(policy, environment, seeds, parameters)


def _returns(
    policy: Policy, environment: Environment, seeds: IntArray, parameters: FloatArray | None = None
) -> FloatArray:
    actor = policy.actor(seeds, parameters=parameters)
    played = rehearsed(policy.model.engine, lambda: play_to_certify(environment, actor, seeds))
    return played.returns


def certify_policy(
    policy: Policy,
    env: Environment | Source,
    episodes: int = 200,
    *,
    delta: float = 0.05,
    return_range: Sequence[float] | None = None,
    seed: int = 0,
) -> Certificate:
    """Bound a policy's expected return from new, independent episodes.

    Args:
        policy: a trained policy.
        env: as for ``train_policy``. One whose episodes cannot be made independent is refused.
        episodes: how many to play.
        delta: the chance that the bound is allowed to be wrong.
        return_range: the lowest and highest return that an episode could have, if it is not known.
        seed: fixes the episodes. The best answer of several seeds is not a bound.

    Returns:
        A ``Certificate``, whose ``.return_bound`` is the lower bound.

    Example:
        >>> import qertify as qt
        >>> policy = qt.train_policy(qt.rl.BANDIT, updates=20).policy
        >>> qt.rl.certify_policy(policy, qt.rl.BANDIT).return_bound > 0.5
        True
    """
    environment = as_environment(env, return_range)
    if environment.return_range is None:
        raise InputError(
            f"The range of returns of {environment.name} is unknown. {NEEDS_RANGE} certify_returns"
            " gives the certificates that need none."
        )
    mean = certify_returns(policy, environment, episodes, delta=delta, seed=seed).mean
    assert mean is not None
    return mean


def certify_returns(
    policy: Policy,
    env: Environment | Source,
    episodes: int = 200,
    *,
    threshold: float | None = None,
    tail: float = 0.1,
    against: Against = (),
    delta: float = 0.05,
    return_range: Sequence[float] | None = None,
    seed: int = 0,
) -> ReturnCertificates:
    """Certify a policy's chance of reaching a threshold, its mean and CVaR, and whom it beats.

    Args:
        policy: a trained policy.
        env: as for ``train_policy``. One whose episodes cannot be made independent is refused.
        episodes: how many the policy and each rival play.
        threshold: the return to reach. By default the environment's ``reward_threshold``, or else
            one that all but the worst ``tail`` of episodes are certified to reach.
        tail: the share of the worst episodes that the CVaR is the mean of.
        against: "random", a policy or a function from an observation to an action; or several, in
            a list or by name. Each plays the same seeds.
        delta: the chance that each statement is allowed to be wrong.
        return_range: the lowest and highest return that an episode could have, if it is not known.
            Without one, there is no bound on the mean or the CVaR.
        seed: fixes the episodes. The best answer of several seeds or thresholds is not a bound.

    Returns:
        A ``ReturnCertificates``, with ``.chance``, ``.mean``, ``.cvar`` and ``.comparisons``.

    Example:
        >>> import qertify as qt
        >>> policy = qt.train_policy(qt.rl.BANDIT, updates=20, certify=False).policy
        >>> found = qt.rl.certify_returns(policy, qt.rl.BANDIT, threshold=1, against="random")
        >>> found.chance.bound > 0.5, found.comparisons["random play"].verdict
        (True, 'beats')
    """
    asked = Asked(delta, threshold, tail)
    check_count("episodes", episodes)
    seeds = draw_seeds(episodes, seeded(seed, _CERTIFYING))
    with closing(as_environment(env, return_range)) as environment:
        check_policy(policy, environment)
        rivals = rivals_in(against, environment)
        returns = _returns(policy, environment, seeds)
        found = certificates_from(returns, policy, environment, asked, seed=seed)
        for name, rival in rivals.items():
            found = with_rival(found, name, rival, environment, seeds)
    return found


def certificates_from(
    returns: FloatArray,
    policy: Policy,
    environment: Environment,
    asked: Asked,
    *,
    seed: int,
    trained_on: int | None = None,
    random_return: float | None = None,
) -> ReturnCertificates:
    """All but the comparisons, from independent episodes that took no part in making the policy."""
    mean = cvar = None
    subject = describe(policy, environment, trained_on, random_return)
    if environment.return_range is not None:
        mean = fresh_certificate(returns, asked.delta, subject)
        cvar = CVaR.of(returns, asked, least=environment.return_range[0])
    return ReturnCertificates(
        environment=environment.name,
        episodes=len(returns),
        mean_return=float(returns.mean()),
        delta=float(asked.delta),
        mean=mean,
        chance=Chance.of(returns, asked, environment.solved_at, environment.return_range),
        cvar=cvar,
        comparisons={},
        covers=f"{subject.predictor}; run by {subject.engine}.",
        assumptions=(_FRESH, *subject.assumptions),
        notes=() if mean else (NEEDS_RANGE,),
        seed=seed,
        returns=returns,
        replay=Replay(policy, environment),
    )


def with_rival(
    found: ReturnCertificates, name: str, rival: Rival, environment: Environment, seeds: IntArray
) -> ReturnCertificates:
    """Add a comparison with the rival, who plays ``seeds``: the policy's, or the first of them."""
    found = with_comparison(found, name, rival.returns(environment, seeds), environment)
    if rival.assumption is None or rival.assumption in found.assumptions:
        return found
    return replace(found, assumptions=(*found.assumptions, rival.assumption))


def with_comparison(
    found: ReturnCertificates, name: str, theirs: FloatArray, environment: Environment
) -> ReturnCertificates:
    ours = found.returns[: len(theirs)]
    comparison = Comparison.of(ours, theirs, name, environment.return_range, delta=found.delta)
    return replace(found, comparisons=found.comparisons | {name: comparison})


def describe(
    policy: Policy,
    environment: Environment,
    trained_on: int | None = None,
    random_return: float | None = None,
) -> Subject:
    """What a bound on this policy's returns is about. One on their mean needs a range."""
    acting = "taking its best action" if policy.greedy else "sampling its actions"
    if environment.reader.has_masks or policy.obeys_masks:
        acting += " within any action masks" if policy.obeys_masks else " without the action masks"
    subject = Subject(
        f"the policy on {environment.description}, {acting}", unit="episode", model=policy
    )
    if not environment.is_standard:
        subject = subject.assuming(_NEW_COPIES)
    subject = subject.run_by(policy, "episode")
    if environment.return_range is None:
        return subject
    low, high = environment.return_range
    return replace(
        subject.assuming(f"Every possible return lies between {low:g} and {high:g}."),
        measure=replace(Measure.returns(low, high), guessing=random_return),
        training_units=trained_on,
    )


def fresh_certificate(returns: FloatArray, delta: float, subject: Subject) -> Certificate:
    """The bound from the returns of episodes that played no part in making the policy."""
    return hold_out(subject.measure.losses(returns), delta, subject)


def pac_bayes_certificate(
    policy: Policy,
    environment: Environment,
    train_seeds: IntArray,
    delta: float,
    subject: Subject,
    rng: np.random.Generator,
    inputs: FloatArray | None,
    draws: int = 2000,
) -> Certificate:
    """Theorem 2 of "Entanglement as a Structural Complexity Axis", or without ``inputs`` Theorem 1.

    The posterior's empirical return comes from replaying the training seeds: each draw of the
    parameters plays one of them, picked at random, to its end. Returns logged in training came from
    other policies, and are not used.
    """

    def losses(parameters: FloatArray, rng: np.random.Generator) -> FloatArray:
        seeds = rng.choice(train_seeds, len(parameters))
        actor = policy.actor(seeds, parameters=parameters)
        return subject.measure.losses(play(environment, actor, seeds, replay=True).returns)

    model = policy.model
    predictor = f"{subject.predictor}, with new weights from the posterior in each episode"
    is_weight = np.arange(model.n_parameters) < model.circuit.n_weights
    certificate = theorem_bound(
        model.initial_parameters,
        model.parameters,
        losses,
        len(train_seeds),
        delta,
        replace(subject, predictor=predictor),
        fisher=None if inputs is None else fisher_matrix(model.simulated(), inputs),
        live=model.live_parameters,
        scale=np.where(is_weight, 1.0, _HEAD_PRIOR_WIDTH),
        taus=_PRIOR_WIDTHS,
        draws=draws,
        search_draws=max(1, draws // 10),
        seed=rng,
    )
    assert certificate.posterior is not None
    return replace(certificate, model=policy.with_posterior(certificate.posterior))
