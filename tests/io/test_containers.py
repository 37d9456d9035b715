"""Voice notes, call recordings and videos keep the time that a player gives them."""

import socket
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.containers import muxed
from tests.io.test_audio_lengths import encoded
from voxlr._audio import _source
from voxlr.io import AudioFolder, read_audio

pytestmark = pytest.mark.filterwarnings("error")

KINDS = {
    "a.ogg": ("ogg", "libopus", None),
    "a.webm": ("webm", "libopus", "libvpx"),
    "a.mkv": ("matroska", "aac", "mpeg4"),
    "a.mov": ("mov", "aac", "mpeg4"),
    "a.ts": ("mpegts", "aac", "mpeg2video"),
    "a.MTS": ("mpegts", "ac3", "mpeg2video"),
    "a.flv": ("flv", "aac", "flv"),
    "a.mpg": ("mpeg", "mp2", "mpeg1video"),
    "a.wmv": ("asf", "wmav2", "wmv2"),
    "a.avi": ("avi", "libmp3lame", "mpeg4"),
    "a.mxf": ("mxf", "pcm_s16le", "mpeg2video"),
}
STAMPED = [name for name in KINDS if name not in ("a.avi", "a.mxf")]


def beep(rate=48000):
    """Three seconds, with a tone from 2.2 to 2.7."""
    times = np.arange(3 * rate) / rate
    hiss = np.random.default_rng(0).normal(0, 0.01, len(times))
    return hiss + 0.5 * np.sin(2 * np.pi * 700 * times) * (abs(times - 2.45) < 0.25)


def saved(name, seconds=3, **options):
    format, codec, video = KINDS[name]
    if name == "a.MTS":
        options["mpegts_m2ts_mode"] = "1"
    return muxed(format, codec, beep(), video=video and (video, seconds), **options)


def check_times(content, beeps, seconds, atol=0.06, **options):
    signal, rate = read_audio(content, **options)
    loud = np.flatnonzero(abs(signal) > 0.25) / rate
    assert_allclose(loud[np.diff(loud, prepend=-1) > 0.1], beeps, atol=atol)
    assert len(signal) / rate == pytest.approx(seconds, abs=2 * atol)
    return rate


@pytest.mark.parametrize("name", KINDS)
def test_a_folder_has_its_videos_whose_picture_may_outlast_the_sound(tmp_path, name):
    (tmp_path / name).write_bytes(saved(name, seconds=4))
    (tmp_path / "script.ts").write_text("Greeting.show();\n" * 50)
    assert list(AudioFolder(tmp_path)) == [name]
    check_times(tmp_path / name, [2.2], 3)


@pytest.mark.parametrize("name", STAMPED)
def test_a_pause_with_no_packets_is_silence(name):
    check_times(saved(name, gap=(1.1, 2)), [2.2], 3)


@pytest.mark.parametrize("name", STAMPED[1:])
def test_sound_that_starts_after_the_picture(name):
    check_times(saved(name, seconds=15, start=12), [14.2], 15)


def test_a_clock_that_starts_late_with_no_picture_adds_no_silence():
    check_times(muxed("mpegts", "aac", beep(), start=5000), [2.2], 3)


@pytest.mark.parametrize("name", KINDS)
def test_a_file_that_is_cut_short(name):
    content = saved(name)
    with pytest.raises(ValueError, match=r"truncated|cut short"):
        read_audio(content[: len(content) * 2 // 3 | 1])


def test_a_stream_that_states_no_length_is_whole():
    check_times(muxed("matroska", "pcm_s16le", beep(8000), 8000, live="1"), [2.2], 3)


def test_a_broadcast_that_lost_some_packets():
    content = muxed("mpegts", "mp2", beep())
    with pytest.warns(UserWarning, match="broken packet"):
        check_times(content[: 188 * 20] + content[188 * 23 :], [2.2], 3)


BARE = {"mp3": {"write_xing": "0", "id3v2_version": "0"}}
CODECS = {"mp3": "libmp3lame", "adts": "aac", "mpegts": "mp2"}


@pytest.mark.parametrize("rates", [(48000, 32000), (16000, 44100), (32000, 32000)])
@pytest.mark.parametrize("format", CODECS)
def test_a_stream_that_changes_its_rate(format, rates):
    parts = [muxed(format, CODECS[format], beep(x), x, **BARE.get(format, {})) for x in rates]
    assert check_times(b"".join(parts), [2.2, 5.25], 6.1, atol=0.15) == max(rates)


@pytest.mark.parametrize("format", CODECS)
def test_a_stream_that_changes_its_channels(format):
    mono, stereo = (
        muxed(format, CODECS[format], signal, **BARE.get(format, {}))
        for signal in (beep(), [beep(), np.roll(beep(), -48000)])
    )
    check_times(mono + stereo, [2.2, 5.25], 6.05, channel=0)
    check_times(mono + stereo, [2.2, 4.25], 6.05, channel=1)
    check_times(stereo + mono, [1.2, 5.25], 6.05, channel=1)
    with pytest.raises(ValueError, match="no channel 1"):
        read_audio(mono + mono, channel=1)


def test_tagged_mp3s_of_two_rates():
    parts = [muxed("mp3", "libmp3lame", beep(rate), rate) for rate in (44100, 32000)]
    with pytest.warns(UserWarning, match="header counts|broken packet"):
        check_times(b"".join(parts), [2.2, 5.25], 6.05, atol=0.1)


def test_the_centre_of_surround_sound():
    check_times(muxed("mov", "pcm_s16le", np.outer(np.arange(6) == 2, beep())), [2.2], 3)


def with_end_flags(content, is_end):
    """`is_end` takes the number of a page, counted back from the last one."""
    pages = [bytearray(b"OggS" + page) for page in content.split(b"OggS")[1:]]
    table = np.arange(256) << 24
    for _ in range(8):
        table = table << 1 ^ (table >> 31) * 0x104C11DB7
    for number, page in enumerate(reversed(pages)):
        page[5], page[22:26], crc = page[5] & 3 | 4 * is_end(number), bytes(4), 0
        for byte in page:
            crc = (crc << 8 & 0xFFFFFFFF) ^ int(table[crc >> 24 ^ byte])
        page[22:26] = crc.to_bytes(4, "little")
    return b"".join(pages)


@pytest.mark.parametrize("subtype", ["OPUS", "VORBIS"])
def test_a_voice_note_whose_end_flag_is_missing_or_doubled(subtype):
    content = encoded("OGG", beep(16000), subtype)
    assert with_end_flags(content, lambda number: number == 0) == content
    check_times(with_end_flags(content, lambda number: number < 2), [2.2], 3)
    check_times(with_end_flags(content, lambda number: False), [2.2], 3)


def test_voice_notes_with_one_serial_number_joined_end_to_end():
    check_times(2 * muxed("ogg", "libopus", beep(), fflags="bitexact"), [2.2, 5.2], 6)


@pytest.mark.parametrize(
    ("header", "speech", "comfort"),
    [(b"#!AMR\n", b"\x3c" + bytes(31), b"\x44"), (b"#!AMR-WB\n", b"\x14" + bytes(32), b"\x4c")],
)
def test_silence_frames_of_amr_are_silence(header, speech, comfort):
    pause = (comfort + bytes(5) + b"\x7c" * 7) * 10
    signal, rate = read_audio(header + pause + speech * 50 + pause + speech * 50)
    assert len(signal) / rate == pytest.approx(5.2)
    assert_array_equal(signal.reshape(26, -1).any(axis=1), np.tile(np.arange(13) >= 8, 2))


def test_pauses_past_the_limit_take_no_memory(monkeypatch):
    monkeypatch.setattr(_source, "MAX_SAMPLES", 48000 * 3000)
    parts = [muxed("mpegts", "mp2", beep(), start=start) for start in (0, 2000, 4000)]
    tracemalloc.start()
    with pytest.raises(ValueError, match="over the limit"):
        read_audio(b"".join(parts))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.int16(9000 * np.sin(np.arange(8000) / 3)).tobytes(), "raw samples"),
        (b"\xff\xff\x10\x00" * 4000, "raw samples"),
        (encoded("WAV").replace(b"\x10\0\0\0\1\0", b"\x10\0\0\0\x34\x12"), "coding that FFmpeg"),
        (b"\x02#!SILK_V3" + bytes(500), "coding that FFmpeg"),
    ],
    ids=["raw", "raw like an MP3", "WAV", "SILK"],
)
def test_what_cannot_be_decoded_is_not_called_damaged(content, message):
    with pytest.raises(ValueError, match=message) as error:
        read_audio(content)
    assert "damaged" not in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}\n",
    ],
)
def test_playlists_open_no_file_and_no_address(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(saved("a.ts"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in "other.ts", f"http://127.0.0.1:{server.getsockname()[1]}/other.ts":
            (tmp_path / "list.m3u8").write_text(text.format(target))
            with pytest.raises(ValueError, match="is not audio"):
                read_audio("list.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_ffmpeg_opens_only_the_listed_formats():
    with pytest.raises(ValueError, match="known header"):
        read_audio(muxed("nut", "pcm_s16le", beep(8000), 8000))
