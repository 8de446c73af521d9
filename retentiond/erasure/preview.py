"""A plan as the operator sees it before anything changes."""

from typing import Any

from retentiond.base.errors import describe
from retentiond.base.periods import show_time
from retentiond.erasure.pause import pause_for
from retentiond.erasure.plan import Plan


def preview(plan: Plan) -> dict[str, Any]:
    """Lines count from 1."""
    target, shown = plan.target, plan.target.shown
    pause = pause_for(plan.databases, plan.world)
    return {
        "sessions": [
            {
                "key": shown(one.key),
                "agent": shown(one.agent.id),
                "action": "empty" if one.main else "delete",
                "bytes": one.size,
                "first": show_time(one.first),
                "last": show_time(one.session.active if one.session else None),
                "warning": _warning(plan, one.key, one.main, one.session.protection if one.session else None),
            }
            for one in plan.sessions
        ],
        "files": [
            {"kind": kind, "item": shown(verdict.item), "bytes": verdict.size, "date": show_time(verdict.since)}
            for kind, verdict in plan.removals
        ],
        "lines": [{"item": shown(one.memory.item), "lines": [line + 1 for line in one.numbers]} for one in plan.edits],
        "review": [{"item": item, "lines": [line + 1 for line in lines]} for item, lines in plan.review.items()],
        "traces": [place.fields(target) for place in plan.traces],
        "staying": [place.fields(target) | {"next": place.next_step} for place in plan.staying],
        "unread": plan.found.fields(target)["unread"],
        "scrub": list(map(shown, plan.databases)),
        "pause": {
            "how": pause.how,
            "seconds": round(pause.seconds),
            "obstacle": pause.obstacle and shown(describe(pause.obstacle)),
        },
        "holds": [{"item": shown(item), "reason": shown(reason)} for item, reason in plan.holds],
    }


def _warning(plan: Plan, key: str, main: bool, protection: str | None) -> str | None:
    if main and plan.target.session is not None:
        return "OpenClaw will leave this session out of memory search and dreaming from now on"
    if not main and key.lower() in plan.bound_keys:
        return "an enabled job is bound to it"
    return protection
