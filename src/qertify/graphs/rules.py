"""``Rules``: how a solution is built, move by move. Policies and decoding need no more."""

import copy
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sized
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.errors import InputError, TooLargeError

NO_MOVE = -1
MAX_MOVES = 10_000
_UNCHANGING = frozenset({bool, int, float, str, frozenset, type(None), np.int64, np.float64})

InstanceT = TypeVar("InstanceT")


class Rules(ABC, Generic[InstanceT]):
    """The part of a ``Problem`` that says what may be done, and what it is worth."""

    maximise: bool
    """Whether a higher objective is better."""
    any_first_move = False
    """Whether first moves are alike by symmetry, as a tour's are, so that no policy picks one."""
    is_own: ClassVar[bool] = True
    """Whether it is the user's, so that a model file cannot bring it back by its name."""

    @cached_property
    def name(self) -> str:
        """What results and the model file call the problem."""
        return type(self).__name__

    def start(self, instance: InstanceT) -> Any:
        """The state before any move. By default a state is the tuple of the moves so far.

        Args:
            instance: what ``generate`` or ``read`` gave.
        """
        return ()

    @abstractmethod
    def legal_moves(self, instance: InstanceT, state: Any) -> Iterable[int]:
        """The moves that may come next, as whole numbers from 0 up. The list is empty at the end.

        Args:
            instance: what ``generate`` or ``read`` gave.
            state: the state so far.
        """

    def step(self, instance: InstanceT, state: Any, move: int) -> Any:
        """Return the state after a legal move.

        Args:
            instance: what ``generate`` or ``read`` gave.
            state: the state so far. You may change it in place, and return it.
            move: one of its legal moves.
        """
        return (*state, move)

    def solution(self, instance: InstanceT, state: Any) -> Any:
        """What ``objective`` takes. By default it is the state itself.

        :meta private:
        """
        return state

    @abstractmethod
    def objective(self, instance: InstanceT, solution: Any) -> float:
        """What a solution is worth. The default ``features`` also ask it of unfinished ones.

        Args:
            instance: what ``generate`` or ``read`` gave.
            solution: a state.
        """

    def features(self, instance: InstanceT, state: Any, moves: IntArray) -> ArrayLike:
        """What the default circuit sees: one row of numbers for each legal move.

        The simple rule takes the move whose first number is largest. By default that is how much
        the move improves the objective. The others are how it changes each float in the state,
        and how many fewer moves are legal after it.

        Args:
            instance: what ``generate`` or ``read`` gave.
            state: the state so far.
            moves: its legal moves, in rising order.
        """
        floats = [key for key, part in _parts(self.start(instance)).items() if _is_float(part)]
        hint = (
            f"The default features ask {self.name}.objective about unfinished solutions. If it"
            " cannot answer, write features(instance, state, moves)."
        )
        states = itertools.chain([state], self._successors(instance, state, moves.tolist()))
        rows = []
        for one in states:
            try:
                objective = self.state_objective(instance, one)
            except InputError as error:
                raise InputError(f"{error} {hint}") from None
            except Exception as error:
                error.add_note(hint)
                raise
            parts = _parts(one) if floats else {}
            legal = self.legal_moves(instance, one)
            left = len(legal if isinstance(legal, Sized) else list(legal))
            rows.append([-self.cost_sign * objective, *(parts[key] for key in floats), -left])
        return np.subtract(rows[1:], rows[0])

    def couplings(self, instance: InstanceT) -> Mapping[tuple[int, int], float]:
        """The pairs of moves that the default circuit entangles, each with a strength.

        By default they are the first moves of which one rules out the other.

        Args:
            instance: what ``generate`` or ``read`` gave.
        """
        state = self.start(instance)
        first = self.checked_moves(instance, state).tolist()
        offered, pairs = set(first), {}
        for move, later in zip(first, self._successors(instance, state, first), strict=True):
            for other in sorted(offered.difference(self.legal_moves(instance, later), [move])):
                pairs[min(move, other), max(move, other)] = 1.0
        return pairs

    def reopen(
        self, instance: InstanceT, moves: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray:
        """A complete run without some ``count`` of its moves, as a legal beginning of another.

        :meta private:
        """
        state, kept = self.start(instance), []
        for move in itertools.compress(moves.tolist(), rng.permutation(len(moves)) >= count):
            if move in self.checked_moves(instance, state):
                state = self.checked_step(instance, state, move)
                kept.append(move)
        return np.array(kept, dtype=np.int64)

    # What follows calls the methods above, and checks their answers.

    @property
    def cost_sign(self) -> float:
        """The factor that makes the objective a cost.

        :meta private:
        """
        return -1.0 if self.maximise else 1.0

    def checked_moves(self, instance: InstanceT, state: Any) -> IntArray:
        """The legal moves, in rising order.

        :meta private:
        """
        listed = self.legal_moves(instance, state)
        needs_listing = isinstance(listed, Iterable) and not isinstance(listed, np.ndarray)
        moves = np.asarray(list(listed) if needs_listing else listed)
        are_whole = moves.dtype.kind in "iu" and moves.min(initial=0) >= 0
        if moves.ndim != 1 or (len(moves) and not are_whole):
            raise InputError(
                f"{self.name}.legal_moves must list whole numbers from 0 up, not"
                f" {str(moves.tolist())[:60]}. Number a pair (a, b) as a * count + b, turn a mask"
                " into numbers with numpy.flatnonzero, and return [] at the end."
            )
        is_rising = (moves[1:] > moves[:-1]).all()
        return (moves if is_rising else np.unique(moves)).astype(np.int64)

    def checked_step(self, instance: InstanceT, state: Any, move: int) -> Any:
        """The state after a move. ``state`` stays as it is, even if ``step`` works in place.

        :meta private:
        """
        return next(self._successors(instance, state, [move]))

    def _successors(self, instance: InstanceT, state: Any, moves: list[int]) -> Iterator[Any]:
        """The state after each of ``moves``."""
        is_safe = type(self).step is Rules.step or _is_frozen(state)
        for move in moves:
            given = state if is_safe else _copied(state, {})
            later = self.step(instance, given, move)
            if later is None:
                raise InputError(f"{self.name}.step returned None. Return the new state.")
            yield later

    def check_length(self, moves_made: int) -> None:
        """Refuse a run that does not end.

        :meta private:
        """
        if moves_made >= MAX_MOVES and self.is_own:
            raise TooLargeError(
                f"A run of {self.name} passed the limit of {MAX_MOVES:,} moves. Have legal_moves"
                " return nothing once a solution is complete."
            )

    def random_run(self, instance: InstanceT, rng: np.random.Generator) -> tuple[list[int], float]:
        """The moves of a run that chooses at random, and its objective.

        :meta private:
        """
        state = self.start(instance)
        made: list[int] = []
        while len(moves := self.checked_moves(instance, state)):
            self.check_length(len(made))
            made.append(int(moves[rng.integers(len(moves))]))
            state = self.checked_step(instance, state, made[-1])
        return made, self.state_objective(instance, state)

    def rehearse(self, instance: InstanceT) -> None:
        """Make one random run twice, which quickly shows the mistakes that would spoil training.

        :meta private:
        """
        moves, objective = self.random_run(instance, np.random.default_rng(0))
        moves_again, objective_again = self.random_run(instance, np.random.default_rng(0))
        if moves != moves_again or not math.isclose(objective, objective_again):
            raise InputError(
                f"{self.name} answered otherwise when the same moves were made again. Keep all"
                " that a move changes in the state, and leave the instance and the problem as they"
                " are. Only generate may draw random numbers."
            )

    def state_after(self, instance: InstanceT, moves: Iterable[int]) -> Any:
        """Play moves from the start. Raises at one that is not legal.

        :meta private:
        """
        state = self.start(instance)
        for place, move in enumerate(moves, 1):
            if move not in self.checked_moves(instance, state):
                raise InputError(f"Move {move}, number {place} of the run, is not legal there.")
            state = self.checked_step(instance, state, int(move))
        return state

    def solution_of(self, instance: InstanceT, moves: IntArray) -> Any:
        """The solution that a complete run builds. The run may be padded with ``NO_MOVE``.

        :meta private:
        """
        return self.solution(instance, self.state_after(instance, moves[moves != NO_MOVE]))

    def state_objective(self, instance: InstanceT, state: Any) -> float:
        """A state's objective.

        :meta private:
        """
        return self.checked_objective(instance, self.solution(instance, state))

    def checked_objective(self, instance: InstanceT, solution: Any) -> float:
        """A solution's objective.

        :meta private:
        """
        value = self.objective(instance, solution)
        is_number = isinstance(value, (float, int, Real))  # the abstract class is slow to ask
        if not is_number or not math.isfinite(value):
            raise InputError(f"{self.name}.objective must give a finite number, not {value!r}.")
        return float(value)

    def ratios_to(self, objectives: ArrayLike, references: ArrayLike) -> FloatArray:
        """1 + (objective - reference) / |reference|: over a positive reference, the plain ratio.

        It rises with the objective whatever the signs, and is infinite beside a reference of 0.

        :meta private:
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.divide(objectives, np.abs(references)) + 2 * np.less(references, 0)
        return np.where(np.equal(objectives, references), 1.0, ratios)


def membership(positions: ArrayLike, count: int, noun: str, needed: int | None = None) -> BoolArray:
    """Positions below ``count`` as a mask. Raises unless they differ and number ``needed``."""
    listed, members = np.asarray(positions, dtype=np.int64), np.zeros(count, dtype=np.bool_)
    members[listed[(listed >= 0) & (listed < count)]] = True
    if np.count_nonzero(members) != listed.size or needed not in (None, listed.size):
        how_many = "" if needed is None else f"{needed} "
        raise InputError(
            f"A solution must list {how_many}different {noun} from 0 to {count - 1}; got {listed}."
        )
    return members


def _parts(state: Any) -> Mapping[Any, Any]:
    """The entries of a tuple or a dict, or the attributes of an object."""
    if isinstance(state, Mapping):
        return state
    if isinstance(state, tuple | list):
        return dict(enumerate(state))
    return getattr(state, "__dict__", {0: state})


def _is_float(value: object) -> bool:
    return isinstance(value, float | np.floating)


def _is_frozen(state: object) -> bool:
    if isinstance(state, tuple):
        return _UNCHANGING.issuperset(map(type, state)) or all(map(_is_frozen, state))
    return type(state) in _UNCHANGING


def _copied(part: Any, memo: dict[int, Any]) -> Any:
    """As ``copy.deepcopy``, but without visiting each number of a list in Python."""
    kind = type(part)
    if id(part) in memo or _is_frozen(part):
        return memo.get(id(part), part)
    if kind in (list, set) and _UNCHANGING.issuperset(map(type, part)):
        twin = part.copy()
    elif kind in (list, tuple):
        twin = kind([_copied(item, memo) for item in part])
    elif kind is dict:
        twin = {key: _copied(item, memo) for key, item in part.items()}
    elif isinstance(part, tuple) and hasattr(kind, "_make"):
        twin = kind._make([_copied(item, memo) for item in part])
    else:
        twin = copy.deepcopy(part, memo)
    memo[id(part)] = twin
    return twin
