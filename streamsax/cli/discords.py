"""``streamsax discords``: the strangest windows of a recording."""

import argparse

from streamsax.cli import searching


def configure(parser: argparse.ArgumentParser) -> None:
    searching.configure(parser, "discords")


def run(arguments: argparse.Namespace) -> None:
    searching.run(arguments, "discords")
