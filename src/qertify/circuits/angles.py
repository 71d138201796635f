"""Angles: expressions in weights and inputs, such as ``2 * w``, ``w * x + b`` or ``x.arctan()``.

The methods carry NumPy's names, so ``np.arctan(x)`` and arithmetic on arrays of angles work too.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qertify.errors import InputError

BINARY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
}
_TRIGONOMETRIC = ("sin", "cos", "tan", "arcsin", "arccos", "arctan")
UNARY_FUNCTIONS = (*_TRIGONOMETRIC, "tanh", "exp", "log", "sqrt", "absolute")
_ARITIES = dict.fromkeys(BINARY_FUNCTIONS, 2) | dict.fromkeys(UNARY_FUNCTIONS, 1)
_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}


def _binary(function: str, reflected: bool = False) -> Callable[[Angle, Angle | float], Angle]:
    def method(self: Angle, other: Angle | float) -> Angle:
        if not isinstance(other, Angle | numbers.Real):
            return NotImplemented  # type: ignore[no-any-return]
        return call(function, other, self) if reflected else call(function, self, other)

    return method


def _unary(function: str) -> Callable[[Angle], Angle]:
    return lambda self: call(function, self)


class Angle:
    """Base of the kinds of expression node."""

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", reflected=True)
    sin, cos, tan = _unary("sin"), _unary("cos"), _unary("tan")
    arcsin, arccos, arctan = _unary("arcsin"), _unary("arccos"), _unary("arctan")
    tanh, exp, log, sqrt = _unary("tanh"), _unary("exp"), _unary("log"), _unary("sqrt")
    __abs__ = _unary("absolute")

    def __neg__(self) -> Angle:
        return call("multiply", -1.0, self)

    def __pos__(self) -> Angle:
        return self

    @property
    def symbols(self) -> tuple[Weight | Input, ...]:
        """The weights and inputs that the angle depends on, in order of first use."""
        return symbols_of([self])

    def evaluate(self, values: Mapping[Any, Any], library: Any = np) -> Any:
        """Compute the angle from values by name. ``library`` supplies the unary functions."""
        results: dict[int, Any] = {}
        for node in walk([self]):
            if isinstance(node, Call):
                function = BINARY_FUNCTIONS.get(node.function) or getattr(library, node.function)
                arguments = [results[id(argument)] for argument in node.arguments]
                results[id(node)] = function(*arguments)
            else:
                results[id(node)] = node.value if isinstance(node, Constant) else values[node.name]
        return results[id(self)]


@dataclass(frozen=True)
class Constant(Angle):
    """A fixed number."""

    value: float

    def __post_init__(self) -> None:
        if not math.isfinite(self.value):
            raise InputError(f"An angle holds the constant {self.value}; use a finite number.")

    def __str__(self) -> str:
        return "pi" if self.value == math.pi else f"{self.value:.4g}"


@dataclass(frozen=True)
class Weight(Angle):
    """A trained number. Gates that use the same name share it.

    Args:
        name: What ``Circuit.weight_names`` and dicts of weights call it.

    Example:
        >>> import qertify as qt
        >>> qt.CircuitBuilder(1).ry(2 * qt.Weight("w"), 0).build().weight_names
        ('w',)
    """

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Input(Angle):
    """A number that each row of data supplies.

    Args:
        name: What ``Circuit.input_names`` calls it.

    Example:
        >>> import qertify as qt
        >>> qt.CircuitBuilder(1).ry(qt.Input("x").arctan(), 0).build().input_names
        ('x',)
    """

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Number(Angle):
    """In a plan, stands for one of the circuit's fixed numbers. Its name is a position in them."""

    name: int


@dataclass(frozen=True)
class Call(Angle):
    """One of ``BINARY_FUNCTIONS`` or ``UNARY_FUNCTIONS``, applied to other angles."""

    function: str
    arguments: tuple[Angle, ...]

    def __post_init__(self) -> None:
        arity = _ARITIES.get(self.function)
        if arity != len(self.arguments):
            known = ", ".join([*BINARY_FUNCTIONS, *UNARY_FUNCTIONS])
            raise InputError(
                f"An angle calls {self.function!r} on {len(self.arguments)} values; use one of"
                f" {known}."
            )
        hash(self)  # hashed from the leaves up, a long sum never recurses

    @cached_property
    def _hash(self) -> int:
        return hash((self.function, self.arguments))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        """Each pair of nodes is compared once and without recursion, however they are nested."""
        pairs: list[tuple[Any, Any]] = [(self, other)]
        seen = set()
        while pairs:
            left, right = pairs.pop()
            if left is right or (id(left), id(right)) in seen:
                continue
            seen.add((id(left), id(right)))
            if not isinstance(left, Call):
                if left != right:
                    return False
            elif isinstance(right, Call) and left.function == right.function:
                pairs += zip(left.arguments, right.arguments, strict=True)
            else:
                return False
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.function, self.arguments)  # hashes of text differ between processes

    def __str__(self) -> str:
        if self.function in UNARY_FUNCTIONS:
            return f"{self.function}({self.arguments[0]})"
        return _SYMBOLS[self.function].join(
            f"({part})" if self._needs_brackets(part) else str(part) for part in self.arguments
        )

    def _needs_brackets(self, part: Angle) -> bool:
        if not isinstance(part, Call) or part.function in UNARY_FUNCTIONS:
            return False
        return self.function != "add" and not self.function == part.function == "multiply"


Node = Constant | Weight | Input | Call
"""What a circuit's angles are made of."""
ZERO = Constant(0.0)


def as_angle(value: Angle | float) -> Angle:
    """Wrap a number as a ``Constant``, and leave an angle as it is."""
    if isinstance(value, Angle):
        return value
    if not isinstance(value, numbers.Real):
        raise InputError(
            f"An angle must be a real number or an expression in weights and inputs, not {value!r}."
        )
    return Constant(float(value))


def call(function: str, *arguments: Angle | float) -> Angle:
    """Apply a function to angles, folding constants and dropping ``+ 0`` and ``* 1``."""
    angles = tuple(map(as_angle, arguments))
    constants = [angle.value if isinstance(angle, Constant) else None for angle in angles]
    if None not in constants:
        with np.errstate(all="ignore"):
            return Constant(float(getattr(np, function)(*constants)))
    if function == "multiply" and 0.0 in constants:
        return Constant(0.0)
    neutral = 0.0 if function in ("add", "subtract") else 1.0
    if function in BINARY_FUNCTIONS and constants[1] == neutral:
        return angles[0]
    if function in ("add", "multiply") and constants[0] == neutral:
        return angles[1]
    return Call(function, angles)


def symbols_of(angles: Iterable[Angle]) -> tuple[Weight | Input, ...]:
    """The weights and inputs that the angles depend on, in order of first use."""
    return tuple(dict.fromkeys(node for node in walk(angles) if isinstance(node, Weight | Input)))


def walk(angles: Iterable[Angle], skipped: Container[int] = ()) -> Iterator[Node]:
    """Yield each node object of the expressions once, arguments before their callers.

    ``skipped`` holds the ids of nodes to leave out, with all that only they reach.
    """
    seen: set[int] = set()
    stack: list[tuple[Any, bool]] = [(angle, False) for angle in reversed(list(angles))]
    while stack:
        node, is_ready = stack.pop()
        if id(node) in seen or id(node) in skipped:
            continue
        if is_ready or not isinstance(node, Call):
            seen.add(id(node))
            yield node
        else:
            stack.append((node, True))
            stack.extend((argument, False) for argument in reversed(node.arguments))
