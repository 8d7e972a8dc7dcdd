"""``streamsax watch``"""

import argparse
import signal
import sys
from typing import TYPE_CHECKING, Any

from streamsax.cli.strips import Strips
from streamsax.cli.terminal import printable

if TYPE_CHECKING:
    from streamsax.client import Subscription

_FRAME_SECONDS = 0.05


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
        async with subscribe(arguments.url, **options) as subscription:
            await show(subscription, arguments.json, bool(arguments.match or "match=" in arguments.url))

    asyncio.run(watch())


async def show(subscription: "Subscription", as_json: bool = False, matching: bool = False) -> None:
    """Until cancelled."""
    import orjson

    if as_json or not sys.stdout.isatty():
        async for message in subscription:
            sys.stdout.buffer.write(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))
            if not subscription.waiting:
                sys.stdout.buffer.flush()
    elif matching:
        async for message in subscription:
            if message["type"] == "match":
                print(_match_line(message), flush=True)
    else:
        await _draw_strips(subscription)


async def _draw_strips(subscription: "Subscription") -> None:
    import asyncio

    strips, loop, is_due = Strips(), asyncio.get_running_loop(), False

    def draw() -> None:
        nonlocal is_due
        is_due = False
        strips.draw()

    if sys.platform != "win32":
        loop.add_signal_handler(signal.SIGWINCH, draw)
    draw()
    async for message in subscription:
        strips.take(message)
        if not is_due:
            is_due = True
            loop.call_later(_FRAME_SECONDS, draw)


def _match_line(match: dict[str, Any]) -> str:
    return printable(
        f"{match['stream']}  {match['channel']}  frames {match['start']}-{match['end']}  {match['letters']}"
    )
