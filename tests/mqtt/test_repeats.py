from contextlib import closing

from streamsax.mqtt.repeats import REMEMBERED, Repeats
from streamsax.service.store import Store


def seen(repeats, numbers):
    return [repeats.has_seen(7, 1.8e9 + number // 3, b"%d" % number) for number in numbers]


def test_the_latest_messages_are_remembered_across_a_restart_and_old_ones_are_not(tmp_path):
    count = 2 * REMEMBERED + 5000
    latest = range(count - REMEMBERED, count)
    with closing(Store(tmp_path)) as store:
        repeats = Repeats(store)
        for first in range(0, count, 1000):
            assert not any(seen(repeats, range(first, min(first + 1000, count))))
            with store.transaction(b""):
                pass
        assert all(seen(repeats, latest[:20_000]))
        assert not any(seen(repeats, range(100)))
    with closing(Store(tmp_path)) as store:
        repeats = Repeats(store)
        assert all(seen(repeats, latest))
        assert not repeats.has_seen(8, 1.8e9 + latest[0] // 3, b"%d" % latest[0])
