import numpy as np
import pytest

from streamsax import StreamsaxError
from streamsax.sources.pacing import on_arrival, paced, schedule
from streamsax.sources.pieces import Description, Frames, Mark, Silence

A, B = Description("a", ("x",), 128), Description("b", ("x",))


def frames(stream, count, times=None):
    return Frames(
        stream, np.arange(count, dtype=float)[:, None], None if times is None else np.array(times, float)
    )


def test_frames_keep_to_the_rate_and_none_is_early():
    now, pieces, sent = [100.0], [], 0
    timeline = schedule([frames(A, 1280)], 2)
    for piece in filter(None, paced(timeline, lambda: now[0], lambda wait: now.append(now.pop() + wait))):
        pieces.append(piece.values)
        sent += len(piece.values)
        assert now[0] - 100 == pytest.approx(sent / 256, abs=0.04)
    assert np.array_equal(np.concatenate(pieces), frames(A, 1280).values)


def test_streams_are_merged_by_time_and_a_reset_takes_none():
    source = [frames(A, 3, [10, 12, 5]), Mark(A, "m"), frames(A, 1, [8]), frames(B, 2, [11, 13])]
    assert [(due, piece.stream.name) for due, piece in schedule(source)] == [
        *[(0, "a"), (1, "b"), (2, "a"), (2, "a"), (3, "b"), (5, "a")]
    ]


def test_a_pace_needs_times_or_a_rate():
    with pytest.raises(StreamsaxError, match="pass --rate"):
        list(schedule([frames(B, 2)]))


def test_only_frames_with_no_clock_of_their_own_are_timed_on_arrival():
    rated, stamped, silence, _ = on_arrival([frames(A, 1), frames(B, 1), None], lambda: 50.0)
    assert (rated.times, stamped.times.tolist(), silence) == (None, [50], Silence(B, 50))
