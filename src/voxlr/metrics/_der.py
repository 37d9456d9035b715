"""The diarisation error rate."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from voxlr._core import Array, as_ids, as_numbers, check_finite

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = "start", "stop", "speaker"


def der(reference: DataFrame, hypothesis: DataFrame, *, collar: float = 0.0) -> float:
    """The diarisation error rate: missed, false and confused speech, over the reference's speech.

    Time counts once for each speaker who speaks, so overlap is scored. In each recording and
    channel, the hypothesis's speakers are matched one to one with the reference's so that the
    error is least. The times are then summed over the recordings.

    Parameters
    ----------
    reference, hypothesis : DataFrame
        Turns, with ``start`` and ``stop`` in seconds and ``speaker``; and ``recording`` and
        ``channel`` where there are several. A speaker's own turns may overlap, and count once.
        Where either table gives a recording no channel, or has one channel throughout, that
        recording's channels are scored together.
    collar : float
        The seconds on each side of every start and stop of the reference that are not scored, as
        in NIST's md-eval. pyannote.metrics takes twice this.

    Returns
    -------
    float
        A fraction, which false speech can take above 1.

    See Also
    --------
    eer : The error rate of verification.

    Notes
    -----
    As in pyannote.metrics, all the time of either table is scored, and the speakers are matched
    after the collars are removed. md-eval matches them before.

    Examples
    --------
    >>> import pandas as pd
    >>> truth = pd.DataFrame({"start": [0, 6], "stop": [6, 10], "speaker": ["ann", "bob"]})
    >>> found = pd.DataFrame({"start": [0, 5], "stop": [5, 10], "speaker": [0, 1]})
    >>> der(truth, found)
    0.1
    """
    if not isinstance(collar, Real) or not 0 <= collar < np.inf:
        raise ValueError(f"collar must be a finite number of seconds, at least 0, not {collar!r}")
    tables = _as_turns(reference, "reference"), _as_turns(hypothesis, "hypothesis")
    if all((table["channel"] != "").any() for table in tables):
        _check_shared("channel", *tables)
    errors, speech = 0.0, 0.0
    for pair in _paired("recording", *tables) if _has_several(*tables) else [tables]:
        has_sides = all((table["channel"] != "").all() for table in pair)
        for truth, found in _paired("channel", *pair) if has_sides else [pair]:
            times = _error_and_speech(truth, found, collar)
            errors, speech = errors + times[0], speech + times[1]
    if speech == 0:
        raise ValueError("reference holds no speech outside its collars, so it gives no rate")
    return errors / speech


def _as_turns(turns: Any, name: str) -> DataFrame:
    """The turns that last, with ids as text."""
    import pandas as pd

    if missing := [column for column in _COLUMNS if column not in getattr(turns, "keys", tuple)()]:
        raise ValueError(f"{name} lacks the column(s) {missing}; give a DataFrame of turns")
    starts, stops = times = as_numbers([turns["start"], turns["stop"]], name).astype(float)
    check_finite(times.T, name)
    if len(backwards := np.flatnonzero(stops < starts)):
        raise ValueError(
            f"turn {backwards[0]} of {name} stops before it starts; give its end, not its duration"
        )
    table = pd.DataFrame({"start": starts, "stop": stops, "recording": "", "channel": ""})
    # A table of one recording may leave its name empty.
    is_named = "recording" in turns and np.any(pd.notna(turns["recording"]))
    for key in ["speaker", "recording"] if is_named else ["speaker"]:
        table[key] = as_ids(turns[key], f"{name}'s {key}", len(table), "turns")
    channels = pd.Series(turns.get("channel", np.nan), getattr(turns, "index", table.index))
    if channels.nunique(dropna=False) > 1:
        # Beside a missing value, pandas makes floats of whole numbers.
        table["channel"] = channels.convert_dtypes().astype("string").fillna("").to_numpy()
    return table[stops > starts]


def _has_several(reference: DataFrame, hypothesis: DataFrame) -> bool:
    """Whether the turns must be paired by their recording."""
    if reference["recording"].nunique() <= 1 and hypothesis["recording"].nunique() <= 1:
        return False
    _check_shared("recording", reference, hypothesis)
    return True


def _check_shared(key: str, reference: DataFrame, hypothesis: DataFrame) -> None:
    true, found = (set(table[key]) - {""} for table in (reference, hypothesis))
    if not (true & found or reference.empty or hypothesis.empty):
        raise ValueError(
            f"reference and hypothesis share no {key}: they have {sorted(true)[:3]} and "
            f"{sorted(found)[:3]}; give both a column {key!r} with the same names"
        )


def _paired(key: str, reference: DataFrame, hypothesis: DataFrame) -> list[tuple[DataFrame, ...]]:
    """Both tables' turns for each value of a column."""
    groups = [dict(iter(table.groupby(key))) for table in (reference, hypothesis)]
    return [tuple(own.get(x, reference[:0]) for own in groups) for x in groups[0] | groups[1]]


def _error_and_speech(truth: DataFrame, found: DataFrame, collar: float) -> tuple[float, float]:
    """The seconds of error, and of the reference's speech, in one recording."""
    from scipy.optimize import linear_sum_assignment

    changes, guessed = (table[["start", "stop"]].to_numpy().ravel() for table in (truth, found))
    edges = np.unique(np.r_[changes - collar, changes, changes + collar, guessed])
    seconds = np.diff(edges) * ~_covered(changes - collar, changes + collar, edges)
    true, said = _speaking(truth, edges), _speaking(found, edges)
    shared = (true * seconds) @ said.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    n_true, n_said = true.sum(axis=0), said.sum(axis=0)
    return max(float(np.maximum(n_true, n_said) @ seconds - right), 0), float(n_true @ seconds)


def _speaking(turns: DataFrame, edges: Array) -> Array:
    """Whether each speaker speaks between each two edges, (speakers, edges - 1)."""
    voices = turns.groupby(["channel", "speaker"])
    rows = [_covered(own["start"], own["stop"], edges) for _, own in voices]
    return np.array(rows, bool).reshape(len(rows), max(len(edges) - 1, 0))


def _covered(starts: Array, stops: Array, edges: Array) -> Array:
    begun, ended = (np.sort(times).searchsorted(edges[:-1], "right") for times in (starts, stops))
    return begun > ended
