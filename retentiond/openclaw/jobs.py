"""Which sessions an automation job depends on. Archiving such a session would disable the job."""

import json
import os
from typing import Any

from retentiond.base.errors import Problem
from retentiond.openclaw.config_file import dig, read_text, text_at
from retentiond.openclaw.database import StoreUnreadable, columns, connect
from retentiond.openclaw.install import Install


def bound_keys(install: Install, *, required: bool) -> dict[str, bool]:
    """Lower-case session keys, each with whether a job of it is enabled. From 2026.8 on, the table is `required`."""
    jobs = _from_database(install.state_database)
    if jobs is None and required:
        raise StoreUnreadable(f"{install.state_database} has no table of jobs", "run `openclaw doctor`")
    keys: dict[str, bool] = {}
    for job in (*(jobs or ()), *_from_file(install)):
        target = text_at(job, "sessionTarget")
        own = target.removeprefix("session:") if target.startswith("session:") else f"cron:{dig(job, 'id')}"
        # Which agent is the default differs between releases, so a job without one binds that key in them all.
        agents = [text_at(job, "agentId")] if text_at(job, "agentId") else [agent.id for agent in install.agents]
        for key in filter(None, (own.strip().lower(), text_at(job, "sessionKey").lower())):
            qualified = [] if key.startswith("agent:") else [f"agent:{name.lower()}:{key}" for name in agents]
            for name in (key, *qualified):
                keys[name] = keys.get(name, False) or bool(job["enabled"])
    return keys


def job_file(install: Install) -> str:
    return install.user_path(install.config.text("cron.store") or f"{install.state_dir}/cron/jobs.json")


def _from_database(path: str) -> list[dict[str, Any]] | None:
    if not os.path.lexists(path):
        return None
    with connect(path) as database:
        present = columns(database, "cron_jobs")
        if not present:
            return None
        if "session_target" in present:
            query = "SELECT job_id, agent_id, session_target, session_key, enabled FROM cron_jobs"
            fields = ("id", "agentId", "sessionTarget", "sessionKey", "enabled")
            return [dict(zip(fields, row, strict=True)) for row in database.execute(query)]
        rows = database.execute("SELECT job_id, job_json, enabled FROM cron_jobs").fetchall()
    try:
        return [json.loads(text) | {"id": job_id, "enabled": enabled} for job_id, text, enabled in rows]
    except (ValueError, TypeError):
        raise StoreUnreadable(f"a job in {path} is unreadable", "run `openclaw doctor`") from None


def _from_file(install: Install) -> list[dict[str, Any]]:
    """Older releases keep their jobs in a file."""
    path = job_file(install)
    if not os.path.lexists(path):
        return []
    try:
        return [job | {"enabled": job.get("enabled") is not False} for job in json.loads(read_text(path))["jobs"]]
    except (Problem, ValueError, LookupError, TypeError, AttributeError):
        raise StoreUnreadable(f"{path} is unreadable", "run `openclaw doctor`") from None
