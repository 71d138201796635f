"""What a transfer study found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from qertify.base.records import HIDDEN, Result
from qertify.base.text import text_table, wrapped
from qertify.certificates import Certificate
from qertify.errors import InputError
from qertify.graphs.measuring import Measuring
from qertify.graphs.solver import Solver

Table = list[Sequence[object]]
Part = tuple[str, Table]
"""An explanation, and its table."""


@dataclass(frozen=True)
class Performance:
    """One rule's greedy solutions on the fresh instances of one size.

    The three measures are those of section 3.5 of "Transferable Equivariant Quantum Circuits for
    TSP". Each runs from 0 to 1, and 1 is best.

    Attributes:
        mean_objective: the mean objective.
        mean_ratio: the mean ratio to the study's reference, each cut to the certificate's range.
        quality: the first measure, ``1 - (L - L_opt) / (L_max - L_opt)``. For tours ``L_max`` is
            the size times the longest possible edge, so it stays near 1. It is the ``ratio_score``
            if the problem has no ``worst_objective``, or if ratios are to the simple rule.
        quality_spread: its standard deviation over the instances.
        optimal_share: the second measure, the share of solutions proved optimal. It is ``None``
            unless most optima are known.
        ratio_score: the third measure, the ratio's place in its range.
        certificate: the bound on the mean ratio on new instances.
        solver: the policy that was scored, or ``None`` for the simple rule.
    """

    mean_objective: float
    mean_ratio: float
    quality: float
    quality_spread: float
    optimal_share: float | None
    ratio_score: float
    certificate: Certificate
    solver: Solver | None = field(default=None, repr=False, metadata=HIDDEN)


@dataclass(frozen=True)
class TransferEstimate:
    """The paper's estimate of the quality at size m of a policy trained at size n. It is no bound.

    The fitted figures are ``None`` if the study has no other target size to fit them on.

    Attributes:
        source_quality: P_n, measured on fresh instances of the largest training size.
        generalisation: G_n, with its unknown constant taken as 1. After M fresh instances it is
            ``sqrt(Te / M) + sqrt(ln(1 / delta) / M)``, with ``Te = C(n + 3, 3)``. After a pool, M
            is the pool's size. After Q-learning it is ``sqrt(10 Te / M)``.
        structural: D_struct. For tours it is ``0.712 |m - n| / (2 (L_max - L_opt) sqrt(n))``, which
            is derived for the unit square. The paper leaves it open for other problems, and there
            it is the change in the simple rule's quality.
        parametric_worst_case: D_param, as ``4 exp(max |theta|) sum |theta| |m - n| / max(m, n)``.
        alpha: the least factor on ``|m - n| / max(m, n)`` that covers the other target sizes.
        parametric_fitted: D_param with that factor.
        worst_case: the estimate with the worst-case D_param.
        fitted: the estimate with the fitted one.
        fitted_without_generalisation: the same, without G_n.
        holds_without_generalisation: whether the measured zero-shot quality is at least that.
    """

    source_quality: float
    generalisation: float
    structural: float
    parametric_worst_case: float
    alpha: float | None
    parametric_fitted: float | None
    worst_case: float
    fitted: float | None
    fitted_without_generalisation: float | None
    holds_without_generalisation: bool | None


@dataclass(frozen=True)
class ShotsNeeded:
    """An estimate of the shots a move that keep greedy solutions within 2% of the exact ones.

    Attributes:
        shots: a power of 4, found by bisection. It is ``None`` if the most tried are too few.
        loss: with those shots, how much worse the total objective is, as a share of the exact one.
        instances: how many instances that was measured on.
    """

    shots: int | None
    loss: float
    instances: int


@dataclass(frozen=True)
class SizeResult:
    """What a transfer study found at one size. A policy that was not trained is ``None``.

    Attributes:
        size: the size of the instances.
        zero_shot: the ``Performance`` of the policy as it was given.
        fine_tuned: that of the policy after a short training at this size.
        from_scratch: that of a new policy, trained at this size.
        simple_rule: that of the problem's greedy rule.
        mean_optimum: a bound stands in for each optimum that is not known. It is ``None`` if ratios
            are to the simple rule.
        exact_optima: on how many instances the optimum is known.
        baselines: each method's mean ratio on the first instances, or ``None`` if it is too slow.
        baseline_instances: how many those were.
        estimate: the paper's ``TransferEstimate``, at the sizes that were asked for.
        shots_needed: the ``ShotsNeeded`` by the zero-shot policy, if they were looked for.
        partly_tuned: the ``Performance`` with only ``tune_layers`` tuned.
        restarted: that with the layers from ``restart_from`` on trained afresh.
        rescaled: that with a rescaling, at sizes above all that it was learnt on.
    """

    size: int
    zero_shot: Performance
    fine_tuned: Performance | None
    from_scratch: Performance | None
    simple_rule: Performance
    mean_optimum: float | None
    exact_optima: int
    baselines: dict[str, float | None]
    baseline_instances: int
    estimate: TransferEstimate | None = None
    shots_needed: ShotsNeeded | None = None
    partly_tuned: Performance | None = None
    restarted: Performance | None = None
    rescaled: Performance | None = None

    @property
    def performances(self) -> dict[str, Performance]:
        """Those that were measured, by name."""
        trained = {
            "zero-shot": self.zero_shot,
            "rescaled": self.rescaled,
            "fine-tuned": self.fine_tuned,
            "partly tuned": self.partly_tuned,
            "restarted": self.restarted,
            "from scratch": self.from_scratch,
            "simple rule": self.simple_rule,
        }
        return {name: found for name, found in trained.items() if found}


@dataclass(frozen=True, repr=False)
class TransferResult(Result):
    """What ``transfer`` found. ``at(size)`` gives the results at one size.

    Attributes:
        problem: the problem's name.
        family: the kind of random instance.
        instances: how many were scored at each size.
        source: the ``SizeResult`` at the largest training size.
        targets: those at the sizes that were asked for, in rising order.
        generalisation: the estimate's G_n in each of the paper's three regimes.
        regime: the one that fits the training.
        delta: the chance that each certificate is wrong.
        seed: the seed of the instances.
        reference: what ratios are to, ``"optimum"`` or ``"simple-rule"``.
        notes: what was skipped, and what else a reader should know.
        noise: the noise that the policies ran under, or ``None``.
        shots: their shots for each move, or ``None`` for exact expectations.
    """

    problem: str
    family: str
    instances: int
    source: SizeResult
    targets: tuple[SizeResult, ...]
    generalisation: dict[str, float]
    regime: str
    delta: float
    seed: int
    reference: str = "optimum"
    notes: tuple[str, ...] = ()
    noise: str | None = None
    shots: int | None = None

    def at(self, size: int) -> SizeResult:
        """The results at one of the sizes.

        Args:
            size: the training size, or one of the targets.

        Returns:
            Its ``SizeResult``.
        """
        rows = {row.size: row for row in self.rows}
        if size not in rows:
            raise InputError(f"The study has no size {size!r}. Choose one of {sorted(rows)}.")
        return rows[size]

    @property
    def verdict(self) -> str:
        """The zero-shot certificate at the largest size, in words."""
        largest = self.targets[-1]
        measuring = Measuring(self.noise, self.shots)
        how = "" if measuring.is_ideal else f", {measuring}"
        return (
            f"The {self.problem} policy trained at size {self.source.size}, run unchanged at size"
            f" {largest.size} on {self.instances} fresh {self.family} instances{how}."
            f" {largest.zero_shot.certificate.statement}"
        )

    def sections(self) -> dict[str, Part]:
        """Each part's title, explanation and table.

        :meta private:
        """
        sections = {"Certified": self._certified()}
        if any(row.shots_needed for row in self.rows):
            sections["Shots needed"] = self._shots()
        if self.reference == "optimum":
            sections["Performance measures"] = self._measures()
        sections["Classical baselines"] = self._baselines()
        sections["Transfer estimate"] = self._estimate()
        return sections

    def __str__(self) -> str:
        parts = [wrapped(self.verdict)]
        for title, (text, table) in self.sections().items():
            parts.append(wrapped(f"{title}. {text}") + "\n" + text_table(table))
        return "\n\n".join([*parts, *(wrapped(f"Note: {note}") for note in self.notes)])

    @property
    def rows(self) -> list[SizeResult]:
        """One for each size, the training size included, in rising order.

        :meta private:
        """
        by_size = {row.size: row for row in (self.source, *self.targets)}
        return [by_size[size] for size in sorted(by_size)]

    def _certified(self) -> Part:
        is_to_optimum = self.reference == "optimum"
        table: Table = [("size", "policy", "objective", "ratio", "certified", "optima known")]
        for row in self.rows:
            known = f"{row.exact_optima} of {self.instances}"
            for name, found in row.performances.items():
                is_reference = found is row.simple_rule and not is_to_optimum
                limit = None if is_reference else found.certificate.limit
                table.append((row.size, name, found.mean_objective, found.mean_ratio, limit, known))
        to = "the optimum, or to a bound on it where it is not known"
        if not is_to_optimum:
            to, table = "the simple rule's", [cells[:-1] for cells in table]
        text = (
            f"Ratios of the greedy solution to {to}, each cut to the certificate's range. Each"
            f" certified figure holds, on its own, with {100 * (1 - self.delta):g}% confidence."
        )
        return text, table

    def _shots(self) -> Part:
        table: Table = [("size", "shots a move", "loss", "instances")]
        for row in self.rows:
            if found := row.shots_needed:
                shots = f"{found.shots:,}" if found.shots else "over 10¹¹"
                table.append((row.size, shots, f"{found.loss:.1%}", found.instances))
        text = (
            "An estimate: the least power of 4 with which the zero-shot policy's greedy solutions"
            " lose at most 2% against those from exact expectations under the same noise."
        )
        return text, table

    def _measures(self) -> Part:
        table: Table = [("size", "policy", "quality", "proved optimal", "ratio score")]
        for row in self.rows:
            for name, one in row.performances.items():
                table.append((row.size, name, one.quality, one.optimal_share, one.ratio_score))
        text = (
            "From 0 to 1, and 1 is best. Quality places a solution between the worst possible and"
            " the optimum. Where no worst is known, it is the ratio score."
        )
        return text, table

    def _baselines(self) -> Part:
        names = dict.fromkeys(name for row in self.rows for name in row.baselines)
        text = (
            "Mean ratios on the first instances of each size only, so rough where those are few. A"
            " dash marks a method that was skipped as too slow."
        )
        return text, [
            ("size", *(row.size for row in self.rows)),
            ("instances", *(row.baseline_instances for row in self.rows)),
            *((name, *(row.baselines.get(name) for row in self.rows)) for name in names),
        ]

    def _estimate(self) -> Part:
        regimes = ", ".join(f"{value:.3g} ({name})" for name, value in self.generalisation.items())
        text = (
            "Not a bound: quality at the source size, less G_n and the structural and parametric"
            f" terms of arXiv:2510.14533. G_n, with its unknown constant at 1, is {regimes}; the"
            f" {self.regime} regime is used. Each alpha is fitted on the other target sizes. An"
            " estimate below 0 says nothing."
        )
        if self.reference != "optimum":
            text += " The simple rule's quality is 0.5."
        terms = {
            "source quality": "source_quality",
            "G_n": "generalisation",
            "structural term": "structural",
            "parametric term, worst case": "parametric_worst_case",
            "alpha": "alpha",
            "parametric term, fitted": "parametric_fitted",
            "estimate, worst case": "worst_case",
            "estimate, fitted": "fitted",
            "estimate, fitted, without G_n": "fitted_without_generalisation",
        }
        table: Table = [("size", *(row.size for row in self.targets))]
        for label, name in terms.items():
            table.append((label, *(getattr(row.estimate, name) for row in self.targets)))
        qualities = (row.zero_shot.quality for row in self.targets)
        return text, [*table, ("measured zero-shot quality", *qualities)]
