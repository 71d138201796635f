"""From a tape's measurements to readouts, for those that need no state vector."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pennylane as qml
from pennylane.measurements import ExpectationMP, ProbabilityMP, VarianceMP

from qertify.circuits import Readout
from qertify.interop.pennylane_readouts import bit_strings, pauli_sum_of
from qertify.interop.unitaries import bits_are
from qertify.plugins.pennylane.keys import Held, Varying, fixed, fresh_pauli_rep, is_kind

_MOST_PROBS_WIRES = 4
_MOST_PROBS_WIRES_IF_WIDE = 10
_MOST_SQUARED_TERMS = 32
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Measured:
    """Readouts on the positions of ``wires``."""

    wires: tuple[Any, ...]
    readouts: tuple[Readout, ...]


Finish = Callable[[Any], Any]
"""From the readouts' values, along the last axis, to the measurement's result."""


def as_readouts(measurement: Any, is_wide: bool) -> tuple[Measured, Finish | None] | None:
    """``None`` if the measurement needs the state. With no ``Finish``, it is the one readout."""
    kind, observable = type(measurement), measurement.obs
    if measurement.mv is not None:
        return None
    if kind is ProbabilityMP and observable is None:
        most = _MOST_PROBS_WIRES_IF_WIDE if is_wide else _MOST_PROBS_WIRES
        wires = tuple(measurement.wires)
        return (_bit_strings(wires), lambda values: values) if 0 < len(wires) <= most else None
    if kind not in (ExpectationMP, VarianceMP) or observable is None:
        return None
    if is_kind(type(observable), qml.Hermitian):
        return None
    try:
        measured = _moments(Held(fixed(observable), observable), 1 if kind is ExpectationMP else 2)
    except Varying:
        return _weighted_words(observable) if kind is ExpectationMP else None
    if measured is None:
        return None
    return measured, None if kind is ExpectationMP else _variance


def _variance(moments: Any) -> Any:
    return moments[..., 1] - moments[..., 0] ** 2


@functools.lru_cache(maxsize=256)
def _bit_strings(wires: tuple[Any, ...]) -> Measured:
    return Measured(wires, tuple(bit_strings(tuple(range(len(wires))))))


@functools.lru_cache(maxsize=4096)
def _moments(held: Held, count: int) -> Measured | None:
    """The observable and, if ``count`` is 2, its square."""
    observable = held.value
    wires = tuple(observable.wires)
    if isinstance(observable, qml.ops.qubit.observables.BasisStateProjector):
        return Measured(wires, (bits_are(range(len(wires)), observable.data[0]),) * count)
    terms = fresh_pauli_rep(observable)
    if terms is None or any(qml.math.ndim(value) for value in terms.values()):
        return None
    if any(abs(complex(value).imag) > _ROUNDING for value in terms.values()):
        return None
    if count == 2 and len(terms) > _MOST_SQUARED_TERMS:
        return None
    return _measured([terms] if count == 1 else [terms, terms @ terms], wires)


def _weighted_words(observable: Any) -> tuple[Measured, Finish] | None:
    """Coefficients that are differentiated stay in their framework, as do batched ones."""
    terms = fresh_pauli_rep(observable)
    if not terms or any(qml.math.ndim(value) for value in terms.values()):
        return None

    def finish(values: Any) -> Any:
        coefficients = qml.math.real(qml.math.stack(list(terms.values())))
        return qml.math.tensordot(values, qml.math.cast_like(coefficients, values), axes=1)

    return _words(tuple(terms), tuple(observable.wires)), finish


@functools.lru_cache(maxsize=64)
def _words(words: tuple[Any, ...], wires: tuple[Any, ...]) -> Measured:
    return _measured(({word: 1} for word in words), wires)


def _measured(sums: Iterable[Any], wires: tuple[Any, ...]) -> Measured:
    place = {wire: position for position, wire in enumerate(wires)}
    return Measured(wires, tuple(pauli_sum_of(terms, place) for terms in sums))
