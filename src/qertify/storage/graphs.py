"""The saved form of a trained graph policy."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, StrictBool, StrictInt

from qertify.engines import Engine
from qertify.engines.shots import MAX_SHOTS
from qertify.graphs.settings import SolverTraining
from qertify.graphs.solver import Solver
from qertify.storage.records import KindRecord, StrictRecord, require

Shots = Annotated[StrictInt, Field(gt=0, le=MAX_SHOTS)]


class RescalingRecord(StrictRecord):
    """At size m, each weight is multiplied by (m / size) to the power of its exponent."""

    size: PositiveInt
    exponents: list[float]


class PolicyRecord(StrictRecord):
    """The fields of any circuit policy. Each kind has only some of the optional ones."""

    parameters: list[float]
    initial_parameters: list[float]
    scaling: str | None = None
    width: StrictInt | None = None
    goal: str | None = None
    terms: list[Annotated[int, Field(gt=0, lt=2**53)]] | None = None
    rescaling: RescalingRecord | None = None
    weight_names: list[str] | None = None
    """Only for the user's own circuit, which the file names and does not hold."""


class OwnProblemRecord(StrictRecord):
    """Marks the problem as the user's, which the file names and does not hold."""

    maximise: StrictBool


class Record(KindRecord):
    """A ``Solver``, field by field."""

    problem: str
    circuit: str
    policy: PolicyRecord
    sizes: list[PositiveInt]
    families: list[str]
    trainer: str
    steps: NonNegativeInt
    seed: NonNegativeInt
    instances_seen: NonNegativeInt
    history: list[float]
    pool: PositiveInt | None
    curriculum: bool
    l1: NonNegativeFloat
    fine_tuned: bool
    tuned: str | None = None
    own_problem: OwnProblemRecord | None = None
    noise: str | None = None
    shots: Shots | None = None
    training_noise: str | None = None
    training_shots: Shots | None = None

    @classmethod
    def of(cls, solver: Solver) -> Self:
        return cls.model_validate(solver.fields())

    def build(self, engine: Engine) -> Solver:
        require(bool(self.sizes), "it names no size that it was trained at")
        SolverTraining(trainer=self.trainer)
        return Solver.from_fields(self.model_dump())
