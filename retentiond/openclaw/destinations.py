"""Where an install sends its memory. Only a host's name is ever kept of an address, since the rest can hold a key."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from retentiond.config.settings import is_loopback
from retentiond.openclaw.config_file import dig, read_text, text_at
from retentiond.openclaw.install import Agent, Install

# Without an address of their own, these providers run on this host.
_LOCAL = ("", "none", "local", "ollama", "lmstudio", "vllm", "sglang", "llama-cpp")
_HOST = re.compile(r"[a-z0-9._:-]{1,253}")
_UNCLEAR = "an address that cannot be read"


class Destination(NamedTuple):
    name: str
    chosen: bool = True  # False where it is only OpenClaw's default.


def embedding_destinations(install: Install, agent: Agent) -> Iterator[Destination]:
    def setting(key: str) -> Any:
        values = (
            dig(agent.entry, f"memory.search.{key}"),
            install.agent_setting(agent.id, f"memorySearch.{key}"),
            install.config.get(f"memory.search.{key}"),
        )
        return next((value for value in values if value is not None), None)

    if setting("enabled") is False or install.config.text("plugins.slots.memory") == "none":
        return
    provider = str(setting("provider") or "auto").strip().lower()
    address = "" if provider in ("none", "local") else str(setting("remote.baseUrl") or "")
    if name := _remote(install, "openai" if provider == "auto" else provider, address):
        yield Destination(name, chosen=provider != "auto" or bool(address))
    if name := _remote(install, str(setting("fallback") or "").strip().lower()):
        yield Destination(name)


def has_default_embedding_key(install: Install) -> bool:
    config, profiles = install.config, install.config.get("auth.profiles")
    signed_in = isinstance(profiles, dict) and any(text_at(one, "provider") == "openai" for one in profiles.values())
    keys = (config.get("models.providers.openai.apiKey"), config.get("memory.search.remote.apiKey"))
    return signed_in or any(keys) or bool(config.variables.get("OPENAI_API_KEY"))


def model_destinations(install: Install, agent: Agent) -> Iterator[Destination]:
    model = install.agent_setting(agent.id, "model")
    fallbacks = dig(model, "fallbacks")
    primary = model if isinstance(model, str) else text_at(model, "primary")
    if not primary:
        yield Destination("OpenClaw's default model provider", chosen=False)
    for reference in (primary, *(fallbacks if isinstance(fallbacks, list) else ())):
        provider, slash, _ = str(reference).strip().lower().partition("/")
        if name := _remote(install, provider) if slash else provider and "the provider of a model alias":
            yield Destination(name)


def git_remotes(root: str) -> list[str]:
    """The hosts that a workspace's repository can be pushed to."""
    path = f"{root}/.git/config"
    if os.path.isfile(f"{root}/.git"):
        # A linked worktree or a submodule.
        folder = os.path.join(root, read_text(f"{root}/.git").removeprefix("gitdir:").strip())
        path = re.sub(r"/worktrees/[^/]+/?$", "", folder) + "/config"
    if not os.path.isfile(path):
        return []
    hosts, in_remote = set(), False
    for line in map(str.strip, read_text(path).splitlines()):
        if line.startswith("["):
            in_remote = line.lower().startswith("[remote")
        elif in_remote and (found := re.match(r'(?i)(?:push)?url\s*=\s*"?([^"]*)', line)):
            address = found[1]
            if "://" not in address and re.match(r"[^/]+:", address):
                address = "ssh://" + address.rpartition("@")[2].partition(":")[0]
            if "://" in address and not address.startswith("file:") and (host := _host(address)):
                hosts.add(host)
    return sorted(hosts)


def _remote(install: Install, provider: str, address: str = "") -> str | None:
    providers = install.config.get("models.providers")
    entry = providers.get(provider) if isinstance(providers, dict) else None
    if address := address or text_at(entry, "baseUrl"):
        return _host(address)
    if provider in _LOCAL:
        return None
    return f"the provider {provider}" if re.fullmatch(r"[\w.-]{1,32}", provider) else "a provider"


def _host(address: str) -> str | None:
    """None for this host."""
    try:
        parts = urlsplit(address.strip())
    except ValueError:
        return _UNCLEAR
    host = parts.hostname or ""
    # A slash in a password ends the host early, and part of the credential would pass for it.
    if not _HOST.fullmatch(host) or "@" in parts.path + parts.query + parts.fragment:
        return _UNCLEAR
    return None if is_loopback(host) or host == "0.0.0.0" else host
