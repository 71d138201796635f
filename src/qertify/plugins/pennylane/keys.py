"""An operator taken apart into a hashable key, which says what it is, and the arrays that it holds.

PennyLane rebuilds any operator from what ``_flatten`` gives, so equal keys mean equal gates.
"""

import functools
import numbers
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from qertify.autodiff.frameworks import NUMPY, framework_of

_EVOLUTIONS = (
    qml.ops.Evolution,
    qml.TrotterProduct,
    qml.ApproxTimeEvolution,
    qml.CommutingEvolution,
)
_WITH_FIXED_PARTS = (*_EVOLUTIONS, qml.ops.Pow)
_NESTED = (Operator, list, tuple)
_FEW_TERMS = 4
_PLAIN = (numbers.Number, str, type(None), qml.wires.Wires, range, frozenset)


class Varying(Exception):
    """A Hamiltonian's numbers belong to Torch, JAX or autograd, so they cannot be part of a key."""


class Fixed:
    """Stands for an operator with its numbers, and is quick to hash. Equal ones are one object."""


class Held(NamedTuple):
    """Hashes by ``key``, and carries ``value`` into a cached function."""

    key: Any
    value: Any

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: Any) -> bool:
        return bool(self.key == other.key)


is_kind: Callable[[Any, Any], bool] = functools.cache(issubclass)
"""``issubclass`` itself is slow on PennyLane's abstract classes."""


def key_of(operator: Operator, arrays: list[Any]) -> tuple[Any, ...]:
    """The operator's key. Its arrays are appended to ``arrays``, and only their shapes count."""
    data, metadata = operator._flatten()
    key = [type(operator), metadata]
    is_plain = not is_kind(type(operator), _WITH_FIXED_PARTS)
    for item in data:
        if is_plain or not _is_fixed_part(operator, item):
            key.append(_item_key(item, arrays))
        else:
            key.append(fixed(item) if isinstance(item, Operator) else item)
    return tuple(key)


def _item_key(item: Any, arrays: list[Any]) -> Hashable:
    if not is_kind(type(item), _NESTED):
        arrays.append(item)
        return getattr(item, "shape", ())
    if isinstance(item, list | tuple):
        return list, *[_item_key(inner, arrays) for inner in item]
    return key_of(item, arrays)


def _is_fixed_part(operator: Operator, item: Any) -> bool:
    """A Hamiltonian's numbers, and a whole power, decide which gates there are."""
    if isinstance(operator, qml.ops.Pow):
        return isinstance(item, int)
    return isinstance(operator, _EVOLUTIONS) and isinstance(item, Operator)


def rebuilt(operator: Operator, arrays: Iterator[Any]) -> Operator:
    """The operator with other arrays, given in the order in which ``key_of`` lists them."""

    def refilled(item: Any) -> Any:
        if _is_fixed_part(operator, item):
            return item
        if isinstance(item, Operator):
            return rebuilt(item, arrays)
        return type(item)(map(refilled, item)) if isinstance(item, list | tuple) else next(arrays)

    data, metadata = operator._flatten()
    return type(operator)._unflatten(refilled(data), metadata)


def fresh_pauli_rep(operator: Operator) -> Any:
    """Its ``pauli_rep``, worked out afresh, since PennyLane's own outlives a change to ``data``."""
    arrays: list[Any] = []
    key_of(operator, arrays)
    has_changeable_terms = arrays and operator.pauli_rep is not None
    return (rebuilt(operator, iter(arrays)) if has_changeable_terms else operator).pauli_rep


def single_ranks(operator: Operator) -> Iterator[int | None]:
    """How many axes each of the arrays has when it is not batched, where the operator says so."""

    def of_item(item: Any) -> Iterator[int | None]:
        if _is_fixed_part(operator, item):
            return
        if isinstance(item, list | tuple):
            for inner in item:
                yield from of_item(inner)
        elif isinstance(item, Operator):
            yield from single_ranks(item)
        elif isinstance(operator, _EVOLUTIONS):
            yield 0
        else:
            rank_of = dict(zip(map(id, operator.data), operator.ndim_params, strict=False))
            yield rank_of.get(id(item))

    return of_item(operator._flatten()[0])


def says_all(key: Any) -> bool:
    """Whether the key settles the gates for good.

    It does not if they come from a user's class or function, which may read anything, or by chance.
    """
    if isinstance(key, tuple):
        is_seed = len(key) == 2 and isinstance(key[0], str) and key[0] == "seed"
        return isinstance(key[1], numbers.Integral) if is_seed else all(map(says_all, key))
    if isinstance(key, type | Operator):
        kind = key if isinstance(key, type) else type(key)
        return kind is list or kind.__module__.partition(".")[0] == "pennylane"
    return isinstance(key, (*_PLAIN, Fixed))


def fixed(operator: Operator) -> Fixed:
    """Raises ``Varying`` unless the operator is PennyLane's own and holds only plain numbers."""
    if is_kind(type(operator), qml.ops.CompositeOp) and len(operator) > _FEW_TERMS:
        # A long sum is mostly the very object that the last call had, with the very same numbers.
        data = operator.data
        # An array can change in place, so it counts by its content.
        contents = [one.tobytes() if isinstance(one, np.ndarray) else id(one) for one in data]
        return _fixed_object(Held((id(operator), *contents), (operator, data)))
    return _fixed_value(operator)


@functools.lru_cache(maxsize=256)
def _fixed_object(held: Held) -> Fixed:
    return _fixed_value(held.value[0])


def _fixed_value(operator: Operator) -> Fixed:
    arrays: list[Any] = []
    key = key_of(operator, arrays)
    if arrays and framework_of(*arrays) is not NUMPY:
        raise Varying
    try:
        values = tuple([np.asarray(array, complex).tobytes() for array in arrays])
        found = _interned(key, values)
    except (TypeError, ValueError):  # a sparse matrix, or metadata that cannot be hashed
        raise Varying from None
    if found is None:
        raise Varying
    return found


@functools.lru_cache(maxsize=4096)
def _interned(key: Any, values: tuple[bytes, ...]) -> Fixed | None:
    return Fixed() if says_all(key) else None
