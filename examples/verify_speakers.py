"""Train GMM-UBM systems with and without NAP, and print Tables 2 and 3 of the first paper.

    python verify_speakers.py            simulated speech
    python verify_speakers.py CORPUS     a folder or manifest that voxlr.datasets.load_corpus reads

The paper is Vesnicer and Mihelič (2008). Each fold of speakers is evaluated in turn, with all other
speakers as background. A model is enrolled on one session, and tested against the single recordings
of other sessions, within its gender. With matplotlib installed, the DET plots are saved too.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from tqdm import tqdm

from voxlr import calibration, datasets, features, gmm, metrics, nap, normalization, plots, scoring

NORMS = ("raw", "t", "z", "zt")
COMPENSATIONS = {
    "NAP-LR": "model",
    "NAP-LR, feature": "feature",
    "NAP-LR, asymmetric": "asymmetric",
}
COHORT_SIZE = 300
COSTS = {"p_target": 0.01, "c_miss": 10, "c_fa": 1}

Array = np.ndarray
Scores = dict[str, Array]  # For each system, one row per trial and one column per normalisation.


def make_folds(corpus: datasets.Corpus, sessions: Array) -> list[Array]:
    """LibriSpeech's dev and test subsets if there are several, and else thirds of the speakers."""
    subsets = [] if corpus.subsets is None else sorted(set(corpus.subsets))
    named = [corpus.subsets == name for name in subsets if name.startswith(("dev", "test"))]
    if len(named) > 1:
        return [np.isin(corpus.speakers, corpus.speakers[fold]) for fold in named]
    first_of_session = np.unique(sessions, return_index=True)[1]
    names, n_sessions = np.unique(corpus.speakers[first_of_session], return_counts=True)
    repeated = names[n_sessions > 1]
    if len(repeated) < 12:
        raise ValueError(f"{len(repeated)} speakers have several sessions; the experiment needs 12")
    return [np.isin(corpus.speakers, repeated[start::3]) for start in range(3)]


def normalise(matrix: Array, n_models: int, n_tests: int) -> Array:
    """From the scores of (models, t-cohort) against (tests, z-cohort), stack the four NORMS."""
    scores, by_model = np.hsplit(matrix[:n_models], [n_tests])
    by_test, between_cohorts = np.hsplit(matrix[n_models:], [n_tests])
    t_normed = normalization.t_norm(scores, by_test)
    z_normed = normalization.z_norm(scores, by_model)
    zt_normed = normalization.zt_norm(scores, by_model, by_test, between_cohorts)
    return np.stack([scores, t_normed, z_normed, zt_normed], axis=-1)


def score_fold(
    frames: Sequence[Array],
    speakers: Array,
    sessions: Array,
    background: Array,
    evaluated: Array,
    options: argparse.Namespace,
) -> tuple[Scores, Array]:
    """Train on the `background` recordings, and score every trial among the `evaluated` ones."""
    rng, jobs = np.random.default_rng(options.seed), {"n_jobs": options.jobs}
    training = [frames[row] for row in background]
    ubm = gmm.train_ubm(training, options.components, rng=rng, **jobs)
    vectors = gmm.supervectors(ubm, training, **jobs)
    subspace = nap.train_subspace(vectors, speakers[background], ubm=ubm, rank=options.rank)

    # The background's speakers are dealt into quarters. LR takes two for each cohort. An SVM scores
    # its own background at the margin, so it takes one for each cohort and two as background.
    names, codes = np.unique(speakers[background], return_inverse=True)
    quarter = rng.permutation(len(names))[codes] % 4

    def sides(z_rows: Array, t_rows: Array) -> tuple[list[Array], list[Array]]:
        cohort = rng.permutation(np.unique(sessions[t_rows]))[:COHORT_SIZE]
        groups = (np.flatnonzero(sessions == name) for name in [*enrolled, *cohort])
        tests = [*evaluated, *rng.permutation(z_rows)[:COHORT_SIZE]]
        return [np.vstack([frames[row] for row in rows]) for rows in groups], [
            frames[row] for row in tests
        ]

    enrolled, first = np.unique(sessions[evaluated], return_index=True)
    matrices = {}
    enrolments, tests = sides(background[quarter < 2], background[quarter >= 2])
    models = gmm.supervectors(ubm, enrolments, **jobs)
    matrices["LR"] = scoring.lr_scores(ubm, models, tests, **jobs)
    for name, kind in COMPENSATIONS.items():
        matrices[name] = scoring.nap_lr_scores(
            ubm, subspace, enrolments, tests, compensation=kind, **jobs
        )

    enrolments, tests = sides(background[quarter == 0], background[quarter == 1])
    models, probes = (gmm.supervectors(ubm, side, **jobs) for side in (enrolments, tests))
    for name, transform in (("SVM", np.asarray), ("NAP-SVM", partial(nap.project, subspace))):
        svms = scoring.train_svms(ubm, transform(models), transform(vectors[quarter >= 2]), **jobs)
        matrices[name] = scoring.svm_scores(svms, transform(probes))

    is_trial = enrolled[:, None] != sessions[evaluated]
    is_target = speakers[evaluated][first, None] == speakers[evaluated]
    scores = {
        name: normalise(matrix, *is_trial.shape)[is_trial] for name, matrix in matrices.items()
    }
    return scores, is_target[is_trial]


def run(corpus: datasets.Corpus, options: argparse.Namespace) -> tuple[Scores, Array, Array]:
    """Each system's scores, and each trial's label and fold."""
    sessions = np.strings.add(np.strings.add(corpus.speakers, "/"), corpus.sessions)
    folds = make_folds(corpus, sessions)
    frames = []
    for name, audio in zip(
        corpus.ids, tqdm(corpus.audio, desc="features", disable=None), strict=True
    ):
        try:
            frames.append(features.FrontEnd(options.sample_rate)(*audio))
        except ValueError as error:
            raise ValueError(f"recording {name}: {error}") from error

    genders = np.zeros(len(corpus)) if corpus.genders is None else corpus.genders
    jobs = [
        (
            index,
            np.flatnonzero(~fold & (genders == gender)),
            np.flatnonzero(fold & (genders == gender)),
        )
        for index, fold in enumerate(folds)
        for gender in np.unique(genders[fold])
    ]
    parts, labels, fold_of = defaultdict(list), [], []
    for index, background, evaluated in tqdm(jobs, desc="folds and genders", disable=None):
        scores, is_target = score_fold(
            frames, corpus.speakers, sessions, background, evaluated, options
        )
        for name, values in scores.items():
            parts[name].append(values)
        labels.append(is_target)
        fold_of.append(np.full(len(is_target), index))
    pooled = {name: np.vstack(values) for name, values in parts.items()}
    return pooled, np.concatenate(labels), np.concatenate(fold_of)


def fuse(columns: Array, labels: Array, fold_of: Array) -> Array:
    """Fuse each fold's scores with weights that were fitted on the other folds' speakers."""
    fused = np.empty(len(labels))
    for fold in np.unique(fold_of):
        inside = fold_of == fold
        fused[inside] = calibration.fit_logistic(columns[~inside], labels[~inside])(columns[inside])
    return fused


def print_table(title: str, systems: Scores, fusions: Scores, labels: Array) -> None:
    def cell(scores: Array) -> str:
        dcf = metrics.min_dcf(scores, labels, normalize=False, **COSTS)
        return f"{100 * metrics.eer(scores, labels):7.2f} / {dcf:.4f}"

    print(f"\n{title}\n{'':20}" + "".join(f"{norm:>16}" for norm in NORMS))
    for name, columns in systems.items():
        print(f"{name:20}" + "".join(map(cell, columns.T)))
    for name, scores in fusions.items():
        print(f"{'fusion, ' + name:20}{cell(scores)}")


def save_plots(path: Path, title: str, systems: Scores, fusions: Scores, labels: Array) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 3, figsize=(12.5, 4.6), layout="constrained")
    panels = {name: dict(zip(NORMS, columns.T, strict=True)) for name, columns in systems.items()}
    for ax, (name, curves) in zip(axes, (panels | {"fusions": fusions}).items(), strict=True):
        for label, scores in curves.items():
            plots.det(scores, labels, label=label, ax=ax, **COSTS).set_title(name)
    figure.suptitle(title)
    figure.savefig(path, dpi=110)
    plt.close(figure)
    print(f"Saved {path}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", nargs="?", help="by default, simulated speech")
    parser.add_argument("--components", type=int, help="by default 256, or 32 for simulated speech")
    parser.add_argument("--rank", type=int, help="by default 40, or 10 for simulated speech")
    parser.add_argument("--sample-rate", type=int, default=8000, help="audio is resampled to this")
    parser.add_argument("--channel", type=int, help="for audio with several channels")
    parser.add_argument(
        "--output", type=Path, default=Path("voxlr-output"), help="the plots' folder"
    )
    parser.add_argument("--jobs", type=int, default=-1, help="by default, every core")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    is_real = options.corpus is not None
    options.components = options.components or (256 if is_real else 32)
    options.rank = options.rank or (40 if is_real else 10)

    try:
        if is_real:
            source = Path(options.corpus).resolve().name
            corpus = datasets.load_corpus(
                options.corpus, channel=options.channel, sample_rate=options.sample_rate
            )
        else:
            source = "simulated speech"
            corpus = datasets.simulate(72, sample_rate=options.sample_rate, rng=options.seed)
            print(
                "No corpus given. This is simulated speech: its figures say nothing of real speech."
            )
        print(f"{corpus}; {options.components} components, rank {options.rank}")
        scores, labels, fold_of = run(corpus, options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")

    print(f"{labels.sum():,} target and {(~labels).sum():,} non-target trials")
    print("Each cell: EER in % / minimum DCF (c_miss 10, c_fa 1, p_target 0.01, not normalised)")
    for title, prefix in (("Table 2. Without NAP", ""), ("Table 3. With NAP", "NAP-")):
        pair = {name: scores[name] for name in (f"{prefix}SVM", f"{prefix}LR")}
        svm, lr = pair.values()
        inputs = {"SVM": svm, "LR": lr, "LR + SVM": np.hstack([lr, svm])}
        fusions = {name: fuse(columns, labels, fold_of) for name, columns in inputs.items()}
        variants = {name: scores[name] for name in COMPENSATIONS if prefix}
        print_table(title, pair | variants, fusions, labels)
        if find_spec("matplotlib"):
            options.output.mkdir(parents=True, exist_ok=True)
            path = options.output / ("det_nap.png" if prefix else "det_baseline.png")
            save_plots(path, f"{title.split('. ')[1]}, on {source}", pair, fusions, labels)
    if not find_spec("matplotlib"):
        print("\nInstall matplotlib to get the DET plots too.")


if __name__ == "__main__":
    main()
