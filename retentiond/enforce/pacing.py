"""A session delete stalls the Gateway for about half a second, so deletes keep out of the way of turns."""

from collections.abc import Iterable

from retentiond.base.clock import Clock
from retentiond.base.periods import FOREVER, MINUTE
from retentiond.openclaw.sessions import Session, Store

_QUIET_AFTER = 2 * MINUTE
_BUSY_GAP = 0.9 * MINUTE  # A little under the usual interval, so that each pass gets its one.


class Pacer:
    """Freely while nobody is talking, and otherwise once a minute."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last = -FOREVER

    def take_turn(self, stores: Iterable[Store]) -> bool:
        now, sessions = self._clock.now(), (session for store in stores for session in store.sessions.values())
        if self._clock.steady() - self._last < _BUSY_GAP and any(_in_use(session, now) for session in sessions):
            return False
        self._last = self._clock.steady()
        return True


def _in_use(session: Session, now: float) -> bool:
    # Archiving dates an entry too.
    return session.seems_running(now) or (not session.archived and abs(now - (session.active or 0)) < _QUIET_AFTER)
