"""The diarisation error rate."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from voxlr._core import Array, as_ids, as_numbers, check_finite, warn

if TYPE_CHECKING:
    from pandas import DataFrame

    Pair = tuple[DataFrame, DataFrame]

_PARTS = ["missed", "false", "confused", "total"]


def der(
    reference: DataFrame,
    hypothesis: DataFrame,
    *,
    collar: float = 0.0,
    uem: DataFrame | None = None,
    skip_overlap: bool = False,
) -> float:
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
    uem : DataFrame, optional
        The spans that are scored, as from `voxlr.io.read_uem`: ``start`` and ``stop``, and perhaps
        ``recording`` and ``channel``. A recording that it lacks is left out, with a warning. By
        default all the time of either table is scored.
    skip_overlap : bool
        Leave out the time in which several of the reference's speakers speak.

    Returns
    -------
    float
        A fraction, which false speech can take above 1.

    See Also
    --------
    der_parts : The seconds of each kind of error, for each recording.

    Notes
    -----
    As in pyannote.metrics, the speakers are matched on the time that is scored. md-eval matches
    them before it removes the collars.

    Examples
    --------
    >>> import pandas as pd
    >>> truth = pd.DataFrame({"start": [0, 6], "stop": [6, 10], "speaker": ["ann", "bob"]})
    >>> found = pd.DataFrame({"start": [0, 5], "stop": [5, 10], "speaker": [0, 1]})
    >>> der(truth, found)
    0.1
    """
    parts = der_parts(reference, hypothesis, collar=collar, uem=uem, skip_overlap=skip_overlap)
    *errors, total = parts.sum()
    if total == 0:
        raise ValueError(
            "reference holds no speech outside its collars and inside what is scored, so it gives "
            "no rate"
        )
    return sum(errors) / total


def der_parts(
    reference: DataFrame,
    hypothesis: DataFrame,
    *,
    collar: float = 0.0,
    uem: DataFrame | None = None,
    skip_overlap: bool = False,
) -> DataFrame:
    """The seconds of missed, false and confused speech in each recording.

    Parameters
    ----------
    reference, hypothesis : DataFrame
        Turns, as for `der`.
    collar, uem, skip_overlap : optional
        What is scored, as for `der`.

    Returns
    -------
    DataFrame
        A row for each recording, indexed by its name: ``missed``, ``false``, ``confused``, and the
        ``total`` of the reference's speech.

    See Also
    --------
    der : The three errors over the total.

    Examples
    --------
    >>> truth = {"start": [0, 6], "stop": [6, 10], "speaker": ["ann", "bob"]}
    >>> der_parts(truth, {"start": [0, 5], "stop": [5, 12], "speaker": [0, 1]}).sum().to_dict()
    {'missed': 0.0, 'false': 2.0, 'confused': 1.0, 'total': 10.0}
    """
    import pandas as pd

    if not isinstance(collar, Real) or not 0 <= collar < np.inf:
        raise ValueError(f"collar must be a finite number of seconds, at least 0, not {collar!r}")
    tables = [_as_turns(reference, "reference"), _as_turns(hypothesis, "hypothesis")]
    if all((table["channel"] != "").any() for table in tables):
        _check_shared("channel", *tables)
    recordings = _by_recording(*tables)
    scored = dict.fromkeys(recordings) if uem is None else _scored(uem, list(recordings))
    rows = [
        _parts(*recordings[name], spans, collar, skip_overlap) for name, spans in scored.items()
    ]
    return pd.DataFrame(rows, pd.Index(list(scored), name="recording"), _PARTS, float)


def _as_spans(spans: Any, name: str, ids: tuple[str, ...] = ()) -> DataFrame:
    """With ids as text. A recording or a channel that is not given is empty."""
    import pandas as pd

    if missing := [x for x in ("start", "stop", *ids) if x not in getattr(spans, "keys", tuple)()]:
        raise ValueError(f"{name} lacks the column(s) {missing}; give a DataFrame that has them")
    starts, stops = times = as_numbers([spans["start"], spans["stop"]], name).astype(float)
    check_finite(times.T, name)
    if len(backwards := np.flatnonzero(stops < starts)):
        raise ValueError(
            f"turn {backwards[0]} of {name} stops before it starts; give its end, not its duration"
        )
    table = pd.DataFrame({"start": starts, "stop": stops, "recording": "", "channel": ""})
    # A table of one recording may leave its name empty.
    is_named = "recording" in spans and np.any(pd.notna(spans["recording"]))
    for key in (*ids, "recording") if is_named else ids:
        table[key] = as_ids(spans[key], f"{name}'s {key}", len(table), "turns")
    if "channel" in spans:
        # Beside a missing value, pandas makes floats of whole numbers.
        channels = pd.Series(spans["channel"]).convert_dtypes()
        table["channel"] = channels.astype("string").fillna("").to_numpy()
    return table


def _as_turns(turns: Any, name: str) -> DataFrame:
    """The turns that last. One channel throughout is a tool's default, and names no side."""
    table = _as_spans(turns, name, ("speaker",))
    table = table[table["stop"] > table["start"]]
    return table if table["channel"].nunique() > 1 else table.assign(channel="")


def _by_recording(reference: DataFrame, hypothesis: DataFrame) -> dict[str, Pair]:
    true, found = (set(table["recording"]) - {""} for table in (reference, hypothesis))
    if max(len(true), len(found)) > 1:
        _check_shared("recording", reference, hypothesis)
        return _paired("recording", reference, hypothesis)
    if true and found and true != found:
        warn(
            f"reference is of the recording {min(true)!r} and hypothesis of {min(found)!r}, and "
            "they were scored as one; check that they are, and name them alike"
        )
    return {min(true or found or {""}): (reference, hypothesis)}


def _scored(uem: Any, recordings: list[str]) -> dict[str, DataFrame]:
    """The spans of each recording that has some."""
    table = _as_spans(uem, "uem")
    spans = dict(iter(table.groupby("recording")))
    if len(spans) == 1 and ("" in spans or recordings == [""]):
        return dict.fromkeys(recordings, table)
    if spans.keys().isdisjoint(recordings):
        raise ValueError(
            f"uem and the turns share no recording: they have {list(spans)[:3]} and "
            f"{recordings[:3]}; give both a column 'recording' with the same names"
        )
    if lacking := [name for name in recordings if name not in spans]:
        warn(
            f"left out {len(lacking)} recording(s) that uem lacks, such as {lacking[0]!r}; "
            "add their spans to score them"
        )
    return {name: spans[name] for name in recordings if name in spans}


def _check_shared(key: str, reference: DataFrame, hypothesis: DataFrame) -> None:
    true, found = (set(table[key]) - {""} for table in (reference, hypothesis))
    if not (true & found or reference.empty or hypothesis.empty):
        raise ValueError(
            f"reference and hypothesis share no {key}: they have {sorted(true)[:3]} and "
            f"{sorted(found)[:3]}; give both a column {key!r} with the same names"
        )


def _paired(key: str, reference: DataFrame, hypothesis: DataFrame) -> dict[str, Pair]:
    """Both tables' turns for each value of a column."""
    true, found = (dict(iter(table.groupby(key))) for table in (reference, hypothesis))
    nothing = reference[:0]
    return {name: (true.get(name, nothing), found.get(name, nothing)) for name in true | found}


def _parts(
    truth: DataFrame, found: DataFrame, uem: DataFrame | None, collar: float, skip_overlap: bool
) -> Array:
    """Those of one recording: by channel, if both tables give its channels."""
    if "" in {*truth["channel"], *found["channel"]}:
        return _seconds(truth, found, uem, collar, skip_overlap)
    parts = np.zeros(len(_PARTS))
    for channel, pair in _paired("channel", truth, found).items():
        own = None if uem is None else uem[uem["channel"].isin([channel, ""])]
        parts += _seconds(*pair, own, collar, skip_overlap)
    return parts


def _seconds(
    truth: DataFrame, found: DataFrame, uem: DataFrame | None, collar: float, skip_overlap: bool
) -> Array:
    from scipy.optimize import linear_sum_assignment

    changes, guessed = (table[["start", "stop"]].to_numpy().ravel() for table in (truth, found))
    limits = [] if uem is None else np.r_[uem["start"], uem["stop"]]
    edges = np.unique(np.r_[changes - collar, changes, changes + collar, guessed, limits])
    true, said = _speaking(truth, edges), _speaking(found, edges)
    n_true, n_said = true.sum(axis=0), said.sum(axis=0)
    seconds = np.diff(edges) * ~_covered(changes - collar, changes + collar, edges)
    if uem is not None:
        seconds *= _covered(uem["start"], uem["stop"], edges)
    if skip_overlap:
        seconds *= n_true < 2
    rows, columns = linear_sum_assignment((true * seconds) @ said.T, maximize=True)
    n_right, n_both = (true[rows] & said[columns]).sum(axis=0), np.minimum(n_true, n_said)
    return np.array([n_true - n_both, n_said - n_both, n_both - n_right, n_true]) @ seconds


def _speaking(turns: DataFrame, edges: Array) -> Array:
    """Whether each speaker speaks between each two edges, (speakers, edges - 1)."""
    voices = turns.groupby(["channel", "speaker"])
    rows = [_covered(own["start"], own["stop"], edges) for _, own in voices]
    return np.array(rows, bool).reshape(len(rows), max(len(edges) - 1, 0))


def _covered(starts: Array, stops: Array, edges: Array) -> Array:
    begun, ended = (np.sort(times).searchsorted(edges[:-1], "right") for times in (starts, stops))
    return begun > ended
