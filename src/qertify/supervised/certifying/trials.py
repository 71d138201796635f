"""Training on each split, and bounding the result on the rows that it held out."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config

from qertify.base.arrays import IntArray
from qertify.base.threads import map_threads
from qertify.certificates import hold_out
from qertify.certificates.thresholds import units_needed
from qertify.errors import InputError
from qertify.supervised.certifying import schemes
from qertify.supervised.certifying.calibration import (
    THRESHOLDS,
    named_position,
    rarer,
    with_threshold,
)
from qertify.supervised.certifying.folds import (
    Fold,
    HeldOut,
    fold_in_time,
    held_out,
    under_all_readings,
)
from qertify.supervised.certifying.goals import DOMINANT_SHARE, Goals, calls_for_balance, steered
from qertify.supervised.certifying.sample import Sample
from qertify.supervised.certifying.splitting import Splitter, TableSplit
from qertify.supervised.certifying.time_order import Clock
from qertify.supervised.seeds import Seed, generator

DEFAULT_METHOD = "best-split"
HOLD_OUT_METHODS = (DEFAULT_METHOD, "hold-out", "half-split")
THEOREM_SHARES = dict.fromkeys(("fisher", "theorem-1", "theorem-2"), 0.1)
"""Only for the preprocessing."""

METHODS = (*HOLD_OUT_METHODS, "single-draw", "pac-bayes", *THEOREM_SHARES)

_CHOSEN_BEFOREHAND = "The estimator, its settings and the seed were chosen without these rows."


class _Plan(NamedTuple):
    split: TableSplit
    rng: np.random.Generator
    share: float = 1.0


class Tried(NamedTuple):
    folds: list[Fold]
    goals: Goals
    """With the metric that the training rows settled."""
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Trials:
    """One call of ``certify``."""

    estimator: Any
    splitter: Splitter
    sample_for: Callable[[IntArray], Sample]
    """From the training rows, which may set a regression's cap."""
    goals: Goals
    may_balance: bool
    """Whether the training rows decide if the metric is the balanced error."""
    method: str
    delta: float
    train_share: float | None
    random_state: Seed

    def at_random(self) -> Tried:
        """The method's folds. Leaving one out is valid, as long as no other takes its share."""
        plans, errors = self._plans()
        settled, plans, notes = self._settled(plans)
        config = get_config()  # each thread has its own
        certified = settled._held_out if self.method in HOLD_OUT_METHODS else settled._of_posterior

        def attempt(plan: _Plan) -> Fold | ValueError:
            try:
                with config_context(**config):
                    return certified(plan)
            except ValueError as error:  # such as a class that is too rare for a search's folds
                return error

        in_threads = len(plans) > 1 and schemes.runs_in_threads(self.estimator)
        results = list((map_threads if in_threads else map)(attempt, plans))
        folds = [result for result in results if isinstance(result, Fold)]
        errors += [result for result in results if isinstance(result, ValueError)]
        if not folds:
            raise errors[0]
        notes += [
            f"{len(errors)} more splits failed, and are left out: {one}" for one in errors[:1]
        ]
        return Tried(folds, settled.goals, notes)

    def forwards(self, clock: Clock) -> Fold:
        """Train on the earlier rows, and estimate the error on the later."""
        split = replace(self.splitter, forward=clock).split(self.train_share, self.random_state)
        sample = self.sample_for(split.training)
        plan = _Plan(split, self._first_generator())
        settled, _, _ = self._settled([plan])
        model = sample.train(settled.estimator, split.training, plan.rng)
        (later,) = held_out(model, sample, split.readings)
        return fold_in_time(model, sample, later, split.training, time=clock.name, delta=self.delta)

    def _scheme(self) -> schemes.Scheme:
        is_single = self.train_share is not None or self.goals.sensitivity is not None
        if self.method != DEFAULT_METHOD or is_single:
            return schemes.ONE
        units = self.splitter.count
        scheme = schemes.scheme_for(self.estimator, units)
        if self.goals.coverage is None:
            return scheme
        risk = 1 - self.goals.coverage
        suffice = (units // n >= units_needed(risk, self.delta * share / n) for n, share in scheme)
        return scheme if any(suffice) else schemes.ONE

    def _plans(self) -> tuple[list[_Plan], list[ValueError]]:
        """The splits, and why any could not be made."""
        scheme = self._scheme()
        if not scheme:
            share = (
                THEOREM_SHARES.get(self.method) if self.train_share is None else self.train_share
            )
            split = self.splitter.split(share, self.random_state)
            return [_Plan(split, self._first_generator())], []
        # Few groups may hold very many rows.
        affordable = schemes.scheme_for(self.estimator, len(self.splitter.units))
        count = sum(folds for folds, _ in affordable) or 1
        cuts = itertools.islice(schemes.cuts(scheme, self.splitter.count, self.random_state), count)
        streams = [self._first_generator(), *generator(self.random_state).spawn(3 + count)[4:]]
        plans, errors = [], []
        for cut, rng in zip(cuts, streams, strict=True):
            try:
                split = self.splitter.split_at(cut.places, cut.train_share, self.random_state)
                plans.append(_Plan(split, rng, cut.share))
            except ValueError as error:
                errors.append(error)
        if not plans:
            raise errors[0]
        return plans, errors

    def _settled(self, plans: list[_Plan]) -> tuple["Trials", list[_Plan], list[str]]:
        """The trials with their metric settled, the splits that may run, and any note on that.

        Each split decides on the balanced error from its own training rows. All rows only choose
        which of the two kinds of split is kept, so that the folds are alike.
        """
        if not self.may_balance:
            return self, plans, []
        labels = self.splitter.targets
        votes = [calls_for_balance(self.estimator, labels[one.split.training]) for one in plans]
        of_table = calls_for_balance(self.estimator, labels)
        balances = of_table if of_table in votes else votes[0]
        kept = [plan for plan, vote in zip(plans, votes, strict=True) if vote == balances]
        notes = [] if set(votes) == {of_table} else [_close_call(balances, len(plans) - len(kept))]
        if not balances:
            return self, kept, notes
        goals = self.goals.led_by("balanced-error")
        weighing = steered(self.estimator, goals.metric)
        return replace(self, estimator=weighing, goals=goals), kept, notes

    def _first_generator(self) -> np.random.Generator:
        return generator(self.random_state).spawn(1)[0]

    def _held_out(self, plan: _Plan) -> Fold:
        split, rng, share = plan
        sample = self.sample_for(split.training)
        model = sample.train(self.estimator, split.training, rng)
        fold = bounded_fold(
            model,
            sample,
            held_out(model, sample, split.readings, scored=self.goals.needs_scores),
            self.goals,
            delta=self.delta,
            share=share,
            training=split.training,
            shuffled=self.method == "hold-out",
        )
        return self._named(fold)

    def _of_posterior(self, plan: _Plan) -> Fold:
        from qertify.supervised.certifying.posteriors import certify_posterior

        split, rng, _ = plan
        sample = self.sample_for(split.training)
        wants_more = self.goals.bounds or self.goals.sets_a_rule
        if wants_more or sample.weights is not None or sample.target_names:
            raise InputError(
                f"The method {self.method!r} bounds only the mean error of one target, with no"
                " sample_weight. For anything more, use the default method."
            )
        bounds = certify_posterior(
            self.estimator, sample, split, method=self.method, delta=self.delta, rng=rng
        )
        training = np.concatenate([split.training, split.certifying])
        if self.method in THEOREM_SHARES:  # these train on the copies too
            training = np.r_[training, np.setdiff1d(np.arange(len(sample.targets)), training)]
        found = under_all_readings(bounds)
        seeded = {"random_state": rng} if found.randomised else {}
        counted = held_out(found.model, sample, [split.certifying], **seeded)
        return self._named(Fold(found, training, counted, sample.scorer, is_fresh=False))

    def _named(self, fold: Fold) -> Fold:
        assumptions = (*fold.bound.assumptions, _CHOSEN_BEFOREHAND)
        return fold.with_bound(method=self.method, assumptions=assumptions)


def _close_call(balances: bool, left_out: int) -> str:
    outcome = "The classes are weighed alike" if balances else "The classes are not weighed"
    if left_out:
        outcome += (
            f"; splits whose training rows say otherwise ({left_out}) are left out, and their share"
            " of delta goes unspent"
        )
    return (
        f"Whether a class holds {DOMINANT_SHARE:.0%} of the rows is a close call, and no certifying"
        f" row may settle it. {outcome}. Name the metric to settle it yourself."
    )


def bounded_fold(
    model: Any,
    sample: Sample,
    readings: tuple[HeldOut, ...],
    goals: Goals,
    *,
    delta: float,
    training: IntArray,
    share: float = 1.0,
    shuffled: bool = False,
) -> Fold:
    """Move the model's threshold if that is asked for, and bound its mean error."""
    thresholds = 1
    if goals.sensitivity is not None:
        known = np.asarray(model.classes_).tolist()
        position = named_position(known, goals.positive)
        if position is None:
            labels = sample.targets[training] if len(training) else sample.targets
            position = rarer(np.array([np.sum(labels == label) for label in known]))
            if not len(training):  # the counted rows chose between the two
                share /= 2
        model, readings = with_threshold(
            model,
            readings,
            position=position,
            sensitivity=goals.sensitivity,
            delta=share * delta / 2,  # it is one of the two classes' bounds
        )
        thresholds = len(THRESHOLDS)
    subject, scorer = sample.subject(model, sample.count(training)), sample.scorer
    losses = (rows.losses(scorer) for rows in readings)
    share /= thresholds
    bounds = [hold_out(one, delta, subject, shuffled=shuffled, share=share) for one in losses]
    found = under_all_readings(bounds)
    return Fold(found, training, readings, scorer, share=share, thresholds=thresholds)
