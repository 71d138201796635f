import io
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qertify as qt
from qertify.supervised import fit_table

QUICK = ("--steps", 30)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"patient": np.arange(120) // 3, "size": rng.normal(size=120).round(2)})
    frame["ward"] = rng.choice(["north", "south"], 120)
    frame["diagnosis"] = np.where(frame["size"] > 0, "None", "=flu")
    frame.to_csv("table.csv", sep=";", decimal=",", index=False)
    return frame


def printed_table(outcome):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), keep_default_na=False)


def test_fit_prints_what_a_student_needs(cli):
    text = " ".join(cli("fit", "iris", *QUICK).out.split())
    for phrase in (
        "Training error",
        "95% confidence",
        "independent draws",
        "rows trained it",
        "Fisher effective dimension",
        "Dead weights",
        "Entangling power",
        "Ranking score",
        "majority class",
        "logistic regression",
        "RBF support vector machine",
        "without entanglers",
    ):
        assert phrase in text


def test_the_figures_come_from_the_rows_that_they_name():
    X, y = qt.load_dataset("wine")
    result = fit_table(
        qt.QuantumClassifier(qt.hardware_efficient(4, 2, "full")), X, y, method="half-split"
    )
    train, test = result.certificate.training_rows, result.certificate.certifying_rows
    wrong = np.asarray(result.model.predict(X) != y)
    assert (result.train_error, result.test_error) == (wrong[train].mean(), wrong[test].mean())
    errors = wrong[test].sum()
    assert result.certificate.risk_bound == pytest.approx(
        beta.ppf(0.95, errors + 1, len(test) - errors)
    )
    majority, logistic = result.baselines[:2]
    assert majority.test_error == np.mean(y[test] != y[train].mode()[0])
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(X.iloc[train], y[train])
    assert logistic.test_error == pytest.approx(1 - peer.score(X.iloc[test], y[test]))


def test_predict_runs_the_certified_model_and_matches_columns_by_name(cli, table):
    arguments = (
        "fit",
        "table.csv",
        "--target",
        "Diagnosis",
        "--group",
        "patient",
        "--json",
        "-o",
        "model.json",
        "--report",
        "report.html",
    )
    result = json.loads(cli(*arguments).out)
    assert result.keys() >= {"rows", "train_error", "effective_dimension", "ranking_score"}
    assert result["rows"] == 120 == result["training_rows"] + result["certifying_rows"]
    assert result["test_error"] < result["certificate"]["risk_bound"] < 0.3
    table.iloc[:, ::-1].rename(columns=str.upper).to_excel("new.xlsx", index=False)
    printed = printed_table(
        cli("predict", "model.json", "new.xlsx", "--probabilities", "--keep", "diagnosis")
    )
    assert list(printed) == ["diagnosis", "prediction", "probability_=flu", "probability_None"]
    assert set(printed["prediction"]) == {"None", "'=flu"}
    assert ((printed["probability_None"] > 0.5) == (printed["prediction"] == "None")).all()
    printed = printed_table(cli("predict", "model.json", "table.csv"))
    errors = (printed["prediction"].str.lstrip("'") != table["diagnosis"]).sum()
    counted = (
        result["train_error"] * result["training_rows"]
        + result["certificate"]["empirical_risk"] * result["certifying_rows"]
    )
    assert errors == pytest.approx(counted)


def test_ignoring_an_identifier_that_rows_share_is_pointed_out(cli, table):
    arguments = "fit", "table.csv", "-t", "diagnosis", "--json", *QUICK
    assert json.loads(cli(*arguments).out)["certificate"]["estimate"] is not None
    outcome = cli(*arguments, "--ignore", "patient")
    result = json.loads(outcome.out)
    assert (result["features"], result["certificate"]["estimate"]) == (2, None)
    assert "share each 'patient', which is ignored" in outcome.err


def test_predict_warns_of_what_training_never_saw(cli, table):
    cli("fit", "table.csv", "-t", "diagnosis", "-o", "model.json", *QUICK)
    table.assign(ward="east", size=1000).to_csv("new.csv")
    outcome = cli("predict", "model.json", "new.csv", "--json")
    assert len(json.loads(outcome.out)["prediction"]) == 120
    assert "'east'" in outcome.err and "'size' is far outside" in outcome.err


def test_the_same_seed_gives_the_same_result(cli):
    first, again, other = (
        cli("fit", "parity", "--rows", 60, "--json", "--seed", s, *QUICK).out for s in (1, 1, 2)
    )
    assert first == again != other


def test_groups_are_the_unit_and_no_feature(cli, table):
    result = json.loads(
        cli("fit", "table.csv", "-t", "diagnosis", "--group", "patient", "--json", *QUICK).out
    )
    assert (result["features"], result["certificate"]["unit"]) == (2, "group")
    assert result["certifying_rows"] == 3 * result["certificate"]["certifying_units"]


@pytest.mark.parametrize("options", [(), ("--range", -5, 5)])
def test_a_quantity_is_regressed(cli, table, options):
    result = json.loads(
        cli("fit", "table.csv", "-t", "size", "--json", "-o", "model.json", *options, *QUICK).out
    )
    assert result["task"] == "regression" and (
        result["certificate"]["loss_range"][1] == 10
    ) == bool(options)
    assert (
        printed_table(cli("predict", "model.json", "table.csv"))["prediction"].corr(table["size"])
        > 0.6
    )


def test_a_randomised_predictor_is_saved_as_one(cli, table):
    arguments = (
        "fit",
        "table.csv",
        "-t",
        "diagnosis",
        "--method",
        "fisher",
        "--qubits",
        2,
        "--layers",
        1,
        *QUICK,
    )
    assert "afresh" in cli(*arguments, "-o", "model.json").out
    printed = printed_table(cli("predict", "model.json", "table.csv", "--seed", 3))
    assert (
        printed["prediction"].str.lstrip("'").tolist()
        == qt.load("model.json").predict(table, 3).tolist()
    )


def test_a_randomised_predictor_draws_afresh_in_each_call(cli, table, tmp_path):
    options = (
        "--method",
        "fisher",
        "--qubits",
        2,
        "--layers",
        1,
        "-o",
        "model.json",
        "--report",
        "report.html",
    )
    cli("fit", "table.csv", "-t", "size", *options, *QUICK)
    first, second = (
        printed_table(cli("predict", "model.json", "table.csv"))["prediction"] for _ in range(2)
    )
    assert (first != second).all()
    assert "a separately trained copy" in (tmp_path / "report.html").read_text()


def test_a_circuit_file_on_a_backend(cli, table, tmp_path):
    (tmp_path / "circuit.qasm").write_text(qt.to_qasm(qt.hardware_efficient(2, 1)))
    options = (
        "--circuit",
        "circuit.qasm",
        "--shots",
        64,
        "--backend-steps",
        1,
        "--rows",
        24,
        "-o",
        "model.json",
    )
    result = json.loads(cli("fit", "table.csv", "-t", "diagnosis", "--json", *options, *QUICK).out)
    assert "64 shots" in result["certificate"]["engine"]
    assert "64 shots" in qt.load("model.json").model_.engine.name
    assert "64 shots" in cli("predict", "model.json", "table.csv", "--backend", "exact").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("table.csv", "-t", "diagnose"), "Did you mean 'diagnosis'"),
        (("table.csv",), "--target"),
        (("missing.csv", "-t", "y"), "Cannot read missing.csv"),
        (("breast_cancers",), "Did you mean breast-cancer"),
        (("one-class.csv", "-t", "diagnosis"), "only one class"),
        (("table.csv", "-t", "ward", "--task", "regression"), "line 2, column 'ward'"),
        (("table.csv", "-t", "diagnosis", "--rows", 6), "Too few rows"),
        (
            ("table.csv", "-t", "diagnosis", "--rows", 60, "--group", "patient"),
            "favours large groups",
        ),
        (("table.csv", "-t", "diagnosis", "--no-preprocess"), "'ward' must hold numbers"),
        (("table.csv", "-t", "diagnosis", "--report", "table.csv"), "named twice"),
        (
            ("one-class.csv", "-t", "size", "--ignore", "ward", "--ignore", "patient"),
            "No column is of use",
        ),
        (("iris", "--delta", 2), "delta"),
        (("iris", "--method", "magic"), "hold-out"),
        (("iris", "--qubits", 40, "--layers", 6), "qubits"),
    ],
)
def test_bad_input_gets_one_message_and_the_old_output_survives(
    cli, table, tmp_path, arguments, message
):
    table.assign(diagnosis="flu").to_csv("one-class.csv")
    (tmp_path / "model.json").write_text("precious")
    outcome = cli("fit", *arguments, "-o", "model.json")
    assert (outcome.code, outcome.out) == (2, "") and message in outcome.err
    assert (tmp_path / "model.json").read_text() == "precious"


def test_predict_refuses_a_damaged_model_and_a_missing_column(cli, table, tmp_path):
    cli("fit", "table.csv", "-t", "diagnosis", "-o", "model.json", *QUICK)
    table.drop(columns="size").to_csv("short.csv")
    (tmp_path / "cut.json").write_text((tmp_path / "model.json").read_text()[:500])
    for arguments, message in [
        (("model.json", "short.csv"), "no column 'size'"),
        (("cut.json", "table.csv"), "damaged"),
    ]:
        outcome = cli("predict", *arguments)
        assert (outcome.code, outcome.out) == (2, "") and message in outcome.err


def test_memory_does_not_grow_with_rows_times_amplitudes():
    X = np.random.default_rng(0).normal(size=(100_000, 8))
    model = qt.QuantumClassifier(qt.hardware_efficient(8, 2, "ring"), engine="statevector", steps=1)
    model.fit(X[:50], X[:50, 0] > 0)
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.nbytes  # a state for each row would take 64 times


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Fit on one text and predict another."""
    monkeypatch.chdir(tmp_path)

    def run(training, new, *options):
        (tmp_path / "train.csv").write_text(training)
        (tmp_path / "new.csv").write_text(new)
        outcome = cli("fit", "train.csv", "-o", "model.json", "--qubits", 2, *options)
        assert outcome.code == 0, outcome.err
        return cli("predict", "model.json", "new.csv")

    return run


def amounts(spell, separator="\t"):
    rows = [(spell(n), "hi" if n > 1500 else "lo") for n in range(200, 3000, 50)]
    return "\n".join(map(separator.join, [("qty", "label"), *rows]))


def test_the_model_remembers_the_decimal_mark(run):
    training = amounts(lambda n: f"{n:,}".replace(",", "."))
    options = ("-t", "label", "--decimal", ",")
    outcome = run(training, "id\tqty\na\t2.500\nb\t300", *options)
    assert printed_table(outcome)["prediction"].tolist() == ["hi", "lo"]
    with pytest.raises(qt.InputError, match="groups thousands"):
        qt.load("model.json").predict(qt.read_table("new.csv"))
    assert "--decimal" in run(training, "other\tqty\n0.5\t2.500", *options).err


@pytest.mark.parametrize(
    ("then", "now"), [("{} kg", "150 lb"), ("${}", "€150"), ("{}%", "150"), ("{}", "150 lb")]
)
def test_another_unit_is_refused(run, then, now):
    outcome = run(amounts(then.format), f"qty\n{now}\n", "-t", "label", *QUICK)
    assert (outcome.code, outcome.out) == (2, "") and "the model learnt it" in outcome.err


def test_predict_gives_one_line_for_each_row_and_says_what_it_read(run):
    outcome = run(amounts(str), "New rows\nid,qty\na,2900\n,\n  \nb,200\n,\n", "-t", "label")
    assert printed_table(outcome)["prediction"].tolist()[::2] == ["hi", "lo"]
    assert "Read 4 rows" in outcome.err and "1 blank row" in outcome.err


def test_new_rows_without_a_header_may_lack_the_target(run):
    rows = [f"{'hi' if n > 1500 else 'lo'},{n},{n % 7}" for n in range(200, 3000, 50)]
    options = ("-t", "column_1", "--ignore", "column_3", "--no-header")
    for new in ("?,2900,1\n?,200,2", "2900,1\n200,2", "2900\n200"):
        outcome = run("\n".join(rows), new, *options)
        assert printed_table(outcome)["prediction"].tolist() == ["hi", "lo"]


@pytest.mark.parametrize("command", [("fit",), ("select", "--layers", 1, "--entanglers", "none")])
def test_a_counter_is_left_out_unless_included(cli, table, command):
    table.sort_values("diagnosis").assign(patient=range(120)).to_csv("sorted.csv", index=False)
    arguments = (*command, "sorted.csv", "-t", "diagnosis", "-o", "model.json", *QUICK)
    printed = json.dumps(json.loads(cli(*arguments, "--json").out))
    assert "Read 120 rows of 4 columns" in printed and "--include" in printed
    assert qt.load("model.json").used_columns() == ["size", "ward"]
    cli(*arguments, "--include", "patient")
    assert qt.load("model.json").used_columns() == ["patient", "size", "ward"]


def test_rows_in_time_get_an_estimate_and_no_bound(cli, table):
    outcome = cli("fit", "table.csv", "-t", "diagnosis", "--time", "patient", "--json", *QUICK)
    result = json.loads(outcome.out)
    assert result["features"] == 2 and result["certificate"]["estimate"] is not None


def test_several_targets_keep_their_names_in_predictions(cli, table):
    table.assign(price=table["size"] * 100, rent=-table["size"]).to_csv("two.csv", index=False)
    targets = ("-t", "price", "-t", "rent")
    cli("fit", "two.csv", *targets, "--train-share", 0.5, "-o", "model.json", *QUICK)
    found = printed_table(cli("predict", "model.json", "two.csv"))
    assert list(found) == ["prediction_price", "prediction_rent"]
    assert found["prediction_price"].corr(table["size"]) > 0.8


def test_a_kept_column_is_not_taken_for_a_feature_that_is_spelt_alike(cli, table):
    qt.save(qt.QuantumClassifier(steps=0).fit(table[["size"]], table["diagnosis"]), "model.json")
    table.assign(SIZE=table["ward"]).to_csv("new.csv", index=False)
    printed = printed_table(cli("predict", "model.json", "new.csv", "--keep", "SIZE"))
    assert printed["SIZE"].tolist() == table["ward"].tolist()


@pytest.mark.parametrize("preprocess", [True, False])
def test_predictions_for_a_built_in_table_and_its_file_go_to_an_output(cli, table, preprocess):
    X, y = qt.load_dataset("iris")
    model = qt.QuantumClassifier(steps=30, preprocess=preprocess, random_state=0).fit(X, y)
    qt.save(model, "model.json")
    X.to_csv("flowers.csv", index=False)
    for number, source in enumerate(["iris", "flowers.csv"]):
        assert cli("predict", "model.json", source, "--output", f"{number}.csv").code == 0
        assert pd.read_csv(f"{number}.csv")["prediction"].tolist() == model.predict(X).tolist()
