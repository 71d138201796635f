"""What copies of an environment have in common, and the generators that they hold.

Both are found by following references from the copies: through attributes and containers, and
through the user's own classes, closures and module globals. A library's code is not entered.
"""

import functools
import gc
import hashlib
import io
import logging
import operator
import pickle
import random
import sys
import threading
import zlib
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from qertify.base.functions import global_names

_PLAIN = frozenset({bool, bytes, complex, float, int, str, type(None)})
_NOT_ENTERED = (logging.Logger, io.IOBase, random.SystemRandom)
_PYTHONS_OWN = ("_abc_impl", "__builtins__", "__loader__", "__slotnames__", "__spec__")
_BORROWING = threading.RLock()  # every thread has the same global generators


class Snapshot(NamedTuple):
    generators: list[object]
    references: list[object]
    """What each shared object refers to. Holding them keeps their identities from being reused."""
    contents: list[object]

    def has_same_objects(self, other: "Snapshot") -> bool:
        """Whether nothing differs but how far the generators have run."""
        return (
            self.contents == other.contents
            and len(self.references) == len(other.references)
            and all(map(operator.is_, self.references, other.references))
        )

    def is_same(self, other: "Snapshot") -> bool:
        return self.generators == other.generators and self.has_same_objects(other)


class SharedState:
    """The objects that two copies both reach, the factory's own, and the global generators.

    ``packages`` are those of the environment's code, which is entered even if it is installed.
    """

    def __init__(self, first: object, second: object, factory: object, packages: set[str]) -> None:
        self._packages = packages
        # The functions of ``np.random`` and ``random`` are methods of the global generators.
        self._objects = self._reachable(
            [factory, np.random.random, random.random, *_torch_generators()]
        )
        of_second = self._reachable([second])
        of_first = self._reachable([first])
        self._objects |= {key: value for key, value in of_first.items() if key in of_second}
        self._generators = list(filter(_is_generator, self._objects.values()))

    def holds(self, value: object) -> bool:
        return id(value) in self._objects

    def snapshot(self) -> Snapshot:
        objects = self._objects.values()
        return Snapshot(
            generators=[_position(generator) for generator in self._generators],
            references=[part for value in objects for part in self._parts(value)],
            contents=[_content(value) for value in objects],
        )

    def reseed_shared(self, label: str) -> None:
        reseed(self._generators, f"shared {label}")

    def own_generators(self, copy: object) -> list[Any]:
        """The copy's own generators. Unless they are seeded, all copies may replay one run."""
        return list(filter(_is_generator, self._reachable([copy], known=self._objects).values()))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Let the shared generators be seeded, and then leave them as the user had them."""
        with _BORROWING:
            states = [_state(generator) for generator in self._generators]
            try:
                yield
            finally:
                for generator, state in zip(self._generators, states, strict=True):
                    _restore(generator, state)

    def _reachable(self, roots: list[object], known: Container[int] = ()) -> dict[int, object]:
        found: dict[int, object] = {}
        while roots:
            value = roots.pop()
            if type(value) not in _PLAIN and id(value) not in found and id(value) not in known:
                found[id(value)] = value
                roots += self._parts(value)
        return found

    def _parts(self, value: Any) -> list[object]:
        kind = type(value)  # isinstance would ask for __class__, which a proxy may refuse
        if kind is FunctionType:
            parts: list[object] = [*(value.__closure__ or ())]
            if self._is_users(value.__module__):
                parts += [value.__defaults__, value.__kwdefaults__, value.__dict__]
                parts += map(value.__globals__.get, global_names(value.__code__))
            return parts
        if issubclass(kind, type | ModuleType):
            is_class = issubclass(kind, type)
            if not self._is_users(value.__module__ if is_class else value.__name__):
                return []
            members = [item for name, item in vars(value).items() if name not in _PYTHONS_OWN]
            return [*members, *(value.__bases__ if is_class else ())]
        is_namespace = kind is dict and "__spec__" in value
        if is_namespace or _is_generator(value) or issubclass(kind, _NOT_ENTERED):
            return []
        return gc.get_referents(value)

    def _is_users(self, module: str | None) -> bool:
        package = str(module).partition(".")[0]
        if package in sys.stdlib_module_names or package in ("gymnasium", "qertify"):
            return False
        file = str(getattr(sys.modules.get(package), "__file__", ""))
        return package in self._packages or not ("site-packages" in file or "dist-packages" in file)


def _content(value: Any) -> object:
    """What can change in an object while its references stay. An iterator may always have moved."""
    kind = type(value)
    if issubclass(kind, np.ndarray):
        return zlib.crc32(value.tobytes())
    return object() if issubclass(kind, Iterator) and not issubclass(kind, io.IOBase) else None


def _torch_generators() -> list[Any]:
    """Torch's global generator, if Torch is in use."""
    return [sys.modules["torch"].default_generator] if "torch" in sys.modules else []


def _is_generator(value: object) -> bool:
    return _is_generator_type(type(value))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _is_generator_type(kind: type) -> bool:
    kinds = (
        np.random.BitGenerator,
        np.random.RandomState,
        random.Random,
        *map(type, _torch_generators()),
    )
    return issubclass(kind, kinds) and not issubclass(kind, random.SystemRandom)


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state()


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def reseed(generators: Iterable[Any], label: str) -> None:
    """Give each generator a seed of its own, which depends only on the label and its position."""
    for number, generator in enumerate(generators):
        digest = hashlib.blake2s(f"{label} {number}".encode(), digest_size=4).digest()
        seed = int.from_bytes(digest)
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(seed).state
        elif isinstance(generator, np.random.RandomState | random.Random):
            generator.seed(seed)
        else:
            generator.manual_seed(seed)


def _position(generator: Any) -> bytes:
    """A generator's state, in a form that can be compared."""
    state = _state(generator)
    return pickle.dumps(state.numpy() if hasattr(state, "numpy") else state)
