"""Whatever a user gave as recordings, told apart once, and heard a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np

from voxlr._audio import FRAMES, as_recordings, as_sequence, is_same, named
from voxlr._core import Array, Entry, Lazy, Stored, as_lazy, makers_of, vectors_of
from voxlr.pipeline._hearing import Encoders, given_vectors
from voxlr.pipeline._voices import Voices, Work

# The first batch of audio shows how many recordings fill this much memory.
_FIRST_BATCH, _BATCH_BYTES = 64, 1 << 28


@dataclass(frozen=True, eq=False)
class Inputs:
    """Recordings, and how to hear any of them. What is heard of audio is held in memory."""

    items: Lazy
    hearer: Callable[[Lazy, Work], Voices]
    is_audio: bool = False
    # Where all the voices' vectors lie in one array: it, and each voice's row and recording.
    matrix: Callable[[Lazy], tuple[Array, Array | None, Array | None]] | None = None

    @classmethod
    def of(
        cls, recordings: Any, encoders: Encoders, name: str = "recordings", **options: Any
    ) -> Self:
        """Audio, a store, or given frames or vectors. The options are for audio."""
        items = as_sequence(recordings, name)
        if encoders.dimension is None and isinstance(items, Stored):
            return cls.of_store(items, [(entry,) for entry in items.sources], items.names, encoders)
        if encoders.of_audio:
            return cls(
                as_recordings(recordings, name), partial(encoders.hear_audio, **options), True
            )
        is_matrix = getattr(items.sources, "shape", ())[1:] == (encoders.dimension,)
        return cls(items, encoders.hear_given, matrix=_given_matrix if is_matrix else None)

    @classmethod
    def of_store(
        cls, store: Stored, groups: Sequence[Sequence[Entry]], names: Any, encoders: Encoders
    ) -> Self:
        """Groups of a store's entries as recordings, if the system would have made the same."""
        if len(encoders.of_audio) > 1:
            raise ValueError(
                "a store holds one encoding, but this fusion needs two; give the audio"
            )
        for kind, maker in makers_of(store).items():
            if not is_same(maker, encoders.of_audio.get(kind)):
                needed = next(iter(encoders.of_audio.values()), "the frames of its training")
                raise ValueError(
                    f"the stored {'features' if kind == FRAMES else 'embeddings'} come from "
                    f"{maker}, but the system needs {needed}; store them again with that"
                )
        if store.detector is not None and not is_same(store.detector, encoders.detector):
            raise ValueError(
                f"the store's speech was found by {store.detector}, but the system's is by "
                f"{encoders.detector}; store it in another folder, with detector=system.detector"
            )
        vectors, items = vectors_of(store), as_lazy(groups, "store").named(names)
        matrix = None if vectors is None else partial(_stored_matrix, vectors)
        return cls(items, partial(encoders.hear_stored, store), matrix=matrix)

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, items=self.items.take(rows))

    def hear(self, work: Work, *, must_read: bool = True) -> Voices:
        """With `must_read`, if nothing can be read, that is an error."""
        voices = self.hearer(self.items, work)
        if must_read and len(errors := unread(voices)) >= len(self):
            raise errors[0]
        return voices

    def kept(self, work: Work) -> Self:
        """One recording, heard now and never again."""
        voices = self.hear(work)
        return replace(self, hearer=lambda *_: voices, is_audio=False)

    def batches(
        self, work: Work, *, ends: Array | None = None, most: int = 1 << 62, must_read: bool = True
    ) -> Iterator[Voices]:
        """`hear` in bounded memory, of `most` at a time. Groups with these `ends` stay whole."""
        ends = np.arange(1, len(self) + 1) if ends is None else ends
        start, size, errors = 0, min(_FIRST_BATCH, most) if self.is_audio else most, []
        while start < len(self):
            following = ends.searchsorted([start, start + size], "right")
            stop = int(ends[max(following[0], following[1] - 1)])
            voices = self.hearer(self.items[start:stop], work)
            errors += unread(voices)
            if must_read and len(errors) >= len(self):
                raise errors[0]
            yield replace(voices, recordings=voices.recordings + start)
            if self.is_audio:
                held = sum(
                    item.nbytes for items in voices.usable().items.values() for item in items
                )
                size = min(_BATCH_BYTES * len(voices) // (held + 1), 16 * size, most)
            start = stop


def unread(voices: Voices) -> list[Exception]:
    """The errors of the recordings that could not be read, each with its name."""
    rows = np.flatnonzero(voices.is_unread)
    return [named(voices.failures[row], voices.names[row]) for row in rows]


def _given_matrix(items: Lazy) -> tuple[Array, None, None]:
    return given_vectors(items), None, None


def _stored_matrix(vectors: Array, groups: Lazy) -> tuple[Array, Array, Array]:
    voices = [[row.row for entry in group for row in entry.voices or [entry]] for group in groups]
    origins = np.arange(len(voices)).repeat(list(map(len, voices)))
    return vectors, np.fromiter(chain.from_iterable(voices), int), origins
