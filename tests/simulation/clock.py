"""Time that passes only when someone waits."""

import heapq
from itertools import count


class Clock:
    def __init__(self):
        self.now = 0.0
        self._timers, self._order = [], count()

    def after(self, seconds, work):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), work))

    def every(self, seconds, work):
        """For as long as `work` returns something true."""
        self.after(seconds, lambda: work() and self.every(seconds, work))

    def sleep(self, seconds):
        end = self.now + seconds
        while self._timers and self._timers[0][0] <= end:
            due, _, work = heapq.heappop(self._timers)
            self.now = max(self.now, due)
            work()
        self.now = max(self.now, end)
