"""``Problem``: the rules of a graph problem, and a default for all else that it needs."""

import dataclasses
import json
import os
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from qertify.base.arrays import IntArray
from qertify.base.checks import check_choice
from qertify.base.files import write_atomically
from qertify.base.records import plain
from qertify.errors import InputError
from qertify.graphs.own_files import read_like
from qertify.graphs.policy import CircuitKind, CircuitPolicy, Policy, greedy_moves
from qertify.graphs.rules import InstanceT, Rules
from qertify.graphs.stepping import FirstFeatureRule
from qertify.graphs.writing import write_plain

POOLED = CircuitKind("pooled.policy.PooledPolicy", takes=("rules", "example", "depth"))
_RANDOM_RUNS = 20
_EXAMPLE_SIZE = 13  # seldom the number of an array's columns, unless the array is square


@dataclass(frozen=True)
class MethodResult:
    """What one method reaches on an instance.

    Attributes:
        name: the method.
        objective: its objective, or ``None`` if it was skipped.
        note: why it was skipped, or what kind of figure it is.
    """

    name: str
    objective: float | None
    note: str = ""


@dataclass(frozen=True)
class OptimumBound:
    """A value that no solution beats.

    Attributes:
        value: the optimum, or a bound on it.
        exact: whether it is the optimum itself.
        method: how it was found.
    """

    value: float
    exact: bool
    method: str


class Problem(Rules[InstanceT]):
    """A problem whose solutions are built one move at a time. Subclass it to pass your own.

    Set ``maximise``, and write ``generate``, ``legal_moves`` and ``objective``. A state is the
    tuple of the moves so far, unless you write ``start`` and ``step``. An instance is any object.
    Every other method has a default, which you may replace.

    Example:
        >>> import qertify as qt
        >>> class BestThree(qt.Problem):
        ...     maximise = True
        ...
        ...     def generate(self, size, rng):
        ...         return rng.random(size)
        ...
        ...     def legal_moves(self, values, chosen):
        ...         return set(range(len(values))) - set(chosen) if len(chosen) < 3 else []
        ...
        ...     def objective(self, values, chosen):
        ...         return sum(values[item] for item in chosen)
        >>> model = qt.train_solver(BestThree(), 6, steps=2)
        >>> qt.solve(BestThree(), [5, 1, 4, 2, 3], model).objective
        12.0
    """

    families: tuple[str, ...] = ("generated",)
    """The kinds of random instance. If there are several, ``generate`` is also given one."""
    circuits: ClassVar[Mapping[str, CircuitKind]] = {
        "learnt": CircuitKind("move_circuit.LearntMovePolicy", takes=("rules", "example")),
        "pooled": POOLED,
    }
    """The circuits that ``circuit=`` may name."""
    dedicated_solvers: str = ""
    """Classical solvers made for this problem, which each result names as doing better."""

    @abstractmethod
    def generate(self, size: int, rng: np.random.Generator) -> InstanceT:
        """Draw one random instance.

        Args:
            size: how large, as ``train_solver`` and ``transfer`` were asked for.
            rng: the source of all its chance. A problem with several ``families`` is also given
                the family, as a third argument.
        """

    def optimum(self, instance: InstanceT) -> OptimumBound | float | None:
        """The optimum, an ``OptimumBound`` on it, or ``None`` where neither is affordable.

        Without this method, ``transfer`` certifies the ratio to the simple rule.

        Args:
            instance: what ``generate`` or ``read`` gave.
        """
        return None

    def worst_objective(self, size: int, family: str) -> float | None:
        """A value that no solution is worse than. It serves ``quality``, and no certificate.

        Args:
            size: the size of the instances.
            family: their family.
        """
        return None

    def simple_rule(self) -> Policy[InstanceT]:
        """The greedy rule to compare with: by default, the move with the largest first feature."""
        return FirstFeatureRule(self)

    def feature_rules(self, policy: CircuitPolicy[InstanceT]) -> Mapping[str, Policy[InstanceT]]:
        """By name, rules on the policy's classical inputs that are stronger than the simple one.

        They have no circuit, and each result runs them under the circuit's search and budget.

        :meta private:
        """
        return {}

    def caveats(self, policy: CircuitPolicy[InstanceT]) -> tuple[str, ...]:
        """What each result says of how much the circuit is worth.

        :meta private:
        """
        such_as = f", such as {self.dedicated_solvers}," if self.dedicated_solvers else ""
        return (f"Dedicated classical solvers{such_as} generally do better than this method.",)

    def baselines(self, instance: InstanceT, seed: int = 0) -> tuple[MethodResult, ...]:
        """What the classical methods reach: the simple rule first, and by default random runs.

        Args:
            instance: what ``generate`` or ``read`` gave.
            seed: for the methods that draw random numbers.
        """
        rng = np.random.default_rng(seed)
        objectives = [self.random_run(instance, rng)[1] for _ in range(_RANDOM_RUNS)]
        greedy = self.greedy_solution(self.simple_rule(), instance)
        return (
            MethodResult("greedy rule", self.checked_objective(instance, greedy)),
            MethodResult("random moves", float(np.mean(objectives)), f"mean of {_RANDOM_RUNS}"),
        )

    def polish(self, instance: InstanceT, solution: Any) -> Any:
        """Return a better solution by classical local search. It must keep it feasible.

        Args:
            instance: what ``generate`` or ``read`` gave.
            solution: the last state of a run.
        """
        raise InputError(
            f"{self.name} has no local search. Write polish(instance, solution), or leave it out."
        )

    def size_of(self, instance: InstanceT) -> int:
        """The instance's own ``size``, or else its number of first moves.

        Args:
            instance: what ``generate`` or ``read`` gave.
        """
        size = None if hasattr(instance, "shape") else getattr(instance, "size", None)
        if isinstance(size, Integral):
            return int(size)
        return len(self.checked_moves(instance, self.start(instance)))

    def read(self, path: Path, **options: Any) -> InstanceT:
        """Read an instance from a file, in the likeness of one that ``generate`` gives.

        A NetworkX graph is read from any graph file, an array from a table or JSON, and a list,
        dict, named tuple or dataclass from JSON. If its fields are all vectors of one length, it is
        also read from a table's columns of those names.

        Args:
            path: the file.
            **options: those that ``solve`` was given for reading it.
        """
        example = self.draw_instance(_EXAMPLE_SIZE, np.random.default_rng(0))
        instance: InstanceT = read_like(example, path, **options)
        return instance

    def convert(self, source: Any) -> InstanceT:
        """The instance that an object in memory stands for. By default it is one already.

        Args:
            source: what was passed to ``solve``.
        """
        instance: InstanceT = source
        return instance

    def labelled(self, instance: InstanceT, solution: Any) -> Any:
        """The solution as the user is shown it.

        Args:
            instance: what ``generate`` or ``read`` gave.
            solution: the last state of a run.
        """
        return solution

    def write(self, instance: InstanceT, solution: Any, path: Path) -> None:
        """Save a solution: by default as a table if the name ends in ``.csv``, and else as JSON.

        Args:
            instance: what ``generate`` or ``read`` gave.
            solution: the last state of a run.
            path: the file.
        """
        shown = plain_solution(self.labelled(instance, solution))
        if path.suffix.lower() == ".csv":
            write_plain(path, shown)
        else:
            write_atomically(path, json.dumps(shown) + "\n")

    # What follows calls the methods above.

    def draw_instance(
        self, size: int, rng: np.random.Generator, family: str | None = None
    ) -> InstanceT:
        """A random instance of a family, by default the first.

        :meta private:
        """
        family = family or self.families[0]
        check_choice(f"The family for {self.name}", family, self.families)
        extra = [family] if len(self.families) > 1 else []
        return self.generate(size, rng, *extra)

    def load(self, source: Any, **options: Any) -> InstanceT:
        """An instance from a path, which ``options`` say how to read, or from an object.

        :meta private:
        """
        if isinstance(source, str | os.PathLike):
            return self.read(Path(source).expanduser(), **options)
        if options:
            raise InputError(f"{', '.join(options)} is for reading a file. Leave it out.")
        return self.convert(source)

    def greedy_solution(self, policy: Policy[InstanceT], instance: InstanceT) -> Any:
        """The solution of a policy's run from one start.

        :meta private:
        """
        return self.solution_of(instance, greedy_moves(policy.walker(instance)))

    @property
    def has_optimum(self) -> bool:
        return type(self).optimum is not Problem.optimum

    def checked_optimum(self, instance: InstanceT, *reached: float) -> OptimumBound | None:
        """What ``optimum`` says. Raises if one of the objectives that were ``reached`` beats it.

        :meta private:
        """
        found = self.optimum(instance)
        if found is None:
            return None
        if not isinstance(found, OptimumBound):
            found = OptimumBound(float(found), True, f"by {self.name}.optimum")
        slack = 1e-6 * max(abs(found.value), 1e-3)
        for objective in reached if self.is_own else ():
            if not self.cost_sign * (objective - found.value) >= -slack:  # so NaN fails too
                raise InputError(
                    f"{self.name}.optimum gives {found.value:.10g}, but a solution reaches"
                    f" {objective:.10g}. Return a value that none beats, and check maximise."
                )
        return found


class NodeProblem(Problem[InstanceT]):
    """A built-in problem: its instances have ``labels``, and a solution is an array of nodes."""

    is_own = False

    def load(self, source: Any, **options: Any) -> InstanceT:
        """A data frame's column names give roles, as a file's do, unless it is a matrix."""
        if _has_headings(source):
            options = {"header": True, "decimal": ".", **options}
            return self.read(Path("the data frame"), frame=source, **options)
        return super().load(source, **options)

    def state_after(self, instance: InstanceT, moves: Any) -> IntArray:
        """The moves themselves. ``objective`` checks the solution, in less time than a replay."""
        return np.asarray(moves, dtype=np.int64)

    def labelled(self, instance: Any, solution: IntArray) -> list[Any]:
        return [instance.labels[node] for node in solution.tolist()]


def _has_headings(source: Any) -> bool:
    if not hasattr(source, "iloc") or source.ndim != 2:
        return False
    names = list(source.columns)
    return all(isinstance(name, str) for name in names) and names != list(source.index)


class AbsentProblem(Problem[Any]):
    """Stands for the user's problem in a loaded policy, since a model file holds no code."""

    def __init__(self, name: str, maximise: bool) -> None:
        self.name = name
        self.maximise = maximise

    def draw_instance(self, *_: Any, **__: Any) -> Any:
        raise InputError(
            f"The policy is for your own problem {self.name}, and a model file holds no code. Pass"
            " it again: problem=, --problem module:object, or model.using(problem)."
        )

    generate = legal_moves = objective = draw_instance


def plain_solution(solution: Any) -> Any:
    """A solution of any type as JSON-ready data."""
    if isinstance(solution, set | frozenset):
        return sorted(plain(list(solution)), key=lambda item: (str(type(item)), item))
    if hasattr(solution, "_asdict"):
        solution = solution._asdict()
    elif dataclasses.is_dataclass(solution):
        solution = vars(solution)
    if isinstance(solution, Mapping):
        return {str(key): plain_solution(part) for key, part in solution.items()}
    is_listed = isinstance(solution, tuple | list)
    return list(map(plain_solution, solution)) if is_listed else plain(solution)
