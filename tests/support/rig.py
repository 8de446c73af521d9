"""retentiond set up on a state directory: a config file, the real engine on a supplied clock, and the command line."""

import io
import json
import shutil
import socket
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from retentiond.base.clock import Clock
from retentiond.base.periods import DAY
from retentiond.cli.app import main
from retentiond.config.loading import LiveConfig, load
from retentiond.daemon.logs import EventLog
from retentiond.daemon.service import open_engine
from retentiond.openclaw.sample import SampleInstall, write
from retentiond.records.store import Records
from tests.support.clock import FakeClock
from tests.support.fake_gateway import FakeGateway
from tests.support.process import Daemon, matching

SCANNER_CACHE = None


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Rig:
    def __init__(self, folder: Path, state_dir: Path, openclaw: str = ""):
        """`openclaw` holds further lines of the config's [openclaw] table."""
        self.folder, self.state_dir, self.openclaw = folder, state_dir, openclaw
        self.config, self.data_dir = folder / "config.toml", folder / "data"
        self.clock, self.resources = FakeClock(), ExitStack()
        self.budgeted = False
        self._running, self._engine, self._stream = ExitStack(), None, io.StringIO()
        self.data_dir.mkdir(0o700, parents=True)
        if SCANNER_CACHE:
            shutil.copytree(SCANNER_CACHE, self.data_dir / "scanner")
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.resources.close()

    def configure(self, tables="", mode="enforce"):
        """Saves the config. `tables` may start with top-level keys."""
        self.config.write_text(
            f'mode = "{mode}"\ndata_dir = "{self.data_dir}"\n{tables}\n'
            f'[openclaw]\nstate_dir = "{self.state_dir}"\n{self.openclaw}\n'
        )
        if self._engine:
            self._engine.gate.config.current(force=True)

    @property
    def engine(self):
        if self._engine is None:
            live = LiveConfig(self.config)
            log = EventLog(live.current(), self._stream)
            live.on_change = log.follow
            self._engine = self._running.enter_context(open_engine(live, self.clock, log, budgeted=self.budgeted))
        return self._engine

    def run(self, *jobs):
        """One pass of these jobs, or of all. False if one failed."""
        return all([self.engine.run(job) for job in jobs]) if jobs else self.engine.run_all()  # noqa: C419 (all must run)

    def pass_days(self, days, *jobs):
        for _ in range(days):
            self.clock.advance(DAY)
            self.run(*jobs)

    def stop(self):
        """The next pass is that of a new process."""
        self._running.close()
        self._engine = None

    def spawn(self, *arguments, **options):
        """The real daemon, on the real clock."""
        self.stop()
        return self.resources.enter_context(Daemon(self.config, *arguments, **options))

    def cli(self, *arguments, stdin=""):
        """Runs a command in this process, on the rig's clock."""
        out, err, code = io.StringIO(), io.StringIO(), 0
        argv = ["retentiond", *map(str, arguments), "--config", str(self.config)]
        with (
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch.multiple(sys, argv=argv, stdin=io.TextIOWrapper(io.BytesIO(stdin.encode()))),
            mock.patch.multiple(Clock, now=lambda _: self.clock.now(), steady=lambda _: self.clock.steady()),
        ):
            try:
                main()
            except SystemExit as stop:
                code = stop.code or 0
        return Result(code, out.getvalue(), err.getvalue())

    @property
    def log(self):
        return [json.loads(line) for line in self._stream.getvalue().splitlines()]

    def events(self, event, **fields):
        return matching(self.log, event, **fields)

    def actions(self, event):
        return {(one["action"], one["item"]) for one in self.events(event)}

    def plan(self, *arguments):
        """The plan's verdict on each item."""
        result = self.cli("plan", "--json", *arguments)
        assert result.code == 0, result.err
        return {item["item"]: item for item in result.json["items"] if item["layer"] != "vault"}

    def records(self):
        return Records(load(self.config).settings.data_dir, write=False)

    def vaulted(self):
        """(original path, content) of every copy in the vault, oldest first."""
        with self.records() as records:
            return [(item.item, b"".join(records.vault.read(item))) for item in records.catalog.items()]

    def ledger(self, **filters):
        with self.records() as records:
            return list(records.ledger.entries(**filters))


class SampleRig(Rig):
    """On a sample install with the agents `main` and `work`. Its Gateway is down until `fake_gateway` is called."""

    def __init__(self, folder: Path, agents=("main", "work")):
        self._port = socket.socket()
        self._port.bind(("127.0.0.1", 0))
        self.sample = SampleInstall(folder / ".openclaw", agents, self._port.getsockname()[1])
        super().__init__(folder, self.sample.state_dir)
        self.resources.enter_context(self._port)
        self.workspace = self.sample.workspace()

    def ago(self, days):
        return self.clock.now() - days * DAY

    def write(self, relative, content, days_old=0, agent="main"):
        return write(self.sample.workspace(agent) / relative, content, self.ago(days_old))

    def note(self, days_old, content=None, slug="", agent="main"):
        name = f"memory/{datetime.fromtimestamp(self.ago(days_old), UTC):%Y-%m-%d}{slug and '-' + slug}.md"
        return self.write(name, f"# {name}\n" if content is None else content, days_old, agent)

    def archive(self, days_old, key="agent:main:gone", text="An old conversation."):
        return self.sample.add_archive(key, self.ago(days_old), text)

    def session(self, key, days_old, **fields):
        return self.sample.add_session(key, self.ago(days_old), **fields)

    def fake_gateway(self):
        return self.resources.enter_context(FakeGateway(self.sample, self._port, self.clock))


def snapshot(folder: Path):
    """The content of every file below a folder, less the side files that any SQLite reader makes."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path): path.read_bytes() for path in files if not path.name.endswith(("-shm", "-wal"))}
