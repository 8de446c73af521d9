"""What `doctor` finds, and the daemon logs."""

from retentiond.base.errors import Problem
from retentiond.base.findings import Finding
from retentiond.layers.world import World
from retentiond.openclaw import gateway


def audit(world: World) -> list[Finding]:
    known = {agent.id for agent in world.install.agents}
    reason, remedy = "there is no such agent, so this table sets nothing", f"the agents are {', '.join(sorted(known))}"
    return [
        Finding("config", "unknown-agent", f"agents.{name}", reason, remedy)
        for name in world.settings.agents.keys() - known
    ]


def gateway_findings(world: World) -> list[Finding]:
    try:
        with gateway.connect(world.install, world.settings.openclaw):
            return []
    except Problem as error:
        rule = "gateway-down" if isinstance(error, gateway.GatewayDown) else "gateway-unusable"
        return [
            Finding("access", rule, world.install.state_dir, f"{error.reason}, so session actions wait", error.remedy)
        ]
