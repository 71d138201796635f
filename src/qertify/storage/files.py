"""The model file: versioned JSON around the record of one kind of model."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, ValidationError

from qertify.base.files import PathLike, check_version, read_bytes, write_atomically
from qertify.base.imports import load_module
from qertify.base.records import plain
from qertify.circuits import Circuit
from qertify.engines import Engine, find_engine
from qertify.errors import InputError, TooLargeError
from qertify.models.predictor import Unwrapped, predictor_in, unwrap
from qertify.storage.engines import EngineRecord
from qertify.storage.migrations import MIGRATIONS
from qertify.storage.pipelines import PipelineRecord
from qertify.storage.records import KindRecord, StrictRecord, require

FORMAT = "qertify-model"
VERSION = 2
MAX_BYTES = 500_000_000
_ADVICE = "A whole Circuit will do too. Of a result, pass its .model, .policy or .value_function."


class PosteriorRecord(StrictRecord):
    mean: list[float]
    factor: list[list[float]]

    def around(self, centre: Any) -> Any:
        from qertify.certificates import Gaussian

        return centre.with_posterior(Gaussian(np.array(self.mean), np.array(self.factor)))


class RuleRecord(StrictRecord):
    positive: Literal[0, 1] | None
    threshold: float | None = Field(ge=0, le=1)
    coverage: float | None = Field(gt=0, lt=1)
    radii: list[NonNegativeFloat]

    def around(self, model: Any) -> Any:
        from qertify.supervised.rules import Rule, RuledModel

        rule = Rule(self.positive, self.threshold, coverage=self.coverage, radii=tuple(self.radii))
        require(rule.suits(unwrap(model).core), "its threshold or sets do not suit its model")
        return RuledModel(model, rule)


class Envelope(StrictRecord):
    """A whole file."""

    format: str = FORMAT
    version: int = VERSION
    kind: Literal["circuits", "circuit_models", "supervised", "kernels", "rl", "graphs"]
    """Released files hold these words. The module here of that name has the model's ``Record``."""
    model: dict[str, Any]
    engine: EngineRecord | None = None
    """None for the exact engines."""
    posterior: PosteriorRecord | None = None
    pipelines: list[PipelineRecord] = Field(default_factory=list)
    """Outermost first."""
    rule: RuleRecord | None = None


def save(model: object, path: PathLike) -> None:
    """Write a model file. An existing file survives a failure.

    Args:
        model: A fitted estimator, a pipeline that ends in one, a certificate's ``model``, a policy,
            a value function, a graph policy, a ``CircuitModel`` or a ``Circuit``. Of a search, the
            best estimator is saved. A backend, or an engine of your own, is saved as its name and
            fingerprint.
        path: The file to write.

    Example:
        >>> import qertify as qt, tempfile
        >>> circuit = qt.hardware_efficient(2, 1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     qt.save(circuit, f"{folder}/circuit.json")
        ...     qt.load(f"{folder}/circuit.json") == circuit
        True
    """
    found = Unwrapped(model) if isinstance(model, Circuit) else predictor_in(model, "save", _ADVICE)
    kind: Any = "circuits" if isinstance(model, Circuit) else found.core.file_kind
    if kind is None:
        raise InputError(
            f"A model file cannot hold this {type(found.core).__name__}. Save a model that was"
            " trained elsewhere with its own library, as in torch.save(model.state_dict(), path)."
        )
    content = Envelope(
        kind=kind,
        model=_record_type(kind).of(found.core).model_dump(mode="json"),
        engine=EngineRecord.of(found.runs_on()),
        posterior=plain(found.posterior),
        pipelines=[PipelineRecord.of(pipeline) for pipeline in found.pipelines],
        rule=plain(found.rule),
    )
    text = json.dumps(content.model_dump(mode="json")) + "\n"
    if len(text) > MAX_BYTES:
        raise TooLargeError(
            f"The model takes {len(text) // 10**6:,} MB, and a file of over {MAX_BYTES // 10**6} MB"
            " would not load. Use fewer parameters or landmarks."
        )
    write_atomically(path, text)


def load(
    path: PathLike, engine: str | Engine | None = None, *, run_on: str | Engine | None = None
) -> Any:
    """Load what ``save`` wrote. Nothing in the file is ever run, and nothing is contacted.

    A model runs on the engine that it was saved with. The file holds its circuit's noise, and can
    rebuild ``Shots``, ``aer`` and the ``fake_`` devices. On any other, the model refuses to predict
    until that engine is passed again.

    Args:
        path: The model file.
        engine: The engine that the model was saved with. Any other is refused.
        run_on: Another engine, such as "auto" for exact simulation. The model's certificate says
            nothing about it.

    Returns:
        The estimator, pipeline, policy, graph policy or circuit.

    Example:
        >>> import qertify as qt, tempfile
        >>> device = qt.backend("aer", shots=100)
        >>> model = qt.QuantumClassifier(steps=1, engine=device, backend_steps=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     qt.save(model.fit([[0.1], [0.9]], ["a", "b"]), f"{folder}/model.json")
        ...     qt.load(f"{folder}/model.json").model_.engine.name
        'aer, 100 shots'
    """
    if engine is not None and run_on is not None:
        raise InputError("Pass the saved engine as engine, or another as run_on, but not both.")
    file = ModelFile(path)
    if run_on is not None:
        return file.build(find_engine(run_on))
    if engine is not None:
        found = find_engine(engine)
        if not file.was_saved_with(found):
            raise InputError(
                f"{path} was saved with {file.engine_name}. This engine, {found.name}, differs in"
                " its kind, noise or settings, or the file is too old to tell. Pass the same one,"
                " or ask for this one with run_on=, which no certificate covers."
            )
        return file.build(found)
    if file.engine is not None and file.engine.fingerprint is None:
        warnings.warn(
            f"{path} names the backend {file.engine_name} but does not hold it, so the model runs"
            " on exact simulation, which its certificate does not cover. Choose with run_on=.",
            stacklevel=2,
        )
    return file.build()


class ModelFile:
    """A model file that has been read and checked, and what it says of its engine."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._content = _read_envelope(Path(path))
        self.engine = self._content.engine
        self.engine_name = "exact simulation" if self.engine is None else self.engine.name

    def was_saved_with(self, engine: Engine) -> bool:
        given = EngineRecord.of(engine)
        if self.engine is None or given is None:
            return self.engine is given
        return self.engine.describes(given)

    def build(self, engine: Engine | None = None) -> Any:
        """The model, on ``engine`` or else on the saved one."""
        content = self._content
        with _as_damage(self._path, "model."):
            saved = find_engine("auto") if self.engine is None else self.engine.build()
            model = _record_type(content.kind).model_validate(content.model).build(engine or saved)
            require(
                not content.posterior or content.kind != "circuits", "a circuit is no predictor"
            )
            takes_rows = content.kind in ("supervised", "kernels")
            require(takes_rows or not content.pipelines, "its pipeline ends in no estimator")
            wrappers = [content.posterior, *reversed(content.pipelines), content.rule]
            for wrapper in filter(None, wrappers):
                model = wrapper.around(model)
        if engine is not None and unwrap(model).runs_on() is None:
            raise InputError(f"What {self._path} holds has no engine. Load it without one.")
        return model


@contextmanager
def _as_damage(path: PathLike, within: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise _damaged(path, f"at {within}{place}: {first['msg']}") from None
    except (ValueError, LookupError, OverflowError) as error:
        raise _damaged(path, str(error).rstrip(".")) from error


def _read_envelope(path: Path) -> Envelope:
    data = read_bytes(path, MAX_BYTES, "model file")
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not whole JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a qertify model file. Give a file written by -o or qertify.save."
        )
    if not isinstance(content.get("version"), int):
        raise _damaged(path, "its version is no whole number")
    for version, migrate in MIGRATIONS.items():
        try:
            content = migrate(content) if content["version"] == version else content
        except (LookupError, TypeError, AttributeError, ValueError):
            raise _damaged(path, f"it lacks a part that version {version} has") from None
    check_version(path, content["version"], VERSION)
    with _as_damage(path):
        return Envelope.model_validate(content)


def _record_type(kind: str) -> type[KindRecord]:
    record: type[KindRecord] = load_module(f"qertify.storage.{kind}").Record
    return record


def _damaged(path: PathLike, cause: str) -> InputError:
    return InputError(
        f"The model file {path} is damaged: {cause}. Restore it, or train and save the model again."
    )
