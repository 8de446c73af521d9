import os
import random
import shutil

import pytest
import zstandard

from retentiond.base.periods import DAY
from tests.support.rig import snapshot


def test_everything_vaulted_comes_back_byte_for_byte_and_starts_a_new_period(rig):
    rng = random.Random(1)
    rig.configure('[[files]]\nmatch = "out/**"\nkeep = "1d"')
    files = [rig.note(20 + n, rng.randbytes(size), slug="x\udcff") for n, size in enumerate((0, 1, 4096, 3_000_001))]
    files += [rig.archive(20), rig.write("out/deep/er/a b.bin", b"\0\r\n")]
    files[1].chmod(0o751)
    before = {path: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in files}
    rig.pass_days(2)
    assert not any(path.exists() for path in files)
    shutil.rmtree(rig.workspace / "out")
    (rig.workspace / "memory").rmdir()
    rig.configure('[[files]]\nmatch = "out/**"\nkeep = "14d"', mode="warn")
    assert rig.cli("restore", "--since", "3d").code == 0
    assert {path: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in files} == before
    rig.configure('[[files]]\nmatch = "out/**"\nkeep = "14d"')
    rig.pass_days(13)
    assert all(path.exists() for path in files)
    rig.pass_days(1)
    assert not any(path.exists() for path in files)


def test_an_item_is_named_by_its_path_the_end_of_its_path_or_its_ledger_id(rig):
    notes = [rig.note(20), rig.note(21), rig.note(22), rig.note(22, agent="work")]
    rig.run()
    [entry] = rig.ledger(item=str(notes[1]))
    assert rig.cli("restore", f"memory/{notes[0].name}", entry.id).code == 0
    ambiguous = rig.cli("restore", notes[2].name)
    assert ambiguous.code == 2 and str(notes[3]) in ambiguous.err
    assert [note.exists() for note in notes] == [True, True, False, False]
    assert rig.cli("restore", notes[0], "--json").json["items"][0]["outcome"] == "in place"


def test_restore_never_overwrites_unasked_and_to_writes_elsewhere(rig, tmp_path):
    note = rig.note(20, "old")
    rig.run()
    note.write_text("new")
    (tmp_path / "taken").write_text("mine")
    assert rig.cli("restore", note).code == rig.cli("restore", note, "--to", tmp_path / "taken").code == 1
    assert (
        rig.cli("restore", note, "--to", tmp_path).code == rig.cli("restore", note, "--to", tmp_path / "copy").code == 0
    )
    assert [path.read_text() for path in (note, tmp_path / "taken", tmp_path / note.name, tmp_path / "copy")] == [
        "new",
        "mine",
        "old",
        "old",
    ]


def test_restore_does_not_write_through_a_link(rig, tmp_path):
    note = rig.note(20)
    rig.run()
    (tmp_path / "target").write_text("mine")
    note.symlink_to(tmp_path / "target")
    assert rig.cli("restore", note, "--replace").code == 1
    assert (tmp_path / "target").read_text() == "mine"


def test_since_names_an_earlier_file_that_left_under_the_same_name(rig):
    for text in ("The first.", "The second."):
        note = rig.note(20, text)
        rig.run("notes")
    first = rig.ledger(action="vault")[0]
    assert f"retentiond restore {first.id} --to" in rig.cli("restore", "--since", "1h").out
    assert note.read_text() == "The second."


def test_since_leaves_what_went_earlier(rig):
    earlier = rig.note(20)
    rig.run()
    rig.clock.advance(DAY)
    later = rig.note(30)
    rig.run()
    rig.cli("restore", "--since", "2h")
    assert (earlier.exists(), later.exists()) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ((), 2, "name what to restore"),
        (("--since", "01/02/2027"), 2, "either way round"),
        (("--since", "5"), 2, "not a date"),
        (("999",), 1, "no copy"),
        (("/no/such.md",), 1, "no copy"),
    ],
)
def test_a_wrong_request_says_why_and_changes_nothing(rig, arguments, code, said):
    rig.note(20)
    rig.run()
    before = snapshot(rig.state_dir)
    result = rig.cli("restore", *arguments)
    assert result.code == code and said in result.err
    assert snapshot(rig.state_dir) == before


def test_a_vault_file_opens_with_plain_zstd_and_is_private(rig):
    rig.note(20, "The text.")
    rig.run()
    [copy] = (rig.data_dir / "vault").glob("*.zst")
    with copy.open("rb") as stream:
        assert zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True).read() == b"The text."
    assert [os.stat(path).st_mode & 0o777 for path in (rig.data_dir, copy, rig.data_dir / "ledger.sqlite")] == [
        0o700,
        0o600,
        0o600,
    ]


def test_to_with_a_closing_slash_means_a_folder(rig, tmp_path):
    note = rig.note(20)
    rig.run()
    assert "there is no folder" in rig.cli("restore", note, "--to", f"{tmp_path}/new/").err
    assert not (tmp_path / "new").exists()
