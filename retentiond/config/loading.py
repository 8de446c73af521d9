"""Finds the config file, reads it, and follows it as it changes."""

import os
import re
import threading
import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from retentiond.base.errors import UsageError, describe
from retentiond.base.stamps import Stamp, is_settled, stamp_of
from retentiond.config.mistakes import explain
from retentiond.config.settings import ENV_PREFIX, Mode, Settings

MAX_CONFIG_BYTES = 1 << 20
# An editor's save can be several writes, and the first part of a file may be valid without its holds.
_SAVE_TAKES = 0.1


@dataclass(frozen=True)
class Config:
    settings: Settings
    path: Path | None
    mode: Mode
    mode_source: str
    # Why the file on disk is not the one in use.
    rejected: str | None = None


def candidates(named: Path | None) -> list[Path]:
    """Where the config file may be, in order."""
    if named := named or (Path(text) if (text := os.environ.get(ENV_PREFIX + "CONFIG")) else None):
        return [Path(os.path.abspath(named.expanduser()))]
    config_home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [Path(config_home, "retentiond/config.toml"), Path("/etc/retentiond/config.toml")]


def load(named: Path | None = None, mode: Mode | None = None) -> Config:
    places = candidates(named)
    path = places[0] if len(places) == 1 else next(filter(_may_exist, places), None)
    tables = _read(path) if path else {}
    where = path or "the environment"
    try:
        settings = Settings(**tables)
    except ValidationError as error:
        raise UsageError(f"{where} is not valid:\n{explain(error)}") from None
    except SettingsError as error:
        raise UsageError(f"the environment is not valid: {error}", "write a list or a table as JSON") from None
    if token_file := settings.openclaw.token_file:
        read_named_file(token_file, "openclaw.token_file")
    if mode is not None:
        source = "--mode"
    elif any(name.upper() == ENV_PREFIX + "MODE" for name in os.environ):
        source = f"${ENV_PREFIX}MODE"
    else:
        source = str(path) if "mode" in settings.model_fields_set else "default"
    return Config(settings, path, mode or settings.mode, source)


def data_dir_despite_errors(named: Path | None) -> Path | None:
    """Where a daemon that has rejected this config keeps its records, if that much can still be read."""
    with suppress(UsageError, ValueError):
        path = next(filter(_may_exist, candidates(named)), None)
        line = path and re.search(r"(?m)^\s*data_dir\s*=.*", read_named_file(path, "config file"))
        return Settings(**tomllib.loads(line[0].strip() if line else "")).data_dir
    return None


def read_named_file(path: Path, what: str) -> str:
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_CONFIG_BYTES + 1)
        text = data.decode("utf-8-sig") if len(data) <= MAX_CONFIG_BYTES else None
    except OSError as error:
        raise UsageError(f"{what}: cannot read {path}: {describe(error)}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{what}: {path} is not UTF-8", "save it as UTF-8") from None
    if text is None:
        raise UsageError(f"{what}: {path} is larger than 1 MiB")
    if not text.strip():
        raise UsageError(f"{what}: {path} is empty")
    return text


def _may_exist(path: Path) -> bool:
    # A file that we may not look at could hold a hold, so it must fail the load and not be passed over.
    try:
        path.lstat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _read(path: Path) -> dict[str, Any]:
    try:
        tables = tomllib.loads(read_named_file(path, "config file"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}", 'text needs straight quotes, as in keep = "14d"'
        ) from None
    # pydantic-settings would take such a key for one of its own switches.
    if private := [key for key in tables if key.startswith("_")]:
        raise UsageError(f"{path} is not valid:\n{private[0]}: unknown key")
    return tables


class LiveConfig:
    """The config as it is on disk now. While the file is invalid, the last good settings apply, in warn."""

    def __init__(self, named: Path | None = None, mode: Mode | None = None) -> None:
        self.on_change: Callable[[Config], None] = lambda config: None
        self.places = candidates(named)
        self._named, self._mode = named, mode
        self._lock = threading.RLock()
        self._stamps = self._look()
        self._config = load(named, mode)

    def current(self, *, force: bool = False) -> Config:
        """Costs one `stat`, so the gate asks before every batch: a hold binds from the moment that it is saved."""
        with self._lock:
            if force or self._look() != self._stamps:
                self._stamps = self._look_once_saved()
                self._config = self._reload()
                self.on_change(self._config)
            return self._config

    def _reload(self) -> Config:
        old = self._config
        try:
            new = load(self._named, self._mode)
            if old.path in self.places[: self.places.index(new.path) if new.path else None]:
                raise UsageError(f"config file: {old.path} is gone", "put it back, or restart to do without it")
            if new.settings.data_dir != old.settings.data_dir:
                raise UsageError("data_dir cannot change while the daemon runs", "move the folder, then restart")
        except UsageError as error:
            return replace(old, mode="warn", mode_source="invalid config", rejected=str(error))
        return new

    def _look(self) -> list[Stamp | None]:
        return [stamp_of(str(place)) for place in self.places]

    def _look_once_saved(self) -> list[Stamp | None]:
        for _ in range(20):
            stamps = self._look()
            if all(is_settled(seen, _SAVE_TAKES) for seen in stamps):
                break
            time.sleep(_SAVE_TAKES)
        return stamps
