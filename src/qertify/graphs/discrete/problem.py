"""What the discrete problems share."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray, IntArray, are_whole
from qertify.base.checks import check_whole
from qertify.base.imports import load_module
from qertify.base.text import counted
from qertify.errors import InputError
from qertify.graphs.discrete.instances import Instance
from qertify.graphs.policy import CircuitKind, CircuitPolicy, Policy
from qertify.graphs.problem import POOLED, MethodResult, NodeProblem, OptimumBound
from qertify.graphs.reading import InstanceFile
from qertify.graphs.rescaled import without_rescaling
from qertify.graphs.writing import write_columns

RecordT = TypeVar("RecordT", bound=Instance)

MOST_PERMUTED = 8
"""Up to this size, an optimum comes from trying every order."""
_BOUND_ROUNDING = 1e-11


class DiscreteProblem(NodeProblem[RecordT]):
    """A state is the moves so far, and a solution an array of positions from 0."""

    generators: Mapping[str, Callable[[int, np.random.Generator], RecordT]]
    largest_generated: int
    record: type[RecordT]
    headings: tuple[str, ...]
    """Of the columns in which a solution is saved."""
    prices = ""
    """The relaxation whose reduced costs the learnt circuit is given, if there is one."""

    @cached_property
    def circuits(self) -> Mapping[str, CircuitKind]:  # type: ignore[override]
        learnt = CircuitKind("quadratic.policy.LearntQuadraticPolicy", fixed={"goal": self.name})
        return {"learnt": learnt, "pooled": POOLED}

    def simple_rule(self) -> Policy[RecordT]:
        policies = load_module("qertify.graphs.quadratic.policy")
        rule: Policy[RecordT] = policies.ClassicalRule(self.name)
        return rule

    def feature_rules(self, policy: CircuitPolicy[RecordT]) -> Mapping[str, Policy[RecordT]]:
        without_circuit = getattr(without_rescaling(policy), "without_circuit", None)
        return {"sum of its features": without_circuit()} if without_circuit else {}

    def caveats(self, policy: CircuitPolicy[RecordT]) -> tuple[str, ...]:
        if not self.prices or policy.name != "learnt":
            return super().caveats(policy)
        priced = (
            f"The circuit's strongest input is classical: reduced costs from {self.prices}. The"
            " rules with no circuit have them too."
        )
        return priced, *super().caveats(policy)

    @cached_property
    def families(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.generators)

    def generate(self, size: int, rng: np.random.Generator, family: str | None = None) -> RecordT:
        check_whole(f"The size of a random {self.name}", size, 2, self.largest_generated)
        family = family or self.families[0]
        return replace(self.generators[family](size, rng).described("a generator"), name=family)

    @property
    def _inputs(self) -> Any:
        """Its module of readers, which is slow to import and of no use in training."""
        return load_module(f"qertify.graphs.discrete.inputs.{self.name.replace('-', '_')}")

    def read(self, path: Path, instance: int | None = None, **options: Any) -> RecordT:
        """``instance`` counts from 1 in a file of several."""
        file = InstanceFile(path, **options)
        number = 1 if instance is None else check_whole("instance", instance)
        format = file.declared_format(self._inputs.FORMATS)
        found: list[RecordT] = self._inputs.from_file(file, format)
        if number > len(found):
            raise InputError(f"{path} holds {counted(len(found), 'instance')}, so no {number}.")
        chosen = found[number - 1]
        if len(found) == 1:
            return replace(chosen, name=file.name)
        choice = "; --instance takes another" if instance is None else ""
        summary = f"{chosen.summary} It is instance {number} of {len(found)}{choice}."
        return replace(chosen, name=f"{file.name}, instance {number}", summary=summary)

    def convert(self, source: Any) -> RecordT:
        instance: RecordT = (
            source if type(source) is self.record else self._inputs.from_object(source)
        )
        return instance

    def reopen(
        self, instance: RecordT, moves: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray:
        return moves[rng.permutation(len(moves)) >= count]

    def columns(self, instance: RecordT, solution: IntArray) -> Mapping[str, Iterable[Any]]:
        """The solution as the columns of a table, under the input's labels."""
        shown: Any = self.labelled(instance, solution)
        parts = (shown.keys(), shown.values()) if isinstance(shown, dict) else (shown,)
        return dict(zip(self.headings, parts, strict=True))

    def write(self, instance: RecordT, solution: IntArray, path: Path) -> None:
        write_columns(path, self.columns(instance, solution))

    def measure(
        self, instance: RecordT, name: str, solution: IntArray, note: str = ""
    ) -> MethodResult:
        """A baseline's row. Its solution is checked as the circuit's is."""
        return MethodResult(name, self.objective(instance, solution), note)

    def greedy_and_polished(
        self, instance: RecordT, greedy: IntArray, name: str = "greedy rule", is_quick: bool = True
    ) -> tuple[MethodResult, MethodResult]:
        """The rows of a greedy solution, and of local search from it if that ``is_quick``."""
        first = self.measure(instance, name, greedy)
        if not is_quick:
            return first, skipped("local search")
        polished = self.polish(instance, greedy)
        return first, self.measure(instance, "local search", polished, "from the greedy result")

    def bound(self, value: float, method: str, *coefficients: FloatArray) -> OptimumBound:
        """A bound, eased for rounding, and then tightened if whole coefficients allow that."""
        cost = self.cost_sign * value - _BOUND_ROUNDING * abs(value)
        cost = math.ceil(cost) if are_whole(*coefficients) else cost
        return OptimumBound(self.cost_sign * cost + 0.0, False, method)


def skipped(name: str) -> MethodResult:
    return MethodResult(name, None, "skipped: slow at this size")


def as_moves(state: ArrayLike) -> IntArray:
    return np.asarray(state, dtype=np.int64)


def free_cells(state: ArrayLike, rows: int, columns: int) -> IntArray:
    """The cells of a grid, as row * columns + column, whose row and column no move has taken."""
    taken_rows, taken_columns = np.divmod(as_moves(state), columns)
    free_rows = np.setdiff1d(np.arange(rows), taken_rows)
    free_columns = np.setdiff1d(np.arange(columns), taken_columns)
    return np.add.outer(free_rows * columns, free_columns).ravel()


def all_orders(size: int) -> IntArray:
    return np.array(list(itertools.permutations(range(size))), dtype=np.int64)
