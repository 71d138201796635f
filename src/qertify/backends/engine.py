"""``EstimatorEngine``: values from a Qiskit ``EstimatorV2``, and gradients by parameter shift."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.backends import runtime
from qertify.backends.aer import AerEstimator
from qertify.backends.billing import Bill, Cost, Meter, Rehearsal, current_call, one_bill
from qertify.backends.compiling import Compiled, compile_for
from qertify.backends.fingerprints import fingerprint
from qertify.backends.jobs import BackendError, JobFolder, results_of
from qertify.base.arrays import FloatArray
from qertify.base.checks import check_whole
from qertify.base.files import PathLike
from qertify.base.progress import track
from qertify.base.records import Result
from qertify.base.text import text_table
from qertify.circuits import Circuit
from qertify.engines import Engine, expectation
from qertify.engines.shifts import Settings
from qertify.engines.slots import points_of, slots_of
from qertify.errors import InputError, QertifyError, TooLargeError

MAX_SHOTS = 1_000_000
MAX_CIRCUITS_PER_CALL = 1_000_000
MAX_EXECUTIONS = 10_000_000
"""Of one circuit on a remote device, since a circuit is not split among jobs."""
_CIRCUITS_PER_JOB = 500
_EXECUTIONS_PER_JOB = 2_000_000
_MOST_REHEARSED_QUBITS = 14
_SESSION_REMARK = " An open session is also billed while it is idle, which nothing here can limit."


@dataclass(frozen=True)
class Estimate(Result):
    """Readouts measured on a backend.

    Attributes:
        values: The readouts, in the shape that ``expectation`` gives.
        standard_errors: Theirs, from the shots. On Aer, those of a readout's terms are added up,
            which errs on the large side.
        engine: The backend's name.
    """

    values: FloatArray
    standard_errors: FloatArray
    engine: str

    def __str__(self) -> str:
        with_error = np.vectorize("{:.4f} +- {:.4f}".format, otypes=[object])
        cells = with_error(self.values, self.standard_errors)
        table = text_table(cells.reshape(-1, cells.shape[-1]))
        return f"Readouts and standard errors on {self.engine}\n{table}"


class EstimatorEngine(Engine):
    """An engine that runs circuits on a Qiskit ``EstimatorV2``.

    It is exact around a ``StatevectorEstimator`` with no shots, and remote and billed around an IBM
    Runtime estimator that is not in local mode.

    Runtime mitigates readout errors and twirls unless its ``resilience_level`` is 0. Shots are then
    rounded up to whole twirls, as ``name`` shows. The circuits of a job then share the error of one
    calibration, so each row of a prediction is a job of its own, which costs more.

    Args:
        estimator: Any ``EstimatorV2``.
        device: The ``BackendV2`` to transpile for. The default is a Runtime estimator's own. Leave
            it out for an estimator that takes any gates.
        shots: Shots for each circuit and measurement basis. ``None`` leaves the precision to the
            estimator.
        name: What certificates call this backend. The default is the device's name.
        jobs: A folder for the ids and results of jobs. A run that is started again reads them and
            sends only the rest.
        retrieve: Finds an unfinished job by its id, as ``QiskitRuntimeService.job`` does.
        budget: The seconds of billed device time that this engine may use in all. Without one, each
            call asks at the terminal.
        billed: Pass True for another provider's paid device. The estimate of its time is still
            IBM's, and only Runtime enforces a job's time limit.

    Example:
        >>> import qertify as qt
        >>> from qiskit.primitives import StatevectorEstimator
        >>> engine = qt.EstimatorEngine(StatevectorEstimator())
        >>> qt.expectation(qt.CircuitBuilder(1).x(0).build("Z0"), engine=engine), engine.exact
        (array([[-1.]]), True)
    """

    def __init__(
        self,
        estimator: Any,
        device: Any = None,
        *,
        shots: int | None = None,
        name: str | None = None,
        jobs: PathLike | None = None,
        retrieve: Callable[[str], Any] | None = None,
        budget: float | None = None,
        billed: bool = False,
    ) -> None:
        if not hasattr(estimator, "run"):
            raise InputError(
                f"estimator must be a Qiskit EstimatorV2, not {type(estimator).__name__}."
            )
        check_shots(shots)
        if device is None and runtime.is_runtime(estimator):
            device = estimator.backend()
        self.backend: str = name or (type(estimator).__name__ if device is None else device.name)
        self.remote = self.billed = billed or runtime.reaches_ibm(estimator, device)
        if self.billed and runtime.sampling_of(estimator, shots).shots is None:
            raise InputError("A billed engine needs shots, from which to work out its cost.")
        self.exact = shots is None and not self.billed and runtime.is_exact(estimator)
        remark = _SESSION_REMARK if runtime.is_in_session(estimator) else ""
        self.meter = Meter(self.backend, budget, remark) if self.billed else None
        self._estimator = estimator
        self._device = device
        self._asked_shots = shots
        self._jobs = None if jobs is None else JobFolder(jobs, retrieve)
        self._compiled: dict[Circuit, Compiled] = {}
        self._job_numbers = itertools.count()
        self._one_job = threading.Lock()

    @property
    def shots(self) -> int | None:
        """The shots that each circuit really gets in each basis."""
        return self._sampling().shots

    @property
    def name(self) -> str:  # type: ignore[override]
        """It follows the estimator's options, which may be set after the engine is made."""
        sampling = self._sampling()
        shots = [] if sampling.shots is None else [f"{sampling.shots} shots"]
        return ", ".join([self.backend, *shots, *sampling.methods])

    @property
    def fingerprint(self) -> str:
        """Differs between backends whose noise, options or shots differ."""
        options = getattr(self._estimator, "options", None)
        return fingerprint(self._settings(), self._estimator if options is None else None)

    @property
    def is_built_in(self) -> bool:
        """Whether ``backend(self.backend, self.shots)`` makes a simulator like this one."""
        has_known_name = self.backend == "aer" or self.backend.startswith("fake_")
        return has_known_name and isinstance(self._estimator, AerEstimator)

    @one_bill
    def estimate(
        self, circuit: Circuit, weights: ArrayLike = (), inputs: ArrayLike | None = None
    ) -> Estimate:
        """Measure the readouts, with their standard errors.

        Args:
            circuit: A circuit without noise channels.
            weights: Its weights.
            inputs: Rows of its inputs.

        Returns:
            The values and their standard errors, which cover chance but not the device's bias.

        Example:
            >>> import qertify as qt
            >>> bell = qt.CircuitBuilder(2).h(0).cnot(0, 1).build("Z0 Z1")
            >>> qt.backend("aer", shots=100).estimate(bell).values
            array([[1.]])
        """
        with_errors: Any = SimpleNamespace(
            expectation=lambda *given: np.stack(list(self._measured(*given)), axis=-1)
        )
        both = expectation(circuit, weights, inputs, with_errors)
        values = both[..., 0]
        errors = both[..., 1] * self._widening(circuit, values)
        return Estimate(values, errors, self.name)

    @one_bill
    def expectation(self, circuit: Circuit, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        # Certificates count rows as independent, which those that share a calibration are not.
        per_job = 1 if self._sampling().calibration else _CIRCUITS_PER_JOB
        return np.asarray(self._measured(circuit, weights, inputs, per_job)[0])

    @one_bill
    def jacobian(self, circuit: Circuit, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        return super().jacobian(circuit, weights, inputs)

    @one_bill
    def vjp(
        self, circuit: Circuit, weights: FloatArray, inputs: FloatArray, cotangent: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return super().vjp(circuit, weights, inputs, cotangent)

    def __deepcopy__(self, memo: dict[int, Any]) -> "EstimatorEngine":
        return self  # scikit-learn's clones share the device, and draw fresh shots

    def __repr__(self) -> str:
        return f"<EstimatorEngine: {self.name}>"

    def _sampling(self) -> runtime.Sampling:
        return runtime.sampling_of(self._estimator, self._asked_shots)

    def _settings(self) -> str:
        """A digest of all that decides a job's results, other than its circuits."""
        options = [getattr(self._estimator, key, None) for key in ("options", "default_precision")]
        return fingerprint(self.name, self._device, runtime.backend_of(self._estimator), options)

    def _widening(self, circuit: Circuit, values: FloatArray) -> FloatArray:
        """Runtime's errors leave out that of the readout calibration, by which it divides.

        Shot for shot, that adds at most v^2 times the variance of a term whose value is v.
        """
        sampling = self._sampling()
        shares = np.zeros_like(values)
        if sampling.shots and sampling.readout_calibration:
            for column, readout in enumerate(circuit.readouts):
                terms = readout.as_pauli_sum().terms
                share = (values[..., column] / (terms[0][0] or 1)) ** 2 if len(terms) == 1 else 1
                shares[..., column] = np.minimum(share, 1)
            shares *= sampling.shots / sampling.readout_calibration
        return np.sqrt(1 + shares)

    def _measured(
        self,
        circuit: Circuit,
        weights: FloatArray,
        inputs: FloatArray,
        per_job: int = _CIRCUITS_PER_JOB,
    ) -> FloatArray:
        slots = slots_of(circuit)
        values = slots.values(points_of(weights, inputs))
        results = self._run(slots.circuit, len(values), lambda numbers: values[numbers], per_job)
        return results.reshape(2, len(weights), inputs.shape[1], len(circuit.readouts))

    def _measure_shifted(self, circuit: Circuit, runs: int, settings: Settings) -> FloatArray:
        return np.asarray(self._run(circuit, runs, settings)[0])

    def _run(
        self,
        circuit: Circuit,
        count: int,
        settings: Callable[[Any], FloatArray],
        per_job: int = _CIRCUITS_PER_JOB,
    ) -> FloatArray:
        """Values and standard errors, (2, count, readouts).

        ``settings(numbers)`` fills the slots of some circuits.
        """
        if count > MAX_CIRCUITS_PER_CALL:
            raise TooLargeError(
                f"This call needs {count:,} circuits on {self.backend}, past the limit of"
                f" {MAX_CIRCUITS_PER_CALL:,}. Use fewer rows, or an exact engine."
            )
        results = np.empty((2, count, len(circuit.readouts)))
        if not count:
            return results
        with self._explained():
            if circuit not in self._compiled:
                self._compiled[circuit] = compile_for(circuit, self._device)
            compiled = self._compiled[circuit]
            size = min(per_job, self._most_circuits(compiled))
            run_job = self._job_runner(compiled)
            with self._one_job, track(count, f"Running circuits on {self.backend}") as advance:
                for start in range(0, count, size):
                    numbers = np.arange(start, min(start + size, count))
                    results[:, numbers] = run_job(settings(numbers))
                    advance(len(numbers))
        return results

    def _most_circuits(self, compiled: Compiled) -> int:
        """In one job."""
        sampling = self._sampling()
        if sampling.shots is None:
            return _CIRCUITS_PER_JOB
        executions = sampling.executions(compiled.bases)
        if self.remote and executions > MAX_EXECUTIONS:
            raise TooLargeError(
                f"One circuit needs {executions:,} executions in its {compiled.bases:,} measurement"
                f" bases, past the limit of {MAX_EXECUTIONS:,} for a job. Use fewer shots."
            )
        return max(1, (_EXECUTIONS_PER_JOB - sampling.readout_calibration) // executions)

    def _job_runner(self, compiled: Compiled) -> Callable[[FloatArray], FloatArray]:
        """From one job's slot values to its results. A billed engine gets its approval here."""
        call = None if self.meter is None else current_call.get()
        ceiling = call.ceiling(self.meter) if self.meter and isinstance(call, Bill) else 0.0
        asked = b"" if self._jobs is None else self._settings().encode() + compiled.description

        def run_job(values: FloatArray) -> FloatArray:
            request = asked + values.round(10).tobytes()
            if isinstance(call, Rehearsal):
                return self._rehearse(call, compiled, values, request)
            submit = functools.partial(self._submit, compiled, values, ceiling)
            if self._jobs is None:
                return results_of(submit().result())
            return self._jobs.results(request, submit)

        return run_job

    def _rehearse(
        self, rehearsal: Rehearsal, compiled: Compiled, values: FloatArray, request: bytes
    ) -> FloatArray:
        assert self.meter is not None
        finished = None if self._jobs is None else self._jobs.finished(request, rehearsal.asked)
        if finished is not None:
            return finished
        rehearsal.costs[self.meter] += self._cost(compiled, len(values))
        results = np.zeros((2, len(values), len(compiled.observables)))
        if compiled.source.qubits <= _MOST_REHEARSED_QUBITS:  # an episode's length depends on them
            results[0] = expectation(compiled.source, values)[:, 0]
        return results

    def _cost(self, compiled: Compiled, circuits: int) -> Cost:
        return self._sampling().cost(circuits, compiled.bases, compiled.seconds)

    def _submit(self, compiled: Compiled, values: FloatArray, ceiling: float) -> Any:
        charge = None
        if self.meter is not None:
            charge = self.meter.reserve(self._cost(compiled, len(values)), ceiling)
        # Estimators take shots as ceil(precision^-2); the half keeps rounding from adding one.
        precision = None if self._asked_shots is None else (self._asked_shots - 0.5) ** -0.5
        bloc = compiled.circuit, compiled.observables, values[:, None, compiled.slots]
        time_limit = None if charge is None else charge.limit
        number = next(self._job_numbers)
        with runtime.options_for_job(self._estimator, number, time_limit) as is_reseeded:
            job = self._estimator.run([bloc], precision=precision)
            if is_reseeded and not self.remote:
                job.result()  # a simulator reads its seed later, in a thread of its own
        if charge is not None:
            charge.usage = functools.partial(runtime.used_seconds, job)
        return job

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except QertifyError:
            raise
        except Exception as error:  # each provider has errors of its own
            advice = "Check the backend and the circuit."
            if self._jobs is not None:
                advice = "Run again to go on from the finished jobs."
            raise BackendError(
                f"A job on {self.backend} failed: {str(error).rstrip('.')}. {advice}"
            ) from error


def check_shots(shots: int | None) -> None:
    if shots is not None:
        check_whole("shots", shots, most=MAX_SHOTS)
