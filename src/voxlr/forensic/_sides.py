"""One side of a case: its recordings, and which of them a validation can answer for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from voxlr.forensic._case import Speech
from voxlr.forensic._copies import Trace, traces
from voxlr.forensic._likeness import Likeness
from voxlr.forensic._provenance import Origin, origin_of, spans_of
from voxlr.pipeline import Examined, System

_LOSSES = {
    "no speech": "no speech was found in it",
    "too little speech": "too little speech was found in it",
    "several voices": "it holds several voices, of which one must be picked, as in (recording, "
    "turns[turns.speaker == name]) with turns = system.diarize(recording)",
}


@dataclass(frozen=True, eq=False)
class Side:
    """The `speech` of each row that the system found, and then of each recording that has none."""

    name: str
    found: Examined
    traces: Sequence[Trace]
    speech: tuple[Speech, ...]
    remarks: tuple[str, ...]

    @classmethod
    def of(cls, name: str, given: Any, system: System, likeness: Likeness, work: Any) -> Self:
        recordings = [given] if Examined.is_one(system, given) else given
        found = Examined.of(system, recordings, name, work, must_read=True)
        labels = [f"no. {number + 1}" for number in range(len(found.names))]
        origins = list(map(Origin, labels))
        if found.sources is not None:
            origins = list(map(origin_of, found.sources, labels))

        speech, remarks = [], []
        for row, origin in enumerate(origins[index] for index in found.rows.recordings):
            item = _speech(origin)
            if found.rows.audio is not None:
                heard = found.rows.audio[row]
                spans = spans_of(heard) + origin.start
                asked = heard.file.channel if heard.file else None
                channel = heard.channel if asked is None else _number(asked)
                item = replace(
                    item, spans=spans, channel=channel if origin.n_channels > 1 else None
                )
                if heard.degradation is not None:
                    remarks.append(f"{_called(name, item)} was degraded before it was compared")
            if reasons := likeness.differences(found, row):
                unlike = (
                    f"it is unlike the validation's {name} recordings: {', and '.join(reasons)}"
                )
                item = replace(item, refusal=f"{unlike}. It needs a validation of its kind")
            elif excess := likeness.excess(found, row):
                remarks.append(
                    f"{_called(name, item)} is longer than the validation's {name} recordings: it "
                    f"has {excess}. A validation with longer recordings would suit it better"
                )
            speech.append(item)
        for loss in found.losses:
            refusal = _LOSSES.get(loss.condition, "the system could not encode it")
            speech.append(replace(_speech(origins[loss.index]), refusal=refusal))
        return cls(name, found, traces(found), tuple(speech), tuple(remarks))

    @property
    def used(self) -> list[int]:
        return [row for row, item in enumerate(self.speech) if item.refusal is None]

    def apart_from(self, other: Side) -> Self:
        """Without the rows that share a recording with the other side, and so a session."""
        speech = list(self.speech)
        for row in self.used:
            for item, trace in zip(other.speech, other.traces, strict=False):
                is_same = item.sha256 is not None and item.sha256 == speech[row].sha256
                if is_same or trace.is_of(self.traces[row]):
                    refusal = (
                        f"it comes from the same recording as {_called(other.name, item)}, and "
                        "the validation holds only for recordings of different sessions"
                    )
                    speech[row] = replace(speech[row], refusal=refusal)
        return replace(self, speech=tuple(speech))

    def doubts(self) -> Iterator[str]:
        for item in self.speech:
            if item.refusal:
                yield f"{_called(self.name, item)} was not used, because {item.refusal}"
        yield from self.remarks


def _speech(origin: Origin) -> Speech:
    return Speech(
        origin.name, origin.sha256, origin.is_file, None, origin.seconds, np.empty((0, 2))
    )


def _called(side: str, item: Speech) -> str:
    return f"the {side} recording {item.name}" + f", channel {item.channel}," * (
        item.channel is not None
    )


def _number(channel: int | str) -> int:
    return "ab".index(channel.lower()) if isinstance(channel, str) else channel
