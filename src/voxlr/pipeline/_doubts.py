"""Doubts about recordings, and the one warning that carries them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxlr._core import Array, warn
from voxlr.calibration import UnreliableCalibrationWarning
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._evidence import Sides
from voxlr.pipeline._voices import Voices

_NAMED_IN_WARNING = 3
_NO_EVIDENCE = "It counts as no evidence"
_PICK = (
    "pick one, as in (recording, turns[turns.speaker == name]), where turns is from "
    "system.diarize(recording) or io.read_rttm"
)
_FADES = "so its LLRs fade towards 0"
_MESSAGES = {
    "unfamiliar": f"is unlike all that the system was trained on, {_FADES}; for another language, "
    "population or channel, call system.adapt on unlabelled recordings of that",
    "duration": "has {speech_seconds:.2f} s of speech, less than the calibration saw, "
    f"{_FADES}; give more, or calibrate on audio",
}
_OTHER_MESSAGE = (
    f"is past the system's limit for its {{condition}}, {_FADES}; give a better recording, or "
    "call system.adapt or system.calibrate on recordings like it"
)


@dataclass(frozen=True)
class Doubt:
    """A reason not to trust the LLRs of one recording, or of one model.

    Attributes
    ----------
    name : str
        The recording's path, id or position; or the model's name.
    side : {"enrolment", "test", "recording"}
        What it served as.
    index : int
        The model's row or the test's column in the scores, or the recording's position.
    condition : str
        "unreadable", "no speech", "too little speech", "several voices", "unfamiliar", "duration",
        "bandwidth" or, in training, "label". A system of format version 1 or 2 also has "noise",
        "clipping", "tones" and "hum".
    message : str
        What was found, and what to do.
    is_void : bool
        True if it counts for nothing: its LLRs are 0, or its model is made without it. Otherwise
        its LLRs are drawn towards 0.

    See Also
    --------
    System.doubts : The doubts of any recordings, without a warning.
    ConditionWarning : Carries those of one call.
    """

    name: str
    side: str
    index: int
    condition: str
    message: str
    is_void: bool = False

    def __str__(self) -> str:
        return f"{self.side} {self.name} {self.message}"


class ConditionWarning(UserWarning):
    """Some recordings hold no speech, or are unlike those that the calibration saw.

    One call gives one such warning, however many recordings it doubts.

    Attributes
    ----------
    doubts : tuple of Doubt
        Every doubt of the call. The message names the first few.

    See Also
    --------
    System.doubts : Ask before scoring.
    """

    doubts: tuple[Doubt, ...] = ()


def losses(voices: Voices, side: str) -> list[Doubt]:
    """Why each row that cannot be used counts for nothing."""
    found = []
    for row in np.flatnonzero(~voices.is_usable).tolist():
        if voices.seconds[row] == 0:
            condition, cause = "no speech", "has no speech, only silence or other sounds; give some"
        elif voices.measures["voices"][row] > 1:
            condition, cause = "several voices", f"holds several voices; {_PICK}"
        else:
            condition, cause = "unreadable", f"cannot be used ({voices.failures[row]})"
        name, index = str(voices.names[row]), int(voices.recordings[row])
        found.append(Doubt(name, side, index, condition, f"{cause}. {_NO_EVIDENCE}", True))
    return found


def fadings(back_end: BackEnd, sides: Sides, side: str, names: Array, at: Array) -> list[Doubt]:
    """Why each of these is not trusted in full. `at` has their indices."""
    found, seconds = [], sides.measures["speech_seconds"]
    for row in np.flatnonzero(sides.trust < 1).tolist():
        causes = {
            limit.condition: _MESSAGES.get(limit.condition, _OTHER_MESSAGE).format(
                condition=limit.condition, speech_seconds=seconds[row]
            )
            for limit, excess in zip(back_end.limits, sides.excess, strict=True)
            if excess[row] > 0
        }
        if seconds[row] < back_end.evidence.least_speech:
            message = f"has {seconds[row]:.2f} s of speech; give more. {_NO_EVIDENCE}"
            causes = {"too little speech": message}
        place, is_void = (str(names[row]), side, int(at[row])), bool(sides.trust[row] == 0)
        found += [Doubt(*place, *cause, is_void) for cause in causes.items()]
    return found


def judged(back_end: BackEnd, heard: Voices, side: str) -> tuple[Voices, Sides, list[Doubt]]:
    """The usable voices, what is known of each, and the doubts of all."""
    voices = heard.usable()
    sides = back_end.test_sides(voices)
    doubts = losses(heard, side) + fadings(back_end, sides, side, voices.names, voices.recordings)
    return voices, sides, sorted(doubts, key=lambda doubt: doubt.index)


def several_voices(voices: Voices) -> list[Doubt]:
    """A doubt for each recording that could not be enrolled for its voices."""
    message = (
        "holds several voices. As a test it gets the LLR that the speaker is one of them. To enrol "
        f"it, {_PICK}"
    )
    own = voices[voices.is_first & (voices.measures["voices"] > 1)]
    pairs = zip(own.names.tolist(), own.recordings.tolist(), strict=True)
    return [Doubt(name, "recording", index, "several voices", message) for name, index in pairs]


def warn_of(doubts: Sequence[Doubt]) -> None:
    """One warning for all the doubts of a call."""
    if not doubts:
        return
    # Each condition gets a line before any gets a second.
    firsts = {doubt.condition: doubt for doubt in reversed(doubts)}
    named = list(dict.fromkeys([*reversed(firsts.values()), *doubts[:_NAMED_IN_WARNING]]))
    lines = [str(doubt) for doubt in named[: max(len(firsts), _NAMED_IN_WARNING)]]
    if len(doubts) > len(lines):
        counts = Counter(doubt.condition for doubt in doubts).most_common()
        summary = ", ".join(f"{condition}: {count:,}" for condition, count in counts)
        lines.insert(0, f"{len(doubts):,} doubts ({summary}), all in this warning's `doubts`:")
    warning = ConditionWarning("\n  ".join(lines))
    warning.doubts = tuple(doubts)
    warn(warning)


class UnreliableSystemWarning(ConditionWarning, UnreliableCalibrationWarning):
    """It is caught as either."""


def warn_if_unreliable(back_end: BackEnd) -> None:
    """Repeat the verdict of a fit without labels: a saved system outlives its first warning."""
    if back_end.evidence.map is None and (reasons := getattr(back_end.calibration, "doubts", ())):
        message = "this system's calibration is unreliable, so do not trust its LLRs: "
        warn(message + "; ".join(reasons), UnreliableSystemWarning)
