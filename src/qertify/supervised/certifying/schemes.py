"""How many splits the default certificate tries, and each one's share of delta.

A union bound needs shares that are fixed before any row is read. So they follow from the number of
units and the estimator's settings alone, and never from a clock.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from qertify.base.arrays import IntArray
from qertify.circuits import Circuit
from qertify.engines import Engine, ExactEngine, find_engine
from qertify.engines.shots import Shots
from qertify.models.predictor import unwrap
from qertify.supervised.kernel_estimator import KernelEstimator
from qertify.supervised.seeds import Seed, generator
from qertify.supervised.table_estimator import TableEstimator

Scheme = tuple[tuple[int, float], ...]
"""For each partition of the units, its number of folds and the share of delta that they divide."""

MANY: Scheme = ((2, 1 / 2), (3, 1 / 6), (3, 1 / 6), (3, 1 / 6))
FEW: Scheme = ((2, 1 / 2), (3, 1 / 2))
ONE: Scheme = ()

_FEWEST_UNITS = 40
_MOST_UNITS = {MANY: 1500, FEW: 5000}
_MOST_BITS = {MANY: 8, FEW: 10}
"""Of the size of a state: one for each qubit, or two and one to spare under noise."""
_KERNEL_COST = 4
"""A kernel model gets the scheme of a table that is this many times larger."""
_USUAL_QUBITS = 4


class Cut(NamedTuple):
    """The units with the first ``places`` train."""

    places: IntArray
    train_share: float
    share: float


def scheme_for(estimator: Any, units: int) -> Scheme:
    """The richest scheme that the table's size and the engine allow."""
    if units < _FEWEST_UNITS or not all(map(_is_quick, _engines(estimator))):
        return ONE
    ours = [part for part in parts_of(estimator) if isinstance(part, TableEstimator)]
    kernels = [part for part in ours if isinstance(part, KernelEstimator)]
    bits = max((_state_bits(part) for part in ours if part not in kernels), default=0)
    size = units * (_KERNEL_COST if kernels else 1)
    allowed = (one for one in (MANY, FEW) if size <= _MOST_UNITS[one] and bits <= _MOST_BITS[one])
    return next(allowed, ONE)


def cuts(scheme: Scheme, units: int, random_state: Seed) -> Iterator[Cut]:
    """Every fold of each partition. The first is the half split of the named methods."""
    rng = generator(random_state)
    for folds, share in scheme:
        places = rng.permutation(units)
        ends = np.arange(folds, -1, -1) * units // folds
        for end, start in itertools.pairwise(ends):
            yield Cut((places - end) % units, 1 - (end - start) / units, share / folds)


def runs_in_threads(estimator: Any) -> bool:
    """Others' estimators may not be thread-safe, and threads that shared shots would not repeat."""
    is_ours = isinstance(unwrap(estimator).core, TableEstimator)
    return (
        is_ours and not unwrap(estimator).steps() and all(one.exact for one in _engines(estimator))
    )


def _is_quick(engine: Engine) -> bool:
    return isinstance(engine, ExactEngine | Shots)


def _engines(estimator: Any) -> Iterator[Engine]:
    for part in parts_of(estimator):
        if isinstance(part, TableEstimator):
            yield find_engine(part.engine)
        elif isinstance(engine := getattr(part, "engine", part), Engine):
            yield engine


def parts_of(value: Any) -> Iterator[Any]:
    """An estimator and all its settings, through pipelines and a search's grid."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts_of(item)


def _state_bits(estimator: Any) -> int:
    circuit, is_noisy = estimator.circuit, getattr(estimator, "noise", None) is not None
    qubits = estimator.qubits if isinstance(estimator.qubits, int) else _USUAL_QUBITS
    if isinstance(circuit, Circuit):
        qubits, is_noisy = circuit.qubits, is_noisy or circuit.is_noisy
    return 2 * qubits + 1 if is_noisy else qubits
