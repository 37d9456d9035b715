"""Cut and degraded copies of recordings, from which a system learns what channels do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from voxlr._audio import FRAMES, as_floats, common, resample
from voxlr._core import Array, as_lazy
from voxlr.degrade import band, chain, clip, codec, random_scene
from voxlr.pipeline._hearing import FRAME_SECONDS, Encoders
from voxlr.pipeline._training._labels import Labels, codes
from voxlr.pipeline._voices import Voices, Work
from voxlr.transforms import Nuisance, fit_nuisance

# The scenes of recordings as they are, and of their plain cuts. Those of channels count from 0.
WHOLE, CUT = -2, -1
# So many copies of each recording; and in all, for one population. More make its root as many.
_COPIES_EACH, _MOST_COPIES = 4, 1200
# One copy in this many is only cut. In each round of scenes, these places have a fixed kind.
_ONLY_CUT, _ROUND = 8, 7
_TELEPHONE, _SEVERE, _OTHER_VOICES = 0, 3, 5
_PER_SPEAKER, _MOST_RANK = 3, 20
_SHORTEST, _LONGEST = 0.7, 12


def as_pool(voices: Voices) -> Voices:
    """Each voice as a whole recording of its own."""
    return replace(voices, recordings=np.arange(len(voices)), scenes=np.full(len(voices), WHOLE))


def with_copies(
    encoders: Encoders,
    whole: Voices,
    labels: Labels,
    rows: Array,
    folds: Array,
    seed: int,
    work: Work,
) -> Voices:
    """A pool and then copies of some rows, whose `recordings` are their originals'.

    Each scene stays within one fold and one population, so that the other folds never see it.
    Without their audio, frames can still be cut.
    """
    rng = np.random.default_rng(seed)
    most = round(_MOST_COPIES * np.sqrt(len(set(labels.populations))))
    count = min(_COPIES_EACH * len(rows), most)
    if whole.audio is not None:
        n_scenes, units = (
            round(1.2 * np.sqrt(count)),
            codes(labels.populations * len(folds) + folds)[rows],
        )
        chosen = [_draw(rows, labels, count // _ONLY_CUT, rng)]
        size = -((len(chosen[0]) - count) // n_scenes)
        # Each gets scenes in proportion to its recordings.
        places = np.sort(units)[np.linspace(0, len(rows) - 1, n_scenes).astype(int)]
        chosen += [_draw(rows[units == unit], labels, size, rng) for unit in places]
        copies = _degraded(encoders, whole, chosen, rng, work)
    elif encoders.takes_frames:
        chosen = [_draw(rows, labels, count // 2, rng)]
        copies = encoders.finished(_cut_frames(whole[np.array(chosen[0])], rng), work)
    else:
        return whole
    scenes = np.arange(CUT, len(chosen) - 1).repeat([len(members) for members in chosen])
    originals = np.concatenate(chosen)[copies.recordings]
    copies = replace(copies, recordings=originals, scenes=scenes[copies.recordings])
    return Voices.join([whole, copies]) if len(copies) else whole


def support(n_speakers: Any) -> Any:
    """The share of a mean of so many speakers that is their population's, and not chance."""
    return n_speakers / (n_speakers + 10)


def nuisance_of(pool: Voices, vectors: Array, labels: Labels, is_used: Array) -> Nuisance | None:
    """From the shifts of some recordings' scenes and populations. Each row has a vector."""
    is_own, is_whole = is_used[pool.recordings], pool.scenes == WHOLE
    originals = pool.recordings[is_whole].searchsorted(pool.recordings)
    whole, known = vectors[is_own & is_whole], labels.take(pool.recordings[is_own & is_whole])
    shifts = []
    for scene in np.unique(pool.scenes[is_own & ~is_whole]):
        rows = np.flatnonzero(is_own & (pool.scenes == scene))
        shifts.append(np.mean(vectors[rows] - vectors[originals[rows]], axis=0))
    kinds, centre = known.kinds, whole.mean(axis=0)
    for kind in np.unique(kinds) if np.ptp(known.populations) else ():
        share = support(len(set(known.speakers[kinds == kind])))
        shifts.append(share * (whole[kinds == kind].mean(axis=0) - centre))
    # Most dimensions must be left to the speaker.
    rank = min(_MOST_RANK, len(shifts) // 2, vectors.shape[1] // 10)
    return fit_nuisance(whole, shifts, rank=rank) if rank else None


def _degraded(
    encoders: Encoders, whole: Voices, chosen: list[list[int]], rng: np.random.Generator, work: Work
) -> Voices:
    """Of the rows that are chosen for plain cuts, and then for each scene."""
    has_network, recordings = encoders.network is not None, []
    steps = [chain(), *(_scene(scene, rng, has_network) for scene in range(len(chosen) - 1))]
    rate = encoders.sample_rate
    for members, step in zip(chosen, steps, strict=True):
        for original in whole.audio.take(members):
            change = partial(_in_scene, original.degradation, step, int(rng.integers(2**63)))
            spans = None if original.spans is None else _cut(original.spans, rng)
            recordings.append(replace(original, spans=spans, degradation=change, highest_rate=rate))
    return encoders.hear_audio(as_lazy(recordings, "copies"), work).usable()


def _scene(number: int, rng: np.random.Generator, has_network: bool) -> Any:
    """Telephones are the commonest channel, and among the poorest, so none is left to chance.

    Nor are channels that leave little of the speech, through which all voices look alike. To a
    network, so do voices that are all higher or all lower than usual, which another speed imitates.
    Cepstra tell those apart as before, and such scenes only spoil their calibration.
    """
    turn, place = divmod(number, _ROUND)
    if place == _SEVERE:
        low, high = rng.uniform(400, 1200, 2)
        return [band(0, high), clip(rng.uniform(0.4, 0.9)), band(low, 2.5 * low)][turn % 3]
    if place == _OTHER_VOICES and has_network:
        return partial(_at_speed, 100 + (-1) ** turn * int(rng.integers(15, 36)))
    if place != _TELEPHONE:
        return random_scene(rng)
    line = (
        band(rng.uniform(200, 400), rng.uniform(3200, 3600)),
        codec(rng.choice(["gsm", "gsm", "a-law"])),
    )
    return chain(
        random_scene(rng, without=("band", "codec")) if rng.random() < 0.5 else chain(), *line
    )


def _at_speed(percent: int, signal: Array, rate: int, rng: int) -> Array:
    return resample(as_floats(signal, copy=False), percent, 100)


def _in_scene(before: Any, step: Any, seed: int, signal: Array, rate: int) -> Array:
    return step(signal if before is None else before(signal, rate), rate, rng=seed)


def _draw(rows: Array, labels: Labels, count: int, rng: np.random.Generator) -> list[int]:
    """Rows for one scene, mostly of speakers with several sessions, who give target trials."""
    found: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in rows.tolist():
        found[labels.speakers[row]][labels.sessions[row]].append(row)

    def rows_of(speakers: list[list[list[int]]]) -> Iterator[int]:
        while speakers:
            for speaker in rng.permutation(len(speakers)):
                for session in rng.permutation(len(speakers[speaker]))[:_PER_SPEAKER]:
                    yield int(rng.choice(speakers[speaker][session]))

    several = [list(sessions.values()) for sessions in found.values() if len(sessions) > 1]
    single = [list(sessions.values()) for sessions in found.values() if len(sessions) == 1]
    n_single = min(len(single), count // 5) if several else count
    return [*islice(rows_of(several), count - n_single), *islice(rows_of(single), n_single)]


def _length(longest: float, rng: np.random.Generator) -> float:
    """Seconds, uniform on a log scale."""
    longest = min(longest, _LONGEST)
    shortest = min(_SHORTEST, longest)
    return shortest * (longest / shortest) ** rng.random()


def _cut(spans: Array, rng: np.random.Generator) -> Array:
    """A random stretch of the speech."""
    lengths = spans[:, 1] - spans[:, 0]
    seconds = _length(lengths.sum(), rng)
    start, heard = rng.uniform(0, lengths.sum() - seconds), lengths.cumsum()
    ends = np.interp([start, start + seconds], np.c_[heard - lengths, heard].ravel(), spans.ravel())
    return common(spans, ends[None])


def _cut_frames(whole: Voices, rng: np.random.Generator) -> Voices:
    cuts, measures = [], whole.measures.copy()
    for row, frames in enumerate(whole.items[FRAMES]):
        length = round(_length(len(frames) * FRAME_SECONDS, rng) / FRAME_SECONDS)
        start = rng.integers(len(frames) - length + 1)
        cuts.append(frames[start : start + length].copy())
        measures["speech_seconds"][row] *= length / len(frames)
    items = {FRAMES: as_lazy(cuts, FRAMES)}
    return replace(whole, recordings=np.arange(len(cuts)), measures=measures, items=items)
