"""``select_policy``: which ansatz to use in an environment."""

import functools
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np

from qertify.base.checks import check_delta
from qertify.base.rounding import confidence
from qertify.base.threads import thread_count
from qertify.certificates import Certificate
from qertify.engines import find_engine
from qertify.errors import prefixed
from qertify.rl.acting import random_actor
from qertify.rl.certification import NEEDS_RANGE, describe, episode_returns, fresh_certificate
from qertify.rl.checks import seeded
from qertify.rl.environment import Environment, Source, as_environment
from qertify.rl.episodes import practise
from qertify.rl.independence import DependentEpisodesError, Habits
from qertify.rl.policy import default_circuit
from qertify.rl.policy_training import train_policy
from qertify.rl.result import PolicyResult
from qertify.rl.statements import Asked, Chance
from qertify.rl.stepping import Transitions
from qertify.studies.selection.comparison import (
    Circuits,
    Entry,
    RunTrial,
    Trial,
    check_seeds,
    compare,
    list_entries,
)
from qertify.studies.selection.records import Selection
from qertify.studies.workers import process_pool, starting_workers

_WORTH_A_POOL = 4.0  # seconds of work; a process takes one or two to start
_PROCEDURE = (
    "Each candidate was trained from each seed ({seeds} in all), and validated on {episodes:,} new"
    " episodes. The policy is the recommended candidate's best run. A certificate counts further"
    " episodes, played after that choice."
)


def select_policy(
    env: Environment | Source,
    circuits: Circuits | None = None,
    *,
    entanglers: Sequence[str] = ("none", "linear", "ring"),
    layers: Sequence[int] = (1, 2, 3),
    qubits: int | None = None,
    seeds: int = 2,
    episodes: int = 200,
    delta: float = 0.05,
    return_range: Sequence[float] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Selection:
    """Compare circuits in an environment by their mean return, recommend one, and certify it.

    Args:
        env: The environment, as for ``train_policy``.
        circuits: Your own candidates, as a list or by name.
        entanglers: Without ``circuits``, the entanglers to try in the default circuit.
        layers: The depths to try in it.
        qubits: Its width.
        seeds: How many times to train each candidate.
        episodes: New episodes to validate each run on, and as many again to certify the winner.
        delta: The chance that the certificate is allowed to be wrong.
        return_range: The lowest and highest return that an episode could have.
        seed: The same seed gives the same result.
        **settings: Passed to ``train_policy``, such as ``updates``, ``noise`` or ``shots``.

    Returns:
        A ``Selection``, whose ``.model`` is the policy that its certificate covers.

    Example:
        >>> import qertify as qt
        >>> found = qt.select_policy("qertify/InteractionBandit-v0", layers=[1], updates=2)
        >>> found.certificate.unit
        'episode'
    """
    check_delta(delta)
    entries = list_entries(circuits, entanglers, layers)
    check_seeds(seeds, entries)
    *run_seeds, final_seed = seeded(seed).choice(2**31, seeds + 1, replace=False).tolist()
    with closing(as_environment(env, return_range)) as environment:
        trial = functools.partial(_trial, environment, run_seeds, qubits, episodes, settings)
        is_exact = find_engine(settings.get("engine", "auto")).exact  # others keep accounts
        runs = len(entries) * seeds if is_exact else 1
        with _spread(trial, environment, entries[0], runs) as (run, is_spread):
            found = compare(entries, run, seeds, "return", threaded=is_spread)
        best = max((one.outcome for one in found.winning_trials), key=lambda run: run.mean_return)
        procedure = _PROCEDURE.format(seeds=seeds, episodes=episodes)
        certificate, notes = _certified(best, environment, episodes, delta=delta, seed=final_seed)
        return found.conclude(best.policy, certificate, best.analysis, procedure, seed, notes)


def _trial(
    environment: Environment,
    seeds: list[int],
    qubits: int | None,
    episodes: int,
    settings: dict[str, Any],
    entry: Entry,
    index: int,
) -> Trial:
    circuit = entry.circuit or default_circuit(environment, qubits=qubits, **entry.shape)
    run = train_policy(
        environment, circuit, seed=seeds[index], test_episodes=episodes, certify=False, **settings
    )
    if run.interrupted:
        raise KeyboardInterrupt
    return Trial(
        outcome=run,
        circuit=run.policy.model.circuit,
        inputs=np.random.default_rng(seeds[0]).uniform(-1, 1, (8, circuit.n_inputs)),
        analysis=run.analysis,
        train_score=run.train_return,
        scores=run.returns,
    )


def _certified(
    best: PolicyResult, environment: Environment, episodes: int, *, delta: float, seed: int
) -> tuple[Certificate | None, tuple[str, ...]]:
    """The certificate on the winner's mean return, or notes on what stands in its place."""
    try:
        returns = episode_returns(best.policy, environment, episodes, seed)
    except DependentEpisodesError as error:
        return None, (f"There is no certificate. {error}",)
    if environment.return_range is None:
        chance = Chance.of(returns, Asked(delta), environment.solved_at)
        promise = f"The winner is certified with {confidence(delta)} confidence. {chance.statement}"
        return None, (promise, NEEDS_RANGE)
    subject = describe(best.policy, environment, best.train_episodes, best.random_return)
    return fresh_certificate(returns, delta, subject), ()


@contextmanager
def _spread(
    trial: RunTrial, environment: Environment, first: Entry, runs: int
) -> Iterator[tuple[RunTrial, bool]]:
    """Yield what runs a trial, and whether it does so in another process.

    Environments step in Python, so threads would only take turns. The first trial runs here, and
    shows whether the rest are worth processes.
    """
    workers = min(thread_count(), runs - 1)
    if workers < 2 or environment.habits != Habits():
        yield trial, False
        return
    started = time.perf_counter()
    with prefixed(f"Candidate {first.name!r}"):
        done = trial(first, 0)
    is_long = (time.perf_counter() - started) * (runs - 1) > _WORTH_A_POOL
    with ExitStack() as stack:
        pool = stack.enter_context(process_pool(workers)) if is_long else None
        if pool is not None and not _plays_alike(pool, environment):
            pool = None

        def run(entry: Entry, index: int) -> Trial:
            if entry is first and index == 0:
                return done
            if pool is None:
                return trial(entry, index)
            return pool.submit(trial, entry, index).result()

        yield run, pool is not None


def _plays_alike(pool: Executor, environment: Environment) -> bool:
    """Whether the environment is the same in another process, which imports its module afresh."""
    with starting_workers():
        future = pool.submit(_random_play, environment)
    here = _random_play(environment)
    return future.exception() is None and all(map(np.array_equal, here, future.result()))


def _random_play(given: Environment) -> Transitions:
    seeds = np.arange(8)
    with closing(as_environment(given)) as environment:
        actor = random_actor(environment.actions, seeds)
        return practise(environment, actor, seeds, record=len(seeds)).transitions
