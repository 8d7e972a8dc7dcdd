"""`SurpriseDetector`: `streamsax.Surprise` for river's dicts."""

from collections.abc import Hashable
from typing import Any

from river import base

from streamsax.core.checks import MAX_CHANNELS
from streamsax.core.errors import InputError
from streamsax.core.settings import check_setting
from streamsax.patterns.surprise import Surprise
from streamsax.river.frames import samples_in


class SurpriseDetector(base.AnomalyDetector):
    """Scores each frame of a time series from 0 to 1 by how new the words that end with it are.

    Each numeric feature is a channel with a past of its own, and the score is that of the most surprising.
    One that is absent waits where it is, and other features are ignored. It needs no scaler and no limits.

    Parameters
    ----------
    threshold
        The score that is an alarm. For a while after one, only something far stranger scores as high.

    Examples
    --------
    >>> detector = SurpriseDetector()
    >>> for value in [0, 1, 4, 9] * 200:
    ...     detector.learn_one({"load": value})
    >>> detector.score_one({"load": 0}), detector.score_one({"load": 30}) > 0.9
    (0.0, True)

    """

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold = check_setting("threshold", threshold)
        self._channels: dict[Hashable, Surprise] = {}

    def learn_one(self, x: dict[Any, Any]) -> None:
        samples, channels = samples_in(x), self._channels
        if new := [name for name in samples if name not in channels]:
            if len(channels) + len(new) > MAX_CHANNELS:
                raise InputError(f"SurpriseDetector follows up to {MAX_CHANNELS:,} features")
            channels.update({name: Surprise(1, self.threshold) for name in new})
        for name, sample in samples.items():
            channels[name].take(sample)

    def score_one(self, x: dict[Any, Any]) -> float:
        known = self._channels
        scores = [
            known[name].take(sample, learn=False) for name, sample in samples_in(x).items() if name in known
        ]
        return max(scores, default=0.0)
