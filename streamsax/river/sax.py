"""`SAX`: a river transformer from numbers to symbols."""

import hashlib
from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
from numpy.typing import ArrayLike
from river import base
from river.utils import dataframe

from streamsax.core import checks
from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import FLOAT, Bytes, Floats, as_numbers
from streamsax.core.errors import InputError, SettingError
from streamsax.core.settings import DECLARED, Settings, checked
from streamsax.river.pool import Pool
from streamsax.river.streams import Streams

MAX_KEYS = 1_000_000


class SAX(base.Transformer):
    """Turns each numeric feature into the symbol of its latest finished segment.

    Each key is a channel with segments and cuts of its own, so keys may come and go. `transform_one`
    changes nothing, and counts ``x`` itself as the latest frame whether or not it has just been learnt. So a
    prediction sees the segment that ``x`` finishes or, if it finishes none, the one before.

    Parameters
    ----------
    segment
        Frames a symbol, or a duration such as ``"60s"``.
    alphabet
        How many symbols there are: 8, unless cuts are given.
    time
        The feature that holds each frame's time, for a duration as ``segment``.
    max_keys
        Past so many keys, the one that has been absent longest is forgotten.
    settings
        Further settings of a stream, such as ``cuts``, ``memory``, ``hold`` or ``difference``.

    Examples
    --------
    >>> sax = SAX(segment=2, alphabet=4)
    >>> for load in [0, 0, 9, 9, 4]:
    ...     sax.learn_one({"load": load, "site": "north"})
    >>> sax.transform_one({"load": 4}), sax.transform_one({"load": 3})
    ({'load': 3}, {'load': 1})

    """

    def __init__(
        self,
        segment: int | str = 8,
        alphabet: int | None = None,
        time: Hashable | None = None,
        max_keys: int = 10_000,
        **settings: Any,
    ) -> None:
        own = Settings.of(
            {"segment": segment, **settings, **({} if alphabet is None else {"alphabet": alphabet})}
        )
        for name in settings:
            if name == "channels" or DECLARED[name].metadata["group"] == "patterns":
                raise SettingError(f"{name} is a setting of Stream, not of SAX, which gives each key symbols")
        if own.timed and time is None and not own.rate:
            raise SettingError("a duration as segment needs time, the feature that holds the times, or rate")
        if time is not None and not own.timed:
            raise SettingError("time needs a duration as segment, such as 60s")
        self.segment, self.alphabet, self.time, self.settings = segment, own.alphabet, time, settings
        self.max_keys = checked("max_keys", checks.count(1, MAX_KEYS), max_keys)
        is_conditioned = any(DECLARED[name].metadata["group"] == "conditioning" for name in own.changed())
        self._keys = (
            Streams(own, self.max_keys, time) if own.timed or is_conditioned else Pool(own, self.max_keys)
        )
        self._batch: tuple[Any, Bytes] | None = None
        """What identifies the rows that were learnt last, and their symbols."""

    def learn_one(self, x: dict[Any, Any]) -> None:
        self._keys.learn(x)
        self._batch = None

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, int]:
        """A key is left out until it has finished a segment, and while its latest had no sample."""
        return self._keys.view(x)

    def learn_many(self, X: Any) -> None:
        """Learn a data frame's rows in order. A null is a missing sample."""
        keys, samples, times = self._read(dataframe.into_frame(X))
        if samples.size:
            self._batch = _identity(keys, samples, times), self._keys.learn_rows(keys, samples, times)

    def transform_many(self, X: Any) -> Any:
        """A data frame of symbols as integers, with a null for none.

        The rows that `learn_many` has just learnt get the symbols that they had on the way, so a pipeline
        learns from a batch what it would from single rows. Any other row is taken by itself as the next
        frame, as `transform_one` takes it.
        """
        frame = dataframe.into_frame(X)
        keys, samples, times = self._read(frame)
        if self._batch and self._batch[0] == _identity(keys, samples, times):
            symbols = self._batch[1]
        else:
            symbols = np.empty(samples.shape, np.uint8)
            for row, values in enumerate(samples.tolist()):
                x = dict(zip(keys, values, strict=True))
                seen = self._keys.view({**x, self.time: times[row]} if times else x)
                symbols[row] = [seen.get(key, MISSING) for key in keys]
        columns = np.where(symbols == MISSING, np.nan, symbols).T
        table: Any = dataframe.to_native_frame(dict(zip(keys, columns, strict=True)), like=frame)
        # As floats they would be other categories than `transform_one` gives: "load_3.0", not "load_3".
        if frame.implementation.is_pandas_like():
            return table.astype("Int64")
        whole = narwhals.all().fill_nan(None).cast(narwhals.Int64)
        return dataframe.into_frame(table).with_columns(whole).to_native()

    def _read(self, frame: Any) -> tuple[tuple[Hashable, ...], Floats, list[Any]]:
        """The keys of the numeric columns, their samples, and the times if there is such a feature."""
        if self.time is not None and self.time not in frame.columns:
            raise InputError(f"there is no column {self.time!r} of times")
        columns = {
            key: column
            for key in frame.columns
            if key != self.time and (column := _numbers_in(frame.get_column(key))) is not None
        }
        samples = np.empty((len(frame), len(columns)), FLOAT)
        for index, column in enumerate(columns.values()):
            samples[:, index] = column
        return tuple(columns), samples, [] if self.time is None else frame.get_column(self.time).to_list()


def _numbers_in(column: Any) -> ArrayLike | None:
    """pandas holds numbers as objects after a stray null, or when it has turned a mixed table around."""
    if column.dtype.is_numeric() or column.dtype.is_boolean():
        return np.asarray(column.cast(narwhals.Float64).to_numpy())
    try:
        return as_numbers(column.to_numpy()) if column.dtype == narwhals.Object else None
    except InputError:
        return None


def _identity(keys: tuple[Hashable, ...], samples: Floats, times: list[Any]) -> tuple[Any, ...]:
    return keys, hashlib.sha256(samples.data).digest(), times
