"""The findings that are open. Each opens once, however many sources see it, and closes when none does."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from retentiond.base.findings import Finding
from retentiond.base.logs import Log


class Board:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._by_source: dict[Hashable, list[Finding]] = {}
        self._sightings: Counter[Hashable] = Counter()
        self._lock = threading.Lock()
        self.changes = 0
        self.on_change: Callable[[], None] = lambda: None

    def post(self, source: Hashable, findings: Iterable[Finding]) -> None:
        """Replace what one source sees."""
        new = list(findings)
        with self._lock:
            old = self._by_source.pop(source, [])
            if new:
                self._by_source[source] = new
            if new == old:
                return
            self.changes += 1
            self.on_change()
            for finding in new:
                self._sightings[finding.key] += 1
                if self._sightings[finding.key] == 1:
                    level = {"info": self._log.info, "warning": self._log.warning, "critical": self._log.error}
                    level[finding.severity]("finding.opened", **finding.fields())
            for finding in old:
                self._sightings[finding.key] -= 1
                if not self._sightings[finding.key]:
                    del self._sightings[finding.key]
                    self._log.info("finding.closed", **finding.fields(without=("reason", "remedy")))

    def has(self, source: Hashable) -> bool:
        return source in self._by_source

    def open(self) -> list[Finding]:
        with self._lock:
            unique = {(one.key, one.line): one for findings in self._by_source.values() for one in findings}
        return sorted(unique.values(), key=lambda finding: (finding.item, finding.line or 0, finding.rule))
