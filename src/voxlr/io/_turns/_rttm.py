"""NIST's RTTM files, which say who speaks when."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voxlr._core import PathLike, as_ids, as_numbers, atomic_write, warn
from voxlr._tables import to_number
from voxlr.io._turns._lines import NONE, as_channel, as_seconds, read_rows, with_sides

if TYPE_CHECKING:
    import pandas as pd

_OTHER_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
}
_UNSCORED = "NOSCORE", "NON-LEX"
_TYPES = {"recording": str, "channel": int, "start": float, "stop": float, "speaker": str}


def read_rttm(path: PathLike) -> pd.DataFrame:
    """Read the speakers' turns from an RTTM file.

    Parameters
    ----------
    path : path
        Its lines are ``SPEAKER recording channel onset duration <NA> <NA> speaker <NA> <NA>``.
        Comments and RTTM's other types of line are passed over. A warning names ``NOSCORE`` and
        ``NON-LEX`` lines, whose time NIST's md-eval does not score.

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

    others: Counter[str] = Counter()
    numbers: dict[str, str] = {}

    def parse(fields: list[str]) -> tuple[str, int, float, float, str] | None:
        if fields[0].upper() in _OTHER_TYPES:
            others[fields[0].upper()] += 1
            return None
        turn, number = _turn(fields), "".join(fields[8:9])
        # In a line that lacks its last field, the end of "Speaker 2" would pass for a confidence.
        if number.isdecimal() and numbers.setdefault(turn[-1], number) != number:
            raise ValueError(
                f"'{turn[-1]} {numbers[turn[-1]]}' and '{turn[-1]} {number}' look like two names; "
                "leave blanks out of names, and give a confidence a decimal point"
            )
        return turn

    rows = list(filter(None, read_rows(path, parse)))
    if counts := [f"{others[kind]} {kind}" for kind in _UNSCORED if others[kind]]:
        warn(
            f"{path}: passed over {' and '.join(counts)} line(s). As dscore does, metrics.der "
            "scores their time; to leave it out as NIST's md-eval does, give a uem without it"
        )
    return with_sides(pd.DataFrame(rows, columns=[*_TYPES]).astype(_TYPES))


def write_rttm(path: PathLike, turns: pd.DataFrame) -> None:
    """Write the speakers' turns as an RTTM file, to the microsecond.

    Parameters
    ----------
    path : path
        An old file is replaced only once the new one is whole.
    turns : pandas.DataFrame
        With start and stop in seconds, and speaker. Without a recording column, the recording is
        named as the file is. A channel column counts from 0. A name must hold no blank.
        Turns with no length are dropped, and a speaker's turns that overlap are joined, since
        scoring tools refuse both.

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
    columns = recordings, channels, starts, stops, speakers
    table = _joined(pd.DataFrame(dict(zip(_TYPES, columns, strict=True)))[stops > starts])
    with atomic_write(path) as file:
        for recording, channel, start, stop, speaker in table.itertuples(index=False):
            place = f"{recording} {channel + 1:.0f} {_seconds(start)} {_seconds(stop - start)}"
            file.write(f"SPEAKER {place} <NA> <NA> {speaker} <NA> <NA>\n".encode())


def _joined(turns: pd.DataFrame) -> pd.DataFrame:
    """Turns of one speaker that overlap become one, in the place of the earliest."""
    keys = ["recording", "channel", "speaker"]
    turns = turns.sort_values([*keys, "start"])
    reach = turns.groupby(keys)["stop"].cummax()
    is_first = ~turns.duplicated(keys) | (turns["start"] >= reach.shift())
    return turns.assign(stop=reach.groupby(is_first.cumsum()).transform("max"))[
        is_first
    ].sort_index()


def _turn(fields: list[str]) -> tuple[str, int, float, float, str]:
    if fields[0].upper() != "SPEAKER":
        raise ValueError(f"{fields[0][:40]!r} is no type of RTTM line; start a comment with ';;'")
    # After the name come a confidence and a time, which would hide the rest of "Ann Lee".
    is_word = [x.upper() not in (NONE, "NA", "") and np.isnan(to_number(x)) for x in fields[8:]]
    if len(fields) < 8 or any(is_word) or any(fields[10:]) or not fields[7]:
        raise ValueError(
            "it is not 'SPEAKER recording channel onset duration <NA> <NA> speaker <NA> <NA>'; "
            "fill in the fields, and leave blanks out of names"
        )
    onset, duration = as_seconds(fields[3]), 0 if fields[4] == NONE else as_seconds(fields[4])
    if not (0 <= onset < 1e12 and 0 <= duration < 1e12):
        raise ValueError(
            f"the onset is {fields[3][:40]!r} and the duration {fields[4][:40]!r}; "
            "give seconds of at least 0"
        )
    return fields[1], as_channel(fields[2]), onset, round(onset + duration, 9), fields[7]


def _names(column: pd.Series, role: str) -> list[str]:
    names = as_ids(column, f"the {role} column", len(column), "turns").tolist()
    for name in set(names):
        if name.split() != [name] or not name.isprintable():
            raise ValueError(
                f"the {role} {name!r} is empty or holds a blank, which RTTM does not allow; "
                f"give another name in the {role} column"
            )
    return names


def _seconds(value: float) -> str:
    """With the usual three decimals, or six where it has more."""
    return f"{value:.6f}".removesuffix("000")
