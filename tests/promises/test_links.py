"""The folders that operators move to another disk, and leave a link for."""

import json
import shutil

import pytest

from retentiond.openclaw.sample import write
from tests.erasure.support import TEXT, Scene
from tests.layers.test_holds import hold
from tests.promises.children import small_disk, with_own_mounts
from tests.support.keys import made_up_key

WORKSPACE, MEMORY, SESSIONS = ".openclaw/workspace", ".openclaw/workspace/memory", ".openclaw/agents/main/sessions"


def move_and_link(path, target):
    target.parent.mkdir(exist_ok=True)
    path.rename(target)
    path.symlink_to(target)


@pytest.mark.parametrize("moved", [WORKSPACE, MEMORY, SESSIONS, ".openclaw/agents/main", "data", "data/vault"])
def test_what_is_behind_a_link_is_found_and_erased_and_is_never_clean_while_the_link_is_broken(rig, moved):
    scene, disk = Scene(rig), rig.folder / "disk"
    if "data" in moved:
        rig.note(20, TEXT)
        rig.run("notes")
        rig.stop()
    elif "workspace" in moved:
        rig.note(1, TEXT)
    else:
        rig.archive(1, text=TEXT)
    move_and_link(rig.folder / moved, disk / "folder")
    assert scene.find().json["answer"] == "found"

    disk.rename(rig.folder / "away")
    assert scene.find().json["answer"] == "incomplete"
    assert str(rig.folder / moved) in [place["item"] for place in scene.find().json["unread"]]
    assert "a link that leads nowhere" in rig.cli("doctor").out
    assert scene.erase().code != 0

    (rig.folder / "away").rename(disk)
    assert scene.erase().code == 0
    assert not scene.copies()


def test_a_curated_file_that_is_a_broken_link_is_not_clean(rig):
    (rig.workspace / "MEMORY.md").symlink_to(rig.folder / "disk/MEMORY.md")
    assert Scene(rig).find().json["answer"] == "incomplete"


def test_a_workspace_that_is_not_there_is_not_clean_once_its_agent_has_been_used(rig):
    scene, path = Scene(rig), rig.state_dir / "openclaw.json"
    config = json.loads(path.read_text())
    config["agents"]["entries"]["work"]["workspace"] = str(rig.folder / "disk")
    path.write_text(json.dumps(config))
    assert scene.find().json["answer"] == "clean"
    rig.session("agent:work:main", 1)
    assert scene.find().json["answer"] == "incomplete"
    (rig.folder / "disk").mkdir()
    assert scene.find().json["answer"] == "clean"


def test_a_vault_on_its_own_disk_is_searched_and_is_not_clean_while_it_is_hidden(rig):
    def trial():
        small_disk(rig.data_dir / "vault")
        scene = Scene(rig)
        rig.note(20, TEXT)
        rig.run("notes")
        rig.stop()
        assert (scene.find().json["answer"], scene.kinds()) == ("found", {"vault"})
        small_disk(rig.data_dir / "vault")
        assert scene.find().json["answer"] == "incomplete"

    with_own_mounts(trial)


def test_an_archives_row_stays_while_its_folder_is_a_broken_link(rig):
    archive = rig.archive(20)
    move_and_link(archive.parent, rig.folder / "disk/sessions")
    (rig.folder / "disk").rename(rig.folder / "away")
    assert not rig.run("archives")
    assert "a link that leads nowhere" in rig.events("finding.opened", item=str(archive.parent))[0]["reason"]
    assert rig.ledger() == []
    (rig.folder / "away").rename(rig.folder / "disk")
    assert rig.run("archives")
    assert not archive.exists()


@pytest.mark.parametrize(
    ("match", "held"),
    [
        ("{top}/disk/sessions/{archive}", "archive"),
        ("disk/sessions/*", "archive"),
        ("{top}/shortcut/agents/main/sessions/{archive}", "archive"),
        ("workspace-work/memory/{note}", "note"),
        ("{top}/.openclaw/workspace-work/memory/*", "note"),
        ("disk/workspace/memory/{note}", "note"),
        ("{top}/disk/notes/{note}", "note"),
        ("{top}/shortcut/workspace/memory/2*", "note"),
    ],
)
def test_a_hold_may_go_through_links_or_name_their_targets(rig, match, held):
    paths = {"archive": rig.archive(20), "note": rig.note(20)}
    for moved, name in ((MEMORY, "notes"), (WORKSPACE, "workspace"), (SESSIONS, "sessions")):
        move_and_link(rig.folder / moved, rig.folder / "disk" / name)
    shutil.rmtree(rig.sample.workspace("work"))
    rig.sample.workspace("work").symlink_to(rig.workspace)
    (rig.folder / "shortcut").symlink_to(rig.state_dir)
    rig.configure(hold(match.format(top=rig.folder, **{kind: path.name for kind, path in paths.items()})))
    assert "hold-unmatched" not in rig.cli("plan").out
    rig.run()
    assert [kind for kind, path in paths.items() if path.exists()] == [held]


def test_nothing_enters_or_leaves_a_vault_whose_disk_is_away(rig):
    scene, disk = Scene(rig), rig.folder / "disk/vault"
    rig.configure('[notes]\nundo = "1d"')
    first = rig.note(20, TEXT)
    rig.run("notes")
    rig.stop()
    move_and_link(rig.data_dir / "vault", disk)
    disk.rename(rig.folder / "away")
    disk.mkdir()
    second = rig.note(21)
    rig.pass_days(3, "notes", "vault")
    assert second.exists() and not any(disk.iterdir())
    assert [entry.action for entry in rig.ledger()] == ["vault"]
    assert scene.find().json["answer"] == "incomplete"
    assert "mount its disk" in rig.cli("doctor").out
    assert "mount its disk" in rig.cli("restore", first).out

    (rig.folder / "away").replace(disk)
    assert rig.cli("restore", first).code == 0
    rig.run("notes")
    assert not second.exists()


def test_a_vault_that_is_lost_for_good_starts_afresh_as_the_log_says(rig):
    rig.run("notes")
    rig.stop()
    shutil.rmtree(rig.data_dir / "vault")
    note = rig.note(20)
    rig.run("notes")
    assert note.exists()
    write(rig.data_dir / "vault" / rig.events("action.deferred")[0]["remedy"].split()[-1], "", 0)
    rig.run("notes")
    assert not note.exists()


@pytest.mark.parametrize("moved", [WORKSPACE, MEMORY, SESSIONS])
def test_holds_and_restore_follow_a_folder_that_moved_after_the_item_left(rig, moved):
    rig.configure('[notes]\nundo = "1d"\n[archives]\nundo = "1d"')
    path = rig.archive(20) if moved == SESSIONS else rig.note(20)
    content, old_disk, new_disk = path.read_bytes(), rig.folder / "disk/old", rig.folder / "disk/new"
    move_and_link(rig.folder / moved, old_disk)
    rig.run("notes", "archives")
    shutil.copytree(old_disk, new_disk)
    (rig.folder / moved).unlink()
    (rig.folder / moved).symlink_to(new_disk)
    rig.configure('[notes]\nundo = "1d"\n[archives]\nundo = "1d"\n' + hold(new_disk))
    rig.pass_days(3, "vault")
    assert rig.cli("restore", path.resolve()).code == 0
    assert path.read_bytes() == content
    assert not list(old_disk.rglob(path.name))


def test_restore_and_the_register_name_a_broken_link_and_nothing_is_written_behind_it(rig):
    note = rig.note(20)
    rig.run("notes")
    move_and_link(note.parent, rig.folder / "disk/memory")
    (rig.folder / "disk/memory").rename(rig.folder / "away")
    assert "a link that leads nowhere" in rig.cli("restore", note).out
    assert "a link that leads nowhere" in rig.cli("register", "--json").out
    assert not any((rig.folder / "disk").iterdir())


def test_a_redaction_waits_for_the_vault_and_then_goes_ahead(rig):
    key, vault = made_up_key(), rig.data_dir / "vault"
    rig.run()
    vault.rename(rig.folder / "away")
    note = rig.note(1, f"{key}\n")
    rig.run()
    assert key in note.read_text()
    (rig.folder / "away").rename(vault)
    rig.run()
    assert key not in note.read_text()
    assert rig.vaulted() == [(str(note), f"{key}\n".encode())]


def test_a_vault_that_is_linked_into_a_workspace_takes_nothing(rig):
    rig.run()
    note = rig.note(20)
    move_and_link(rig.data_dir / "vault", rig.workspace / "vault")
    assert not rig.run()
    assert note.exists()
    assert "inside the workspace" in rig.events("finding.opened", rule="halted")[0]["reason"]
