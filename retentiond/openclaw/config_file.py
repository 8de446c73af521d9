"""Reads `openclaw.json` as OpenClaw does: JSON5, with includes and variables. It is never written."""

import os
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyjson5

from retentiond.base.errors import Problem, describe
from retentiond.base.folders import is_within

MAX_BYTES = 8 << 20
MAX_INCLUDE_DEPTH = 10
MAX_FILES = 1000
_VARIABLE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)\}")
_SERVICE_SETTING = re.compile(r'^(\w+)=(?:"((?:\\.|[^"\\])*+)"|(\S*))', re.MULTILINE)
_REMEDY = "`openclaw config validate` shows the mistake"


@dataclass(frozen=True)
class GatewayConfig:
    path: str
    tree: dict[str, Any]
    variables: Mapping[str, str]
    files: tuple[str, ...]

    def get(self, dotted: str) -> Any:
        return dig(self.tree, dotted)

    def text(self, dotted: str) -> str:
        return text_at(self.tree, dotted)


def dig(tree: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def text_at(tree: Any, dotted: str) -> str:
    value = dig(tree, dotted)
    return value.strip() if isinstance(value, str) else ""


def read_config(path: str, state_dir: str) -> GatewayConfig:
    variables = ChainMap(os.environ, _of_service(f"{state_dir}/gateway.systemd.env"), _dotenv(f"{state_dir}/.env"))
    if state_dir.endswith("/.openclaw"):
        variables.maps.append(_dotenv(f"{os.path.dirname(state_dir)}/.config/openclaw/gateway.env"))
    roots = [os.path.dirname(path), *filter(None, variables.get("OPENCLAW_INCLUDE_ROOTS", "").split(os.pathsep))]
    includes = _Includes([os.path.realpath(os.path.expanduser(root)) for root in roots])
    tree = includes.load(path, 0) if os.path.lexists(path) else {}
    if not isinstance(tree, dict):
        raise Problem(f"{path} does not hold an object", _REMEDY)
    for table in (dig(tree, "env.vars"), tree.get("env")):
        if isinstance(table, dict):
            variables.maps.append({name: value for name, value in table.items() if isinstance(value, str)})
    return GatewayConfig(path, _expand(tree, variables), variables, tuple(includes.files))


def read_text(path: str) -> str:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), encoding="utf-8-sig") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_BYTES:
                raise Problem(f"{path} is larger than {MAX_BYTES >> 20} MiB")
            return stream.read()
    except OSError as error:
        raise Problem(f"cannot read {path}: {describe(error)}", "run retentiond as the Gateway's user") from None
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8", "save it as UTF-8") from None


class _Includes:
    def __init__(self, roots: list[str]) -> None:
        self.roots = roots
        self.files: list[str] = []

    def load(self, path: str, depth: int) -> Any:
        if depth > MAX_INCLUDE_DEPTH or len(self.files) >= MAX_FILES:
            raise Problem(f"{path} is included in a circle or more than {MAX_INCLUDE_DEPTH} levels deep", _REMEDY)
        self.files.append(path)
        try:
            tree = pyjson5.decode(read_text(path), maxdepth=100)
        except pyjson5.Json5Exception:
            # The parser's message quotes the file, which holds credentials.
            raise Problem(f"{path} is not valid JSON5", _REMEDY) from None
        return self._resolve(tree, path, depth)

    def _resolve(self, node: Any, path: str, depth: int) -> Any:
        if isinstance(node, list):
            return [self._resolve(item, path, depth) for item in node]
        if not isinstance(node, dict):
            return node
        own = {key: self._resolve(value, path, depth) for key, value in node.items() if key != "$include"}
        if "$include" not in node:
            return own
        named = node["$include"]
        merged: Any = {}
        for name in named if isinstance(named, list) else [named]:
            merged = _merge(merged, self.load(self._confined(name, path), depth + 1))
        return _merge(merged, own) if own else merged

    def _confined(self, name: object, parent: str) -> str:
        if isinstance(name, str) and "\0" not in name:
            path = os.path.normpath(os.path.join(os.path.dirname(parent), name))
            if any(is_within(os.path.realpath(path), root) for root in self.roots):
                return path
        raise Problem(f"{parent} includes a file outside its folder", "set OPENCLAW_INCLUDE_ROOTS for retentiond too")


def _merge(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _merge(earlier.get(key), value) for key, value in later.items()}
    return later


def _expand(node: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(node, str):
        return _VARIABLE.sub(lambda found: found[0][1:] if found[1] else variables.get(found[2]) or found[0], node)
    if isinstance(node, list):
        return [_expand(item, variables) for item in node]
    if isinstance(node, dict):
        return {key: _expand(value, variables) for key, value in node.items()}
    return node


def _of_service(path: str) -> dict[str, str]:
    """The `EnvironmentFile` of the Gateway's unit, whose quoting is not dotenv's."""
    settings = _SERVICE_SETTING.findall(read_text(path)) if os.path.isfile(path) else []
    return {name: re.sub(r"\\(.)", r"\1", quoted) or bare for name, quoted, bare in settings}


def _dotenv(path: str) -> dict[str, str]:
    if not os.path.isfile(path):
        return {}
    from io import StringIO

    from dotenv import dotenv_values

    values = dotenv_values(stream=StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
