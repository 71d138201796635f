"""The cores and memory that this process may use: its container's or SLURM job's, if it has one.

loky and Dask read only the topmost control group, which misses the nested ones that SLURM and
systemd make. So the groups are read here, from the process's own up to the top.
"""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from qertify.base.rounding import figure
from qertify.errors import InputError, TooLargeError

GIB = 2**30
_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_SIMULATION_SHARE = 0.75
"""The rest is for Python, the libraries and the data."""


def memory_limit() -> int:
    """The bytes that this process's simulations may take together."""
    return int(_SIMULATION_SHARE * usable_memory())


def check_memory(size: int, what: str, remedy: str) -> None:
    """Refuse a job of ``size`` bytes that cannot fit, before any of it is allocated."""
    if size > memory_limit():
        raise TooLargeError(
            f"{what} would need {gibibytes(size)} of memory, and {gibibytes(memory_limit())} can"
            f" be used here. {remedy}"
        )


def gibibytes(size: int) -> str:
    if size >= 2**70:  # which a float may not hold
        return f"over 2^{int(size).bit_length() - 31} GiB"
    return f"{figure(size / GIB)} GiB"


def usable_memory() -> int:
    """The bytes that this process may hold. ``QERTIFY_MEMORY_GIB`` lowers it."""
    setting = os.environ.get("QERTIFY_MEMORY_GIB")
    if not setting:
        return _granted_memory()
    if (gib := _positive(setting)) == math.inf:
        raise InputError(
            f"QERTIFY_MEMORY_GIB is {setting!r}; set it to a number above 0, or unset it."
        )
    return int(min(gib * GIB, _granted_memory()))


@functools.cache
def core_count() -> int:
    """The cores that this process may keep busy."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1, _slurm_cores()]
    for group in _control_groups("cpu"):
        version_1 = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        match _words(group / "cpu.max") or version_1:
            case [quota, period]:
                limits.append(_positive(quota) / int(period))
    return math.ceil(min(limits))


@functools.cache
def _granted_memory() -> int:
    import psutil

    limits = [
        psutil.virtual_memory().total,
        2**20 * _slurm("MEM_PER_NODE"),
        2**20 * _slurm("MEM_PER_CPU") * _slurm_cores(),
    ]
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += map(_positive, _words(group / name))
    return int(min(limits))


def _slurm_cores() -> float:
    return min(_slurm("CPUS_PER_TASK"), _slurm("CPUS_ON_NODE"))


def _slurm(name: str) -> float:
    return _positive(os.environ.get(f"SLURM_{name}", ""))


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of the groups that hold this process. Version 2 names no controller."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _GROUPS / controller if controllers else _GROUPS
            own = PurePosixPath(path.lstrip("/"))
            yield from (top / group for group in (own, *own.parents))


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="surrogateescape")
    return ""


def _positive(text: str) -> float:
    """A limit. "max", -1, 0 and nothing at all are the ways to write that there is none."""
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    return math.inf
