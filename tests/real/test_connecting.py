"""The ways into a Gateway that the other tests do not use."""

import json
import threading

from retentiond.base.errors import Problem
from retentiond.config.settings import OpenClaw
from retentiond.openclaw.gateway import connect
from retentiond.openclaw.install import discover
from tests.real.gateway import Gateway


def test_tls_a_password_from_an_included_variable_and_a_port_from_the_lock_file_need_no_set_up(release, monkeypatch):
    with Gateway(release, start=False) as gateway:
        path = gateway.state_dir / "openclaw.json"
        config = json.loads(path.read_text())
        config["gateway"] |= {"auth": {"$include": "auth.json5"}, "tls": {"enabled": True}, "port": 1}
        path.write_text(json.dumps(config))
        path.with_name("auth.json5").write_text("{mode: 'password', password: '${WAY_IN}', // from .env\n}")
        path.with_name(".env").write_text(f"WAY_IN={gateway.token}\n")
        monkeypatch.setenv("TMPDIR", gateway.env["TMPDIR"])  # Where 2026.7 has its lock file.
        settings = OpenClaw(state_dir=gateway.state_dir)

        def version():
            try:
                with connect(discover(settings), settings) as connection:
                    return connection.version
            except Problem:
                return None

        gateway.start("--port", str(gateway.port), is_ready=version)
        threads = set(threading.enumerate())
        with connect(discover(settings), settings) as connection:
            assert connection.version == release
            assert set(threading.enumerate()) <= threads, "a second thread on a TLS socket can lose a request"
