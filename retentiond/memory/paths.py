"""The checks on given paths, which need no install."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from retentiond import checks
from retentiond.base.clock import Clock
from retentiond.base.errors import Problem, UsageError
from retentiond.base.findings import Finding
from retentiond.base.folders import read_file, walk
from retentiond.base.moments import host_zone
from retentiond.config.loading import Config
from retentiond.config.policy import shared_checks
from retentiond.memory.limits import DEFAULT_LIMITS, MAX_FILE_BYTES, bootstrap_limits, unchecked
from retentiond.openclaw.install import Install, discover
from retentiond.openclaw.workspace import Workspace, kind_of
from retentiond.records.data_dir import Key, prepare


def check_paths(config: Config, clock: Clock, paths: Sequence[Path], on_file: Callable[[], None]) -> list[Finding]:
    """A file in a known workspace gets that agent's policy. Any other is judged by its name, as in a git checkout."""
    install, settings = None, config.settings
    with suppress(Problem):
        install = discover(settings.openclaw)
    unreadable: list[tuple[str, OSError]] = []
    by_workspace: dict[Workspace, list[tuple[str, str]]] = {}
    for item in _files(paths, unreadable):
        workspace, relative = _place(install, os.path.abspath(item))
        by_workspace.setdefault(workspace, []).append((item, relative))
    key, findings = lasting_key(config, install), [unchecked(None, item, error) for item, error in unreadable]
    for workspace, files in by_workspace.items():
        policy = shared_checks([settings.policy_for(agent) for agent in workspace.agents] or [settings])
        checks.warm_up(policy, settings.data_dir / "scanner")
        context = checks.Context(clock.now(), install.zone if install else host_zone(), key.fingerprint, workspace.has)
        loaded = []
        for item, relative in files:
            on_file()
            try:
                data, file = read_file(*os.path.split(os.path.realpath(item)), MAX_FILE_BYTES)
            except OSError as error:
                findings.append(unchecked(None, item, error))
                continue
            document = checks.Document(item, relative, kind_of(relative), data, file.mtime)
            findings += (hit.finding for hit in checks.check_text(document, policy, context))
            loaded += [document] if document.kind in ("curated", "bootstrap") else []
        limits = bootstrap_limits(install, workspace) if install and workspace.agents else DEFAULT_LIMITS
        findings += checks.check_budget(loaded, limits, policy, workspace.path)
    return sorted(findings, key=lambda finding: (finding.item, finding.line or 0))


def lasting_key(config: Config, install: Install | None) -> Key:
    """A fingerprint that is printed here must match the daemon's, or allowing it in the config would do nothing."""
    if install:
        install.require_outside(os.path.realpath(config.settings.data_dir))
    return Key.load(prepare(config.settings.data_dir), create=True)


def _files(paths: Sequence[Path], unreadable: list[tuple[str, OSError]]) -> Iterator[str]:
    for path in dict.fromkeys(paths):
        if path.is_dir():
            root = os.path.realpath(path)
            found = walk(
                root,
                lambda folder: not folder.endswith((".git", "node_modules")),
                lambda name: name.lower().endswith(".md"),
                unreadable,
            )
            yield from (str(path / file.relative) for file in found)
        elif path.exists():
            yield str(path)
        else:
            raise UsageError(f"there is no file or folder {path}")


def _place(install: Install | None, path: str) -> tuple[Workspace, str]:
    if install and (known := install.workspace_of(path) or install.workspace_of(os.path.realpath(path))):
        return known
    folder, name = os.path.split(path)
    parts = folder.split("/")
    if "memory" in parts:
        folder = "/".join(parts[: len(parts) - 1 - parts[::-1].index("memory")])
    elif parts[-2:-1] == ["users"] and name == "USER.md":
        folder = "/".join(parts[:-2])
    return Workspace(folder, folder, f"{folder}/memory", ()), path[len(folder.rstrip("/")) + 1 :]
