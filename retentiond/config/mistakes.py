"""Turns a validation failure into lines that name the key and the nearest valid spelling."""

import difflib
import os
import typing
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from retentiond.config.settings import ENV_PREFIX, Settings


def explain(error: ValidationError) -> str:
    return "\n".join(
        f"{_key(mistake['loc'])}: {_advice(mistake['type'], mistake['loc'], mistake['msg'])}"
        for mistake in error.errors(include_url=False, include_input=False)
    )


def unknown_variables() -> list[str]:
    """Names in the environment that look like ours and set nothing."""
    known = {*Settings.model_fields, "config"}
    return sorted(
        name
        for name in os.environ
        if name.upper().startswith(ENV_PREFIX) and name[len(ENV_PREFIX) :].lower().split("__")[0] not in known
    )


def all_keys(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    """Every dotted key. Those under `agents.<id>` repeat the general ones and are left out."""
    for name, field in model.model_fields.items():
        yield prefix + name
        for inner in (field.annotation, *typing.get_args(field.annotation)):
            if name != "agents" and isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from all_keys(inner, f"{prefix}{name}.")


def _key(location: tuple[int | str, ...]) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    variable = ENV_PREFIX + "__".join(map(str, location)).upper()
    return f"{key} (from ${variable})" if variable in os.environ else key


def _advice(kind: str, location: tuple[int | str, ...], message: str) -> str:
    if kind == "extra_forbidden":
        return "unknown key" + _nearest([str(part) for part in location if not isinstance(part, int)])
    if kind == "tuple_type":
        return 'expected a list; write a repeated table with double brackets, and a list of words as ["a", "b"]'
    if kind in ("model_type", "dict_type"):
        return f"expected a table, such as [{'.'.join(map(str, location))}]"
    if kind == "missing":
        return "this key is required"
    return message.removeprefix("Value error, ")


def _nearest(parts: list[str]) -> str:
    agent = ".".join(parts[:2]) + "." if parts[0] == "agents" and len(parts) > 2 else ""
    *parents, name = parts[2:] if agent else parts
    parent, keys = ".".join(parents), list(all_keys())
    elsewhere = [key for key in keys if key.rpartition(".")[2] == name]
    siblings = [key.rpartition(".")[2] for key in keys if key.rpartition(".")[0] == parent]
    if elsewhere:
        top_level = " (at the top of the file, above every table)" if elsewhere == [name] else ""
        return f"; it belongs at {' or '.join(elsewhere[:4])}{top_level}"
    if close := difflib.get_close_matches(name.lower(), siblings, n=1, cutoff=0.5):
        return f"; did you mean {agent}{'.'.join([*parents, close[0]])}?"
    return f"; the keys here are {', '.join(siblings)}"
