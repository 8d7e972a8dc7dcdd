"""Regular expressions over a stream's letters, reported the moment that they end.

A match is the longest run of at most `LOOK_BACK` segments that ends at the newest one and fits the
pattern. The next match starts after it. So matches never overlap and never wait for later symbols.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import re2

from streamsax.core.alphabet import LETTER_TABLE, MAX_LETTERS
from streamsax.core.clock import locate_segment
from streamsax.core.errors import SettingError
from streamsax.core.events import Event, Gap, Symbols
from streamsax.core.settings import Settings

LOOK_BACK = 1024
MAX_PATTERN = 256
MAX_PROGRAM = 256
"""In RE2's instructions: about one for each letter, class or repeat, once counts are spelled out."""
MAX_OPEN_PROGRAM = 64
"""Of a pattern with an open-ended repeat, where each instruction may cost a pass over the look-back."""

# Anchors would see the edges of the look-back and of messages, which are no part of the signal.
_FOREIGN = re.compile(r"[^\w.*+?|(){}\[\],:^-]|(?<!\[)\^", re.ASCII)
# RE2 reads any other brace as itself, which no symbol spells, so the pattern would silently never match.
_COUNT = re.compile(r"\{(0|[1-9]\d*)(,(0|[1-9]\d*)?)?\}")
_OPEN_ENDED = re.compile(r"[*+]|,}")
_ENGINE_BYTES = 1 << 20
_FEW = 4

Place = tuple[int, int, float | None]
"""The ``seq``, ``start`` and ``time`` of a run of symbols."""


@dataclass(slots=True)
class Match(Event):
    """Segments ``seq`` up to ``next``, which are frames ``start`` up to ``end``, spell ``letters``."""

    type = "match"
    channel: str
    next: int
    start: int
    end: int
    time: float | None
    letters: str


def check_pattern(pattern: str) -> None:
    """Raise a SettingError unless the pattern can be matched."""
    _compile(pattern)


def _compile(pattern: str) -> tuple[Any, Any]:
    """The pattern anywhere in a text, and at its end only, which RE2 runs backwards from there."""
    if not isinstance(pattern, str) or not 0 < len(pattern) <= MAX_PATTERN:
        raise SettingError(f"match must be a pattern of 1 to {MAX_PATTERN} characters")
    pattern = pattern.removesuffix("$")  # Every match ends at the newest symbol anyway.
    if foreign := _FOREIGN.search(pattern):
        hint = ": in a URL, write + as %2B" if foreign[0] == " " else ""
        raise SettingError(
            f"match cannot use {foreign[0]!r}, only letters, _, classes, groups and repeats{hint}"
        )
    if set(_COUNT.sub("", pattern)) & set("{}"):
        raise SettingError("match has a stray brace: write a count as {3}, {3,} or {0,3}")
    options = re2.Options()
    options.encoding, options.max_mem, options.log_errors = re2.Options.Encoding.LATIN1, _ENGINE_BYTES, False
    options.never_capture = options.dot_nl = True
    try:
        anywhere = re2.compile(pattern.encode(), options)
        at_end = re2.compile(f"(?:{pattern})$".encode(), options)
    except re2.error as error:
        raise SettingError(f"match is not a valid pattern: {error.args[0].decode()}") from None
    finally:
        re2.purge()  # Its cache would keep the memory of subscribers who have left.
    if anywhere.programsize > (MAX_OPEN_PROGRAM if _OPEN_ENDED.search(pattern) else MAX_PROGRAM):
        raise SettingError(
            f"match is too large: it may spell out about {MAX_PROGRAM} symbols, "
            f"or {MAX_OPEN_PROGRAM} if it has an open-ended repeat"
        )
    if anywhere.search(b""):
        raise SettingError("match must need at least one symbol, and this pattern fits none at all")
    return anywhere, at_end


class Matcher:
    """Finds a pattern in the events of one stream, in one channel or in each."""

    def __init__(self, pattern: str, settings: Settings, channel: str | None = None) -> None:
        self._anywhere, self._at_end = _compile(pattern)
        if settings.alphabet > MAX_LETTERS:
            raise SettingError(f"match needs an alphabet of at most {MAX_LETTERS}, not {settings.alphabet}")
        names = settings.channels
        if channel is not None and channel not in names:
            known = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
            raise SettingError(f"there is no channel {str(channel)[:40]!r}, only {known}")
        self._settings = settings
        self._columns = range(len(names)) if channel is None else [names.index(channel)]
        self._forget()

    def _forget(self) -> None:
        self._next = -1
        self._tails = [b""] * len(self._columns)
        self._places: list[Place] = []

    def push(self, event: Event) -> list[Match]:
        """Take the stream's next event. Returns the matches that end in it, earliest first."""
        if isinstance(event, Gap) or (isinstance(event, Symbols) and event.seq != self._next):
            self._forget()
        if not isinstance(event, Symbols):
            return []
        self._places.append((event.seq, event.start, event.time))
        matches = []
        for index, column in enumerate(self._columns):
            text = event.symbols[:, column].tobytes().translate(LETTER_TABLE)
            for at in range(0, len(text), LOOK_BACK):
                for end, letters in self._scan(index, text[at : at + LOOK_BACK]):
                    matches.append(self._match(column, event.seq + at + end, letters))
        self._next = event.seq + len(event.symbols)
        del self._places[: max(0, self._place_of(self._next - LOOK_BACK))]
        return sorted(matches, key=lambda match: match.next)

    def _scan(self, index: int, fresh: bytes) -> Iterator[tuple[int, bytes]]:
        """Each match that ends in the fresh letters: how many of them it takes, and its own letters."""
        text, old = self._tails[index] + fresh, len(self._tails[index])
        floor = worth_trying = 0
        end = old + 1
        while end <= len(text):
            if end > worth_trying and len(text) - end >= _FEW:
                # One pass forwards skips all the ends at which there can be no match.
                ahead = self._anywhere.search(text, max(floor, end - LOOK_BACK))
                if not ahead:
                    break
                end, worth_trying = max(end, ahead.start() + 1), ahead.end()
            if found := self._at_end.search(text[max(floor, end - LOOK_BACK) : end]):
                yield end - old, found[0]
                floor = end
            end += 1
        self._tails[index] = text[max(floor, len(text) - LOOK_BACK) :]

    def _place_of(self, seq: int) -> int:
        return bisect_right(self._places, seq, key=lambda place: place[0]) - 1

    def _match(self, column: int, following: int, letters: bytes) -> Match:
        settings, seq = self._settings, following - len(letters)
        start, time = locate_segment(settings, self._places[self._place_of(seq)], seq)
        end, _ = locate_segment(settings, self._places[-1], following)
        return Match(seq, settings.channels[column], following, start, end, time, letters.decode())
