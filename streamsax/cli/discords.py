"""``streamsax discords``: the strangest windows of a recording."""

import argparse

from streamsax.cli import searching
from streamsax.cli.interrupts import interruptible


def configure(parser: argparse.ArgumentParser) -> None:
    searching.configure(parser, "discords")


@interruptible()
def run(arguments: argparse.Namespace) -> None:
    searching.run(arguments, "discords")
