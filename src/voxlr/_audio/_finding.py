"""The audio files under a folder."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePosixPath

from voxlr._core import PathLike, warn

_PLAIN = {".aif", ".aiff", ".au", ".caf", ".flac", ".mp3", ".nist", ".ogg", ".opus", ".sph", ".wav"}
# People convert these in place, and keep the original beside the copy.
_ORIGINALS = {
    *(".3gp", ".3gpp", ".aac", ".ac3", ".aifc", ".amr", ".ape", ".awb", ".bwf", ".m4a", ".m4b"),
    *(".mka", ".mp2", ".mp4", ".oga", ".rf64", ".shn", ".snd", ".spx", ".w64", ".wave", ".webm"),
    *(".wma", ".wv", ".wv1", ".wv2"),
    *(".3g2", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mpeg", ".mpg", ".mxf"),
    *(".ogv", ".vob", ".wmv"),
}
# TypeScript's files end in these too, so their content decides.
_TRANSPORT = {".mts", ".ts"}
HEAD_BYTES = 400
_HEADERLESS = {".al", ".alaw", ".g722", ".g729", ".gsm", ".pcm", ".raw", ".ul", ".ulaw", ".vox"}
_SIGNATURE = re.compile(
    rb"RIF[FX]....(WAVE|AVI )|RF64|FORM....AIF|NIST_1A|fLaC|OggS|ID3|\.snd|caff|ajkg|#!AMR|#!SILK"
    rb"|.ds[s2]|FLV|\x1aE\xdf\xa3|0&\xb2u|....ftyp(?!hei|avif|mif1)|\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]"
    rb"|\x02#!SILK|\0\0\x01\xba|\x06\x0e\+4|(....)?G.{187}(....)?G.{187}(....)?G",
    re.DOTALL,
)


def find_audio(root: PathLike) -> list[PurePosixPath]:
    """The audio files under a folder, relative to it and sorted.

    Hidden files are left out. A warning names any other audio that is.
    """
    if not os.path.isdir(root):
        raise FileNotFoundError(f"{root} is not a folder; check the path")
    paths = sorted(_walk(root))
    plain = {path.with_suffix("") for path in paths if path.suffix.lower() in _PLAIN}
    audio, left_out = [], []
    for path in paths:
        suffix = path.suffix.lower()
        is_original = suffix in _ORIGINALS or (suffix in _TRANSPORT and _is_audio(Path(root, path)))
        if suffix in _PLAIN or (is_original and path.with_suffix("") not in plain):
            audio.append(path)
        elif suffix in _ORIGINALS | _HEADERLESS or (
            suffix != ".txt" and _is_audio(Path(root, path))
        ):
            left_out.append(path)
    if left_out:
        warn(
            f"{root}: left out {len(left_out):,} audio file(s), such as {left_out[0]}, which have "
            "an unusual suffix or a copy in another format; to use them, list them by path"
        )
    if not audio:
        raise ValueError(f"{root} holds no file that ends in {', '.join(sorted(_PLAIN))} or .m4a")
    return audio


def has_signature(head: bytes) -> bool:
    """Whether a file's first bytes are those of a format of audio or video."""
    return _SIGNATURE.match(head) is not None


def _walk(root: PathLike) -> list[PurePosixPath]:
    def report(error: OSError) -> None:
        warn(f"left out the folder {error.filename} ({error.strerror}); check its permissions")

    found, visited = [], set()
    for folder, subfolders, names in os.walk(root, onerror=report, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if name[0] != "." and os.path.realpath(os.path.join(folder, name)) not in visited
        ]
        inside = PurePosixPath(Path(folder).relative_to(root).as_posix())
        found += [inside / name for name in names if name[0] != "."]
    return found


def _is_audio(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return has_signature(file.read(HEAD_BYTES))
