"""The options of commands that read a table, and what they load."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from qertify.base.checks import given
from qertify.cli.settings import OptionGroup
from qertify.errors import InputError

if TYPE_CHECKING:
    from qertify.circuits import Circuit
    from qertify.supervised.estimator import QuantumEstimator


class TaskKind(StrEnum):
    auto = "auto"
    classification = "classification"
    regression = "regression"


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, xlsx, Parquet, ARFF or JSON lines file, or a built-in name such as iris.",
    ),
]
Target = Annotated[
    list[str] | None,
    typer.Option("--target", "-t", help="The column to predict. Repeat for several numbers."),
]
Task = Annotated[
    TaskKind | None,
    typer.Option(
        "--task",
        help="Whether the target holds classes or numbers. Default: numbers if it has fractions or"
        " over 20 different ones.",
    ),
]
Group = Annotated[
    str | None,
    typer.Option(
        "--group",
        help="A column, such as a patient's ID, that rows share. Whole groups are then split and"
        " counted, and each weighs the same.",
    ),
]
Time = Annotated[
    str | None,
    typer.Option(
        "--time", help="A column of times: train on earlier rows, estimate the error on later ones."
    ),
]
Weight = Annotated[
    str | None,
    typer.Option(
        "--sample-weight",
        "--weight",
        metavar="COL",
        help="A column that says how much each row counts in training.",
    ),
]
Ignore = Annotated[
    list[str] | None, typer.Option("--ignore", help="A column to leave out. Repeat for more.")
]
Include = Annotated[
    list[str] | None,
    typer.Option("--include", help="A column to use though it looks like an identifier or a date."),
]
Text = Annotated[
    list[str] | None,
    typer.Option("--text", help="A column of categories, even if they are numbers."),
]
Decimal = Annotated[
    str | None, typer.Option("--decimal", help="The decimal mark, where the file does not show it.")
]
Sheet = Annotated[
    str | None, typer.Option("--sheet", help="The sheet to read, if the file is a workbook.")
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns, where the file does not show it.",
        show_default=False,
    ),
]
Columns = Annotated[
    str | None,
    typer.Option("--columns", metavar="A,B,C", help="A name for each column, in the file's order."),
]
Rows = Annotated[
    int | None,
    typer.Option("--rows", min=1, help="Use this many rows, drawn at random or generated."),
]
TargetRange = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--range",
        metavar="LOW HIGH",
        help="For regression: all that the target could ever be. Each error is capped at HIGH -"
        " LOW. Default: the span of the training rows.",
    ),
]
Metric = Annotated[
    str | None,
    typer.Option(
        "--metric",
        help="What to train for, choose by and lead with: error, per-class, balanced-error or auc;"
        " for regression mae or mse. By default, what suits the sizes of the classes.",
    ),
]
ClassWeight = Annotated[
    list[str] | None,
    typer.Option(
        "--class-weight",
        help="How much each class counts in training: balanced, none, or LABEL=WEIGHT, once for"
        " each label that should not weigh 1.",
    ),
]
Bound = Annotated[
    list[str] | None,
    typer.Option("--bound", help="Also bound balanced-error, precision or auc. Repeat for more."),
]
Sensitivity = Annotated[
    float | None,
    typer.Option(
        "--sensitivity",
        help="Move the threshold until this share of the positive class, such as 0.9, is certified"
        " to be found. The specificity that is left is certified too.",
    ),
]
Positive = Annotated[
    str | None,
    typer.Option(
        "--positive", help="The class that --sensitivity is about. Default: 1, True or the rarer."
    ),
]
Coverage = Annotated[
    float | None,
    typer.Option(
        "--coverage",
        help="Give prediction sets or intervals that are certified to hold the truth this often.",
    ),
]


class TableTask(NamedTuple):
    X: Any
    y: Any
    groups: Any
    time: Any
    weights: Any
    estimator: "type[QuantumEstimator]"


@dataclass(frozen=True)
class Layout(OptionGroup):
    """What a file may leave open about its rows."""

    decimal: Decimal = None
    sheet: Sheet = None
    header: Header = None
    columns: Columns = None


@dataclass(frozen=True)
class Roles(OptionGroup):
    """What a table's columns are for, and how many of its rows to use."""

    target: Target = None
    task: Task = None
    group: Group = None
    time: Time = None
    sample_weight: Weight = None
    ignore: Ignore = None
    include: Include = None
    text: Text = None
    rows: Rows = None

    def load(self, data: str, layout: Layout, seed: int) -> TableTask:
        """Load a table and choose the class of estimator for it."""
        from qertify.data import load_dataset
        from qertify.data.names import find_columns
        from qertify.supervised.identifiers import is_id_name

        if self.group is not None and self.rows is not None:
            raise InputError(
                "--rows draws single rows, which favours large groups, so the bound would not hold"
                " for new groups. Leave --rows out with --group."
            )
        task = self.task or TaskKind.auto
        others = (self.target or [])[1:]
        ignored = self.ignore or []
        ids = [] if self.group or self.time else [*dict.fromkeys(filter(is_id_name, ignored))]
        X, y = load_dataset(
            data,
            self.target[0] if self.target else None,
            ignore=[name for name in ignored if name not in ids],
            text=[*(self.text or ()), *ids, *([] if self.group is None else [self.group])],
            numeric_target=task is TaskKind.regression or bool(others),
            labels=task is TaskKind.classification and not others,
            seed=seed,
            **layout.given() | given(rows=self.rows),
        )

        def taken(name: str | None) -> Any:
            if name is None:
                return None
            return X.pop(find_columns([name], X.columns, f"Apart from its target, {data}")[0])

        for name in ids:
            _warn_if_shared(taken(name))
        if others:
            y = _several_targets(data, [y, *map(taken, others)], task)
        groups, times = taken(self.group), taken(self.time)
        weights = taken(self.sample_weight)
        _check_filled(data, groups=groups, weights=weights)
        find_columns(self.include or (), X.columns, f"Among its features, {data}")
        return TableTask(X, y, groups, times, weights, _estimator_class(data, y, task))


@dataclass(frozen=True)
class Aims(OptionGroup):
    """What the model is for, and so what it is trained for and what is certified."""

    metric: Metric = None
    class_weight: ClassWeight = None
    bound: Bound = None
    sensitivity: Sensitivity = None
    positive: Positive = None
    coverage: Coverage = None

    def goals(self) -> dict[str, Any]:
        """The arguments of ``certify``."""
        return given(
            metric=self.metric,
            bounds=self.bound and [name for names in self.bound for name in names.split(",")],
            sensitivity=self.sensitivity,
            positive=self.positive,
            coverage=self.coverage,
        )

    def class_weights(self, table: TableTask) -> Any:
        """The estimator's ``class_weight``. "none" gives equal ones, which no metric replaces."""
        from sklearn.base import is_classifier

        if not self.class_weight:
            return None
        if not is_classifier(table.estimator()):
            raise InputError(
                "--class-weight is for classes, and this target is regressed. Weigh its rows with"
                " --sample-weight, or add --task classification."
            )
        words = [word.strip().lower() for word in self.class_weight]
        if words == ["balanced"]:
            return "balanced"
        labels = {str(label): label for label in table.y.unique().tolist()}
        weights = dict.fromkeys(labels.values(), 1.0)
        if words == ["none"]:
            return weights
        for entry in self.class_weight:
            name, weight = _label_and_weight(entry)
            weights[labels[_label_among(name, list(labels))]] = weight
        return weights


def _warn_if_shared(ids: Any) -> None:
    from qertify.supervised.identifiers import shared_values

    if shared_values(ids):
        print(
            f"qertify: Several rows share each {ids.name!r}, which is ignored. The bounds count"
            " them as independent. For bounds about new ones, use --group in place of --ignore.",
            file=sys.stderr,
        )


def _check_filled(data: str, *, groups: Any, weights: Any) -> None:
    if weights is not None and (weights.dtype.kind not in "biuf" or not (weights >= 0).all()):
        raise InputError(
            f"{data}: column {weights.name!r} must hold a number from 0 up in every row, to weigh"
            " them."
        )
    if groups is not None and groups.isna().any():
        raise InputError(
            f"{data}: {groups.isna().sum():,} rows have no {groups.name!r}. Give every row a group."
        )


def _label_and_weight(entry: str) -> tuple[str, float]:
    name, is_parted, number = entry.rpartition("=")
    try:
        return name, float(number if is_parted else "")
    except ValueError:
        raise InputError(
            f"--class-weight takes balanced, none, or LABEL=WEIGHT such as sick=5; got {entry!r}."
        ) from None


def _label_among(name: str, labels: list[str]) -> str:
    from qertify.data.names import category_key, listed

    alike = [label for label in labels if category_key(label) == category_key(name)]
    if name not in labels and len(alike) != 1:
        raise InputError(
            f"--class-weight names {name!r}, but the classes are {listed(labels)}. Give the option"
            " once for each label."
        )
    return name if name in labels else alike[0]


def _several_targets(data: str, columns: list[Any], task: TaskKind) -> Any:
    """Columns of numbers side by side, or the labels that they spell if they are one-hot."""
    import pandas as pd

    from qertify.supervised.targets import flat_target

    for column in columns:
        if column.dtype.kind not in "biuf" or column.isna().any():
            raise InputError(
                f"{data}: of several targets, each must hold a number in every row, and"
                f" {column.name!r} does not. Mend or drop those rows, or fit it by itself."
            )
    targets = pd.concat(columns, axis=1)
    targets.attrs = columns[0].attrs
    labels = flat_target(targets)
    if labels.ndim == 1 and task is not TaskKind.regression:
        return pd.Series(labels, targets.index, name="class")
    if task is TaskKind.classification:
        raise InputError(
            f"{data}: several targets are classes only if exactly one of them is 1 in each row."
            " Fit each by itself."
        )
    return targets


def _estimator_class(data: str, y: Any, task: TaskKind) -> "type[QuantumEstimator]":
    from qertify.data import is_regression
    from qertify.supervised import QuantumClassifier, QuantumRegressor

    if y.ndim == 2:
        return QuantumRegressor
    labels = y.nunique()
    if labels < 2:
        raise InputError(
            f"{data}: column {y.name!r} is {y.tolist()[0]!r} in every row. With only one class or"
            " value there is nothing to learn: add rows of another, or choose another target."
        )
    regression = task is TaskKind.regression or (task is TaskKind.auto and is_regression(y))
    if task is TaskKind.auto and not regression and labels > max(20, len(y) / 2):
        raise InputError(
            f"{data}: column {y.name!r} has {labels:,} different labels in {len(y):,} rows, such as"
            f" {y.tolist()[0]!r}. Choose a column of classes or of numbers, or insist with --task"
            " classification or --task regression."
        )
    return QuantumRegressor if regression else QuantumClassifier


def in_input_order(X: Any, circuit: "Circuit | None") -> Any:
    """Where a file's columns bear the names of the circuit's inputs, put them in its order."""
    from qertify.supervised.matching import input_columns

    inputs = input_columns(X.columns, circuit)
    return X[[*inputs, *X.columns.drop(inputs)]] if inputs else X
