"""The worked example of Proposition 1 in "Entanglement as a Structural Complexity Axis"."""

import numpy as np

from qertify.circuits import Circuit, CircuitBuilder
from qertify.complexity import analyze
from qertify.models import CircuitModel, Head
from qertify.studies.experiments.claims import Rule, above, count
from qertify.studies.experiments.classifiers import FISHER_ROWS, INPUT_SCALE
from qertify.studies.experiments.experiment import Experiment, Plot
from qertify.studies.experiments.quantities import average, difference

WIRINGS: dict[str, tuple[str, list[tuple[int, int]]]] = {
    "no CNOT": ("ry", []),
    "CNOT 0 to 1": ("ry", [(0, 1)]),
    "CNOT 1 to 0": ("ry", [(1, 0)]),
    "commuting": ("rz", [(1, 0)]),
    "CNOT 1 to 0 twice": ("ry", [(1, 0), (1, 0)]),
}
"""The trainable rotation of qubit 1, and the CNOTs that follow it."""


def two_qubits(wiring: str) -> Circuit:
    rotation, cnots = WIRINGS[wiring]
    builder = CircuitBuilder(2)
    for qubit, feature in enumerate(builder.inputs(2)):
        builder.ry(INPUT_SCALE * feature, qubit)
    builder.ry(builder.weight("theta0"), 0)
    builder.add(rotation, [1], builder.weight("theta1"))
    for pair in cnots:
        builder.add("cnot", pair)
    return builder.build("Z0")


def worked_example(wiring: str, seed: int) -> dict[str, float]:
    """The Fisher figures of the two-qubit circuit at weights drawn uniformly."""
    rng = np.random.default_rng(seed)
    weights, inputs = rng.uniform(0, 2 * np.pi, 2), rng.uniform(-1, 1, (FISHER_ROWS, 2))
    model = CircuitModel.start(two_qubits(wiring), Head("sigmoid"), weights=weights)
    found = analyze(model, inputs, entanglement=False)
    return {name: getattr(found, name) for name in ("rank", "live_weights", "effective_dimension")}


def _has_rank(wiring: str, rank: int) -> Rule:
    return count(average("rank", wiring=wiring), rank)


EXPERIMENTS = [
    Experiment(
        "worked-example",
        "On two qubits, a CNOT raises the Fisher rank only if it wakes a weight",
        worked_example,
        {"wiring": [*WIRINGS]},
        quick={},
        shown=["rank", "live_weights", "effective_dimension"],
        claims={
            "With no CNOT the rank is 1": _has_rank("no CNOT", 1),
            "A CNOT from the readout's qubit leaves it at 1": _has_rank("CNOT 0 to 1", 1),
            "A CNOT onto the readout's qubit raises it to 2": _has_rank("CNOT 1 to 0", 2),
            "It stays at 1 if the rotation commutes with the readout": _has_rank("commuting", 1),
            "Lemma 2: adding an entangling gate never lowers the rank": above(
                difference("rank", "wiring", "CNOT 1 to 0 twice", "CNOT 1 to 0"), bar=-0.5
            ),
        },
        plots=[Plot("wiring", ["effective_dimension"], by=None)],
        assumed=(
            "The encoding is RY(pi x), weights are uniform in [0, 2 pi), and alpha is 1. commuting"
            " is the first failure mode: RZ on qubit 1, then the CNOT from 1 to 0. The second CNOT"
            " is our test of Lemma 2: it cancels the first."
        ),
    )
]
