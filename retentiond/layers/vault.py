"""Vault copies whose `undo` period is over. They age by the vault's own clock, which runs only in enforce."""

from retentiond.base.periods import FOREVER, show_duration
from retentiond.config.settings import Settings
from retentiond.config.values import NO_UNDO
from retentiond.layers.verdict import Judgement, Verdict
from retentiond.layers.world import World
from retentiond.records.catalog import Shelf
from retentiond.records.vault import VaultItem

NAME = "vault"


def judge(_: None, world: World) -> Judgement:
    verdicts: list[Verdict] = []
    for shelf in world.records.catalog.shelves():
        undo = policy_undo(shelf, world.settings)
        verdicts += (decide(item, undo, world.vault_clock, world.now) for item in survey(shelf, undo, world))
    return Judgement(verdicts)


def survey(shelf: Shelf, undo: float, world: World) -> list[VaultItem]:
    if world.everything:
        return list(world.records.catalog.on_shelf(shelf))
    if shelf.oldest_clock + max(undo, shelf.least_undo) > world.vault_clock:
        return []
    return list(world.records.catalog.on_shelf(shelf, clock=world.vault_clock, undo=undo))


def decide(item: VaultItem, policy: float, clock: float, now: float) -> Verdict:
    """An item has the longer of its own period and the policy's. With neither, it entered under `forever`."""
    undo = max(item.least_undo, policy) or FOREVER
    verdict = Verdict(NAME, item.agent, item.item, "keep", "", item.subject, item.size, item.at, stored=item)
    verdict.due = now + (item.clock + undo - clock)
    if item.clock + undo <= clock:
        verdict.action, verdict.reason = "purge", f"past its undo period ({show_duration(undo)})"
    else:
        verdict.reason = f"within its undo period ({show_duration(undo)})"
        verdict.then = "keep" if undo == FOREVER else "purge"
    return verdict


def policy_undo(shelf: Shelf, settings: Settings) -> float:
    """The period that the config now names for these items, or `NO_UNDO` if it names none."""
    periods = [NO_UNDO]
    for agent in shelf.agent.split(","):
        policy = settings.policy_for(agent)
        if shelf.layer == "files":
            periods += [rule.undo for rule in policy.files if rule.match == shelf.rule][:1]
        elif section := getattr(policy, shelf.layer, None) or getattr(policy.checks, shelf.layer, None):
            periods.append(section.undo)
    return max(periods)
