import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from streamsax import MISSING, Stream, StreamsaxError, Symbolizer
from tests.core import naive
from tests.support import rows_of

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(6000, 3))
CLOCK = np.arange(6000) / 128
FILTERED = [
    {},
    {"highpass": 1},
    {"highpass": 0.5, "notch": [50, 60], "lowpass": 40, "clip": 2},
    {"band": "alpha"},
    {"difference": True, "missing": NOISE[7, 0]},
]


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def symbols(frames, **settings):
    return np.array(list(rows_of(Stream(1, **settings).push(frames)).values()))


def means(frames, **settings):
    [event] = Stream(np.reshape(frames, (len(frames), -1)).shape[1], **{"segment": 1, **settings}).push(
        frames
    )
    return event.means


def test_a_plain_stream_gives_the_symbolizers_symbols():
    frames = RANDOM.normal(size=(70000, 3)).astype(np.float32)
    [event] = Stream(3).push(frames)
    assert (event.type, event.seq, event.start, event.time, event.warming) == ("symbols", 0, 0, None, 64)
    np.testing.assert_array_equal(event.symbols, Symbolizer(3).push(frames))


@pytest.mark.parametrize("settings", FILTERED)
@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_chunking_and_saving_change_nothing(settings, chunk):
    frames = NOISE[:1400].copy()
    frames[::97, 1] = np.nan
    stream, events = Stream(3, rate=128, **settings), []
    for first in range(0, len(frames), chunk):
        events += stream.push(frames[first : first + chunk], CLOCK[first : first + chunk])
        if first % 50 == 0:
            stream = Stream.from_bytes(stream.to_bytes())
    assert rows_of(events) == rows_of(Stream(3, rate=128, **settings).push(frames))
    assert all(event.time == event.start / 128 and event.start == event.seq * 8 for event in events)


@pytest.mark.parametrize(
    ("settings", "sections"),
    [
        ({"highpass": 1}, signal.butter(2, 1, "highpass", fs=128, output="sos")),
        ({"lowpass": 30}, signal.butter(4, 30, fs=128, output="sos")),
        (
            {"notch": 50, "lowpass": 30},
            np.vstack(
                [np.concatenate(signal.iirnotch(50, 30, fs=128)), signal.butter(4, 30, fs=128, output="sos")]
            ),
        ),
    ],
)
def test_filters_match_sosfilt(settings, sections):
    frames = RANDOM.normal(size=(3000, 11)) + 4200
    expected, _ = signal.sosfilt(
        sections, frames, axis=0, zi=signal.sosfilt_zi(sections)[..., None] * frames[0]
    )
    np.testing.assert_allclose(means(frames, rate=128, **settings), expected, atol=1e-8)


@pytest.mark.parametrize("hertz", [10, 7.3, 3.14159])
def test_an_offset_does_not_survive_a_highpass(hertz):
    sine = 20 * np.sin(2 * np.pi * hertz * CLOCK[:1280])
    np.testing.assert_array_equal(
        symbols(sine, rate=128, highpass=1), symbols(sine + 4200, rate=128, highpass=1)
    )


@pytest.mark.parametrize("cuts", ["quantile", "gaussian"])
@pytest.mark.parametrize(
    "settings", [{"highpass": 1}, {"highpass": 0.05, "notch": 50}, {"lowpass": 0.5}, {"band": "8-12"}]
)
def test_a_dead_electrode_does_not_look_alive(settings, cuts):
    assert set(symbols(np.full(20000, 4200.1), rate=128, cuts=cuts, **settings).flat) == {4}


def test_a_filter_recovers_from_a_missing_sample():
    for bad in (np.nan, np.inf, 1e308):
        frames = NOISE.copy()
        frames[[0, 100]] = bad
        got, expected = means(frames, rate=128, highpass=1), means(NOISE, rate=128, highpass=1)
        assert np.isnan(got).any(axis=1).sum() == 2
        np.testing.assert_allclose(got[2000:], expected[2000:], atol=1e-9)


def test_the_envelope_shows_a_burst_that_paa_averages_away():
    burst = 20 * np.sin(2 * np.pi * 10 * CLOCK) * ((CLOCK > 20) & (CLOCK < 25)) + NOISE[:, 0] + 4200
    envelope = means(burst, rate=128, band="alpha", segment=16)[:, 0]
    assert envelope[21 * 8 : 25 * 8] == pytest.approx(20, rel=0.1)
    assert envelope[: 20 * 8].max() < 2
    assert abs(means(burst, segment=16) - 4200).max() < 5


def test_clip_missing_and_difference():
    np.testing.assert_array_equal(means([-9, 1, 9, np.inf], clip=5).flat, [-5, 1, 5, np.nan])
    assert means([1, -200, 3, -200], segment=4, missing=-200) == 2
    assert means(np.float32([1, -999.9]), segment=2, missing=-999.9) == 1
    meter = [100, 101, 103, 0, 4, np.nan, 10]
    np.testing.assert_array_equal(means(meter, difference=True).flat, [np.nan, 1, 2, np.nan, 4, np.nan, 3])
    assert set(symbols(5051 + 0.1 * np.arange(999), difference=True).flat) == {4}


@given(st.integers(0, 40), st.integers(0, 300), st.sampled_from(FILTERED))
def test_lost_frames_count_as_missing_ones(before, lost, settings):
    settings = {"rate": 128, "memory": 20, **settings}
    stream = Stream(3, **settings)
    events = stream.push(NOISE[:before]) + stream.lose(lost) + stream.push(NOISE[before:400])
    expected = rows_of(Stream(3, **settings).push(np.insert(NOISE[:400], [before] * lost, np.nan, axis=0)))
    skipped = [seq for gap in of_type(events, "gap") for seq in range(gap.seq, gap.next)]
    assert skipped == list(range(-(-before // 8), (before + lost) // 8))
    assert rows_of(events) | dict.fromkeys(skipped, [MISSING] * 3) == expected


def test_a_vast_loss_is_one_gap():
    stream = Stream(1, memory=None)
    stream.push(NOISE[:80, 0])
    [gap] = stream.lose(8 * 10**13)
    assert (gap.seq, gap.next, gap.reason) == (10, 10 + 10**13, "lost")


def test_no_segment_spans_a_clock_reset():
    stream = Stream(1, segment=3)
    first, gap, second = stream.push([1, 3, 10, 20, 30], [1000, 1000.01, 5, 5.01, 5.02])
    assert (first.means, first.time, second.means, second.time) == (2, 1000, 20, 5)
    assert (gap.seq, gap.next, gap.reason, second.seq, second.start) == (1, 1, "clock", 1, 2)
    assert [event.type for event in stream.push([1], 1.0)] == ["gap"]
    assert stream.counts["resets"] == 2


def test_bunched_times_are_still_frames():
    [event] = Stream(1, segment=5, rate=250).push([1, 2, 3, 4, 5], [0.883, 0.884, 0.884, 0.884, 0.885])
    assert (event.means, event.time) == (3, 0.883)


def test_one_time_is_the_first_frames():
    stream = Stream(1, segment=4, rate=2)
    stream.push(np.zeros(6), 100.0)
    assert stream.push(np.zeros(2), 103.0)[0].time == 102
    assert stream.push(np.zeros(4), arrived=7.0)[0].time == 7


def test_markers():
    stream = Stream(3)
    stream.push(NOISE[:20])
    [now], [earlier] = stream.mark("eyes closed", 1.5), stream.mark("blink", back=5)
    assert (now.seq, now.start, now.time, now.label) == (2, 20, 1.5, "eyes closed")
    assert (earlier.seq, earlier.start) == (1, 15)


def test_a_railed_channel_is_reported_while_it_lasts():
    frames = NOISE[:3000].copy()
    frames[1000:2000, 1] = 187500
    frames[1500] = 0
    stream = Stream(["a", "b", "c"], rate=250, highpass=1)
    events = [event for chunk in np.split(frames, 375) for event in stream.push(chunk)]
    flat = [event.start for event in events if event.flat]
    assert {event.flat for event in events} == {(), ("b",)}
    assert flat == list(range(1120, 2008, 8))
    assert [event.warming for event in events] == [1] * 64 + [0] * 311


@given(st.integers(0, 2**32), st.sampled_from([1, 3, 8, 11]), st.integers(1, 700))
def test_flat_channels_match_the_obvious_version(seed, channels, chunk):
    random = np.random.default_rng(seed)
    stretches = random.choice(
        [1, 1, 1, 1, 2, 17, 40, 63, 65, 130], (channels, 700), p=[0.23] * 4 + [0.08 / 6] * 6
    )
    values = random.choice([*range(30), np.nan, np.inf], (channels, 700))
    frames = np.column_stack([np.repeat(*pair)[:700] for pair in zip(values, stretches, strict=True)])
    flags = np.column_stack([naive.flat_flags(column, 64) for column in frames.T])
    stream = Stream([str(index) for index in range(channels)], segment=1)
    for first in range(0, 700, chunk):
        [event] = stream.push(frames[first : first + chunk])
        assert event.flat == tuple(map(str, np.flatnonzero(flags[first : first + chunk].any(axis=0))))
    whole = Stream.of(stream.settings)
    whole.push(frames)
    assert whole.to_bytes() == stream.to_bytes()


def test_reported_cuts_are_the_ones_in_use():
    frames = NOISE.copy()
    frames[:333, 1] = frames[1000:2000, 2] = np.nan
    stream = Stream(3, segment=2, memory=100)
    stream.report_cuts()
    events = stream.push(frames[:3001]) + stream.lose(77) + stream.push(frames[3001:])
    moves = {event.seq: event.cuts for event in of_type(events, "cuts")}
    cuts = np.full((3, 7), np.nan)
    for event in of_type(events, "symbols"):
        for seq, (row, values) in enumerate(zip(event.symbols, event.means, strict=True), event.seq):
            cuts = moves.get(seq, cuts)
            known = ~np.isnan(values) & ~np.isnan(cuts[:, 0])
            np.testing.assert_array_equal(row[known], (cuts < values[:, None]).sum(axis=1)[known])
    assert 50 < len(moves) < 1000


def test_durations_need_a_rate():
    assert Stream(1, rate=128, memory="4min").settings.in_segments("memory") == 3840
    for settings in ({"memory": "4min"}, {"highpass": 1}, {"notch": 50}, {"band": "alpha"}):
        with pytest.raises(StreamsaxError, match="needs rate"):
            Stream(1, **settings)
    with pytest.raises(StreamsaxError, match="half the rate"):
        Stream(1, rate=100, notch=50)


@pytest.mark.parametrize("segment", [8, "1s"])
@pytest.mark.parametrize(
    "call",
    [
        lambda stream: stream.push(NOISE[:5], [1, 2]),
        lambda stream: stream.push(NOISE[:2], [1, 1e300]),
        lambda stream: stream.push(NOISE[:2], "noon"),
        lambda stream: stream.push([1, 2], 5.0),
        lambda stream: stream.lose(-1),
        lambda stream: stream.mark(7),
        lambda stream: stream.advance(np.nan),
    ],
)
def test_a_call_that_raises_has_changed_nothing(segment, call):
    stream = Stream(3, segment=segment, rate=128, highpass=1)
    stream.push(NOISE[:13])
    before = stream.to_bytes()
    with pytest.raises(StreamsaxError):
        call(stream)
    assert stream.to_bytes() == before
