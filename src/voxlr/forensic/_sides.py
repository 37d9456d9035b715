"""One side of a case: its recordings, and which of them a validation can answer for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from voxlr._audio import Recording
from voxlr._core import Array
from voxlr.forensic._copies import Traces
from voxlr.forensic._likeness import LEAST_CHANCE
from voxlr.forensic._provenance import Origin, given_spans, origin_of, spans_of
from voxlr.forensic._reference import Reference
from voxlr.forensic._remedies import chain_of
from voxlr.pipeline import Examined

# A recording draws a remark with this many times the speech of nearly all the validation's.
_LONGER = 2
_LOSSES = {
    "no speech": "no speech was found in it",
    "too little speech": "too little speech was found in it",
    "several voices": "it holds several voices, of which one must be picked, as in (recording, "
    "turns[turns.speaker == name]) with turns = system.diarize(recording)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Speech:
    """One recording of a case, or one of its channels, and what was used of it.

    Attributes
    ----------
    name : str
        The file's name without its folders, or the recording's place among its side's.
    sha256 : str or None
        Of the file or, for a signal, of its samples as little-endian 32-bit floats. It is None for
        ready frames or vectors.
    is_file : bool
        Whether that digest is a file's.
    channel : int or None
        Counted from 0, if the channels differ.
    seconds : float or None
        The length of the whole file or signal.
    spans : (N, 2)
        The speech that was found, in seconds from the file's start.
    refusal : str or None
        Why it was not used; or None, if it was.
    remedy : step or None
        If it is unlike the validation's recordings: the chain of `voxlr.degrade` steps that would
        bring the population nearest to it, by its band, noise, hum and clipping.
    given_spans : (N, 2) or None
        The turns or the stretch that the user gave, within which the speech was found.
    steps : tuple of str
        What `voxlr.degrade.apply` did to it, in words.

    See Also
    --------
    Case : Holds them.
    """

    name: str
    sha256: str | None
    is_file: bool
    channel: int | None
    seconds: float | None
    spans: Array
    refusal: str | None = None
    remedy: Any = None
    given_spans: Array | None = None
    steps: tuple[str, ...] = ()

    def __repr__(self) -> str:
        use = "not used" if self.refusal else f"{np.diff(self.spans).sum():.1f} s of speech"
        return f"Speech({self.name!r}, {use})"


@dataclass(frozen=True, eq=False)
class Side:
    """The `speech` of each row that the system found, and then of each recording that has none."""

    name: str
    found: Examined
    traces: Traces
    speech: tuple[Speech, ...]
    remarks: tuple[str, ...]

    @classmethod
    def of(cls, name: str, given: Any, reference: Reference) -> Self:
        system, is_questioned = reference.found.system, name == "questioned"
        recordings = [given] if Examined.is_one(system, given) else given
        found = Examined.of(system, recordings, name, must_read=True)
        count = len(np.unique(found.rows.recordings)) + len(found.losses)
        labels = [f"no. {number + 1}" for number in range(count)]
        origins = list(map(Origin, labels))
        if found.sources is not None:
            origins = list(map(origin_of, found.sources, labels))

        usual = reference.found.measures["speech_seconds"][reference.is_questioned == is_questioned]
        longest, speech, remarks = np.quantile(usual, 0.95), [], []
        for row, index in enumerate(found.rows.recordings):
            item = _speech(origins[index], found.rows.audio and found.rows.audio[row])
            if item.steps:
                steps = ", then ".join(item.steps)
                remarks.append(f"{_called(name, item)} was degraded for this comparison: {steps}")
            if reference.likenesses[is_questioned].chance(found, row) < LEAST_CHANCE:
                item = _refused(item, name, found, row, reference)
            elif (seconds := found.rows.seconds[row]) > _LONGER * longest:
                remarks.append(
                    f"{_called(name, item)} is longer than the validation's {name} recordings: it "
                    f"has {seconds:.1f} s of speech, where most of those have under {longest:.1f} "
                    "s. A validation with longer recordings would suit it better"
                )
            speech.append(item)
        for loss in found.losses:
            refusal = _LOSSES.get(loss.condition, "the system could not encode it")
            speech.append(replace(_speech(origins[loss.index], None), refusal=refusal))
        return cls(name, found, Traces.of(found), tuple(speech), tuple(remarks))

    @property
    def used(self) -> list[int]:
        return [row for row, item in enumerate(self.speech) if item.refusal is None]

    def apart_from(self, other: Side) -> Self:
        """Without the rows that share a recording with the other side, and so a session."""
        speech = list(self.speech)
        for row in self.used:
            for at, item in enumerate(other.speech[: len(other.found.rows)]):
                is_same = item.sha256 is not None and item.sha256 == speech[row].sha256
                if is_same or self.traces.is_same(row, other.traces, at):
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


def _speech(origin: Origin, heard: Recording | None) -> Speech:
    item = Speech(
        origin.name, origin.sha256, origin.is_file, None, origin.seconds, np.empty((0, 2))
    )
    if heard is None:
        return item
    asked = heard.file.channel if heard.file else None
    channel = heard.channel if asked is None else _number(asked)
    return replace(
        item,
        channel=channel if origin.n_channels > 1 else None,
        spans=spans_of(heard) + origin.start,
        given_spans=given_spans(heard, origin),
        steps=heard.all_steps(),
    )


def _refused(item: Speech, side: str, found: Examined, row: int, reference: Reference) -> Speech:
    """With how it differs from the validation's recordings, and what would suit it."""
    reasons = reference.likenesses[side == "questioned"].differences(found, row)
    advice, remedy = "It needs a validation of its kind", None
    if (remedies := reference.remedies) and np.isfinite(found.measures["bandwidth"][row]):
        calls = remedies.nearest(found.measures[row])
        remedy, code = chain_of(calls), f"degrade.chain({', '.join(map(str, calls))})"
        advice += (
            f". Nearest to it come the validation's {remedies.side} recordings "
            + (f"after {code}" if calls else "with no further degradation")
            + f", cut to about {found.rows.seconds[row]:.1f} s of speech" * ("shortness" in reasons)
        )
    unlike = f"it is unlike the validation's {side} recordings: {', and '.join(reasons.values())}"
    return replace(item, refusal=f"{unlike}. {advice}", remedy=remedy)


def _called(side: str, item: Speech) -> str:
    return f"the {side} recording {item.name}" + f", channel {item.channel}," * (
        item.channel is not None
    )


def _number(channel: int | str) -> int:
    return "ab".index(channel.lower()) if isinstance(channel, str) else channel
