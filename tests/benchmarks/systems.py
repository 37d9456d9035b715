"""The accuracy of each kind of system on LibriSpeech, as `pipeline.train` gives it."""

import hashlib
import os
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np

from tests.benchmarks.measure import markdown
from voxlr import datasets, embeddings, features, metrics, pipeline

FOLDS = "dev-clean", "dev-other", "test-other"


def librispeech():
    return datasets.load_corpus(Path(os.environ["VOXLR_TEST_DATA"]) / "librispeech-8k")


def campplus():
    return embeddings.load_network(Path(os.environ["VOXLR_TEST_DATA"]) / "embeddings/campplus.onnx")


def remembering_embeddings():
    """Within it, a network runs once on each signal, however many systems meet that."""
    known, run = {}, embeddings.Network.__call__

    def remembered(network, signal, rate):
        key = hashlib.sha256(np.ascontiguousarray(signal)).digest()
        if key not in known:
            known[key] = run(network, signal, rate)
        return known[key]

    return patch.object(embeddings.Network, "__call__", remembered)


def row(name, labelled=True, **options):
    """A chapter against the single utterances of other chapters, within a gender."""
    corpus, found = librispeech(), []
    for fold in FOLDS:
        known, new = (corpus.select((corpus.subsets == fold) == side) for side in (False, True))
        labels = {"speakers": known.speakers, "sessions": known.sessions, "genders": known.genders}
        system = pipeline.train(known.audio, rng=0, **labels if labelled else {}, **options)
        first = np.sort(np.unique(new.sessions, return_index=True)[1])
        is_trial = new.genders[first, None] == new.genders
        trials = np.nonzero(is_trial & (new.sessions[first, None] != new.sessions))
        with warnings.catch_warnings(action="ignore", category=pipeline.ConditionWarning):
            models = system.enrol(new.audio, new.sessions, genders=new.genders)
            values = [way(models, new.audio, trials=trials) for way in (system.score, system.llrs)]
        found.append([*values, new.speakers[first][trials[0]] == new.speakers[trials[1]]])
    scores, llrs, labels = np.hstack(found)
    result = {"System": name, "EER, %": f"{100 * metrics.eer(scores, labels):.2f}"}
    result["Cllr"] = f"{metrics.cllr(llrs, labels):.3f}"
    return result | {"Minimum": f"{metrics.min_cllr(llrs, labels):.3f}"}


def ivectors():
    front_end = features.FrontEnd(8000, normalization="cmvn", mfcc={"n_ceps": 19})
    options = {"encoder": "ivector", "front_end": front_end, "n_components": 128, "dimension": 100}
    print(markdown([row("i-vectors, PLDA", **options)]))


def networks():
    recipes = {
        "Network, centred cosine": {},
        "The same, without any label": {"labelled": False},
        "Network, PLDA": {"scoring": "plda"},
        "Network fused with NAP-LR": {"scoring": ("cosine", "lr"), "n_components": 256},
    }
    with remembering_embeddings():
        print(markdown([row(name, encoder=campplus(), **more) for name, more in recipes.items()]))
