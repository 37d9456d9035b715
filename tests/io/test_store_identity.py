"""Which entry a recording is, through changes, renaming, removal and interruption."""

import shutil
import tempfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import soundfile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal

from voxlr import datasets, degrade, embeddings, io, pipeline
from voxlr._core import digest

pytestmark = pytest.mark.filterwarnings("ignore:.*recordings failed")
VOICES = [x for x, _ in datasets.simulate(2, n_sessions=1, n_utterances=1, seconds=0.8).audio]
RELEASED = Path(__file__).parent
ENCODER = embeddings.from_function(lambda x, _: [x.std(), x.max()], sample_rate=8000, id="level")
BAND = degrade.band(300, 1500)


def signal_of(number):
    """Each number is another recording, and None is silence."""
    return np.zeros(6400, "f4") if number is None else VOICES[number % 2] * 0.99**number


def write(path, *numbers):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.transpose([signal_of(n) for n in numbers]), 8000, "FLOAT")
    return path


def store(audio, folder):
    return io.store_embeddings(audio, folder, ENCODER, detector=None)


@cache
def vector_of(number, is_degraded=False):
    """As a store of nothing else gives it."""
    signal = BAND(signal_of(number), 8000) if is_degraded else signal_of(number)
    with tempfile.TemporaryDirectory() as folder:
        return store([(signal, 8000)], folder)[0]


def numbers_in(found, most=12):
    return [next(n for n in range(most) if np.array_equal(x, vector_of(n))) for x in found]


def is_on_disk(folder, trace):
    """Whether any file has a vector's bytes, or a name in any encoding that a store uses."""
    is_text = isinstance(trace, str)
    forms = (
        [trace.encode(code) for code in ("utf-8", "utf-32-le")] if is_text else [trace.tobytes()]
    )
    return any(form in path.read_bytes() for path in folder.iterdir() for form in forms)


NAMES = st.sampled_from(["monday/a.wav", "monday/b.wav", "tuesday/a.wav", "tuesday/c.wav"])


class Archive(RuleBasedStateMachine):
    """A store beside `entries`, a dictionary from (source, is_degraded) to its samples' number."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.numbers = self.root / "store", count()
        self.files, self.entries, self.ids = {}, {}, {}
        for name in "monday/a.wav", "monday/b.wav", "tuesday/a.wav":
            self.change(name, False)
        self.store_folder("monday", False)

    def teardown(self):
        shutil.rmtree(self.root)

    @rule(name=NAMES, is_silent=st.sampled_from([False, False, True]))
    def change(self, name, is_silent):
        self.files[name] = None if is_silent else next(self.numbers)
        write(self.root / name, self.files[name])

    @rule(name=NAMES)
    def delete(self, name):
        (self.root / name).unlink(missing_ok=True)
        self.files.pop(name, None)

    @rule(name=NAMES, is_degraded=st.booleans())
    def store_path(self, name, is_degraded):
        if name in self.files or self.entries.get((name, is_degraded)) is not None:
            self.store_files([self.root / name], [name], is_degraded)

    @rule(day=st.sampled_from(["monday", "tuesday"]), is_degraded=st.booleans())
    def store_folder(self, day, is_degraded):
        if names := sorted(name for name in self.files if name.startswith(day)):
            self.store_files(io.AudioFolder(self.root / day), names, is_degraded)

    @rule(name=NAMES)
    def store_array(self, name):
        if (number := self.files.get(name)) is not None:
            self.entries[number, False] = number
            self.note([(number, False)], store([(signal_of(number), 8000)], self.folder))

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        if old != new and self.files.get(old) is not None:
            (self.root / old).replace(self.root / new)
            self.files[new] = self.files.pop(old)
            self.store_path(new, False)

    @precondition(lambda self: self.ids)
    @rule(data=st.data(), n_steps=st.integers(0, 5))
    def remove(self, data, n_steps):
        key = data.draw(st.sampled_from(list(self.ids)))
        name = self.ids.pop(key)
        with suppress(KeyboardInterrupt), self.interrupted(n_steps):
            io.open_embeddings(self.folder).remove(name)
        with suppress(KeyError):
            io.open_embeddings(self.folder).remove(name)
        del self.entries[key]
        held = {(number, is_degraded) for (_, is_degraded), number in self.entries.items()}
        arrays = [np.load(path).tobytes() for path in self.folder.glob("*.npy")]
        assert set(arrays) == {vector_of(*item).tobytes() for item in held if item[0] is not None}

    @rule(n_steps=st.integers(0, 3))
    def interrupt(self, n_steps):
        audio = [(signal_of(next(self.numbers)), 8000)]
        with pytest.raises(KeyboardInterrupt), self.interrupted(n_steps):
            store(audio, self.folder)

    @rule()
    def move_the_store(self):
        self.folder = self.folder.rename(self.root / f"store-{next(self.numbers)}")

    @invariant()
    def the_store_is_the_dictionary(self):
        opened = io.open_embeddings(self.folder)
        kept = [key for key, number in self.entries.items() if number is not None]
        assert opened.ids.tolist() == [self.ids[key] for key in kept]
        for key, vector in zip(kept, opened._vectors[[e.row for e in opened.sources]], strict=True):
            assert_array_equal(opened[self.ids[key]], vector_of(self.entries[key], key[1]))
            assert_array_equal(opened[self.ids[key]], vector)

    def interrupted(self, n_steps):
        """Stop before a file takes its place or is deleted, once so many have."""
        steps = count()

        def counted(method):
            def step(path, *arguments, **options):
                if path.parent == self.folder and path.exists() and next(steps) == n_steps:
                    raise KeyboardInterrupt
                return method(path, *arguments, **options)

            return step

        return patch.multiple(Path, replace=counted(Path.replace), unlink=counted(Path.unlink))

    def store_files(self, audio, names, is_degraded):
        keys = [(name, is_degraded) for name in names if name in self.files]
        for key in keys:
            number = self.files[key[0]]
            is_changed = self.entries.get(key, -1) != number
            for old, held in self.entries.items():
                is_gone = isinstance(old[0], str) and old[0] not in self.files
                is_same = held == number and (old[1] == is_degraded or number is None)
                if is_changed and is_gone and is_same:
                    self.ids.pop(old, None)
                    heir = None if key in self.entries else key
                    renamed = {heir if k == old else k: n for k, n in self.entries.items()}
                    self.entries = {k: n for k, n in renamed.items() if k}
                    break
            self.entries[key] = number
        audio = degrade.apply(audio, BAND) if is_degraded else audio
        if spoken := [key for key in keys if self.entries[key] is not None]:
            self.note(spoken, store(audio, self.folder))
        else:
            with pytest.raises(ValueError, match="recordings failed"):
                store(audio, self.folder)

    def note(self, keys, returned):
        for key, name in zip(keys, returned.ids.tolist(), strict=True):
            assert self.ids.setdefault(key, name) == name


TestArchive = Archive.TestCase
TestArchive.settings = settings(max_examples=12, stateful_step_count=20)


@pytest.fixture
def archive(tmp_path):
    for number, name in enumerate(["ann", "bob", "cy"]):
        write(tmp_path / f"audio/{name}.wav", number)
    store(io.AudioFolder(tmp_path / "audio"), tmp_path / "store")
    return tmp_path / "audio", tmp_path / "store"


def test_a_file_is_one_entry_under_every_name(archive, tmp_path, monkeypatch):
    audio, folder = archive
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to(audio)
    names = ["audio/bob.wav", str(audio / "bob.wav"), "link/bob.wav"]
    write(audio / "bob.wav", 5)
    assert store(names, folder).ids.tolist() == ["bob.wav"] * 3
    opened = io.open_embeddings(folder)
    assert numbers_in(opened) == [0, 5, 2]
    assert numbers_in(opened[names]) == [5] * 3


def test_a_renamed_file_takes_its_entry_along_and_a_copy_gets_its_own(archive):
    audio, folder = archive
    (audio / "ann.wav").rename(audio / "eve.wav")
    shutil.copy(audio / "bob.wav", audio / "dee.wav")
    store([audio / "dee.wav"], folder)
    store(io.AudioFolder(audio), folder)
    opened = io.open_embeddings(folder)
    assert opened.ids.tolist() == ["eve.wav", "bob.wav", "cy.wav", str(audio / "dee.wav")]
    assert "ann.wav" not in opened


def test_a_store_that_is_copied_with_its_audio_does_not_double(archive, tmp_path):
    audio, folder = (shutil.copytree(path, tmp_path / "copy" / path.name) for path in archive)
    store(io.AudioFolder(audio), folder)
    write(audio / "bob.wav", 5)
    store(io.AudioFolder(audio), folder)
    assert numbers_in(io.open_embeddings(folder)) == [0, 5, 2]


def test_a_mistyped_path_does_not_hold_its_name(archive):
    audio, folder = archive
    assert list(store(["dee.wav", audio / "ann.wav"], folder).failures) == ["dee.wav"]
    write(audio / "dee.wav", 3)
    assert store(io.AudioFolder(audio), folder).ids[-1] == "dee.wav"
    assert not io.open_embeddings(folder).failures


def test_channels_spans_and_degradations_are_entries_of_their_own(tmp_path):
    path, folder = write(tmp_path / "audio/call.wav", 0, 1), tmp_path / "store"
    left = io.audio_files([path], channel="a")
    calls = [
        [path],
        left,
        io.audio_files([path], channel=1),
        *([(path, {"start": 0, "stop": stop, "channel": 0})] for stop in (0.6, 0.7)),
        degrade.apply(left, BAND),
        degrade.apply(left, degrade.band(300, 2500)),
        degrade.apply(degrade.apply(left, BAND), degrade.clip(0.1)),
        *(degrade.apply(left[[0, 0]], degrade.noise(30), rng=seed) for seed in (0, 1)),
        *(degrade.apply(left, lambda x, _, rng, gain=gain: gain * x) for gain in (0.5, 0.25)),
    ]
    returned = [store(audio, folder) for audio in calls]
    ids = [name for own in returned for name in own.ids]
    assert ids == [name for audio in calls for name in store(audio, folder).ids]
    assert ids == io.open_embeddings(folder).ids.tolist()
    assert len(set(ids)) == 15
    assert_array_equal(io.open_embeddings(folder), np.vstack(returned))
    assert store(io.audio_files([path], channel=0), folder).ids == returned[1].ids


def test_a_folder_that_grows_keeps_one_noisy_copy_of_each_file(archive):
    audio, folder = archive
    store(degrade.apply(io.AudioFolder(audio), degrade.noise(30)), folder)
    write(audio / "abe.wav", 3)
    store(degrade.apply(io.AudioFolder(audio), degrade.noise(30.0)), folder)
    assert len(io.open_embeddings(folder)) == 3 + 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_trial_list_finds_a_calls_recordings_by_the_names_that_it_gave(archive):
    audio, folder = archive
    copies = degrade.apply(io.AudioFolder(audio), BAND)
    system, trials = (
        pipeline.from_network(ENCODER, detector=None),
        io.Trials(["ann.wav"], ["bob.wav"]),
    )
    stored = store(copies, folder)
    assert stored.ids.tolist() == ["ann.wav#3", "bob.wav#4", "cy.wav#5"]
    assert_allclose(*(system.score_trials(trials, x).scores for x in (stored, copies)), rtol=1e-6)
    stored.remove("bob.wav")
    assert io.open_embeddings(folder).kept.tolist() == [0, 1, 2, 3, 5]


def test_equal_arrays_in_one_call_keep_their_positions(tmp_path):
    audio = [(signal_of(number), 8000) for number in (0, None, 0, 1)]
    for _ in range(2):
        assert store(audio, tmp_path).ids.tolist() == ["0", "2", "3"]
    assert io.open_embeddings(tmp_path).remove("3").kept.tolist() == [0, 2]
    assert store([(signal_of(2), 8000)], tmp_path).ids.tolist() == ["4"]


def test_remove_leaves_no_trace(archive):
    audio, folder = archive
    store([write(audio / "bob.wav", 5)], folder)
    mine = [folder / f"{'a' * 32}{suffix}" for suffix in (".npy", "-1.npy", ".json")]
    for path in mine:
        path.write_text('{"mine": 1}')
    (folder / f".{'b' * 32}.partial").write_bytes(vector_of(1).tobytes())
    traces = ["bob", vector_of(1), vector_of(5)]
    assert all(is_on_disk(folder, trace) for trace in traces)

    opened = io.open_embeddings(folder)
    with pytest.raises(ValueError, match=r"store\.ids\[positions\]"):
        opened.remove([1])
    with pytest.raises(KeyError, match="'dee', so none was removed"):
        opened.remove(["ann.wav", "dee"])
    opened.remove([audio / "bob.wav"])
    assert not any(is_on_disk(folder, trace) for trace in traces)
    assert all(map(Path.exists, mine))
    for found in opened, io.open_embeddings(folder):
        assert (numbers_in(found), found.kept.tolist(), "bob.wav" in found) == (
            [0, 2],
            [0, 2],
            False,
        )

    opened.remove(opened.ids)
    assert len(io.open_embeddings(folder)) == len(opened) == 0
    assert numbers_in(store(io.AudioFolder(audio), folder)) == [0, 5, 2]


def test_remove_takes_one_side_of_a_call_or_a_failure(tmp_path):
    write(tmp_path / "audio/call.wav", 0, 1)
    write(tmp_path / "audio/hush.wav", None)
    stored = store(io.AudioFolder(tmp_path / "audio"), folder := tmp_path / "store")
    stored.remove(["call.wav:a", "hush.wav"])
    for found in stored, io.open_embeddings(folder):
        assert (found.ids.tolist(), numbers_in(found), found.failures) == (["call.wav:b"], [1], {})
    assert not any(is_on_disk(folder, trace) for trace in ("hush", vector_of(0)))
    stored.remove("call.wav:b")
    assert not is_on_disk(folder, "call")


def test_remove_erases_each_voice(tmp_path):
    halves = [np.array([[0, 1.2]]), np.array([[1.2, 2.4]])]
    with patch("voxlr.io._stores._folder.find_voices", lambda *_, **__: halves):
        stored = store([(np.concatenate([*VOICES, VOICES[0]]), 8000)], tmp_path)
    assert len(list(tmp_path.glob("*.npy"))) == 3
    stored.remove("0")
    assert not [*tmp_path.glob("*.npy"), *tmp_path.glob("*.json")]


def test_a_name_that_has_since_changed_is_not_taken_for_removed(archive):
    audio, folder = archive
    earlier = io.open_embeddings(folder)
    store([(audio / "ann.wav").rename(audio / "eve.wav")], folder)
    with pytest.raises(KeyError, match="none was removed"):
        earlier.remove("ann.wav")


@pytest.mark.parametrize("name", ["version_1/store", "version_2/features", "version_3/features"])
def test_a_released_store_can_be_emptied(tmp_path, name):
    opened = io.open_features(folder := shutil.copytree(RELEASED / name, tmp_path / "store"))
    opened.remove("0")
    assert_array_equal(io.open_features(folder)[0], io.open_features(RELEASED / name)[0])
    opened.remove("1")
    assert not list(folder.glob("*.npy"))


@pytest.mark.parametrize("is_by_folder", [False, True])
def test_a_version_2_store_grows_without_doubles(tmp_path, monkeypatch, is_by_folder):
    monkeypatch.chdir(shutil.copytree(RELEASED / "version_2", tmp_path / "copy"))
    folder, audio = "from_network/features", Path("from_network/audio")
    before = io.open_features(folder)
    (audio / "ann-2.flac").rename(audio / "eve.flac")
    given = io.AudioFolder(audio) if is_by_folder else sorted(audio.iterdir())
    io.store_features(given, folder, before.front_end)
    expected = before.ids.tolist()
    expected[1] = "eve.flac" if is_by_folder else str(audio / "eve.flac")
    assert io.open_features(folder).ids.tolist() == expected


def test_a_version_3_index_loses_its_doubles_and_its_shared_ids(archive):
    """It could list a file under its path too, and give one id to the files of two folders."""
    audio, folder = archive
    index, rows = io.load(folder / "index.npz"), [0, 1, 2, 1]
    paths = [str(audio / name) for name in ("ann.wav", "bob.wav", "other/ann.wav", "bob.wav")]
    old = {key: index[key][rows] for key in ("n_channels", "n_voices", "files", "channels")}
    old |= {key: index[key][rows] for key in ("quality", "vectors")}
    old |= {"n_spans": np.ones(4, int), "spans": np.tile([0, 0.8], (4, 1)), "errors": {}}
    old["ids"] = np.array(["ann.wav", "bob.wav", "ann.wav", paths[1]])
    old["origins"] = np.array([digest((path, None, (0, None), None))[:16] for path in paths])
    io.save(folder / "index.npz", old)
    with pytest.raises(ValueError, match=r"'ann\.wav#0' at 0, 'ann\.wav#2' at 2"):
        io.open_embeddings(folder)["ann.wav"]

    store([write(audio / "bob.wav", 5)], folder)
    opened = io.open_embeddings(folder)
    assert numbers_in(opened) == [0, 5, 2]
    assert numbers_in(opened[["bob.wav", paths[1]]]) == [5, 5]
