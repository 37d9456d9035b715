"""Mel-frequency cepstral coefficients, in float32 blocks that fit the cache."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike
from scipy.fftpack import rfft

from voxlr._validation import Array
from voxlr.features._settings import Analysis, analysis
from voxlr.features._signal import as_samples

_BLOCK_SAMPLES = 1 << 17


def mfcc(
    signal: ArrayLike,
    sample_rate: int,
    *,
    style: str = "htk",
    frame_length: float = 0.025,
    frame_step: float = 0.01,
    n_ceps: int = 12,
    n_filters: int = 26,
    low_freq: float = 0,
    high_freq: float | None = None,
    preemphasis: float = 0.97,
    lifter: float = 22,
    taper: str | None = None,
    power: bool | None = None,
    energy: bool = True,
    n_fft: int | None = None,
) -> Array:
    """Mel-frequency cepstral coefficients: c1 to c12, then the log-energy.

    Parameters
    ----------
    signal : (samples,)
    sample_rate : int
    style : {"htk", "python_speech_features"}
        Whose rules to follow. Both see the samples on the scale of int16. The second pads the last
        frame, and puts the energy in the first column.
    frame_length, frame_step : float
        In seconds.
    n_ceps : int
        The number of cepstra besides the energy column.
    n_filters, low_freq, high_freq
        The mel filter bank. By default it ends at half the sample rate.
    preemphasis, lifter : float
        0 turns either off.
    taper : {"hamming", "hann", "rectangular"}, optional
        The frame's window: by default Hamming for HTK, and rectangular otherwise.
    power : bool, optional
        Filter the power spectrum, not the magnitude: by default False for HTK, and True otherwise.
    energy : bool
        False gives c0 in place of the log-energy. The energy is not normalised.
    n_fft : int, optional
        By default the first power of two that holds a frame; for python_speech_features, at
        least 512.

    Returns
    -------
    frames : (T, n_ceps + 1), float32

    Examples
    --------
    >>> mfcc(np.sin(np.arange(8000)), 8000).shape
    (98, 13)
    """
    settings = analysis(
        sample_rate,
        style,
        frame_length=frame_length,
        frame_step=frame_step,
        n_ceps=n_ceps,
        n_filters=n_filters,
        low_freq=low_freq,
        high_freq=high_freq,
        preemphasis=preemphasis,
        lifter=lifter,
        taper=taper,
        power=power,
        energy=energy,
        n_fft=n_fft,
    )
    return cepstra(signal, settings)[0]


def cepstra(signal: ArrayLike, settings: Analysis) -> tuple[Array, Array]:
    """The MFCCs, and the log-energy whether or not they include it."""
    blocks = [
        (log_mel @ settings.cosines, log_energy)
        for log_mel, log_energy in log_mel_blocks(signal, settings)
    ]
    frames, log_energy = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    if settings.energy:
        frames[:, -1 if settings.is_htk else 0] = log_energy
    return frames, log_energy


def log_mel_blocks(signal: ArrayLike, settings: Analysis) -> Iterator[tuple[Array, Array]]:
    """Yield the log filter-bank outputs and the log-energy of each block of frames."""
    samples, factor = as_samples(signal)
    length, step = settings.length, settings.step
    if len(samples) < length:
        raise ValueError(
            f"signal has {len(samples)} samples but one frame needs {length}; give a longer signal"
        )
    n_frames = 1 + (len(samples) - length + (0 if settings.is_htk else step - 1)) // step
    size = min(max(_BLOCK_SAMPLES // settings.n_fft, 1), n_frames)
    padded = np.zeros((size, settings.n_fft), np.float32)
    magnitudes = np.empty((size, settings.n_fft // 2 + 1), np.float32)
    taper = factor * settings.taper_values
    floor = np.float32(1 if settings.is_htk else np.finfo(float).eps)

    for first in range(0, n_frames, size):
        count = min(size, n_frames - first)
        raw, emphasized = _span(
            samples, first * step, (count - 1) * step + length, settings.preemphasis
        )
        frames, spectra = padded[:count], magnitudes[:count]
        frames[:, :length] = _frames(emphasized, settings)
        if settings.is_htk:
            # HTK emphasises inside each frame, and measures the energy before that.
            raw_frames = _frames(raw, settings)
            frames[:, 0] = raw_frames[:, 0] * (1 - settings.preemphasis)
            energy = factor**2 * np.vecdot(raw_frames, raw_frames)
        frames *= taper
        _magnitudes(frames, out=spectra)
        if not settings.is_htk:
            energy = np.vecdot(spectra, spectra)
        if settings.power:
            spectra *= spectra
        yield (
            np.log(np.maximum(spectra @ settings.filters, floor)),
            np.log(np.maximum(energy, floor)),
        )


def _magnitudes(frames: Array, out: Array) -> None:
    """The magnitude spectra. fftpack's real FFT works in place, where scipy.fft's would allocate.

    It gives the first bin, then (real, imaginary) pairs, then the last bin if the size is even.
    """
    packed = rfft(frames, overwrite_x=True)
    n_pairs = (frames.shape[1] - 1) // 2
    out[:, 0], out[:, -1] = np.abs(packed[:, 0]), np.abs(packed[:, -1])
    np.abs(packed[:, 1 : 1 + 2 * n_pairs].view(np.complex64), out=out[:, 1 : 1 + n_pairs])


def _span(samples: Array, start: int, size: int, preemphasis: float) -> tuple[Array, Array]:
    """A stretch of the signal before and after pre-emphasis, with zeros past its end."""
    raw = np.ascontiguousarray(samples[start : start + size], np.float32)
    emphasized = np.empty(size, np.float32)
    emphasized[len(raw) :] = 0
    if len(raw):
        emphasized[0] = -preemphasis * float(samples[start - 1]) if start else 0
        np.multiply(raw[:-1], np.float32(-preemphasis), out=emphasized[1 : len(raw)])
        emphasized[: len(raw)] += raw
    return raw, emphasized


def _frames(span: Array, settings: Analysis) -> Array:
    shape = 1 + (len(span) - settings.length) // settings.step, settings.length
    return as_strided(span, shape, (settings.step * span.itemsize, span.itemsize))
