"""``QNodeRunner``: the choice, at each call, between a QNode's trace and the QNode itself."""

from collections.abc import Mapping
from typing import Any

from qertify.base.arrays import FloatArray
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.plugins.torch_layer.qnodes import their_layer
from qertify.plugins.torch_layer.surroundings import Untraceable
from qertify.plugins.torch_layer.tracing import Call, Shape, Trace

_MOST_TRACES = 8
"""A trace costs as much as a hundred calls, so a QNode that keeps changing is given up on."""
_MANY_INPUTS = 2000
_TRACKED = Untraceable("has a tracker on its device")


class QNodeRunner:
    """Runs a layer's QNode on given weights. A copy starts with no trace."""

    def __init__(
        self, input_name: str, starts: Mapping[str, FloatArray], shape: Shape | None = None
    ) -> None:
        self.input_name = input_name
        self._starts = starts
        self._shape = shape
        """That of the latest inputs."""
        self._qnode: Any = None
        self._trace: Trace | Untraceable | None = None
        self._traces = 0
        self._large: set[Shape] = set()
        self._latest: Call | Untraceable | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return QNodeRunner, (self.input_name, self._starts, self._shape)

    def result(self, qnode: Any, inputs: Any, weights: list[Any]) -> Any:
        self._shape = inputs.shape
        if not self._is_large_and_new(inputs):
            is_tracked = qnode.device.tracker.active
            call = self._latest = _TRACKED if is_tracked else self._call_for(qnode, inputs.shape)
            if isinstance(call, Call):
                return call.result(inputs, weights)
        named = dict(zip(self._starts, weights, strict=True))
        return their_layer(qnode, self.input_name, named).forward(inputs)

    def _is_large_and_new(self, inputs: Any) -> bool:
        """Checking a shape costs several calls, and a whole test set may come only once."""
        if self._latest is None or inputs.numel() < _MANY_INPUTS or inputs.shape in self._large:
            return False
        self._large.add(inputs.shape)
        return True

    def circuit(self, qnode: Any) -> Circuit:
        if self._shape is None:
            raise InputError("The layer has no circuit yet. Call it on some inputs first.")
        call = self._call_for(qnode, self._shape)
        if isinstance(call, Untraceable):
            raise InputError(f"The layer has no one circuit, as its QNode {call}")
        return call.function.circuit

    def __str__(self) -> str:
        if self._latest is None:
            return "not yet called"
        if isinstance(self._latest, Call):
            return "traced once"
        return f"call by call on the qertify device, as the QNode {self._latest}"

    def _call_for(self, qnode: Any, shape: Shape) -> Call | Untraceable:
        trace = self._trace
        is_stale = isinstance(trace, Trace) and not trace.surroundings.are_unchanged()
        if trace is None or is_stale or qnode is not self._qnode:
            trace = self._trace = self._new_trace(qnode)
            self._qnode = qnode
        if isinstance(trace, Untraceable):
            return trace
        return trace.call_for(shape)

    def _new_trace(self, qnode: Any) -> Trace | Untraceable:
        self._traces += 1
        if self._traces > _MOST_TRACES:
            return Untraceable("reads values that keep changing")
        try:
            return Trace(qnode, self.input_name, self._starts)
        except Untraceable as reason:
            return Untraceable(*reason.args)
