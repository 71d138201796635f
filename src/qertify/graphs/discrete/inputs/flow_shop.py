"""Flow shops: Taillard's files, OR-Library's and the VRF set's, and tables of jobs."""

import re
from functools import partial
from typing import Any

import numpy as np

from qertify.errors import InputError
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.grids import check_no_counts, grid_in
from qertify.graphs.discrete.inputs.numbers import Numbers, best_known, has_counts, opening
from qertify.graphs.discrete.inputs.pair_lists import find_pairs, pairs_in
from qertify.graphs.discrete.instances import FlowShop
from qertify.graphs.discrete.limits import check_count
from qertify.graphs.reading import InstanceFile
from qertify.graphs.table_columns import role_key

_COUNTED = {"taillard": "Taillard", "orlib": "OR-Library", "jobs": "job by job"}
FORMATS = (*_COUNTED, "table")

_TAILLARD = re.compile(r"(?i)number of jobs.*seed")
_MACHINE = re.compile(r"(?i)(m|machine|stage|station)s?[ _-]?\d*")
_JOB = re.compile(r"(?i)(j|job|order)s?[ _-]?\d*")


def from_file(file: InstanceFile, format: str | None) -> list[FlowShop]:
    format = format or _counted_format(file)
    if format in _COUNTED:
        return Numbers(file, _COUNTED[format]).instances(partial(_counted, format=format))
    cells = tables.table_cells(file)
    pairs = None if format else find_pairs(cells)
    if pairs is not None and pairs.value is not None:
        return [_from_table(pairs_in(file, cells, pairs), role_key(pairs.first))]
    table = grid_in(file, cells)
    if format is None and not cells.has_names:
        is_by_job = table.values[0, 0] == len(table.rows) - 1
        check_no_counts(file, table, "jobs" if is_by_job else "taillard")
    return [_from_table(table, role_key(next(iter(cells.columns))))]


def _counted_format(file: InstanceFile) -> str | None:
    """By the lines under 'jobs machines': what each is, as its length shows."""
    lines = opening(file)
    if lines and _TAILLARD.search(file.text):
        return "taillard"
    if not has_counts(lines, range(2, 6)):
        return None
    (jobs, machines, *more), first = lines[0], lines[1]
    names_machines = first[:6:2] in ([0, 1, 2][: int(min(machines, 3))], [1, 2, 3])
    if names_machines or len(first) == 2 * machines != jobs:
        return "orlib"
    if more or len(first) == jobs != machines:
        return "taillard"
    if len(first) == machines != jobs:
        return "jobs"
    raise file.two_readings(taillard="listed machine by machine", jobs="job by job")


def _counted(numbers: Numbers, format: str) -> FlowShop:
    """'jobs machines', to which Taillard adds a seed, the best known makespan and a bound."""
    is_short = numbers.width <= 5
    jobs, machines = numbers.count("jobs", "jobs"), numbers.count("machines")
    check_count(jobs * machines, "processing times")
    more = numbers.rest_of_line() if is_short else []
    times = numbers.take(jobs * machines * (2 if format == "orlib" else 1), "processing times")
    if format == "orlib":
        routes, times = times[::2].reshape(jobs, machines), times[1::2]
        for job in np.flatnonzero((routes != np.arange(machines) + routes.min()).any(axis=1))[:1]:
            raise InputError(
                f"{numbers.source}: job {job + 1} does not pass the machines in their order, so"
                " this is no flow shop. Each line must be 0 TIME 1 TIME and so on."
            )
    table = times.reshape(machines, jobs).T if format == "taillard" else times.reshape(jobs, -1)
    shop = FlowShop.of(table, range(1, jobs + 1), range(1, machines + 1))
    return shop.described(numbers.source, best_known(more[1] if len(more) == 3 else 0))


def from_object(source: Any) -> FlowShop:
    return _from_table(tables.table_of(source, "The processing times"))


def _from_table(table: tables.Table, corner: str = "") -> FlowShop:
    """A row is a job, unless the labels say that it is a machine."""
    times, jobs, machines = table.dense(np.nan), table.rows, table.columns
    are_machines = all(_MACHINE.fullmatch(str(row)) for row in jobs)
    are_jobs = all(_JOB.fullmatch(str(column)) for column in machines)
    is_turned = are_machines or are_jobs or corner in ("machine", "machines", "stage", "station")
    if is_turned:
        times, jobs, machines = times.T, machines, jobs
    said = "Each row is a machine." if is_turned else "Each row is a job."
    return FlowShop.of(times, jobs, machines).described(table.source, said)
