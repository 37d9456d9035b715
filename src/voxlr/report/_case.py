"""A page on one case, for a reader who is no specialist."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from voxlr._core import Array, PathLike
from voxlr._stats import TrialSpeakers, as_llrs
from voxlr.forensic import Case, Speech, Validation
from voxlr.report._html import cautions, check_matplotlib, facts, figure, tag, write_page
from voxlr.report._results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_RESAMPLES, _CONFIDENCE = 1000, 0.95
# The least LR, or inverse of one, that gets each word.
_STRENGTHS = {2: "weak", 10: "moderate", 100: "moderately strong", 1000: "strong"}
_MEANING = (
    "A likelihood ratio (LR) says how much more probable the measured features of the recordings "
    "are under one hypothesis than under the other. It is not the probability that either "
    "hypothesis is true. That depends on the other evidence too, and is for the court to judge."
)
_SCALE = "The words are this page's own scale, for an LR or its inverse: " + ", ".join(
    f"{word} from {least:,}" for least, word in _STRENGTHS.items()
)
_LIMITS = (
    "The LR holds only if the validation's speakers represent the relevant population, their "
    "recordings are like the case's, and the system was trained on none of them. The software "
    "checks the length, the band, the noise and the like of each recording. It cannot establish "
    "the language, the accent or the manner of speaking, or tell whether a voice is disguised or "
    "synthetic. Those are for the examiner to judge."
)
_SIMULATED = (
    "the validation rests on a simulated condition, which its section describes. A simulation only "
    "imitates a real recording, and does not change how people speak"
)
_BOUNDS = (
    "These are the empirical lower and upper bounds (ELUB) of Vergeer et al. (2016), narrowed "
    "where they exceed what the number of speakers, or of pairs of speakers, can show."
)


def write_case(
    path: PathLike,
    case: Case,
    *,
    fields: Mapping[str, object] | None = None,
    title: str = "Comparison of known and questioned speech",
    population: str | None = None,
    notes: str | None = None,
) -> None:
    """Write one self-contained HTML page on a case, to read on a screen or to print.

    It has its date, both hypotheses, the LR in words and figures, every doubt, each file's name and
    SHA-256, the speech that was used and who chose it, the software, and the validation: its
    digest, the recordings that it left out, and any steps that simulated a condition. It names no
    folder and no speaker, and claims conformity with no guideline. A case with no LR gets a page
    that says why.

    Parameters
    ----------
    path : str or path-like
        The file to write. A failure leaves an old one intact.
    case : voxlr.forensic.Case
        From `voxlr.forensic.Validation.compare`.
    fields : mapping, optional
        Your own rows for the top of the page, as plain text, such as ``{"Case number": "17"}``.
    title : str
        The page's heading, as plain text.
    population : str, optional
        Whom the validation's speakers represent, such as "adult men who speak Scottish English".
    notes : str, optional
        Your own account, as plain text: where the recordings came from, and how you chose the
        validation's.

    See Also
    --------
    voxlr.forensic.validate : The first step of a case.
    write_validation : A page on any system's LLRs, with no case.
    """
    if not isinstance(case, Case):
        raise ValueError(
            f"case is {case!r:.80}; give one from validation.compare(known, questioned)"
        )
    if not isinstance(fields, Mapping | None):
        raise ValueError(f'fields is {fields!r:.80}; give a dict, such as {{"Case number": "17"}}')
    check_matplotlib()
    validation, results = case.validation, _results(case.validation)
    more = [results.excess] * bool(results.excess) + list(results.unbounded_rates())
    doubts = [*case.doubts, *(f"in the validation, {doubt}" for doubt in more)]
    doubts += [_SIMULATED] * validation.is_simulated
    parts = [
        facts([*(fields or {}).items(), ("Date of this page", date.today().isoformat())]),
        *(tag("h2", "Hypotheses"), _hypotheses(case, population)),
        *(tag("h2", "Result"), *_result(case)),
        tag("h2", "Doubts and limits"),
        cautions(doubts) or tag("p", "The software's checks raised no doubt."),
        tag("p", _LIMITS),
        *([tag("h2", "The examiner's notes"), tag("p", notes)] if notes else []),
        *(tag("h2", "Recordings"), *_recordings(case)),
        *(tag("h2", "Software"), facts(case.software.items())),
        *(tag("h2", "Validation"), facts(_validated(case))),
        *(tag("p", validation.method), results.trials()),
        *(tag("h3", "Figures"), results.figures(), tag("p", results.resampling)),
        *(tag("h3", "Bounds"), results.bounded(_BOUNDS)),
        *(tag("h3", "Plots"), results.plots(case.llr)),
    ]
    write_page(path, title, parts)


@lru_cache(maxsize=1)
def _results(validation: Validation) -> Results:
    """The pages of one validation's cases share them."""
    trials = as_llrs(validation.llrs, validation.labels, None, "e")
    people = TrialSpeakers.of(trials, validation.model_speakers, validation.test_speakers)
    return Results.of(trials.scores, people, validation.bounds, _N_RESAMPLES, _CONFIDENCE, 0)


def _validated(case: Case) -> Iterator[tuple[str, str]]:
    validation = case.validation
    yield "Digest, SHA-256", validation.digest
    yield "Validated on", validation.date
    for name, words in validation.conditions.items():
        yield f"{name.capitalize()} condition", words
    for name, words in validation.software.items():
        if words != case.software.get(name):
            yield f"{name}, when validated", words


def _hypotheses(case: Case, population: str | None) -> str:
    gender = " of the same gender," * case.validation.is_within_gender
    rows = {
        "Same speaker": "The questioned speech was spoken by the known speaker.",
        "Different speakers": "The questioned speech was spoken by somebody else,"
        f"{gender} from the relevant population.",
        "Relevant population": population
        or "Not described. It is whomever the validation's speakers represent.",
    }
    return facts(rows.items())


def _result(case: Case) -> list[str]:
    if case.llr is None or case.low is None or case.high is None:
        finding = (
            "No likelihood ratio can be given, for the reasons below. This supports neither "
            "hypothesis."
        )
        return [tag("p", finding, "finding")]
    ends = f"{_ratio(case.low)} to {_ratio(case.high)}"
    rows = [
        ("Likelihood ratio", _ratio(case.llr)),
        ("Its log10", f"{case.llr / np.log(10):.2f}"),
        ("95 % interval", ends if case.low < case.high else "wholly at or past the bound"),
        ("Bounds", "{} to {}".format(*map(_ratio, case.validation.bounds))),
    ]
    interval = (
        "The interval shows how far the LR would move if other speakers had calibrated it. Neither "
        "goes past the bounds, which are the strongest LRs that the validation supports."
    )
    if sum(not item.refusal for item in (*case.known, *case.questioned)) > 2:
        interval += " The LR is the geometric mean over each known and questioned pair."
    finding = _in_words(case.llr) + " Its interval reaches both sides of 1." * (
        case.low < 0 < case.high
    )
    texts = _MEANING, f"{interval} {_SCALE}."
    return [tag("p", finding, "finding"), facts(rows), *(tag("p", text) for text in texts)]


def _in_words(llr: float) -> str:
    size = _rounded(llr)
    words = [word for least, word in _STRENGTHS.items() if size >= least]
    if not words:
        return (
            f"The likelihood ratio is {_ratio(llr)}. The evidence is about as probable under one "
            "hypothesis as under the other, and so supports neither."
        )
    clauses = "the speaker is the same", "the speakers are different"
    likelier, other = clauses if llr > 0 else clauses[::-1]
    return (
        f"The evidence is about {size:,g} times as probable if {likelier} as it is if {other}. "
        f"This is {words[-1]} support for the hypothesis that {likelier}."
    )


def _rounded(llr: float) -> float:
    """The LR, or its inverse if that is greater."""
    size = float(np.exp(abs(llr)))
    return round(size, 1 if size < 10 else 0)


def _ratio(llr: float) -> str:
    return "1 / " * (llr < 0 and _rounded(llr) > 1) + f"{_rounded(llr):,g}"


def _recordings(case: Case) -> Iterator[str]:
    for side, items in ("Known", case.known), ("Questioned", case.questioned):
        for item in items:
            yield tag("h3", f"{side} recording: {item.name}")
            yield facts(_described(item))
            if item.seconds is not None and len(item.spans):
                use = "was found, and not used" if item.refusal else "was used"
                caption = f"The dark stretches are the speech that {use}."
                yield figure("Timeline", caption, partial(_timeline, item), strip=True)


def _described(item: Speech) -> Iterator[tuple[str, str]]:
    if item.sha256 is None:
        yield "Source", "Features that were extracted elsewhere, so the audio is unknown."
    else:
        yield "SHA-256", item.sha256
        if not item.is_file:
            yield "Source", "A signal, and no file. The digest is of its samples, as 32-bit floats."
        yield "Length", f"{item.seconds:,.2f} s"
    if item.channel is not None:
        yield "Channel", f"{item.channel}, counting from 0"
    if item.steps:
        yield "Degraded by", f"A simulation: {', then '.join(item.steps)}."
    if item.refusal:
        yield "Not used", f"{item.refusal[0].upper()}{item.refusal[1:]}."
    if len(item.spans):
        yield "Speech", f"{np.diff(item.spans).sum():,.2f} s"
        yield "Spans, in seconds", _listed(item.spans)
        chooser = "The software, which searched the whole recording for speech."
        if item.given_spans is not None:
            chooser = (
                f"The examiner, who gave these stretches: {_listed(item.given_spans)} s. The "
                "software found the speech within them."
            )
        yield "Spans chosen by", chooser


def _listed(spans: Array) -> str:
    return ", ".join(f"{start:.2f} to {stop:.2f}" for start, stop in spans)


def _timeline(item: Speech, ax: Axes) -> None:
    colour = "grey" if item.refusal else "#1f4e79"
    ax.broken_barh([(start, stop - start) for start, stop in item.spans], (0, 1), color=colour)
    ax.set(xlim=(0, item.seconds), ylim=(0, 1), yticks=[], xlabel="Seconds", facecolor="#f2f2f2")
