"""``transfer``: run a policy on other sizes than it was trained on, and certify it there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from qertify.base.checks import check_delta, check_whole
from qertify.errors import InputError
from qertify.graphs.problem import Problem
from qertify.graphs.rescaled import without_rescaling
from qertify.graphs.settings import TRANSFER_SIZES, TransferStudy
from qertify.graphs.solver import Solver, threads_for
from qertify.graphs.transferring import terms
from qertify.graphs.transferring.result import SizeResult, TransferEstimate, TransferResult
from qertify.graphs.transferring.rivals import Rivals
from qertify.graphs.transferring.scoring import Exam
from qertify.graphs.transferring.shots import shots_needed
from qertify.graphs.tsp.generators import longest_possible_tour
from qertify.graphs.tuning import rising_wholes

ASSUMED_MIXING_TIME = 10
"""In episodes. The paper gives no value."""


def transfer(
    model: Solver,
    sizes: int | Sequence[int] = TRANSFER_SIZES,
    *,
    problem: str | Problem[Any] | None = None,
    circuit: Any = None,
    family: str | None = None,
    tune_layers: int | Sequence[int] | None = None,
    rescale_sizes: int | Sequence[int] | None = None,
    delta: float = 0.05,
    noise: Any = None,
    shots: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> TransferResult:
    """Measure and certify a trained policy at each of ``sizes``, zero-shot and fine-tuned.

    Args:
        model: what ``train_solver`` or ``load`` returned, for any problem.
        sizes: the numbers of nodes to run it at.
        problem: your own ``Problem`` again, for a loaded policy.
        circuit: your own ``GraphCircuit`` again, for a loaded policy.
        family: the kind of random instance. Default: the first that the policy was trained on.
        tune_layers: also fine-tune only these layers, counting from 1.
        rescale_sizes: the sizes to learn a rescaling on, which implies ``rescale``. Default: two
            above the training size, up to three times it, and below the next of ``sizes``.
        delta: the chance that each certificate is allowed to be wrong.
        noise: as ``noisy`` takes it, on every move's circuit. Default: the model's own. 0 is none.
        shots: for each move. Default: the model's own. 0 is exact expectations.
        seed: use one that did not help to choose the model.
        **settings: what to do at each size.

            - ``instances``: how many fresh instances to score. Default: 200.
            - ``reference``: what ratios are to. It is ``"optimum"``, the default if the problem has
              one, or ``"simple-rule"``, which serves any size.
            - ``fine_tune_steps``: 0 for none. Default: a tenth of the model's own, up to size 300.
            - ``few_shot``: tune on only this many instances.
            - ``from_scratch``: also train a new policy.
            - ``restart_from``: also draw the layers from this one on afresh, and train those.
            - ``rescale``: also learn, on small sizes, how the weights should change with the size.
            - ``rescale_steps``: the optimiser's steps for that. Default: 60.
            - ``shot_instances``: on how many instances to find the shots that the policy needs.
              Default: 32 for a built-in closed form up to size 300, and otherwise 0.

    Returns:
        A ``TransferResult``. ``at(size).zero_shot.certificate`` bounds the mean ratio at a size.

    Example:
        >>> import qertify as qt
        >>> model = qt.graphs.default_solver("mis")
        >>> study = qt.transfer(model, 20, instances=30, fine_tune_steps=0)
        >>> study.at(20).zero_shot.certificate.return_bound > 0.85
        True
    """
    if not isinstance(model, Solver):
        raise InputError(
            "transfer needs a graph policy from train_solver or qertify train, not a"
            f" {type(model).__name__}."
        )
    targets = rising_wholes("A size", sizes, least=3)
    if not targets:
        raise InputError("Give at least one size to transfer to, such as 20, 50 and 100.")
    study, model = TransferStudy.of(settings), model.using(problem, circuit).under(noise, shots)
    check_delta(delta)
    exam = Exam(
        problem=model.problem,
        family=family or (model.families or model.problem.families)[0],
        size=max(model.sizes),
        count=int(study.instances),
        delta=float(delta),
        seed=check_whole("seed", seed, least=0),
        reference=study.reference or ("optimum" if model.problem.has_optimum else "simple-rule"),
    )
    with threads_for(model.policy):
        exams = [replace(exam, size=size) for size in targets]
        rivals = Rivals.of(model, exams, study, layers=tune_layers, small_sizes=rescale_sizes)
        _check_possible(model, exams)
        scored = {}
        if exam.size not in targets:
            scored[exam.size] = _scored(exam, {"zero-shot": model}, study)
        scored |= {target.size: _scored(target, rivals.at(target), study) for target in exams}
    source, rows = scored[exam.size], [scored[size] for size in targets]
    generalisation, regime = _generalisation(model, delta)
    estimates = _estimates(model, exam, source, rows, generalisation[regime])
    found = TransferResult(
        problem=model.problem.name,
        family=exam.family,
        instances=exam.count,
        source=source,
        targets=tuple(replace(row, estimate=one) for row, one in zip(rows, estimates, strict=True)),
        generalisation=generalisation,
        regime=regime,
        delta=exam.delta,
        seed=exam.seed,
        reference=exam.reference,
        noise=model.noise,
        shots=model.shots,
    )
    return replace(found, notes=(*rivals.notes(), *_notes(found, model, exam)))


def _scored(exam: Exam, solvers: Mapping[str, Solver], study: TransferStudy) -> SizeResult:
    needed = shots_needed(exam, solvers["zero-shot"], study.shot_instances)
    return replace(exam.score(solvers), shots_needed=needed)


def _check_possible(model: Solver, exams: Sequence[Exam]) -> None:
    """Refuse what cannot be done, before any training."""
    largest = exams[-1]
    if largest.is_to_optimum:
        largest.optimum(largest.instance(0))
    largest.objective(model.measured(0), largest.instance(0))
    if model.problem.is_own:
        exams[0].check_independent()


def _notes(found: TransferResult, model: Solver, exam: Exam) -> Iterator[str]:
    if model.problem.is_own and not exam.is_random():
        yield (
            f"{model.problem.name}.generate draws nothing from its rng, so each size has just one"
            " instance, and the certificates say nothing of any other."
        )
    if any(row.estimate and row.estimate.alpha is None for row in found.targets):
        yield (
            "Alpha is fitted on other sizes than it is judged on, so it needs two target sizes or"
            " more."
        )
    if model.trainer != "direct" and not model.measuring.is_ideal:
        yield "Q-learning trains with no noise or shots. Its policies were scored with them."
    if model.circuit == "learnt":
        yield (
            "This circuit's parameters are not gate angles, so the worst-case parametric term is"
            " only formal."
        )
    rows = found.rows
    if found.reference == "optimum" and any(row.exact_optima < found.instances for row in rows):
        yield "Where optima are not known, ratios are to a bound, and look worse than they are."
    if any(row.simple_rule.mean_objective < 0 for row in rows):
        yield "Objectives are negative, so a ratio to a reference r is 1 + (objective - r) / |r|."
    yield from model.problem.caveats(model.policy)


def _generalisation(model: Solver, delta: float) -> tuple[dict[str, float], str]:
    """G_n in each regime, and the regime of the model's training.

    Without a pool, each instance is used once.
    """
    size, distinct = max(model.sizes), model.instances_seen
    episodes = max(distinct, model.steps)
    values = {
        "fresh": terms.generalisation_term(size, episodes, delta),
        "pool": terms.generalisation_term(size, distinct, delta),
        "mixing": terms.generalisation_term(size, episodes, delta, ASSUMED_MIXING_TIME),
    }
    if model.pool:
        return values, "pool"
    return values, "mixing" if model.trainer == "q-learning" else "fresh"


def _estimates(
    model: Solver, exam: Exam, source: SizeResult, rows: Sequence[SizeResult], generalisation: float
) -> list[TransferEstimate]:
    start = source.zero_shot.quality
    strength = terms.worst_case_strength(without_rescaling(model.policy).parameters)
    structural = {row.size: _structural_term(exam, source, row) for row in rows}
    drops = {row.size: start - row.zero_shot.quality - structural[row.size] for row in rows}

    def estimate(row: SizeResult) -> TransferEstimate:
        gap = terms.size_gap(source.size, row.size)
        alpha = terms.fitted_strength(source.size, drops, row.size)
        line = None if alpha is None else start - structural[row.size] - alpha * gap
        return TransferEstimate(
            source_quality=start,
            generalisation=generalisation,
            structural=structural[row.size],
            parametric_worst_case=strength * gap,
            alpha=alpha,
            parametric_fitted=None if alpha is None else alpha * gap,
            worst_case=start - generalisation - structural[row.size] - strength * gap,
            fitted=None if line is None else line - generalisation,
            fitted_without_generalisation=line,
            holds_without_generalisation=None if line is None else row.zero_shot.quality >= line,
        )

    return [estimate(row) for row in rows]


def _structural_term(exam: Exam, source: SizeResult, target: SizeResult) -> float:
    if exam.problem.name == "tsp" and not exam.problem.is_own and source.mean_optimum is not None:
        longest = longest_possible_tour(source.size, exam.family)
        return terms.structural_term(source.size, target.size, longest, source.mean_optimum)
    # Appendix I leaves C_2 * Delta_structure open. Here it is how much the size alone changes a
    # rule with no weights.
    return abs(source.simple_rule.quality - target.simple_rule.quality)
