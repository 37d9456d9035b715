"""Turns as subtitles for a player, or as labels for an editor."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from voxlr._core import PathLike, atomic_write
from voxlr.io._turns._cues import Cue, cues_of, joined, speakers_of
from voxlr.io._turns._rttm import write_rttm

if TYPE_CHECKING:
    import pandas as pd

# SubRip has no escapes, but an unseen word joiner keeps these from being tags or times.
_SRT_MARKUP = re.compile(
    r"<(?= */? *[A-Za-z])|\{(?=\\|\w:)|\\(?=[Nnh])|--(?=>)|\d:(?=\d+:\d+[.,]\d)"
)


def write_turns(path: PathLike, turns: pd.DataFrame) -> None:
    """Write who speaks when, and what they say, for a player or an editor.

    Parameters
    ----------
    path : path
        Its suffix picks the format: ``.srt`` or ``.vtt`` for subtitles, ``.TextGrid`` for Praat
        with a tier for each speaker, ``.txt`` for Audacity's labels, or ``.rttm``.
    turns : pandas.DataFrame
        With ``start``, ``stop`` or ``end``, and ``speaker``. A row that has a ``name`` goes by it,
        and its ``text`` is shown. A table with ``word`` in place of ``text`` is joined into phrases
        for subtitles. Only RTTM takes several recordings. It has no text, and ``_`` for a blank.

    See Also
    --------
    voxlr.pipeline.System.diarize : Gives turns.
    voxlr.diarization.assign : Gives a transcript its speakers.

    Examples
    --------
    >>> write_turns("talk.srt", [{"start": 0.5, "stop": 2, "speaker": "Ann", "text": "Hello."}])
    >>> print(Path("talk.srt").read_text().strip())
    1
    00:00:00,500 --> 00:00:02,000
    Ann: Hello.
    """
    import pandas as pd

    writers = {".srt": _srt, ".vtt": _vtt, ".textgrid": _text_grid, ".txt": _labels}
    if (suffix := Path(path).suffix.lower()) not in (*writers, ".rttm"):
        raise ValueError(f"{path} names no format; end it in .srt, .vtt, .TextGrid, .txt or .rttm")
    table = pd.DataFrame(turns)
    table = table if "stop" in table else table.rename(columns={"end": "stop"})
    if table.empty:
        table = pd.DataFrame(columns=["start", "stop", "speaker"])
    needed = "start", "stop", "name" if "name" in table else "speaker"
    if missing := [column for column in needed if column not in table]:
        raise ValueError(f"turns has no {missing[0]} column; give start, stop and speaker")
    if suffix == ".rttm":
        table = table.assign(speaker=[x.replace(" ", "_") or None for x in speakers_of(table)])
        is_text = "word" in table or "text" in table
        return write_rttm(path, table.dropna(subset=["start", "stop"]) if is_text else table)
    if "recording" in table and table["recording"].nunique() > 1:
        raise ValueError(
            f"turns has several recordings, but a {suffix} file is for one; select it, as in "
            f"turns[turns.recording == {table['recording'].tolist()[0]!r}]"
        )
    cues = cues_of(table, as_phrases=suffix in (".srt", ".vtt"))
    with atomic_write(path) as file:
        file.writelines(piece.encode(errors="replace") for piece in writers[suffix](cues))


def _srt(cues: list[Cue]) -> Iterator[str]:
    for number, cue in enumerate(cues, start=1):
        caption = _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", cue.caption)
        yield f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.stop, ',')}\n{caption}\n\n"


def _vtt(cues: list[Cue]) -> Iterator[str]:
    """Players do not show a voice's tag, so the name is in the text too."""
    yield "WEBVTT\n\n"
    for cue in cues:
        speaker, caption = (html.escape(text, quote=False) for text in (cue.speaker, cue.caption))
        voice = f"<v {speaker}>" if speaker else ""
        yield f"{_clock(cue.start, '.')} --> {_clock(cue.stop, '.')}\n{voice}{caption}\n\n"


def _labels(cues: list[Cue]) -> Iterator[str]:
    for cue in cues:
        yield f"{cue.start / 1000:.6f}\t{cue.stop / 1000:.6f}\t{cue.caption}\n"


def _text_grid(cues: list[Cue]) -> Iterator[str]:
    tiers: dict[str, list[Cue]] = defaultdict(list)
    for cue in cues:
        tiers[cue.speaker].append(cue)
    # Praat opens no grid without a tier and a length.
    end = max((cue.stop for cue in cues), default=1000)
    tiers = tiers or {"": []}
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{_extent(0, end, 0)}'
    yield f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for number, (speaker, own) in enumerate(tiers.items(), start=1):
        intervals = list(_intervals(own, end))
        yield f'    item [{number}]:\n        class = "IntervalTier"\n'
        yield f"        name = {_quoted(speaker or 'speech')}\n{_extent(0, end, 8)}"
        yield f"        intervals: size = {len(intervals)}\n"
        for place, (start, stop, text) in enumerate(intervals, start=1):
            yield f"        intervals [{place}]:\n{_extent(start, stop, 12)}"
            yield f"            text = {_quoted(text)}\n"


def _intervals(cues: list[Cue], end: int) -> Iterator[tuple[int, int, str]]:
    """A tier has no gap and no overlap, so pauses are empty, and cues that overlap are joined."""
    groups: list[list[Cue]] = []
    reach = 0
    for cue in cues:
        if cue.start >= reach:
            groups.append([])
        groups[-1].append(cue)
        reach = max(reach, cue.stop)
    reach = 0
    for cue in map(joined, groups):
        if cue.start > reach:
            yield reach, cue.start, ""
        yield cue.start, (reach := cue.stop), cue.text or cue.speaker
    if end > reach:
        yield reach, end, ""


def _extent(start: int, stop: int, indent: int) -> str:
    return f"{'':{indent}}xmin = {start / 1000}\n{'':{indent}}xmax = {stop / 1000}\n"


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def _clock(milliseconds: int, mark: str) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}{rest:03}"
