"""Sound in any of FFmpeg's containers, as recorders and cameras write it."""

import io
from fractions import Fraction

import av
import numpy as np


def muxed(format, codec, signal, rate=48000, *, video=None, start=0, gap=(0, 0), **options):
    """A file's bytes. The sound begins at `start` seconds, and has no packets within `gap`.

    `video` is a codec and a number of seconds. Further options are the muxer's.
    """
    buffer, planes = io.BytesIO(), np.atleast_2d(signal).astype(np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(planes)]
    with av.open(buffer, "w", format, options) as file:
        packets = []
        if video:
            picture = file.add_stream(video[0], 25, width=32, height=32)
        sound = file.add_stream(codec, rate, {"strict": "-2"}, layout=layout, bit_rate=64000)
        if video:
            for number in range(round(25 * video[1])):
                frame = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), "yuv420p")
                frame.pts = number
                packets += picture.encode(frame)
            packets += picture.encode()
        for at in range(0, planes.shape[1], 960):
            frame = av.AudioFrame.from_ndarray(planes[:, at : at + 960].copy(), "fltp", layout)
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = round(start * rate) + at
            packets += [x for x in sound.encode(frame) if not gap[0] <= _time(x) < gap[1]]
        file.mux(sorted(packets + sound.encode(), key=_time))
    return buffer.getvalue()


def _time(packet):
    return packet.dts * packet.time_base
