"""What `doctor` finds, and the daemon logs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from retentiond.audit import access, disk, gateway_policy, holds, memory, mistakes, privacy
from retentiond.base.errors import Problem
from retentiond.base.findings import Finding, failure_finding
from retentiond.layers.world import World
from retentiond.openclaw import gateway
from retentiond.openclaw.maintenance import read_maintenance
from retentiond.openclaw.release import find_release

Part = Callable[[], Iterator[Finding]]


def audit(world: World) -> list[Finding]:
    """Calls no Gateway and starts no program."""
    return _run(chain(_config_parts(world), _parts(world)))


def audit_config(world: World) -> list[Finding]:
    """Only what says that our own config does less than its writer thinks."""
    return _run(_config_parts(world))


def _run(parts: Iterable[tuple[str | None, str, Part]]) -> list[Finding]:
    """A part that cannot be read is a finding, and the rest goes on."""
    findings: dict[object, Finding] = {}
    for agent, place, part in parts:
        try:
            for finding in part():
                findings.setdefault(finding.key, finding)
        except Exception as error:
            failure = failure_finding(agent, place, error)
            findings.setdefault(failure.key, failure)
    return list(findings.values())


def gateway_findings(world: World) -> list[Finding]:
    try:
        with gateway.connect(world.install, world.settings.openclaw):
            return []
    except Problem as error:
        rule = "gateway-down" if isinstance(error, gateway.GatewayDown) else "gateway-unusable"
        remedy = error.remedy or "see `openclaw gateway status`"
        return [Finding("access", rule, world.install.state_dir, f"{error.reason}, so session actions wait", remedy)]


def _config_parts(world: World) -> Iterator[tuple[str | None, str, Part]]:
    theirs = read_maintenance(world.install, find_release(world.install))
    for part in (
        partial(mistakes.of_config, world),
        partial(mistakes.of_rules, world),
        partial(holds.of_config, world, theirs),
    ):
        yield None, world.install.state_dir, part


def _parts(world: World) -> Iterator[tuple[str | None, str, Part]]:
    """Each with the place that the layers name too, so that one fault is one finding."""
    install = world.install
    release = find_release(install)
    theirs = read_maintenance(install, release)
    for part in (
        partial(access.of_install, world, release),
        partial(gateway_policy.of_install, world, theirs),
        partial(privacy.of_install, world),
        partial(memory.of_install, world, release),
        partial(disk.of_install, world),
    ):
        yield None, install.state_dir, part
    yield None, install.state_database, partial(access.of_state_database, world)
    for agent in install.agents:
        for part in (
            partial(access.of_agent, agent, world),
            partial(gateway_policy.of_agent, agent, world, theirs),
            partial(memory.of_agent, agent, world),
        ):
            yield agent.id, agent.sessions_dir, part
    for workspace in install.workspaces:
        for part in (
            partial(access.of_workspace, workspace, world),
            partial(gateway_policy.of_workspace, workspace, world, release),
            partial(privacy.of_workspace, workspace),
            partial(memory.of_workspace, workspace, world, release),
        ):
            yield workspace.owner, workspace.path, part
