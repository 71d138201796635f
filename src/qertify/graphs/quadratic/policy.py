"""The learnt-angle policy of the discrete problems, and the same rules with no circuit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.checks import check_choice
from qertify.base.imports import load_module
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.graphs.catalogue import built_in_problem
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import CircuitPolicy, Player, Scorer
from qertify.graphs.quadratic.board import Setup
from qertify.graphs.quadratic.contest import FEATURES, Weights
from qertify.graphs.quadratic.moves import Step, measured_run, measured_work
from qertify.graphs.quadratic.walker import BoardWalker
from qertify.graphs.rules import Rules
from qertify.training.evolution import Evolution
from qertify.training.settings import Schedule

BOARDS = {
    "qubo": "spins",
    "assignment": "sets",
    "matching": "sets",
    "qap": "grid",
    "colouring": "colours",
    "knapsack": "knapsack",
    "set-packing": "sets",
    "flow-shop": "insertions",
}
"""Each of these modules in ``boards`` has ``set_up`` and the weights of its simple ``RULE``."""
PARAMETERS = FEATURES + 2
_FIRST_STRENGTH, _LARGEST_EXPONENT = 0.1, 10.0
_TRAINING_STAGES, _TRAINING_REBUILDS, _GREEDY_SHARE = 4, 100, 0.25

_setups: WeakKeyDictionary[Any, Setup] = WeakKeyDictionary()


@dataclass(frozen=True)
class ClassicalRule:
    """Take the best weighted sum of gain and features: by default, the problem's simple rule."""

    goal: str
    weights: Weights | None = None

    def walker(self, instance: Any) -> BoardWalker:
        module = _board_module(self.goal)
        if instance not in _setups:
            _setups[instance] = module.set_up(instance)
        return BoardWalker(_setups[instance], self.weights or module.RULE)


@dataclass(frozen=True, eq=False)
class LearntQuadraticPolicy(CircuitPolicy[Any]):
    """Its parameters add to the simple rule's weights, then give the RZZ angles' logarithms."""

    goal: str
    """The problem's name."""

    evolution = Evolution(Schedule(60, 0.08), spread=0.3, pairs=6, trials=4)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_learnt(PARAMETERS)
        check_choice("goal", self.goal, BOARDS)

    @classmethod
    def start(cls, rng: np.random.Generator, goal: str) -> Self:
        """An untrained policy, close to the simple rule."""
        parameters = rng.normal(0.0, 0.05, PARAMETERS)
        return cls(parameters, parameters, goal)

    @property
    def weights(self) -> Weights:
        linear = self.parameters[:FEATURES] + _board_module(self.goal).RULE[:FEATURES]
        exponents = self.parameters[FEATURES:].clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        strength, decay = map(math.exp, exponents)
        return Weights._make([*linear.tolist(), _FIRST_STRENGTH * strength, decay])

    def without_circuit(self) -> ClassicalRule:
        """With no RZZ gates, each score is the weighted sum of the features."""
        return ClassicalRule(self.goal, self.weights._replace(strength=0.0))

    def walker(self, instance: Any) -> BoardWalker:
        return ClassicalRule(self.goal, self.weights).walker(instance)

    def objectives(self, instance: Any, parameter_sets: FloatArray, starts: int = 1) -> FloatArray:
        """Mostly that of a brief search from the greedy run, as that is how the policy is used."""
        walkers = (self.with_parameters(row).walker(instance) for row in parameter_sets)
        return np.array([_training_objective(walker) for walker in walkers])

    def scorer(self, instance: Any) -> Scorer:
        """The scores are the logarithms of the expectations, but for a shift and a scale."""

        def score(moves: Sequence[int], parameter_sets: FloatArray) -> FloatArray:
            step = Step.after(self.walker(instance), moves)
            return np.array(
                [step.scores(self.with_parameters(row).weights) for row in parameter_sets]
            )

        return score

    def competing_moves(self, instance: Any, moves: Sequence[int]) -> IntArray:
        """The moves that the qubits of ``circuit(instance, moves)`` stand for, in rising order."""
        return self._checked_step(instance, moves).moves

    def circuit(self, instance: Any, moves: Sequence[int]) -> Circuit:
        """The circuit, with its angles as numbers and a readout for each competing move."""
        return self._checked_step(instance, moves).circuit(self.weights)

    def move_scores(self, instance: Any, moves: Sequence[int], readouts: FloatArray) -> FloatArray:
        legal = built_in_problem(self.goal).checked_moves(instance, tuple(moves))
        scores = np.full(len(legal), -np.inf)
        scores[np.searchsorted(legal, self.competing_moves(instance, moves))] = readouts
        return scores

    def players(
        self, instance: Any, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player]:
        for row in parameter_sets:
            walker = self.with_parameters(row).walker(instance)
            yield Player(partial(measured_run, walker, measuring), measured_work(walker, measuring))

    def _checked_step(self, instance: Any, moves: Sequence[int]) -> Step:
        Rules.state_after(built_in_problem(self.goal), instance, moves)  # kernels check nothing
        step = Step.after(self.walker(instance), moves)
        if not len(step.moves):
            raise InputError("These moves end the run, so there is none to choose. Give fewer.")
        return step


def _board_module(goal: str) -> Any:
    return load_module(f"qertify.graphs.quadratic.boards.{BOARDS[goal]}")


def _training_objective(walker: BoardWalker) -> float:
    """The search takes the cooler half of the temperatures, and the same draws for any weights."""
    plan, random = walker.annealing(), np.ones(1, np.uint64)
    chain = walker.chain(walker.starts[:1])
    greedy = searched = chain.rebuild(0, plan.cold, random)
    for temperature in np.geomspace(math.sqrt(plan.hot * plan.cold), plan.cold, _TRAINING_STAGES):
        searched = chain.rebuild(_TRAINING_REBUILDS, temperature, random)
    return _GREEDY_SHARE * greedy + (1 - _GREEDY_SHARE) * searched
