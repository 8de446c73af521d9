"""OpenClaw's own means of erasing, beside the guarded delete. Each takes ids and keys, never users' text."""

from collections.abc import Collection

from retentiond.base.errors import Deferred
from retentiond.config.settings import OpenClaw
from retentiond.openclaw.command import run_openclaw
from retentiond.openclaw.gateway import Gateway
from retentiond.openclaw.install import Install

_IDS_AT_ONCE = 2000
EMPTIED = "Earlier messages were erased."


def thaw(gateway: Gateway, key: str) -> None:
    """Bring a cold transcript back into the database. Deleted while cold, it would stay."""
    gateway.call("chat.history", {"sessionKey": key, "limit": 1})


def revive(gateway: Gateway, key: str) -> None:
    """Give an entry to transcripts that an earlier delete left behind, so that they can be deleted."""
    gateway.call("sessions.patch", {"key": key})


def empty(gateway: Gateway, agent: str, key: str) -> None:
    """For the main session, which cannot be deleted.

    A cut keeps the last line and a reset has a hook quote the session, so a neutral line comes first, the reset last.
    """
    if key in gateway.running_keys(agent, key):
        raise Deferred("running")
    gateway.call("chat.inject", {"sessionKey": key, "message": EMPTIED})
    gateway.call("sessions.compact", {"key": key, "maxLines": 1})
    gateway.call("sessions.reset", {"key": key})


def forget(install: Install, settings: OpenClaw, agent: str, ids: Collection[str]) -> None:
    selectors = [f"--session={session_id}" for session_id in sorted(ids)]
    for start in range(0, len(selectors), _IDS_AT_ONCE):
        run_openclaw(install, settings, "memory", "forget", "--agent", agent, *selectors[start : start + _IDS_AT_ONCE])


def reindex(install: Install, settings: OpenClaw, agent: str) -> None:
    run_openclaw(install, settings, "memory", "index", "--agent", agent)
