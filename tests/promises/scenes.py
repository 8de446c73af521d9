"""The actions that a crash is aimed at. Each says what it starts from and how it must end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from retentiond.checks.secrets.markers import marker_for
from tests.promises.evidence import KEY, archive_rows, assert_in_order, copies_on_disk, history, is_trusted, trust


@dataclass
class Scene:
    rig: object
    act: Callable[[], object]
    changes: dict[Path, bytes | None]  # How each file must end. None for gone.
    trusted: list[Path] = field(default_factory=list)
    purges: int = 0

    def __post_init__(self):
        self.rig.stop()
        self.before, self.copies = history(self.rig), copies_on_disk(self.rig)
        after = self.before | {str(path): content for path, content in self.changes.items()}
        self.after = {path: content for path, content in after.items() if content is not None}

    def append(self, tail):
        """Someone adds to the files while retentiond is down. The hash is then theirs to answer for."""
        for path in self.trusted:
            with path.open("ab") as stream:
                stream.write(tail)

    def check_recovery(self, tail=b""):
        rig, left = self.rig, set(history(self.rig).values())
        safe = {content.removesuffix(tail) for content in left} | {content for _, content in copies_on_disk(rig)}
        assert set(self.before.values()) <= safe, "something was lost at the moment of the crash"
        assert rig.engine
        found = history(rig)
        for path in {*found, *self.before}:
            ending = tail if Path(path) in self.trusted else b""
            whole = [state[path] + ending if path in state else None for state in (self.before, self.after)]
            assert found.get(path) in whole, f"{path} is neither as it was nor as it should be"
        assert tail or all(is_trusted(rig, path) for path in self.trusted if path.exists())
        self.act()
        if not tail:
            self.check_finished()
        assert_in_order(rig)

    def check_finished(self):
        rig = self.rig
        assert history(rig) == self.after
        assert all(is_trusted(rig, path) for path in self.trusted)
        assert archive_rows(rig) <= {Path(path).name for path in self.after}
        vaulted, done = set(rig.vaulted()), rig.ledger(outcome="done")
        assert {pair for pair in self.before.items() if self.after.get(pair[0]) != pair[1]} <= vaulted
        assert {str(path) for path in self.changes} <= {entry.item for entry in done}
        assert len(self.copies - vaulted) == sum(entry.action == "purge" for entry in done) == self.purges


def prose(name, lines=150):
    return "".join(f"- {name}, line {number}: größer als gedacht.\r\n" for number in range(lines)).encode()


def expiry(rig):
    old = [rig.archive(20, text="one"), rig.archive(21, text="two"), rig.note(20, prose("a")), rig.note(21, prose("b"))]
    rig.archive(1), rig.note(1)
    return Scene(rig, lambda: rig.run("archives", "notes"), dict.fromkeys(old))


def redaction(rig):
    # The first key lies across a page boundary.
    text = b"a" * 4050 + b"\nkey: " + KEY + b"\n" + prose("b") + b"again " + KEY + b"\n"
    path = rig.write("MEMORY.md", text)
    trust(rig, path)
    return Scene(rig, lambda: rig.run("checks"), {path: text.replace(KEY, marker_for(KEY))}, [path])


def entry_removal(rig):
    rig.configure('[checks.entries]\naction = "remove"')
    head, rest = b"# Memory\r\n## Kept\r\nStays.\r\n", b"## Also kept\r\n" + prose("kept", 300)
    path = rig.write("MEMORY.md", head + b"## Old\r\nExpires: 2020-01-01\r\nNo longer so.\r\n" + rest)
    trust(rig, path)
    return Scene(rig, lambda: rig.run("checks"), {path: head + rest}, [path])


def purge(rig):
    for number in range(3):
        rig.archive(20, text=str(number))
    rig.note(20)
    rig.configure('[archives]\nundo = "1h"')
    rig.run("archives", "notes")
    rig.clock.advance(2 * 3600)
    return Scene(rig, lambda: rig.run("vault"), {}, purges=3)


def restore(rig):
    gone = {path: path.read_bytes() for path in (rig.archive(20), rig.note(20, prose("a")))}
    memory = rig.write("MEMORY.md", prose("first"))
    rig.run("checks", "archives", "notes")
    rig.write("MEMORY.md", "Rewritten by the agent.\n")
    trust(rig, memory)
    rig.run("checks")
    memory.unlink()
    return Scene(rig, lambda: rig.cli("restore", *gone, memory), gone | {memory: prose("first")}, [memory])


def _replace(rig, old, new):
    path = rig.note(20, old)
    rig.run("notes")
    path.write_bytes(new)
    trust(rig, path)
    (entry,) = rig.ledger()
    return Scene(rig, lambda: rig.cli("restore", entry.id, "--replace"), {path: old}, [path])


def replace_with_longer(rig):
    return _replace(rig, prose("old", 400), prose("new", 150))


def replace_with_shorter(rig):
    return _replace(rig, prose("old", 150), prose("new", 400))


EDITS = [redaction, entry_removal, replace_with_longer, replace_with_shorter]
SCENES = [expiry, purge, restore, *EDITS]
