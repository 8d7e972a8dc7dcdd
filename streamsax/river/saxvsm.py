"""`SAXVSMClassifier`: whole series in, labels out."""

import re
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from river import base

from streamsax.core.arrays import as_numbers
from streamsax.core.errors import InputError
from streamsax.core.settings import check_setting
from streamsax.patterns.classifier import Bag, ClassVectors, words_for_bag
from streamsax.patterns.words import Words


class SAXVSMClassifier(base.Classifier):
    """Labels a series by the words of its sliding windows, learning one labelled series at a time.

    A series is a list or array, with a column for each channel if it has several; a dict of samples,
    in the natural order of their keys (``t2`` before ``t10``); or a dict or data frame of named channels.

    Parameters
    ----------
    window
        Frames in each sliding window: about the size of the shapes that tell classes apart.
    length
        Symbols in a word.
    alphabet
        How many symbols there are.
    reduce
        Which repeats of a word to drop: ``"exact"``, ``"mindist"`` or ``"none"``.

    Examples
    --------
    >>> model = SAXVSMClassifier(window=4, length=4, alphabet=4)
    >>> model.learn_one([0, 1, 2, 3] * 5, "rising")
    >>> model.learn_one([3, 2, 1, 0] * 5, "falling")
    >>> model.predict_one([90, 70, 50, 30, 90, 70])
    'falling'

    """

    def __init__(self, window: int = 32, length: int = 6, alphabet: int = 4, reduce: str = "exact") -> None:
        checked = Words(window, length, alphabet)
        self.window, self.length, self.alphabet = checked.window, checked.length, checked.alphabet
        self.reduce = check_setting("reduce", reduce)
        self._vectors = ClassVectors()

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Any, y: Any) -> None:
        self._vectors.learn(self._bag(x), y)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Each label's share of the cosine similarities. These rank labels, and are not calibrated."""
        bag, labels = self._bag(x), self._vectors.labels
        if not labels:
            return {}
        cosines = self._vectors.similarities(bag)
        shares = cosines / cosines.sum() if cosines.any() else np.full(len(labels), 1 / len(labels))
        return dict(zip(labels, shares.tolist(), strict=True))

    def _bag(self, x: Any) -> Bag:
        bag = Bag()
        for name, samples in _channels(x).items():
            series = as_numbers(samples, "a series")
            if series.ndim != 1:
                raise InputError(f"a channel of a series must be 1-D, but has shape {series.shape}")
            words = words_for_bag(series, self.window, self.length, self.alphabet, self.reduce)
            bag.update(words if name is None else [(name, word) for word in words])
        return bag


def _channels(x: Any) -> Mapping[Hashable, Any]:
    if not isinstance(x, Mapping):
        array = as_numbers(x, "a series")
        if array.ndim != 2:
            return {None: array}
        names = list(getattr(x, "columns", range(array.shape[1])))
        if len(set(names)) < len(names):
            raise InputError("the columns of a series must have names that differ from each other")
        x = dict(zip(names, array.T, strict=True))
    elif not np.iterable(next(iter(x.values()), None)):
        return {None: [x[key] for key in _in_natural_order(tuple(x))]}
    # A lone channel is the same whatever it is called.
    return (
        {None: next(iter(x.values()))}
        if len(x) == 1
        else {key: x[key] for key in _in_natural_order(tuple(x))}
    )


@lru_cache(8)
def _in_natural_order(keys: tuple[Any, ...]) -> list[Any]:
    def parts(key: Any) -> list[Any]:
        return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", str(key)))]

    try:
        return sorted(keys, key=parts if any(isinstance(key, str) for key in keys) else None)
    except TypeError:
        raise InputError("the keys of a series must have an order, as numbers, times or names do") from None
