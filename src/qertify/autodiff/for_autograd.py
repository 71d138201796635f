"""Circuits as primitives of autograd, which is what ``pennylane.numpy`` differentiates with."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import make_jvp, make_vjp
from autograd.builtins import tuple as boxed_tuple
from autograd.extend import defjvp_argnums, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from qertify.autodiff.frameworks import NOT_REAL, Array, Framework
from qertify.autodiff.function import CircuitFunction
from qertify.autodiff.shifted import shifted_jvp, shifted_vjp
from qertify.base.arrays import as_floats
from qertify.errors import InputError


class Autograd(Framework):
    xp = anp

    def real_arrays(self, values: Sequence[Any]) -> list[Array]:
        traced = [value for value in values if isbox(value)]
        dtype = np.result_type(*(np.asarray(getval(value)) for value in traced))
        if dtype.kind == "c":
            raise InputError(NOT_REAL)
        return [_converted(value, dtype) for value in values]

    def widest(self, value: Any) -> Array:
        return self.real_arrays([value])[0] if isbox(value) else super().widest(value)

    def as_complex(self, pairs: Array) -> Array:
        return pairs[..., ::2] + 1j * pairs[..., 1::2]

    def unpacked(self, tree: Any) -> Any:
        if isinstance(getval(tree), dict):
            return {key: self.unpacked(tree[key]) for key in tree}
        if isinstance(getval(tree), list | tuple):
            return [self.unpacked(branch) for branch in tree]
        return tree

    def apply(self, function: CircuitFunction, weights: Array, inputs: Array) -> Array:
        is_trained = isbox(weights) and not isbox(inputs)
        return _values(function.before_gradient if is_trained else function, weights, inputs)

    def broadcast(self, array: Array, shape: Sequence[int]) -> Array:
        return array if array.shape == tuple(shape) else array + np.zeros(shape, array.dtype)


FRAMEWORK = Autograd()


def _converted(value: Any, dtype: Any) -> Array:
    if isbox(value):
        return anp.reshape(value, ()) if isinstance(getval(value), float) else value
    return as_floats(value, "An argument").astype(dtype, copy=False)


@primitive  # type: ignore[untyped-decorator]
def _values(function: CircuitFunction, weights: Array, inputs: Array) -> Array:
    values = function.values(as_floats(weights, "weights"), as_floats(inputs, "inputs"))
    return values.astype(np.result_type(weights.dtype, np.float32), copy=False)


@primitive  # type: ignore[untyped-decorator]
def _gradients(function: CircuitFunction, by_inputs: bool, *arrays: Array) -> tuple[Array, ...]:
    weights, inputs, cotangent = (as_floats(array, "An argument") for array in arrays)
    return function.vjp(weights, inputs, cotangent, by_inputs)


def _values_vjp(wanted: Sequence[int], _: Array, given: Any, __: Any) -> Callable[[Array], Any]:
    function, weights, inputs = given

    def pull_back(cotangent: Array) -> list[Array]:
        gradients = _gradients(function, 2 in wanted, weights, inputs, cotangent)
        return [gradients[position - 1] for position in wanted]

    return pull_back


def _values_jvp(wanted: Sequence[int], tangents: Any, _: Array, given: Any, __: Any) -> Array:
    changes = {1: np.zeros(given[1].shape)} | dict(zip(wanted, tangents, strict=True))
    return shifted_jvp(FRAMEWORK, *given, *changes.values())


def _shifted_gradients(given: Any, wanted: Sequence[int], varied: Any) -> Any:
    arguments = list(given)
    for place, position in enumerate(wanted):
        arguments[position] = varied[place]
    return boxed_tuple(shifted_vjp(FRAMEWORK, *arguments))


def _gradients_vjp(wanted: Sequence[int], _: Any, given: Any, __: Any) -> Any:
    varied = boxed_tuple([given[position] for position in wanted])
    return make_vjp(functools.partial(_shifted_gradients, given, wanted))(varied)[0]


def _gradients_jvp(wanted: Sequence[int], tangents: Any, _: Any, given: Any, __: Any) -> Any:
    varied = boxed_tuple([given[position] for position in wanted])
    push_forward = make_jvp(functools.partial(_shifted_gradients, given, wanted))(varied)
    return push_forward(boxed_tuple(tangents))[1]


defvjp_argnums(_values, _values_vjp)
defjvp_argnums(_values, _values_jvp)
defvjp_argnums(_gradients, _gradients_vjp)
defjvp_argnums(_gradients, _gradients_jvp)
