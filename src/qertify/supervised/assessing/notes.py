"""What a fit job tells the user about how it read their table and compared the models."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

from qertify.circuits import light_cone
from qertify.data.names import category_key, listed
from qertify.errors import InputError
from qertify.models.predictor import unwrap
from qertify.supervised.assessing.assessment import Assessment
from qertify.supervised.assessing.baselines import Task
from qertify.supervised.certifying.comparison import COMPARED_ROWS
from qertify.supervised.certifying.goals import DOMINANT_SHARE
from qertify.supervised.columns import NEVER_VARIES
from qertify.supervised.frames import Table, column_name
from qertify.supervised.table_estimator import TableEstimator

_INCLUDE = " To use such a column, pass --include COLUMN."


def comparison_notes(found: Assessment, asked_metric: str) -> Iterator[str]:
    parts = unwrap(found.certificate.model)
    fitted = parts.core
    is_dominated = max(found.class_sizes, default=0) >= DOMINANT_SHARE * sum(found.class_sizes)
    if asked_metric != found.metric == "balanced-error" and is_dominated:
        yield (
            "One class holds most rows, so training weighs all classes alike. That finds the rare"
            " ones, at the cost of more errors in all. For the fewest errors, use --metric error."
        )
    if max(len(fold.certifying_rows) for fold in found.certificate.folds) > COMPARED_ROWS:
        yield f"The table of baselines scores at most {COMPARED_ROWS:,} held-out rows of a split."
    if parts.steps():
        yield "The baselines take the circuit's place at the end of the pipeline."
    if fitted.model_.engine.billed:
        yield "To spare the device, the circuit's training error comes from exact simulation."
    if not fitted.model_.engine.exact:
        yield "The baselines and the Fisher figures come from exact simulation."
    if fitted.model_.circuit.is_noisy:
        yield "Training, the Fisher figures and the circuit without entanglers all have the noise."


def table_notes(fitted: TableEstimator, table: Table) -> Iterator[str]:
    if not fitted.preprocess:
        return
    encoder, scaler = fitted.preprocessor_["columns"], fitted.preprocessor_["inputs"]
    reasons = list(dict.fromkeys(encoder.unused_.values()))
    for reason in reasons:
        names = [column_name(table, at) for at, why in encoder.unused_.items() if why == reason]
        can_return = reason == reasons[-1] and reasons != [NEVER_VARIES]
        yield f"Left out {listed(names, 6)}: {reason}.{_INCLUDE * can_return}"
    if not encoder.numbers_ and not encoder.texts_:
        causes = "; ".join(
            f"{column_name(table, at)!r}: {why}" for at, why in list(encoder.unused_.items())[:4]
        )
        raise InputError(
            f"No column is of use to learn from ({causes}). Add columns of numbers or categories."
        )
    if encoder.texts_:
        yield (
            "Read as categories:"
            f" {listed([column_name(table, column.position) for column in encoder.texts_], 6)}."
        )
    if empty := int(pd.DataFrame(table).isna().sum().sum()):
        yield f"Empty cells ({empty:,}) count as their column's mean."
    if scaler.components_ is not None:
        yield (
            f"The circuit takes {scaler.n_inputs} inputs, so the {encoder.width_} features are"
            f" reduced to their principal components, which keep {scaler.variance_kept_:.0%} of the"
            " variance."
        )
    if unseen := scaler.n_inputs - len(light_cone(fitted.model_.circuit).inputs):
        yield (
            f"The readouts do not depend on {unseen} of the circuit's inputs. Add layers,"
            " entanglers or readouts."
        )


def weight_notes(task: Task) -> Iterator[str]:
    if not task.is_weighted:
        return
    note = "The sample weights steer training only, and every figure is unweighted."
    unused = np.count_nonzero(task.weights == 0)
    yield f"{note} Rows of weight 0 ({unused:,}) train nothing, but are scored." if unused else note
    if task.classifies:
        weightless = task.classes[np.bincount(task.truth, task.weights) == 0].tolist()
        if weightless:
            yield f"Every row labelled {listed(weightless, 6)} weighs 0, so that is never learnt."


def label_notes(fitted: TableEstimator, y: Any, target: NDArray[Any]) -> Iterator[str]:
    if unlabelled := getattr(y, "attrs", {}).get("unlabelled_rows"):
        yield f"Rows with an empty target ({unlabelled:,}) are left out."
    if respelt := getattr(y, "attrs", {}).get("respelt"):
        yield f"The labels {listed(list(respelt), 4)} count as {listed(list(respelt.values()), 4)}."
    if not is_classifier(fitted):
        return
    labels = pd.unique(target).tolist()
    if unseen := [label for label in labels if label not in set(fitted.classes_.tolist())]:
        yield f"No training row is labelled {listed(unseen, 6)}, so the model never predicts that."
    spellings = Counter(category_key(str(label)).lower() for label in labels)
    if alike := [label for label in labels if spellings[category_key(str(label)).lower()] > 1]:
        yield (
            "These labels count as different classes, though they are spelt alike:"
            f" {listed(alike, 6)}."
        )
