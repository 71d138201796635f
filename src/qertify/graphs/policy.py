"""What a graph policy provides: greedy rollouts, and the circuit behind each choice."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from qertify.base.arrays import FloatArray, IntArray, as_floats, check_finite
from qertify.base.imports import load_module
from qertify.errors import InputError
from qertify.graphs.measuring import Measuring
from qertify.graphs.rules import NO_MOVE, Rules

if TYPE_CHECKING:
    from qertify.circuits import Circuit
    from qertify.training.evolution import Evolution

MAX_LEARNT_PARAMETER = 1e4
MAX_DEPTH = 100

InstanceT_contra = TypeVar("InstanceT_contra", contravariant=True)

Scorer = Callable[[Sequence[int], FloatArray], FloatArray]
"""From the moves so far and parameters (draws, P) to the next moves' scores (draws, moves)."""


class Rollouts(NamedTuple):
    """A batch of complete runs. The tables are (runs, steps) and are padded with NO_MOVE."""

    moves: IntArray
    objectives: FloatArray
    runners_up: IntArray
    """The second-best move at each step; NO_MOVE where the move was given or had no rival."""
    margins: FloatArray
    """How far the runner-up fell short, on any scale. Beam search tries the closest first."""

    @classmethod
    def empty(cls, runs: int, size: int) -> Self:
        """Tables for a kernel to fill."""
        moves = np.full((runs, size), NO_MOVE, dtype=np.int64)
        return cls(moves, np.zeros(runs), moves.copy(), np.full((runs, size), np.inf))

    @classmethod
    def started(cls, prefixes: IntArray, size: int) -> Self:
        """Tables for a kernel to fill, with the given moves in place."""
        runs = cls.empty(len(prefixes), size)
        runs.moves[:, : prefixes.shape[1]] = prefixes
        return runs

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the runs, in tables as wide as the widest."""
        if len(parts) == 1:
            return parts[0]
        size = max(part.moves.shape[1] for part in parts)
        tables = zip(*(part.widened(size) for part in parts), strict=True)
        return cls(*map(np.concatenate, tables))

    def widened(self, size: int) -> Self:
        """The same runs, in tables of ``size`` steps."""
        width = self.moves.shape[1]
        if width == size:
            return self
        runs = self.started(self.moves, size)
        runs.runners_up[:, :width] = self.runners_up
        runs.margins[:, :width] = self.margins
        return runs._replace(objectives=self.objectives)


class Walker(Protocol):
    """A policy made ready for one instance. `complete` is called from several threads at once."""

    @property
    def starts(self) -> IntArray:
        """The first moves worth trying. Decoding from one start takes the first of them."""

    @property
    def work(self) -> float:
        """The cost of one rollout, roughly in nanoseconds: from a formula, and never a clock."""

    def complete(self, prefixes: IntArray) -> Rollouts:
        """Play each row of `prefixes`, which is padded with NO_MOVE, then go on greedily."""


class Player(NamedTuple):
    """A policy made ready for one instance, under noise and shots."""

    play: Callable[[IntArray, np.random.Generator], Rollouts]
    """As ``Walker.complete`` for a single row, with its shots from the generator."""
    work: float


class Policy(Protocol[InstanceT_contra]):
    """A rule that picks the next move."""

    def walker(self, instance: InstanceT_contra) -> Walker:
        """Prepare for rollouts on one instance."""


@dataclass(frozen=True, eq=False)
class CircuitPolicy(ABC, Generic[InstanceT_contra]):
    """A policy that picks each move by the expectations of a circuit.

    The fields that are not hidden are what the model file holds.
    """

    parameters: FloatArray
    initial_parameters: FloatArray

    evolution: ClassVar["Evolution"]
    """How the direct trainer best searches this policy's parameters."""
    training_starts: ClassVar[int] = 1
    """How many starts that trainer averages each objective over."""
    is_compiled: ClassVar[bool] = True
    """False if it calls the user's Python, which then stays on the caller's thread."""

    def __post_init__(self) -> None:
        for name in ("parameters", "initial_parameters"):
            object.__setattr__(self, name, as_floats(getattr(self, name), name))
            check_finite(getattr(self, name), name)
        shapes = self.parameters.shape, self.initial_parameters.shape
        if self.parameters.ndim != 1 or shapes[0] != shapes[1]:
            raise InputError(
                "parameters and initial_parameters must be flat and equally long; got shapes"
                f" {shapes}."
            )

    @property
    def name(self) -> str:
        """What ``circuit=`` and the model file call this circuit."""
        return "learnt"

    @property
    def depth(self) -> int:
        return 1

    @property
    def layers(self) -> IntArray:
        """The layer of each parameter, from 1. By default they come layer by layer."""
        return 1 + np.arange(len(self.parameters)) * self.depth // len(self.parameters)

    @abstractmethod
    def walker(self, instance: InstanceT_contra) -> Walker:
        """Prepare for rollouts on one instance."""

    @abstractmethod
    def scorer(self, instance: InstanceT_contra) -> Scorer:
        """Prepare to score the moves that compete. The policy takes the highest."""

    @abstractmethod
    def circuit(self, instance: InstanceT_contra, moves: Sequence[int]) -> "Circuit":
        """The circuit whose readouts choose the move that follows `moves`."""

    def objectives(
        self, instance: InstanceT_contra, parameter_sets: FloatArray, starts: int = 1
    ) -> FloatArray:
        """For each row of parameters, the mean objective of rollouts from the first starts."""
        walkers = (self.with_parameters(row).walker(instance) for row in parameter_sets)
        return np.array([mean_objective(walker, starts) for walker in walkers])

    def players(
        self, instance: InstanceT_contra, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player] | None:
        """One for each row of parameters. None if each move's circuit has to be simulated."""
        return None

    def move_scores(
        self, instance: InstanceT_contra, moves: Sequence[int], readouts: FloatArray
    ) -> FloatArray:
        """Each legal move's score, from the readouts of ``circuit(instance, moves)``."""
        return readouts

    def with_parameters(self, parameters: FloatArray) -> Self:
        """The same policy with other parameters."""
        return replace(self, parameters=parameters)

    def resized(self, size: int) -> Self:
        """The same policy, with the parameters that training at ``size`` nodes should move."""
        return self

    def check_learnt(self, count: int) -> None:
        """Refuse parameters that a learnt function would read past, or overflow on."""
        largest = np.abs(self.parameters).max(initial=0)
        if len(self.parameters) != count or largest > MAX_LEARNT_PARAMETER:
            raise InputError(
                f"This policy takes {count} parameters within {MAX_LEARNT_PARAMETER:g} of zero; got"
                f" {len(self.parameters)}, up to {largest:g} in size."
            )


def check_depth(depth: float) -> None:
    """Refuse a depth that is not a whole number from 1 to 100."""
    if depth not in range(1, MAX_DEPTH + 1):
        raise InputError(f"The depth must be a whole number from 1 to {MAX_DEPTH}, not {depth!r}.")


def greedy_runs(walker: Walker, starts: int = 1) -> Rollouts:
    """The rollouts from the walker's first ``starts`` starts."""
    return walker.complete(walker.starts[:starts, None])


def greedy_moves(walker: Walker) -> IntArray:
    """The moves of the rollout from its first start, with no padding."""
    (moves,) = greedy_runs(walker).moves
    return np.asarray(moves[moves != NO_MOVE])


def mean_objective(walker: Walker, starts: int = 1) -> float:
    """The mean over its ``greedy_runs``."""
    return float(greedy_runs(walker, starts).objectives.mean())


@dataclass(frozen=True)
class CircuitKind:
    """One of a problem's circuits, from which its policies are started and restored."""

    class_path: str
    """Within ``qertify.graphs``. It is imported when needed, as some load the engines."""
    takes: tuple[str, ...] = ()
    """Which of ``rules``, ``size``, ``depth`` and ``example`` the class's ``start`` takes."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The fields that tell this kind from others of the same class."""

    @property
    def policy_class(self) -> Any:
        module, _, name = self.class_path.rpartition(".")
        return getattr(load_module(f"qertify.graphs.{module}"), name)

    def start(self, rng: np.random.Generator, **offered: Any) -> CircuitPolicy[Any]:
        """An untrained policy."""
        if offered["depth"] != 1 and "depth" not in self.takes:
            raise InputError(
                f"This circuit has one layer, or sets its own number, and not {offered['depth']}."
                " Leave the depth out."
            )
        taken = {name: offered[name] for name in self.takes}
        policy: CircuitPolicy[Any] = self.policy_class.start(rng, **taken, **self.fixed)
        return policy

    def restore(self, rules: Rules[Any], saved: Mapping[str, Any]) -> CircuitPolicy[Any] | None:
        """The policy with the saved fields, or None if they are not this kind's."""
        parts = {"rules": rules} if "rules" in self.takes else {}
        values = {**self.fixed, **parts, **saved}
        if values.keys() != {one.name for one in fields(self.policy_class)}:
            return None
        policy: CircuitPolicy[Any] = self.policy_class(**values)
        return policy if self.holds(policy) else None

    def holds(self, policy: object) -> bool:
        is_of_class = type(policy) is self.policy_class
        return is_of_class and all(getattr(policy, key) == self.fixed[key] for key in self.fixed)
