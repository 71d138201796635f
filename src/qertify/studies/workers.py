"""Where cells run: in this process, in a pool of local processes, or on a Dask cluster."""

import contextlib
import os
import queue
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from multiprocessing import resource_tracker
from typing import Any

import psutil

from qertify.base.imports import require
from qertify.base.interrupts import held_interrupts, lasting_interrupts
from qertify.base.limits import GIB, usable_memory
from qertify.base.threads import thread_count
from qertify.errors import InputError, QertifyError
from qertify.studies import cells
from qertify.studies.cells import Job, Outcome
from qertify.studies.fingerprint import source_digest

CONNECT_SECONDS = 5
REPLACEMENT_SECONDS = 30
"""How long a cluster that has lost its last worker is given to start another."""
_CLUSTER_WINDOW = 4096
_ONE_BLAS_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

Finished = Generator[tuple[Job, Outcome], None, None]


def run_locally(jobs: Sequence[Job], workers: int) -> Finished:
    """Yield each job as it finishes. A cell that takes its process down fails alone."""
    if workers == 1 or len(jobs) < 2:
        for job in jobs:
            with lasting_interrupts():  # a trainer that was cut short has not finished its cell
                finished = cells.run(job)
            yield job, finished
        return
    # What failed beside other cells, or in its share of the memory, may do better by itself.
    waiting = deque(jobs)
    alone: deque[Job] = deque()
    while waiting:
        for job, outcome in _run_in_pool(waiting, min(workers, len(waiting))):
            if outcome is None or outcome.is_too_large:
                alone.append(job)
            else:
                yield job, outcome
    while alone:
        for job, outcome in _run_in_pool(alone, 1):
            yield job, outcome or Outcome(error="Its process died, perhaps for lack of memory.")


def run_on_cluster(jobs: Sequence[Job], client: Any) -> Finished:
    """Yield each job as it finishes. Dask itself runs a lost worker's cells again."""
    executor = client.get_executor(pure=False)
    watch = _ClusterWatch(client)
    try:
        for job, future in _stream(
            executor, deque(jobs), window=_CLUSTER_WINDOW, run=_run_on_dask, check=watch.check
        ):
            if future.cancelled():
                raise ConnectionError
            watch.note_worker()
            yield job, _outcome(future)
    except OSError:
        raise QertifyError(
            "The Dask scheduler was lost. Run again: cells that were stored are kept."
        ) from None
    finally:
        if client.status == "running":
            executor.shutdown(wait=False)


@contextlib.contextmanager
def connect(cluster: Any) -> Iterator[Any]:
    """Yield a Dask client for a scheduler's address or a cluster object.

    A client is used as it is, and left open.
    """
    distributed = require("distributed", "cluster")
    if isinstance(cluster, distributed.Client):
        if cluster.status != "running":
            raise InputError(f"The Dask client is {cluster.status}. Pass one that is connected.")
        yield cluster
        return
    is_address = isinstance(cluster, str) and cluster.strip()
    if not (is_address or hasattr(cluster, "scheduler_address")):
        raise InputError(
            "cluster must be a scheduler's address, a Dask client or a Dask cluster, not"
            f" {cluster!r}."
        )
    try:
        client = distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {cluster}: {str(error).rstrip('.')}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        yield client


class _ClusterWatch:
    """Waits for a first worker as long as it takes, since a job queue may hold it for hours."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._next_look = 0.0
        self._had_workers = False
        self._empty_since: float | None = None

    def note_worker(self) -> None:
        self._had_workers = True
        self._empty_since = None

    def check(self) -> None:
        if self._client.status != "running":
            raise ConnectionError
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + 1
        if self._client.nthreads():
            self.note_worker()
        elif self._empty_since is None:
            self._empty_since = now
            lost = f"lost its last worker. Waiting {REPLACEMENT_SECONDS} seconds for another"
            news = lost if self._had_workers else "no workers yet. Waiting for them"
            print(f"qertify: the scheduler has {news}.", file=sys.stderr)
        elif self._had_workers and now - self._empty_since >= REPLACEMENT_SECONDS:
            raise QertifyError(
                "The Dask cluster lost its last worker, and no other came. Start workers and run"
                " again: cells that were stored are kept."
            )


def _run_on_dask(packed: bytes, expected_source: str) -> Outcome:
    worker = require("distributed", "cluster").get_worker()
    if not worker.address.startswith("inproc"):  # else this is the user's own process
        threads = worker.state.nthreads
        os.environ.setdefault("QERTIFY_THREADS", str(threads))
        if memory := worker.memory_manager.memory_limit:
            os.environ.setdefault("QERTIFY_MEMORY_GIB", str(memory / threads / GIB))
    return cells.run_packed(packed, expected_source)


def _run_in_pool(waiting: deque[Job], workers: int) -> Iterator[tuple[Job, Outcome | None]]:
    """Run jobs until none waits or the pool breaks. Those under way then have no outcome."""
    window = 1 if workers == 1 else 2 * workers
    with process_pool(workers) as pool:
        for job, future in _stream(pool, waiting, window=window, run=cells.run_packed):
            is_broken = isinstance(future.exception(), BrokenExecutor)
            yield job, None if is_broken else _outcome(future)


@contextlib.contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    """Processes that share the cores and the memory, and end with the block.

    Submit to them within ``starting_workers``.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    share = {
        "QERTIFY_THREADS": str(max(1, thread_count() // workers)),
        "QERTIFY_MEMORY_GIB": str(usable_memory() / workers / GIB),
    }
    # A new pool each time: workers kept from an earlier sweep would still hold that sweep's code.
    pool = ProcessPoolExecutor(
        workers,
        initializer=_leave_with,
        initargs=(os.getpid(),),
        env=share | _ONE_BLAS_THREAD,
    )
    try:
        with warnings.catch_warnings():
            # loky replaces a worker that has grown, which loses nothing. Made an error, its warning
            # would end the thread that collects the results, and we would wait for ever.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
            yield pool
    finally:
        with held_interrupts():
            pool.shutdown(kill_workers=True)


def _stream(
    executor: Executor,
    waiting: deque[Job],
    *,
    window: int,
    run: Callable[[bytes, str], Outcome],
    check: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Job, Future[Outcome]]]:
    """Keep up to ``window`` jobs under way, and yield each as it ends. ``check`` may stop that."""
    ended: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    running: dict[Future[Outcome], Job] = {}
    while True:
        with contextlib.suppress(BrokenExecutor):
            while waiting and len(running) < window and ended.empty():
                check()
                packed = cells.pack(waiting[0])
                with starting_workers():
                    future = executor.submit(run, packed, source_digest())
                running[future] = waiting.popleft()
                future.add_done_callback(ended.put)
        if not running:
            return
        try:
            future = ended.get(timeout=1)
        except queue.Empty:
            check()
        else:
            yield running.pop(future), future


@contextlib.contextmanager
def starting_workers() -> Iterator[None]:
    """Keep Ctrl-C from a pool that is half started, and from its new processes.

    They inherit the blocked signal, and would else each print a traceback from their imports.
    """
    with held_interrupts(), contextlib.ExitStack() as cleanup:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # which would unblock it
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _outcome(future: Future[Outcome]) -> Outcome:
    error = future.exception()
    return future.result() if error is None else cells.failure(error)


def _leave_with(runner_id: int) -> None:
    """End this worker when the runner has gone: one that is killed cannot say so.

    Ctrl-C is the runner's to handle.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        # Windows gives an orphan no new parent, so it is the runner itself that is watched.
        with contextlib.suppress(psutil.NoSuchProcess):
            runner = psutil.Process(runner_id)
            while runner.is_running() and runner.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
