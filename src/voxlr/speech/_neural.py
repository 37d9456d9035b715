"""pyannote's segmentation network as a detector of speech."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import Segmentation, common, merged, resample, runs
from voxlr._core import PLACE, Array
from voxlr._onnx import digest_of, local_path, named_by, pinned, session_of
from voxlr.speech._blocks import in_blocks
from voxlr.speech._built_in import changing_sound

_ADDRESS = (
    "hf://onnx-community/pyannote-segmentation-3.0@733a93b6473d019a773298e08cefa686894b1854"
    "/onnx/model.onnx"
)
_DIGEST = "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25"
_VARIABLE = "VOXLR_DETECTOR"
_FIX = f"name it in the environment variable {_VARIABLE}, or give it to speech.load_detector"
# Where each detector was last loaded from, by its digest.
_LOADED: dict[str | None, str] = {}

# It was trained on 10 s at 16 kHz. Frame i hears the samples from 270 i to 270 i + 991.
_RATE, _WINDOW, _STEP, _FIELD = 16000, 160000, 270, 991
_MOST_FRAMES, _BATCH = (_WINDOW - _FIELD) // _STEP + 1, 4
# The local speakers of each class: nobody, each of three, and each pair.
_CLASSES = np.array([[-1, -1], [0, -1], [1, -1], [2, -1], [0, 1], [0, 2], [1, 2]])
# Windows share two seconds, so that one of them hears both sides of any change of speaker.
_SHARED = 120
# A second voice is suspected if it is this likely over so many frames, which are half a second.
_SUSPECTED, _MOMENT = 0.25, 30
# Through a room and a bad line the network is never sure, so the bar is half of its highest
# probability, but at least this.
_LEAST_BAR = 0.25
# A codec or a room can make one voice sound a little like two.
_SURE_OF_OVERLAP = 0.7
# It is sure of some tones too, and runs on into steady noise. So speech must lie within this
# many seconds of a sound that changes.
_NEAR = 1


@dataclass(frozen=True, repr=False)
class NeuralDetector:
    """The segmentation network of Plaquet and Bredin (2023), as `load_detector` gives it.

    It names its file, and holds no weights. It keeps all that may be speech, if the
    `BuiltInDetector` finds a changing sound near. A system then tells voices from other sounds.

    Attributes
    ----------
    path : str or None
        Where the file was found. It is not saved. Without it, the file is the one that this program
        has loaded, or is sought as `load_detector` would.
    digest : str or None
        The file's SHA-256. With None it is whichever file `load_detector` finds.

    See Also
    --------
    load_detector : Gives one.
    detect : Runs one.
    """

    path: str | None = field(default=None, compare=False, metadata=PLACE)
    digest: str | None = None

    def __repr__(self) -> str:
        return f"NeuralDetector(id {self.id})"

    def __saved__(self) -> NeuralDetector:
        return replace(self, path=None)

    @property
    def id(self) -> str:
        """A short digest of the weights, wherever the file is."""
        return (self.digest or _DIGEST)[:8]

    def __call__(self, signal: ArrayLike, sample_rate: int) -> Array:
        """Find the speech, as `detect` does.

        Parameters
        ----------
        signal : (samples,)
            Floats in [-1, 1], or integers.
        sample_rate : int
            In Hz.

        Returns
        -------
        spans : (N, 2)
            In seconds.
        """
        return self.segment(signal, sample_rate).spans

    def segment(self, signal: ArrayLike, sample_rate: int) -> Segmentation:
        """Find the speech and the local speakers, as `segment` does.

        Parameters
        ----------
        signal : (samples,)
            Floats in [-1, 1], or integers.
        sample_rate : int
            In Hz.

        Returns
        -------
        segmentation : Segmentation
            With overlap.
        """
        return in_blocks(partial(_find, self._session()), signal, sample_rate)

    def check(self) -> None:
        """Raise an error if its file cannot be found or fetched, or has changed."""
        self._session()

    def _session(self) -> Any:
        known = filter(None, (self.path, _LOADED.get(self.digest)))
        path = next(filter(os.path.exists, known), None) or _usual_path()
        if self.digest not in (None, digest := digest_of(path)):
            raise ValueError(
                f"{path} is not the detector with id {self.id} that was used before; find that "
                f"file, and name it in the environment variable {_VARIABLE}"
            )
        return session_of(path, digest)


def load_detector(path: str | os.PathLike[str] | None = None) -> NeuralDetector:
    """Load the neural detector of speech. It needs the extra ``voxlr[onnx]``.

    It is pyannote's segmentation-3.0, a file of 6 MB under the MIT licence.

    Parameters
    ----------
    path : path, optional
        Its ONNX file. By default that is the one that the environment variable ``VOXLR_DETECTOR``
        names; or else it is downloaded from the model hub once, at a fixed revision and digest.

    Returns
    -------
    detector : NeuralDetector
        For `detect`, and for the `detector` of a system or a store.

    See Also
    --------
    detect : Runs it.

    References
    ----------
    Plaquet, A. and Bredin, H. (2023). Powerset multi-class cross entropy loss for neural speaker
    diarization. Interspeech.
    """
    found = _usual_path() if path is None else local_path(pinned(path))
    digest = digest_of(found)
    session = session_of(found, digest)
    try:
        shape = _log_probabilities(session, np.zeros((1, _RATE), np.float32)).shape
    except Exception:  # onnxruntime's errors share no narrower base.
        shape = None
    if shape != (1, (_RATE - _FIELD) // _STEP + 1, len(_CLASSES)):
        raise ValueError(f"{found} is not a segmentation network; give the file {_ADDRESS}")
    _LOADED[digest] = found
    # The hub's cache is in another place for each worker of a cluster.
    is_cached = path is None and not os.environ.get(_VARIABLE)
    return NeuralDetector(None if is_cached else found, digest)


def _usual_path() -> str:
    named = named_by(_VARIABLE)
    return local_path(named or _ADDRESS, _FIX, digest=None if named else _DIGEST)


def _log_probabilities(session: Any, windows: Array) -> Array:
    """Of nobody, each of three speakers, and each pair: (windows, frames, 7)."""
    return session.run(None, {session.get_inputs()[0].name: windows[:, None]})[0]


def _find(session: Any, signal: Array, rate: int) -> Segmentation:
    if len(changing := changing_sound(signal, rate)) == 0:
        return Segmentation.of(changing)
    signal = resample(signal, rate, _RATE)
    # The network standardises each window, but with a guard that a faint one would drown in.
    signal = (signal - signal.mean()) * np.float32(0.1 / (signal.std() or 1))
    n_frames = (len(signal) - _FIELD) // _STEP + 1
    n_windows = max(ceil((n_frames - _SHARED) / (_MOST_FRAMES - _SHARED)), 1)
    size = ceil((n_frames - _SHARED) / n_windows) + _SHARED
    firsts = np.linspace(0, n_frames - size, n_windows).astype(int)
    length, batches = (size - 1) * _STEP + _FIELD, []
    for batch in np.split(firsts, range(_BATCH, n_windows, _BATCH)):
        windows = np.array([signal[start : start + length] for start in batch * _STEP])
        batches.append(np.exp(_log_probabilities(session, windows)))
    chances = np.concatenate(batches)

    # Each frame is taken from the window in whose middle it lies most.
    owners = ((firsts[:-1] + firsts[1:] + size) // 2).searchsorted(np.arange(n_frames), "right")
    own = chances[owners, np.arange(n_frames) - firsts[owners]]
    speech = 1 - own[:, 0].astype(float)
    frames = runs(speech > max(speech.max() / 2, _LEAST_BAR))
    spans = common(_seconds(frames), merged(changing + np.array([-_NEAR, _NEAR])))
    local = _local_speakers(own, owners)
    return Segmentation(spans, local, _has_several(chances, spans))


def _seconds(frames: Array) -> Array:
    return (frames * _STEP + (_FIELD - _STEP) / 2) / _RATE


def _local_speakers(chances: Array, owners: Array) -> Array:
    classes, overlap = chances[:, 1:4].argmax(axis=1) + 1, chances[:, 4:].sum(axis=1)
    for start, stop in runs(overlap > 0.5):
        if overlap[start:stop].max() > _SURE_OF_OVERLAP:
            classes[start:stop] = chances[start:stop, 4:].sum(axis=0).argmax() + 4
    starts = np.flatnonzero(np.diff(classes + len(_CLASSES) * owners, prepend=-1))
    speakers = _CLASSES[classes[starts]]
    ids = np.where(speakers < 0, -1, speakers + 3 * owners[starts, None])
    return np.c_[_seconds(np.c_[starts, np.r_[starts[1:], len(classes)]]), ids]


def _has_several(chances: Array, spans: Array) -> bool | None:
    speaking = chances @ (_CLASSES[..., None] == np.arange(3)).any(axis=1)
    totals = np.pad(speaking, ((0, 0), (_MOMENT // 2,) * 2, (0, 0)), "symmetric").cumsum(axis=1)
    likeliest = np.max(totals[:, _MOMENT:] - totals[:, :-_MOMENT], axis=1) / _MOMENT
    if np.sort(likeliest)[:, 1].max() > _SUSPECTED:
        return True
    # No window need have heard both sides of a long pause.
    is_parted = len(merged(spans, _SHARED * _STEP / _RATE)) > 1
    return None if is_parted and len(chances) > 1 else False
