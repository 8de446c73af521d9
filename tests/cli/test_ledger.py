import pytest

from retentiond.base.periods import DAY
from retentiond.openclaw.sample import opened


@pytest.fixture
def history(rig):
    items = [rig.archive(20), rig.note(20), rig.note(21), rig.note(22, agent="work")]
    rig.run()
    rig.clock.advance(DAY)
    rig.cli("restore", items[1])
    rig.stop()
    return items


def test_the_ledger_can_be_filtered_and_exported(rig, history):
    def ids(*arguments):
        return [entry["id"] for entry in rig.cli("ledger", "--json", *arguments).json["entries"]]

    assert ids() == [1, 2, 3, 4, 5]
    assert (ids("--layer", "archives"), ids("--agent", "WORK"), ids("--action", "restore")) == ([1], [4], [5])
    assert (ids("--item", history[1]), ids("--since", "1h"), ids("--until", "1h"), ids("--limit", 2)) == (
        [3, 5],
        [5],
        [1, 2, 3, 4],
        [4, 5],
    )
    assert ids("--item", f"memory/{history[1].name}") == [3, 5] and ids("--item", history[1].name[1:]) == []
    assert "there are: archives, notes" in rig.cli("ledger", "--layer", "note").out
    assert "past archives.keep (14d)" in rig.cli("ledger").out


@pytest.mark.parametrize(
    ("tampering", "said"),
    [
        ("UPDATE entries SET reason = 'x' WHERE id = 2", "entry 2 was edited"),
        ("UPDATE entries SET bytes = bytes + 1 WHERE id = 5", "entry 5 was edited"),
        ("UPDATE entries SET item = CAST('/x' AS BLOB) WHERE id = 2", "name in entry 2 was edited"),
        ("UPDATE entries SET item = NULL WHERE id = 2", "not by erase"),
        ("UPDATE entries SET seal = 'text' WHERE id = 2", "entry 2 was edited"),
        ("DELETE FROM entries WHERE id = 1", "1 to 1 are missing"),
        ("DELETE FROM entries WHERE id = 3", "3 to 3 are missing"),
        ("DELETE FROM entries WHERE id = 5", "tail was cut"),
        (
            "UPDATE entries SET id = -id WHERE id IN (2, 3); UPDATE entries SET id = 5 + id WHERE id < 0",
            "edited or moved",
        ),
    ],
)
def test_verify_catches_edited_removed_and_reordered_rows(rig, history, tampering, said):
    assert rig.cli("ledger", "verify").code == 0
    with opened(rig.data_dir / "ledger.sqlite") as database:
        database.executescript(tampering)
    result = rig.cli("ledger", "verify")
    assert result.code == 1 and said in result.out


def test_a_head_from_the_log_shows_a_tail_that_was_cut_with_care(rig, history):
    head = rig.cli("ledger", "verify", "--json").json["head"]
    with opened(rig.data_dir / "ledger.sqlite") as database:
        database.execute("DELETE FROM entries WHERE id = 5")
        earlier = "SELECT json_array(id, lower(hex(seal))) FROM entries WHERE id = 4"
        database.execute(f"UPDATE meta SET value = ({earlier}) WHERE name = 'head'")
    assert rig.cli("ledger", "verify").code == 0
    assert rig.cli("ledger", "verify", "--head", head).code == 1
