"""The code in the manual and in examples/ runs, and the manual's links lead somewhere."""

import re
import runpy
import shutil
import subprocess
import sys
from inspect import ismodule
from pathlib import Path

import pytest

import qertify
from benchmarks.__main__ import introduction

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.name


def run_code_in(file, folder):
    if file.suffix == ".md":
        code = "\n".join(PYTHON_BLOCK.findall(file.read_text("utf-8")))
        file = folder / f"page_{file.stem}.py"
        file.write_text(code, "utf-8")
    runpy.run_path(str(file), run_name="__main__")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON_BLOCK.search(page.read_text("utf-8"))], ids=name_of
)
def test_code_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_code_in(page, tmp_path)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=name_of)
def test_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(example.parent)
    run_code_in(example, tmp_path)
    assert capsys.readouterr().out


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The manual and the examples of 0.1.0, from the history."""
    folder = tmp_path_factory.mktemp("released")
    command = ["git", "archive", "--format=zip", "-o", folder / "all.zip", "9bd308a"]
    if not shutil.which("git") or subprocess.run(command, cwd=ROOT).returncode:
        pytest.skip("this copy has no history")
    shutil.unpack_archive(folder / "all.zip", folder)
    return folder


@pytest.mark.parametrize(
    "files", ["README.md", "docs/[a-r]*.md", "docs/[s-z]*.md", "examples/*.py"]
)
def test_the_code_of_the_released_manual_still_runs(files, released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(released / "examples")
    found = sorted(released.glob(files))
    assert found
    for file in found:
        run_code_in(file, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_without_warnings(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("api"))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "CHANGELOG.md", tmp_path)
    command = [sys.executable, "-m", "sphinx", "-W", "-q", "-b", "text", "docs", "site"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    site = tmp_path / "site"
    assert "The chance that the bound fails" in (site / "api/qertify.certify.txt").read_text(
        "utf-8"
    )
    assert "--sensitivity" in (site / "commands.txt").read_text("utf-8")


def test_the_version_is_the_changelogs_latest(cli):
    latest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1]
    assert cli("--version").out == f"qertify {latest}\n"


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/results/*.md")), ids=name_of)
def test_a_page_of_figures_has_its_benchmarks_method(page):
    assert page.read_text("utf-8").startswith(introduction(page.stem))


def test_help_imports_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "qertify", "--help"],
        capture_output=True,
        text=True,
    )
    assert "Usage" in run.stdout
    assert not re.findall(r"\| +(numba|sklearn|pandas|scipy|matplotlib)$", run.stderr, re.MULTILINE)


def test_the_api_page_lists_every_public_name():
    listed = (ROOT / "docs" / "api.md").read_text("utf-8").split()
    assert [
        name
        for name in qertify.__all__
        if name not in listed and not ismodule(getattr(qertify, name))
    ] == []
