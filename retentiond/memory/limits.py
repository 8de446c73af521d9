"""How much text the checks read, and how much of it OpenClaw loads."""

import errno
import os

from retentiond.base.findings import Finding, failure_finding
from retentiond.checks import BootstrapLimits
from retentiond.openclaw.install import Install
from retentiond.openclaw.workspace import Workspace

MAX_FILE_BYTES = 16 << 20
DEFAULT_LIMITS = BootstrapLimits(per_file=20_000, total=60_000, user_file=4_000)


def bootstrap_limits(install: Install, workspace: Workspace) -> BootstrapLimits:
    def least(key: str, default: int) -> int:
        values = (install.agent_setting(agent, key) for agent in workspace.agents)
        return min(int(value) if type(value) in (int, float) and 1 <= value < 1e12 else default for value in values)

    before_2026_8 = any(os.path.exists(agent.session_file) for agent in install.agents)
    return BootstrapLimits(
        least("bootstrapMaxChars", DEFAULT_LIMITS.per_file),
        least("bootstrapTotalMaxChars", DEFAULT_LIMITS.total),
        None if before_2026_8 else DEFAULT_LIMITS.user_file,
    )


def unchecked(agent: str | None, item: str, error: Exception) -> Finding:
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        reason = f"not checked, because it is larger than {MAX_FILE_BYTES >> 20} MiB"
        return Finding("access", "too-large", item, reason, "split it, or move it out of the workspace", agent=agent)
    return failure_finding(agent, item, error)
