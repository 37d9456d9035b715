"""A pandas column stands wherever a sequence does, whatever its index."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from voxlr import gmm, metrics, nap

UBM = gmm.GMM([1.0], [[0.0]], [[1.0]])
RECORDINGS = [np.full((16, 1), 2.0 * index) for index in range(4)]


@pytest.mark.parametrize("rows", [[2, 0, 3, 1], [3, 1]], ids=["shuffled", "filtered"])
def test_recordings_are_read_by_position(rows):
    column = pd.Series(RECORDINGS).iloc[rows]
    assert_array_equal(gmm.supervectors(UBM, column).ravel(), rows)


@pytest.mark.parametrize("gap", [pd.NA, None, np.nan, pd.NaT])
def test_a_missing_label_is_named(gap):
    with pytest.raises(ValueError, match="labels has no value at index 1"):
        metrics.eer([0, 1, 2], pd.Series([True, gap, False], dtype=object))
    with pytest.raises(ValueError, match="speakers has no value at index 2"):
        nap.train_subspace(np.eye(3), pd.Series(["a", "a", gap], dtype=object), rank=1)


def test_nullable_columns():
    scores, labels = pd.Series([0, 1, 2], dtype="Float64"), pd.Series([0, 1, 1], dtype="boolean")
    assert metrics.eer(scores, labels) == 0
    with pytest.raises(ValueError, match="labels has no value at index 0"):
        metrics.eer(scores, labels.where(labels))
    with pytest.raises(ValueError, match="scores"):
        metrics.eer(scores.where(labels), labels)
