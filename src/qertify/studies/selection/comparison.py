"""Train every candidate over several seeds and apply the rule.

Tables and policies differ only in one trial.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_choice, check_whole, given
from qertify.base.progress import track
from qertify.base.text import counted
from qertify.base.threads import map_threads
from qertify.certificates import Certificate
from qertify.circuits import ENTANGLERS, Circuit
from qertify.complexity import Analysis, barren_plateau
from qertify.errors import InputError, TooLargeError, prefixed
from qertify.studies.selection import rule
from qertify.studies.selection.records import Candidate, Selection, score_text

MAX_TRIALS = 10_000

Circuits = Mapping[str, Circuit] | Iterable[Circuit]
RunTrial = Callable[["Entry", int], "Trial"]


class Entry(NamedTuple):
    """A candidate before training: a user's circuit, an ansatz's settings, or neither."""

    name: str
    circuit: Circuit | None = None
    entangler: str | None = None
    layers: int | None = None

    @property
    def shape(self) -> dict[str, Any]:
        return given(entangler=self.entangler, layers=self.layers)


class Trial(NamedTuple):
    """One candidate trained from one seed."""

    outcome: Any
    """The fitted estimator, or the record of the training run."""
    circuit: Circuit
    inputs: FloatArray
    """A few of the circuit's inputs."""
    analysis: Analysis
    train_score: float | None
    scores: FloatArray
    """For each validation row or episode. Higher is better."""


class Comparison(NamedTuple):
    candidates: tuple[Candidate, ...]
    winner: int
    winning_trials: list[Trial]
    reason: str
    metric: str

    def conclude(
        self,
        model: Any,
        certificate: Certificate | None,
        analysis: Analysis,
        procedure: str,
        seed: int,
        notes: tuple[str, ...] = (),
    ) -> Selection:
        """Add what became of the winner."""
        plateaus = [
            f"{one.name}: {one.plateau}" for one in self.candidates if one.plateau.is_barren
        ]
        return Selection(
            recommended=self.candidates[self.winner],
            reason=self.reason,
            candidates=self.candidates,
            metric=self.metric,
            procedure=procedure,
            certificate=certificate,
            analysis=analysis,
            seed=seed,
            model=model,
            notes=(*plateaus, *notes),
        )


def list_entries(
    circuits: Circuits | None, entanglers: Sequence[str], layers: Sequence[int]
) -> list[Entry]:
    """The user's circuits, or else every entangler at every depth, shallowest first."""
    if circuits is None:
        names = [entanglers] if isinstance(entanglers, str) else entanglers
        entries = _grid(names, np.ravel(layers).tolist())
    else:
        entries = _given_circuits(circuits)
    if not entries:
        raise InputError(
            "There is no candidate. Give some circuits, or at least one entangler and one depth."
        )
    return entries


def check_seeds(seeds: int, entries: Sequence[Entry]) -> None:
    """Refuse a number of seeds that is not a count, or that makes too many trainings."""
    check_whole("seeds", seeds)
    if seeds * len(entries) > MAX_TRIALS:
        raise TooLargeError(
            f"{len(entries):,} candidates with {seeds:,} seeds is past the limit of {MAX_TRIALS:,}"
            " runs. Use fewer."
        )


def compare(
    entries: Sequence[Entry],
    run: RunTrial,
    seeds: int,
    metric: str,
    *,
    threaded: bool = True,
    reuse: float = 1,
) -> Comparison:
    """Run every trial, and apply the rule.

    `run(entry, k)` trains a candidate from the k-th seed, and validates all alike for the same k.
    `reuse` is how many seeds validate on each row.
    """
    trials = _run_all(entries, run, seeds, threaded)
    scores = [[trial.scores for trial in row] for row in trials]
    dimensions = [
        float(np.mean([trial.analysis.effective_dimension for trial in row])) for row in trials
    ]
    choice = rule.choose(scores, dimensions, reuse)
    candidates = tuple(
        _summarise(
            entry, trials[index], dimensions[index], on_front=index in choice.front, reuse=reuse
        )
        for index, entry in enumerate(entries)
    )
    reason = _reason(candidates[choice.recommended], candidates[choice.best], metric)
    return Comparison(candidates, choice.recommended, trials[choice.recommended], reason, metric)


def _given_circuits(circuits: Circuits) -> list[Entry]:
    if not isinstance(circuits, Mapping):
        several = circuits if isinstance(circuits, Iterable) else [circuits]
        circuits = {f"circuit {number}": circuit for number, circuit in enumerate(several, 1)}
    for name, circuit in circuits.items():
        if not isinstance(circuit, Circuit):
            raise InputError(
                f"Candidate {str(name)!r} is a {type(circuit).__name__}, not a Circuit. Import it,"
                " as with from_qiskit."
            )
    return [Entry(str(name), circuit) for name, circuit in circuits.items()]


def _grid(entanglers: Sequence[str], layers: Sequence[int]) -> list[Entry]:
    for entangler in entanglers:
        check_choice("entangler", entangler, ENTANGLERS)
    if not all(isinstance(depth, int) and depth > 0 for depth in layers):
        raise InputError(f"layers must be whole numbers from 1 up, not {layers}.")
    return [
        Entry(f"{entangler}, {counted(depth, 'layer')}", entangler=entangler, layers=depth)
        for depth in sorted(set(layers))
        for entangler in dict.fromkeys(entanglers)
    ]


def _run_all(
    entries: Sequence[Entry], run: RunTrial, seeds: int, threaded: bool
) -> list[list[Trial]]:
    with track(len(entries) * seeds, "Training candidates") as advance:

        def attempt(job: tuple[Entry, int]) -> Trial:
            with prefixed(f"Candidate {job[0].name!r}"):
                trial = run(*job)
            advance()
            return trial

        # Seed by seed, so that a candidate that cannot run is met early.
        jobs = [(entry, seed) for seed in range(seeds) for entry in entries]
        trials = map_threads(attempt, jobs) if threaded else list(map(attempt, jobs))
    return [trials[index :: len(entries)] for index in range(len(entries))]


def _summarise(
    entry: Entry, trials: Sequence[Trial], dimension: float, *, on_front: bool, reuse: float
) -> Candidate:
    first, scores = trials[0], [trial.scores for trial in trials]
    train_scores = [trial.train_score for trial in trials if trial.train_score is not None]
    return Candidate(
        name=entry.name,
        entangler=entry.entangler,
        layers=entry.layers,
        weights=first.analysis.weights,
        live_weights=first.analysis.live_weights,
        effective_dimension=dimension,
        ranking_score=float(np.mean([trial.analysis.ranking_score for trial in trials])),
        train_score=float(np.mean(train_scores)) if train_scores else None,
        validation_score=rule.mean_score(scores),
        standard_error=rule.standard_error(scores, reuse),
        on_front=on_front,
        plateau=barren_plateau(first.circuit, first.inputs),
        circuit=first.circuit,
    )


def _reason(chosen: Candidate, best: Candidate, metric: str) -> str:
    digits = 3 if 0 < best.effective_dimension - chosen.effective_dimension < 0.1 else 1
    score = score_text(chosen.validation_score)
    dimension = f"{chosen.effective_dimension:.{digits}f}"
    if chosen is best:
        return (
            f"It has the best validation {metric}, {score}, at an effective dimension of"
            f" {dimension}, and no simpler candidate comes within one standard error of it."
        )
    return (
        f"Its validation {metric}, {score}, is within one standard error of the best "
        f"({best.name}: {best.validation_text}), and it is simpler: an effective dimension of "
        f"{dimension} against {best.effective_dimension:.{digits}f}."
    )
