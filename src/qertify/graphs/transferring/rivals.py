"""The policies that a transfer study trains, to set beside the one that it was given.

They learn from the random numbers of ``train_solver``, from which an ``Exam`` keeps its own apart.
So no instance that certifies a policy has helped to tune it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from qertify.errors import InputError
from qertify.graphs.settings import TransferStudy
from qertify.graphs.solver import Solver
from qertify.graphs.training import circuit_of, train_solver
from qertify.graphs.transferring.scoring import Exam
from qertify.graphs.tuning import Tuning, rising_wholes

MAX_TUNED_SIZE = 300


@dataclass(frozen=True, eq=False)
class Rivals:
    model: Solver
    exams: Sequence[Exam]
    """In rising order of size."""
    study: TransferStudy
    layers: tuple[int, ...]
    small_sizes: tuple[int, ...]
    """Those that the rescaling is learnt on. Empty if there is none."""

    @classmethod
    def of(
        cls,
        model: Solver,
        exams: Sequence[Exam],
        study: TransferStudy,
        *,
        layers: Any,
        small_sizes: Any,
    ) -> Self:
        """Refuses what cannot be done, before any training."""
        tuning = Tuning.of(layers, study.restart_from, rescale=False, is_trained=True)
        tuning.check(model.policy)
        is_rescaled = study.rescale or small_sizes is not None
        targets = [exam.size for exam in exams]
        sizes = _small_sizes(small_sizes, max(model.sizes), targets) if is_rescaled else ()
        return cls(model, exams, study, tuning.layers, sizes)

    def at(self, exam: Exam) -> dict[str, Solver]:
        """The policies to score at one size, by name."""
        model, study = self.model, self.study
        solvers = {"zero-shot": model}
        if self.small_sizes and exam.size > max(*self.small_sizes, *model.sizes):
            solvers["rescaled"] = self._rescaled
        steps = study.fine_tune_steps or max(1, model.steps // 10)
        tuning = {"policy": model, "steps": steps, "pool": study.few_shot}
        is_usual = study.fine_tune_steps is None and exam.size <= MAX_TUNED_SIZE
        if study.fine_tune_steps or is_usual:
            solvers["fine-tuned"] = self._train(exam.size, **tuning)
        if self.layers:
            solvers["partly tuned"] = self._train(exam.size, tune_layers=self.layers, **tuning)
        if study.restart_from:
            solvers["restarted"] = self._train(exam.size, restart_from=study.restart_from, **tuning)
        if study.from_scratch:
            solvers["from scratch"] = self._train(exam.size, steps=model.steps)
        return solvers

    def notes(self) -> Iterator[str]:
        study = self.study
        if study.fine_tune_steps is None and self.exams[-1].size > MAX_TUNED_SIZE:
            yield (
                f"Fine-tuning was skipped beyond size {MAX_TUNED_SIZE}. Give a number of steps to"
                " run it there."
            )
        if self.small_sizes:
            yield (
                "Rescaled: each weight is multiplied by a power of the size, learnt at"
                f" {' and '.join(map(str, self.small_sizes))}. It is scored above those sizes only,"
                " where it is zero-shot."
            )
        if self.layers:
            yield f"Partly tuned: only {Tuning(self.layers)} moved."
        if study.restart_from:
            yield (
                f"Restarted: the layers from {study.restart_from} on were drawn afresh and trained,"
                " and any before them kept."
            )
        if study.few_shot:
            yield f"At each size, tuning saw only {study.few_shot:,} instances."

    @cached_property
    def _rescaled(self) -> Solver:
        return self._train(
            self.small_sizes, policy=self.model, steps=self.study.rescale_steps, rescale=True
        )

    def _train(self, sizes: int | Sequence[int], **how: Any) -> Solver:
        model, exam = self.model, self.exams[0]
        is_direct = model.trainer == "direct" or how.get("rescale")
        trained = train_solver(
            model.problem,
            sizes,
            circuit=circuit_of(model.policy),
            depth=model.policy.depth,
            families=exam.family,
            l1=model.l1,
            trainer="direct" if is_direct else model.trainer,
            noise=(model.noise or 0) if is_direct else 0,
            shots=(model.shots or 0) if is_direct else 0,
            seed=exam.seed,
            **how,
        )
        return trained.under(model.noise, model.shots)


def _small_sizes(given: Any, source: int, targets: Sequence[int]) -> tuple[int, ...]:
    if given is None:
        next_target = min((size for size in targets if size > source + 1), default=0)
        top = max(min(3 * source, next_target - 1), source + 1)
        given = [math.ceil(math.sqrt(source * top)), top]
    sizes = rising_wholes("A size", given, least=3)
    if set(sizes) <= {source}:
        raise InputError(f"Give a size other than the policy's, {source}, to learn a rescaling on.")
    if targets[-1] <= max(*sizes, source):
        raise InputError(
            f"The rescaled policy has seen sizes up to {max(*sizes, source)}, so it would be"
            " zero-shot at none of the targets. Give a larger one."
        )
    return sizes
