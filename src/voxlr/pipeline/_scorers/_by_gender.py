"""A system's scorers, each by gender: from items to models, and to their scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from voxlr._audio import FRAMES, VECTORS
from voxlr._core import Array, Lazy, map_chunks, part, progress_bar
from voxlr._stats import correlations
from voxlr.gmm import GMM, log_likelihood
from voxlr.pipeline._scorers._frames import joined
from voxlr.pipeline._scorers._normalization import Enrolled, Normalized
from voxlr.pipeline._scorers._protocol import Pairs
from voxlr.pipeline._voices import QUIET, Items, Work, spread

ALL = "all"


@part("enrolment")
@dataclass(frozen=True, eq=False)
class Enrolment:
    """Each model's UBM, or "" if it has no speech; and by scorer and gender, the models.

    `descriptors` has a row for each model. Models that are vectors need none.
    """

    genders: Array
    enrolled: tuple[Mapping[str, Enrolled], ...]
    descriptors: Array | None = None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        enrolled = tuple(
            {
                gender: Enrolled.join([piece[gender] for piece in pieces if gender in piece])
                for gender in dict.fromkeys(gender for piece in pieces for gender in piece)
            }
            for pieces in zip(*(item.enrolled for item in parts), strict=True)
        )
        genders = np.concatenate([item.genders for item in parts])
        if not (known := [item.descriptors for item in parts if item.descriptors is not None]):
            return cls(genders, enrolled)
        is_known = np.concatenate([[x.descriptors is not None] * len(x.genders) for x in parts])
        return cls(genders, enrolled, spread(np.vstack(known), is_known, np.nan))

    def take(self, rows: Array) -> Self:
        def chosen(gender: str) -> Array:
            is_member = _is_member(self.genders, gender)
            return (is_member.cumsum() - 1)[rows[is_member[rows]]]

        enrolled = tuple(
            {gender: models.take(chosen(gender)) for gender, models in by_gender.items()}
            for by_gender in self.enrolled
        )
        descriptors = None if self.descriptors is None else self.descriptors[rows]
        return type(self)(self.genders[rows], enrolled, descriptors)


@part("by-gender")
@dataclass(frozen=True, eq=False)
class ByGender:
    """One scorer of a system: one for each gender, or one for "all"."""

    name: str
    branches: Mapping[str, Normalized]

    @property
    def any(self) -> Normalized:
        """They differ only in what they were trained on."""
        return next(iter(self.branches.values()))

    def enrol(
        self, items: Items, groups: list[Array], genders: Array, work: Work
    ) -> dict[str, Enrolled]:
        return {
            gender: self.branches[gender].enrol(
                items, [groups[row] for row in np.flatnonzero(mask)], work
            )
            for gender, mask in self._members(genders)
        }

    def score(
        self,
        enrolled: Mapping[str, Enrolled],
        genders: Array,
        items: Items,
        trials: Pairs,
        kinds: Sequence[str | None],
        work: Work,
    ) -> list[Array]:
        """The scores of each model by its own gender's scorer; NaN for a model with none."""
        shape = (len(genders), len(items)) if trials is None else (len(trials[0]),)
        members = list(self._members(genders))
        if members and members[0][1].all():
            gender = members[0][0]
            return self.branches[gender].score(enrolled[gender], items, trials, kinds, work)
        result = np.full((len(kinds), *shape), np.nan)
        for gender, is_member in members:
            score = partial(self.branches[gender].score, enrolled[gender], kinds=kinds, work=work)
            if trials is None:
                result[:, is_member] = score(items, None)
            elif (chosen := is_member[trials[0]]).any():
                rows = is_member.cumsum()[trials[0][chosen]] - 1
                used, columns = compact(trials[1][chosen], len(items))
                result[:, chosen] = score(items[used], (rows, columns))
        return list(result)

    @property
    def has_centre(self) -> bool:
        """Cohorts, and the models' scores against them, hold only under the centre they had."""
        return self.any.scorer.takes == VECTORS and self.any.normalizer.kind is None

    def recentred(self, shift: Array) -> Self:
        if not self.has_centre:
            return self
        return replace(self, branches={ALL: Normalized(self.any.scorer.recentred(shift))})

    def _members(self, genders: Array) -> Iterator[tuple[str, Array]]:
        masks = ((gender, _is_member(genders, gender)) for gender in self.branches)
        return ((gender, mask) for gender, mask in masks if mask.any())


def ubms_of(scorers: Sequence[ByGender]) -> dict[str, GMM]:
    """The UBMs of the scorers that work on frames, which share them."""
    branches = (item for scorer in scorers for item in scorer.branches.items())
    return {gender: ubm for gender, branch in branches for ubm in branch.scorer.ubms()}


def enrol(
    scorers: Sequence[ByGender],
    items: Mapping[str, Any],
    groups: list[Array],
    given: Array | None,
    work: Work,
) -> Enrolment:
    """One model for each group of items that is not empty, of its given or likelier gender."""
    ubms, genders = ubms_of(scorers), np.full(len(groups), "", object)
    rows = np.flatnonzero([len(group) for group in groups])
    groups = [groups[row] for row in rows]
    frames: Any = joined(items[FRAMES], groups) if FRAMES in items else None
    if len(ubms) < 2:
        genders[rows] = next(iter(ubms), ALL)
    elif given is not None:
        genders[rows] = given[rows]
    elif groups:
        genders[rows] = _likeliest(ubms, frames, work)
    enrolled = tuple(
        scorer.enrol(items[scorer.any.scorer.takes], groups, genders[rows], work) if groups else {}
        for scorer in scorers
    )
    descriptors = None
    if groups and VECTORS not in items:
        descriptors = spread(describe(scorers, {FRAMES: frames}), genders != "", np.nan)
    return Enrolment(genders.astype(str), enrolled, descriptors)


def score(
    scorers: Sequence[ByGender],
    models: Enrolment,
    items: Mapping[str, Any],
    trials: Pairs,
    work: Work,
    *,
    every_kind: bool = False,
) -> list[Array]:
    """Each scorer's normalised scores; or its scores under each kind that its cohorts allow."""
    layers = []
    for scorer, enrolled in zip(scorers, models.enrolled, strict=True):
        tests, normalizer = items[scorer.any.scorer.takes], scorer.any.normalizer
        kinds = normalizer.kinds if every_kind else [normalizer.kind]
        layers += scorer.score(enrolled, models.genders, tests, trials, kinds, work)
    return layers


def describe(scorers: Sequence[ByGender], items: Mapping[str, Any]) -> Array:
    """What shows each voice's channel and novelty: its unit vector, or its frames' correlations."""
    for scorer in (item.any.scorer for item in scorers if item.any.scorer.takes == VECTORS):
        return np.asarray(scorer.prepare(items[VECTORS], QUIET))
    return np.array(list(map(correlations, items[FRAMES])), np.float32)


def describe_models(scorers: Sequence[ByGender], models: Enrolment) -> Array | None:
    """`describe` of each model. NaN is unknown."""
    for scorer, enrolled in zip(scorers, models.enrolled, strict=True):
        if scorer.any.scorer.takes == VECTORS and ALL in enrolled:
            return spread(enrolled[ALL].models, models.genders != "", np.nan)
    return models.descriptors


def ranking(scorers: Sequence[ByGender], models: Enrolment) -> Callable[[Array], Array] | None:
    """`Scorer.ranking` of the models that have speech, where one scorer alone gives the score."""
    branch, enrolled = scorers[0].any, models.enrolled[0].get(ALL)
    if len(scorers) > 1 or branch.normalizer.kind or enrolled is None:
        return None
    return branch.scorer.ranking(enrolled.models)


def could_have_enrolled(scorers: Sequence[ByGender], models: Enrolment) -> bool:
    """For models that carry no digest: whether a model's cohort scores come out again."""
    for scorer, by_gender in zip(scorers, models.enrolled, strict=True):
        for gender, enrolled in by_gender.items():
            if (known := enrolled.vs_cohort) is None or len(known) == 0:
                continue
            again = scorer.branches[gender].vs_cohort(enrolled.models[:1], QUIET)
            if again is not None and np.abs(again - known[:1]).max() > 1e-3 * np.ptp(again):
                return False
    return True


def compact(indices: Array, count: int) -> tuple[Array, Array]:
    """Which of `count` items the indices name, and each index's place among those."""
    is_used = np.zeros(count, bool)
    is_used[indices] = True
    if is_used.all():
        return np.arange(count), indices
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[indices]


def _is_member(genders: Array, gender: str) -> Array:
    return genders != "" if gender == ALL else genders == gender


def _likeliest(ubms: dict[str, GMM], frames: Lazy[Array], work: Work) -> Array:
    with progress_bar(work["progress"], "genders", len(frames)) as bar:
        chunks = map_chunks(partial(_likeliest_of_each, ubms), frames, work["n_jobs"], bar)
        return np.concatenate(list(chunks))


def _likeliest_of_each(ubms: dict[str, GMM], recordings: Lazy[Array]) -> list[str]:
    totals = ([log_likelihood(ubm, frames).sum() for ubm in ubms.values()] for frames in recordings)
    return [list(ubms)[np.argmax(total)] for total in totals]
