"""Classic sliding-window SAX: each window is z-normalised by itself, and spelled as a word."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core import checks, state
from streamsax.core.arrays import Bytes, as_frames, as_numbers, pieces
from streamsax.core.errors import InputError, SettingError
from streamsax.core.lanes import WIDTH
from streamsax.core.settings import check_setting, checked
from streamsax.patterns.saving import Saveable
from streamsax.patterns.sliding import FILLED, ROWS, SAMPLE, plan_for, slide

MAX_WINDOW = 10**7
"""Of ``window`` times ``channels``: each takes 96 bytes."""

_SIZE = checks.count(1, MAX_WINDOW)


class Words(Saveable):
    """Spells each sliding window of a signal as its last frame arrives.

    >>> spell = Words(window=3, length=3, alphabet=3)
    >>> spell.push([0, 0, 1, 0]).tolist()
    [[0, 0, 2], [0, 2, 0]]
    >>> spell.push(0).tolist(), spell.count
    ([[2, 0, 0]], 3)

    Word ``i`` starts at frame ``i * step``. Given ``channels``, it takes ``(n, channels)`` frames and
    returns ``(words, channels, length)``. A window whose std is within ``noise_floor`` counts as flat.
    """

    _kind = "Words"
    _settings = ("window", "length", "alphabet", "step", "channels", "noise_floor")

    def __init__(
        self,
        window: int,
        length: int,
        alphabet: int,
        step: int = 1,
        channels: int | Sequence[str] | None = None,
        noise_floor: float = 0.0,
    ) -> None:
        self.window: int = checked("window", _SIZE, window)
        self.length: int = checked("length", _SIZE, length)
        self.alphabet: int = check_setting("alphabet", alphabet)
        self.step: int = checked("step", _SIZE, step)
        self._names = () if channels is None else check_setting("channels", channels)
        self.channels = len(self._names) or None
        self.noise_floor: float = check_setting("noise_floor", noise_floor)
        width = self.channels or 1
        if self.length > self.window:
            raise SettingError(f"length must be at most window, {self.window}, not {self.length}")
        if self.window * width > MAX_WINDOW:
            raise SettingError(f"window must be at most {MAX_WINDOW // width:,} for {width} channels")
        self._plan = plan_for(self.window, self.length, self.alphabet, self.noise_floor)
        self._tables = np.zeros((width, ROWS, 2 * self.window + WIDTH))
        self._marks = np.zeros((width, 2), np.int64)
        self.frames = 0
        """How many have been pushed."""

    @property
    def count(self) -> int:
        """How many words have been returned."""
        return self._words_in(self.frames)

    def _words_in(self, frames: int) -> int:
        return max(0, (frames - self.window) // self.step + 1)

    def push(self, frames: ArrayLike) -> Bytes:
        """Take samples, or one. Returns ``(words finished, length)`` symbols."""
        width = len(self._tables)
        frames = as_frames(frames, width, self._names)
        before = self.count
        words = np.empty((self._words_in(self.frames + len(frames)) - before, width, self.length), np.uint8)
        for piece in pieces(frames):
            done = self.count
            due = self.window - 1 + done * self.step - self.frames
            slide(self._tables, self._marks, piece, *self._plan, due, self.step, words[done - before :])
            self.frames += len(piece)
        return words if self.channels else words[:, 0]

    def restart(self) -> None:
        """Forget all frames, so that no window spans a break in the signal."""
        self._marks[:] = self.frames = 0

    def save(self) -> state.State:
        filled = self._marks[:, FILLED]
        return {"frames": self.frames, "filled": filled, "samples": self._tables[:, SAMPLE, : filled.max()]}

    def load(self, saved: state.State) -> None:
        """The sums follow from the samples that the tables held, so they are taken again."""
        self.restart()
        self.frames, width = int(saved["frames"]), len(self._tables)
        filled, samples = saved["filled"].astype(np.int64), saved["samples"].astype(np.float64)
        state.require(filled.shape == (width,) and samples.shape == (width, filled.max()), "a window is cut")
        state.require(0 <= self.frames < 2**62 and filled.max() < 2 * self.window, "a window is overfull")
        state.require(np.minimum(filled, self.window) == min(self.frames, self.window), "a window is cut")
        no_words = np.empty((0, 1, self.length), np.uint8)
        for channel in range(width):
            own, held = slice(channel, channel + 1), samples[channel, : filled[channel]].reshape(-1, 1)
            slide(self._tables[own], self._marks[own], held, *self._plan, len(held), 1, no_words)


def words(
    x: ArrayLike, window: int, length: int, alphabet: int, step: int = 1, noise_floor: float = 0.0
) -> Bytes:
    """The word of every ``step``-th window of ``x``, as ``(words, length)`` symbols.

    >>> from streamsax import letters
    >>> [letters(word) for word in words([0, 0, 1, 0, 0, 0], 3, 3, 3)]
    ['aac', 'aca', 'caa', 'bbb']

    ``(frames, channels)`` gives ``(words, channels, length)``.
    """
    series = as_numbers(x, "x")
    if series.ndim not in (1, 2):
        raise InputError(f"x must be 1-D or (frames, channels), but has shape {series.shape}")
    if checked("window", _SIZE, window) > len(series):
        raise SettingError(f"window must be at most the {len(series)} frames of x, not {window}")
    channels = series.shape[1] if series.ndim == 2 else None
    return Words(window, length, alphabet, step, channels, noise_floor).push(series)
