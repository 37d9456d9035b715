"""The real score sets under VOXLR_TEST_DATA, read without voxlr."""

from functools import cache

import numpy as np
import pandas as pd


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
