"""A table of turns, segments or words to what a file shows: who says what, and when."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from voxlr._core import Array, as_numbers

if TYPE_CHECKING:
    import pandas as pd

# A subtitle is read at a glance: two lines, for a few seconds, within one breath.
_MOST_CHARACTERS, _MOST_MILLISECONDS, _MOST_PAUSE = 84, 7000, 1000
_SENTENCE_END = re.compile(r"[.?!\u3002\uff01\uff1f]\W*$")
# Chinese and Japanese put no blanks between words.
_UNSPACED = re.compile(r"(?<=[\u3001-\u9fff\uff00-\uff9f]) (?=[\u3001-\u9fff\uff00-\uff9f])")


class Cue(NamedTuple):
    """Times are in milliseconds. The speaker or the text may be empty."""

    start: int
    stop: int
    speaker: str
    text: str

    @property
    def caption(self) -> str:
        return ": ".join(filter(None, (self.speaker, self.text)))


def speakers_of(table: pd.DataFrame) -> list[str]:
    """Each row's name, or else its speaker."""
    names, speakers = ([*map(_one_line, _texts(table, column))] for column in ("name", "speaker"))
    # A stranger must not pass for somebody who was enrolled under that number.
    taken = set(names) - {""}
    return [
        name or (f"speaker {speaker}" if speaker in taken else speaker)
        for name, speaker in zip(names, speakers, strict=True)
    ]


def cues_of(table: pd.DataFrame, *, as_phrases: bool) -> list[Cue]:
    """In order of time. With `as_phrases`, the rows of a table of words are joined."""
    is_words = "word" in table and "text" not in table
    speakers, texts = speakers_of(table), _texts(table, "word" if is_words else "text")
    starts, stops = _milliseconds(table, speakers, texts).tolist()
    cues = list(map(Cue, starts, stops, speakers, texts))
    if is_words and as_phrases:
        # Whisper's words bring their own blanks, and whisperX's do not.
        blank = "" if any(text.startswith(" ") for text in texts) else " "
        cues = [joined(words, blank) for words in _phrases(cues)]
    cues = [cue._replace(text=_one_line(cue.text)) for cue in cues]
    # No format shows what has no length, and no word may be lost.
    cues = [x._replace(stop=max(x.stop, x.start + 1)) if x.text else x for x in cues]
    return sorted((x for x in cues if x.stop > x.start and x.caption), key=lambda x: x.start)


def joined(cues: list[Cue], blank: str = " ") -> Cue:
    """One speaker's cues as one."""
    starts, stops, speakers, texts = zip(*cues, strict=True)
    text = blank.join(filter(None, texts))
    return Cue(min(starts), max(stops), speakers[0], _UNSPACED.sub("", text) if blank else text)


def _phrases(words: list[Cue]) -> Iterator[list[Cue]]:
    phrase: list[Cue] = []
    for word in words:
        if phrase and (
            word.speaker != phrase[-1].speaker
            or abs(word.start - phrase[-1].stop) > _MOST_PAUSE
            or word.stop - phrase[0].start > _MOST_MILLISECONDS
            or sum(len(x.text.strip()) + 1 for x in (*phrase, word)) > _MOST_CHARACTERS
            or (_SENTENCE_END.search(phrase[-1].text) and phrase[-1].stop - phrase[0].start > 1000)
        ):
            yield phrase
            phrase = []
        phrase.append(word)
    if phrase:
        yield phrase


def _milliseconds(table: pd.DataFrame, speakers: list[str], texts: list[str]) -> Array:
    """(2, rows). A word with no time goes after its speaker's last word, or before the next."""
    import pandas as pd

    times = table[["start", "stop"]]
    starts, stops = as_numbers(times.where(times.notna(), np.nan), "the turns' times").T
    starts, stops = np.where(np.isnan([starts, stops]), [stops, starts], [starts, stops])
    is_untimed, who = np.isnan(starts), pd.Series(pd.factorize(np.array(speakers, object))[0])
    before, after = pd.Series(stops).ffill(), pd.Series(starts).bfill()
    beside = before.where(after.isna() | (who.mask(is_untimed).ffill() == who), after)
    starts, stops = np.where(
        is_untimed & np.array(texts, object).astype(bool), beside, [starts, stops]
    )
    if len(rows := np.flatnonzero(~((starts >= 0) & (stops >= starts) & (stops < 1e12)))):
        raise ValueError(
            f"turn {rows[0]} runs from {starts[rows[0]]:g} to {stops[rows[0]]:g}; give a start "
            "of at least 0, and a later stop"
        )
    return np.round(1000 * np.array([starts, stops], float)).astype(int)


def _texts(table: pd.DataFrame, column: str) -> list[str]:
    if column not in table:
        return [""] * len(table)
    # Beside a missing value, pandas makes floats of whole numbers.
    return table[column].convert_dtypes().astype("string").fillna("").tolist()


def _one_line(text: str) -> str:
    return re.sub(r"[\s\0-\x1f\x7f-\x9f]+", " ", text).strip()
