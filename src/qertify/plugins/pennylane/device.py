"""``QertifyDevice``: what ``qml.device("qertify")`` makes."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import Device, ExecutionConfig
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.devices.preprocess import device_resolve_dynamic_wires, validate_device_wires
from pennylane.exceptions import DeviceError
from pennylane.measurements import (
    ClassicalShadowMP,
    SampleMeasurement,
    ShadowExpvalMP,
    StateMeasurement,
)

from qertify.base.checks import check_number
from qertify.errors import QertifyError
from qertify.plugins.pennylane.from_state import check_observable, not_accepted
from qertify.plugins.pennylane.keys import is_kind
from qertify.plugins.pennylane.mixed import mixed_results
from qertify.plugins.pennylane.simulation import Simulation

_OWN_METHODS = ("best", "backprop", "adjoint", "device")
_SHADOWS = (ClassicalShadowMP, ShadowExpvalMP)
_MOST_DEFERRED_WIRES = 20
_REWRITTEN = {qml.ops.MidMeasure, qml.ops.Conditional, qml.allocation.Allocate}


@simulator_tracking
@single_tape_support
class QertifyDevice(Device):  # type: ignore[misc]
    """An exact simulator for PennyLane, with noise channels or without.

    Args:
        wires: Their number or their labels. Leave it out to take those of each circuit.
        shots: The default for its QNodes. ``None`` gives exact results.
        seed: For the shots: whatever ``numpy.random.default_rng`` takes, or a JAX key. The default
            is drawn from NumPy's global generator.
        readout_prob: The chance that a measured bit is misread. It leaves states and entropies
            alone, and an observable is misread as the Pauli words that it is a sum of.
        max_workers: Accepted as default.qubit accepts it, and without effect.
        batch_obs: Accepted as Lightning accepts it, and without effect.

    Example:
        >>> import pennylane as qml
        >>> @qml.qnode(qml.device("qertify", wires=1))
        ... def circuit(angle):
        ...     qml.RY(angle, 0)
        ...     return qml.expval(qml.X(0))
        >>> float(qml.grad(circuit, argnums=0)(0.0))
        1.0
    """

    def __init__(
        self,
        wires: Any = None,
        shots: Any = None,
        seed: Any = "global",
        readout_prob: float | None = None,
        *,
        max_workers: int | None = None,
        batch_obs: bool = False,
    ) -> None:
        super().__init__(wires=wires, shots=shots)
        if readout_prob is not None:
            check_number("readout_prob", readout_prob, 0, 1)
        self.readout_err = readout_prob  # under default.mixed's name for it
        self._key = None
        if isinstance(seed, str) and seed == "global":
            seed = np.random.randint(0, 10_000_000)  # noqa: NPY002  (np.random.seed must rule it)
        elif qml.math.get_interface(seed) == "jax":
            self._key = seed = _key_numbers(seed)
        self._rng = np.random.default_rng(seed)

    @property
    def name(self) -> str:
        return "qertify"

    def supports_derivatives(self, execution_config: Any = None, circuit: Any = None) -> bool:
        """Exact circuits are differentiated by the kernel. Shots need PennyLane's shift rules."""
        if execution_config is None:
            return True
        if circuit is not None and circuit.shots:
            return False
        method = execution_config.gradient_method
        # Without shots a shift rule gives the same numbers. Only a tracker could tell them apart.
        return method in _OWN_METHODS or (method == "parameter-shift" and not self.tracker.active)

    supports_vjp = supports_jvp = supports_derivatives

    def setup_execution_config(self, config: Any = None, circuit: Any = None) -> Any:
        config = config or ExecutionConfig()
        if config.mcm_config.mcm_method == "single-branch-statistics":
            raise DeviceError("mcm_method single-branch-statistics is not supported on qertify.")
        if config.gradient_method == "backprop" and config.use_device_gradient:
            return config
        if not self.supports_derivatives(config, circuit):
            return config
        # To PennyLane, "backprop" means that the device takes and returns the framework's arrays.
        return replace(
            config,
            gradient_method="backprop",
            use_device_gradient=True,
            use_device_jacobian_product=False,
            grad_on_execution=False,
        )

    def preprocess_transforms(self, execution_config: Any = None) -> Any:
        """Only a check: templates arrive whole, and ``execute`` rewrites a tape that needs it."""
        return qml.CompilePipeline(_CHECK)

    def execute(self, circuits: Any, execution_config: Any = None) -> tuple[Any, ...]:
        config = execution_config or ExecutionConfig()
        if self._key is not None:  # a key stands for one draw
            self._rng = np.random.default_rng(self._key)
        try:
            # All threads share one recording state, and a queue holds PennyLane's lock on it.
            with qml.queuing.AnnotatedQueue(), qml.QueuingManager.stop_recording():
                return tuple([self._results(tape, config) for tape in circuits])
        except QertifyError as error:
            raise DeviceError(f"qertify cannot run this circuit. {error}") from error

    def _results(self, tape: Any, config: Any) -> Any:
        allowed = self.wires or None
        kinds = set(map(type, tape.operations))
        needs_rewriting = not _REWRITTEN.isdisjoint(kinds)
        is_noisy = self.readout_err or any(is_kind(kind, qml.operation.Channel) for kind in kinds)
        if needs_rewriting or not all(one.wires for one in tape.measurements):
            (tape,), _ = device_resolve_dynamic_wires(tape, wires=allowed, allow_resets=False)
            (tape,), _ = validate_device_wires(tape, allowed, name=self.name)
        fill_shots = config.mcm_config.postselect_mode == "fill-shots"
        if needs_rewriting:
            # Measurements become controls, which gives every mcm_method's distribution.
            (deferred,), _ = qml.defer_measurements(tape, allow_postselect=True)
            if not (fill_shots or is_noisy) and _is_quicker_by_shots(tape, deferred):
                return self._shot_by_shot(tape)
            tape, allowed = deferred, None  # it may borrow wires that the device lacks
        is_traced = config.gradient_method == "backprop" and config.interface.value != "numpy"
        like = config.interface.get_like() if is_traced else None
        if not (tape.shots or is_noisy):
            return Simulation(tape, allowed).exact_results(like)
        if any(isinstance(one, _SHADOWS) for one in tape.measurements) and tape.batch_size:
            tapes, join = qml.transforms.broadcast_expand(tape)
            return join([self._results(one, config) for one in tapes])
        if is_noisy:
            return mixed_results(tape, allowed, float(self.readout_err or 0), like, self._rng)
        return Simulation(tape, allowed).sampled_results(self._rng, fill_shots)

    def _shot_by_shot(self, tape: Any) -> Any:
        if tape.batch_size is not None:
            tapes, join = qml.transforms.broadcast_expand(tape)
            return join([self._shot_by_shot(one) for one in tapes])
        for measurement in tape.measurements:
            check_observable(measurement, has_shots=True)
        (single,), join = qml.dynamic_one_shot(tape.map_to_standard_wires())
        simulation = Simulation(single, None)
        shots = [simulation.one_shot(self._rng) for _ in range(tape.shots.total_shots)]
        return join([tuple(shots)])


def _refuse_unsupported(tape: Any) -> tuple[Any, Any]:
    if qml.QubitDensityMatrix in set(map(type, tape.operations)):
        raise DeviceError(
            "Operator QubitDensityMatrix is not supported with qertify. Prepare the state with"
            " gates and channels."
        )
    accepted = (SampleMeasurement, *_SHADOWS) if tape.shots else StateMeasurement
    for measurement in tape.measurements:
        if not is_kind(type(measurement), accepted):
            raise not_accepted(measurement, bool(tape.shots))
    return (tape,), operator.itemgetter(0)


_CHECK = qml.transforms.core.BoundTransform(qml.transform(_refuse_unsupported))


def _is_quicker_by_shots(tape: Any, deferred: Any) -> bool:
    """Each wire that deferring borrows doubles the state."""
    width = len(deferred.wires)
    if not tape.shots or width <= _MOST_DEFERRED_WIRES:
        return False
    return bool(2 ** (width - len(tape.wires)) > tape.shots.total_shots)


def _key_numbers(key: Any) -> list[int]:
    import jax

    if qml.math.is_abstract(key):
        raise DeviceError("qertify cannot be seeded by a traced key. Make the device outside jit.")
    return np.asarray(jax.random.key_data(key)).ravel().tolist()  # type: ignore[no-any-return]
