"""EDF, BDF, XDF and .npy."""

import edfio
import numpy as np
import pytest

import streamsax
from streamsax import StreamsaxError
from streamsax.sources import edf, npy
from tests.sources.support import opened, reasons, signal, story
from tests.support import shared


def edf_bytes(**options):
    signals = [
        edfio.EdfSignal(row, 100, label=name) for name, row in zip("ab", signal(2000, 2).T, strict=True)
    ]
    return edfio.Edf(signals, **options).to_bytes()


def test_edf_is_read_in_parts_with_its_annotations_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(edf, "BATCH_BYTES", 3000)
    data = edf_bytes(
        annotations=[edfio.EdfAnnotation(at, None, text) for at, text in [(0.5, "go"), (17.25, "stop")]]
    )
    recording = opened(tmp_path, data, "a.rec")
    assert story(recording) == [50, ("Mark", "go"), 1675, ("Mark", "stop"), 275]
    assert np.array_equal(recording.array().T, [each.data for each in edfio.read_edf(data).signals])


def test_a_pause_in_a_discontinuous_edf_is_a_break(tmp_path):
    data = edf_bytes(annotations=[]).replace(b"EDF+C", b"EDF+D")
    for second in range(12, 20):
        data = data.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 60))
    recording = opened(tmp_path, data, "a.edf")
    assert story(recording) == [1200, ("Break", "pause"), 800]
    assert recording.times()[1200] == 72


def test_bdf_triggers_leave_out_the_amplifiers_bits(tmp_path):
    status = np.repeat([0x100000, 0x100005, 0x110005, 0x100000], 25).astype(np.int32)
    signals = [
        edfio.BdfSignal(signal(100, 1)[:, 0], 100, label="Cz"),
        edfio.BdfSignal.from_digital(status, 100, label="Status"),
    ]
    assert story(opened(tmp_path, edfio.Bdf(signals).to_bytes(), "a.bdf")) == [25, ("Mark", "Status=5"), 75]


def test_a_truncated_edf_gives_its_whole_records_and_says_so(tmp_path):
    recording = opened(tmp_path, edf_bytes()[:-500], "a.edf")
    assert len(recording.array()) == 1800
    assert "truncated after 18 whole records of 20" in reasons(recording)["the end"].reason


@pytest.mark.parametrize("length", [5, 200, 255, 300, 768, 800])
def test_an_edf_without_a_whole_record_is_refused(tmp_path, length):
    with pytest.raises(StreamsaxError, match="truncated"):
        opened(tmp_path, edf_bytes()[:length], "a.edf")


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_edf_header_is_read_or_refused(tmp_path, seed):
    random, sound, outcomes = np.random.default_rng(seed), edf_bytes(annotations=[]), set()
    for _ in range(100):
        data = bytearray(sound)
        at = 8 * int(random.integers(1, 128))
        data[at : at + 8] = random.choice(
            [b"0", b"-1", b"x", b"nan", b"99999999", b"1e-300", b"1e300"]
        ).ljust(8)
        try:
            outcomes.add(len(opened(tmp_path, bytes(data), "a.edf").summarise()) > 0)
        except StreamsaxError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_truncated_xdf(tmp_path):
    data = shared("data/recordings/clock-resets.xdf").read_bytes()
    recording = opened(tmp_path, data[:200_000], "a.xdf")
    assert 0 < len(recording.array()) < 27_815
    assert "truncated" in reasons(recording)["the end"].reason
    with pytest.raises(StreamsaxError, match="truncated"):
        opened(tmp_path, data[:300], "a.xdf")


@pytest.mark.parametrize(
    "change", [np.asarray, np.asfortranarray, np.transpose, lambda x: x[:, 0], lambda x: x.astype(">i2")]
)
def test_npy(tmp_path, monkeypatch, change):
    monkeypatch.setattr(npy, "BATCH_BYTES", 8000)
    array = change(signal(5000))
    np.save(tmp_path / "a.npy", array)
    expected = array.T if change is np.transpose else array.reshape(5000, -1)
    assert np.array_equal(streamsax.read(tmp_path / "a.npy").array(), expected)


def test_npy_records_have_roles(tmp_path):
    np.save(tmp_path / "a.npy", np.rec.fromarrays([np.arange(9).astype("M8[m]"), np.ones(9)], names="time,a"))
    recording = streamsax.read(tmp_path / "a.npy")
    assert (recording.channels, recording.rate) == (["a"], 1 / 60)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "pickled"),
        (np.ones((2, 2, 2)), "shape"),
        (np.array(["a"]), "text"),
        (np.ones(0), "empty"),
    ],
)
def test_npy_refusals(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(StreamsaxError, match=cause):
        streamsax.read(tmp_path / "a.npy")


def test_a_truncated_npy(tmp_path):
    np.save(tmp_path / "a.npy", signal())
    with pytest.raises(StreamsaxError, match="truncated"):
        opened(tmp_path, (tmp_path / "a.npy").read_bytes()[:-9], "a.npy")


def test_arrays_appended_to_an_npy_file_are_reported(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, signal(100))
        np.save(file, signal(50))
    recording = streamsax.read(tmp_path / "a.npy")
    assert len(recording.array()) == 100
    assert "follow the first array" in reasons(recording)["the end"].reason
