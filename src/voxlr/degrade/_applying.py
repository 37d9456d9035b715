"""A step on many recordings, each degraded when it is asked for."""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from voxlr._audio import Recording, as_recordings
from voxlr._core import Array, Lazy, Seed, digest
from voxlr.degrade._describing import described
from voxlr.degrade._step import Degradation, check_step


def apply(recordings: Any, step: Degradation, *, rng: Seed = 0) -> Lazy[tuple[Array, int]]:
    """Degrade recordings on demand.

    Parameters
    ----------
    recordings : sequence
        Paths, pairs (signal, sample_rate), or a sequence of either that loads them on demand, such
        as `voxlr.io.AudioFolder`.
    step : step
        From this module, or any ``function(signal, sample_rate, *, rng)`` that returns a signal.
    rng : int or numpy.random.Generator
        Each recording gets a generator of its own, from this and its position. So it is the same
        whenever, and in whatever order, it is read.

    Returns
    -------
    sequence of (signal, sample_rate)
        It keeps the recordings' names, and goes wherever recordings do. Each pair remembers its
        steps, so that the page of a forensic case can name them.

    See Also
    --------
    chain, random_scene : Several steps as one.

    Examples
    --------
    >>> import numpy as np
    >>> from voxlr import degrade
    >>> tone = 0.1 * np.sin(np.arange(8000))
    >>> noisy = degrade.apply([(tone, 8000)] * 2, degrade.noise(10))
    >>> np.array_equal(noisy[1][0], noisy[1][0]), np.array_equal(noisy[1][0], noisy[0][0])
    (True, False)
    """
    check_step(step)
    items = as_recordings(recordings, "recordings")
    seed = int(np.random.default_rng(rng).integers(1 << 63))
    copies, own, words = [], _id_of((step, seed)), described(step)
    for index, item in enumerate(items):
        # The position is left out, or a folder that grows would make new copies of its old files.
        is_known = own and (item.degradation is None or item.degradation_id)
        known_as = item.degradation_id + own if is_known else ""
        change = partial(_degrade, item.degradation, step, (seed, index))
        steps = item.steps + words
        copies.append(replace(item, degradation=change, degradation_id=known_as, steps=steps))
    return Lazy(Recording.pair, copies, items.names)


def _id_of(value: Any) -> str:
    """A digest of steps and all that they hold. It is empty if a user's code is among them."""
    if isinstance(value, Real):
        return digest(float(value))
    if isinstance(value, str | bytes | np.ndarray | None):
        return digest(value)
    kind = type(value)
    if isinstance(value, tuple | Lazy):
        ids = list(map(_id_of, value))
    elif is_dataclass(value) and kind.__module__.startswith("voxlr."):
        ids = [_id_of(getattr(value, field.name)) for field in fields(value)]
    else:
        return ""
    return digest((kind.__name__, ids)) * all(ids)


def _degrade(
    before: Degradation | None, step: Degradation, seed: tuple[int, int], signal: Array, rate: int
) -> Array:
    signal = signal if before is None else before(signal, rate)
    return step(signal, rate, rng=np.random.default_rng(seed))
