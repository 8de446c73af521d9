"""Destroys vault copies."""

import os
from collections.abc import Sequence

from retentiond.enforce.effect import Job
from retentiond.records.steps import Step
from retentiond.records.vault import Vault


class Purge:
    batch_size = 1000

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def screen(self, jobs: Sequence[Job]) -> None:
        self._vault.require_present()
        for verdict, step in jobs:
            assert verdict.stored
            step.work = {"entry": verdict.stored.entry_id, "token": verdict.stored.token}
            step.detail = {"entry": verdict.stored.entry_id}

    def perform(self, jobs: Sequence[Job]) -> None:
        for _, step in jobs:
            assert step.work
            try:
                self._vault.require_present()
                self._vault.discard(step.work["token"])
                step.outcome = "done"
            except OSError as error:
                step.stop(error)
        self._vault.sync()


def finish_purge(step: Step, vault: Vault) -> None:
    assert step.work
    vault.require_present()
    step.outcome = "interrupted" if os.path.lexists(vault.path(step.work["token"])) else "done"
