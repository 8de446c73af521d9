"""The sidecar's layout: the Gateway's state and loopback are shared, and its processes are out of sight."""

import json
import os
from pathlib import Path

import pytest

from tests.deploy.support import need, run, unavailable
from tests.real.gateway import Gateway
from tests.support.process import PROGRAM, wait_for
from tests.support.rig import Rig

STALE, FRESH = "agent:main:cron:stale", "agent:main:cron:fresh"


@pytest.fixture
def apart():
    """The start of a command that runs in a pid namespace of its own."""
    as_user = ("--map-current-user",) if os.geteuid() else ()
    prefix = (need("unshare"), *as_user, "--pid", "--fork", "--mount-proc", "--kill-child")
    if (trial := run(*prefix, "true", check=False)).returncode:
        unavailable(f"no pid namespace: {trial.stderr}")
    return prefix


def test_a_daemon_that_cannot_see_the_gateways_pid_deletes_stale_automation_and_is_healthy(apart, release, tmp_path):
    with Gateway(release, start=False) as gateway, Rig(tmp_path, gateway.state_dir) as rig:
        gateway.seed_sessions({STALE: 60, FRESH: 1})
        gateway.start()
        assert {STALE, FRESH} <= gateway.sessions().keys()
        daemon = rig.spawn(program=(*apart, *PROGRAM))
        daemon.expect("action.done", item=STALE, action="delete")
        assert gateway.sessions().keys() & {STALE, FRESH} == {FRESH}

        inside = Path(f"/proc/{daemon.process.pid}/root/proc")
        assert (inside / "1").exists()
        assert not (inside / str(gateway.pid)).exists()

        def healthy_report():
            done = run(*apart, *PROGRAM, "status", "--json", "--config", rig.config, check=False)
            return done.returncode == 0 and json.loads(done.stdout)

        report = wait_for(healthy_report, "a healthy status")
        assert (report["running"], report["pid"], report["mode"]) == (True, 1, "enforce")
