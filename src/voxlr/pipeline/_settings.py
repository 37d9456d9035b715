"""How a system scores."""

from dataclasses import dataclass

from voxlr._validation import check_choice, check_count, check_positive
from voxlr.scoring._lr import COMPENSATIONS


@dataclass(frozen=True)
class Settings:
    """The options of `train` that enrolment and scoring need."""

    scoring: str
    compensation: str | None
    normalization: str | None
    relevance: float
    top: int | None

    def __post_init__(self) -> None:
        check_choice(self.scoring, "scoring", ("lr", "svm"))
        kinds = COMPENSATIONS if self.scoring == "lr" else ("model",)
        check_choice(self.compensation, f"compensation for {self.scoring!r}", (*kinds, None))
        check_choice(self.normalization, "normalization", ("z", "t", "zt", "s", None))
        check_positive(self.relevance, "relevance")
        if self.top is not None:
            check_count(self.top, "top")

    @property
    def needs_z_cohort(self) -> bool:
        return self.normalization in ("z", "zt", "s")

    @property
    def needs_t_cohort(self) -> bool:
        return self.normalization in ("t", "zt", "s")
