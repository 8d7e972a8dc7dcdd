"""river's dicts as frames and back."""

import math
import struct
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import is_pandas_null
from streamsax.core.errors import InputError

Features = Mapping[Any, Any]
Frame = dict[Hashable, float]

_SAMPLE = struct.Struct("d")


def samples_in(x: Features) -> Frame:
    """The features that are numbers. A null is a missing sample."""
    frame = {}
    for key, value in x.items():
        if type(value) is float:
            frame[key] = value
        elif value is None:
            frame[key] = math.nan
        elif not isinstance(value, str):
            try:
                [frame[key]] = _SAMPLE.unpack(_SAMPLE.pack(value))
            except struct.error:
                if is_pandas_null(type(value)):
                    frame[key] = math.nan
    return frame


def is_part(frame: Frame, whole: Frame) -> bool:
    return all(
        key in whole and (value == whole[key] or (value != value and whole[key] != whole[key]))
        for key, value in frame.items()
    )


def shown(keys: Iterable[Hashable], symbols: Iterable[int]) -> dict[Any, int]:
    """river's way to say that a feature is missing is to leave it out."""
    return {key: symbol for key, symbol in zip(keys, symbols, strict=True) if symbol != MISSING}


def make_room(states: dict[Hashable, Any], keys: tuple[Hashable, ...], most: int) -> dict[Hashable, Any]:
    """Mark the keys as the latest, and take out as many of the longest absent as the new ones need."""
    if len(keys) > most:
        raise InputError(f"a frame has {len(keys):,} keys, and max_keys is {most:,}")
    new = len(keys)
    for key in keys:
        if key in states:
            states[key], new = states.pop(key), new - 1
    return {key: states.pop(key) for key in list(islice(states, max(0, len(states) + new - most)))}
