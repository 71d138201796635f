"""What would not come back as it was is not saved."""

import numpy as np
import pandas as pd
import pytest

import qertify as qt
from qertify.storage import files

X = np.linspace(-1, 1, 12).reshape(6, 2)


@pytest.mark.parametrize(
    "y",
    [
        np.repeat(np.array(["2024-01-01", "2025-01-01"], "datetime64[ns]"), 3),
        np.repeat([b"a", b"b"], 3),
        pd.cut(X[:, 0], 2),
    ],
)
def test_labels_that_json_would_change_are_refused(y, tmp_path):
    model = qt.QuantumClassifier(qubits=2, layers=1, steps=1).fit(X, y)
    with pytest.raises(qt.InputError, match=r"astype\(str\)"):
        qt.save(model, tmp_path / "model.json")


def test_a_model_too_large_to_load_leaves_the_old_file(tmp_path, monkeypatch):
    small, path = qt.hardware_efficient(1, 1), tmp_path / "circuit.json"
    qt.save(small, path)
    monkeypatch.setattr(files, "MAX_BYTES", path.stat().st_size)
    with pytest.raises(qt.TooLargeError, match="would not load"):
        qt.save(qt.hardware_efficient(2, 1), path)
    assert qt.load(path) == small
