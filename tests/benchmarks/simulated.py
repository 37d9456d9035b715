"""Simulated models and frames for the benchmarks."""

from dataclasses import dataclass

import numpy as np

from voxlr.gmm import GMM

_CHANNEL_RANK = 40


def random_ubm(n_components, width):
    """A mixture whose frames have about unit variance, as warped features do."""
    rng = np.random.default_rng(0)
    shape = n_components, width
    weights = rng.dirichlet(np.full(n_components, 10))
    return GMM(weights, rng.normal(0, 0.7, shape), rng.uniform(0.25, 0.75, shape))


def random_frames(ubm, n_frames, supervector=None, seed=0):
    rng = np.random.default_rng(seed)
    means = ubm.means if supervector is None else supervector.reshape(ubm.means.shape)
    components = rng.choice(ubm.n_components, n_frames, p=ubm.weights)
    noise = rng.standard_normal((n_frames, ubm.n_features), np.float32)
    deviations = np.sqrt(ubm.variances).astype(np.float32)
    return means.astype(np.float32)[components] + noise * deviations[components]


def speaker_supervectors(ubm, speakers):
    """One supervector for each entry: a speaker's offset, a channel of low rank, and noise."""
    rng = np.random.default_rng(1)
    size, count = ubm.means.size, len(speakers)
    offsets = rng.normal(0, 0.1, (speakers.max() + 1, size))[speakers]
    offsets += rng.normal(0, 0.02, (count, _CHANNEL_RANK)) @ rng.normal(size=(_CHANNEL_RANK, size))
    offsets += rng.normal(0, 0.1, (count, size))
    return ubm.supervector + offsets * np.sqrt(ubm.variances).ravel()


@dataclass(frozen=True)
class Files:
    """A user's own lazy sequence: recordings in .npy files."""

    paths: list

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return np.load(self.paths[index])
