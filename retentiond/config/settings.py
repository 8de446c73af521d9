"""The whole config: the policy, and how the daemon itself runs."""

import ipaddress
import os
import re
import shlex
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from retentiond.base.periods import DAY, FOREVER, MINUTE
from retentiond.config.holds import Hold
from retentiond.config.policy import Policy, overlay
from retentiond.config.values import AbsolutePath, AnyCase, Duration, Name, Section

Mode = Literal["warn", "enforce"]
ENV_PREFIX = "RETENTIOND_"


def _gateway_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.username or parts.port == 0:
        raise ValueError('not a WebSocket address; write it as "ws://127.0.0.1:18789"')
    if parts.scheme == "ws" and not is_loopback(parts.hostname):
        raise ValueError('would send the token unencrypted to another host; use a loopback address or "wss://"')
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _words(command: object) -> object:
    return shlex.split(command) if isinstance(command, str) else command


def _expand_program(command: tuple[str, ...]) -> tuple[str, ...]:
    if not command or not command[0]:
        raise ValueError('names no program; write a list such as ["/usr/bin/program", "--flag"]')
    return (os.path.expanduser(command[0]), *command[1:])


def _sane_interval(seconds: float) -> float:
    if not 0.1 <= seconds <= DAY:
        raise ValueError('must be between "100ms" and "1d"')
    return seconds


def _finite(seconds: float) -> float:
    if seconds > 10 * MINUTE:
        raise ValueError('must be at most "10m"')
    return seconds


def _profile(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
        raise ValueError("a profile name has only letters, digits, dashes and underscores")
    return name


def _each_once(agents: object) -> object:
    if isinstance(agents, dict) and len({str(name).strip().lower() for name in agents}) < len(agents):
        raise ValueError("an agent is named twice, in different letter case")
    return agents


def _default_data_dir() -> Path:
    state_home = os.environ.get("XDG_STATE_HOME", "")
    return (Path(state_home) if os.path.isabs(state_home) else Path.home() / ".local/state") / "retentiond"


Command = Annotated[tuple[str, ...], BeforeValidator(_words), AfterValidator(_expand_program)]


class OpenClaw(Section):
    state_dir: AbsolutePath | None = None
    profile: Annotated[str, AfterValidator(_profile)] | None = None
    url: Annotated[str, AfterValidator(_gateway_url)] | None = None
    token_file: AbsolutePath | None = None
    command: Command | None = None


class BeforeRemove(Section):
    command: Annotated[tuple[str, ...], AfterValidator(_expand_program)] | None = None
    timeout: Annotated[Duration, AfterValidator(_finite)] = MINUTE


class LedgerSettings(Section):
    keep: Duration = FOREVER


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"


class Metrics(Section):
    textfile: AbsolutePath | None = None


class Settings(Policy, BaseSettings):
    model_config = SettingsConfigDict(
        extra="forbid", env_prefix=ENV_PREFIX, env_nested_delimiter="__", validate_default=False, defer_build=True
    )

    mode: Annotated[Mode, AnyCase] = "warn"
    interval: Annotated[Duration, AfterValidator(_sane_interval)] = MINUTE
    data_dir: AbsolutePath = Field(default_factory=_default_data_dir)
    openclaw: OpenClaw = Field(default_factory=OpenClaw.model_construct)
    holds: tuple[Hold, ...] = ()
    agents: Annotated[dict[Annotated[Name, AnyCase], Policy], BeforeValidator(_each_once)] = Field(default_factory=dict)
    before_remove: BeforeRemove = Field(default_factory=BeforeRemove.model_construct)
    ledger: LedgerSettings = Field(default_factory=LedgerSettings.model_construct)
    log: Log = Field(default_factory=Log.model_construct)
    metrics: Metrics = Field(default_factory=Metrics.model_construct)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file's tables arrive as arguments, and the environment overrides them key by key.
        return env_settings, init_settings

    def policy_for(self, agent: str) -> Policy:
        return self._policies.get(agent, self)

    @cached_property
    def _policies(self) -> dict[str, Policy]:
        general = Policy.model_construct(**{key: getattr(self, key) for key in Policy.model_fields})
        return {agent: overlay(general, own) for agent, own in self.agents.items()}
