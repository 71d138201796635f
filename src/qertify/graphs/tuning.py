"""Which of a policy's parameters a run of training moves, and which it draws afresh.

These are the transfer mechanisms of section 6.2 of "Transferable Equivariant Quantum Circuits for
TSP". Layers count from 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.checks import check_whole
from qertify.base.threads import map_threads
from qertify.errors import InputError
from qertify.graphs.policy import CircuitPolicy
from qertify.graphs.rescaled import RescaledPolicy
from qertify.training.evolution import Trial

_PRUNING_ROUNDS = 2


@dataclass(frozen=True)
class Tuning:
    """By default every weight moves, and a rescaling stays as it is."""

    layers: tuple[int, ...] = ()
    restart_from: int | None = None
    moves_weights: bool = True
    moves_exponents: bool = False

    @classmethod
    def of(cls, layers: Any, restart_from: int | None, *, rescale: bool, is_trained: bool) -> Self:
        """From a user's settings. Rescaling a trained policy leaves its weights alone."""
        checked = () if layers is None else rising_wholes("A layer", layers)
        if layers is not None and not checked:
            raise InputError("Give at least one layer to tune, counting from 1.")
        if (checked or restart_from) and not is_trained:
            raise InputError(
                "Tuning some layers, or restarting them, needs a trained policy. Give one, or"
                " leave that out."
            )
        moves_weights = not (rescale and is_trained) or bool(checked or restart_from)
        return cls(checked, restart_from, moves_weights, rescale)

    def check(self, policy: CircuitPolicy[Any]) -> None:
        """Refuse a layer that the policy lacks."""
        count, highest = int(policy.layers.max()), max([*self.layers, self.restart_from or 1])
        if highest > count:
            raise InputError(
                f"The {policy.name} circuit's parameters lie in {count} layer{'s' * (count > 1)},"
                f" so there is no layer {highest}. Choose a lower one, or train a deeper circuit,"
                " such as pooled."
            )

    def free(self, policy: CircuitPolicy[Any]) -> BoolArray:
        """Which parameters move."""
        is_free = np.isin(policy.layers, self.layers) | self._is_restarted(policy)
        is_free |= not self.layers and not self.restart_from
        is_free &= self.moves_weights
        if isinstance(policy, RescaledPolicy):
            is_free[len(policy.exponents) :] = self.moves_exponents
        return is_free

    def restarted(
        self, policy: CircuitPolicy[Any], untrained: CircuitPolicy[Any]
    ) -> CircuitPolicy[Any]:
        """The policy with its later layers as in ``untrained``, and no rescaling on them."""
        missing = len(policy.parameters) - len(untrained.parameters)
        fresh, is_restarted = np.pad(untrained.parameters, (0, missing)), self._is_restarted(policy)
        return replace(
            policy,
            parameters=np.where(is_restarted, fresh, policy.parameters),
            initial_parameters=np.where(is_restarted, fresh, policy.initial_parameters),
        )

    def _is_restarted(self, policy: CircuitPolicy[Any]) -> BoolArray:
        return policy.layers >= (self.restart_from or np.inf)

    def __str__(self) -> str:
        """What moved, or nothing if that was every weight."""
        parts = []
        if self.layers:
            noun = "layers" if len(self.layers) > 1 else "layer"
            parts.append(f"{noun} {', '.join(map(str, self.layers))}")
        if self.restart_from:
            parts.append(f"restarted layers from {self.restart_from} on")
        if self.moves_exponents and (parts or not self.moves_weights):
            parts.append("the rescaling")
        return " and ".join(parts)


def rising_wholes(name: str, given: Any, least: int = 1) -> tuple[int, ...]:
    """A user's layers or sizes, one or several, in order and without repeats."""
    return tuple(sorted({check_whole(name, one, least) for one in np.ravel(given).tolist()}))


def without_idle_exponents(parameters: FloatArray, trials: Sequence[Trial]) -> FloatArray:
    """Zero the exponents of a rescaled policy that together gain less than a standard error.

    Where the loss is flat an exponent drifts, and at a far size that can turn an angle round.
    """
    for _ in range(_PRUNING_ROUNDS):
        half = len(parameters) // 2
        live = half + np.flatnonzero(parameters[half:])
        each_alone = np.eye(len(live), dtype=np.bool_)
        live = live[_rises(parameters, live, each_alone, trials)[0].argsort()]
        # Together, as two exponents may each do the other's work.
        rises, errors = _rises(parameters, live, np.tri(len(live), dtype=np.bool_), trials)
        idle = live[: 1 + np.flatnonzero(rises <= errors).max(initial=-1)]
        parameters = parameters.copy()
        parameters[idle] = 0.0
    return parameters


def _rises(
    parameters: FloatArray, columns: IntArray, is_zeroed: BoolArray, trials: Sequence[Trial]
) -> tuple[FloatArray, FloatArray]:
    """For each row of ``is_zeroed``, the mean rise in the relative loss and its standard error."""
    variants = np.tile(parameters, (len(is_zeroed) + 1, 1))
    variants[1:, columns] *= ~is_zeroed
    losses = np.array(map_threads(lambda trial: trial(variants), trials))
    scales = np.abs(losses).mean(axis=1, keepdims=True)
    rises = (losses[:, 1:] - losses[:, :1]) / np.where(scales > 0, scales, 1.0)
    return rises.mean(axis=0), rises.std(axis=0) / np.sqrt(len(trials))
