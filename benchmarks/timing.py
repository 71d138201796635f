"""What the benchmarks share: where the data is, and how a time is taken and printed."""

import statistics
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
"""Public data, beside the checkout."""


class Timing(NamedTuple):
    seconds: float
    """The median steady-state time of one call."""
    first: float
    """The first call, which includes any compiling."""


def measure(call, budget=1.0):
    """Time ``call()`` once to warm it, then at least once more, for about ``budget`` seconds."""
    first = _once(call)
    deadline = time.perf_counter() + budget
    times = [_once(call)]
    while time.perf_counter() + times[-1] < deadline:
        times.append(_once(call))
    return Timing(statistics.median(times), first)


def duration(seconds):
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def _once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
