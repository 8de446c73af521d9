"""Files that an erasure searches but never changes: logs, config and credentials."""

import glob
import os

from retentiond.openclaw.install import Install


def log_files(install: Install) -> list[str]:
    """The log that the config names, and its rotations. The default one lies in OpenClaw's temporary folder."""
    if not (named := install.config.text("logging.file")):
        return []
    path = install.user_path(named)
    stem, extension = map(glob.escape, os.path.splitext(path))
    patterns = (f"{stem}{extension}", f"{stem}{extension}[.-]*", f"{stem}[.-][0-9]*{extension}*")
    return sorted({os.path.realpath(one) for pattern in patterns for one in glob.glob(pattern)})


def is_log(relative: str) -> bool:
    return relative.startswith("logs/") or ".log" in relative.rpartition("/")[2]


def is_config(relative: str) -> bool:
    """For a path below the state directory: settings, credentials, and copies of them."""
    name = relative.rpartition("/")[2]
    return relative.startswith(("credentials/", "identity/", "devices/", "gateway/")) or name.startswith(
        ("openclaw.json", "clawdbot.json", ".env", "auth", "models.json")
    )
