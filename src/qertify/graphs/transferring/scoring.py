"""Scoring policies on fresh instances of one size, and certifying the result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import BoolArray, FloatArray
from qertify.base.progress import track
from qertify.base.threads import map_threads
from qertify.certificates import Measure, Subject, hold_out
from qertify.errors import InputError, TooLargeError
from qertify.graphs.policy import Policy
from qertify.graphs.problem import OptimumBound, Problem
from qertify.graphs.solver import Solver
from qertify.graphs.transferring.result import Performance, SizeResult
from qertify.graphs.transferring.terms import quality

WORST_RATIO = 2.0
_STREAM = 0x7E57  # keeps these instances apart from those that training draws with the same seed
_REDRAWN_INSTANCES = 8
_BASELINE_PAIRS, _FEWEST_BASELINE_INSTANCES = 40_000, 3
_MOST_OWN_BASELINE_INSTANCES = 20


@dataclass(frozen=True)
class Exam:
    """``count`` fresh instances of one size, which depend on the seed and the size alone."""

    problem: Problem[Any]
    family: str
    size: int
    count: int
    delta: float
    seed: int
    reference: str = "optimum"
    """What each objective is a ratio to: the ``optimum`` or its bound, or the ``simple-rule``."""

    @property
    def is_to_optimum(self) -> bool:
        return self.reference == "optimum"

    def instance(self, index: int) -> Any:
        return self.problem.draw_instance(self.size, self._rng(index), self.family)

    def _rng(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.size, index, _STREAM])

    def is_random(self) -> bool:
        """Whether drawing an instance takes anything from the generator, or spawns another."""
        used, unused = self._rng(0), self._rng(0)
        self.problem.draw_instance(self.size, used, self.family)
        has_drawn = used.random() != unused.random()
        return has_drawn or used.spawn(1)[0].random() != unused.spawn(1)[0].random()

    def measured(self, solver: Solver, index: int) -> Policy[Any]:
        """The policy for one instance, whose shots are independent of every other's."""
        return solver.measured(self.seed, self.size, index)

    def optimum(self, instance: Any, *reached: float) -> OptimumBound:
        found = self.problem.checked_optimum(instance, *reached)
        if found is None:
            raise TooLargeError(
                f"At size {self.size} no bound on the optimum is to be had. Use a smaller size, or"
                " ratios to the simple rule: --reference simple-rule."
            )
        return found

    def objective(self, policy: Policy[Any], instance: Any) -> float:
        """The greedy solution's objective, checked and measured on the instance itself."""
        solution = self.problem.greedy_solution(policy, instance)
        return self.problem.checked_objective(instance, solution)

    def check_independent(self) -> None:
        """Refuse instances that follow more than their seeds: they could depend on one another."""
        rule, indices = self.problem.simple_rule(), range(_REDRAWN_INSTANCES)
        first = [self.objective(rule, self.instance(index)) for index in indices]
        together = [self.instance(index) for index in reversed(indices)]
        if [self.objective(rule, instance) for instance in reversed(together)] != first:
            raise InputError(
                f"{self.problem.name} gave another result for the same seed, so its instances may"
                " not be independent, and nothing is certified. Take all chance from the rng that"
                " generate is given, and keep nothing between calls."
            )

    @property
    def measure(self) -> Measure:
        """The range follows from the settings alone, and never from an instance."""
        maximise = self.problem.maximise
        if not self.is_to_optimum:
            name = f"mean ratio to the simple rule (each counted as 0 to {WORST_RATIO:g})"
            return Measure(name, best=WORST_RATIO * maximise, worst=WORST_RATIO * (not maximise))
        if maximise:
            name = "mean share of the optimum (each counted as at least 0)"
            return Measure(name, best=1.0, worst=0.0)
        name = f"mean ratio to the optimum (each counted as at most {WORST_RATIO:g})"
        return Measure(name, best=1.0, worst=WORST_RATIO)

    def ratios(self, objectives: ArrayLike, references: FloatArray) -> FloatArray:
        """Each objective's ratio to its reference, cut to the measure's range."""
        low, high = sorted((self.measure.best, self.measure.worst))
        return np.asarray(self.problem.ratios_to(objectives, references).clip(low, high))

    def score(self, solvers: Mapping[str, Solver]) -> SizeResult:
        """Score the simple rule, and the solvers, named as in ``SizeResult.performances``."""
        names = [*solvers, "simple rule"]
        with track(self.count, f"Scoring size {self.size}") as advance:
            rows = map_threads(partial(self._outcomes, solvers, advance), range(self.count))
        references, exact, *objectives = np.array(rows, dtype=float).T
        found = {
            name: self.performance(name, solvers.get(name), values, references, exact > 0)
            for name, values in zip(names, objectives, strict=True)
        }
        shown = min(self.count, max(_FEWEST_BASELINE_INSTANCES, _BASELINE_PAIRS // self.size**2))
        if self.problem.is_own:
            shown = min(shown, _MOST_OWN_BASELINE_INSTANCES)
        baselines = self._baselines(solvers["zero-shot"], objectives[0][:shown], references[:shown])
        return SizeResult(
            size=self.size,
            zero_shot=found["zero-shot"],
            fine_tuned=found.get("fine-tuned"),
            partly_tuned=found.get("partly tuned"),
            restarted=found.get("restarted"),
            rescaled=found.get("rescaled"),
            from_scratch=found.get("from scratch"),
            simple_rule=found["simple rule"],
            mean_optimum=float(references.mean()) if self.is_to_optimum else None,
            exact_optima=int(exact.sum()),
            baselines=baselines,
            baseline_instances=shown,
        )

    def _outcomes(
        self, solvers: Mapping[str, Solver], advance: Callable[[], None], index: int
    ) -> list[float]:
        """One instance's reference, whether that is the optimum, and each policy's objective."""
        instance = self.instance(index)
        policies = [self.measured(solver, index) for solver in solvers.values()]
        policies.append(self.problem.simple_rule())
        reached = [self.objective(policy, instance) for policy in policies]
        advance()
        if not self.is_to_optimum:
            return [reached[-1], False, *reached]
        bound = self.optimum(instance, *reached)
        return [bound.value, bound.exact, *reached]

    def performance(
        self,
        name: str,
        solver: Solver | None,
        objectives: FloatArray,
        references: FloatArray,
        exact: BoolArray,
    ) -> Performance:
        ratios = self.ratios(objectives, references)
        losses = self.measure.losses(ratios)
        worst = self.problem.worst_objective(self.size, self.family) if self.is_to_optimum else None
        qualities = 1 - losses if worst is None else quality(objectives, references, worst)
        subject = self._subject(name, solver, references, exact)
        return Performance(
            mean_objective=float(objectives.mean()),
            mean_ratio=float(ratios.mean()),
            quality=float(qualities.mean()),
            quality_spread=float(qualities.std()),
            optimal_share=float((losses < 1e-9).mean()) if exact.mean() > 0.5 else None,
            ratio_score=float(1 - losses.mean()),
            certificate=hold_out(losses, self.delta, subject),
            solver=solver,
        )

    def _subject(
        self, name: str, solver: Solver | None, references: FloatArray, exact: BoolArray
    ) -> Subject:
        notes = []
        if self.is_to_optimum and not exact.all():
            notes.append("A bound stood in for unknown optima, which can only loosen the figure.")
        if (references <= 0).any():
            notes.append("To a reference r of 0 or less, a ratio is 1 + (objective - r) / |r|.")
        if solver and solver.shots:
            notes.append(
                "The mean is over the shots too, as they are simulated. A closed form gives each"
                " Pauli term its own distribution, but may leave out the correlations between"
                " terms."
            )
        subject = Subject(
            predictor=f"the {name}{' policy' if solver else ''}, decoded greedily from one start",
            measure=self.measure,
            unit="instance",
            assumptions=(f"New instances are {self.family} ones of size {self.size}.",),
            notes=tuple(notes),
            model=solver,
        )
        if solver is None or solver.measuring.is_ideal:
            return subject
        predictor = f"{subject.predictor}, {solver.measuring}"
        return replace(subject, predictor=predictor, engine="a simulation of that measurement")

    def _baselines(
        self, solver: Solver, zero_shot: FloatArray, references: FloatArray
    ) -> dict[str, float | None]:
        """Each method's mean ratio, on as many instances as there are references.

        Rules on the circuit's classical inputs run from one start too.
        """
        indices = range(len(references))
        reached: dict[str, ArrayLike] = {"zero-shot": zero_shot}
        for name, rule in self.problem.feature_rules(solver.policy).items():
            objectives = [self.objective(rule, self.instance(at)) for at in indices]
            reached[f"{name}, no circuit"] = objectives
        runs = [self.problem.baselines(self.instance(at), self.seed) for at in indices]
        for results in zip(*runs, strict=True):
            reached[results[0].name] = np.array([one.objective for one in results], dtype=float)
        means = {name: self.ratios(values, references).mean() for name, values in reached.items()}
        return {name: None if np.isnan(mean) else float(mean) for name, mean in means.items()}
