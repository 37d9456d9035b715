"""Each method, written plainly and slowly. Equations are Vesnicer and Mihelič's (2008)."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

from voxlr.gmm import GMM


def random_gmm(n_components=6, width=3, seed=0):
    rng = np.random.default_rng(seed)
    shape = n_components, width
    weights = rng.dirichlet(np.full(n_components, 5))
    return GMM(weights, rng.normal(0, 1.5, shape), rng.uniform(0.4, 1.5, shape))


def sample(gmm, n_frames, seed=0):
    rng = np.random.default_rng(seed)
    components = rng.choice(gmm.n_components, n_frames, p=gmm.weights)
    return rng.normal(gmm.means[components], np.sqrt(gmm.variances[components]))


def recordings(gmm, count, seed=0):
    """Recordings of different lengths, each with its own offset."""
    rng = np.random.default_rng(seed)
    return [
        sample(gmm, rng.integers(40, 90), rng) + rng.normal(0, 0.4, gmm.n_features)
        for _ in range(count)
    ]


def with_means(gmm, supervector):
    return replace(gmm, means=supervector.reshape(gmm.means.shape))


def log_joints(gmm, frames):
    components = zip(gmm.weights, gmm.means, gmm.variances, strict=True)
    frames = np.asarray(frames, float)
    return np.transpose(
        [np.log(w) + norm.logpdf(frames, m, np.sqrt(v)).sum(axis=1) for w, m, v in components]
    )


def log_likelihood(gmm, frames):
    """Eq. 1."""
    return logsumexp(log_joints(gmm, frames), axis=1)


def responsibilities(gmm, frames):
    return softmax(log_joints(gmm, frames), axis=1)


def statistics(gmm, frames):
    """Eq. 4."""
    gamma = responsibilities(gmm, frames)
    return sum(gamma), sum(np.outer(g, x) for g, x in zip(gamma, frames, strict=True))


def supervector(ubm, frames, relevance=16):
    """Eqs. 2 and 3."""
    means = []
    for count, total, mean in zip(*statistics(ubm, frames), ubm.means, strict=True):
        alpha = count / (count + relevance)
        means.append(alpha * total / count + (1 - alpha) * mean)
    return np.concatenate(means)


def kernel(ubm, first, second):
    """Eq. 9."""
    a, b = first.reshape(ubm.means.shape), second.reshape(ubm.means.shape)
    return sum(w * a[k] @ (b[k] / ubm.variances[k]) for k, w in enumerate(ubm.weights))


def scale(ubm):
    return np.concatenate([np.sqrt(w / v) for w, v in zip(ubm.weights, ubm.variances, strict=True)])


def within_speaker_covariance(vectors, speakers):
    speakers = np.asarray(speakers)
    rows = [v - vectors[speakers == s].mean(axis=0) for v, s in zip(vectors, speakers, strict=True)]
    return sum(np.outer(row, row) for row in rows) / (len(vectors) - len(set(speakers)))


def channel(basis, ubm, vector):
    """Eq. 6, in the kernel's space."""
    return basis @ basis.T @ (scale(ubm) * (vector - ubm.supervector)) / scale(ubm)


def compensate_features(basis, ubm, frames, relevance=16):
    """Eq. 10."""
    shifts = channel(basis, ubm, supervector(ubm, frames, relevance)).reshape(ubm.means.shape)
    gamma = responsibilities(ubm, frames)
    return np.array([x - g @ shifts for x, g in zip(frames, gamma, strict=True)])


def lr(ubm, model, frames, top=None):
    """Eq. 7, on each frame's best components under the UBM."""
    under_ubm, under_model = log_joints(ubm, frames), log_joints(with_means(ubm, model), frames)
    best = np.argsort(-under_ubm, axis=1)[:, :top]
    numerator, denominator = (
        logsumexp(np.take_along_axis(joints, best, 1), 1) for joints in (under_model, under_ubm)
    )
    return np.mean(numerator - denominator)


def nap_lr(basis, ubm, enrolment, test, compensation, top, relevance=16):
    model = supervector(ubm, enrolment, relevance)
    clean = model - channel(basis, ubm, model)
    if compensation == "model":
        shift = channel(basis, ubm, supervector(ubm, test, relevance))
        return lr(with_means(ubm, ubm.supervector + shift), clean + shift, test, top)
    if compensation == "feature":
        clean = supervector(ubm, compensate_features(basis, ubm, enrolment, relevance), relevance)
    return lr(ubm, clean, compensate_features(basis, ubm, test, relevance), top)


def random_covariance(width, seed=0, rank=None):
    loadings = np.random.default_rng(seed).normal(size=(width, rank or 2 * width))
    return loadings @ loadings.T / loadings.shape[1]


def speaker_vectors(plda, counts, seed=0):
    """Vectors drawn from a PLDA in a shuffled order, and their speakers."""
    rng, zero = np.random.default_rng(seed), np.zeros(len(plda.mean))
    speakers = rng.permutation(np.arange(len(counts)).repeat(counts))
    voices = rng.multivariate_normal(plda.mean, plda.between, len(counts))
    return voices[speakers] + rng.multivariate_normal(zero, plda.within, len(speakers)), speakers


def plda_log_density(plda, vectors, uncertainties=None):
    """The joint Gaussian density of one speaker's vectors."""
    count, width = np.shape(vectors)
    joint = np.kron(np.ones((count, count)), plda.between) + np.kron(np.eye(count), plda.within)
    for start, extra in enumerate(uncertainties or []):
        joint[start * width : (start + 1) * width, start * width : (start + 1) * width] += extra
    return multivariate_normal.logpdf(np.ravel(vectors), np.tile(plda.mean, count), joint)


def plda_score(plda, enrolments, test, model_covariance=0, test_covariance=0):
    """`model_covariance` is that of the mean of the enrolments."""
    extras = [len(enrolments) * model_covariance] * len(enrolments)
    return (
        plda_log_density(plda, [*enrolments, test], [*extras, test_covariance])
        - plda_log_density(plda, enrolments, extras)
        - plda_log_density(plda, [test], [test_covariance])
    )


def ivector(matrix, ubm, frames):
    """The posterior mean and covariance, and the log-likelihood that they add to the UBM's."""
    rank = matrix.shape[1]
    precision, linear = np.eye(rank), np.zeros(rank)
    blocks = matrix.reshape(*ubm.means.shape, rank)
    for k, (count, total) in enumerate(zip(*statistics(ubm, frames), strict=True)):
        weighted = blocks[k].T / ubm.variances[k]
        precision += count * weighted @ blocks[k]
        linear += weighted @ (total - count * ubm.means[k])
    covariance = np.linalg.inv(precision)
    mean = covariance @ linear
    return mean, covariance, (mean @ linear + np.linalg.slogdet(covariance)[1]) / 2
