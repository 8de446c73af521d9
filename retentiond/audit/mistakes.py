"""Settings of ours that are valid and yet set nothing."""

from collections.abc import Iterator

from retentiond.audit.rules import found
from retentiond.base.findings import Finding
from retentiond.config.mistakes import unknown_variables
from retentiond.layers.world import World


def of_config(world: World) -> Iterator[Finding]:
    known = {agent.id for agent in world.install.agents}
    for name in sorted(world.settings.agents.keys() - known):
        reason = "there is no such agent, so this table sets nothing"
        yield found("unknown-agent", f"agents.{name}", reason, agents=", ".join(sorted(known)))
    for name in unknown_variables():
        yield found("unknown-variable", f"${name}", "is not a setting, so it sets nothing")
