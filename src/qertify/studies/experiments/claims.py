"""The one rule that judges every claim.

A claim says that some quantities lie in some ranges. It holds if all their 95% intervals lie in
the ranges, fails if one lies wholly outside, and is otherwise not decided.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qertify.studies.experiments.quantities import Quantity, difference
from qertify.studies.statistics import Estimate

HOLDS, FAILS, NOT_DECIDED = VERDICTS = ("holds", "fails", "not decided")


@dataclass(frozen=True)
class Rule:
    """Each of the ``quantities`` lies strictly between ``low`` and ``high``."""

    quantities: tuple[Quantity, ...]
    text: str
    low: float = -math.inf
    high: float = math.inf
    is_ours: bool = False
    is_fitted: bool = False

    def verdict(self, found: Estimate) -> str:
        """On one quantity. With no interval, every comparison is false and nothing is decided."""
        if self.low < found.low and found.high < self.high:
            return HOLDS
        if found.high <= self.low or self.high <= found.low:
            return FAILS
        return NOT_DECIDED


def jointly(verdicts: Iterable[str]) -> str:
    """The verdict on a claim that needs all its parts."""
    return min(verdicts, key=(FAILS, NOT_DECIDED, HOLDS).index)


def above(*quantities: Quantity, bar: float = 0) -> Rule:
    return Rule(quantities, f"above {bar:g}", low=bar)


def below(*quantities: Quantity, bar: float = 0) -> Rule:
    return Rule(quantities, f"below {bar:g}", high=bar)


def within(*quantities: Quantity, margin: float, because: str, of: float = 0) -> Rule:
    """The rule for a null result. ``because`` says which of the paper's figures give the margin."""
    text = f"within {margin:.3g} of {of:g} ({because})"
    return Rule(quantities, text, low=of - margin, high=of + margin)


def count(quantity: Quantity, expected: int) -> Rule:
    text = f"rounds to {expected}"
    return Rule((quantity,), text, low=expected - 0.5, high=expected + 0.5)


def rises(
    metric: str,
    over: str = "entangler",
    through: Sequence[Any] = ("none", "linear", "full"),
    **where: Any,
) -> Rule:
    """An order, tested at every adjacent pair."""
    steps = tuple(
        difference(metric, over, after, before, **where)
        for before, after in itertools.pairwise(through)
    )
    return Rule(steps, f"each step of {' < '.join(map(str, through))} above 0", low=0)


def ours(rule: Rule) -> Rule:
    """Mark a claim that the paper does not make."""
    return replace(rule, is_ours=True)


def fitted(rule: Rule) -> Rule:
    """Mark a claim that rests only on runs that a setting was chosen to match."""
    return replace(rule, is_fitted=True)


def all_fitted(claims: Mapping[str, Rule]) -> dict[str, Rule]:
    return {text: fitted(rule) for text, rule in claims.items()}
