"""The names of problems and circuits: shortcuts, each resolved once into an object."""

import inspect
import pkgutil
from typing import Any

from qertify.base.checks import check_choice
from qertify.base.imports import importable, load_module
from qertify.errors import InputError
from qertify.graphs.policy import CircuitKind
from qertify.graphs.problem import Problem

# Each of these modules defines PROBLEM.
PROBLEM_MODULES = {
    "tsp": "qertify.graphs.tsp.problem",
    "maxcut": "qertify.graphs.vertex.maxcut",
    "mis": "qertify.graphs.vertex.independent_set",
    "vertex-cover": "qertify.graphs.vertex.cover",
    "qubo": "qertify.graphs.discrete.qubo",
    "assignment": "qertify.graphs.discrete.assignment",
    "matching": "qertify.graphs.discrete.matching",
    "qap": "qertify.graphs.discrete.qap",
    "colouring": "qertify.graphs.discrete.colouring",
    "knapsack": "qertify.graphs.discrete.knapsack",
    "set-packing": "qertify.graphs.discrete.set_packing",
    "flow-shop": "qertify.graphs.discrete.flow_shop",
}


def find_problem(problem: str | Problem[Any] | type[Problem[Any]]) -> Problem[Any]:
    """The problem that ``problem`` names or is.

    Args:
        problem: ``"tsp"``, ``"maxcut"``, ``"mis"``, ``"vertex-cover"``, ``"qubo"``,
            ``"assignment"``, ``"matching"``, ``"qap"``, ``"colouring"``, ``"knapsack"``,
            ``"set-packing"``, ``"flow-shop"``, ``"module:object"``, or a ``Problem`` or its class.

    Returns:
        The ``Problem``.

    Example:
        >>> import qertify as qt
        >>> qt.graphs.find_problem("Max-Cut").maximise
        True
    """
    if isinstance(problem, str) and ":" not in problem:
        return built_in_problem(problem)
    found: Problem[Any] = _own(problem, Problem, "qertify.Problem")
    if getattr(found, "maximise", None) not in (True, False):
        raise InputError(
            f"{found.name} does not say which way is better. Set maximise = True or False in it."
        )
    return found


def built_in_problem(name: str) -> Problem[Any]:
    """The problem that ships under a name. This never imports the user's code."""
    known = {key.replace("-", ""): module for key, module in PROBLEM_MODULES.items()}
    known["coloring"] = known["colouring"]
    module = known.get(name.lower().replace("-", "").replace("_", ""))
    if module is None:
        raise InputError(
            f"There is no problem called {name!r}. Choose one of {', '.join(PROBLEM_MODULES)}, or"
            " module:object for your own."
        )
    problem: Problem[Any] = load_module(module).PROBLEM
    return problem


def find_circuit(problem: Problem[Any], circuit: object) -> CircuitKind:
    """The problem's circuit of that name, or the user's, as an object or ``"module:object"``."""
    if isinstance(circuit, str) and ":" not in circuit:
        check_choice(f"The circuit for {problem.name}", circuit, problem.circuits)
        return problem.circuits[circuit]
    base = load_module("qertify.graphs.own_circuit").GraphCircuit
    design = _own(circuit, base, "qertify.GraphCircuit")
    return CircuitKind("own_circuit.OwnCircuitPolicy", ("rules", "example"), {"design": design})


def _own(given: Any, base: type, base_name: str) -> Any:
    """The user's object, from itself, its class or ``"module:object"``."""
    if isinstance(given, str):
        try:
            given = pkgutil.resolve_name(importable(given))
        except InputError:
            raise
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"Cannot import {given}: {error}. Give file.py:object or module:object, such as"
                " knapsack.py:Knapsack."
            ) from error
    if isinstance(given, type) and issubclass(given, base):
        if inspect.isabstract(given):
            missing = ", ".join(sorted(vars(given)["__abstractmethods__"]))
            raise InputError(f"{given.__name__} lacks methods that it needs. Write {missing}.")
        try:
            inspect.signature(given).bind()
        except TypeError as error:
            raise InputError(
                f"{given.__name__} takes arguments ({error}). Give an object made from it."
            ) from None
        given = given()
    if not isinstance(given, base):
        raise InputError(f"Expected a name or a subclass of {base_name}, not {given!r}.")
    return given
