import contextlib
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qertify as qt

STUDY = """\
task = "classify"
seeds = 2

[grid]
data = ["parity", "table.csv"]
entangler = ["none", "full"]

[settings]
target = "sign"
ignore = ["b"]
rows = 40
layers = 1
steps = 60
"""
QASM = """OPENQASM 3; include "stdgates.inc"; input float x0; input float x1; input float w;
qubit[2] q; ry(x0 + w) q[0]; ry(x1) q[1];"""


def write_table(path, noise=0.0):
    x = np.random.default_rng(0).uniform(-1, 1, (80, 3))
    pd.DataFrame(
        {"a": x[:, 0], "b": x[:, 1], "sign": np.where(x[:, 0] + noise * x[:, 2] > 0, "up", "down")}
    ).to_csv(path, index=False)


@pytest.fixture
def study(tmp_path):
    write_table(tmp_path / "table.csv")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def test_the_command_runs_resumes_and_notices_a_changed_table(study, cli):
    def run(*options):
        outcome = cli("sweep", study, "--json", "--workers", 1, *options)
        assert outcome.code == 0
        return json.loads(outcome.out)

    first = run("-o", study.with_name("means.csv"), "--cells", study.with_name("cells.csv"))
    assert [row["test_error"] < 0.15 for row in first["rows"]] == [False, False, True, True]
    means, cells = (pd.read_csv(study.with_name(name)) for name in ("means.csv", "cells.csv"))
    assert means["gap_se"].tolist() == pytest.approx(
        cells.groupby(["data", "entangler"], sort=False)["gap"].sem().tolist()
    )
    assert run() == first | {"computed": 0, "reused": 8}
    write_table(study.with_name("table.csv"), noise=1.0)
    assert run()["computed"] == 4


def test_files_saved_on_windows_read_alike(study):
    plain = qt.Study.read(study).points
    study.write_bytes(STUDY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert qt.Study.read(study).points == plain


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "no key 'seed'. Did you mean 'seeds'"),
        ("[settings]", "[setings]", "Did you mean 'settings'"),
        ("layers", "layer", "no setting 'layer'. Did you mean 'layers'"),
        ('"full"', '"ful"', "Did you mean 'full'"),
        ('"parity"', '"partiy"', "Did you mean parity"),
        ("table.csv", "tabel.csv", "tabel.csv"),
        ('"sign"', '"sing"', "sing"),
        ('target = "sign"', "", "needs the column to predict"),
        ("rows = 40", "rows = 80", "some are left to test on"),
        ("rows = 40", "rows = [10, 20]", "put it in the grid"),
        ("layers = 1", "layers = 0", "layers cannot be 0"),
        ("layers = 1", 'layers = "2"', "valid integer"),
        ("layers = 1", 'circuit = "mine.qasm"', "no circuit file"),
        ("layers = 1", "learning_rate = nan", "finite"),
        ('["none", "full"]', "[]", "grid is empty"),
        ("seeds = 2", "seeds = 1_000_000_000", "past the limit"),
        ("seeds = 2", "seeds = two", "line 2, column 9). It reads: seeds = two"),
        ("layers = 1", "noise = [0, 0.1]", "put it in the grid"),
        ("layers = 1", "noise = true", "not bool"),
        ("layers = 1", 'circuit = "strongly-entangling"', "would change nothing"),
        ('"classify"', '"regress"', "sign"),
        ('task = "classify"', "", "there is no task"),
    ],
)
def test_a_mistake_is_named_before_any_work(study, cli, old, new, message):
    study.write_text(STUDY.replace(old, new))
    outcome = cli("sweep", study)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not study.with_name("study.cells.jsonl").exists()


def test_a_frame_gives_what_its_file_does(study):
    def swept(data):
        fixed = {"data": data, "target": "sign", "ignore": "b", "steps": 20}
        declared = qt.Study("classify", {"layers": [1]}, fixed, seeds=1)
        return qt.sweep(declared, workers=1, store=study.with_name("cells.jsonl"))

    path = study.with_name("table.csv")
    from_file, from_frame = swept(path), swept(pd.read_csv(path))
    assert from_frame.cells[0] == pytest.approx(from_file.cells[0])
    assert from_frame.settings["data"] == "a table of 80 rows and 3 columns"
    assert (swept(pd.read_csv(path)).reused, swept(pd.read_csv(path)[1:]).reused) == (1, 0)
    with pytest.raises(qt.InputError, match="no column 'sign'"):
        swept(pd.read_csv(path).drop(columns="sign"))


def test_depth_cannot_vary_for_a_circuit_that_is_given_whole():
    fixed = {"data": "iris", "circuit": qt.hardware_efficient(4, 1)}
    with pytest.raises(qt.InputError, match="varies layers"):
        qt.Study("classify", {"layers": [1, 2]}, fixed)


def test_no_output_replaces_an_input(study, cli):
    for name in ("table.csv", "study.toml", "study.cells.jsonl"):
        assert cli("sweep", study, "-o", study.with_name(name)).code == 2


_VALUES = st.sampled_from(
    ["1", "-1", "2.5", "inf", "true", '""', '"iris"', "[]", "[[1]]", "{}", "{a = []}", "2020-01-01"]
)
_KEYS = st.sampled_from(
    ["task", "seeds", "name", "grid", "settings", "grid.data", "grid.layers", "settings.circuit"]
)


@settings(max_examples=150)
@given(st.dictionaries(_KEYS, _VALUES, min_size=1, max_size=2))
def test_any_toml_is_a_study_or_a_clear_error(tmp_path_factory, changes):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    lines = (
        {"task": '"classify"'} | ({} if "grid" in changes else {"grid.data": '"parity"'}) | changes
    )
    path.write_text("\n".join(f"{key} = {value}" for key, value in lines.items()))
    with contextlib.suppress(qt.InputError):
        assert qt.Study.read(path).cell_count >= 1


def test_circuits_come_by_name_file_or_object(study):
    pytest.importorskip("qiskit_qasm3_import")
    study.with_name("mine.qasm").write_text(QASM)
    circuits = ["hardware-efficient", "mine.qasm", qt.hardware_efficient(2, 1)]
    fixed = {
        "data": "table.csv",
        "target": "sign",
        "qubits": 2,
        "layers": 1,
        "entangler": "linear",
        "certify": True,
    }
    named, file, given_whole = qt.sweep(
        qt.Study("classify", {"circuit": circuits}, fixed, seeds=1, folder=study.parent), workers=1
    ).rows
    assert named | {"circuit": None} == given_whole | {"circuit": None}
    assert file["live_weights"] == 1
    assert file["test_error"] < file["risk_bound"] < 0.6


def test_regression_and_policies_improve_with_training():
    fitted = qt.sweep(
        qt.Study("regress", {"steps": [1, 100]}, {"data": "diabetes"}, seeds=1), workers=1
    ).rows
    assert fitted[1]["test_error"] < fitted[0]["test_error"]
    bandit = {"env": "qertify/InteractionBandit-v0", "certify": True}
    played = qt.sweep(qt.Study("rl", {"updates": [1, 20]}, bandit, seeds=1), workers=1).rows
    assert played[0]["mean_return"] < played[1]["return_bound"] < played[1]["mean_return"]
    with pytest.raises(qt.InputError, match="never name code"):
        qt.Study("rl", {"env": ["mine:make"]})


def test_a_graph_policy_is_tested_at_other_sizes():
    fixed = {"problem": "tsp", "size": 8, "circuit": "equivariant", "steps": 30, "instances": 10}
    small, large = qt.sweep(
        qt.Study("solve", {"test_size": [8, 32]}, fixed, seeds=1), workers=1
    ).rows
    # Tours grow as the root of the size.
    assert large["objective"] == pytest.approx(2 * small["objective"], rel=0.2)
    assert large["ratio"] < 1.1
    with pytest.raises(qt.InputError, match="equivarient"):
        qt.Study("solve", {"size": [8]}, {"problem": "tsp", "circuit": "equivarient"})


def test_the_report_keeps_labels_as_text():
    def task(label, size, seed):
        return {"$x^$": 1 / (size * seed)}

    with pytest.warns(UserWarning, match="failed"):
        result = qt.sweep(
            qt.Study(task, {"label": ["<b>", "$\\no$", None], "size": [1, 50]}, seeds=3), workers=1
        )
    html = qt.report(result).html()
    assert "<b>" not in html
    assert all(text in html for text in ("&lt;b&gt;", "ZeroDivisionError", "<img"))


def screening_table():
    dose = np.random.default_rng(0).normal(size=400)
    return pd.DataFrame({"dose": dose, "ill": np.where(dose > 1.3, "yes", "no")})


def test_a_sweep_says_why_it_has_no_bound():
    table = screening_table().assign(age=40, patient=[f"P{row // 4:03}" for row in range(400)])
    fixed = {"data": table, "target": "ill", "certify": True, "qubits": 2, "layers": 1}
    study = qt.Study("classify", {"ignore": ["age", "patient"]}, fixed, seeds=1)
    with pytest.warns(UserWarning, match="No bound can be claimed"):
        result = qt.sweep(study, workers=1)
    (failure,) = result.failures
    assert "several rows share each 'patient'" in str(failure)
    assert result.rows[-1]["risk_bound"] < 0.2


def test_a_sweep_on_uneven_classes_shows_a_constant_answer_and_can_weigh_them():
    table = screening_table()
    table["dose"] += np.random.default_rng(1).normal(0, 2, 400)  # too weak to outvote "no"
    fixed = {"data": table, "target": "ill", "qubits": 2, "layers": 1}
    grid = {"class_weight": ["none", "balanced"]}
    plain, weighed = qt.sweep(qt.Study("classify", grid, fixed, seeds=2), workers=1).rows
    assert plain["test_error"] < 0.15
    assert plain["balanced_error"] == pytest.approx(0.5, abs=0.03)
    assert weighed["balanced_error"] < 0.42
    with pytest.raises(qt.InputError, match="class_weight is for"):
        qt.Study("regress", grid, {"data": "diabetes"})
