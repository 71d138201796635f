"""The expectations or gradients that one call wants, computed in few kernel calls.

Qiskit's gradients and networks send one circuit thousands of times, with one row of values each.
"""

import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import ObservablesArray
from qiskit.quantum_info import SparsePauliOp

from qertify.base.arrays import FloatArray, IntArray
from qertify.engines.routine import Routine
from qertify.interop.qiskit_readouts import readout_of
from qertify.plugins.qiskit.reading import Reading, reading_of
from qertify.plugins.qiskit.translation import Translation, translation_of

_OBSERVABLES_AT_ONCE = 64
"""These share a simulation, and each is measured at every point that any of them wants."""


@dataclass(frozen=True)
class Observable:
    """An operator that compares by its exact content."""

    content: tuple[bytes, ...]
    operator: Any = field(compare=False)


def observables_of(array: Any) -> list[Observable]:
    """Those of anything that makes an ``ObservablesArray``, flattened."""
    if type(array) is SparsePauliOp and array.coeffs.dtype != object:
        # Qiskit's conversion of a large sum costs more than running it, so it is remembered.
        parts = array.paulis.z, array.paulis.x, array.paulis.phase, array.coeffs
        content = (*[part.tobytes() for part in parts], str(array.paulis.z.shape).encode())
        return _of_pauli_sum(Observable(content, array))
    return _converted(array)


@functools.lru_cache(maxsize=64)
def _of_pauli_sum(given: Observable) -> list[Observable]:
    return _converted(given.operator)


def _converted(array: Any) -> list[Observable]:
    observables = []
    for operator in ObservablesArray.coerce(array).sparse_observables_array().flat:
        parts = operator.coeffs, operator.bit_terms, operator.indices, operator.boundaries
        content = tuple([np.asarray(part).tobytes() for part in parts])
        observables.append(Observable(content, operator))
    return observables


class Request(NamedTuple):
    """Asks for observables at rows of values."""

    circuit: Any
    values: FloatArray
    observables: Sequence[Observable]
    rows: Iterable[int] = (0,)
    """The row of ``values`` behind each answer."""
    chosen: Iterable[int] = (0,)
    """The observable behind each answer."""


def expectations(requests: Sequence[Request], differentiate: bool = False) -> list[FloatArray]:
    """Each request's answers: values, or their gradients by all of a point's entries."""
    batches: dict[Hashable, _Batch] = {}

    def read(circuit: Any) -> tuple[Reading, _Batch]:
        reading = reading_of(circuit)
        translation = translation_of(reading, is_sampled=False)
        key = id(circuit) if reading.preparations else translation
        return reading, batches.setdefault(key, _Batch(translation, reading))

    seen: dict[int, tuple[Reading, _Batch]] = {}
    spans = []
    for request in requests:
        if id(request.circuit) not in seen:
            seen[id(request.circuit)] = read(request.circuit)
        reading, batch = seen[id(request.circuit)]
        spans.append((batch, batch.add(reading.points(request.values), request)))
    answers = {batch: batch.answers(differentiate) for batch in batches.values()}
    return [answers[batch][span] for batch, span in spans]


class _Batch:
    """The requests that share a translation and a starting state."""

    def __init__(self, translation: Translation, reading: Reading) -> None:
        self._translation = translation
        self._reading = reading
        self._points: list[FloatArray] = []
        self._count = 0
        self._observables: dict[Observable, int] = {}
        self._wanted_points: list[int] = []
        self._wanted_observables: list[int] = []

    def add(self, points: FloatArray, request: Request) -> slice:
        """Returns where the request's answers will be."""
        known, count, first = self._observables, self._count, len(self._wanted_points)
        numbers = [known.setdefault(observable, len(known)) for observable in request.observables]
        self._wanted_points += [count + row for row in request.rows]
        self._wanted_observables += map(numbers.__getitem__, request.chosen)
        self._points.append(points)
        self._count += len(points)
        return slice(first, len(self._wanted_points))

    def answers(self, differentiate: bool) -> FloatArray:
        points = np.concatenate(self._points)
        start = self._translation.start(self._reading, points)
        observables = tuple(self._observables)
        rows = np.array(self._wanted_points, np.int64)
        chosen = np.array(self._wanted_observables, np.int64)
        if len(observables) > 1:
            rows = _first_alike(points)[rows]
        answers = np.empty((len(rows), points.shape[1]) if differentiate else len(rows))
        for first in range(0, len(observables) if len(rows) else 0, _OBSERVABLES_AT_ONCE):
            last = first + _OBSERVABLES_AT_ONCE
            routine = _routine(self._translation, observables[first:last])
            answer = routine.jacobian if differentiate else routine.values
            served = np.flatnonzero((first <= chosen) & (chosen < last))
            needed, places = np.unique(rows[served], return_inverse=True)
            found = answer(points[needed], start)
            answers[served] = found[places, 0, chosen[served] - first]
        return answers


def _first_alike(points: FloatArray) -> IntArray:
    """For each point, the first that equals it."""
    first: dict[bytes, int] = {}
    alike = [first.setdefault(point.tobytes(), row) for row, point in enumerate(points)]
    return np.array(alike, np.int64)


@functools.lru_cache(maxsize=256)
def _routine(translation: Translation, observables: tuple[Observable, ...]) -> Routine:
    readouts = [readout_of(one.operator, one.operator.num_qubits) for one in observables]
    return translation.routine([translation.moved(one.as_pauli_sum()) for one in readouts])
