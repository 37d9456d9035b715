"""A forensic comparison: `validate` a system in a case's conditions, then compare its recordings.

The known recordings are those whose speaker is not in dispute, and the questioned ones those whose
speaker is. LLRs are in the natural log. `voxlr.report.write_case` writes a case as a page.
"""

from __future__ import annotations

from voxlr.forensic._sides import Speech
from voxlr.forensic._validating import validate
from voxlr.forensic._validation import Case, Validation

__all__ = ["Case", "Speech", "Validation", "validate"]
