"""``Study``: a task, the grid of settings to run it on, and how many seeds."""

import inspect
import itertools
import math
import re
import tomllib
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qertify.base.checks import check_names, check_whole
from qertify.base.files import PathLike, is_file, read_text
from qertify.base.imports import load_module
from qertify.errors import InputError, TooLargeError, prefixed
from qertify.models.predictor import is_a
from qertify.studies.fingerprint import is_ours
from qertify.studies.store import MAX_CELLS, Label

MAX_FILE_BYTES = 1_000_000
TASKS = ("classify", "regress", "rl", "solve")
"""The functions in ``studies.tasks``, which a study may give by name."""

Task = Callable[..., Any]
Grid = Mapping[str, Any]


class Choice(NamedTuple):
    """One value of a setting, and what tables call it."""

    label: Label
    value: Any


Point = dict[str, Choice]

_GIVE_VALUES = "Give at least one setting a list of values, such as layers = [1, 2]."
_LONGEST_LABEL = 500
_UNSET = Choice(None, None)
_MANY = (list, tuple, range, np.ndarray, Mapping, set, frozenset)


@dataclass(frozen=True, eq=False)
class Study:
    """Every combination of the values in ``grid``, each run with ``seeds`` seeds.

    Args:
        task: ``"classify"``, ``"regress"``, ``"rl"``, ``"solve"``, or a function that takes the
            settings and ``seed`` by name and returns a dict of numbers.
        grid: A list of values for each setting, or a dict of them by label. A list of grids is
            their union.
        settings: The settings that are the same in every cell.
        seeds: How often each combination is run.
        name: What tables and the store call the study.
        folder: Where to look for the files that settings name.

    Raises:
        InputError: A name, a value or a file cannot be used. All are checked before any cell runs.

    Example:
        >>> import qertify as qt
        >>> qt.Study(lambda size, seed: {"area": size**2}, {"size": [1, 2, 3]}, seeds=4).cell_count
        12
    """

    task: str | Task
    grid: Grid | Sequence[Grid] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 5
    name: str = "study"
    folder: Path | None = None

    def __post_init__(self) -> None:
        check_whole("seeds", self.seeds)
        if not isinstance(self.name, str):
            raise InputError(f"name must be text, not {self.name!r}.")
        if not isinstance(self.settings, Mapping):
            raise InputError(f"settings must give one value for each name, not {self.settings!r}.")
        cells = [self.arguments(point) for point in self.points]
        if isinstance(self.task, str):
            _built_in().check(self.task, cells)

    @classmethod
    def read(cls, path: PathLike) -> "Study":
        """Read a study from a TOML file.

        Args:
            path: The file. Any files that it names are relative to it.

        Returns:
            The study, which is named after the file unless it gives a ``name``.
        """
        content = _read_toml(Path(path))
        with prefixed(path):
            check_names(content, ["task", "grid", "settings", "seeds", "name"], "key")
            if "task" not in content:
                raise InputError(
                    'there is no task. Start the file with task = "NAME", one of'
                    f" {', '.join(TASKS)}."
                )
            return cls(**{"name": Path(path).stem, **content}, folder=Path(path).resolve().parent)

    @cached_property
    def function(self) -> Task:
        """The function that computes one cell."""
        if isinstance(self.task, str):
            check_names([self.task], TASKS, "task")
            return typing.cast(Task, getattr(_built_in(), self.task))
        if not callable(self.task):
            raise InputError(
                f"task must be a function or one of {', '.join(TASKS)}, not {self.task!r}."
            )
        return self.task

    @cached_property
    def fixed(self) -> Point:
        """The settings, and the task's defaults for what they leave out."""
        given = {name: self._choice(name, value) for name, value in self.settings.items()}
        defaults = {
            name: Choice(_label(parameter.default), parameter.default)
            for name, parameter in self._parameters.items()
            if parameter.default is not parameter.empty and name != "seed"
        }
        return defaults | given

    @cached_property
    def points(self) -> tuple[Point, ...]:
        """Each combination once. A setting that only other grids vary has its fixed value."""
        grids = self._checked_grids()
        names = list(dict.fromkeys(name for grid in grids for name in grid))
        points = {}
        for grid in grids:
            axes = [
                self._axis(name, grid[name]) if name in grid else [self.fixed.get(name, _UNSET)]
                for name in names
            ]
            for choices in itertools.product(*axes):
                labels = tuple(choice.label for choice in choices)
                points[labels] = dict(zip(names, choices, strict=True))
        return tuple(points.values())

    @property
    def cell_count(self) -> int:
        """The combinations times the seeds."""
        return len(self.points) * self.seeds

    @property
    def files(self) -> set[str | Path]:
        """The files that its settings name."""
        values = (choice.value for point in (self.fixed, *self.points) for choice in point.values())
        return set(filter(is_file, {value for value in values if isinstance(value, str | Path)}))

    def arguments(self, point: Point) -> dict[str, Any]:
        """What the task is called with at ``point``, apart from the seed.

        Args:
            point: One of the ``points``.
        """
        return {
            name: choice.value
            for name, choice in (self.fixed | point).items()
            if choice is not _UNSET
        }

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    def _checked_grids(self) -> Sequence[Grid]:
        grids: Sequence[Any] = self.grid if isinstance(self.grid, list | tuple) else [self.grid]
        if not grids or self.grid == {}:
            raise InputError(f"The grid is empty. {_GIVE_VALUES}")
        for grid in grids:
            if not isinstance(grid, Mapping) or not grid:
                raise InputError(f"A grid cannot be {grid!r}. {_GIVE_VALUES}")
            self._check_settings(grid)
        self._check_size(grids)
        return grids

    def _check_settings(self, grid: Grid) -> None:
        given = [*grid, *self.settings]
        if "seed" in given:
            raise InputError(
                "The runner sets seed in each cell. Remove it, and say how many you want with"
                " seeds."
            )
        if "seeds" in given:
            raise InputError(
                "seeds belongs to the study, not to its grid or settings. Put it beside task."
            )
        if twice := sorted(set(grid) & set(self.settings)):
            raise InputError(f"{twice[0]} is in both the grid and the settings. Keep one.")
        self._check_task_takes(given)

    def _check_task_takes(self, given: Sequence[str]) -> None:
        kinds = {parameter.kind for parameter in self._parameters.values()}
        named = {
            name: parameter
            for name, parameter in self._parameters.items()
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        }
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            if named.pop("seed", None) is None:
                raise InputError(
                    "The task must take an argument named seed, and draw its random numbers"
                    " from it."
                )
            check_names(given, named, "setting")
        for name, parameter in named.items():
            if parameter.default is parameter.empty and name not in (*given, "seed"):
                raise InputError(f"The task needs {name}. Give it in the grid or the settings.")

    def _check_size(self, grids: Sequence[Grid]) -> None:
        for name, values in (item for grid in grids for item in grid.items()):
            if _length(values) == 0:
                raise InputError(
                    f"The grid is empty, because {name} has no values. Give it at least one."
                )
        cells = self.seeds * sum(math.prod(map(_length, grid.values())) for grid in grids)
        if cells > MAX_CELLS:
            raise TooLargeError(
                f"The study has {cells:,} cells (combinations times seeds), past the limit of"
                f" {MAX_CELLS:,}. Use fewer values or seeds."
            )

    def _axis(self, name: str, values: Any) -> list[Choice]:
        if isinstance(values, Mapping):
            return [
                self._choice(name, value)._replace(label=str(label))
                for label, value in values.items()
            ]
        if isinstance(values, set | frozenset):
            values = sorted(values, key=str)
        choices: dict[Label, Choice] = {}
        for value in values if isinstance(values, _MANY) else [values]:
            choice = self._choice(name, value)
            if choices.setdefault(choice.label, choice) is not choice:
                raise InputError(
                    f"{name} lists {choice.label!r} twice. Remove one, or give a dict of values by"
                    " label."
                )
        return list(choices.values())

    def _choice(self, name: str, value: Any) -> Choice:
        value = value.item() if isinstance(value, np.generic) else value
        label = _label(value)
        may_be_file = isinstance(value, str) and Path(value).suffix
        if self.folder and may_be_file and is_file(self.folder / value):
            value = str(self.folder / value)
        if name in self._validators:
            value = self._validators[name](value)
        return Choice(label, value)

    @cached_property
    def _validators(self) -> dict[str, Callable[[Any], Any]]:
        if not is_ours(self.function):
            return {}
        hints = typing.get_type_hints(self.function, include_extras=True)
        return {
            name: _validator(name, hint)
            for name, hint in hints.items()
            if name not in ("seed", "return")
        }


def _built_in() -> Any:
    return load_module("qertify.studies.tasks")


def _length(values: Any) -> int:
    return len(values) if isinstance(values, _MANY) else 1


def _label(value: Any) -> Label:
    is_finite = type(value) is float and math.isfinite(value)
    if is_finite or value is None or type(value) in (str, int, bool):
        return typing.cast(Label, value)
    if is_a(value, "pandas", "DataFrame"):  # its rows stay out of stores and reports
        return "a table of {:,} rows and {:,} columns".format(*value.shape)
    return str(getattr(value, "__name__", value))[:_LONGEST_LABEL]


def _validator(name: str, hint: Any) -> Callable[[Any], Any]:
    import pydantic

    config = pydantic.ConfigDict(strict=True, arbitrary_types_allowed=True, allow_inf_nan=False)
    adapter = pydantic.TypeAdapter(hint, config=config)

    def validate(value: Any) -> Any:
        try:
            return adapter.validate_python(value)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            reason = first["msg"].replace("Input should", "It should").rstrip(".")
            if not isinstance(cause, InputError):
                cause = InputError(f"{name} cannot be {_label(value)!r}. {reason}.")
            move = " To try several values, put it in the grid." if isinstance(value, list) else ""
            raise type(cause)(f"{cause}{move}") from None

    return validate


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_FILE_BYTES, "study")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        quote = ""
        if place := re.search(r"at line (\d+)", str(error)):
            line = text.split("\n")[int(place[1]) - 1]
            quote = f" It reads: {line.strip():.200}"
        raise InputError(f"{path} is not valid TOML: {error}.{quote}") from None
