"""Does memory leave the host? What has left is beyond any policy of ours."""

from collections.abc import Iterator

from retentiond.audit.rules import found
from retentiond.base.findings import Finding
from retentiond.layers.world import World
from retentiond.openclaw import destinations
from retentiond.openclaw.workspace import Workspace


def of_install(world: World) -> Iterator[Finding]:
    install = world.install
    senders: dict[tuple[str, str], list[str]] = {}
    for agent in install.agents:
        if agent.entry is not None:
            for name, chosen in destinations.embedding_destinations(install, agent):
                senders.setdefault(("remote-embeddings" if chosen else "default-embeddings", name), []).append(agent.id)
            for name, _ in destinations.model_destinations(install, agent):
                senders.setdefault(("remote-model", name), []).append(agent.id)
    for (rule, name), agents in senders.items():
        owner = ",".join(dict.fromkeys(agents))
        if rule == "remote-model":
            yield found(rule, name, "receives conversations, and the memory that is loaded into them", owner)
        elif rule == "remote-embeddings":
            yield found(rule, name, "receives the text of all that memory search indexes", owner)
        elif destinations.has_default_embedding_key(install):
            yield found(rule, name, "receives all that memory search indexes, because no provider is set", owner)
        else:
            reason = "receives all that memory search indexes if the Gateway has a key for it, as no provider is set"
            yield found(rule, name, reason, owner, "info")


def of_workspace(workspace: Workspace) -> Iterator[Finding]:
    if hosts := destinations.git_remotes(workspace.root):
        reason = f"has a git remote at {', '.join(hosts)}; what is pushed stays there after it has left here"
        yield found("git-remote", workspace.path, reason, workspace.owner)
