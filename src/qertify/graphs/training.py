"""``train_solver``: train a circuit policy on the objective itself, or hand it to Q-learning."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_whole, given
from qertify.base.threads import map_threads
from qertify.errors import InputError
from qertify.graphs.catalogue import find_circuit, find_problem
from qertify.graphs.measuring import Measuring
from qertify.graphs.noisy_rollouts import measured
from qertify.graphs.policy import CircuitPolicy, Policy, mean_objective
from qertify.graphs.problem import Problem
from qertify.graphs.rescaled import RescaledPolicy, without_rescaling
from qertify.graphs.settings import RESCALING_STEPS, SolverTraining
from qertify.graphs.solver import Solver, measuring_for, policy_for, threads_for
from qertify.graphs.training_source import Source
from qertify.graphs.tuning import Tuning, without_idle_exponents
from qertify.training.evolution import Evolution, Trial, evolve

EPISODES, FINE_TUNING_EPISODES = 1000, 100
# A checkpoint runs the policy on every watched instance, which costs as much as some steps do.
_MOST_CHECKPOINTS, _STEPS_BETWEEN_CHECKPOINTS = 20, 10
_PRUNING_TRIALS = 128


def train_solver(
    problem: str | Problem[Any],
    sizes: int | Sequence[int] | None = None,
    *,
    policy: Solver | CircuitPolicy[Any] | None = None,
    circuit: Any = None,
    families: str | Sequence[str] | None = None,
    pool: int | Iterable[Any] | None = None,
    tune_layers: int | Sequence[int] | None = None,
    noise: Any = None,
    shots: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> Solver:
    """Train a circuit policy for a graph problem.

    Args:
        problem: a name that ``solve`` takes, such as ``"tsp"``, or your own ``Problem``.
        sizes: the number of nodes, from 3 to 5,000, or several, which are mixed. Default: 20.
        policy: a trained policy to fine-tune, with smaller steps. Its families are the default.
        circuit: ``"learnt"``, the paper's ``"pooled"``, your own ``GraphCircuit``, or for TSP the
            published ``"equivariant"``, ``"skolik"`` or ``"su2"``. The default is
            ``"learnt"``, and ``"equivariant"`` under Q-learning.
        families: the kinds of random instance. Repeat one to draw it more often.
        pool: a number of instances to draw once for each size and reuse, or your own instances.
            Default: always fresh.
        tune_layers: train only these layers of ``policy``, counting from 1.
        noise: as ``noisy`` takes it, on every circuit. Default: that of ``policy``. 0 is none.
        shots: for each move. Default: that of ``policy``. 0 is exact expectations.
        seed: the same seed gives the same policy.
        **settings: how to train.

            - ``steps``: the optimiser's steps, or episodes, over all sizes together. The default
              follows the circuit.
            - ``trainer``: ``"direct"``, evolution strategies on the objective, or ``"q-learning"``,
              for the published TSP circuits.
            - ``depth``: the layers of the pooled circuit, or of a published one. Default: 1.
            - ``curriculum``: take the sizes in turn, sharing the steps.
            - ``l1``: a penalty on the sum of the parameters' sizes.
            - ``training_shots``: train with other shots than the policy will run with.
            - ``restart_from``: draw the layers of ``policy`` from this one on afresh, and train
              only those.
            - ``rescale``: learn for each weight a power of the size to multiply it by. Given a
              ``policy``, nothing else is trained. With none, it needs two sizes or more.

    Returns:
        A ``Solver``, for ``solve``, ``transfer``, ``save``, ``analyze`` and ``report``.

    Example:
        >>> import qertify as qt
        >>> qt.train_solver("maxcut", 12, steps=5).sizes
        (12,)
    """
    task, how = find_problem(problem), SolverTraining.of(settings)
    rng = np.random.default_rng(check_whole("seed", seed, least=0))
    is_tuning = policy is not None
    running = measuring_for(policy, noise, shots)
    training = running.changed(shots=how.training_shots)
    if how.trainer == "q-learning":
        _check_q_learning(task, training)
    if families is None and isinstance(policy, Solver) and policy.problem.name == task.name:
        families = policy.families
    source = Source.of(task, sizes, families=families, pool=pool, rng=rng)
    if task.is_own:
        task.rehearse(source.example())
    tuning = Tuning.of(tune_layers, how.restart_from, rescale=how.rescale, is_trained=is_tuning)
    current = _starting_policy(source, policy, circuit, how, tuning)
    search = _search(current, tuning, how, is_trained=is_tuning)
    steps = int(search.schedule.steps)
    train = functools.partial(_train_directly, training) if how.trainer == "direct" else _q_learn
    history: list[float] = []
    with threads_for(current):
        for stage, share in _stages(source, search, is_curriculum=how.curriculum):
            current = train(current, stage, share, tuning, history)
    seen = source.sizes
    if isinstance(current, RescaledPolicy) and how.rescale and current.size not in seen:
        seen = (current.size, *seen)
    drawn = (steps + bool(search.scouts and steps)) * search.trials
    return Solver(
        problem=task,
        policy=current,
        sizes=seen,
        families=source.families,
        trainer=how.trainer,
        steps=steps,
        seed=int(seed),
        instances_seen=len(source.pool) or drawn,
        history=tuple(history),
        pool=source.pool_size,
        curriculum=bool(how.curriculum),
        l1=float(how.l1),
        fine_tuned=is_tuning,
        tuned=str(tuning) or None,
        noise=running.noise,
        shots=running.shots,
        training_noise=training.noise,
        training_shots=training.shots,
    )


def _check_q_learning(problem: Problem[Any], measuring: Measuring) -> None:
    if not measuring.is_ideal:
        raise InputError(
            "Q-learning follows exact, noiseless gradients. Use the direct trainer, or give the"
            " noise and shots to solve and transfer."
        )
    if "equivariant" not in problem.circuits:
        raise InputError(
            "Q-learning trains the published TSP circuits only. Use the direct trainer for"
            f" {problem.name}."
        )


def _starting_policy(
    source: Source, trained: object, circuit: object, how: SolverTraining, tuning: Tuning
) -> CircuitPolicy[Any]:
    problem = source.problem
    if trained is None:
        usual = "learnt" if how.trainer == "direct" else "equivariant"
        policy = _untrained(source, usual if circuit is None else circuit, how.depth)
    else:
        policy = policy_for(problem, trained, circuit)
    if how.depth not in (1, policy.depth):
        raise InputError("A policy that is fine-tuned keeps its own depth. Leave that out.")
    tuning.check(policy)
    if how.restart_from:
        plain = without_rescaling(policy)
        size = getattr(plain, "width", None)
        untrained = _untrained(source, circuit_of(plain), plain.depth, size)
        policy = tuning.restarted(policy, untrained)
    return _rescalable(policy, source, trained, how) if how.rescale else policy


def _untrained(
    source: Source, circuit: object, depth: int, size: int | None = None
) -> CircuitPolicy[Any]:
    return find_circuit(source.problem, circuit).start(
        source.rng,
        depth=depth,
        rules=source.problem,
        example=source.example(),
        size=size or source.sizes[0],
    )


def circuit_of(policy: CircuitPolicy[Any]) -> object:
    """What ``circuit=`` takes to start another policy like this one."""
    return getattr(without_rescaling(policy), "design", policy.name)


def _rescalable(
    policy: CircuitPolicy[Any], source: Source, trained: object, how: SolverTraining
) -> RescaledPolicy:
    if how.trainer != "direct":
        raise InputError("Only the direct trainer learns a rescaling. Leave the trainer out.")
    if not isinstance(policy, RescaledPolicy):
        size = max(trained.sizes) if isinstance(trained, Solver) else min(source.sizes)
        policy = RescaledPolicy.of(policy, source.problem, size)
    if set(source.sizes) == {policy.size}:
        raise InputError(
            f"At size {policy.size} a rescaling leaves the weights as they are, so there is nothing"
            f" to learn. Give another size too, such as {2 * policy.size}."
        )
    return policy


def _search(
    policy: CircuitPolicy[Any], tuning: Tuning, how: SolverTraining, *, is_trained: bool
) -> Evolution:
    """The steps to take. They are gentle where all that moves has been trained before."""
    search = policy.evolution
    if how.trainer != "direct":
        episodes = FINE_TUNING_EPISODES if is_trained else EPISODES
        search = replace(search.scheduled(steps=episodes), trials=1, scouts=0)
    elif not tuning.moves_weights:
        search = replace(search.scheduled(steps=RESCALING_STEPS), scouts=0)
    elif is_trained and not tuning.restart_from:
        search = search.gentler()
    return search.scheduled(**given(steps=how.steps), l1=how.l1)


def _stages(
    source: Source, search: Evolution, *, is_curriculum: bool
) -> Iterator[tuple[Source, Evolution]]:
    """A curriculum takes the sizes in turn, each with its share of the steps."""
    groups = [(size,) for size in source.sizes] if is_curriculum else [source.sizes]
    for index, sizes in enumerate(groups):
        share = search.scheduled(steps=(search.schedule.steps + index) // len(groups))
        yield replace(source, sizes=sizes), replace(share, scouts=0) if index else share


def _train_directly(
    measuring: Measuring,
    policy: CircuitPolicy[Any],
    source: Source,
    search: Evolution,
    tuning: Tuning,
    history: list[float],
) -> CircuitPolicy[Any]:
    steps = search.schedule.steps
    if not steps:
        return policy
    policy = policy.resized(max(source.sizes))
    problem, taken = source.problem, itertools.count(1)
    checkpoints = min(_MOST_CHECKPOINTS, math.ceil(steps / _STEPS_BETWEEN_CHECKPOINTS))
    ratio = _ratio_to_simple_rule(policy, source, measuring)

    def trial() -> Trial:
        instance = source.draw()
        seed = int(source.rng.integers(2**63)) if measuring.shots else 0
        player = measured(problem, policy, measuring, seed)
        return lambda sets: (
            problem.cost_sign * player.objectives(instance, sets, policy.training_starts)
        )

    def watch(parameters: FloatArray) -> None:
        if next(taken) * checkpoints % steps < checkpoints:
            history.append(ratio(parameters))

    history.append(ratio(policy.parameters))
    is_free = tuning.free(policy)
    found = evolve(trial, policy.parameters, search, source.rng, until=watch, is_free=is_free)
    if tuning.moves_exponents:
        count = min(steps * search.trials, _PRUNING_TRIALS)
        found = without_idle_exponents(found, [trial() for _ in range(count)])
        history[-1] = ratio(found)
    return policy.with_parameters(found)


def _ratio_to_simple_rule(
    policy: CircuitPolicy[Any], source: Source, measuring: Measuring
) -> Callable[[FloatArray], float]:
    """From parameters to their total objective on the watched instances, over the simple rule's."""
    problem, watched = source.problem, source.watched()

    def total(rules: Sequence[Policy[Any]]) -> float:
        indices = range(len(watched))
        return sum(map_threads(lambda at: mean_objective(rules[at].walker(watched[at])), indices))

    def ratio(parameters: FloatArray) -> float:
        moved = policy.with_parameters(parameters)
        rules = [measured(problem, moved, measuring, seed) for seed in range(len(watched))]
        return float(problem.ratios_to(total(rules), reference))

    reference = total([problem.simple_rule() for _ in watched]) or 1.0
    return ratio


def _q_learn(
    policy: Any, source: Source, search: Evolution, tuning: Tuning, history: list[float]
) -> Any:
    from qertify.graphs.tsp.q_training import q_learn
    from qertify.training.settings import QSettings

    if len(source.sizes) > 1 or (len(set(source.families)) > 1 and not source.pool):
        raise InputError(
            "Q-learning takes one family, and one size at a time. Give one of each, or use a"
            " curriculum."
        )
    policy, lengths = q_learn(
        policy,
        size=source.sizes[0],
        episodes=search.schedule.steps,
        rng=source.rng,
        family=source.families[0] if source.families else None,
        pool=source.members,
        settings=QSettings(l1=float(np.max(search.schedule.l1))),
        is_free=tuning.free(policy.resized(source.sizes[0])),
    )
    history.extend(lengths.tolist())
    return policy
