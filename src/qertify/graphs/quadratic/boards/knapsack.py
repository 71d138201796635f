"""A knapsack with several capacities. A gain is a reduced cost in the linear relaxation."""

import math
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.errors import TooLargeError
from qertify.graphs.annealing import Annealing, Random, below, uniform
from qertify.graphs.discrete.instances import Packing
from qertify.graphs.quadratic.board import Pool, Setup, part_size
from qertify.graphs.quadratic.contest import Contest, Weights
from qertify.graphs.quadratic.methods import compiled

RULE = Weights(forgotten=-1.0)
"""Take the item with the best reduced cost."""
_PART, _LEAST_REACH, _WINDOW = (1, 4), 24, 48
_LARGE_SHARE = 0.03
"""Of the parts, which may be of any size, as one item may need the room of many."""
_MOST_WEIGHTS, _MOST_PRICED_WEIGHTS = 30_000_000, 200_000


@compiled
class Knapsack(NamedTuple):
    """A row is an item."""

    profits: FloatArray
    uses: FloatArray
    gains: FloatArray
    worths: FloatArray
    """Profits over their mean."""
    spacing: float
    """The features' scale. It falls with more items, as the gaps between the gains do."""
    core: IntArray
    """The items worth taking, from the one that the relaxation is least sure of."""
    is_taken: BoolArray
    room: FloatArray
    held_room: FloatArray
    totals: FloatArray
    """The profit now, and as last kept."""
    opened: Pool
    dropped: Pool
    added: Pool

    def offer(self, contest: Contest) -> None:
        resources, offered = len(self.room), 0
        for place in range(self.opened.size[0] - 1, -1, -1):
            item = self.opened.members[place]
            if not self.fits(item):
                self.opened.exclude(item)
                continue
            mean, peak = 0.0, 0.0
            for resource in range(resources):
                share = self.uses[item, resource] / (self.room[resource] + 1e-300)
                mean, peak = mean + share / resources, max(peak, share)
            worth, evenness = self.spacing * self.worths[item], mean / (peak + 1e-9)
            features = worth, worth * peak, self.spacing * evenness
            contest.enter(item, 0, self.gains[item], features, self.dropped.holds(item))
            offered += 1
            if offered == _WINDOW:
                break

    def fits(self, item: int) -> bool:
        uses, short = self.uses[item], 0
        for resource in range(len(uses)):
            short += uses[resource] > self.room[resource]
        return not short

    def coupling(self, row: int, column: int, other_row: int, other_column: int) -> float:
        uses, other_uses, short = self.uses[row], self.uses[other_row], 0
        for resource in range(len(uses)):
            short += uses[resource] + other_uses[resource] > self.room[resource]
        return self.spacing if short else 0.0

    def take(self, row: int, column: int) -> None:
        self.opened.exclude(row)
        self.added.include(row)
        self.load(row, 1.0)

    def load(self, item: int, sign: float) -> None:
        uses = self.uses[item]
        self.is_taken[item] = sign > 0
        self.totals[0] += sign * self.profits[item]
        for resource in range(len(uses)):
            self.room[resource] -= sign * uses[resource]

    def forget(self, random: Random, temperature: float) -> float:
        """A few items from the first stretch of the core, all of whose others may then enter."""
        reach = min(len(self.core), int(_LEAST_REACH / math.sqrt(uniform(random))))
        is_large = uniform(random) < _LARGE_SHARE
        wanted = part_size(random, (1, reach + 1) if is_large else _PART)
        for _ in range(4 * wanted + 8):
            item = self.core[below(random, reach)]
            if self.is_taken[item] and self.dropped.size[0] < wanted:
                self.load(item, -1.0)
                self.dropped.include(item)
        for item in self.core[:reach]:
            if not self.is_taken[item] and self.fits(item):
                self.opened.include(item)
        return -float(self.totals[1])

    def cost(self) -> float:
        return -float(self.totals[0])

    def keep(self) -> None:
        for resource in range(len(self.room)):
            self.held_room[resource] = self.room[resource]
        self.totals[1] = self.totals[0]
        self.dropped.exclude_all()
        self.added.exclude_all()

    def undo(self) -> None:
        for item in self.added.members[: self.added.size[0]]:
            self.is_taken[item] = False
        for item in self.dropped.members[: self.dropped.size[0]]:
            self.is_taken[item] = True
        for resource in range(len(self.room)):
            self.room[resource] = self.held_room[resource]
        self.totals[0] = self.totals[1]
        self.keep()

    def outcome(self) -> float:
        return self.cost()

    def record(self, moves: IntArray) -> int:
        count = 0
        for item in range(len(self.is_taken)):
            if self.is_taken[item]:
                moves[count] = item
                count += 1
        return count


def set_up(packing: Packing) -> Setup:
    profits, uses, room = packing.profits, _dense_uses(packing), packing.room
    items = np.flatnonzero((profits > 0) & (uses <= room).all(axis=1))
    typical = float(profits[items].mean()) if len(items) else 1.0
    shares = uses[items] / np.where(room > 0, room, 1.0)
    gains = np.zeros(len(profits))
    gains[items] = 10 * _reduced_profits(profits[items] / typical, shares)
    order = items[np.lexsort((profits[items], gains[items]))]
    core = order[np.argsort(np.abs(gains[order]), kind="stable")]

    def board(_: IntArray) -> Knapsack:
        return Knapsack(
            profits=profits,
            uses=uses,
            gains=gains,
            worths=profits / typical,
            spacing=20 / (len(items) + 1),
            core=core,
            is_taken=np.zeros(len(profits), np.bool_),
            room=room.copy(),
            held_room=room.copy(),
            totals=np.zeros(2),
            opened=Pool.of(len(profits), order),
            dropped=Pool.of(len(profits)),
            added=Pool.of(len(profits)),
        )

    # Among many items the gains lie close, which calls for narrower draws and temperatures.
    narrowing = math.sqrt(100 / min(max(len(items), 100), 500))
    return Setup(
        board=board,
        width=1,
        steps=len(items),
        starts=order[::-1],
        work=len(items) * (150 + min(len(items), _WINDOW) * (5 + len(room))),
        annealing=_annealing(len(items), len(room), typical, narrowing),
        spread=lambda _: 0.3 * narrowing,
        cost_sign=-1.0,
    )


def _dense_uses(packing: Packing) -> FloatArray:
    if math.prod(packing.uses.shape) > _MOST_WEIGHTS:
        raise TooLargeError(
            f"A knapsack's items times its capacities may be at most {_MOST_WEIGHTS:,}, and this"
            f" one has {packing.counts}. If each is used once at most, solve it as a set-packing."
        )
    return packing.uses.toarray()


def _annealing(items: int, resources: int, typical_profit: float, narrowing: float) -> Annealing:
    hot = 1.5 * typical_profit / math.sqrt(items + 10) * narrowing**0.6
    return Annealing(
        rebuilds=min(items, 50) * 60 * items * math.sqrt(resources + 1),
        work=700 + 20 * resources,
        hot=hot,
        cold=hot / (8 * narrowing),
        coolings=8,
    )


def _reduced_profits(profits: FloatArray, shares: FloatArray) -> FloatArray:
    """At the prices of the linear programme. In a large one, an even sample of items sets them."""
    if not shares.size:
        return profits
    from scipy.optimize import linprog

    stride = math.ceil(np.count_nonzero(shares) / _MOST_PRICED_WEIGHTS) or 1
    sample = np.argsort(shares.sum(axis=1) / profits, kind="stable")[::stride]
    capacities = np.full(shares.shape[1], len(sample) / len(profits))
    relaxed = linprog(
        -profits[sample], shares[sample].T, capacities, bounds=(0, 1), method="highs-ipm"
    )
    prices = -relaxed.ineqlin.marginals if relaxed.success else np.zeros(len(capacities))
    return np.round(profits - shares @ prices, 9)
