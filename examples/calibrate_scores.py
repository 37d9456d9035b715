"""Run the three calibration experiments of Cumani (2019), and print their Cllr.

    python calibrate_scores.py                 simulated scores
    python calibrate_scores.py SCORES [KEY]    any labelled list that voxlr.io.read_trials reads

They are: supervised, at rho 0.5 and 0.1; unsupervised, from a supervised start; and unsupervised,
by the paper's single chain of starts. Beside the last stands voxlr's own model, "auto".

A quarter of the trials serves for the supervised fits. The rest is evaluated, and is also what the
unsupervised fits see, without labels. As in the paper, weights on the non-targets set the share of
targets. With matplotlib installed, the paper's three figures are saved too.
"""

import argparse
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from voxlr import calibration, io, metrics, plots

MODELS = ("cmlg", "cmlnig-s", "cmlnig-a", "nig")
PRIORS = (0.5, 0.1)

Array = np.ndarray
Experiment = dict[str, dict[str, calibration.Calibration]]  # By condition, then by method.


def simulate(rng: np.random.Generator) -> tuple[Array, Array]:
    """Skewed scores with wider targets, from two NIGs that are not quite tied."""
    labels = rng.random(200_000) < 0.03
    variances = rng.wald(np.where(labels, 2.2, 1.0), np.where(labels, 30, 16))
    return rng.normal(2.0 * labels + 1.8 * variances, np.sqrt(variances)), labels


def run(
    scores: Array, labels: Array, is_training: Array, shares: list[float]
) -> dict[str, Experiment]:
    training = scores[is_training], labels[is_training]
    supervised = {
        f"rho {prior}": {"logistic": calibration.fit_logistic(*training, prior=prior)}
        | {name: calibration.fit_supervised(*training, model=name, prior=prior) for name in MODELS}
        for prior in PRIORS
    }
    unlabelled, hidden = scores[~is_training], labels[~is_training]
    started: Experiment = {}
    unaided: Experiment = {}
    for share in shares:
        weights = np.where(hidden, share / hidden.sum(), (100 - share) / (~hidden).sum()) / 100
        condition = f"{share:g} % targets"
        started[condition] = {
            name: calibration.fit_unsupervised(
                unlabelled, model=name, init=supervised["rho 0.5"][name], weights=weights
            )
            for name in MODELS
        }
        unaided[condition] = {
            name: calibration.fit_unsupervised(
                unlabelled, model=name, init="chain", weights=weights
            )
            for name in MODELS
        } | {"auto": calibration.fit_unsupervised(unlabelled, weights=weights)}
    return {"supervised": supervised, "supervised start": started, "unsupervised": unaided}


def print_table(experiments: dict[str, Experiment], scores: Array, labels: Array) -> None:
    def cell(name: str, fit: calibration.Calibration | None) -> str:
        if fit is None:
            return f"{'-':>10} "
        mark = " " if getattr(fit, "model", name) == name else "*"
        mark = mark if getattr(fit, "reliable", True) else "?"
        return f"{metrics.cllr(fit(scores), labels):10.3f}{mark}"

    methods = ("logistic", *MODELS, "auto")
    print(f"\nCllr in bits; the minimum is {metrics.min_cllr(scores, labels):.3f}")
    print(f"{'':33}" + "".join(f"{name:>10} " for name in methods))
    for title, experiment in experiments.items():
        for condition, fits in experiment.items():
            print(
                f"{title + ', ' + condition:33}"
                + "".join(cell(name, fits.get(name)) for name in methods)
            )
    print(
        "? marks a fit that reported itself as unreliable, and * one that became a simpler model."
    )


def save_figure(
    path: Path, title: str, experiment: Experiment, scores: Array, labels: Array
) -> None:
    import matplotlib.pyplot as plt

    size = 4.2 * len(experiment), 4
    figure, axes = plt.subplots(
        1, len(experiment), figsize=size, layout="constrained", squeeze=False
    )
    colors = {name: f"C{index}" for index, name in enumerate(MODELS)}
    for ax, (condition, fits) in zip(axes.flat, experiment.items(), strict=True):
        for name, fit in fits.items():
            label = name if getattr(fit, "reliable", True) else f"{name} (unreliable)"
            style = {"color": colors.get(name, "black"), "minimum": name == "cmlg"}
            plots.bayes_error(fit(scores), labels, label=label, ax=ax, **style).set_title(condition)
    figure.suptitle(title)
    figure.savefig(path, dpi=110)
    plt.close(figure)
    print(f"Saved {path}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scores", nargs="?", help="by default, simulated scores")
    parser.add_argument("key", nargs="?", help="the labels, if the score file has none")
    parser.add_argument(
        "--shares", type=float, nargs="+", default=[6, 1.5, 0.4], help="of targets, in per cent"
    )
    parser.add_argument(
        "--output", type=Path, default=Path("voxlr-output"), help="the plots' folder"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not all(0 < share < 100 for share in options.shares):
        parser.error("--shares are in per cent, between 0 and 100")
    rng = np.random.default_rng(options.seed)

    try:
        if options.scores is None:
            source, (scores, labels) = "simulated scores", simulate(rng)
            print("No score file given. These are simulated scores.")
        else:
            trials = io.read_trials(options.scores, options.key)
            source, scores, labels = Path(options.scores).name, trials.scores, trials.labels
            if scores is None or labels is None:
                raise ValueError(
                    f"{source} lacks scores or labels; give scores, and then their key"
                )
        print(f"{labels.sum():,} target and {(~labels).sum():,} non-target trials")
        is_training = rng.random(len(scores)) < 0.25
        # The table marks the doubtful fits.
        warnings.filterwarnings("ignore", "do not trust|the map (is not monotonic|turns over)")
        experiments = run(scores, labels, is_training, options.shares)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")

    evaluated = scores[~is_training], labels[~is_training]
    print_table(experiments, *evaluated)
    if not find_spec("matplotlib"):
        print("Install matplotlib to get the figures too.")
        return
    options.output.mkdir(parents=True, exist_ok=True)
    for title, experiment in experiments.items():
        path = options.output / f"bayes_error_{title.replace(' ', '_')}.png"
        save_figure(path, f"{title.capitalize()}, on {source}", experiment, *evaluated)


if __name__ == "__main__":
    main()
