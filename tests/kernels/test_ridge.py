import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import qertify as qt
from qertify.kernels import analyze_kernel, ridge


@pytest.mark.parametrize("landmarks", [40, 15])
@pytest.mark.parametrize("penalty", [1e-5, 0.3])
def test_a_fit_and_its_left_out_rows_are_scikit_learns(landmarks, penalty, monkeypatch):
    monkeypatch.setattr(ridge, "BLOCK_ENTRIES", 200)
    rng = np.random.default_rng(0)
    X, new, targets = rng.normal(size=(40, 3)), rng.normal(size=(5, 3)), rng.normal(2, 1, (40, 2))
    found = ridge.fit_ridge(rbf_kernel, X, targets, landmarks, [penalty], np.ones((2, len(X))))
    features = Nystroem(n_components=landmarks).fit(X[:landmarks]).transform
    expected = Ridge(penalty).fit(features(X), targets).predict(features(new))
    outputs = rbf_kernel(new, X[:landmarks]) @ found.coefficients + found.bias
    np.testing.assert_allclose(outputs, expected, atol=1e-6)
    left_out = cross_val_predict(Ridge(penalty), features(X), targets, cv=LeaveOneOut())
    np.testing.assert_allclose(found.left_out, left_out, atol=1e-6)


def test_noise_gets_a_larger_ridge_than_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1))
    signal, noise = (
        ridge.fit_ridge(rbf_kernel, X, targets, 100, ridge.RIDGES, np.ones((2, len(X)))).ridge
        for targets in (np.sin(X), rng.normal(size=(100, 1)))
    )
    assert signal < 1e-2 and noise > 1


def test_the_spectrum_of_one_qubit():
    """cos^2((x - y) / 2) is 1/2 + cos(x - y) / 2."""
    X = np.linspace(0, 2 * np.pi, 50, endpoint=False)[:, None]
    found = analyze_kernel(qt.kernel(qt.feature_map(1), X, weights=[1]), ridge=12.5)
    np.testing.assert_allclose(found.eigenvalues[:4], [0.5, 0.25, 0.25, 0], atol=1e-12)
    assert found.effective_dimension == pytest.approx(2 / 3 + 1 / 2 + 1 / 2)
    assert (found.rank, found.concentrated) == (3, False)


@pytest.mark.parametrize(
    "scale, verdict", [(6, "nearly orthogonal"), (0.5, "has not"), (0.01, "Raise the bandwidth")]
)
def test_concentration(scale, verdict):
    X = np.random.default_rng(0).random((100, 24))
    found = analyze_kernel(qt.kernel(qt.feature_map(24), scale * X, weights=np.ones(24)))
    assert found.concentrated == (verdict != "has not")
    assert verdict in found.verdict() and verdict in qt.report(found).verdict


@pytest.mark.parametrize("matrix", [1.0, [[1.0]], np.ones((2, 3)), [[1, 0], [1, 1]]])
def test_only_a_symmetric_matrix_is_analysed(matrix):
    with pytest.raises(qt.InputError, match="symmetric kernel"):
        analyze_kernel(matrix)
