"""What is known of each training recording, and which of them serve which purpose."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from voxlr._core import Array, Stored, as_ids
from voxlr.pipeline._doubts import losses, warn_of
from voxlr.pipeline._scorers._by_gender import ALL
from voxlr.pipeline._training._options import Options
from voxlr.pipeline._voices import Voices

_COHORT_RECORDINGS_PER_SPEAKER = 5
_LEAST_PER_SPEAKER = 4
# A calibration needs so many speakers who have several sessions.
LEAST_SPEAKERS = 4


@dataclass(frozen=True, eq=False)
class Labels:
    """Numbers for each recording, and its gender. Unless `is_labelled`, a session is a speaker.

    `positions` are in what the user gave.
    """

    speakers: Array
    sessions: Array
    populations: Array
    genders: Array | None
    positions: Array
    is_labelled: bool

    @classmethod
    def of(
        cls,
        recordings: Any,
        count: int,
        speakers: Any = None,
        sessions: Any = None,
        genders: Any = None,
        populations: Any = None,
    ) -> Self:
        """By default each recording is a session, which its channels in a store share."""

        def ids(values: Any, name: str, default: Any) -> Array:
            return as_ids(default if values is None else values, name, count, "recordings")

        kept = recordings.kept if isinstance(recordings, Stored) else range(count)
        named = ids(sessions, "sessions", kept)
        people = codes(ids(speakers, "speakers", named))
        # Two speakers may use one name for their sessions.
        return cls(
            people,
            codes(codes(named) * count + people),
            codes(ids(populations, "populations", [""] * count)),
            None if genders is None else np.strings.lower(ids(genders, "genders", None)),
            np.arange(count),
            speakers is not None,
        )

    def __len__(self) -> int:
        return len(self.positions)

    def are(self, gender: str) -> Array:
        return np.full(len(self), gender == ALL or self.genders == gender)

    def take(self, rows: Array) -> Self:
        taken: Any = {key: x[rows] for key, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **taken)

    def with_speakers(self, rows: Array, groups: Array) -> Self:
        """With a guess at the speakers of some rows. Each other row is its own."""
        speakers = np.arange(len(self)) + len(rows)
        speakers[rows] = groups if groups.any() else np.arange(len(rows))
        return replace(
            self, speakers=speakers, sessions=codes(speakers * len(self) + self.sessions)
        )

    @property
    def recurs(self) -> Array:
        """Whether each speaker has several sessions."""
        return np.bincount(self.speakers[np.unique(self.sessions, return_index=True)[1]]) > 1

    @property
    def kinds(self) -> Array:
        """A number for each population and gender. Strangers in a trial share theirs."""
        genders = 0 if self.genders is None else codes(self.genders)
        return codes(self.populations * len(self.speakers) + genders)

    def usable(self, heard: Voices) -> tuple[Voices, Self]:
        """The rows to learn from, each as a recording, and their labels. It warns of the others."""
        heard = heard.as_speakers() if self.is_labelled else heard
        voices, lost = heard.usable(), losses(heard, "recording")
        if lost and len(voices) < 2:
            raise ValueError(f"several recordings with speech are needed, but {lost[0]}")
        warn_of(lost)
        return voices, self.take(voices.recordings)


class Cohorts(NamedTuple):
    """Rows of recordings. The `background` is of the speakers in neither cohort."""

    z: Array
    t: Array
    background: Array


def codes(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1]


def draw_cohorts(rows: Array, speakers: Array, scorer: str, options: Options, seed: int) -> Cohorts:
    """Deal out the speakers of these rows at random, alike for a scorer alone or in a fusion."""
    rng, rows_of = np.random.default_rng(seed), defaultdict(list)
    for row in rng.permutation(rows).tolist():
        rows_of[speakers[row]].append(row)
    pool = [rows_of[name] for name in rng.permutation(sorted(rows_of))]
    kind, size = options.normalizations[scorer], options.cohort_size
    # An SVM scores its own background at the margin, so the cohorts must stay out of that.
    limit = len(pool) // (4 if scorer == "svm" else 2)
    if kind == "as":
        # What is left must serve as an SVM's background, or calibrate without labels.
        leaves_some = scorer == "svm" or not options.has_labels
        z_cohort = t_cohort = _draw_cohort(pool, len(pool) // (1 + leaves_some), size)
    else:
        z_cohort = _draw_cohort(pool, limit, size) if kind not in ("t", None) else []
        t_cohort = _draw_cohort(pool, limit, size) if kind not in ("z", None) else []
    parts = z_cohort, t_cohort, [row for rows in pool for row in rows]
    return Cohorts(*(np.sort(np.array(rows, int)) for rows in parts))


def deal_folds(labels: Labels, n_folds: int, rng: np.random.Generator) -> Array:
    """The fold of each recording. Populations stay whole, if there are enough of them.

    Otherwise speakers go in pairs of one kind, to give strangers.
    """
    if len(sizes := np.bincount(populations := codes(labels.populations))) >= n_folds:
        return (np.lexsort((rng.random(len(sizes)), -sizes)).argsort() % n_folds)[populations]
    _, firsts, speakers = np.unique(labels.speakers, return_index=True, return_inverse=True)
    recurs, count = labels.recurs[labels.speakers[firsts]], len(firsts)
    order = np.lexsort((rng.random(count), labels.kinds[firsts], ~recurs))
    return (order.argsort() // 2 % np.clip(count // 2, 1, n_folds))[speakers]


def sample(speakers: Array, sessions: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` recordings that give many target trials, of as many speakers as can be."""
    rows_of = defaultdict(list)
    for row in rng.permutation(len(speakers)).tolist():
        rows_of[speakers[row]].append(row)
    each = max(size // len(rows_of), _LEAST_PER_SPEAKER)
    spread = [_spread(rows, sessions) for rows in rows_of.values()]
    # First a few of each speaker with several sessions, then of the others, and then the rest.
    spread.sort(key=lambda rows: len(set(sessions[rows])) == 1)
    order = [row for rows in spread for row in rows[:each]]
    order += [row for rows in spread for row in rows[each:]]
    return np.sort(order[:size])


def _draw_cohort(pool: list[list[int]], max_speakers: int, size: int) -> list[int]:
    """Take speakers out of the pool, and return some recordings of each."""
    cohort: list[int] = []
    for _ in range(max_speakers):
        if len(cohort) < size:
            cohort += pool.pop()[:_COHORT_RECORDINGS_PER_SPEAKER]
    if len(cohort) < 2:
        raise ValueError(
            "too few speakers are left for a cohort; add some, or pass normalization=None"
        )
    return cohort[:size]


def _spread(rows: list[int], sessions: Array) -> list[int]:
    """A speaker's recordings, with one from every session first."""
    return list(dict.fromkeys([*{sessions[row]: row for row in rows}.values(), *rows]))
