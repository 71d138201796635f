"""Digests of a task and its settings, so that a stored cell is reused only for the same work.

cloudpickle and joblib cannot do this: the first writes line numbers and random class ids, and the
second knows a function by its name or its own text alone.
"""

import copyreg
import functools
import hashlib
import importlib.util
import io
import itertools
import os
import pickle
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from qertify.base.files import is_file
from qertify.base.functions import operands
from qertify.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
_LONGEST_PATH = 4096
_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "pandas",
    "gymnasium",
    "networkx",
    "qiskit",
    "qiskit-aer",
    "qiskit-ibm-runtime",
    "pennylane",
)


@functools.cache
def source_digest() -> str:
    """Digest the parts of qertify that compute: any edit or upgrade changes it."""
    files = sorted(path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".json"))
    computing = (
        path for path in files if path.relative_to(_PACKAGE).parts[0] not in ("cli", "report")
    )
    return combined(map(_file_digest, computing))


def task_digest(task: object) -> tuple[str, set[Path]]:
    """Digest a task with the code and values that it refers to, qertify and the libraries.

    The files that it names come second. Whether it reads or writes them shows only when it runs.
    """
    digester = _Digester()
    digest = combined([source_digest(), *map(_version, _LIBRARIES), digester.digest(task)])
    return digest, digester.files()


def value_digest(value: object) -> tuple[str, set[Path]]:
    """Digest a setting, with what the files that it names hold. Those come second."""
    digester = _Digester()
    digest = digester.digest(value)
    files = digester.files()
    if files and isinstance(value, str | Path):  # the study's folder may have moved
        digest = Path(value).name
    return combined([digest, *map(content_digest, sorted(files))]), files


def content_digest(path: Path) -> str | None:
    """Digest a file, or a folder that stands for one, as a Parquet or Zarr data set does."""
    if not _holds_data(path):
        return None
    if is_file(path):
        return _file_digest(path)
    files = sorted(filter(is_file, path.rglob("*")))
    return combined((str(file.relative_to(path)), _file_digest(file)) for file in files)


def combined(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, to a library or to qertify."""
    path = Path(os.path.realpath(path))
    homes = (_PACKAGE, Path(sysconfig.get_path("stdlib")).resolve())
    is_in_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_in_library or any(map(path.is_relative_to, homes))


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("qertify.")


def is_users(module_name: str | None) -> bool:
    """Whether a module is the user's script, notebook or file, and not an installed library."""
    module = sys.modules.get(module_name or "")
    return (
        module is None
        or module_name == "__main__"
        or _is_users_file(getattr(module, "__file__", None))
    )


class _Digester:
    """Pickles values into a hash.

    Pickle saves a function by name alone, so the user's own are described instead.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, str]] = {}
        self._texts: set[str] = set()

    def files(self) -> set[Path]:
        """The files that the digested values name."""
        return {path.absolute() for path in map(Path, self._texts) if _holds_data(path)}

    def digest(self, value: object) -> str:
        stream = io.BytesIO()
        pickler = _Pickler(stream, protocol=5)
        pickler.digester = self
        try:
            pickler.dump(value)
        # What cannot be compared is never the same.
        except (pickle.PicklingError, RecursionError, ValueError):
            return uuid.uuid4().hex
        return hashlib.sha256(stream.getbuffer()).hexdigest()

    def stand_in(self, value: Any) -> bytes | None:
        if isinstance(value, str | Path):
            if len(str(value)) < _LONGEST_PATH:
                self._texts.add(str(value))
            return repr(value).encode()
        if isinstance(value, set | frozenset):  # their order differs between processes
            return combined(sorted(map(self.digest, value))).encode()
        if not (
            callable(value) or isinstance(value, ModuleType | CodeType | property | classmethod)
        ):
            return None
        if id(value) not in self._seen:
            if (parts := _parts(value)) is None:
                return None
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, combined(map(self.digest, parts))
        return self._seen[id(value)][1].encode()


class _Pickler(pickle.Pickler):
    digester: _Digester

    def persistent_id(self, value: Any) -> bytes | None:
        return self.digester.stand_in(value)

    def reducer_override(self, value: Any) -> Any:
        try:
            return (
                NotImplemented if type(value) in copyreg.dispatch_table else value.__reduce_ex__(5)
            )
        # A lock or a connection has no value to compare, but the object that holds it may.
        except Exception:
            return list, (
                [type(value).__qualname__, dict(value) if isinstance(value, Mapping) else None],
            )


def _parts(value: Any) -> list[Any] | None:
    """What makes a piece of code what it is, leaving out its file and line numbers.

    ``None`` leaves it to pickle.
    """
    match value:
        case CodeType():
            imported = map(_imported, operands(value, "IMPORT_NAME"))
            return [value.co_code, value.co_names, value.co_varnames, *value.co_consts, *imported]
        case ModuleType() if is_users(value.__name__):
            return _members(value)
        case ModuleType():
            return [value.__name__, _version(value.__name__)]
        case type() if is_users(value.__module__):
            return [*value.__bases__, *_members(value)]
        case type():
            return _installed(value)
        case FunctionType():
            return _function_parts(value)
        case property():
            return [value.fget]
    is_decorated = hasattr(type(value), "__get__") and hasattr(value, "__wrapped__")
    return [value.__wrapped__] if is_decorated else None


def _function_parts(function: FunctionType) -> list[Any]:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if not is_users(function.__module__):
        return [*_installed(function), *(enclosed if "<locals>" in function.__qualname__ else ())]
    names = operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    # As bytes, a script's own name is not taken for a data file, whose comments would count.
    scope = function.__globals__ | {"__file__": str(function.__globals__.get("__file__")).encode()}
    named = [scope[name] for name in names if name in scope]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *enclosed, *named]


def _installed(value: Any) -> list[str]:
    return [value.__module__, value.__qualname__, _version(value.__module__)]


def _members(owner: object) -> list[Any]:
    members = sorted(vars(owner).items())
    shown = (member for member in members if callable(member[1]) or not member[0].startswith("__"))
    return list(itertools.chain.from_iterable(shown))


def _imported(name: str) -> object:
    """A module that a function imports, if it is the user's. A library's version is enough."""
    top = name.partition(".")[0]
    with suppress(Exception):  # the cell will report what is wrong with it
        spec = importlib.util.find_spec(top)
        if spec and _is_users_file(spec.origin):
            return importlib.import_module(name)
    return _version(top)


def _holds_data(path: Path) -> bool:
    return is_file(path) or (path.suffix in (".parquet", ".zarr") and os.path.isdir(path))  # noqa: PTH112


@functools.cache
def _is_users_file(file: str | None) -> bool:
    return file is not None and is_file(file) and not is_installed(Path(file))


@functools.cache
def _version(name: str) -> str:
    top = name.partition(".")[0]
    return next((found.version for found in metadata.distributions(name=top)), "") if top else ""


def _file_digest(path: str | Path) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
