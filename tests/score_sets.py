"""The real score sets under VOXLR_TEST_DATA, and unsupervised fits to draws from them."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from voxlr.calibration import fit_unsupervised
from voxlr.metrics import cllr

SHARES = (0.5, 0.06, 0.015, 0.004, 0)
KINDS = {"bssr1": "face and fingerprint", "pyeer": "PyEER"}


def reference_rows(data):
    """One row for each set and column, with its published metrics."""
    return list(pd.read_csv(data / "scores" / "reference.tsv", sep="\t").to_dict("records"))


@cache
def read_set(data, name, column="score"):
    """Scores and boolean labels of one set, without its spoofing trials."""
    table = pd.read_csv(
        data / "scores" / f"{name}.tsv.gz",
        sep="\t",
        usecols=[column, "label"],
        dtype=str,
    )
    table = table[table.label != "spoof"]
    return table[column].to_numpy(float), (table.label == "target").to_numpy()


def draw(scores, labels, share, seed):
    """As many of the scores as give that share of targets, and their labels. 0 gives none."""
    rng = np.random.default_rng(seed)
    targets, nontargets = np.flatnonzero(labels), np.flatnonzero(~labels)
    n_nontargets = len(nontargets) // (1 + seed % 3)
    if share:
        n_nontargets = min(len(nontargets), int(len(targets) * (1 - share) / share))
    n_targets = min(len(targets), round(n_nontargets * share / (1 - share)))
    rows = np.r_[rng.permutation(targets)[:n_targets], rng.permutation(nontargets)[:n_nontargets]]
    return scores[rows], labels[rows]


def unsupervised_runs(data, sets, models, seeds, shares=SHARES):
    """A table of each fit's verdict, and its Cllr over logistic regression's on the whole set."""
    runs = (
        delayed(_run)(data, row, model, share, seed)
        for row in sets
        for model in models
        for share in shares
        for seed in seeds
    )
    return pd.DataFrame(Parallel(n_jobs=-1)(runs))


def _run(data, row, model, share, seed):
    scores, labels = read_set(data, row["set"], row["column"])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit = fit_unsupervised(draw(scores, labels, share, seed)[0], model=model)
    return {
        "kind": KINDS.get(row["set"][:5], "speech"),
        "set": f"{row['set']} {row['column']}",
        "model": model,
        "share": share,
        "excess": cllr(fit(scores), labels) - row["cllr_logreg"],
        "reliable": fit.reliable,
    }
