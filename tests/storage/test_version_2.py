"""The model files that 0.2.0 wrote, one of each kind. Never regenerate them: mend the reader."""

import json
import pkgutil
import random
from importlib import import_module

import numpy as np
import pytest
from pydantic import BaseModel

import qertify as qt
from qertify import storage
from qertify.circuits import GATES
from qertify.circuits.angles import UNARY_FUNCTIONS
from qertify.circuits.channels import CHANNELS
from qertify.graphs.catalogue import PROBLEM_MODULES, find_problem
from qertify.storage.files import VERSION, Envelope
from qertify.storage.records import StrictRecord
from tests.storage.version_2 import FOLDER, PAIRS, QUESTIONS, answers_of

pytestmark = [
    pytest.mark.filterwarnings("ignore:Column '"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())
CONTENTS = {name: json.loads((FOLDER / f"{name}.json").read_bytes()) for name in QUESTIONS}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_answers_as_it_did_and_is_saved_again_unchanged(name, tmp_path):
    path, again = FOLDER / f"{name}.json", tmp_path / "again.json"
    for found, expected in zip(answers_of(name, path), ANSWERS[name], strict=True):
        assert found == pytest.approx(expected, abs=1e-9)
    qt.save(qt.load(path), again)
    if name == "pipeline":  # skops writes other bytes each time
        assert answers_of(name, again) == answers_of(name, path)
    else:
        assert json.loads(again.read_bytes()) == CONTENTS[name]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("classifier-with-shots", lambda: qt.Shots(64)),
        ("classifier-on-aer", lambda: qt.backend("aer", 64)),
        ("classifier-on-a-device", lambda: qt.backend("fake_manila", 64)),
    ],
)
def test_a_saved_engine_is_still_rebuilt_and_recognised(name, make):
    path = FOLDER / f"{name}.json"
    for model in (qt.load(path), qt.load(path, engine=make())):
        counts = 32 * model.model_.readouts(model.circuit_inputs(PAIRS[:1]))
        assert counts == pytest.approx(np.round(counts))


def records_in(value):
    if isinstance(value, BaseModel):
        yield value
        value = list(dict(value).values())
    for part in value if isinstance(value, list | tuple) else ():
        yield from records_in(part)


def subclasses(base):
    return {kind for child in base.__subclasses__() for kind in (child, *subclasses(child))}


def test_each_field_of_each_record_is_filled_in_a_frozen_file():
    assert VERSION == 2, "freeze files of the new version, and move this test to them"
    for module in pkgutil.iter_modules(storage.__path__):
        import_module(f"qertify.storage.{module.name}")
    records = []
    for content in CONTENTS.values():
        kind = import_module(f"qertify.storage.{content['kind']}").Record
        records += records_in([Envelope(**content), kind(**content["model"])])
    unfilled = [
        f"{kind.__module__}.{kind.__name__}.{field}"
        for kind in subclasses(StrictRecord)
        for field in kind.model_fields
        if all(
            getattr(record, field) in (None, (), [], {}) or getattr(record, field) is False
            for record in records
            if isinstance(record, kind)
        )
    ]
    assert not unfilled


def test_each_gate_channel_function_and_graph_circuit_is_in_a_frozen_file():
    text = json.dumps(CONTENTS)
    assert not [name for name in (*GATES, *CHANNELS, *UNARY_FUNCTIONS) if f'"{name}"' not in text]
    graphs = [content["model"] for content in CONTENTS.values() if content["kind"] == "graphs"]
    kinds = {(name, circuit) for name in PROBLEM_MODULES for circuit in find_problem(name).circuits}
    assert not kinds - {(model["problem"], model["circuit"]) for model in graphs}


def damage(content, rng):
    """Replace one part, at a random depth, by something of another size or kind."""
    key = rng.choice(list(content) if isinstance(content, dict) else range(len(content)))
    part = content[key]
    if part and isinstance(part, dict | list) and rng.random() < 0.8:
        damage(part, rng)
    elif isinstance(part, list):
        content[key] = rng.choice([[], part[:-1], part + part, [part]])
    else:
        content[key] = rng.choice([None, -1, 0, 7, 10**9, 10**30, float("nan"), "os:system", []])


@pytest.mark.parametrize(
    "name",
    ["circuit", "classifier-of-components", "fidelity-kernel", "policy-of-ranges", "mis-pooled"],
)
def test_a_damaged_file_answers_or_is_refused(name, tmp_path):
    rng, path, refusals = random.Random(0), tmp_path / "damaged.json", 0
    for _ in range(60):
        content = json.loads(json.dumps(CONTENTS[name]))
        damage(content["model"], rng)
        path.write_text(json.dumps(content))
        try:
            answers_of(name, path)
        except qt.InputError:
            refusals += 1
    assert refusals > 20


def test_a_sweep_store_of_0_2_opens_with_the_means_of_its_cells():
    path = FOLDER / "sweep.cells.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert any("inputs" in line for line in lines)
    (points,) = [line["study"]["points"] for line in lines if "study" in line]
    for point, row in zip(points, qt.read_results(path).rows, strict=True):
        errors = [one["metrics"]["test_error"] for one in lines if one.get("key") == point["key"]]
        assert (row["layers"], row["seeds"]) == (point["labels"]["layers"], 2)
        assert row["test_error"] == pytest.approx(np.mean(errors))
