"""How the Gateway is kept from needing its databases while they are scrubbed, and for how long."""

import os
from typing import Literal, NamedTuple

from retentiond.base.errors import Deferred, Problem
from retentiond.layers.world import World
from retentiond.openclaw import gateway, suspension

# Half the rate on an idle machine, so that the estimate errs on the long side.
_BYTES_PER_SECOND = 50 << 20
# A write that waits 5 s for its lock fails the user's turn, and a suspension lapses after 120 s.
_LONGEST_LOCK, _LONGEST_SUSPENSION = 3.0, 90.0


class Pause(NamedTuple):
    how: Literal["none", "suspend", "lock"]
    seconds: float = 0.0
    obstacle: Problem | None = None


def gateway_is_down(world: World) -> bool:
    try:
        with gateway.connect(world.install, world.settings.openclaw):
            return False
    except Problem as error:
        return isinstance(error, gateway.GatewayDown)


def pause_for(paths: list[str], world: World) -> Pause:
    if not paths:
        return Pause("none")
    each = [os.path.getsize(path) / _BYTES_PER_SECOND for path in paths]
    try:
        with gateway.connect(world.install, world.settings.openclaw) as connection:
            can_suspend = suspension.PREPARE in connection.methods
    except gateway.GatewayDown:
        return Pause("none")
    except Problem as error:
        return Pause("none", obstacle=error)
    if max(each) > (_LONGEST_SUSPENSION if can_suspend else _LONGEST_LOCK):
        reason = "this Gateway cannot be paused for as long as the scrub takes"
        return Pause("none", obstacle=Deferred(reason, "stop it, and run erase again"))
    return Pause("suspend" if can_suspend else "lock", 1 + sum(each))
