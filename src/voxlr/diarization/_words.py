"""Who said what: the speakers of a transcript's words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from voxlr._audio import merged
from voxlr._core import Array, as_numbers

if TYPE_CHECKING:
    from pandas import DataFrame

_SENTENCE_END = r"[.?!。？！][\s\"')”’]*$"  # noqa: RUF001
# No word or segment lasts this many seconds, and few last fewer milliseconds.
_LEAST_MILLISECONDS = 100


def assign(turns: DataFrame, words: Any) -> DataFrame:
    """Give each word or segment of a transcript its speaker.

    That is the speaker who talks for most of it. Where two talk throughout, it is the one whose
    turn began first, and in a pause the nearest. A word with no time goes with the word before it,
    or with the next if it begins a sentence.

    Parameters
    ----------
    turns : DataFrame
        With ``start``, ``stop`` and ``speaker``, and perhaps ``name``.
    words : DataFrame, iterable or dict
        Words or segments with ``start``, and ``stop`` or ``end``, in seconds: a table, dicts, or
        faster-whisper's objects. The whole result of Whisper, whisperX or whisper.cpp stands for
        its segments. Where both tables have a ``recording`` or a ``channel``, a word gets one of
        the speakers there.

    Returns
    -------
    DataFrame
        `words` with a ``speaker``, and a ``name`` if the turns have one. With no turns they are
        missing. The milliseconds of whisper.cpp, and of Whisper's TSV files, become seconds.

    See Also
    --------
    voxlr.pipeline.System.diarize : Gives turns.
    voxlr.io.write_turns : Writes the result as subtitles.

    Examples
    --------
    >>> turns = {"start": [0, 4], "stop": [3, 9], "speaker": ["ann", "bob"]}
    >>> words = [{"word": "So?", "start": 2, "end": 3}, {"word": "Well", "start": 3.7, "end": 3.9}]
    >>> assign(turns, words)
       word  start  end speaker
    0   So?    2.0  3.0     ann
    1  Well    3.7  3.9     bob
    """
    turns, words = _as_table(turns, "turns"), _as_table(words, "words")
    spans, times = _times(turns, "turns"), _times(words, "words")
    if "speaker" not in turns or turns["speaker"].isna().any() or np.isnan(spans).any():
        raise ValueError("a turn lacks its start, stop or speaker; give the turns, then the words")
    if _are_milliseconds(times, spans):
        times = times / 1000
        words = words.assign(**{key: words[key] / 1000 for key in ("start", _stop_of(words))})
    labels = turns[[key for key in ("speaker", "name") if key in turns]].reset_index(drop=True)
    voices = labels.groupby(list(labels), dropna=False, observed=True).ngroup().to_numpy()
    text = words.get("word", words.get("text"))
    ends_sentence = np.zeros(len(words), bool)
    if text is not None:
        ends_sentence = text.astype("string").str.contains(_SENTENCE_END, na=False).to_numpy(bool)
    rows = np.full(len(words), -1)
    for own, said in _places(turns, words):
        is_timed = ~np.isnan(times[said, 0])
        if len(own) and is_timed.any():
            found = own[_best_turns(spans[own], voices[own], times[said[is_timed]])]
            rows[said] = found[_timed_neighbours(is_timed, ends_sentence[said])]
    return words.assign(**labels.reindex(rows).set_axis(words.index))


def _as_table(rows: Any, name: str) -> DataFrame:
    import pandas as pd

    if isinstance(rows, Mapping):
        rows = rows.get("segments", rows.get("transcription", rows))
    try:
        table = pd.DataFrame(rows)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is no table; give a DataFrame, or a list of dicts") from None
    if "offsets" in table and "start" not in table:
        offsets = [x if isinstance(x, Mapping) else {} for x in table["offsets"]]
        times = pd.DataFrame(offsets, table.index, ["from", "to"], float) / 1000
        table = table.assign(start=times["from"], stop=times["to"])
    if len(table) == 0:
        needed = "start", _stop_of(table), "speaker"
        return table.reindex(columns=list(dict.fromkeys([*table, *needed])))
    if "start" not in table or _stop_of(table) not in table:
        raise ValueError(
            f"{name} has no times, but only {list(table)[:8]}; give start, and stop or end"
        )
    return table


def _stop_of(table: DataFrame) -> str:
    return "end" if "end" in table and "stop" not in table else "stop"


def _times(table: DataFrame, name: str) -> Array:
    """(rows, 2). A row that has one of its times has no length, and one with neither is NaN."""
    columns = table[["start", _stop_of(table)]].astype(object)
    times = as_numbers(columns.where(columns.notna(), np.nan), f"the times of {name}")
    times = np.where(np.isnan(times), times[:, ::-1], times)
    if len(rows := np.flatnonzero((times[:, 1] < times[:, 0]) | np.isinf(times).any(axis=1))):
        start, stop = times[rows[0]]
        raise ValueError(f"row {rows[0]} of {name} runs from {start:g} to {stop:g}; correct it")
    return times


def _are_milliseconds(times: Array, spans: Array) -> bool:
    times = times[~np.isnan(times[:, 0])]
    is_past = times.max(initial=0) > 2 * max(spans.max(initial=0), 0)
    return is_past and not (times % 1).any() and np.median(np.diff(times)) >= _LEAST_MILLISECONDS


def _places(turns: DataFrame, words: DataFrame) -> list[tuple[Array, Array]]:
    """The rows of the turns and of the words, for each recording and channel that has words."""
    if "recording" in turns and "recording" not in words and turns["recording"].nunique() > 1:
        raise ValueError("turns has several recordings; select one, or give words a recording")
    keys = [
        key
        for key in ("recording", "channel")
        if all(key in table and len(table) and table[key].notna().all() for table in (turns, words))
    ]
    if not keys:
        return [(np.arange(len(turns)), np.arange(len(words)))]
    own, said = (x[keys].convert_dtypes().astype(str).groupby(keys).indices for x in (turns, words))
    if own.keys().isdisjoint(said):
        raise ValueError(
            f"turns and words share no {' and '.join(keys)}: they have {min(own)} and "
            f"{min(said)}; name them alike"
        )
    return [(own[key], rows) for key, rows in said.items() if key in own]


def _best_turns(spans: Array, voices: Array, times: Array) -> Array:
    """For each word, a turn of its speaker."""
    (starts, stops), rows = times.T, np.zeros(len(times), int)
    best_fit, best_onset = np.full((2, len(times)), [[-np.inf], [np.inf]])
    for voice, row in zip(*np.unique(voices, return_index=True), strict=True):
        own = merged(spans[voices == voice])
        # The seconds that this speaker has talked rise in each turn, and rest between them.
        talked = np.r_[0, np.diff(own).cumsum().repeat(2)[:-1]]
        shared = np.diff(np.interp(times, own.ravel(), talked))[:, 0]
        padded = np.r_[[[-np.inf] * 2], own, [[np.inf] * 2]]
        following = padded[:, 1].searchsorted(starts)
        since, until = starts - padded[following - 1, 1], padded[following, 0] - stops
        fit = np.round(shared - np.minimum(since, until).clip(0), 6)
        onset = padded[following - (since <= until), 0]
        is_better = (fit > best_fit) | ((fit == best_fit) & (onset < best_onset))
        rows[is_better] = row
        best_fit[is_better], best_onset[is_better] = fit[is_better], onset[is_better]
    return rows


def _timed_neighbours(is_timed: Array, ends_sentence: Array) -> Array:
    """For each word, the one among those with times whose speaker it gets."""
    before = is_timed.cumsum() - 1
    n_sentences = ends_sentence.cumsum() - ends_sentence
    is_new = n_sentences > n_sentences[is_timed][before]
    return (before + is_new).clip(0, before[-1])
