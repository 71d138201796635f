import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import sem
from sklearn import metrics
from sklearn.calibration import calibration_curve

from qertify.supervised.assessing import row_scores as scores
from qertify.supervised.assessing.performance import ClassFigures, Outcomes, ValueFigures


def drawn(classes, rows=300, seed=0):
    """Uneven classes, and scores with ties."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, rows, p=softmax(-0.8 * np.arange(classes)))
    logits = (np.eye(classes)[truth] + rng.normal(size=(rows, classes))).round(1)
    chances = softmax(logits, axis=1).round(12)
    return Outcomes(np.arange(rows), truth, chances.argmax(axis=1), chances)


def auc_of(found):
    chances = found.scores[:, 1] if found.scores.shape[1] == 2 else found.scores
    return metrics.roc_auc_score(found.truth, chances, multi_class="ovr")


@pytest.mark.parametrize("classes", [2, 4])
def test_the_figures_are_those_of_scikit_learn(classes):
    found = drawn(classes)
    pair = found.truth, found.predictions
    figures = ClassFigures.of([found], np.bincount(found.truth))
    assert figures.confusion.tolist() == metrics.confusion_matrix(*pair).tolist()
    assert figures.class_precisions == pytest.approx(metrics.precision_score(*pair, average=None))
    assert figures.auc == pytest.approx(auc_of(found))
    assert np.mean(list(figures.roc.values())) == pytest.approx(figures.auc, abs=0.005)
    balanced = metrics.balanced_accuracy_score(*pair)
    assert figures.balanced_error == pytest.approx(1 - balanced)
    assert scores.row_scores(scores.BALANCED_ACCURACY, found).mean() == pytest.approx(balanced)
    assert scores.row_scores(scores.AUC, found).mean() == pytest.approx(auc_of(found))


def test_calibration_is_that_of_the_rarer_class():
    found = drawn(2)
    found = found._replace(scores=0.001 + 0.997 * found.scores)  # off the edges of the bins
    calibration = ClassFigures.of([found], np.bincount(found.truth)).calibration
    observed, stated = calibration_curve(found.truth, found.scores[:, 1], n_bins=10)
    assert (calibration.observed, calibration.stated) == (
        pytest.approx(observed),
        pytest.approx(stated),
    )


def test_a_row_counts_once_however_often_it_is_held_out():
    found = drawn(3)
    folds = [found._replace(predictions=drawn(3, seed=seed).predictions) for seed in range(3)]
    sizes = np.bincount(found.truth)
    confusion = ClassFigures.of(folds, sizes).confusion
    mean = np.mean([metrics.confusion_matrix(one.truth, one.predictions) for one in folds], axis=0)
    assert confusion.sum(axis=1).tolist() == sizes.tolist() and np.abs(confusion - mean).max() < 1


@pytest.mark.parametrize("score", [scores.BALANCED_ACCURACY, scores.AUC])
def test_the_spread_of_row_scores_is_the_noise_of_the_metric(score):
    each = [scores.row_scores(score, drawn(2, 150, seed)) for seed in range(150)]
    assert np.mean(sem(each, axis=1)) == pytest.approx(np.mean(each, axis=1).std(), rel=0.15)


def test_several_targets_weigh_alike_whatever_their_units():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(50, 2)) * [1, 1000]
    found = Outcomes(np.arange(50), truth, truth + rng.normal(size=(50, 2)) * [0.9, 100])
    r2 = metrics.r2_score(truth, found.predictions)
    assert scores.row_scores(scores.R2, found).mean() == pytest.approx(r2)
    assert ValueFigures.of([found]).r2.mean() == pytest.approx(r2)
    skill = metrics.d2_absolute_error_score(truth, found.predictions)
    assert scores.row_scores(scores.ABSOLUTE_SKILL, found).mean() == pytest.approx(skill)
