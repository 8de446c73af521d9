"""Where the Gateway listens, and the credential that it takes."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from retentiond.base.errors import Problem
from retentiond.config.loading import read_named_file
from retentiond.config.settings import OpenClaw
from retentiond.openclaw.config_file import dig, read_text, text_at
from retentiond.openclaw.install import Install
from retentiond.openclaw.read_cache import temp_dirs

TOKEN_REMEDY = "put the Gateway's token or password in a file and name it in openclaw.token_file"


@dataclass(frozen=True)
class Endpoint:
    url: str
    auth: dict[str, str] = field(repr=False)
    certificate: str | None


def find_endpoint(install: Install, settings: OpenClaw) -> Endpoint:
    certificate = None
    if install.config.get("gateway.tls.enabled"):
        named = install.config.text("gateway.tls.certPath")
        certificate = install.user_path(named or f"{install.state_dir}/gateway/tls/gateway-cert.pem")
    url = settings.url or f"{'wss' if certificate else 'ws'}://127.0.0.1:{_port(install)}"
    return Endpoint(url, _auth(install, settings), certificate)


def gateway_process_is_alive(install: Install) -> bool:
    """Whether the lock file names a running process. False also where the Gateway's pid cannot be seen."""
    lock = _lock(install)
    try:
        with open(f"/proc/{int(lock['pid'])}/stat", "rb") as stream:
            return int(stream.read().rpartition(b")")[2].split()[19]) == int(lock["startTime"])
    except (OSError, LookupError, ValueError, TypeError):
        return False


def _lock(install: Install) -> dict[str, Any]:
    owner = os.stat(install.state_dir).st_uid
    older = f"gateway.{hashlib.sha256(os.fsencode(install.config.path)).hexdigest()[:8]}.lock"
    places = [f"{folder}/{older}" for folder in temp_dirs(install.state_dir)]
    for path in (f"{install.state_dir}/tmp/openclaw-{owner}/gateway.state.lock", *places):
        with suppress(Problem, ValueError):
            if isinstance(lock := json.loads(read_text(path)), dict):
                return lock
    return {}


def _port(install: Install) -> int:
    named = install.config.variables.get("OPENCLAW_GATEWAY_PORT", "").strip().rpartition(":")[2]
    for port in (_lock(install).get("port"), named, install.config.get("gateway.port")):
        if str(port).isdecimal() and 0 < int(str(port)) < 65536:
            return int(str(port))
    if install.profile in ("", "dev"):
        return 19001 if install.profile else 18789
    fnv = 2166136261
    for byte in install.profile.encode():
        fnv = (fnv ^ byte) * 16777619 % 2**32
    return 20000 + fnv % 40000


def _auth(install: Install, settings: OpenClaw) -> dict[str, str]:
    def configured(kind: str) -> Any:
        return install.config.get(f"gateway.auth.{kind}") or install.config.variables.get(
            f"OPENCLAW_GATEWAY_{kind.upper()}"
        )

    mode = install.config.text("gateway.auth.mode") or ("password" if configured("password") else "token")
    if mode == "none":
        return {}
    kind = "token" if mode == "token" else "password"
    if settings.token_file:
        return {kind: read_named_file(settings.token_file, "openclaw.token_file").strip()}
    secret = configured(kind)
    if isinstance(secret, str) and (named := re.fullmatch(r"\$([A-Z][A-Z0-9_]*)", secret.strip())):
        secret = {"source": "env", "id": named[1]}
    resolved = _resolve(secret, install) if isinstance(secret, dict) else secret
    return {kind: resolved.strip()} if isinstance(resolved, str) else {}


def _resolve(reference: dict[str, Any], install: Install) -> Any:
    """Follow an `env` or `file` reference. The `exec` and `store` sources are left to `openclaw.token_file`."""
    source, name = text_at(reference, "source"), text_at(reference, "id")
    if source == "env":
        return install.config.variables.get(name)
    provider = dig(install.config.get("secrets.providers"), text_at(reference, "provider") or "default")
    if source == "file" and (path := text_at(provider, "path")):
        with suppress(Problem, ValueError, LookupError, TypeError):
            value: Any = read_text(install.user_path(path))
            if text_at(provider, "mode") != "singleValue":
                value = json.loads(value)
                for step in name.split("/")[1:]:
                    value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
            return value
    return None
