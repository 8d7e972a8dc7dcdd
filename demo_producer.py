"""Stream EEG to a running ``streamsax serve``: an example of the client.

python demo_producer.py                    # synthetic EEG, in real time
python demo_producer.py recording.csv --speed 10
"""

import argparse
import sys
import time
from collections.abc import Iterable

import streamsax
from streamsax import client
from streamsax.sources.pieces import Frames, Piece
from streamsax.sources.synthetic import HEADSET, synthetic_source


def main() -> None:
    parser = argparse.ArgumentParser(description="Stream EEG to a running streamsax serve.")
    parser.add_argument("file", nargs="?", help="a recording to replay (default: synthetic EEG)")
    parser.add_argument("--url", default="eeg", help="ws://HOST:PORT/publish/NAME, or a name on this machine")
    parser.add_argument("--speed", type=float, default=1, help="times real time; 0 is as fast as it goes")
    parser.add_argument("--rate", type=float, help="frames a second (default: the file's own, or else 128)")
    parser.add_argument("--seconds", type=int, help="how much synthetic EEG (default: no end)")
    arguments = parser.parse_args()

    source: Iterable[Piece] = synthetic_source(arguments.seconds and max(0, arguments.seconds))
    stream = HEADSET
    if arguments.file:
        source = recording = streamsax.read(arguments.file, rate=arguments.rate)
        stream = recording.stream()
    rate = arguments.rate or stream.rate or 128

    with client.publish(arguments.url, channels=stream.channels, rate=rate) as producer:
        print(f"publishing {len(stream.channels)} channels at {rate:g} Hz to {arguments.url}", flush=True)
        began = time.monotonic()
        for piece in source:
            if not isinstance(piece, Frames):
                piece.play(producer)  # A marker, or frames that the headset lost.
                continue
            for row, frame in enumerate(piece.values):
                if arguments.speed > 0:
                    time.sleep(max(0, began + producer.offset / rate / arguments.speed - time.monotonic()))
                # The client gathers frames into segments, and resends them after any break.
                producer.send(frame, None if piece.times is None else piece.times[row])
    print(f"the server holds all {producer.offset:,} frames")


if __name__ == "__main__":
    try:
        main()
    except (streamsax.StreamsaxError, OSError) as error:
        sys.exit(f"demo_producer: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
