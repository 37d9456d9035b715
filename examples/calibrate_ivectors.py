"""From audio to the calibration experiments of Cumani (2019): i-vectors, PLDA, then LLRs.

    python calibrate_ivectors.py            simulated speech
    python calibrate_ivectors.py CORPUS     a folder or manifest for voxlr.datasets.load_corpus

Each fold of speakers is scored by a system trained on all others. A model is one session, and is
tested against the single recordings of other sessions, within its gender. Every recording is scored
whole, and also cut to a random length, by PLDA with and without the i-vectors' uncertainty.

The cut scores with uncertainty are then calibrated. The first fold serves for the supervised fits,
and the others are evaluated. The unsupervised fits see 25 % of those, without labels, and weights
set their share of targets. With matplotlib installed, the Bayes error plots are saved too.
"""

import argparse
import warnings
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from voxlr import (
    calibration,
    datasets,
    embeddings,
    features,
    gmm,
    metrics,
    plots,
    scoring,
    transforms,
)

BACK_ENDS = ("cosine", "PLDA", "PLDA with uncertainty")
MODELS = ("cmlg", "cmlnig-s", "cmlnig-a", "nig")
METHODS = ("logistic", *MODELS, "auto")
SHORTEST_SECONDS = 1.5

Array = np.ndarray
Fits = dict[str, calibration.Calibration]


def extract(corpus: datasets.Corpus, rng: np.random.Generator) -> dict[str, list[Array]]:
    """The frames of each recording, and those of a cut whose length is uniform in its log."""
    front_end = features.FrontEnd(corpus.audio[0][1], normalization="cmvn", mfcc={"n_ceps": 19})
    whole, cut = [], []
    for signal, rate in tqdm(corpus.audio, "features", disable=None):
        shortest = min(SHORTEST_SECONDS * rate, len(signal))
        size = int(shortest * (len(signal) / shortest) ** rng.random())
        start = rng.integers(len(signal) - size + 1)
        whole.append(front_end(signal, rate))
        try:
            cut.append(front_end(signal[start : start + size], rate))
        except ValueError:  # The cut fell in a pause.
            cut.append(whole[-1])
    return {"whole": whole, "cut": cut}


def folds_of(table: pd.DataFrame) -> list[pd.Series]:
    """LibriSpeech's dev and test subsets, or else thirds of the speakers with several sessions."""
    parts = [part for name, part in table.groupby("subset") if name.startswith(("dev", "test"))]
    if len(parts) > 1:
        return [table.speaker.isin(part.speaker) for part in parts]
    repeated = table.groupby("speaker").session.nunique().loc[lambda count: count > 1].index
    if len(repeated) < 12:
        raise ValueError(f"{len(repeated)} speakers have several sessions; the experiment needs 12")
    return [table.speaker.isin(repeated[start::3]) for start in range(3)]


def score_fold(
    frames: dict[str, list[Array]],
    table: pd.DataFrame,
    fold: pd.Series,
    options: argparse.Namespace,
) -> pd.DataFrame:
    """One row for each trial in `fold`: its label, and each back end's score at each length."""
    background, tests = table[~fold], table[fold]
    training = [frames["whole"][row] for row in background.index]
    ubm = gmm.train_ubm(training, options.components, rng=options.seed, n_jobs=options.jobs)
    statistics = [gmm.statistics(ubm, recording) for recording in training]
    extractor = embeddings.train_extractor(ubm, statistics, rank=options.rank, rng=options.seed)
    vectors = embeddings.ivectors(extractor, statistics)
    whiten = transforms.fit_whitening(vectors)
    plda = scoring.train_plda(transforms.length_normalize(whiten(vectors)), background.speaker)

    def represent(groups: list[list[gmm.Statistics]]) -> tuple[Array, Array]:
        means, doubts = embeddings.ivectors(extractor, list(map(sum, groups)), covariances=True)
        means, doubts = whiten(means, covariances=doubts)
        return transforms.length_normalize(means, covariances=doubts)

    models = tests.drop_duplicates("session")
    same = {name: models[name].to_numpy()[:, None] == tests[name].to_numpy() for name in table}
    trials = np.nonzero(same["gender"] & ~same["session"])
    columns = {"label": same["speaker"][trials]}
    for length, recordings in frames.items():
        each = [gmm.statistics(ubm, recordings[row]) for row in tests.index]
        sessions = [[each[i] for i in np.flatnonzero(members)] for members in same["session"]]
        sides, doubts = zip(represent(sessions), represent([[one] for one in each]), strict=True)
        scores = (
            scoring.cosine_scores(*sides, trials=trials),
            scoring.plda_scores(plda, *sides, trials=trials),
            scoring.plda_scores(plda, *sides, trials=trials, covariances=doubts),
        )
        columns |= {f"{name}, {length}": s for name, s in zip(BACK_ENDS, scores, strict=True)}
    return pd.DataFrame(columns)


def score(corpus: datasets.Corpus, options: argparse.Namespace) -> pd.DataFrame:
    """The trials of all folds."""
    table = pd.DataFrame({"speaker": corpus.speakers})
    table["session"] = table.speaker + "/" + corpus.sessions
    table["gender"] = "" if corpus.genders is None else corpus.genders
    table["subset"] = "" if corpus.subsets is None else corpus.subsets
    folds = tqdm(folds_of(table), "folds", disable=None)
    frames = extract(corpus, np.random.default_rng(options.seed))
    return pd.concat(
        score_fold(frames, table, fold, options).assign(fold=number)
        for number, fold in enumerate(folds)
    )


def experiments(
    labelled: pd.DataFrame, sample: pd.DataFrame, shares: list[float]
) -> dict[str, Fits]:
    """The fits of the paper's three figures, by the name of each panel."""
    known, results = (labelled.score, labelled.label), {}
    for prior in (0.5, 0.1):
        fits = {
            name: calibration.fit_supervised(*known, model=name, prior=prior) for name in MODELS
        }
        fits["logistic"] = calibration.fit_logistic(*known, prior=prior)
        results[f"supervised, rho {prior}"] = fits

    starts = {
        "supervised start": {name: results["supervised, rho 0.5"][name] for name in MODELS},
        "unsupervised": dict.fromkeys(MODELS, "chain") | {"auto": None},
    }
    odds = sample.label.sum() / (~sample.label).sum()
    for (title, inits), share in product(starts.items(), shares):
        weights = np.where(sample.label, 1, odds * (100 - share) / share)
        results[f"{title}, {share:g} % targets"] = {
            name: calibration.fit_unsupervised(sample.score, model=name, init=init, weights=weights)
            for name, init in inits.items()
        }
    return results


def print_error_rates(trials: pd.DataFrame) -> None:
    print(f"{trials.label.sum():,} target and {(~trials.label).sum():,} non-target trials\n")
    print(f"{'EER in per cent':33}{'whole':>10} {'cut':>10}")
    for name in BACK_ENDS:
        eers = (metrics.eer(trials[f"{name}, {size}"], trials.label) for size in ("whole", "cut"))
        print(f"{name:33}" + " ".join(f"{100 * eer:10.2f}" for eer in eers))


def print_costs(results: dict[str, Fits], trials: pd.DataFrame) -> None:
    heading = f"Cllr in bits, at best {metrics.min_cllr(trials.score, trials.label):.3f}"
    print(f"\n{heading:33}" + " ".join(f"{name:>10}" for name in METHODS))
    for title, fits in results.items():
        cells = dict.fromkeys(METHODS, "- ")
        for name, fit in fits.items():
            mark = " " if getattr(fit, "reliable", True) else "?"
            cells[name] = f"{metrics.cllr(fit(trials.score), trials.label):.3f}{mark}"
        print(f"{title:33}" + "".join(f"{cell:>11}" for cell in cells.values()))
    print("? marks a fit that reported itself as unreliable.")


def save_plots(path: Path, results: dict[str, Fits], trials: pd.DataFrame) -> None:
    import matplotlib.pyplot as plt

    # The two supervised panels come first, and the legend takes the place after them.
    n_rows = len(results) // 3 + 1
    figure, lines = plt.figure(figsize=(12, 3.7 * n_rows), layout="constrained"), {}
    for index, (title, fits) in enumerate(results.items()):
        ax = figure.add_subplot(n_rows, 3, index + (1 if index < 2 else 2), title=title)
        for name, fit in fits.items():
            style = {"color": f"C{METHODS.index(name)}", "minimum": name == "cmlg"}
            plots.bayes_error(fit(trials.score), trials.label, label=name, ax=ax, **style)
        lines |= {line.get_label(): line for line in ax.get_legend_handles_labels()[0]}
        ax.get_legend().remove()
    figure.legend(
        handles=list(lines.values()), loc="center", bbox_to_anchor=(0.85, 1 - 0.5 / n_rows)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    print(f"Saved {path}")


def report(trials: pd.DataFrame, options: argparse.Namespace) -> None:
    """Print the error rates, then calibrate, and show the result."""
    print_error_rates(trials)
    trials = trials.assign(score=trials[f"{BACK_ENDS[-1]}, cut"])
    evaluated = trials[trials.fold > 0]
    sample = evaluated.sample(frac=0.25, random_state=options.seed)
    # Many of these fits are meant to fail, and the table marks them.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        results = experiments(trials[trials.fold == 0], sample, options.shares)
        print_costs(results, evaluated)
        if find_spec("matplotlib"):
            save_plots(options.output / "bayes_error_ivectors.png", results, evaluated)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", nargs="?", help="by default, simulated speech")
    parser.add_argument("--components", type=int, help="of the UBM: 128, or 16 if simulated")
    parser.add_argument("--rank", type=int, help="of the i-vectors: 100, or 40 if simulated")
    parser.add_argument(
        "--shares", type=float, nargs="+", default=[6, 1.5, 0.4], help="of targets, in per cent"
    )
    parser.add_argument("--output", type=Path, default=Path("voxlr-output"), help="for the plots")
    parser.add_argument("--jobs", type=int, help="workers; -1 is every core")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not all(0 < share < 100 for share in options.shares):
        parser.error("--shares are in per cent, between 0 and 100")
    options.components = options.components or (128 if options.corpus else 16)
    options.rank = options.rank or (100 if options.corpus else 40)
    try:
        if options.corpus:
            corpus = datasets.load_corpus(options.corpus)
        else:
            print("No corpus given. This is simulated speech, which says nothing of real speech.")
            corpus = datasets.simulate(120, n_utterances=1, seconds=8)
        report(score(corpus, options), options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
