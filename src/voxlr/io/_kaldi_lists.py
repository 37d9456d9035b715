"""Kaldi's script files and data directories."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxlr._audio import AudioFile, Channel
from voxlr._files import PathLike
from voxlr._lazy import Lazy, LazyMapping
from voxlr._validation import Array
from voxlr.io._kaldi import read_array_at
from voxlr.io._text import read_text

_ENTRY = re.compile(r"(?P<path>.+?)(?::(?P<offset>\d{1,18}))?(?:\[(?P<ranges>[^\[\]]*)\])?")
_RANGE = re.compile(r"(\d{1,18}):(\d{1,18})")
# Kaldi lets a range of rows run this far past the end, since segment times are rounded.
_SPARE_ROWS = 3


@dataclass(frozen=True, eq=False, repr=False)
class KaldiData:
    """A Kaldi data directory. Every field has one entry per utterance, in the order of utt2spk.

    Attributes
    ----------
    ids, speakers : arrays of str
    genders : array of str, or None
        From spk2gender.
    sessions : array of str
        The recording that each utterance is cut from.
    audio : sequence of (signal, sample_rate), or None
        From wav.scp and segments, read on demand. An entry that is a command gives an error then.
    features : sequence of (T, D), or None
        From feats.scp, read on demand.
    """

    ids: Array
    speakers: Array
    genders: Array | None
    sessions: Array
    audio: Sequence[tuple[Array, int]] | None
    features: Sequence[Array] | None

    def __repr__(self) -> str:
        return f"KaldiData({len(self.ids)} utterances, {len(set(self.speakers))} speakers)"


def read_scp(path: PathLike) -> Mapping[str, Array]:
    """Read a Kaldi script file, as a mapping from key to array that loads each on demand.

    Entries may have ranges, such as ``feats.ark:15[0:49,0:12]``. A relative path is tried from the
    working directory, as Kaldi does, and then from the script file's folder. Commands are refused.
    The mapping's ``values()`` can be passed as `recordings`.
    """
    return LazyMapping(_arrays(_read_pairs(path), path))


def read_kaldi_dir(
    folder: PathLike, *, channel: Channel = None, sample_rate: int | None = None
) -> KaldiData:
    """Read utt2spk and, where they exist, spk2gender, wav.scp, segments and feats.scp.

    `channel` and `sample_rate` are as for `read_audio`.
    """
    root = Path(folder)
    speaker_of = _read_pairs(root / "utt2spk")
    ids, speakers = list(speaker_of), list(speaker_of.values())

    genders = features = audio = None
    if (root / "spk2gender").exists():
        genders = np.array([value.lower() for value in _look_up(root / "spk2gender", speakers)])
    if (root / "feats.scp").exists():
        entries = dict(zip(ids, _look_up(root / "feats.scp", ids), strict=True))
        features = _arrays(entries, root / "feats.scp")

    sessions = ids
    spans: list[tuple[float, float | None]] = [(0, None)] * len(ids)
    if (root / "segments").exists():
        segments = [_segment(line, root) for line in _look_up(root / "segments", ids)]
        sessions, spans = [segment[0] for segment in segments], [segment[1] for segment in segments]
    if (root / "wav.scp").exists():
        files = [
            AudioFile(_locate(entry, root), channel, sample_rate, span)
            for entry, span in zip(_look_up(root / "wav.scp", sessions), spans, strict=True)
        ]
        audio = Lazy(AudioFile.read, files, ids)
    return KaldiData(
        np.array(ids), np.array(speakers), genders, np.array(sessions), audio, features
    )


@dataclass(frozen=True)
class _Entry:
    """Where one array of a script file lies."""

    path: str
    offset: int
    ranges: str | None

    def read(self) -> Array:
        array = read_array_at(self.path, self.offset)
        if self.ranges is None:
            return array
        slices = []
        for axis, text in enumerate(self.ranges.split(",")):
            match = _RANGE.fullmatch(text)
            size = array.shape[axis] if axis < array.ndim else 0
            first, last = (
                map(int, match.groups()) if match else (0, size - 1 if text == ":" else -1)
            )
            if not first <= min(last, size - 1) or last >= size + (0 if axis else _SPARE_ROWS):
                raise ValueError(
                    f"the range [{self.ranges}] does not fit the array of shape {array.shape} at "
                    f"{self.path}:{self.offset}; correct the script file"
                )
            slices.append(slice(first, last + 1))
        return array[tuple(slices)].copy()


def _arrays(entries: dict[str, str], script: PathLike) -> Lazy[Array]:
    sources, located = [], {}
    for key, entry in entries.items():
        match = _ENTRY.fullmatch(entry)
        if match is None or entry.endswith("|"):
            raise ValueError(
                f"{script}: the entry of {key!r} is a command, which voxlr never runs; "
                "have Kaldi write an archive first"
            )
        if match["path"] not in located:
            located[match["path"]] = _locate(match["path"], Path(script).parent)
        sources.append(_Entry(located[match["path"]], int(match["offset"] or 0), match["ranges"]))
    return Lazy(_Entry.read, sources, list(entries))


def _locate(path: str, folder: Path) -> str:
    if path.endswith("|"):
        return path
    return os.path.abspath(path if os.path.exists(path) else folder / path)


def _read_pairs(path: PathLike) -> dict[str, str]:
    """The lines of a file, each a key and the rest."""
    pairs: dict[str, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        fields = line.strip().split(maxsplit=1)
        if fields and (len(fields) < 2 or pairs.setdefault(*fields) != fields[1]):
            raise ValueError(
                f"{path}, line {number}: {fields[0][:80]!r} has no value, or a second one; "
                "give each key one line"
            )
    if not pairs:
        raise ValueError(f"{path} is empty; check the step that made it")
    return pairs


def _look_up(path: Path, keys: list[str]) -> list[str]:
    pairs = _read_pairs(path)
    if missing := [key for key in keys if key not in pairs]:
        raise ValueError(
            f"{path} lacks {len(missing)} key(s), such as {missing[0]!r}; "
            "run Kaldi's fix_data_dir.sh on the folder"
        )
    return [pairs[key] for key in keys]


def _segment(line: str, root: Path) -> tuple[str, tuple[float, float | None]]:
    try:
        recording, start, end = line.split()
        if float(end) == -1 and 0 <= float(start) < 1e9:
            return recording, (float(start), None)
        if 0 <= float(start) < float(end) < 1e9:
            return recording, (float(start), float(end))
    except ValueError:
        pass
    raise ValueError(
        f"{root / 'segments'} has {line[:80]!r} after an utterance; "
        "give a recording, a start and a later end, in seconds"
    )
