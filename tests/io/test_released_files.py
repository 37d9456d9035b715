"""Files of every released format version. Add to them, and never change one."""

import shutil
from pathlib import Path

from numpy.testing import assert_allclose

from tests.io import released
from voxlr import gmm, io

VERSION_1 = Path(__file__).parent / "version_1"


def test_saved_objects_give_the_results_that_they_gave_when_saved():
    objects = io.load(VERSION_1 / "objects.npz")
    assert_allclose(released.use_everything(objects), objects["results"], rtol=1e-3, atol=1e-3)
    assert objects["calibrations"][-1].doubts


def test_a_feature_store():
    store = io.open_features(VERSION_1 / "store")
    assert (store.front_end, store.kept.tolist(), list(store.failures)) == (
        released.FRONT_END,
        [1],
        ["0"],
    )
    assert_allclose(store[0], io.load(VERSION_1 / "objects.npz")["frames"])


def test_a_checkpoint(tmp_path):
    path = shutil.copy(VERSION_1 / "ubm.checkpoint", tmp_path)
    ubm = gmm.train_ubm(io.open_features(VERSION_1 / "store"), 2, checkpoint=path)
    assert ubm.id == io.load(VERSION_1 / "objects.npz")["checkpoint_id"]
