"""A copy of a quantum function that computes with NumPy where the original names another library.

JAX, Torch and ``math`` take only real numbers, so symbols cannot pass through them. The copy has
globals and a closure of its own: the original, its module and the libraries are left as they are.
"""

import functools
import inspect
import itertools
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

import numpy as np

from qertify.base.functions import global_names, rebound
from qertify.base.imports import require
from qertify.circuits.angles import UNARY_FUNCTIONS
from qertify.errors import InputError
from qertify.interop.pennylane_tracing import is_traced

TENSOR_MODULES = ("torch", "jax.numpy", "jax")
_MOST_ITEMS = 1000
_LIBRARIES = {"pennylane", "autoray", "autograd", "numpy", "scipy", "jax", "torch", "qertify"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_SAME_NAME = (
    "abs asin acos atan add subtract multiply divide pow power square sum mean dot matmul array"
    " asarray reshape ravel stack hstack concatenate tile"
)
_IN_NUMPY = {name: name for name in (*UNARY_FUNCTIONS, *_SAME_NAME.split())}
_IN_NUMPY |= {"tensor": "array", "cat": "concatenate", "mul": "multiply", "fabs": "absolute"}


def on_numpy(
    function: Any, static: Mapping[str, Any], modules: Iterable[str]
) -> tuple[Any, dict[str, Any]]:
    """A function and its static arguments, with stand-ins for the named modules and for QNodes.

    Only the user's functions and objects that lead to one of those are copied.
    """
    inner = inspect.unwrap(getattr(function, "func", function))
    copier = _Copier(getattr(inner, "__module__", None), modules)
    return copier.copy(function), {name: copier.copy(value) for name, value in static.items()}


class _Copier:
    def __init__(self, own_module: str | None, modules: Iterable[str]) -> None:
        self._own_module = own_module
        self._qnode = require("pennylane", "pennylane").QNode
        self._copies: dict[int, tuple[Any, Any]] = {}
        """Each original, held so that its id stays its own, and its copy."""
        self._stand_ins: dict[int, Any] = {}
        for name in filter(sys.modules.__contains__, modules):
            module = sys.modules[name]
            self._stand_ins[id(module)] = _StandIn(module, self.copy)
            for function in vars(module).keys() & _IN_NUMPY.keys():
                original = getattr(module, function)
                replacement = functools.partial(_call, original, _IN_NUMPY[function], name)
                self._stand_ins[id(original)] = replacement

    def copy(self, value: Any) -> Any:
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)]
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        if isinstance(value, self._qnode):
            return _UncallableQNode(value, self.copy)
        if self._is_jitted(value):
            return self.copy(value.__wrapped__)  # jax.jit changes no result
        if not self._leads_to_stand_in(value):
            return value
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return MethodType(self.copy(value.__func__), self.copy(value.__self__))
        if isinstance(value, functools.partial):
            return functools.partial(self.copy(value.func), *value.args, **value.keywords)
        if type(value) is dict:
            return {key: self.copy(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.copy, value))
        return self._instance(value)

    def _leads_to_stand_in(self, start: Any) -> bool:
        seen: dict[int, Any] = {}
        pending = [start]
        while pending:
            value = pending.pop()
            is_replaced = isinstance(value, self._qnode) or self._is_jitted(value)
            if is_replaced or id(value) in self._stand_ins:
                return True
            if id(value) not in seen:
                seen[id(value)] = value
                pending += self._parts(value)
        return False

    def _parts(self, value: Any) -> list[Any]:
        """What running or using a value can reach."""
        if isinstance(value, FunctionType):
            # A library's function matters only as a wrapper, such as qml.adjoint(function).
            if not (hasattr(value, "__wrapped__") or self._is_users_function(value)):
                return []
            cells = [one for cell in value.__closure__ or () for one in _contents(cell)]
            defaults = value.__defaults__, value.__kwdefaults__
            return [*self._globals(value).values(), *cells, *defaults]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, functools.partial):
            return [value.func]
        if type(value) in (dict, list, tuple):
            # Only a table of functions is looked into, so that data is never walked.
            items = itertools.islice(value.values() if type(value) is dict else value, _MOST_ITEMS)
            return [item for item in items if callable(item) or isinstance(item, ModuleType)]
        if self._is_plain_object(value):
            return [*self._methods(type(value)).values(), *vars(value).values()]
        return []

    def _is_users(self, module: Any) -> bool:
        """The function's own module is the user's, and so is any that is not installed."""
        package = str(module).partition(".")[0]
        if package in _LIBRARIES or package in sys.stdlib_module_names:
            return False
        path = getattr(sys.modules.get(module), "__file__", None) or ""
        return module == self._own_module or not path.startswith(_INSTALLED)

    def _is_jitted(self, value: Any) -> bool:
        return type(value).__name__ == "PjitFunction" and self._is_users(value.__module__)

    def _is_users_function(self, function: FunctionType) -> bool:
        return self._is_users(function.__globals__.get("__name__"))

    def _is_plain_object(self, value: Any) -> bool:
        """Whether it is of the user's class, and a second object with its attributes is as good."""
        kind = type(value)
        has_own_new = inspect.getattr_static(kind, "__new__") is not object.__new__
        is_simple = not has_own_new and not hasattr(kind, "__del__")
        return is_simple and self._is_users(kind.__module__) and hasattr(value, "__dict__")

    def _globals(self, function: FunctionType) -> dict[str, Any]:
        """The global names that a function of the user's may look up."""
        if not self._is_users_function(function):
            return {}
        used = global_names(function.__code__)
        return {
            name: value
            for name, value in function.__globals__.copy().items()
            if name in used or ("globals" in used and id(value) in self._stand_ins)
        }

    def _methods(self, kind: type) -> dict[str, Any]:
        """The methods that the user wrote, as plain functions."""
        members = {name: one for base in kind.__mro__[::-1] for name, one in vars(base).items()}
        functions = {
            name: member.__func__ if isinstance(member, staticmethod) else member
            for name, member in members.items()
        }
        return {
            name: function
            for name, function in functions.items()
            if isinstance(function, FunctionType) and self._is_users_function(function)
        }

    def _function(self, function: FunctionType) -> FunctionType:
        names = function.__globals__.copy()
        originals = function.__closure__ or ()
        cells = tuple(CellType() for _ in originals)
        twin = rebound(function, names, cells)
        self._copies[id(function)] = function, twin
        twin.__defaults__ = self.copy(function.__defaults__)
        twin.__kwdefaults__ = self.copy(function.__kwdefaults__)
        for cell, original in zip(cells, originals, strict=True):
            for value in _contents(original):
                cell.cell_contents = self.copy(value)
        names.update({name: self.copy(value) for name, value in self._globals(function).items()})
        return twin

    def _instance(self, instance: Any) -> Any:
        """An object of the same class, whose own attributes hide the methods with their copies."""
        kind = type(instance)
        twin = object.__new__(kind)
        self._copies[id(instance)] = instance, twin
        for name, function in self._methods(kind).items():
            is_static = isinstance(inspect.getattr_static(kind, name), staticmethod)
            copied = self.copy(function)
            vars(twin)[name] = copied if is_static else MethodType(copied, twin)
        vars(twin).update({name: self.copy(value) for name, value in vars(instance).items()})
        return twin


class _StandIn:
    """A module, whose functions are looked up through the copier."""

    def __init__(self, module: ModuleType, copy: Callable[[Any], Any]) -> None:
        self._module = module
        self._copy = copy

    def __getattr__(self, name: str) -> Any:
        original = getattr(self._module, name)
        return self._copy(original) if name in (*_IN_NUMPY, "numpy") else original


class _UncallableQNode:
    def __init__(self, qnode: Any, copy: Callable[[Any], Any]) -> None:
        self._qnode = qnode
        self._copy = copy

    def __getattr__(self, name: str) -> Any:
        original = getattr(self._qnode, name)
        return self._copy(original) if name == "func" else original

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "it calls a QNode. Pass that QNode itself: an estimator adds a trained scale and bias"
            " to its readouts"
        )


def _call(original: Callable[..., Any], name: str, module: str, *values: Any, **named: Any) -> Any:
    if module == "math" and not is_traced(values):
        return original(*values, **named)
    kept = {key: one for key, one in named.items() if key not in ("dtype", "device")}
    if "dim" in kept:
        kept["axis"] = kept.pop("dim")
    return getattr(np, name)(*values, **kept)


def _contents(cell: CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:  # the variable has no value yet
        return []
