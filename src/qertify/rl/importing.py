"""Finding a user's code from a name such as ``plant:Drone`` or ``models/plant.py:Drone``."""

import importlib
import sys
from pathlib import Path

from qertify.errors import InputError


def importable(name: str) -> str:
    """The name as ``module:attribute``. The folder of a file is added to the import path."""
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py"):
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
