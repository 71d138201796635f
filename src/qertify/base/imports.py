"""Modules and optional dependencies, imported on first use."""

import importlib
import sys
import threading
from typing import Any

from qertify.errors import MissingExtraError

IMPORTING = threading.RLock()
"""Numba comes out half made if two threads import different parts of it at once.

No module may take this lock while it is itself being imported, as ``from qertify import name``
would: that could deadlock.
"""


def load_module(name: str) -> Any:
    with IMPORTING:
        return importlib.import_module(name)


def require(module: str, extra: str) -> Any:
    """Import ``module``, or say which extra installs it."""
    try:
        return load_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with the '{extra}' extra. Run:"
            f' {sys.executable} -m pip install "qertify[{extra}]"'
        ) from error
