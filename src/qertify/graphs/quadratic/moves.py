"""The angles of one move's circuit, and runs that follow its measured readouts."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.circuits import Circuit
from qertify.graphs.ising_move import NO_ANCHOR, IsingMove, noisy_values, sampled
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import Rollouts
from qertify.graphs.quadratic.contest import QUBITS, Weights
from qertify.graphs.quadratic.runs import Builder
from qertify.graphs.quadratic.walker import BoardWalker, advance
from qertify.graphs.rules import NO_MOVE
from qertify.graphs.stepping import simulation_work

_STEP_WORK = 1.5e5
_TIE = 1e-9


class Step(NamedTuple):
    """The moves that compete after some others, in rising order."""

    moves: IntArray
    features: FloatArray
    """(moves, 4): the gain, then the board's features."""
    couplings: FloatArray
    """(moves, moves), symmetric."""

    @classmethod
    def after(cls, walker: BoardWalker, moves: Sequence[int]) -> Self:
        given = np.array(moves, dtype=np.int64)
        return cls.following(_bare_builder(walker, given), given)

    @classmethod
    def following(cls, builder: Builder, moves: IntArray) -> Self:
        """Make the moves on the builder's board."""
        advance(builder, Rollouts.started(moves[None], len(moves)))
        contest = builder.contest
        numbers = (contest.rows * builder.width + contest.columns)[: contest.entrants[0]]
        order = np.argsort(numbers)
        couplings = contest.dampings + contest.dampings.T
        return cls(numbers[order], contest.features[order], couplings[order][:, order])

    def factors(self, weights: Weights) -> tuple[FloatArray, FloatArray]:
        """log sin(b) on each move and -log cos(t) on each pair, but for a scale."""
        log_sines = self.features @ (1.0, weights.first, weights.second, weights.third)
        log_sines -= log_sines.max()
        lags = 1 - weights.decay * log_sines
        return log_sines, weights.strength * self.couplings / (lags[:, None] * lags)

    def scores(self, weights: Weights) -> FloatArray:
        log_sines, dampings = self.factors(weights)
        scores: FloatArray = log_sines - dampings.sum(axis=1)
        return scores

    def ising_move(self, weights: Weights) -> IsingMove:
        """The scale changes no exact choice. For the shots' sake, the runner-up's <Z> is 1 / e."""
        log_sines, dampings = self.factors(weights)
        shortfalls = np.sort(dampings.sum(axis=1) - log_sines)[1:]
        scale = 1 / shortfalls[shortfalls > _TIE].min(initial=1 / _TIE)
        pairs, qubits = np.argwhere(np.triu(dampings)), len(self.moves)
        cosines = np.exp(-scale * dampings[pairs[:, 0], pairs[:, 1]])
        return IsingMove(
            qubits=qubits,
            anchor=NO_ANCHOR,
            read=np.arange(qubits),
            phases=np.full(qubits, math.pi / 2),
            mixers=np.arcsin(np.exp(scale * log_sines)),
            pairs=np.ascontiguousarray(pairs),
            cosines=cosines,
            sines=np.sqrt(1 - cosines**2),
        )

    def circuit(self, weights: Weights) -> Circuit:
        return self.ising_move(weights).circuit(f"Z{qubit}" for qubit in range(len(self.moves)))

    def readouts(
        self, weights: Weights, measuring: Measuring, rng: np.random.Generator
    ) -> FloatArray:
        """By the closed form, or on the engines under a noise for which it may not hold."""
        if (fading := measuring.fading) and fading.suits_triangles:
            values = noisy_values(self.ising_move(weights), fading)
            return sampled(values, measuring.shots or 0, rng)
        return measuring.readouts(measuring.noisy(self.circuit(weights)), (), None, rng)


def measured_run(
    walker: BoardWalker, measuring: Measuring, prefix: IntArray, rng: np.random.Generator
) -> Rollouts:
    """Complete one prefix by measured readouts."""
    run, given = Rollouts.started(prefix, max(1, walker.setup.steps)), prefix[prefix != NO_MOVE]
    builder = _bare_builder(walker, given)
    step, made = Step.following(builder, given), len(given)
    while len(step.moves):
        run.moves[0, made] = step.moves[0]
        if len(step.moves) > 1:
            values = step.readouts(walker.weights, measuring, rng)
            first, second = np.argsort(-values, kind="stable")[:2]
            run.moves[0, made], run.runners_up[0, made] = step.moves[first], step.moves[second]
            run.margins[0, made] = values[first] - values[second]
        step = Step.following(builder, run.moves[0, made : made + 1])
        made += 1
    return run._replace(objectives=walker.complete(run.moves).objectives)


def measured_work(walker: BoardWalker, measuring: Measuring) -> float:
    is_closed = measuring.fading and measuring.fading.suits_triangles
    each = _STEP_WORK if is_closed else simulation_work(QUBITS, measuring)
    return walker.work + walker.setup.steps * each


def _bare_builder(walker: BoardWalker, given: IntArray) -> Builder:
    """With the same moves competing, and the bare couplings in place of the dampings."""
    bare = walker.weights._replace(strength=1.0, decay=0.0)
    return BoardWalker(walker.setup, bare).builder(given)
