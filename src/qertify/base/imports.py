"""Modules, optional dependencies and a user's own code, imported on first use."""

import importlib
import sys
import threading
from pathlib import Path
from typing import Any

from qertify.errors import InputError, MissingExtraError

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


def importable(name: str) -> str:
    """``models/plant.py:Drone`` as ``plant:Drone``, with its folder added to the import path."""
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py"):
        if file and "" not in sys.path:  # a command does not look in the current folder by itself
            sys.path.append("")
        return name
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {file}.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    found = getattr(importlib.import_module(path.stem), "__file__", None)
    if found is None or not path.samefile(found):
        raise InputError(f"Python already has another module named {path.stem}. Rename {file}.")
    return f"{path.stem}:{attribute}"
