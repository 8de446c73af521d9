"""A real OpenClaw Gateway in a scratch home, on loopback, with a mock model.

with Gateway("2026.9.6") as gateway:
    gateway.turn("agent:main:main", "Hello")
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from websockets.exceptions import WebSocketException

from tests.real import rpc
from tests.real.mock_model import MockModel, Script
from tests.real.provision import DEFAULT_RELEASE, cache_dir, exclusive, provision
from tests.real.scratch_home import agent_of, config_for, is_jsonl_era, merged, write_jsonl_sessions

# Generous, since a busy two-core machine is slow; nothing waits this long when all is well.
TIMEOUT = 180
STOP_TIMEOUT = 20

QUIET = (
    "DO_NOT_TRACK",
    "OPENCLAW_DISABLE_BONJOUR",
    "OPENCLAW_NO_AUTO_UPDATE",
    "OPENCLAW_NO_RESPAWN",
    "OPENCLAW_SKIP_BROWSER_CONTROL_SERVER",
    "OPENCLAW_SKIP_CANVAS_HOST",
    "OPENCLAW_SKIP_CHANNELS",
    "OPENCLAW_SKIP_GMAIL_WATCHER",
    "OPENCLAW_SKIP_STARTUP_MODEL_PREWARM",
)


class GatewayError(Exception):
    pass


@dataclass(frozen=True)
class HeldTurn:
    run_id: str
    script: Script


def wait_until(condition, what, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(0.1)
    return result


class Gateway:
    """`config` is merged over the scratch config. A `home` that you pass in is kept afterwards.

    Entering starts the Gateway, unless `start=False`: seeding before the first start saves a restart.
    """

    _running = False

    def __init__(self, release=DEFAULT_RELEASE, *, home=None, config=None, start=True):
        install = provision(release)
        self._start_on_entry = start
        self._process = None
        self._lost_tables = 0
        self._turnstile = ExitStack()
        self._owned = ExitStack()
        self.release = release
        self.command = install.command
        self.home = Path(home or self._owned.enter_context(tempfile.TemporaryDirectory(prefix="gateway-"))).resolve()
        self.state_dir = self.home / ".openclaw"
        self.port = _free_port()
        self.token = secrets.token_hex(16)
        self.model = MockModel()
        self._owned.callback(self.model.close)
        # Built from nothing, so that no credential, proxy or OpenClaw setting of the developer's gets in.
        self.env = dict.fromkeys(QUIET, "1") | {
            "PATH": os.pathsep.join([str(install.node.parent), os.defpath]),
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "TZ": "UTC",
            "NO_COLOR": "1",
            "OPENCLAW_STATE_DIR": str(self.state_dir),
            "NODE_COMPILE_CACHE": str(cache_dir() / "compiled" / release),
        }
        for folder in (self.state_dir, self.home / "tmp"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.state_dir / "openclaw.json").write_text(json.dumps(merged(config_for(self), config or {}), indent=2))

    def __enter__(self):
        if self._start_on_entry:
            try:
                self.start()
            except BaseException:
                self.close()
                raise
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def pid(self):
        return self._process.pid if self._process else None

    def workspace(self, agent="main"):
        return self.state_dir / ("workspace" if agent == "main" else f"workspace-{agent}")

    def sessions_dir(self, agent="main"):
        return self.state_dir / "agents" / agent / "sessions"

    def output(self):
        """Everything the Gateway has printed, over all its starts."""
        return (self.home / "gateway.out").read_text(errors="replace")

    def start(self, *arguments, is_ready=None):
        """`is_ready` stands in for the usual probe, which knows only a token and plain WebSockets."""
        if Gateway._running:
            # Waiting for a lock that this process holds would never end.
            raise GatewayError("This process already runs a Gateway; stop it first.")
        self._turnstile.enter_context(exclusive("gateway"))
        Gateway._running = True
        self._turnstile.callback(setattr, Gateway, "_running", False)
        try:
            with (self.home / "gateway.out").open("ab") as output:
                self._process = subprocess.Popen(
                    [*self.command, "gateway", "run", *arguments],
                    env=self.env,
                    cwd=self.home,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            wait_until(is_ready or self._is_ready, "the Gateway to start")
        except BaseException:
            self.stop()
            raise

    def _is_ready(self):
        if self._process.poll() is not None:
            raise GatewayError(f"The Gateway exited with {self._process.returncode}:\n{self.output()[-3000:]}")
        with suppress(OSError, WebSocketException, rpc.RpcError):
            return self.call("sessions.list", {"limit": 1})
        return None

    def stop(self):
        process, self._process = self._process, None
        with self._turnstile:
            if not process:
                return
            self.model.release_all()
            children = _descendants(process.pid)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_TIMEOUT)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)

    def signal_all(self, number):
        """The process that was started may be only a launcher."""
        for pid in (self.pid, *_descendants(self.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        with self._owned:
            self.stop()

    def cli(self, *args, check=True, timeout=TIMEOUT):
        command = [*self.command, *args]
        done = subprocess.run(
            command, env=self.env, cwd=self.home, input="", capture_output=True, text=True, timeout=timeout
        )
        if check and done.returncode:
            raise GatewayError(f"openclaw {args} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return done

    def call(self, method, params=None, timeout=TIMEOUT):
        return rpc.call(self.port, self.token, method, params or {}, timeout)

    def sessions(self, archived=False):
        """The rows of every agent's live sessions (or of the archived ones), by key."""
        page = self.call("sessions.list", {"limit": 100_000, "archived": archived})
        return {row["key"]: row for row in page["sessions"]}

    def turn(self, key, text):
        """Send a message and wait for its run; raises unless the run succeeds."""
        return self._wait(self._send(key, text))

    def prompt_of_new_session(self, agent="main"):
        """What the model is shown in the first turn of a fresh session."""
        name = f"probe{uuid.uuid4().hex[:10]}"
        self.turn(f"agent:{agent}:{name}", f"Hello, {name}")
        return "\n".join(self.model.prompts(f"Hello, {name}"))

    def agent_writes(self, key, path, content):
        """Have the agent write a workspace file with its own tool."""
        script = self.model.script_tool("write", path=str(path), content=content)
        self.turn(key, f"Save it. {script.cue}")
        # The file is no proof, as a daemon may have edited it already; the tool's answer is.
        answers = [
            str(message["content"])
            for request in self.model.chat_requests
            for message in request["messages"]
            if script.cue in message.get("tool_call_id", "")
        ]
        if not any("Successfully wrote" in answer for answer in answers):
            raise GatewayError(f"The agent did not write {path}: {answers}")
        return self.workspace(agent_of(key)) / path

    def start_held_turn(self, key):
        """Returns once the model has the request; the session is running until `finish_held_turn`."""
        script = self.model.script_hold()
        run_id = self._send(key, f"Take your time. {script.cue}")
        wait_until(script.reached.is_set, "the turn to reach the model")
        return HeldTurn(run_id, script)

    def finish_held_turn(self, held):
        """Raises if the run was aborted in the meantime."""
        held.script.released.set()
        return self._wait(held.run_id)

    def _send(self, key, text):
        return self.call("chat.send", {"sessionKey": key, "message": text, "idempotencyKey": uuid.uuid4().hex})["runId"]

    def _wait(self, run_id):
        result = self.call("agent.wait", {"runId": run_id, "timeoutMs": TIMEOUT * 1000}, TIMEOUT + 10)
        if result["status"] != "ok":
            raise GatewayError(f"The turn failed: {result}")
        return result

    def start_memory_watcher(self, agent="main"):
        """OpenClaw may watch nothing before an agent's first search. Returns once a new note gets indexed."""
        search = {"name": "memory_search", "args": {"query": "anything"}, "sessionKey": f"agent:{agent}:main"}
        probe = self.workspace(agent) / "memory" / "watcher-probe.md"
        probe.parent.mkdir(parents=True, exist_ok=True)

        def probe_is_indexed():
            # The older releases can lose their vector table in a race at the first sync, and recover only on a restart.
            if self.output().count("no such table: memory_index_chunks_vec") > self._lost_tables:
                self.restart()
                self._lost_tables = self.output().count("no such table: memory_index_chunks_vec")
            if not (result := self.call("tools.invoke", search))["ok"]:
                raise GatewayError(f"The memory search failed: {result}")
            word = uuid.uuid4().hex[:12]
            probe.write_text(f"probe {word}\n")
            with suppress(TimeoutError):
                return wait_until(lambda: self.model.embedded(word), "the probe", timeout=8)
            return False

        wait_until(probe_is_indexed, "the memory watcher", timeout=60)
        probe.unlink()

    def add_cron_job(self, key):
        """An enabled job bound to the session, not due for a year. Returns its id."""
        job = {
            "name": f"job-{uuid.uuid4().hex[:8]}",
            "agentId": agent_of(key),
            "schedule": {"kind": "every", "everyMs": 365 * 86_400_000},
            "sessionTarget": f"session:{key}",
            "wakeMode": "now",
            "payload": {"kind": "agentTurn", "message": "Report."},
            "delivery": {"mode": "none"},
        }
        return self.call("cron.add", job)["id"]

    def seed_sessions(self, ages, *, messages=2, fields=None):
        """Import sessions last active `ages[key]` days ago; `fields[key]` adds to an entry. Returns ids by key.

        A running Gateway is stopped for the import and started again.
        """
        was_running = self._process is not None
        self.stop()
        ids = {}
        for agent in {agent_of(key) for key in ages}:
            own = {key: days for key, days in ages.items() if agent_of(key) == agent}
            ids |= write_jsonl_sessions(self.sessions_dir(agent), self.workspace(agent), own, messages, fields or {})
        if not is_jsonl_era(self.release):
            timeout = TIMEOUT + len(ages) / 10
            self.cli("doctor", "--session-sqlite", "import", "--session-sqlite-all-agents", timeout=timeout)
        if was_running:
            self.start()
        return ids


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _descendants(pid):
    """Includes children that left the process group."""
    children = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children + [grandchild for child in children for grandchild in _descendants(child)]
