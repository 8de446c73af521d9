"""Compares each memory file with how it last looked, and keeps the version before a rewrite."""

from collections.abc import Collection
from dataclasses import replace

from retentiond.base.errors import Deferred
from retentiond.base.findings import Finding
from retentiond.base.periods import DAY
from retentiond.checks import Document, Sketch, check_change, check_vanished, sketch
from retentiond.config.values import NO_UNDO
from retentiond.enforce import events
from retentiond.enforce.gate import Gate
from retentiond.enforce.memory_edits import Content, Purpose, keep_version
from retentiond.memory.documents import Scope, document
from retentiond.memory.limits import MAX_FILE_BYTES
from retentiond.openclaw.workspace import kind_of
from retentiond.records.baselines import Baseline

# How long a change stays flagged, unless it is undone first.
_ALARM_LASTS = 7 * DAY
_WITH_VERSIONS = ("curated", "bootstrap")


class Changes:
    """Without a gate it only reads, as `check` does."""

    def __init__(self, scope: Scope, gate: Gate | None) -> None:
        self._scope, self._gate = scope, gate
        self._baselines, self._now = scope.world.records.baselines, scope.world.now
        self._first_seen: list[tuple[str, Baseline | None, Baseline]] = []

    def track(self, content: Content) -> list[Finding]:
        if self._scope.policy.overwrite.action == "off":
            return []
        current, old = document(content), self._baselines.get(content.item)
        new = (old or Baseline())._replace(sketch=sketch(current, self._scope.context).to_bytes())
        if old and old.sketch and old.sketch != new.sketch and content.item not in self._in_flight():
            alarming = bool(self._judge(content.item, content.relative, old.sketch, current))
            if alarming and not self._alarms(content.item, content.relative, old, current):
                new = new._replace(alarm_sketch=old.sketch, alarm_at=self._now)
            elif alarming:
                new = new._replace(alarm_at=self._now)
            if current.kind == "curated" or (alarming and current.kind in _WITH_VERSIONS):
                self._keep_prior(content, "the version before a rewrite")
        findings = self._alarms(content.item, content.relative, new, current)
        new = new if findings else Baseline(new.sketch)
        if self._gate and new != old:
            if current.kind in _WITH_VERSIONS and self._scope.policy.overwrite.undo != NO_UNDO:
                self._baselines.store_text(content.item, content.data)
            if old is None:
                self._first_seen.append((content.item, None, new))
            else:
                self._baselines.save([(content.item, old, new)])
        return findings

    def flush(self) -> None:
        """Files seen for the first time are saved together, since a first sweep finds thousands."""
        changes, self._first_seen = self._first_seen, []
        self._baselines.save(changes)

    def vanished(self, present: Collection[str]) -> list[Finding]:
        workspace, findings, forgotten, alarmed = self._scope.workspace, [], [], []
        # Read before the baselines: a removal of ours then shows in one or the other.
        ours = self._in_flight()
        for item, old in self._baselines.below(workspace.path).items():
            owner, relative = self._scope.world.install.workspace_of(item) or (None, "")
            if owner != workspace or relative in present or item in ours:
                continue
            if workspace.has(relative) and self._scope.watches(relative):
                continue  # It is new since the listing, or cannot be read.
            new = old
            if old.sketch and self._scope.watches(relative) and self._is_unchanged(item, old):
                new = Baseline(None, old.sketch, self._now)
                if kind_of(relative) in _WITH_VERSIONS:
                    self._keep_prior(self._scope.absent(relative), "the last version of a file that vanished")
            if found := self._alarms(item, relative, new, None):
                findings += found
                alarmed += [(item, old, new)] if new != old else []
            else:
                forgotten.append(item)
        if self._gate:
            self._baselines.save(alarmed)
            self._baselines.forget(forgotten)
            for item, _, _ in alarmed:
                self._baselines.drop_text(item)
        notes = [finding for finding in findings if finding.severity == "info"]
        many = check_vanished(workspace.path, len(notes), self._scope.policy)
        return [*many, *(finding for finding in findings if finding.severity != "info")] if many else findings

    def _is_unchanged(self, item: str, old: Baseline) -> bool:
        """False if a removal of ours began after the first look at the intents."""
        return item not in self._in_flight() and self._baselines.get(item) == old

    def _in_flight(self) -> set[str]:
        """Items that this or another retentiond process may have changed without yet saying so."""
        return {step.item for _, _, steps in self._scope.world.records.unsettled() for step in steps}

    def _alarms(self, item: str, relative: str, baseline: Baseline, current: Document | None) -> list[Finding]:
        if baseline.alarm_sketch is None or self._now - (baseline.alarm_at or 0) > _ALARM_LASTS:
            return []
        return self._judge(item, relative, baseline.alarm_sketch, current)

    def _judge(self, item: str, relative: str, before: bytes, current: Document | None) -> list[Finding]:
        scope = self._scope
        return check_change(
            item, relative, kind_of(relative), Sketch.from_bytes(before), current, scope.policy, scope.context
        )

    def _keep_prior(self, content: Content, reason: str) -> None:
        policy = self._scope.policy.overwrite
        if self._gate is None or policy.action == "off" or policy.undo == NO_UNDO:
            return
        prior = self._baselines.text(content.item, MAX_FILE_BYTES)
        if prior is not None and not content.data.startswith(prior.rstrip()):
            step = keep_version(
                self._gate, replace(content, data=prior), Purpose("snapshot", "overwrite", reason, policy.undo)
            )
            if step.outcome != "done":
                # The stored text is then the only copy, so it must not be replaced yet.
                raise Deferred(f"its prior version cannot be kept: {step.cause}", step.remedy)
            events.log_snapshot(self._gate.log, step)
