"""Labelled scores, vectors and covariances, which several packages share."""

from __future__ import annotations

from voxlr._stats._channels import correlations
from voxlr._stats._clusters import in_order, linked
from voxlr._stats._labelled import (
    Base,
    Labelled,
    Ranked,
    WeightedScores,
    as_labelled,
    as_llrs,
    as_scored,
    count_copies,
    from_nats,
    nats_per,
    rank,
    to_nats,
)
from voxlr._stats._share import likeliest_share
from voxlr._stats._shrinkage import (
    check_shrinkage,
    is_singular,
    oracle_shrinkage,
    shrink,
    usable_shrinkage,
)
from voxlr._stats._trial_speakers import TrialSpeakers, percentiles
from voxlr._stats._vectors import (
    SpeakerScatter,
    as_covariances,
    as_vectors,
    evenly,
    lengths,
    mean_and_covariance,
    row_blocks,
    speaker_codes,
)
from voxlr._stats._wrong_labels import wrongly_labelled

__all__ = [
    "Base",
    "Labelled",
    "Ranked",
    "SpeakerScatter",
    "TrialSpeakers",
    "WeightedScores",
    "as_covariances",
    "as_labelled",
    "as_llrs",
    "as_scored",
    "as_vectors",
    "check_shrinkage",
    "correlations",
    "count_copies",
    "evenly",
    "from_nats",
    "in_order",
    "is_singular",
    "lengths",
    "likeliest_share",
    "linked",
    "mean_and_covariance",
    "nats_per",
    "oracle_shrinkage",
    "percentiles",
    "rank",
    "row_blocks",
    "shrink",
    "speaker_codes",
    "to_nats",
    "usable_shrinkage",
    "wrongly_labelled",
]
