"""The Gateway's own retention policy, which runs whatever retentiond's mode is."""

import re
from contextlib import suppress
from dataclasses import dataclass

from retentiond.base.periods import DAY, FOREVER, parse_duration, parse_size
from retentiond.openclaw.config_file import dig
from retentiond.openclaw.install import Install
from retentiond.openclaw.release import Release
from retentiond.openclaw.sessions import RUNNING, Session, is_main, split_key

PRUNE_AFTER = "session.maintenance.pruneAfter"
MAX_ENTRIES = "session.maintenance.maxEntries"
MAX_DISK = "session.maintenance.maxDiskBytes"
ARCHIVE_RETENTION = "session.maintenance.resetArchiveRetention"
_DIRECT = re.compile(r"(?:[^:]+:){0,2}(?:direct|dm):(?!.*:(?:thread|topic):)")


@dataclass(frozen=True)
class Maintenance:
    release: Release
    main_key: str
    enforcing: bool
    prune_after: float
    max_entries: int
    max_disk: float
    archive_retention: float | None  # None if it is not set.
    reset_keys: tuple[str, ...]  # The settings that start sessions afresh by time.

    def spares(self, session: Session) -> bool:
        """Whether neither age nor the entry cap touches this session."""
        if not self.release.keeps_files:
            if is_main(session.key, self.main_key) or session.archived:
                return True
            if session.protection == "model-locked" or session.protection == "pinned":
                return True
        if self.release.archives_sessions:
            return session.kind == "channel" or session.protection == RUNNING
        return session.kind == "channel" and not _DIRECT.match(split_key(session.key)[1])

    def may_delete(self, session: Session) -> bool:
        deletes = session.kind == "automation" or not self.release.archives_sessions
        return self.enforcing and deletes and not self.spares(session)

    @property
    def archive_expiry(self) -> tuple[str, float]:
        """The setting that can remove an archive soonest, and after how long."""
        named = FOREVER if self.archive_retention is None else self.archive_retention
        if not self.release.keeps_files:
            return ARCHIVE_RETENTION, named  # The clean-up of cron runs applies it in warn mode too.
        if not self.enforcing:
            return PRUNE_AFTER, FOREVER
        return (ARCHIVE_RETENTION, named) if named < self.prune_after else (PRUNE_AFTER, self.prune_after)


def read_maintenance(install: Install, release: Release) -> Maintenance:
    config = install.config
    prune_after, cap, budget = config.get(PRUNE_AFTER), config.get(MAX_ENTRIES), config.get(MAX_DISK)
    retention = config.get(ARCHIVE_RETENTION)
    resets = {"session.reset": config.get("session.reset")}
    for table in ("session.resetByType", "session.resetByChannel"):
        if isinstance(rules := config.get(table), dict):
            resets |= {f"{table}.{name}": rule for name, rule in rules.items()}
    return Maintenance(
        release,
        install.main_key,
        config.text("session.maintenance.mode") != "warn",
        _period(prune_after, 30 * DAY),
        cap if type(cap) is int and cap > 0 else 5000 if release.archives_sessions else 500,
        _budget(budget, FOREVER if release.keeps_files else 10 << 30),
        None if retention is None else _period(retention, FOREVER),
        tuple(
            key for key, rule in resets.items() if dig(rule, "mode") in ("idle", "daily") or dig(rule, "idleMinutes")
        ),
    )


def _period(value: object, default: float) -> float:
    """A bare number counts days, and zero or false turns the limit off."""
    text = str(value).strip().lower()
    if value is False or re.fullmatch(r"[0.]+[a-z]*", text):
        return FOREVER
    with suppress(ValueError):
        return parse_duration(text + "d" if text[-1:].isdigit() else text)
    return default


def _budget(value: object, default: float) -> float:
    if value is None:
        return default
    with suppress(ValueError):
        return parse_size(str(value).strip().lower().removesuffix("b") + "b")
    return FOREVER
