"""Symbols that stand in for numbers in a PennyLane function, so that its arithmetic is recorded."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from qertify.base.imports import require
from qertify.circuits import Angle, as_angle
from qertify.circuits.angles import UNARY_FUNCTIONS
from qertify.circuits.names import is_container, leaves
from qertify.errors import InputError
from qertify.interop.refusals import unsupported

_ARITHMETIC = "add sub mul truediv pow radd rsub rmul rtruediv rpow neg pos abs"


class Traced:
    """An angle that takes part in arithmetic, and refuses whatever would need its value.

    The exception is the constructor of a state preparation, which checks that it was given bits or
    a unit vector. There every check passes, and ``from_pennylane`` picks values for which it does.
    """

    shape, ndim, size = (), 0, 1

    def __init__(self, angle: Angle) -> None:
        self.angle = angle

    def _needs_value(self, *_: object) -> NoReturn:
        raise unsupported(
            f"code that needs the value of {self.angle}, in a comparison, an index or a conversion"
            " to float,",
            "use only arithmetic and NumPy's functions on weights and inputs, or pass that argument"
            " in `static`",
        )

    def _passes_check(self, _: object) -> bool:
        return _constructor_arguments() is not None or self._needs_value()

    def __int__(self) -> int:
        """``BasisState`` keeps its bits as integers, so the symbols are kept beside them."""
        arguments = _constructor_arguments() or self._needs_value()
        arguments["self"].traced_bits = arguments["state"]
        return 0

    def __hash__(self) -> int:
        return 0 if _constructor_arguments() else id(self)

    __eq__ = __le__ = _passes_check
    __bool__ = __float__ = __index__ = __complex__ = __round__ = _needs_value
    __ne__ = __lt__ = __gt__ = __ge__ = __mod__ = __floordiv__ = _needs_value

    def conjugate(self) -> "Traced":
        return self

    def __repr__(self) -> str:
        return str(self.angle)


def _constructor_arguments() -> Mapping[str, Any] | None:
    """The variables of the state preparation's constructor that is running in this thread."""
    qml = require("pennylane", "pennylane")
    kinds = (qml.BasisState, qml.StatePrep, qml.MottonenStatePreparation)
    constructors = [inspect.unwrap(kind.__init__).__code__ for kind in kinds]
    frame = inspect.currentframe()
    while frame is not None and not any(frame.f_code is code for code in constructors):
        frame = frame.f_back
    return None if frame is None else frame.f_locals


class Imaginary:
    """i times an angle: the exponent that ``qml.exp`` and ``qml.evolve`` take."""

    shape, ndim, size = (), 0, 1

    def __init__(self, angle: Angle) -> None:
        self.angle = angle

    def __mul__(self, other: Any) -> Any:
        if hasattr(other, "pauli_rep"):
            return require("pennylane", "pennylane").s_prod(self, other)
        return Imaginary(self.angle * angle_of(other))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Imaginary":
        return Imaginary(self.angle / angle_of(other))

    def __neg__(self) -> "Imaginary":
        return Imaginary(-self.angle)


def _lifted(method: str) -> Callable[..., Any]:
    is_product = method in ("__mul__", "__rmul__")

    def apply(self: Traced, *others: Any) -> Any:
        if is_product and hasattr(others[0], "pauli_rep"):
            return require("pennylane", "pennylane").s_prod(self, others[0])
        if any(np.ndim(other) for other in others):
            return getattr(np.array(self), method)(np.asarray(others[0], dtype=object))
        if is_product and isinstance(others[0], complex) and not others[0].real:
            return Imaginary(self.angle * others[0].imag)
        return Traced(getattr(self.angle, method)(*map(angle_of, others)))

    return apply


for _name in _ARITHMETIC.split():
    setattr(Traced, f"__{_name}__", _lifted(f"__{_name}__"))
for _name in set(UNARY_FUNCTIONS) - {"absolute"}:
    setattr(Traced, _name, _lifted(_name))


def traced(angles: Mapping[str, Angle]) -> dict[str, Traced]:
    """A symbol for each angle, which ``qml.math`` hands to NumPy."""
    for kind in (Traced, Imaginary):
        require("autoray", "pennylane").register_backend(kind, "numpy")
    return {name: Traced(angle) for name, angle in angles.items()}


def angle_of(value: Any) -> Angle:
    """The angle in a traced value, a number, or an array that holds just one of those."""
    array = np.asarray(value)
    if array.size != 1:
        raise InputError(
            f"an angle is an array of shape {array.shape}; give the example input as a single row"
        )
    item = array.item()
    if isinstance(item, complex) and not item.imag:
        item = item.real
    return item.angle if isinstance(item, Traced) else as_angle(item)


def is_traced(value: Any) -> bool:
    items = np.asarray(value, dtype=object).ravel()
    return any(isinstance(item, Traced | Imaginary) for item in items)


def filled(name: str, example: Any, values: Mapping[str, Any]) -> Any:
    """The example's dicts, lists and arrays, holding ``values`` by name in place of its numbers."""
    if isinstance(example, Mapping):
        return {key: filled(f"{name}[{key!r}]", item, values) for key, item in example.items()}
    if is_container(example):
        items = [
            filled(f"{name}[{position}]", item, values) for position, item in enumerate(example)
        ]
        return example._make(items) if hasattr(example, "_make") else type(example)(items)
    entries = [values[leaf] for leaf, _ in leaves(name, example)]
    return np.array(entries).reshape(np.shape(example))[()]
