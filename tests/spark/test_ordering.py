import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamsax.spark.ordering import Chunk, Queue


def chunk(offset, count, time=np.nan):
    return Chunk(offset, np.arange(offset, offset + count, dtype=float)[:, None], time)


def spelled(runs):
    """Each released frame's value, and None for each lost one."""
    return [
        value
        for lost, run in runs
        for value in [None] * lost + [int(frame[0]) for part in run for frame in part.frames]
    ]


def restored(queue):
    again = Queue()
    again.load(queue.save())
    return again


batches = st.lists(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9)), max_size=4), max_size=8)


@given(batches, st.integers(0, 30))
def test_agrees_with_a_set_of_offsets(batches, limit):
    queue, waiting, released = Queue(), set(), []
    for batch in batches:
        late = repeated = 0
        for offset in (offset for first, count in batch for offset in range(first, first + count)):
            if offset < len(released) and released[offset] is None:
                late += 1
            elif offset < len(released) or offset in waiting:
                repeated += 1
            else:
                waiting.add(offset)
        before = len(released)
        while len(released) in waiting or len(waiting) > limit:
            released.append(len(released) if len(released) in waiting else None)
            waiting.discard(released[-1])
        assert queue.admit(chunk(*row) for row in batch) == (late, repeated)
        assert spelled(queue.release(limit)) == released[before:]
        queue = restored(queue)
        assert queue.waiting == len(waiting)


def test_a_wild_offset_holds_nothing_up():
    queue = Queue()
    queue.admit([chunk(10**15, 4), chunk(0, 3), chunk(5, 9)])
    assert spelled(queue.release(8)) == [0, 1, 2, None, None, *range(5, 14)]
    assert restored(queue).save()["places"][0, 0] == 10**15


def test_of_two_rows_that_disagree_the_same_one_always_wins():
    rows, winners = [Chunk(0, np.full((2, 1), value)) for value in (1.0, 2.0)], []
    for order in (rows, rows[::-1]):
        queue = Queue()
        queue.admit(order)
        winners.append(spelled(queue.release(0)))
    assert winners[0] == winners[1]


def test_the_rest_of_an_overlapping_row_has_its_own_time():
    queue = Queue(rate=10)
    queue.admit([chunk(0, 5, 100.0), chunk(3, 5, 100.3)])
    [(_, [_, rest])] = queue.release(0)
    assert (rest.offset, rest.time) == (5, 100.5)
