"""The time, as an object, so that tests and the demo can supply their own."""

import time


class Clock:
    def now(self) -> float:
        return time.time()

    def steady(self) -> float:
        """Seconds that no one can set. They include suspend, so waking up is not mistaken for a clock step."""
        return time.clock_gettime(time.CLOCK_BOOTTIME)
