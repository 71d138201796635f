"""Rollouts of a circuit policy under noise and shots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import CircuitPolicy, Player, Rollouts, Walker, mean_objective
from qertify.graphs.rules import NO_MOVE, Rules
from qertify.graphs.stepping import RulesWalker, simulation_work

_STREAM = 0x5407  # keeps the shots apart from all else that the same seed draws


@dataclass(frozen=True, eq=False)
class MeasuredWalker:
    """Each rollout's shots follow from the seed and its given moves, and so not from the thread."""

    player: Player
    starts: IntArray
    seed: Sequence[int]

    @property
    def work(self) -> float:
        return self.player.work

    def complete(self, prefixes: IntArray) -> Rollouts:
        runs = [self.player.play(prefix[None], self._rng(prefix)) for prefix in prefixes]
        return Rollouts.joined(runs)

    def _rng(self, prefix: IntArray) -> np.random.Generator:
        given = prefix[prefix != NO_MOVE].tolist()
        return np.random.default_rng([_STREAM, *self.seed, len(given), *given])


@dataclass(frozen=True, eq=False)
class MeasuredPolicy:
    """A circuit policy whose moves follow measured readouts. Give each instance its own seed."""

    rules: Rules[Any]
    policy: CircuitPolicy[Any]
    measuring: Measuring
    seed: Sequence[int]

    def walker(self, instance: Any) -> Walker:
        return next(self._walkers(instance, self.policy.parameters[None]))

    def objectives(self, instance: Any, parameter_sets: FloatArray, starts: int = 1) -> FloatArray:
        """As ``CircuitPolicy.objectives``."""
        walkers = self._walkers(instance, parameter_sets)
        return np.array([mean_objective(walker, starts) for walker in walkers])

    def _walkers(self, instance: Any, parameter_sets: FloatArray) -> Iterator[Walker]:
        starts = self.policy.walker(instance).starts
        if not self.rules.any_first_move:  # then the first move is measured too
            starts = np.append(NO_MOVE, np.sort(starts))
        players = self.policy.players(instance, parameter_sets, self.measuring)
        for player in players or (self._on_engines(instance, row) for row in parameter_sets):
            yield MeasuredWalker(player, starts, self.seed)

    def _on_engines(self, instance: Any, parameters: FloatArray) -> Player:
        """Build and simulate each move's circuit."""
        policy = self.policy.with_parameters(parameters)

        def play(prefix: IntArray, rng: np.random.Generator) -> Rollouts:
            def score(made: Sequence[int], legal: IntArray, _: FloatArray) -> FloatArray:
                circuit = self.measuring.noisy(policy.circuit(instance, made))
                weights = parameters if circuit.n_weights else ()
                readouts = self.measuring.readouts(circuit, weights, None, rng)
                return policy.move_scores(instance, made, readouts)[None]

            return RulesWalker(self.rules, instance, score, parameters).complete(prefix)

        return Player(play, instance.size * simulation_work(instance.size, self.measuring))


def measured(
    rules: Rules[Any], policy: CircuitPolicy[Any], measuring: Measuring, *seed: int
) -> "CircuitPolicy[Any] | MeasuredPolicy":
    """The policy as it runs under ``measuring``."""
    return policy if measuring.is_ideal else MeasuredPolicy(rules, policy, measuring, seed)
