"""Lost frames, seen from a sample counter that wraps."""

import numpy as np

from streamsax.core.arrays import Floats

RESET = -1
LONGEST_PACKET = 16
"""Frames that may share one count: a Ganglion sends 2 at a time, and a Muse 12."""
_NO_LOSS_IS_LONGER = 10**7


def counts(values: Floats, share: float = 0.8) -> bool:
    """Whether these are whole numbers that mostly go up by one, or by two as on a Cyton with a Daisy."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    whole = bool(np.all(np.abs(values - np.round(values)) < 0.1))
    steps = np.round(steps)
    return whole and len(steps) > 0 and max(np.mean(steps == 1), np.mean(steps == 2)) >= share


def counts_packets(values: Floats) -> bool:
    """Whether these count either frames or packets of frames, though many be lost."""
    changed = values[np.diff(values, prepend=np.nan) != 0]
    return len(changed) * LONGEST_PACKET >= len(values) and counts(changed, 0.45)


def wraps(values: Floats) -> bool:
    """Whether this counts up to 127 or 255 and starts again, as a headset's counter does."""
    ends = values[:-1][np.diff(values) < 0]
    return len(ends) > 0 and counts(values, 0.9) and float(np.median(ends)) in (127, 254, 255)


class Counter:
    """Follows one stream's counter. It learns the step, the wrap and a packet's size from the values."""

    def __init__(self) -> None:
        self._last = self._wraps_after = np.nan
        self._low, self._top = np.inf, -np.inf
        self._step = 0.0
        self._sizes = np.zeros(LONGEST_PACKET + 1, np.int64)  # how many packets have had each
        self._unchanged = 0

    def losses(self, values: Floats) -> list[tuple[int, int]]:
        """``(row, frames lost before it)``, with `RESET` where the counter cannot say how many.

        >>> Counter().losses(np.array([126.0, 127, 0, 3]))
        [(3, 2)]
        """
        values = np.where(np.isfinite(values), np.round(values), np.nan)
        before = np.concatenate([[self._last], values[:-1]])
        steps = values - before
        self._last = values[-1]
        self._low = float(np.fmin.reduce(values, initial=self._low))
        self._top = float(np.fmax.reduce(values, initial=self._top))
        if self._step != 1 and (steps > 0).any():
            self._step = 2.0 if np.mean(steps[steps > 0] % 2 == 0) > 0.9 else 1.0
        step = self._step or 1.0
        size, odd = self._packet_size(steps), np.flatnonzero((steps > step) | (steps < 0))
        if (size == 2 and self._top <= 200) or (self._low, self._top) == (0, 101):
            # A Ganglion numbers a hundred packets, from 0, 1, 100 or 101, with a lone 0 between rounds.
            found = [(int(row), max(int(steps[row]) % 100 - 1, 0)) for row in odd]
        else:
            found = [(int(row), self._lost(before[row], values[row], step)) for row in odd]
        return [(row, lost if lost == RESET else lost * size) for row, lost in found if lost]

    def _packet_size(self, steps: Floats) -> int:
        """The commonest number of frames with one count."""
        edges = np.concatenate([[-self._unchanged], np.flatnonzero(steps != 0)])
        self._unchanged = len(steps) - int(edges[-1])
        self._sizes += np.bincount(np.diff(edges).clip(max=LONGEST_PACKET), minlength=len(self._sizes))
        return int(np.argmax(self._sizes[1:])) + 1

    def _lost(self, before: float, after: float, step: float) -> int:
        if after > before:
            lost = (after - before) // step - 1
            return int(lost) if lost < _NO_LOSS_IS_LONGER else RESET
        # Some counters wrap to 1, and a Ganglion's shows 0 only once.
        if before >= self._top and after <= 1 and (after <= self._low or self._top == 200):
            self._wraps_after = before
            return 0
        span = self._top + step
        if self._wraps_after != self._top:
            span = 1 << int(max(self._top - 1, 1)).bit_length()
            if self._top + step < span * 0.9:
                return RESET
        lost = (after + span - before) // step - 1
        return int(max(lost, 0)) if lost * step < span / 2 and lost < _NO_LOSS_IS_LONGER else RESET
