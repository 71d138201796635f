import contextlib
import functools
import importlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt
from qertify.base.limits import usable_memory
from qertify.errors import TooLargeError
from qertify.studies import fingerprint, runner, workers


def noisy(size, seed, shift=0.0):
    return {"height": size + shift + np.random.default_rng([seed, size]).normal()}


def run(task=noisy, grid=None, seeds=3, settings=None, **options):
    return qt.sweep(
        qt.Study(task, grid or {"size": [1, 2]}, settings or {}, seeds), **{"workers": 1, **options}
    )


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(textwrap.dedent(source), namespace)
    return namespace["task"]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "cells.jsonl"


def test_the_table_holds_means_and_standard_errors():
    result = run(lambda size, seed: {"area": size * seed}, seeds=3)
    assert result.table.to_dict("list") == {
        "size": [1, 2],
        "seeds": [3, 3],
        "area": [1, 2],
        "area_se": pytest.approx([1 / math.sqrt(3), 2 / math.sqrt(3)]),
    }
    assert result.cell_table["area"].tolist() == [0, 1, 2, 0, 2, 4]
    assert "1.00 ± 0.58" in str(result)


def test_grids_unite_and_objects_get_labels():
    grids = [
        {"size": np.arange(2)},
        {"size": [1, 5], "shift": {"none": 0.0, "far": 100.0}},
        {"size": 1},
    ]
    labels = [(row["size"], row["shift"]) for row in run(grid=grids).rows]
    assert labels == [(0, 0.0), (1, 0.0), (1, "none"), (1, "far"), (5, "none"), (5, "far")]


def test_two_seeds_share_no_cell():
    assert not {cell["seed"] for cell in run(seed=0).cells} & {
        cell["seed"] for cell in run(seed=1).cells
    }


def test_processes_give_the_same_result_as_one():
    assert run(workers=2, seeds=5) == run(workers=1, seeds=5)


def test_a_failed_cell_is_reported_and_tried_again(store):
    def task(size, seed):
        return {"inverse": 1 / (size + seed)}

    for computed in (3, 0):
        with pytest.warns(UserWarning, match="size = 0, seed = 0: ZeroDivisionError"):
            result = run(task, {"size": [0, 1]}, seeds=2, store=store)
        assert (len(result.failures), len(result.cells), result.computed) == (1, 3, computed)
        assert [row["seeds"] for row in result.rows] == [1, 2]


def test_a_cell_that_kills_its_process_fails_alone():
    def task(size, seed):
        return {"size again": size} if size != 1 else os._exit(3)

    with pytest.warns(UserWarning, match="process died"):
        result = run(task, {"size": [0, 1, 2]}, seeds=1, workers=2)
    assert [cell["size"] for cell in result.cells] == [0, 2]


def test_a_worker_that_grows_is_replaced_in_silence(recwarn):
    def grow(size):
        vars(sys).setdefault("held", []).append(b"x" * size)
        time.sleep(1.1 * bool(size))  # loky looks once a second, for growth past 300 MB
        return os.getpid()

    with workers.process_pool(1) as pool:
        first, _, last = pool.map(grow, [0, 350_000_000, 0])
    assert first != last
    assert not [one for one in recwarn if "worker" in str(one.message)]


def test_workers_share_the_memory_and_a_large_cell_gets_it_all():
    whole = usable_memory()

    def task(needs, seed):
        if usable_memory() < needs * whole:
            raise TooLargeError("no room")
        return {"share": usable_memory() / whole}

    with pytest.warns(UserWarning, match="needs = 2, seed = 0: no room"):
        result = run(task, {"needs": [0.1, 0.9, 2]}, seeds=1, workers=2)
    assert [cell["share"] for cell in result.cells] == pytest.approx([0.5, 1])


def test_a_worker_leaves_with_a_runner_that_stays_its_parent():
    """On Windows an orphan's parent id never changes. Here it does not either."""
    script = (
        f"import time, sys, {workers.__name__} as workers; workers._leave_with(int(sys.argv[1]));"
        " print(flush=True); time.sleep(100)"
    )
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as gone,
        psutil.Popen([sys.executable, "-c", script, str(gone.pid)], stdout=-1) as worker,
    ):
        worker.stdout.readline()
        assert worker.poll() is None
        gone.kill()
        assert worker.wait(timeout=60) == 1


@pytest.mark.parametrize(
    "returned", [None, {}, {"loss": "low"}, {"size": 1}, {"a": 1, "a_se": 2}, [1, 2]]
)
def test_what_is_not_a_dict_of_numbers_fails_its_cell(returned):
    with pytest.warns(UserWarning, match="The task returned"):
        assert not run(lambda size, seed: returned).cells


def test_a_seed_that_diverged_leaves_no_mean():
    result = run(lambda size, seed: {"loss": math.inf if (size, seed) == (1, 0) else 1.0})
    assert [
        row["loss"] for row in json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"]
    ] == [None, 1.0]


def test_a_grown_study_computes_only_its_new_cells(store):
    run(store=store)
    grid = {"shift": [0.0, 1.0], "size": [2, 1]}
    grown = run(grid=grid, seeds=4, store=store)
    assert (grown.reused, grown.computed) == (6, 10)
    assert grown.cells == run(grid=grid, seeds=4).cells


@pytest.mark.parametrize(
    "template",
    [
        "def task(size, seed): return size * NUMBER",
        "def task(size, seed, factor=NUMBER): return size * factor",
        "FACTOR = {'a': [NUMBER]}\ndef task(size, seed): return sum(FACTOR[key][0] for key in 'a')",
        (
            "def helper(n): return NUMBER if n < 1 else helper(n - 1)\ndef task(size, seed): return"
            " helper(size)"
        ),
        "task = (lambda factor: lambda size, seed: factor)(NUMBER)",
        (
            "import numpy\nX = numpy.arange(5000)\nX[2500] = NUMBER\ndef task(size, seed): return"
            " X[2500]"
        ),
        "import functools\ntask = functools.partial(lambda factor, size, seed: factor, NUMBER)",
        (
            "import functools\n@functools.cache\ndef helper(): return NUMBER\ndef task(size, seed):"
            " return helper()"
        ),
        (
            "class Task:\n def __call__(self, size, seed): return self.f\n @property\n def f(self):"
            " return NUMBER\ntask = Task()"
        ),
        (
            "class Task:\n def go(self, size, seed): return self.f\nmade = Task()\nmade.f ="
            " NUMBER\ntask = made.go"
        ),
        (
            "import re, threading, types\nHELD = [threading.Lock(), re.compile('a'),"
            " types.MappingProxyType({0: NUMBER})]\ndef task(size, seed): return HELD[2][0]"
        ),
        "class K:\n @classmethod\n def f(cls): return NUMBER\ndef task(size, seed): return K.f()",
        (
            "import numba\n@numba.njit\ndef helper(): return NUMBER\ndef task(size, seed): return"
            " helper.py_func()"
        ),
    ],
)
def test_changed_code_is_never_stale_and_moved_code_is_reused(template, store):
    first = run(defined(template.replace("NUMBER", "2")), store=store)
    moved = run(defined("\n# a remark\n" + template.replace("NUMBER", "2")), store=store)
    changed = run(defined(template.replace("NUMBER", "3")), store=store)
    assert (moved.reused, changed.reused) == (6, 0)
    assert changed.cells != first.cells


@pytest.mark.parametrize(
    "source",
    [
        "import mine\ndef task(size, seed): return mine.f()",
        "def task(size, seed):\n import mine\n return mine.f()",
    ],
)
def test_a_changed_module_of_the_users_is_never_stale(source, store, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for number in (1, 22):
        (tmp_path / "mine.py").write_text(f"def f(): return {number}")
        importlib.invalidate_caches()
        assert run(defined(source), store=store).rows[0]["value"] == number
        del sys.modules["mine"]


def test_a_changed_file_is_never_stale(store, tmp_path):
    data = tmp_path / "number.csv"
    for number in (1, 2):
        data.write_text(str(number))
        by_setting = run(
            lambda file, seed: int(Path(file).read_text()), {"file": [str(data)]}, store=store
        )
        by_code = run(lambda size, seed: int(data.read_text()), store=store)
        assert by_setting.rows[0]["value"] == by_code.rows[0]["value"] == number


def test_a_changed_setting_or_library_is_never_stale(store, monkeypatch):
    run(store=store)
    assert run(settings={"shift": 1.0}, store=store).reused == 0
    monkeypatch.setattr(fingerprint, "source_digest", lambda: "a later release")
    assert run(store=store).reused == 0


def test_circuits_of_one_size_are_told_apart(store):
    def task(circuit, seed):
        return {"live": len(qt.light_cone(circuit).weights)}

    circuits = [qt.hardware_efficient(4, 2, entangler) for entangler in ("linear", "alt", "linear")]
    assert [run(task, {"circuit": [circuit]}, store=store).reused for circuit in circuits] == [
        0,
        0,
        3,
    ]
    with pytest.raises(qt.InputError, match="dict of values by label"):
        qt.Study(task, {"circuit": circuits[:2]})


@given(st.data())
def test_a_store_that_was_cut_anywhere_resumes(tmp_path_factory, data):
    store = tmp_path_factory.mktemp("cut") / "cells.jsonl"
    whole = run(store=store)
    content = store.read_bytes()
    store.write_bytes(content[: data.draw(st.integers(content.index(b"\n"), len(content)))])
    assert run(store=store).cells == whole.cells
    assert qt.read_results(store).cells == whole.cells


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_a_killed_runner_resumes(store, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
        import json, os, sys, time
        import qertify as qt

        def task(size, seed):
            if size == 9 and "STALL" in os.environ:
                print("stalled", flush=True)
                time.sleep(60)
            return {"sum": size + seed, "is listed": "a" in {"a", "b", "c"}}

        study = qt.Study(task, {"size": range(10)}, seeds=2)
        result = qt.sweep(study, store=sys.argv[1], workers=2)
        print(json.dumps(result.to_dict()))
        """)
    )
    command = [sys.executable, script, store]
    with subprocess.Popen(
        command, env=os.environ | {"STALL": "1"}, stdout=-1, stderr=subprocess.DEVNULL
    ) as first:
        assert first.stdout.readline().startswith(b"stalled")
        first.send_signal(signal.SIGKILL)
        first.communicate(timeout=30)  # the pipe closes only once the workers have left too
    partial = qt.read_results(store)
    resumed = json.loads(
        subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    )
    assert partial.unfinished == resumed["computed"] >= 2
    assert resumed["reused"] >= 15
    assert [cell["sum"] for cell in resumed["cells"]] == [
        size + seed for size in range(10) for seed in range(2)
    ]


def test_a_cell_cut_short_by_ctrl_c_is_not_stored(store, capsys):
    def task(size, seed):
        try:
            if size == 2:
                signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return {"trained": False}
        return {"trained": True}

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(task, store=store)
    finally:
        signal.signal(signal.SIGINT, before)
    assert [cell["trained"] for cell in qt.read_results(store).cells] == [1, 1, 1]
    assert "stopped with 3 of the cells left" in capsys.readouterr().err


def test_results_stored_by_the_first_release_stay_readable(cli):
    """The file is frozen. If this fails, mend the reader."""
    path = Path(__file__).with_name("version-1.cells.jsonl")
    result = qt.read_results(path)
    assert (result.name, result.settings, result.unfinished) == ("depth", {"steps": 600}, 1)
    assert result.rows == (
        {
            "layers": 1,
            "entangler": "ring",
            "seeds": 2,
            "gap": 0.5,
            "gap_se": 0.25,
            "loss": None,
            "loss_se": None,
        },
        {
            "layers": 2,
            "entangler": "ring",
            "seeds": 1,
            "gap": 0.125,
            "gap_se": None,
            "loss": 2.0,
            "loss_se": None,
        },
    )
    assert "0.50 ± 0.25" in cli("sweep", path).out


def test_a_damaged_store_gives_a_table_or_a_clear_error(store):
    whole = Path(__file__).with_name("version-1.cells.jsonl").read_text("utf-8")
    pieces = re.split(r"(\W)", whole)
    rng = np.random.default_rng(0)
    for _ in range(300):
        damaged = list(pieces)
        damaged[rng.integers(len(pieces))] = rng.choice(["", "0", "x", "1e308", "[]", "\n"])
        store.write_text("".join(damaged), "utf-8")
        with contextlib.suppress(qt.InputError):
            result = qt.read_results(store).with_intervals()
            assert len(result.text_rows()) == 3
            assert len(
                {(cell["seed"], *map(cell.get, result.axes)) for cell in result.cells}
            ) == len(result.cells)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "does not hold"),
        ('{"format": "qertify-sweep", "version": 2}', "Upgrade qertify"),
    ],
)
def test_a_file_that_is_not_our_store_is_left_alone(store, content, message):
    store.write_text(content)
    with pytest.raises(qt.InputError, match=message):
        run(store=store)
    assert store.read_text() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": {"sise": [1]}}, "no setting 'sise'. Did you mean 'size'"),
        ({"grid": {}}, "grid is empty"),
        ({"grid": {"size": []}}, "size has no values"),
        ({"grid": {"size": range(10**9), "shift": range(10**9)}}, "past the limit"),
        ({"grid": {"size": [1, 1]}}, "lists 1 twice"),
        ({"grid": {"shift": [1]}}, "needs size"),
        ({"grid": {"size": [1], "seed": [1]}}, "how many you want with seeds"),
        ({"settings": {"size": 2}}, "both the grid and the settings"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 2]}, "seeds must be"),
        ({"task": lambda size: 0}, "argument named seed"),
        ({"task": "clasify"}, "Did you mean 'classify'"),
    ],
)
def test_a_bad_study_is_refused_when_it_is_made(arguments, message):
    with pytest.raises(qt.InputError, match=message):
        qt.Study(**{"task": noisy, "grid": {"size": [1]}, **arguments})


def test_a_task_that_cannot_travel_says_so():
    with pytest.raises(qt.InputError, match="cannot be sent to another process"):
        run(functools.partial(lambda lock, size, seed: size, threading.Lock()), workers=2)


def test_studies_run_together_share_their_cells(store):
    studies = [
        qt.Study(noisy, {"size": sizes}, seeds=1, name=str(sizes)) for sizes in ([1, 2], [2, 3])
    ]
    first, second = runner.sweep_together(studies, store=store, workers=1)
    assert store.read_text().count('"metrics"') == 3
    assert (qt.read_results(store, "[1, 2]").cells, qt.read_results(store).cells) == (
        first.cells,
        second.cells,
    )
