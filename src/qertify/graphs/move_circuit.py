"""The default circuit of any problem, with one qubit for each legal move.

H on each, RZZ(t_vk) on each coupled pair, RZ(pi / 2), then RX(b_v). The largest of

    <Z_v> = sin(b_v) * product over the moves k coupled to v of cos(t_vk)

picks the move. One function of a move's features, shared by all moves, gives the logarithm of each
factor. So the parameters fit every size, and renumbering the moves renumbers the choices.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from qertify.base.arrays import FloatArray, IntArray, as_floats, check_finite
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.graphs.ising_move import NO_ANCHOR, IsingMove, noisy_values, sampled
from qertify.graphs.measuring import Measuring
from qertify.graphs.rules import Rules
from qertify.graphs.stepping import (
    MeasuredScorer,
    StateScorer,
    SteppingPolicy,
    checked_features,
    simulation_work,
)
from qertify.training.evolution import Evolution
from qertify.training.settings import Schedule

_VIEWS = 2
"""Each feature enters as it is and by its logarithm, which lets a sum stand for a quotient."""
_LEAST_SHARE = 1e-3
_LARGEST_EXPONENT = 6.0


class Arcs(NamedTuple):
    """The couplings, each in both directions."""

    sources: IntArray
    targets: IntArray
    strengths: FloatArray

    @classmethod
    def of(cls, rules: Rules[Any], instance: Any) -> Self:
        name = f"{rules.name}.couplings"
        pairs = rules.couplings(instance)
        ends = np.array(list(pairs), dtype=np.int64).reshape(-1, 2)
        sizes = np.abs(as_floats(list(pairs.values()), name))
        check_finite(sizes, name)
        is_pair = ends[:, 0] != ends[:, 1]
        ends, sizes = ends[is_pair], sizes[is_pair]
        # A typical coupled move's strengths add up to 1, whatever the unit and the density.
        typical = 2 * sizes.sum() / max(1, len(np.unique(ends))) or 1.0
        return cls(ends.T.ravel(), ends[:, ::-1].T.ravel(), np.tile(sizes / typical, 2))

    def among(self, moves: IntArray) -> "Arcs":
        """Those between legal moves, whose ends are now positions in ``moves``."""
        ends = np.stack([self.sources, self.targets])
        places = np.searchsorted(moves, ends).clip(max=len(moves) - 1)
        is_live = (moves[places] == ends).all(axis=0)
        return Arcs(places[0, is_live], places[1, is_live], self.strengths[is_live])

    def pairs(self, values: FloatArray) -> tuple[IntArray, FloatArray]:
        """Each pair once, with its sum of the arcs' values: a problem may list it both ways."""
        is_rising, count = self.sources < self.targets, self.targets.max(initial=0) + 1
        keys, pairs = np.unique(
            (self.sources * count + self.targets)[is_rising], return_inverse=True
        )
        sums = np.bincount(pairs, values[is_rising], len(keys)).astype(np.float64)
        return np.column_stack(np.divmod(keys, count)), sums


@dataclass(frozen=True, eq=False)
class LearntMovePolicy(SteppingPolicy):
    """Its parameters weigh the features for the RX angles, then for the RZZ angles, then a bias."""

    evolution = Evolution(Schedule(60, 0.1), spread=0.3, pairs=6, trials=4)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_learnt(2 * _VIEWS * max(1, self.n_features) + 1)

    @classmethod
    def start(cls, rng: np.random.Generator, rules: Rules[Any], example: Any) -> Self:
        """An untrained policy, close to the simple rule."""
        state = rules.start(example)
        moves = rules.checked_moves(example, state)
        if not len(moves):
            raise InputError(
                f"{rules.name}.legal_moves allows no first move on a generated instance, so there"
                " is nothing to learn. Check start and legal_moves, or train at a larger size."
            )
        count = checked_features(rules, example, state, moves).shape[1]
        parameters = rng.normal(0.0, 0.05, 2 * _VIEWS * count + 1)
        parameters[0] += 1.0
        return cls(parameters, parameters, rules)

    @property
    def n_features(self) -> int:
        return len(self.parameters) // (2 * _VIEWS)

    def state_scorer(self, instance: Any) -> StateScorer:
        """The scores are the logarithms of the expectations."""
        all_arcs = Arcs.of(self.rules, instance)

        def score(state: Any, moves: IntArray, parameter_sets: FloatArray) -> FloatArray:
            arcs = all_arcs.among(moves) if len(all_arcs.sources) else all_arcs
            scores, dampings = _factors(self._views(instance, state, moves), arcs, parameter_sets)
            for row, terms in zip(scores, dampings, strict=True):
                row -= np.bincount(arcs.targets, terms, len(moves))
            return scores

        return score

    def measured_scorer(self, instance: Any, measuring: Measuring) -> tuple[MeasuredScorer, float]:
        arcs, fading = Arcs.of(self.rules, instance), measuring.fading
        if fading and not fading.is_exact_on(arcs.sources, arcs.targets):
            fading = None

        def score(
            rng: np.random.Generator, state: Any, moves: IntArray, parameter_sets: FloatArray
        ) -> FloatArray:
            views = self._views(instance, state, moves)
            move = _ising_move(views, arcs.among(moves), parameter_sets[0])
            if fading is None:
                return measuring.readouts(measuring.noisy(_circuit(move)), (), None, rng)[None]
            return sampled(noisy_values(move, fading), measuring.shots or 0, rng)[None]

        if fading:
            return score, 0.0
        return score, simulation_work(len(self.walker(instance).starts), measuring)

    def circuit(self, instance: Any, moves: Sequence[int]) -> Circuit:
        """The circuit, with its angles as numbers. Qubit i stands for the i-th legal move."""
        state, legal = self.position(instance, moves)
        arcs = Arcs.of(self.rules, instance).among(legal)
        return _circuit(_ising_move(self._views(instance, state, legal), arcs, self.parameters))

    def _views(self, instance: Any, state: Any, moves: IntArray) -> FloatArray:
        """The features beside those of the other legal moves, so that units do not matter."""
        features = checked_features(self.rules, instance, state, moves)
        if features.shape[1] != self.n_features:
            raise InputError(
                f"The policy was trained on {self.n_features} features of a move, and"
                f" {self.rules.name} now gives {features.shape[1]}. Give as many in every state,"
                " or train again."
            )
        typical = np.abs(features).mean(axis=0)
        shares = features / np.where(typical > 0, typical, 1.0)
        views = np.hstack([shares, np.log(np.abs(shares) + _LEAST_SHARE)])
        centred: FloatArray = views - views.mean(axis=0)
        return centred


def _ising_move(views: FloatArray, arcs: Arcs, parameters: FloatArray) -> IsingMove:
    (log_sines,), (dampings,) = _factors(views, arcs, parameters[None])
    pairs, dampings = arcs.pairs(dampings)
    qubits, cosines = len(views), np.exp(-dampings)
    return IsingMove(
        qubits=qubits,
        anchor=NO_ANCHOR,
        read=np.arange(qubits),
        phases=np.full(qubits, math.pi / 2),
        mixers=np.arcsin(np.exp(log_sines)),
        pairs=pairs,
        cosines=cosines,
        sines=np.sqrt(1 - cosines**2),
    )


def _circuit(move: IsingMove) -> Circuit:
    return move.circuit(f"Z{qubit}" for qubit in range(move.qubits))


def _factors(
    views: FloatArray, arcs: Arcs, parameter_sets: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """log sin(b) on each move and -log cos(t) on each arc, for each row of parameters."""
    weights = parameter_sets[:, :-1].reshape(len(parameter_sets), 2, -1)
    appeal, pull = np.einsum("dkf,mf->kdm", weights, views)
    exponents = pull[:, arcs.sources] + pull[:, arcs.targets] + parameter_sets[:, -1:]
    dampings = arcs.strengths * np.exp(exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))
    return appeal - appeal.max(axis=1, keepdims=True), dampings
