"""One voice of a recording, picked by its turns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlr._audio._channels import Sound
from voxlr._audio._sides import side_of
from voxlr._audio._signal import as_floats
from voxlr._audio._spans import merged
from voxlr._core import Array, as_numbers


@dataclass(frozen=True, eq=False)
class Picked:
    """A source with all but some spans silenced, so that its times stay as they were.

    `spans` are by channel, or under None for the side on which the speaker talks.
    """

    source: Any
    spans: Mapping[int | None, Array]

    @classmethod
    def of(cls, source: Any, turns: Any, name: object) -> Picked:
        """From a table with ``start`` and ``stop``, of one speaker in one recording."""
        import pandas as pd

        for column in ("speaker", "recording"):
            if column in turns and len(found := sorted(set(map(str, np.ravel(turns[column]))))) > 1:
                raise ValueError(
                    f"the turns of recording {name} name several in their column {column!r}; pick "
                    f"one, as in turns[turns.{column} == {found[0]!r}]"
                )
        times = as_numbers([turns["start"], turns["stop"]], "turns").astype(float).reshape(2, -1).T
        if len(times) == 0:
            raise ValueError(
                f"recording {name} is given with no turns; pick a speaker that is among "
                "turns.speaker.unique()"
            )
        if not np.all((times[:, 0] >= 0) & (times[:, 0] <= times[:, 1]) & np.isfinite(times[:, 1])):
            raise ValueError(f"a turn of recording {name} is no span; give 0 <= start <= stop")
        if "channel" not in turns or np.any(pd.isna(turns["channel"])):
            return cls(source, {None: merged(times)})
        channels = np.reshape(as_numbers(turns["channel"], "the turns' channel"), -1)
        return cls(source, {int(key): merged(times[channels == key]) for key in set(channels)})

    def sound(self) -> Sound:
        signals, rate = sound = self.source.sound()
        spans = self.spans
        if None in spans or len(signals) == 1:
            times = merged(np.vstack(list(spans.values())))
            spans = {side_of(sound, times): times}
        kept = {}
        for channel, times in spans.items():
            if channel not in signals:
                raise ValueError(f"it has no channel {channel} of its own; give its own turns")
            signal = as_floats(signals[channel], copy=False)
            if times[-1, 0] * rate > len(signal):
                raise ValueError(
                    f"a turn starts at {times[-1, 0]:g} s, past its end; give its own, in seconds"
                )
            kept[channel] = np.zeros_like(signal)
            for start, stop in np.round(times * rate).astype(int):
                kept[channel][start:stop] = signal[start:stop]
        return Sound(kept, rate)  # type: ignore[arg-type]


def is_turns(item: Any) -> bool:
    """Whether something is a table of turns, or one row of it."""
    return hasattr(item, "keys") and "start" in item and "stop" in item
