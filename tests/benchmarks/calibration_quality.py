"""Calibration on real scores, as the manual's tables.

Run ``python -m tests.benchmarks.calibration_quality`` with VOXLR_TEST_DATA set.

Without labels, each publisher's sets are judged under limits that were set on the other
publishers' sets alone, and on other draws. A fit is good or bad by its map before that is shrunk.
"""

import argparse
import os
import warnings
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from tests import score_sets
from tests.benchmarks.measure import markdown
from voxlr.calibration import fit_logistic, fit_supervised
from voxlr.calibration._bounds import shrink
from voxlr.calibration._ensemble import fit_common, fit_rare
from voxlr.calibration._pooling import robust_map
from voxlr.calibration._unsupervised import count_unlabelled
from voxlr.calibration._verdict import Candidates, Thresholds, Verdict, judge
from voxlr.metrics import cllr

MODELS = ("cmlg", "cmlnig-s", "cmlnig-a", "nig")
GOOD, BAD = 0.05, 0.15
# Each limit's candidates, from the strictest.
GRID = {
    "split": (6, 5.5, 5),
    "separation": (3.5, 3, 2.5),
    "evidence": (5, 3, 1),
    "width_power": (1.5, 1.25, 1),
    "shoulder_targets": (100, 50, 25),
    "slope_ratio": (3, 5, 7),
    "deep_dip": (1.5, 2, 2.5),
}
CANDIDATES = [
    Thresholds(**dict(zip(GRID, values, strict=True))) for values in product(*GRID.values())
]
LOOSENESS = np.array([sum(steps) for steps in product(*(range(len(v)) for v in GRID.values()))])


def supervised_row(name, train, test):
    fits = {"logistic": fit_logistic(*train)}
    fits |= {model: fit_supervised(*train, model=model) for model in MODELS}
    return {"set": name} | {
        key: f"{cllr(fit(test[0]), test[1]):.3f}" + "*" * (getattr(fit, "model", key) != key)
        for key, fit in fits.items()
    }


def supervised(data):
    names = [name for name, column in score_sets.all_sets(data) if column == "score"]
    rows = [
        supervised_row(name, *[score_sets.read_set(data, name)] * 2)
        for name in names
        if not name.startswith(score_sets.NOT_SPEECH)
    ]
    for stem in ("asvspoof19_la_plda", "sasv_cosine"):
        parts = (score_sets.read_set(data, f"{stem}_{part}") for part in ("dev", "eval"))
        rows.append(supervised_row(f"{stem}, dev to eval", *parts))
    print("Cllr with labels; * is another model than the one asked for", markdown(rows), sep="\n\n")


def read_draw(data, name, column, share, seed):
    """What no limit changes: a draw's ensembles and posterior, and its sentinels."""
    scores, _ = score_sets.draw(*score_sets.read_set(data, name, column), share, seed)
    histogram, n_scores, _, failures = count_unlabelled(scores, None, None)
    candidates = Candidates(fit_rare(histogram, []), fit_common(histogram, []), n_scores)
    assert candidates.posterior
    return candidates, failures


def maps_of(candidates, failures, verdict):
    """The map that `fit_unsupervised` returns under a verdict, before and after it is shrunk."""
    found, histogram = robust_map(candidates, verdict), verdict.ensemble.histogram
    found = found._replace(bounds=failures.narrowed(found.bounds))

    def before(scores):
        return found.levelled((scores - histogram.centre) / histogram.unit)

    def after(scores):
        table = found.fallback(histogram, candidates.n_scores)
        fallback = 0.0 if table is None else np.interp(scores, *table)
        return shrink(before(scores), found.confidence, found.share, fallback)

    return before, after


def draws(data, seeds):
    keys = product(score_sets.all_sets(data), score_sets.SHARES, seeds)
    runs = pd.DataFrame([(*key, *rest) for key, *rest in keys])
    runs.columns = ["set", "column", "share", "seed"]
    return runs.assign(source=runs.set.map(score_sets.source_of))


def outcomes(data, runs, read):
    """Each run's excess if it were trusted, and its verdict, (runs, candidates)."""
    excess, reliable = (np.empty((len(runs), len(CANDIDATES)), kind) for kind in (float, bool))
    for row, name, column, share, seed, _ in runs.itertuples():
        candidates, failures = read(data, name, column, share, seed)
        excesses = []
        for ensemble in candidates.rare, candidates.common:
            trusted = maps_of(candidates, failures, Verdict(ensemble, [], True, np.inf, False))[0]
            excesses.append(score_sets.excess(trusted, data, name, column))
        for index, limits in enumerate(CANDIDATES):
            verdict = judge(candidates, limits)
            excess[row, index] = excesses[verdict.ensemble is candidates.common]
            reliable[row, index] = not verdict.doubts and not failures.doubts
    return excess, reliable


def measure(data, run, limits, read):
    """One run's verdict, its excess before and after shrinking, and its Cllr.

    "useless" is the Cllr if the targets scored as the non-targets do.
    """
    candidates, failures = read(data, run.set, run.column, run.share, run.seed)
    verdict, key = judge(candidates, limits), (data, run.set, run.column)
    maps = maps_of(candidates, failures, verdict)
    before, after = (score_sets.excess(f, *key) for f in maps)
    scores, labels = score_sets.read_set(*key)
    useless = maps[1](scores[~labels]).repeat(2)
    return {
        "reliable": not verdict.doubts and not failures.doubts,
        "unshrunk": before,
        "excess": after,
        "useless": cllr(useless, np.arange(len(useless)) % 2 == 0),
        "cllr": after + score_sets.logistic_cllr(*key),
    }


def set_limits(shares, excess, reliable):
    """The candidate with the fewest silent failures, then the most good fits passed.

    A step towards strictness is worth 1 % of the good fits, since a new source brings new faults.
    """
    is_empty = shares.to_numpy()[:, None] == 0
    failures = (reliable & (is_empty | (excess > BAD))).sum(axis=0)
    passed = (reliable & ~is_empty & (excess < GOOD)).sum(axis=0)
    return np.lexsort(
        (
            LOOSENESS,
            0.01 * (~is_empty & (excess < GOOD)).sum(axis=0).max() * LOOSENESS - passed,
            failures,
        )
    )[0]


def verdict_row(title, runs):
    worst = runs.cllr[~runs.reliable].max()
    empty, runs = runs[runs.share == 0], runs[runs.share > 0]
    good, bad = runs[runs.unshrunk < GOOD], runs[runs.unshrunk > BAD]
    medians = runs.groupby("share", sort=False)[["excess", "unshrunk"]].median()
    return {
        "scores": title,
        **{f"{100 * share:g} %": f"{excess:.3f}" for share, excess in medians.excess.items()},
        "the last, not shrunk": f"{medians.unshrunk.iloc[-1]:.3f}",
        "worst Cllr of a doubted fit": f"{worst:.3f}",
        "good, called reliable": f"{good.reliable.sum()} of {len(good)}",
        "bad, called reliable": f"{bad.reliable.sum()} of {len(bad)}",
        "no targets, flagged": f"{(~empty.reliable).sum()} of {len(empty)}",
        "no targets, excess": f"{empty.excess.median():.3f}",
        "no targets, useless system": f"{empty.useless.median():.2f} to {empty.useless.max():.2f}",
    }


def unsupervised(data, setting_seeds, test_seeds, read):
    setting, runs = draws(data, setting_seeds), draws(data, test_seeds)
    tables = outcomes(data, setting, read)
    chosen = {}
    for source in setting.source.unique():
        others = (setting.source != source).to_numpy()
        chosen[source] = set_limits(setting.share[others], *(table[others] for table in tables))
    measured = [measure(data, r, CANDIDATES[chosen[r.source]], read) for r in runs.itertuples()]
    runs = runs.join(pd.DataFrame(measured))

    chosen["none"] = set_limits(setting.share, *tables)
    rows = [{"left out": source} | asdict(CANDIDATES[pick]) for source, pick in chosen.items()]
    print("\nThe limits, set without each source", markdown(rows), sep="\n\n")
    print(f"\nThe library's are those of all sources: {CANDIDATES[chosen['none']] == Thresholds()}")
    is_speech = ~runs.set.str.startswith(score_sets.NOT_SPEECH)
    parts = {"speech": runs[is_speech], "other": runs[~is_speech], "all": runs}
    rows = [verdict_row(title, part) for title, part in parts.items()]
    print("\nMedian excess Cllr without labels, leaving one source out", markdown(rows), sep="\n\n")
    silent = runs[runs.reliable & ((runs.excess > BAD) | (runs.share == 0))]
    print("\nSilent failures", silent.to_string(index=False) if len(silent) else "None", sep="\n\n")
    return runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--setting-seeds", nargs="+", type=int, default=[0, 1, 2, 21, 22, 23, 31, 32, 33]
    )
    parser.add_argument("--test-seeds", nargs="+", type=int, default=[41, 42, 43, 44, 45])
    parser.add_argument("--cache", help="a folder that keeps the fits; empty it if they change")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    data = Path(os.environ["VOXLR_TEST_DATA"]).resolve()
    supervised(data)
    read = Memory(arguments.cache, verbose=0).cache(read_draw)
    unsupervised(data, arguments.setting_seeds, arguments.test_seeds, read)


if __name__ == "__main__":
    main()
