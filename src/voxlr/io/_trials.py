"""Trial lists, and the join of scores to their key."""

from dataclasses import replace

import numpy as np

from voxlr._files import PathLike
from voxlr._trials import Trials
from voxlr._validation import Array, check_choice
from voxlr._warnings import warn
from voxlr.io._bosaris import is_hdf5, read_bosaris
from voxlr.io._columns import row_keys, stacked
from voxlr.io._layout import SPOOF, TARGET, Columns
from voxlr.io._listing import Listing, read_listing


def read_trials(
    scores_path: PathLike,
    key_path: PathLike | None = None,
    *,
    columns: Columns | None = None,
    key_columns: Columns | None = None,
    spoof: str | None = None,
) -> Trials:
    """Read a list of scores, a key or a plain trial list; or scores joined to their key by id.

    It knows the lists of VoxCeleb, VoxSRC, Kaldi, NIST and bob, tables with a header, and BOSARIS
    HDF5 files. Text may be gzipped.

    Parameters
    ----------
    scores_path : path
    key_path : path, optional
        The result then has the key's trials, in its order. Each must have a score.
    columns, key_columns : dict, optional
        Where a file's columns are ambiguous, the position (from 0) or heading of its "model",
        "test", "score", "label" and "side". A trial's ids are its model, test and side.
    spoof : {"drop", "nontarget"}, optional
        What becomes of spoofing trials. By default they are dropped with a warning.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("scores.txt").write_text("ann t2 -1.5\\nann t1 2.5\\n")
    >>> _ = Path("key.txt").write_text("ann t1 target\\nann t2 nontarget\\n")
    >>> trials = read_trials("scores.txt", "key.txt")
    >>> trials.scores, trials.labels
    (array([ 2.5, -1.5]), array([ True, False]))
    """
    check_choice(spoof, "spoof", (None, "drop", "nontarget"))
    if key_path is None:
        listing = _read(scores_path, columns, None)
        if listing.ids_name_trials and listing.ids:
            parts = [*listing.ids.values(), *listing.metadata.values()]
            keys = row_keys(parts, len(parts[0].codes))
            _check_repeats(listing, keys, listing.scores, "scores")
            _check_repeats(listing, keys, listing.classes, "labels")
        listing = _without_spoofs(listing, spoof)
    else:
        scored = _read(scores_path, columns, "score")
        listing = _join(scored, _read(key_path, key_columns, "label"), spoof)

    models, tests, sides = (
        listing.ids[role].texts() if role in listing.ids else None
        for role in ("model", "test", "side")
    )
    labels = None if listing.classes is None else listing.classes == TARGET
    metadata = {name: column.texts() for name, column in listing.metadata.items()}
    return Trials(models, tests, listing.scores, labels, sides, metadata)


def _read(path: PathLike, columns: Columns | None, need: str | None) -> Listing:
    listing = read_bosaris(path) if is_hdf5(path) else read_listing(path, columns, need)
    if need and (listing.scores if need == "score" else listing.classes) is None:
        raise ValueError(f"{path} has no {need}s; give the scores first, and then their key")
    return listing


def _without_spoofs(listing: Listing, spoof: str | None) -> Listing:
    if listing.classes is None or spoof == "nontarget" or SPOOF not in listing.classes:
        return listing
    rows = np.flatnonzero(listing.classes != SPOOF)
    if spoof is None:
        warn(
            f"{listing.path}: left out {len(listing.classes) - len(rows):,} spoof trials; "
            "pass spoof='drop' to agree, or spoof='nontarget' to count them"
        )
    return replace(
        listing,
        ids={role: column.take(rows) for role, column in listing.ids.items()},
        scores=None if listing.scores is None else listing.scores[rows],
        classes=listing.classes[rows],
        metadata={name: column.take(rows) for name, column in listing.metadata.items()},
    )


def _join(scored: Listing, key: Listing, spoof: str | None) -> Listing:
    assert scored.scores is not None
    assert key.classes is not None
    roles = [role for role in key.ids if role in scored.ids]
    ids = (stacked([scored.ids[role], key.ids[role]]) for role in roles)
    both = row_keys(ids, len(scored.scores) + len(key.classes))
    scored_keys, key_keys = np.split(both, [len(scored.scores)])
    row_of = np.full(both.max() + 1, -1)
    row_of[scored_keys] = np.arange(len(scored_keys))
    _check_repeats(scored, scored_keys, scored.scores, "scores")
    _check_repeats(key, key_keys, key.classes, "labels")
    if "side" in key.ids and "side" not in roles:
        _check_repeats(key, key_keys, key.ids["side"].codes, "sides, which the scores lack")

    rows = row_of[key_keys]
    is_wanted = (key.classes != SPOOF) | (spoof == "nontarget")
    if len(missing := np.flatnonzero((rows < 0) & is_wanted)):
        raise ValueError(
            f"{len(missing):,} of the {len(rows):,} trials in {key.path} have no score in "
            f"{scored.path}, such as {key.describe(missing)}; score them, or check that both "
            "files use the same ids in the same order of columns"
        )
    row_of[key_keys] = -1
    if len(extra := row_of[row_of >= 0]):
        warn(
            f"left out {len(extra):,} scored trials that are not in {key.path}, "
            f"such as {scored.describe(extra)}"
        )
    metadata = {name: column.take(rows) for name, column in scored.metadata.items()} | key.metadata
    return _without_spoofs(replace(key, scores=scored.scores[rows], metadata=metadata), spoof)


def _check_repeats(listing: Listing, keys: Array, values: Array | None, what: str) -> None:
    if values is None or len(values) == 0:
        return
    last = np.empty(keys.max() + 1, values.dtype)
    last[keys] = values
    if len(rows := np.flatnonzero(last[keys] != values)):
        rows = rows[np.unique(keys[rows], return_index=True)[1]]
        raise ValueError(
            f"{listing.path} has {len(rows):,} trial(s) twice, with different {what}, such as "
            f"{listing.describe(rows)}; keep one row of each, or name the column that tells them "
            "apart as the 'side'"
        )
