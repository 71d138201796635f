"""Circuits as JAX primitives, under ``grad``, ``jvp``, ``jit``, ``vmap`` and ``scan``.

``custom_vjp`` would rule out forward mode, and with it ``jax.hessian``. So there are three: the
values; their change, which is linear in the tangents; and its transpose, the kernel's gradients.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from qertify.autodiff.frameworks import NOT_REAL, Array, Framework
from qertify.autodiff.function import CircuitFunction
from qertify.autodiff.shifted import shifted_jvp, shifted_vjp
from qertify.base.arrays import FloatArray, as_floats
from qertify.errors import InputError

_values = Primitive("qertify_values")
_change = Primitive("qertify_change")
_gradients = Primitive("qertify_gradients")
_values.multiple_results = _change.multiple_results = _gradients.multiple_results = True


class JAX(Framework):
    xp = jnp

    def real_arrays(self, values: Sequence[Any]) -> list[Array]:
        dtype = jnp.result_type(float, *(value for value in values if isinstance(value, jax.Array)))
        if jnp.issubdtype(dtype, jnp.complexfloating):
            raise InputError(NOT_REAL)
        return [
            jnp.asarray(one if isinstance(one, jax.Array) else as_floats(one, "An argument"), dtype)
            for one in values
        ]

    def widest(self, value: Any) -> Array:
        return jnp.asarray(self.real_arrays([value])[0], float)

    def as_complex(self, pairs: Array) -> Array:
        return jax.lax.complex(pairs[..., ::2], pairs[..., 1::2])

    def apply(self, function: CircuitFunction, weights: Array, inputs: Array) -> Array:
        return _values.bind(weights, inputs, function=function)[0]


FRAMEWORK = JAX()


def _run_in_numpy(primitive: Primitive, compute: Callable[..., Sequence[FloatArray]]) -> None:
    def on_host(*arrays: Array, **settings: Any) -> tuple[Array, ...]:
        results = compute(*[np.array(array, np.float64, order="C") for array in arrays], **settings)
        return tuple([np.asarray(result, arrays[0].dtype) for result in results])

    def lowered(context: Any, *operands: Any, **settings: Any) -> Any:
        # pure_callback would turn the arguments into JAX arrays, at several times the cost.
        results, _, _ = mlir.emit_python_callback(
            context,
            functools.partial(on_host, **settings),
            None,
            list(operands),
            context.avals_in,
            context.avals_out,
            has_side_effect=False,
            returns_token=False,
        )
        return results

    primitive.def_impl(lambda *arrays, **rest: jax.device_put(list(on_host(*arrays, **rest))))
    mlir.register_lowering(primitive, lowered)


def _differentiate_as(primitive: Primitive, shifted: Callable[..., Sequence[Array]]) -> None:
    def rule(primals: Any, tangents: Any, **settings: Any) -> Any:
        changes = tuple(map(ad.instantiate_zeros, tangents))
        _, found = jax.jvp(functools.partial(shifted, **settings), tuple(primals), changes)
        return primitive.bind(*primals, **settings), found

    ad.primitive_jvps[primitive] = rule


def _values_shape(weights: Any, inputs: Any, *_: Any, function: CircuitFunction) -> list[Any]:
    return [jax.core.ShapedArray((*inputs.shape[:2], function.width), weights.dtype)]


def _values_jvp(primals: Any, tangents: Any, function: CircuitFunction) -> Any:
    changes = [ad.instantiate_zeros(tangents[0])]
    if not isinstance(tangents[1], ad.Zero):
        changes.append(tangents[1])
    change = _change.bind(*primals, *changes, function=function)
    return _values.bind(*primals, function=function), change


def _values_mapped(arrays: Any, axes: Any, function: CircuitFunction) -> Any:
    return [FRAMEWORK.apply_mapped(function, arrays, axes)], [0]


_values.def_abstract_eval(_values_shape)
_run_in_numpy(_values, lambda weights, inputs, function: [function.values(weights, inputs)])
ad.primitive_jvps[_values] = _values_jvp
batching.primitive_batchers[_values] = _values_mapped


def _shifted_change(*arrays: Array, function: CircuitFunction) -> list[Array]:
    return [shifted_jvp(FRAMEWORK, function, *arrays)]


def _change_transposed(
    cotangents: Any, weights: Array, inputs: Array, *tangents: Any, function: CircuitFunction
) -> list[Array]:
    cotangent = ad.instantiate_zeros(cotangents[0])
    by_inputs = len(tangents) > 1
    gradients = _gradients.bind(weights, inputs, cotangent, function=function, by_inputs=by_inputs)
    pairs = zip(tangents, gradients, strict=True)
    return [None, None, *(found if ad.is_undefined_primal(one) else None for one, found in pairs)]


def _change_mapped(arrays: Any, axes: Any, function: CircuitFunction) -> Any:
    if axes[0] is None and axes[1] is None:  # as in jacfwd, where one Jacobian serves all tangents
        shifted = functools.partial(_shifted_change, function=function)
        return jax.vmap(shifted, tuple(axes))(*arrays), [0]
    return _mapped_as_draws(_change, arrays, axes, function=function)


def _mapped_as_draws(primitive: Primitive, arrays: Any, axes: Any, **settings: Any) -> Any:
    results = FRAMEWORK.map_as_draws(functools.partial(primitive.bind, **settings), arrays, axes)
    return results, [0] * len(results)


_change.def_abstract_eval(_values_shape)
_change.def_impl(_shifted_change)
mlir.register_lowering(_change, mlir.lower_fun(_shifted_change))
_differentiate_as(_change, _shifted_change)
ad.primitive_transposes[_change] = _change_transposed
batching.primitive_batchers[_change] = _change_mapped


def _gradients_shape(weights: Any, inputs: Any, _: Any, function: Any, by_inputs: bool) -> Any:
    shapes = [weights.shape, inputs.shape] if by_inputs else [weights.shape]
    return [jax.core.ShapedArray(shape, weights.dtype) for shape in shapes]


def _shifted_gradients(*arrays: Array, function: CircuitFunction, by_inputs: bool) -> list[Array]:
    return list(shifted_vjp(FRAMEWORK, function, by_inputs, *arrays))


_gradients.def_abstract_eval(_gradients_shape)
_run_in_numpy(_gradients, lambda *arrays, function, by_inputs: function.vjp(*arrays, by_inputs))
_differentiate_as(_gradients, _shifted_gradients)
batching.primitive_batchers[_gradients] = functools.partial(_mapped_as_draws, _gradients)
