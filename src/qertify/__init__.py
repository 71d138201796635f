"""Train quantum-circuit models fast, and certify how well they generalise.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that the command
starts at once.
"""

import lazy_loader

from qertify.base.imports import IMPORTING

__version__ = "0.2.0"

_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with IMPORTING:
        return _import_name(name)
