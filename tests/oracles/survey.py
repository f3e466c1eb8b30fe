"""The centre and scale of one column, from a list of each epoch's values."""

import numpy as np


class Column:
    def __init__(self, is_tight):
        self.centre, self.scale, self.is_tight = 0.0, 1.0, is_tight
        self.length, self.wait = 2, 16 if is_tight else 64
        self.n_rows = self.n_alarms = self.doubt = self.last = self.last_wild = 0
        self.values, self.news, self.reaches, self.near = [], [], [], []

    def observe(self, value):
        if abs(value) < 1e100:
            self.weigh(value, abs(value - self.centre) / self.scale, self.length > 16)
        self.n_rows += 1

    def weigh(self, value, distance, is_settled):
        if distance > 200:
            self.doubt += 1 / 32 if is_settled and value == self.last_wild else 1
            self.last_wild = value
        elif distance > 16:
            self.doubt += self.is_tight or self.n_rows < 64
        elif is_settled or value != self.last:
            self.doubt = max(self.doubt - 0.1, 0)
        patience = min(max(self.length / 2, 2.5 * (len(self.values) > 16)), 16)
        if distance > 16 and self.doubt >= patience:
            self.scale, self.is_tight = abs(value - self.centre), True
            self.n_alarms += 1
            self.wait, self.doubt, self.last = 4 ** min(self.n_alarms, 5), 0, value
            self.length, self.values, self.news = 4, [], []
        elif distance <= 200:
            self.news += [value] * bool(value != self.last or distance > 16)
            self.last = value
            self.values.append(value)
            self.near += [value] * bool(distance <= 16)
            if len(self.news) == self.length:
                following = self.review(np.array(self.values)) or 2 * self.length
                self.length, self.values, self.news = min(following, 4096), [], []

    def review(self, values):
        """Gives the next epoch's length, if that is not twice this one's."""
        clipped = np.clip(values, self.centre - 16 * self.scale, self.centre + 16 * self.scale)
        mean, spread = np.clip(clipped.mean(), values.min(), values.max()), clipped.std()
        extent, is_young = np.ptp(values), self.length <= max(256, 2 * self.wait)
        reach = np.mean(np.minimum(abs(np.array(self.news) - self.centre) / self.scale, 1))
        self.reaches.append(reach * (self.length > 16))
        if self.is_tight:
            widest = 1.5 if self.length <= 2048 else 8
            is_small = is_young and extent < (1.5 if self.length >= 16 else 1 / 16) * self.scale
        else:
            widest = 4 if is_young else 8
            is_small = is_young and extent < 1 / 16
        near = self.near or [0.0]
        before, swing, level = self.scale, np.ptp(near), (max(near) + min(near)) / 2
        evidence = self.length / 2048 * (not self.is_tight and 64 <= self.length <= 2048)
        if is_small and self.length >= self.wait and extent > 1e-100:
            self.scale = np.clip(spread, extent / 8, extent / 2)
        elif max(self.reaches) < 0.08 * evidence:
            self.scale, self.wait, self.is_tight = reach, 16, True
            return 16 if is_young or spread > 4 * reach else 4096
        elif 0 < swing < min(0.5 * max(abs(level), 0.5) * np.sqrt(evidence), 2 * extent):
            mean, self.scale = level, np.clip(spread, swing / 8, swing / 4)
        elif spread > widest * self.scale:
            self.scale = spread
        elif abs(mean - self.centre) <= widest * self.scale:
            return None
        self.centre, self.wait, self.is_tight = mean, self.wait if self.is_tight else 16, True
        return min(2 * self.length, 16) if self.scale < before / 8 else None
