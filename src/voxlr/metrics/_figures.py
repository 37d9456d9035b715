"""Single figures of merit."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from voxlr._validation import check_choice
from voxlr.metrics._costs import DetectionCost, cross_entropy
from voxlr.metrics._roc import Roc, split

TITLES = {
    "eer": "EER",
    "min_dcf": "minimum DCF",
    "act_dcf": "actual DCF",
    "min_cllr": "minimum Cllr",
    "cllr": "Cllr",
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Every metric of one set of trials. `act_dcf` and `cllr` read the scores as LLRs."""

    eer: float
    min_dcf: float
    act_dcf: float
    min_cllr: float
    cllr: float
    n_targets: int
    n_nontargets: int
    p_target: float
    c_miss: float
    c_fa: float
    normalize: bool

    def __repr__(self) -> str:
        rows = [f"{title:<14}{show(self, name)}" for name, title in TITLES.items()]
        return "\n".join([heading(self), *rows])


def heading(result: Evaluation) -> str:
    """The trials and the costs that a result holds for."""
    return (
        f"{result.n_targets:,} target and {result.n_nontargets:,} non-target trials\n"
        f"DCF at p_target={result.p_target:g}, c_miss={result.c_miss:g}, c_fa={result.c_fa:g}, "
        f"{'' if result.normalize else 'not '}normalised"
    )


def show(result: Evaluation, name: str) -> str:
    """One metric as text."""
    value = getattr(result, name)
    return f"{100 * value:.2f} %" if name == "eer" else f"{value:.4f}"


def eer(scores: ArrayLike, labels: ArrayLike, *, method: str = "hull") -> float:
    """The equal error rate, as a fraction.

    Parameters
    ----------
    scores, labels : (trials,)
    method : {"hull", "interpolated"}
        Where miss and false-alarm rates cross on the ROC's convex hull, or on straight lines
        between the ROC's own points. The first is never higher.

    Examples
    --------
    >>> eer([0, 1, 2, 3], [False, True, False, True])
    0.25
    """
    check_choice(method, "method", ("hull", "interpolated"))
    roc = Roc.of(scores, labels)
    return roc.hull_eer() if method == "hull" else roc.interpolated_eer()


def min_dcf(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
    normalize: bool = True,
) -> float:
    """The detection cost at the best threshold.

    ``DCF = c_miss p_target P_miss + c_fa (1 - p_target) P_fa``. `normalize` divides it by the cost
    of the better fixed decision. Vesnicer and Mihelič (2008) report it with ``c_miss=10`` and
    ``normalize=False``.

    Examples
    --------
    >>> min_dcf([0, 1, 2, 3], [False, True, False, True])
    0.5
    """
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    return float(Roc.of(scores, labels).min_cost(*cost.weights))


def act_dcf(
    llrs: ArrayLike,
    labels: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
    normalize: bool = True,
) -> float:
    """The detection cost of `min_dcf` at the Bayes threshold.

    That threshold is ``log(c_fa (1 - p_target) / (c_miss p_target))``.

    Examples
    --------
    >>> act_dcf([-3, 1, 2, 6], [False, True, False, True], p_target=0.5)
    0.5
    """
    return DetectionCost(p_target, c_miss, c_fa, normalize).actual(*split(llrs, labels, "llrs"))


def cllr(llrs: ArrayLike, labels: ArrayLike) -> float:
    """The cost of log-likelihood ratios, in bits.

    It is the average of ``mean(log2(1 + exp(-llr)))`` over the targets and
    ``mean(log2(1 + exp(llr)))`` over the non-targets. LLRs that say nothing cost 1.

    Examples
    --------
    >>> cllr([0, 0], [False, True])
    1.0
    """
    return cross_entropy(*split(llrs, labels, "llrs"))


def min_cllr(scores: ArrayLike, labels: ArrayLike) -> float:
    """Cllr after the best monotonic map of the scores, `pav_llrs`.

    Examples
    --------
    >>> min_cllr([0, 1, 2, 3], [False, True, False, True])
    0.5
    """
    return Roc.of(scores, labels).min_cross_entropy()


def evaluate(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
    normalize: bool = True,
) -> Evaluation:
    """All the metrics, from one sort. The options are those of `min_dcf`.

    Examples
    --------
    >>> evaluate([-6, -1, 1, 6], [False, True, False, True])
    2 target and 2 non-target trials
    DCF at p_target=0.01, c_miss=1, c_fa=1, normalised
    EER           25.00 %
    minimum DCF   0.5000
    actual DCF    0.5000
    minimum Cllr  0.5000
    Cllr          0.9491
    """
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    return evaluate_roc(Roc.of(scores, labels), cost)


def evaluate_roc(roc: Roc, cost: DetectionCost) -> Evaluation:
    """All the metrics of trials that are already sorted."""
    return Evaluation(
        eer=roc.hull_eer(),
        min_dcf=float(roc.min_cost(*cost.weights)),
        act_dcf=cost.actual(roc.targets, roc.nontargets),
        min_cllr=roc.min_cross_entropy(),
        cllr=cross_entropy(roc.targets, roc.nontargets),
        n_targets=roc.n_targets,
        n_nontargets=roc.n_nontargets,
        **vars(cost),
    )
