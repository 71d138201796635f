"""Every claim, judged.

This is one run of `qertify reproduce all`. [Repeating the papers](../reproduction.md) gives the
method and the findings. Each experiment has a table of our means ± one standard error, with the
paper's figure in round brackets, and then its claims. A claim has a line for each of its parts.
Square brackets are 95% intervals, and † marks a figure of the paper's that lies outside ours.
"""

import itertools
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import print_table
from qertify.studies.typesetting import label_text, mean_text

STORE = Path(__file__).resolve().parents[1] / "dist" / "reproduction.cells.jsonl"
"""A stopped run goes on from here. Any change to qertify has every cell computed again."""


def estimate(figure):
    has_interval = figure["low"] is not None and figure["low"] < figure["high"]
    interval = f" [{figure['low']:.3g}, {figure['high']:.3g}]" if has_interval else ""
    return f"{figure['ours']:.3g}{interval}"


def evidence(figure):
    mark = "†" * figure["excludes_paper"]
    paper = "" if figure["paper"] is None else f"; paper {figure['paper']:g}{mark}"
    return f"`{figure['quantity']}`: {estimate(figure)}{paper}"


def claim_row(claim, again):
    whose = ("ours" if claim["is_ours"] else "paper") + ", fitted" * claim["is_fitted"]
    verdict = claim["verdict"] if claim["holds"] else f"**{claim['verdict']}**"
    parts = "<br>".join(map(evidence, claim["parts"]))
    row = [claim["claim"], whose, claim["rule"], parts, verdict + "†" * claim["excludes_paper"]]
    if again:
        row.append("<br>".join([*map(estimate, again["parts"]), f"*{again['verdict']}*"]))
    return row


def beside(row, metric):
    ours = mean_text(row[metric], row[f"{metric}_se"])
    return f"{ours} ({row['paper'][metric]:g})" if metric in row["paper"] else ours


def print_means(experiment):
    axes, rows = experiment["axes"], experiment["rows"]
    metrics = [name for name in rows[0] if f"{name}_se" in rows[0]]
    body = (
        [*(label_text(row[axis]) for axis in axes), *(beside(row, name) for name in metrics)]
        for row in rows
    )
    print_table([*axes, *metrics], body)


def print_experiment(experiment):
    print(f"### {experiment['name']}\n")
    print(f"{experiment['title']} ({experiment['source']}; {experiment['seeds']} seeds).\n")
    if experiment["assumed"]:
        lead = "Settings" if experiment["is_ours"] else "Left out by the paper"
        print(f"{lead}: {experiment['assumed']}\n")
    print_means(experiment)
    if experiment["other_encoding"]:
        print("Under RY(x):\n")
        print_means(experiment["other_encoding"])
    other = experiment["other_encoding"] or {"claims": [], "statistics": []}
    header = ["Claim", "Whose", "Rule", "Ours, and the paper's", "Verdict"]
    print_table(
        header + ["Under RY(x)"] * bool(other["claims"]),
        itertools.starmap(claim_row, itertools.zip_longest(experiment["claims"], other["claims"])),
    )
    for figure, again in itertools.zip_longest(experiment["statistics"], other["statistics"]):
        print(f"- {evidence(figure)}" + (f"; under RY(x) {estimate(again)}" if again else ""))
    if experiment["statistics"]:
        print()


def print_page(result):
    print(f"## The counts\n\n{result['summary']}\n")
    by_paper = itertools.groupby(result["experiments"], key=lambda one: one["citation"])
    for citation, experiments in by_paper:
        print(f"## {citation}\n")
        for experiment in experiments:
            print_experiment(experiment)


if __name__ == "__main__":
    STORE.parent.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "qertify", "reproduce", "all", "--json", "--store", STORE]
    print_page(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
