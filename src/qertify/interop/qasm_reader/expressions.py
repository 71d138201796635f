"""Evaluating OpenQASM 3's expressions."""

import math
from collections import ChainMap
from collections.abc import Callable
from typing import Any

import numpy as np
from openqasm3 import ast

from qertify.circuits import Angle
from qertify.circuits.angles import UNARY_FUNCTIONS, call
from qertify.circuits.circuit import MAX_QUBITS
from qertify.errors import InputError, TooLargeError
from qertify.interop.qasm_reader import values
from qertify.interop.qasm_reader.values import Bits, Type, number, real, whole
from qertify.interop.qasm_reader.variables import Index, Qubits, indexed, joined, read, size_of
from qertify.interop.qiskit_steps import Condition
from qertify.interop.refusals import (
    OperationCount,
    UnsupportedError,
    check_condition_size,
    unsupported,
)

TERM_COST = 0.1
"""A term of an expression, or an entry of a register, counts as this much of an operation."""
POW = "_pow"
"""The name under which the function ``pow`` gets past the parser."""
_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau}
_CONSTANTS |= {"euler": math.e, "ℇ": math.e}
# As Qiskit and version 2 write them.
_SHORT_NAMES = {
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "abs": "absolute",
    "ln": "log",
}
_TYPE_NAMES = ("bool", "bit", "int", "uint", "float", "angle")


class _UnknownOutcomeError(UnsupportedError):
    clbit: int


def not_real() -> UnsupportedError:
    return unsupported("a duration or a complex number here", "use real numbers")


class Evaluator:
    """Computes expressions in the current scope.

    Args:
        call_subroutine: Runs a ``FunctionCall`` of a name that is not built in.
        divides_exactly: Whether 1/2 is 0.5, as in version 2.
    """

    def __init__(self, call_subroutine: Callable[[Any], Any], divides_exactly: bool) -> None:
        self.scope: ChainMap[str, Any] = ChainMap({}, _CONSTANTS)
        self.operations = OperationCount()
        self.physical_qubits = 0
        self.has_rounded = False
        """Whether a division of whole numbers has dropped a remainder."""
        self._call_subroutine = call_subroutine
        self._divides_exactly = divides_exactly
        self._outcomes: dict[int, int] = {}

    def value(self, node: Any) -> Any:
        """What an expression is worth. Measured bits in it stay as they are."""
        place = self.place(node)
        if not isinstance(place, Qubits):
            self.operations.add(TERM_COST * (size_of(place) - 1))
        return read(place)

    def known(self, node: Any) -> Any:
        """What an expression is worth, which must not hang on a measurement."""
        return self.settled(self.value(node))

    def settled(self, value: Any) -> Any:
        if not isinstance(value, Bits):
            return value
        return Bits(tuple(map(self._bit, value.bits)))

    def place(self, node: Any) -> Any:
        """The variable, register, array or qubits that an expression names, or else its value."""
        self.operations.add(TERM_COST)
        match node:
            case ast.Identifier():
                return self._named(node.name)
            case ast.IntegerLiteral() | ast.FloatLiteral() | ast.BooleanLiteral():
                return node.value
            case ast.IndexedIdentifier():
                return self._indexed(self._named(node.name.name), node.indices)
            case ast.IndexExpression():
                return self._indexed(self.place(node.collection), [node.index])
            case ast.Concatenation():
                whole_place = joined(self.place(node.lhs), self.place(node.rhs))
                self.operations.add(TERM_COST * size_of(whole_place))
                return whole_place
        return self._computed(node)

    def condition(self, test: Callable[[], Any]) -> Condition | bool:
        """Whether a test holds, or else the outcomes of measurements for which it does."""
        clbits: list[int] = []
        while True:
            try:
                holding = [n for n in range(2 ** len(clbits)) if self._holds(test, clbits, n)]
            except _UnknownOutcomeError as unknown:
                clbits.append(unknown.clbit)
                check_condition_size(len(clbits))
            else:
                is_fixed = len(holding) in (0, 2 ** len(clbits))
                return bool(holding) if is_fixed else Condition(tuple(clbits), frozenset(holding))

    def size(self, node: Any, most: int = MAX_QUBITS) -> int:
        size = whole(self.known(node))
        if size > most:
            raise TooLargeError(f"the size {size} is past the limit of {most:,}")
        if size < 1:
            raise InputError(f"a size must be 1 or more, not {size}")
        return size

    def type(self, node: Any) -> Type:
        name = type(node).__name__.removesuffix("Type").lower()
        if name not in _TYPE_NAMES:
            raise unsupported(f"the type {name} here", f"use one of {', '.join(_TYPE_NAMES)}")
        size = getattr(node, "size", None)
        most = MAX_QUBITS if name == "bit" else values.MAX_SIZE
        return Type(name, None if size is None else self.size(size, most))

    def index(self, node: Any) -> Index:
        if isinstance(node, ast.DiscreteSet):
            return [whole(self.known(one)) for one in node.values]
        if isinstance(node, ast.RangeDefinition):
            parts = (node.start, node.end, node.step)
            return slice(*(None if part is None else whole(self.known(part)) for part in parts))
        return whole(self.known(node))

    def binary(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol == "/" and isinstance(left, int) and isinstance(right, int):
            if self._divides_exactly:
                return left / right
            self.has_rounded |= left % right != 0
        return values.binary(symbol, self.settled(left), self.settled(right))

    def _holds(self, test: Callable[[], Any], clbits: list[int], outcomes: int) -> bool:
        self._outcomes = {clbit: outcomes >> place & 1 for place, clbit in enumerate(clbits)}
        try:
            return bool(number(self.settled(test())))
        finally:
            self._outcomes = {}

    def _bit(self, bit: int | Condition) -> int:
        if isinstance(bit, int):
            return bit
        for clbit in bit.clbits:
            if clbit not in self._outcomes:
                what = "using a measurement's outcome anywhere but in an `if` or a single bit"
                unknown = _UnknownOutcomeError(*unsupported(what, "test it with `if`").args)
                unknown.clbit = clbit
                raise unknown
        return int(bit.holds(self._outcomes))

    def _named(self, name: str) -> Any:
        if name.startswith("$"):
            self.physical_qubits = max(self.physical_qubits, int(name[1:]) + 1)
            return Qubits((int(name[1:]),), is_single=True)
        if name not in self.scope:
            raise InputError(f"{name!r} is not defined")
        if isinstance(self.scope[name], UnsupportedError):
            raise self.scope[name]
        return self.scope[name]

    def _indexed(self, place: Any, subscripts: list[Any]) -> Any:
        for subscript in subscripts:
            parts = subscript if isinstance(subscript, list) else [subscript]
            place = indexed(place, [self.index(part) for part in parts])
            self.operations.add(TERM_COST * (size_of(place) - 1))
        return place

    def _computed(self, node: Any) -> Any:
        match node:
            case ast.BinaryExpression() if node.op.name in ("&&", "||"):
                first = bool(number(self.known(node.lhs)))
                is_decided = first == (node.op.name == "||")
                return first if is_decided else bool(number(self.known(node.rhs)))
            case ast.BinaryExpression():
                return self.binary(node.op.name, self.value(node.lhs), self.value(node.rhs))
            case ast.UnaryExpression():
                return values.unary(node.op.name, self.known(node.expression))
            case ast.BitstringLiteral():
                return Bits.of(node.value, node.width)
            case ast.ArrayLiteral():
                return [self.value(entry) for entry in node.values]
            case ast.Cast():
                return values.cast(self.known(node.argument), self.type(node.type))
            case ast.SizeOf():
                place = self.place(node.target)
                shape = place.shape if isinstance(place, np.ndarray) else (size_of(place),)
                return shape[0 if node.index is None else whole(self.known(node.index))]
            case ast.FunctionCall():
                return self._called(node)
        raise not_real()

    def _called(self, node: Any) -> Any:
        name = _SHORT_NAMES.get(node.name.name, node.name.name)
        if node.name.name in self.scope or name not in (*UNARY_FUNCTIONS, *_FUNCTIONS):
            if self._outcomes:
                what = "calling a subroutine within a test on measurements"
                raise unsupported(what, "assign its result to a bit first")
            return self._call_subroutine(node)
        arguments = [self.known(argument) for argument in node.arguments]
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*arguments)
        result = call(name, *map(real, arguments))
        return result if isinstance(real(*arguments), Angle) else result.evaluate({})


def _rotated_left(value: Any, distance: Any) -> Bits:
    if not isinstance(value, Bits):
        raise unsupported("rotl or rotr of anything but bit[n]", "cast it to bit[n] first")
    cut = -whole(distance) % len(value.bits)
    return Bits(value.bits[cut:] + value.bits[:cut])


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floor": lambda value: float(math.floor(number(value))),
    "ceiling": lambda value: float(math.ceil(number(value))),
    "mod": lambda value, divisor: values.binary("%", value, divisor),
    POW: lambda value, power: values.binary("**", value, power),
    "popcount": lambda value: whole(value).bit_count(),
    "rotl": _rotated_left,
    "rotr": lambda value, distance: _rotated_left(value, -whole(distance)),
}
