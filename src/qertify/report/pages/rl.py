"""The pages for a trained policy, its certificates and a value function."""

import numpy as np
from matplotlib.figure import Figure

from qertify.base.arrays import FloatArray
from qertify.base.rounding import DOWN, figure, percent
from qertify.report.page import Page, Section, page
from qertify.report.plots.bars import comparison
from qertify.report.plots.curves import learning_curve
from qertify.report.plots.episodes import filmstrip, return_histograms
from qertify.report.sections import (
    analysis_section,
    certificate_headline,
    certificate_section,
    circuit_section,
)
from qertify.rl import PolicyResult, ReturnCertificates, ValueResult
from qertify.rl.replay import Replay
from qertify.rl.rivals import NETWORK, RANDOM

_POLICY = "the circuit"
_MOST_WIDENED = 10
_SCALED = "How often each return was earned in new episodes. Each row is scaled to its own peak."


@page.register
def policy_page(result: PolicyResult) -> Page:
    found = result.certificates
    others = f"random play earns {result.random_return:.4g}"
    rivals: dict[str, FloatArray] = {}
    if result.baseline is not None:
        others += f" and a classical network as small earns {result.baseline.mean_return:.4g}"
        rivals[NETWORK] = result.baseline.returns
    verdict = [f"The policy earns {result.mean_return:.4g} on average, where {others}."]
    verdict += _promises(found) if found else filter(None, [result.note])
    if found:
        histograms = _histograms(found)
    else:
        histograms = _with_close_up(result.returns, rivals, {RANDOM: result.random_return})
    table = [("Figure", "Value", "Meaning"), *result.table()]
    sections = [Section("Returns", _SCALED, table, histograms)]
    sections += _certificate_sections(found) if found else []
    if result.pac_bayes:
        sections.append(
            certificate_section(result.pac_bayes, "The certificate from the training seeds")
        )
    sections += [
        *_episode_sections(result.replay, result.seed),
        _training_section(result),
        analysis_section(result.analysis),
        circuit_section(result.policy.model.circuit),
    ]
    return Page(
        title=f"A policy for {result.environment}",
        verdict="\n\n".join(verdict),
        sections=sections,
        seed=result.seed,
        headlines=_headlines(found) if found else {"Mean return": f"{result.mean_return:.4g}"},
        warns=_warns(found) if found else result.note is not None,
    )


@page.register
def certificates_page(found: ReturnCertificates) -> Page:
    verdict = f"The policy earns {found.mean_return:.4g} on average."
    sections = [
        Section("Returns", _SCALED, figures=_histograms(found)),
        *_certificate_sections(found),
        *_episode_sections(found.replay, found.seed),
        circuit_section(found.replay.policy.model.circuit),
    ]
    return Page(
        title=f"A policy in {found.environment}",
        verdict="\n\n".join([verdict, *_promises(found)]),
        sections=sections,
        seed=found.seed,
        headlines=_headlines(found),
        warns=_warns(found),
    )


@page.register
def value_page(result: ValueResult) -> Page:
    verdict = (
        f"R² is {result.test_r2:.3f} on new episodes, and {result.train_r2:.3f} on those that it"
        " was fitted to."
    )
    sections = [
        analysis_section(result.analysis),
        circuit_section(result.value_function.model.circuit),
    ]
    return Page(f"A value function for {result.environment}", verdict, sections)


def _promises(found: ReturnCertificates) -> list[str]:
    statements = [row[0] for row in found.rows()]
    own = len(statements) - len(found.comparisons)
    paragraphs = [" ".join(statements[:own]), " ".join(statements[own:]), found.confidence]
    return list(filter(None, paragraphs))


def _warns(found: ReturnCertificates) -> bool:
    """Whether it is not shown to do better than random play."""
    if RANDOM in found.comparisons:
        return found.comparisons[RANDOM].verdict != "beats"
    return found.mean is not None and found.mean.vacuous


def _headlines(found: ReturnCertificates) -> dict[str, str]:
    headlines = {"Mean return": f"{found.mean_return:.4g}"}
    if found.mean is not None:
        headlines |= certificate_headline(found.mean)
    chance = found.chance
    headlines[f"Certified chance of {chance.level}"] = f"≥ {percent(chance.bound, DOWN)}"
    if found.cvar is not None and not found.cvar.vacuous:
        worst = f"Certified mean of the worst {100 * found.cvar.tail:.12g}%"
        headlines[worst] = f"≥ {figure(found.cvar.bound, DOWN)}"
    return headlines


def _histograms(found: ReturnCertificates) -> list[Figure]:
    rivals = {name: one.rival_returns for name, one in found.comparisons.items()}
    marks = {"threshold": found.chance.threshold}
    if found.mean is not None and found.mean.return_bound is not None:
        marks["certified mean"] = found.mean.return_bound
    return _with_close_up(found.returns, rivals, marks)


def _with_close_up(
    ours: FloatArray, rivals: dict[str, FloatArray], marks: dict[str, float]
) -> list[Figure]:
    """Everyone's returns, and again without those that would squeeze the policy's into a bar."""

    def is_near(values: FloatArray | float) -> bool:
        return bool(np.ptp(np.append(ours, values)) <= _MOST_WIDENED * np.ptp(ours))

    near = {name: theirs for name, theirs in rivals.items() if is_near(theirs)}
    figures = [return_histograms({_POLICY: ours} | near | rivals, marks)]  # rows keep their colours
    if np.ptp(ours) and len(near) < len(rivals):
        near_marks = {name: mark for name, mark in marks.items() if is_near(mark)}
        figures.append(return_histograms({_POLICY: ours} | near, near_marks))
    return figures


def _certificate_sections(found: ReturnCertificates) -> list[Section]:
    text = f"From {found.episodes:,} new episodes. A rival plays the same seeds, or the first ones."
    table = [("Statement", "Measured", "Method"), *found.rows()]
    return [
        Section("The certificates", text, table),
        Section("What they cover and assume", table=[("", ""), *found.terms()]),
    ]


def _episode_sections(replay: Replay, seed: int) -> list[Section]:
    frames = replay.frames(seed)
    if not frames:
        return []
    text = (
        f"The episode with seed {seed}, not picked for its result. It takes {frames[-1].step:,}"
        f" step{'s' * (frames[-1].step > 1)} and earns {frames[-1].earned:.4g}."
    )
    return [Section("An episode", text, figures=[filmstrip(frames)])]


def _training_section(result: PolicyResult) -> Section:
    timing = result.timing
    seconds = {"in the environment": timing.environment, "in qertify": timing.qertify}
    figures = [comparison(seconds, "seconds of training", spec=".3g")]
    paragraphs = [f"{result.summary} {timing}"]
    if result.updates:
        curve = learning_curve(result.curve, xlabel="update", ylabel="mean return")
        least_cost = -result.curve.max()
        if -result.curve.min() > 100 * least_cost > 0:  # the first costs would flatten the rest
            curve.axes[0].set_yscale("symlog", linthresh=least_cost / 10)
        figures.insert(0, curve)
        paragraphs.append(
            "The curve is the mean return of each batch. These episodes explore, so they tend to"
            " earn less than the final policy."
        )
    return Section("Training", "\n\n".join(paragraphs), figures=figures)
