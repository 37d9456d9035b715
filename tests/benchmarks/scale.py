"""Memory that does not grow, a second core, and a run of the first paper's size."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from tests.benchmarks.measure import in_new_process, markdown, peak_mb, race, resident_mb, timed
from tests.benchmarks.simulated import Files, random_frames, random_ubm, speaker_supervectors
from voxlr import datasets, features, gmm, io, metrics, nap, normalization, scoring

FRAMES = 12_000
# For each gender: background recordings and speakers, models, and trials.
PAPER = {"f": (2656, 184, 372, 18_376), "m": (1895, 121, 264, 13_042)}
COHORT, TRIALS_PER_TEST = 300, 10


def write_recordings(folder, ubm, speakers):
    """One file of simulated frames for each entry of `speakers`."""
    paths = [Path(folder) / f"{index}.npy" for index in range(len(speakers))]
    for index, means in enumerate(speaker_supervectors(ubm, speakers)):
        np.save(paths[index], random_frames(ubm, FRAMES, means, seed=index))
    return paths


def em_from_disk():
    ubm, rows = random_ubm(512, 26), []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        paths = write_recordings(folder, ubm, np.arange(1700))
        for recordings in (Files(paths[:170]), Files(paths)):
            seconds, _ = timed(lambda recordings=recordings: gmm.em_step(ubm, recordings))
            memory = peak_mb(lambda recordings=recordings: gmm.em_step(ubm, recordings))
            frames = f"{len(recordings) * FRAMES:,}"
            rows.append({"frames": frames, "s": f"{seconds:.1f}", "peak MB": f"{memory:.1f}"})
    print("One EM pass from disk, 512 x 26, one thread\n", markdown(rows), sep="\n")


def two_cores():
    ubm = random_ubm(512, 26)
    recordings = [random_frames(ubm, FRAMES, seed=seed) for seed in range(64)]
    vectors = speaker_supervectors(ubm, np.arange(2600) // 10)
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for seconds, count in ((120, 128), (8, 1024)):
            signal, rate = datasets.simulate(1, seconds=seconds).audio[0]
            files[seconds] = [Path(folder) / f"{seconds}-{index}.wav" for index in range(count)]
            # Each file must differ, since a store extracts equal samples once.
            for index, path in enumerate(files[seconds]):
                soundfile.write(path, np.roll(signal, index), rate)

        def extract(seconds):
            audio, front_end = io.audio_files(files[seconds]), features.FrontEnd(8000)
            return lambda n: io.store_features(
                audio, tempfile.mkdtemp(dir=folder), front_end, n_jobs=n
            )

        work = {
            "extraction to a store, 120 s files": extract(120),
            "extraction to a store, 8 s files": extract(8),
            "EM": lambda n: gmm.em_step(ubm, recordings, n_jobs=n),
            "supervectors": lambda n: gmm.supervectors(ubm, recordings, n_jobs=n),
            "LR scoring": lambda n: scoring.lr_scores(ubm, vectors[:300], recordings, n_jobs=n),
            "SVM training": lambda n: scoring.train_svms(
                ubm, vectors[2000:], vectors[:2000], n_jobs=n
            ),
        }
        rows = []
        for name, job in work.items():

            def one(job=job):
                with threadpool_limits(1):
                    job(1)

            (alone, _), (shared, _) = race([one, lambda job=job: job(2)], rounds=3)
            times = {"one core, s": f"{alone:.2f}", "two cores, s": f"{shared:.2f}"}
            rows.append({"work": name, **times, "ratio": f"{alone / shared:.2f}"})
    print("A second core\n", markdown(rows), sep="\n")


def sparse_trials():
    ubm = random_ubm(512, 26)
    models = speaker_supervectors(ubm, np.arange(2000))
    tests = [random_frames(ubm, FRAMES, seed=seed) for seed in range(40)]
    rows = []
    for per_test in (10, 100, 500, 2000):
        trials = np.arange(40 * per_test) % 2000, np.arange(40).repeat(per_test)
        with threadpool_limits(1):
            seconds, _ = timed(lambda t=trials: scoring.lr_scores(ubm, models, tests, trials=t))
        rows.append({"trials": f"{40 * per_test:,}", "s": f"{seconds:.1f}"})
    print("Top-5 LR among 2,000 models and 40 tests, one thread\n", markdown(rows), sep="\n")


def score_gender(paths, speakers, sizes, trials):
    """Every step after the UBM, for NAP-LR and NAP-SVM with zt-norm."""
    ubm, jobs, seconds = random_ubm(512, 26), {"n_jobs": -1}, {}
    background, z_cohort, t_cohort, enrolments, tests = np.split(paths, np.cumsum(sizes)[:-1])
    models, probes = Files([*enrolments, *t_cohort]), Files([*tests, *z_cohort])
    wanted = np.ones((len(models), len(probes)), bool)
    wanted[: len(enrolments), : len(tests)] = False
    wanted[trials] = True

    def zt_norm(matrix):
        scores, by_model = np.hsplit(matrix[: len(enrolments)], [len(tests)])
        cohort = np.hsplit(matrix[len(enrolments) :], [len(tests)])
        return normalization.zt_norm(scores[trials], by_model, *cohort, trials=trials)

    def lr():
        matrix = np.zeros(wanted.shape)
        matrix[wanted] = scoring.nap_lr_scores(
            ubm, subspace, models, probes, trials=wanted.nonzero(), **jobs
        )
        return zt_norm(matrix)

    def svm():
        sides = (
            nap.project(subspace, gmm.supervectors(ubm, side, **jobs)) for side in (models, probes)
        )
        svms = scoring.train_svms(ubm, next(sides), nap.project(subspace, vectors), **jobs)
        return zt_norm(scoring.svm_scores(svms, next(sides)))

    seconds["supervectors"], vectors = timed(
        lambda: gmm.supervectors(ubm, Files(background), **jobs)
    )
    seconds["subspace"], subspace = timed(lambda: nap.train_subspace(vectors, speakers, ubm=ubm))
    seconds["NAP-LR, zt"], lr_scores = timed(lr)
    seconds["NAP-SVM, zt"], svm_scores = timed(svm)
    return seconds, resident_mb(), (lr_scores, svm_scores)


def paper_size():
    rows, rng = [], np.random.default_rng(0)
    for gender, (n_background, n_speakers, n_models, n_trials) in PAPER.items():
        n_tests = -(-n_trials // TRIALS_PER_TEST)
        columns = np.arange(n_trials) // TRIALS_PER_TEST
        trials = (columns + 7 * (np.arange(n_trials) % TRIALS_PER_TEST)) % n_models, columns
        known = rng.integers(n_speakers, size=n_background)
        others = (
            n_speakers
            + np.r_[n_models + np.arange(2 * COHORT), :n_models, np.arange(n_tests) % n_models]
        )
        sizes = n_background, COHORT, COHORT, n_models, n_tests
        with tempfile.TemporaryDirectory() as folder:
            paths = write_recordings(folder, random_ubm(512, 26), np.r_[known, others])
            seconds, memory, systems = in_new_process(score_gender, paths, known, sizes, trials)
        assert all(
            metrics.eer(scores, trials[0] == columns % n_models) < 0.05 for scores in systems
        )
        times = {f"{name}, s": f"{value:.0f}" for name, value in seconds.items()}
        totals = {"total, s": f"{sum(seconds.values()):.0f}", "peak MB": f"{memory:.0f}"}
        rows.append({"gender": gender, "recordings": f"{len(paths):,}", **times, **totals})
    print("The paper's size after the UBM, from disk, on every core\n", markdown(rows), sep="\n")
