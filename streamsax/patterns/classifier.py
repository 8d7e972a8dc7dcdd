"""SAX-VSM (Senin and Malinchik, 2013): a class is a bag of words, weighted by how well they tell it apart.

A word weighs ``log(1 + count) * log(classes / classes that have it)``. Learning and asking both take time
in proportion to one series' words, however many have been learned.
"""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Floats
from streamsax.patterns.runs import reduce_words
from streamsax.patterns.words import Words

MAX_VOCABULARY = 1 << 20
"""Past this many words the rarer half is forgotten."""

Bag = Counter[Hashable]


def words_for_bag(series: Floats, window: int, length: int, alphabet: int, reduce: str) -> list[bytes]:
    """A series' words, but for repeats and those with a missing symbol. A short series is one window."""
    if len(series) < length:
        return []
    kept = reduce_words(Words(min(window, len(series)), length, alphabet).push(series), reduce).words
    return [word for word in kept.view(f"V{length}").ravel().tolist() if MISSING not in word]


class ClassVectors:
    def __init__(self) -> None:
        self.labels: dict[Hashable, int] = {}
        self._rows: dict[Hashable, int] = {}
        self._counts = np.zeros((0, 0))
        self._squares = np.zeros(0)
        """The squared length of each class's vector."""

    def learn(self, bag: Bag, label: Hashable) -> None:
        if label not in self.labels:
            self.labels[label] = len(self.labels)
            self._replace(np.pad(self._counts, [(0, 0), (0, 1)]))
        known = self._rows
        rows = np.array([known.setdefault(word, len(known)) for word in bag], np.intp)
        if len(known) > len(self._counts):
            self._counts = np.pad(self._counts, [(0, len(known)), (0, 0)])
        self._squares -= _squares(self._counts[rows])
        self._counts[rows, self.labels[label]] += list(bag.values())
        self._squares += _squares(self._counts[rows])
        if len(known) > MAX_VOCABULARY:
            self._forget_rare()

    def _forget_rare(self) -> None:
        words = list(self._rows)
        common = np.argsort(-self._counts.sum(axis=1), kind="stable")[: len(words) // 2]
        self._rows = {words[row]: new for new, row in enumerate(common.tolist())}
        self._replace(self._counts[common])

    def _replace(self, counts: Floats) -> None:
        self._counts, self._squares = counts, _squares(counts)

    def similarities(self, bag: Bag) -> Floats:
        """The cosine between the bag and each class, in the order of `labels`."""
        rows = np.array([self._rows.get(word, -1) for word in bag], np.intp)
        counts = np.array(list(bag.values()), float)
        products = counts[rows >= 0] @ _weights(self._counts[rows[rows >= 0]])
        lengths = np.sqrt(np.maximum(self._squares, 0) * (counts @ counts))
        return np.array(products / np.maximum(lengths, 1e-9))


def _weights(counts: Floats) -> Floats:
    having = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1)
    return np.array(np.log1p(counts) * np.log(counts.shape[1] / having))


def _squares(counts: Floats) -> Floats:
    return np.array(np.square(_weights(counts)).sum(axis=0))
