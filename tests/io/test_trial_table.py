"""Selecting trials, and taking them to and from pandas."""

import numpy as np
import pandas as pd
import pytest

from voxlr.io import Trials

COLUMNS = {
    "model": ["007", "ann", "ann"],
    "test": ["t1", "t2", "NA"],
    "score": [2.5, -np.inf, 0.5],
    "label": [True, False, False],
    "side": ["a", "b", "a"],
    "seconds": [3.0, 4.0, 5.0],
}
FRAME = pd.DataFrame(COLUMNS)
TRIALS = Trials(*map(np.array, list(COLUMNS.values())[:5]), {"seconds": np.array([3.0, 4, 5])})


@pytest.mark.parametrize(
    "which", [[False, True, True], [1, -1], slice(1, None), pd.Series([0, 1, 1], [2, 0, 1]) > 0]
)
def test_selecting_keeps_every_column(which):
    expected = {name: values[1:] for name, values in COLUMNS.items()}
    assert TRIALS.select(which).to_frame().to_dict("list") == expected


def test_selecting_none_one_or_by_a_mask_of_another_list():
    assert [len(TRIALS.select(which)) for which in ([], [False] * 3, 2)] == [0, 0, 1]
    with pytest.raises(ValueError, match="one boolean for each trial"):
        TRIALS.select([True, False])


def test_a_shuffled_frame_comes_back_as_it_went():
    shuffled = FRAME.iloc[[2, 0, 1]]
    assert Trials.from_frame(shuffled).to_frame().to_dict("list") == shuffled.to_dict("list")


def test_other_headings_and_codings():
    frame = pd.DataFrame(
        {"enrol": [7, 8], "test": "t", "score": 0, "llr": [1, 2], "label": ["Target", "nontarget"]}
    )
    trials = Trials.from_frame(frame, columns={"model": "enrol", "score": "llr"})
    assert trials.to_frame().to_dict("list") == {
        "model": ["7", "8"],
        "test": ["t", "t"],
        "score": [1, 2],
        "label": [True, False],
        "metadata_score": [0, 0],
    }


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(label=["target", "spoof", "nontarget"]), "has 'spoof'"),
        (FRAME.assign(label=pd.array([True, None, False])), "no value at index 1"),
        (FRAME.assign(model=["a", "b", None]), "no value at index 2"),
        (FRAME.assign(score=[1, np.nan, 2]), "NaN"),
        (FRAME.rename(columns={"model": "enrol"}), "name them"),
    ],
)
def test_refusals(frame, message):
    with pytest.raises(ValueError, match=message):
        Trials.from_frame(frame)
