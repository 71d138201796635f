"""From a tape's operations to stretches of gates, with any matrices between them.

Each distinct operation, a whole template too, is translated once with symbols in place of its
numbers. Later calls only look it up, and collect its arrays.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.exceptions import DeviceError
from pennylane.operation import Operator, StatePrepBase

from qertify.circuits import Channel, Weight
from qertify.interop.pennylane_gates import PennyLaneTranslator
from qertify.interop.pennylane_tracing import traced
from qertify.interop.unitaries import Unitary, bit_flips
from qertify.plugins.pennylane.keys import Varying, is_kind, key_of, rebuilt, says_all, single_ranks

_MOST_REMEMBERED = 50_000
_MOST_MATRIX_WIRES = 8
MATRICES = (
    qml.QubitUnitary,
    qml.DiagonalQubitUnitary,
    qml.ControlledQubitUnitary,
    qml.BlockEncode,
    qml.Projector,
)
_WITHOUT_GATES = (qml.ops.MidMeasure, qml.ops.Conditional, qml.operation.Channel)
_ARITHMETIC = (qml.ops.Exp, qml.ops.SProd, qml.ops.Sum, qml.ops.LinearCombination)


class Argument(NamedTuple):
    """One of an operation's arrays."""

    shape: tuple[int, ...]
    """Without any batch axis."""
    batch: int | None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, eq=False)
class Translation:
    """An operation as gates on the positions of its wires.

    The weights "0", "1" and so on stand for the entries of its arguments, one after the other.
    """

    wires: tuple[Any, ...]
    arguments: tuple[Argument, ...]
    unitary: Unitary
    channels: tuple[Channel, ...] = ()


@dataclass
class Stretch:
    """Operations that all have gates, and then perhaps one that has only a matrix, or noise."""

    translations: list[Translation] = field(default_factory=list)
    arrays: list[Any] = field(default_factory=list)
    matrix: Operator | None = None


_remembered: dict[Any, Translation | None] = {}


def stretches_of(operations: Iterable[Operator]) -> list[Stretch]:
    """The last stretch, and only that, has no matrix."""
    stretches = [Stretch()]
    _add(operations, stretches)
    return stretches


def _add(operations: Iterable[Operator], stretches: list[Stretch]) -> None:
    for operation in operations:
        arrays: list[Any] = []
        try:
            key = None if is_kind(type(operation), _WITHOUT_GATES) else key_of(operation, arrays)
            translation = None if key is None else _remembered[key]
        except KeyError:
            if len(_remembered) >= _MOST_REMEMBERED:
                _remembered.clear()
            translation = _remembered[key] = _translated(operation, key, arrays)
        except (Varying, TypeError):  # or metadata that cannot be hashed
            translation = None
        if translation is not None:
            stretches[-1].translations.append(translation)
            stretches[-1].arrays += arrays
        elif _runs_as_matrix(operation):
            stretches[-1].matrix = operation
            stretches.append(Stretch())
        elif isinstance(operation, qml.ops.Conditional):
            parts = operation.base.decomposition()
            _add([qml.ops.Conditional(operation.meas_val, part) for part in parts], stretches)
        else:
            _add(operation.decomposition(), stretches)


def innermost(operator: Operator) -> Iterator[Operator]:
    """The operators that a sum, a product, an adjoint or the like is made of."""
    if isinstance(operator, qml.ops.CompositeOp):
        for operand in operator.operands:
            yield from innermost(operand)
    elif isinstance(operator, qml.ops.SymbolicOp):
        yield from innermost(operator.base)
    else:
        yield operator


def refuse_qutrits(operator: Operator) -> None:
    for part in innermost(operator):
        if type(part).__module__.startswith("pennylane.ops.qutrit"):
            raise DeviceError(
                f"Operator {part.name} is not supported with qertify, whose wires are qubits."
            )


def _runs_as_matrix(operation: Operator) -> bool:
    refuse_qutrits(operation)
    if is_kind(type(operation), (qml.ops.MidMeasure, qml.operation.Channel)):
        return True
    if isinstance(operation, qml.ops.Conditional):
        return _runs_as_matrix(operation.base)
    has_matrix = operation.has_matrix or operation.has_sparse_matrix
    if not has_matrix and not operation.has_decomposition:
        raise DeviceError(
            f"Operator {operation.name} is not supported with qertify: it has neither a"
            " decomposition nor a matrix."
        )
    if _has_fractional_power(operation) and _is_trained(operation):
        return not operation.has_decomposition
    is_quick = isinstance(operation, MATRICES) or len(operation.wires) <= _MOST_MATRIX_WIRES
    return bool(has_matrix and (is_quick or not operation.has_decomposition))


def _translated(operation: Operator, key: Any, arrays: list[Any]) -> Translation | None:
    """``None`` if the gates depend on the operation's numbers, or on more than its key."""
    wires = tuple(operation.wires)
    if any(map(qml.math.is_abstract, wires)):
        raise qml.exceptions.WireError(f"qertify cannot run {operation.name} on abstract wires.")
    if type(operation) in (qml.BasisState, qml.BasisEmbedding):
        places = range(len(wires))
        flips = bit_flips([Weight(str(place)) for place in places], places)
        return Translation(wires, (argument_of(qml.math.shape(arrays[0]), 1),), flips)
    if isinstance(operation, (*MATRICES, StatePrepBase)) or not says_all(key):
        return None
    if _may_not_be_unitary(key) or _has_fractional_power(operation):
        return None
    try:
        ranks = zip(arrays, single_ranks(operation), strict=True)
        arguments = tuple(argument_of(qml.math.shape(array), rank) for array, rank in ranks)
        if _hides_a_batch(operation, arguments):
            return None
        symbolic = rebuilt(operation, iter(_symbols(arguments))) if arrays else operation
        unitary = PennyLaneTranslator({wire: k for k, wire in enumerate(wires)}).unitary(symbolic)
    except Exception:  # each decomposition has its own way to fail on symbols
        return None
    return Translation(wires, arguments, unitary)


def _hides_a_batch(operation: Operator, arguments: tuple[Argument, ...]) -> bool:
    """Some templates take a batch without saying so. A batch of one would pass for a number."""
    if any(one.batch for one in arguments) or not any(one.shape[:1] == (1,) for one in arguments):
        return False
    return operation.has_decomposition and any(one.batch_size for one in operation.decomposition())


def _has_fractional_power(operator: Operator) -> bool:
    """default.qubit takes the matrix's principal power, but scales an angle that is trained."""
    if isinstance(operator, qml.ops.Pow) and not isinstance(operator.z, int):
        return True
    if isinstance(operator, qml.ops.CompositeOp):
        return any(map(_has_fractional_power, operator.operands))
    return isinstance(operator, qml.ops.SymbolicOp) and _has_fractional_power(operator.base)


def _is_trained(operation: Operator) -> bool:
    return any(qml.math.is_abstract(one) or qml.math.requires_grad(one) for one in operation.data)


def _may_not_be_unitary(key: Any) -> bool:
    if not isinstance(key, tuple):
        return isinstance(key, type) and key in _ARITHMETIC
    return any(map(_may_not_be_unitary, key))


def argument_of(shape: tuple[int, ...], rank: int | None) -> Argument:
    if rank is not None and len(shape) == rank + 1:
        return Argument(tuple(shape[1:]), shape[0])
    return Argument(tuple(shape), None)


def _symbols(arguments: tuple[Argument, ...]) -> list[Any]:
    sizes = [argument.size for argument in arguments]
    entries = traced({str(k): Weight(str(k)) for k in range(sum(sizes))})
    parts = np.split(np.array(list(entries.values()), object), np.cumsum(sizes)[:-1])
    return [part.reshape(one.shape)[()] for part, one in zip(parts, arguments, strict=True)]
