"""A speaker network: its file, and the front end that it was trained on."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import as_samples, resample
from voxlr._core import PLACE, TRANSIENT, Array, as_sample_rate
from voxlr._onnx import Providers, local_path, session_of
from voxlr.embeddings._nemo import nemo_features
from voxlr.features import fbank

VARIABLE = "VOXLR_NETWORK"
INT16 = 2.0**15
# A network's memory grows with its input, and its accuracy hardly does beyond this.
_PIECE_SECONDS = 40
_LOG_FLOOR = np.log(np.finfo(np.float32).eps)
INPUT_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8"}
LENGTH_TYPES = {"tensor(int64)": "i8", "tensor(int32)": "i4"}
BANK = "n_filters", "window", "low_freq", "high_freq", "frame_length", "frame_step"


@dataclass(frozen=True, repr=False)
class Network:
    """A speaker network, as `load_network` gives it. It names its file, and holds no weights.

    Attributes
    ----------
    path : str
        The ONNX file, or its address on the hub with its commit. If it moves,
        ``dataclasses.replace(network, path=...)`` keeps the `id`.
    digest : str
        The file's SHA-256. A file with another is refused.
    dimension : int
        D, the length of an embedding.
    output : str
        The name of the graph's output that is the embedding.
    sample_rate : int
        In Hz. `embed` resamples to it.
    features : {"fbank", "nemo", "waveform"}
        What the network takes: Kaldi's filter banks, NeMo's mel spectrogram, or samples.
    scale : {"float", "int16"}
        Whether the samples reach 1 or 32768.
    subtract_mean : bool
        Whether each band, or the waveform, loses its mean over time.
    n_filters : int or None
        The number of mel filters. This and all below are None for a waveform.
    window : str or None
        The taper of each frame.
    low_freq, high_freq : float or None
        The ends of the filter bank, in Hz.
    frame_length, frame_step : float or None
        In seconds.
    providers : tuple
        Where onnxruntime runs it; none is the processor. They are not saved.
    n_fft : int or None
        The points of NeMo's FFT. None is the least power of two that holds a frame.
    signature : tuple of float
        The start of its embedding of a fixed signal, on which all exports of one network agree.

    See Also
    --------
    load_network : Make one from a file.
    embed : Run one.
    """

    path: str = field(metadata=PLACE)
    digest: str
    dimension: int
    output: str
    sample_rate: int
    features: str
    scale: str
    subtract_mean: bool
    n_filters: int | None
    window: str | None
    low_freq: float | None
    high_freq: float | None
    frame_length: float | None
    frame_step: float | None
    providers: Providers = field(default=(), metadata=TRANSIENT)
    n_fft: int | None = None
    signature: tuple[float, ...] = field(default=(), compare=False, metadata=PLACE)

    def __repr__(self) -> str:
        return (
            f"Network({Path(self.path).name}, {self.sample_rate} Hz, "
            f"{self.dimension} dimensions, id {self.id})"
        )

    def __saved__(self) -> Network:
        """A file that an environment variable names lies elsewhere on another machine."""
        named = os.path.abspath(os.path.expanduser(os.environ.get(VARIABLE, "")))
        return replace(self, path=f"${VARIABLE}") if self.path == named else self

    @property
    def id(self) -> str:
        """A short digest of the weights and the front end, wherever the file is."""
        graph = "", self.digest, self.dimension, self.output
        front_end = self.sample_rate, self.features, self.scale, self.subtract_mean
        known = (*graph, *front_end, *self._bank().values(), *filter(None, [self.n_fft]))
        return hashlib.sha256(repr(known).encode()).hexdigest()[:8]

    def __call__(self, signal: ArrayLike, sample_rate: int) -> Array:
        """The embedding of one signal, as `embed` gives it.

        Parameters
        ----------
        signal : (samples,)
            Floats in [-1, 1], or integers.
        sample_rate : int
            In Hz.

        Returns
        -------
        vector : (D,), float32
            As the network gives it.
        """
        (samples, factor), rate = as_samples(signal), as_sample_rate(sample_rate)
        if len(samples) == 0:
            raise ValueError("signal is empty; leave it out")
        pieces = np.array_split(samples, ceil(len(samples) / (_PIECE_SECONDS * rate)))
        vectors = []
        for piece in [piece for piece in pieces if piece.min() < piece.max()] or pieces[:1]:
            floats = np.multiply(piece, factor / INT16, dtype=np.float32)
            vectors.append(forward(self, resample(floats, rate, self.sample_rate)).ravel())
        if not np.isfinite(vectors).all():
            raise ValueError(
                f"{self} gives NaN or infinity for these {len(samples) / rate:.3g} s of audio; "
                "give it a longer recording, with speech in it"
            )
        return np.mean(vectors, axis=0)

    def of_each(self, signals: ArrayLike) -> Array:
        """The embeddings of short signals of one length, in one run if the graph takes a batch.

        Parameters
        ----------
        signals : (N, samples)
            Floats in [-1, 1], at the network's own rate.

        Returns
        -------
        vectors : (N, D), float32
            Those of calling it on each, to rounding.
        """
        signals, port = np.asarray(signals, np.float32), self._session().get_inputs()[0]
        has_axis = len(port.shape) > 1 + (self.features != "waveform")
        # A graph may name its batch axis, and still have been exported for one item.
        with suppress(ValueError):
            if has_axis and not isinstance(port.shape[0], int):
                vectors = forward(self, *signals).reshape(len(signals), self.dimension)
                if np.isfinite(vectors).all():
                    return vectors
        return np.array([self(signal, self.sample_rate) for signal in signals])

    def check(self) -> None:
        """Raise an error if the file is gone, or has changed since it was loaded."""
        self._session()

    def _session(self) -> Any:
        return session_of(local_path(self.path), self.digest, self.providers)

    def _bank(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in BANK}


def forward(network: Network, samples: Array, *more: Array) -> Array:
    """The network's output for floats in [-1, 1] at its own rate, in the shape that it has."""
    session = network._session()
    port, *lengths = session.get_inputs()
    values = np.array([_front_end(network, signal) for signal in (samples, *more)])
    sizes = np.full(len(values), values.shape[1])
    feed = {other.name: sizes.astype(LENGTH_TYPES[other.type]) for other in lengths}
    if values.ndim == 3 and port.shape[-1] != network.n_filters:
        values = values.mT if port.shape[-2] == network.n_filters else values
    n_more = len(port.shape) - values.ndim
    batch = values[0] if n_more < 0 else np.expand_dims(values, tuple(range(1, 1 + n_more)))
    feed[port.name] = np.ascontiguousarray(batch, INPUT_TYPES[port.type])
    try:
        return np.asarray(session.run([network.output], feed)[0], np.float32)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise ValueError(
            f"{network.path} fails on {len(samples) / network.sample_rate:.3g} s of audio, an "
            f"input of shape {batch.shape}; give it more audio, or check its front end. "
            f"onnxruntime says: {error}"
        ) from error


def _front_end(network: Network, samples: Array) -> Array:
    options = network._bank()
    if network.features == "nemo":
        return nemo_features(samples, network.sample_rate, **options, n_fft=network.n_fft)
    if network.features == "waveform":
        values = samples * np.float32(INT16 if network.scale == "int16" else 1)
    else:
        values = fbank(samples, network.sample_rate, **options)
        if network.scale == "float":
            # Kaldi's floor does not move with the scale, so here it cuts off faint bands.
            values = np.maximum(values - np.float32(2 * np.log(INT16)), _LOG_FLOOR)
    if network.subtract_mean:
        values -= values.mean(axis=0, dtype=float).astype(np.float32)
    return values
