"""Column roles, on layouts that vendors and loggers write."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsax import StreamsaxError
from streamsax.sources.counters import RESET, Counter
from streamsax.sources.rates import rate_of
from tests.sources.support import opened, reasons, signal, story, table

N = 600
K = np.arange(N)
EPOCH = 1_700_000_000


def noise(count):
    return list(signal(N, count).T)


def of_day(rate):
    return [f"12:00:{k / rate:06.3f}" for k in K]


def commas(columns):
    return [[str(value).replace(".", ",") for value in column] for column in columns]


OLD_GUI = "%OpenBCI Raw EEG Data\n%\n%Sample Rate = 250.0 Hz\n%First Column = SampleIndex\n"

# What stands above the rows, the columns, the separator, and then the channels and the rate.
LAYOUTS = {
    "OpenBCI GUI 4": (
        "%OpenBCI Raw EEG Data\n%Number of channels = 4\n%Sample Rate = 200.0 Hz\n",
        [K % 201, *noise(4), *noise(3), of_day(200), EPOCH * 1000 + 5 * K],
        ", ",
        list("1234"),
        200,
    ),
    "OpenBCI GUI 3": (OLD_GUI, [K % 256, *noise(11), of_day(250)], ", ", list("12345678"), 250),
    "OpenBCI GUI 3, Ganglion": (OLD_GUI, [K % 201, *noise(7), of_day(250)], ", ", list("1234"), 250),
    "OpenBCI GUI 2 in German": (OLD_GUI, [K % 256, *commas(noise(11))], ", ", list("12345678"), 250),
    "OpenBCI GUI 5": (
        "%OpenBCI Raw EEG Data\n%Sample Rate = 125 Hz\n"
        "Sample Index, EXG Channel 0, EXG Channel 1, Accel Channel 0, Other, Other, "
        "Analog Channel 0, Timestamp\n",
        [2 * K % 256, *noise(6), EPOCH + K / 125],
        ", ",
        ["EXG Channel 0", "EXG Channel 1"],
        125,
    ),
    "BrainFlow Daisy": (
        "",
        [2 * K % 256, *noise(29), EPOCH + K / 125, 0 * K],
        "\t",
        [str(k) for k in range(1, 17)],
        125,
    ),
    "BrainFlow Ganglion": ("", [K // 2 % 100, *noise(12), EPOCH + K / 200, 0 * K], "\t", list("1234"), 200),
    "BrainFlow Ganglion, 19 bits": (
        "",
        [K // 2 % 100 + 100, *noise(12), EPOCH + K / 200, 0 * K],
        "\t",
        list("1234"),
        200,
    ),
    "BrainFlow Muse": (
        "",
        [(65520 + K // 12) % 65536, *noise(5), EPOCH + K / 256, 0 * K],
        "\t",
        list("1234"),
        256,
    ),
    "BrainFlow Muse's pulse": ("", [0 * K, *noise(3), EPOCH + K / 64, 0 * K], "\t", list("123"), 64),
    "not BrainFlow": ("", [20 + K // 99 % 2, *noise(4), EPOCH + K], ",", list("01234"), 1),
    "Emotiv's SDK": (
        "IED_COUNTER,IED_INTERPOLATED,IED_AF3,IED_T7,IED_GYROX,IED_TIMESTAMP,IED_FUNC_VALUE,IED_MARKER\n",
        [K % 128, 0 * K, *noise(3), K / 128, 0 * K, 0 * K],
        ",",
        ["IED_AF3", "IED_T7"],
        128,
    ),
    "emokit": ("F3 Value,F3 Quality,X Value\n", noise(3), ",", ["F3 Value"], None),
    "Muse Direct": (
        "timestamps,eeg_1,acc_1,drlref_1,alpha_absolute_1,notch_filtered_eeg_1,touching_forehead\n",
        [EPOCH + K / 256, *noise(5), 0 * K + 1],
        ",",
        ["eeg_1"],
        256,
    ),
    "BrainFlow through pandas": (
        "," + ",".join(map(str, range(24))) + "\n",
        [K, K % 256, *noise(21), EPOCH + K / 250, 0 * K],
        ",",
        list("12345678"),
        250,
    ),
    "a dead electrode": ("Fz,Cz,\n", [*noise(1), [""] * N, [""] * N], ",", ["Fz", "Cz"], None),
    "times spoilt by a spreadsheet": ("TimeStamp,Fz\n", [["31:28.0"] * N, *noise(1)], ",", ["Fz"], None),
    "Emotiv TestBench": (
        "title:a, recorded:01.02.13 10.00.00, sampling:128, subject:b, "
        "labels:COUNTER INTERPOLATED AF3 F7 RAW_CQ GYROX GYROY MARKER TIME_STAMP_s CQ_AF3, chan:10\n",
        [K % 129, 0 * K, *noise(5), 0 * K, K // 128, 0 * K + 4],
        ", ",
        ["AF3", "F7"],
        128,
    ),
    "EmotivPRO 3": (
        "Timestamp,OriginalTimestamp,EEG.Counter,EEG.T7,EEG.Pz,EEG.BatteryPercent,EEG.FwClockTime,EQ.T7,MOT.Q0\n",
        [EPOCH + K / 256, EPOCH + K / 256, K % 256, *noise(6)],
        ",",
        ["EEG.T7", "EEG.Pz"],
        256,
    ),
    "muse-lsl with markers": (
        "timestamps,TP9,AF7,Marker0\n",
        [np.round(EPOCH + K / 256, 3), *noise(2), (K % 100 == 0) * 2],
        ",",
        ["TP9", "AF7"],
        256,
    ),
    "OpenViBE": (
        "Time:512Hz,Epoch,C3,C4,Event Id,Event Date,Event Duration\n",
        [K / 512, K // 32, *noise(2), *[[""] * N] * 3],
        ",",
        ["C3", "C4"],
        512,
    ),
    "Unicorn": (
        "EEG 1,EEG 2,Accelerometer X,Gyroscope X,Battery Level,Counter,Validation Indicator\n",
        [*noise(5), K + 1, 0 * K + 1],
        ",",
        ["EEG 1", "EEG 2"],
        None,
    ),
    "motion alone": ("millis,acc_x,acc_y,rssi\n", [20 * K, *noise(3)], ",", ["acc_x", "acc_y"], 50),
    "a battery alone": ("time,battery\n", [60 * K, *noise(1)], ",", ["battery"], 1 / 60),
    "T is a temperature": ("t,T,count\n", [K / 10, *noise(1), K * 7 % 11], ",", ["T", "count"], 10),
    "ThingSpeak": (
        "created_at,entry_id,field1\n",
        [[f"2024-03-01 {k // 60:02}:{k % 60:02}:00 UTC" for k in K], K + 1, *noise(1)],
        ",",
        ["field1"],
        1 / 60,
    ),
    "a Campbell logger": (
        'TOA5,CR1000,1234\nTIMESTAMP,RECORD,AirT,RH\nTS,RN,Deg C,%\n"","",Avg,Smp\n',
        [[f"2024-03-01 {k // 60:02}:{k % 60:02}:00" for k in K], K, *noise(2)],
        ",",
        ["AirT", "RH"],
        1 / 60,
    ),
    "R's row names": ("a,b\n", [K + 140, *noise(2)], ",", ["a", "b"], None),
    "unnamed times": ("", [K / 250, *noise(2)], " ", ["1", "2"], 250),
    "an unknown name that wraps": ("Zähler,a\n", [K % 256, *noise(1)], ",", ["a"], None),
    "milliseconds with a stated rate": ("# fs = 250\ntime,a\n", [4 * K, *noise(1)], ",", ["a"], 250),
    "a subject's details": ("subject,age,Cz\n", [["ann"] * N, 0 * K + 31, *noise(1)], ",", ["Cz"], None),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(tmp_path, name):
    above, columns, separator, channels, rate = LAYOUTS[name]
    [summary] = opened(tmp_path, above + table(None, zip(*columns, strict=True), separator)).summarise()
    assert (list(summary.stream.channels), summary.stream.rate, summary.stream.name) == (channels, rate, "")
    assert (summary.frames, summary.lost, summary.breaks) == (N, 0, 0)
    if rate and summary.first_time is not None:
        assert summary.last_time - summary.first_time == pytest.approx(N / rate, rel=0.2)


def test_bunched_timestamps_are_still_five_frames(tmp_path):
    content = "%Sample Rate = 250 Hz\n" + table(
        ["Time (ms)", "a"], zip([883, 884, 884, 884, 885], [5] * 5, strict=True)
    )
    assert story(opened(tmp_path, content)) == [5]


def test_a_counter_wraps_and_then_loses_two_frames(tmp_path):
    content = table(["Counter", "a"], zip([126, 127, 0, 3], [5, 1, 4, 2], strict=True))
    assert story(opened(tmp_path, content)) == [3, ("Loss", 2), 1]


@given(
    st.sampled_from([(128, 1), (256, 1), (256, 2), (250, 1), (2**40, 1)]),
    st.sets(st.integers(600, 1998), max_size=40),
    st.integers(1, 500),
)
def test_a_counter_finds_every_loss_in_any_chunking(kind, lost, chunk):
    (wrap, step), kept = kind, np.array([k for k in range(2000) if k not in lost])
    counter, found = Counter(), {}
    for first in range(0, len(kept), chunk):
        losses = counter.losses((kept[first : first + chunk] * step % wrap).astype(float))
        found |= {first + row: count for row, count in losses}
    assert found == {row + 1: gap - 1 for row, gap in enumerate(np.diff(kept)) if gap > 1}


@pytest.mark.parametrize("chunk", [1, 7, 10_000])
@pytest.mark.parametrize(
    ("counts", "size"),
    [(np.arange(65_400, 65_800).repeat(12) % 65_536, 12), (np.tile(np.r_[0, 101:201].repeat(2)[1:], 4), 2)],
    ids=["Muse", "Ganglion"],
)
def test_a_lost_packet_is_all_of_its_frames(counts, size, chunk):
    row = int(np.flatnonzero(np.diff(counts))[250]) + 1
    kept, counter = np.delete(counts, slice(row, row + 3 * size)).astype(float), Counter()
    found = [
        (first + at, lost)
        for first in range(0, len(kept), chunk)
        for at, lost in counter.losses(kept[first : first + chunk])
    ]
    assert found == [(row, 3 * size)]


def test_each_osc_address_is_a_stream(tmp_path):
    rows = [[EPOCH + k / 8, *(["/muse/eeg", 800, k, 7, 9] if k % 4 else ["/muse/acc", 1, 2, k])] for k in K]
    streams = opened(tmp_path, table(None, rows, ", ")).streams
    assert [(one.name, len(one.channels)) for one in streams] == [("muse/acc", 3), ("muse/eeg", 4)]


def test_a_counter_that_starts_again_is_a_break():
    assert Counter().losses(np.array([4999.0, 5000, 17, 18])) == [(2, RESET)]


def test_labels_mark_changes_and_events_mark_starts(tmp_path):
    rows = [[1, "rest", 0], [2, "rest", 7], [4, "rest", 7], [3, "move", 0], [5, "move", 7]]
    assert story(opened(tmp_path, table(["a", "label", "trigger"], rows))) == [
        *[("Mark", "label=rest"), 1, ("Mark", "trigger=7"), 2],
        *[("Mark", "label=move"), 1, ("Mark", "trigger=7"), 1],
    ]


@pytest.mark.parametrize(
    "spelled",
    [
        "2024-03-14T15:09:26.5Z",
        "2024-03-14 17:09:26.500+02:00",
        "2024/03/14 15:09:26.5",
        "14.03.2024 15:09:26.5",
        "3/14/24 3:09:26.5 PM",
        "14-Mar-2024 15:09:26.5",
        "Thu 14 March 2024 10:09:26.5 -0500",
        "1710428966.5",
        "1710428966500",
        "1710428966500000000",
    ],
)
def test_times_as_people_write_them(tmp_path, spelled):
    assert opened(tmp_path, f"time;a\n{spelled};1\n{spelled};2\n").times().tolist() == [1710428966.5] * 2


def test_a_time_of_day_runs_past_midnight(tmp_path):
    recording = opened(tmp_path, "time,a\n23:59:58,1\n23:59:59,3\n00:00:00,2\n")
    assert recording.times().tolist() == [86398, 86399, 86400]


def test_the_newest_row_may_come_first(tmp_path):
    recording = opened(tmp_path, table(["time", "a"], [[EPOCH - 60 * k, k * k] for k in range(9)]))
    assert (recording.array()[:, 0].tolist(), recording.rate) == ([k * k for k in range(8, -1, -1)], 1 / 60)
    assert "backwards" in reasons(recording)["the order of the rows"].reason


@pytest.mark.parametrize("rate", [125, 128, 220, 250, 256, 500, 512, 1000])
def test_rates_survive_rounding_bunching_and_a_pause(rate):
    true = np.arange(20 * rate) / rate
    jitter = np.random.default_rng(rate).uniform(0, 0.005, len(true))
    assert rate_of(np.round(true, 3)) == rate
    assert rate_of((np.arange(len(true)) // 12 * 12) / rate + jitter) == rate
    assert rate_of(np.floor(true)) == rate
    assert rate_of(true + 30 * (true > 7)) == rate


EXTRAS = {
    "Timestamp": EPOCH + K / 128,
    "Sample Index": K % 256,
    "Unnamed: 0": K,
    "CQ.O1": K * 3 % 5,
    "Battery": 90 - K // 100,
    "class": K // 200,
    "Marker": (K % 90 == 0) * 3,
    "Comments": ["seen 2 times"] * N,
    "patient_id": 0 * K + 17,
}
SPELLINGS = [str, str.upper, str.lower, lambda name: f" {name} ", lambda name: name.replace(" ", "_")]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["O1", "Cz", "flow", "Temp (°C)", "x", "humid"]), min_size=1, unique=True),
    st.lists(st.sampled_from(list(EXTRAS)), unique=True),
    st.sampled_from(SPELLINGS),
    st.randoms(use_true_random=False),
)
def test_signals_and_only_signals_become_channels(tmp_path_factory, signals, extras, spell, random):
    columns = dict(zip(signals, noise(len(signals)), strict=True)) | {name: EXTRAS[name] for name in extras}
    order = random.sample(list(columns), len(columns))
    content = table(list(map(spell, order)), zip(*(columns[name] for name in order), strict=True))
    recording = opened(tmp_path_factory.getbasetemp(), content)
    assert np.array_equal(recording.array().T, [columns[name] for name in order if name in signals])
    assert set(reasons(recording)) == {spell(name).strip() for name in extras}


def test_text_is_no_channel_even_if_asked_for(tmp_path):
    with pytest.raises(StreamsaxError, match="'b' holds text, such as 'x'"):
        opened(tmp_path, "a,b\n1,x\n2,y\n", columns="b")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", K[::-1]),
        ("", np.random.default_rng(0).permutation(N)),
        ("Unnamed: 0.1", K),
        ("level_0", K),
        ("created", EPOCH + K),
    ],
)
def test_an_index_that_pandas_saved_is_no_channel(tmp_path, name, values):
    recording = opened(tmp_path, table([name, "a", "b"], zip(values, *noise(2), strict=True)))
    assert recording.channels == ["a", "b"]


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        (["2024-10-27 02:30:00 CEST", "2024-10-27 02:00:00 CET"], [1729989000, 1729990800]),
        (["11/14/2023, 5:13:20\u202fPM EST", "11/14/2023, 5:13:21\u202fPM EST"], [EPOCH, EPOCH + 1]),
        (["23-11-14 22:13:20", "23-11-15 00:13:20"], [EPOCH, EPOCH + 7200]),
        (["14-11-23 22:13:20", "15-11-23 00:13:20"], [EPOCH, EPOCH + 7200]),
        (["23:00:00", "24:00:00", "25:00:00", "26:00:00"], [82800, 86400, 90000, 93600]),
        (["0 days 23:00:00", "1 days 00:00:00", "1 days 01:00:00"], [82800, 86400, 90000]),
    ],
)
def test_times_with_named_zones_short_years_and_elapsed_days(tmp_path, stamps, times):
    recording = opened(tmp_path, table(["time", "a"], [[stamp, 1.5] for stamp in stamps], ";"))
    assert recording.times().tolist() == times


def test_minutes_and_seconds_are_not_taken_for_hours_and_minutes(tmp_path):
    assert opened(tmp_path, "time,a\n20:00.10,1\n20:00.20,2\n20:00.30,3\n").times() is None


def test_a_column_of_times_that_cannot_be_read_says_so(tmp_path):
    recording = opened(tmp_path, "time,a\n2024-03-01 10:00 IST,1\n2024-03-01 10:01 IST,2\n")
    assert "'2024-03-01 10:00 IST' is no time" in reasons(recording)["time"].reason


def test_a_nameless_row_number_is_left_out_wherever_it_stands(tmp_path):
    assert opened(tmp_path, table(["a", "b", ""], zip(*noise(2), K, strict=True))).channels == ["a", "b"]
