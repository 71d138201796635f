"""How complex a model is: its Fisher spectrum, effective dimension and entanglement."""

from qertify.complexity.analysis import Analysis, analyze
from qertify.complexity.entanglement import meyer_wallach
from qertify.complexity.fisher import fisher_matrix
from qertify.complexity.plateaus import Plateau, barren_plateau
from qertify.complexity.spectra import GAMMA, effective_dimension, ranking_score, spectrum

__all__ = [
    "GAMMA",
    "Analysis",
    "Plateau",
    "analyze",
    "barren_plateau",
    "effective_dimension",
    "fisher_matrix",
    "meyer_wallach",
    "ranking_score",
    "spectrum",
]
