from tests.benchmarks.soak import soak


def test_a_short_soak_fails_no_turn_and_works_off_its_backlog(release, tmp_path):
    figures = soak(tmp_path, minutes=0.3, stale=20, archives=500, release=release)
    assert (figures["failed_turns"], figures["failed_actions"], figures["lock_errors"]) == ([], 0, 0)
    assert figures["done"]["vault"] == 500 and figures["done"]["delete"] >= 1
    assert figures["keys"]["left"] == 0 and figures["memory_loads"]
    assert figures["daemon"]["exit"] == 0 and figures["daemon"]["ledger_verifies"]
