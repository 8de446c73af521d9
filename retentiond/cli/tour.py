"""What `demo` does: it drives the real program from outside, and checks each claim on the files themselves."""

import json
import os
import queue
import secrets
import socket
import string
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from retentiond.base.errors import Problem, UsageError
from retentiond.base.periods import DAY
from retentiond.cli.output import print_json, say
from retentiond.openclaw.sample import SampleInstall, write

_PATIENCE = 60.0
_PROGRAM = (sys.executable, "-m", "retentiond")
Event = dict[str, Any]


def give_tour(keep: Path | None, *, as_json: bool) -> bool:
    with ExitStack() as stack:
        if keep and keep.exists() and any(keep.iterdir()):
            raise UsageError(f"--keep: {keep} is not empty")
        home = (keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="retentiond-demo-")))).resolve()
        # Bound but not listening, so the sample's Gateway is down and no real one can be mistaken for it.
        port = stack.enter_context(socket.socket())
        port.bind(("127.0.0.1", 0))
        tour = _Tour(home, _build(home, port.getsockname()[1]), quiet=as_json)
        stack.callback(tour.stop_daemon)
        tour.run()
    if as_json:
        print_json({"ok": all(tour.claims.values()), "claims": tour.claims, "events": tour.events})
    else:
        say()
        say("On a real install, start with `retentiond plan`.", "bold")
    return all(tour.claims.values())


def _build(home: Path, port: int) -> SampleInstall:
    sample, now = SampleInstall(home / ".openclaw", ("main",), port), time.time()
    sample.add_session("agent:main:main", now - 90 * DAY)
    sample.add_session("agent:main:telegram:direct:1001", now - 60 * DAY)
    sample.add_session("agent:main:cron:weekly-report", now - 45 * DAY)
    for days in (20, 3):
        sample.add_archive(f"agent:main:chat-{days}", now - days * DAY, "A conversation that was deleted.")
    for days in (40, 30, 20, 2):
        write(_note(sample, days), f"# Notes\n- Written {days} days ago.\n", now - days * DAY)
    write(sample.workspace() / "MEMORY.md", "# Memory\n- Prefers short answers.\n", now - 90 * DAY)
    write(sample.sessions_dir() / f"sessions.json.{uuid.uuid4()}.tmp", "{}", now - 5 * DAY)
    return sample


def _note(sample: SampleInstall, days_ago: int) -> Path:
    return sample.workspace() / f"memory/{datetime.fromtimestamp(time.time() - days_ago * DAY, UTC):%Y-%m-%d}.md"


class _Tour:
    def __init__(self, home: Path, sample: SampleInstall, *, quiet: bool) -> None:
        self._home, self._sample, self._quiet = home, sample, quiet
        self._config, self._held = home / "config.toml", _note(sample, 40)
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("RETENTIOND_", "OPENCLAW_", "NOTIFY_"))
        }
        self._daemon: subprocess.Popen[str] | None = None
        self._lines: queue.Queue[str] = queue.Queue()
        self.events: list[Event] = []
        self.claims: dict[str, bool] = {}

    def run(self) -> None:
        before = self._files()
        self._set_mode("warn")
        self._heading("1. `retentiond plan` on a sample install, with one note under a hold")
        plan = json.loads(self._command("plan", "--json"))
        self._show(self._command("plan"))
        due = {item["item"]: item["action"] for item in plan["items"] if item["action"] != "keep"}
        files = {item for item in due if item.startswith("/")}

        self._heading("2. `retentiond run` in warn")
        self._start_daemon()
        self._await(lambda: self._items("action.planned") >= due.keys())
        self._claim("Warn changed nothing", self._files() == before)

        self._heading('3. The config is saved with mode = "enforce"')
        self._set_mode("enforce")
        self._await(lambda: self._items("action.done") >= files and bool(self._items("action.deferred")))
        self._claim("Exactly the files that warn listed are gone", before.keys() - self._files().keys() == files)
        self._claim("The held note is still there", self._held.exists())

        self._heading("4. The agent writes a made-up API key into today's note")
        key, note = (
            "sk-ant-api03-" + "".join(secrets.choice(string.ascii_letters) for _ in range(93)) + "AA",
            _note(self._sample, 0),
        )
        note.write_text(f"- The key for the new service is {key}.\n")
        self._await(lambda: str(note) in self._items("action.done"))
        self._show(f"The note now reads: {note.read_text()[:70]}...")
        self._claim(
            "The key is gone from the note, and is not in the log",
            key not in note.read_text() + json.dumps(self.events),
        )

        self._heading("5. `retentiond restore --since 1h`, then `retentiond ledger verify`")
        self._show(self._command("restore", "--since", "1h"))
        self._show(self._command("ledger", "verify"))
        self.stop_daemon()
        after, vaulted = self._files(), [item for item, action in due.items() if action == "vault"]
        self._claim(
            "Everything vaulted came back byte for byte", all(after.get(item) == before[item] for item in vaulted)
        )

    def stop_daemon(self) -> None:
        if self._daemon:
            self._daemon.terminate()
            self._daemon.wait()

    def _set_mode(self, mode: str) -> None:
        self._config.write_text(
            f'mode = "{mode}"\ndata_dir = {json.dumps(str(self._home / "retentiond"), ensure_ascii=False)}\n\n'
            f"[openclaw]\nstate_dir = {json.dumps(str(self._sample.state_dir), ensure_ascii=False)}\n\n"
            f'[[holds]]\nmatch = "memory/{self._held.name}"\nreason = "contract dispute"\n'
        )

    def _command(self, *arguments: str) -> str:
        argv = [*_PROGRAM, *arguments, "--config", str(self._config)]
        done = subprocess.run(argv, env=self._variables, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Problem(f"`retentiond {arguments[0]}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _start_daemon(self) -> None:
        argv = [*_PROGRAM, "run", "--config", str(self._config)]
        self._daemon = daemon = subprocess.Popen(argv, env=self._variables, stderr=subprocess.PIPE, text=True)

        def relay() -> None:
            for line in daemon.stderr or ():
                self._lines.put(line)
            self._lines.put("the daemon stopped")

        threading.Thread(target=relay, daemon=True).start()

    def _await(self, done: Callable[[], bool]) -> None:
        while not done():
            try:
                line = self._lines.get(timeout=_PATIENCE)
                event = json.loads(line)
            except queue.Empty:
                raise Problem("the daemon did not get that far") from None
            except ValueError:
                raise Problem(line) from None
            self.events.append(event)
            # The audit's findings about a sample that has no Gateway would only distract.
            if event["event"].startswith(("action.", "config.", "daemon.")) or event.get("check") == "secrets":
                parts = (
                    event.get("action") or event.get("rule"),
                    event.get("item"),
                    event.get("reason") and f"({event['reason']})",
                )
                self._show(f"{event['event']:<16} {' '.join(filter(None, parts))}")

    def _items(self, event: str) -> set[str]:
        return {one.get("item", "") for one in self.events if one["event"] == event}

    def _files(self) -> dict[str, bytes]:
        folders = (self._sample.workspace(), self._sample.sessions_dir())
        return {str(path): path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}

    def _claim(self, claim: str, holds: bool) -> None:
        self.claims[claim] = holds
        if not self._quiet:
            say(f"   {'ok' if holds else 'FAILED'}: {claim}.", "green" if holds else "red")

    def _heading(self, text: str) -> None:
        if not self._quiet:
            say()
            say(text, "bold")

    def _show(self, text: str) -> None:
        for line in [] if self._quiet else text.splitlines():
            say(f"   {line.replace(f'{self._sample.state_dir}/', '')}".rstrip())
