"""What limits the gradients

This counts the state vector's arithmetic and traffic for the gradients that fall short of 30x.
In each cycle a core can multiply two vectors, load two and store one, from its first cache, which
gives the least time. Only the passes and the readouts are counted. The rest of the time is Python,
angles and tables for each pass, an address and a sign for each term, and the slower caches.
"""

import functools
import sys

import numba
import numpy as np

import qertify as qt
from benchmarks.timing import duration, measure, print_table
from benchmarks.workloads import WORKLOADS, drawn
from qertify.base.threads import one_thread
from qertify.engines.lanes import LANES
from qertify.engines.registers import RegisterWriter
from qertify.engines.statevector.layout import StateLayout

NAMES = ["4x5-ring", "10x5-crx", "12x6-vqe-600", "16x4-vqe-2000", "LiH-uccsd"]
PER_CYCLE = np.array([2, 2, 1])
"""Vectors multiplied, loaded and stored in a cycle by a core of AMD's Zen 5, from its L1 cache."""


@numba.njit
def squares(number, count):
    """Each product waits three cycles for the last."""
    for _ in range(count):
        number *= number
    return number


def vector_operations(circuit, rows):
    """Multiplications, loads and stores."""
    (cone,) = qt.plan(circuit, "statevector").cones
    layout = StateLayout(cone, few_rows=rows == 1)
    simulation = layout.write(RegisterWriter(circuit.weight_names, circuit.input_names))
    total = np.zeros(3)
    for sweep in simulation.sweeps:
        for walk in sweep.passes:
            tables = len(walk.tables)
            products = 4 * tables + 3 if tables else 4 * len(walk.rotations)
            each = np.array([products, 3 + 2.5 * tables, 3 + 0.5 * tables])
            total += each * sweep.tiles * 2 ** (len(sweep.tile) - 1)
    for measurement in simulation.measurements:
        bundles = len(measurement.bundles)
        total += simulation.size * np.array([bundles + 2, bundles + 2, 1])
    return total * (rows if simulation.wide else -(-rows // LANES))


def line(name, hertz):
    circuit, count = WORKLOADS[name].make(), WORKLOADS[name].rows
    operations = vector_operations(circuit, count)
    call = functools.partial(qt.vjp, circuit, *drawn(circuit, count), np.ones((count, 1)))
    with one_thread():
        seconds = measure(call, 0.3).seconds
    least = (operations / PER_CYCLE).max() / hertz
    traffic = f"{64 * operations[1:].sum() / 1e6:,.1f} MB"
    return [
        name,
        f"{LANES * operations[0] / 1e6:,.2f}",
        traffic,
        duration(least),
        duration(seconds),
    ]


if __name__ == "__main__":
    hertz = 3e7 / measure(lambda: squares(3, 10**7), 0.2).seconds
    print(f"The core runs at {hertz / 1e9:.1f} GHz.\n")
    header = ["Workload", "Million products", "Loaded and stored", "Least time", "One thread"]
    print_table(header, (line(name, hertz) for name in sys.argv[1:] or NAMES))
