import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from voxlr import metrics
from voxlr.calibration import Calibrator, fit_logistic, fit_supervised

RNG = np.random.default_rng(0)
LABELS = RNG.random(1500) < 0.2
SCORES = RNG.normal(np.outer(LABELS, [2, 1]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_passes_scikit_learns_checks():
    check_estimator(Calibrator())


def test_decisions_are_the_llrs_of_the_plain_fits():
    weights, names = RNG.random(1500), np.where(LABELS, "target", "nontarget")
    for method, columns, expected in (
        ("logistic", SCORES, fit_logistic(SCORES, LABELS, prior=0.1, weights=weights)(SCORES)),
        (
            "cmlg",
            SCORES[:, :1],
            fit_supervised(SCORES[:, 0], LABELS, model="cmlg", prior=0.1, weights=weights)(
                SCORES[:, 0]
            ),
        ),
    ):
        fitted = Calibrator(method, prior=0.1).fit(columns, names, weights)
        assert_allclose(fitted.decision_function(columns), expected)
        assert_allclose(fitted.predict_proba(columns)[:, 1], 1 / (1 + 9 * np.exp(-expected)))
        assert np.array_equal(fitted.predict(columns) == "target", expected > np.log(9))
    with pytest.raises(ValueError, match="takes one column"):
        Calibrator("nig").fit(SCORES, LABELS)


@pytest.mark.parametrize(
    ("name", "options"),
    [("eer", {}), ("min_dcf", {"p_target": 0.2}), ("act_dcf", {}), ("min_cllr", {}), ("cllr", {})],
)
def test_a_scorer_gives_minus_its_metric_in_cross_validation(name, options):
    expected = [
        getattr(metrics, name)(fit_logistic(SCORES[a], LABELS[a])(SCORES[b]), LABELS[b], **options)
        for a, b in KFold(3).split(SCORES)
    ]
    model, scoring = make_pipeline(StandardScaler(), Calibrator()), metrics.scorer(name, **options)
    found = cross_val_score(model, SCORES, 2 * LABELS - 1, cv=KFold(3), scoring=scoring)
    assert_allclose(-found, expected, rtol=1e-6)


def test_a_search_and_a_classifier_with_probabilities_alone():
    search = GridSearchCV(Calibrator(), {"prior": [1e-6, 0.5]}, scoring=metrics.scorer("cllr"))
    assert search.fit(SCORES, LABELS).best_params_ == {"prior": 0.5}
    forest = RandomForestClassifier(5, max_depth=2, random_state=0).fit(SCORES, LABELS)
    expected = metrics.eer(forest.predict_proba(SCORES)[:, 1], LABELS)
    assert metrics.scorer("eer")(forest, SCORES, LABELS) == -expected
    with pytest.raises(TypeError, match="p_target"):
        metrics.scorer("eer", p_target=0.1)
