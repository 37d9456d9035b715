"""voxlr beside its peers, on one thread each. Every pair of results must agree."""

import warnings
from dataclasses import replace

import librosa
import numpy as np
import pandas as pd
import python_speech_features
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import logit, ndtri
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from tests.benchmarks.measure import markdown, peak_mb, race
from tests.benchmarks.simulated import random_frames, random_ubm, speaker_supervectors
from voxlr import datasets, features, gmm, metrics, scoring


def machine_rate():
    """Float32 operations per second, in a large matrix product."""
    matrix = np.random.default_rng(0).random((2048, 2048), np.float32)
    return 2 * len(matrix) ** 3 / race([lambda: matrix @ matrix], rounds=5)[0][0]


def compare(work, peer, target, ours, theirs, agree, *, rounds=5, scale=1, flops=None):
    """One row of the table. The peer does 1 / `scale` of the work, and is extrapolated."""
    (our_time, our_result), (their_time, their_result) = race([ours, theirs], rounds)
    agree(our_result, their_result)
    return {
        "work": work,
        "peer": peer + (", extrapolated" if scale > 1 else ""),
        "voxlr, s": f"{our_time:.3g}",
        "peer, s": f"{their_time * scale:.4g}",
        "ratio": f"{their_time * scale / our_time:.1f}",
        "target": target,
        "peak MB, voxlr / peer": f"{peak_mb(ours):.0f} / {peak_mb(theirs):.0f}",
        "of machine rate": f"{flops / our_time / machine_rate():.0%}" if flops else "",
    }


def close(tolerance):
    return lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def as_float32_mixture(model):
    mixture = model.to_sklearn()
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(mixture, name, getattr(mixture, name).astype(np.float32))
    return mixture


def em(n_components, width, n_frames, target):
    ubm = random_ubm(n_components, width)
    frames = random_frames(ubm, n_frames)

    def theirs():
        # The two steps alone: `fit` would add a second E-step.
        mixture = as_float32_mixture(ubm)
        mixture._m_step(frames, mixture._e_step(frames)[1])
        return mixture.means_

    return compare(
        f"EM, {n_components} x {width}, {n_frames:,} frames",
        "scikit-learn, float32",
        target,
        lambda: gmm.em_step(ubm, [frames]).means,
        theirs,
        close(2e-3),
        flops=4 * n_frames * n_components * (2 * width + 1),
    )


def mfcc(rate):
    signal = datasets.simulate(1, seconds=120, sample_rate=rate).audio[0][0]
    scaled, length, step, n_fft = 32768 * signal, rate // 40, rate // 100, rate // 8000 * 256
    work = f"MFCC, 120 s at {rate // 1000} kHz"
    yield compare(
        work,
        "python_speech_features",
        4,
        lambda: features.mfcc(signal, rate, style="python_speech_features", n_fft=n_fft),
        lambda: python_speech_features.mfcc(scaled, rate, nfft=n_fft),
        close(1e-2),
        rounds=25,
    )

    def theirs():
        # Padded so that librosa's centred window covers the samples of HTK's frame.
        cepstra = librosa.feature.mfcc(
            y=padded,
            sr=rate,
            n_mfcc=13,
            n_fft=n_fft,
            win_length=length,
            hop_length=step,
            window=np.hamming(length).astype(np.float32),
            center=False,
            n_mels=26,
            htk=True,
            mel_norm=None,
        )
        return cepstra[1:].T * np.log(10) / 10

    # librosa's triangles are linear in Hz and HTK's in mel, so the two agree only closely.
    padded = np.pad(scaled, (n_fft - length) // 2)
    options = {"preemphasis": 0, "lifter": 0, "power": True}
    ours = lambda: features.mfcc(signal, rate, **options)[:, :12]  # noqa: E731
    yield compare(work, "librosa", 2, ours, theirs, close(0.2), rounds=25)


def warping():
    frames = np.random.default_rng(0).standard_normal((12_000, 26), np.float32)

    def theirs():
        return ndtri((pd.DataFrame(frames).rolling(300).rank().to_numpy() - 0.5) / 300)

    def agree(ours, _):
        # pandas can rank only a window's last value. A frame's rank in a centred window is the sum
        # of its ranks in the half before it and the half after it, less one.
        table = pd.DataFrame(frames)
        ranks = table.rolling(151).rank() + table[::-1].rolling(150).rank()[::-1] - 1
        close(1e-5)(ours[150:-149], ndtri((ranks.to_numpy()[150:-149] - 0.5) / 300))

    ours = lambda: features.warp(frames)  # noqa: E731
    return compare(
        "Warping, 12,000 x 26", "pandas rolling rank", 10, ours, theirs, agree, rounds=15
    )


def top_lr():
    ubm = random_ubm(512, 26)
    models, frames = speaker_supervectors(ubm, np.arange(600)), random_frames(ubm, 12_000)
    mixtures = [as_float32_mixture(replace(ubm, means=m.reshape(512, 26))) for m in models[:10]]
    background = as_float32_mixture(ubm).score(frames)

    def agree(ours, theirs):
        close(1e-3)(scoring.lr_scores(ubm, models[:10], [frames], top=None)[:, 0], theirs)
        close(0.02)(ours[:10, 0], theirs)

    return compare(
        "Top-5 LR, 600 models x 12,000 frames",
        "scikit-learn, float32, exact",
        300,
        lambda: scoring.lr_scores(ubm, models, [frames]),
        lambda: [mixture.score(frames) - background for mixture in mixtures],
        agree,
        scale=60,
        flops=2 * 12_000 * (512 * 53 + 5 * 28 * 600),
    )


def svms():
    ubm = random_ubm(512, 26)
    vectors = speaker_supervectors(ubm, np.r_[np.arange(2000) // 10, 200 + np.arange(620)])
    background, models, tests = np.split(vectors, [2000, 2600])
    scale = np.sqrt(ubm.weights[:, None] / ubm.variances).ravel()
    scaled = (vectors - ubm.supervector) * scale

    def theirs():
        sets = (np.vstack([scaled[:2000], scaled[2000 + index]]) for index in range(3))
        fits = [SVC(kernel="linear").fit(rows, np.arange(2001) == 2000) for rows in sets]
        return [scaled[2600:] @ fit.coef_[0] + fit.intercept_ for fit in fits]

    return compare(
        "600 SVMs, 2,000 x 13,312 background",
        "one linear SVC each",
        150,
        lambda: scoring.train_svms(ubm, models, background),
        theirs,
        lambda ours, theirs: close(5e-3)(scoring.svm_scores(ours, tests)[:3], theirs),
        rounds=2,
        scale=200,
    )


def all_metrics(share):
    rng = np.random.default_rng(0)
    labels = rng.random(10_000_000) < share
    scores = rng.normal(9 * labels - 4.5, 3)
    integers = labels.astype(int)

    def ours():
        result = metrics.evaluate(scores, labels, normalize=False)
        return result.eer, result.min_dcf, result.cllr, result.min_cllr

    def theirs():
        pav = PAV(scores, integers)
        hull, cost = ROCCH(pav), cllr(scores[labels], scores[~labels])
        return hull.EER(), hull.Bayes_error_rate(logit(0.01)), cost, min_cllr(pav)

    work = f"All metrics, 10 million scores, {share:.0%} targets"
    return compare(work, "llreval", 10, ours, theirs, close(1e-6), rounds=3)


def main():
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        print(f"One thread does {machine_rate() / 1e9:.0f} float32 GFLOPS in a matrix product.\n")
        rows = [em(512, 26, 100_000, "5, and 50%"), em(2048, 60, 30_000, 3)]
        rows += [*mfcc(8000), *mfcc(16000), warping(), top_lr(), svms()]
        print(markdown([*rows, all_metrics(0.01), all_metrics(0.5)]))
