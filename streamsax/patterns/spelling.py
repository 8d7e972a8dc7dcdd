"""A stream's step that spells its sliding windows, for ``word`` events and for the commonest words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.core import checks, state
from streamsax.core.alphabet import LETTER_TABLE
from streamsax.core.events import Event
from streamsax.core.settings import Settings
from streamsax.patterns.runs import NO_WORD, SLACK, run_starts
from streamsax.patterns.steps import Run
from streamsax.patterns.words import Words

if TYPE_CHECKING:
    from streamsax.patterns.frequent import FrequentWords

Place = tuple[int, int, float | None]


@dataclass(slots=True)
class Word(Event):
    """The word of the windows that start at frames ``start`` through ``last``, and reach up to ``end``."""

    type = "word"
    start: int
    time: float | None
    channel: str
    word: str
    last: int
    end: int


class Spelling:
    def __init__(self, settings: Settings) -> None:
        self._names, window = settings.channels, settings.window_samples
        length, count = settings.word_length, len(self._names)
        self._words = Words(window, length, settings.alphabet, settings.step, count, settings.noise_floor)
        self._slack, self._emits = SLACK[settings.reduce], settings.emits_words
        self._kept = np.full((count, length), NO_WORD)
        self._open: list[Word | None] = [None] * count
        self._last_start = 0
        each = settings.segment if settings.timed else 1 / settings.rate if settings.rate else 0
        self._window_seconds = (window - 1) * each
        self.frequent: FrequentWords | None = None
        if settings.motifs:
            from streamsax.patterns import frequent

            self.frequent = frequent.FrequentWords(self._names, length)

    def push(self, run: Run) -> list[Event]:
        spell = self._words
        first_row = spell.count * spell.step - spell.frames
        words = spell.push(run.samples)
        if not len(words):
            return []
        positions = run_starts(words, self._kept, self._slack)
        self._last_start = run.locate(first_row + (len(words) - 1) * spell.step)[1]
        if not len(positions):
            return []
        rows, channels = np.divmod(positions, len(self._names))
        text = words[rows, channels].tobytes().translate(LETTER_TABLE)
        # Channels share the work of placing a row.
        distinct = list(dict.fromkeys(rows.tolist()))
        places = [self._place(run, first_row + row * spell.step) for row in distinct]
        which = np.searchsorted(distinct, rows)
        if self.frequent:
            self.frequent.extend(channels, text, places, which)
        if not self._emits:
            return []
        return self._begin(channels.tolist(), text.decode(), [places[index] for index in which.tolist()])

    def _place(self, run: Run, row: int) -> Place:
        # A window's first frame may have come in an earlier push, and its stated time is gone. The
        # time of its last is at hand in any chunking.
        seq, start, _ = run.locate(row)
        time = run.locate(row + self._words.window - 1)[2]
        return seq, start, None if time is None else time - self._window_seconds

    def _begin(self, channels: list[int], text: str, places: list[Place]) -> list[Event]:
        """Start new runs. Returns those that they end or, where no word is dropped, the runs themselves."""
        window, length, step = self._words.window, self._words.length, self._words.step
        names, still_open = self._names, self._open
        events: list[Event] = []
        for at, channel, (seq, start, time) in zip(
            range(0, len(text), length), channels, places, strict=True
        ):
            word = Word(seq, start, time, names[channel], text[at : at + length], start, start + window)
            if self._slack < 0:
                events.append(word)
                continue
            ended, still_open[channel] = still_open[channel], word
            if ended:
                ended.last, ended.end = start - step, start - step + window
                events.append(ended)
        return events

    def flush(self) -> list[Event]:
        ended = [word for word in self._open if word]
        for word in ended:
            word.last, word.end = self._last_start, self._last_start + self._words.window
        self._open = [None] * len(self._names)
        self._kept[:] = NO_WORD
        return [*ended]

    def interrupt(self) -> list[Event]:
        self._words.restart()
        return self.flush()

    def save(self) -> state.State:
        return {
            "words": self._words.save(),
            "kept": self._kept,
            "open": [word and [word.seq, word.start, word.time, word.word] for word in self._open],
            "last_start": self._last_start,
            "frequent": self.frequent and self.frequent.save(),
        }

    def load(self, saved: Any) -> None:
        self._words.load(saved["words"])
        state.restore(self._kept, saved["kept"])
        self._last_start = int(saved["last_start"])
        for channel, (name, word) in enumerate(zip(self._names, saved["open"], strict=True)):
            if word:
                seq, start, time, letters = word
                time = checks.optional(checks.number)(time)
                self._open[channel] = Word(int(seq), int(start), time, name, str(letters), 0, 0)
        if self.frequent:
            self.frequent.load(saved["frequent"])
