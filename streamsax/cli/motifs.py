"""``streamsax motifs``: the pairs of windows in a recording that are most alike."""

import argparse

from streamsax.cli import searching


def configure(parser: argparse.ArgumentParser) -> None:
    searching.configure(parser, "motifs")


def run(arguments: argparse.Namespace) -> None:
    searching.run(arguments, "motifs")
