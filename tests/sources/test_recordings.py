"""Real files, against what is known of each."""

import csv

import edfio
import numpy as np
import pytest

import streamsax
from streamsax.sources.pieces import Mark
from tests.sources.support import reasons
from tests.support import shared

EPOC = ["AF3", "F7", "F3", "FC5", "T7", "P7", "O1", "O2", "P8", "T8", "FC6", "F4", "F8", "AF4"]
MUSE = ["TP9", "AF7", "AF8", "TP10"]
BANDS = ["Delta", "Theta", "Alpha", "Beta", "Gamma", "RAW"]

# Of each stream: the channels or their count, the rate, the frames and the markers.
TRUTH = {
    "../eeg-eye-state.arff": [(EPOC, None, 14_980, 24)],
    "emotivpro-epoc.csv": [([f"EEG.{name}" for name in EPOC], 128, 2025, 10)],
    "emotivpro-insight.edf": [(["AF3", "T7", "Pz", "T8", "AF4"], 128, 23_168, 29)],
    "openbci-gui.txt": [([f"EXG Channel {k}" for k in range(8)], 250, 5000, 0)],
    "brainflow-cyton.csv": [(list("12345678"), 250, 1324, 0)],
    "muse-lsl.csv": [([*MUSE, "Right AUX"], 256, 5000, 0)],
    "mind-monitor.csv": [([f"{band}_{name}" for band in BANDS for name in MUSE], 1, 282, 118)],
    "sleep-mixed-rates.edf": [(3, 100, 30_000, 0), (4, 1, 300, 0)],
    "annotations.edf": [(["Fp1"], 128, 89_344, 5)],
    "biosemi.bdf": [(72, 2048, 2048, 1)],
    "clock-resets.xdf": [(8, 100, 27_815, 175)],
    "skab-valve.csv": [(8, 1, 1147, 12)],
    "air-quality.csv": [(13, 1 / 3600, 9357, 0)],
    "traffic-speed.csv": [(["value"], None, 1127, 0)],
    "home-assistant.csv": [(["state"], None, 2000, 0)],
    "influx-export.csv": [(["_value"], 0.1, 361, 0)] * 24,
    "../discords/TEK14.txt": [(1, None, 5000, 0)],
}


def recording(name, **choices):
    return streamsax.read(shared(f"data/recordings/{name}"), **choices)


@pytest.mark.parametrize("name", TRUTH)
def test_a_file_gives_its_streams_with_no_options(name):
    opened = recording(name)
    summaries = opened.summarise()
    assert opened.streams == [summary.stream for summary in summaries]
    for summary, (channels, *rest) in zip(summaries, TRUTH[name], strict=True):
        found = list(summary.stream.channels)
        assert (len(found) if isinstance(channels, int) else found) == channels
        assert [summary.stream.rate, summary.frames, summary.markers] == rest


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("emotivpro-epoc.csv", {"skiprows": 2, "delimiter": ",", "usecols": range(3, 17)}),
        ("openbci-gui.txt", {"skiprows": 5, "delimiter": ",", "usecols": range(1, 9)}),
        ("brainflow-cyton.csv", {"usecols": range(1, 9)}),
        ("skab-valve.csv", {"skiprows": 1, "delimiter": ";", "usecols": range(1, 9)}),
        ("../eeg-eye-state.arff", {"comments": "@", "delimiter": ",", "usecols": range(14)}),
    ],
)
def test_values_are_exactly_those_written(name, options):
    expected = np.loadtxt(shared(f"data/recordings/{name}"), **options)
    assert np.array_equal(recording(name).array(), expected)


def test_decimal_commas_and_dates_apart_from_times():
    with shared("data/recordings/air-quality.csv").open() as file:
        rows = [row for row in list(csv.reader(file, delimiter=";"))[1:] if row[0]]
    opened = recording("air-quality.csv")
    assert opened.array().tolist() == [[float(cell.replace(",", ".")) for cell in row[2:15]] for row in rows]
    assert np.array_equal(opened.times(), 1078941600 + 3600 * np.arange(9357))
    assert reasons(opened)["empty rows"].count == 114


def test_bdf_values_are_physical():
    whole = edfio.read_bdf(shared("data/recordings/biosemi.bdf"))
    assert np.array_equal(recording("biosemi.bdf").array().T, [each.data for each in whole.signals[:72]])


def test_annotations_keep_their_text_and_frames():
    stream = streamsax.Stream(channels=1, rate=128)
    events = [event for piece in recording("annotations.edf") for event in piece.play(stream)]
    markers = [(event.start, event.label) for event in events if event.type == "marker"]
    assert markers[:3] == [(199, "XLSpike"), (397, "Clip Note"), (15310, "中文测试八个字")]


def test_xdf_markers_follow_the_stamps_and_not_the_nominal_rate():
    opened, frames, places = recording("clock-resets.xdf"), 0, []
    for piece in opened:
        frames += len(getattr(piece, "values", ()))
        places += [(frames, piece.time)] if isinstance(piece, Mark) else []
    times = opened.times()
    assert [frame for frame, _ in places] == [np.argmin(abs(times - time)) for _, time in places]
    assert opened.summarise()[0].breaks == 1


def test_radio_repeats_count_once():
    opened = recording("rtl433.jsonl")
    summaries = {summary.stream.name: summary for summary in opened.summarise()}
    assert sum(summary.frames for summary in summaries.values()) == 468
    assert summaries["inFactory-TH/169"].stream.channels == ("temperature_F", "humidity")
    assert summaries["Acurite-606TX/49"].stream.channels == ("temperature_C",)
    assert len(summaries) == 4
    assert reasons(opened)["repeated rows"].count == 1109 - 468


def test_every_column_is_a_channel_or_is_accounted_for():
    opened = recording("emotivpro-epoc.csv")
    header = shared("data/recordings/emotivpro-epoc.csv").read_text().splitlines()[1].split(",")
    assert sorted(opened.channels + [note.name for note in opened.ignored if note.count is None]) == sorted(
        header
    )


def test_choices_overrule_the_reader():
    assert recording("emotivpro-epoc.csv", columns="o1,3-4").channels == ["EEG.O1", "EEG.AF3", "EEG.F7"]
    assert recording("emotivpro-epoc.csv", columns=["CQ.O*"]).channels == ["CQ.O1", "CQ.O2", "CQ.Overall"]
    assert recording("../eeg-eye-state.arff", columns="eyeDetection", rate=128).rate == 128
    assert recording("muse-lsl.csv", time="none").times() is None
    assert recording("sleep-mixed-rates.edf", columns="EEG*").channels == ["EEG Fpz-Cz", "EEG Pz-Oz"]
    assert recording("sleep-mixed-rates.edf", stream="1Hz").array().shape == (300, 4)
    assert len(recording("influx-export.csv", key="sensor_id").streams) == 8
    with pytest.raises(streamsax.StreamsaxError, match=r"names 'Cz', but the columns are timestamps, TP9"):
        recording("muse-lsl.csv", columns="Cz")
    with pytest.raises(streamsax.StreamsaxError, match="several streams: choose one of '100Hz', '1Hz'"):
        recording("sleep-mixed-rates.edf").array()
