"""All that a quantum function reads besides its arguments, and whether any of it has changed.

The function's bytecode names each global, closure variable and attribute that it can reach. Each
must be data that can be watched, a function of which the same holds, or a library function that is
known to depend on its arguments alone. Anything else is ``Untraceable``.
"""

import builtins
import dis
import functools
import inspect
import numbers
import operator
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pennylane as qml
import torch

from qertify.circuits.angles import UNARY_FUNCTIONS
from qertify.interop import to_pennylane
from qertify.plugins.pennylane.keys import key_of, says_all

Reader = Callable[[], Any]

_LIBRARIES = "pennylane autoray autograd numpy torch math builtins itertools functools _functools"
_PURE = (
    # Python
    "abs all any bool dict divmod enumerate filter float int isinstance iter len list map max min"
    " next pow range reversed round set slice sorted str sum tuple zip chain combinations cycle"
    " islice pairwise partial permutations product reduce repeat"
    # Arrays
    " acos add arange array asarray asin atan cat ceil comb concatenate divide dot eye fabs"
    " float32 float64 floor full hstack linspace log2 matmul mean mul multiply ndim ones power"
    " ravel reshape roll shape square stack subtract tensor tile transpose zeros"
    # PennyLane
    " adjoint apply cond cost_layer ctrl evolve expval layer measure mixer_layer probs prod s_prod"
    " string_to_pauli_word Wires"
)
_PURE_NAMES = {*_PURE.split(), *UNARY_FUNCTIONS}
_UNSEEN_BY_SYMBOLS = {"dtype", "device", "requires_grad", "grad"}
_RANDOM = {"random", "bernoulli", "multinomial"}
_MUTATING = {"append", "extend", "insert", "pop", "remove", "reverse", "sort", "update", "add"}
_EFFECTS = {
    "STORE_GLOBAL": "assigns to a global",
    "STORE_ATTR": "assigns to an attribute",
    "IMPORT_NAME": "imports a module",
    "PUSH_EXC_INFO": "has a try or with block",
}
_CONSTANTS = (numbers.Number, np.generic, str, type(None), range, qml.wires.Wires, torch.dtype)
_CONTAINERS = (tuple, frozenset, list, set, dict)
_DATA = (*_CONSTANTS, *_CONTAINERS, np.ndarray, torch.Tensor)


class Untraceable(Exception):
    """Why one circuit cannot stand for every call. The message completes "the QNode ..."."""


class Surroundings:
    """A record of what ``qnode`` can read, as it is now."""

    def __init__(self, qnode: Any) -> None:
        self.may_draw_gates = False
        """Whether it names a template that is random unless it has a seed."""
        self._identities: list[tuple[Reader, Any]] = []
        self._contents: list[tuple[Reader, Any]] = []
        self._seen: dict[Any, Any] = {}
        self._mutates = False
        self._mutable: str | None = None
        for setting in ("device", "shots", "diff_method", "compile_pipeline"):
            self._same_object(functools.partial(getattr, qnode, setting))
        self._same_value(qnode.compile_pipeline.__len__)
        self._add("its function", self._same_object(functools.partial(getattr, qnode, "func")))
        if self._mutates and self._mutable:
            raise Untraceable(f"may change {self._mutable}")

    def are_unchanged(self) -> bool:
        try:
            for read, value in self._identities:
                if read() is not value:
                    return False
            for read, value in self._contents:
                if read() != value:
                    return False
        except (AttributeError, KeyError, ValueError):  # a variable was deleted
            return False
        return True

    def _same_object(self, read: Reader) -> Any:
        self._identities.append((read, read()))
        return self._identities[-1][1]

    def _same_value(self, read: Reader) -> Any:
        self._contents.append((read, read()))
        return self._contents[-1][1]

    def _add(self, name: str, value: Any) -> None:
        if isinstance(value, _CONSTANTS) or id(value) in self._seen:
            return
        self._seen[id(value)] = value  # held, so that its id stays its own
        if isinstance(value, list | set | dict | np.ndarray | torch.Tensor):
            self._mutable = name
        if isinstance(value, np.ndarray | torch.Tensor):
            self._add_array(name, value)
        elif type(value) in _CONTAINERS:
            self._add_items(name, value)
        elif isinstance(value, qml.operation.Operator):
            self._add_operator(name, value)
        elif _is_pure(value):
            self.may_draw_gates |= value in (qml.RandomLayers, qml.QDrift)
        elif isinstance(value, functools.partial):
            self._add_items(name, (value.func, value.args, value.keywords))
        elif isinstance(value, MethodType) and _is_open(value.__func__):
            self._add_function(value.__func__, value.__self__)
        elif _is_open(value):
            self._add_function(value)
        else:
            raise Untraceable(f"uses {name}, which may not give the same at every call")

    def _add_array(self, name: str, array: Any) -> None:
        if isinstance(array, torch.Tensor):
            if array.requires_grad:
                raise Untraceable(f"holds {name}, a tensor that needs gradients")
            self._same_value(lambda: array.requires_grad or array.tolist())
        elif array.dtype == object:
            raise Untraceable(f"uses {name}, an array of objects")
        else:
            self._same_value(lambda: (array.shape, array.tobytes()))

    def _add_items(self, name: str, container: Any) -> None:
        def items() -> Any:
            return (*container, *container.values()) if type(container) is dict else container

        if not isinstance(container, tuple | frozenset):
            self._seen[id(container), "items"] = list(items())
            self._same_value(lambda: list(map(id, items())))
        for item in items():
            self._add(name, item)

    def _add_operator(self, name: str, operation: Any) -> None:
        arrays: list[Any] = []
        if not says_all(key_of(operation, arrays)):
            raise Untraceable(f"uses {name}, an operator that may change")
        self._seen[id(operation), "data"] = operation.data
        self._same_value(lambda: list(map(id, operation.data)))
        for array in (*arrays, *operation.data):
            self._add(name, array)

    def _add_function(self, function: Any, *owner: Any) -> None:
        key = (function, *map(id, owner))
        if key in self._seen:
            return
        self._seen[key] = owner
        for part in ("__defaults__", "__kwdefaults__"):
            defaults = self._same_object(functools.partial(getattr, function, part))
            self._add(f"a default argument of {function.__name__}", defaults)
        code = self._same_object(functools.partial(getattr, function, "__code__"))
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        outer = {name: functools.partial(getattr, cell, "cell_contents") for name, cell in cells}
        if owner:
            if not code.co_argcount:
                raise Untraceable(f"calls {function.__name__}, a wrapped method")
            outer[code.co_varnames[0]] = functools.partial(operator.getitem, owner, 0)
        self._add_code(code, function.__globals__, outer)

    def _add_code(self, code: CodeType, names: dict[str, Any], outer: Mapping[str, Any]) -> None:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for step in steps:
            self._check_effect(step, outer)
        for is_global, name, *attributes in _loads(code, steps):
            if is_global:
                self._add_path(functools.partial(_global, names, name), name, attributes)
            elif name in outer:
                self._add_path(outer[name], name, attributes)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                shared = {name: outer[name] for name in inner.co_freevars if name in outer}
                self._add_code(inner, names, shared)

    def _check_effect(self, step: dis.Instruction, outer: Mapping[str, Any]) -> None:
        if step.opname in _EFFECTS:
            raise Untraceable(_EFFECTS[step.opname])
        if step.opname == "STORE_DEREF" and step.argval in outer:
            raise Untraceable(f"assigns to {step.argval}")
        attribute = step.argval if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else ""
        # Torch's methods that end in an underscore work in place, and many of them draw numbers.
        if attribute in _UNSEEN_BY_SYMBOLS | _RANDOM or attribute.endswith("_"):
            raise Untraceable(f"uses .{attribute}")
        self._mutates |= attribute in _MUTATING or step.opname in ("STORE_SUBSCR", "STORE_SLICE")

    def _add_path(self, read: Reader, name: str, attributes: list[str]) -> None:
        """Follow ``name.first.second`` as far as the data or the function that it leads to."""
        value = self._same_object(read)
        for attribute in attributes:
            if isinstance(value, _DATA):
                break
            name = f"{name}.{attribute}"
            is_library = _is_from_library(value)
            is_computed = isinstance(inspect.getattr_static(value, attribute, None), property)
            if is_computed and not is_library:
                raise Untraceable(f"uses the property {name}")
            read = functools.partial(getattr, value, attribute)
            if is_library and isinstance(value, ModuleType | type):
                value = read()
            else:  # a bound method is a new object each time
                value = (self._same_value if inspect.ismethod(read()) else self._same_object)(read)
        self._add(name, value)


def _global(names: dict[str, Any], name: str) -> Any:
    return names[name] if name in names else getattr(builtins, name)


def _loads(code: CodeType, steps: list[dis.Instruction]) -> Iterator[list[Any]]:
    """For each use of a variable: whether it is global, its name, and the attributes taken."""
    path: list[Any] = []
    for step in steps:
        if path and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(step.argval)
            continue
        if path:
            yield path
        path = []
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            path = [step.opname != "LOAD_DEREF", step.argval]
        elif "LOAD_FAST" in step.opname:  # from Python 3.13, one step may load two, or a cell
            *before, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
            cells = code.co_cellvars + code.co_freevars
            yield from ([False, name] for name in before if name not in cells)
            path = [] if last in cells else [False, last]


def _is_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES.split()


def _is_from_library(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return _is_library(value.__name__)
    return _is_library(getattr(value, "__module__", type(value).__module__))


def _is_open(value: Any) -> bool:
    """Whether it is a function whose code is to be read."""
    return isinstance(value, FunctionType) and not _is_library(value.__globals__.get("__name__"))


def _is_pure(value: Any) -> bool:
    if isinstance(value, FunctionType) and value.__globals__ is to_pennylane.__globals__:
        return value is not to_pennylane  # an exported circuit, which is frozen
    if isinstance(value, MethodType):  # such as StronglyEntanglingLayers.shape
        return isinstance(value.__self__, type) and _is_pure(value.__func__)
    if isinstance(value, functools.partial) and value.func is qml.math.ar.do:  # qml.math.sin
        return value.args[0] in _PURE_NAMES
    if not callable(value) or _is_open(value) or not _is_from_library(value):
        return False
    if isinstance(value, type) and issubclass(value, qml.operation.Operator | Exception):
        return True
    if not isinstance(getattr(value, "__self__", None), ModuleType | None):
        return False
    return getattr(value, "__name__", None) in _PURE_NAMES
