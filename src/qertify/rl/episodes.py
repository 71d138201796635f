"""Playing episodes side by side, with one call of the actor for each step of them all."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.progress import track
from qertify.errors import TooLargeError
from qertify.models.distributions import Outcomes
from qertify.rl.acting import Actor
from qertify.rl.environment import MOST_COPIES, Environment
from qertify.rl.faults import FaultyEnvironmentError
from qertify.rl.independence import (
    DependentEpisodesError,
    carries_state,
    fresh_copies,
    one_copy,
    shares_state,
)
from qertify.rl.sharing import SharedState
from qertify.rl.side_by_side import SideBySide
from qertify.rl.stepping import Transitions, each_step

_MOST_RECORDED = 50_000_000  # steps * (inputs + 3): with what learning adds, a few gigabytes
_FALSE_ALARMS = 0.001


class Episodes(NamedTuple):
    returns: FloatArray
    steps: int
    transitions: Transitions


def practise(
    environment: Environment, actor: Actor, seeds: IntArray, *, record: int = 0
) -> Episodes:
    """Play an episode for each seed in the fastest way, for learning. None may be certified on.

    The transitions of the first ``record`` are kept.
    """
    players, width = environment.side_by_side(replay=False), environment.width(replay=False)
    return _play(environment, players, width, actor, seeds, record)


def play(
    environment: Environment,
    actor: Actor,
    seeds: IntArray,
    *,
    replay: bool = False,
    record: int = 0,
) -> Episodes:
    """Play an independent episode for each seed, and keep the transitions of the first ``record``.

    With ``replay``, each episode is the one that its seed names. Without, a standard environment's
    vector form may be used, which is faster but draws all its episodes from one seed.
    """
    if environment.habits.dependence:
        raise DependentEpisodesError(environment.habits.dependence)
    if environment.is_standard:
        players, width = environment.side_by_side(replay), environment.width(replay)
        return _play(environment, players, width, actor, seeds, record)
    shared = environment.shared_state()
    with shared.borrowed():
        if not environment.habits.shares:
            shared.reseed_shared(f"watching {seeds[0]}")
            before = shared.snapshot()
            played = _in_new_copies(environment, shared, MOST_COPIES, actor, seeds, record)
            # This actor may reach what the probe's random actions did not.
            if before.is_same(shared.snapshot()):
                return played
        return _in_turn(environment, shared, actor, seeds, record)


def play_to_certify(
    environment: Environment, actor: Actor, seeds: IntArray, *, record: int = 0
) -> Episodes:
    """As ``play``, but refuses an environment in which a reused copy earns other returns.

    New copies play only first episodes, and the probe is too short to meet a curriculum.
    """
    if environment.is_standard:
        return play(environment, actor, seeds, record=record)
    noting, chosen = _noting(actor, len(seeds))
    played = play(environment, noting, seeds, record=record)
    shared = environment.shared_state()
    with shared.borrowed():
        if environment.habits.follows_seed:
            agree = _repeats_exactly(environment, shared, chosen, seeds, played.returns)
        else:
            agree = _repeats_on_average(environment, shared, actor, seeds, played.returns)
    if not agree:
        raise carries_state(environment.name)
    return played


def play_to_test(
    environment: Environment, actor: Actor, seeds: IntArray, *, record: int = 0
) -> tuple[Episodes, DependentEpisodesError | None]:
    """Episodes to certify on. Failing that, episodes to look at, and the reason why."""
    try:
        return play_to_certify(environment, actor, seeds, record=record), None
    except DependentEpisodesError as error:
        return practise(environment, actor, seeds, record=record), error


def _noting(actor: Actor, count: int) -> tuple[Actor, list[list[Outcomes]]]:
    """An actor that notes its choices, and for each episode those of its latest playing."""
    chosen: list[list[Outcomes]] = [[] for _ in range(count)]

    def noting(seen: NDArray[Any], allowed: BoolArray, episodes: IntArray, step: int) -> Outcomes:
        outcomes = actor(seen, allowed, episodes, step)
        for row, episode in enumerate(episodes.tolist()):
            chosen[episode][step:] = [outcomes[row : row + 1]]
        return outcomes

    return noting, chosen


def _repeats_exactly(
    environment: Environment,
    shared: SharedState,
    chosen: list[list[Outcomes]],
    seeds: IntArray,
    returns: FloatArray,
) -> bool:
    """Whether the same actions earn the same in one copy, and end it, episode after episode."""
    with one_copy(environment.make, shared, environment.reader) as used:
        for seed, outcomes, first in zip(seeds.tolist(), chosen, returns, strict=True):
            actions = environment.actions(np.concatenate(outcomes))
            again = used(seed).earned(seed, actions.copy())
            if again != (first, True):  # the copies may only have drawn other maps when made
                with one_copy(environment.make, shared, environment.reader) as new:
                    if again != new(seed).earned(seed, actions):
                        return False
    return True


def _repeats_on_average(
    environment: Environment,
    shared: SharedState,
    actor: Actor,
    seeds: IntArray,
    returns: FloatArray,
) -> bool:
    """Whether the actor earns as much in one copy, by a paired t-test."""
    if len(seeds) < 2:
        return True
    gaps = returns.copy()
    with one_copy(environment.make, shared, environment.reader) as used:
        for episode, seed in enumerate(seeds.tolist()):
            steps = each_step(used(seed), actor, np.array([seed]), first=episode)
            gaps[episode] -= sum(float(rows.rewards[0]) for rows in steps)
    error = gaps.std(ddof=1) / len(gaps) ** 0.5
    return bool(abs(gaps.mean()) <= error * stdtrit(len(gaps) - 1, 1 - _FALSE_ALARMS / 2))


def _in_turn(
    environment: Environment, shared: SharedState, actor: Actor, seeds: IntArray, record: int
) -> Episodes:
    """Play one episode at a time. If they change what they share, show that it did not matter.

    Then every episode is played again in reverse order with the same actions, and must earn the
    same. A count or a log passes, and a drifting payout does not.
    """
    noting, chosen = _noting(actor, len(seeds))

    def repeating(_: NDArray[Any], allowed: BoolArray, episodes: IntArray, step: int) -> Outcomes:
        earlier = chosen[-1 - int(episodes[0])]
        if step == len(earlier):
            raise shares_state(environment.name)
        return earlier[step]

    before = shared.snapshot()
    played = _in_new_copies(environment, shared, 1, noting, seeds, record)
    if not before.has_same_objects(shared.snapshot()):
        again = _in_new_copies(environment, shared, 1, repeating, seeds[::-1], record=0)
        if not np.array_equal(again.returns[::-1], played.returns):
            raise shares_state(environment.name)
    return played


def _in_new_copies(
    environment: Environment,
    shared: SharedState,
    width: int,
    actor: Actor,
    seeds: IntArray,
    record: int,
) -> Episodes:
    copies = fresh_copies(environment.make, shared, environment.reader, in_turn=width == 1)
    with closing(copies):
        return _play(environment, copies, width, actor, seeds, record)


def _play(
    environment: Environment,
    players: SideBySide,
    width: int,
    actor: Actor,
    seeds: IntArray,
    record: int,
) -> Episodes:
    returns, steps = np.zeros(len(seeds)), 0
    log: list[Transitions] = []
    with track(len(seeds), f"Playing {environment.name}") as advance:
        for first in range(0, len(seeds), width):
            for rows in each_step(players, actor, seeds[first : first + width], first):
                returns[rows.episodes] += rows.rewards
                steps += len(rows.episodes)
                if rows.episodes[-1] < record:
                    log.append(rows)
                elif rows.episodes[0] < record:
                    log.append(rows.at(rows.episodes < record))
            if first + width < record and steps * (environment.n_inputs + 3) > _MOST_RECORDED:
                raise TooLargeError(
                    f"{record:,} episodes of {environment.name} are too many to learn from at"
                    f" once: the first {first + width:,} already hold {steps:,} steps. Ask for"
                    " fewer."
                )
            advance(width)
    _check_returns(environment, returns)
    columns = zip(*log, strict=True) if log else [[np.empty(0)]] * len(Transitions._fields)
    batch = Transitions(*map(np.concatenate, columns))
    return Episodes(returns, steps, batch._replace(rewards=batch.rewards.astype(np.float64)))


def _check_returns(environment: Environment, returns: FloatArray) -> None:
    if environment.return_range is not None:
        low, high = environment.return_range
        slack = 1e-9 * (high - low)  # for round-off in a sum of rewards
        outside = (returns < low - slack) | (returns > high + slack)
        if np.count_nonzero(outside):
            raise FaultyEnvironmentError(
                f"An episode of {environment.name} returned {returns[outside][0]:.10g}, outside the"
                f" return range {low:g} to {high:g}. Give a range that holds for every possible"
                " episode."
            )
