import warnings
from base64 import b64decode
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest

from voxlr import calibration, metrics
from voxlr.report import write_validation

MODELS, TESTS = np.indices((30, 150)).reshape(2, -1) % 30
LABELS = MODELS == TESTS
LLRS = np.random.default_rng(0).normal(np.where(LABELS, 3, -3), np.sqrt(6))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def after(self, text, count=1):
        return self.texts[self.texts.index(text) + 1 :][:count]


def test_the_page_has_the_figures_and_stands_alone(tmp_path):
    path, text = tmp_path / "report.html", '</p><script>alert("é & {x}")</script> $\\frac$'
    options = {"title": text, "method": text, "n_resamples": 50}
    n_figures = len(plt.get_fignums())
    with warnings.catch_warnings(action="error"):
        write_validation(path, LLRS / np.log(10), LABELS, MODELS, TESTS, base=10, **options)
    page = Page(path)
    assert len(plt.get_fignums()) == n_figures
    assert page.texts.count(text) == 3
    assert not {"script", "link", "ul"} & {tag for tag, _ in page.tags}
    images = [attributes["src"].split(",") for tag, attributes in page.tags if tag == "img"]
    assert [(kind, b64decode(image)[1:4]) for kind, image in images] == [
        ("data:image/png;base64", b"PNG")
    ] * 4

    result = metrics.bootstrap(LLRS, LABELS, MODELS, test_speakers=TESTS)
    value, interval = page.after("Cllr (bits)", 2)
    assert float(value) == pytest.approx(result.estimate.cllr, abs=1e-3)
    ends = [float(end) for end in interval.split(" to ")]
    assert ends == pytest.approx([result.low.cllr, result.high.cllr], abs=0.03)
    assert page.after("Same speaker (target)", 2) == ["150", "30"]
    misleading = page.after("Misleading evidence: same speaker, LR below 1")
    assert misleading == [f"{100 * np.mean(LLRS[LABELS] < 0):.3g} %"]
    upper = calibration.llr_bounds(LLRS, LABELS)[1]
    assert page.after("Upper bound", 2) == [f"{upper / np.log(10):.2f}", f"{np.exp(upper):,.0f}"]


@pytest.mark.parametrize(
    ("llrs", "n_speakers", "cautions"),
    [
        (np.where(LABELS, np.inf, -9), 5, ["only 5 speaker", "separable", "cannot be bounded"]),
        (-LLRS, 30, ["no better than none"]),
        (4 * LLRS, 30, ["poorly calibrated"]),
    ],
)
def test_a_weak_validation_says_so(llrs, n_speakers, cautions, tmp_path):
    kept = np.maximum(MODELS, TESTS) < n_speakers
    given = (values[kept] for values in (llrs, LABELS, MODELS, TESTS))
    with pytest.warns(UserWarning, match=cautions[0]) as caught:
        write_validation(tmp_path / "report.html", *given, n_resamples=20)
    assert len(caught) == 1
    assert all(caution in "".join(Page(tmp_path / "report.html").texts) for caution in cautions)
