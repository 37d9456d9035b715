import os
import pickle
import threading

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from tests.damaged_speech import speech_of
from voxlr import datasets, features, io, speech

FRONT_END = features.FrontEnd(8000)
AUDIO = list(datasets.simulate(3, n_sessions=1, seconds=1.5).audio)


def of_speech(signal, rate):
    return features.extract(speech_of((signal, rate)), rate)


@pytest.fixture
def paths(tmp_path):
    names = [tmp_path / f"{index}.wav" for index in range(len(AUDIO))]
    for name, audio in zip(names, AUDIO, strict=True):
        soundfile.write(name, *audio)
    return names


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_store_holds_the_features(tmp_path, n_jobs):
    io.store_features(AUDIO, tmp_path, FRONT_END, n_jobs=n_jobs)
    store = io.open_features(tmp_path)
    assert store.front_end == store[[4, 1]].front_end == FRONT_END
    for frames, audio in zip(store, AUDIO, strict=True):
        assert_allclose(frames, of_speech(*audio))
    assert_array_equal(store[[4, 1]][0], store[4])


def test_bad_files_are_named_and_the_rest_are_kept(tmp_path, paths):
    paths[1].write_text("not audio")
    paths[2].unlink()
    soundfile.write(paths[4], np.zeros(8000), 8000)
    with pytest.warns(UserWarning, match=r"3 of 6 recordings failed.*1\.wav"):
        store = io.store_features(io.audio_files(paths), tmp_path / "store", FRONT_END)
    assert store.kept.tolist() == [0, 3, 5]
    assert list(io.open_features(tmp_path / "store").failures) == [str(paths[i]) for i in (1, 2, 4)]
    assert_array_equal(store[1], of_speech(*io.read_audio(paths[3])))


def test_resuming_does_only_what_is_missing_or_changed(tmp_path, paths, monkeypatch):
    calls, extract = [], features.FrontEnd.__call__

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return extract(*arguments)

    monkeypatch.setattr(features.FrontEnd, "__call__", interrupted)
    arguments = io.audio_files(paths), tmp_path / "store", FRONT_END
    with pytest.raises(KeyboardInterrupt):
        io.store_features(*arguments)
    with pytest.raises(FileNotFoundError, match="no finished features"):
        io.open_features(tmp_path / "store")
    assert (len(io.store_features(*arguments)), len(calls)) == (6, 5 + 2)

    # Other audio, in a file of the same size and time.
    before = paths[0].stat()
    soundfile.write(paths[0], -AUDIO[3][0], 8000)
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    store = io.store_features(*arguments)
    assert len(calls) == 5 + 2 + 1
    assert_array_equal(store[0], of_speech(*io.read_audio(paths[0])))


def test_a_run_that_stored_nothing_does_not_lock_the_folder(tmp_path):
    with pytest.raises(ValueError, match="6 of 6 recordings failed"):
        io.store_features([(np.zeros(900), 8000)] * 6, tmp_path, features.FrontEnd(16000))
    assert len(io.store_features(AUDIO, tmp_path, FRONT_END)) == 6


def test_features_that_nothing_vouches_for_are_not_served(tmp_path):
    io.store_features(AUDIO, tmp_path, FRONT_END)
    (tmp_path / "front_end.npz").unlink()
    with pytest.raises(ValueError, match="to say what made them"):
        io.store_features(AUDIO, tmp_path, features.FrontEnd(8000, vad=None))


def test_a_slice_for_a_worker_carries_no_audio(tmp_path):
    store = io.store_features(AUDIO, tmp_path, FRONT_END)
    sent = pickle.dumps(store[:2])
    assert len(sent) < AUDIO[0][0].nbytes
    assert_array_equal(pickle.loads(sent)[1], store[1])


def test_refusals(tmp_path, paths):
    store = io.store_features(AUDIO[:1], tmp_path / "store", FRONT_END)
    with pytest.raises(ValueError, match="use another folder"):
        io.store_features(AUDIO, tmp_path / "store", features.FrontEnd(8000, vad=None))
    with pytest.raises(ValueError, match="holds the speech of BuiltIn"):
        io.store_features(paths, tmp_path / "store", FRONT_END, detector=speech.load_detector())
    (file,) = (tmp_path / "store").glob("*.npy")
    file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(ValueError, match="is damaged"):
        store[0]


def test_a_store_grows_and_is_read_by_id(tmp_path, paths):
    folder, names = tmp_path / "store", list(map(str, paths))
    io.store_features(paths[:3], folder, FRONT_END)
    soundfile.write(paths[1], *AUDIO[5])
    latest = io.store_features([paths[4], paths[1]], folder, FRONT_END)
    assert (latest.ids.tolist(), latest.kept.tolist()) == ([names[4], names[1]], [0, 1])

    store = io.open_features(folder)
    assert (store.ids.tolist(), store.kept.tolist()) == ([*names[:3], names[4]], [0, 1, 2, 3])
    assert_array_equal(store[names[1]], of_speech(*io.read_audio(paths[5])))
    assert store[[names[4], names[0]]].kept.tolist() == [3, 0]
    assert (names[0] in store, names[3] in store) == (True, False)
    with pytest.raises(KeyError, match=r"nothing under the id .*3\.wav"):
        store[names[3]]
    io.store_features(paths[::-1], folder, FRONT_END)
    assert io.open_features(folder).ids.tolist() == [names[at] for at in (0, 1, 2, 4, 5, 3)]


def test_neither_arrays_nor_files_of_one_name_replace_each_other(tmp_path):
    for audio in AUDIO[:2], AUDIO[1:4]:
        io.store_features(audio, tmp_path / "arrays", FRONT_END)
    store = io.open_features(tmp_path / "arrays")
    assert store.ids.tolist() == ["0", "1", "2", "3"]
    assert_array_equal(store["3"], of_speech(*AUDIO[3]))

    for day, audio in zip(("monday", "tuesday"), AUDIO, strict=False):
        (tmp_path / day).mkdir()
        soundfile.write(tmp_path / day / "1.wav", *audio)
        io.store_features(io.AudioFolder(tmp_path / day), tmp_path / "files", FRONT_END)
    store = io.open_features(tmp_path / "files")
    assert store.ids.tolist() == ["1.wav", "1.wav#1"]
    assert_allclose(store["1.wav"], of_speech(*io.read_audio(tmp_path / "monday/1.wav")))


def test_each_channel_that_differs_is_stored(tmp_path):
    (first, _), (second, _) = AUDIO[:3:2]
    soundfile.write(tmp_path / "call.wav", np.c_[first, second], 8000, "FLOAT")
    soundfile.write(tmp_path / "phone.wav", np.c_[second, second], 8000, "FLOAT")
    io.store_features(io.AudioFolder(tmp_path), tmp_path / "store", FRONT_END)
    store = io.open_features(tmp_path / "store")
    assert store.ids.tolist() == ["call.wav:a", "call.wav:b", "phone.wav"]
    assert store.kept.tolist() == [0, 0, 1]
    for frames, signal in zip(store, (first, second, second), strict=True):
        assert_array_equal(frames, of_speech(signal, 8000))


def test_a_second_writer_is_refused_if_it_differs_and_else_waits(tmp_path):
    same = threading.Thread(target=io.store_features, args=(AUDIO[2:], tmp_path, FRONT_END))

    class Interrupted:
        def __len__(self):
            return 2

        def __getitem__(self, index):
            if index == 0:
                with pytest.raises(ValueError, match="use another folder"):
                    io.store_features(AUDIO, tmp_path, features.FrontEnd(8000, vad=None))
                same.start()
            return AUDIO[index]

    io.store_features(Interrupted(), tmp_path, FRONT_END)
    same.join()
    for frames, audio in zip(io.open_features(tmp_path), AUDIO, strict=True):
        assert_array_equal(frames, of_speech(*audio))


def test_the_same_samples_at_another_rate_are_another_recording(tmp_path):
    signal = AUDIO[0][0]
    store = io.store_features([(signal, 8000), (signal, 10000)], tmp_path, FRONT_END)
    assert len(store[1]) < 0.9 * len(store[0])


def test_a_deleted_array_is_made_again(tmp_path):
    expected = io.store_features(AUDIO[:1], tmp_path, FRONT_END)[0].copy()
    (array,) = tmp_path.glob("*.npy")
    array.unlink()
    assert_array_equal(io.store_features(AUDIO[:1], tmp_path, FRONT_END)[0], expected)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".voxlr.lock"}


@pytest.mark.parametrize("name", ["index.npz", "front_end.npz", "network.npz", "detector.npz"])
@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.savez_compressed(path, mine=[1, 2]),
        lambda path: io.save(path, {"ids": np.arange(2), "files": np.array(["a", "b"])}),
        lambda path: io.save(path, FRONT_END),
    ],
)
def test_a_folder_with_the_users_file_of_a_stores_name_is_refused(tmp_path, name, write):
    write(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"{name}.* not a store's.*another folder"):
        io.store_features(AUDIO[:1], tmp_path, FRONT_END)
    assert contents(tmp_path) == before


def test_the_users_files_in_a_store_stay_as_they_are(tmp_path):
    (tmp_path / ".lock").write_text("mine")
    io.store_features(AUDIO[:1], tmp_path, FRONT_END)
    for name in "network.npz", f"{'a' * 32}.npy", f"{'b' * 32}.json":
        (tmp_path / name).write_text("mine")
    io.store_features(AUDIO[:2], tmp_path, FRONT_END)
    assert list(contents(tmp_path).values()).count(b"mine") == 4


def test_a_damaged_index_is_rebuilt_as_its_error_says(tmp_path, paths, monkeypatch):
    expected = list(io.store_features(paths[:2], folder := tmp_path / "store", FRONT_END))
    os.truncate(folder / "index.npz", 500)
    for call in io.open_features, lambda _: io.store_features(paths[:2], folder, FRONT_END):
        with pytest.raises(ValueError, match=r"index\.npz is damaged.*delete it"):
            call(folder)
    (folder / "index.npz").unlink()
    monkeypatch.setattr(features.FrontEnd, "__call__", lambda *_: pytest.fail("encoded twice"))
    io.store_features(paths[:2], folder, FRONT_END)
    assert_array_equal(np.vstack(list(io.open_features(folder))), np.vstack(expected))
