"""A user's Python functions: what they name, and twins of them that see other variables."""

import dis
import functools
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any


def operands(code: CodeType, *operations: str) -> Iterator[str]:
    """The names that these operations take in a function, or in one within it."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from operands(constant, *operations)


@functools.lru_cache(maxsize=1024)
def global_names(code: CodeType) -> tuple[str, ...]:
    """The globals that a function, or one within it, reads or writes."""
    return tuple(operands(code, "LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL"))


def rebound(
    function: FunctionType, namespace: dict[str, Any], cells: tuple[CellType, ...]
) -> FunctionType:
    """The same code, defaults and attributes, with other globals and closure."""
    twin = FunctionType(function.__code__, namespace, None, function.__defaults__, cells)
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin


def replace_functions(memo: dict[int, Any], change: Callable[[FunctionType], Any]) -> None:
    """Change each function that the copies in a ``deepcopy`` memo hold. It copies none itself."""
    originals = memo.get(id(memo))  # deepcopy keeps them alive in this list
    for part in [one for one in memo.values() if one is not originals]:
        slots: Any = part if isinstance(part, dict | list) else getattr(part, "__dict__", {})
        for key, value in list(slots.items() if isinstance(slots, dict) else enumerate(slots)):
            if isinstance(value, FunctionType):
                slots[key] = change(value)
