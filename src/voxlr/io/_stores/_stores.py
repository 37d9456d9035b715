"""Features or embeddings computed once into a folder, and read back on demand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from voxlr._audio import (
    FRAMES,
    VECTORS,
    Detector,
    Encoder,
    as_recordings,
    check_detector,
    check_encoder,
)
from voxlr._core import PathLike, Stored
from voxlr.features import FrontEnd
from voxlr.io._stores._folder import Folder
from voxlr.speech import BuiltInDetector, load_detector


@dataclass(frozen=True, eq=False, repr=False)
class FeatureStore(Stored):
    """A sequence of recordings' frames, each read from disk when asked for.

    ``store[id]`` reads one. A slice, a mask, or a list of indices or ids gives a smaller store, and
    reads nothing. Each channel of a recording whose channels differ is an item. Where an item holds
    several voices, the store keeps each too, and a system takes those. ``store.remove(ids)`` erases
    recordings, or sides of them, from the store and from its folder.

    Attributes
    ----------
    front_end : FrontEnd
        What made the frames. The pipeline checks it.
    detector : detector or None
        What found the speech. It is None in a store of format version 1 or 2.
    failures : dict of str
        The error of each recording that could not be stored, by name.

    See Also
    --------
    store_features, open_features : Give one.
    """

    @property
    def front_end(self) -> FrontEnd:
        return self._encoders[FRAMES]


@dataclass(frozen=True, eq=False, repr=False)
class EmbeddingStore(Stored):
    """A sequence of recordings' embeddings. ``np.array(store)`` reads them all, as (N, D).

    ``store[id]`` reads one. A slice, a mask, or a list of indices or ids gives a smaller store, and
    reads nothing. Each channel of a recording whose channels differ is an item. Where an item holds
    several voices, the store keeps each too, and a system takes those. ``store.remove(ids)`` erases
    recordings, or sides of them, from the store and from its folder.

    Attributes
    ----------
    network : Network or Function
        What made the embeddings. The pipeline checks it.
    detector : detector or None
        What found the speech. It is None in a store of format version 1 or 2.
    failures : dict of str
        The error of each recording that could not be stored, by name.

    See Also
    --------
    store_embeddings, open_embeddings : Give one.
    """

    @property
    def network(self) -> Encoder:
        return self._encoders[VECTORS]


def store_features(
    audio: Sequence[Any],
    folder: PathLike,
    front_end: FrontEnd,
    *,
    detector: Detector | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeatureStore:
    """Put the features of each recording's speech into a folder, unless they are already there.

    The same call resumes an interrupted run, and redoes only the audio that changed. What the
    folder held before stays in it, under the same ids, until ``store.remove(ids)``. A recording
    that fails, or holds no speech, is named in a warning and in `failures`, and the rest are kept.

    Parameters
    ----------
    audio : sequence of recordings
        Paths, file objects, bytes or pairs (signal, sample_rate), an `AudioFolder`, or a corpus's
        `audio`, at any rates.
    folder : path
        Created if need be. On a cluster, every worker must see it at the same path.
    front_end : FrontEnd
        A folder holds the features of one front end.
    detector : NeuralDetector, optional
        What finds the speech. None is the built-in detector.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    store : FeatureStore
        The recordings of this call that did not fail, in order.

    See Also
    --------
    open_features : Open the folder later, without the audio.
    store_embeddings : The same for a network.

    Examples
    --------
    >>> from voxlr.datasets import simulate
    >>> store_features(simulate(2, n_sessions=1, rng=0).audio, "features", FrontEnd(8000))
    FeatureStore(4 recordings, 0 failed)
    """
    recordings = as_recordings(audio, "audio")
    if not isinstance(front_end, FrontEnd):
        raise ValueError(f"front_end is {front_end!r}; give a FrontEnd, such as FrontEnd(8000)")
    check_detector(detector)
    place, detector = Folder(folder, FRAMES), detector or BuiltInDetector()
    return FeatureStore(**place.fill(recordings, front_end, detector, n_jobs, progress))


def open_features(folder: PathLike) -> FeatureStore:
    """Open all that `store_features` has put into a folder.

    The store does not know its audio, so `voxlr.pipeline.train` cannot learn channels from it, and
    the system's LLRs fade in those that it lacks. To learn them, call `store_features` again.

    Parameters
    ----------
    folder : path
        As given to `store_features`.

    Returns
    -------
    store : FeatureStore
        Nothing but its index is read now.

    See Also
    --------
    store_features : Fills the folder.
    """
    return FeatureStore(**Folder(folder, FRAMES).open())


def store_embeddings(
    audio: Sequence[Any],
    folder: PathLike,
    network: Encoder,
    *,
    detector: Detector | Literal["auto"] | None = "auto",
    n_jobs: int | None = None,
    progress: bool = False,
) -> EmbeddingStore:
    """Put the embedding of each recording's speech into a folder, unless it is already there.

    It resumes, grows, and keeps going past a recording that fails, as `store_features` does.

    Parameters
    ----------
    audio : sequence of recordings
        As for `store_features`.
    folder : path
        Created if need be. On a cluster, every worker must see it, and the network's file, at the
        same paths.
    network : Network or Function
        From `voxlr.embeddings.load_network` or `~voxlr.embeddings.from_function`. A folder holds
        the embeddings of one.
    detector : "auto", NeuralDetector or None
        What finds the speech. "auto" is `voxlr.speech.load_detector`, and None is the built-in one.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    store : EmbeddingStore
        The recordings of this call that did not fail, in order.

    See Also
    --------
    open_embeddings : Open the folder later, without the audio.
    voxlr.embeddings.embed : The vectors of whole recordings, in memory.
    """
    recordings = as_recordings(audio, "audio")
    check_encoder(network, "network")
    chosen = load_detector() if detector == "auto" else detector
    check_detector(chosen)
    place, chosen = Folder(folder, VECTORS), chosen or BuiltInDetector()
    return EmbeddingStore(**place.fill(recordings, network, chosen, n_jobs, progress))


def open_embeddings(folder: PathLike) -> EmbeddingStore:
    """Open all that `store_embeddings` has put into a folder.

    The store does not know its audio, so `voxlr.pipeline.train` cannot learn channels or durations
    from it. To learn them, call `store_embeddings` again.

    Parameters
    ----------
    folder : path
        As given to `store_embeddings`.

    Returns
    -------
    store : EmbeddingStore
        Nothing but its index is read now.

    See Also
    --------
    store_embeddings : Fills the folder.
    """
    return EmbeddingStore(**Folder(folder, VECTORS).open())
