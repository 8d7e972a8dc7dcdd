"""Words, top words, anomalies and drift as settings of a stream."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from streamsax import Stream, StreamsaxError, Surprise, letters, reduce_words, words
from streamsax.patterns import frequent, steps
from streamsax.protocol.messages import encode

EVERYTHING = {"words": True, "motifs": True, "anomalies": True, "drift": True, "window": 16, "step": 3}


def noise(frames, seed=0):
    return np.random.default_rng(seed).normal(size=frames)


def of_type(kind, events):
    return [event for event in events if event.type == kind]


def drifts(x, **settings):
    return of_type("drift", Stream(drift=True, **settings).push(x))


def test_a_dropped_repeat_is_covered_by_its_word():
    stream = Stream(window=3, length=3, alphabet=3, rate=2)
    found = of_type("word", stream.push([0, 0, 1, 0, 0, 0, 0, 1, 0], times=100.0) + stream.flush())
    assert " ".join(event.word for event in found) == "aac aca caa bbb aac aca"
    place = {"seq": 0, "start": 3, "time": 101.5, "last": 4, "end": 7}
    message = {"type": "word", "stream": "s", "channel": "0", "word": "bbb", **place}
    assert json.loads(encode("s", found[3])) == message


@pytest.mark.parametrize("reduce", ["none", "exact", "mindist"])
def test_a_stream_has_the_words_of_the_whole_array(reduce):
    frames = noise(80_000).reshape(-1, 2).cumsum(axis=0)
    stream = Stream(["x", "y"], window="0.5s", rate=40, length=5, step=2, reduce=reduce)
    found = [event for event in of_type("word", stream.push(frames) + stream.flush()) if event.channel == "y"]
    runs = reduce_words(words(frames[:, 1], 20, 5, 8, step=2), reduce, step=2)
    expected = zip(map(letters, runs.words), runs.first, runs.last, runs.first // 8, strict=True)
    assert [(event.word, event.start, event.last, event.seq) for event in found] == list(expected)


def test_a_ramp_has_one_word_and_no_anomaly():
    stream = Stream(window=12, length=4, alphabet=4, anomalies=True)
    events = stream.push(np.arange(9000) + 0.3) + stream.flush()
    assert [event.type for event in events] == ["symbols", "word"]
    assert (events[1].word, events[1].start, events[1].end) == ("abcd", 0, 9000)


def test_no_word_spans_a_gap():
    stream = Stream(window=4, alphabet=4, segment=1)
    events = stream.push(range(6)) + stream.lose(10) + stream.push(range(5)) + stream.flush()
    assert [(event.start, event.end) for event in of_type("word", events)] == [(0, 6), (16, 21)]


@pytest.mark.parametrize("lost", [3, 29])
def test_a_word_names_the_segment_of_its_first_frame_after_a_loss_or_a_break(lost):
    stream = Stream(window=4, step=3, reduce="none", segment=5)
    events = stream.push(noise(23)) + stream.lose(lost) + stream.push(noise(31)) + stream.interrupt()
    events += stream.push(noise(9)) + stream.push(noise(41))
    firsts = {
        event.start + 5 * row: event.seq + row
        for event in of_type("symbols", events)
        for row in range(len(event.symbols))
    }
    found = of_type("word", events)
    assert len(found) > 30
    assert [word.seq for word in found] == [
        firsts[max(first for first in firsts if first <= word.start)] for word in found
    ]


def test_a_dead_electrode_behind_a_filter_has_no_shape():
    stream = Stream(rate=128, highpass=1, notch=50, **EVERYTHING)
    events = stream.push(np.full(9000, 4200.1)) + stream.flush()
    assert [getattr(event, "word", event.type) for event in events] == ["symbols", "eeee"]


def test_noise_below_the_floor_is_flat():
    stream = Stream(window=32, noise_floor=3)
    assert [event.word for event in of_type("word", stream.push(noise(900)) + stream.flush())] == ["eeee"]


@pytest.mark.parametrize("segment", [8, "2s"])
def test_events_are_the_same_in_any_chunking_and_across_restarts(segment):
    rng = np.random.default_rng(2)
    frames = noise(50_000).reshape(-1, 2)
    frames[9000:, 0] += 4
    frames[20_000:, 1] *= 5
    frames[700:800, 1] = np.nan
    times = np.cumsum(rng.uniform(0.5, 1.5, len(frames)))
    times[15_000:] -= 5000

    def outcome(edges):
        stream, events = Stream(2, segment=segment, **EVERYTHING), []
        for chunk, stamps in zip(np.split(frames, edges), np.split(times, edges), strict=True):
            events += stream.push(chunk, stamps)
            stream.top_words(1)
            stream = Stream.from_bytes(stream.to_bytes())
        events += stream.flush()
        return [stream.top_words(), *(of_type(kind, events) for kind in ("word", "anomaly", "drift"))]

    whole = outcome([])
    assert all(whole)
    assert outcome(np.sort([*rng.integers(0, len(frames), 60), *range(9000, 9020)])) == whole


def test_anomalies_are_the_alarms_of_surprise():
    frames = noise(6000).reshape(-1, 2)
    frames[2000, 1] = 12
    stream = Stream(["x", "y"], anomalies=True, rate=100)
    [event] = of_type("anomaly", stream.push(frames, times=50.0))
    score = Surprise(2).push(frames)[2000, 1]
    assert event.fields() == {"seq": 250, "start": 2000, "time": 70.0, "channel": "y", "score": score}
    assert len(of_type("anomaly", Stream(2, anomalies=True, threshold=0.05).push(frames))) > 1


def test_the_far_side_of_a_gap_is_no_anomaly():
    stream, wave = Stream(anomalies=True), np.sin(np.arange(3000) / 9) + noise(3000) / 50
    assert not of_type("anomaly", stream.push(wave) + stream.interrupt() + stream.push(wave[17:]))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e9)])
def test_drift_reports_a_step_once_in_any_units(scale, offset):
    x = noise(20_000) + 2 * (np.arange(20_000) >= 10_000)
    [event] = drifts(x * scale + offset)
    assert event.change == "level"
    assert 10_000 < event.start < 10_500
    assert event.start == drifts(x)[0].start
    np.testing.assert_allclose((np.array([event.before, event.after]) - offset) / scale, [0, 2], atol=0.5)


@pytest.mark.parametrize("factor", [0, 3])
def test_drift_reports_a_change_of_spread(factor):
    [event] = drifts(noise(20_000) * np.where(np.arange(20_000) < 10_000, 1, factor))
    assert (event.change, round(event.before), round(event.after)) == ("spread", 1, factor)


def test_drift_survives_glitches_and_missing_frames():
    x = np.r_[noise(9000), noise(2000) + 3]
    x[[0, 3000]], x[5000:6000] = 1e12, np.nan
    assert [event.start // 500 for event in drifts(x)] == [18]
    assert len(drifts(np.repeat([5.0, 5.1], 2000))) == 1


@pytest.mark.parametrize("period", [10, 64, 100, 288, 1000])
def test_drift_is_quiet_on_noise_and_rhythms(period):
    wave = np.sin(np.arange(100_000) * 2 * np.pi / period)
    assert drifts(wave) + drifts(wave + noise(100_000) / 5) + drifts(noise(100_000, period)) == []


def test_top_words_are_the_commonest_with_their_latest_places():
    x = np.sin(np.arange(3000) / 5) + noise(3000) / 5
    stream = Stream(["O1"], motifs=True, window=16, alphabet=4, rate=100)
    assert stream.top_words() == {"O1": []}
    assert [event.type for event in stream.push(x, times=0.0)] == ["symbols"]
    runs = reduce_words(words(x, 16, 4, 4))
    spelled = np.array([letters(word) for word in runs.words])
    top = json.loads(json.dumps(stream.top_words(3)))["O1"]
    assert [entry["count"] for entry in top] == [count for _, count in Counter(spelled).most_common(3)]
    starts = runs.first[spelled == top[0]["word"]][-frequent.PLACES :]
    assert top[0]["at"] == [{"seq": s // 8, "start": s, "time": pytest.approx(s / 100)} for s in starts]


def test_top_words_forget_and_leave_out_missing_symbols():
    stream = Stream(motifs=True, window=4, alphabet=4, step=4, reduce="none")
    stream.push([1, 2, 3, 4] * 20_000 + [4, 3, 2, 1] * frequent.RECENT + [1, np.nan, 2, 3])
    assert [entry["word"] for entry in stream.top_words()["0"]] == ["dcba"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Stream(window=8).top_words(), "motifs"),
        (lambda: Stream(motifs=True).top_words(0), "k must"),
        (lambda: Stream(window=4, length=5), "length"),
        (lambda: Stream(window="2s"), "needs rate"),
        (lambda: Stream(window=8, alphabet=60), "alphabet"),
        (lambda: Stream(100, window=10_000), "window times channels"),
        (lambda: Stream(1000, anomalies=True), "256 channels"),
        (lambda: Stream(step=2), "need words"),
        (lambda: Stream(threshold=0.4), "needs anomalies"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(StreamsaxError, match=cause):
        call()


def test_a_push_within_the_advised_size_gives_a_bounded_number_of_events():
    stream = Stream(14, window=8, reduce="none")
    frames = steps.frames_per_push(stream.settings)
    assert 1000 < len(stream.push(noise(frames * 14).reshape(-1, 14))) < 5000
    assert steps.frames_per_push(Stream(14).settings) is None


def test_a_stream_that_asks_for_nothing_loads_nothing():
    code = "import sys, streamsax; streamsax.Stream().push([1.0] * 99); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith(("streamsax.patterns.", "river", "re2"))] == [
        "streamsax.patterns.steps"
    ]
