"""Jobs that survive an interruption.

Each one's id is written down when it is sent, and its result when it returns.
"""

import collections
import hashlib
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from qertify.base.arrays import FloatArray
from qertify.base.files import PathLike, write_atomically
from qertify.errors import InputError, QertifyError


class BackendError(QertifyError):
    """A backend that could not be reached, or a job that it did not finish."""


class _Record(pydantic.BaseModel):
    job_id: str
    results: list[list[list[pydantic.FiniteFloat]]] | None = None


class JobFolder:
    """One small JSON file for each job, named after what the job asks."""

    def __init__(self, folder: PathLike, retrieve: Callable[[str], Any] | None) -> None:
        self._folder = Path(folder)
        self._retrieve = retrieve
        self._asked: collections.Counter[str] = collections.Counter()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep jobs in {folder}: {error.strerror}. Choose another folder."
            ) from None

    def results(self, request: bytes, submit: Callable[[], Any]) -> FloatArray:
        """The results of an earlier run's job for this request, or else of a new one."""
        digest = _digest(request)
        path = self._path(digest, self._asked[digest])
        record = _read(path)
        if record is None or record.results is None:
            record = self._finish(path, record, submit)
        self._asked[digest] += 1
        return np.array(record.results)

    def finished(self, request: bytes, asked: collections.Counter[str]) -> FloatArray | None:
        """What ``results`` would find on disk after the requests in ``asked``, which gains one."""
        digest = _digest(request)
        record = _read(self._path(digest, self._asked[digest] + asked[digest]))
        asked[digest] += 1
        return None if record is None or record.results is None else np.array(record.results)

    def _path(self, digest: str, repeat: int) -> Path:
        # Asking again within a run means fresh shots, so the count is part of the name.
        return self._folder / f"{digest}-{repeat}.json"

    def _finish(self, path: Path, record: _Record | None, submit: Callable[[], Any]) -> _Record:
        results = None if record is None else self._recovered(record.job_id)
        if record is None or results is None:
            job = submit()
            record = _Record(job_id=job.job_id())
            write_atomically(path, record.model_dump_json())
            results = results_of(job.result())
        record.results = results.tolist()
        write_atomically(path, record.model_dump_json())
        return record

    def _recovered(self, job_id: str) -> FloatArray | None:
        """An earlier run's results, or None if its job failed or is no longer kept.

        Any other error, such as a lost connection, is raised: that job need not be paid for twice.
        """
        if self._retrieve is None:
            return None
        job = None
        try:
            job = self._retrieve(job_id)
            result = None if job is None else job.result()
        except Exception as error:
            if _is_not_found(error) or (job is not None and _has_failed(job)):
                return None
            raise
        return None if result is None else results_of(result)


def results_of(result: Any) -> FloatArray:
    """Stack an estimator's values on their standard errors: (2, circuits, readouts)."""
    data = result[0].data
    # With twirling, stds is the spread of as few as two twirls, and often far too small by chance.
    # The error of the pooled shots is steady, but leaves out any true spread between twirls.
    pooled = getattr(data, "ensemble_standard_error", data.stds)
    return np.array([data.evs, np.fmax(data.stds, pooled)], dtype=np.float64)


def _is_not_found(error: Exception) -> bool:
    is_http_404 = getattr(error, "status_code", None) == HTTPStatus.NOT_FOUND
    return is_http_404 or type(error).__name__ == "RuntimeJobNotFound"


def _has_failed(job: Any) -> bool:
    return str(job.status()).rpartition(".")[2] in ("ERROR", "CANCELLED")


def _digest(request: bytes) -> str:
    return hashlib.sha256(request).hexdigest()[:32]


def _read(path: Path) -> _Record | None:
    if not path.exists():
        return None
    try:
        return _Record.model_validate_json(path.read_bytes())
    except pydantic.ValidationError:
        raise InputError(
            f"{path} is not the record of a job. Delete it, and the job is sent again."
        ) from None
