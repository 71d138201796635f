"""The planner: cut a circuit to its light cones, and give each the cheapest exact method."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, cast

from qertify.base.limits import check_memory, gibibytes, memory_limit
from qertify.circuits import Gate, Probability
from qertify.circuits.angles import Number
from qertify.circuits.paulis import Frame, Pauli
from qertify.circuits.pruning import live_steps, moving_steps
from qertify.circuits.readouts import PauliString
from qertify.circuits.rotations import Mixing, RotationForm, Step, rewrite, rewrite_with_phase
from qertify.circuits.structure import Structure
from qertify.engines.density.layout import MAX_QUBITS, DensityLayout
from qertify.engines.expansion.layout import ExpansionLayout, TooCostly, shape_of
from qertify.engines.lanes import LANES
from qertify.engines.plans import Amplitudes, Cone, Expected, Goal, Outcomes, Start
from qertify.engines.statevector.layout import WIDE_FOR_FEW_ROWS, StateLayout
from qertify.errors import InputError, TooLargeError

ENGINES = ("auto", "statevector", "pauli")
ASK_FOR_READOUTS = "Or ask for readouts, which need only their light cone."
# Listing an expansion takes about a second for each 1e7 cycles that it will cost to run. Small ones
# are always listed. Larger ones share an allowance, which is lower where a state vector could do
# the job.
_SMALL_EXPANSION = 3e5
_OPTIONAL_ALLOWANCE = 6e6
_ALLOWANCE = 1e8
_EXPANDED_OUTCOME_QUBITS = 12
_SMALL_CONE = 50
_FEW_QUBITS = 12
_TRIALS = (16, 128)
_MOST_TRIES = 2

Layout = StateLayout | DensityLayout | ExpansionLayout
"""A ``Cone`` with a method and its cost."""
Origins = tuple[tuple[int, int], ...]


class _Part(NamedTuple):
    """The least that can be measured alone: one term of a sum, or one probability."""

    readout: int
    strings: tuple[PauliString, ...]
    coefficient: Number | None
    outcomes: tuple[int, ...] = ()


def choose_layouts(structure: Structure, engine: str, goal: Goal) -> list[Layout]:
    """The cheapest exact way found. Raises ``TooLargeError`` if there is none."""
    if not goal.state:
        return _Planner(structure, engine, goal).cheapest()
    if engine == "pauli":
        raise InputError('The Pauli expansion holds no state. Use engine="auto".')
    return [_whole_state(structure, goal)]


def explain(layouts: list[Layout], engine: str) -> str:
    largest = max(layouts, key=lambda layout: layout.cost).description
    why = "the cheapest exact way found" if engine == "auto" else "as asked"
    if len(layouts) == 1:
        return f"the light cone runs as {largest}, {why}"
    methods = Counter(layout.name for layout in layouts)
    counts = " and ".join(f"{count} {name}" for name, count in methods.items())
    return f"{len(layouts)} light cones run separately ({counts}), {why}; the largest is {largest}"


def check_state_fits(qubits: int) -> None:
    """Refuse a whole state that, with the simulator's own and its costate, passes the memory."""
    check_memory(
        48 << qubits, f"A state of {qubits} qubits", f"Use fewer qubits. {ASK_FOR_READOUTS}"
    )


def _whole_state(structure: Structure, goal: Goal) -> StateLayout:
    check_state_fits(structure.qubits)
    gates, own_phase = structure.rebuild()
    form, phase = rewrite_with_phase(cast(list[Gate], gates))
    x_images, z_images = (
        tuple(form.frame.pull_back([(qubit, letter)]) for qubit in range(structure.qubits))
        for letter in "XZ"
    )
    amplitudes = Amplitudes(phase + own_phase, x_images, z_images)
    return StateLayout(Cone(_start_of(structure, goal), form.steps, amplitudes=amplitudes))


def _start_of(structure: Structure, goal: Goal) -> Start | None:
    inputs = len(structure.input_names)
    if goal.resumed:
        return Start(tuple(range(structure.qubits)), inputs, 2**structure.qubits, is_complex=True)
    if structure.amplitude_qubits:
        return Start(structure.amplitude_qubits, 0, inputs, is_complex=False)
    return None


def _parts_of(structure: Structure) -> Iterator[_Part]:
    for position, readout in enumerate(structure.readouts):
        if isinstance(readout, Probability):
            strings = tuple(((qubit, "Z"),) for qubit in readout.qubits)
            yield _Part(position, strings, None, readout.outcomes)
        else:
            yield from (_Part(position, (string,), Number(number)) for number, string in readout)


class _Planner:
    def __init__(self, structure: Structure, engine: str, goal: Goal) -> None:
        gates, _ = structure.rebuild()
        self._engine = engine
        self._qubits = structure.qubits
        self._parts = list(_parts_of(structure))
        self._start = _start_of(structure, goal)
        start_qubits = self._start.qubits if self._start else ()
        self._start_mask = sum(1 << qubit for qubit in start_qubits)
        self._form = rewrite(gates, Frame())
        self._diagonal_form = rewrite(gates, Frame(), keep_z_diagonal=True)
        self._moving = moving_steps(self._form.steps, start_qubits)
        self._non_clifford = {step.origin for step in self._form.steps}
        self._refused_qubits = 0
        self._refused_noise = False
        self._spent = 0.0
        self._has_rows = bool(structure.input_names) or goal.resumed
        self._traced: dict[frozenset[PauliString], tuple[list[Step], int]] = {}
        self._expanded: dict[Hashable, ExpansionLayout] = {}
        self._in_vain: Counter[tuple[int, int]] = Counter()

    def cheapest(self) -> list[Layout]:
        """Either all readouts at once, or each term on its own light cone."""
        together: Layout | None = self._state(self._parts)
        budget = together.cost if together else math.inf
        apart = self._apart(budget)
        if apart is not None:
            budget = sum(layout.cost for layout in apart)
        # Few qubits share most strings.
        if (apart is None or len(apart) != 1) and self._qubits <= _FEW_QUBITS:
            to_beat = min(budget, self._worth_beating(together)) if together else budget
            together = self._expansion(self._parts, to_beat) or together
        if together and (not apart or together.cost <= budget):
            return [together]
        if apart is None:
            raise self._refusal()
        return apart or [StateLayout(Cone(None, ()))]

    def _apart(self, budget: float) -> list[Layout] | None:
        """Tracing many cones is slow, so the first few are tried before the rest are traced."""
        cones: dict[Origins, list[_Part]] = defaultdict(list)
        traced: dict[tuple[PauliString, ...], Origins] = {}
        largest_held = _SMALL_CONE
        for count, part in enumerate(self._parts, 1):
            if part.strings not in traced:
                origins = tuple(step.origin for step in self._light_cone([part])[0])
                traced[part.strings] = origins
                if budget == math.inf and len(origins) > 2 * largest_held:
                    if not self._could_run({origins: [part]}, budget):
                        return None
                    largest_held = len(origins)
            cones[traced[part.strings]].append(part)
            is_trial = budget < math.inf and count in _TRIALS and 4 * count < len(self._parts)
            if is_trial and not self._could_run(cones, budget):
                return None
        return self._layouts(cones, budget)

    def _could_run(self, cones: dict[Origins, list[_Part]], budget: float) -> bool:
        """A trial that spends no allowance."""
        spent = self._spent
        layouts = self._layouts(cones, budget, any_will_do=budget == math.inf)
        self._spent = spent
        return layouts is not None

    def _layouts(
        self, cones: dict[Origins, list[_Part]], budget: float, any_will_do: bool = False
    ) -> list[Layout] | None:
        layouts = []
        # Largest first, so that a refusal comes early.
        for origins in sorted(cones, key=len, reverse=True):
            layout = self._cheaper(cones[origins], budget, any_will_do)
            if layout is None or layout.cost > budget:
                return None
            budget -= layout.cost
            layouts.append(layout)
        return layouts

    def _cheaper(self, parts: Sequence[_Part], budget: float, any_will_do: bool) -> Layout | None:
        """Listing an expansion is slow, so what happened to cones like this one is remembered."""
        steps, support = self._light_cone(parts)
        shape = None
        if not support & self._start_mask and all(part.coefficient is not None for part in parts):
            cone = _cone(None, steps, parts, self._form.frame)
            shape = shape_of(cone)
            if shape in self._expanded:
                return self._expanded[shape].for_cone(cone)
        state = self._state(parts)
        size = len(steps), support.bit_count()
        if state and (any_will_do or self._in_vain[size] >= _MOST_TRIES):
            return state
        expansion = self._expansion(
            parts, min(budget, self._worth_beating(state)) if state else budget
        )
        if expansion and shape:
            self._expanded[shape] = expansion
        self._in_vain[size] = 0 if expansion else self._in_vain[size] + 1
        return expansion or state

    def _light_cone(self, parts: Sequence[_Part]) -> tuple[list[Step], int]:
        key = frozenset(string for part in parts for string in part.strings)
        if key not in self._traced:
            self._traced[key] = live_steps(self._moving, _paulis(parts, self._form.frame))
        return self._traced[key]

    def _state(self, parts: Sequence[_Part]) -> StateLayout | DensityLayout | None:
        if self._engine == "pauli":
            return None
        cone = self._light_cone(parts)[0]
        if any(isinstance(step, Mixing) for step in cone):
            return self._density(cone, parts)
        dead = self._non_clifford - {step.origin for step in cone}
        forms = [self._diagonal_form]
        # With gates such as H in the frame too, there are fewer rotations, and often fewer qubits.
        has_more = len(self._diagonal_form.steps) > len(self._form.steps)
        if has_more and all(part.coefficient is not None for part in parts):
            forms.append(self._form)
        layouts = [self._state_in(form, dead, parts) for form in forms]
        if fitting := list(filter(_fits, layouts)):
            return min(fitting, key=lambda layout: layout.cost)
        self._refused_qubits = min(layout.qubits for layout in layouts)
        return None

    def _state_in(
        self, form: RotationForm, dead: set[tuple[int, int]], parts: Sequence[_Part]
    ) -> StateLayout:
        kept = [step for step in form.steps if step.origin not in dead]
        live, support = live_steps(kept, _paulis(parts, form.frame))
        start = self._start if support & self._start_mask else None
        return StateLayout(_cone(start, live, parts, form.frame))

    def _density(self, steps: list[Step], parts: Sequence[_Part]) -> DensityLayout | None:
        layout = None
        if all(len(part.strings) <= MAX_QUBITS for part in parts):
            layout = DensityLayout.of(_cone(None, steps, parts, self._form.frame))
        if layout is None or 64 * layout.state_vectors(differentiate=True) > memory_limit():
            self._refused_noise = True
            return None
        return layout

    def _expansion(self, parts: Sequence[_Part], budget: float) -> ExpansionLayout | None:
        if self._engine == "statevector":
            return None
        allowance = _ALLOWANCE if budget == math.inf else _OPTIONAL_ALLOWANCE
        budget = min(budget, max(_SMALL_EXPANSION, (allowance - self._spent) / 2))
        widths = [len(part.strings) for part in parts if part.coefficient is None]
        if max(widths, default=0) > _EXPANDED_OUTCOME_QUBITS:
            return None
        if sum(4 << width for width in widths) > budget:
            return None
        live, support = self._light_cone(parts)
        if support & self._start_mask:
            return None
        try:
            layout = ExpansionLayout(_cone(None, live, parts, self._form.frame), budget)
        except TooCostly:
            self._spent += budget / 2
            return None
        self._spent += max(0, layout.cost - _SMALL_EXPANSION)
        return layout

    def _worth_beating(self, layout: Layout) -> float:
        if isinstance(layout, DensityLayout):
            # A large one keeps much the same strings as an expansion, which is slow to list.
            return min(layout.cost, max(layout.cost / 30, _SMALL_EXPANSION / 3))
        # With no inputs, most calls have one row, which costs an expansion as much as eight.
        is_wide = isinstance(layout, StateLayout) and layout.qubits >= WIDE_FOR_FEW_ROWS
        return layout.cost / LANES if is_wide and not self._has_rows else layout.cost

    def _refusal(self) -> TooLargeError:
        if self._engine == "pauli":
            return TooLargeError(
                "The Pauli expansion cannot hold this circuit: it has amplitude inputs, or its"
                ' readouts turn into millions of strings. Use engine="auto".'
            )
        qubits = self._refused_qubits
        too_deep = "; it is also too deep for the Pauli expansion" if self._engine == "auto" else ""
        if self._refused_noise:
            return TooLargeError(
                "No exact engine can hold this noisy circuit: a light cone's density matrix passes"
                f" the limit of {MAX_QUBITS} qubits, or the memory that can be used here{too_deep}."
                " Use fewer qubits or layers, a local entangler such as 'alt', readouts on fewer"
                " qubits, or the approximate engine=qertify.TruncatedPaulis()."
            )
        return TooLargeError(
            f"No exact engine can hold this circuit: a light cone spans {qubits} qubits, so its"
            f" state vector and gradient need {gibibytes(32 << qubits)} of memory, and"
            f" {gibibytes(memory_limit())} can be used here{too_deep}. Use fewer qubits or"
            " layers, a local entangler such as 'alt', readouts on fewer qubits, an approximate"
            " matrix product state (qertify.engines.mps), or a backend."
        )


def _fits(layout: StateLayout) -> bool:
    return layout.qubits <= 20 or 32 << layout.qubits <= memory_limit()


def _paulis(parts: Sequence[_Part], frame: Frame) -> set[Pauli]:
    strings = {string for part in parts for string in part.strings}
    return set(map(frame.pull_back, strings))


def _cone(start: Start | None, steps: list[Step], parts: Sequence[_Part], frame: Frame) -> Cone:
    terms, outcomes = [], []
    for part in parts:
        paulis = tuple(map(frame.pull_back, part.strings))
        if part.coefficient is None:
            outcomes.append(Outcomes(part.readout, paulis, part.outcomes))
        else:
            terms.append(Expected(part.readout, paulis[0], part.coefficient))
    return Cone(start, tuple(steps), tuple(terms), tuple(outcomes))
