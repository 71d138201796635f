"""``qertify sweep``."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qertify.base.checks import check_choice
from qertify.base.files import write_atomically
from qertify.cli.options import Json, ReportPath, Seed, finish
from qertify.cli.overwriting import check_apart
from qertify.cli.sweep_options import Cluster, StorePath, Workers
from qertify.errors import InputError

if TYPE_CHECKING:
    from qertify.studies.results import SweepResult

StudyFile = Annotated[
    Path, typer.Argument(help="A study in TOML, or stored results (.jsonl) to show again.")
]
Table = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="Write the table here: LaTeX for .tex, Markdown for .md, else CSV."
    ),
]
Cells = Annotated[
    Path | None, typer.Option("--cells", help="Write one CSV row for each cell here.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", metavar="NAME", help="Show only this metric. Repeat for more."),
]
Intervals = Annotated[
    bool, typer.Option("--intervals", help="Give each mean its 95% interval over the seeds.")
]
Plot = Annotated[
    Path | None, typer.Option("--plot", help="Plot the first --metric to this .pdf, .png or .svg.")
]
Against = Annotated[
    str | None,
    typer.Option(
        metavar="SETTING", help="The x axis of --plot. The other settings give its lines."
    ),
]


def command(
    study: StudyFile,
    output: Table = None,
    cells_output: Cells = None,
    metric: Metrics = None,
    intervals: Intervals = False,
    plot_output: Plot = None,
    against: Against = None,
    store: StorePath = None,
    workers: Workers = None,
    cluster: Cluster = None,
    report: ReportPath = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run a grid of tasks, circuits, sizes and seeds.

    Finished cells are kept beside the study, in STUDY.cells.jsonl, so a run that was stopped
    resumes, and another table or plot needs no new run. The exit status is 1 if a cell failed.
    """
    from qertify.studies.runner import read_results, sweep_together
    from qertify.studies.study import Study

    _check_plot(plot_output, metric, against)
    if study.suffix.lower() == ".jsonl":
        result = read_results(study)
    else:
        declared = Study.read(study)
        store = store or study.parent / f"{study.stem}.cells.jsonl"
        outputs = [store, output, cells_output, plot_output, report]
        check_apart(outputs, inputs=map(Path, declared.files))
        [result] = sweep_together(
            [declared], store=store, workers=workers, cluster=cluster, seed=seed
        )
    if metric and result.cells:
        result = result.only(*metric)
    if intervals:
        result = result.with_intervals()
    try:
        finish(result, as_json, report)
    finally:  # a closed pipe must not cost the files
        if result.cells:
            _write_tables(result, output, cells_output)
            if plot_output:
                _write_plot(result, plot_output, against)
    if result.failures:
        raise typer.Exit(1)


def _check_plot(path: Path | None, metrics: list[str] | None, against: str | None) -> None:
    if path is not None:
        check_choice("The extension of --plot", path.suffix.lower(), [".pdf", ".png", ".svg"])
        if not metrics:
            raise InputError("--plot needs the metric to draw, as in --metric test_error.")
    elif against is not None:
        raise InputError("--against is the x axis of a plot. Add --plot FILE.")


def _write_tables(result: "SweepResult", means: Path | None, cells: Path | None) -> None:
    if means is None and cells is None:
        return  # without importing pandas
    from qertify.data.writing import csv_text

    if means is not None:
        typeset = {".tex": result.to_latex, ".md": result.to_markdown}.get(means.suffix.lower())
        write_atomically(means, typeset() if typeset else csv_text(result.table))
    if cells is not None:
        write_atomically(cells, csv_text(result.cell_table))


def _write_plot(result: "SweepResult", path: Path, against: str | None) -> None:
    from qertify.report.plots.sweeps import plot_sweep

    picture = io.BytesIO()
    figure = plot_sweep(result, result.metrics[0], against)
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=200)
    write_atomically(path, picture.getvalue())
