"""OpenQASM 3's classical values, with the specification's rules for casts and arithmetic.

A ``bool``, ``int`` or ``float`` is Python's. A float that depends on an ``input`` is an ``Angle``.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qertify.circuits import Angle
from qertify.errors import InputError
from qertify.interop.qiskit_steps import Condition
from qertify.interop.refusals import unsupported

WORD = 64
"""The size of an integer that is declared with none."""
MAX_SIZE = 4096
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_BITWISE = {"&": "and_", "|": "or_", "^": "xor", "<<": "lshift", ">>": "rshift"}
_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv"}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    symbol: getattr(operator, name)
    for symbol, name in (_COMPARISONS | _BITWISE | _ARITHMETIC).items()
}
_FLOATS: dict[int, Callable[[float], Any]] = {16: np.float16, 32: np.float32}


class Type(NamedTuple):
    name: str
    size: int | None = None


@dataclass(frozen=True)
class Bits:
    """A ``bit[n]``, least significant first. A measured bit is the condition that it is 1."""

    bits: tuple[int | Condition, ...]

    @classmethod
    def of(cls, number: int, size: int) -> "Bits":
        return cls(tuple(number >> place & 1 for place in range(size)))

    def __int__(self) -> int:
        """Measured bits must first be settled, by ``Evaluator.settled``."""
        known: Any = self.bits
        return sum(operator.index(bit) << place for place, bit in enumerate(known))


@dataclass(frozen=True)
class Turn:
    """A value of the type ``angle``, which lies in [0, 2 pi).

    One that depends on an input is wrapped only when ``radians`` is asked for.
    """

    unwrapped: float | Angle
    size: int | None = None

    @classmethod
    def nearest(cls, radians: float | Angle, size: int | None) -> "Turn":
        if isinstance(radians, Angle):
            return cls(radians, size)
        if size is None or size > WORD:
            return cls(radians % math.tau, size)
        return cls(round(radians / math.tau * 2**size) % 2**size * math.tau / 2**size, size)

    @property
    def radians(self) -> float | Angle:
        if isinstance(self.unwrapped, Angle):
            return math.pi + 2 * ((self.unwrapped - math.pi) / 2).tan().arctan()
        return self.unwrapped

    @property
    def steps(self) -> int:
        """Its bits, as a whole number."""
        fraction: float = number(self) / math.tau
        return round(fraction * (1 << (self.size or WORD)))


def real(value: Any) -> float | Angle:
    """A value as a gate's or a function's argument."""
    if isinstance(value, Turn):
        return value.radians
    return value if isinstance(value, Angle) else float(number(value))


def number(value: Any) -> Any:
    """The ``int`` or ``float`` that a value is known to have."""
    if isinstance(value, Turn):
        value = value.radians
    if isinstance(value, Angle):
        what = "a comparison, rounding, index or exponent that depends on an input"
        raise unsupported(what, "use inputs only in arithmetic on angles")
    if not isinstance(value, int | float | Bits):
        raise InputError("a number is needed here, not qubits, an array or a call with no result")
    return value if isinstance(value, float) else int(value)


def whole(value: Any) -> int:
    found = number(value)
    if not isinstance(found, int):
        raise InputError(f"a whole number is needed here, not {found}")
    return found


def cast(value: Any, target: Type) -> Any:
    """Convert as a cast or an assignment does."""
    size = target.size
    match target.name:
        case "bool":
            return number(value) != 0
        case "uint":
            return int(number(value)) % 2 ** (size or WORD)
        case "int":
            half = 2 ** ((size or WORD) - 1)
            return (int(number(value)) + half) % (2 * half) - half
        case "float":
            found = real(value)
            rounded = _FLOATS.get(size or 0, float)
            return found if isinstance(found, Angle) else float(rounded(found))
        case "angle" if isinstance(value, Bits):
            return Turn.nearest(int(value) * math.tau / 2 ** len(value.bits), size)
        case "angle":
            return Turn.nearest(value.unwrapped if isinstance(value, Turn) else real(value), size)
    bits = bits_of(value, size or 1)
    if len(bits.bits) != (size or 1):
        raise InputError(f"{len(bits.bits)} bits are given where {size or 1} are needed")
    return bits


def bits_of(value: Any, size: int) -> Bits:
    if isinstance(value, Turn):
        return Bits.of(value.steps, value.size or WORD)
    return value if isinstance(value, Bits) else Bits.of(whole(value), size)


def unary(symbol: str, value: Any) -> Any:
    if symbol == "!":
        return not number(value)
    if symbol == "-":
        return binary("*", value, -1)
    if isinstance(value, Bits):
        return Bits.of(~int(value), len(value.bits))
    if isinstance(value, Turn):
        return _from_steps(~value.steps, value.size)
    return not value if isinstance(value, bool) else ~whole(value)


def binary(symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left, Turn) or isinstance(right, Turn):
        return _with_turn(symbol, left, right)
    if symbol in _COMPARISONS:
        return _OPERATORS[symbol](number(left), number(right))
    if symbol in _BITWISE:
        shift = min(whole(right), MAX_SIZE) if symbol in ("<<", ">>") else whole(right)
        result = _OPERATORS[symbol](whole(left), shift)
        return Bits.of(result, len(left.bits)) if isinstance(left, Bits) else _in_range(result)
    if isinstance(left, Angle) or isinstance(right, Angle):
        if symbol == "**":
            return real(left) ** real(right)
        if symbol in _ARITHMETIC:
            return _OPERATORS[symbol](real(left), real(right))
    return _in_range(_arithmetic(symbol, number(left), number(right)))


def _arithmetic(symbol: str, left: Any, right: Any) -> Any:
    """As in C99: whole numbers divide towards zero, and a remainder has the dividend's sign."""
    are_whole = isinstance(left, int) and isinstance(right, int)
    if symbol == "**":
        power = math.pow(left, right)  # in floats, a huge power fails at once
        return left**right if are_whole and right >= 0 else power
    if are_whole and symbol in "/%":
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        return quotient if symbol == "/" else left - quotient * right
    return math.fmod(left, right) if symbol == "%" else _OPERATORS[symbol](left, right)


def _in_range(result: Any) -> Any:
    if isinstance(result, int) and result.bit_length() > MAX_SIZE:
        raise OverflowError("a whole number is too large")
    return result


def _with_turn(symbol: str, left: Any, right: Any) -> Any:
    """Sums and whole multiples of angles wrap round. A float that scales one gives a float."""
    turns = [value for value in (left, right) if isinstance(value, Turn)]
    size = max((turn.size for turn in turns), key=lambda size: size or math.inf)
    kind = Type("angle", size)
    if symbol in "+-":
        result = _OPERATORS[symbol](cast(left, kind).unwrapped, cast(right, kind).unwrapped)
        return Turn.nearest(result, size)
    if symbol in _COMPARISONS:
        return _OPERATORS[symbol](cast(left, kind).steps, cast(right, kind).steps)
    if symbol in _BITWISE:
        operands = [cast(one, kind).steps if one in turns else one for one in (left, right)]
        return _from_steps(binary(symbol, *operands), size)
    if symbol == "*" and (isinstance(left, int) or isinstance(right, int)):
        factor = left if isinstance(left, int) else right
        return Turn.nearest(factor * turns[0].unwrapped, size)
    if symbol == "/" and len(turns) == 2:
        return cast(left, kind).steps // cast(right, kind).steps
    if symbol == "/" and isinstance(right, int):
        if size is None or isinstance(left.unwrapped, Angle):
            return Turn.nearest(left.radians / right, size)
        return _from_steps(left.steps // right, size)
    return binary(symbol, real(left), real(right))


def _from_steps(steps: int, size: int | None) -> Turn:
    count = 2 ** (size or WORD)
    return Turn.nearest(steps % count / count * math.tau, size)
