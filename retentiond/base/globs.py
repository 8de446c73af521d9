"""Globs over workspace paths and session keys."""

import fnmatch
import re
from functools import lru_cache


def path_matches(glob: str, path: str) -> bool:
    """Match a relative path. `*` stays within one name and skips a leading dot; `**` spans folders."""
    return _match_parts(_compile(glob), path.split("/"), partial=False)


def may_contain(glob: str, folder: str) -> bool:
    """Whether a file below this relative folder could match, so that a walk can skip the rest."""
    return _match_parts(_compile(glob), folder.split("/"), partial=True)


@lru_cache(maxsize=1024)
def loose_pattern(glob: str) -> re.Pattern[str]:
    """A pattern in which `*` matches anything and letter case is ignored, as session keys and holds need."""
    return re.compile(fnmatch.translate(glob), re.IGNORECASE)


@lru_cache(maxsize=1024)
def _compile(glob: str) -> tuple[re.Pattern[str] | None, ...]:
    """One pattern for each part of the glob, or None for `**`."""
    return tuple(
        None if part == "**" else re.compile(("" if part.startswith(".") else r"(?!\.)") + fnmatch.translate(part))
        for part in glob.split("/")
    )


def _match_parts(patterns: tuple[re.Pattern[str] | None, ...], names: list[str], *, partial: bool) -> bool:
    if not names:
        return partial and bool(patterns)
    if not patterns:
        return False
    first, rest = patterns[0], patterns[1:]
    if first is not None:
        last = not rest and len(names) == 1 and not partial
        return bool(first.match(names[0])) and (last or _match_parts(rest, names[1:], partial=partial))
    if _match_parts(rest, names, partial=partial):
        return True
    if names[0].startswith("."):
        return False
    return (not rest and len(names) == 1) or _match_parts(patterns, names[1:], partial=partial)
