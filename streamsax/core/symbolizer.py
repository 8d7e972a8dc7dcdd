"""`Symbolizer`: arrays in, symbols out."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core import state
from streamsax.core.alphabet import MISSING, normal_cuts
from streamsax.core.arrays import BYTE, FLOAT, Bytes, Floats, as_frames, as_numbers, pieces
from streamsax.core.channel import UNDECIDED
from streamsax.core.errors import InputError, SettingError
from streamsax.core.estimators import (
    Estimators,
    count_steady,
    push_frames,
    read_moments,
    read_quantiles,
    skip_segments,
)
from streamsax.core.settings import DECLARED, Settings

NOTHING = np.empty((0, 0))


class Symbolizer:
    """Turns frames into symbols as they arrive: one for each channel, as each segment ends.

    >>> sax = Symbolizer(channels=1, segment=2, alphabet=4)
    >>> sax.push([0, 0, 9, 9, 4, 4, -1])[:, 0].tolist()
    [2, 3, 1]
    >>> sax.push(-1).tolist()
    [[0]]

    It takes ``segment``, ``alphabet``, ``cuts``, ``memory``, ``freeze_after`` and ``noise_floor``. Use
    it from one thread at a time: separate symbolizers run in parallel.
    """

    __slots__ = ("_estimators", "_width", "buffer", "filled", "segment", "settings", "warming_left")

    def __init__(
        self,
        channels: int | Sequence[str],
        segment: int = DECLARED["segment"].default,  # type: ignore[assignment]
        alphabet: int | None = None,
        **settings: Any,
    ) -> None:
        given = {"channels": channels, "segment": segment, **settings}
        checked = Settings.of(given if alphabet is None else {**given, "alphabet": alphabet})
        for name in settings:
            if DECLARED[name].metadata["group"] not in ("signal", "symbols"):
                raise SettingError(f"{name} is a setting of Stream, not of Symbolizer")
        if checked.timed:
            raise SettingError("segment must be a count of frames here: a duration needs a Stream")
        self._start(checked)

    @classmethod
    def within(cls, settings: Settings) -> Self:
        """The symbolizer of a stream with these settings."""
        symbolizer = cls.__new__(cls)
        symbolizer._start(settings)
        return symbolizer

    def _start(self, settings: Settings) -> None:
        self.settings = settings
        self.segment = 1 if settings.timed else int(settings.segment)
        self.filled = 0
        """Frames in the open segment."""
        self.warming_left = 0
        """As of the last kernel that finished segments."""
        self._width = len(settings.channels)
        self._estimators = Estimators(settings)
        self.buffer = self._estimators.buffer

    def push(self, frames: ArrayLike) -> Bytes:
        """Take ``(n, channels)`` frames, or one. Returns ``(segments finished, channels)`` symbols."""
        frames = as_frames(frames, self._width, self.settings.channels)
        symbols = np.empty(((self.filled + len(frames)) // self.segment, self._width), BYTE)
        if frames.dtype is FLOAT and frames.flags.carray:
            self.fill(frames, NOTHING, 0.0, symbols, NOTHING)
            return symbols
        row = 0
        for piece in pieces(frames):
            row += self.fill(piece, NOTHING, 0.0, symbols[row:], NOTHING)
        return symbols

    def fill(self, frames: Floats, raw: Floats, gain: float, symbols: Bytes, means: Floats) -> int:
        """The unchecked heart of `push`, which `Stream` calls too. Returns how many rows it wrote."""
        self.warming_left = push_frames(
            self.buffer, frames, raw, gain, self.segment, self.filled, symbols, means
        )
        rows, self.filled = divmod(self.filled + len(frames), self.segment)
        return rows

    def skip(self, segments: int) -> None:
        """Let whole segments pass with no samples."""
        skip_segments(self.buffer, self._width, segments)

    @property
    def channels(self) -> list[str]:
        return list(self.settings.channels)

    @property
    def alphabet(self) -> int:
        return self.settings.alphabet

    @property
    def mean(self) -> Floats:
        """Of each channel's remembered samples."""
        return np.array(read_moments(self.buffer, self._width, self.filled > 0)[0])

    @property
    def std(self) -> Floats:
        """Of each channel's remembered samples, with ``ddof=0``."""
        return np.array(read_moments(self.buffer, self._width, self.filled > 0)[1])

    @property
    def cuts(self) -> Floats:
        """``(channels, alphabet - 1)``, in the signal's units: those that will judge the next segment."""
        return self._estimators.cuts.copy()

    @property
    def steady(self) -> int:
        """How many segments the present cuts are sure to judge."""
        return count_steady(self.buffer, self._width)

    def quantile(self, q: ArrayLike) -> Floats:
        """Of each channel's remembered segment means: ``(channels,)``, or a column for each of several."""
        shares = as_numbers(q, "q").astype(FLOAT)
        if shares.ndim > 1 or not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"q must be from 0 to 1, not {q!r}")
        rising, order = np.unique(shares, return_inverse=True)
        return read_quantiles(self.buffer.copy(), self._width, rising)[:, order]

    def freeze(self) -> None:
        """Keep the cuts as they are. A channel that has none yet gets as long to learn as the others had."""
        estimators = self._estimators
        if np.isnan(estimators.cuts).all():
            raise InputError("there are no cuts to freeze yet: push at least one segment first")
        frozen_at, plan = estimators.channels["frozen_at"], estimators.plan
        frozen_at[frozen_at != UNDECIDED] = 0
        plan["freeze_after"] = min(plan["freeze_after"], plan["segments"])
        plan["warm_at"] = min(plan["warm_at"], plan["segments"])

    def decode(self, symbols: ArrayLike) -> Floats:
        """A typical value for each symbol under the present cuts, and NaN for a missing one."""
        rows = as_frames(symbols, self._width)
        rows = np.where(np.isnan(rows), MISSING, rows)
        if not np.isin(rows, [*range(self.alphabet), MISSING]).all():
            raise InputError(f"symbols must be whole numbers from 0 to {self.alphabet - 1}, or MISSING")
        cuts, normal = self.cuts, normal_cuts(self.alphabet)
        # The outer symbols have one cut each: go as far beyond it as a normal distribution would.
        beyond = NormalDist().inv_cdf(1 - 0.5 / self.alphabet) - normal[-1]
        if self.alphabet > 2:
            reach = np.diff(cuts)[:, [0, -1]] * beyond / (normal[-1] - normal[-2])
        else:
            reach = np.nan_to_num(np.diff(self.quantile([0.25, 0.75])) / 2, nan=beyond)
        typical = np.full((self._width, MISSING + 1), np.nan)
        typical[:, 0], typical[:, self.alphabet - 1] = cuts[:, 0] - reach[:, 0], cuts[:, -1] + reach[:, -1]
        typical[:, 1 : self.alphabet - 1] = cuts[:, :-1] / 2 + cuts[:, 1:] / 2
        return typical[np.arange(self._width), rows.astype(np.intp)].reshape(np.shape(symbols))

    def save(self) -> state.State:
        if not self.filled and not self.settings.timed:
            self._estimators.tallies[:] = 0  # Spent, and all that would tell one chunking from another.
        return {"filled": self.filled, "estimators": self.buffer}

    def load(self, saved: state.State) -> None:
        self._estimators.load(saved["estimators"])
        self.filled = int(saved["filled"])
        state.require(0 <= self.filled < self.segment, "the open segment is overfull")

    def to_bytes(self) -> bytes:
        """All the state, versioned and checksummed."""
        return state.pack("Symbolizer", {"settings": self.settings.changed(), **self.save()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with state.unpack("Symbolizer", data) as saved:
            symbolizer = cls.within(Settings.of(saved["settings"]))
            symbolizer.load(saved)
        return symbolizer

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        given = {"channels": self._width, **self.settings.changed()}
        return f"Symbolizer({', '.join(f'{name}={value!r}' for name, value in given.items())})"
