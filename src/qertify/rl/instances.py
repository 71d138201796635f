"""An environment as it really is: its wrappers, its time limit, and what its user has changed."""

import copy
import inspect
import pickle
import re
import reprlib
from collections.abc import Iterator
from contextlib import closing, suppress
from types import CellType, FunctionType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence

from qertify.base.functions import global_names, rebound, replace_functions
from qertify.rl.side_by_side import Env

DRAWN = "drawn for each episode"

_NUMBERS = (int, float, np.number, np.bool_)
_DATA = (int, float, str, list, tuple, dict, np.ndarray, np.generic)
_SECRET = re.compile("(?i)key|token|secret|passw|auth|credential")
# gymnasium.make adds these, and they leave observations and rewards alone.
_USUAL_WRAPPERS = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.TimeLimit,
)
# These hold no code of the user's, and pass on each step with its reward.
_REWARD_KEEPERS = (
    *_USUAL_WRAPPERS,
    gym.wrappers.ClipAction,
    gym.wrappers.DtypeObservation,
    gym.wrappers.FilterObservation,
    gym.wrappers.FlattenObservation,
    gym.wrappers.FrameStackObservation,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.RescaleAction,
    gym.wrappers.RescaleObservation,
    gym.wrappers.ReshapeObservation,
    gym.wrappers.TimeAwareObservation,
)


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, and then the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def time_limit(env: Env) -> int | None:
    """The tightest of its limits. Its spec shows only the outermost."""
    limits = (layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit))
    return min((limit._max_episode_steps for limit in limits), default=None)


def added_wrappers(env: Env) -> list[str]:
    """The names of the wrappers that may change what it does, from the inside out."""
    *wrappers, _ = layers(env)
    return [type(one).__name__ for one in wrappers[::-1] if type(one) not in _USUAL_WRAPPERS]


def keeps_rewards(env: Env) -> bool:
    """Whether its wrappers leave the range of returns as it was."""
    *wrappers, _ = layers(env)
    return all(type(wrapper) in _REWARD_KEEPERS for wrapper in wrappers)


def action_space(env: Env) -> Any:
    """Its action space. ``ClipAction`` declares no bounds, but those that it clips to act."""
    space = getattr(env, "action_space", None)
    for layer in layers(env):
        if type(layer) is gym.wrappers.ClipAction and layer.action_space is space:
            return action_space(layer.env)
    return space


def settings(env: Env, twin: Env) -> dict[str, Any]:
    """Its arguments, and the attributes that were changed.

    One that differs in ``twin``, another copy, has no one value to show.
    """

    def of(one: Env) -> dict[str, Any]:
        spec = one.unwrapped.spec
        return (spec.kwargs if spec else {}) | _changed_attributes(one)

    ours, theirs = of(env), of(twin)
    for name, value in ours.items():
        if isinstance(value, _DATA) and repr(value) != repr(theirs.get(name)):
            ours[name] = DRAWN
    return ours


def _changed_attributes(env: Env) -> dict[str, Any]:
    """What has been set on one of Gymnasium's environments since it was made from its spec.

    Another has no standard form to compare with, so all its settings count.
    """
    spec = env.unwrapped.spec
    if spec is None or not str(spec.entry_point).startswith("gymnasium.envs."):
        return _own_settings(env.unwrapped)
    with closing(load_env_creator(str(spec.entry_point))(**spec.kwargs)) as standard:
        usual = vars(standard).copy()

    def is_changed(name: str, value: Any) -> bool:
        if isinstance(usual.get(name), _DATA):
            return not data_equivalence(usual[name], value, exact=True)
        return callable(value) and name not in usual  # a method that has been replaced

    return {name: value for name, value in vars(env.unwrapped).items() if is_changed(name, value)}


def _own_settings(env: Env) -> dict[str, Any]:
    """The data that it keeps under its constructor's names, and its other public numbers."""
    if type(env).__module__.startswith("qertify."):
        return {}
    held = vars(env)
    found = {}
    for name in inspect.signature(type(env).__init__).parameters:
        value = held.get(name, held.get(f"_{name}"))
        if isinstance(value, _DATA) and not (isinstance(value, str) and _SECRET.search(name)):
            found[name] = value
    public = (name for name in held if not name.startswith("_"))
    return found | {name: held[name] for name in public if isinstance(held[name], _NUMBERS)}


def exact_copy(env: Env) -> Env:
    """A deep copy that keeps what was set after the environment was made.

    ``EzPickle``, which the Box2D and MuJoCo environments use, copies only the constructor's
    arguments. Here only what cannot be copied, such as a physics world, is left as they make it.
    A wrapper's function that refers to the environment refers, in the copy, to the copy.
    """
    memo: dict[int, Any] = {}
    made = copy.deepcopy(env, memo)
    twins = {}
    for original, twin in zip(layers(env), layers(made), strict=True):
        twins[id(original)] = twin
        if isinstance(original, EzPickle):
            _copy_attributes(original, twin, memo)
    replace_functions(memo, lambda function: _reading(twins, function))
    return made


def _copy_attributes(original: Env, twin: Env, memo: dict[int, Any]) -> None:
    for name, value in vars(original).items():
        copied = len(memo)
        try:
            vars(twin)[name] = copy.deepcopy(value, memo)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError):
            while len(memo) > copied:  # forget what was left half made
                memo.popitem()


def _reading(twins: dict[int, Env], function: FunctionType) -> FunctionType:
    """The function, with cells and globals of its own wherever they hold what has a twin."""
    namespace = function.__globals__
    named = {name: id(namespace.get(name)) for name in global_names(function.__code__)}
    if changed := {name: twins[key] for name, key in named.items() if key in twins}:
        namespace = namespace | changed
    cells = list(function.__closure__ or ())
    for position, cell in enumerate(cells):
        with suppress(ValueError, KeyError):  # it is empty, or holds something else
            cells[position] = CellType(twins[id(cell.cell_contents)])
    return rebound(function, namespace, tuple(cells))


def describe(name: str, settings: dict[str, Any], wrappers: list[str], removed: list[str]) -> str:
    shown = ", ".join(f"{key}={reprlib.repr(value)}" for key, value in settings.items())
    text = name + (f" ({shown})" if shown else "") + "".join(f" in {one}" for one in wrappers)
    return f"{text}, without {' or '.join(removed)}" if removed else text
