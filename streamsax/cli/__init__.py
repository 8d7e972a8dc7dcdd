"""The ``streamsax`` command: one small module a command, loaded only when it is run.

A command's module has ``configure(parser)`` and ``run(arguments)``, and leaves heavy imports to ``run``.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from streamsax import StreamsaxError, __version__
from streamsax.cli.interrupts import INTERRUPTED
from streamsax.cli.terminal import printable

COMMANDS = {
    "demo": "run the service, a producer and a subscriber in one",
    "serve": "take frames from producers and stream symbols to subscribers",
    "publish": "send a file, a pipe or an LSL stream to a service",
    "watch": "show a service's symbols in the terminal",
    "streams": "list, reset or delete a running service's streams",
    "outlet": "offer a service's symbols as LSL streams",
    "mqtt": "turn a broker's readings into symbols, and publish those back to it",
    "encode": "turn a file or a pipe into symbols, with no service",
    "calibrate": "fit cuts on a baseline recording, so that later ones can be compared",
    "discords": "find the strangest windows of a recording",
    "motifs": "find the pairs of windows in a recording that are most alike",
    "inspect": "show how a file is read: its streams, channels and rate, and what is left out",
}


def main(argv: Sequence[str] | None = None) -> int:
    # A stream's name may hold any character, and a daemon may have no output at all.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="streamsax", description="Live sensor frames in, symbols out.")
    parser.add_argument("--version", action="version", version=f"streamsax {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:
            module = import_module(f"streamsax.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words or ["--help"])
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has all that it wants. Python would complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (StreamsaxError, OSError) as error:
        print(f"streamsax: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
