"""Which release of OpenClaw wrote a state directory."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from retentiond.openclaw.database import StoreUnreadable, columns, connect
from retentiond.openclaw.install import Install

TESTED = ("2026.7.35", "2026.8.2", "2026.9.6")
_VERSION = re.compile(r"(\d{4})\.(\d{1,2})\.\d{1,4}(?:-[\w.]{1,20})?", re.ASCII)


class Release(NamedTuple):
    name: str | None  # None if nothing records it.
    series: tuple[int, int]

    @property
    def keeps_files(self) -> bool:
        """Sessions and transcripts are files, not rows."""
        return self.series < (2026, 8)

    @property
    def archives_sessions(self) -> bool:
        """A stale durable session is archived, not deleted."""
        return self.series >= (2026, 9)


def find_release(install: Install) -> Release:
    for text in (*_recorded(install.state_database), install.config.text("meta.lastTouchedVersion")):
        if found := _VERSION.match(text):
            return Release(found[0], (int(found[1]), int(found[2])))
    has_files = any(os.path.exists(agent.session_file) for agent in install.agents)
    return Release(None, (2026, 7) if has_files else (2026, 9))


def _recorded(path: str) -> list[str]:
    with suppress(StoreUnreadable), connect(path) as database:
        if "app_version" in columns(database, "schema_meta"):
            query = "SELECT app_version FROM schema_meta WHERE app_version IS NOT NULL ORDER BY updated_at DESC"
            return [str(version) for (version,) in database.execute(query)]
    return []
