"""``SweepResult``: a study's cells, and their means with standard errors."""

import math
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_names
from qertify.base.records import Result
from qertify.base.text import cell_text, text_table
from qertify.errors import InputError
from qertify.studies.store import CellKey, Labels, Metrics, StudyRecord
from qertify.studies.typesetting import label_text, latex_table, markdown_table, mean_text

if TYPE_CHECKING:
    import pandas as pd

_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Failure:
    """A cell that gave no result.

    Attributes:
        settings: Its values of the settings that vary.
        seed: Its seed.
        error: What went wrong.
    """

    settings: Labels
    seed: int
    error: str

    def __str__(self) -> str:
        return f"{describe({**self.settings, 'seed': self.seed})}: {self.error}"


@dataclass(frozen=True, repr=False)
class SweepResult(Result):
    """What a sweep found.

    Attributes:
        name: The study's name.
        seed: The seed that chose the set of seeds.
        settings: The settings that are the same in every cell.
        axes: The names of those that vary.
        metrics: The names of the numbers that the task returned.
        rows: For each combination: its axes, how many ``seeds`` finished, and each metric's mean
            and standard error, as in ``gap`` and ``gap_se``.
        cells: For each finished cell: its axes, ``seed`` and metrics. A metric that was not
            finite is ``None``, and leaves its combination without a mean.
        failures: The cells that raised an error. They are left out of the means.
        computed: How many cells this run computed.
        reused: How many it read from the store.
        unfinished: How many cells of a stored study have no result yet.
        has_intervals: Whether this came from ``with_intervals``.
    """

    name: str
    seed: int
    settings: Labels
    axes: tuple[str, ...]
    metrics: tuple[str, ...]
    rows: tuple[dict[str, Any], ...]
    cells: tuple[dict[str, Any], ...]
    failures: tuple[Failure, ...]
    computed: int
    reused: int
    unfinished: int
    has_intervals: bool = False

    @property
    def table(self) -> "pd.DataFrame":
        """The ``rows`` as a pandas frame."""
        return self._frame(self.rows, "seeds", self._columns(self.metrics))

    @property
    def cell_table(self) -> "pd.DataFrame":
        """The ``cells`` as a pandas frame."""
        return self._frame(self.cells, "seed", self.metrics)

    def only(self, *metrics: str) -> Self:
        """Keep some of the metrics.

        Args:
            *metrics: Their names, in the order to show them.

        Returns:
            The same result without the other metrics.
        """
        check_names(metrics, self.metrics, "metric")
        metrics = tuple(dict.fromkeys(metrics))
        in_rows = [*self.axes, "seeds", *self._columns(metrics)]
        in_cells = [*self.axes, "seed", *metrics]
        return replace(
            self,
            metrics=metrics,
            rows=tuple({name: row[name] for name in in_rows} for row in self.rows),
            cells=tuple(
                {name: one[name] for name in in_cells if name in one} for one in self.cells
            ),
        )

    def with_intervals(self) -> Self:
        """Give each mean Student's 95% interval over the seeds.

        Returns:
            The same result, whose rows also have the ends, as in ``gap_low`` and ``gap_high``. Its
            text, tables and plots show the intervals in place of the standard errors.

        Example:
            >>> import qertify as qt
            >>> study = qt.Study(lambda size, seed: {"area": size * seed}, {"size": [1]}, seeds=3)
            >>> print(qt.sweep(study, workers=1).with_intervals().to_markdown(), end="")
            | size | seeds | area |
            | --- | ---: | ---: |
            | 1 | 3 | 1.0 [-1.5, 3.5] |
        """
        ends = {f"{name}_{end}" for name in self.metrics for end in ("low", "high")}
        if taken := sorted(ends & {*self.axes, *self.metrics}):
            raise InputError(f"An interval needs the column {taken[0]!r}. Rename yours.")
        counts = Counter((self._place(cell), name) for cell in self.cells for name in cell)
        rows = [dict(row) for row in self.rows]
        for row in rows:
            for name in self.metrics:
                mean, error = row[name], row[f"{name}_se"]
                row[f"{name}_low"] = row[f"{name}_high"] = None
                if error is not None:
                    reach = float(errors_in_interval(counts[self._place(row), name])) * error
                    row[f"{name}_low"], row[f"{name}_high"] = mean - reach, mean + reach
        return replace(self, rows=tuple(rows), has_intervals=True)

    def to_latex(self) -> str:
        """The table as a LaTeX ``tabular``, which needs the booktabs package."""
        return f"% {self.legend()}.\n{latex_table(self.text_rows(), len(self.axes))}"

    def to_markdown(self) -> str:
        """The table in Markdown."""
        return markdown_table(self.text_rows(), len(self.axes))

    def summary(self) -> str:
        """A sentence that counts the cells."""
        counts = {
            "computed": self.computed,
            "read from the store": self.reused,
            "failed": len(self.failures),
            "not finished": self.unfinished,
        }
        parts = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        rows, cells = len(self.rows), sum(counts.values())
        return f"{rows} combination{'s' * (rows != 1)}, {cells} cell{'s' * (cells != 1)}: {parts}."

    def legend(self) -> str:
        """What the table's figures are."""
        spread = "with 95% intervals" if self.has_intervals else "± one standard error"
        return f"Means over the seeds {spread}"

    def text_rows(self) -> list[list[str]]:
        """The table as text, under its header."""
        rows = [[*self.axes, "seeds", *self.metrics]]
        for row in self.rows:
            texts = [label_text(row[name]) for name in (*self.axes, "seeds")]
            for name in self.metrics:
                mean, error, *ends = (row[column] for column in self._columns([name]))
                texts.append(mean_text(mean, error, ends))
            rows.append(texts)
        return rows

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.summary()}"]
        if self.cells:
            lines += [f"{self.legend()}:", text_table(self.text_rows())]
        if self.failures:
            lines.append("Failed, and left out of the means:")
            lines += [f"  {cell}" for cell in self.failures[:_FAILURES_SHOWN]]
        if len(self.failures) > _FAILURES_SHOWN:
            lines.append(f"  and {len(self.failures) - _FAILURES_SHOWN} more.")
        return "\n".join(lines)

    def _columns(self, metrics: Sequence[str]) -> list[str]:
        ends = ("", "_se", "_low", "_high") if self.has_intervals else ("", "_se")
        return [name + end for name in metrics for end in ends]

    def _place(self, record: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(record[axis] for axis in self.axes)

    def _frame(
        self, records: Sequence[dict[str, Any]], count: str, numbers: Sequence[str]
    ) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(list(records), columns=[*self.axes, count, *numbers])
        return frame.astype(dict.fromkeys(numbers, float))


def errors_in_interval(seeds: Any) -> Any:
    """How many standard errors Student's 95% interval reaches to either side."""
    from scipy.special import stdtrit

    return stdtrit(seeds - 1, 0.975)


def tabulate(
    study: StudyRecord,
    finished: Mapping[CellKey, Metrics],
    errors: Mapping[CellKey, str],
    fresh: Container[CellKey],
) -> SweepResult:
    """Lay out a study in the order of its grid, whatever order its cells finished in."""
    wanted = [(point, (point.key, seed)) for point in study.points for seed in study.seeds]
    done = [(point, cell) for point, cell in wanted if cell in finished]
    metrics = tuple(dict.fromkeys(name for _, cell in done for name in finished[cell]))
    failures = tuple(
        Failure(point.labels, cell[1], errors[cell]) for point, cell in wanted if cell in errors
    )
    computed = sum(cell in fresh for _, cell in done)
    rows = []
    for point in study.points:
        cells = ((point.key, seed) for seed in study.seeds)
        results = [finished[cell] for cell in cells if cell in finished]
        rows.append({**point.labels, "seeds": len(results), **_summarise(results, metrics)})
    return SweepResult(
        name=study.name,
        seed=study.seed,
        settings=study.settings,
        axes=tuple(study.points[0].labels),
        metrics=metrics,
        rows=tuple(rows),
        cells=tuple({**point.labels, "seed": cell[1], **finished[cell]} for point, cell in done),
        failures=failures,
        computed=computed,
        reused=len(done) - computed,
        unfinished=len(wanted) - len(done) - len(failures),
    )


def describe(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {cell_text(value)}" for name, value in settings.items())


def _summarise(results: Sequence[Metrics], metrics: Sequence[str]) -> Metrics:
    """One value that is not finite leaves no mean: to drop seeds that diverged would flatter."""
    summary: Metrics = {}
    for name in metrics:
        values = np.array([result[name] for result in results if name in result], dtype=float)
        summary[name] = summary[f"{name}_se"] = None
        if len(values) and np.isfinite(values).all():
            summary[name] = float(values.mean())
            if len(values) > 1:
                summary[f"{name}_se"] = standard_error(values)
    return summary


def standard_error(values: FloatArray) -> float:
    """That of the mean. The shift makes that of equal values exactly 0."""
    return float((values - values[0]).std(ddof=1)) / math.sqrt(len(values))
