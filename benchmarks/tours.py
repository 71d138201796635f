"""Time of one greedy tour of the published equivariant circuit.

The first table takes the depth-1 closed form to sizes that no state vector holds. Its peak memory
is that of the whole process so far. The second runs the same circuit on PennyLane's
`lightning.qubit`, as bare tapes with one pass for all the probabilities, and checks that both give
the same tour. Times are medians after a first call.
"""

import resource
import sys
from itertools import combinations

import numpy as np

from benchmarks.timing import DATA, duration, measure, print_table
from qertify.graphs.tsp.equivariant import EquivariantPolicy
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.problem import PROBLEM

USA = DATA / "tsplib" / "usa13509.tsp"
GAMMAS, BETAS = [1.0, 0.5, -0.3], [1.1, 0.2, -0.1]


def lightning_tour(device, lengths, gammas, betas):
    """The same circuit as bare tapes on the device, which spares the cost of a QNode."""
    import pennylane as qml

    size, tour = len(lengths), [0]
    pairs = list(combinations(range(size), 2))
    couplings = [
        [qml.IsingZZ(gamma * np.arctan(lengths[pair]), pair) for pair in pairs] for gamma in gammas
    ]
    while len(left := [city for city in range(size) if city not in tour]) > 1:
        gates = [qml.Hadamard(city) for city in range(size)]
        for layer, beta in zip(couplings, betas, strict=True):
            gates += layer + [qml.RX(np.pi * beta, city) for city in left]
        # One pass for all the probabilities is quicker than one for each <Z_u Z_v>.
        probabilities = device.execute(
            qml.tape.QuantumScript(gates, [qml.probs([tour[-1], *left])])
        )
        signed, correlations = np.subtract(*probabilities.reshape(2, -1)), []
        for _ in left:
            zero, one = signed.reshape(2, -1)
            correlations.append(zero.sum() - one.sum())
            signed = zero + one
        tour.append(left[np.argmax(lengths[tour[-1], left] * correlations)])
    return tour + left


def against_lightning(size, depth):
    import pennylane as qml

    points, angles = np.random.default_rng(size).random((size, 2)), (GAMMAS[:depth], BETAS[:depth])
    policy = EquivariantPolicy.from_angles(*angles, "skolik")
    device = qml.device("lightning.qubit", wires=size)
    cities = Cities.from_coordinates(points, unit=1.0)
    ours = measure(lambda: policy.tour(cities))
    peer = measure(lambda: lightning_tour(device, cities.matrix(), *angles))
    assert policy.tour(cities).tolist() == lightning_tour(device, cities.matrix(), *angles), (
        "the tours differ"
    )
    times = map(duration, (ours.seconds, peer.seconds))
    return [size, depth, *times, f"{peer.seconds / ours.seconds:,.0f}x"]


def at_scale(cities):
    policy = EquivariantPolicy.from_angles(1.0, 1.1)
    seconds = measure(lambda: policy.tour(cities), budget=0.3).seconds
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / megabyte
    each_pair = f"{1e9 * seconds / cities.size**2:.1f} ns"
    return [cities.name, f"{cities.size:,}", duration(seconds), each_pair, f"{peak:.0f} MB"]


if __name__ == "__main__":
    instances = [PROBLEM.generate(size, np.random.default_rng(0)) for size in (100, 1000, 4000)]
    instances += [PROBLEM.load(USA)] if USA.exists() else []
    print("## Large instances\n")
    header = ["Instance", "Cities", "Depth-1 tour", "Time / cities²", "Peak memory"]
    print_table(header, map(at_scale, instances))
    print("## Beside lightning.qubit\n")
    rows = (against_lightning(size, depth) for size, depth in [(10, 1), (15, 1), (10, 3), (16, 3)])
    print_table(["Cities", "Depth", "qertify", "lightning.qubit", "Speed-up"], rows)
