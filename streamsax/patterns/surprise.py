"""`Surprise`: frames in, anomaly scores out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core import state
from streamsax.core.arrays import FLOAT, Floats, as_frames, pieces
from streamsax.core.settings import check_setting
from streamsax.patterns import novelty
from streamsax.patterns.saving import Saveable


class Surprise(Saveable):
    """Scores each frame from 0 to 1 by how new the words that end with it are, using only the past.

    >>> beat = [0, 1, 4, 9, 0, 0, 0, 0] * 100
    >>> scores = Surprise(channels=1).push([*beat, 9, 4, 1, 0, *beat])[:, 0]
    >>> int(np.argmax(scores >= 0.5))
    803

    A score that reaches ``threshold`` is an alarm. For the next 128 frames only something far stranger
    scores as high, so that one event gives one alarm. The first 256 frames, and missing ones, score 0.
    """

    _kind = "Surprise"
    _settings = ("channels", "threshold")

    def __init__(self, channels: int | Sequence[str] = 1, threshold: float = 0.5) -> None:
        self._names = check_setting("channels", channels)
        self.channels = count = len(self._names)
        self.threshold: float = check_setting("threshold", threshold)
        self._channels = np.zeros(count, novelty.CHANNEL)
        self._buffer = self._channels.view(np.uint8)
        self._channels["usual"] = np.nan
        for ranges in (self._channels, self._channels["tallies"]):
            ranges["low"], ranges["high"] = np.inf, -np.inf
        self._lines = np.full((count, novelty.LINE_AT[-1] + 1), np.nan)

    def take(self, sample: float, learn: bool = True) -> float:
        """`push` or `peek` for one sample of the first channel, spared the cost of arrays."""
        return novelty.score_one(self._buffer, self._lines, sample, self.threshold, learn)

    def push(self, frames: ArrayLike) -> Floats:
        """Take ``(n, channels)`` frames, or one. Returns ``(n, channels)`` scores."""
        return self._score(frames, learn=True)

    def peek(self, frames: ArrayLike) -> Floats:
        """The score that each of these would get as the next frame. Nothing is learned."""
        return self._score(frames, learn=False)

    def _score(self, frames: ArrayLike, learn: bool) -> Floats:
        frames = as_frames(frames, self.channels, self._names)
        scores, row = np.empty(frames.shape), 0
        for piece in (frames,) if frames.dtype is FLOAT and frames.flags.carray else pieces(frames):
            novelty.score(self._buffer, self._lines, piece, self.threshold, learn, scores[row:])
            row += len(piece)
        return scores

    def save(self) -> state.State:
        samples = self._lines[:, : novelty.END]
        ahead = np.arange(novelty.END) >= novelty.FIRST + self._channels["age"][:, None] % novelty.SLACK
        return {"channels": self._buffer, "samples": np.where(ahead, np.nan, samples)}

    def load(self, saved: state.State) -> None:
        state.restore(self._buffer, saved["channels"])
        state.restore(self._lines[:, : novelty.END], saved["samples"])
        state.require((self._channels["age"] >= 0) & (self._channels["age"] < 2**62), "an age is wrong")
        novelty.redraw(self._lines)
