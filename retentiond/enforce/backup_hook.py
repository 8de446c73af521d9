"""The operator's `before_remove` command, which gets each batch before any of it goes."""

import json
import threading
from collections.abc import Sequence

from retentiond.base.children import run_child
from retentiond.base.errors import Deferred, Problem
from retentiond.config.settings import BeforeRemove
from retentiond.layers.verdict import Verdict, action_fields
from retentiond.records.vault import Vault


def run_hook(hook: BeforeRemove, verdicts: Sequence[Verdict], vault: Vault, stop: threading.Event) -> None:
    # Archiving a session removes nothing.
    items = [_describe(verdict, vault) for verdict in verdicts if verdict.action != "archive"]
    if not hook.command or not items:
        return
    try:
        run_child(hook.command, hook.timeout, stdin=json.dumps({"format": 1, "items": items}).encode(), stop=stop)
    except Problem as error:
        raise Deferred(f"before_remove: {error.reason}", "removals wait until it succeeds") from None


def _describe(verdict: Verdict, vault: Vault) -> dict[str, object]:
    stored = vault.path(verdict.stored.token) if verdict.stored else None
    session_id = verdict.session.id if verdict.session else verdict.row.session_id if verdict.row else None
    return action_fields(verdict) | {"path": verdict.file.path if verdict.file else stored, "session_id": session_id}
