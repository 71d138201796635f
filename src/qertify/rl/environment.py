"""``Environment``: a Gymnasium id, factory or instance, checked once and ready to play."""

import copy
import functools
import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

from qertify.base.imports import importable
from qertify.circuits import Circuit
from qertify.errors import InputError, QertifyError
from qertify.rl import instances
from qertify.rl.actions import actions_of
from qertify.rl.checks import check_count
from qertify.rl.encoding import Encoder, blank_encoder, briefer
from qertify.rl.independence import Habits, Probe
from qertify.rl.normalisation import without_normalisers
from qertify.rl.observations import Layout, Part, array_spaces
from qertify.rl.ranges import ReturnRange, known_return_range
from qertify.rl.sharing import SharedState
from qertify.rl.side_by_side import Copies, Env, Reader, SideBySide, VectorForm

Source = str | Env | Callable[..., Env]

MOST_COPIES, _MOST_IN_A_VECTOR = 64, 2048
ENDLESS = 10_000
"""An episode with no time limit is taken to be endless after this many steps."""


class Environment:
    """Where episodes come from.

    Args:
        source: a Gymnasium id, a function or class that makes an environment, or an environment to
            copy. ``"file.py:name"`` and ``"module:name"`` give a function or class there, or an id
            that the file registers.
        max_steps: truncates episodes. It replaces an id's own limit, and adds to any other's.
        return_range: the lowest and highest return of any episode that could ever be played.
            Bounds on the mean and CVaR need it. It is known for the built-in tasks, and for
            Gymnasium's classic-control and toy-text ones.
        arguments: go to the id or the factory.
        masks: False ignores the environment's action masks.

    Attributes:
        description: the name, with the settings and wrappers that tell it from others so named.
        return_range: the one that was given or is known, or None.
        n_inputs: how many numbers a circuit receives for one observation.
        is_standard: it is one of Gymnasium's tasks or ours, in which a reset leaves nothing behind.
        normalisers: the names of the wrappers that were taken out, for training to do their work.

    Example:
        >>> import qertify as qt
        >>> qt.rl.Environment("CartPole-v1", max_steps=100).description
        'CartPole-v1 (max_steps=100)'
    """

    def __init__(
        self,
        source: Source,
        *,
        max_steps: int | None = None,
        return_range: Sequence[float] | None = None,
        arguments: Mapping[str, Any] | None = None,
        masks: bool = True,
    ) -> None:
        if max_steps is not None:
            check_count("max_steps", max_steps)
        self._source, self._max_steps, self._arguments = source, max_steps, dict(arguments or {})
        self._players: dict[bool, SideBySide] = {}
        self.return_range: ReturnRange | None = None
        named = source if isinstance(source, str) else getattr(source, "__name__", None)
        self.name = named or type(source).__name__
        with closing(self._first_copy()) as first, closing(self.make()) as second:
            self._read(first, second, masks)
            self._read_spaces(first, masks)
            is_plain = not (self._is_drawn or instances.added_wrappers(first))
        is_known = self.return_range is not None and is_plain
        if return_range is not None:
            self.return_range = _checked_range(return_range)
        self.habits = Habits()
        if not (is_known and isinstance(self._source, str) and not self._arguments):
            probe = Probe(self.make, self.shared_state, self.reader)
            self.habits = probe.habits()
        self.is_standard = is_known and self.habits == Habits()

    def make(self, **more: Any) -> Env:
        """A new Gymnasium environment, without the wrappers that normalise.

        Args:
            more: further arguments, such as ``render_mode``. A copy of an instance ignores them.
        """
        return without_normalisers(self._as_given(**more))[0]

    def encoder_for(self, circuit: Circuit) -> Encoder:
        """The encoder, not yet centred, that gives as many inputs as the circuit has."""
        if not isinstance(circuit, Circuit):
            raise InputError(
                f"circuit is a {type(circuit).__name__}. Import it with from_qiskit, from_pennylane"
                " or from_qasm."
            )
        encoders = {one.n_inputs: one for one in (briefer(self.encoder), self.encoder)}
        if circuit.n_inputs not in encoders:
            raise InputError(
                f"The circuit has {circuit.n_inputs} inputs, and an observation of {self.name}"
                f" becomes {' or '.join(map(str, encoders))}. Give one with as many, such as"
                f" reuploading(4, 3, inputs={self.n_inputs})."
            )
        return encoders[circuit.n_inputs]

    def shared_state(self) -> SharedState:
        """What its copies have in common, as things stand."""
        source = self._source
        with closing(self.make()) as first, closing(self.make()) as second:
            code = [*map(type, instances.layers(first)), source]
            packages = {str(getattr(one, "__module__", "")).partition(".")[0] for one in code}
            shared = SharedState(first, second, source if callable(source) else None, packages)
        if isinstance(source, gym.Env) and shared.holds(source.unwrapped):
            raise InputError(
                f"A copy of {self.name} still refers to the original, and would read its state."
                " Give a function that makes the environment."
            )
        return shared

    def width(self, replay: bool) -> int:
        """How many episodes ``side_by_side`` should play at once, at most."""
        return _MOST_IN_A_VECTOR if self._is_vectorised(replay) else MOST_COPIES

    def side_by_side(self, replay: bool) -> SideBySide:
        """Its copies, or its vector form, which are kept from one episode to the next.

        With ``replay``, each episode is sure to take a seed of its own.
        """
        is_vectorised = self._is_vectorised(replay)
        if is_vectorised not in self._players:
            vector = VectorForm(self._vector, self.reader)
            copies = Copies(lambda _: self.make(), self.reader)
            self._players[is_vectorised] = vector if is_vectorised else copies
        return self._players[is_vectorised]

    def close(self) -> None:
        """Close the copies that were made. Playing again makes new ones."""
        while self._players:
            self._players.popitem()[1].close()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In another process, an id that a script registered is not yet known."""
        vars(self).update(state)
        if self._registered is not None:
            gym.registry.setdefault(self._registered.id, self._registered)

    def __repr__(self) -> str:
        return f"<Environment {self.name}: {self.n_inputs} inputs, {self.actions}>"

    def _as_given(self, **more: Any) -> Env:
        limit, arguments = self._max_steps and int(self._max_steps), self._arguments | more
        if isinstance(self._source, str):
            return gym.make(self._source, limit, disable_env_checker=True, **arguments)
        if isinstance(self._source, gym.Env):
            made = instances.exact_copy(self._source)
        else:
            made = self._source(**arguments)
        if not isinstance(made, gym.Env):
            raise InputError(
                f"{self.name} made a {type(made).__name__}. Make it return a gymnasium.Env."
            )
        return gym.wrappers.TimeLimit(made, limit) if limit else made

    def _read(self, env: Env, twin: Env, masks: bool) -> None:
        """Learn the limits and the description from two copies."""
        if env.unwrapped is twin.unwrapped:
            raise InputError(
                f"The factory of {self.name} returns the same object twice. Make a new one in each"
                " call."
            )
        self._spec = spec = env.unwrapped.spec
        if not isinstance(self._source, str):
            self.name = spec.id if spec else type(env.unwrapped).__name__
        limit, wrappers = instances.time_limit(env), instances.added_wrappers(env)
        settings = self._arguments | instances.settings(env, twin)
        self._is_drawn = any(value is instances.DRAWN for value in settings.values())
        if instances.keeps_rewards(env):
            self.return_range = known_return_range(env, limit, settings)
        shown = (settings | {"max_steps": limit}) if limit else settings
        shown = shown if masks else shown | {"masks": False}
        self.description = instances.describe(self.name, shown, wrappers, self.normalisers)
        # A threshold is set for the registered time limit.
        self._registered = registered = gym.registry.get(spec.id) if spec else None
        is_usual = registered is not None and limit == registered.max_episode_steps
        self.solved_at: float | None = spec.reward_threshold if spec and is_usual else None

    def _read_spaces(self, env: Env, masks: bool) -> None:
        self.actions = actions_of(instances.action_space(env), self.name)
        space = getattr(env, "observation_space", None)
        arrays = array_spaces(space, self.name, has_choices=bool(self.actions.sizes))
        self.layout = Layout(tuple(Part(path, one.shape) for path, one in arrays.items()))
        self.encoder = blank_encoder(arrays.values(), self.layout.shape, self.name)
        self.n_inputs = self.encoder.n_inputs
        limit = instances.time_limit(env) or ENDLESS
        self.reader = Reader(
            env, self.name, layout=self.layout, actions=self.actions, masks=masks, step_limit=limit
        )

    def _first_copy(self) -> Env:
        if not isinstance(self._source, str | gym.Env) and not callable(self._source):
            raise InputError(
                f"The environment is a {self.name}. Give a Gymnasium id, or a function that makes"
                " one."
            )
        if isinstance(self._source, gym.Env) and self._arguments:
            raise InputError(
                f"{self.name} is already made, so it takes no arguments. Give its id or its class."
            )
        try:
            if isinstance(self._source, str):
                self._source = _factory_or_id(importable(self._source))
            first, self.normalisers = without_normalisers(self._as_given())
            return first
        except QertifyError:
            raise
        except gym.error.UnregisteredEnv as error:
            raise InputError(
                f"Unknown environment {self.name!r}: {error} Give a Gymnasium id such as"
                " CartPole-v1, or a class, function or id of your own as file.py:name."
            ) from error
        except Exception as error:
            raise InputError(
                f"Cannot make the environment {self.name!r}: {type(error).__name__}: {error}"
            ) from error

    def _is_vectorised(self, replay: bool) -> bool:
        metadata = self._vector_metadata
        return metadata is not None and (not replay or bool(metadata.get("seed_per_episode")))

    @functools.cached_property
    def _vector_metadata(self) -> dict[str, Any] | None:
        """That of its own vector form, if it has one that shows each episode's last observation."""
        if not (isinstance(self._source, str) and self._spec and self._spec.vector_entry_point):
            return None
        if gym.spec(self._spec.id).additional_wrappers:
            return None
        if self.layout.is_nested or self.reader.asks_for_masks:
            return None
        with closing(self._vector(1)) as vector:
            shows_last = vector.metadata.get("autoreset_mode") is AutoresetMode.NEXT_STEP
            return vector.metadata if shows_last else None

    def _vector(self, count: int) -> VectorEnv[Any, Any, Any]:
        limit = {} if self._max_steps is None else {"max_episode_steps": int(self._max_steps)}
        arguments: dict[str, Any] = self._arguments | limit
        return gym.make_vec(str(self._source), count, **arguments)


def as_environment(
    env: Environment | Source, return_range: Sequence[float] | None = None
) -> Environment:
    """``env`` as an ``Environment``, with ``return_range`` if one is given."""
    if not isinstance(env, Environment):
        return Environment(env, return_range=return_range)
    own = copy.copy(env)
    own._players = {}  # runs in different threads must not share copies
    if return_range is not None:
        own.return_range = _checked_range(return_range)
    return own


def _factory_or_id(name: str) -> Source:
    module, _, attribute = name.rpartition(":")
    factory = getattr(importlib.import_module(module), attribute, None) if module else None
    return factory if callable(factory) else name


def _checked_range(ends: Sequence[float]) -> ReturnRange:
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise InputError(
            f"The return range is {ends!r}. Give two finite numbers, the lowest return first."
        )
    return low, high
