"""NIST's RTTM files, which say who speaks when."""

from __future__ import annotations

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voxlr._core import PathLike, as_ids, as_numbers, atomic_write
from voxlr._tables import read_lines, to_number

if TYPE_CHECKING:
    import pandas as pd

_OTHER_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
}
_NONE = "<NA>"
_SIDES = {"A": "1", "B": "2", _NONE: "1", "NA": "1"}
_TYPES = {"recording": str, "channel": int, "start": float, "stop": float, "speaker": str}


def read_rttm(path: PathLike) -> pd.DataFrame:
    """Read the speakers' turns from an RTTM file.

    Parameters
    ----------
    path : path
        Its lines are ``SPEAKER recording channel onset duration <NA> <NA> speaker <NA> <NA>``.
        Comments and RTTM's other types of line are passed over.

    Returns
    -------
    turns : pandas.DataFrame
        A row for each turn, in the file's order: recording, channel, start, stop and speaker.
        Names stay text, and times are in seconds. Channels count from 0, as in `read_audio`. The
        file's count from 1, but in a recording that has a channel 0. Most tools write the first
        channel on every line, so such a recording has none. If no recording has one, there is no
        such column.

    See Also
    --------
    write_rttm : Write such turns.
    voxlr.datasets.load_corpus : The turns as recordings of their speakers.

    Examples
    --------
    >>> _ = Path("talk.rttm").write_text("SPEAKER talk 1 0.5 2.0 <NA> <NA> ann <NA> <NA>")
    >>> read_rttm("talk.rttm")
      recording  start  stop speaker
    0      talk    0.5   2.5     ann
    """
    import pandas as pd

    rows = []
    for number, line in enumerate(read_lines(path), start=1):
        try:
            fields = _fields(line.strip())
            if fields and fields[0].upper() not in _OTHER_TYPES:
                rows.append(_turn(fields))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    turns = pd.DataFrame(rows, columns=[*_TYPES]).astype(_TYPES)
    turns["channel"] -= turns.groupby("recording")["channel"].transform("min").clip(upper=1)
    has_sides = turns.groupby("recording")["channel"].transform("max") > 0
    if not has_sides.any():
        return turns.drop(columns="channel")
    if not has_sides.all():
        turns["channel"] = turns["channel"].astype("Int64").where(has_sides)
    return turns


def write_rttm(path: PathLike, turns: pd.DataFrame) -> None:
    """Write the speakers' turns as an RTTM file, to the microsecond.

    Parameters
    ----------
    path : path
        An old file is replaced only once the new one is whole.
    turns : pandas.DataFrame
        With start and stop in seconds, and speaker. Without a recording column, the recording is
        named as the file is. A channel column counts from 0. A name must hold no blank.

    See Also
    --------
    read_rttm : Read them back.

    Examples
    --------
    >>> import pandas as pd
    >>> write_rttm("talk.rttm", pd.DataFrame({"start": [0.5], "stop": [2.5], "speaker": ["ann"]}))
    >>> Path("talk.rttm").read_text().strip()
    'SPEAKER talk 1 0.500 2.000 <NA> <NA> ann <NA> <NA>'
    """
    import pandas as pd

    frame = pd.DataFrame(turns)
    if missing := [name for name in ("start", "stop", "speaker") if name not in frame]:
        raise ValueError(f"turns has no {missing[0]} column; give start, stop and speaker")
    defaults = {"recording": Path(path).stem, "channel": 0}
    frame = frame.assign(**{name: x for name, x in defaults.items() if name not in frame})
    frame["channel"] = frame["channel"].where(frame["channel"].notna(), 0)
    starts, stops, channels = (
        as_numbers(frame[name], f"the {name} column").astype(float).round(6)
        for name in ("start", "stop", "channel")
    )
    is_valid = (starts >= 0) & (stops >= starts) & (stops < np.inf)
    if len(rows := np.flatnonzero(~is_valid | ~np.isin(channels, range(1 << 10)))):
        raise ValueError(
            f"turn {rows[0]} runs from {starts[rows[0]]:g} to {stops[rows[0]]:g} on channel "
            f"{channels[rows[0]]:g}; give a start and a channel of at least 0, and a later stop"
        )
    recordings, speakers = (_names(frame[role], role) for role in ("recording", "speaker"))
    with atomic_write(path) as file:
        for recording, channel, start, stop, speaker in zip(
            recordings, channels, starts, stops, speakers, strict=True
        ):
            place = f"{recording} {channel + 1:.0f} {_seconds(start)} {_seconds(stop - start)}"
            file.write(f"SPEAKER {place} <NA> <NA> {speaker} <NA> <NA>\n".encode())


def _fields(line: str) -> list[str]:
    """A comment or an empty row has none. A spreadsheet may have put its own separator."""
    if not line.strip(",;\t ") or line.startswith((";;", "#")):
        return []
    if start := re.match(r'"?[\w/-]+"?([,;])', line):
        return [field.strip() for field in next(csv.reader([line], delimiter=start[1]))]
    return line.split()


def _turn(fields: list[str]) -> tuple[str, int, float, float, str]:
    if fields[0].upper() != "SPEAKER":
        raise ValueError(f"{fields[0][:40]!r} is no type of RTTM line; start a comment with ';;'")
    # After the name come a confidence and a time, which would hide the rest of "Ann Lee".
    is_word = [x.upper() not in (_NONE, "NA", "") and np.isnan(to_number(x)) for x in fields[8:]]
    if len(fields) < 8 or any(is_word) or any(fields[10:]) or fields[7] in ("", _NONE):
        raise ValueError(
            "it is not 'SPEAKER recording channel onset duration <NA> <NA> speaker <NA> <NA>'; "
            "fill in the fields, and leave blanks out of names"
        )
    channel = _SIDES.get(fields[2].upper(), fields[2])
    onset, duration = map(to_number, fields[3:5])
    if not re.fullmatch("[0-9]{1,4}", channel):
        raise ValueError(f"the channel is {fields[2][:40]!r}; give 1 for the first, or A or B")
    if not (0 <= onset < 1e12 and 0 <= duration < 1e12):
        raise ValueError(
            f"the onset is {fields[3][:40]!r} and the duration {fields[4][:40]!r}; "
            "give seconds of at least 0"
        )
    return fields[1], int(channel), onset, round(onset + duration, 9), fields[7]


def _names(column: pd.Series, role: str) -> list[str]:
    names = as_ids(column, f"the {role} column", len(column), "turns").tolist()
    for name in set(names):
        if name.split() != [name] or name == _NONE or not name.isprintable():
            raise ValueError(
                f"the {role} {name!r} is empty or holds a blank, which RTTM does not allow; "
                f"give another name in the {role} column"
            )
    return names


def _seconds(value: float) -> str:
    """With the usual three decimals, or six where it has more."""
    return f"{value:.6f}".removesuffix("000")
