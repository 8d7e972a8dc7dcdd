"""``streamsax motifs``: the pairs of windows in a recording that are most alike."""

import argparse

from streamsax.cli import searching
from streamsax.cli.interrupts import interruptible


def configure(parser: argparse.ArgumentParser) -> None:
    searching.configure(parser, "motifs")


@interruptible()
def run(arguments: argparse.Namespace) -> None:
    searching.run(arguments, "motifs")
