"""What a recording holds: how much speech, and in what condition."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._audio import as_samples, excerpt
from voxlr._core import Array, as_sample_rate
from voxlr.features._quality_hum import hum
from voxlr.features._quality_voice import power_spectra, voice
from voxlr.speech import detect

_FRAME_SECONDS = 0.032
_BLOCK_FRAMES, _PEAK_SAMPLES = 2048, 16000
# Seven bands of about one width on the mel scale, in Hz. Every telephone carries the inner ones.
_EDGES = np.array([90, 250, 500, 800, 1250, 1800, 2550, 3600])
# No recording has a wider range that matters, in dB.
_DEPTH = 80
# A filter's edge falls by this many dB within a few hundred Hz, to this far under the spectrum's
# peak. A voice's last formant can do the first, but not both.
_CLIFF, _ABYSS = 28, 45


@dataclass(frozen=True)
class Quality:
    """The measures of one recording's speech. None depends on its gain or on a DC offset.

    Attributes
    ----------
    speech_seconds : float
        The length of its spans of speech.
    dynamic_range : float
        The loud frames' energy less the quiet frames', in dB. Clean speech has 20 or more.
    band_range : float
        The same in each of seven bands from 90 to 3,600 Hz, averaged. Any noise lowers it.
    noise_tilt : float
        The quiet frames' level above 1,250 Hz less that under 800 Hz, in dB: the noise's colour.
    steadiness : float
        The fraction of loud frames whose spectrum is unchanged 0.1 s later, as a tone's is.
    voicing : float
        The fraction of loud frames with the harmonics of a voice: a pitch, and one that moves.
    clipping : float
        The fraction of samples at the peak, or within a tenth of it. Unclipped speech has 0.002.
    balance : float
        The power from 2,550 to 3,600 Hz less that from 90 to 1,250 Hz, in dB.
    bass : float
        The power of the voice's first harmonic less that of the others under 1,250 Hz, in dB.
    bandwidth : float
        Where a filter cuts the spectrum off, in Hz, or else half the sample rate.
    hum : float
        The share of the power in lasting harmonics of 50 or 60 Hz, without the strongest two. It
        is 0 for a recording of under 1.5 s.

    See Also
    --------
    quality : Measures a recording.
    """

    speech_seconds: float = 0.0
    dynamic_range: float = 0.0
    band_range: float = 0.0
    noise_tilt: float = 0.0
    steadiness: float = 0.0
    voicing: float = 0.0
    clipping: float = 0.0
    balance: float = 0.0
    bass: float = 0.0
    bandwidth: float = 0.0
    hum: float = 0.0

    def __repr__(self) -> str:
        measures = ", ".join(f"{name}={value:.4g}" for name, value in vars(self).items())
        return f"Quality({measures})"


def quality(signal: ArrayLike, sample_rate: int, *, spans: ArrayLike | None = None) -> Quality:
    """Measure how much speech a recording holds, and its noise, tones, hum, clipping and band.

    The measures come from frames of 32 ms in the speech and a short margin around it, so silence
    or noise elsewhere changes none. Where there is no speech, they describe the whole signal.

    Parameters
    ----------
    signal : (samples,)
        Floats in [-1, 1], or integers.
    sample_rate : int
        In Hz.
    spans : (N, 2), optional
        Where the speech is, in seconds. By default `voxlr.speech.detect` finds it.

    Returns
    -------
    quality : Quality
        All zeros for a signal that is silent, or shorter than a frame.

    See Also
    --------
    voxlr.calibration.fit_quality : A calibration that follows such measures.
    voxlr.speech.detect : Where the speech is.

    Examples
    --------
    >>> from voxlr.datasets import simulate
    >>> quality(*simulate(1).audio[0]).speech_seconds > 2
    True
    >>> quality(np.random.default_rng(0).normal(0, 0.1, 40000), 8000).speech_seconds
    0.0
    """
    rate = as_sample_rate(sample_rate)
    samples, _ = as_samples(signal)
    spans = detect(signal, rate) if spans is None else np.reshape(spans, (-1, 2))
    seconds = float(np.sum(spans[:, 1] - spans[:, 0]))
    samples = excerpt(samples, rate, spans) if len(spans) else samples
    size = scipy.fft.next_fast_len(max(round(_FRAME_SECONDS * rate), 256), real=True)
    starts = np.arange(0, len(samples) - size + 1, size)
    bins = np.round(_EDGES * size / max(rate, 8000)).astype(int)
    blocks = np.split(starts, range(_BLOCK_FRAMES, len(starts), _BLOCK_FRAMES))
    if len(starts) == 0:
        return Quality(seconds)
    bands = np.vstack([_bands(power_spectra(samples, block, size), bins) for block in blocks])
    frames = samples[: len(starts) * size].reshape(-1, size)
    is_audible = (frames != frames[:, :1]).any(axis=1)
    if not bands[is_audible].any():
        return Quality(seconds)
    starts, bands = starts[is_audible], bands[is_audible].astype(float)
    bands += bands.max() * 10 ** (-_DEPTH / 10) / len(_EDGES)

    energy, levels = _decibels(bands.sum(axis=1)), _decibels(bands)
    quiet, floors = _quantile(energy, 0.05), _quantile(levels, 0.05)
    # Long silences must not pass for the loud frames.
    is_sound = energy > quiet + 6
    is_sound |= is_sound.sum() < 8
    loud = _quantile(energy[is_sound], 0.95)
    band_ranges = _quantile(levels[is_sound], 0.95) - floors
    is_active = energy >= loud - min(max(0.75 * (loud - quiet), 10), 35)
    is_loud = energy >= loud - min(0.5 * (loud - quiet), 20)

    found = voice(samples, starts[is_loud], size, rate)
    power = bands[is_active].mean(axis=0)
    return Quality(
        speech_seconds=seconds,
        dynamic_range=float(loud - quiet),
        band_range=float(band_ranges.mean()),
        noise_tilt=float(floors[4:].mean() - floors[:3].mean()),
        steadiness=found.steadiness,
        voicing=found.voicing,
        clipping=_clipping(frames[starts[:: 1 + len(starts) // _BLOCK_FRAMES] // size]),
        balance=float(_decibels(power[-1] / power[:4].sum())),
        bass=found.bass,
        bandwidth=_bandwidth(found.spectrum, rate),
        hum=hum(samples, rate),
    )


def _decibels(power: Array) -> Array:
    return 10 * np.log10(power)


def _bands(spectra: Array, bins: Array) -> Array:
    return np.add.reduceat(spectra[:, : bins[-1]], bins[:-1], axis=1)


def _clipping(frames: Array) -> float:
    """Resampling and lossy codecs ripple a clipped plateau, so the peak is taken broadly."""
    values = np.sort(frames.ravel()[:: 1 + frames.size // _PEAK_SAMPLES].astype(np.float32))
    rank = len(values) // 2000
    bounds = 0.9 * values[[rank, -1 - rank]] + 0.1 * values.mean()
    return float(1 - np.diff(values.searchsorted(bounds))[0] / len(values))


def _bandwidth(spectrum: Array, rate: int) -> float:
    """The lowest frequency past which the spectrum stays far under its level just before."""
    n_bands = max(rate // 200, 40)
    edges = np.arange(n_bands + 1) * len(spectrum) // n_bands
    power = np.add.reduceat(spectrum.astype(float), edges[:-1]) / np.diff(edges)
    levels = _decibels(power + 1e-12 * power.max() + 1e-300)
    sums, bands = np.r_[0, levels.cumsum()], np.arange(15, n_bands)
    starts = 2 * bands // 3
    before = (sums[bands] - sums[starts]) / (bands - starts)
    after = np.maximum(levels[bands], (sums[-1] - sums[bands]) / (n_bands - bands))
    if not (is_past := after < np.minimum(before - _CLIFF, levels.max() - _ABYSS)).any():
        return rate / 2
    # The edge is half way down.
    first = is_past.argmax()
    last = np.flatnonzero(levels[: bands[first]] >= before[first] - _CLIFF / 2)[-1]
    return float((last + 1) * rate / 2 / n_bands)


def _quantile(values: Array, fraction: float) -> Array:
    """Along the first axis. For so few values a sort is far quicker than `numpy.quantile`."""
    return np.sort(values, axis=0)[round(fraction * (len(values) - 1))]
