"""A corpus from a manifest, RTTM, a Kaldi data directory, or folders."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from voxlr._audio import AudioFile, Channel, Span, find_audio
from voxlr._core import Array, Lazy, PathLike, warn, with_side
from voxlr._tables import read_lines
from voxlr.datasets._corpus import GENDERS, Corpus
from voxlr.datasets._json_manifests import SUFFIXES, read_json_manifest
from voxlr.datasets._manifest import read_manifest, read_spans
from voxlr.datasets._turns import read_turns, with_turns
from voxlr.io import read_kaldi_dir

_MANIFESTS = ("manifest.tsv", "manifest.csv", "manifest.txt")
_RTTM = (".rttm", ".rttm.gz")


def load_corpus(
    path: PathLike,
    *,
    channel: Channel = None,
    sample_rate: int | None = None,
    shared_speakers: bool | None = None,
) -> Corpus:
    """List a corpus's recordings and their labels. No audio is read yet.

    Parameters
    ----------
    path : path
        A manifest, or a folder with ``manifest.tsv`` or ``manifest.csv``: a table with the columns
        path and speaker, and optionally utterance, session, gender, subset, channel, start and
        stop. Paths are relative to it. Or NeMo's or lhotse's JSON manifest. Or an RTTM file, or a
        folder of them, beside the audio. Or a Kaldi data directory. Or folders laid out as
        ``speaker/file``, ``speaker/session/file`` or, like LibriSpeech,
        ``subset/speaker/session/file``; genders then come from LibriSpeech's ``SPEAKERS.TXT``, in
        that folder or the one above.
    channel : int or {"a", "b"}, optional
        The channel to read, counted from 0, where the corpus names none. Without it, such turns
        of an RTTM file are read from the side of a call on which their speaker talks.
    sample_rate : int, optional
        Resample to this rate, in Hz.
    shared_speakers : bool, optional
        For RTTM, whether a name stands for one person in all recordings. If not, a speaker is
        ``recording/name``. By default it does, unless names such as ``spk0`` or ``A`` recur, and a
        warning says which was taken.

    Returns
    -------
    corpus : Corpus
        With no sessions given, each file, or each channel of one, is a session of its own.

    See Also
    --------
    simulate : A corpus with no files.
    voxlr.io.read_kaldi_dir : A Kaldi directory's features too.
    voxlr.pipeline.train : A system from a corpus.

    Notes
    -----
    A manifest's times are in the unit that their headings name, as in ``start_ms`` or
    ``end_sample``. With no unit, fractions and small numbers are seconds, and a table with all
    of SpeechBrain's headings counts samples. Other whole numbers need one file to be read, to see
    which unit fits it.
    """
    root = Path(path).absolute()
    if not root.exists():
        raise FileNotFoundError(f"{path} does not exist; give a corpus's folder or manifest")
    if (root / "wav.scp").exists():
        data = read_kaldi_dir(root, channel=channel, sample_rate=sample_rate)
        assert data.audio is not None
        return Corpus(data.audio, data.ids, data.speakers, data.sessions, data.genders)

    lists, folder = ([root], root.parent) if root.is_file() else (_lists_in(root), root)
    headings: dict[str, str] = {}
    spans: list[Span] | None = None
    is_rttm = bool(lists) and lists[0].name.lower().endswith(_RTTM)
    if not lists:
        columns = _from_folders(root)
    elif is_rttm:
        columns, spans = read_turns(lists, shared_speakers)
    elif len(lists) > 1:
        raise ValueError(f"{path} has both {lists[0].name} and {lists[1].name}; name one")
    elif lists[0].name.lower().endswith(SUFFIXES):
        columns, spans = read_json_manifest(lists[0], channel)
    else:
        columns, headings = read_manifest(lists[0])
    for row, name in enumerate(columns["path"] if lists else (), start=1):
        if "://" in name or name.rstrip().endswith("|"):
            raise ValueError(
                f"{path} has a command or an address in entry {row}, which voxlr never runs or "
                "fetches; save the audio as files, and list those"
            )

    paths = [PurePosixPath(name.replace("\\", "/")) for name in columns["path"]]
    sides = columns.get("channel", [""] * len(paths))
    channels = [_channel(text) if text else channel for text in sides]
    files = [
        AudioFile(os.path.abspath(folder / name), side, sample_rate)
        for name, side in zip(paths, channels, strict=True)
    ]
    if missing := [file.path for file in files if not os.path.isfile(file.path)]:
        raise FileNotFoundError(
            f"{path} lists {len(missing)} missing file(s), such as {missing[0]}; "
            "give paths relative to the manifest"
        )
    if headings:
        spans = read_spans(lists[0], columns, headings, lambda row: _seconds(files[row]))
    if spans:
        files = [replace(file, span=span) for file, span in zip(files, spans, strict=True)]
    if is_rttm:
        files = with_turns(files, columns["speaker"])
    ids = columns.get("id") or _ids(paths, columns)
    name, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} lists the recording {name!r} {count} times; keep one of them")

    speakers = columns["speaker"]
    _check_spellings(speakers, path)
    return Corpus(
        Lazy(AudioFile.read, files, ids),
        np.array(ids),
        np.array(speakers),
        np.array(columns.get("session") or _sessions(files, ids)),
        _genders(columns["gender"], speakers, path) if "gender" in columns else None,
        np.array(columns["subset"]) if "subset" in columns else _subsets(paths, speakers),
    )


def _lists_in(root: Path) -> list[Path]:
    """The files that describe a folder's corpus, of the first kind that it has."""
    files = {path: path.name.lower() for path in sorted(root.iterdir()) if path.name[0] != "."}
    jsons = {path: name for path, name in files.items() if name.endswith(SUFFIXES)}
    rttms = [path for path, name in files.items() if name.endswith(_RTTM)]
    return (
        [path for path, name in files.items() if name in _MANIFESTS]
        or [path for path, name in jsons.items() if "supervisions" in name]
        or [path for path, name in jsons.items() if "cuts" in re.split(r"[\W_]", name)]
        or [path for path, name in jsons.items() if "manifest" in name and _is_nemo(path)]
        # With audio only in subfolders, those name the speakers.
        or (rttms if rttms and any(len(path.parts) == 1 for path in find_audio(root)) else [])
    )


def _is_nemo(path: Path) -> bool:
    return any('"audio_filepath"' in line for line in islice(read_lines(path), 10))


def _from_folders(root: Path) -> dict[str, list[str]]:
    paths = find_audio(root)
    depth = len(paths[0].parts)
    if not 2 <= depth <= 4 or any(len(path.parts) != depth for path in paths):
        odd = next((path for path in paths if len(path.parts) != depth), paths[0])
        raise ValueError(
            f"cannot tell the speaker of {root / odd}; lay every file out as speaker/file, "
            "speaker/session/file or subset/speaker/session/file, or write a manifest"
        )
    columns = {"path": [str(path) for path in paths]}
    columns["speaker"] = [path.parts[-min(depth, 3)] for path in paths]
    if depth > 2:
        columns["session"] = [path.parts[-2] for path in paths]
    for listing in (root / "SPEAKERS.TXT", root.parent / "SPEAKERS.TXT"):
        if listing.exists():
            rows = [line.split("|") for line in read_lines(listing) if line[:1] != ";"]
            sex_of = {row[0].strip(): row[1].strip() for row in rows if len(row) > 1}
            if set(columns["speaker"]) <= set(sex_of):
                return columns | {"gender": [sex_of[speaker] for speaker in columns["speaker"]]}
    return columns


def _ids(paths: list[PurePosixPath], columns: dict[str, list[str]]) -> list[str]:
    """The files' names if those are unique, and else their paths, and else with their starts."""
    starts = columns.get("start", [""] * len(paths))
    for names in (
        [path.stem for path in paths],
        [str(path) for path in paths],
        [
            f"{path}@{start}" if start else str(path)
            for path, start in zip(paths, starts, strict=True)
        ],
    ):
        if "channel" in columns:
            names = [*map(with_side, names, map(str.lower, columns["channel"]))]
        if len(set(names)) == len(names):
            break
    return names


def _sessions(files: list[AudioFile], ids: list[str]) -> list[str]:
    """The spans of one recording share its channel, so they go by the id of the first."""
    first: dict[tuple[str, Channel], str] = {}
    return [
        first.setdefault((file.path, file.channel), name) if file.span != (0, None) else name
        for file, name in zip(files, ids, strict=True)
    ]


def _seconds(file: AudioFile) -> float:
    signal, sample_rate = AudioFile(file.path, 0).read()
    return len(signal) / sample_rate


def _check_spellings(speakers: list[str], source: PathLike) -> None:
    """One person under two names would give non-target trials that are targets."""
    spelling_of: dict[str, str] = {}
    for speaker in dict.fromkeys(speakers):
        plain = unicodedata.normalize("NFKC", speaker).casefold().rstrip(".")
        if (other := spelling_of.setdefault(plain, speaker)) != speaker:
            warn(
                f"{source} has the speakers {other!a} and {speaker!a}, who count as two; "
                "if they are one, spell them alike"
            )
            return


def _channel(text: str) -> Channel:
    return int(text) if text.isdecimal() else text


def _genders(texts: list[str], speakers: list[str], source: PathLike) -> Array:
    gender_of: dict[str, str] = {}
    for text, speaker in zip(texts, speakers, strict=True):
        gender = GENDERS.get(text.lower())
        if gender is None or gender_of.setdefault(speaker, gender) != gender:
            raise ValueError(
                f"{source} gives speaker {speaker!r} the gender {text!r}; give each speaker one of "
                "f and m, or remove the column"
            )
    return np.array([gender_of[speaker] for speaker in speakers])


def _subsets(paths: list[PurePosixPath], speakers: list[str]) -> Array | None:
    """The top folders, if every path is subset/speaker/session/file."""
    pairs = zip(paths, speakers, strict=True)
    if all(len(path.parts) == 4 and path.parts[1] == speaker for path, speaker in pairs):
        return np.array([path.parts[0] for path in paths])
    return None
