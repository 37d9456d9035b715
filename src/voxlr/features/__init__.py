"""Signal to frames: MFCC, deltas, voice activity detection and normalisation.

A `signal` is 1-D: floats in [-1, 1], or integers at the full scale of their dtype. `frames` is
(T, D), one row per frame. Times are in seconds and frequencies in Hz; `window` and `width` count
frames. MFCCs are float32, and the other functions keep float32 frames so.
"""

from voxlr.features._deltas import deltas
from voxlr.features._front_end import FrontEnd, extract
from voxlr.features._mfcc import mfcc
from voxlr.features._normalize import cmvn, warp
from voxlr.features._vad import energy_vad

__all__ = ["FrontEnd", "cmvn", "deltas", "energy_vad", "extract", "mfcc", "warp"]
