"""From the vectors of windows to speakers, and their number."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array
from voxlr._stats import as_vectors, in_order
from voxlr.diarization._counts import as_bounds

# Past this many windows, an even sample is grouped, and the others join the nearest speaker.
_MOST_WINDOWS, _MOST_GROUPS = 1200, 64
_RESTARTS, _MOST_RESTARTED = 8, 6
# In windows: the groups to start from, and the least that shows a voice.
_FIRST_SIZE, LEAST_SIZE = 5, 3
# As a share of the spread of windows: one voice drifts this far within a recording, and by chance
# the best split of one voice into two groups of n adds so much over n.
_DRIFT, _CHANCE = 0.14, 1.4
# The same two as multiples of the spread along one direction. They bind if those are few.
_DRIFT_ALONG, _CHANCE_ALONG = 5, 30
# Windows across changes lie between two speakers. A third speaker lies this far off that line.
_OFF_LINE = 0.65


class Groups(NamedTuple):
    """Each window's speaker; and the gap of the last two groups weighed, over the usual bar."""

    labels: Array
    gap: float


def find_speakers(
    vectors: ArrayLike,
    windows: ArrayLike | None = None,
    *,
    n_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
) -> Array:
    """Group the windows of one recording by speaker.

    It starts from many small groups, by Ward's linkage, and joins the closest two until all are
    distinct. Two groups are distinct if the squared distance between their centres is a larger
    share of the spread within them than one voice gives by drift and by chance. A channel that all
    windows share moves neither, and nor does the scale of the vectors.

    Parameters
    ----------
    vectors : (N, D)
        One for each window of about 1.5 s. Give a network's at unit length.
    windows : (N, 2), optional
        Their starts and stops. Windows that overlap are alike for that reason, so such pairs are
        not counted. By default none overlap.
    n_speakers : int, optional
        By default it is found, up to 64. A speaker then needs three windows.
    min_speakers, max_speakers : int, optional
        Bounds on the number that is found.

    Returns
    -------
    speakers : (N,) of int
        From 0, in order of first appearance.

    See Also
    --------
    find_voices : From a signal to each voice's spans.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> vectors = rng.normal(size=(2, 200)).repeat(6, axis=0) + rng.normal(size=(12, 200))
    >>> find_speakers(vectors)
    array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1])
    """
    vectors = as_vectors(vectors, "vectors")
    places = np.arange(len(vectors))
    windows = np.c_[places, places + 1] if windows is None else np.asarray(windows, float)
    if windows.shape != (len(vectors), 2):
        raise ValueError(f"windows has the shape {windows.shape}; give a start and a stop for each")
    fewest, most = as_bounds(n_speakers, min_speakers, max_speakers)
    if fewest > max(len(vectors), 1):
        name = "n_speakers" if n_speakers else "min_speakers"
        raise ValueError(f"{name} is {fewest}, over the {len(vectors)} vectors; lower it")
    labels = group(vectors, windows, n_speakers).labels
    count = labels.max(initial=0) + 1
    if fewest <= count <= most:
        return labels
    return group(vectors, windows, min(max(count, fewest), most)).labels


def group(
    vectors: Array,
    windows: Array,
    n_speakers: int | None,
    *,
    bar: float = 1,
    is_suspected: bool = False,
) -> Groups:
    """`find_speakers`, where groups need `bar` times the usual gap.

    If something else has heard several voices, few directions are no reason for doubt.
    """
    from scipy.cluster.hierarchy import cut_tree, linkage

    if n_speakers == 1 or (n_speakers is None and len(vectors) < 2 * LEAST_SIZE):
        return Groups(np.zeros(len(vectors), int), 0)
    vectors, fewest = vectors - vectors.mean(axis=0), n_speakers or 1
    rows = _evenly(len(vectors), max(_MOST_WINDOWS, fewest))
    sample, is_apart = vectors[rows].astype(float), _apart(windows[rows])
    count = max(min(len(rows) // _FIRST_SIZE, _MOST_GROUPS), fewest, 2)
    labels = cut_tree(linkage(sample, "ward"), count).ravel()
    gaps = np.zeros(1)
    while (labels := _tightest(sample, labels, fewest)).max() >= fewest:
        gaps = _gaps(sample, is_apart, labels, is_suspected)
        if n_speakers is None and gaps.min() > bar:
            break
        first, second = np.unravel_index(gaps.argmin(), gaps.shape)
        labels[labels == second] = first
    found = closeness(vectors, centres(sample, labels)).argmax(axis=1)
    found[rows] = labels
    return Groups(in_order(found), gaps.min())


def spread(vectors: Array, labels: Array) -> float:
    """The mean squared distance between two windows of one speaker."""
    return (
        2
        * np.sum((vectors - centres(vectors, labels)[labels]) ** 2)
        / (len(labels) - labels.max() - 1)
    )


def centres(vectors: Array, labels: Array) -> Array:
    members = labels == np.arange(labels.max() + 1)[:, None]
    return members @ vectors / members.sum(axis=1, keepdims=True)


def closeness(vectors: Array, centres: Array) -> Array:
    """Minus half the squared distance of each vector to each centre, but for a constant by row."""
    return vectors @ centres.T - np.vecdot(centres, centres) / 2


def _evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _apart(windows: Array) -> Array:
    is_after = windows[:, :1] >= windows[:, 1] - 1e-3
    return is_after | is_after.T


def _tightest(vectors: Array, labels: Array, fewest: int) -> Array:
    """Joining groups can end in a poor optimum, so a few groups are also sought afresh."""
    tries = [_settled(vectors, labels, fewest)]
    count, rng = tries[0].max() + 1, np.random.default_rng(0)
    for _ in range(_RESTARTS if 1 < count <= _MOST_RESTARTED else 0):
        seeds = vectors[rng.choice(len(vectors), count, replace=False)]
        tries.append(_settled(vectors, closeness(vectors, seeds).argmax(axis=1), fewest))

    def between(labels: Array) -> float:
        return np.bincount(labels) @ np.sum(centres(vectors, labels) ** 2, axis=1)

    return max((found for found in tries if found.max() + 1 == count), key=between)


def _settled(vectors: Array, labels: Array, fewest: int) -> Array:
    """k-means, in which a group that is too small gives up its members."""
    labels = in_order(labels)
    for _ in range(2 * labels.max() + 10):
        sizes, scores = np.bincount(labels), closeness(vectors, centres(vectors, labels))
        if sizes.min() < LEAST_SIZE and len(sizes) > fewest:
            scores[:, sizes.argmin()] = -np.inf
        moved = in_order(scores.argmax(axis=1))
        if moved.max() + 1 < fewest or np.array_equal(moved, labels):
            break
        labels = moved
    return labels


def _gaps(vectors: Array, is_apart: Array, labels: Array, is_suspected: bool) -> Array:
    """The gap between each two groups, over the most that one voice would give."""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    products = vectors @ vectors.T
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    sums, counts = (members @ x @ members.T for x in (distances * is_apart, is_apart))
    # A small group borrows its spread from the others.
    usual = sums.trace() / counts.trace() if counts.trace() else distances.max()
    own = (sums.diagonal() + 2 * usual) / (counts.diagonal() + 2)
    spreads = (own[:, None] + own) / 2 + 1e-30
    squares = (sums / np.maximum(counts, 1) - spreads).clip(0) * (1 - np.eye(len(own)))

    sizes = members.sum(axis=1)
    scarcity = (1 / sizes[:, None] + 1 / sizes) / 2
    needed = _DRIFT + _CHANCE * scarcity
    if not is_suspected:
        residuals = vectors - centres(vectors, labels)[labels]
        products = residuals @ residuals.T
        # Independent residuals in d directions have a mean squared cosine of 1 / d.
        share = np.sum(products[is_apart] ** 2) / (
            is_apart.sum() * products.diagonal().mean() ** 2 + 1e-30
        )
        needed = np.maximum(needed, share * (_DRIFT_ALONG + _CHANCE_ALONG * scarcity))
    squares = np.minimum(squares, _off_line(squares) / _OFF_LINE)
    return np.where(np.eye(len(own), dtype=bool), np.inf, squares / spreads / needed)


def _off_line(squares: Array) -> Array:
    """The squared distance from centre c to the nearest line from a to any other b, (c, a)."""
    to_a, to_b, between = squares[:, :, None], squares[:, None], squares + 1e-30
    along = ((to_a - to_b + between) / (2 * between)).clip(0, 0.5)
    heights = (1 - along) * to_a + along * to_b - along * (1 - along) * between
    return np.where(np.eye(len(squares), dtype=bool)[:, None], np.inf, heights).min(axis=2)
