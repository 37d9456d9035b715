"""From the vectors of windows to speakers, and their number."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_bounds
from voxlr._stats import as_vectors, evenly, in_order

# Past this many windows, the first groups and the dimension come from an even sample.
_MOST_WINDOWS, _MOST_GROUPS, _MOST_ROUNDS = 1200, 64, 10
# The weights of two groups' margin, by logistic regression on CAM++'s windows of simulated
# conversations and of single speakers.
_OFFSET, _SCARCITY, _SHARE, _EXCHANGE, _LAST_TWO = -0.24, -1.25, 0.24, 0.37, -0.13
# One voice drifts, so more windows than the inverse of this make its centre little surer.
_DRIFT = 0.25
# A bad line draws a voice's windows together, but not the groups that chance makes of them.
_MOST_RAISED = 1.6
# A network's windows vary in more directions than this. In fewer, chance parts one voice further.
_DIMENSIONS = 30
# Windows across changes lie between two speakers. A third speaker lies this far off that line.
_OFF_LINE = 0.5


def find_speakers(
    vectors: ArrayLike,
    windows: ArrayLike | None = None,
    *,
    n_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
) -> Array:
    """Group the windows of one recording by speaker.

    It starts from many small groups, and joins the closest two until all are distinct. A logistic
    model decides that, from the squared distance between two centres over the spread within the
    groups, and from their sizes. A channel that all windows share changes nothing, and nor does
    the scale of the vectors.

    Parameters
    ----------
    vectors : (N, D)
        One for each window of about 1.5 s. Give a network's at unit length.
    windows : (N, 2), optional
        Their starts and stops. Windows that overlap are alike for that reason, so only some that
        do not are grouped, and the others join the nearest speaker. By default none overlap.
    n_speakers : int, optional
        By default it is found, up to 64. A speaker then needs about three windows.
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
    if len(vectors) == 0:
        return places
    rows = apart if len(apart := _apart(windows)) >= fewest else places
    vectors = vectors - vectors.mean(axis=0, dtype=float)
    weights, local = np.ones(len(rows)), np.zeros((2, len(rows)), int)
    labels = group(vectors[rows], weights, local, fewest, most)
    found = closeness(vectors, centres(vectors[rows], weights, labels)).argmax(axis=1)
    found[rows] = labels
    return in_order(found)


def group(
    vectors: Array, weights: Array, local: Array, fewest: int, most: int, usual: float = 0
) -> Array:
    """Each window's speaker. A usual window has a weight of 1.

    `local` is (2, N): each window's local speaker, and a number that those who take turns share.
    A spread within the groups that is under the `usual` one is raised towards it.
    """
    from scipy.cluster.hierarchy import cut_tree, linkage

    rows = evenly(len(vectors), max(_MOST_WINDOWS, fewest))
    count = max(min(len(rows) // 2, _MOST_GROUPS), fewest)
    first = cut_tree(linkage(vectors[rows], "ward"), count).ravel() if count > 1 else 0 * rows
    labels = closeness(vectors, centres(vectors[rows], weights[rows], first)).argmax(axis=1)
    labels[rows] = first
    while (labels := _settled(vectors, weights, labels, fewest)).max() >= fewest:
        means, sizes = centres(vectors, weights, labels), np.bincount(labels, weights)
        squares = np.sum((means[:, None] - means) ** 2, axis=2) + 1e-30
        scarcity, itself = 1 / sizes + 1 / sizes[:, None], np.diag(np.inf * sizes)
        residuals = (vectors - means[labels]) * np.sqrt(weights[:, None])
        spread = np.sum(residuals**2) / (len(labels) - len(sizes)) + 1e-20
        spread = np.clip(usual, spread, _MOST_RAISED * spread)
        spread *= max(_DIMENSIONS / _dimension(residuals[rows], labels[rows]), 1)
        margins = (
            _OFFSET
            + np.log(np.minimum(squares, _off_line(squares) / _OFF_LINE) / spread)
            + _SCARCITY * np.log(scarcity + _DRIFT)
            + _SHARE * np.log(np.minimum(sizes, sizes[:, None]) / sizes.sum())
            + _EXCHANGE * _exchanges(labels, weights, local)
            + _LAST_TWO * (len(sizes) == 2)
        )
        if len(sizes) <= most and np.min(margins + itself) > 0:
            break
        # Ward's criterion alone would part a long voice before it kept a brief one.
        one, other = divmod(np.argmin(squares / (scarcity + _DRIFT / 2) + itself), len(sizes))
        labels[labels == other] = one
    return labels


def centres(vectors: Array, weights: Array, labels: Array) -> Array:
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return members @ vectors / members.sum(axis=1, keepdims=True)


def closeness(vectors: Array, means: Array) -> Array:
    """Minus half the squared distance of each vector to each mean, but for a constant by row."""
    return vectors @ means.T - np.vecdot(means, means) / 2


def _settled(vectors: Array, weights: Array, labels: Array, fewest: int) -> Array:
    """k-means with Hartigan's cost of a move. It leaves at least the fewest groups."""
    labels = in_order(labels)
    for _ in range(_MOST_ROUNDS):
        means, sizes = centres(vectors, weights, labels), np.bincount(labels, weights)
        squares = np.vecdot(vectors, vectors)[:, None] - 2 * closeness(vectors, means)
        signs = np.where(labels[:, None] == np.arange(len(sizes)), -1, 1)
        costs = squares * sizes / np.maximum(sizes + signs * weights[:, None], 1e-3)
        moved = in_order(costs.argmin(axis=1))
        if moved.max() + 1 < fewest or np.array_equal(moved, labels):
            break
        labels = moved
    return labels


def _exchanges(labels: Array, weights: Array, local: Array) -> Array:
    """Of two groups' pairs of windows that the detector has compared, the share that it parts."""
    from scipy.sparse import coo_array

    tables = (coo_array((weights, (numbers, labels))).toarray() for numbers in local)
    same, compared = (table.T @ table for table in tables)
    return (compared - same) / (compared + 1)


def _dimension(residuals: Array, labels: Array) -> float:
    """Independent vectors in d directions have a mean squared cosine of 1 / d."""
    products, is_apart = residuals @ residuals.T, labels[:, None] != labels
    lengths = np.outer(products.diagonal(), products.diagonal())[is_apart].sum() + 1e-60
    return min(lengths / (np.sum(products[is_apart] ** 2) + 1e-70), residuals.shape[1])


def _off_line(squares: Array) -> Array:
    """The squared distance from centre c to the nearest line from a to any other b, (c, a)."""
    to_a, to_b = squares[:, :, None], squares[:, None]
    along = ((to_a - to_b + squares) / (2 * squares)).clip(0, 0.5)
    heights = ((1 - along) * to_a + along * to_b - along * (1 - along) * squares).clip(1e-30)
    return np.where(np.eye(len(squares), dtype=bool)[:, None], np.inf, heights).min(axis=2)


def _apart(windows: Array) -> Array:
    """As many windows as can be had without overlap."""
    rows: list[int] = []
    for row in windows[:, 1].argsort(kind="stable"):
        if not rows or windows[row, 0] >= windows[rows[-1], 1] - 1e-3:
            rows.append(row)
    return np.array(rows)
