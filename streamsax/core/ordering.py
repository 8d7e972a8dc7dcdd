"""Readings of a timed stream wait here, in time order, until their segment closes.

- A segment closes when a reading, or the caller, is ``lateness`` past its end.
- A reading for an open segment takes its place in order. One for a closed segment is late, and dropped.
- A reading with the time of a waiting one is a repeat. Its values replace those.
- A late reading is a *stray* if it lies well inside the clock's last leap forward (the first reading
  counts as one), or over a day behind. Three strays in a row, in rising order, show that the clock was
  wrong or has been reset.
"""

from typing import Any

import numpy as np

from streamsax.core import state
from streamsax.core.arrays import Floats
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.settings import Settings

WAITING_VALUES = 65536
WITNESSES = 3
_LEAP_SEGMENTS = 8
_DAY = 86400.0

# The kernel's registers. Readings timed before CLOSED are final: they fill the rows up to FIRST_OPEN.
SEGMENT, LATENESS, LEAP, MOST = range(4)
NEWEST, CLOSED, LEAP_FROM, LEAP_TO, SINCE_LEAP, SIZE, FIRST_OPEN, STRAYS, LATE, REPEATED = range(4, 14)
_REGISTERS = 14


@inline
def segment_at(time: float, segment: float) -> float:
    """The whole ``k`` with ``k * segment <= time < (k + 1) * segment``, as those products round."""
    index = np.floor(time / segment)
    return float(index + ((index + 1) * segment <= time) - (index * segment > time))


class WaitingRoom:
    """Rows hold a time and then a frame. The first `WITNESSES` rows are kept for strays."""

    __slots__ = ("_rows", "registers")

    def __init__(self, settings: Settings) -> None:
        columns = 1 + len(settings.channels)
        leap = _LEAP_SEGMENTS * settings.segment + settings.lateness
        self.registers = np.zeros(_REGISTERS)
        self.registers[:NEWEST] = (
            settings.segment,
            settings.lateness,
            leap,
            max(256, WAITING_VALUES // columns),
        )
        self._rows = np.zeros((WITNESSES + 8, columns))
        self._restart()

    def _restart(self) -> None:
        self.registers[NEWEST : STRAYS + 1] = -np.inf, -np.inf, np.inf, np.inf, 0, WITNESSES, WITNESSES, 0

    def admit(self, times: Floats, frames: Floats) -> tuple[int, bool]:
        """Returns how many readings were dealt with, and whether a segment closed or the clock was reset."""
        taken, changed = _admit(self.registers, self._rows, times, frames)
        if taken < 0:
            size = int(self.registers[SIZE])
            self._rows = np.concatenate(
                [self._rows[:size], np.zeros((size + len(times), self._rows.shape[1]))]
            )
            taken, changed = _admit(self.registers, self._rows, times, frames)
        return taken, changed

    def close_until(self, time: float) -> None:
        if self.registers[NEWEST] > -np.inf:
            _close_until(self.registers, self._rows, time)

    def release(self) -> tuple[Floats, Floats, float]:
        """The times and frames that are final, and the time before which no more can come."""
        times, frames, closed, size = _release(self.registers, self._rows)
        if len(self._rows) > 8 * size + 64:
            self._rows = self._rows[: 2 * size].copy()
        return times, frames, closed

    @property
    def was_reset(self) -> bool:
        return bool(self.registers[STRAYS] == WITNESSES)

    @property
    def is_wild(self) -> bool:
        """Whether the strays go back on a leap that too few readings have followed to be believed."""
        return bool(self.registers[SINCE_LEAP] < WITNESSES and self._rows[0, 0] > self.registers[LEAP_FROM])

    def restart(self) -> tuple[Floats, Floats]:
        """Forget the old clock and what waits on it. Returns the strays, which are no longer late."""
        self.registers[LATE] += self.registers[SIZE] - 2 * WITNESSES
        self._restart()
        return self._rows[:WITNESSES, 0].copy(), self._rows[:WITNESSES, 1:].copy()

    def save(self) -> state.State:
        return {"registers": self.registers[NEWEST:], "rows": self._rows[: int(self.registers[SIZE])]}

    def load(self, saved: Any) -> None:
        registers, rows = self.registers, saved["rows"].astype(np.float64)
        state.restore(registers[NEWEST:], saved["registers"])
        state.require(
            rows.ndim == 2 and rows.shape[1] == self._rows.shape[1], "readings have the wrong shape"
        )
        state.require(
            WITNESSES == registers[FIRST_OPEN] <= registers[SIZE] == len(rows), "readings are miscounted"
        )
        state.require(registers[STRAYS] in range(WITNESSES), "strays are miscounted")
        state.require(
            np.isfinite(rows[:, 0]).all() and not np.isnan(registers).any(), "a time is not a number"
        )
        self._rows = rows


@helper
def _close_before(registers: Floats, rows: Floats, time: float) -> None:
    registers[CLOSED] = max(registers[CLOSED], time)
    first = int(registers[FIRST_OPEN])
    while first < registers[SIZE] and rows[first, 0] < time:
        first += 1
    registers[FIRST_OPEN] = first


@kernel()
def _close_until(registers: Floats, rows: Floats, time: float) -> None:
    _close_before(registers, rows, segment_at(time, registers[SEGMENT]) * registers[SEGMENT])


@inline
def _write(rows: Floats, row: int, time: float, frames: Floats, index: int, fresh: bool) -> None:
    rows[row, 0] = time
    for channel in range(frames.shape[1]):
        if fresh or abs(frames[index, channel]) < np.inf:
            rows[row, 1 + channel] = frames[index, channel]


@inline
def _note_late(registers: Floats, rows: Floats, time: float, frames: Floats, index: int) -> None:
    registers[LATE] += 1
    leap, strays = registers[LEAP], int(registers[STRAYS])
    if not (
        registers[LEAP_FROM] < time < registers[LEAP_TO] - leap or time < registers[NEWEST] - _DAY - leap
    ):
        registers[STRAYS] = 0
    elif not strays or time != rows[strays - 1, 0]:
        strays = strays if strays and time > rows[strays - 1, 0] else 0
        _write(rows, strays, time, frames, index, True)
        registers[STRAYS] = strays + 1


@inline
def _note_newest(registers: Floats, rows: Floats, time: float) -> None:
    if time > registers[NEWEST] + registers[LEAP]:
        registers[LEAP_FROM], registers[LEAP_TO], registers[SINCE_LEAP] = registers[NEWEST], time, 0
    registers[SINCE_LEAP] += 1
    registers[NEWEST] = time
    segment = registers[SEGMENT]
    _close_before(registers, rows, segment_at(time - registers[LATENESS], segment) * segment)


@kernel(
    array_of(np.float64),
    array_of(np.float64, 2),
    array_of(np.float64, readonly=True),
    array_of(np.float64, 2, readonly=True),
)
def _admit(registers: Floats, rows: Floats, times: Floats, frames: Floats) -> tuple[int, bool]:
    if registers[SIZE] + len(times) > len(rows):
        return -1, False
    closed = registers[CLOSED]
    for index in range(len(times)):
        time = times[index]
        if time < registers[CLOSED]:
            _note_late(registers, rows, time, frames, index)
            if registers[STRAYS] == WITNESSES:
                return index + 1, True
            continue
        registers[STRAYS] = 0
        first, size = int(registers[FIRST_OPEN]), int(registers[SIZE])
        place = size
        while place > first and rows[place - 1, 0] > time:
            place -= 1
        if place > first and rows[place - 1, 0] == time:
            registers[REPEATED] += 1
            _write(rows, place - 1, time, frames, index, False)
            continue
        for row in range(size, place, -1):
            for column in range(rows.shape[1]):
                rows[row, column] = rows[row - 1, column]
        _write(rows, place, time, frames, index, True)
        registers[SIZE] = size + 1
        if size - first >= registers[MOST]:
            _close_before(registers, rows, rows[(first + size) // 2, 0])
        if time > registers[NEWEST]:
            _note_newest(registers, rows, time)
    return len(times), registers[CLOSED] > closed


@kernel()
def _release(registers: Floats, rows: Floats) -> tuple[Floats, Floats, float, int]:
    first, size = int(registers[FIRST_OPEN]), int(registers[SIZE])
    times, frames = np.empty(first - WITNESSES), np.empty((first - WITNESSES, rows.shape[1] - 1))
    for row in range(WITNESSES, first):
        times[row - WITNESSES] = rows[row, 0]
        for column in range(1, rows.shape[1]):
            frames[row - WITNESSES, column - 1] = rows[row, column]
    for row in range(first, size):
        for column in range(rows.shape[1]):
            rows[row - len(times), column] = rows[row, column]
    registers[FIRST_OPEN], registers[SIZE] = WITNESSES, size - len(times)
    return times, frames, registers[CLOSED], size - len(times)
