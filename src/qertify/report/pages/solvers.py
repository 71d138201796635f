"""The pages for a trained graph policy and for a solution."""

from qertify.graphs.solver import Solver
from qertify.graphs.solving import Solution
from qertify.report.page import Page, Section, page
from qertify.report.plots.bars import comparison
from qertify.report.plots.curves import learning_curve
from qertify.report.plots.solutions import solution_picture

_LISTED_NODES = 2000


@page.register
def solver_page(solver: Solver) -> Page:
    sections = [Section("Training", table=[("Setting", "Value"), *solver.facts()])]
    if solver.history:
        sections.append(_progress(solver))
    title = f"A circuit policy for {solver.problem.name}"
    return Page(title, solver.verdict, sections, solver.seed)


def _progress(solver: Solver) -> Section:
    history = solver.history
    if solver.trainer == "direct":
        text = "Checkpoints are evenly spaced, and measured from one start."
        curve = learning_curve(history, xlabel="checkpoint", ylabel="objective / greedy rule's")
        return Section("Progress", text, figures=[curve])
    window = 1 + len(history) // 20
    curve = learning_curve(history, xlabel="episode", ylabel="tour length", window=window)
    return Section("Progress", figures=[curve])


@page.register
def solution_page(solution: Solution) -> Page:
    reached = {
        row.name: row.objective for row in solution.comparison() if row.objective is not None
    }
    bars = comparison(reached, "objective", highlight="circuit", spec=".6g")
    drawn = None if solution.problem.is_own else solution.instance
    caption, drawing = solution_picture(drawn, solution.nodes)
    checked = "The solution was checked to be feasible, and its objective measured on the input."
    paragraphs = [solution.read, checked, *solution.notes, solution.listing(_LISTED_NODES), caption]
    sections = [
        Section(
            "Beside the classical methods",
            "\n\n".join(solution.caveats),
            table=solution.table(),
            figures=[bars],
            marked_row=0,
        ),
        Section(
            "The circuit's solution",
            "\n\n".join(filter(None, paragraphs)),
            figures=[] if drawing is None else [drawing],
        ),
    ]
    headlines = {"Objective": _figure(solution.objective)}
    if alone := [row.objective for row in solution.without_circuit if row.objective is not None]:
        best = max(alone) if solution.problem.maximise else min(alone)
        headlines["With no circuit"] = _figure(best)
    headlines["Size"] = f"{solution.size:,}"
    title = f"{solution.problem.name}: {solution.name}"
    return Page(title, solution.verdict, sections, solution.seed, headlines)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.7g}"
