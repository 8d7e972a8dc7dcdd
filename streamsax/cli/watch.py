"""``streamsax watch``"""

import argparse
import logging
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from streamsax.cli.strips import Strips
from streamsax.cli.terminal import printable

if TYPE_CHECKING:
    from streamsax.client import Subscription

_FRAME_SECONDS = 0.05
_IDLE_SECONDS = 0.25


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "url",
        metavar="URL",
        nargs="?",
        default="*",
        help="ws://HOST:PORT/subscribe/PATTERN, or a name on this machine",
    )
    parser.add_argument(
        "--from", dest="start", metavar="SEQ", type=int, help="start here; -100 is the last hundred"
    )
    parser.add_argument(
        "--match", metavar="PATTERN", help="show only where the letters fit this regular expression"
    )
    parser.add_argument("--channel", metavar="NAME", help="the channel to match in (default each)")
    parser.add_argument("--means", action="store_true", help="add the segment means to the JSON")
    parser.add_argument("--cuts", action="store_true", help="add the cuts in use to the JSON")
    parser.add_argument("--json", action="store_true", help="print JSON Lines, as when piped")


def run(arguments: argparse.Namespace) -> None:
    import asyncio

    from streamsax.client import subscribe

    options = {name: getattr(arguments, name) for name in ("start", "match", "channel", "means", "cuts")}

    async def watch() -> None:
        if sys.platform != "win32" and sys.stdout.isatty() and (task := asyncio.current_task()):
            # Unwinding puts the terminal back as it was.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with subscribe(arguments.url, **options) as subscription:
            matching = bool(arguments.match or "match=" in arguments.url)
            await show(
                subscription, arguments.json, matching, None if arguments.url == "*" else arguments.url
            )

    try:
        asyncio.run(watch())
    except asyncio.CancelledError:
        sys.exit(128 + signal.SIGTERM)


async def show(
    subscription: "Subscription", as_json: bool = False, matching: bool = False, awaited: str | None = None
) -> None:
    """Until cancelled."""
    import orjson

    if as_json or not sys.stdout.isatty():
        while True:
            try:
                message = await subscription.receive(_IDLE_SECONDS)
            except TimeoutError:
                _check_reader()
                continue
            sys.stdout.buffer.write(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))
            if not subscription.waiting:
                sys.stdout.buffer.flush()
    elif matching:
        async for message in subscription:
            if message["type"] == "match":
                print(_match_line(message), flush=True)
    else:
        await _draw_strips(subscription, Strips(awaited or "a stream"))


def _check_reader() -> None:
    """So that ``| head`` ends though the stream is quiet."""
    if sys.platform == "linux":
        poll = select.poll()
        poll.register(sys.stdout, select.POLLERR)
        if poll.poll(0):
            raise BrokenPipeError


@contextmanager
def _without_echo() -> Iterator[Callable[[], None]]:
    """An echoed Enter would shift the strips. Yields what silences it again, as is needed after ``fg``."""
    if sys.platform == "win32":
        yield lambda: None
        return
    import termios

    terminal, was_on = sys.stdout.fileno(), False

    def set_echo(is_on: bool) -> None:
        nonlocal was_on
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(terminal) == os.getpgrp():  # A background job would be stopped for this.
                modes = termios.tcgetattr(terminal)
                was_on = was_on or bool(modes[3] & termios.ECHO)
                modes[3] = modes[3] | termios.ECHO if is_on else modes[3] & ~termios.ECHO
                termios.tcsetattr(terminal, termios.TCSANOW, modes)

    set_echo(False)
    try:
        yield lambda: set_echo(False)
    finally:
        set_echo(was_on)


async def _draw_strips(subscription: "Subscription", strips: Strips) -> None:
    import asyncio

    loop, is_due = asyncio.get_running_loop(), False

    def draw() -> None:
        nonlocal is_due
        is_due, strips.is_connected = False, subscription.is_connected
        strips.draw()

    def come_back() -> None:
        silence()
        strips.start_below()
        draw()

    # The strips tell of a break, and a log line would shift them.
    logging.getLogger("streamsax.client").setLevel(logging.ERROR)
    with _without_echo() as silence:
        if sys.platform != "win32":
            loop.add_signal_handler(signal.SIGWINCH, draw)
            loop.add_signal_handler(signal.SIGCONT, come_back)
        draw()
        while True:
            try:
                strips.take(await subscription.receive(_IDLE_SECONDS))
            except TimeoutError:
                if strips.is_connected == subscription.is_connected:
                    continue
            if not is_due:
                is_due = True
                loop.call_later(_FRAME_SECONDS, draw)


def _match_line(match: dict[str, Any]) -> str:
    return printable(
        f"{match['stream']}  {match['channel']}  frames {match['start']}-{match['end']}  {match['letters']}"
    )
