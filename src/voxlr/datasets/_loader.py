"""A corpus from a manifest, a Kaldi data directory, or folders."""

import os
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np

from voxlr._audio import AudioFile, Channel
from voxlr._files import PathLike
from voxlr._lazy import Lazy
from voxlr._validation import Array
from voxlr.datasets._corpus import Corpus
from voxlr.io import read_kaldi_dir
from voxlr.io._audio_sets import find_audio
from voxlr.io._table import candidate_tables, filled_width, match_names
from voxlr.io._text import read_text

_ALIASES = {
    "path": ("path", "filepath", "audiopath", "wavpath", "file", "filename", "audio", "wav"),
    "speaker": ("speaker", "speakerid", "spk", "spkid", "subject", "subjectid"),
    "id": ("utterance", "utteranceid", "utt", "uttid", "id", "recording", "recordingid"),
    "session": ("session", "sessionid", "chapter", "chapterid"),
    "gender": ("gender", "sex"),
    "subset": ("subset", "split", "partition"),
    "channel": ("channel", "side"),
}
_GENDERS = {"f": "f", "female": "f", "m": "m", "male": "m"}
_MANIFESTS = ("manifest.tsv", "manifest.csv", "manifest.txt")


def load_corpus(
    path: PathLike, *, channel: Channel = None, sample_rate: int | None = None
) -> Corpus:
    """List a corpus's recordings and their labels. No audio is read yet.

    Parameters
    ----------
    path : path
        A manifest, or a folder with ``manifest.tsv`` or ``manifest.csv``: a table with the columns
        path and speaker, and optionally utterance, session, gender, subset and channel. Paths are
        relative to it. Or a Kaldi data directory. Or folders laid out as ``speaker/file``,
        ``speaker/session/file`` or, like LibriSpeech, ``subset/speaker/session/file``; genders then
        come from LibriSpeech's ``SPEAKERS.TXT``, in that folder or the one above.
    channel, sample_rate
        As for `read_audio`.

    Notes
    -----
    With no sessions given, each recording is a session of its own.
    """
    root = Path(path).absolute()
    if not root.exists():
        raise FileNotFoundError(f"{path} does not exist; give a corpus's folder or manifest")
    if (root / "wav.scp").exists():
        data = read_kaldi_dir(root, channel=channel, sample_rate=sample_rate)
        assert data.audio is not None
        return Corpus(data.audio, data.ids, data.speakers, data.sessions, data.genders)

    manifests = [root] if root.is_file() else sorted(root.iterdir())
    manifests = [file for file in manifests if file == root or file.name.lower() in _MANIFESTS]
    if len(manifests) > 1:
        raise ValueError(f"{path} has both {manifests[0].name} and {manifests[1].name}; name one")
    columns = _from_manifest(manifests[0]) if manifests else _from_folders(root)
    folder = manifests[0].parent if manifests else root

    paths = [PurePosixPath(name.replace("\\", "/")) for name in columns["path"]]
    channels = [_channel(text) for text in columns.get("channel", [])] or [channel] * len(paths)
    files = [
        AudioFile(os.path.abspath(folder / name), side, sample_rate)
        for name, side in zip(paths, channels, strict=True)
    ]
    if missing := [file.path for file in files if not os.path.isfile(file.path)]:
        raise FileNotFoundError(
            f"{path} lists {len(missing)} missing file(s), such as {missing[0]}; "
            "give paths relative to the manifest"
        )
    ids = columns.get("id") or _ids(paths, columns.get("channel"))
    name, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} lists the recording {name!r} {count} times; keep one of them")

    speakers = columns["speaker"]
    return Corpus(
        Lazy(AudioFile.read, files, ids),
        np.array(ids),
        np.array(speakers),
        np.array(columns.get("session", ids)),
        _genders(columns["gender"], speakers, path) if "gender" in columns else None,
        np.array(columns["subset"]) if "subset" in columns else _subsets(paths, speakers),
    )


def _from_manifest(path: Path) -> dict[str, list[str]]:
    required = {role: _ALIASES[role] for role in ("path", "speaker")}
    for table in candidate_tables(path):
        if (header := table.find_header(required, least=2)) is not None:
            break
    else:
        raise ValueError(f"{path} has no header that names a path and a speaker column; add one")
    names = table.head[header]
    cells = table.read(header + 1, filled_width(names))
    columns = {}
    for role, index in match_names(names, _ALIASES).items():
        texts = cells[index].texts().tolist()
        if all(texts):
            columns[role] = texts
        elif any(texts) or role in required:
            raise ValueError(f"{path} has no {role} in data row {texts.index('') + 1}; fill it in")
    return columns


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
            rows = [line.split("|") for line in read_text(listing).splitlines() if line[:1] != ";"]
            sex_of = {row[0].strip(): row[1].strip() for row in rows if len(row) > 1}
            if set(columns["speaker"]) <= set(sex_of):
                return columns | {"gender": [sex_of[speaker] for speaker in columns["speaker"]]}
    return columns


def _ids(paths: list[PurePosixPath], sides: list[str] | None) -> list[str]:
    """The files' names if those are unique, and else their paths."""
    endings = [f":{side.lower()}" for side in sides] if sides else [""] * len(paths)
    stems = [path.stem + ending for path, ending in zip(paths, endings, strict=True)]
    if len(set(stems)) == len(stems):
        return stems
    return [f"{path}{ending}" for path, ending in zip(paths, endings, strict=True)]


def _channel(text: str) -> Channel:
    return int(text) if text.isdecimal() else text


def _genders(texts: list[str], speakers: list[str], source: PathLike) -> Array:
    gender_of: dict[str, str] = {}
    for text, speaker in zip(texts, speakers, strict=True):
        gender = _GENDERS.get(text.lower())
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
