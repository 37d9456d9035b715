"""A recording's voices as turns."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from voxlr._audio import as_recordings, merged, named
from voxlr.diarization import find_voices
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._jobs._identify import names_of
from voxlr.pipeline._jobs._matching import Matching
from voxlr.pipeline._voices import QUIET, Voices, Work

if TYPE_CHECKING:
    from pandas import DataFrame

# A turn goes on through a pause of up to so many seconds.
PAUSE = 0.5


def voices_in(encoders: Encoders, recording: Any, work: Work, **options: Any) -> Voices:
    """Each voice of one recording, once. The options are for `Encoders.hear_audio`."""
    if encoders.detector is None:
        raise ValueError("this system takes no audio; diarize with pipeline.pretrained()")
    recordings, parted = as_recordings([recording], "recording"), partial(find_voices, **work)
    heard = encoders.hear_audio(recordings, QUIET, find_voices=parted, **options)
    for row in np.flatnonzero(~heard.is_usable & (heard.seconds != 0)):
        raise named(heard.failures[row], heard.names[row])
    return heard.usable()


def turns_of(heard: Voices, matching: Matching | None) -> DataFrame:
    import pandas as pd

    voices = heard.distinct()
    voices = voices[np.argsort([spans[0, 0] for spans in voices.spans], kind="stable").astype(int)]
    speakers = pd.DataFrame({"speaker": np.arange(len(voices)).astype(str)})
    if len(voices) == len(heard) and voices.channels.any():
        speakers["channel"] = voices.channels
    if matching is not None:
        speakers["name"], speakers["llr"] = names_of(matching, voices, np.arange(len(voices)))
    spans = [merged(own, PAUSE).round(3) for own in voices.spans]
    turns = pd.DataFrame(np.vstack([np.empty((0, 2)), *spans]), columns=["start", "stop"])
    turns = turns.join(
        speakers.loc[speakers.index.repeat(list(map(len, spans)))].reset_index(drop=True)
    )
    return turns[turns.stop > turns.start].sort_values("start", kind="stable", ignore_index=True)
