"""What a release stored must open, whole, in every later one.

Each ``vN.zip`` was written by the release that had format version N, and is never rewritten. For a new
version, run ``python -m tests.stored.test_formats vN``.
"""

import json
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import streamsax
from streamsax import Calibration, Stream, Symbolizer
from streamsax.core.settings import Settings
from streamsax.service.cursor import Cursor
from streamsax.service.hub import Hub
from streamsax.service.store import Store
from tests.support import rows_of

HERE = Path(__file__).parent
FRAMES = (np.arange(3000.0)[:, None] ** 2 * [7, 13]) % 1009
TIMES = 1.8e9 + np.arange(3000) / 128
BEFORE, AFTER = slice(1503), slice(1503, None)
STREAMS = {
    "filtered": {"rate": 128, "highpass": 1, "notch": 50, "segment": 2, "memory": 200},
    "timed": {"segment": "50ms", "lateness": 0.1, "difference": True, "cuts": "gaussian"},
    "patterns": {"window": 16, "step": 16, "words": True, "motifs": True, "anomalies": True, "drift": True},
}


def summary(events):
    return [sorted(rows_of(events).items()), [[e.type, e.seq] for e in events if e.type != "symbols"]]


def go_on(folder):
    """What each stored thing gives for the rest of the frames."""
    sax = Symbolizer.from_bytes((folder / "symbolizer").read_bytes())
    results = {"symbolizer": sax.push(FRAMES[AFTER]).tolist()}
    results["calibration"] = summary(Calibration.load(folder / "calibration.json").stream().push(FRAMES))
    with closing(Store(folder / "state")) as store:
        hub = Hub(store, 1 << 30)
        for name, feed in sorted(hub.feeds.items()):
            stream = Stream.from_bytes((folder / name).read_bytes())
            results[name] = summary(stream.push(FRAMES[AFTER], TIMES[AFTER]))
            hub.push(feed, FRAMES[AFTER], TIMES[AFTER], 0.0)
            hub.commit()
            cursor, events = Cursor(0, None), []
            while not cursor.is_at_end(feed):
                events += [event for event, _ in cursor.read(hub, feed)]
            results[f"served {name}"] = [feed.epoch, feed.held, summary(events)]
    return json.loads(json.dumps(results))


@pytest.mark.parametrize("archive", sorted(HERE.glob("v*.zip")), ids=lambda path: path.stem)
def test_what_was_stored_goes_on_as_it_did(archive, tmp_path):
    with zipfile.ZipFile(archive) as stored:
        stored.extractall(tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert len(expected) == 2 + 2 * len(STREAMS)
    assert go_on(tmp_path) == expected


def write(folder):
    sax = Symbolizer(2, segment=2)
    sax.push(FRAMES[BEFORE])
    (folder / "symbolizer").write_bytes(sax.to_bytes())
    streamsax.calibrate(FRAMES, channels=["O1", "O2"], rate=128, highpass=1).save(folder / "calibration.json")
    with closing(Store(folder / "state")) as store:
        hub = Hub(store, 1 << 30)
        for name, settings in STREAMS.items():
            feed = hub.open(name, Settings.of({"channels": 2, **settings}))
            hub.call(feed, "write", "device", 0)
            hub.push(feed, FRAMES[:1000], TIMES[:1000], 0.0)
        hub.save_all()
        # The rest is left in the journal, as by a crash.
        for name, feed in hub.feeds.items():
            hub.call(feed, "mark", "stored", None, 0)
            hub.push(feed, FRAMES[1000 : BEFORE.stop], TIMES[1000 : BEFORE.stop], 0.0)
            (folder / name).write_bytes(feed.stream.to_bytes())
        hub.commit()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(HERE / f"{sys.argv[1]}.zip", "x", zipfile.ZIP_DEFLATED) as archive,
    ):
        write(Path(scratch))
        for path in sorted(Path(scratch).rglob("*")):
            archive.write(path, path.relative_to(scratch))
        archive.writestr("expected.json", json.dumps(go_on(Path(scratch))))
