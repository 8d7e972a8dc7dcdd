import json

import numpy as np
import pytest

import streamsax
from streamsax import Calibration, StreamsaxError, calibrate
from streamsax.cli import main
from tests.sources.support import by_stream, signal, table
from tests.sources.test_commands import published

NAMES = ["Fz", "Cz", "Pz"]
BASELINE = signal(8000) * [1, 10, 100]


@pytest.fixture(scope="module")
def calibration():
    return calibrate(BASELINE, channels=NAMES, rate=128, segment=4, alphabet=4, highpass=1)


def symbols(stream, frames):
    return np.concatenate([event.symbols for event in stream.push(frames)])


def test_the_baseline_uses_every_symbol_equally(calibration):
    for column in symbols(calibration.stream(), BASELINE).T:
        assert np.bincount(column) == pytest.approx([500] * 4, abs=25)


def test_gaussian_cuts_describe_the_whole_baseline():
    cuts = calibrate(BASELINE, segment=1, alphabet=4, cuts="gaussian").cuts["1"]
    assert cuts == pytest.approx(
        BASELINE[:, 1].mean() + BASELINE[:, 1].std() * np.array([-0.67449, 0, 0.67449]), rel=1e-4
    )


def test_a_lasting_change_never_becomes_ordinary():
    stream = calibrate(BASELINE, alphabet=4).stream()
    assert (symbols(stream, np.tile(BASELINE + 1e5, (10, 1))) == 3).all()


def test_channels_are_matched_by_name(calibration):
    expected = symbols(calibration.stream(), BASELINE)[:, [2, 0]]
    assert np.array_equal(symbols(calibration.stream(["Pz", "Fz"]), BASELINE[:, [2, 0]]), expected)


def test_an_electrode_is_the_same_with_its_vendors_prefix(calibration):
    assert calibration.settings_for(["EEG.Pz", "EEG Fz"]).cuts == calibration.settings_for(["Pz", "Fz"]).cuts


def test_the_file_is_exact_and_readable(calibration, tmp_path):
    calibration.save(tmp_path / "c.json")
    saved = json.loads((tmp_path / "c.json").read_text())
    assert (saved["version"], list(saved["cuts"]), saved["settings"]["highpass"]) == (1, NAMES, 1)
    assert Calibration.load(tmp_path / "c.json") == calibration


@pytest.mark.parametrize(
    ("channels", "given", "cause"),
    [
        (["Fz", "Oz"], {}, "has no channel 'Oz'"),
        (NAMES, {"rate": 256}, "rate is 256 here, but 128 in the calibration"),
        (NAMES, {"segment": "4s"}, "segment is 4s here, but 4"),
        (NAMES, {"alphabet": 8}, "alphabet is 8"),
        (NAMES, {"highpass": None}, "highpass is not set here"),
        (NAMES, {"notch": 50}, "notch is .* but not set in the calibration"),
        (NAMES, {"cuts": "gaussian"}, "gives the cuts"),
    ],
)
def test_a_mismatch_is_refused(calibration, channels, given, cause):
    with pytest.raises(StreamsaxError, match=cause):
        calibration.settings_for(channels, given)


def test_other_settings_pass_through(calibration):
    settings = calibration.settings_for(NAMES, {"rate": "127.9", "segment": "4", "window": 64})
    assert (settings.rate, settings.window, settings.highpass) == (128, 64, 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:100], "no usable calibration"),
        (lambda text: "[]", "make one with"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: text.replace('"cuts"', '"cut"'), "lacks 'cuts'"),
        (lambda text: text.replace('"Cz": [', '"Cz": [1e9, '), "cuts must be"),
    ],
)
def test_a_bad_file_is_refused(calibration, tmp_path, change, cause):
    (tmp_path / "c.json").write_text(change(calibration.to_json()))
    with pytest.raises(StreamsaxError, match=cause):
        Calibration.load(tmp_path / "c.json")


def test_a_poor_baseline_is_refused():
    with pytest.raises(StreamsaxError, match="too short"):
        calibrate(BASELINE[:20])
    with pytest.raises(StreamsaxError, match="no readings of '1'"):
        calibrate(BASELINE * [1, np.nan, 1])


def test_from_the_command_line_to_encode_and_the_service(tmp_path, capfd, server, name, calibration):
    baseline, later, saved = (str(tmp_path / file) for file in ("rest.csv", "task.csv", "c.json"))
    task = signal(800, seed=1) * 20
    (tmp_path / "rest.csv").write_text(table(NAMES, BASELINE))
    (tmp_path / "task.csv").write_text(table(NAMES[::-1], task))
    options = ["--rate", "128", "--segment", "4", "--alphabet", "4", "--highpass", "1"]
    assert main(["calibrate", baseline, "-o", saved, *options]) == 0
    assert streamsax.Calibration.load(saved) == calibration
    assert main(["encode", later, "--calibration", saved, "--format", "jsonl"]) == 0
    encoded = by_stream(capfd.readouterr().out.splitlines())
    assert list(encoded["task"]["rows"].values()) == symbols(calibration.stream(NAMES[::-1]), task).tolist()
    assert main(["publish", later, f"{server.url}/publish/{name}", "--calibration", saved]) == 0
    assert published(server, name, encoded) == encoded
    assert main(["encode", later, "--calibration", saved, "--rate", "256"]) == 1
    assert main(["calibrate", baseline, "-o", baseline]) == 1


def test_gaps_do_not_make_a_short_baseline_long_enough(tmp_path):
    (tmp_path / "rest.csv").write_text("time,a\n2024-03-01 00:00,1\n2024-03-01 10:00,2\n")
    with pytest.raises(StreamsaxError, match="too short: 2 segments"):
        calibrate(tmp_path / "rest.csv", segment="60s")
