"""Steps in plain words, for a reader who has not seen the program."""

from __future__ import annotations

from voxlr.degrade._clipping import Clip
from voxlr.degrade._codecs import Codec
from voxlr.degrade._filters import EQUALISER_HERTZ, Band, Equaliser
from voxlr.degrade._noise import EXPONENTS, Hum, Noise, RecordedNoise
from voxlr.degrade._rooms import MeasuredRoom, SimulatedRoom
from voxlr.degrade._step import Chain, Degradation

_CODECS = {"gsm": "GSM", "mp3": "MP3", "opus": "Opus", "a-law": "A-law"}
_COLOURS = {exponent: f"{name} noise" for name, exponent in EXPONENTS.items()}


def described(step: Degradation) -> tuple[str, ...]:
    """A phrase for each step, in their order. None names a file."""
    if isinstance(step, Chain):
        return tuple(words for part in step.steps for words in described(part))
    return (_words(step),)


def _words(step: Degradation) -> str:
    match step:
        case Band(low, high) if high == float("inf"):
            return f"a band from {low:,g} Hz up"
        case Band(low, high):
            return f"a band of {low:,g} to {high:,g} Hz"
        case Equaliser(decibels):
            gains = ", ".join(f"{gain:g}" for gain in decibels)
            return f"an equaliser with {gains} dB at the octaves from {EQUALISER_HERTZ[0]:g} Hz"
        case Codec(name):
            return f"the {_CODECS.get(name, name)} codec"
        case Clip(share):
            return f"clipping of {100 * share:g} % of the samples"
        case Noise(snr, exponent, swing):
            colour = _COLOURS.get(exponent, f"noise with a power of 1/f^{exponent:g}")
            return f"{'fluctuating ' * bool(swing)}{colour} at an SNR of {snr:g} dB"
        case RecordedNoise(snr):
            return f"recorded noise at an SNR of {snr:g} dB"
        case Hum(snr, frequency):
            return f"a hum of {frequency:g} Hz at an SNR of {snr:g} dB"
        case SimulatedRoom(seconds):
            return f"a simulated room with a reverberation time of {seconds:g} s"
        case MeasuredRoom():
            return "a room's impulse response"
    return f"the user's own function {getattr(step, '__name__', type(step).__name__)}"
