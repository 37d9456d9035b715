"""Writing a file so that a failure leaves the old one intact, and reading arrays back safely."""

import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, BinaryIO, TypeAlias

import numpy as np

from voxlr._validation import Array

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only once it is written whole."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: create the folder {target.parent} first")
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read_npy(file: IO[bytes], size: int) -> Array:
    """Read an array from a .npy stream of `size` bytes. Pickles and false sizes are refused."""
    try:
        version = np.lib.format.read_magic(file)
        if version != (1, 0):
            raise ValueError(f"it has .npy version {version}")
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    except (SyntaxError, TokenError, TypeError) as error:
        raise ValueError("an array's header is damaged") from error
    if dtype.hasobject:
        raise ValueError("it holds a pickle, which could run code")
    if prod(shape) * max(dtype.itemsize, 1) != size - file.tell():
        raise ValueError("an array is not of the size that its header claims")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_npz(path: PathLike) -> dict[str, Array]:
    """Read every array of an uncompressed .npz file. A damaged one raises `ValueError`."""
    with open(path, "rb") as file:
        if file.read(1) == b"\x80":
            raise ValueError("it is a pickle, which could run code")
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if sum(member.file_size for member in members) > os.path.getsize(path):
                    raise ValueError("it is compressed, or claims more than it holds")
                return {
                    member.filename.removesuffix(".npy"): read_npy(
                        archive.open(member), member.file_size
                    )
                    for member in members
                }
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise ValueError(f"it is not a whole .npz archive ({error})") from error
