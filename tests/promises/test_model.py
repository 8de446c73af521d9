"""Any sequence of events, judged by a model that knows the promises, and not how the product keeps them."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from retentiond.base.periods import DAY, FOREVER, HOUR
from retentiond.checks.secrets.markers import marker_for
from retentiond.openclaw.sample import opened
from tests.promises.durable_steps import kill_at
from tests.promises.evidence import KEY, assert_in_order, history
from tests.promises.scale import scaled

AGES = st.sampled_from([40, 20, 6, 1, 0, -3])
TAGS = st.sampled_from("ab")
INDEX = st.integers(0, 50)
PERIODS = {"1d": DAY, "2d": 2 * DAY, "5d": 5 * DAY, "14d": 14 * DAY, "forever": FOREVER, "none": 0}
POLICIES = st.fixed_dictionaries(
    {
        "keep": st.sampled_from(["5d", "14d"]),
        "archives": st.sampled_from(["1d", "2d", "none"]),
        "notes": st.sampled_from(["1d", "2d", "forever"]),
        "secrets": st.just("2d"),
    }
)
JOBS = ("checks", "archives", "sessions", "notes", "debris", "vault")


class Life(RuleBasedStateMachine):
    def __init__(self, new_rig, seen):
        super().__init__()
        self.resources, self.seen = ExitStack(), seen
        self.rig = self.resources.enter_context(new_rig())
        self.gateway = self.rig.fake_gateway()
        self.mode, self.held, self.broken, self.serial = "enforce", set(), False, 0
        self.tags, self.touched = {}, {}  # By path or session key.
        self.copies = {}  # By token: the item, the time served when it entered, and its period then.
        # The most time that the vault may have counted, and what has passed since it last could.
        self.served = self.unobserved = 0.0

    def teardown(self):
        self.resources.close()

    @initialize(policy=POLICIES)
    def start(self, policy):
        self.reload(policy)
        self.write_note(20, "a", False)
        self.add_archive(20, "b")

    @rule(age=AGES, tag=TAGS, leaks=st.booleans())
    def write_note(self, age, tag, leaks):
        text = f"Note {self._next()}.\n".encode() + (b"key: " + KEY + b"\n" if leaks else b"")
        self._track(self.rig.note(age, text, f"{tag}-{self.serial}"), tag, age)

    @rule(index=INDEX)
    def append_to_a_note(self, index):
        if notes := sorted((self.rig.workspace / "memory").glob("*.md")):
            path = notes[index % len(notes)]
            self.rig.write(f"memory/{path.name}", path.read_bytes() + f"Line {self._next()}.\n".encode())
            self.touched[str(path)] = self.rig.clock.now()

    @rule(age=AGES, tag=TAGS)
    def add_archive(self, age, tag):
        self._track(self.rig.archive(age, f"agent:main:old:{tag}-{self._next()}", str(self.serial)), tag, age)

    @rule(age=AGES, tag=TAGS, kind=st.sampled_from(["subagent", "project", "telegram:direct"]), busy=st.booleans())
    def add_session(self, age, tag, kind, busy):
        key = f"agent:main:{kind}:{tag}-{self._next()}"
        self.rig.session(key, age)
        self._track(key, tag, age)
        self.gateway.running |= {key} if busy and tag == "a" else set()

    @rule(policy=POLICIES)
    def reload(self, policy):
        self.policy, self.broken = policy, False
        self._save()

    @rule(mode=st.sampled_from(["enforce", "enforce", "warn"]))
    def set_mode(self, mode):
        self.mode, self.broken = mode, False
        self._save()

    @rule(tag=TAGS)
    def toggle_a_hold(self, tag):
        self.held, self.broken = self.held ^ {tag}, False
        self._save()

    @rule()
    def pass_with_a_broken_config(self):
        self.rig.engine.gate.look()
        self._observe()

        def act():
            self.rig.configure("[[holds]]\nmatch = ")
            self.rig.run(*JOBS)
            self._save()

        self.broken = True
        self._judge(act)
        self.broken = False

    @rule(seconds=st.sampled_from([-3650 * DAY, -HOUR, 3 * DAY, 3650 * DAY]))
    def step_the_clock(self, seconds):
        if 1e8 < self.rig.clock.now() + seconds < 4e9:
            self.rig.clock.step(seconds)
            self.unobserved += max(seconds, 0)

    @rule()
    def restart(self):
        self.rig.stop()

    @rule(days=st.integers(1, 3))
    def run_for_days(self, days):
        for _ in range(days):
            self.run_a_pass(DAY)

    @rule(after=st.sampled_from([0, 2 * HOUR, 10 * DAY]))
    def run_a_pass(self, after):
        self.rig.clock.advance(after)
        self.unobserved += after
        self._judge(lambda: self.rig.run(*JOBS))

    @rule(step=st.integers(0, 30))
    def crash(self, step):
        def act():
            self.rig.stop()
            self.seen["crashes"] += kill_at(step, lambda: self.rig.run(*JOBS))
            assert self.rig.engine

        self._judge(act)

    @precondition(lambda self: self.copies)
    @rule(index=INDEX, replace=st.booleans())
    def restore(self, index, replace):
        with self.rig.records() as records:
            items = list(records.catalog.items())
            item = items[index % len(items)]
            wanted = b"".join(records.vault.read(item))
        before = history(self.rig)
        self.rig.cli("restore", item.entry_id, *["--replace"] * replace)
        old = before.get(item.item)
        writes = old is None or (old != wanted and replace and not self._is_held(item.item))
        assert history(self.rig) == before | ({item.item: wanted} if writes else {})
        if writes:
            assert old is None or (item.item, old) in self.rig.vaulted()
            self.touched[item.item] = self.rig.clock.now()
            self.seen["restores"] += 1
            # The row, which says whose archive it was, does not come back.
            if item.layer == "archives":
                self.tags.pop(item.item, None)
        self._note_copies()

    @rule()
    def warn_then_enforce(self):
        self.rig.stop()
        planned = self._logged("warn", "action.planned")
        done = self._logged("enforce", "action.done")
        waiting = self.rig.engine.gate.timekeeper.wait_reason()
        assert done <= planned
        for action, item in planned - done:
            excused = item in self.gateway.running
            assert excused or (waiting and action in ("remove", "delete", "purge")), (action, item)
        self.seen["predictions"] += len(done)

    def _logged(self, mode, event):
        self.set_mode(mode)
        earlier = len(self.rig.events(event))
        self.run_a_pass(0)
        return {(one["action"], one["item"]) for one in self.rig.events(event)[earlier:]}

    def _judge(self, act):
        rig, files, sessions, copies = self.rig, history(self.rig), self._sessions(), self.copies
        act()
        self._observe()
        self._note_copies()
        assert_in_order(rig)
        files_now, sessions_now, vaulted = history(rig), self._sessions(), set(rig.vaulted())
        recorded = {(entry.action, entry.item) for entry in rig.ledger() if entry.outcome != "interrupted"}
        if self.mode == "warn" or self.broken:
            assert (files_now, sessions_now) == (files, sessions)
            assert copies.keys() <= self.copies.keys()
        for path, content in files.items():
            if files_now.get(path) != content:
                self._check_file(path, content, files_now.get(path), vaulted, recorded)
        for key, entry in sessions.items():
            if sessions_now.get(key) != entry:
                action = "archive" if key in sessions_now else "delete"
                assert not self._is_held(key) and key not in self.gateway.running and self._is_old(key)
                assert (action, key) in recorded and (":subagent:" if action == "delete" else ":project:") in key
                self.seen[f"{action}d sessions"] += 1
        for path in files_now.keys() - files.keys():
            assert ".jsonl.deleted." in Path(path).name
            self.touched[path] = rig.clock.now()
        for token in copies.keys() - self.copies.keys():
            item, entered, undo = copies[token]
            period = max(0 if undo == FOREVER else undo, PERIODS[self.policy[item.layer]])
            assert self.served - entered >= period - HOUR and not self._is_held(item.item)
            assert ("purge", item.item) in recorded
            self.seen["purges"] += 1
        self.seen["passes"] += 1

    def _check_file(self, path, content, now, vaulted, recorded):
        assert not self._is_held(path)
        redacted = content.replace(KEY, marker_for(KEY))
        if now is None:
            assert self._is_old(path)
        else:
            assert now == redacted
            self.touched[path] = Path(path).stat().st_mtime
        skips_the_vault = "/sessions/" in path and self.policy["archives"] == "none"
        assert ("remove", path) in recorded if skips_the_vault else (path, content) in vaulted
        self.seen["expiries" if now is None else "redactions"] += 1

    def _observe(self):
        self.served += min(self.unobserved, DAY) if self.mode == "enforce" and not self.broken else 0
        self.unobserved = 0.0

    def _note_copies(self):
        with self.rig.records() as records:
            self.copies = {
                item.token: self.copies.get(item.token) or (item, self.served, self._promised(item))
                for item in records.catalog.items()
            }

    def _promised(self, item):
        return FOREVER if item.version and item.layer == "notes" else PERIODS[self.policy[item.layer]]

    def _is_old(self, item):
        return self.rig.clock.now() - self.touched[item] >= PERIODS[self.policy["keep"]] - 1

    def _is_held(self, item):
        return self.tags.get(item) in self.held

    def _sessions(self):
        with opened(self.rig.sample.database()) as database:
            return dict(database.execute("SELECT session_key, entry_json FROM session_nodes"))

    def _track(self, item, tag, age):
        self.tags[str(item)], self.touched[str(item)] = tag, self.rig.ago(age)

    def _next(self):
        self.serial += 1
        return self.serial

    def _save(self):
        keep = self.policy["keep"]
        tables = [f'[{name}]\nkeep = "{keep}"\nundo = "{self.policy[name]}"' for name in ("archives", "notes")]
        tables += [f'[sessions]\nstale_after = "{keep}"', f'[checks.secrets]\nundo = "{self.policy["secrets"]}"']
        for tag in sorted(self.held):
            tables += [
                f'[[holds]]\nmatch = "{glob}"\nreason = "x"' for glob in (f"memory/*-{tag}-*", f"agent:*:{tag}-*")
            ]
        self.rig.configure("\n".join(tables), self.mode)


def test_no_sequence_of_events_breaks_a_promise(new_rig, short_grace, record_property):
    seen = Counter()
    limits = settings(max_examples=scaled(12, 60), stateful_step_count=40, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Life(new_rig, seen), settings=limits)
    assert all(seen[name] for name in ("expiries", "purges", "restores", "crashes", "predictions")), seen
    for name, number in sorted(seen.items()):
        record_property(name, number)
