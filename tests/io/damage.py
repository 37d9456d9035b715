"""Damaged copies of a file, and what every reader owes them."""

import tracemalloc
import warnings

from hypothesis import strategies as st

_PIECES = st.binary(max_size=4) | st.sampled_from(
    [
        b"\xff\xff\xff\x7f",
        b"\x7f\xff\xff\xff",
        b"\xff" * 8,
        b"\0" * 4,
        b"9" * 12,
        b"-",
        b'"',
        b"\n",
        b" ",
    ]
)


@st.composite
def damaged(draw, content):
    """`content` with a few bytes changed, added or dropped, often in its header; or cut short."""
    result = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, min(len(result), 64)) | st.integers(0, len(result)))
        piece = draw(_PIECES)
        result[start : start + draw(st.sampled_from([len(piece)] * 4 + [0, 1, len(result)]))] = (
            piece
        )
    return bytes(result)


def check_reads_or_refuses(read, path, content):
    """A result or an error that names the file; and little memory either way."""
    path.write_bytes(content)
    message = path.name
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            read(path)
    except (OSError, ValueError) as error:
        message = str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert str(path.parent) in message or path.name in message
    assert peak < 100e6
