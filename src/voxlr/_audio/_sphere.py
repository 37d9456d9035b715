"""NIST SPHERE: a text header, then plain or shorten samples."""

from __future__ import annotations

import io
import re

import numpy as np

from voxlr._audio._source import (
    Excerpt,
    SoundSource,
    check_length,
    cut_short,
    is_slightly_short,
    miscounted,
)

_START = re.compile(rb"NIST_1A\s+(\d{1,7})\s")
_FIELD = re.compile(rb"[ \t]*(\w+)[ \t]+-(?:[ir]|s(\d{1,7}))[ \t](?=[ \t]*([^\s;]*))")
_LINE_END = re.compile(rb"[ \t\r]*[;\n]")
_COMPANDED = {"ulaw": "ULAW", "mu-law": "ULAW", "mulaw": "ULAW", "alaw": "ALAW", "a-law": "ALAW"}
_PCM = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}
_ORDERS = {
    **dict.fromkeys(("01", "012", "0123"), "LITTLE"),
    **dict.fromkeys(("10", "210", "3210"), "BIG"),
}
# shorten may fill its last block.
_SHORTEN_BLOCK = 256


def open_sphere(file: Excerpt, doubts: list[str]) -> SoundSource:
    """The samples after the header. As in sph2pipe, the file's size outranks the header's count."""
    fields, header_size = _header(file)
    n_channels, rate = _number(fields, "channel_count"), _number(fields, "sample_rate")
    claimed = _number(fields, "sample_count", default=0)
    if not (0 < n_channels <= 1024 and 0 < rate < 1 << 31):
        raise ValueError(f"it is damaged, with {n_channels} channel(s) at {rate} Hz; restore it")
    body = Excerpt(file, header_size, file.size - header_size)
    if is_shorten := body.at(0, 4) == b"ajkg":
        check_length(max(claimed, body.size // 4))
        content, subtype, width = _unshorten(body.at(0, body.size), n_channels, fields)
        body, order = Excerpt(io.BytesIO(content), 0, len(content)), "LITTLE"
    else:
        subtype, width, order = _plain_coding(fields, doubts)

    frame = width * n_channels
    held = body.size // frame
    if is_shorten and claimed and 0 < held - claimed < _SHORTEN_BLOCK:
        held = claimed
    # Some headers count the samples of all channels together.
    is_whole = claimed == held * n_channels or is_shorten
    if claimed > held and not (is_whole or is_slightly_short(claimed * frame, body.size, 1024)):
        raise cut_short(claimed, held, "samples")
    if claimed not in (0, held):
        doubts.append(miscounted(claimed, held, "samples"))
    layout = {"samplerate": rate, "channels": n_channels, "subtype": subtype, "endian": order}
    return SoundSource(Excerpt(body, 0, held * frame), {"format": "RAW", **layout}, is_shorten)


def _header(file: Excerpt) -> tuple[dict[str, str], int]:
    """The first word of each field, and the header's size."""
    start = _START.match(file.at(0, 64))
    text = file.at(0, int(start[1])) if start else b""
    fields: dict[str, str] = {}
    position = start.end() if start else 0
    while start and not text.startswith(b"end_head", position):
        if field := _FIELD.match(text, position):
            fields[field[1].decode().lower()] = field[3].decode("latin-1").lower()
            # A string may hold line ends and semicolons, but writers also misstate its length.
            end = field.end() + int(field[2] or 0)
            position = end if _LINE_END.match(text, end) else field.end()
        if not (position := text.find(b"\n", position) + 1):
            break
    if not start or not position or len(text) < int(start[1]):
        raise ValueError("its SPHERE header is damaged or truncated; restore it")
    return fields, len(text)


def _number(fields: dict[str, str], name: str, default: int | None = None) -> int:
    try:
        return max(round(float(fields.get(name, str(default)))), 0)
    except (OverflowError, ValueError):
        raise ValueError(f"its SPHERE header is damaged: it has no {name}; restore it") from None


def _plain_coding(fields: dict[str, str], doubts: list[str]) -> tuple[str, int, str]:
    """libsndfile's subtype, the bytes of a sample, and their order."""
    order = fields.get("sample_byte_format")
    coding = fields.get("sample_coding", order if order in _COMPANDED else "pcm").rstrip(",")
    width = _number(fields, "sample_n_bytes", default=1 if coding in _COMPANDED else 2)
    if fields.get("channels_interleaved") == "false" and _number(fields, "channel_count") > 1:
        raise _unknown_coding(fields, "its channels are not interleaved")
    if coding in _COMPANDED and width == 1:
        return _COMPANDED[coding], 1, "LITTLE"
    if coding != "pcm" or width not in _PCM or (width > 1 and order not in (*_ORDERS, None)):
        raise _unknown_coding(fields, f"{width} byte(s) in the order {order}")
    if (width > 1 and order is None) or (width == 1 and "sample_coding" not in fields):
        doubts.append("its header lacks a coding or byte order; check that little-endian PCM fits")
    return _PCM[width], width, _ORDERS.get(order or "", "LITTLE")


def _unshorten(stream: bytes, n_channels: int, fields: dict[str, str]) -> tuple[bytes, str, int]:
    """All samples, their subtype and their width. desphere's own reader trusts the header."""
    import desphere
    from desphere import shorten

    try:
        if desphere.native_available():
            from desphere_native import shorten_to_pcm

            found, _, content = shorten_to_pcm(stream)
            result = bytes(content), "PCM_16", 2
        else:
            values, kind, found = shorten.decode(stream)
            if kind == "ulaw":
                result = bytes(values), "ULAW", 1
            else:
                result = np.clip(values, -32768, 32767).astype("<i2").tobytes(), "PCM_16", 2
    except (desphere.DesphereError, ValueError) as error:
        raise _unknown_coding(fields, f"shorten version {stream[4:5].hex()}: {error}") from error
    if found != n_channels:
        raise _unknown_coding(fields, f"{found} channel(s), where the header has {n_channels}")
    return result


def _unknown_coding(fields: dict[str, str], detail: str) -> ValueError:
    return ValueError(
        f"it is damaged, or its coding {fields.get('sample_coding', 'pcm')!r} cannot be read "
        f"({detail}); restore it, or convert it with sph2pipe"
    )
