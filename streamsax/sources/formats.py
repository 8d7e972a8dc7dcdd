"""Which format a file has, told from its first bytes. A format is one module here, and one line below."""

import re
from importlib import import_module
from pathlib import Path

from streamsax.core.errors import InputError
from streamsax.sources import arff, delimited, jsonl, messages
from streamsax.sources.choices import Choices
from streamsax.sources.dialect import has_a_row, is_comment
from streamsax.sources.table import Notes, Table
from streamsax.sources.text import Block, Text

# Module: how such a file starts, and its endings. Each has tables(path, notes), and is loaded when needed.
BINARY = {
    "edf": (rb"0       [^\r\n]{160}|\xffBIOSEMI", (".edf", ".bdf")),
    "xdf": (rb"XDF:", (".xdf", ".xdfz", ".xdf.gz")),
    "npy": (rb"\x93NUMPY", (".npy",)),
}
# Each has recognises(first lines) and tables(text, choices, notes). All other text is delimited.
TEXT = [arff, messages, jsonl]


def open_tables(source: str, choices: Choices, notes: Notes) -> tuple[str, list[Table], bool]:
    """The format's name, the tables, and whether they are live."""
    if source.startswith("lsl:"):
        return "lsl", import_module("streamsax.sources.lsl").tables(source[4:], choices.markers, notes), True
    path = None if source == "-" else Path(source)
    if path is not None and path.is_dir():
        raise InputError("it is a folder, not a file")
    if path is not None and not path.exists():
        raise InputError("there is no such file")
    if path is not None and path.is_file():
        with path.open("rb") as file:
            start = file.read(256)
        if not start:
            raise InputError("it is empty")
        for name, (magic, endings) in BINARY.items():
            if re.match(magic, start) or path.name.lower().endswith(endings):
                return name, import_module(f"streamsax.sources.{name}").tables(path, notes), False
    text = Text(path, _shows_format)
    lines = _first_lines(text.head)
    module = next((module for module in TEXT if lines and module.recognises(lines)), delimited)
    return module.__name__.rpartition(".")[2], module.tables(text, choices, notes), text.live


def _first_lines(head: Block) -> list[str]:
    return [line.strip() for line in head.lines(1 << 16) if line.strip() and not is_comment(line)][:50]


def _shows_format(head: Block) -> bool:
    """Whether a pipe has given a row of readings yet."""
    lines = _first_lines(head)
    if lines and arff.recognises(lines):
        return b"@data" in head.data.lower().rstrip()[:-5]
    return any(map(has_a_row, head.lines()[-3:])) or bool(
        lines and (messages.recognises(lines) or jsonl.recognises(lines))
    )
