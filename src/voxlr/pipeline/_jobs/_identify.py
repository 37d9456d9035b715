"""Who among the enrolled speakers a recording, a voice or a person is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from voxlr._core import Array
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._jobs._matching import Matching
from voxlr.pipeline._voices import Voices

# An LLR that has faded below this share neither names a speaker nor rules one out.
_LEAST_TRUST = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Identification:
    """Who each test is, from `System.identify`.

    Attributes
    ----------
    names : (tests,) of str or None
        The likeliest enrolled speaker. It is None if a stranger is likelier than any of them, or if
        the test `is_unsure`.
    posteriors : (models, tests)
        The probability that each test is each enrolled speaker.
    unknown : (tests,)
        The probability that it is none of them: 1 less the sum of its `posteriors`.
    is_unsure : (tests,) of bool
        True where None does not mean a stranger, because the test is no evidence, or a model is.

    See Also
    --------
    System.identify : Gives one.
    """

    names: Array
    posteriors: Array
    unknown: Array
    is_unsure: Array

    def __repr__(self) -> str:
        pairs = zip(self.names[:5], self.is_unsure, strict=False)
        shown = ", ".join("unsure" if is_unsure else repr(name) for name, is_unsure in pairs)
        return f"Identification({len(self.names)} tests: {shown}{', ...' * (len(self.names) > 5)})"


def identify(matching: Matching, inputs: Inputs, prior_unknown: float) -> Identification:
    """Bayes' rule over a stranger and the enrolled speakers."""
    odds, names, trust = matching.llrs(inputs), matching.models.names, matching.sides.trust
    odds += np.log((1 - prior_unknown) / len(names))
    stranger, top = np.log(prior_unknown) if prior_unknown else -np.inf, odds.max(axis=0)
    best = (odds == top).argmax(axis=0)
    is_named = (top > stranger) & (trust[best] * matching.trust >= _LEAST_TRUST)
    is_unsure = ~is_named & (trust.min() * matching.trust < _LEAST_TRUST)
    odds -= (top := np.maximum(top, stranger))
    posteriors, unknown = np.exp(odds, out=odds), np.exp(stranger - top)
    totals = posteriors.sum(axis=0) + unknown
    posteriors /= totals
    chosen = np.array([*names.tolist(), None], object)[np.where(is_named, best, -1)]
    return Identification(chosen, posteriors, unknown / totals, is_unsure)


def names_of(matching: Matching, voices: Voices, people: Array) -> tuple[Array, Array]:
    """Each voice's name or None, and its LLR for that model, or else its highest.

    A person has the mean LLR of their voices, and is named as by `identify`. From the highest LLR
    down, no name goes to two voices of one recording.
    """
    if len(voices) == 0:
        return np.empty(0, object), np.empty(0)
    sides = matching.judged(voices)[1]
    llrs, sums = matching.voice_llrs(voices, sides), np.zeros((len(people), len(matching.models)))
    is_weak = matching.sides.trust[:, None] * sides.trust < _LEAST_TRUST
    np.add.at(sums, people, np.where(is_weak, 0, llrs).T)
    means = sums / np.bincount(people, minlength=len(people)).clip(1)[:, None]
    candidates, chosen = np.argwhere(means > np.log(len(llrs))), np.full(len(people), -1)
    for person, model in candidates[np.argsort(-means[tuple(candidates.T)], kind="stable")]:
        is_own, taken = people == person, voices.recordings[chosen == model]
        if chosen[is_own][0] < 0 and not np.isin(voices.recordings[is_own], taken).any():
            chosen[is_own] = model
    names = np.array([*matching.models, None], object)[chosen]
    return names, np.where(chosen < 0, llrs.max(axis=0), llrs[chosen, np.arange(len(people))])
