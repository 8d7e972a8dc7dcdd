"""PAA over spans of time: each value weighs as long as it stood, which is at most ``hold``."""

from typing import Any

import numpy as np

from streamsax.core import state
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.estimators import parts, symbolize, warming_left
from streamsax.core.jit import expanded, inline, kernel
from streamsax.core.lanes import (
    WIDTH,
    Lanes,
    finite,
    greater,
    groups_of,
    lesser,
    load,
    load_first,
    store,
    where,
)
from streamsax.core.ordering import segment_at
from streamsax.core.settings import Settings
from streamsax.core.tally import (
    TALLY_FIELDS,
    Tally,
    added,
    anchored,
    blurred,
    empty_tally,
    is_anchored,
    load_tally,
    new_summaries,
    relative_rounding,
    store_tally,
    summarise,
)

# The kernel's registers. OPEN is a segment's number since time 0, and REACHED how far it is tallied.
SEGMENT, HOLD, OPEN, REACHED, HELD_UNTIL, READINGS, OPEN_READINGS = range(7)
_REGISTERS = 7

Held = tuple[Lanes, Lanes, Lanes]
"""The values that stand; the magnitude of the raw ones that they came from; when they expire."""
_EXPIRY = 2


@expanded
def _parts(values: Floats) -> tuple[Floats, Floats]:
    """The registers and the held values. The open segment's tallies lie with the estimators."""
    return values[:_REGISTERS], values[_REGISTERS:].reshape(3, (len(values) - _REGISTERS) // 3)


class TimedSegments:
    """All in one array, which opens with the registers, since a fleet has many thousands of these."""

    __slots__ = ("registers",)

    def __init__(self, settings: Settings) -> None:
        lanes = -(-len(settings.channels) // WIDTH) * WIDTH
        self.registers = np.zeros(_REGISTERS + 3 * lanes)
        self.registers[:OPEN] = settings.segment, settings.hold or settings.segment
        self.restart()

    def restart(self) -> None:
        """Let the next reading open a segment, whatever its time."""
        self.registers[OPEN:READINGS] = np.nan, np.nan, -np.inf
        self.registers[READINGS] += self.registers[OPEN_READINGS]
        self.registers[OPEN_READINGS] = 0
        _parts.py_func(self.registers)[1][_EXPIRY] = -np.inf  # type: ignore[attr-defined]

    def close(
        self, buffer: Bytes, times: Floats, frames: Floats, raw: Floats, gain: float, until: float, most: int
    ) -> tuple[int, int, int, float, Bytes, Floats, int]:
        """Take ordered readings, and time up to ``until``, as far as a silence or ``most`` segments.

        Returns the readings taken; the silent segments passed at the end, or -1 if more segments are
        ready; the first frame, time, symbols and means of the segments closed; and `warming_left`.
        """
        return _close(self.registers, buffer, times, frames, raw, gain, until, most)

    def save(self) -> list[Floats]:
        return [self.registers[OPEN:]]

    def load(self, saved: Any) -> None:
        for own, theirs in zip(self.save(), saved, strict=True):
            state.restore(own, theirs)
        segment, hold, opened, reached, held_until, readings, open_readings = self.registers[:_REGISTERS]
        state.require(0 <= readings < 2**53 and 0 <= open_readings < 2**53, "readings are miscounted")
        is_sound = abs(opened) < 2**52 and opened * segment <= reached and held_until <= reached + hold
        state.require(is_sound or np.isnan(opened), "the open segment is out of place")


@inline
def _load_held(held: Floats, at: int) -> Held:
    columns = held.shape[1]
    return load(held, at), load(held, columns + at), load(held, 2 * columns + at)


@inline
def _store_held(held: Floats, at: int, standing: Held) -> None:
    columns = held.shape[1]
    store(held, at, standing[0])
    store(held, columns + at, standing[1])
    store(held, 2 * columns + at, standing[2])


@inline
def _weighed(tally: Tally, standing: Held, since: float, until: float) -> Tally:
    """The tally with the held values, for as much of this time as they stood."""
    value, magnitude, expiry = standing
    weight = lesser(expiry, until) - since
    samples = where(weight > 0.0, value, np.nan)
    if not is_anchored(tally):
        tally = anchored(tally, samples)
    return blurred(added(tally, samples, greater(weight, 0.0)), samples, magnitude)


@inline
def _take_readings(
    registers: Floats,
    held: Floats,
    tallies: Floats,
    times: Floats,
    frames: Floats,
    raw: Floats,
    gain: float,
    first: int,
) -> int:
    """Take those from ``first`` on that lie in the open segment. Returns the first that is left."""
    channels, hold = frames.shape[1], registers[HOLD]
    end, row = (registers[OPEN] + 1) * registers[SEGMENT], first
    for group in range(groups_of(channels)):
        at, row, reached = group * WIDTH, first, registers[REACHED]
        tally, standing = load_tally(tallies, group), _load_held(held, at)
        while row < len(times) and times[np.uint64(row)] < end:
            time = times[np.uint64(row)]
            tally = _weighed(tally, standing, reached, time)
            samples = load_first(frames, row * channels + at, channels - at)
            magnitude = abs(load_first(raw, row * channels + at, channels - at)) * gain
            present = finite(samples)
            standing = (
                where(present, samples, standing[0]),
                where(present, magnitude, standing[1]),
                where(present, time + hold, standing[2]),
            )
            row, reached = row + 1, time
        store_tally(tallies, group, tally)
        _store_held(held, at, standing)
    registers[REACHED], registers[HELD_UNTIL] = times[row - 1], times[row - 1] + hold
    registers[OPEN_READINGS] += row - first
    return row


@inline
def _open(registers: Floats, tallies: Floats, index: float) -> None:
    registers[OPEN], registers[REACHED] = index, index * registers[SEGMENT]
    registers[READINGS] += registers[OPEN_READINGS]
    registers[OPEN_READINGS] = 0
    for group in range(len(tallies) // (TALLY_FIELDS * WIDTH)):
        store_tally(tallies, group, empty_tally())


@kernel()
def _close(
    values: Floats,
    buffer: Bytes,
    times: Floats,
    frames: Floats,
    raw: Floats,
    gain: float,
    until: float,
    most: int,
) -> tuple[int, int, int, float, Bytes, Floats, int]:
    registers, held = _parts(values)
    segment, channels = registers[SEGMENT], frames.shape[1]
    tallies = parts(buffer, channels)[2]
    step = groups_of(channels) * WIDTH
    if np.isnan(registers[OPEN]) and len(times):
        _open(registers, tallies, segment_at(times[0], segment))
    start, began = int(registers[READINGS]), registers[OPEN] * segment
    room = min(most, max(64, 1024 // groups_of(channels)), 64 + len(times))
    summaries = new_summaries(room, channels)
    taken = done = silent = 0
    while not np.isnan(registers[OPEN]):
        time = times[taken] if taken < len(times) else until
        end = (registers[OPEN] + 1) * segment
        if time < end:
            if taken == len(times):
                break
            taken = _take_readings(registers, held, tallies, times, frames, raw, gain, taken)
        elif not registers[OPEN_READINGS] and registers[HELD_UNTIL] <= registers[REACHED]:
            silent = int(segment_at(time, segment) - registers[OPEN])
            _open(registers, tallies, segment_at(time, segment))
            break
        elif done == room:
            silent = -1
            break
        else:
            relative = relative_rounding(registers[OPEN_READINGS] + 1)
            for group in range(step // WIDTH):
                tally = load_tally(tallies, group)
                tally = _weighed(tally, _load_held(held, group * WIDTH), registers[REACHED], end)
                summarise(tally, relative, summaries, done * step + group * WIDTH)
            done += 1
            _open(registers, tallies, registers[OPEN] + 1)
    symbols, means = np.empty((done, channels), np.uint8), np.empty((done, channels))
    symbolize(buffer, summaries, step, 1, symbols, means)
    return taken, silent, start, began, symbols, means, warming_left(buffer)
