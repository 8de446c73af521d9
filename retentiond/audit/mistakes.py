"""Settings of ours that are valid and yet set nothing."""

from collections.abc import Iterator

from retentiond.audit.rules import found
from retentiond.base.findings import Finding
from retentiond.config.mistakes import unknown_variables
from retentiond.layers import files
from retentiond.layers.world import World


def of_config(world: World) -> Iterator[Finding]:
    known = {agent.id for agent in world.install.agents}
    for name in sorted(world.settings.agents.keys() - known):
        reason = "there is no such agent, so this table sets nothing"
        yield found("unknown-agent", f"agents.{name}", reason, agents=", ".join(sorted(known)))
    for name in sorted({hold.agent for hold in world.settings.holds if hold.agent} - known):
        reason = "there is no such agent, so this hold applies to every agent"
        yield found("unknown-agent", f"hold of {name}", reason, agents=", ".join(sorted(known)))
    for name in unknown_variables():
        yield found("unknown-variable", f"${name}", "is not a setting, so it sets nothing")


def of_rules(world: World) -> Iterator[Finding]:
    """A rule that matches nothing may only be waiting for its first item, or may be mistyped."""
    idle: dict[str, bool] = {}
    for agent in world.install.agents:
        for rule in world.settings.policy_for(agent.id).sessions.rules:
            name = f"session rule {rule.match}"
            idle[name] = idle.get(name, True) and not any(map(rule.matches, world.store(agent).sessions))
    for workspace in world.install.workspaces:
        for glob in {rule.match for policy in world.policies(workspace) for rule in policy.files}:
            name = f"files rule {glob}"
            idle[name] = idle.get(name, True) and not files.survey(workspace, world, {glob}, [])
    yield from (found("rule-unmatched", name, "matches nothing now") for name, unused in idle.items() if unused)
