"""``QiskitEstimator``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BaseEstimatorV2, DataBin, PrimitiveResult, PubResult
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.quantum_info import SparsePauliOp

from qertify.plugins.qiskit.expectations import Observable, Request, expectations, observables_of
from qertify.plugins.qiskit.jobs import finished_job
from qertify.plugins.qiskit.pubs import plain_values, values_of

_NETWORKS_PRECISION = 0.015625
"""What ``EstimatorQNN`` asks for unless it is told otherwise, and its default estimator ignores."""


class QiskitEstimator(BaseEstimatorV2):  # type: ignore[misc]
    """A Qiskit estimator that runs on qertify, in place of ``StatevectorEstimator``.

    Values are exact. A precision adds normal noise of that size, and a seed gives the same noise as
    it does in ``StatevectorEstimator``. With neither argument set, the 0.015625 that
    ``EstimatorQNN`` and ``VQR`` ask for by default adds none, as with their default estimator.

    Args:
        default_precision: For a call and a PUB that give none.
        seed: A number or a NumPy ``Generator``, for the noise.

    Example:
        >>> import qertify as qt
        >>> from qiskit.circuit.library import real_amplitudes
        >>> pub = real_amplitudes(2, reps=0), "IZ", [[0.0, 0.0], [1.0, 0.0]]
        >>> qt.QiskitEstimator().run([pub]).result()[0].data.evs.round(4)
        array([1.    , 0.5403])
    """

    def __init__(
        self, *, default_precision: float = 0.0, seed: np.random.Generator | int | None = None
    ) -> None:
        self.default_precision = default_precision
        self.seed = seed

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> Any:
        """Estimate each PUB's observables.

        Args:
            pubs: As for any of Qiskit's estimators. Final measurements are ignored.
            precision: For the PUBs that give none.

        Returns:
            A finished job. Its ``result()`` raises ``QiskitError`` for what cannot run.
        """
        wants_noise = self.default_precision or self.seed is not None
        if precision is None or (precision == _NETWORKS_PRECISION and not wants_noise):
            precision = self.default_precision
        checked = list(_checked(list(pubs), precision))
        return finished_job(lambda: self._results(checked))

    def _results(self, pubs: Sequence["_Pub"]) -> Any:
        answers = expectations([pub.request for pub in pubs])
        results = []
        for pub, values in zip(pubs, answers, strict=True):
            if pub.precision:
                values = np.random.default_rng(self.seed).normal(values, pub.precision)
            data = DataBin(evs=values.reshape(pub.shape), stds=np.zeros(pub.shape), shape=pub.shape)
            circuit = pub.request.circuit
            metadata = {"target_precision": pub.precision, "circuit_metadata": circuit.metadata}
            results.append(PubResult(data, metadata))
        return PrimitiveResult(results, metadata={"version": 2})


class _Pub(NamedTuple):
    request: Request
    shape: tuple[int, ...]
    precision: float


def _checked(pubs: Sequence[Any], precision: float) -> Iterator[_Pub]:
    """Qiskit's check of a PUB costs more than running it, so a plain one is spared that."""
    passed: dict[tuple[int, int], list[Observable]] = {}
    for given in pubs:
        if plain := plain_values(given, values_at=2):
            circuit, operator = given[:2]
            key = id(operator), circuit.num_qubits
            if key not in passed and _fits(operator, circuit) and precision >= 0:
                passed[key] = observables_of(operator)
            if key in passed:
                values, shape = plain
                rows, chosen = range(len(values)), [0] * len(values)
                yield _Pub(Request(circuit, values, passed[key], rows, chosen), shape, precision)
                continue
        pub = EstimatorPub.coerce(given, precision)
        observables = observables_of(pub.observables)
        if plain and not pub.observables.shape:
            passed[key] = observables
        values = plain[0] if plain else values_of(pub)
        request = Request(
            circuit=pub.circuit,
            values=values,
            observables=observables,
            rows=_spread(pub.parameter_values, pub.shape),
            chosen=_spread(pub.observables, pub.shape),
        )
        yield _Pub(request, pub.shape, pub.precision)


def _fits(operator: Any, circuit: Any) -> bool:
    return type(operator) is SparsePauliOp and operator.num_qubits == circuit.num_qubits


def _spread(array: Any, shape: tuple[int, ...]) -> Sequence[int]:
    """The flat position in the array of each entry that broadcasting gives."""
    if array.shape == shape:
        return range(array.size)
    positions = np.arange(array.size).reshape(array.shape)
    spread: list[int] = (positions + np.zeros(shape, np.int64)).ravel().tolist()
    return spread
