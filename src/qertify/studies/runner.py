"""``sweep``: run the cells of a study that are not stored yet, and lay out the table."""

import contextlib
import functools
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from qertify.base.checks import check_names, check_whole
from qertify.base.files import PathLike
from qertify.base.limits import core_count
from qertify.base.progress import track
from qertify.base.threads import thread_count
from qertify.errors import InputError, TooLargeError
from qertify.studies.cells import Job
from qertify.studies.fingerprint import combined, task_digest, value_digest
from qertify.studies.inputs import Inputs
from qertify.studies.results import SweepResult, tabulate
from qertify.studies.store import CellKey, PointRecord, Store, StudyRecord
from qertify.studies.study import Study
from qertify.studies.workers import Finished, connect, run_locally, run_on_cluster

_SPARE_WORKERS = 32
"""So many local processes are allowed even on fewer cores."""
_SEED_STRIDE = 1_000_003
"""More than a study can have seeds, so that neighbouring values of ``seed`` share no cell."""


def sweep(
    study: Study | PathLike,
    *,
    store: PathLike | None = None,
    workers: int | None = None,
    cluster: Any = None,
    seed: int = 0,
) -> SweepResult:
    """Run a study. The result does not depend on where it runs.

    Args:
        study: A ``Study``, or the path of its TOML file.
        store: A file that keeps each cell as it finishes. A later run computes only what it lacks.
        workers: How many local processes. By default there is one for each core. They share the
            memory, and a cell that is too large for its share runs again at the end, alone.
        cluster: A Dask scheduler's address, a client or a cluster, in place of local processes.
            The run waits for a first worker as long as that takes. It stops, and can be resumed, if
            the scheduler is lost, or if no worker is left for 30 seconds.
        seed: Chooses the set of seeds.

    Returns:
        A ``SweepResult``: the means and standard errors, with every cell. A cell that fails is
        listed in ``failures``, with a warning, and is tried again next time.

    Example:
        >>> import qertify as qt
        >>> study = qt.Study(lambda size, seed: {"area": size**2}, {"size": [2, 3]}, seeds=2)
        >>> qt.sweep(study, workers=1).table["area"].tolist()
        [4.0, 9.0]
    """
    if isinstance(study, str | os.PathLike):
        study = Study.read(study)
    if not isinstance(study, Study):
        raise InputError(
            f"sweep takes a Study or the path of a TOML file, not a {type(study).__name__}."
        )
    [result] = sweep_together([study], store=store, workers=workers, cluster=cluster, seed=seed)
    if result.failures:
        warnings.warn(
            f"{len(result.failures)} cells failed. The first: {result.failures[0]}", stacklevel=2
        )
    return result


def sweep_together(
    studies: Sequence[Study],
    *,
    store: PathLike | None = None,
    workers: int | None = None,
    cluster: Any = None,
    seed: int = 0,
) -> list[SweepResult]:
    """Run studies on one set of workers. A cell that several of them share is computed once."""
    check_whole("seed", seed, least=0)
    stored = Store(store)
    inputs = Inputs(stored)
    records = []
    jobs: dict[CellKey, Job] = {}
    for study in studies:
        points = list(_point_jobs(study, inputs, stored.path))
        records.append(_record(study, int(seed), keys=[point.key for point in points]))
        for point, cell_seed in itertools.product(points, records[-1].seeds):
            if (point.key, cell_seed) not in stored.cells:
                jobs[point.key, cell_seed] = point._replace(seed=cell_seed)
    errors: dict[CellKey, str] = {}
    with contextlib.ExitStack() as cleanup:
        run = _runner(workers, cluster, cleanup)
        for record in records:
            stored.begin(record)
        cleanup.enter_context(_saying_what_is_kept(stored, jobs))
        title = studies[0].name if len(studies) == 1 else "cells"
        advance = cleanup.enter_context(track(len(jobs), title))
        finished = cleanup.enter_context(contextlib.closing(run(list(jobs.values()))))
        for job, outcome in finished:
            if outcome.error is not None:
                errors[job.key, job.seed] = outcome.error
            else:
                inputs.note(job.task_digest, outcome.read)
                stored.add((job.key, job.seed), outcome.metrics)
            advance()
    return [tabulate(record, stored.cells, errors, jobs.keys()) for record in records]


def read_results(store: PathLike, name: str | None = None) -> SweepResult:
    """Lay out what a store holds, whichever release wrote it, without running anything.

    Args:
        store: The file that a sweep kept its cells in.
        name: Which study to show. By default it is the latest.

    Returns:
        The result, as ``sweep`` gave it. ``unfinished`` counts the cells that the store lacks.

    Example:
        >>> import pathlib, tempfile
        >>> import qertify as qt
        >>> study = qt.Study(lambda size, seed: size, {"size": [2, 3]})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     store = pathlib.Path(folder, "cells.jsonl")
        ...     qt.sweep(study, store=store, workers=1).rows == qt.read_results(store).rows
        True
    """
    if not Path(store).is_file():
        raise InputError(
            f"There is no file {store}. Give the file that a sweep stored its cells in."
        )
    stored = Store(store)
    if not stored.studies:
        raise InputError(f"{store} holds no study that can be read. Run the sweep again.")
    name = list(stored.studies)[-1] if name is None else name
    check_names([name], stored.studies, "stored name")
    return tabulate(stored.studies[name], stored.cells, {}, ())


@contextlib.contextmanager
def _saying_what_is_kept(stored: Store, wanted: Collection[CellKey]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if stored.path is not None:
            left = sum(cell not in stored.cells for cell in wanted)
            print(
                f"qertify: stopped with {left:,} of the cells left. The others are kept in"
                f" {stored.path}: run it again to go on.",
                file=sys.stderr,
            )
        raise


def _runner(
    workers: int | None, cluster: Any, cleanup: contextlib.ExitStack
) -> Callable[[list[Job]], Finished]:
    if cluster is None:
        workers = thread_count() if workers is None else workers
        check_whole("workers", workers)
        if workers > (most := max(_SPARE_WORKERS, core_count())):
            raise TooLargeError(
                f"workers is {workers}, past this machine's limit of {most}. Use a cluster for"
                " more."
            )
        return functools.partial(run_locally, workers=workers)
    if workers is not None:
        raise InputError(
            "workers counts local processes, and a cluster has its own. Give one of the two."
        )
    return functools.partial(run_on_cluster, client=cleanup.enter_context(connect(cluster)))


def _point_jobs(study: Study, inputs: Inputs, store: Path | None) -> Iterator[Job]:
    """A job for each of the study's points, with a key that stands for all but its seed."""
    task, task_files = task_digest(study.function)
    if store is not None:
        task_files.discard(store.absolute())
    digests: dict[int, tuple[str, set[Path]]] = {}
    for arguments in map(study.arguments, study.points):
        settings = []
        setting_files: set[Path] = set()
        for name, value in sorted(arguments.items()):
            if id(value) not in digests:
                digests[id(value)] = value_digest(value)
            digest, files = digests[id(value)]
            settings.append((name, digest))
            setting_files |= files
        yield Job(
            key=combined([task, inputs.epoch(task), *settings]),
            seed=0,
            task=study.function,
            arguments=arguments,
            task_digest=task,
            task_files=task_files,
            setting_files=setting_files,
        )


def _record(study: Study, seed: int, keys: list[str]) -> StudyRecord:
    points = [
        PointRecord(key=key, labels={name: choice.label for name, choice in point.items()})
        for key, point in zip(keys, study.points, strict=True)
    ]
    varied = study.points[0]
    return StudyRecord(
        name=study.name,
        seed=seed,
        settings={name: one.label for name, one in study.fixed.items() if name not in varied},
        seeds=[(seed * _SEED_STRIDE + repeat) % 2**32 for repeat in range(study.seeds)],
        points=points,
    )
