"""A policy whose weights follow the size of the instance, by a learnt power law.

Section 6.2 of "Transferable Equivariant Quantum Circuits for TSP" proposes transforming the weights
for a new size. At size m, weight i is here theta_i * (m / n) ** a_i, with n the size that theta
was trained at.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.records import Result, plain
from qertify.errors import InputError
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import MAX_LEARNT_PARAMETER, CircuitPolicy, Player, Scorer, Walker
from qertify.graphs.problem import Problem

if TYPE_CHECKING:
    from qertify.circuits import Circuit

_LARGEST_LOG_FACTOR = 50.0


@dataclass(frozen=True, eq=False)
class RescaledPolicy(CircuitPolicy[Any], Result):
    """Its parameters are the weights of ``base``, then an exponent for each."""

    base: CircuitPolicy[Any]
    problem: Problem[Any]
    size: int
    """Where the weights are used as they are."""

    @classmethod
    def of(
        cls,
        base: CircuitPolicy[Any],
        problem: Problem[Any],
        size: int,
        exponents: Sequence[float] | None = None,
    ) -> Self:
        """By default the exponents are zero, so that it chooses as ``base`` does."""
        zeros = np.zeros(len(base.parameters))
        if exponents is not None and len(exponents) != len(zeros):
            raise InputError(f"it has {len(exponents)} exponents for {len(zeros)} weights")
        parameters = np.append(base.parameters, zeros if exponents is None else exponents)
        return cls(parameters, np.append(base.initial_parameters, zeros), base, problem, size)

    def __post_init__(self) -> None:
        super().__post_init__()
        weights, initial = np.split(self.parameters, 2)[0], np.split(self.initial_parameters, 2)[0]
        base = replace(self.base, parameters=weights, initial_parameters=initial)
        object.__setattr__(self, "base", base)
        for name in ("evolution", "training_starts", "is_compiled"):
            object.__setattr__(self, name, getattr(self.base, name))

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def depth(self) -> int:
        return self.base.depth

    @property
    def layers(self) -> IntArray:
        return np.tile(self.base.layers, 2)

    @property
    def exponents(self) -> FloatArray:
        return np.split(self.parameters, 2)[1]

    def at(self, size: int) -> CircuitPolicy[Any]:
        """The plain policy that it is at one size."""
        return self.base.with_parameters(self._weights(size, self.parameters))

    def walker(self, instance: Any) -> Walker:
        return self._on(instance).walker(instance)

    def objectives(self, instance: Any, parameter_sets: FloatArray, starts: int = 1) -> FloatArray:
        weights = self._weights(self.problem.size_of(instance), parameter_sets)
        return self.base.objectives(instance, weights, starts)

    def scorer(self, instance: Any) -> Scorer:
        score, size = self.base.scorer(instance), self.problem.size_of(instance)
        return lambda moves, parameter_sets: score(moves, self._weights(size, parameter_sets))

    def circuit(self, instance: Any, moves: Sequence[int]) -> "Circuit":
        """The circuit, with its angles as numbers."""
        from qertify.graphs.own_circuit import with_weights_filled_in

        policy = self._on(instance)
        return with_weights_filled_in(policy.circuit(instance, moves), policy.parameters)

    def players(
        self, instance: Any, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player] | None:
        weights = self._weights(self.problem.size_of(instance), parameter_sets)
        return self.base.players(instance, weights, measuring)

    def move_scores(self, instance: Any, moves: Sequence[int], readouts: FloatArray) -> FloatArray:
        return self._on(instance).move_scores(instance, moves, readouts)

    def to_dict(self) -> dict[str, Any]:
        rescaling = {"size": self.size, "exponents": plain(self.exponents)}
        return {**plain(self.base), "rescaling": rescaling}

    def _on(self, instance: Any) -> CircuitPolicy[Any]:
        return self.at(self.problem.size_of(instance))

    def _weights(self, size: int, parameters: FloatArray) -> FloatArray:
        weights, exponents = np.split(parameters, 2, axis=-1)
        log_factors = exponents * np.log(max(size, 1) / self.size)
        factors = np.exp(log_factors.clip(max=_LARGEST_LOG_FACTOR))
        return np.asarray((weights * factors).clip(-MAX_LEARNT_PARAMETER, MAX_LEARNT_PARAMETER))


def without_rescaling(policy: CircuitPolicy[Any]) -> CircuitPolicy[Any]:
    return policy.base if isinstance(policy, RescaledPolicy) else policy
