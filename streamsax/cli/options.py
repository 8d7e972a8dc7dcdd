"""A stream's settings as command options."""

import argparse
from collections.abc import Collection
from typing import Any

from streamsax.core.settings import DECLARED, check_each


def add_settings(parser: argparse.ArgumentParser, without: Collection[str] = ("channels",)) -> None:
    groups: dict[str, Any] = {}
    for name, declared in DECLARED.items():
        if name in without:
            continue
        title, summary = declared.metadata["group"], declared.metadata["summary"]
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        option = "--" + name.replace("_", "-")
        if declared.default is False:
            groups[title].add_argument(option, action="store_const", const=True, help=summary)
        else:
            default = f" (default {declared.default})" if declared.default else ""
            groups[title].add_argument(option, metavar="X", help=summary + default)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that the user gave, checked."""
    options = vars(arguments)
    return check_each({name: options[name] for name in DECLARED if options.get(name) is not None})
