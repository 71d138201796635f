"""``solve``: decode a policy on one instance, check the answer, and set it beside the baselines."""

import json
import math
import os
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from qertify.base.checks import check_whole, given
from qertify.base.files import PathLike
from qertify.base.records import HIDDEN, Result, plain
from qertify.base.text import first_few, text_table
from qertify.errors import InputError
from qertify.graphs.catalogue import find_problem
from qertify.graphs.decoding import Plan, plan_search
from qertify.graphs.measuring import Measuring
from qertify.graphs.noisy_rollouts import measured
from qertify.graphs.policy import CircuitPolicy, Policy
from qertify.graphs.problem import MethodResult, OptimumBound, Problem, plain_solution
from qertify.graphs.settings import Search
from qertify.graphs.solver import Solver, default_solver, measuring_for, policy_for, threads_for

_SHOWN_LABELS = 30


@dataclass(frozen=True, eq=False)
class Answer(Result):
    """A solution that has been checked, and measured on the input itself.

    Attributes:
        solution: in the input's own labels, such as a tour's order, a set of vertices, or a dict
            from each row to its column.
        objective: its length, weight or cost.
        nodes: the same solution as ``Problem.objective`` takes it. For a built-in problem, that is
            an array of positions from 0.
    """

    solution: Any
    objective: float
    nodes: Any = field(metadata=HIDDEN)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "solution": plain_solution(self.solution)}


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Answer):
    """What ``solve`` found. The baselines and the optimum are worked out when first needed.

    Attributes:
        solution: in the input's own labels, such as a tour's order, a set of vertices, or a dict
            from each row to its column.
        objective: its length, weight or cost, measured on the input itself.
        nodes: the same solution in positions from 0, or for your own problem its last state.
        instance: the instance, as it was read.
        name: the instance's name.
        size: its number of nodes.
        read: one line on what was read, and what was skipped.
        notes: what reading the input had to decide, such as how to count a repeated edge.
        circuit: the name of the policy's circuit.
        decoding: the search that was used.
        budget: the most rollouts, or rebuilds of a part, that the search was allowed.
        rollouts: how many it made.
        polished: the ``solution`` and ``objective`` after classical local search, or ``None``.
        seed: the seed of the search and the shots.
        noise: the noise that the circuits ran under, or ``None``.
        shots: the shots for each move, or ``None`` for exact expectations.
    """

    problem: Problem[Any] = field(metadata=HIDDEN)
    instance: Any = field(metadata=HIDDEN)
    policy: CircuitPolicy[Any] = field(metadata=HIDDEN)
    name: str
    size: int
    read: str
    notes: tuple[str, ...]
    circuit: str
    decoding: str
    budget: int
    rollouts: int
    plan: Plan = field(metadata=HIDDEN)
    is_compared: bool = field(metadata=HIDDEN)
    polished: Answer | None
    seed: int
    noise: str | None = None
    shots: int | None = None

    @cached_property
    def baselines(self) -> tuple[MethodResult, ...]:
        """The simple rule, all that is ``without_circuit``, and the other classical methods."""
        if not self.is_compared:
            return ()
        simple, *others = self._classical
        return simple, *(row for row in self.without_circuit if row is not simple), *others

    @cached_property
    def without_circuit(self) -> tuple[MethodResult, ...]:
        """What the circuit's classical inputs reach alone, under the same search and budget."""
        if not self.is_compared:
            return ()
        simple = self._classical[0]
        rules = self.problem.feature_rules(self.policy)
        rows = [self._searched(name, rule) for name, rule in rules.items()]
        if self.decoding != "greedy":
            simple = self._searched(simple.name, self.problem.simple_rule())
        return simple, *rows

    @cached_property
    def _classical(self) -> tuple[MethodResult, ...]:
        return self.problem.baselines(self.instance, self.seed)

    def _searched(self, name: str, rule: Policy[Any]) -> MethodResult:
        problem, instance = self.problem, self.instance
        with threads_for(self.policy):
            run = self.plan.run(problem, rule.walker(instance), instance, self.seed)
        objective = problem.checked_objective(instance, problem.solution_of(instance, run.moves))
        return MethodResult(f"{name}, same decoding", objective, "no circuit")

    @property
    def caveats(self) -> tuple[str, ...]:
        """Sentences on how much of the result is the circuit's, and on what does better."""
        sign, usual = self.problem.cost_sign, self.problem.caveats(self.policy)
        rows = [
            (one.objective, one.name) for one in self.without_circuit if one.objective is not None
        ]
        if not rows:
            return usual
        reached, name = min(rows, key=lambda row: sign * row[0])
        standing = "worse than" if sign * reached > sign * self.objective else "better than"
        if math.isclose(reached, self.objective, rel_tol=1e-9):
            standing = "the same as"
        alone = (
            f"With no circuit, under the same search and budget, the classical inputs reach"
            f" {reached:.10g} ({name.removesuffix(', same decoding')}), which is {standing} the"
            " circuit's result."
        )
        return alone, *usual

    @cached_property
    def optimum(self) -> OptimumBound | None:
        """The optimum where that is affordable, else a bound on it, else None."""
        return self.problem.checked_optimum(self.instance, self.objective)

    @property
    def verdict(self) -> str:
        """What was reached, and how."""
        how = {
            "greedy": "from one start",
            "starts": f"as the best of {self.rollouts:,} starts",
            "beam": f"by beam search with {self.rollouts:,} rollouts",
            "rebuild": f"by beam search and rebuilding with {self.rollouts:,} rollouts",
        }[self.decoding]
        if self.plan.is_local:
            how = f"by building parts again {self.rollouts:,} times, with annealing"
        if not (measuring := Measuring(self.noise, self.shots)).is_ideal:
            how += f", {measuring}"
        size = "" if self.problem.is_own else f" ({self.size:,} nodes)"
        return (
            f"{self.problem.name} on {self.name}{size}: the"
            f" {self.circuit} circuit reaches {self.objective:.10g} {how}."
            f" {'Higher' if self.problem.maximise else 'Lower'} is better."
        )

    def comparison(self) -> list[MethodResult]:
        """The circuit's result first, then everything that it is compared with."""
        rows = [MethodResult("circuit", self.objective)]
        if self.polished is not None:
            name = "circuit, then local search"
            rows.append(MethodResult(name, self.polished.objective, "classical polishing"))
        return [*rows, *self.baselines, self._optimum_row()] if self.is_compared else rows

    def _optimum_row(self) -> MethodResult:
        if not self.problem.has_optimum:
            return MethodResult("optimum", None, "skipped: the problem defines none")
        if self.optimum is None:
            return MethodResult("optimum", None, "skipped: too large to prove or bound")
        side = "upper bound" if self.problem.maximise else "lower bound"
        name = "optimum" if self.optimum.exact else side
        return MethodResult(name, self.optimum.value, self.optimum.method)

    def table(self) -> list[tuple[str, str, str, str]]:
        """``comparison`` as text cells, under a header.

        :meta private:
        """
        rows = [("Method", "Objective", "Against the circuit", "")]
        for index, row in enumerate(self.comparison()):
            value = "-" if row.objective is None else f"{row.objective:.10g}"
            change = ""
            if index and row.objective is not None and self.objective:
                change = f"{(row.objective - self.objective) / abs(self.objective):+.1%}"
            rows.append((row.name, value, change, row.note))
        return rows

    def listing(self, most: int = _SHOWN_LABELS) -> str:
        """The solution as text, cut off after ``most`` labels.

        :meta private:
        """
        shown = plain_solution(self.solution) if self.problem.is_own else self.solution
        if isinstance(shown, list):
            return first_few(shown, most) or "the empty set"
        if not self.problem.is_own:
            return first_few(list(shown.items()), most, lambda pair: f"{pair[0]}: {pair[1]}")
        return json.dumps(shown)

    def write(self, path: PathLike) -> None:
        """Save the solution under the input's labels: the polished one, if there is one.

        Args:
            path: the file. A tour is written as CSV if it ends in ``.csv``, and else for TSPLIB.
                Your own problem's solution is likewise CSV, and else JSON.
        """
        self.problem.write(self.instance, (self.polished or self).nodes, Path(path))

    def to_dict(self) -> dict[str, Any]:
        return {
            "problem": self.problem.name,
            **super().to_dict(),
            "baselines": {row.name: plain(row.objective) for row in self.baselines},
            "skipped": {row.name: row.note for row in self.baselines if row.objective is None},
            "without_circuit": {row.name: plain(row.objective) for row in self.without_circuit},
            "caveats": list(self.caveats),
            "optimum": plain(self.optimum) if self.is_compared else None,
        }

    def __str__(self) -> str:
        lines = [self.read, self.verdict, text_table(self.table()), *self.caveats]
        lines.append(f"Solution: {self.listing()}")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return (
            f"<Solution of {self.problem.name} on {self.size} nodes: objective"
            f" {self.objective:.10g}>"
        )


def solve(
    problem: str | Problem[Any],
    source: Any,
    model: Solver | CircuitPolicy[Any] | None = None,
    *,
    circuit: Any = None,
    format: str | None = None,
    instance: int | None = None,
    header: bool | None = None,
    columns: Any = None,
    sheet: str | None = None,
    decimal: str | None = None,
    noise: Any = None,
    shots: int | None = None,
    seed: int | None = None,
    **settings: Any,
) -> Solution:
    """Solve one instance of a graph problem with a circuit policy.

    Args:
        problem: ``"tsp"``, ``"maxcut"``, ``"mis"``, ``"vertex-cover"``, ``"qubo"``,
            ``"assignment"``, ``"matching"``, ``"qap"``, ``"colouring"``, ``"knapsack"``,
            ``"set-packing"``, ``"flow-shop"``, or your own ``Problem``.
        source: a file's path, a NetworkX graph or an array: coordinates or distances for TSP, and
            for a graph an adjacency matrix or rows of edges. A QUBO, an assignment, a matching or a
            flow shop is a matrix, a QAP is ``(flows, distances)``, a knapsack ``(profits, weights,
            capacities)``, and a set packing a list of sets. For your own problem, an instance.
        model: what ``train_solver`` or ``load`` returned. Default: the policy that ships.
        circuit: your own ``GraphCircuit`` again, for a loaded policy that runs on it.
        format: the file's format, where its content allows two.
        instance: which to take from a file of several, counting from 1. Default: the first.
        header: whether a table's first row names its columns, where it could be data too.
        columns: a name for each of a table's columns, such as ``"id,source,target"``.
        sheet: the sheet of a workbook.
        decimal: a table's decimal mark, where ``1,234`` leaves it open.
        noise: as ``noisy`` takes it, on every move's circuit. Default: the model's own. 0 is none.
        shots: for each move. Default: the model's own. 0 is exact expectations.
        seed: for shots and for rebuilding. Default: 0, but with shots a fresh one, which the result
            holds. A certificate assumes that no two instances share their shots' seed.
        **settings: how hard to search.

            - ``decoding``: ``"greedy"`` (one start), ``"starts"`` (the best of many), ``"beam"`` or
              ``"rebuild"`` (the circuit builds parts again). The default is ``"rebuild"`` for the
              built-in learnt circuits without noise or shots, and otherwise ``"beam"``.
            - ``effort``: multiplies the search's budget. Default: 1.
            - ``polish``: also run classical local search, whose result is in ``polished``.
            - ``baselines``: ``False`` leaves out the classical methods, and the wait for them.

    Returns:
        A ``Solution``, with ``solution``, ``objective``, ``baselines``, ``without_circuit`` and
        ``optimum``.

    Example:
        >>> import qertify as qt
        >>> qt.solve("tsp", [(0, 0), (1, 1), (0, 1), (1, 0)]).objective
        4.0
    """
    task, search = find_problem(problem), Search.of(settings)
    measuring = measuring_for(model, noise, shots)
    if seed is None:
        seed = secrets.randbits(32) if measuring.shots else 0
    seed = check_whole("seed", seed, least=0)
    if model is None and circuit not in (None, "learnt"):
        raise InputError(
            "Only the learnt circuit ships trained. Train this one, and pass the model."
        )
    policy = policy_for(task, default_solver(task) if model is None else model, circuit)
    options = given(format=format, header=header, columns=columns, sheet=sheet, decimal=decimal)
    loaded = task.load(source, **options, **given(instance=instance))
    description = _description(task, loaded, source)
    return _solved(task, loaded, policy, description, search=search, measuring=measuring, seed=seed)


def _solved(
    task: Problem[Any],
    instance: Any,
    policy: CircuitPolicy[Any],
    description: dict[str, Any],
    *,
    search: Search,
    measuring: Measuring,
    seed: int,
) -> Solution:
    size = task.size_of(instance)
    with threads_for(policy):
        walker = measured(task, policy, measuring, seed).walker(instance)
        plan = plan_search(walker, size, search.decoding, search.effort)
        run = plan.run(task, walker, instance, seed)
    found = _answer(task, instance, task.solution_of(instance, run.moves))
    polished = None
    if search.polish:  # on a solution of its own, which it may change in place
        rough = task.solution_of(instance, run.moves)
        polished = _answer(task, instance, task.polish(instance, rough))
    return Solution(
        **vars(found),
        **description,
        problem=task,
        instance=instance,
        policy=policy,
        size=size,
        circuit=policy.name,
        decoding=plan.method,
        budget=plan.budget,
        plan=plan,
        is_compared=search.baselines,
        rollouts=run.rollouts,
        polished=polished,
        seed=seed,
        noise=measuring.noise,
        shots=measuring.shots,
    )


def _answer(problem: Problem[Any], instance: Any, solution: Any) -> Answer:
    objective = problem.checked_objective(instance, solution)
    return Answer(problem.labelled(instance, solution), objective, solution)


def _description(problem: Problem[Any], instance: Any, source: Any) -> dict[str, Any]:
    """The instance's name, the line on what was read, and the notes."""
    if not problem.is_own:
        return {"name": instance.name, "read": instance.summary, "notes": instance.notes}
    if not isinstance(source, str | os.PathLike):
        return {"name": "your instance", "read": "Took the instance as it was given.", "notes": ()}
    read, notes = f"Read {source} as an instance.", []
    if hasattr(instance, "is_directed") and "read" in instance.graph:
        read = instance.graph["read"]
        renamed = [pair for pair in instance.nodes(data="label") if pair[0] != pair[1]]
        if renamed and type(problem).labelled is Problem.labelled:
            notes.append(
                "The vertices were numbered from 0, so the solution does not use the file's names:"
                f" {first_few(renamed, 3, lambda pair: f'{pair[0]} is {pair[1]!r}')}. To show"
                " those, write labelled(graph, solution) with graph.nodes[v]['label']."
            )
    return {"name": Path(source).stem, "read": read, "notes": tuple(notes)}
