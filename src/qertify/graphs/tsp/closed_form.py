"""Tours of the equivariant circuit at depth 1, by its closed form: exact, or as measured."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.threads import map_threads
from qertify.engines import ising
from qertify.graphs.ising_move import Fading, IsingMove, noisy_values, sampled
from qertify.graphs.policy import Player, Rollouts, Walker
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.joint_shots import (
    LEAST_JOINT_SHOTS,
    MAX_JOINT_CITIES,
    pair_means,
    sampled_jointly,
)
from qertify.graphs.tsp.walkers import SteppingWalker, TableWalker, fixed_score_walker

_MAX_DIRECT_CITIES = 100  # beyond this NumPy's vector functions win, even with the logarithms
_BLOCK_PAIRS = 2**16


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """The circuit on one instance, with RZZ(strength * atan(d)) and RX(mixer)."""

    cities: Cities
    strength: float
    mixer: float

    def walker(self) -> Walker:
        """With exact expectations and no noise."""
        cities = self.cities
        if cities.size <= _MAX_DIRECT_CITIES:
            lengths, table = cities.matrix(), np.empty((cities.size, cities.size))
            if ising.fill_weighted_correlations(
                lengths, cities.unit, self.strength, self.mixer, table
            ):
                return TableWalker(cities, table)
        return fixed_score_walker(cities, self._ranks(), pair_work=30.0)

    def player(self, fading: Fading, shots: int) -> Player:
        """Under noise and shots."""
        cities = self.cities
        is_joint = shots >= LEAST_JOINT_SHOTS and cities.size <= MAX_JOINT_CITIES
        if is_joint and not fading.decay:
            anchored, products = self.pair_correlations(fading)

            def draw(city: int, among: IntArray, rng: np.random.Generator) -> FloatArray:
                return sampled_jointly(anchored[city, among], products[among][:, among], shots, rng)

            work = 8e4 + 10.0 * cities.size**2
        else:
            correlations = self.noisy_correlations(fading, to_scale=bool(shots))

            def draw(city: int, among: IntArray, rng: np.random.Generator) -> FloatArray:
                return sampled(correlations(city)[among], shots, rng)

            work = 4e4 + 150.0 * cities.size

        def play(prefix: IntArray, rng: np.random.Generator) -> Rollouts:
            def scores(current: IntArray, unvisited: BoolArray) -> FloatArray:
                among, values = np.flatnonzero(unvisited), cities.rows(current) / cities.unit
                values[0, among] *= draw(int(current[0]), among, rng)
                return values

            return SteppingWalker(cities, scores, work).complete(prefix)

        return Player(play, cities.size * work)

    def noisy_correlations(
        self, fading: Fading, *, to_scale: bool = True
    ) -> Callable[[int], FloatArray]:
        """From the current city u to <Z_u Z_v> for every v, were it unvisited.

        With no amplitude damping, noise only scales them: through every gate on v, and through
        the gates on u that follow their own. Unless ``to_scale``, they leave out a positive factor
        that all share, and that could underflow.
        """
        if fading.decay:
            return self._damped_correlations(fading)
        size = self.cities.size
        signs, logarithms = self._cosine_products()
        each_gate = fading.pair * fading.coherence
        shared = math.sin(self.mixer) * (fading.single * fading.readout) ** 2 * fading.coherence
        if to_scale:
            factors = shared * each_gate ** (size - 1) * signs * np.exp(logarithms)
        else:
            sign = np.sign(shared) * np.sign(each_gate) ** (size - 1)
            factors = sign * signs * np.exp(logarithms - logarithms.max())
        others = np.arange(size)

        def correlations(city: int) -> FloatArray:
            angles = self._angles(self.cities.rows(np.array([city]))[0])
            later_gates = size - 1 - others - (others < city)
            return np.asarray(factors * np.tan(angles) * fading.pair**later_gates)

        return correlations

    def pair_correlations(self, fading: Fading) -> tuple[FloatArray, FloatArray]:
        """<Z_u Z_v> for every pair: with u as the current city, and with both unvisited."""
        anchored = np.array(list(map(self.noisy_correlations(fading), range(self.cities.size))))
        angles = self._angles(self.cities.matrix())
        return anchored, pair_means(angles, self.mixer, anchored, fading)

    def _damped_correlations(self, fading: Fading) -> Callable[[int], FloatArray]:
        size = self.cities.size
        upper = np.triu_indices(size, 1)
        angles = self._angles(self.cities.matrix()[upper])
        move = IsingMove(
            qubits=size,
            anchor=0,
            read=np.arange(size),
            phases=np.empty(0),
            mixers=np.full(size, self.mixer),
            pairs=np.column_stack(upper),
            cosines=np.cos(angles),
            sines=np.sin(angles),
        )
        return functools.cache(lambda city: noisy_values(move._replace(anchor=city), fading))

    def _angles(self, distances: FloatArray) -> FloatArray:
        return np.asarray(self.strength * np.arctan(distances / self.cities.unit))

    def _cosine_products(self) -> FloatArray:
        """The sign and the logarithm of each city's product of cosines."""
        cities, unit = self.cities, self.cities.unit  # worked out before the threads ask for it

        def products(block: IntArray) -> tuple[FloatArray, FloatArray]:
            return ising.log_cosine_products(self.strength * np.arctan(cities.rows(block) / unit))

        rows = 1 + _BLOCK_PAIRS // cities.size
        blocks = np.split(np.arange(cities.size), range(rows, cities.size, rows))
        return np.concatenate(map_threads(products, blocks), axis=1)

    def _ranks(self) -> Callable[[IntArray], FloatArray]:
        """Scores from some cities to all, ordered as the Q-values, which underflow."""
        cities, unit = self.cities, self.cities.unit
        signs, logarithms = self._cosine_products()
        signs *= np.sign(math.sin(self.mixer))
        ceiling = 1.0 + math.log1p(cities.longest_edge / unit)  # above the logarithm of every |Q|

        def ranks(current: IntArray) -> FloatArray:
            lengths = cities.rows(current) / unit
            factors = lengths * np.tan(self.strength * np.arctan(lengths))
            with np.errstate(divide="ignore"):
                depths = ceiling - logarithms - np.log(np.abs(factors))
            return np.asarray(np.copysign(1.0, factors) * signs / depths)

        return ranks
