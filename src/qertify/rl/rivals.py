"""What a policy is compared with: random play, another policy, or any function."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qertify.backends.billing import rehearsed
from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.errors import InputError
from qertify.models.distributions import Outcomes
from qertify.rl.acting import Actor, random_actor
from qertify.rl.actions import MASK_KEYS, Actions, BoxActions, DiscreteActions
from qertify.rl.environment import Environment
from qertify.rl.episodes import play_to_certify, practise
from qertify.rl.policy import Policy, check_policy

RANDOM, NETWORK = "random play", "the classical network"

Opponent = str | Policy | Callable[..., Any]
Against = Opponent | list[Opponent] | tuple[Opponent, ...] | Mapping[str, Opponent]

OWN_NOISE = 1 << 60
"""Added to a rival's seeds: action noise in common would change the chance of winning."""
_NO_MEMORY = "A function that it is compared with keeps nothing from one call to the next."


class Rival(NamedTuple):
    actor: Callable[[IntArray], Actor]
    """From the seeds of its action noise."""
    engine: object = None
    assumption: str | None = None

    def returns(self, environment: Environment, seeds: IntArray) -> FloatArray:
        """On the policy's seeds."""
        actor = self.actor(seeds + OWN_NOISE)
        return rehearsed(self.engine, lambda: play_to_certify(environment, actor, seeds)).returns


def rivals_in(against: Against, environment: Environment) -> dict[str, Rival]:
    """The rivals by name, each checked against the environment."""
    if not isinstance(against, Mapping):
        listed = against if isinstance(against, list | tuple) else [against]
        names = list(map(_name_of, listed))
        if len(set(names)) < len(names):
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
        against = dict(zip(names, listed, strict=True))
    return {str(name): _rival(str(name), one, environment) for name, one in against.items()}


def _name_of(opponent: Opponent) -> str:
    if isinstance(opponent, str):
        return RANDOM
    if isinstance(opponent, Policy):
        return "the other policy"
    name = getattr(opponent, "__name__", "")
    return name if name.isidentifier() else "the function"


def _rival(name: str, opponent: Opponent, environment: Environment) -> Rival:
    if isinstance(opponent, Policy):
        check_policy(opponent, environment)
        return Rival(opponent.actor, opponent.model.engine)
    if isinstance(opponent, str) and opponent.lower() == "random":
        return Rival(lambda noise: random_actor(environment.actions, noise))
    if not callable(opponent):
        raise InputError(
            f"Cannot compare with {opponent!r:.80}. Give 'random', a Policy (qertify.load opens a"
            " saved one), or a function from an observation to an action."
        )
    actor = _function_actor(name, opponent, environment)
    practise(environment, actor, np.arange(1))  # a faulty function must not wait for training
    environment.close()
    return Rival(lambda _: actor, assumption=_NO_MEMORY)


def _function_actor(name: str, function: Callable[..., Any], environment: Environment) -> Actor:
    """The function gets each observation as its space has it, and a ``mask`` if it takes one."""
    with environment.make() as env:
        space = env.observation_space
    try:
        takes_mask = "mask" in inspect.signature(function).parameters
    except ValueError:  # a built-in
        takes_mask = False

    def outcome(row: NDArray[Any], allowed: BoolArray) -> Outcomes:
        mask = allowed.astype(np.int8)
        observation = _observation(space, iter(row.ravel()), mask)
        try:
            action = function(observation, mask=mask) if takes_mask else function(observation)
        except Exception as error:
            raise InputError(
                f"{name} failed on the observation {observation!r:.200} with"
                f" {type(error).__name__}: {error}"
            ) from error
        try:
            return _outcome(action, environment.actions)
        except (TypeError, ValueError):
            raise InputError(
                f"{name} gave {action!r:.80}, which is no action of {environment.name}. Make it"
                " return one action for one observation."
            ) from None

    def choose(rows: NDArray[Any], allowed: BoolArray, episodes: IntArray, step: int) -> Outcomes:
        return np.array(list(map(outcome, rows, allowed)))

    return choose


def _observation(space: Any, numbers: Iterator[Any], mask: NDArray[Any] | None = None) -> Any:
    """The observation whose row holds these numbers. A row leaves out the mask."""
    if isinstance(space, spaces.Dict):
        is_masked = mask is not None and len(mask) > 0
        return {
            key: mask if is_masked and key in MASK_KEYS else _observation(part, numbers)
            for key, part in space.items()
        }
    if isinstance(space, spaces.Tuple):
        return tuple(_observation(part, numbers) for part in space)
    if isinstance(space, spaces.Discrete):
        return int(next(numbers))
    return np.fromiter(numbers, space.dtype, np.prod(space.shape, dtype=int)).reshape(space.shape)


def _outcome(action: Any, actions: Actions) -> Outcomes:
    """The outcome that gives this action. A ``Box`` action is later clipped, as a policy's is."""
    values = np.asarray(action, dtype=np.float64).reshape(len(actions.sizes) or actions.count)
    if not np.isfinite(values).all():
        raise ValueError
    if isinstance(actions, BoxActions):
        return values
    is_single = isinstance(actions, DiscreteActions)
    indices = values - (actions.first if isinstance(actions, DiscreteActions) else actions.firsts)
    if (indices % 1).any() or (indices < 0).any() or (indices >= actions.sizes).any():
        raise ValueError
    return indices.astype(np.int64).reshape(() if is_single else -1)
