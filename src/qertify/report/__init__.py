"""Plots and the HTML report, drawn from result records.

The package is itself callable, since ``qertify.report`` names both it and the call
``qertify.report(result)``.
"""

import sys
from types import ModuleType
from typing import Any

from qertify.base.imports import load_module


class _CallablePackage(ModuleType):
    def __call__(self, result: object, path: Any = None) -> Any:
        return load_module("qertify.report.dispatch").report(result, path)

    def __reduce__(self) -> tuple[Any, ...]:
        # Joblib sends it along with any function that names it.
        return load_module, (self.__name__,)


sys.modules[__name__].__class__ = _CallablePackage
