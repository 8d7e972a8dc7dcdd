"""Whatever comes in, the answer is a result or a StreamsaxError."""

import json
import os
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsax import Stream, StreamsaxError, Symbolizer
from streamsax.core.settings import DECLARED, Settings, as_text
from streamsax.protocol import messages
from streamsax.protocol.frames import Command, Format, Frames, decode_binary, decode_text
from streamsax.protocol.requests import Publishing, Subscribing, split_target

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 400))
NOISE = np.random.default_rng(0).normal(size=(700, 2))
KEYS = ["a", "b", "type", "frames", "time", "times", "label", "back", "id", "dtype", "channels", "reason"]
WORDS = st.sampled_from(["lost", "break", "marker", "flush", "format", "int16", "each", "\ud800", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(0, 9) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)
VALUES = st.one_of(
    st.sampled_from(
        [
            *[
                "0",
                "1",
                "2",
                "3",
                "8",
                "50",
                "128",
                "-1",
                "0.5",
                "1e-9",
                "1e9",
                "1e308",
                "nan",
                "inf",
                "none",
                "true",
                "1s",
                "1ms",
                "99w",
                "1e9d",
                "alpha",
                "8-12",
                "a,b",
                "1,2",
                "-1,1",
            ]
        ]
    ),
    st.sampled_from(
        ["[[1,2],[3]]", "[" * 5000, "[[]]", "[{}]", "[null]", "9" * 5000, "gaussian", "\u0663", ""]
    ),
    st.text(max_size=6),
)


@settings(max_examples=EXAMPLES)
@given(
    JSON.map(lambda value: json.dumps(value).encode()) | st.binary(max_size=30), st.sampled_from([2, "1s"])
)
def test_producers_messages(text, segment):
    stream = Stream(["a", "b"], segment=segment)
    stream.push(NOISE[:3], [1.0, 2.0, 3.0])
    for channels in (None, ("a", "b")):
        try:
            decoded = decode_text(text, channels)
        except StreamsaxError as error:
            json.loads(messages.error("message", str(error)))
            continue
        with suppress(StreamsaxError):
            if isinstance(decoded, Frames):
                events = stream.push(decoded.values, decoded.times, 5.0)
            else:
                events = (
                    getattr(stream, decoded.verb)(*decoded.arguments) if isinstance(decoded, Command) else []
                )
            assert all(json.loads(messages.encode("x", event, True)) for event in events)
    Stream.from_bytes(stream.to_bytes()).push(NOISE[:2], [7.0, 8.0])


@settings(max_examples=EXAMPLES)
@given(
    st.binary(max_size=48), st.sampled_from(["int16", "float64"]), st.sampled_from(["none", "first", "each"])
)
def test_binary_messages(data, dtype, times):
    with suppress(StreamsaxError):
        frames = decode_binary(data, Format(dtype, times), 2)
        assert frames.values.nbytes + (0 if frames.times is None else np.asarray(frames.times).nbytes) == len(
            data
        )


@settings(max_examples=EXAMPLES)
@given(
    st.dictionaries(st.sampled_from([*DECLARED, "dtype", "offset", "from", "match"]), VALUES, max_size=3),
    st.booleans(),
)
def test_url_settings(parameters, with_rate):
    with suppress(StreamsaxError):
        Subscribing.parse("x", parameters)
    try:
        chosen = Settings.of(
            {"rate": 128 if with_rate else None, **Publishing.parse("x", parameters).settings}
        )
        stream = Stream.of(chosen)
    except StreamsaxError:
        return
    assert Settings.of({name: as_text(getattr(chosen, name)) for name in DECLARED}) == chosen
    frames = np.resize(NOISE, (40, len(chosen.channels)))
    stream.push(frames, np.arange(40.0))
    assert Stream.from_bytes(stream.to_bytes()).seq == stream.seq


@settings(max_examples=EXAMPLES)
@given(st.text("/%?&=+*ax0F\\", max_size=14))
def test_urls(target):
    with suppress(StreamsaxError):
        assert Publishing.parse(*split_target("/publish/" + target)[1:]).stream.isprintable()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Symbolizer(2, 1, memory=100),
        lambda: Stream(2, rate=128, segment=2, highpass=1, difference=True, cuts="gaussian"),
        lambda: Stream(2, rate=128, segment="20ms", lateness=0.1),
        lambda: Stream(2, window=16, words=True, motifs=True, anomalies=True, drift=True),
    ],
)
def test_state_bytes(make):
    original = make()
    original.push(NOISE)
    data, random = original.to_bytes(), np.random.default_rng(0)
    header_end = 10 + int.from_bytes(data[6:10], "little")
    # Counters and indices are small whole numbers, and are what could lead a kernel out of bounds.
    words = np.frombuffer(data, "<i8", (len(data) - 4 - header_end) // 8, header_end)
    floats = words.view("<f8")
    counters = header_end + 8 * np.flatnonzero(
        (words != 0) & (abs(words) < 5000) | (floats % 1 == 0) & (floats != 0)
    )
    for trial in range(EXAMPLES):
        changed = bytearray(data[:-4])
        if trial % 2:
            changed[random.integers(header_end)] = random.choice(list(b'0123456789-.e,[]{}"n'))
        else:
            at = random.choice(counters) if trial % 4 else header_end + 8 * random.integers(len(words))
            odd = random.choice([-1, 0, 1, 255, 257, 400, 10**6, 2**62, -(2**62)])
            changed[at : at + 8] = random.choice([np.int64, np.float64])(odd).tobytes()
        if changed != data[:-4]:
            with pytest.raises(StreamsaxError, match=r"checksum|not streamsax"):
                original.from_bytes(changed + data[-4:])
        with suppress(StreamsaxError):
            loaded = original.from_bytes(changed + zlib.crc32(changed).to_bytes(4, "little"))
            loaded.push(NOISE)
            assert loaded.to_bytes()


def test_state_of_another_kind_or_version_is_named():
    data = Symbolizer(1).to_bytes()
    newer = data[:4] + b"\x02" + data[5:-4]
    for load, given_bytes, named in [
        (Stream.from_bytes, data, "of a Symbolizer"),
        (Symbolizer.from_bytes, newer + zlib.crc32(newer).to_bytes(4, "little"), "version 2"),
        (Symbolizer.from_bytes, data[:-100], "cut short"),
        (Symbolizer.from_bytes, b"", "not streamsax"),
    ]:
        with pytest.raises(StreamsaxError, match=named):
            load(given_bytes)
