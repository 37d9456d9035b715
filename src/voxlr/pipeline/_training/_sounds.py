"""Learning to tell voices from other sounds by their embeddings."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from voxlr._audio import VECTORS, as_recordings
from voxlr._core import Array, Lazy
from voxlr.degrade import apply, random_scene
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._voices import Work
from voxlr.transforms import Affine, length_normalize

_N_SCENES, _STRENGTH = 6, 10
# Losing a voice is worse than keeping a sound, so all the sounds weigh this much of the voices.
_WEIGHT = 0.25


def fit_sounds(encoders: Encoders, sounds: Any, voices: Array, seed: int, work: Work) -> Affine:
    """A logistic regression of sounds, as they are and in some scenes, against voices' vectors."""
    from sklearn.linear_model import LogisticRegression

    rng, recordings = np.random.default_rng(seed), as_recordings(sounds, "sounds")
    copies = [
        as_recordings(apply(sounds, random_scene(rng), rng=rng), "sounds") for _ in range(_N_SCENES)
    ]
    every, deaf = Lazy.chain([recordings, *copies]), replace(encoders, sounds=None)
    # They are heard whole, and as far as the detector takes them for speech.
    heard = (x.hear_audio(every, work).usable() for x in (replace(deaf, detector=None), deaf))
    vectors = length_normalize(np.vstack([voices, *(x.items[VECTORS] for x in heard if len(x))]))
    is_sound = np.arange(len(vectors)) >= len(voices)
    shares = np.where(is_sound, _WEIGHT * len(voices) / is_sound.sum(), 1)
    model = LogisticRegression(C=_STRENGTH).fit(vectors, is_sound, shares)
    weights = model.coef_[0].astype(float)
    return Affine(-model.intercept_[0] * weights / (weights @ weights), weights[:, None])
