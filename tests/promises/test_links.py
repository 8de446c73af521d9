"""The folders that operators move to another disk, and leave a link for."""

import json
import shutil

import pytest

from tests.erasure.support import TEXT, Scene
from tests.layers.test_holds import hold
from tests.promises.children import small_disk, with_own_mounts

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
    assert "broken-link" in rig.cli("doctor").out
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
    assert "a link to nowhere" in rig.events("finding.opened", item=str(archive.parent))[0]["reason"]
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
