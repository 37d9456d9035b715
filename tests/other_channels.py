"""Channels that are made without voxlr.degrade, so that no training scene is one of them."""

import io
from functools import partial

import av
import numpy as np
from scipy import signal as sp


def resampled(low_rate, x, rate):
    return sp.resample(sp.resample(x, len(x) * low_rate // rate), len(x))


def filtered(sos_of, x, rate):
    return sp.sosfilt(sos_of(rate), x)


def encoded(container, codec, bit_rate, x, rate):
    """Through one of FFmpeg's encoders, at 8 kHz."""
    x, content = sp.resample_poly(x, 8000, rate), io.BytesIO()
    with av.open(content, "w", container) as file:
        stream = file.add_stream(codec, 8000, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(x[None].astype("f4"), "flt", "mono")
        frame.sample_rate = 8000
        file.mux(stream.encode(frame) + stream.encode(None))
    with av.open(io.BytesIO(content.getvalue())) as file:
        back = av.AudioResampler("flt", "mono", rate)
        return np.hstack([p.to_ndarray()[0] for f in file.decode() for p in back.resample(f)])


def in_16_bits(change, recording):
    x, rate = recording
    y = change(np.asarray(x, float), rate)
    return np.round(2**14 * y / np.abs(y).max()).astype(np.int16), rate


CHANGES = {
    "Resampled to 4 kHz": partial(resampled, 4000),
    "Resampled to 2 kHz": partial(resampled, 2000),
    "Elliptic high-pass at 1.5 kHz": partial(
        filtered, lambda rate: sp.ellip(8, 1, 70, 1500, "highpass", fs=rate, output="sos")
    ),
    "No band from 0.8 to 2.2 kHz": partial(
        filtered, lambda rate: sp.cheby2(10, 60, [800, 2200], "bandstop", fs=rate, output="sos")
    ),
    "A comb filter of 4 ms": lambda x, rate: x + 0.9 * np.roll(x, rate // 250),
    "Rounded to 4 bits": lambda x, rate: np.round(7 * x / np.abs(x).max()),
    "AAC at 8 kbit/s": partial(encoded, "adts", "aac", 8000),
    "G.726 at 16 kbit/s": partial(encoded, "wav", "g726", 16000),
}
CHANNELS = {name: partial(in_16_bits, change) for name, change in CHANGES.items()}
