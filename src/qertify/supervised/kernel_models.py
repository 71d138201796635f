"""``QuantumKernelClassifier`` and ``QuantumKernelRegressor``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray
from qertify.kernels.base import check_matrix_fits
from qertify.kernels.ridge import RidgeFit, RowWeights
from qertify.supervised.kernel_estimator import KernelEstimator
from qertify.supervised.kernel_tuning import confidence
from qertify.supervised.table_targets import TableClassifier, TableRegressor


class QuantumKernelClassifier(TableClassifier, KernelEstimator):
    """A least-squares support vector machine on a quantum kernel, as a scikit-learn estimator.

    Each "auto" is chosen on the training rows alone, by the error on rows that are left out.

    Args:
        circuit: The feature map: any circuit with inputs. The default is a ``feature_map``.
        qubits: The most that the default circuit takes. Each feature gets one, or several if there
            are under 12. More features are reduced to their principal components.
        layers: How often the default circuit uploads each input.
        entangler: Which pairs it entangles, within groups of four qubits.
        kernel: ``"fidelity"`` or ``"projected"``.
        gamma: How fast the projected kernel falls with distance.
        bandwidth: Multiplies the inputs. "auto" tries steps of 2 on up to 800 rows. It is 1 for
            your own circuit with amplitude inputs, ``preprocess=False`` or an ``input_range``.
        ridge: Is added to the kernel's diagonal. "auto" tries from 1e-6 to 1e3.
        landmarks: The most training rows that the model keeps, up to 10,000. With more, all are
            fitted in the span of that many, in time that grows linearly with the rows.
        initial_weights: The feature map's weights. By default they are drawn near their centres.
        steps: Steps of kernel-target alignment, which trains the weights. "auto" takes 50, and
            keeps them if they cut the error by a tenth. It takes none with ``initial_weights``, or
            if 128 states do not fit in memory.
        learning_rate: The size of those steps.
        preprocess: Standardise numbers, encode text and fill empty cells. With False, the columns
            are the circuit's inputs.
        input_range: The (low, high) that features are squashed into, before the bandwidth.
        include: Columns to use though they look like identifiers or dates.
        class_weight: ``"balanced"``, or a weight for each label.
        engine: "auto", or another exact engine.
        random_state: Seeds the weights and the choice of landmarks.

    Attributes:
        classes_: The labels, sorted.
        model_: Holds the feature map as ``.circuit``, with its ``.weights``.
        bandwidth_: The bandwidth that was chosen.
        ridge_: The ridge that was chosen.
        landmarks_: The circuit's inputs for the rows that are kept.
        dual_coef_: The outputs are ``kernel @ dual_coef_ + intercept_``.
        intercept_: The bias of each output.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> qt.QuantumKernelClassifier(random_state=0).fit(X, y).predict(X[:1]).tolist()
        ['setosa']
    """

    def _ridge_targets(self, coded: NDArray[Any]) -> FloatArray:
        if len(self.classes_) == 2:
            return np.where(coded[:, None] == 1, 1.0, -1.0)
        check_matrix_fits(len(coded), len(self.classes_), copies=3)
        return np.where(coded[:, None] == np.arange(len(self.classes_)), 1.0, 0.0)

    def _output_factor(self, found: RidgeFit, coded: NDArray[Any], weights: RowWeights) -> float:
        scored = slice(len(found.left_out))
        return confidence(found.left_out, coded[scored], weights.take(scored))


class QuantumKernelRegressor(TableRegressor, KernelEstimator):
    """Kernel ridge regression on a quantum kernel, as a scikit-learn estimator.

    It takes the settings of ``QuantumKernelClassifier``, but for ``class_weight``. ``y`` may have a
    column for each of several targets. Preprocessing also standardises each target.

    Example:
        >>> import numpy as np
        >>> import qertify as qt
        >>> X = np.linspace(-1, 1, 40)[:, None]
        >>> y = np.sin(5 * X[:, 0])
        >>> qt.QuantumKernelRegressor(random_state=0).fit(X, y).score(X, y) > 0.99
        True
    """
