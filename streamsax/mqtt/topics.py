"""Topic filters, and the way from a topic to a stream's name and back."""

import hashlib
from collections.abc import Sequence
from itertools import zip_longest
from urllib.parse import quote

from streamsax.core.errors import SettingError
from streamsax.protocol.requests import MAX_NAME

# Mosquitto hangs up on a topic of over 200 levels.
_MAX_LEVELS = 64
_MAX_TOPIC = 1024


def stream_name(series: str) -> str:
    """A series' name as a stream may have it.

    >>> stream_name("plant/*/temp")
    'plant/%2A/temp'
    """
    name = series
    if "*" in name or not name.isprintable():
        name = "".join(char if char.isprintable() and char != "*" else quote(char) for char in name)
    if len(name) <= MAX_NAME:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    return f"{name[: MAX_NAME - len(digest) - 1]}~{digest}"


def output_topic(prefix: str, name: str) -> str:
    """Where a stream's messages go.

    >>> output_topic("streamsax", "air/NO+NO2")
    'streamsax/air/NO%2BNO2'
    """
    *levels, rest = name.replace("+", "%2B").replace("#", "%23").split("/", _MAX_LEVELS)
    return "/".join([prefix, *levels, rest.replace("/", "%2F")])


def check_prefix(prefix: str) -> str:
    prefix = prefix.rstrip("/")
    if not _is_topic(prefix) or set(prefix) & {"+", "#"} or prefix[0] == "$":
        raise SettingError(f"--prefix must be a topic with no + or # and no leading $, not {prefix[:80]!r}")
    return prefix


def check_filters(filters: Sequence[str], prefix: str) -> list[str]:
    """The filters to subscribe with. A broker may send a copy for each that matches, so none may overlap.

    >>> check_filters(["plant/+/temp", "plant/#", "lab/+"], "streamsax")
    ['plant/#', 'lab/+']
    """
    for given in filters:
        levels = _levels(given)
        misplaced = any(len(level) > 1 and set(level) & {"+", "#"} for level in levels) or "#" in levels[:-1]
        if not _is_topic(given) or not levels or misplaced:
            raise SettingError(
                f"--topic {given[:80]!r} is no topic filter: + stands for one whole level, "
                "and # for all the last ones"
            )
        if _covers(f"{prefix}/#", given):
            raise SettingError(f"--topic {given!r} holds only the bridge's own output: pass another --prefix")
    kept: list[str] = []
    for given in filters:
        if not any(_covers(other, given) for other in kept):
            kept = [other for other in kept if not _covers(given, other)] + [given]
    for at, one in enumerate(kept):
        for other in kept[:at]:
            if _overlap(one, other):
                raise SettingError(
                    f"--topic {other!r} and {one!r} overlap, so some messages would come twice: "
                    "use one filter that covers both"
                )
    return kept


def is_shared(topic_filter: str) -> bool:
    return topic_filter.startswith("$share/")


def _is_topic(text: str) -> bool:
    return 0 < len(text) <= _MAX_TOPIC and text.isprintable() and text.count("/") < _MAX_LEVELS


def _levels(topic_filter: str) -> list[str]:
    return topic_filter.split("/")[2 * is_shared(topic_filter) :]


def _pairs(one: str, other: str) -> list[tuple[str | None, str | None]]:
    pairs = list(zip_longest(_levels(one), _levels(other)))
    # No wildcard matches a leading $, as in $SYS.
    is_system = [(level or "").startswith("$") for level in pairs[0]]
    return [("$", "")] if is_system[0] != is_system[1] else pairs


def _covers(wide: str, narrow: str) -> bool:
    for own, theirs in _pairs(wide, narrow):
        if own == "#":
            return True
        if own != theirs and (own != "+" or theirs in ("#", None)):
            return False
    return True


def _overlap(one: str, other: str) -> bool:
    for pair in _pairs(one, other):
        if "#" in pair:
            return True
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return False
    return True
