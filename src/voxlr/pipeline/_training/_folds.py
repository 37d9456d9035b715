"""Cross-validation: the trials of each fold, as a back end fitted on the others sees them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from voxlr._core import Array
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._evidence import Sides
from voxlr.pipeline._scorers._by_gender import ubms_of
from voxlr.pipeline._training._copies import CUT, WHOLE
from voxlr.pipeline._training._labels import LEAST_SPEAKERS, Labels, codes
from voxlr.pipeline._voices import Voices, Work

# The weight of trials that are whole, otherwise clean, within a scene, clean against a scene, and
# across scenes.
_SHARES = 0.15, 0.05, 0.6, 0.15, 0.05
# The weight of enrolments of one recording, and of several.
_SIZE_SHARES = 0.75, 0.25
# Of each fold, kind and class, so many trials are drawn. Those of vectors cost far less.
_MOST_TRIALS, _MOST_OF_VECTORS, _MOST_IN_GROUP = 2000, 10000, 10


class HeldOut(NamedTuple):
    """Trials, with each scorer's score. `pairs` are rows of `sides`; `recordings` are of labels.

    A trial `is_whole` if it has two single recordings as they are.
    """

    scores: Array
    labels: Array
    weights: Array
    pairs: Array
    recordings: Array
    is_whole: Array

    def where(self, mask: Any) -> Self:
        return type(self)(*(values[mask] for values in self))


def held_out(
    pool: Voices,
    labels: Labels,
    folds: Array,
    fitted_on: Callable[[Array], BackEnd],
    rng: np.random.Generator,
    work: Work,
) -> tuple[HeldOut, Sides] | None:
    """Trials among the rows of a pool, and their sides; or None, if a class has no trial."""
    parts, sides = [], list[Sides]()
    for fold in np.unique(folds[pool.recordings]):
        back_end = fitted_on((folds != fold) | (np.ptp(folds) == 0))
        for population in np.unique(labels.populations[folds == fold]):
            is_inside = (folds == fold) & (labels.populations == population)
            inside = pool[is_inside[pool.recordings]]
            for trials, own in _trials_in(back_end, inside, labels, rng, work):
                n_before = sum(len(side.trust) for side in sides)
                parts.append(trials._replace(pairs=trials.pairs + n_before))
                sides.append(own)
    if not parts:
        return None
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True))), Sides.join(sides)


def _trials_in(
    back_end: BackEnd, voices: Voices, known: Labels, rng: np.random.Generator, work: Work
) -> Iterator[tuple[HeldOut, Sides]]:
    """Within a gender and across sessions, unless the population has too few speakers for that."""
    if len(voices) == 0:
        return
    labels, count = known.take(voices.recordings), len(voices)
    is_own = known.populations == labels.populations[0]
    has_sessions = is_own.all() or known.take(is_own).recurs.sum() >= LEAST_SPEAKERS
    units = labels.sessions if has_sessions else voices.recordings
    groups = [*np.arange(count)[:, None], *_groups(voices.scenes, labels.speakers, units, rng)]
    firsts = np.array([group[0] for group in groups])
    given = None if labels.genders is None else labels.genders[firsts]
    models = back_end.enrol(voices, groups, given, work)
    genders = codes(models.genders if given is None else given)
    is_trial = genders[:, None] == genders[:count]
    is_trial &= np.array([~np.isin(units, units[group]) for group in groups])
    is_target = labels.speakers[firsts, None] == labels.speakers

    scenes = voices.scenes.clip(CUT)
    is_same = scenes[firsts, None] == scenes
    has_clean = (scenes[firsts, None] == CUT) | (scenes == CUT)
    is_whole = (voices.scenes[firsts, None] == WHOLE) & (voices.scenes == WHOLE)
    kinds = [is_whole, is_same & has_clean & ~is_whole, is_same & ~has_clean]
    kinds += [~is_same & has_clean, ~is_same & ~has_clean]
    most, picked, weights = _MOST_TRIALS if ubms_of(back_end.scorers) else _MOST_OF_VECTORS, [], []
    is_group = np.arange(len(groups))[:, None] >= count
    kinds = [kind & is_sized for is_sized in (~is_group, is_group) for kind in kinds]
    for is_kind, share in zip(kinds, np.outer(_SIZE_SHARES, _SHARES).ravel(), strict=True):
        classes = [np.flatnonzero(is_trial & is_kind & (is_target == x)) for x in (False, True)]
        # Both classes must meet each kind alike, or the kind itself would pass for evidence.
        for cells in classes if all(map(len, classes)) else ():
            picked.append(rng.choice(cells, min(len(cells), most, 10 * count), replace=False))
            weights.append(np.full(len(picked[-1]), share * count / len(picked[-1])))
    if not picked:
        return
    rows, columns = np.divmod(np.concatenate(picked), count)
    members = np.concatenate(groups)
    enrolled = replace(
        voices[members], recordings=np.arange(len(groups)).repeat(list(map(len, groups)))
    )
    yield (
        HeldOut(
            np.transpose(back_end.layers(models, voices, (rows, columns), work)).astype(float),
            is_target[rows, columns],
            np.concatenate(weights),
            np.c_[rows, columns],
            voices.recordings[np.c_[firsts[rows], columns]],
            is_whole[rows, columns] & (rows < count),
        ),
        back_end.model_sides(models, enrolled.totals(len(groups))),
    )


def _groups(
    scenes: Array, speakers: Array, sessions: Array, rng: np.random.Generator
) -> list[Array]:
    """Enrolments of several recordings in one scene. Each leaves a session out, to be tested on."""
    kinds, groups = codes(speakers * (np.ptp(scenes) + 1) + scenes), []
    for rows in np.split(kinds.argsort(kind="stable"), np.bincount(kinds).cumsum()[:-1]):
        if len(rest := rows[sessions[rows] != rng.choice(sessions[rows])]) > 1:
            groups.append(rng.permutation(rest)[: rng.integers(2, _MOST_IN_GROUP + 1)])
    return groups
