"""``backend``: an engine from a device's name."""

import copy
import difflib
import functools
from typing import Any

from qertify.backends.aer import AerEstimator, SeededEstimator
from qertify.backends.engine import EstimatorEngine, check_shots
from qertify.backends.fingerprints import fingerprint
from qertify.backends.jobs import BackendError
from qertify.base.checks import check_number
from qertify.base.files import PathLike
from qertify.base.imports import require
from qertify.errors import InputError

DEFAULT_SHOTS = 4096
DEFAULT_BILLED_SHOTS = 1024
DEFAULT_JOB_FOLDER = "qertify-jobs"


def backend(
    name: Any = "aer",
    shots: int | None = None,
    seed: int | None = None,
    *,
    jobs: PathLike = DEFAULT_JOB_FOLDER,
    budget: float | None = None,
) -> EstimatorEngine:
    """An engine that measures with a finite number of shots.

    Each call draws fresh shots. The engine cannot be pickled, so keep its models with ``save``.

    A real device's time is estimated as 2 s a job and 0.35 ms an execution, or more for a long
    circuit. Each job is limited to twice its estimate plus 10 s, and to what is left of the budget.
    It counts for the time that IBM reports, or for its estimate if that is more. Above 14 qubits,
    the rehearsal that counts the jobs takes every readout as 0.

    Args:
        name: ``"aer"`` has shot noise only. ``"fake_aachen"`` and the like add that device's noise
            model, with no account and no network. ``"ibm_aachen"`` and the like are real devices,
            reached with your saved account. It may also be your own ``NoiseModel``,
            ``AerSimulator`` or fake backend. Errors on particular qubits need a coupling map.
        shots: Shots for each circuit and measurement basis: 4096, or 1024 on a real device.
        seed: Makes a simulated run repeatable.
        jobs: Where a real device's job ids and results are kept, so that an interrupted run does
            not pay twice.
        budget: The seconds of a real device's time that this engine may use in all. Without one,
            each call shows its cost and asks at the terminal, or refuses where there is none.

    Returns:
        The engine, to pass as ``engine=``.

    Example:
        >>> import qertify as qt
        >>> qt.backend("aer", shots=100).name
        'aer, 100 shots'
    """
    if isinstance(name, str):
        name = name.strip().lower()
    is_real = isinstance(name, str) and name.startswith("ibm_")
    if shots is None:
        shots = DEFAULT_BILLED_SHOTS if is_real else DEFAULT_SHOTS
    check_shots(shots)
    if budget is not None:
        check_number("budget", budget)
    if is_real:
        return _real_device(name, shots, jobs, budget)
    if not isinstance(name, str):
        return _own_simulator(name, shots, seed)
    device = None if name == "aer" else fake_device(name)
    return EstimatorEngine(AerEstimator(device, seed), device, shots=shots, name=name)


def _own_simulator(given: Any, shots: int, seed: int | None) -> EstimatorEngine:
    aer = require("qiskit_aer", "qiskit")
    if "fake_provider" in type(given).__module__:
        return EstimatorEngine(AerEstimator(given, seed), given, shots=shots)
    simulator = given
    if isinstance(given, aer.noise.NoiseModel):
        # A copy, so that errors added later do not change what a certificate was about.
        simulator = aer.AerSimulator(noise_model=copy.deepcopy(given))
    if not isinstance(simulator, aer.AerSimulator):
        raise InputError(
            "backend takes a name, a NoiseModel, an AerSimulator or a fake backend, not a"
            f" {type(given).__name__}. Run any other device or estimator through EstimatorEngine."
        )
    noise = simulator.options.noise_model
    if noise is not None and noise.noise_qubits and simulator.coupling_map is None:
        raise InputError(
            "This noise model names particular qubits, but with no coupling map the circuit could"
            " miss them and run without noise. Use all-qubit errors, or pass the device or"
            " AerSimulator.from_backend(device)."
        )
    name = "aer" if noise is None else f"aer with custom noise model {fingerprint(noise)[:8]}"
    return EstimatorEngine(SeededEstimator(simulator, seed), simulator, shots=shots, name=name)


@functools.cache
def fake_device(name: str) -> Any:
    provider = require("qiskit_ibm_runtime.fake_provider", "qiskit")
    kinds = {
        kind.backend_name: kind
        for kind in vars(provider).values()
        if getattr(kind, "backend_name", None)
    }
    if name not in kinds:
        nearest = difflib.get_close_matches(name, kinds, n=3, cutoff=0)
        raise InputError(
            f"There is no backend {name!r}. Use aer for shots alone, a simulated device such as"
            f" {', '.join(nearest)}, or a real one such as ibm_aachen."
        )
    return kinds[name]()


def _real_device(name: str, shots: int, jobs: PathLike, budget: float | None) -> EstimatorEngine:
    runtime = require("qiskit_ibm_runtime", "qiskit")
    try:
        service = runtime.QiskitRuntimeService()
        device = service.backend(name)
    except Exception as error:  # no account, no network, no such device
        raise BackendError(
            f"Cannot reach {name}: {str(error).rstrip('.')}. Save an account with"
            " QiskitRuntimeService.save_account, or simulate the device with"
            f" {name.replace('ibm_', 'fake_')}."
        ) from error
    # Runtime's default mitigation would need a job for each row, to keep the rows independent.
    estimator = runtime.EstimatorV2(mode=device, options={"resilience_level": 0})
    return EstimatorEngine(
        estimator,
        device,
        shots=shots,
        name=name,
        jobs=jobs,
        retrieve=lambda job_id: service.job(job_id),
        budget=budget,
        billed=True,
    )
