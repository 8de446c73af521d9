"""Where text leaves the state directory: log files and remote providers."""

import glob
import os
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from retentiond.openclaw.config_file import dig, text_at
from retentiond.openclaw.install import Install

_EMBEDDING_KEYS = ("memory.search", "memorySearch")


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


def providers(install: Install) -> list[dict[str, Any]]:
    """The model and embedding providers that the config names. An address is cut to its host: it can hold a key."""
    tree = install.config.tree
    scopes = [dig(tree, "agents.defaults"), *(agent.entry for agent in install.agents)]
    listed = dig(tree, "models.providers")
    addresses = {name: text_at(one, "baseUrl") for name, one in listed.items()} if isinstance(listed, dict) else {}
    named = {name.partition("/")[0] for scope in scopes for name in _strings(dig(scope, "model")) if "/" in name}
    found = {("model", name, addresses.get(name, "")) for name in {*addresses, *named}}
    searches = [one for scope in (tree, *scopes) for key in _EMBEDDING_KEYS if isinstance(one := dig(scope, key), dict)]
    for search in searches or [{}]:
        if search.get("enabled") is not False:
            # OpenClaw's default.
            name = text_at(search, "provider") or "openai"
            found.add(("embedding", name, text_at(search, "remote.baseUrl") or addresses.get(name, "")))
            found.add(("embedding", text_at(search, "fallback") or "none", ""))
    return [
        {"use": use, "name": name, "host": _host(address), "local": name == "local" or _is_local(_host(address))}
        for use, name, address in sorted(found)
        if name != "none"
    ]


def _strings(value: Any) -> list[str]:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value] if isinstance(value, str) else [one for part in parts for one in _strings(part)]


def _host(address: str) -> str | None:
    try:
        return urlsplit(address).hostname
    except ValueError:
        return None


def _is_local(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
