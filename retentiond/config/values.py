"""The types that settings are made of."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from retentiond.base.periods import FOREVER, parse_duration, parse_size

NO_UNDO = 0.0
_T = TypeVar("_T")


class Section(BaseModel):
    """A table of the config file. A mistyped key is an error, and errors never echo a value."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


def _spelled(parse: Callable[[str], _T]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(str(value)))


def _parse_undo(text: str) -> float:
    return NO_UNDO if text.strip().lower() == "none" else parse_duration(text)


def _parse_repeat(text: str) -> float:
    return FOREVER if text.strip().lower() == "never" else parse_duration(text)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a whole number, not true or false")
    return value


def refuse_braces(glob: str) -> str:
    if re.search(r"\{[^{}]*,[^{}]*\}", glob):
        raise ValueError('braces such as "{a,b}" are not expanded; write one table for each')
    return glob


def _inside_workspace(glob: str) -> str:
    refuse_braces(glob)
    parts = [part for part in glob.strip().split("/") if part not in ("", ".")]
    if not parts or glob.strip().startswith(("/", "~")) or ".." in parts:
        raise ValueError('must stay inside the workspace; write a relative glob such as "archive/*.md"')
    if "\\" in glob:
        raise ValueError('separate folders with "/", as in "archive/*.md"')
    return "/".join(parts)


def _absolute(value: object) -> Path:
    path = Path(os.path.expanduser(str(value)))
    if not isinstance(value, str | Path) or not path.is_absolute():
        raise ValueError('must be an absolute path or start with "~/"')
    return path


AnyCase = BeforeValidator(_lower)
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Duration = Annotated[float, _spelled(parse_duration)]
Undo = Annotated[float, _spelled(_parse_undo)]
Repeat = Annotated[float, _spelled(_parse_repeat)]
Size = Annotated[int, _spelled(parse_size)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(gt=0)]
WorkspaceGlob = Annotated[str, AfterValidator(_inside_workspace)]
AbsolutePath = Annotated[Path, BeforeValidator(_absolute)]
