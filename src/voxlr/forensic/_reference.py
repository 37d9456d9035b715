"""The recordings of the relevant population: their trials, and fits that leave speakers out."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from voxlr._core import PLACE, Array, part, progress_bar
from voxlr.calibration import fit_logistic
from voxlr.forensic._centring import Centring
from voxlr.forensic._copies import Traces
from voxlr.forensic._likeness import Likeness
from voxlr.forensic._lines import calibration_lines
from voxlr.forensic._remedies import Remedies
from voxlr.pipeline import Examined

# A fold leaves two speakers out, and each of its trials two more.
_LEAST_SPEAKERS, _LEAST_LEFT = 8, 4
# Each pair of groups of speakers is a fit. Many trials get fewer.
_MOST_GROUPS, _MANY_TRIALS = 20, 100_000
# A copy of a recording is sought among this many that score highest against it.
_CANDIDATES = 20


@part("forensic-reference")
@dataclass(frozen=True, eq=False)
class Reference:
    """Each row's recording, speaker, condition and group; all rows' scores; each trial's rows.

    `likenesses` are of the known recordings and of the questioned, and `lines` are the
    `calibration_lines` of all trials.
    """

    found: Examined
    traces: Traces = field(metadata=PLACE)
    recordings: Array
    speakers: Array
    is_questioned: Array
    groups: Array
    scores: Array
    trials: tuple[Array, Array]
    # The questioned rows that come from the same recording as a known one.
    n_copies: int
    likenesses: tuple[Likeness, ...]
    remedies: Remedies | None = None
    lines: Any = None

    @classmethod
    def of(
        cls,
        found: Examined,
        speakers: Array,
        is_questioned: Array,
        sessions: Array,
        genders: Array,
        work: Any,
    ) -> Self:
        """From each row's labels."""
        heard, is_same = Traces.of(found), speakers[:, None] == speakers
        is_pair = ~is_questioned[:, None] & is_questioned & (genders[:, None] == genders)
        is_copy = is_pair & is_same
        for one, other in np.argwhere(is_copy).tolist():
            is_copy[one, other] = heard.is_same(one, heard, other)
        is_shared = is_copy | (is_same & (sessions[:, None] == sessions))
        occasions = connected_components(is_shared, directed=False)[1]
        is_pair &= occasions[:, None] != occasions

        recurring = np.unique(speakers[(is_pair & is_same).any(axis=1)])
        if len(recurring) < _LEAST_SPEAKERS:
            raise ValueError(
                f"a validation needs {_LEAST_SPEAKERS} or more speakers, and better 20, who each "
                "have a known recording and a questioned one from another session, but there are "
                f"{len(recurring)}; add speakers or sessions. A degraded copy is of its original's "
                "session, and a recording with no speech or several voices does not count"
            )
        names, firsts, owners = np.unique(speakers, return_index=True, return_inverse=True)
        n_groups = min(len(names), _MOST_GROUPS // (1 + (is_pair.sum() > _MANY_TRIALS)))
        # Those with same-speaker trials are dealt first, so that every fit keeps some.
        places = np.lexsort((genders[firsts], ~np.isin(names, recurring))).argsort()
        groups, (known, questioned) = (places % n_groups)[owners], np.nonzero(is_pair)
        reference = cls(
            found.bare(),
            heard.coarse(),
            found.rows.recordings,
            speakers,
            is_questioned,
            groups,
            found.scores(found, work),
            (known.astype(np.int32), questioned.astype(np.int32)),
            int(is_copy.any(axis=0).sum()),
            tuple(Likeness.of(found, x, speakers, groups) for x in (~is_questioned, is_questioned)),
        )
        return replace(reference, lines=reference.lines_without(()))

    @cached_property
    def labels(self) -> Array:
        return self.speakers[self.trials[0]] == self.speakers[self.trials[1]]

    @cached_property
    def weights(self) -> Array:
        """Each speaker counts once in the mean of a condition."""
        cells = 2 * np.unique(self.speakers, return_inverse=True)[1] + self.is_questioned
        return 1 / np.bincount(cells)[cells]

    @cached_property
    def centring(self) -> Centring:
        return Centring.of(self.scores, self.groups, self.is_questioned, self.weights)

    def lines_without(self, without: Collection[int]) -> Array:
        """The `calibration_lines` of the speakers who are in none of these groups."""
        is_kept, scores = self.calibration_trials(without)
        owners = np.unique(self.speakers, return_inverse=True)[1][np.array(self.trials)]
        return calibration_lines(scores, self.labels[is_kept], owners[:, is_kept])

    def shared_groups(self, found: Examined, traces: Traces, rows: list[int]) -> set[int]:
        """The groups of the speakers who have one of these rows' recordings."""
        closest = np.argsort(-found.scores(self.found)[rows], axis=1)[:, :_CANDIDATES]
        has_place = np.isin(self.traces.places, traces.places[rows]) & (self.traces.places != "")
        return set(self.groups[has_place].tolist()) | {
            int(self.groups[at])
            for row, candidates in zip(rows, closest, strict=True)
            for at in candidates
            if self.traces.is_same(at, traces, row)
        }

    def case_scores(self, sides: Sequence[tuple[Examined, list[int]]], without: set[int]) -> Array:
        """The centred score of each pair of a case's known rows and its questioned ones.

        They join the matrix as one more group, which has no weight in any mean.
        """
        parts, blocks = [(self.found, range(len(self.groups))), *sides], {(0, 0): self.scores}
        for one, other in (1, 0), (2, 0), (1, 1), (2, 1), (2, 2):
            (left, rows), (right, columns) = parts[one], parts[other]
            blocks[one, other] = left.scores(right)[np.ix_(rows, columns)]
            blocks[other, one] = blocks[one, other].T
        scores = np.block([[blocks[one, other] for other in range(3)] for one in range(3)])

        count, n_known, n_questioned = (len(rows) for _, rows in parts)
        extra = 0, n_known + n_questioned
        groups = np.pad(self.groups, extra, constant_values=self.groups.max() + 1)
        is_questioned, weights = np.pad(self.is_questioned, extra), np.pad(self.weights, extra)
        known, questioned = np.indices((n_known, n_questioned)).reshape(2, -1) + count
        centring = Centring.of(scores, groups, is_questioned, weights)
        return centring(known, questioned + n_known, without)

    def calibration_trials(self, without: Collection[int]) -> tuple[Array, Array]:
        """Which trials have no speaker of these groups, and their scores centred without them."""
        is_out, (known, questioned) = np.isin(self.groups, list(without)), self.trials
        is_kept = ~is_out[known] & ~is_out[questioned]
        labels = self.labels[is_kept]
        if labels.all() or len(np.unique(self.groups[known[is_kept][labels]])) < _LEAST_LEFT:
            raise ValueError(
                "once a comparison's speakers are left out, the others give too few trials of the "
                "same and different speakers; add speakers, several of each gender"
            )
        return is_kept, self.centring(known[is_kept], questioned[is_kept], without)

    def cross_validated(self, progress: bool) -> Array:
        """Each trial's LLR, from a centring and a calibration that saw neither speaker's group."""
        pairs = np.sort([self.groups[rows] for rows in self.trials], axis=0)
        folds, fold_of = np.unique(pairs, axis=1, return_inverse=True)
        scores, llrs = self.centring(*self.trials), np.empty(len(self.labels))
        # The validation's own doubts say what these fits would warn of.
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            progress_bar(progress, "fits", folds.shape[1], unit="fit") as bar,
        ):
            for fold, without in enumerate(folds.T.tolist()):
                is_kept, others = self.calibration_trials(without)
                is_own = fold_of.ravel() == fold
                llrs[is_own] = fit_logistic(others, self.labels[is_kept])(scores[is_own])
                bar.update()
        return llrs
