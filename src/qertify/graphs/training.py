"""``train_solver``: train a circuit policy on the objective itself, or hand it to Q-learning."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_whole, given
from qertify.base.threads import map_threads
from qertify.errors import InputError, TooLargeError
from qertify.graphs.catalogue import find_circuit, find_problem
from qertify.graphs.decoding import decode
from qertify.graphs.measuring import Measuring
from qertify.graphs.noisy_rollouts import measured
from qertify.graphs.policy import CircuitPolicy, Policy
from qertify.graphs.problem import Problem
from qertify.graphs.rescaled import RescaledPolicy, without_rescaling
from qertify.graphs.settings import RESCALING_STEPS, TRAINING_SIZE, SolverTraining
from qertify.graphs.solver import Solver, measuring_for, policy_for, threads_for
from qertify.graphs.tuning import Tuning, without_idle_exponents
from qertify.training.evolution import Evolution, Trial, evolve

MAX_TRAINING_SIZE = 5000
MAX_POOL_NODES = 10_000_000
EPISODES, FINE_TUNING_EPISODES = 1000, 100
# A checkpoint runs the policy on every watched instance, which costs as much as some steps do.
_MOST_CHECKPOINTS, _STEPS_BETWEEN_CHECKPOINTS, _WATCHED_INSTANCES = 20, 10, 32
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
    if how.trainer != "direct" and not training.is_ideal:
        raise InputError(
            "Q-learning follows exact, noiseless gradients. Use the direct trainer, or give the"
            " noise and shots to solve and transfer."
        )
    if families is None and isinstance(policy, Solver) and policy.problem.name == task.name:
        families = policy.families
    source = _Source.of(task, sizes, families=families, pool=pool, rng=rng)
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
    pooled = len(source.pool) // (len(source.sizes) if source.families else 1)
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
        pool=pooled or None,
        curriculum=bool(how.curriculum),
        l1=float(how.l1),
        fine_tuned=is_tuning,
        tuned=str(tuning) or None,
        noise=running.noise,
        shots=running.shots,
        training_noise=training.noise,
        training_shots=training.shots,
    )


@dataclass(frozen=True)
class _Source:
    """Where training instances come from."""

    problem: Problem[Any]
    sizes: tuple[int, ...]
    families: tuple[str, ...]
    pool: tuple[tuple[int, Any], ...]
    """Each member's size, and the member."""
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        problem: Problem[Any],
        sizes: Any,
        *,
        families: Any,
        pool: Any,
        rng: np.random.Generator,
    ) -> "_Source":
        if isinstance(pool, Iterable):
            own = [] if isinstance(pool, str) else list(map(problem.load, pool))
            if not own:
                raise InputError(
                    "The pool must be a number, or a list of one or more instances or files."
                )
            members = tuple((problem.size_of(instance), instance) for instance in own)
            found = tuple(sorted({size for size, _ in members}))
            if sizes is not None and set(_checked_sizes(sizes)) != set(found):
                raise InputError(
                    f"The pool's instances have sizes {found}, not {sizes}. Leave the sizes out."
                )
            return cls(problem, _checked_sizes(found), (), members, rng)
        names = [families] if isinstance(families, str) else families or problem.families[:1]
        sizes = _checked_sizes(TRAINING_SIZE if sizes is None else sizes)
        source = cls(problem, sizes, tuple(names), (), rng)
        for name in names:  # a wrong name or size fails now, and not when it is first drawn
            problem.draw_instance(min(sizes), np.random.default_rng(0), name)
        if pool is None:
            return source
        if check_whole("pool", pool) * sum(sizes) > MAX_POOL_NODES:
            raise TooLargeError(
                f"A pool holds at most {MAX_POOL_NODES:,} nodes in all. Use fewer than {pool:,}."
            )
        members = tuple((size, source.fresh(rng, size)) for size in sizes for _ in range(pool))
        return replace(source, pool=members)

    @functools.cached_property
    def members(self) -> list[Any]:
        return [instance for size, instance in self.pool if size in self.sizes]

    def fresh(self, rng: np.random.Generator, size: int | None = None) -> Any:
        family = self.families[rng.integers(len(self.families))]
        return self.problem.draw_instance(
            size or self.sizes[rng.integers(len(self.sizes))], rng, family
        )

    def draw(self) -> Any:
        if self.pool:
            return self.members[self.rng.integers(len(self.members))]
        return self.fresh(self.rng)

    def example(self) -> Any:
        """One of the largest instances. Drawing it leaves training's random numbers alone."""
        if self.pool:
            return max(self.pool, key=lambda member: member[0])[1]
        return self.fresh(np.random.default_rng(0), max(self.sizes))

    def watched(self) -> list[Any]:
        """What progress is measured on: fresh instances that steer nothing, or the user's pool."""
        if not self.families:
            return self.members[:_WATCHED_INSTANCES]
        (rng,) = self.rng.spawn(1)
        return [self.fresh(rng) for _ in range(_WATCHED_INSTANCES)]


def _starting_policy(
    source: _Source, trained: object, circuit: object, how: SolverTraining, tuning: Tuning
) -> CircuitPolicy[Any]:
    problem = source.problem
    if how.trainer == "q-learning" and "equivariant" not in problem.circuits:
        raise InputError(
            "Q-learning trains the published TSP circuits only. Use the direct trainer for"
            f" {problem.name}."
        )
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
    source: _Source, circuit: object, depth: int, size: int | None = None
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
    policy: CircuitPolicy[Any], source: _Source, trained: object, how: SolverTraining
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
    source: _Source, search: Evolution, *, is_curriculum: bool
) -> Iterator[tuple[_Source, Evolution]]:
    """A curriculum takes the sizes in turn, each with its share of the steps."""
    groups = [(size,) for size in source.sizes] if is_curriculum else [source.sizes]
    for index, sizes in enumerate(groups):
        share = search.scheduled(steps=(search.schedule.steps + index) // len(groups))
        yield replace(source, sizes=sizes), replace(share, scouts=0) if index else share


def _train_directly(
    measuring: Measuring,
    policy: CircuitPolicy[Any],
    source: _Source,
    search: Evolution,
    tuning: Tuning,
    history: list[float],
) -> CircuitPolicy[Any]:
    steps = search.schedule.steps
    if not steps:
        return policy
    policy = policy.resized(max(source.sizes))
    problem, watched, taken = source.problem, source.watched(), itertools.count(1)
    checkpoints = min(_MOST_CHECKPOINTS, math.ceil(steps / _STEPS_BETWEEN_CHECKPOINTS))

    def trial() -> Trial:
        instance = source.draw()
        seed = int(source.rng.integers(2**63)) if measuring.shots else 0
        player = measured(problem, policy, measuring, seed)
        return lambda sets: (
            problem.cost_sign * player.objectives(instance, sets, policy.training_starts)
        )

    def total(rule_for: Callable[[int], Policy[Any]]) -> float:
        def objective(index: int) -> float:
            return decode(problem, rule_for(index).walker(watched[index])).objective

        return sum(map_threads(objective, range(len(watched))))

    def record(parameters: FloatArray) -> None:
        rule_for = functools.partial(
            measured, problem, policy.with_parameters(parameters), measuring
        )
        history.append(float(problem.ratios_to(total(rule_for), reference)))

    def watch(parameters: FloatArray) -> None:
        if next(taken) * checkpoints % steps < checkpoints:
            record(parameters)

    reference = total(lambda _: problem.simple_rule()) or 1.0
    record(policy.parameters)
    is_free = tuning.free(policy)
    found = evolve(trial, policy.parameters, search, source.rng, until=watch, is_free=is_free)
    if tuning.moves_exponents:
        count = min(steps * search.trials, _PRUNING_TRIALS)
        found = without_idle_exponents(found, [trial() for _ in range(count)])
        history.pop()
        record(found)
    return policy.with_parameters(found)


def _q_learn(
    policy: Any, source: _Source, search: Evolution, tuning: Tuning, history: list[float]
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


def _checked_sizes(sizes: Any) -> tuple[int, ...]:
    several = sizes if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    checked = tuple(check_whole("A size", size, least=3) for size in several)
    if not checked:
        raise InputError("Give at least one size to train at, such as 20.")
    if max(checked) > MAX_TRAINING_SIZE:
        raise TooLargeError(
            f"Training takes at most {MAX_TRAINING_SIZE:,} nodes, not {max(checked):,}. Train"
            " small: policies transfer."
        )
    return checked
