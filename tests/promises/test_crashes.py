import os
import random
import time
from itertools import count

import pytest

from retentiond.records.store import Records
from tests.promises.children import Child, in_child
from tests.promises.durable_steps import kill_at, kill_when, watch
from tests.promises.evidence import assert_in_order, history, reasons
from tests.promises.scale import scaled
from tests.promises.scenes import EDITS, SCENES, entry_removal, expiry, redaction

pytestmark = pytest.mark.usefixtures("short_grace")


def steps_of(scene):
    def trace():
        events = []
        assert scene.rig.engine
        watch(events.append)
        scene.act()
        return events

    return in_child(trace)


def crash_before(scene, kind, nth=0):
    """Kills the action just before its nth step of one kind, counted from its intent."""
    assert kill_when(lambda kinds: "intent" in kinds and kinds[kinds.index("intent") :].count(kind) > nth, scene.act)


@pytest.mark.parametrize("stage", SCENES)
def test_a_kill_at_each_durable_step_loses_nothing(new_rig, stage, record_property):
    for number in count():
        with new_rig() as rig:
            scene = stage(rig)
            killed = kill_at(number, scene.act)
            scene.check_recovery()
        if not killed:
            break
    assert number > 4
    record_property("kills", number)


@pytest.mark.parametrize("stage", EDITS)
def test_what_is_appended_between_a_crash_and_the_next_start_is_kept(new_rig, stage, record_property):
    kills, tails = 0, (b"- A later line.\n", b"- Many later lines.\n" * 700)
    for number in count(0, scaled(2, 1)):
        with new_rig() as rig:
            scene, tail = stage(rig), tails[kills % 2]
            if not kill_at(number, scene.act):
                break
            scene.append(tail)
            scene.check_recovery(tail)
            kills += 1
    record_property("kills", kills)


@pytest.mark.parametrize("stage", SCENES)
def test_a_kill_at_a_random_moment_loses_nothing(new_rig, stage, record_property):
    chance, kills, half_done, span = random.Random(stage.__name__), 0, 0, 0.03
    while kills < scaled(4, 143):
        with new_rig() as rig:
            scene, (begun, bell) = stage(rig), os.pipe()

            def work(scene=scene, bell=bell):
                begin, rung = Records.begin, []

                def ring(*arguments):
                    rung.append(time.monotonic())
                    os.write(bell, b".")
                    return begin(*arguments)

                Records.begin = ring
                scene.act()
                return time.monotonic() - rung[0]

            child = Child(work)
            os.close(bell)
            os.read(begun, 1)
            time.sleep(chance.uniform(0, span))
            child.kill()
            # A run that the kill came too late for does not count, but says how long the action takes.
            span = child.result() or span * 1.05
            os.close(begun)
            with rig.records() as records:
                half_done += any(records.unsettled())
            scene.check_recovery()
            kills += child.killed
    record_property("kills", kills)
    record_property("with an open intent", half_done)


@pytest.mark.parametrize("stage", [expiry, redaction, entry_removal])
def test_a_second_kill_during_recovery_loses_nothing(new_rig, stage, record_property):
    for number in count():
        with new_rig() as rig:
            scene = stage(rig)
            crash_before(scene, *(("rename", 1) if stage is expiry else ("write", 1)))
            killed = kill_at(number, lambda rig=rig: rig.engine)
            scene.check_recovery()
        if not killed:
            break
    record_property("kills", number)


@pytest.mark.parametrize("stage", SCENES)
def test_syncs_come_in_the_order_that_a_power_cut_needs(new_rig, stage):
    """By the rules of POSIX alone: a file's bytes are safe once it is synced, and its name once its folder is."""
    with new_rig() as rig:
        scene, unsafe, intent_is_open, changes = stage(rig), set(), False, 0
        for kind, path in steps_of(scene):
            ours, folder = path.startswith(str(rig.data_dir)), os.path.dirname(path)
            if "/baselines" in path:
                continue
            if kind in ("write", "rename", "unlink") and (not ours or "/vault/" in path):
                changes += 1
                assert intent_is_open, f"{kind} of {path} without an intent"
                assert ours or not any(one.startswith(str(rig.data_dir)) for one in unsafe), f"{kind} before the copy"
            assert kind != "rename" or path not in unsafe, f"{path} gets its name before its bytes are safe"
            assert kind != "outcome" or not unsafe, "the outcome is recorded before it is safe"
            assert kind != "commit" or not unsafe & set(scene.before), "the hash moves before the file is safe"
            intent_is_open = kind == "intent" or (intent_is_open and kind != "outcome")
            unsafe |= {"create": {path, folder}, "write": {path}, "rename": {folder}, "unlink": {folder}}.get(
                kind, set()
            )
            unsafe -= {path} if kind == "sync" else set()
        assert changes
        with rig.engine.gate.records.database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() >= 2


def test_a_copy_that_cannot_be_read_at_recovery_is_not_thrown_away(new_rig):
    with new_rig() as rig:
        scene, vault = expiry(rig), rig.data_dir / "vault"
        crash_before(scene, "outcome")
        vault.rename(rig.folder / "elsewhere")
        vault.symlink_to(rig.folder / "unplugged")
        rig.run("checks")
        assert rig.events("action.deferred", action="recover")
        (rig.folder / "elsewhere").rename(rig.folder / "unplugged")
        rig.stop()
        scene.check_recovery()


def test_a_folder_that_is_deleted_after_a_crash_does_not_strand_its_copies(new_rig):
    with new_rig() as rig:
        scene = expiry(rig)
        crash_before(scene, "outcome")
        rig.sample.sessions_dir().rename(rig.folder / "moved")
        assert rig.engine
        assert len(rig.vaulted()) == 2
        assert_in_order(rig)


def test_an_original_that_is_written_to_after_a_crash_is_not_recorded_as_gone(new_rig):
    with new_rig() as rig:
        scene = expiry(rig)
        scene.act = lambda: rig.run("notes")
        crash_before(scene, "rename")
        for path in scene.changes:
            path.write_bytes(path.read_bytes() + b"more")
        assert rig.engine
        assert {entry.outcome for entry in rig.ledger()} == {"unconfirmed"}


@pytest.mark.parametrize("change", ["rewritten", "linked", "replaced by a link"])
def test_an_edit_that_never_began_is_settled_whatever_became_of_the_file(new_rig, change):
    with new_rig() as rig:
        scene, path = redaction(rig), rig.workspace / "MEMORY.md"
        crash_before(scene, "create")
        if change == "rewritten":
            path.write_text("Something else.\n")
        else:
            os.link(path, rig.folder / "outside")
        if change == "replaced by a link":
            path.unlink()
            path.symlink_to(rig.folder / "outside")
        before = history(rig)
        assert rig.engine
        assert history(rig) == before
        assert_in_order(rig)


def test_a_half_edited_file_is_left_alone_until_the_edit_can_be_finished(new_rig):
    with new_rig() as rig:
        scene = redaction(rig)
        crash_before(scene, "write", 1)
        os.link(rig.workspace / "MEMORY.md", rig.folder / "outside")
        rig.run("checks")
        assert "an interrupted action on it cannot be finished yet" in reasons(rig)
        (rig.folder / "outside").unlink()
        rig.stop()
        scene.check_recovery()
