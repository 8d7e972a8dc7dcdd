"""PAA over spans of time: each value weighs as long as it stood, which is at most ``hold``."""

from typing import Any

import numpy as np

from streamsax.core import state
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.estimators import symbolize
from streamsax.core.jit import expanded, helper, inline, kernel
from streamsax.core.lanes import WIDTH, finite, groups_of, lesser, load, load_first, store, where
from streamsax.core.ordering import segment_at
from streamsax.core.settings import Settings
from streamsax.core.tally import (
    TALLY_FIELDS,
    added,
    anchored,
    blurred,
    empty_tally,
    load_tally,
    new_summaries,
    relative_rounding,
    store_tally,
    summarise,
)

# The kernel's registers. OPEN is a segment's number since time 0, and REACHED how far it is tallied.
SEGMENT, HOLD, OPEN, REACHED, HELD_UNTIL, READINGS, OPEN_READINGS = range(7)
_VALUE, _MAGNITUDE, _EXPIRY = range(3)
_REGISTERS = 7
_TILE = 256


@expanded
def _parts(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The registers, the held values and the tallies."""
    lanes = (len(values) - _REGISTERS) // (3 + TALLY_FIELDS)
    tallies_at = _REGISTERS + 3 * lanes
    return values[:_REGISTERS], values[_REGISTERS:tallies_at].reshape(3, lanes), values[tallies_at:]


class TimedSegments:
    """All in one array, which opens with the registers, since a fleet has many thousands of these."""

    __slots__ = ("registers",)

    def __init__(self, settings: Settings) -> None:
        lanes = -(-len(settings.channels) // WIDTH) * WIDTH
        self.registers = np.zeros(_REGISTERS + (3 + TALLY_FIELDS) * lanes)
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
    ) -> tuple[int, int, int, float, Bytes, Floats]:
        """Take ordered readings, and time up to ``until``, as far as a silence or ``most`` segments.

        Returns the readings taken; the silent segments passed at the end, or -1 if more segments are
        ready; and the first frame, time, symbols and means of the segments closed.
        """
        room = min(most, _TILE)
        return _close(self.registers, buffer, times, frames, raw, gain, until, room)

    def save(self) -> list[Floats]:
        return [self.registers[OPEN:]]

    def load(self, saved: Any) -> None:
        for own, theirs in zip(self.save(), saved, strict=True):
            state.restore(own, theirs)
        segment, hold, opened, reached, held_until, readings, open_readings = self.registers[:_REGISTERS]
        state.require(0 <= readings < 2**53 and 0 <= open_readings < 2**53, "readings are miscounted")
        is_sound = abs(opened) < 2**52 and opened * segment <= reached and held_until <= reached + hold
        state.require(is_sound or np.isnan(opened), "the open segment is out of place")


@helper
def _tally_until(registers: Floats, held: Floats, tallies: Floats, time: float) -> None:
    columns, reached = held.shape[1], registers[REACHED]
    for group in range(columns // WIDTH):
        at = group * WIDTH
        weight = lesser(load(held, _EXPIRY * columns + at), time) - reached
        samples = where(weight > 0.0, load(held, _VALUE * columns + at), np.nan)
        tally = added(
            anchored(load_tally(tallies, group), samples), samples, where(weight > 0.0, weight, 0.0)
        )
        store_tally(tallies, group, blurred(tally, samples, load(held, _MAGNITUDE * columns + at)))
    registers[REACHED] = time


@inline
def _hold(
    registers: Floats, held: Floats, time: float, frames: Floats, raw: Floats, gain: float, row: int
) -> None:
    columns, channels = held.shape[1], frames.shape[1]
    expiry = registers[HELD_UNTIL] = time + registers[HOLD]
    for at in range(0, columns, WIDTH):
        samples = load_first(frames, row * channels + at, channels - at)
        magnitude = abs(load_first(raw, row * channels + at, channels - at)) * gain
        present = finite(samples)
        store(held, _VALUE * columns + at, where(present, samples, load(held, _VALUE * columns + at)))
        store(
            held, _MAGNITUDE * columns + at, where(present, magnitude, load(held, _MAGNITUDE * columns + at))
        )
        store(held, _EXPIRY * columns + at, where(present, expiry, load(held, _EXPIRY * columns + at)))
    registers[OPEN_READINGS] += 1


@helper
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
    room: int,
) -> tuple[int, int, int, float, Bytes, Floats]:
    registers, held, tallies = _parts(values)
    segment, channels = registers[SEGMENT], frames.shape[1]
    step = groups_of(channels) * WIDTH
    if np.isnan(registers[OPEN]) and len(times):
        _open(registers, tallies, segment_at(times[0], segment))
    start, began = int(registers[READINGS]), registers[OPEN] * segment
    summaries = new_summaries(room, channels)
    taken = done = silent = 0
    while not np.isnan(registers[OPEN]):
        time = times[taken] if taken < len(times) else until
        end = (registers[OPEN] + 1) * segment
        if time < end:
            if taken == len(times):
                break
            _tally_until(registers, held, tallies, time)
            _hold(registers, held, time, frames, raw, gain, taken)
            taken += 1
        elif not registers[OPEN_READINGS] and registers[HELD_UNTIL] <= registers[REACHED]:
            silent = int(segment_at(time, segment) - registers[OPEN])
            _open(registers, tallies, segment_at(time, segment))
            break
        elif done == room:
            silent = -1
            break
        else:
            _tally_until(registers, held, tallies, end)
            relative = relative_rounding(registers[OPEN_READINGS] + 1)
            for group in range(step // WIDTH):
                summarise(load_tally(tallies, group), relative, summaries, done * step + group * WIDTH)
            done += 1
            _open(registers, tallies, registers[OPEN] + 1)
    symbols, means = np.empty((done, channels), np.uint8), np.empty((done, channels))
    symbolize(buffer, summaries, step, 1, symbols, means)
    return taken, silent, start, began, symbols, means
