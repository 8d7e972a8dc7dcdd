"""EDF, EDF+ and BDF, through edfio: a table for each rate. Times count from the start of the recording.

edfio is given the header and a few records at a time, since it would load a whole BDF file. The fields
that describe the patient and date the recording are never read.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.errors import InputError
from streamsax.sources.roles import Role
from streamsax.sources.table import BATCH_BYTES, Batch, Notes, Table, Want, column_names, tidy

_FIXED_HEADER = 256
_TRIGGER_BITS = 0xFFFF  # The rest of BioSemi's Status tells of the amplifier.
_ONSET = re.compile(rb"[+-]\d+(\.\d*)?")


def tables(path: Path, notes: Notes) -> list[Table]:
    file = _File(path, notes)
    rates = list(dict.fromkeys(signal.sampling_frequency for signal in file.signals))
    found = []
    for rate in rates:
        every = {
            name: Want.NUMBER
            for name, signal in zip(file.names, file.signals, strict=True)
            if signal.sampling_frequency == rate
        }
        batches = partial(file.batches, rate)
        table = Table(next(batches(every)), batches, f"{rate:g}Hz" if len(rates) > 1 else "", rate)
        table.roles = {name: Role.EVENT for name in every if file.is_bdf and name == "Status"}
        found.append(table)
    return found


class _File:
    def __init__(self, path: Path, notes: Notes) -> None:
        self._path = path
        with path.open("rb") as file:
            fixed = file.read(_FIXED_HEADER)
            self.is_bdf = fixed[:1] == b"\xff"
            count = fixed[252:].strip(b" \0")
            if len(fixed) == _FIXED_HEADER and not count.isdigit():
                raise InputError("it is not EDF or BDF: its header has no count of signals")
            self._header = fixed + file.read(_FIXED_HEADER * int(count or 0)) if count.isdigit() else fixed
        if len(fixed) < _FIXED_HEADER or len(self._header) < _FIXED_HEADER * (int(count) + 1):
            raise InputError("it is truncated within its header")
        try:
            self._measure(int(count), notes)
            self.signals = self._parse(0, 1).signals
            self.names = column_names(signal.label for signal in self.signals)
            if not self.signals or self._duration <= 0:
                raise InputError("it holds annotations, but no signals")
            self._onsets, self._annotations = self._timeline(notes)
        except InputError:
            raise
        except (ValueError, ArithmeticError, IndexError) as error:
            raise InputError(f"it is damaged, or not EDF or BDF: {error}") from None

    def _measure(self, count: int, notes: Notes) -> None:
        """Where the records lie, and the annotations within each."""
        header, at = self._header, _FIXED_HEADER + 216 * count
        sizes = [int(header[at + 8 * k :][:8]) * (3 if self.is_bdf else 2) for k in range(count)]
        labels = [header[_FIXED_HEADER + 16 * k :][:16] for k in range(count)]
        if min(sizes) <= 0:
            raise InputError("it is damaged: a signal has no samples")
        self._timekeeping = [
            sum(sizes[:k]) for k in range(count) if labels[k].startswith(b"DF Annotations", 1)
        ]
        self._record_bytes, self._duration = sum(sizes), float(header[244:252])
        stated = int(header[236:244])
        self._records, spare = divmod(self._path.stat().st_size - len(header), self._record_bytes)
        self._step = max(1, BATCH_BYTES // 2 // self._record_bytes)
        if not self._records:
            raise InputError("it is truncated: it has a header, but no whole record")
        if self._records < stated or spare:
            whole = f"{self._records:,} whole records" + (f" of {stated:,}" if stated > self._records else "")
            notes.add("the end", f"the file is truncated after {whole}")

    def _bytes(self, first: int, count: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(len(self._header) + first * self._record_bytes)
            return file.read(min(count, self._records - first) * self._record_bytes)

    def _parse(self, first: int, count: int) -> Any:
        data = self._bytes(first, count)
        records = f"{len(data) // self._record_bytes:<8}".encode()
        header = (
            self._header[:184]
            + f"{len(self._header):<8}".encode()
            + self._header[192:236]
            + records
            + self._header[244:]
        )
        read: Any = edfio.read_bdf if self.is_bdf else edfio.read_edf
        return read(header + data, header_encoding="latin-1")

    def _timeline(self, notes: Notes) -> tuple[Floats, list[tuple[float, str]]]:
        """When each record starts, and the annotations, which may be stored far from what they mark."""
        onsets = np.arange(self._records, dtype=np.float64) * self._duration
        annotations, origin = [], 0.0
        for first in range(0, self._records if self._timekeeping else 0, self._step):
            data = self._bytes(first, self._step)
            starts = [
                _ONSET.match(data, at + self._timekeeping[0])
                for at in range(0, len(data), self._record_bytes)
            ]
            if not first and starts[0]:
                origin = float(starts[0][0])
            if self._header[192:197].endswith(b"+D") and all(starts):
                onsets[first : first + len(starts)] = [float(start[0]) - origin for start in starts if start]
            try:  # edfio counts from the first record that it is given.
                annotations += [
                    (onsets[first] + note.onset, tidy(note.text))
                    for note in self._parse(first, self._step).annotations
                ]
            except (ValueError, IndexError):
                notes.add("damaged annotations", f"the first are in records from {first:,} on")
        return onsets, sorted(note for note in annotations if note[1])

    def batches(self, rate: float, wants: Mapping[str, Want]) -> Iterator[Batch]:
        per_record = round(rate * self._duration)
        within = np.arange(per_record) / rate
        marks = [
            (self._frame_at(onset, rate, per_record), text, float(onset)) for onset, text in self._annotations
        ]
        pauses = np.flatnonzero(np.abs(np.diff(self._onsets) - self._duration) > 0.5 / rate) + 1
        for first in range(0, self._records, self._step):
            signals = dict(zip(self.names, self._parse(first, self._step).signals, strict=True))
            times = (self._onsets[first : first + self._step, None] + within).ravel()
            start, stop = first * per_record, first * per_record + len(times)
            yield Batch(
                len(times),
                {name: self._values(name, signals[name]) for name in wants},
                min(1.0, (first + self._step) / self._records),
                times,
                [(frame - start, text, onset) for frame, text, onset in marks if start <= frame < stop],
                [
                    (int(record - first) * per_record, "pause")
                    for record in pauses
                    if first <= record < first + self._step
                ],
            )

    def _frame_at(self, onset: float, rate: float, per_record: int) -> int:
        record = max(int(np.searchsorted(self._onsets, onset, "right")) - 1, 0)
        frame = record * per_record + min(max(round((onset - self._onsets[record]) * rate), 0), per_record)
        return int(min(frame, self._records * per_record - 1))

    def _values(self, name: str, signal: Any) -> Floats:
        if self.is_bdf and name == "Status":
            return np.array(signal.digital & _TRIGGER_BITS, np.float64)
        with warnings.catch_warnings(action="ignore"):  # A signal with no range stays in its digital units.
            return np.asarray(signal.data)
