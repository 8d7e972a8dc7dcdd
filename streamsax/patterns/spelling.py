"""A stream's step that spells its sliding windows, for ``word`` events and for the commonest words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.core import checks, state
from streamsax.core.alphabet import LETTER_TABLE
from streamsax.core.arrays import Floats, Ints
from streamsax.core.events import Event
from streamsax.core.settings import Settings
from streamsax.patterns.runs import NO_WORD, SLACK, run_starts
from streamsax.patterns.steps import Run
from streamsax.patterns.words import Words

if TYPE_CHECKING:
    from streamsax.patterns.frequent import FrequentWords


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
        self._names, window = np.array(settings.channels, object), settings.window_samples
        length, count = settings.word_length, len(self._names)
        self._words = Words(window, length, settings.alphabet, settings.step, count, settings.noise_floor)
        self._slack, self._emits = SLACK[settings.reduce], settings.emits_words
        self._kept = np.full((count, length), NO_WORD)
        self._open: list[Word | None] = [None] * count
        self._last_start = 0
        self._segment = 1 if settings.timed else int(settings.segment)
        each = settings.segment if settings.timed else 1 / settings.rate if settings.rate else 0
        self._window_seconds = (window - 1) * each
        self.frequent: FrequentWords | None = None
        if settings.motifs:
            from streamsax.patterns import frequent

            self.frequent = frequent.FrequentWords(settings.channels, length)

    def push(self, run: Run) -> list[Event]:
        spell = self._words
        first_frame = spell.count * spell.step
        first_row = first_frame - spell.frames
        words = spell.push(run.samples)
        if not len(words):
            return []
        seq, start, _ = run.locate(first_row)
        self._last_start = start + (len(words) - 1) * spell.step
        positions = run_starts(words, self._kept, self._slack)
        if not len(positions):
            return []
        rows, channels = np.divmod(positions, len(self._names))
        letters = words[rows, channels].tobytes().translate(LETTER_TABLE)
        offsets = rows * spell.step
        # Words and segments both count their frames from the last gap.
        seqs = (offsets + (seq * self._segment + first_frame % self._segment)) // self._segment
        places = seqs, start + offsets, self._times(run, first_row, rows)
        if self.frequent:
            self.frequent.extend(channels, letters, *places)
        return self._begin(channels, letters, *places) if self._emits else []

    def _times(self, run: Run, first_row: int, rows: Ints) -> Floats:
        """Of these words, or NaN. Channels share the work."""
        # A window's first frame may have come in an earlier push, and its stated time is gone. The
        # time of its last is at hand in any chunking.
        times = np.bincount(rows).astype(np.float64)
        [distinct] = times.nonzero()
        lasts = distinct * self._words.step + (first_row + self._words.window - 1)
        times[distinct] = [time for _, _, time in map(run.locate, lasts.tolist())]
        return times[rows] - self._window_seconds

    def _begin(self, channels: Ints, letters: bytes, seqs: Ints, starts: Ints, times: Floats) -> list[Event]:
        """Start new runs. Returns those that they end or, where no word is dropped, the runs themselves."""
        window, step, still_open = self._words.window, self._words.step, self._open
        texts = np.frombuffer(letters, np.uint8).astype(np.uint32).view(f"U{self._words.length}").tolist()
        names, firsts, ends = self._names[channels].tolist(), starts.tolist(), (starts + window).tolist()
        known = [time if time == time else None for time in times.tolist()]
        begun = map(Word, seqs.tolist(), firsts, known, names, texts, firsts, ends)
        if self._slack < 0:
            return [*begun]
        events: list[Event] = []
        for channel, word in zip(channels.tolist(), begun, strict=True):
            ended, still_open[channel] = still_open[channel], word
            if ended:
                # On noise, most runs are of one window.
                if (last := word.start - step) != ended.last:
                    ended.last, ended.end = last, last + window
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
                self._open[channel] = Word(int(seq), int(start), time, name, str(letters), -1, -1)
        if self.frequent:
            self.frequent.load(saved["frequent"])
