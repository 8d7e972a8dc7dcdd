import json

import numpy as np

import streamsax
from streamsax.sources.pieces import Break, Frames, Loss, Mark


def signal(frames=200, channels=3, seed=0):
    return np.round(np.random.default_rng(seed).normal(20, 30, (frames, channels)), 2)


def table(header, rows, separator=","):
    lines = ([header] if header else []) + [list(row) for row in rows]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def opened(folder, text, name="data.csv", **choices):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return streamsax.read(folder / name, **choices)


def story(recording):
    """What happens in order, with each unbroken run of frames as its length."""
    told = []
    for piece in recording:
        if isinstance(piece, Frames):
            joined = told.pop() if told and isinstance(told[-1], int) else 0
            told.append(joined + len(piece.values))
        else:
            kind = {Mark: "label", Loss: "count", Break: "reason"}[type(piece)]
            told.append((type(piece).__name__, getattr(piece, kind)))
    return told


def reasons(recording):
    return {note.name: note for note in recording.ignored}


def by_stream(messages):
    """Each stream's rows by seq, and its other events: what must not depend on the chunking."""
    streams = {}
    for message in messages:
        message = json.loads(message) if isinstance(message, str) else message
        found = streams.setdefault(message["stream"], {"rows": {}, "events": []})
        if message["type"] == "symbols":
            found["rows"].update(enumerate(message["symbols"], message["seq"]))
        elif message["type"] == "stream":
            found["shape"] = [message[name] for name in ("channels", "rate", "segment", "alphabet")]
        else:
            found["events"].append([message.get(name) for name in ("type", "seq", "start", "next", "label")])
    return streams
