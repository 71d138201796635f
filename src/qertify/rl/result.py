"""``PolicyResult``: a trained policy, how well it plays, and what is certified."""

from dataclasses import dataclass, field

from qertify.base.arrays import FloatArray
from qertify.base.records import HIDDEN, Result
from qertify.base.text import text_table, wrapped
from qertify.certificates import Certificate
from qertify.complexity import Analysis
from qertify.models.conditions import EXACT, conditions_text
from qertify.rl.baseline import Baseline
from qertify.rl.learning import INTERRUPTED, Timing
from qertify.rl.policy import Policy
from qertify.rl.replay import Replay
from qertify.rl.statements import ReturnCertificates


@dataclass(frozen=True, eq=False, repr=False)
class PolicyResult(Result):
    """A trained policy, how well it plays, and what is certified about it.

    Returns are undiscounted sums of rewards.

    Attributes:
        environment: its name.
        algorithm: how the policy learnt.
        greedy: whether it takes its best action, or samples one.
        mean_return: on the test episodes, which are new.
        standard_error: of that mean.
        return_interval: Student's 95% interval for it: an estimate, and not a bound.
        test_episodes: how many were played.
        random_return: the mean return of uniformly random actions.
        train_return: with ``train_episodes``, the policy's mean return on those seeds.
        gap: ``train_return`` less ``mean_return``.
        effective_dimension: of the Fisher matrix, on states that the policy met.
        ranking_score: orders circuits by the gap to expect. It is not a bound.
        kappa: how many steps count as one independent sample in that score.
        train_episodes: how many different episodes the policy learnt from.
        updates: how many batches it learnt from.
        steps: in those batches. The episodes that chose the best policy are not counted.
        stopped: why training ended.
        analysis: the whole Fisher analysis.
        seed: the one that was given.
        policy: what to save and to act with.
        returns: of each test episode.
        curve: the mean return of each update's episodes, exploration included.
        timing: how long training took. ``to_dict`` leaves it out, so that the seed fixes that.
        replay: plays one more episode for the report.
        normalisers: the environment's wrappers that were taken out, for training to do their work.
        baseline: what the classical network earned, if one was trained.
        certificate: the bound on the mean return of ``policy``. It needs a range of returns.
        certificates: all that the test episodes certify, ``certificate`` included.
        pac_bayes: the bound from the fixed training seeds. It covers its own ``.model``, which
            draws new weights for each episode.
        note: why there is no ``certificate``.
    """

    environment: str
    algorithm: str
    greedy: bool
    mean_return: float
    standard_error: float
    return_interval: tuple[float, float]
    test_episodes: int
    random_return: float
    train_return: float | None
    gap: float | None
    effective_dimension: float
    ranking_score: float
    kappa: float
    train_episodes: int
    updates: int
    steps: int
    stopped: str
    analysis: Analysis
    seed: int
    policy: Policy = field(metadata=HIDDEN)
    returns: FloatArray = field(metadata=HIDDEN)
    curve: FloatArray = field(metadata=HIDDEN)
    timing: Timing = field(metadata=HIDDEN)
    replay: Replay = field(metadata=HIDDEN)
    normalisers: tuple[str, ...] = ()
    baseline: Baseline | None = None
    certificate: Certificate | None = None
    certificates: ReturnCertificates | None = None
    pac_bayes: Certificate | None = None
    note: str | None = None

    @property
    def interrupted(self) -> bool:
        return self.stopped == INTERRUPTED

    def table(self) -> list[tuple[str, str, str]]:
        """Each figure's name, value and meaning."""
        low, high = self.return_interval
        interval = f"95% interval {low:.4g} to {high:.4g}, from {self.test_episodes:,} new episodes"
        rows = [
            ("Mean return", f"{self.mean_return:.4g}", interval),
            ("Random actions", f"{self.random_return:.4g}", "the return to beat"),
        ]
        if self.baseline is not None:
            network = f"with {self.baseline.parameters:,} parameters, trained by the same loop"
            rows.append(("Classical network", f"{self.baseline.mean_return:.4g}", network))
        if self.train_return is not None:
            seeds = f"on the {self.train_episodes:,} training seeds"
            rows.append(("Training return", f"{self.train_return:.4g}", seeds))
            rows.append(("Gap", f"{self.gap:.3g}", "training return less mean return"))
        dimension, score = f"{self.effective_dimension:.1f}", f"{self.ranking_score:.3f}"
        rows.append(("Fisher effective dimension", dimension, "how freely the circuit can bend"))
        rows.append(("Ranking score", score, f"with kappa = {self.kappa:.4g}; not a bound"))
        return rows

    @property
    def summary(self) -> str:
        circuit = self.policy.model.circuit
        conditions = conditions_text(self.policy.model.engine, self.policy.noise_text())
        tested = "" if conditions == EXACT else f" It was tested on {conditions}."
        return (
            f"{self.environment}: a {'greedy' if self.greedy else 'sampling'} policy on"
            f" {circuit.qubits} qubits with {circuit.n_weights} weights, trained by"
            f" {self.algorithm} for {self.updates:,} updates and {self.steps:,} steps"
            f" ({self.stopped}).{tested}{self._how_to_use()}"
        )

    def _how_to_use(self) -> str:
        text = " It acts within the action masks." if self.policy.obeys_masks else ""
        if self.normalisers:
            text += (
                f" Training did the work of {' and '.join(self.normalisers)}: the policy takes raw"
                " observations, and returns are sums of raw rewards."
            )
        return text

    def __str__(self) -> str:
        parts = [wrapped(f"{self.summary} {self.timing}"), text_table(self.table())]
        parts += map(str, filter(None, [self.certificates, self.pac_bayes]))
        if self.note and self.certificates is None:
            parts.append(wrapped(self.note))
        return "\n\n".join(parts)
