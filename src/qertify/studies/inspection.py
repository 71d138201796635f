"""``inspect``: what a circuit or a saved model is made of, with no data needed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.records import HIDDEN, Result
from qertify.base.text import wrapped
from qertify.circuits import Circuit, drawing, light_cone
from qertify.complexity import Plateau, barren_plateau, effective_dimension
from qertify.complexity.analysis import computed_on
from qertify.complexity.fisher import fisher_eigenvalues
from qertify.engines import plan
from qertify.errors import InputError, TooLargeError
from qertify.models import CircuitModel, Head
from qertify.models.conditions import EXACT, conditions_text
from qertify.models.predictor import predictor_in

_ROWS = 40
_MOST_CYCLES = 1e8
"""For one row's Jacobian. The spectrum and the plateau check take about 170 rows."""


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Result):
    """A circuit's size, light cone, engine and Fisher spectrum.

    Attributes:
        subject: What was inspected, in words.
        qubits: How many qubits the circuit has.
        gates: How many gates, without its noise channels.
        inputs: How many inputs.
        weights: How many weights.
        live_qubits: The qubits that can change a readout.
        live_weights: How many weights can.
        dead_weights: How many cannot.
        dead_weight_names: Their names.
        dead_input_names: The inputs that no readout depends on.
        readouts: The readouts, as text.
        drawing: The circuit as text, with dead gates in braces.
        circuit: The circuit itself.
        seed: The seed of the random inputs and weights.
        engine: The exact engine that would run it, or ``None`` if none can.
        engine_reason: Why.
        fisher_note: Where the Fisher matrix was taken, or why it was not.
        fisher_eigenvalues: Its spectrum, largest first. This and the rest may be ``None``.
        effective_dimension: As in ``analyze``.
        rank: How many of the eigenvalues are not zero.
        plateau: The check for a barren plateau.
    """

    subject: str
    qubits: int
    gates: int
    inputs: int
    weights: int
    live_qubits: tuple[int, ...]
    live_weights: int
    dead_weights: int
    dead_weight_names: tuple[str, ...]
    dead_input_names: tuple[str, ...]
    readouts: tuple[str, ...]
    drawing: str
    circuit: Circuit = field(metadata=HIDDEN)
    seed: int
    engine: str | None = None
    engine_reason: str = ""
    fisher_note: str = ""
    fisher_eigenvalues: FloatArray | None = None
    effective_dimension: float | None = None
    rank: int | None = None
    plateau: Plateau | None = None

    def engine_text(self) -> str:
        return (
            f"Engine: {self.engine}; {self.engine_reason}." if self.engine else self.engine_reason
        )

    def fisher_text(self) -> list[str]:
        """The spectrum and the plateau check, in a few sentences."""
        if self.fisher_eigenvalues is None:
            return [self.fisher_note]
        largest = " ".join(
            f"{value:.3g}" for value in self.fisher_eigenvalues[: min(self.rank or 1, 8)]
        )
        return [
            (
                f"Fisher spectrum, {self.fisher_note}: effective dimension"
                f" {self.effective_dimension:.1f}, rank {self.rank}. Largest eigenvalues:"
                f" {largest}."
            ),
            *([] if self.plateau is None else [str(self.plateau)]),
        ]

    def __str__(self) -> str:
        sentences = [*drawing.describe(self.circuit), self.engine_text(), *self.fisher_text()]
        legend = f"{self.subject} In the drawing, @ is a control and a gate in braces is dead."
        body = "\n".join(wrapped(sentence, rest="  ") for sentence in sentences)
        return "\n\n".join([wrapped(legend), self.drawing, body])


def inspect(subject: Any, seed: int = 0) -> Inspection:
    """Draw and describe a circuit, a fitted estimator or pipeline, or any policy.

    The Fisher matrix is taken over random inputs. For its value on your own rows, call ``analyze``.

    Args:
        subject: A circuit, or anything trained.
        seed: Draws the inputs, and the weights of a circuit that has not been trained.

    Returns:
        Its size, light cone, dead weights, engine and Fisher spectrum, with a drawing.

    Example:
        >>> import qertify as qt
        >>> qt.inspect(qt.hardware_efficient(4, 2, "none")).live_weights
        3
    """
    rng = np.random.default_rng(seed)
    title, where, model = _as_model(subject, rng)
    circuit, cone = model.circuit, light_cone(model.circuit)
    return Inspection(
        subject=title,
        qubits=circuit.qubits,
        gates=len(circuit.without_noise().gates),
        inputs=circuit.n_inputs,
        weights=circuit.n_weights,
        live_qubits=cone.qubits,
        live_weights=len(cone.weights),
        dead_weights=circuit.n_weights - len(cone.weights),
        dead_weight_names=drawing.dead_weights(circuit),
        dead_input_names=drawing.dead_inputs(circuit),
        readouts=tuple(map(str, circuit.readouts)),
        drawing=drawing.draw(circuit),
        circuit=circuit,
        seed=seed,
        **_simulated(model, where, rng),
    )


def _as_model(subject: Any, rng: np.random.Generator) -> tuple[str, str, CircuitModel]:
    """What the subject is, which weights it is taken at, and the model to simulate."""
    if isinstance(subject, Circuit):
        start = CircuitModel.start(subject, Head("identity"), rng)
        return "An untrained circuit.", "of the readouts at random starting weights", start
    found = predictor_in(subject, "inspect", "To read a file, call from_qasm or load first.")
    model = found.core.circuit_model()
    sentences = [found.core.description(), *found.remarks()]
    where = "at the trained weights"
    if (conditions := conditions_text(model.engine, model.noise_text())) != EXACT:
        sentences.append(f"It runs on {conditions}.")
        where += f", on {computed_on(model)}"
    return " ".join(sentences), where, model.simulated()


def _simulated(model: CircuitModel, where: str, rng: np.random.Generator) -> dict[str, Any]:
    """The fields that need an engine, as far as they can be had."""
    circuit = model.circuit
    try:
        chosen = plan(circuit)
    except TooLargeError as error:
        return {
            "engine_reason": str(error),
            "fisher_note": "No Fisher spectrum: the circuit cannot be simulated.",
        }
    fields = {"engine": chosen.engine, "engine_reason": chosen.reason}
    is_live = model.live_parameters[: circuit.n_weights]
    if not is_live.any():
        return fields | {"fisher_note": "No Fisher spectrum: the circuit has no live weights."}
    if len(circuit.readouts) * max(chosen.cycles, 100 * circuit.n_weights) > _MOST_CYCLES:
        return fields | {
            "fisher_note": (
                "No Fisher spectrum: it would take long. qertify.analyze has no such limit."
            )
        }
    inputs = rng.uniform(-1, 1, (_ROWS if circuit.n_inputs else 1, circuit.n_inputs))
    try:
        eigenvalues = fisher_eigenvalues(model, inputs, is_live)
        plateau = barren_plateau(circuit, inputs, int(rng.integers(2**32)))
    except InputError as error:
        return fields | {"fisher_note": f"No Fisher spectrum on random weights and inputs. {error}"}
    return fields | {
        "fisher_note": (
            where + (f", over {_ROWS} random inputs from -1 to 1" if circuit.n_inputs else "")
        ),
        "fisher_eigenvalues": eigenvalues,
        "effective_dimension": effective_dimension(eigenvalues),
        "rank": int(np.count_nonzero(eigenvalues)),
        "plateau": plateau,
    }
