"""What every package needs: checks, lazy sequences, the parallel map, safe files, saved state."""

from __future__ import annotations

from voxlr._core._bounds import as_bounds
from voxlr._core._checks import (
    Array,
    Seed,
    as_array,
    as_ids,
    as_labels,
    as_numbers,
    as_sample_rate,
    as_scores,
    as_trials,
    check_choice,
    check_count,
    check_finite,
    check_positive,
    check_probability,
    freeze,
)
from voxlr._core._files import Drafts, PathLike, atomic_write, read_npy, read_npz
from voxlr._core._lazy import Lazy, LazyMapping, as_lazy
from voxlr._core._parallel import map_chunks, progress_bar, stack
from voxlr._core._records import table_of, with_columns
from voxlr._core._saving import read_saved, write_saved
from voxlr._core._state import PARTS, PLACE, TAGS, TRANSIENT, digest, part, state
from voxlr._core._stored import Entry, Stored, audio_of, entries_by_id, makers_of, vectors_of
from voxlr._core._threads import one_blas_thread
from voxlr._core._trials import Trials, known_as, sided_tests, split_side, with_side
from voxlr._core._warnings import warn

__all__ = [
    "PARTS",
    "PLACE",
    "TAGS",
    "TRANSIENT",
    "Array",
    "Drafts",
    "Entry",
    "Lazy",
    "LazyMapping",
    "PathLike",
    "Seed",
    "Stored",
    "Trials",
    "as_array",
    "as_bounds",
    "as_ids",
    "as_labels",
    "as_lazy",
    "as_numbers",
    "as_sample_rate",
    "as_scores",
    "as_trials",
    "atomic_write",
    "audio_of",
    "check_choice",
    "check_count",
    "check_finite",
    "check_positive",
    "check_probability",
    "digest",
    "entries_by_id",
    "freeze",
    "known_as",
    "makers_of",
    "map_chunks",
    "one_blas_thread",
    "part",
    "progress_bar",
    "read_npy",
    "read_npz",
    "read_saved",
    "sided_tests",
    "split_side",
    "stack",
    "state",
    "table_of",
    "vectors_of",
    "warn",
    "with_columns",
    "with_side",
    "write_saved",
]
