"""The file of finished cells: JSON lines that are only appended, so a kill loses at most one.

    {"format": "qertify-sweep", "version": 1}
    {"study": {"name", "seed", "settings", "seeds", "points": [{"key", "labels"}]}}
    {"inputs": {"task", "epoch", "files": {path: digest}}}
    {"key", "seed", "metrics"}

Later releases must read this as it stands. They may add keys and kinds of line, which readers
ignore.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from qertify.base.files import PathLike, check_version, check_writable, write_atomically
from qertify.errors import InputError

FORMAT = "qertify-sweep"
VERSION = 1
MAX_CELLS = 200_000

Metrics = dict[str, float | None]
Label = str | bool | int | float | None
Labels = dict[str, Label]
CellKey = tuple[str, int]
"""The digest of a task and its settings, and a seed."""


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, frozen=True)


class PointRecord(_Record):
    key: str
    labels: Labels


class StudyRecord(_Record):
    """What a study asked for: enough to lay out its table from the cells."""

    name: str
    seed: int
    settings: Labels
    seeds: list[int]
    points: list[PointRecord]

    @model_validator(mode="after")
    def _is_one_table(self) -> Self:
        if not 0 < len(self.points) * len(self.seeds) <= MAX_CELLS:
            raise ValueError("no study has that many cells")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed would count twice")
        if any(point.labels.keys() != self.points[0].labels.keys() for point in self.points):
            raise ValueError("the points have different settings")
        return self


class _CellRecord(_Record):
    key: str
    seed: int
    metrics: Metrics


class _InputsRecord(_Record):
    """More files that a task's cells have read. A new epoch starts the list afresh."""

    task: str
    epoch: int
    files: dict[str, str]


class Store:
    """The cells and studies in a file. With no path it keeps them in memory only."""

    def __init__(self, path: PathLike | None) -> None:
        self.path = None if path is None else Path(path)
        self.cells: dict[CellKey, Metrics] = {}
        self.studies: dict[str, StudyRecord] = {}
        """The latest study of each name, the latest of all last."""
        self.inputs: dict[str, tuple[int, dict[str, str]]] = {}
        """For each task's digest, the latest epoch and the digests of its files."""
        if self.path is not None and self.path.is_file():
            for line in _lines(self.path):
                self._read(line)

    def begin(self, study: StudyRecord) -> None:
        """Note the study that is about to run, and so find out now if the file can be written."""
        if self.path is not None:
            check_writable(self.path)
            if not self.path.exists() or self.path.stat().st_size == 0:
                write_atomically(self.path, json.dumps({"format": FORMAT, "version": VERSION}))
        if next(reversed(self.studies.values()), None) != study:
            self._append({"study": study.model_dump()})
            self._remember(study)

    def add(self, cell: CellKey, metrics: Metrics) -> None:
        self._append({"key": cell[0], "seed": cell[1], "metrics": metrics})
        self.cells[cell] = metrics

    def add_inputs(self, task: str, epoch: int, files: dict[str, str]) -> None:
        record = _InputsRecord(task=task, epoch=epoch, files=files)
        self._append({"inputs": record.model_dump()})
        self._remember_inputs(record)

    def _append(self, record: Mapping[str, Any]) -> None:
        if self.path is None:
            return
        try:
            with self.path.open("ab") as file:
                # The line break comes first, to end a torn line.
                file.write(b"\n" + json.dumps(record).encode())
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. The cells in it are kept; mend that"
                " and run again."
            ) from error

    def _read(self, line: Any) -> None:
        if not isinstance(line, dict):
            return
        with suppress(ValidationError):  # a damaged cell is simply computed again
            if "study" in line:
                self._remember(StudyRecord.model_validate(line["study"]))
            elif "inputs" in line:
                self._remember_inputs(_InputsRecord.model_validate(line["inputs"]))
            else:
                cell = _CellRecord.model_validate(line)
                self.cells[cell.key, cell.seed] = cell.metrics

    def _remember(self, study: StudyRecord) -> None:
        self.studies.pop(study.name, None)
        self.studies[study.name] = study

    def _remember_inputs(self, record: _InputsRecord) -> None:
        epoch, files = self.inputs.get(record.task, (0, {}))
        files = files if epoch == record.epoch else {}
        files.update(record.files)
        self.inputs[record.task] = record.epoch, files


def _lines(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            if first := file.readline(1000):
                _check_header(path, _parse(first))
            yield from map(_parse, file)
    except OSError as error:
        raise InputError(f"Cannot read the stored results {path}: {error.strerror}.") from None


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _check_header(path: Path, header: Any) -> None:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(
            f"{path} does not hold a sweep's stored results, and is left as it is. Name another"
            " file."
        )
    check_version(path, header.get("version"), VERSION)
