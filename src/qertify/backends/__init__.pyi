from .billing import BudgetError as BudgetError
from .billing import one_bill as one_bill
from .devices import backend as backend
from .engine import Estimate as Estimate
from .engine import EstimatorEngine as EstimatorEngine
from .jobs import BackendError as BackendError
