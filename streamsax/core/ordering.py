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
from streamsax.core.arrays import FLOAT, Floats
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.lanes import WIDTH, load_first, store_first
from streamsax.core.settings import Settings

WAITING_VALUES = 65536
WITNESSES = 3
_LEAP_SEGMENTS = 8
_DAY = 86400.0

# The kernel's registers. Readings timed before CLOSED are final: they fill the rows up to FIRST_OPEN.
SEGMENT, LATENESS, LEAP, MOST = range(4)
NEWEST, CLOSED, LEAP_FROM, LEAP_TO, SINCE_LEAP, SIZE, FIRST_OPEN, STRAYS, LATE, REPEATED = range(4, 14)
_REGISTERS = 14

Rows = tuple[Floats, Floats]
"""Times, and their frames."""


@inline
def segment_at(time: float, segment: float) -> float:
    """The whole ``k`` with ``k * segment <= time < (k + 1) * segment``, as those products round."""
    index = np.floor(time / segment)
    return float(index + ((index + 1) * segment <= time) - (index * segment > time))


class WaitingRoom:
    """A row is a time and a frame. The first `WITNESSES` rows are kept for strays."""

    __slots__ = ("_frames", "_times", "registers")

    def __init__(self, settings: Settings) -> None:
        channels = len(settings.channels)
        leap = _LEAP_SEGMENTS * settings.segment + settings.lateness
        most = max(256, WAITING_VALUES // (1 + channels))
        self.registers = np.zeros(_REGISTERS)
        self.registers[:NEWEST] = settings.segment, settings.lateness, leap, most
        self._times, self._frames = np.zeros(WITNESSES + 8), np.zeros((WITNESSES + 8, channels))
        self._restart()

    def _restart(self) -> None:
        self.registers[NEWEST : STRAYS + 1] = -np.inf, -np.inf, np.inf, np.inf, 0, WITNESSES, WITNESSES, 0

    def _resize(self, rows: int) -> None:
        times, frames, size = self._times, self._frames, int(self.registers[SIZE])
        self._times, self._frames = np.empty(rows), np.empty((rows, frames.shape[1]))
        self._times[:size], self._frames[:size] = times[:size], frames[:size]

    def admit(self, times: Floats, frames: Floats) -> tuple[int, bool]:
        """Returns how many readings were dealt with, and whether a segment closed or the clock was reset."""
        taken, changed = _admit(self.registers, self._times, self._frames, times, frames)
        if taken < 0:
            self._resize(2 * int(self.registers[SIZE]) + len(times))
            return self.admit(times, frames)
        return taken, changed

    def close_until(self, time: float) -> None:
        if self.registers[NEWEST] > -np.inf:
            _close_until(self.registers, self._times, time)

    def release(self) -> tuple[Floats, Floats, float]:
        """The times and frames that are final, and the time before which no more can come."""
        times, frames, closed, size = _release(self.registers, self._times, self._frames)
        if len(self._times) > 8 * size + 64:
            self._resize(2 * size)
        return times, frames, closed

    @property
    def was_reset(self) -> bool:
        return bool(self.registers[STRAYS] == WITNESSES)

    @property
    def is_wild(self) -> bool:
        """Whether the strays go back on a leap that too few readings have followed to be believed."""
        return bool(self.registers[SINCE_LEAP] < WITNESSES and self._times[0] > self.registers[LEAP_FROM])

    def restart(self) -> tuple[Floats, Floats]:
        """Forget the old clock and what waits on it. Returns the strays, which are no longer late."""
        self.registers[LATE] += self.registers[SIZE] - 2 * WITNESSES
        self._restart()
        return self._times[:WITNESSES].copy(), self._frames[:WITNESSES].copy()

    def save(self) -> state.State:
        size = int(self.registers[SIZE])
        return {
            "registers": self.registers[NEWEST:],
            "times": self._times[:size],
            "frames": self._frames[:size],
        }

    def load(self, saved: Any) -> None:
        registers, channels = self.registers, self._frames.shape[1]
        times, frames = saved["times"].astype(FLOAT), saved["frames"].astype(FLOAT, "C")
        state.restore(registers[NEWEST:], saved["registers"])
        state.require(frames.shape == (*times.shape, channels) and times.ndim == 1, "readings are misshapen")
        state.require(
            WITNESSES == registers[FIRST_OPEN] <= registers[SIZE] == len(times), "readings are miscounted"
        )
        state.require(registers[STRAYS] in range(WITNESSES), "strays are miscounted")
        state.require(np.isfinite(times).all() and not np.isnan(registers).any(), "a time is not a number")
        self._times, self._frames = times, frames


@inline
def _copy(source: Floats, start: int, target: Floats, to: int, count: int) -> None:
    """By flat positions, from the front."""
    for done in range(0, count, WIDTH):
        store_first(target, to + done, count - done, load_first(source, start + done, count - done))


@inline
def _copy_rows(source: Rows, start: int, target: Rows, to: int, count: int) -> None:
    channels = source[1].shape[1]
    _copy(source[0], start, target[0], to, count)
    _copy(source[1], start * channels, target[1], to * channels, count * channels)


@helper
def _close_before(registers: Floats, times: Floats, time: float) -> None:
    registers[CLOSED] = max(registers[CLOSED], time)
    first, beyond = int(registers[FIRST_OPEN]), int(registers[SIZE])
    while first < beyond:
        middle = (first + beyond) // 2
        first, beyond = (middle + 1, beyond) if times[middle] < time else (first, middle)
    registers[FIRST_OPEN] = first


@kernel()
def _close_until(registers: Floats, times: Floats, time: float) -> None:
    _close_before(registers, times, segment_at(time, registers[SEGMENT]) * registers[SEGMENT])


@inline
def _note_late(registers: Floats, room: Rows, given: Rows, index: int) -> None:
    registers[LATE] += 1
    time, leap, strays = given[0][index], registers[LEAP], int(registers[STRAYS])
    if not (
        registers[LEAP_FROM] < time < registers[LEAP_TO] - leap or time < registers[NEWEST] - _DAY - leap
    ):
        registers[STRAYS] = 0
    elif not strays or time != room[0][strays - 1]:
        strays = strays if strays and time > room[0][strays - 1] else 0
        _copy_rows(given, index, room, strays, 1)
        registers[STRAYS] = strays + 1


@inline
def _count_rising(times: Floats, leap: float) -> int:
    """How many of the first times come in order, with no leap."""
    count = 1
    while count < len(times):
        before, time = times[np.uint64(count - 1)], times[np.uint64(count)]
        if time <= before or time > before + leap:
            break
        count += 1
    return count


@inline
def _note_newest(registers: Floats, times: Floats, rising: Floats) -> None:
    if rising[0] > registers[NEWEST] + registers[LEAP]:
        registers[LEAP_FROM], registers[LEAP_TO], registers[SINCE_LEAP] = registers[NEWEST], rising[0], 0
    registers[SINCE_LEAP] += len(rising)
    registers[NEWEST] = rising[-1]
    segment = registers[SEGMENT]
    _close_before(registers, times, segment_at(rising[-1] - registers[LATENESS], segment) * segment)


@inline
def _seat(registers: Floats, room: Rows, given: Rows, index: int) -> int:
    """Give a reading its place and, if it is the newest, those that follow it in order. Returns how many."""
    times, frames = room
    time, first, size = given[0][index], int(registers[FIRST_OPEN]), int(registers[SIZE])
    place = size
    while place > first and times[place - 1] > time:
        place -= 1
    if place > first and times[place - 1] == time:
        registers[REPEATED] += 1
        for channel in range(frames.shape[1]):
            if abs(given[1][index, channel]) < np.inf:
                frames[place - 1, channel] = given[1][index, channel]
        return 1
    for row in range(size, place, -1):
        _copy_rows(room, row - 1, room, row, 1)
    is_newest, spare = time > registers[NEWEST], int(registers[MOST]) - (size - first)
    count = _count_rising(given[0][index : index + spare], registers[LEAP]) if is_newest and spare > 1 else 1
    _copy_rows(given, index, room, place, count)
    registers[SIZE] = size + count
    if spare <= 0:
        _close_before(registers, times, times[(first + size) // 2])
    if is_newest:
        _note_newest(registers, times, given[0][index : index + count])
    return count


@kernel(
    array_of(np.float64),
    array_of(np.float64),
    array_of(np.float64, 2),
    array_of(np.float64, readonly=True),
    array_of(np.float64, 2, readonly=True),
)
def _admit(
    registers: Floats, room_times: Floats, room_frames: Floats, times: Floats, frames: Floats
) -> tuple[int, bool]:
    if registers[SIZE] + len(times) > len(room_times):
        return -1, False
    room, given = (room_times, room_frames), (times, frames)
    closed, index = registers[CLOSED], 0
    while index < len(times):
        if times[index] >= registers[CLOSED]:
            registers[STRAYS] = 0
            index += _seat(registers, room, given, index)
            continue
        _note_late(registers, room, given, index)
        index += 1
        if registers[STRAYS] == WITNESSES:
            return index, True
    return index, registers[CLOSED] > closed


@kernel()
def _release(registers: Floats, times: Floats, frames: Floats) -> tuple[Floats, Floats, float, int]:
    first, size = int(registers[FIRST_OPEN]), int(registers[SIZE])
    count = first - WITNESSES
    final = np.empty(count), np.empty((count, frames.shape[1]))
    _copy_rows((times, frames), WITNESSES, final, 0, count)
    _copy_rows((times, frames), first, (times, frames), WITNESSES, size - first)
    registers[FIRST_OPEN], registers[SIZE] = WITNESSES, size - count
    return final[0], final[1], registers[CLOSED], size - count
