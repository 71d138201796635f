"""Kernels under Ctrl-C and on a bad disk. What could crash runs in a process of its own."""

import errno
import importlib
import os
import signal
import subprocess
import sys
import tempfile

import pytest
from numba.core import event
from numba.core.codegen import JITCodeLibrary

from qertify.base import kernel_cache

KERNELS = """
import numpy as np
from qertify.base.jit import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def arrays(steps):
    total = np.zeros(1)
    for step in range(steps):
        total[0] += np.sin(step)
    return total, np.ones(2), np.ones(3)
"""
INTERRUPTED = """
import signal
from my_kernels import arrays

def repeat(steps):  # apart, as Python 3.14 can raise a loop's interrupt outside its try block
    while True:
        total, two, three = arrays(steps)
        assert len(two) + len(three) == 5

arrays(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for press in range(200):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        repeat(20_000 if press % 2 else 1)
    except KeyboardInterrupt:
        pass
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Import the kernels anew, as another process would."""
    (tmp_path / "my_kernels.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    kernel_cache._announce_not_kept.cache_clear()

    def load():
        sys.modules.pop("my_kernels", None)
        return importlib.import_module("my_kernels").double

    yield load
    sys.modules.pop("my_kernels", None)


@pytest.mark.skipif(os.name != "posix", reason="needs a timer signal")
def test_an_interrupt_during_a_kernel_is_a_keyboard_interrupt(fresh, tmp_path):
    for _ in ("compiled", "from the cache"):
        done = subprocess.run(
            [sys.executable, "-c", INTERRUPTED], cwd=tmp_path, capture_output=True, timeout=120
        )
        assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c_while_cached_code_loads_waits_for_it(fresh, ctrl_c, monkeypatch):
    fresh()(1)
    set_object = JITCodeLibrary._set_compiled_object

    def press(library, code):
        signal.raise_signal(signal.SIGINT)
        set_object(library, code)

    monkeypatch.setattr(JITCodeLibrary, "_set_compiled_object", press)
    double = fresh()
    with pytest.raises(KeyboardInterrupt):
        double(1)
    assert double.signatures
    assert double(4) == 8


def test_ctrl_c_stops_a_compile_between_passes(fresh, ctrl_c):
    class Press(event.RecordingListener):
        def on_start(self, started):
            signal.raise_signal(signal.SIGINT)

    double = fresh()
    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:compile", Press()):
        double(1)
    assert not double.signatures
    assert double(4) == 8


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:500] + bytes(50) + content[550:],
    ],
)
def test_a_damaged_cache_is_compiled_again_and_mended(fresh, tmp_path, damage):
    assert (fresh()(1), fresh()(1.5)) == (2, 3)
    for file in (tmp_path / "cache").rglob("*.nbc"):
        file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 2):
        double = fresh()
        assert (double(1.5), double(1)) == (3, 2)
        assert double.stats.cache_hits.total() == hits


@pytest.mark.parametrize(
    ("module", "name", "code"),
    [(os, "fsync", errno.ENOSPC), (tempfile, "TemporaryFile", errno.EROFS)],
)
def test_a_full_or_read_only_disk_costs_only_the_cache(
    fresh, tmp_path, monkeypatch, capsys, module, name, code
):
    def fail(*arguments, **keywords):
        raise OSError(code, os.strerror(code))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(module, name, fail)
    assert (fresh()(1), fresh()(1.5)) == (2, 3)
    assert capsys.readouterr().err.count("NUMBA_CACHE_DIR") == 1
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


@pytest.fixture
def ctrl_c():
    """A test run in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
