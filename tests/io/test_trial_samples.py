"""Real lists, against the readings that their sources give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.score_sets import read_set, reference_rows
from voxlr import metrics
from voxlr.io import read_trials


@pytest.fixture
def read(data):
    return lambda name, **options: read_trials(data / "formats/trials" / name, **options)


def counts(trials):
    return trials.labels.sum(), (~trials.labels).sum()


def eers(trials):
    return [metrics.eer(trials.scores, trials.labels, method=m) for m in ("interpolated", "hull")]


def test_voxceleb(read):
    trials = read("voxceleb1_test_v2.txt")
    assert (*counts(trials), len(set(trials.models)), len(set(trials.tests))) == (100, 100, 25, 170)
    assert trials.scores is None


@pytest.mark.parametrize("name", ["bob-dev-4col.txt", "bob-dev-5col.txt"])
def test_bob(read, name):
    trials = read(name)
    assert counts(trials) == (390, 520)
    assert_allclose(eers(trials), [0.067308, 0.063428], atol=1e-6)


def test_bob_with_numeric_ids_and_distances(read):
    trials = read("bob-scores-nonorm-dev.txt")
    assert (*counts(trials), trials.models[0]) == (10, 190, "3")
    with pytest.warns(UserWarning, match="negate"):
        assert_allclose(eers(trials), [0.9, 0.5])


def test_bob_with_attacks(read):
    with pytest.warns(UserWarning, match="left out 70 spoof trials"):
        trials = read("bob-scores-dev.csv")
    assert (*counts(trials), *trials.scores[[0, 70]]) == (70, 70, 2.1294496, 5.5416064)
    assert counts(read("bob-scores-dev.csv", spoof="nontarget")) == (70, 140)


def test_nist(read):
    trials = read("nist-LM3.nist")
    assert (len(set(trials.models)), len(set(trials.tests)), trials.labels) == (166, 9, None)
    assert_allclose([trials.scores[0], trials.scores.sum()], [-0.977766, -196.640782])
    index = read("nist-male-1conv4w.ndx")
    assert (len(set(index.models)), sum(test.endswith("_A") for test in index.tests)) == (60, 69)


def test_a_table_from_r(read):
    trials = read("ru.2009.table.gz")
    assert (*counts(trials), trials.scores[0]) == (15252, 9600, -15.926903)
    assert_allclose(eers(trials), [0.077708, 0.077385], atol=1e-6)
    result = metrics.evaluate(trials.scores, trials.labels, c_miss=10, normalize=False)
    assert_allclose([result.act_dcf, result.min_dcf], [0.035877871755, 0.034593062385], 1e-9)
    assert_allclose([result.cllr, result.min_cllr], [0.289853, 0.271323], atol=1e-6)


def test_a_bosaris_key(data):
    trials = read_trials(data / "formats/bosaris/core-core_det5_key.h5")
    assert counts(trials) == (708, 29665)
    first = np.argmax(trials.labels)
    assert (trials.models[first], trials.tests[first]) == ("32708", "sre10_phn/txlba-a")
    assert trials.tests[np.argmin(trials.labels)] == "sre10_phn/tbfaa-a"


def test_every_score_set(data):
    for row in reference_rows(data):
        path = data / "scores" / f"{row['set']}.tsv.gz"
        trials = read_trials(path, columns={"score": row["column"]}, spoof="drop")
        assert_array_equal(
            [trials.scores, trials.labels], read_set(data, row["set"], row["column"])
        )
