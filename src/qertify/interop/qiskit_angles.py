"""Qiskit's parameter expressions, to and from angles."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from qertify.circuits import Angle, as_angle
from qertify.circuits.angles import BINARY_FUNCTIONS, UNARY_FUNCTIONS, Call, call, walk
from qertify.interop.refusals import unsupported

_MOST_TERMS = 4096
"""A sum that is added to itself again and again would double its list each time."""
_BINARY = {"ADD": "add", "SUB": "subtract", "MUL": "multiply", "DIV": "divide", "POW": "power"}
_UNARY = {"ASIN": "arcsin", "ACOS": "arccos", "ATAN": "arctan", "ABS": "absolute"}
_MISSING_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": lambda value: value**0.5,
    "tanh": lambda value: 1 - 2 / (np.exp(2 * value) + 1),
}
"""Qiskit's expressions lack these. For the others, NumPy calls their method of the same name."""
_FUNCTIONS = BINARY_FUNCTIONS | _MISSING_FUNCTIONS


def expression_of(angle: Angle, values: Mapping[str, Any]) -> Any:
    """An angle as a number or a ``ParameterExpression``, given those of its symbols by name.

    Sums grow by one term at a time: Qiskit takes minutes to add two sums of 30 terms together.
    """
    terms: dict[int, list[Any]] = {}
    for node in walk([angle]):
        if not isinstance(node, Call):
            found = [node.evaluate(values)]
        elif node.function == "add":
            found = [term for argument in node.arguments for term in terms[id(argument)]]
        else:
            apply = _FUNCTIONS.get(node.function) or getattr(np, node.function)
            found = [apply(*(reduce(add, terms[id(argument)]) for argument in node.arguments))]
        terms[id(node)] = found if len(found) <= _MOST_TERMS else [reduce(add, found)]
    return reduce(add, terms[id(angle)])


def angle_of(expression: Any, symbols: Mapping[str, Angle]) -> Angle:
    """Translate a number or a ``ParameterExpression``, given each parameter's angle by name."""
    if not getattr(expression, "parameters", None):
        number = complex(expression)
        return as_angle(number if number.imag else number.real)  # type: ignore[arg-type]
    if expression.is_symbol():
        return symbols[next(iter(expression.parameters)).name]
    stack: list[Angle] = []

    def operand(given: Any) -> Angle:
        return stack.pop() if given is None else angle_of(given, symbols)

    # The replay is the stack program that Qiskit itself saves. The public route, sympify, evaluates
    # text.
    for step in expression._qpy_replay:
        code = str(step.op).rpartition(".")[2]
        if function := _BINARY.get(code.removeprefix("R")):
            backwards = [operand(step.rhs), operand(step.lhs)]
            is_reflected = code[0] == "R"
            stack.append(call(function, *(backwards if is_reflected else backwards[::-1])))
        elif (function := _UNARY.get(code, code.lower())) in UNARY_FUNCTIONS:
            stack.append(call(function, operand(step.lhs)))
        else:
            remedy = f"use {', '.join(UNARY_FUNCTIONS)} or arithmetic"
            raise unsupported(f"an angle that calls {function}", remedy)
    return stack.pop()
