"""The PAC-Bayes methods, whose weights are trained on the very rows that certify them.

The preprocessing, the classes, the model's shape and the prior come from the rows that are set
aside, which the bound does not count. Whatever else is learnt, the head included, is a parameter
inside the KL.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.certificates import (
    TAU_GRID,
    Certificate,
    Gaussian,
    Subject,
    pac_bayes,
    single_draw,
    theorem_bound,
)
from qertify.certificates.optimised import optimise_posterior
from qertify.certificates.theorems import derandomisation_term
from qertify.engines import find_engine
from qertify.errors import InputError
from qertify.models.conditions import is_simulated
from qertify.supervised.certifying.parameter_losses import ParameterLosses
from qertify.supervised.certifying.sample import Sample
from qertify.supervised.certifying.splitting import TableSplit
from qertify.supervised.estimator import QuantumEstimator

PRIOR_WIDTHS = tuple(2.0**power for power in range(-5, 1))
"""Multiples of the learnt prior's shape.

The certifying rows pick one, so delta is divided among them.
"""

LEARNT_SPREAD = 0.3
HEAD_WIDTH = 4.0
"""The theorems' prior is this much wider for a head, whose parameters grow larger than angles."""


def certify_posterior(
    estimator: Any,
    sample: Sample,
    split: TableSplit,
    *,
    method: str,
    delta: float,
    rng: np.random.Generator,
) -> list[Certificate]:
    """One predictor's certificate for each of the split's readings. The first holds the model."""
    is_ours = isinstance(estimator, QuantumEstimator)
    if not is_ours or not is_simulated(find_engine(estimator.engine)):
        raise InputError(
            f"The method {method!r} needs a QuantumClassifier or QuantumRegressor on exact"
            " simulation, outside any pipeline. Noise and shots will do. Use the default, which"
            " takes every estimator and backend."
        )
    estimator = estimator.compact()  # the time to shape a posterior grows as the weights cubed
    bound = _optimised if method in ("pac-bayes", "single-draw") else _theorem
    (found, *others), losses = bound(estimator, sample, split, method=method, delta=delta, rng=rng)
    assert found.posterior is not None
    model = losses.estimator_at(found.posterior.mean)
    details = found.details | {"live_parameters": len(found.posterior.mean)}
    posterior = None
    if found.randomised:
        posterior = losses.law_with_dead(found.posterior)
        model = model.with_posterior(posterior)
    return [replace(found, model=model, posterior=posterior, details=details), *others]


def _optimised(
    estimator: Any,
    sample: Sample,
    split: TableSplit,
    *,
    method: str,
    delta: float,
    rng: np.random.Generator,
) -> tuple[list[Certificate], ParameterLosses]:
    """The prior is centred on a model of the rows set aside, and is narrow where they say so."""
    fitted = sample.train(estimator, split.training, rng)
    readings = [ParameterLosses(sample, fitted, rows) for rows in split.readings]
    losses = readings[0]
    centre = losses.model.parameters[losses.live]
    head = losses.model.parameters[losses.model.circuit.n_weights :]
    head_size = float(np.sqrt(np.mean(head**2)))
    round_prior = Gaussian.diagonal(centre, LEARNT_SPREAD * _scales(losses, max(head_size, 1.0)))
    fisher = losses.fisher(centre, fitted.circuit_inputs(sample.features_of(split.training)))
    prior, posterior = optimise_posterior(
        round_prior.fisher_shaped(centre, fisher, len(split.training)),
        widths=PRIOR_WIDTHS,
        surrogate=losses.surrogate,
        units=losses.units,
        delta=delta,
        rng=rng,
        steps=fitted.schedule(len(split.certifying)).steps,
    )
    terms: dict[str, Any] = {
        "delta": delta,
        "subject": _subject(losses, split, randomised=method == "pac-bayes"),
        "priors": len(PRIOR_WIDTHS),
    }
    if method == "pac-bayes":
        return [_pac_bayes(prior, posterior, one, seed=rng, **terms) for one in readings], losses
    bounds = [  # each reading must draw the same point
        single_draw(prior, posterior, one.unit_losses, seed=copy.deepcopy(rng), **terms)
        for one in readings
    ]
    return bounds, losses


def _theorem(
    estimator: Any,
    sample: Sample,
    split: TableSplit,
    *,
    method: str,
    delta: float,
    rng: np.random.Generator,
) -> tuple[list[Certificate], ParameterLosses]:
    """The prior is centred on the starting parameters, and the posterior on the trained ones."""
    untrained = sample.train(estimator, split.training, rng, steps=0, restarts=1)
    untrained.set_params(steps=estimator.steps, restarts=estimator.restarts)
    losses, *others = (ParameterLosses(sample, untrained, rows) for rows in split.readings)
    start = losses.model.parameters[losses.live]
    trained = untrained.trained_on(sample.features, sample.targets).model_.parameters[losses.live]
    fisher = losses.fisher(trained, losses.inputs)
    scale = _scales(losses, HEAD_WIDTH)
    terms: dict[str, Any] = {
        "delta": delta,
        "subject": _subject(losses, split, randomised=True),
        "form": "kl" if method == "fisher" else "mcallester",
        "seed": rng,
    }
    found = theorem_bound(
        start,
        trained,
        losses=losses.draw_losses,
        units=losses.units,
        fisher=None if method == "theorem-1" else fisher,
        scale=scale,
        draws=_draws(losses.units),
        **terms,
    )
    posterior = found.posterior
    assert posterior is not None
    prior = Gaussian.diagonal(start, found.details["tau"] * scale)
    more = [_pac_bayes(prior, posterior, one, priors=len(TAU_GRID), **terms) for one in others]
    estimate = derandomisation_term(posterior, fisher)
    measured = losses.log_loss_rise(posterior, rng)
    note = (
        f"Drawing the weights raises the log loss by {measured:.3g}; Lemma 1's estimate of that is"
        f" {estimate:.3g}."
    )
    details = found.details | {"lemma_1_estimate": estimate, "log_loss_rise": measured}
    return [replace(found, details=details, notes=(*found.notes, note)), *more], losses


def _pac_bayes(
    prior: Gaussian, posterior: Gaussian, losses: ParameterLosses, **terms: Any
) -> Certificate:
    draws = _draws(losses.units)
    return pac_bayes(prior, posterior, losses.draw_losses, units=losses.units, draws=draws, **terms)


def _subject(losses: ParameterLosses, split: TableSplit, randomised: bool) -> Subject:
    sample = losses.sample
    aside = sample.count(split.training)
    note = (
        f"{aside:,} {sample.unit}s set the preprocessing and the prior, so the bound does not count"
        " them."
    )
    subject = replace(sample.subject(losses.fitted, aside + losses.units), notes=(note,))
    if randomised:
        predictor = "a randomised predictor, which draws fresh weights for every row"
        return replace(subject, predictor=predictor)
    return subject


def _scales(losses: ParameterLosses, head_scale: float) -> FloatArray:
    is_weight = np.flatnonzero(losses.live) < losses.model.circuit.n_weights
    return np.where(is_weight, 1.0, head_scale)


def _draws(units: int) -> int:
    """Enough that the Monte Carlo step is a small part of the bound."""
    return min(max(units, 512), 4096)
