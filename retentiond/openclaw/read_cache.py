"""The plain-text copies that OpenClaw leaves outside its state directory when it reads a compressed archive."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable

from retentiond.base.folders import FileRef, walk

# OpenClaw puts its folder here whatever $TMPDIR says.
SYSTEM_TEMP = "/tmp"
_ENTRY = re.compile(r"[0-9a-f]{32}-\d+-\d+\.jsonl(?:\.\d+\.[0-9a-f-]{36}\.tmp)?")


def temp_dirs(state_dir: str) -> list[str]:
    """The temporary folders of the Gateway's user. One that another user made there is not OpenClaw's."""
    owner = os.stat(state_dir).st_uid
    roots = dict.fromkeys((SYSTEM_TEMP, os.environ.get("TMPDIR") or SYSTEM_TEMP))
    places = [f"{os.path.realpath(root)}/openclaw-{owner}" for root in roots]
    return [path for path in (f"{os.path.realpath(SYSTEM_TEMP)}/openclaw", *places) if _is_folder_of(path, owner)]


def cache_dirs(state_dir: str) -> list[str]:
    return [f"{folder}/session-archive-read-cache" for folder in temp_dirs(state_dir)]


def cached_copies(state_dir: str, unreadable: list[tuple[str, OSError]]) -> dict[str, list[FileRef]]:
    """Every copy, by the hash that starts its name. Those of the user's other Gateways are among them."""
    copies: dict[str, list[FileRef]] = {}
    for folder in cache_dirs(state_dir):
        for file in walk(folder, lambda _: False, lambda name: bool(_ENTRY.fullmatch(name)), unreadable):
            copies.setdefault(file.name[:32], []).append(file)
    return copies


def spellings(sessions_dir: str) -> tuple[str, ...]:
    """OpenClaw hashes the archive's path as its caller spelled it."""
    return tuple(dict.fromkeys((sessions_dir, os.path.realpath(sessions_dir))))


def hashes_of(folders: Iterable[str], archive_name: str) -> list[str]:
    return [hashlib.sha256(os.fsencode(f"{folder}/{archive_name}")).hexdigest()[:32] for folder in folders]


def _is_folder_of(path: str, owner: int) -> bool:
    try:
        info = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISDIR(info.st_mode) and info.st_uid == owner
