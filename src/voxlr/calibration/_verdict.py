"""Which ensemble to take, and every reason to doubt it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from voxlr._core import special
from voxlr.calibration._binormal import Memberships, binormal_posterior
from voxlr.calibration._ensemble import Ensemble
from voxlr.calibration._fitting import Fit, cross_entropy
from voxlr.calibration._histogram import UNLABELLED
from voxlr.calibration._ids import Ids


@dataclass(frozen=True)
class Thresholds:
    """The thresholds that are set from data, by tests/benchmarks/calibration_quality.py."""

    # The halves of one skewed class also fit as two classes, but close together and with no dip.
    # A common ensemble needs this much of ``separation + 10 * dip``.
    split: float = 6
    # Half the gap between the classes' mean LLRs. Closer classes leave the targets' shape unseen.
    separation: float = 3.5
    # The log Bayes factor for a second class. Real tails are no NIG's, so some comes by chance.
    # It is the mean over the cuts; where a dip backs it, one cut is enough.
    evidence: float = 5
    # That evidence is divided by this power of the upper group's relative width.
    width_power: float = 1.25
    # With no dip only the highest targets show, and it takes this many to place the rest.
    shoulder_targets: float = 100
    # Short of a plain dip the boundary rests on the models, whose slopes must agree this well.
    slope_ratio: float = 3
    # Across a deeper dip, two large groups are as far apart as conditions tend to be.
    deep_dip: float = 2


# An ensemble needs more than two thirds of its members.
_LEAST_SUPPORT = 0.7
# Ten scores place a class's mean to a third of its deviation. A bulk's shape takes hundreds.
LEAST_TARGETS, _LEAST_SCORES = 10, 200
# A rarer group can be the very top of the targets, with a gap below it by chance.
RAREST_SHARE = 0.002
# Where the density sags by a factor of e, the scores themselves show where the classes part.
_PLAIN_DIP = 1
# Lists are balanced at most, so two thirds of targets are likelier a list of distances.
_MAJORITY_SHARE = 0.65
# Two genders or three channels look like as many speakers. Fewer than a dozen or so speakers are no
# sample of others, and more than that many groups are no conditions.
_FEWEST_SPEAKERS, _ENOUGH_SPEAKERS = 3.5, 15
# A Cllr in bits that is most of the way to saying nothing, and a loss that a user would notice.
_MAX_LABELLED_CLLR, _MAX_REGRET = 0.7, 0.06
# Where the scores cannot tell whether a group is the targets or something else.
EVEN_ODDS = 0.5
# Of three groups, the upper ones hold the targets. If they also hold up to half of the
# non-targets, this confidence still costs less than saying nothing.
_CLEAR_GROUP = 0.8

_LABEL = "label some trials, and use fit_logistic or fit_semi_supervised"


@dataclass(frozen=True)
class Candidates:
    """Both ensembles of a list, the number of its unlabelled scores, and what else is known."""

    rare: Ensemble
    common: Ensemble
    n_scores: float
    n_labelled_targets: int = 0
    ids: Ids | None = None

    @cached_property
    def posterior(self) -> Memberships:
        return binormal_posterior(self.rare.histogram, self.n_scores)


class Objection(NamedTuple):
    """A reason for doubt, and the most confidence that it leaves."""

    message: str
    confidence: float = EVEN_ODDS


@dataclass(frozen=True)
class Verdict:
    """The ensemble to take, and the doubts about it.

    Only an upper group that `stands_clear` has `evidence`, its log Bayes factor. It
    `is_contradicted` if the labels alone speak against it.
    """

    ensemble: Ensemble
    doubts: list[Objection]
    stands_clear: bool
    evidence: float
    is_contradicted: bool


def judge(candidates: Candidates, limits: Thresholds = Thresholds()) -> Verdict:
    """Choose an ensemble, and gather the doubts about it."""
    ensemble, doubts = _choose(candidates, limits)
    stands_clear = ensemble.support >= _LEAST_SUPPORT and ensemble.separation >= limits.separation
    by_cut = ensemble.evidence(candidates.n_scores, limits.width_power) or [np.inf]
    evidence = (max(by_cut) if ensemble.has_dip else fmean(by_cut)) if stands_clear else -np.inf
    # The evidence for a rare group is weighed later, so a doubt of it sets no limit of its own.
    left = 1.0 if ensemble is candidates.rare else EVEN_ODDS
    doubts += [
        Objection(text, left) for text in _weaknesses(ensemble, evidence, candidates, limits)
    ]
    doubts += _doubts_about_shape(ensemble, candidates)
    if candidates.ids is not None and not doubts:
        n_speakers = candidates.ids.speakers_of_one_set(ensemble.share)
        if n_speakers < _ENOUGH_SPEAKERS:
            message = (
                f"these pairs look like those of only about {n_speakers:.0f} speakers, too few for "
                "a calibration that holds for others; add recordings of more speakers"
            )
            # A new speaker is the least typical of them all once in that many times plus one.
            doubts.append(Objection(message, n_speakers / (n_speakers + 1)))
    from_labels = [Objection(text, 0) for text in _doubts_from_labels(ensemble)]
    is_contradicted = bool(from_labels) and not doubts
    return Verdict(ensemble, doubts + from_labels, stands_clear, evidence, is_contradicted)


def doubts_about_plain(found: Fit, robust: Ensemble) -> Iterator[str]:
    """The further doubts about one of the paper's models, which the robust fit checks."""
    llrs, classes = found.llrs(robust.histogram.points), robust.classes
    regret = cross_entropy(classes, llrs) - cross_entropy(classes, robust.llrs)
    gap, robust_gap = (np.diff(classes @ x / classes.sum(axis=1))[0] for x in (llrs, robust.llrs))
    if regret > _MAX_REGRET or gap > 2 * robust_gap:
        yield (
            f"this fit, with {found.share:.1%} as targets, gives other LLRs than the robust fit, "
            f"with {robust.share:.1%}; it may be modelling the non-targets' shape, so use "
            "model='auto'"
        )
    lowest, highest = found.llrs(robust.histogram.points[[0, -1]] + [-1, 1])
    if lowest > 0 or highest < 0:
        yield "the map turns back, so scores just past these get the wrong sign; use model='auto'"
    if not found.converged:
        yield "the fit did not converge; use model='auto'"


def _choose(candidates: Candidates, limits: Thresholds) -> tuple[Ensemble, list[Objection]]:
    """The ensemble to take, and the doubt that the other one leaves."""
    rare, common, ids = candidates.rare, candidates.common, candidates.ids
    labelled = rare.histogram.weights[:UNLABELLED]
    if candidates.n_labelled_targets:
        # Labels settle it, if they fit one ensemble and contradict the other.
        costs = [cross_entropy(labelled, ensemble.llrs) for ensemble in (rare, common)]
        if min(costs) < _MAX_LABELLED_CLLR and max(costs) > min(costs) + 0.3:
            return (rare if costs[0] < costs[1] else common), []

    if common.support < _LEAST_SUPPORT or common.separation + 10 * common.dip < limits.split:
        return rare, []
    is_subgroup = rare.support >= _LEAST_SUPPORT and rare.share < common.share / 2
    if ids is not None and ids.most_speakers(_score_at(common, 0.5)) < _FEWEST_SPEAKERS:
        if is_subgroup:
            return rare, []
        message = (
            f"a test matches so many models that, with {common.share:.0%} as targets, there are "
            "only two or three speakers; if there are more, the high scores are a condition, such "
            "as same-gender trials, so fit each condition on its own"
        )
        return common, [Objection(message)]
    # The highest cut lies within the upper group, so its evidence is that of a third group.
    if is_subgroup and rare.evidence(candidates.n_scores, 1)[0] > limits.evidence:
        message = (
            f"the scores fall into more than two groups, so either {common.share:.0%} or "
            f"{rare.share:.1%} could be targets; if the list mixes conditions, fit each on its "
            "own" + ", or give its ids as trials" * (ids is None)
        )
        return rare if rare.has_dip else common, [Objection(message, _CLEAR_GROUP)]
    if common.dip > limits.deep_dip and not candidates.n_labelled_targets:
        if ids is not None and ids.closed_groups(_score_at(common, 0.99)) >= _ENOUGH_SPEAKERS:
            return common, []
        message = (
            "two large groups lie so far apart that they may be conditions and not classes; "
            + "give the list's ids as trials, or " * (ids is None)
            + _LABEL
        )
        return common, [Objection(message)]
    return common, []


def _weaknesses(
    ensemble: Ensemble, evidence: float, candidates: Candidates, limits: Thresholds
) -> Iterator[str]:
    """The first reason, if any, why the upper group shows too little to be taken for granted."""
    n_targets = candidates.n_labelled_targets + ensemble.share * candidates.n_scores
    is_in_view = ensemble.has_dip and ensemble.share > RAREST_SHARE
    if evidence == -np.inf:
        yield (
            "no group of high scores stands clear of the rest, so the list may hold no targets or "
            f"the system may be weak; if the scores are distances, negate them, or else {_LABEL}"
        )
    elif evidence <= limits.evidence:
        yield f"the highest scores could be the non-targets' own tail; add trials, or {_LABEL}"
    elif n_targets < (LEAST_TARGETS if is_in_view else limits.shoulder_targets):
        yield f"only about {n_targets:.0f} scores look like targets; add trials, or {_LABEL}"
    elif ensemble.dip < _PLAIN_DIP and ensemble.slope_ratio > limits.slope_ratio:
        ratio = ensemble.slope_ratio
        yield f"equally plausible models differ by a factor of {ratio:.1f} in slope; {_LABEL}"


def _doubts_about_shape(ensemble: Ensemble, candidates: Candidates) -> Iterator[Objection]:
    """The reasons why the upper group, however plain, may not be the targets."""
    if ensemble.is_one_value and ensemble.support >= _LEAST_SUPPORT:
        yield Objection(
            "the high scores are all alike, as decisions are; give the system's own scores"
        )
    elif ensemble is candidates.common and ensemble.is_piled_up:
        yield Objection(
            "the scores pile up at their upper limit, as probabilities do, and that pile may hold "
            f"both classes; give their logits, or {_LABEL}"
        )
    if ensemble.share > _MAJORITY_SHARE:
        yield Objection(
            f"{ensemble.share:.0%} of the scores are taken for targets, which is unusual; "
            "if the scores are distances, negate them",
            confidence=0,
        )
    if candidates.n_scores < _LEAST_SCORES:
        yield Objection(
            f"{candidates.n_scores:.0f} scores are too few to show two classes; give thousands, or "
            f"{_LABEL}",
            confidence=min(candidates.n_scores / _LEAST_SCORES, EVEN_ODDS),
        )


def _doubts_from_labels(ensemble: Ensemble) -> Iterator[str]:
    labelled = ensemble.histogram.weights[:UNLABELLED]
    if labelled.any() and (cost := cross_entropy(labelled, ensemble.llrs)) > _MAX_LABELLED_CLLR:
        yield (
            f"the LLRs have a Cllr of {cost:.2f} on the labelled scores; check that those come "
            "from the same system and conditions as the rest"
        )


def _score_at(ensemble: Ensemble, posterior: float) -> float:
    """The score whose probability of being a target is `posterior`."""
    point = (
        ensemble.zero + (special.logit(posterior) - special.logit(ensemble.share)) / ensemble.slope
    )
    return float(ensemble.histogram.centre + ensemble.histogram.unit * point)
