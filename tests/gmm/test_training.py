import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import plain
from voxlr import gmm

TRUTH = plain.random_gmm()
FRAMES = plain.sample(TRUTH, 6000)
RECORDINGS = np.split(FRAMES, 20)


class Watched:
    """Recordings made on demand, which count their loads and fail after `limit` of them."""

    def __init__(self, limit=np.inf):
        self.limit, self.loads, self.most_alive = limit, [], 0

    def __len__(self):
        return len(RECORDINGS)

    def __getitem__(self, index):
        if len(self.loads) >= self.limit:
            raise KeyboardInterrupt
        frames = RECORDINGS[index].copy()
        self.loads.append(weakref.ref(frames))
        self.most_alive = max(self.most_alive, sum(ref() is not None for ref in self.loads))
        return frames


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_em_agrees_with_scikit_learn(dtype, atol):
    model = plain.random_gmm(seed=1)
    mixture = model.to_sklearn().set_params(max_iter=5, reg_covar=0, tol=0).fit(FRAMES)
    for _ in range(5):
        model = gmm.em_step(model, [frames.astype(dtype) for frames in RECORDINGS])
    assert_allclose(model.weights, mixture.weights_, 0, atol)
    assert_allclose(model.means, mixture.means_, 0, atol)
    assert_allclose(model.variances, mixture.covariances_, 0, atol)


@pytest.mark.parametrize("n_components", [1, 6, 11])
def test_a_ubm_of_any_size_fits_as_well_as_it_can(n_components):
    ubm = gmm.train_ubm(RECORDINGS, n_components, n_iter=30, rng=0)
    best = TRUTH if n_components > 1 else gmm.GMM([1], [FRAMES.mean(0)], [FRAMES.var(0)])
    assert ubm.n_components == n_components
    assert gmm.log_likelihood(ubm, FRAMES).mean() > plain.log_likelihood(best, FRAMES).mean() - 0.02


def test_growing_from_any_start():
    start = gmm.train_ubm(RECORDINGS, 3, rng=0)
    grown = gmm.train_ubm(RECORDINGS, 7, init=start, rng=0)
    assert grown.n_components == 7
    assert gmm.log_likelihood(grown, FRAMES).mean() > gmm.log_likelihood(start, FRAMES).mean()


def test_the_seed_decides_the_result_whatever_n_jobs_is():
    one, two = (gmm.train_ubm(RECORDINGS, 5, rng=3, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_allclose(one.means, two.means, atol=1e-10)
    assert gmm.train_ubm(RECORDINGS, 5, rng=4).id != one.id


def test_recordings_are_streamed():
    recordings = Watched()
    gmm.train_ubm(recordings, 2, rng=0)
    assert recordings.most_alive <= 3


def test_a_starved_component_is_seeded_again_in_its_place():
    means = TRUTH.means.copy()
    means[2] = 500
    fitted = gmm.em_step(plain.with_means(TRUTH, means), RECORDINGS)
    assert np.abs(fitted.means[2]).max() < 10
    assert fitted.weights[2] > 0.05


def test_the_variance_floor_is_relative_to_the_data():
    frames = np.repeat([[0.0], [1e-3]], 500, axis=0)
    start = gmm.GMM([0.5, 0.5], [[0], [1e-3]], [[1e-9], [1e-9]])
    fitted = gmm.em_step(start, [frames], variance_floor=0.01)
    assert np.all(
        (fitted.variances / frames.var() > 0.005) & (fitted.variances / frames.var() < 0.03)
    )


@pytest.mark.parametrize(
    "frames",
    [
        FRAMES + 1e6,
        np.repeat(FRAMES[:3], 200, axis=0),
        np.r_[FRAMES, [[1e12, -1e12, 1e12]]],
        np.c_[FRAMES, np.full(len(FRAMES), 14.62)],
    ],
    ids=["far from zero", "duplicates", "outlier", "constant column"],
)
def test_awkward_float32_frames_give_a_sound_model(frames):
    frames = frames.astype(np.float32)
    ubm = gmm.train_ubm([frames], 8, rng=0)
    likelihoods = gmm.log_likelihood(ubm, frames)
    assert np.isfinite(likelihoods).all()
    assert np.median(likelihoods) > np.median(plain.log_likelihood(TRUTH, FRAMES)) - 0.5


def test_fewer_frames_than_components():
    with pytest.raises(ValueError, match="10 frames, fewer than the 16 components"):
        gmm.train_ubm([FRAMES[:10]], 16)


def test_an_interrupted_run_resumes_and_repeats_no_iteration(tmp_path):
    options = {"n_iter": 4, "rng": 0, "checkpoint": tmp_path / "ubm.checkpoint"}
    unbroken, resumed = Watched(), Watched()
    expected = gmm.train_ubm(unbroken, 8, n_iter=4, rng=0)
    # The first pass summarises the data. Five iterations follow, and half of a sixth.
    with pytest.raises(KeyboardInterrupt):
        gmm.train_ubm(Watched(limit=6.5 * len(RECORDINGS)), 8, **options)
    assert_array_equal(gmm.train_ubm(resumed, 8, **options).means, expected.means)
    assert len(unbroken.loads) - len(resumed.loads) == 5 * len(RECORDINGS)


def test_a_checkpoint_of_another_job_is_refused_and_kept(tmp_path):
    path = tmp_path / "ubm.checkpoint"
    gmm.train_ubm(RECORDINGS, 2, rng=0, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match="was made with n_components=2"):
        gmm.train_ubm(RECORDINGS, 3, rng=0, checkpoint=path)
    with pytest.raises(ValueError, match="other recordings"):
        gmm.train_ubm(RECORDINGS[1:], 2, rng=0, checkpoint=path)
    assert path.read_bytes() == content
    path.write_text("notes")
    with pytest.raises(ValueError, match="not a UBM checkpoint"):
        gmm.train_ubm(RECORDINGS, 2, checkpoint=path)


def test_only_progress_prints(capsys):
    gmm.train_ubm(RECORDINGS, 2)
    assert capsys.readouterr() == ("", "")
    gmm.train_ubm(RECORDINGS, 2, progress=True)
    assert "UBM: 100%" in capsys.readouterr().err
