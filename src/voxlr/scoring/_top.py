"""The fast LR kernel: each frame's best components, against all models at once.

With z = (x - mean_k) / deviation_k and a model's offset d in the same units, the ratio at a frame
is ``sum_k posterior_k exp(z·d - |d|²/2)``. Frames grouped by component make each group's exponents
one matrix product.
"""

from __future__ import annotations

from math import ceil

import numpy as np
import scipy

from voxlr._core import Array, special
from voxlr._mixture import Kernel
from voxlr.gmm import GMM

_BLOCK_ROWS, _BLOCK_CELLS, _BLOCK_MODELS = 1 << 16, 1 << 23, 8
_LEAST_RATIO = 1e-30
# Up to here, taking the maximum again and again beats a partition.
_MAX_REPEATED_ARGMAX = 16


def model_terms(ubm: GMM, models: Array) -> Array:
    """[d, -|d|²/2, 1] for each component and model, (K, M, D + 2), in float32."""
    width, factors = ubm.n_features, (ubm.variances**-0.5).astype(np.float32)
    terms = np.ones((ubm.n_components, len(models), width + 2), np.float32)
    for start in range(0, len(models), _BLOCK_MODELS):
        means = models[start : start + _BLOCK_MODELS].reshape(-1, *ubm.means.shape)
        offsets = (means - ubm.means).astype(np.float32)
        offsets *= factors
        block = terms[:, start : start + _BLOCK_MODELS].swapaxes(0, 1)
        block[..., :width] = offsets
        block[..., width] = np.square(offsets, out=offsets) @ np.full(width, -0.5, np.float32)
    return terms


def top_scores(kernel: Kernel, terms: Array, frames: Array, top: int) -> Array:
    """The mean log ratio of each model to the UBM in `kernel`, by the best components."""
    step = max(_BLOCK_ROWS // top, 1)
    blocks = (frames[start : start + step] for start in range(0, len(frames), step))
    sums = [_sum_log_ratios(kernel, terms, block, top) for block in blocks]
    return np.sum(sums, axis=0) / len(frames)


def _sum_log_ratios(kernel: Kernel, terms: Array, frames: Array, top: int) -> Array:
    rows, groups, positions = _group_by_component(kernel, frames, top)
    pointers = np.arange(0, len(rows) + 1, top)
    add_by_frame = scipy.sparse.csr_array(
        (np.ones(len(rows), np.float32), positions.ravel(), pointers)
    )

    n_models = terms.shape[1]
    step = ceil(n_models / ceil(n_models * len(rows) / _BLOCK_CELLS))
    scratch, result = np.empty(len(rows) * step, np.float32), np.empty(n_models)
    for start in range(0, n_models, step):
        models = terms[:, start : start + step].swapaxes(1, 2)
        parts = scratch[: len(rows) * models.shape[2]].reshape(len(rows), -1)
        with np.errstate(over="ignore"):
            for component, group in groups:
                part = np.matmul(rows[group], models[component], out=parts[group])
                np.exp(part, out=part)
            ratios = add_by_frame @ parts
        if ratios.min() > _LEAST_RATIO and ratios.max() < np.inf:
            logs = np.log(ratios, out=ratios)
        else:
            # A frame far from a model can leave float32's range. It is redone in the log domain.
            lost = ~((ratios > _LEAST_RATIO) & (ratios < np.inf)).all(axis=1)
            logs = np.log(ratios, out=ratios, where=~lost[:, None])
            for component, group in groups:
                np.matmul(rows[group], models[component], out=parts[group])
            logs[lost] = special.logsumexp(parts[positions[lost]], axis=1)
        result[start : start + step] = np.ones(len(logs), np.float32) @ logs
    return result


def _group_by_component(
    kernel: Kernel, frames: Array, top: int
) -> tuple[Array, list[tuple[int, slice]], Array]:
    """Rows [z, 1, log posterior] sorted by component, each component's slice, each frame's rows."""
    components, log_posteriors = _best_components(kernel, frames, top)
    ubm, width = kernel.gmm, frames.shape[1]
    order = components.ravel().argsort(kind="stable")
    owners = components.ravel()[order]

    centred = (frames - kernel.centre.astype(frames.dtype)).take(order // top, axis=0)
    centred -= (ubm.means - kernel.centre).astype(frames.dtype).take(owners, axis=0)
    centred *= (ubm.variances**-0.5).astype(frames.dtype).take(owners, axis=0)
    rows = np.empty((len(order), width + 2), np.float32)
    rows[:, :width], rows[:, width], rows[:, -1] = centred, 1, log_posteriors.ravel()[order]

    counts = np.bincount(owners)
    spans = enumerate(zip(counts.tolist(), counts.cumsum().tolist(), strict=True))
    groups = [(component, slice(end - count, end)) for component, (count, end) in spans if count]
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    return rows, groups, positions.reshape(-1, top)


def _best_components(kernel: Kernel, frames: Array, top: int) -> tuple[Array, Array]:
    """Each frame's best components, and their log posteriors among themselves, both (T, top)."""
    # Small integers sort in linear time.
    components = np.empty((top, len(frames)), np.min_scalar_type(len(kernel.gmm.weights)))
    values = np.empty((top, len(frames)))
    for rows, _, joints in kernel.log_joints(frames):
        cells, row_starts = joints.reshape(-1), np.arange(0, joints.size, joints.shape[1])
        if top > _MAX_REPEATED_ARGMAX:
            best = np.argpartition(joints, -top, axis=1)[:, -top:].T
            components[:, rows], values[:, rows] = best, cells[row_starts + best]
            continue
        for rank in range(top):
            components[rank, rows] = best = joints.argmax(axis=1)
            best += row_starts
            values[rank, rows] = cells[best]
            cells[best] = -np.inf
    values -= values.max(axis=0)
    values -= np.log(np.exp(values).sum(axis=0))
    return np.ascontiguousarray(components.T), np.ascontiguousarray(values.T)
