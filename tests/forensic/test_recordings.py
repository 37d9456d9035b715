"""From simulated audio to a case, and to its page."""

import hashlib
import pickle
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
import soundfile

from tests.test_report import Page
from tests.tiny_network import write_network
from voxlr import __version__, datasets, degrade, embeddings, io, metrics, pipeline, report
from voxlr._audio import as_recordings
from voxlr.forensic import validate

RATE, LINE = 8000, degrade.chain(degrade.band(300, 3400), degrade.codec("mu-law"))
# Two sessions each of 20 speakers for the validation, and of 4 more for cases.
CORPUS = datasets.simulate(24, n_sessions=2, n_utterances=1, seconds=3)
FLAGS = np.repeat([False, True], 40)
SPEAKERS = np.tile(CORPUS.speakers[:40], 2)


@pytest.fixture(scope="module")
def clean():
    return list(CORPUS.audio)


@pytest.fixture(scope="module")
def phoned(clean):
    return list(degrade.apply(clean, LINE))


@pytest.fixture(scope="module")
def system(scratch):
    (folder := scratch / "secret-folder").mkdir()
    network = embeddings.load_network(write_network(folder / "tiny.onnx"))
    return pipeline.from_network(network, detector=None)


@pytest.fixture(scope="module")
def validation(system, clean, phoned, scratch):
    """Three recordings that are of no use come first."""
    (folder := scratch / "population-folder").mkdir()
    (broken := folder / "broken.wav").write_bytes(b"no audio")
    bad = [broken, (np.zeros(RATE), RATE), (np.c_[clean[40][0], clean[42][0]], RATE)]
    audio = [*bad, written(folder / "first.wav", clean[0][0]), *clean[1:40], *phoned[:40]]
    with pytest.warns(pipeline.ConditionWarning, match="broken.wav"):
        return validate(system, audio, np.r_[["s000"] * 3, SPEAKERS], np.r_[[True] * 3, FLAGS])


def written(path, *signals):
    soundfile.write(path, np.column_stack(signals), RATE)
    return path


def test_a_degraded_copy_is_never_tried_against_its_original(validation):
    known, questioned = validation.trials
    assert (validation.labels.sum(), len(validation.labels)) == (40, 40 * 40 - 40)
    assert not (known == questioned - 40).any()
    assert "40 came from the same recording" in validation.method
    assert metrics.cllr(validation.llrs, validation.labels) < 0.7


def test_a_copy_ties_its_session_to_the_originals(system, clean, phoned):
    """Each session is two halves. The second half's copy has another name for its session."""
    halves = [(x[at : at + 12000], RATE) for x, _ in clean[:20] for at in (0, 12000)]
    copies = [(x[13000:], RATE) for x, _ in phoned[:20]]
    sessions = [*CORPUS.sessions[:20].repeat(2), *(f"{x} by phone" for x in CORPUS.sessions[:20])]
    speakers = np.r_[CORPUS.speakers[:20].repeat(2), CORPUS.speakers[:20]]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = validate(system, halves + copies, speakers, FLAGS[:60], sessions=sessions)
    assert found.labels.any()
    assert "by steps that the software did not see" in found.method
    assert not (found.trials[0] // 2 == found.trials[1] - 40).any()


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ("lr", "svm"), "genders": CORPUS.genders[:48]},
        {"encoder": "ivector", "dimension": 15},
    ],
    ids=["gmm", "ivector"],
)
def test_other_kinds_of_system(options, clean, phoned, tmp_path):
    others = datasets.simulate(24, n_sessions=2, n_utterances=1, seconds=2, rng=5)
    options = options | {"n_components": 8, "rank": 3, "calibration": None}
    system = pipeline.train(list(others.audio), others.speakers, **options)
    made = validate(system, clean[:40] + phoned[:40], SPEAKERS, FLAGS)
    io.save(tmp_path / "validation", made)
    found = io.load(tmp_path / "validation")
    assert found.digest == made.digest
    assert metrics.cllr(found.llrs, found.labels) < 0.9
    # With its speakers left out, a case of the validation's own recordings is that trial.
    for trial in np.flatnonzero(found.labels)[2], 100:
        known, questioned = (side[trial] for side in found.trials)
        case = found.compare(clean[known], phoned[questioned - 40])
        assert case.unbounded_llr == pytest.approx(found.llrs[trial], abs=1e-3)
    with pytest.warns(pipeline.ConditionWarning, match="more clipped"):
        assert found.compare(degrade.apply([clean[40]], degrade.clip(0.2)), phoned[41]).llr is None


def test_bad_files_are_left_out_of_a_validation(validation):
    causes = "3 of its recordings (unreadable: 1, no speech: 1, several voices: 1)"
    assert causes in validation.doubts[0]
    assert causes in validation.conditions["questioned"]
    assert "left out" not in validation.conditions["known"]
    assert (np.r_[["s000"] * 3, SPEAKERS][validation.trials[1]] == validation.test_speakers).all()
    assert np.min(validation.trials) == 3


def test_a_saved_validation_gives_the_same_case_in_a_new_process(
    validation, clean, phoned, tmp_path
):
    files = written(tmp_path / "a.wav", clean[40][0]), written(tmp_path / "b.wav", phoned[41][0])
    io.save(path := tmp_path / "validation.npz", validation)
    code = (
        "import sys; from voxlr import io; v = io.load(sys.argv[1]); c = v.compare(*sys.argv[2:]); "
        "print(v.digest, c.unbounded_llr, c.low, c.high)"
    )
    case = validation.compare(*files)
    printed = subprocess.check_output([sys.executable, "-c", code, path, *files], text=True)
    assert printed.split() == list(
        map(str, (validation.digest, case.unbounded_llr, case.low, case.high))
    )
    with np.load(path, allow_pickle=False) as arrays:
        texts = "".join(str(x.tolist()) for x in arrays.values() if x.dtype.kind == "U")
    assert not any(word in texts for word in ("population-folder", "first.wav", "broken.wav"))
    assert path.stat().st_size < 0.2 * 80 * len(clean[0][0]) * 2
    # It still knows a copy of one of its own recordings.
    copy = degrade.codec("gsm")(*phoned[3])[2000:], RATE
    assert "also among the validation's" in io.load(path).compare(clean[40], copy).doubts[0]


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (degrade.band(0, 1700), "degrade.chain(degrade.band(0, 1700))"),
        (degrade.chain(LINE, degrade.hum(10)), "degrade.codec('gsm'), degrade.hum(10))"),
    ],
)
def test_a_refusal_names_the_steps_that_lead_to_the_recording(validation, clean, step, code):
    with pytest.warns(pipeline.ConditionWarning, match=f"recordings after .*{re.escape(code)}"):
        (item,) = validation.compare(clean[40], (step(*clean[41]), RATE)).questioned
    assert eval(item.refusal.split(" after ")[1]) == item.remedy


def test_swapped_sides_are_refused(validation, clean, phoned):
    with pytest.warns(pipeline.ConditionWarning, match="other condition.*band.300, 3400"):
        case = validation.compare(phoned[40], clean[41])
    assert case.llr is None
    assert case.known[0].steps == ("a band of 300 to 3,400 Hz", "the mu-law codec")


def test_a_pair_remembers_every_step_and_no_file(clean, tmp_path):
    noise = degrade.noise(9, source=written(tmp_path / "secret.wav", clean[1][0]))
    once = degrade.apply(clean[:1], degrade.chain(noise, degrade.room(0.3), degrade.hum(20)))
    twice = degrade.apply(list(once), lambda signal, rate, rng: signal)
    (recording,) = as_recordings([pickle.loads(pickle.dumps(twice[0]))], "pairs")
    assert recording.all_steps() == (
        "recorded noise at an SNR of 9 dB",
        "a simulated room with a reverberation time of 0.3 s",
        "a hum of 50 Hz at an SNR of 20 dB",
        "the user's own function <lambda>",
    )


def test_what_a_validation_cannot_answer_for_gives_no_lr(validation, clean, phoned):
    signal = phoned[41][0]
    for reason, questioned in {
        "no speech was found": (np.zeros(RATE), RATE),
        "has only 1.. s of speech": (signal[:9000], RATE),
        "band is narrower": degrade.apply([phoned[41]], degrade.band(0, 1500))[0],
        "noisier": degrade.apply([phoned[41]], degrade.noise(5, source="white"))[0],
        "more hum": degrade.apply([phoned[41]], degrade.hum(10))[0],
        "several voices.*diarize": (np.c_[signal, phoned[43][0]], RATE),
        "same recording as the known": phoned[40],
    }.items():
        with pytest.warns(pipeline.ConditionWarning, match=f"has no LR.*{reason}"):
            case = validation.compare(clean[40], questioned)
        assert case.llr is None
        assert case.known[0].refusal is None
        assert case.questioned[0].refusal in case.doubts[0]
    with pytest.raises(OSError, match="nowhere"):
        validation.compare([clean[40], "nowhere.wav"], phoned[41])


def test_a_side_goes_on_without_its_bad_recording(validation, clean, phoned):
    alone = validation.compare(clean[40], phoned[41])
    with pytest.warns(pipeline.ConditionWarning, match="^the known recording no. 1 was not used"):
        case = validation.compare([(clean[44][0][:9000], RATE), clean[40]], phoned[41])
    assert case.unbounded_llr == pytest.approx(alone.unbounded_llr, abs=1e-4)
    assert alone.llr > 0 > validation.compare(clean[40], phoned[45]).llr


def test_far_more_speech_is_a_doubt(validation, clean, phoned):
    case = validation.compare((np.tile(clean[40][0], 3), RATE), phoned[41])
    assert "is longer than the validation's" in case.doubts[0]
    assert case.llr > 0


def test_spans_count_from_the_start_of_the_file(validation, clean, phoned, tmp_path):
    written(tmp_path / "long.wav", np.r_[clean[42][0], clean[40][0]])
    (tmp_path / "list.csv").write_text("path,speaker,start,end\nlong.wav,x,3.0,6.0\n")
    call = written(tmp_path / "call.wav", phoned[43][0], phoned[41][0])
    case = validation.compare(
        datasets.load_corpus(tmp_path / "list.csv").audio, io.audio_files([call], channel="b")
    )
    alone = validation.compare(clean[40], written(tmp_path / "b.wav", phoned[41][0]).read_bytes())
    assert (case.known[0].given_spans.tolist(), case.questioned[0].given_spans) == ([[3, 6]], None)
    assert case.known[0].spans == pytest.approx(alone.known[0].spans + 3, abs=0.03)
    assert case.unbounded_llr == pytest.approx(alone.unbounded_llr, abs=0.1)
    assert (case.known[0].seconds, case.known[0].channel, case.questioned[0].channel) == (
        6,
        None,
        1,
    )
    content = (tmp_path / "b.wav").read_bytes()
    assert alone.questioned[0].sha256 == hashlib.sha256(content).hexdigest()
    assert alone.known[0].sha256 == hashlib.sha256(clean[40][0].tobytes()).hexdigest()


def test_one_voice_of_a_call_is_compared_alone(validation, clean, phoned, tmp_path):
    signal = np.concatenate([phoned[45][0], phoned[41][0]])
    turns = pd.DataFrame({"start": [0, 3], "stop": [3, 6], "speaker": ["other", "suspect"]})
    for call in written(tmp_path / "call.wav", signal), (signal, RATE):
        other, suspect = ((call, turns[turns.speaker == name]) for name in turns.speaker)
        for voice, whole, start in (other, phoned[45], 0), (suspect, phoned[41], 3):
            case, alone = validation.compare(clean[40], voice), validation.compare(clean[40], whole)
            assert case.unbounded_llr == pytest.approx(alone.unbounded_llr, abs=0.5)
            assert start <= case.questioned[0].spans.min() < case.questioned[0].spans.max()
            assert case.questioned[0].spans.max() <= start + 3
            assert case.questioned[0].given_spans.tolist() == [[start, start + 3]]
        content = signal.tobytes() if isinstance(call, tuple) else call.read_bytes()
        assert case.questioned[0].sha256 == hashlib.sha256(content).hexdigest()
        with pytest.warns(pipeline.ConditionWarning, match="has no LR"):
            assert "same recording" in validation.compare(other, suspect).questioned[0].refusal


def test_a_system_says_what_it_was_trained_on(validation, clean, phoned):
    reference = validation._reference
    found = replace(reference.found, system=replace(reference.found.system, _trained_on="on books"))
    told = replace(validation, _reference=replace(reference, found=found))
    assert told.compare(clean[40], phoned[41]).software["Training"] == "On books."
    assert "Training" not in validation.software


def test_the_page_of_a_case(validation, system, clean, phoned, scratch, monkeypatch):
    folder, text = scratch / "secret-folder", '</p><script>alert("é & {x}")</script> $\\frac$'
    known = written(folder / "a&b $x$.wav", np.pad(clean[40][0], (2 * RATE, 0)))
    files = known, written(folder / "quiet.wav", np.zeros(RATE)), folder / "call.flac"
    voice = written(files[2], phoned[41][0]), {"start": [0], "stop": [3]}
    with pytest.warns(pipeline.ConditionWarning):
        case = validation.compare(files[:2], voice)
    drawn = {}
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, *_, **__: drawn.update({figure: None})
    )
    texts = {"title": text, "population": text, "notes": text, "fields": {text: text, "No.": 17}}
    report.write_case(path := scratch / "case.html", case, **texts)
    page, whole = Page(path), path.read_text("utf-8")
    assert page.texts.count(text) == 6
    assert page.after("No.") == ["17"]
    assert abs(date.fromisoformat(page.after("Date of this page")[0]) - date.today()).days <= 1
    assert page.after("Digest, SHA-256") == [validation.digest]
    (line,) = page.after("Questioned condition")
    assert line.startswith("43 recordings were given, and 40 were used")
    assert "40 of those used went through a band of 300 to 3,400 Hz, then the mu-law codec" in line
    assert "Simulated" not in page.after("Known condition")[0]
    assert "rests on a simulated condition" in whole
    choosers = re.findall(r"Spans chosen by</th><td>The (\w+)", whole)
    assert choosers == ["software", "examiner"]
    assert "script" not in {tag for tag, _ in page.tags}
    assert not any(word in whole for word in ("secret-folder", scratch.name, "s000"))
    for file in files:
        assert hashlib.sha256(file.read_bytes()).hexdigest() in page.texts
        assert any(line.endswith(f"recording: {file.name}") for line in page.texts)
    assert page.after("voxlr") == [__version__]
    assert page.after("Speaker network") == [f"tiny.onnx, SHA-256 {system.network.digest}"]
    assert float(page.after("Likelihood ratio")[0]) == pytest.approx(np.exp(case.llr), rel=0.1)
    assert "support for the hypothesis that the speaker is the same" in whole
    assert all(doubt[1:] in "".join(page.texts) for doubt in case.doubts)
    cost = metrics.cllr(validation.llrs, validation.labels)
    assert float(page.after("Cllr (bits)")[0]) == pytest.approx(cost, abs=1e-3)
    assert float(page.after("Upper bound")[0]) == round(validation.bounds[1] / np.log(10), 2)

    timeline, _, tippett, *_ = (figure.axes[0] for figure in drawn)
    starts = [bar.vertices[:, 0].min() for bar in timeline.collections[0].get_paths()]
    assert starts == pytest.approx(case.known[0].spans[:, 0])
    assert (starts[0], timeline.get_xlim()) == (pytest.approx(2, abs=0.3), (0, 5))
    (mark,) = (line for line in tippett.lines if line.get_label() == "this case")
    assert mark.get_xdata()[0] == pytest.approx(case.llr / np.log(10))

    with pytest.raises(ValueError, match="give a dict"):
        report.write_case(path, case, fields="17")
    monkeypatch.setattr("voxlr.report._results.Results.plots", lambda *_: "")
    for llr, words in {
        -np.log(15.9): "about 16 times as probable if the speakers are different as",
        0.1: "supports neither",
        None: "No likelihood ratio can be given",
    }.items():
        report.write_case(path, replace(case, llr=llr))
        assert words in path.read_text("utf-8")
