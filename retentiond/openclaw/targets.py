"""The sessions that the Gateway's config sends heartbeats and hooks to. An archived session would refuse them."""

from typing import NamedTuple

from retentiond.openclaw.config_file import text_at
from retentiond.openclaw.install import Install
from retentiond.openclaw.sessions import split_key


class Targets(NamedTuple):
    """In lower case, each with or without `agent:<id>:`."""

    keys: frozenset[str]
    prefixes: tuple[str, ...]

    def include(self, key: str) -> bool:
        if not self.keys and not self.prefixes:
            return False
        return any(name in self.keys or name.startswith(self.prefixes) for name in (key.lower(), split_key(key)[1]))


def read_targets(install: Install, agent_id: str) -> Targets:
    def listed(dotted: str) -> list[object]:
        return value if isinstance(value := install.config.get(dotted), list) else []

    keys = [
        install.agent_setting(agent_id, "heartbeat.session"),
        install.config.get("hooks.defaultSessionKey"),
        *(text_at(mapping, "sessionKey") for mapping in listed("hooks.mappings")),
    ]
    # A key that a caller or a template supplies must start with one of these, if its session is to last.
    chosen = listed("hooks.allowedSessionKeyPrefixes") if install.config.get("hooks.allowRequestSessionKey") else []
    return Targets(frozenset(_tidy(keys)), _tidy(chosen))


def _tidy(names: list[object]) -> tuple[str, ...]:
    return tuple(name.strip().lower() for name in names if isinstance(name, str) and name.strip())
