"""A corpus of the turns in RTTM files."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from voxlr._audio import AudioFile, Span, find_audio
from voxlr._core import warn, with_side
from voxlr.io import read_rttm

# What diarisers and annotation tools call the voices of any one recording: SPEAKER_00, spk1, A, 0.
_NUMBERED = re.compile(r"(speaker|spkr?|s)?[-_]?(\d{1,2}|[a-z])", re.IGNORECASE)


def read_turns(
    files: list[Path], is_shared: bool | None
) -> tuple[dict[str, list[str]], list[Span]]:
    """The columns and spans of the turns. `is_shared` says if a name is one person throughout."""
    import pandas as pd

    turns = pd.concat(map(read_rttm, files))
    turns = turns[turns["stop"] > turns["start"]]
    if turns.empty:
        raise ValueError(f"{files[0]} has no turns; check the step that made it")
    sessions, speakers = turns["recording"].tolist(), turns["speaker"].tolist()
    columns = {"path": _paths(files[0], sessions)}
    if "channel" in turns:
        sides = columns["channel"] = ["" if pd.isna(x) else str(int(x)) for x in turns["channel"]]
        sessions = [with_side(a, b) if b else a for a, b in zip(sessions, sides, strict=True)]
    places = zip(sessions, speakers, turns["start"], strict=True)
    columns["id"] = [f"{session}/{speaker}@{start}" for session, speaker, start in places]

    counts = turns.groupby("speaker")["recording"].nunique()
    recurring = counts.index[counts > 1].tolist()
    if is_shared is None:
        is_shared = not any(map(_NUMBERED.fullmatch, recurring))
        if recurring:
            warn(
                f"{files[0]}: took a name in several recordings, such as {recurring[0]!r}, for "
                f"{'one person' if is_shared else 'a different person in each'}; pass "
                f"shared_speakers={is_shared} to agree, or shared_speakers={not is_shared}"
            )
    if not is_shared:
        speakers = [*map("{}/{}".format, turns["recording"], speakers)]
    spans: list[Span] = [*zip(turns["start"], turns["stop"], strict=True)]
    return columns | {"speaker": speakers, "session": sessions}, spans


def with_turns(files: list[AudioFile], speakers: list[str]) -> list[AudioFile]:
    """Each turn with all of its speaker's in that file, which show the side of a call."""
    spans = defaultdict(list)
    for file, speaker in zip(files, speakers, strict=True):
        spans[file.path, speaker].append(file.span)
    turns = {key: tuple(own) for key, own in spans.items()}
    return [
        replace(file, turns=turns[file.path, speaker])
        for file, speaker in zip(files, speakers, strict=True)
    ]


def _paths(rttm: Path, recordings: list[str]) -> list[str]:
    """Each recording's file: the one nearest to the RTTM file that has its name."""
    found = defaultdict(list)
    for path in find_audio(rttm.parent):
        for name in {str(path), str(path.with_suffix("")), path.name, path.stem}:
            found[name].append(path)
    path_of = {}
    for name in dict.fromkeys(recordings):
        if not found[name]:
            raise FileNotFoundError(
                f"{rttm.parent} has no audio file for the recording {name!r}; "
                "put the RTTM file in the audio's folder, or in one above it"
            )
        best, *others = sorted(found[name], key=lambda path: len(path.parts))
        if others and len(others[0].parts) == len(best.parts):
            raise ValueError(
                f"the recording {name!r} in {rttm.parent} fits both {best} and {others[0]}; "
                "move one of them away"
            )
        path_of[name] = str(best)
    return [path_of[name] for name in recordings]
