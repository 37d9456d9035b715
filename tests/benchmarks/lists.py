"""Ten million scores: every calibration fit, and reading and joining a list."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from tests.benchmarks.measure import in_new_process, markdown, resident_mb, timed
from voxlr import calibration, io

MODELS = ("cmlg", "cmlnig-s", "cmlnig-a", "nig")


def fit_ten_million(kind, model):
    warnings.simplefilter("ignore", UserWarning)
    rng = np.random.default_rng(0)
    labels = rng.random(10_000_000) < 0.03
    scores = rng.gumbel(size=len(labels))
    scores[labels] = rng.normal(9, 2, labels.sum())
    fits = {
        "logistic": lambda: calibration.fit_logistic(scores, labels),
        "supervised": lambda: calibration.fit_supervised(scores, labels, model=model),
        "unsupervised": lambda: calibration.fit_unsupervised(scores, model=model),
        "weighted": lambda: calibration.fit_unsupervised(scores, model=model, weights=2.0 - labels),
        "semi-supervised": lambda: calibration.fit_semi_supervised(
            scores[:2000], labels[:2000], scores[2000:], model=model
        ),
    }
    seconds, _ = timed(fits[kind])
    return {"fit": f"{kind} {model}", "s": f"{seconds:.1f}", "peak MB": f"{resident_mb():.0f}"}


def calibration_fits():
    jobs = [("logistic", ""), *(("supervised", model) for model in MODELS)]
    jobs += [("unsupervised", model) for model in ("auto", *MODELS)]
    jobs += [("weighted", "auto"), ("semi-supervised", "auto")]
    rows = [in_new_process(fit_ten_million, *job) for job in jobs]
    print("Fits of 10 million scores; memory is the whole process's\n", markdown(rows), sep="\n")


def read_and_join(scores_path, key_path):
    seconds, trials = timed(lambda: io.read_trials(scores_path, key_path))
    assert np.array_equal(trials.scores > 0, trials.labels)
    return {"trials": f"{len(trials):,}", "s": f"{seconds:.1f}", "peak MB": f"{resident_mb():.0f}"}


def write_lists(scores_path, key_path, n_trials):
    """Ids as long as VoxCeleb's, from 150,000 recordings, with the files in different orders."""
    rng = np.random.default_rng(0)
    names = [f"id{10000 + index // 120}/{index * 7919:011x}/00001.wav" for index in range(150_000)]
    pairs = rng.choice(len(names) ** 2, n_trials, replace=False)
    scores = np.where(rng.random(n_trials) < 0.1, 1, -1) * rng.uniform(0.1, 9, n_trials)
    line_of = {scores_path: "{0} {1} {2:.6f}\n", key_path: "{0} {1} {3}\n"}
    for path, line in line_of.items():
        order = rng.permutation(n_trials)
        rows = zip(*np.divmod(pairs[order], len(names)), scores[order], strict=True)
        with open(path, "w") as file:
            for model, test, score in rows:
                file.write(
                    line.format(
                        names[model], names[test], score, "target" if score > 0 else "nontarget"
                    )
                )


def trial_lists():
    rows = []
    for n_trials in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder) / "scores.txt", Path(folder) / "key.txt"
            write_lists(*paths, n_trials)
            rows.append(in_new_process(read_and_join, *paths))
    print("Scores read and joined to their key\n", markdown(rows), sep="\n")
