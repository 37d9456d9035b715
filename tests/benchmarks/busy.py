"""Every training call with the default BLAS threads and with one, on idle and busy cores."""

import os
import subprocess
import sys
import warnings
from contextlib import contextmanager
from functools import partial

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_info, threadpool_limits

from tests.benchmarks.measure import markdown, race
from voxlr import calibration, embeddings, gmm, nap, scoring, transforms

SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


def calls():
    """Each is named with its sizes, and takes about a second or less."""
    rng = np.random.default_rng(0)

    def ubm_of(size, width):
        return gmm.GMM(
            np.full(size, 1 / size), rng.normal(size=(size, width)), np.ones((size, width))
        )

    def speakers_of(count, length):
        speakers = np.arange(count) // 8
        centres = rng.standard_normal((count // 8, length), "f4")
        return centres[speakers] + rng.standard_normal((count, length), "f4"), speakers

    frames = list(rng.standard_normal((200, 500, 26), "f4"))
    small, large = ubm_of(64, 26), ubm_of(512, 26)
    yield "train_ubm, 64", partial(gmm.train_ubm, frames[:100], 64, n_iter=4, rng=0)
    yield "em_step, 512", partial(gmm.em_step, large, frames)
    yield (
        "em_step, 2048 x 60",
        partial(gmm.em_step, ubm_of(2048, 60), rng.standard_normal((20, 2000, 60), "f4")),
    )
    yield "map_adapt, 512", partial(gmm.map_adapt, large, np.vstack(frames))
    yield "supervectors, 512", partial(gmm.supervectors, large, frames)
    for ubm, rank, n_iter in (small, 50, 5), (large, 200, 1):
        fit = partial(embeddings.train_extractor, ubm, frames, rank=rank, n_iter=n_iter, rng=0)
        yield f"train_extractor, {ubm.n_components} x {rank}", fit
    for ubm, count in (small, 400), (large, 1600):
        vectors, speakers = speakers_of(count, ubm.means.size)
        size = f"{count} x {ubm.means.size}"
        yield f"train_subspace, {size}", partial(nap.train_subspace, vectors, speakers, rank=20)
        yield f"train_svms, {size}", partial(scoring.train_svms, ubm, vectors[:16], vectors[16:])
    vectors, speakers = speakers_of(800, 1664)
    vectors += 3 * rng.normal(size=(800, 20)) @ rng.normal(size=(20, 1664))
    yield (
        "train_subspace, ppca",
        partial(nap.train_subspace, vectors, speakers, rank=20, solver="ppca"),
    )
    for count, length in (1600, 100), (40000, 400):
        (vectors, speakers), size = speakers_of(count, length), f"{count} x {length}"
        yield f"fit_whitening, {size}", partial(transforms.fit_whitening, vectors)
        yield f"fit_wccn, {size}", partial(transforms.fit_wccn, vectors, speakers)
        yield f"fit_lda, {size}", partial(transforms.fit_lda, vectors, speakers, dimension=50)
        fit = partial(
            scoring.train_plda, vectors, speakers, shrinkage=0.1 if count > 1600 else "auto"
        )
        yield f"train_plda, {size}", fit
        plda = scoring.PLDA(np.zeros(length), np.eye(length), np.eye(length))
        yield f"adapt_plda, {size}", partial(scoring.adapt_plda, plda, vectors)

    labels, measures = rng.random(500000) < 0.1, rng.normal(size=(500000, 3))
    scores = rng.gumbel(4.0 * labels)
    yield "fit_logistic", partial(calibration.fit_logistic, scores, labels)
    yield (
        "fit_logistic, fusion",
        partial(calibration.fit_logistic, scores[:, None] + measures, labels),
    )
    yield "fit_quality", partial(calibration.fit_quality, scores, labels, measures)
    yield "fit_supervised", partial(calibration.fit_supervised, scores, labels)
    yield "fit_unsupervised", partial(calibration.fit_unsupervised, scores)
    few = scores[:500], labels[:500]
    yield "fit_semi_supervised", partial(calibration.fit_semi_supervised, *few, scores[500:])
    yield "llr_bounds", partial(calibration.llr_bounds, scores - 2, labels)
    sides = np.indices((40, 1000)).reshape(2, -1) % 40
    labels = np.equal(*sides)
    trials = rng.normal(3.0 * labels), labels, *sides
    yield "cross_validate", partial(calibration.cross_validate, *trials)
    yield "llr_interval", partial(calibration.llr_interval, 2, *trials, n_resamples=100, rng=0)


@contextmanager
def busy(n_cores):
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(n_cores)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def on_one_thread(call):
    with threadpool_limits(1):
        call()


def main(words=""):
    if max(pool["num_threads"] for pool in threadpool_info()) == 1:
        return print("BLAS has one thread; unset OMP_NUM_THREADS and OPENBLAS_NUM_THREADS")
    print(f"{cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f} at the start")
    warnings.simplefilter("ignore")
    rows = []
    for name, call in calls():
        if words not in name:
            continue
        row = {"Call": name}
        for state, n_cores in ("Idle", 0), ("Busy", cpu_count() - 1):
            with busy(n_cores):
                (one, _), (default, _) = race([partial(on_one_thread, call), call], 3)
            row |= {
                f"{state}: one thread, s": f"{one:.3f}",
                f"{state}: default, s": f"{default:.3f}",
            }
        rows.append(row | {"Busy: ratio": f"{default / one:.1f}"})
    print(markdown(rows))
