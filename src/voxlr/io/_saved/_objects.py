"""Trained objects in one .npz file."""

from __future__ import annotations

from typing import Any

from voxlr._core import PathLike, read_saved, write_saved
from voxlr.io._saved._version_1 import from_version_1
from voxlr.io._saved._version_2 import from_version_2
from voxlr.io._saved._version_3 import from_version_3


def save(path: PathLike, obj: object) -> None:
    """Save a trained object: a whole system, or any part of one. A failure leaves the old file.

    Arrays, and dicts, lists and tuples of any of these, can be saved too. The file is an .npz that
    numpy alone can open, whatever its name. Of a network, it holds the path and the digest,
    and of a user's own encoder the id.

    Parameters
    ----------
    path : path
        The file to write.
    obj : object
        What to save.

    See Also
    --------
    load : Reads it back.

    Examples
    --------
    >>> from voxlr.gmm import GMM
    >>> save("ubm.npz", GMM([1.0], [[2.0]], [[3.0]]))
    >>> load("ubm.npz").means
    array([[2.]])
    """
    write_saved(path, obj)


def load(path: PathLike) -> Any:
    """Load what `save` wrote, in this release or an earlier one. Nothing is unpickled.

    Parameters
    ----------
    path : path
        A file from `save`.

    Returns
    -------
    obj : object
        What was saved.

    See Also
    --------
    save : Writes such a file.
    """
    return read_saved(path, (from_version_1, from_version_2, from_version_3))
