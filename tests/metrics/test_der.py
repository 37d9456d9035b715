import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from voxlr.metrics import der, der_parts

pytestmark = pytest.mark.filterwarnings("error")


def turns(*rows, **columns):
    return pd.DataFrame(rows, columns=["start", "stop", "speaker"]).assign(**columns)


def random_turns(rng, n_speakers):
    """Speakers who overlap each other, but not themselves."""
    return turns(
        *(
            (start, stop, speaker)
            for speaker in range(n_speakers)
            for start, stop in np.sort(rng.choice(600, 8, replace=False)).reshape(-1, 2) / 10
        )
    )


def annotation(table):
    result = Annotation()
    for row in table.itertuples():
        result[Segment(row.start, row.stop), row.Index] = row.speaker
    return result


@pytest.mark.parametrize("collar", [0, 0.25, 1])
def test_it_agrees_with_pyannote_on_each_recording_and_on_all(collar):
    rng, peer = np.random.default_rng(0), DiarizationErrorRate(collar=2 * collar)
    references, hypotheses = [], []
    for index in range(12):
        pair = random_turns(rng, 1 + index % 3), random_turns(rng, index % 5)
        expected = peer(*map(annotation, pair), uem=Timeline([Segment(0, 60)]))
        assert der(*pair, collar=collar) == pytest.approx(expected)
        for tables, table in zip((references, hypotheses), pair, strict=True):
            tables.append(table.assign(recording=f"call{index // 2}", channel=index % 2))
    shuffled = pd.concat(hypotheses).sample(frac=1, random_state=0)
    assert der(pd.concat(references), shuffled, collar=collar) == pytest.approx(abs(peer))


@pytest.mark.parametrize("skip_overlap", [False, True])
@pytest.mark.parametrize("collar", [0, 0.25])
def test_the_parts_within_a_uem_agree_with_pyannote(collar, skip_overlap):
    rng, peer = np.random.default_rng(1), DiarizationErrorRate(2 * collar, skip_overlap)
    names = ["missed detection", "false alarm", "confusion", "total"]
    tables, expected = [], []
    for index in range(6):
        truth, found, uem = (random_turns(rng, n) for n in (2 + index % 2, index % 5, 2))
        scored = Timeline([*map(Segment, uem.start, uem.stop)]).support()
        parts = peer(annotation(truth), annotation(found), uem=scored, detailed=True)
        expected.append([parts[name] for name in names])
        tables.append([table.assign(recording=index) for table in (truth, found, uem)])
    truth, found, uem = map(pd.concat, zip(*tables, strict=True))
    options = {"collar": collar, "uem": uem, "skip_overlap": skip_overlap}
    parts = der_parts(truth, found, **options)
    assert (*parts, *parts.index) == ("missed", "false", "confused", "total", *"012345")
    assert_allclose(parts, expected, atol=1e-9)
    assert der(truth, found, **options) == pytest.approx(abs(peer))


TRUTH = turns((0, 6, "ann"), (4, 10, "bob"))


@pytest.mark.parametrize(
    ("found", "collar", "expected"),
    [
        (turns((0, 6, 7), (4, 10, 3)), 0, 0),
        (turns((0, 6, 7), (1, 3, 7), (4, 10, 3), (5, 5, 9)), 0, 0),
        (turns((0, 5, 0), (5, 10, 1)), 0, 2 / 12),
        (turns((0, 5, 0), (5, 10, 1)), 0.5, 1 / 8),
        (turns((0, 30, 0)), 0, 26 / 12),
        (turns(), 0, 1),
        (turns((0, 6, 7), (4, 10, 3), recording=None, channel=None), 0, 0),
    ],
)
def test_small_cases(found, collar, expected):
    assert der(TRUTH.assign(recording="a"), found, collar=collar) == pytest.approx(expected)


def test_channels_are_scored_together_where_a_table_has_none():
    sides = turns((0, 6, "0"), (4, 10, "0"), channel=[0, 1])
    for plain in TRUTH, TRUTH.assign(channel=1), TRUTH.assign(channel=None):
        assert der(plain, sides) == der(sides, plain) == 0
    mixed = pd.concat([TRUTH.assign(recording="a"), TRUTH.assign(recording="b", channel=[1, 0])])
    found = pd.concat([sides.assign(recording="a"), sides.assign(recording="b")])
    # In the second call the sides are swapped, so all but the overlap is missed and false.
    assert der(mixed, found) == pytest.approx(16 / 24)


def test_two_names_for_one_recording_give_a_warning():
    with pytest.warns(UserWarning, match="'monday' and hypothesis of 'tuesday'"):
        assert der(TRUTH.assign(recording="monday"), TRUTH.assign(recording="tuesday")) == 0


def test_a_uem_by_recording_and_by_channel():
    two, uem = pd.concat([TRUTH.assign(recording=x) for x in "ab"]), turns((0, 5, None))
    assert der_parts(two, two, uem=uem).total.tolist() == [6, 6]
    assert der_parts(TRUTH, TRUTH, uem=uem.assign(recording="a")).total.tolist() == [6]
    with pytest.warns(UserWarning, match="uem lacks, such as 'a'"):
        assert der_parts(two, two, uem=uem.assign(recording="b")).total.to_dict() == {"b": 6}
    with pytest.raises(ValueError, match="uem and the turns share no recording"):
        der(two, two, uem=uem.assign(recording="c"))
    call = TRUTH.assign(channel=[0, 1])
    assert der_parts(call, call, uem=uem.assign(channel=1)).total.tolist() == [1]


def test_a_recording_that_one_table_lacks_is_all_error():
    two = pd.concat([TRUTH.assign(recording=1), TRUTH.assign(recording=2)])
    assert der(two, TRUTH.assign(recording="1")) == 0.5
    assert der(TRUTH.assign(recording="1"), two) == 1
    assert der(two, turns()) == 1


@pytest.mark.parametrize(
    ("reference", "hypothesis", "collar", "message"),
    [
        (TRUTH, TRUTH, -1, "collar"),
        (TRUTH, TRUTH, 9, "no speech outside"),
        (turns(), turns(), 0, "no speech outside"),
        (TRUTH, [(0, 1, "ann")], 0, "hypothesis lacks the column"),
        (turns((3, 1, "ann")), TRUTH, 0, "turn 0 of reference stops before"),
        (turns((3, np.nan, "ann")), TRUTH, 0, "NaN"),
        (TRUTH, turns((0, 1, None)), 0, "hypothesis's speaker has no value"),
        (TRUTH.assign(recording=["a", "b"]), TRUTH, 0, "share no recording"),
        (TRUTH.assign(channel=["a", "b"]), TRUTH.assign(channel=[0, 1]), 0, "share no channel"),
    ],
)
def test_refusals(reference, hypothesis, collar, message):
    with pytest.raises(ValueError, match=message):
        der(reference, hypothesis, collar=collar)
