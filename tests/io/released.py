"""One small object of every kind that can be saved, and what each must still do when loaded."""

import warnings

import numpy as np

from voxlr import calibration, datasets, features, gmm, nap, pipeline, scoring

FRONT_END = features.FrontEnd(8000, window=100, mfcc={"n_ceps": 2})


def train_everything():
    corpus = datasets.simulate(32, n_sessions=2, n_utterances=1, seconds=1)
    options = {"front_end": FRONT_END, "n_components": 2, "rank": 2, "cohort_size": 4, "rng": 0}
    rng, labels = np.random.default_rng(0), np.arange(400) < 100
    scores = rng.gumbel(3.0 * labels)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        lr = pipeline.train(corpus.audio, corpus.speakers, genders=corpus.genders, **options)
        svm = pipeline.train(corpus.audio, corpus.speakers, scoring="svm", **options)
        calibrations = [
            calibration.fit_logistic(scores, labels),
            calibration.fit_supervised(scores, labels, model="cmlg"),
            calibration.fit_supervised(scores, labels, model="nig"),
            calibration.fit_unsupervised(scores[250:]),
        ]
    ubm, frames = svm.ubms["all"], [FRONT_END(*audio) for audio in corpus.audio[:8]]
    vectors = gmm.supervectors(ubm, frames)
    new = datasets.simulate(2, n_sessions=2, n_utterances=1, seconds=1, rng=1).audio
    return {
        "signal": np.round(32768 * corpus.audio[9][0]).astype(np.int16),
        "frames": frames[0],
        "ubm": ubm,
        "statistics": gmm.statistics(ubm, frames[1]),
        "subspace": nap.train_subspace(vectors, corpus.speakers[:8], ubm=ubm, rank=2),
        "svms": scoring.train_svms(ubm, vectors[:2], vectors[2:]),
        "calibrations": calibrations,
        "fusion": calibration.fit_logistic(np.c_[scores, rng.normal(labels)], labels),
        "systems": [(system, system.enrol(new)) for system in (lr, svm)],
    }


def use_everything(objects):
    ubm, audio = objects["ubm"], (objects["signal"], 8000)
    vector = gmm.map_adapt(ubm, objects["statistics"]).supervector
    results = [
        gmm.log_likelihood(ubm, objects["frames"]),
        nap.compensate_features(objects["subspace"], ubm, objects["frames"]),
        scoring.svm_scores(objects["svms"], [vector]),
        objects["fusion"]([1, 2]),
        *(fit([-1, 0, 5]) for fit in objects["calibrations"]),
        *(
            system.calibration(system.score(models, [audio]))
            for system, models in objects["systems"]
        ),
    ]
    return np.concatenate([np.ravel(result) for result in results])
