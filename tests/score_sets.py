"""The real score sets under VOXLR_TEST_DATA, and draws from them."""

from functools import cache

import numpy as np
import pandas as pd

from voxlr.calibration import fit_logistic
from voxlr.metrics import cllr

SHARES = (0.5, 0.06, 0.015, 0.004, 0.001, 0)
# Who published each set, by the start of its name.
SOURCES = {
    "sre08": "van Leeuwen",
    "evalita09": "van Leeuwen",
    "fvcaus": "Ferrer",
    "asvspoof19": "ASVspoof",
    "sasv": "Wang",
    "vox1o_cosine": "Zhang",
    "vox1o_plda": "García-Ródenas",
    "bssr1": "NIST",
    "pyeer": "Aguado Martínez",
    "lfw": "foamliu",
    "vox1o_ivector": "JerryPeng21cuhk",
    "reddots": "jeremy-ma",
    "tinyvox": "jonatelintelo",
    "upc": "m-alcon",
    "libri_anon": "deep-privacy",
    "rsr2015": "nooshinmaghsoodi",
    "vox1h": "Hutiri",
}
NOT_SPEECH = ("bssr1", "pyeer", "lfw")


def reference_rows(data):
    """One row for each set and column, with its published metrics."""
    return list(pd.read_csv(data / "scores" / "reference.tsv", sep="\t").to_dict("records"))


def all_sets(data):
    """The name and column of every set."""
    hard = sorted(path.stem for path in (data / "hard-scores").glob("*.npz"))
    return [(row["set"], row["column"]) for row in reference_rows(data)] + [
        (name, "score") for name in hard
    ]


def source_of(name):
    return next(source for start, source in SOURCES.items() if name.startswith(start))


@cache
def read_set(data, name, column="score"):
    """Scores and boolean labels of one set, without its spoofing trials."""
    if (path := data / "hard-scores" / f"{name}.npz").exists():
        with np.load(path) as arrays:
            return arrays["scores"].astype(float), arrays["labels"]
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


@cache
def logistic_cllr(data, name, column="score"):
    scores, labels = read_set(data, name, column)
    return cllr(fit_logistic(scores, labels)(scores), labels)


def excess(calibration, data, name, column="score"):
    """A map's Cllr on a whole set, less that of logistic regression with the set's labels."""
    scores, labels = read_set(data, name, column)
    return cllr(calibration(scores), labels) - logistic_cllr(data, name, column)
