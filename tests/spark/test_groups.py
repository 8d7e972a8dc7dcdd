import json

import pytest

from streamsax import Stream, StreamsaxError
from streamsax.spark.groups import Group
from streamsax.spark.plan import plan_for
from tests.spark.test_feeds import X, spans
from tests.support import rows_of


def test_streams_of_one_key_keep_their_own_state_and_expire_one_by_one():
    plan, saved, said, deadlines = plan_for({}, expire=10.0), None, [], []
    batches = {
        100: {"a": spans((0, 12), (40, 48)), "b": spans((0, 20))},
        105: {"b": spans((20, 30))},
        111: {"b": spans((30, 64)), None: spans((0, 8))},
        122: {},
    }
    for now, batch in batches.items():
        group = Group(plan, saved)
        said += map(json.loads, group.take(batch.items(), now))
        saved = group.save()
        deadlines.append(group.deadline)
    assert deadlines == [110, 110, 121, None] and saved is None
    holed = Stream(3)
    expected = {"a": holed.push(X[:12]) + holed.lose(28) + holed.push(X[40:48]), "b": Stream(3).push(X[:64])}
    for name, events in expected.items():
        assert rows_of(message for message in said if message["stream"] == name) == rows_of(events)


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({"segment": 4, "rate": 1}, {}, "segment is 4 here, but 8 in the checkpoint"),
        ({"segment": "8s", "rate": 1}, {}, "segment is 8s here, but 8 in the checkpoint"),
        ({"rate": 1}, {"readings": True}, "over frames, not of a Spark query over readings"),
    ],
)
def test_a_checkpoint_refuses_another_query(settings, options, cause):
    group = Group(plan_for({"rate": 1}), None)
    group.take([("s", spans((0, 8)))], 0)
    with pytest.raises(StreamsaxError, match=cause):
        Group(plan_for(settings, **options), group.save()).take([("s", spans((8, 16)))], 1)
