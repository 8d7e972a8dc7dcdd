"""What a URL asks for."""

import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote

from streamsax.core import checks
from streamsax.core.errors import InputError, SettingError
from streamsax.core.settings import check_each, checked

MAX_NAME = 256
MAX_OFFSET = 2**52
DTYPES = ("float64", "float32", "int16")

offset_check = checks.count(0, MAX_OFFSET)


def split_target(target: str) -> tuple[str, str, dict[str, str]]:
    """``/publish/lab/eeg?rate=128`` as its route, its name and its parameters."""
    path, _, query = target.partition("?")
    route, _, name = path.removeprefix("/").partition("/")
    try:
        pairs = parse_qsl(query, keep_blank_values=True, errors="strict", max_num_fields=64)
        name = unquote(name, errors="strict")
    except ValueError:
        raise InputError("the URL is not UTF-8, or has over 64 parameters") from None
    parameters = {key.replace("-", "_"): value for key, value in pairs}
    if len(parameters) < len(pairs):
        raise InputError("the URL gives a parameter twice")
    return route, name, parameters


def check_name(name: Any, what: str = "a stream's name", wildcards: bool = False) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"{what} must be 1 to {MAX_NAME} printable characters")
    if "*" in name and not wildcards:
        raise InputError(f"{what} cannot hold *, which subscribers use as a wildcard")
    return name


def name_matcher(pattern: str) -> Callable[[str], object]:
    """Only ``*`` is special, and it crosses ``/``. fnmatch's translation does not backtrack."""
    return re.compile(fnmatch.translate(re.sub(r"([?[])", r"[\1]", pattern))).match


def _take(parameters: dict[str, str], name: str, check: checks.Check, default: Any = None) -> Any:
    return checked(name, check, parameters.pop(name)) if name in parameters else default


@dataclass(frozen=True, slots=True)
class Publishing:
    stream: str
    settings: dict[str, Any]
    dtype: str | None
    ack: bool
    producer: str | None
    offset: int | None

    @classmethod
    def parse(cls, name: str, parameters: dict[str, str]) -> "Publishing":
        rest = dict(parameters)
        dtype, ack = _take(rest, "dtype", checks.one_of(*DTYPES)), _take(rest, "ack", checks.switch, False)
        producer, offset = rest.pop("producer", None), _take(rest, "offset", offset_check)
        if producer is not None:
            check_name(producer, "producer", wildcards=True)
        elif offset is not None:
            raise SettingError("offset needs producer, the name of whoever counts the frames")
        return cls(check_name(name), check_each(rest), dtype, ack, producer, offset)


def _start(value: str) -> int:
    try:
        return -int(offset_check(value[1:])) if value.startswith("-") else int(offset_check(value))
    except ValueError:
        raise ValueError("a seq, or minus a count of recent segments") from None


@dataclass(frozen=True, slots=True)
class Subscribing:
    pattern: str
    start: int | None
    epoch: str | None
    means: bool
    cuts: bool
    match: str | None
    channel: str | None
    resume: bool

    @classmethod
    def parse(cls, name: str, parameters: dict[str, str]) -> "Subscribing":
        rest = dict(parameters)
        start, epoch = _take(rest, "from", _start), rest.pop("epoch", None)
        means, cuts, resume = (_take(rest, key, checks.switch, False) for key in ("means", "cuts", "resume"))
        match, channel = rest.pop("match", None), rest.pop("channel", None)
        if rest:
            known = "from, epoch, means, cuts, match, channel and resume"
            raise SettingError(f"unknown parameter {next(iter(rest))[:40]!r}: a subscriber has {known}")
        if channel is not None and match is None:
            raise SettingError("channel says where to look for a match, so it needs match")
        pattern = check_name(name, "a pattern of names", wildcards=True)
        return cls(pattern, start, epoch, means, cuts, match, channel, resume)
