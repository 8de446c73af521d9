import time

from retentiond.base.clock import Clock


class FakeClock(Clock):
    def __init__(self, start=None):
        self.wall, self.elapsed = start or time.time(), 0.0

    def now(self):
        return self.wall

    def steady(self):
        return self.elapsed

    def advance(self, seconds):
        self.wall += seconds
        self.elapsed += seconds

    def step(self, seconds):
        """Someone sets the clock."""
        self.wall += seconds
