"""A stored cell is reused until a file that its task reads has changed."""

import functools
import importlib
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import qertify as qt


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    return tmp_path


def sweep(task, store="cells.jsonl", workers=1, **grid):
    study = qt.Study(task, grid or {"name": ["v"]}, seeds=2)
    result = qt.sweep(study, store=store, workers=workers)
    return [cell["value"] for cell in result.cells], result.reused


def write_text(path):
    return lambda number: Path(path).write_text(str(number))


def write_database(number):
    with closing(sqlite3.connect("v.db")) as database:
        database.execute(f"pragma user_version = {number}")


def read_database(name, seed):
    with closing(sqlite3.connect("v.db")) as database:
        return database.execute("pragma user_version").fetchone()[0]


def write_data_set(number):
    Path("set.parquet").mkdir(exist_ok=True)
    pd.DataFrame({"v": [number]}).to_parquet("set.parquet/part.parquet")


KINDS = {
    "compressed": (
        lambda number: pd.DataFrame({"v": [number]}).to_csv("v.csv.gz"),
        lambda name, seed: int(pd.read_csv("v.csv.gz").v[0]),
    ),
    "no extension": (write_text("values"), lambda name, seed: int(Path("values").read_text())),
    "pieced together": (
        write_text("data/v.xyz"),
        lambda name, seed: int(Path(f"data/{name}.xyz").read_text()),
    ),
    "listed": (
        lambda number: Path(f"data/{number}").touch(),
        lambda name, seed: len(list(Path("data").glob("*"))),
    ),
    "read by a C library": (write_database, read_database),
    "a folder": (write_data_set, lambda name, seed: int(pd.read_parquet("set.parquet").v[0])),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_file_is_never_stale_and_an_unchanged_one_is_reused(kind, capsys):
    write, task = KINDS[kind]
    for number in (1, 2):
        write(number)
        assert sweep(task) == ([number, number], 0)
        assert sweep(task) == ([number, number], 2)
    assert capsys.readouterr().err.count("has changed") == 1


def test_workers_report_what_they_read():
    write, task = KINDS["pieced together"]
    write(1)
    assert sweep(task, workers=2) == ([1, 1], 0)
    assert sweep(task) == ([1, 1], 2)
    write(2)
    assert sweep(task) == ([2, 2], 0)


def test_a_file_that_only_the_first_cell_opens_counts_for_all():
    load = functools.cache(lambda name: int(Path(f"{name}.xyz").read_text()))
    for number in (1, 2):
        load.cache_clear()
        write_text("v.xyz")(number)
        assert sweep(lambda name, seed: load(name)) == ([number, number], 0)


def test_a_file_inside_a_setting_counts_for_its_own_cells_only():
    def task(source, seed):
        return int(Path(source["file"]).read_text())

    sources = {name: {"file": name} for name in ("a.dat", "b.dat")}
    write_text("a.dat")(7)
    for number, reused in ((1, 0), (2, 2)):
        write_text("b.dat")(number)
        assert sweep(task, source=sources) == ([7, 7, number, number], reused)


def test_logs_and_scratch_files_do_not_count():
    def task(name, seed):
        with Path("log.csv").open("a") as log, tempfile.TemporaryDirectory() as scratch:
            log.write("a line\n")
            Path(scratch, "a").write_text("1")
            return int(Path(scratch, "a").read_text())

    assert [sweep(task)[1] for _ in range(3)] == [0, 2, 2]


def test_a_search_for_plug_ins_does_not_count(folder, monkeypatch):
    pytest.importorskip("stevedore")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.syspath_prepend(folder / "absent.zip")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))

    def task(name, seed):
        from stevedore import _cache

        return len(_cache.Cache().get_group_all("no such group"))

    sweep(task)
    Path("table.csv").touch()
    assert sweep(task) == ([0, 0], 2)
    assert "inputs" not in Path("cells.jsonl").read_text()


def test_a_file_that_changes_while_a_cell_runs_is_not_trusted():
    def task(name, seed):
        number = int(Path(f"{name}.xyz").read_text())
        if number == 1:
            Path(f"{name}.xyz").write_text("22")
        return number

    write_text("v.xyz")(1)
    assert sweep(task) == ([1, 22], 0)
    assert sweep(task) == ([22, 22], 0)


def test_the_same_name_in_another_folder_is_another_file(folder, monkeypatch):
    _, task = KINDS["no extension"]
    for number, place in ((1, folder), (2, folder / "data")):
        monkeypatch.chdir(place)
        write_text("values")(number)
        assert sweep(task, store=folder / "cells.jsonl") == ([number, number], 0)


def test_a_module_behind_an_imported_one_counts(folder, monkeypatch):
    def task(name, seed):
        import front

        return front.value()

    monkeypatch.syspath_prepend(folder)
    Path("front.py").write_text("from behind import value")
    for number in (1, 22):
        Path("behind.py").write_text(f"def value(): return {number}")
        importlib.invalidate_caches()
        assert sweep(task) == ([number, number], 0)
        del sys.modules["front"], sys.modules["behind"]
