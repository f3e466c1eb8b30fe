"""The centre and scale of one column, from a list of each epoch's values."""

import numpy as np


class Column:
    def __init__(self, is_tight):
        self.centre, self.scale, self.is_tight = 0.0, 1.0, is_tight
        self.length, self.wait = 2, 16 if is_tight else 64
        self.n_rows = self.n_alarms = self.doubt = self.last = self.last_wild = 0
        self.values, self.n_news = [], 0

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
            self.length, self.values, self.n_news = 4, [], 0
        elif distance <= 200:
            self.n_news += value != self.last or distance >= 16
            self.last = value
            self.values.append(value)
            if self.n_news == self.length:
                self.review(np.array(self.values))
                self.length, self.values, self.n_news = min(2 * self.length, 4096), [], 0

    def review(self, values):
        clipped = np.clip(values, self.centre - 16 * self.scale, self.centre + 16 * self.scale)
        mean, spread = np.clip(clipped.mean(), values.min(), values.max()), clipped.std()
        extent, is_young = np.ptp(values), self.length <= max(256, 2 * self.wait)
        widest = 1.5 if self.is_tight else 4
        if not is_young and (self.length > 2048 or not self.is_tight):
            widest = 8
        narrowest = 1.5 if self.is_tight and self.length >= 16 else 1 / 16
        if is_young and self.length >= self.wait and 1e-100 < extent < narrowest * self.scale:
            scale = np.clip(spread, extent / 8, extent / 2)
        elif spread > widest * self.scale:
            scale = spread
        elif abs(mean - self.centre) > widest * self.scale:
            scale = self.scale
        else:
            return
        self.centre, self.scale, self.is_tight = mean, scale, True
