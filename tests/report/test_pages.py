import base64
import html
import re
from xml.etree import ElementTree

import cloudpickle
import numpy as np
import pytest
from matplotlib.colors import to_hex

import qertify as qt
from qertify.base.rounding import UP, percent
from qertify.certificates import Measure, Subject, hold_out
from qertify.report.page import Page, Section
from qertify.report.plots import bars, bound, circuit, curves, pareto, spectrum, style
from qertify.supervised.assessing.table_fit import fit_table

HOSTILE = "<script>x</script> $\\frac$ {{ 7*7 }} 診断"


def picture_texts(page):
    pictures = (base64.b64decode(found) for found in re.findall(r'base64,([^"]+)"', page))
    return [
        "".join(text.itertext())
        for picture in pictures
        for text in ElementTree.XML(picture).findall(".//{*}text")
    ]


@pytest.fixture(scope="module")
def result():
    X, y = qt.load_dataset("interaction", rows=80)
    estimator = qt.QuantumClassifier(qt.hardware_efficient(4, 2, "none"), steps=10)
    return fit_table(estimator, X, y.rename(HOSTILE), source="<b>table</b>", random_state=3)


def test_the_fit_page_is_one_offline_file_with_the_verdict_first(result):
    page = qt.report(result).html()
    assert page.index(percent(result.certificate.risk_bound, UP)) < page.index("<h2>")
    assert re.findall("<h2>(.*)</h2>", page) == [
        "By class",
        "Confusion",
        "ROC and calibration",
        "Baselines",
        "The certificate",
        "The table",
        "The circuit",
        "Training",
        "Complexity",
    ]
    assert len(re.findall('src="data:', page)) == len(re.findall("src=|href=", page)) == 8
    assert "Seed 3." in page and f"numpy {np.__version__}" in page
    assert "<script" not in page and "<b>" not in page and HOSTILE in html.unescape(page)


@pytest.mark.parametrize("count", [2, 26, 40])
def test_every_class_has_its_line_and_stays_text(count):
    labels = [HOSTILE, "_x\x1b[2J" + "long " * 60, *(f"class {at}" for at in range(count - 2))]
    X = np.random.default_rng(0).normal(size=(4 * count + 20, 2))
    estimator = qt.QuantumClassifier(qubits=2, layers=1, steps=2)
    result = fit_table(estimator, X, np.resize(labels, len(X)), method="half-split")
    page, text = qt.report(result).html(), str(result)
    by_class = page[page.index("By class") : page.index("Confusion")]
    assert by_class.count("<tr") == count + 1 and HOSTILE in html.unescape(by_class)
    assert "<script" not in page and "\x1b" not in page + text
    assert max(map(len, text.splitlines())) <= 110
    assert ("true class" in picture_texts(page)) == (count <= 30)


def test_a_regression_page_draws_each_target_with_its_interval():
    X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
    estimator = qt.QuantumRegressor(qubits=2, layers=1, steps=20)
    result = fit_table(estimator, X, X * [1, 100], coverage=0.7, method="half-split")
    texts = picture_texts(qt.report(result).html())
    assert {"true y1", "true y2"} <= set(texts)
    drawn = [float(text.split()[-1]) for text in texts if text.startswith("interval")]
    radii = np.array(result.model.rule.radii)
    assert (radii <= drawn).all() and drawn == pytest.approx(radii, rel=0.011)


def test_names_stay_text_in_plots_and_the_same_page_has_the_same_bytes():
    def page():
        figure = bars.comparison({HOSTILE: 1.0, "bell\a": 2.0}, HOSTILE)
        return Page("title", HOSTILE, [Section(HOSTILE, HOSTILE, [[HOSTILE], [HOSTILE]], [figure])])

    text = page().html()
    assert picture_texts(text).count(HOSTILE) == 2 and "<script" not in text
    assert text == page().html()
    assert "<h1>" not in Page("title", "verdict", [])._repr_html_()


def test_the_other_results_have_pages(result):
    assert "Of 16 weights, 3 can change" in qt.report(result.analysis).verdict
    assert qt.report(result.certificate).verdict == result.certificate.statement
    assert f"{result.training_rows} rows of 4 columns" in qt.report(result.estimator).verdict
    assert "16 weights, 3 can change" in qt.report(result.estimator.circuit).verdict
    for wrong, cause in ((qt.QuantumClassifier(), "not fitted"), ([1, 2], "no report for a list")):
        with pytest.raises(qt.InputError, match=cause):
            qt.report(wrong)


def test_the_diagram_colours_exactly_the_live_gates(result):
    texts = circuit.circuit_diagram(result.estimator.circuit).axes[0].texts
    fills = [
        to_hex(text.get_bbox_patch().get_facecolor()) for text in texts if text.get_bbox_patch()
    ]
    assert (len(fills), fills.count(style.BLUE), fills.count(style.GREEN)) == (20, 3, 1)


def test_the_spectrum_shows_the_non_zero_eigenvalues(result):
    lines = spectrum.fisher_spectrum(result.analysis).axes[0].lines[:2]
    assert [value for line in lines for value in line.get_ydata()] == list(
        result.analysis.fisher_eigenvalues[:2]
    )


def test_a_return_bound_steps_down_from_the_measured_mean():
    measure = Measure.returns(-500, 0)
    certificate = hold_out(measure.losses(np.full(50, -100.0)), 0.05, Subject(measure=measure))
    drawn = bound.bound_parts(certificate).axes[0].patches
    ends = [bar.get_x() + bar.get_width() for bar in drawn]
    assert ends == pytest.approx([-100, -100, certificate.return_bound])
    assert drawn[1].get_x() == pytest.approx(certificate.return_bound)


def test_a_long_curve_is_thinned_after_it_is_smoothed():
    smooth = curves.learning_curve(np.arange(100_000) % 2, window=10).axes[0].lines[1].get_ydata()
    assert len(smooth) == 1000 and set(smooth[1:]) == {0.5}


def test_the_front_is_drawn_through_its_members():
    circuits = {HOSTILE: qt.reuploading(4, 1, "none"), "_deep": qt.reuploading(4, 2)}
    selection = qt.select(*qt.load_dataset("interaction", rows=80), circuits, seeds=1)
    figure = pareto.pareto_front(selection)
    (steps,) = (line for line in figure.axes[0].lines if line.get_drawstyle() == "steps-post")
    assert steps.get_xydata().tolist() == [
        [one.effective_dimension, one.validation_score] for one in selection.front
    ]


def test_a_function_that_makes_a_report_can_be_sent_to_a_worker():
    package = qt.report
    assert cloudpickle.loads(cloudpickle.dumps(lambda: qt.report))() is package


def test_a_path_writes_the_page_at_once(tmp_path):
    page = qt.report(qt.hardware_efficient(2, 1), tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8") == page.html()
