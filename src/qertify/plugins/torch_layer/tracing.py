"""``Trace``: one circuit that stands for a QNode, for as long as that is known to be right."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from qertify.autodiff import CircuitFunction, function_of
from qertify.autodiff.for_torch import layer_values
from qertify.base.arrays import FloatArray
from qertify.circuits import Circuit
from qertify.engines import find_engine
from qertify.errors import InputError
from qertify.interop import from_pennylane
from qertify.interop.pennylane_source import keeps_the_answer
from qertify.plugins.pennylane.keys import key_of, says_all
from qertify.plugins.torch_layer.qnodes import on_our_device, their_layer
from qertify.plugins.torch_layer.surroundings import Surroundings, Untraceable

_EXACT_METHODS = ("best", "backprop", "adjoint", "device", "parameter-shift")
_RANGES = ((-3.0, 3.0), (-1.0, 1.0), (0.0, 1.0), (1.0, 10.0))
_TOLERANCE = 1e-6
"""The function's own constants may be float32."""

Shape = tuple[int, ...]


class Call(NamedTuple):
    """How the layer's result comes from the circuit, for one shape of inputs."""

    function: CircuitFunction
    shape: Shape
    is_stacked: bool
    """PennyLane gives a tuple of measurements a first axis, before those of the batch."""

    def result(self, inputs: Any, weights: list[Any]) -> Any:
        if not self.is_stacked:
            return layer_values(self.function, self.shape, inputs, weights)
        parts = self.shape[0]
        table = layer_values(self.function, (-1, parts, self.shape[-1]), inputs, weights)
        return table.transpose(0, 1).reshape(self.shape).contiguous()


class Trace:
    """Raises ``Untraceable`` for a QNode that no circuit can stand for."""

    def __init__(self, qnode: Any, input_name: str, starts: Mapping[str, FloatArray]) -> None:
        _check_settings(qnode)
        self._qnode = qnode
        with _reasons("cannot be read"):
            self.surroundings = Surroundings(qnode)
        self._input_name = input_name
        self._starts = starts
        self._circuits: dict[Shape, Circuit | Untraceable] = {}
        self._calls: dict[Shape, Call | Untraceable] = {}

    def call_for(self, shape: Shape) -> Call | Untraceable:
        """Each shape is checked apart, as the function may look at it or mix the rows."""
        found = self._calls.get(shape)
        if found is None:
            try:
                with _plain_torch(), _reasons("fails on random inputs"):
                    found = self._checked_call(tuple(shape))
            except Untraceable as reason:
                found = Untraceable(*reason.args)  # which holds no frames
            self._calls[shape] = found
        return found

    def _checked_call(self, shape: Shape) -> Call:
        if not shape or 0 in shape:
            raise Untraceable(f"was given inputs of shape {shape}")
        row = shape[-1:]
        reasons = []
        for example in [row, (1, *row)] if len(shape) > 1 else [row]:
            try:
                return self._compared(self._circuit(example), shape)
            except Untraceable as reason:
                reasons.append(reason)
        raise reasons[0]

    def _circuit(self, example: Shape) -> Circuit:
        if example not in self._circuits:
            inputs = {self._input_name: np.zeros(example)}
            try:
                self._circuits[example] = from_pennylane(self._qnode, self._starts, inputs)
            except InputError as error:
                self._circuits[example] = Untraceable(f"has no fixed circuit. {error}")
        found = self._circuits[example]
        if isinstance(found, Untraceable):
            raise Untraceable(*found.args)
        return found

    def _compared(self, circuit: Circuit, shape: Shape) -> Call:
        """The call whose values and gradients are the QNode's own, at a random point."""
        function = function_of(circuit, find_engine("auto"))
        inputs, *weights = tensors = self._random_point(function, shape)
        named = dict(zip(self._starts, weights, strict=True))
        layer = their_layer(self._qnode, self._input_name, named)
        theirs = layer.forward(inputs)
        if not self.surroundings.are_unchanged():
            raise Untraceable("changes what it reads")
        if self.surroundings.may_draw_gates:
            tape = layer.qnode.construct((), {self._input_name: inputs, **named})
            if not all(says_all(key_of(operation, [])) for operation in tape.operations):
                raise Untraceable("draws its gates at random")
        expected = _with_gradients(theirs, tensors)
        if theirs.numel() == inputs[..., 0].numel() * function.width:
            may_be_stacked = theirs.ndim > len(shape)
            for is_stacked in [False, True] if may_be_stacked else [False]:
                call = Call(function, tuple(theirs.shape), is_stacked)
                found = _with_gradients(call.result(inputs, weights), tensors)
                if torch.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
                    return call
        raise Untraceable(
            f"does not treat each row of inputs of shape {shape} alike, or cuts a gradient"
        )

    def _random_point(self, function: CircuitFunction, shape: Shape) -> list[Any]:
        """Inputs and then weights, at which every angle is defined."""
        rng = np.random.default_rng(0)
        shapes = [shape, *(start.shape for start in self._starts.values())]
        for low, high in _RANGES:
            arrays = [rng.uniform(low, high, one) for one in shapes]
            inputs, *weights = tensors = [torch.tensor(one, requires_grad=True) for one in arrays]
            with contextlib.suppress(InputError):
                layer_values(function, (-1,), inputs, weights)
                return tensors
        raise Untraceable("has an angle that is undefined at random inputs")


def _check_settings(qnode: Any) -> None:
    on_our_device(qnode)  # which refuses hardware and noise
    if qnode.shots:
        raise Untraceable("has shots")
    if qnode.diff_method not in _EXACT_METHODS:
        raise Untraceable(f"has diff_method={qnode.diff_method}")
    for transform in qnode.compile_pipeline:
        if not keeps_the_answer(transform):
            raise Untraceable(f"has the transform {transform}")


def _with_gradients(values: Any, tensors: list[Any]) -> Any:
    """The values, and the gradients of a random sum of them, as one vector."""
    mixture = torch.from_numpy(np.random.default_rng(1).normal(size=tuple(values.shape)))
    gradients = torch.autograd.grad((values * mixture).sum(), tensors, materialize_grads=True)
    return torch.cat([part.detach().ravel() for part in (values, *gradients)])


@contextlib.contextmanager
def _plain_torch() -> Iterator[None]:
    """The first call may come under ``no_grad``, ``inference_mode`` or ``torch.func``."""
    with temporarily_clear_interpreter_stack(), torch.inference_mode(False), torch.enable_grad():
        yield


@contextlib.contextmanager
def _reasons(failure: str) -> Iterator[None]:
    """If the user's code is at fault, the real call that follows raises its error."""
    try:
        yield
    except Untraceable:
        raise
    except Exception as error:
        raise Untraceable(f"{failure} ({type(error).__name__}: {error})") from error
