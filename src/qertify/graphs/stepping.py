"""Rollouts by a problem's own ``legal_moves`` and ``step``, for policies with no kernel."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray, as_floats, check_finite
from qertify.base.records import HIDDEN
from qertify.errors import InputError
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import CircuitPolicy, Player, Rollouts, Scorer, greedy_runs
from qertify.graphs.rules import NO_MOVE, Rules

# Rough nanoseconds of Python: for one step, and for each move that competes in it.
_STEP_WORK, _MOVE_WORK = 2e5, 1e4

StateScorer = Callable[[Any, IntArray, FloatArray], FloatArray]
"""From a state, its legal moves and parameters (draws, P) to scores (draws, moves)."""
MeasuredScorer = Callable[[np.random.Generator, Any, IntArray, FloatArray], FloatArray]
"""The same for a single draw, with its shots from the generator."""


def simulation_work(qubits: int, measuring: Measuring) -> float:
    """Roughly the nanoseconds to build one move's circuit and run it on the engines."""
    numbers = 4.0 ** min(qubits, 13) if measuring.noise else 2.0 ** min(qubits, 26)
    return (2e7 if measuring.fading else 5e8) + qubits**2 * numbers


class _Choice(NamedTuple):
    move: int
    runner_up: int = NO_MOVE
    margin: float = np.inf


@dataclass(frozen=True, eq=False)
class RulesWalker:
    """A ``Walker`` that scores the legal moves at each step. Ties go to the lowest move."""

    rules: Rules[Any]
    instance: Any
    score: StateScorer
    parameters: FloatArray
    scoring_work: float | None = None
    """Rough nanoseconds to score the first moves, where that is not Python for each of them."""

    @cached_property
    def starts(self) -> IntArray:
        state = self.rules.start(self.instance)
        moves = self.rules.checked_moves(self.instance, state)
        if not len(moves):
            return np.array([NO_MOVE])
        (own,) = self._choose(state, moves, self.parameters[None], is_first=True)
        return np.append(own.move, moves[moves != own.move])

    @property
    def work(self) -> float:
        if self.scoring_work is not None:
            return self._first_length * (_STEP_WORK + self.scoring_work)
        steps = max(len(self.starts), self._first_length)
        return steps * (_STEP_WORK + _MOVE_WORK * len(self.starts))

    @cached_property
    def _first_length(self) -> int:
        return int(greedy_runs(self).moves.shape[1])

    def complete(self, prefixes: IntArray) -> Rollouts:
        return self.play(prefixes, self.parameters[None])

    def play(self, prefixes: IntArray, parameter_sets: FloatArray) -> Rollouts:
        """Complete each legal prefix under its own row of parameters, or all under a single row.

        Runs go together for as long as they agree, so each state is visited once.
        """
        rules, instance = self.rules, self.instance
        given = [row[row != NO_MOVE].tolist() for row in prefixes]
        made: list[list[_Choice]] = [[] for _ in given]
        objectives = np.empty(len(given))
        pending = [(rules.start(instance), list(range(len(given))))]
        while pending:
            state, runs = pending.pop()
            step = len(made[runs[0]])
            choices = {run: _Choice(given[run][step]) for run in runs if step < len(given[run])}
            if free := [run for run in runs if run not in choices]:
                moves = rules.checked_moves(instance, state)
                if not len(moves):
                    objectives[runs] = rules.state_objective(instance, state)
                    continue
                rules.check_length(step)
                is_shared = len(parameter_sets) == 1
                sets = parameter_sets if is_shared else parameter_sets[free]
                chosen = self._choose(state, moves, sets, is_first=not step)
                choices.update(zip(free, chosen * len(free) if is_shared else chosen, strict=True))
            branches: dict[int, list[int]] = {}
            for run, choice in choices.items():
                made[run].append(choice)
                branches.setdefault(choice.move, []).append(run)
            for move, followers in branches.items():
                pending.append((rules.checked_step(instance, state, move), followers))
        return _tabled(made, objectives)

    def _choose(
        self, state: Any, moves: IntArray, parameter_sets: FloatArray, is_first: bool
    ) -> list[_Choice]:
        if len(moves) == 1 or (is_first and self.rules.any_first_move):
            return [_Choice(int(moves[0]))] * len(parameter_sets)
        scores = self.score(state, moves, parameter_sets)
        top_two = np.argsort(-scores, axis=1, kind="stable")[:, :2]
        best, second = np.take_along_axis(scores, top_two, axis=1).T
        pairs = zip(moves[top_two].tolist(), (best - second).tolist(), strict=True)
        return [_Choice(move, runner_up, margin) for (move, runner_up), margin in pairs]


def _tabled(made: list[list[_Choice]], objectives: FloatArray) -> Rollouts:
    runs = Rollouts.empty(len(made), max(1, *map(len, made)))
    for run, choices in enumerate(made):
        for step, choice in enumerate(choices):
            runs.moves[run, step], runs.runners_up[run, step], runs.margins[run, step] = choice
    return runs._replace(objectives=objectives)


def checked_features(rules: Rules[Any], instance: Any, state: Any, moves: IntArray) -> FloatArray:
    """The legal moves' features, as (moves, features)."""
    name = f"{rules.name}.features"
    features = as_floats(rules.features(instance, state, moves), name)
    if features.ndim not in (1, 2) or len(features) != len(moves) or not features.size:
        raise InputError(
            f"{name} has shape {features.shape}. Give one row of numbers for each of the"
            f" {len(moves)} moves."
        )
    check_finite(features, name)
    return features.reshape(len(moves), -1)


@dataclass(frozen=True)
class FirstFeatureRule:
    """Take the move whose first feature is largest: by default, the one that gains most at once."""

    rules: Rules[Any]

    def walker(self, instance: Any) -> RulesWalker:
        def score(state: Any, moves: IntArray, _: FloatArray) -> FloatArray:
            return checked_features(self.rules, instance, state, moves)[None, :, 0]

        return RulesWalker(self.rules, instance, score, np.zeros(0))


@dataclass(frozen=True, eq=False)
class SteppingPolicy(CircuitPolicy[Any]):
    """A circuit policy for any problem, which it reaches through the problem's rules alone."""

    rules: Rules[Any] = field(metadata=HIDDEN)

    is_compiled = False

    @abstractmethod
    def state_scorer(self, instance: Any) -> StateScorer:
        """Prepare to score the legal moves of an instance's states."""

    @abstractmethod
    def measured_scorer(self, instance: Any, measuring: Measuring) -> tuple[MeasuredScorer, float]:
        """The same under noise and shots, and the work that they add to each move."""

    def players(
        self, instance: Any, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player]:
        score, move_work = self.measured_scorer(instance, measuring)
        exact = self.walker(instance)

        def play(parameters: FloatArray, prefix: IntArray, rng: np.random.Generator) -> Rollouts:
            walker = RulesWalker(self.rules, instance, partial(score, rng), parameters)
            return walker.complete(prefix)

        work = exact.work + len(exact.starts) * move_work
        return (Player(partial(play, row), work) for row in parameter_sets)

    def walker(self, instance: Any) -> RulesWalker:
        return RulesWalker(self.rules, instance, self.state_scorer(instance), self.parameters)

    def objectives(self, instance: Any, parameter_sets: FloatArray, starts: int = 1) -> FloatArray:
        """Each row of parameters picks its own first move, so there is one start."""
        nothing = np.empty((len(parameter_sets), 0), dtype=np.int64)
        return self.walker(instance).play(nothing, parameter_sets).objectives

    def scorer(self, instance: Any) -> Scorer:
        score = self.state_scorer(instance)
        return lambda moves, parameter_sets: score(*self.position(instance, moves), parameter_sets)

    def position(self, instance: Any, moves: Sequence[int]) -> tuple[Any, IntArray]:
        """The state after ``moves``, and the moves that are legal there."""
        state = Rules.state_after(self.rules, instance, moves)  # with checks, for any problem
        legal = self.rules.checked_moves(instance, state)
        if not len(legal):
            raise InputError("These moves end the run, so there is none to choose. Give fewer.")
        return state, legal
