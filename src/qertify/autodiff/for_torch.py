"""Circuits as Torch functions, under ``backward``, ``torch.autograd`` and ``torch.func``."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from qertify.autodiff.frameworks import NOT_REAL, Array, Framework
from qertify.autodiff.function import CircuitFunction
from qertify.autodiff.shifted import shifted_jvp, shifted_vjp
from qertify.base.arrays import FloatArray, as_floats
from qertify.errors import InputError

_in_torch_func = torch._C._are_functorch_transforms_active


class Torch(Framework):
    xp = torch

    def real_arrays(self, values: Sequence[Any]) -> list[Array]:
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        dtype = functools.reduce(torch.promote_types, {tensor.dtype for tensor in tensors})
        if dtype.is_complex:
            raise InputError(NOT_REAL)
        if not dtype.is_floating_point:
            dtype = torch.get_default_dtype()
        return [_converted(value, dtype, tensors[0].device) for value in values]

    def widest(self, value: Any) -> Array:
        if isinstance(value, torch.Tensor) and value.is_complex():
            raise InputError(NOT_REAL)
        return _converted(value, torch.float64, getattr(value, "device", "cpu"))

    def vector(self, numbers: Sequence[Array]) -> Array:
        return torch.stack(numbers)

    def columns(self, table: Array) -> Sequence[Array]:
        return table.unbind(-1)  # type: ignore[no-any-return]

    def constant(self, value: Any, like: Array) -> Array:
        return torch.tensor(value, dtype=like.dtype, device=like.device)

    def apply(self, function: CircuitFunction, weights: Array, inputs: Array) -> Array:
        if _in_torch_func():
            return _TransformedValues.apply(function, weights, inputs)
        return _Values.apply(_suited(function, inputs, [weights]), weights, inputs)

    def as_complex(self, pairs: Array) -> Array:
        return torch.complex(pairs[..., ::2], pairs[..., 1::2])


FRAMEWORK = Torch()


def _converted(value: Any, dtype: Any, device: Any) -> Array:
    if isinstance(value, torch.Tensor):
        return value if value.dtype == dtype and value.device == device else value.to(device, dtype)
    return torch.tensor(as_floats(value, "An argument"), dtype=dtype, device=device)


def _suited(function: CircuitFunction, inputs: Array, weights: Sequence[Array]) -> CircuitFunction:
    if function.width > 1 or inputs.requires_grad or not torch.is_grad_enabled():
        return function
    return function.before_gradient if any(part.requires_grad for part in weights) else function


def _numpy(tensor: Array) -> FloatArray:
    readable = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return np.ascontiguousarray(readable.numpy(force=True), np.float64)


def _tensor(array: FloatArray, like: Array) -> Array:
    if like.is_cpu and like.dtype == torch.float32:  # NumPy converts small arrays sooner
        return torch.from_numpy(array.astype(np.float32))
    return torch.from_numpy(array).to(like.device, like.dtype)


def _values(function: CircuitFunction, weights: Array, inputs: Array) -> Array:
    return _tensor(function.values(_numpy(weights), _numpy(inputs)), weights)


def _gradients(function: CircuitFunction, by_inputs: bool, *tensors: Array) -> tuple[Array, ...]:
    weights, inputs, cotangent = map(_numpy, tensors)
    gradients = function.vjp(weights, inputs, cotangent, by_inputs)
    return tuple([_tensor(gradient, tensors[0]) for gradient in gradients])


def _remember(context: Any, function: CircuitFunction, *tensors: Array) -> None:
    context.function = function
    context.save_for_backward(*tensors)
    context.save_for_forward(*tensors)


class _Values(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, function: CircuitFunction, weights: Array, inputs: Array) -> Array:
        _remember(context, function, weights, inputs)
        return _values(function, weights, inputs)

    @staticmethod
    def backward(context: Any, cotangent: Array) -> tuple[Array, ...]:
        by_inputs = context.needs_input_grad[2]
        is_traced = torch.is_grad_enabled() or _in_torch_func()
        find = _Gradients.apply if is_traced else _gradients
        gradients = find(context.function, by_inputs, *context.saved_tensors, cotangent)
        return None, gradients[0], gradients[1] if by_inputs else None

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Array) -> Array:
        return shifted_jvp(FRAMEWORK, context.function, *context.saved_tensors, *tangents)


class _TransformedValues(_Values):
    """The form that ``torch.func`` asks for. A call of it costs three times as much."""

    forward = staticmethod(_values)  # type: ignore[assignment]

    @staticmethod
    def setup_context(context: Any, given: tuple[Any, ...], _: Array) -> None:
        _remember(context, *given)

    @staticmethod
    def vmap(_: Any, axes: Any, function: CircuitFunction, *tensors: Array) -> tuple[Array, int]:
        return FRAMEWORK.apply_mapped(function, tensors, axes[1:]), 0


class _Gradients(torch.autograd.Function):  # type: ignore[misc]
    forward = staticmethod(_gradients)

    @staticmethod
    def setup_context(context: Any, given: tuple[Any, ...], _: Any) -> None:
        function, by_inputs, *tensors = given
        _remember(context, function, *tensors)
        context.shifted = functools.partial(shifted_vjp, FRAMEWORK, function, by_inputs)

    @staticmethod
    def backward(context: Any, *cotangents: Array) -> tuple[Array, ...]:
        pull_back = torch.func.vjp(context.shifted, *context.saved_tensors)[1]
        return None, None, *pull_back(cotangents)

    @staticmethod
    def jvp(context: Any, _function: None, _by_inputs: None, *tangents: Array) -> Any:
        at = tuple(tensor.contiguous() for tensor in context.saved_tensors)
        return torch.func.jvp(context.shifted, at, tangents)[1]

    @staticmethod
    def vmap(_: Any, axes: Any, function: CircuitFunction, by_inputs: bool, *tensors: Array) -> Any:
        gradients = functools.partial(_Gradients.apply, function, by_inputs)
        return tuple(FRAMEWORK.map_as_draws(gradients, tensors, axes[2:])), 0


def layer_values(
    function: CircuitFunction, shape: Sequence[int], inputs: Array, weights: Sequence[Array]
) -> Array:
    """The values in ``shape``, for rows along the last axis and weights in several tensors.

    It is one node of Torch's graph. A node for each reshape would cost more than a small circuit.
    """
    if _in_torch_func() or forward_ad._current_level >= 0:
        return FRAMEWORK.apply(function, *_as_draw(inputs, weights)).reshape(shape)
    return _LayerValues.apply((_suited(function, inputs, weights), shape), inputs, *weights)


def _as_draw(inputs: Array, weights: Sequence[Array]) -> tuple[Array, Array]:
    flat = torch.cat([inputs.new_empty(0), *(part.to(inputs).reshape(-1) for part in weights)])
    return flat[None], inputs.reshape(1, math.prod(inputs.shape[:-1]), inputs.shape[-1])


class _LayerValues(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, call: tuple[Any, Any], inputs: Array, *weights: Array) -> Array:
        function, shape = call
        parts = [_numpy(part).reshape(1, -1) for part in weights]
        flat = parts[0] if len(parts) == 1 else np.concatenate([np.empty((1, 0)), *parts], 1)
        rows = _numpy(inputs).reshape(1, math.prod(inputs.shape[:-1]), inputs.shape[-1])
        context.save_for_backward(inputs, *weights)
        context.given = function, flat, rows
        return _tensor(function.values(flat, rows).reshape(shape), inputs)

    @staticmethod
    def backward(context: Any, cotangent: Array) -> tuple[Array, ...]:
        function, flat, rows = context.given
        inputs, *weights = context.saved_tensors  # which refuses any that were changed in place
        by_inputs = context.needs_input_grad[1]
        table = (*rows.shape[:2], function.width)
        if torch.is_grad_enabled() or _in_torch_func():
            draw = _as_draw(inputs, weights)
            gradients = _Gradients.apply(function, by_inputs, *draw, cotangent.reshape(table))
            convert = torch.Tensor.to
        else:
            gradients = function.vjp(flat, rows, _numpy(cotangent).reshape(table), by_inputs)
            convert = _tensor
        found = [None, convert(gradients[1].reshape(inputs.shape), inputs) if by_inputs else None]
        first = 0
        for part in weights:
            last = first + part.numel()
            found.append(convert(gradients[0][0, first:last].reshape(part.shape), part))
            first = last
        return tuple(found)
