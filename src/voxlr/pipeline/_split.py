"""Which speakers serve which purpose in training."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from voxlr._validation import Array
from voxlr.pipeline._settings import Settings

_COHORT_RECORDINGS_PER_SPEAKER = 5
_HELD_OUT_RECORDINGS_PER_SPEAKER = 10
_MAX_HELD_OUT_SPEAKERS = 50


@dataclass(frozen=True)
class Roles:
    """Indices of recordings. The cohorts and the SVMs' background are parts of `training`."""

    held_out: Array
    training: Array
    z_cohort: Array
    t_cohort: Array
    background: Array


def assign_roles(
    is_member: Array,
    speakers: Array,
    sessions: Array,
    settings: Settings,
    cohort_size: int,
    held_out_share: float,
    rng: np.random.Generator,
) -> Roles:
    """Deal out one gender's speakers at random."""
    rows_of = defaultdict(list)
    for row in rng.permutation(np.flatnonzero(is_member)).tolist():
        rows_of[speakers[row]].append(row)
    pool = [rows_of[name] for name in rng.permutation(sorted(rows_of))]

    held_out = []
    if held_out_share:
        repeated = [rows for rows in pool if len(set(sessions[rows])) > 1]
        if len(repeated) < 3:
            raise ValueError(
                f"calibration needs 3 or more speakers with several sessions for each UBM, not "
                f"{len(repeated)}; add some, or pass calibration=None"
            )
        count = np.clip(round(held_out_share * len(repeated)), 2, _MAX_HELD_OUT_SPEAKERS)
        held_out = repeated[: min(count, len(repeated) - 1)]
        pool = [rows for rows in pool if rows not in held_out]
    training = np.sort(np.concatenate(pool))

    # An SVM scores its own background at the margin, so the cohorts must stay out of that.
    limit = len(pool) // (4 if settings.scoring == "svm" else 2)
    z_cohort = _draw_cohort(pool, limit, cohort_size) if settings.needs_z_cohort else []
    t_cohort = _draw_cohort(pool, limit, cohort_size) if settings.needs_t_cohort else []
    kept = [row for rows in held_out for row in _spread(rows, sessions)]
    background = [row for rows in pool for row in rows]
    kept, z_cohort, t_cohort, background = map(sorted, (kept, z_cohort, t_cohort, background))
    return Roles(
        np.array(kept), training, np.array(z_cohort), np.array(t_cohort), np.array(background)
    )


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
    """A few of a speaker's recordings, with one from every session first."""
    firsts = list({sessions[row]: row for row in rows}.values())
    return list(dict.fromkeys(firsts + rows))[:_HELD_OUT_RECORDINGS_PER_SPEAKER]
