import json
import sys

import pytest

from tests.deploy.support import DEPLOY


@pytest.fixture
def backup(rig, tmp_path):
    folder = tmp_path / "my backup"
    command = json.dumps([sys.executable, str(DEPLOY / "backup-before-remove"), str(folder)])
    rig.configure(f'[notes]\nundo = "1d"\n[before_remove]\ncommand = {command}')
    return folder


def copies(backup):
    files = [path for path in backup.rglob("*") if path.is_file()]
    assert all(path.stat().st_mode & 0o077 == 0 for path in files)
    return sorted((f"/{path.parent.relative_to(backup)}", path.read_bytes()) for path in files)


def test_each_version_is_copied_once_before_it_goes_and_purges_are_not(rig, backup):
    backup.mkdir()
    archive, note = rig.archive(30), rig.note(30, "first")
    expected = [(str(archive), archive.read_bytes()), (str(note), b"first"), (str(note), b"second")]
    for content in ("first", "second", "second"):
        rig.note(30, content)
        rig.run()
        assert not note.exists()
    rig.pass_days(9)
    assert rig.vaulted() == []
    assert copies(backup) == sorted(expected)


def test_removals_wait_while_the_backup_folder_is_missing(rig, backup):
    note = rig.note(30, "kept")
    rig.run("notes")
    assert note.exists()
    backup.mkdir()
    rig.pass_days(1, "notes")
    assert not note.exists()
    assert copies(backup) == [(str(note), b"kept")]
