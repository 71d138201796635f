"""The files that a task reads, so that its stored cells are dropped once one of them changes.

No reading of the code finds a path that it pieces together, so each cell is watched as it runs.
"""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from qertify.base.files import is_file
from qertify.base.opened_files import watching_files
from qertify.errors import InputError
from qertify.studies.fingerprint import combined, content_digest, is_installed
from qertify.studies.store import Store

Stamp = tuple[int, int] | None
"""A file's size and time of change, or ``None`` if there is no such file."""

_CHANGED = "changed during the run"
"""Stands for a digest, and equals none."""
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/usr/share/zoneinfo")
_PACKAGE_FINDERS = ("importlib.metadata", "importlib_metadata", "stevedore")


@contextmanager
def watched(named: Iterable[Path]) -> Iterator[dict[Path, Stamp]]:
    """Yield a dict that ends up with the files that the block read, each as it was at the time.

    The ``named`` ones count as read, as a C library may do that unseen. A file that is written
    before it is read is an output, and one that is gone at the end was scratch.
    """
    read: dict[Path, Stamp] = {}
    written: set[Path] = set()
    unseen = {path: stamp_of(path) for path in named}

    def note(path: Path, reads: bool) -> None:
        if path not in read and path not in written:
            if not reads:
                written.add(path)
            elif _may_be_data(path) and not _is_finding_packages():
                read[path] = stamp_of(path)

    inputs: dict[Path, Stamp] = {}
    with watching_files(note):
        yield inputs
    for path, stamp in (unseen | read).items():
        if path not in written and (stamp is None or path.exists()):
            inputs[path] = stamp


class Inputs:
    """What a store knows of each task's files, kept up to date as cells finish."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._epochs: dict[str, int] = {}
        self._stamps: dict[tuple[str, Path], Stamp] = {}

    def epoch(self, task: str) -> int:
        """How often the task's files have been found changed. It is part of each cell's key."""
        if task not in self._epochs:
            epoch, files = self._store.inputs.get(task, (0, {}))
            changed = next((name for name in files if _digest(Path(name)) != files[name]), None)
            if changed is not None:
                print(f"qertify: {changed} has changed, so cells run again.", file=sys.stderr)
                epoch += 1
            self._epochs[task] = epoch
        return self._epochs[task]

    def note(self, task: str, read: Mapping[Path, Stamp]) -> None:
        """Store what a cell read. This must come before the cell itself is stored."""
        if self._store.path is None:
            return
        epoch, known = self._store.inputs.get(task, (0, {}))
        known = known if epoch == self.epoch(task) else {}
        news = {}
        for path, stamp in read.items():
            name = _portable_name(path)
            if (task, path) not in self._stamps:
                self._stamps[task, path] = stamp
                digest = _digest(path)
                is_steady = stamp == stamp_of(path) and digest == known.get(name, digest)
                news[name] = digest if is_steady else _CHANGED
            elif stamp != self._stamps[task, path] and _digest(path) != known.get(name):
                news[name] = _CHANGED
        news = {name: digest for name, digest in news.items() if digest != known.get(name)}
        if news or epoch != self.epoch(task):
            self._store.add_inputs(task, self.epoch(task), news)


def _may_be_data(path: Path) -> bool:
    return not (
        path.suffix in (".nbc", ".nbi")  # compiled kernels
        or any(map(path.is_relative_to, _SYSTEM_FOLDERS))
        or is_installed(path)
    )


def _is_finding_packages() -> bool:
    """Qiskit's search for plug-ins lists every folder on the path, and keeps a cache of its own."""
    modules = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return any(str(name).startswith(_PACKAGE_FINDERS) for name in modules)


def _portable_name(path: Path) -> str:
    """Relative inside the current folder: run from another, the task may read that one's file."""
    with suppress(ValueError):
        return str(path.relative_to(Path.cwd()))
    return str(path)


def stamp_of(path: Path) -> Stamp:
    with suppress(OSError, ValueError):
        status = path.stat()
        return (0, 0) if path.is_dir() else (status.st_size, status.st_mtime_ns)
    return None


def file_stamp(source: str | Path) -> Stamp:
    """What tells a cache that a file has changed. ``None`` if ``source`` is not a file."""
    return stamp_of(Path(source)) if is_file(source) else None


def _digest(path: Path) -> str:
    """Digest what a file holds, or the names in a folder."""
    with suppress(InputError, OSError, ValueError):
        return content_digest(path) or combined(sorted(os.listdir(path)))  # noqa: PTH208
    return "missing"
