"""``Solver``: a trained policy with the record of its training, and the ones that ship."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.imports import load_module
from qertify.base.records import HIDDEN, Result, plain
from qertify.base.text import text_table
from qertify.base.threads import one_thread
from qertify.errors import InputError
from qertify.graphs.catalogue import built_in_problem, find_circuit, find_problem
from qertify.graphs.fisher import FISHER_INSTANCES, move_fisher_matrix
from qertify.graphs.measuring import Measuring
from qertify.graphs.noisy_rollouts import measured
from qertify.graphs.policy import CircuitPolicy, Policy, greedy_moves
from qertify.graphs.problem import AbsentProblem, Problem
from qertify.graphs.rescaled import RescaledPolicy
from qertify.graphs.stepping import SteppingPolicy
from qertify.models.predictor import History, Predictor

if TYPE_CHECKING:
    from qertify.models import CircuitModel

_EXAMPLE_NODES = 6
_LEAST_GAIN = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Solver(Result, Predictor):
    """A trained graph policy, with what it was trained on: what ``train_solver`` returns.

    Attributes:
        problem: the ``Problem`` that it solves.
        policy: what chooses the moves. ``policy.circuit(instance, moves)`` is the circuit that
            chooses the move after ``moves``.
        sizes: the sizes that it was trained at.
        families: the kinds of random instance. It is empty if you gave the instances.
        trainer: ``"direct"`` or ``"q-learning"``.
        steps: the optimiser's steps, or the episodes, of the last run of training.
        seed: the seed of that run.
        instances_seen: how many different instances it used.
        history: at even intervals, the ratio of the objective to the simple rule's. Under
            Q-learning, the length of each episode's tour.
        pool: how many instances of each size were reused, or ``None`` if all were fresh.
        curriculum: whether the sizes were taken in turn.
        l1: the penalty on the sum of the parameters' sizes.
        fine_tuned: whether training began from another policy.
        tuned: what fine-tuning moved, if not every weight.
        noise: the noise that it runs under, or ``None``.
        shots: its shots for each move, or ``None`` for exact expectations.
        training_noise: the noise that it was trained under.
        training_shots: the shots that it was trained with.
    """

    file_kind = "graphs"

    problem: Problem[Any] = field(metadata=HIDDEN)
    policy: CircuitPolicy[Any]
    sizes: tuple[int, ...]
    families: tuple[str, ...]
    trainer: str
    steps: int
    seed: int
    instances_seen: int
    history: tuple[float, ...] = ()
    pool: int | None = None
    curriculum: bool = False
    l1: float = 0.0
    fine_tuned: bool = False
    tuned: str | None = None
    noise: str | None = None
    shots: int | None = None
    training_noise: str | None = None
    training_shots: int | None = None

    @property
    def measuring(self) -> Measuring:
        return Measuring(self.noise, self.shots)

    @property
    def circuit(self) -> str:
        """The name of the policy's circuit."""
        return self.policy.name

    @property
    def parameters(self) -> FloatArray:
        """The trained parameters."""
        return self.policy.parameters

    @property
    def initial_parameters(self) -> FloatArray:
        """The parameters before any training."""
        return self.policy.initial_parameters

    def using(self, problem: Any = None, circuit: Any = None) -> Self:
        """This policy on your own problem or circuit, which a model file does not hold.

        Args:
            problem: the ``Problem`` that it was trained for.
            circuit: the ``GraphCircuit`` that it was trained with.

        Returns:
            A solver that can run.
        """
        found = self.problem if problem is None else find_problem(problem)
        return replace(self, problem=found, policy=policy_for(found, self, circuit))

    def under(self, noise: Any = None, shots: int | None = None) -> Self:
        """This policy, to run under other noise or shots.

        Args:
            noise: as ``noisy`` takes it. ``None`` keeps its own, and 0 is no noise.
            shots: for each move. ``None`` keeps its own, and 0 is exact expectations.

        Returns:
            A solver with the same parameters.

        Example:
            >>> import qertify as qt
            >>> qt.graphs.default_solver("mis").under(0.01, shots=100).noise
            'depolarising=0.01'
        """
        measuring = self.measuring.changed(noise, shots)
        return replace(self, noise=measuring.noise, shots=measuring.shots)

    def measured(self, *seed: int) -> Policy[Any]:
        """The policy under its noise and shots. Give each instance its own seed.

        :meta private:
        """
        return measured(self.problem, self.policy, self.measuring, *seed)

    def fisher_matrix(self, instances: Iterable[Any] | None = None) -> FloatArray:
        """The Fisher matrix of a softmax over the scores of moves, along the policy's own runs.

        It is a mean over up to eight states of each run.

        Args:
            instances: sources as ``solve`` takes them. Default: fresh ones of the training size.

        Returns:
            A (parameters, parameters) array.
        """
        if self.noise:
            raise InputError(
                "A graph policy's Fisher matrix is that of its noiseless scores, and this one runs"
                " under noise. Analyse model.under(noise=0)."
            )
        if instances is None:
            rng = np.random.default_rng(0)
            instances = [self._draw(max(self.sizes), rng) for _ in range(FISHER_INSTANCES)]
        elif not isinstance(instances, list | tuple) or not instances:
            raise InputError("A graph policy is analysed on a list of instances, or on none.")
        return move_fisher_matrix(self.policy, map(self.problem.load, instances))

    def circuit_model(self) -> "CircuitModel":
        """The policy has a new circuit for every move, so one example stands for them.

        :meta private:
        """
        from qertify.models import CircuitModel, Head
        from qertify.models.conditions import with_shots

        instance = self._draw(self._example_size, np.random.default_rng(0))
        moves = greedy_moves(self.policy.walker(instance)).tolist()
        circuit = self.policy.circuit(instance, moves[:1] if len(moves) > 1 else [])
        circuit = self.measuring.noisy(circuit) if self.noise else circuit
        weights = self.parameters if circuit.n_weights else ()
        model = CircuitModel.start(circuit, Head("identity"), weights=weights)
        return replace(model, engine=with_shots(model.engine, self.shots, self.seed))

    def _draw(self, size: int, rng: np.random.Generator) -> Any:
        return self.problem.draw_instance(size, rng, self.families[0] if self.families else None)

    @property
    def _example_size(self) -> int:
        """No more than in training, beyond which a deep circuit may be too wide."""
        return min(_EXAMPLE_NODES, max(self.sizes))

    def runs_on(self) -> None:
        """Its engine is chosen for each run.

        :meta private:
        """

    def training_history(self) -> History:
        return History(max(1, self.instances_seen), seed=self.seed)

    def description(self) -> str:
        return (
            f"A {self.problem.name} policy with {len(self.parameters)} trained parameters, shown by"
            " the circuit that chooses an early move on a random instance of"
            f" {self._example_size} nodes, whose angles they set."
        )

    def own_analysis(self, X: Any, /, *, entanglement: bool = False, **options: Any) -> Result:
        from qertify.complexity import Analysis, spectrum

        fisher = self.fisher_matrix(X)
        return Analysis.of_spectrum(
            spectrum(fisher),
            live_weights=int(np.count_nonzero(np.diagonal(fisher))),
            moved=self.parameters - self.initial_parameters,
            entangling_power=None,
            **options,
        )

    @property
    def command(self) -> str | None:
        """The command that trains this policy again, if it needs no other model, file or code."""
        is_ours = not self.problem.is_own and self.circuit in self.problem.circuits
        if self.fine_tuned or not self.families or not is_ours:
            return None
        options = {
            "size": ",".join(map(str, self.sizes)),
            "family": ",".join(self.families),
            "circuit": None if self.circuit == "learnt" else self.circuit,
            "depth": self.policy.depth if self.policy.depth > 1 else None,
            "trainer": None if self.trainer == "direct" else self.trainer,
            "pool": self.pool,
            "l1": self.l1 or None,
            "noise": self.training_noise,
            "shots" if self.training_shots == self.shots else "training-shots": self.training_shots,
            "steps": self.steps,
            "seed": self.seed,
        }
        given = [f"--{name} {value}" for name, value in options.items() if value is not None]
        given += ["--curriculum"] * self.curriculum
        given += ["--rescale"] * isinstance(self.policy, RescaledPolicy)
        return " ".join(["qertify train", self.problem.name, *given])

    @property
    def verdict(self) -> str:
        """One sentence on how well training went."""
        if not self.history:
            return "The policy has not been trained."
        if self.trainer != "direct":
            last = self.history[-max(1, len(self.history) // 10) :]
            return (
                f"The last {len(last)} training tours, random moves included, average"
                f" {sum(last) / len(last):.4g}."
            )
        where = "instances kept out of training" if self.families else "the pool"
        return (
            f"From one start, on {where}, the objective went from {self.history[0]:.3f} to"
            f" {self.history[-1]:.3f}, where the simple greedy rule's counts as 1"
            f" ({'higher' if self.problem.maximise else 'lower'} is better).{self._advice}"
        )

    @property
    def _advice(self) -> str:
        has_gained = self.problem.cost_sign * (1 - self.history[-1]) > _LEAST_GAIN
        sees_only_defaults = type(self.problem).features is Problem.features
        takes_features = self.circuit in self.problem.circuits  # the user's own circuit takes none
        if has_gained or not (self.problem.is_own and sees_only_defaults and takes_features):
            return ""
        return (
            " That is little or no gain. The circuit sees how a move changes the objective, and"
            " may need more: write features(instance, state, moves)."
        )

    def facts(self) -> list[tuple[str, object]]:
        """What was trained, on what and how, as labelled rows.

        :meta private:
        """
        drawn = ", ".join(dict.fromkeys(self.families)) or "your own"
        kept = "in a pool" if self.pool else "fresh"
        training = Measuring(self.training_noise, self.training_shots)
        conditions = {"Trained": training, "Runs": self.measuring}
        tuning = f", fine-tuning {self.tuned or ''}".rstrip() if self.fine_tuned else ""
        rescaled = ", rescaled with the size" * isinstance(self.policy, RescaledPolicy)
        return [
            ("Circuit", f"{self.circuit}{rescaled}, {len(self.parameters)} parameters"),
            ("Sizes", (" then " if self.curriculum else ", ").join(map(str, self.sizes))),
            ("Instances", f"{self.instances_seen:,} {kept} ({drawn})"),
            ("Trainer", f"{self.trainer}, {self.steps:,} steps{tuning}"),
            *((label, str(one)) for label, one in conditions.items() if not one.is_ideal),
            *([("Remake with", self.command)] if self.command else []),
        ]

    def fields(self) -> dict[str, Any]:
        """All that ``from_fields`` needs, as JSON-ready data.

        :meta private:
        """
        goal = {"maximise": bool(self.problem.maximise)}
        own = {"own_problem": goal} if self.problem.is_own else {}
        return {"problem": self.problem.name, **super().to_dict(), "circuit": self.circuit, **own}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Names are looked up among our own only, so a file cannot have anything imported.

        :meta private:
        """
        name, circuit = fields["problem"], fields["circuit"]
        own = fields.get("own_problem")
        problem = AbsentProblem(name, **own) if own else built_in_problem(name)
        saved = {key: value for key, value in fields["policy"].items() if value is not None}
        kind, rescaling = problem.circuits.get(circuit), saved.pop("rescaling", None)
        if "weight_names" in saved:
            absent = load_module("qertify.graphs.own_circuit").AbsentCircuit(circuit)
            kind = find_circuit(problem, absent)
        policy = None if kind is None else kind.restore(problem, saved)
        if policy is None:
            raise InputError(f"its policy is not a {circuit} circuit for {name}")
        if rescaling:
            policy = RescaledPolicy.of(policy, problem, **rescaling)
        names = (one.name for one in dataclasses.fields(cls))
        record = {name: fields[name] for name in names if name in fields}
        record |= {key: tuple(value) for key, value in record.items() if isinstance(value, list)}
        record.update(problem=problem, policy=policy)
        return cls(**record)

    def to_dict(self) -> dict[str, Any]:
        return {**self.fields(), "parameters": plain(self.parameters), "command": self.command}

    def __str__(self) -> str:
        return f"A policy for {self.problem.name}. {self.verdict}\n{text_table(self.facts())}"

    def __repr__(self) -> str:
        return (
            f"<Solver for {self.problem.name}: {self.circuit} circuit, trained at sizes"
            f" {self.sizes}>"
        )


def default_solver(problem: str | Problem[Any]) -> Solver:
    """The trained policy that ships for a problem. Its ``command`` makes it again.

    Args:
        problem: a name that ``solve`` takes, such as ``"tsp"`` or ``"qubo"``.

    Returns:
        The ``Solver``.

    Example:
        >>> import qertify as qt
        >>> qt.graphs.default_solver("mis").sizes
        (40, 50)
    """
    found = find_problem(problem)
    if found.is_own:
        raise InputError(
            f"No policy ships for {found.name}. Train one with train_solver or qertify train, and"
            " pass it as the model."
        )
    return _shipped(found.name)


@functools.cache
def _shipped(problem: str) -> Solver:
    saved = resources.files("qertify.graphs").joinpath("defaults", f"{problem}.json")
    return Solver.from_fields(json.loads(saved.read_bytes())["model"])


def policy_for(problem: Problem[Any], model: object, circuit: object = None) -> CircuitPolicy[Any]:
    """The policy in ``model``, running on this problem and circuit, if it is theirs."""
    policy = model
    if isinstance(model, Solver):
        _check_same(model.problem, problem)
        policy = model.policy
    if isinstance(policy, RescaledPolicy):
        return replace(policy, base=policy_for(problem, policy.base, circuit), problem=problem)
    if isinstance(policy, SteppingPolicy):
        _check_same(policy.rules, problem)
        policy = replace(policy, rules=problem)
    elif not any(kind.holds(policy) for kind in problem.circuits.values()):
        raise InputError(
            f"This {type(policy).__name__} is not a policy for {problem.name}. Pass what"
            " train_solver or qertify.load returned."
        )
    assert isinstance(policy, CircuitPolicy)
    if circuit is None or circuit == policy.name:
        return policy
    design = find_circuit(problem, circuit).fixed.get("design")
    if design is None or design.name != policy.name or not hasattr(policy, "design"):
        raise InputError(
            f"The policy keeps its own circuit, {policy.name}. Leave the circuit out, or train a"
            " new policy with it."
        )
    return replace(policy, design=design)  # type: ignore[call-arg]


def measuring_for(model: object, noise: Any, shots: int | None) -> Measuring:
    """The noise and shots that were asked for, or else the model's own."""
    return (model.measuring if isinstance(model, Solver) else Measuring()).changed(noise, shots)


def threads_for(policy: CircuitPolicy[Any]) -> contextlib.AbstractContextManager[object]:
    """Where work with a policy runs: on the pool, or on this thread if it calls users' code."""
    return contextlib.nullcontext() if policy.is_compiled else one_thread()


def _check_same(trained: Any, problem: Problem[Any]) -> None:
    def described(one: Any) -> str:
        goal = "maximised" if one.maximise else "minimised"
        return f"your own {one.name} ({goal})" if one.is_own else str(one.name)

    if described(trained) != described(problem):
        raise InputError(
            f"The model was trained for {described(trained)}, not {described(problem)}. Pass that"
            " problem, or train a model for this one."
        )
