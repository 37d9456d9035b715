"""A text file's content, whatever program saved it."""

import gzip
import io
import os
import zlib
from pathlib import Path

from voxlr._files import PathLike

MAX_BYTES = 8 << 30
_CHUNK_BYTES = 1 << 24


def read_text(path: PathLike) -> str:
    """Read UTF-8, UTF-16 with a byte-order mark, or Windows-1252; gzip is unpacked."""
    from bs4.dammit import UnicodeDammit

    content = _read_bytes(path)
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise ValueError(f"{path} is not a text file; save it as CSV or text, in UTF-8")
    return text


def _read_bytes(path: PathLike) -> bytes:
    too_large = ValueError(f"{path} is over the limit of {MAX_BYTES:,} bytes of text; split it")
    if os.path.getsize(path) > MAX_BYTES:
        raise too_large
    content = Path(path).read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    chunks = []
    try:
        with gzip.open(io.BytesIO(content)) as unpacked:
            while chunk := unpacked.read(_CHUNK_BYTES):
                chunks.append(chunk)
                if unpacked.tell() > MAX_BYTES:
                    raise too_large
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is a damaged gzip file ({error}); copy it again") from error
    return b"".join(chunks)
