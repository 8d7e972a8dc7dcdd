"""``streamsax outlet``: a service's symbols as Lab Streaming Layer streams."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="such as ws://127.0.0.1:8765/subscribe/eeg")
    parser.add_argument("--suffix", default="-symbols", help="added to each stream's name (default -symbols)")


def run(arguments: argparse.Namespace) -> None:
    from streamsax import client, lsl

    lsl.relay(client.subscribe(arguments.url), arguments.suffix)
