"""``QiskitGradient``."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers import Options
from qiskit.quantum_info import SparseObservable
from qiskit.quantum_info.operators.base_operator import BaseOperator
from qiskit_machine_learning.gradients import (
    BaseEstimatorGradient,
    BaseSamplerGradient,
    EstimatorGradientResult,
    SamplerGradientResult,
)

from qertify.base.arrays import FloatArray, IntArray
from qertify.errors import InputError
from qertify.plugins.qiskit.distributions import distribution_slopes
from qertify.plugins.qiskit.estimator import QiskitEstimator
from qertify.plugins.qiskit.expectations import Request, expectations, observables_of
from qertify.plugins.qiskit.jobs import finished_job
from qertify.plugins.qiskit.sampler import QiskitSampler

_IDEAL = QiskitEstimator, QiskitSampler, StatevectorEstimator, StatevectorSampler


class QiskitGradient(BaseEstimatorGradient, BaseSamplerGradient):  # type: ignore[misc]
    """Exact gradients by the adjoint method, for ``EstimatorQNN``, ``SamplerQNN`` and ``VQE``.

    It is exact even beside a sampler with shots. Its bit strings are those that ``SamplerQNN``
    reads: the register ``meas``, or else all registers, in the order of the original qubits. The
    gradient of a distribution lists every bit string, so it is refused past the memory limit.

    Args:
        estimator: Not needed, and never run. It may be an ideal simulator, so that this can stand
            in for ``ParamShiftEstimatorGradient(estimator)``.
        sampler: The same, for ``ParamShiftSamplerGradient(sampler=sampler)``.

    Example:
        >>> import qertify as qt
        >>> from qiskit.circuit.library import real_amplitudes
        >>> from qiskit.quantum_info import SparsePauliOp
        >>> job = qt.QiskitGradient().run([real_amplitudes(1, reps=0)], [SparsePauliOp("X")], [[0]])
        >>> job.result().gradients
        [array([1.])]
    """

    def __init__(self, estimator: Any = None, *, sampler: Any = None) -> None:
        for primitive in (estimator, sampler):
            if primitive is not None and not isinstance(primitive, _IDEAL):
                raise InputError(
                    f"QiskitGradient simulates the ideal circuit, and would never run the"
                    f" {type(primitive).__name__}. Leave it out, or use Qiskit's parameter shift."
                )
        BaseEstimatorGradient.__init__(self, estimator)

    @property
    def options(self) -> Any:
        """There are none: shots and precision do not affect an exact gradient."""
        return Options()

    def run(self, circuits: Any, *arguments: Any, **named: Any) -> Any:
        """Differentiate each circuit, and return a finished job.

        Args:
            circuits: One circuit, or several.
            *arguments: ``observables``, ``parameter_values`` and perhaps ``parameters``, each with
                an entry for each circuit, as for Qiskit's gradients. Without the observables, the
                gradients are those of the bit strings' probabilities.
            **named: The same, by name.

        Returns:
            A job whose ``result()`` has the ``gradients``.
        """
        circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
        has_observables = "observables" in named or (arguments and _are_operators(arguments[0]))
        method = self._of_expectations if has_observables else self._of_probabilities
        return method(circuits, *arguments, **named)

    _run = run

    def _of_expectations(
        self,
        circuits: list[Any],
        observables: Any,
        parameter_values: Any,
        parameters: Any = None,
        **options: Any,
    ) -> Any:
        is_single = isinstance(observables, BaseOperator | SparseObservable)
        observables = [observables] if is_single else list(observables)
        _check_count(circuits, observables, "observables")
        points = list(_points(circuits, parameter_values, parameters))
        for circuit, observable in zip(circuits, observables, strict=True):
            if circuit.num_qubits != observable.num_qubits:
                raise ValueError(
                    f"A circuit has {circuit.num_qubits} qubits, and its observable"
                    f" {observable.num_qubits}."
                )
        return finished_job(lambda: _expectation_gradients(points, observables))

    def _of_probabilities(
        self, circuits: list[Any], parameter_values: Any, parameters: Any = None, **options: Any
    ) -> Any:
        points = list(_points(circuits, parameter_values, parameters))
        return finished_job(lambda: _probability_gradients(points))


class _Point(NamedTuple):
    """Where one gradient is wanted."""

    circuit: Any
    values: FloatArray
    """One row."""
    parameters: Any
    """Those to differentiate by."""
    columns: IntArray
    """Their positions among the circuit's."""


def _are_operators(argument: Any) -> bool:
    return hasattr(argument, "num_qubits") or hasattr(next(iter(argument), None), "num_qubits")


def _check_count(circuits: Sequence[Any], items: Sequence[Any], name: str) -> None:
    if len(items) != len(circuits):
        raise ValueError(f"There are {len(circuits)} circuits, but {len(items)} {name}.")


def _points(circuits: Sequence[Any], values: Any, parameters: Any) -> Iterator[_Point]:
    """A network repeats one circuit and one list of parameters, which are checked once."""
    wanted = [None] * len(circuits) if parameters is None else list(parameters)
    _check_count(circuits, values, "sets of parameter values")
    _check_count(circuits, wanted, "lists of parameters")
    known: dict[tuple[int, int], tuple[Any, IntArray]] = {}
    for circuit, row, chosen in zip(circuits, values, wanted, strict=True):
        key = id(circuit), id(chosen)
        if key not in known:
            known[key] = _columns(circuit, chosen)
        vector = np.asarray(row, dtype=np.float64)
        if vector.shape != (circuit.num_parameters,):
            raise ValueError(
                f"A circuit has {circuit.num_parameters} parameters, but its values have the shape"
                f" {vector.shape}."
            )
        yield _Point(circuit, vector[None], *known[key])


def _columns(circuit: Any, chosen: Any) -> tuple[Any, IntArray]:
    own = circuit.parameters
    if not own:
        raise ValueError("A circuit has no parameters to differentiate by.")
    if chosen is None:
        return own, np.arange(len(own))
    column_of = {parameter: column for column, parameter in enumerate(own)}
    try:
        return chosen, np.array([column_of[parameter] for parameter in chosen], np.int64)
    except KeyError as error:
        raise ValueError(f"The parameter {error.args[0]} is not in its circuit.") from None


def _expectation_gradients(points: Sequence[_Point], operators: Sequence[Any]) -> Any:
    distinct = {id(operator): operator for operator in operators}
    observables = {key: observables_of(operator) for key, operator in distinct.items()}
    requests = [
        Request(point.circuit, point.values, observables[id(operator)])
        for point, operator in zip(points, operators, strict=True)
    ]
    pairs = zip(expectations(requests, differentiate=True), points, strict=True)
    return EstimatorGradientResult(
        gradients=[slopes[0].take(point.columns) for slopes, point in pairs],
        metadata=[{"parameters": point.parameters} for point in points],
        options=Options(),
    )


def _probability_gradients(points: Sequence[_Point]) -> Any:
    gradients = []
    for _, neighbours in itertools.groupby(points, lambda point: id(point.circuit)):
        alike = list(neighbours)
        values = np.concatenate([point.values for point in alike])
        numbers, slopes = distribution_slopes(alike[0].circuit, values)
        for point, own in zip(alike, slopes, strict=True):
            lines = own[point.columns].tolist()
            gradients.append([dict(zip(numbers, line, strict=True)) for line in lines])
    metadata = [[{"parameters": point.parameters}] for point in points]
    return SamplerGradientResult(gradients=gradients, metadata=metadata, options=Options())
