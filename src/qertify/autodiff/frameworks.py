"""``Framework``: the little that differs between array libraries, and which one a value is from."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from qertify.autodiff.function import CircuitFunction
from qertify.base.arrays import as_floats
from qertify.base.imports import load_module
from qertify.errors import InputError

Array = Any
NOT_REAL = "Weights and inputs must be real numbers, but these are complex."
_ARRAY_TYPES = {"torch": "Tensor", "jax": "Array", "autograd.tracer": "Box"}


class Framework:
    """NumPy itself. The others override what they must."""

    xp: Any = np
    """The module with the library's NumPy-like functions."""

    def real_arrays(self, values: Sequence[Any]) -> list[Array]:
        """The values as this library's arrays, all of one floating type."""
        return [as_floats(value, "An argument") for value in values]

    def widest(self, value: Any) -> Array:
        """A real array of any library's, as this one's most precise floats."""
        return as_floats(value, "An argument")

    def vector(self, numbers: Sequence[Array]) -> Array:
        """One array from single numbers."""
        return self.xp.array(numbers)

    def columns(self, table: Array) -> Sequence[Array]:
        """The array taken apart along its last axis."""
        return list(table.T)

    def unpacked(self, tree: Any) -> Any:
        """Plain lists and dicts of arrays, where the library traces a container as a whole."""
        return tree

    def constant(self, value: Any, like: Array) -> Array:
        """A NumPy array of floats as an array that can be combined with ``like``."""
        return np.asarray(value, like.dtype)

    def apply(self, function: CircuitFunction, weights: Array, inputs: Array) -> Array:
        """``function.values``, differentiable to any order."""
        return function.values(as_floats(weights, "weights"), as_floats(inputs, "inputs"))

    def broadcast(self, array: Array, shape: Sequence[int]) -> Array:
        if tuple(array.shape) == tuple(shape):
            return array
        return self.xp.broadcast_to(array, tuple(shape))

    def as_complex(self, pairs: Array) -> Array:
        """Join each real part along the last axis with the imaginary part that follows it."""
        return pairs.view(complex)

    def as_pairs(self, amplitudes: Array) -> Array:
        """The reverse of ``as_complex``, in the most precise floats."""
        xp = framework_of(amplitudes).xp
        complex_amplitudes = amplitudes + 0j
        parts = xp.stack([xp.real(complex_amplitudes), xp.imag(complex_amplitudes)], 2)
        return self.widest(parts).reshape(len(amplitudes), -1)

    def apply_mapped(
        self, function: CircuitFunction, arrays: Sequence[Array], axes: Sequence[int | None]
    ) -> Array:
        """``apply`` under a ``vmap``, as one call. The mapped axis comes first in the result."""
        if axes[0] is None:  # more rows cost less than more draws
            inputs = self.xp.moveaxis(arrays[1], axes[1], 1)
            draws, size, batch, width = inputs.shape
            values = self.apply(function, arrays[0], inputs.reshape(draws, size * batch, width))
            return self.xp.moveaxis(values.reshape(draws, size, batch, function.width), 1, 0)
        return self.map_as_draws(lambda *merged: [self.apply(function, *merged)], arrays, axes)[0]

    def map_as_draws(
        self,
        compute: Callable[..., Sequence[Array]],
        arrays: Sequence[Array],
        axes: Sequence[int | None],
    ) -> list[Array]:
        """``compute`` under a ``vmap``, as one call in which the mapped axis joins the draws."""
        pairs = list(zip(arrays, axes, strict=True))
        size = next(array.shape[axis] for array, axis in pairs if axis is not None)
        merged = []
        for array, axis in pairs:
            front = array[None] if axis is None else self.xp.moveaxis(array, axis, 0)
            _, draws, *rest = front.shape
            merged.append(self.broadcast(front, (size, draws, *rest)).reshape(size * draws, *rest))
        return [result.reshape(size, draws, *result.shape[1:]) for result in compute(*merged)]


NUMPY = Framework()


def framework_of(*values: Any) -> Framework:
    """The library whose arrays are among the values, or in lists and dicts among them."""
    found = NUMPY
    for value in values:
        own = framework_of_type(type(value))  # type: ignore[arg-type]
        if own is None:
            own = framework_of(*(value.values() if isinstance(value, Mapping) else value))
        if own is not NUMPY and own is not found:
            if found is not NUMPY:
                raise InputError(
                    f"Arrays of {type(found).__name__} and of {type(own).__name__} cannot be mixed"
                    " in one call. Convert one of them."
                )
            found = own
    return found


@functools.cache
def framework_of_type(kind: type) -> Framework | None:
    """``None`` for a container."""
    if issubclass(kind, list | tuple | Mapping):
        return None
    for module, name in _ARRAY_TYPES.items():
        if module in sys.modules and _is_array(kind, getattr(sys.modules[module], name)):
            adapter = load_module(f"qertify.autodiff.for_{module.partition('.')[0]}")
            return adapter.FRAMEWORK  # type: ignore[no-any-return]
    return NUMPY


def _is_array(kind: type, base: type) -> bool:
    """JAX's tracers pass for its arrays without being a subclass."""
    if base.__module__.startswith("jax") and issubclass(kind, sys.modules["jax"].core.Tracer):
        return True
    return issubclass(kind, base)
