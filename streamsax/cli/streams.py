"""``streamsax streams``"""

import argparse
import json
from datetime import datetime

from streamsax.cli.terminal import printable
from streamsax.core.errors import SettingError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "streamsax streams [reset NAME | delete NAME] [--url URL] [--json]"
    parser.add_argument(
        "words", nargs="*", metavar="reset NAME | delete NAME", help="with neither, list them"
    )
    server = parser.add_mutually_exclusive_group()
    server.add_argument("--url", help="the server (default STREAMSAX_URL, or else ws://127.0.0.1:8765)")
    server.add_argument("--port", type=int, help="the server's port, on this machine")
    parser.add_argument("--json", action="store_true", help="list as JSON")


def run(arguments: argparse.Namespace) -> None:
    from streamsax import client

    urls = [word for word in arguments.words if word.startswith(("ws://", "wss://", "http://", "https://"))]
    words = [word for word in arguments.words if word not in urls]
    if arguments.url or arguments.port is not None:
        urls.append(arguments.url or f"ws://127.0.0.1:{arguments.port}")
    if len(urls) > 1:
        raise SettingError("streams takes one server")
    server = "".join(urls)
    if len(words) == 2 and words[0] in ("reset", "delete"):
        (client.reset if words[0] == "reset" else client.delete)(words[1], server)
    elif words not in ([], ["list"]):
        raise SettingError("streams takes reset NAME, delete NAME, or nothing")
    elif arguments.json:
        print(json.dumps({"streams": client.streams(server)}))
    else:
        rows = [["NAME", "CHANNELS", "RATE", "SEGMENT", "ALPHABET", "SEGMENTS", "PRODUCERS", "LAST FRAME"]]
        for stream in client.streams(server):
            active = stream["active"] and f"{datetime.fromtimestamp(stream['active']):%Y-%m-%d %H:%M:%S}"
            facts = (stream[key] for key in ("segment", "alphabet", "seq", "producers"))
            cells = [stream["name"], len(stream["channels"]), stream["rate"] or "-", *facts, active or "-"]
            rows.append([printable(str(cell)) for cell in cells])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
