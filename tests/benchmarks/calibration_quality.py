"""Calibration on real scores, as the manual's tables.

Run ``python -m tests.benchmarks.calibration_quality`` with VOXLR_TEST_DATA set.
"""

import argparse
import os
import warnings
from pathlib import Path

from tests.benchmarks.measure import markdown
from tests.score_sets import KINDS, read_set, reference_rows, unsupervised_runs
from voxlr.calibration import fit_logistic, fit_supervised
from voxlr.metrics import cllr

MODELS = ("cmlg", "cmlnig-s", "cmlnig-a", "nig")


def supervised_row(name, train, test):
    fits = {"logistic": fit_logistic(*train)}
    fits |= {model: fit_supervised(*train, model=model) for model in MODELS}
    return {"set": name} | {key: f"{cllr(fit(test[0]), test[1]):.3f}" for key, fit in fits.items()}


def verdict_row(kind, model, runs):
    empty, runs = runs[runs.share == 0], runs[runs.share > 0]
    good, bad = runs[runs.excess < 0.05], runs[runs.excess > 0.15]
    medians = runs.groupby("share", sort=False).excess.median()
    return {
        "scores": kind,
        "model": model,
        **{f"{100 * share:g} %": f"{excess:.3f}" for share, excess in medians.items()},
        "good, called reliable": f"{good.reliable.sum()} of {len(good)}",
        "bad, called reliable": f"{bad.reliable.sum()} of {len(bad)}",
        "no targets, flagged": f"{(~empty.reliable).sum()} of {len(empty)}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["auto", *MODELS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[21, 22, 23])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    data = Path(os.environ["VOXLR_TEST_DATA"]).resolve()
    sets = reference_rows(data)

    same = [row["set"] for row in sets if row["column"] == "score" and row["set"][:5] not in KINDS]
    rows = [supervised_row(name, read_set(data, name), read_set(data, name)) for name in same]
    for stem in ("asvspoof19_la_plda", "sasv_cosine"):
        train, test = read_set(data, f"{stem}_dev"), read_set(data, f"{stem}_eval")
        rows.append(supervised_row(f"{stem}, dev to eval", train, test))
    print("Cllr with labels", markdown(rows), sep="\n\n")

    runs = unsupervised_runs(data, sets, arguments.models, arguments.seeds)
    rows = [verdict_row(*key, group) for key, group in runs.groupby(["kind", "model"], sort=False)]
    print("\nMedian excess Cllr without labels", markdown(rows), sep="\n\n")
    silent = runs[runs.reliable & ((runs.excess > 0.15) | (runs.share == 0))]
    print("\nSilent failures", silent.to_string(index=False), sep="\n\n")


if __name__ == "__main__":
    main()
