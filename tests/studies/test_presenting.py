import math

import pandas as pd
import pytest
from scipy import stats

import qertify as qt
from qertify.studies.typesetting import mean_text


def task(noise, layers, seed):
    return {"loss": noise + layers * seed**2, "size": layers}


def swept(task=task, seeds=4, store=None, **grid):
    grid = grid or {"noise": [0, 0.001, 0.01, 0.1], "layers": [1, 2]}
    return qt.sweep(qt.Study(task, grid, seeds=seeds), workers=1, store=store)


@pytest.mark.parametrize(
    ("mean", "error", "text"),
    [
        (0.138889, 0.024715, "0.139 ± 0.025"),
        (-6.9e-18, 0.024, "0.000 ± 0.024"),
        (1234.56, 78.9, "1235 ± 79"),
        (3.14159e-9, 2.7e-11, "3.142e-09 ± 2.7e-11"),
        (18.0, 0.0, "18"),
        (0.3, 1e-17, "0.3"),
        (None, None, "-"),
    ],
)
def test_a_mean_has_the_digits_of_its_error(mean, error, text):
    assert mean_text(mean, error) == text


def test_intervals_are_students_over_the_seeds_that_gave_the_metric():
    def sometimes(size, seed):
        return {"always": seed**2} | ({"later": seed**2} if seed else {})

    [row] = swept(sometimes, size=[1]).with_intervals().table.to_dict("records")
    for name, values in (("always", [0, 1, 4, 9]), ("later", [1, 4, 9])):
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(expected)
    assert swept(seeds=1).with_intervals().rows[0]["loss_low"] is None


def test_labels_stay_text_in_latex_and_markdown():
    result = swept(lambda name, seed: {"a_b": seed}, seeds=2, name=["[5%] \\input{x}", "<b>|_c"])
    assert result.to_latex().splitlines()[3:7] == [
        r"name & seeds & a\_b \\",
        r"\midrule",
        r"{[}5\%] \textbackslash{}input\{x\} & $2$ & $0.50 \pm 0.50$ \\",
        r"\textless{}b\textgreater{}\textbar{}\_c & $2$ & $0.50 \pm 0.50$ \\",
    ]
    header, _, _, last = result.to_markdown().splitlines()
    assert (header, last) == ("| name | seeds | a_b |", r"| \<b\>\|\_c | 2 | 0.50 ± 0.50 |")


def test_the_plot_draws_the_table():
    result = swept().with_intervals()
    [axes] = qt.plot_sweep(result, "loss", by="noise").axes
    assert axes.get_xlabel() == "layers"
    assert axes.get_legend_handles_labels()[1] == ["0", "0.001", "0.01", "0.1"]
    line, _, [bars] = axes.containers[-1]
    rows = result.table.tail(2)
    assert list(line.get_ydata()) == pytest.approx(rows["loss"].tolist())
    assert [bar[1, 1] for bar in bars.get_segments()] == pytest.approx(rows["loss_high"].tolist())
    assert qt.plot_sweep(result, "loss", x="noise").axes[0].get_xscale() == "symlog"


def test_the_plot_does_not_average_over_the_seeds_that_did_not_diverge():
    result = swept(lambda size, seed: {"loss": math.inf if size * seed == 6 else 1}, size=[1, 2])
    line, *_ = qt.plot_sweep(result, "loss").axes[0].containers[0]
    assert list(line.get_xdata()) == [1]


def test_the_report_plots_against_both_settings():
    titles = [section.title for section in qt.report(swept().only("loss")).sections]
    assert titles[:2] == ["Against noise", "Against layers"]


def test_the_command_writes_each_format_from_a_store(cli, tmp_path):
    store = tmp_path / "cells.jsonl"
    result = swept(store=store).only("loss").with_intervals()
    line = "sweep", store, "--metric", "loss", "--intervals"
    for name, text in (("t.tex", result.to_latex()), ("t.md", result.to_markdown())):
        assert cli(*line, "-o", tmp_path / name).code == 0
        assert (tmp_path / name).read_text("utf-8") == text
    cli(*line, "-o", tmp_path / "t.csv", "--plot", tmp_path / "p.svg", "--against", "layers")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv"), result.table)
    assert "<!-- layers -->" in (tmp_path / "p.svg").read_text("utf-8")
    assert "Did you mean 'loss'" in cli("sweep", store, "--metric", "los").err
    assert "needs the metric" in cli("sweep", store, "--plot", tmp_path / "p.pdf").err
