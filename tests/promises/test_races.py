import mmap
import os
import random
import re
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from retentiond.base.folders import read_file
from retentiond.base.periods import DAY
from retentiond.enforce import in_place, unlinking
from retentiond.enforce.memory_edits import Content, Purpose, edit
from retentiond.layers import notes
from retentiond.openclaw import writes
from retentiond.records.store import Records
from tests.promises.children import Child
from tests.promises.evidence import KEY, assert_in_order, history, trust
from tests.promises.scale import scaled
from tests.promises.writers import WRITERS

EDITS_PER_FILE = 200
TARGETS = {"redact": re.compile(rb"<secret \d+>"), "prune": re.compile(rb"\{stale \d+\}")}


def line(number):
    ending = (b"\n", b"\r\n", b"\r")[number % 3]
    return b"%d \xff\xc3\xa9 <secret %06d> and {stale %d} end%s" % (number, number, number, ending)


def assert_only_edited(content, count):
    """Each line is there, in its place, and differs by nothing but whole edits."""
    lines = content.splitlines(keepends=True)
    assert len(lines) == count
    for number, found in enumerate(lines):
        forms = {line(number), TARGETS["redact"].sub(b"#" * 15, line(number))}
        assert found in forms | {TARGETS["prune"].sub(b"", form) for form in forms}


@contextmanager
def writing(writer, path, first, seed):
    """Yields a list that holds, once the block has ended, the number of lines that the file must have."""
    stop, total = mmap.mmap(-1, 1), []

    def work():
        chance, number = random.Random(seed), first
        while not stop[0]:
            lines = [line(number + offset) for offset in range(chance.randint(1, 4))]
            writer(path, lines, lambda: time.sleep(chance.expovariate(1 / 0.012)))
            number += len(lines)
        return number

    child = Child(work)
    try:
        yield total
    finally:
        stop[0] = 1
        total.append(child.result())


def try_an_edit(gate, world, path, action, chance):
    workspace, relative = world.install.workspace_of(str(path))
    data, file = read_file(*workspace.locate(relative), 1 << 24)
    if not (found := list(TARGETS[action].finditer(data))):
        return "deferred"  # The writer has just truncated it.
    start, end = chance.choice(found).span()
    patch = (start, end, b"#" * (end - start) if action == "redact" else b"")
    content = Content(str(path), workspace, relative, file, data)
    return edit(gate, world, content, [patch], Purpose(action, "secrets", "a race", DAY)).outcome


@pytest.mark.parametrize("writer", WRITERS)
def test_an_edit_loses_no_byte_of_a_racing_writer(rig, writer, monkeypatch, record_property):
    # Less patience saves time, and takes the path without a lease more often.
    monkeypatch.setattr(in_place, "_LEASE_PATIENCE", 0.002)
    gate, chance, outcomes, written = rig.engine.gate, random.Random(3), Counter(), 0
    world, goal = gate.world(), scaled(40, 2000)
    while (applied := outcomes["redact", "done"] + outcomes["prune", "done"]) < goal:
        assert outcomes.total() < 50 * goal, "hardly any edit gets through"
        path = rig.write(f"memory/race-{outcomes.total()}.md", b"".join(map(line, range(EDITS_PER_FILE))))
        path.chmod(0o640)
        with writing(writer, path, EDITS_PER_FILE, outcomes.total()) as total:
            for _ in range(min(EDITS_PER_FILE, goal - applied)):
                action = chance.choice(list(TARGETS))
                outcomes[action, try_an_edit(gate, world, path, action, chance)] += 1
        assert_only_edited(path.read_bytes(), total[0])
        assert path.stat().st_mode & 0o777 == 0o640
        written += total[0] - EDITS_PER_FILE
    assert {outcome for _, outcome in outcomes} <= {"done", "deferred"}
    assert len(rig.ledger(outcome="done")) == applied
    assert written
    assert_in_order(rig)
    record_property("tried", outcomes.total())
    record_property("same length applied", outcomes["redact", "done"])
    record_property("other length applied", outcomes["prune", "done"])
    record_property("lines written meanwhile", written)


@pytest.mark.parametrize("writer", WRITERS)
def test_an_expiring_note_loses_no_byte_of_a_racing_writer(new_rig, writer, record_property):
    raced = expired = 0
    for seed in range(scaled(2, 20)):
        with new_rig() as rig:
            olds = {rig.note(20, f"old {number}\n", f"n{number}"): f"old {number}\n".encode() for number in range(50)}
            assert rig.engine

            def work(olds=olds, seed=seed):
                chance = random.Random(seed)
                for path in chance.sample(sorted(olds), len(olds)):
                    writer(path, [b"new " + olds[path]], lambda: time.sleep(chance.uniform(0, 0.003)))

            child = Child(work)
            rig.run("notes")
            child.result()
            in_place_now = {line for content in history(rig).values() for line in content.splitlines(keepends=True)}
            vaulted = {content for _, content in rig.vaulted()}
            assert {b"new " + old for old in olds.values()} <= in_place_now
            assert vaulted <= set(olds.values()) <= in_place_now | vaulted
            assert_in_order(rig)
            raced, expired = raced + len(olds), expired + len(vaulted)
    record_property("notes raced", raced)
    record_property("expired before their write", expired)


def test_a_writer_that_found_the_name_just_before_it_went_loses_nothing(rig, monkeypatch):
    note = rig.note(20, "old\n")
    # Like an `open` that is held up after its look-up, this names the file without yet counting as open.
    found = os.open(note, os.O_PATH)

    def finish_opening(_):
        with open(f"/proc/self/fd/{found}", "ab") as stream:
            stream.write(b"new\n")

    monkeypatch.setattr(unlinking, "_GRACE", 60)
    monkeypatch.setattr(unlinking.time, "sleep", finish_opening)
    rig.run("notes")
    os.close(found)
    assert note.read_text() == "old\nnew\n"
    assert_in_order(rig)


def test_a_rewrite_while_the_database_keeps_an_edit_waiting_is_not_written_over(rig, monkeypatch):
    note, carry = rig.note(0, b"key: " + KEY + b"\n"), writes.carrying_provenance
    trust(rig, note)

    def rewrite_first(*arguments):
        note.write_bytes(b"New text. " * 30)
        return carry(*arguments)

    monkeypatch.setattr(writes, "carrying_provenance", rewrite_first)
    with note.open("ab"):  # An appender rules out the lease.
        rig.run("checks")
    assert note.read_bytes() == b"New text. " * 30


def test_a_pass_that_planned_during_a_restore_does_not_take_the_item_again(rig, monkeypatch):
    note, gate = rig.note(20), rig.engine.gate
    rig.run("notes")
    settle, plans = Records.settle, []

    def plan_first(*arguments):
        world = gate.world()
        plans.append((notes.judge(world.install.workspaces[0], world).verdicts, world))
        settle(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Records, "settle", plan_first)
        assert rig.cli("restore", note).code == 0
    assert gate.carry_out(*plans[0], "notes").counts == Counter({("vault", "deferred"): 1})
    assert note.exists()
