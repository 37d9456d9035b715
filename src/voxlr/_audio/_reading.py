"""One audio file to one signal."""

import io
import os
import re
from numbers import Integral
from pathlib import Path

import desphere
import numpy as np
import soundfile

from voxlr._audio._resampling import resample
from voxlr._files import PathLike
from voxlr._validation import Array, as_sample_rate, check_finite

Channel = int | str | None

_BLOCK_SAMPLES = 1 << 20
_MAX_SAMPLES = 1 << 31
# A program that writes to a pipe cannot go back for the sizes, so it puts 0 or about 2 or 4 GiB.
_PLACEHOLDERS = (range(0x7F00_0000, 0x8001_0000), range(0xFFFF_0000, 1 << 32))
# libsndfile reads a cut file without complaint, but its log shows the cut.
_SIZE_IN_LOG = re.compile(
    r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_CUT_IN_LOG = re.compile(
    "lacks an end-of-stream bit|Junk after the last page|Seems to be a truncated file"
)


def read_audio(
    path: PathLike, *, channel: Channel = None, sample_rate: int | None = None
) -> tuple[Array, int]:
    """Read WAV, FLAC, MP3, Ogg, NIST SPHERE (shorten too) or any other format of soundfile.

    Parameters
    ----------
    path : path
        The content decides the format, not the name.
    channel : int or {"a", "b"}, optional
        Counted from 0. A file with several channels needs it: they are never averaged, because the
        sides of a call are two people.
    sample_rate : int, optional
        Resample to this rate.

    Returns
    -------
    signal : (samples,), float32 in [-1, 1]
    sample_rate : int
    """
    return read_span(path, channel, sample_rate, (0, None))


def read_span(
    path: PathLike, channel: Channel, sample_rate: int | None, span: tuple[float, float | None]
) -> tuple[Array, int]:
    """`read_audio` from a start to an end in seconds, where None is the end of the file."""
    try:
        source = _readable(path)
        with soundfile.SoundFile(source) as file:
            _check_whole(file)
            signal, rate = (
                _read(file, _channel_index(channel, file.channels), span),
                file.samplerate,
            )
    except (soundfile.SoundFileError, desphere.DesphereError) as error:
        cause = getattr(error, "error_string", error)
        raise ValueError(
            f"{path} is damaged or is not audio ({cause}); restore it, or convert it to WAV"
        ) from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    wanted = rate if sample_rate is None else as_sample_rate(sample_rate)
    return resample(signal, rate, wanted), wanted


def _readable(path: PathLike) -> str | io.BytesIO:
    """The path, or a WAV copy in memory where libsndfile would refuse or misread the file."""
    with open(path, "rb") as file:
        head = file.read(4096)
    if not head:
        raise ValueError("the file is empty; restore it or leave it out")
    if head.startswith(b"NIST_1A"):
        return _readable_sphere(path)
    # A data size of 0 is a placeholder unless the RIFF size accounts for what follows it.
    empty = re.search(b"data\0\0\0\0", head) if head.startswith(b"RIFF") else None
    riff_end = 8 + int.from_bytes(head[4:8], "little")
    if empty and not empty.end() < riff_end <= os.path.getsize(path):
        content = bytearray(Path(path).read_bytes())
        content[4:8] = content[empty.end() - 4 : empty.end()] = b"\xff" * 4
        return io.BytesIO(content)
    # soundfile takes a name that ends in .raw for audio without a header.
    is_raw = Path(path).suffix.lower() == ".raw"
    return io.BytesIO(Path(path).read_bytes()) if is_raw else os.fspath(path)


def _readable_sphere(path: PathLike) -> io.BytesIO:
    content = Path(path).read_bytes()
    header = desphere.SphereHeader.parse(content)
    if "shorten" in header.sample_coding:
        content = desphere.transcode_bytes(content)
        held = soundfile.info(io.BytesIO(content)).frames
    else:
        content = content[: header.header_size + header.expected_data_bytes]
        held = (len(content) - header.header_size) // (header.channel_count * header.sample_n_bytes)
    if held < header.sample_count:
        raise _cut_short(f"{header.sample_count} samples", held)
    return io.BytesIO(content)


def _check_whole(file: soundfile.SoundFile) -> None:
    for claimed, held in (map(int, pair) for pair in _SIZE_IN_LOG.findall(file.extra_info)):
        if claimed > held and not any(claimed in sizes for sizes in _PLACEHOLDERS):
            raise _cut_short(f"{claimed} bytes", held)
    if _CUT_IN_LOG.search(file.extra_info):
        raise ValueError("the file is cut short; copy or download it again")


def _cut_short(claimed: str, held: int) -> ValueError:
    return ValueError(
        f"the file is truncated: its header claims {claimed} but it holds {held}; "
        "copy or download it again"
    )


def _channel_index(channel: Channel, n_channels: int) -> int:
    if channel is None and n_channels > 1:
        raise ValueError(
            f"the file has {n_channels} channels; choose one with channel=0 to {n_channels - 1}"
        )
    index = {"a": 0, "b": 1}.get(channel.lower()) if isinstance(channel, str) else channel or 0
    if not isinstance(index, Integral) or not 0 <= index < n_channels:
        raise ValueError(
            f"there is no channel {channel!r} among its {n_channels}; count from 0, or from 'a'"
        )
    return int(index)


def _read(file: soundfile.SoundFile, channel: int, span: tuple[float, float | None]) -> Array:
    """Read in blocks, so that memory follows the samples that are there and not the header."""
    start = round(span[0] * file.samplerate)
    stop = file.frames if span[1] is None else round(span[1] * file.samplerate)
    # Kaldi, too, lets a segment overshoot its recording by half a second.
    if start > file.frames or stop > file.frames + file.samplerate / 2:
        raise ValueError(
            f"the segment ends after the audio's {file.frames / file.samplerate:g} s; correct it"
        )
    if start:
        file.seek(start)
    wanted, size = min(stop, file.frames) - start, max(_BLOCK_SAMPLES // file.channels, 1)
    if _MAX_SAMPLES < wanted < np.iinfo(np.int64).max:
        raise ValueError(
            f"it claims {wanted:,} samples, over the limit of {_MAX_SAMPLES:,}; split it"
        )
    blocks, count = [], 0
    while len(block := file.read(min(size, wanted - count), "float32", always_2d=True)):
        blocks.append(np.ascontiguousarray(block[:, channel]))
        count += len(block)
    # Only an MP3 with a Xing or Info header states its length; libsndfile guesses the others'.
    is_stated = wanted <= _MAX_SAMPLES and (file.format != "MP3" or _has_length_tag(file.name))
    if count < wanted and is_stated:
        raise _cut_short(f"{wanted} samples", count)
    if count == 0:
        raise ValueError("the file holds no samples; restore it or leave it out")
    signal = np.concatenate(blocks)
    check_finite(signal, "the audio")
    return signal


def _has_length_tag(source: str | io.BytesIO) -> bool:
    content = source.getvalue() if isinstance(source, io.BytesIO) else Path(source).read_bytes()
    return re.search(b"\0(Xing|Info)\0\0\0", content) is not None
