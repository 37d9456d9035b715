"""Models and tests to scores: the likelihood ratio (LR) and the supervector SVM.

`models` and `background` are supervectors, (M, K·D). A result is a matrix, (models, tests). With
`trials`, a pair (model indices, test indices), it is one score per trial, and costs in proportion.
Scores are higher for a target, and are not calibrated.

Equation numbers are those of Vesnicer and Mihelič (2008).
"""

from voxlr.scoring._lr import lr_scores, nap_lr_scores
from voxlr.scoring._svm import SVMs, svm_scores, train_svms

__all__ = ["SVMs", "lr_scores", "nap_lr_scores", "svm_scores", "train_svms"]
