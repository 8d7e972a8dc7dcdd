"""Streaming SAX as one would first write it."""

from river import stats


class RiverLoop:
    """The obvious build: a running variance of the samples, and a P² quantile of the means for each cut."""

    def __init__(self, channels):
        self.channels = [(stats.Var(), [stats.Quantile(k / 8) for k in range(1, 8)]) for _ in range(channels)]
        self.sums, self.filled = [0.0] * channels, 0

    def push(self, frame):
        for index, sample in enumerate(frame):
            self.channels[index][0].update(sample)
            self.sums[index] += sample
        self.filled += 1
        if self.filled < 8:
            return None
        symbols = []
        for total, (_, quantiles) in zip(self.sums, self.channels, strict=True):
            for quantile in quantiles:
                quantile.update(total / 8)
            symbols.append(sum(quantile.get() <= total / 8 for quantile in quantiles))
        self.sums, self.filled = [0.0] * len(frame), 0
        return symbols
