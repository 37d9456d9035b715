"""A small system of every kind, with its models, its stores and the LLRs that it gave.

`write` runs with a release, in a folder that has its ``network.onnx``, and makes its fixtures.
"""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from voxlr import calibration, datasets, embeddings, features, io, pipeline

FRONT_END = features.FrontEnd(8000, window=100, mfcc={"n_ceps": 5})


def spectrum(signal, rate):
    frames = signal[: len(signal) // 64 * 64].reshape(-1, 64)
    levels = np.log(np.abs(np.fft.rfft(frames))[:, 1:].mean(axis=0).reshape(16, 2).mean(axis=1))
    return levels - levels.mean()


FUNCTION = embeddings.from_function(spectrum, sample_rate=8000, id="spectrum")


def vectors(n_speakers, seed):
    rng = np.random.default_rng(seed)
    voices = rng.normal(size=(n_speakers, 12)).repeat(4, axis=0)
    return voices + 0.6 * rng.normal(size=voices.shape) + 1


def recordings_for(kind, signals):
    """Twelve recordings of three speakers, as a system of this kind takes them."""
    audio = [(signal, 8000) for signal in signals]
    if kind.startswith("vectors"):
        return vectors(3, 1)
    return [FRONT_END(*pair) for pair in audio] if kind == "frames" else audio


def systems(network):
    corpus = datasets.simulate(24, n_sessions=4, n_utterances=1, seconds=3)
    audio, speakers = list(corpus.audio), corpus.speakers
    others = datasets.simulate(8, n_sessions=4, n_utterances=1, seconds=3, rng=2)
    small = {"n_components": 4, "rank": 3, "cohort_size": 4}
    frames = partial(pipeline.train, audio, front_end=FRONT_END, **small)
    heard = partial(pipeline.train, audio, encoder=network, detector=None)
    plain = pipeline.from_network(network, detector=None)
    cosine, lr = heard(speakers), frames(speakers, normalization=None)
    given = pipeline.train(vectors(60, 0), np.arange(60).repeat(4), encoder="vectors")
    return {
        "plain": plain,
        "plain, calibrated": plain.calibrate(audio, speakers),
        "plain, with a line": plain.with_calibration(calibration.LogisticCalibration(9, -6, True)),
        "cosine": cosine,
        "cosine, adapted": cosine.adapt(others.audio),
        "cosine, with a line": cosine.with_calibration(cosine.calibration),
        "cosine, no labels": heard(),
        "plda": heard(speakers, scoring="plda", normalization="s", cohort_size=8),
        "function": pipeline.train(audio, speakers, encoder=FUNCTION, detector=None),
        "lr": lr,
        "lr, adapted": lr.adapt(others.audio),
        "lr, in features": frames(speakers, compensation="feature", normalization="t"),
        "lr and svm": frames(speakers, scoring=("lr", "svm"), normalization="t"),
        "i-vectors": frames(speakers, encoder="ivector", dimension=8),
        "frames": pipeline.train(
            [FRONT_END(*pair) for pair in audio], speakers, normalization=None, **small
        ),
        "vectors": given,
        "vectors, adapted": given.adapt(vectors(10, 2) + 0.5),
        "vectors, no labels": pipeline.train(vectors(60, 0), encoder="vectors"),
    }


def enrolled(system, recordings):
    return system.enrol([recordings[row] for row in (0, 1, 4, 8)], ["ann", "ann", "bob", "cy"])


def results(system, models, recordings):
    tests = [recordings[row] for row in (2, 3, 5, 6, 9, 10)]
    return system.score(models, tests), system.calibration and system.llrs(models, tests)


def write(older=()):
    """`older` are systems of earlier formats, which this release has loaded, and saves again."""
    new = datasets.simulate(3, n_sessions=4, n_utterances=1, seconds=2, rng=1).audio
    signals = np.array([np.round(2048 * signal[:16000]) for signal, _ in new], np.int16) * 16
    network, found = replace(embeddings.load_network("network.onnx"), path="network.onnx"), {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for kind, system in (systems(network) | dict(older)).items():
            models = enrolled(system, recordings := recordings_for(kind, signals))
            found[kind] = system, models, *results(system, models, recordings)
        audio = recordings_for("plain", signals)
        call = np.c_[np.r_[signals[2], 0 * signals[5]], np.r_[0 * signals[2], signals[5]]], 8000
        silence, system = (np.zeros(8000), 8000), found["cosine"][0]
        store = io.store_embeddings([audio[3], silence, call], "embeddings", network, detector=None)
        lossy = system.enrol([audio[0], silence, call, silence], ["ann", "ann", "both", "nobody"])
        stored = system.llrs(lossy, store)
    io.save("kinds.npz", {"signals": signals, "systems": found, "lossy": lossy, "stored": stored})
