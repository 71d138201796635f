"""The pages for ``sweep`` and ``reproduce``."""

from matplotlib.figure import Figure

from qertify.report.page import Page, Section, page
from qertify.report.plots.sweeps import axes_to_plot, means, plot_sweep, scatter
from qertify.studies.experiments.experiment import OTHER_ENCODING
from qertify.studies.experiments.quantities import cells_at
from qertify.studies.experiments.reproduction import METHOD, Reproduction, Reproductions
from qertify.studies.results import SweepResult, describe

_MOST_PLOTS = 12
_MOST_ROWS = 2000
_MOST_AXES = 2


@page.register
def sweep_page(result: SweepResult) -> Page:
    sections = []
    for x in axes_to_plot(result)[:_MOST_AXES] if result.cells else ():
        figures = [plot_sweep(result, metric, x) for metric in result.metrics[:_MOST_PLOTS]]
        sections.append(Section(f"Against {x}", figures=figures))
    table = result.text_rows()[: _MOST_ROWS + 1]
    cut = f" Only the first {_MOST_ROWS:,} rows are shown." if len(result.rows) > _MOST_ROWS else ""
    sections.append(Section("The table", f"{result.legend()}.{cut}", table))
    if failures := [(describe(one.settings), one.seed, one.error) for one in result.failures]:
        header = ("settings", "seed", "error")
        sections.append(Section("Cells that failed", table=[header, *failures[:_MOST_ROWS]]))
    if settings := [item for item in result.settings.items() if item[1] not in (None, "()")]:
        sections.append(Section("Settings of every cell", table=[("setting", "value"), *settings]))
    return Page(result.name, result.summary(), sections, result.seed)


@page.register
def reproduction_page(result: Reproduction) -> Page:
    verdict = f"{result.summary()} {result.origin()}."
    return Page(result.title, verdict, _sections(result), result.seed)


@page.register
def reproductions_page(result: Reproductions) -> Page:
    sections = [Section("The experiments", table=result.text_rows())]
    for one in result.experiments:
        sections.append(Section(f"{one.name}: {one.title}", f"{one.summary()} {one.origin()}."))
        sections += _sections(one, f"{one.name}: ")
    return Page("The papers, repeated", result.summary(), sections, result.experiments[0].seed)


def reproduction_figures(result: Reproduction) -> list[Figure]:
    """The paper's plots, drawn from our cells, with its printed figures as hollow marks."""
    figures, published = [], result.experiment.reference.table
    for plot in result.experiment.plots if result.cells else ():
        where, by = plot.where or {}, [plot.by] if plot.by else []
        cells, title = cells_at(result.sweep.cell_table, where), describe(where)
        if plot.x in result.sweep.axes:
            paper = cells_at(published, where) if set(where) <= set(published.columns) else None
            paper = None if result.is_ours else paper
            figures.append(
                means(cells, plot.x, plot.y, by, paper=paper, log_x=plot.log_x, title=title)
            )
        else:
            figures.append(scatter(cells, plot.x, plot.y[0], by, title=title))
    return figures


def _sections(result: Reproduction, prefix: str = "") -> list[Section]:
    sections = _findings(result, prefix, reproduction_figures(result))
    if result.other_encoding is not None:
        sections += _findings(result.other_encoding, f"{prefix}Under {OTHER_ENCODING}: ", [])
    if result.assumed:
        heading = "Settings" if result.is_ours else "What the paper left out"
        sections.append(Section(f"{prefix}{heading}", result.assumed))
    return sections


def _findings(result: Reproduction, prefix: str, figures: list[Figure]) -> list[Section]:
    claims = [("claim", "whose", "verdict", "rule", "evidence")] + [
        (one.claim, one.whose, one.outcome, one.rule, ". ".join(map(str, one.parts)))
        for one in result.claims
    ]
    sections = [
        Section(f"{prefix}Claims", METHOD, claims),
        Section(f"{prefix}Figures", f"{result.legend()}.", result.text_rows(), figures),
    ]
    if result.statistics:
        header = ("quantity", "paper", "ours [95% interval]")
        rows = [(one.quantity, one.paper, str(one.estimate)) for one in result.statistics]
        sections.append(Section(f"{prefix}Statistics", table=[header, *rows]))
    return sections
