"""Telling that two recordings are one utterance, though one of them is degraded or cut."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.signal import fftconvolve

from voxlr._audio import as_floats, resample
from voxlr._core import Array, digest, part
from voxlr._stats import row_blocks
from voxlr.pipeline import Examined

# Frames of 32 ms, every 16 ms, in twelve bands of 250 Hz that a telephone passes.
_RATE, _SIZE, _STEP, _BINS, _N_BANDS = 8000, 256, 128, slice(10, 106), 12
# A codec or a room delays a copy by less than this many frames.
_SLACK = 12
# Unrelated speech has correlations that shrink with the root of its length.
_LEAST_CORRELATION, _LEAST_SCORE, _MOVING = 0.2, 3.5, 0.1


@part("forensic-traces")
@dataclass(frozen=True, eq=False)
class Traces:
    """What tells where each row came from, besides its descriptor.

    `places` are digests of their files' paths, or "". The rows' `movements` are joined, with a
    row's between two `edges`. Without audio there are none.
    """

    descriptors: Array
    places: Array
    movements: Array
    edges: Array

    @classmethod
    def of(cls, found: Examined) -> Self:
        places, moved = np.full(len(found.rows), "", "U16"), [np.empty((0, _N_BANDS), np.float32)]
        for row, speech in enumerate(found.rows.audio or ()):
            places[row] = digest((speech.file.path, speech.file.offset)) if speech.file else ""
            moved.append(movements(*replace(speech, spans=None).pair()))
        return cls(found.descriptors, places, np.vstack(moved), np.cumsum(list(map(len, moved))))

    def coarse(self) -> Self:
        """With only whether each band rises, falls or stays: a fingerprint, and no sound."""
        return replace(self, movements=np.rint(self.movements).astype(np.int8))

    def is_same(self, row: int, other: Traces, at: int) -> bool:
        """Whether two rows come from one file, or one is a copy of the other or of a part of it."""
        if self.places[row] and self.places[row] == other.places[at]:
            return True
        if not (len(self.movements) and len(other.movements)):
            return np.allclose(self.descriptors[row], other.descriptors[at], atol=1e-6)
        both = self._of_row(row), other._of_row(at)
        n_frames = min(np.count_nonzero(np.abs(x).max(axis=1) > _MOVING) for x in both)
        return correlation(*both) > max(_LEAST_CORRELATION, _LEAST_SCORE / np.sqrt(n_frames + 1))

    def _of_row(self, row: int) -> Array:
        return self.movements[self.edges[row] : self.edges[row + 1]].astype(np.float32, copy=False)


def movements(signal: Array, rate: int) -> Array:
    """How the shape of the spectrum changes, (frames, bands). A steady channel does not show."""
    signal = np.pad(resample(as_floats(signal, copy=False), rate, _RATE), (0, 2 * _SIZE))
    frames = np.lib.stride_tricks.sliding_window_view(signal, _SIZE)[::_STEP]
    powers = np.empty((len(frames), _N_BANDS))
    for rows in row_blocks(len(frames), _SIZE, 1 << 20):
        spectra = np.abs(np.fft.rfft(frames[rows] * np.hanning(_SIZE))[:, _BINS]) ** 2
        powers[rows] = spectra.reshape(len(spectra), _N_BANDS, -1).sum(axis=2)
    # The floor hides the pauses, where a copy has a noise of its own.
    levels = np.log(powers + 0.03 * powers.mean(axis=0) + 1e-30)
    changes = levels[2:] - levels[:-2]
    return np.tanh(changes - changes.mean(axis=1, keepdims=True)).astype(np.float32)


def correlation(first: Array, second: Array) -> float:
    """The highest correlation of the shorter's `movements` with any stretch of the longer's."""
    short, long = sorted((first, second), key=len)
    long = np.pad(long, ((_SLACK, _SLACK), (0, 0)))
    products = fftconvolve(long, short[::-1], "valid", axes=0).sum(axis=1)
    totals = np.r_[0, np.vecdot(long, long, dtype=float).cumsum()]
    energies = (totals[len(short) :] - totals[: -len(short)]) * np.sum(short**2, dtype=float)
    return float(np.max(products / np.sqrt(np.maximum(energies, 0.1 * energies.max()) + 1e-30)))
