"""Every rule of the audit, with its remedy."""

from typing import NamedTuple

from retentiond.base.findings import Finding, Severity


class Rule(NamedTuple):
    check: str
    severity: Severity
    remedy: str


_LEAVE_IT_TO_US = 'raise that setting, or set session.maintenance.mode to "warn" and leave pruning to retentiond'
_START_AFRESH = "have the agent write down what matters, then send /new"
_LOCAL_EMBEDDINGS = 'to keep memory here, set the memory search provider to "local", "ollama" or "none"'
_TRUST_AGAIN = (
    "read the file; if all of it is yours, stop the Gateway and delete the row of plugin_state_entries"
    " in its state database whose entry_key is {key}"
)

RULES = {
    "wrong-user": Rule("access", "critical", "run retentiond as the Gateway's user"),
    "read-only": Rule("access", "warning", "give the Gateway's user write access, and mount the folder read-write"),
    "cli-missing": Rule("access", "warning", 'set openclaw.command, or set archives.refresh_index to "never"'),
    "unknown-shape": Rule("access", "warning", "upgrade retentiond"),
    "untested-release": Rule("access", "info", "read `retentiond plan` before you enforce"),
    "missing-workspace": Rule("access", "warning", "mount it at that path, or correct it in OpenClaw's config"),
    "unknown-agent": Rule("config", "warning", "name one of the agents: {agents}"),
    "unknown-variable": Rule("config", "warning", "unset it, or spell it as RETENTIOND_NOTES__KEEP is spelled"),
    "rule-unmatched": Rule(
        "config", "info", 'if it should, correct its match: "archive/**" is all below that folder of the workspace'
    ),
    "hold-unmatched": Rule("config", "warning", "correct its match; `retentiond register` lists the names"),
    "hold-expired": Rule("config", "warning", "remove the hold, or give it a later until"),
    "hold-threatened": Rule("gateway-policy", "critical", _LEAVE_IT_TO_US + "; unset resetArchiveRetention"),
    "prunes-sessions": Rule("gateway-policy", "warning", _LEAVE_IT_TO_US),
    "prunes-archives": Rule("gateway-policy", "warning", "make that setting longer than archives.keep"),
    "idle-archive-retention": Rule("gateway-policy", "warning", "unset it, and set archives.keep in retentiond"),
    "reset-is-not-deletion": Rule("gateway-policy", "info", "to delete history, add a session rule that deletes"),
    "dreaming-window": Rule("gateway-policy", "warning", "raise notes.keep to {window}, or turn dreaming off"),
    "promotion-window": Rule("gateway-policy", "info", "raise notes.keep to {window}, or accept fewer promotions"),
    "entry-cap": Rule("gateway-policy", "warning", _LEAVE_IT_TO_US),
    "entry-cap-blocked": Rule(
        "gateway-policy", "warning", "raise the cap, or add a rule that deletes old conversations"
    ),
    "disk-budget": Rule("gateway-policy", "warning", _LEAVE_IT_TO_US),
    "disk-budget-blocked": Rule("gateway-policy", "warning", "raise the budget, or add a session rule that deletes"),
    "default-embeddings": Rule("privacy", "warning", _LOCAL_EMBEDDINGS),
    "remote-embeddings": Rule("privacy", "info", _LOCAL_EMBEDDINGS),
    "remote-model": Rule("privacy", "info", "read that provider's retention terms, or use a model on this host"),
    "git-remote": Rule("privacy", "info", "keep the repository private, or keep memory out of it with .gitignore"),
    "untrusted": Rule("memory", "critical", _TRUST_AGAIN),
    "trust-at-risk": Rule("memory", "warning", _TRUST_AGAIN),
    "flush-off": Rule("memory", "warning", "remove that key from OpenClaw's config, or set it to true"),
    "rejected-key": Rule("memory", "critical", "remove it, then run `openclaw config validate`"),
    "context-high": Rule("memory", "warning", _START_AFRESH),
    "context-critical": Rule("memory", "critical", _START_AFRESH),
    "split-workspace": Rule("memory", "warning", "merge the two, and name one as the agent's own workspace"),
    "large": Rule("disk", "warning", "freed by {how}"),
    "fast-growth": Rule("disk", "warning", "find what writes there; freed by {how}"),
}


def found(
    rule: str, item: str, reason: str, agent: str | None = None, severity: Severity | None = None, **blanks: str
) -> Finding:
    check, usual, remedy = RULES[rule]
    return Finding(check, rule, item, reason, remedy.format(**blanks), severity or usual, agent)
