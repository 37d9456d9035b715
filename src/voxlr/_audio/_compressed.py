"""FLAC, MP3 and Ogg, of which libsndfile reads only as much as it expects."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import soundfile

from voxlr._audio._ffmpeg import EXTRA, decode_with_ffmpeg, has_ffmpeg
from voxlr._audio._source import (
    CUT_IN_A_PACKET,
    Channel,
    Excerpt,
    SoundSource,
    Stream,
    check_length,
    columns_of,
    cut_short,
    joined,
    miscounted,
)
from voxlr._core import Array

_MPEG_FRAME = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff][\x00-\xef]")
# In an MP3's first frame: flags, the number of frames and, usually, the number of bytes.
_LENGTH_TAG = re.compile(rb"(?:Xing|Info)\0\0\0(.)....(....)", re.DOTALL)
# After the samples that such a tag counts, a few frames of padding may follow.
_MP3_PADDING_BYTES = 4500
# The flags of an Ogg page that begins or ends a stream.
_BEGINS, _ENDS = 2, 4


def decode_flac(file: Excerpt, channel: Channel, doubts: list[str]) -> tuple[Array, int]:
    """Decode with the count in STREAMINFO set to 0, which stands for an unknown length."""
    file = _without_tags(file)
    head = file.at(0, 26).ljust(26, b"\0")
    claimed, block_size = int.from_bytes(head[21:]) % (1 << 36), int.from_bytes(head[10:12])
    check_length(claimed)
    with SoundSource(
        Excerpt(file, 0, file.size, 21, bytes([head[21] & 0xF0, 0, 0, 0, 0]))
    ).open() as flac:
        signal, rate = joined(_flac_blocks(flac, channel, claimed)), flac.samplerate
    # Only the last block of a finished file is short.
    is_finished = head[8:10] == head[10:12] and len(signal) % max(block_size, 1) > 0
    if len(signal) < claimed and not is_finished:
        raise cut_short(claimed, len(signal), "samples")
    if claimed not in (0, len(signal)):
        doubts.append(miscounted(claimed, len(signal), "samples"))
    return signal, rate


def decode_mp3(file: Excerpt, channel: Channel, doubts: list[str]) -> tuple[Array, int]:
    """Without a length tag, libsndfile estimates the length from the first frame."""
    file = _without_tags(file)
    tag = _LENGTH_TAG.search(file.at(0, 64))
    with SoundSource(file).open() as mp3:
        claimed = mp3.frames
        check_length(claimed if tag else 0)
        # A mono start may be followed by stereo, which has the channel.
        n_channels = mp3.channels
        signal = joined(mp3.blocks_of(channel if n_channels > 1 else None, claimed))
        rate = mp3.samplerate
        position = file.tell()
    # It also stops where the rate or the channels change, just after that frame's header.
    unread, around = file.size - position, file.at(max(position - 4, 0), 7)
    is_audio = b"ID3" in around or _MPEG_FRAME.search(around)
    goes_on = is_audio and unread > (_MP3_PADDING_BYTES if tag else 0)
    if goes_on and (has_ffmpeg() or unread >= file.size // 100):
        del signal
        cause = "it misstates its length, or changes its rate or channels"
        signal, rate = decode_with_ffmpeg(file, channel, doubts, cause, "mp3")
    else:
        columns_of(channel, n_channels)
        if goes_on:
            doubts.append(f"its last {unread} bytes were left out; to read them, install {EXTRA}")
    if tag and len(signal) < claimed and (not tag[1][0] & 2 or int.from_bytes(tag[2]) > file.size):
        raise cut_short(claimed, len(signal), "samples")
    if tag and len(signal) != claimed:
        doubts.append(miscounted(claimed, len(signal), "samples"))
    return signal, rate


def decode_ogg(file: Excerpt, channel: Channel, doubts: list[str]) -> tuple[Array, int]:
    """libsndfile reads one stream of Vorbis or Opus, and leaves out a pause that has no packets."""
    with suppress(soundfile.SoundFileError):
        if _is_one_stream(file):
            with SoundSource(file).open() as ogg:
                check_length(ogg.frames if ogg.frames < 1 << 62 else 0)
                signal = joined(ogg.blocks_of(channel))
                if len(signal) >= ogg.frames:
                    return signal, ogg.samplerate
            del signal
    cause = "it has pauses, several streams, no end mark or a rare coding, or is damaged"
    return decode_with_ffmpeg(file, channel, doubts, cause)


def _is_one_stream(file: Excerpt) -> bool:
    """Whether no page but the first begins a stream, and none but the last ends one.

    Recorders often leave the last page unmarked, so only a page that lacks its end shows a cut.
    """
    position, flags = 0, []
    while (head := file.at(position, 27 + 255)).startswith(b"OggS"):
        n_segments = head[26] if len(head) > 26 else 0
        position += 27 + n_segments + sum(head[27 : 27 + n_segments])
        if position > file.size:
            raise ValueError(CUT_IN_A_PACKET)
        flags.append(head[5])
    return not any(one & _ENDS or following & _BEGINS for one, following in pairwise(flags))


def _flac_blocks(flac: Stream, channel: Channel, claimed: int) -> Iterator[Array]:
    yield from flac.blocks_of(channel, claimed)
    try:
        yield from flac.blocks_of(channel, 1)
    except soundfile.SoundFileError:
        # What follows the last frame is no audio.
        if claimed:
            return
        raise
    yield from flac.blocks_of(channel)


def _without_tags(file: Excerpt) -> Excerpt:
    """From the first frame or FLAC's signature, to the last byte before an ID3v1 tag."""
    start = 0
    while len(head := file.at(start, 10)) == 10 and head.startswith(b"ID3"):
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
    if head[:4] != b"fLaC" and (frame := _MPEG_FRAME.search(file.at(start, 1 << 16))):
        start += frame.start()
    has_tag = file.size > 128 and file.at(file.size - 128, 3) == b"TAG"
    return Excerpt(file, start, file.size - start - 128 * has_tag)
