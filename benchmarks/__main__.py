"""Write the manual's pages of measured figures: ``python -m benchmarks NAME ...``.

``docs/results/NAME.md`` is the docstring of ``benchmarks/NAME.py``, whose first line is the title
and whose rest is the method, followed by what that module prints when it is given no arguments.
"""

import argparse
import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "docs" / "results"


def introduction(name):
    """A page down to its figures."""
    source = (ROOT / "benchmarks" / f"{name}.py").read_text("utf-8")
    title, _, method = ast.get_docstring(ast.parse(source)).partition("\n\n")
    return f"# {title.rstrip('.')}\n\n{method}\n\nWritten by `python -m benchmarks {name}`.\n\n"


def write_page(name):
    page = introduction(name)
    command = [sys.executable, "-X", "utf8", "-m", f"benchmarks.{name}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as run:
        for line in run.stdout:
            print(line, end="", flush=True)
            page += line
    if run.returncode:
        sys.exit(f"benchmarks.{name} failed, so its page is unchanged.")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text(page.rstrip() + "\n", "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", help="a module of benchmarks/")
    for name in parser.parse_args().names:
        write_page(name)
