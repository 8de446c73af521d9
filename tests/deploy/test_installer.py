"""deploy/install and deploy/uninstall in a scratch home, with stand-ins for systemctl and runuser."""

import os
import sys
from pathlib import Path

import pytest

from retentiond.config.loading import load
from tests.deploy.support import DEPLOY, ROOT, need, pip_environment, run, stand_in
from tests.support.rig import snapshot

SYSTEMCTL = """
echo "$*" >>"$CALLS"
for unit; do :; done
wants=$DESTDIR/etc/systemd/system/multi-user.target.wants
case $* in
*"$REFUSE"*) exit 1 ;;
"--quiet enable"*) mkdir -p "$wants" && ln -sf ../retentiond@.service "$wants/$unit" ;;
"--quiet disable"*) rm -f "$wants/$unit" ;;
esac"""
RUNUSER = """
export HOME="$DESTDIR/home/$2"
if [ "$1" = --login ]; then exec sh -c "$6"; fi
shift 3
exec "$@"
"""


class Machine:
    def __init__(self, folder):
        self.root, self.tools, self._calls = folder / "root", folder / "tools", folder / "calls"
        self.home, self.system_units = self.root / "home/a user", self.root / "etc/systemd/system"
        self.config, self.units = self.home / ".config/retentiond/config.toml", self.home / ".config/systemd/user"
        self.home.mkdir(parents=True)
        self.system_units.mkdir(parents=True)
        for name, script in (("systemctl", SYSTEMCTL), ("runuser", RUNUSER), ("loginctl", "echo no")):
            stand_in(self.tools / name, script)
        self.program = stand_in(folder / "retentiond", "echo retentiond 1")
        self.env = {"HOME": str(self.home), "DESTDIR": str(self.root), "CALLS": str(self._calls), "REFUSE": "nothing"}
        self.env["PATH"] = f"{self.tools}:{os.defpath}"

    def install(self, *arguments, check=True, **env):
        return run(DEPLOY / "install", "--program", self.program, *arguments, env=self.env | env, check=check)

    def uninstall(self, *arguments):
        return run(DEPLOY / "uninstall", *arguments, env=self.env)

    def calls(self):
        return self._calls.read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_real_install_gives_a_valid_unit_in_warn_and_uninstall_leaves_only_the_operators_files(machine):
    openclaw = stand_in(machine.home / '100% "npm"/openclaw', "")
    env = machine.env | pip_environment() | {"PYTHON": sys.executable, "PIP_NO_COMPILE": "0"}
    run(DEPLOY / "install", env=env | {"PATH": f"{openclaw.parent}:{env['PATH']}"})
    assert machine.calls()[-2:] == ["--user --quiet enable retentiond.service", "--user restart retentiond.service"]
    status = run(machine.home / ".local/bin/retentiond", "status", env=env, check=False, cwd=machine.home)
    assert f"Mode: warn (from {machine.config})" in status.stdout
    assert '/100%% \\"npm\\":' in (machine.units / "retentiond.service.d/10-path.conf").read_text()
    verify = (need("systemd-analyze"), "--user", "verify", "--recursive-errors=no", "retentiond.service")
    run(*verify, env=env | {"XDG_RUNTIME_DIR": str(machine.tools)})

    kept = [machine.home / ".local/state/retentiond" / name for name in ("ledger.sqlite", "vault/copy")]
    kept.append(machine.units / "retentiond.service.d/override.conf")
    for path in kept:
        write(path, "the operator's")
    machine.uninstall()
    machine.uninstall()
    assert machine.calls().count("--user --quiet disable --now retentiond.service") == 1
    left = {path for path in machine.home.rglob("*") if path.is_symlink() or path.is_file()}
    assert {path for path in left if ".cache" not in path.parts} == {*kept, machine.config, openclaw}


def test_installing_again_changes_nothing_even_from_a_shell_set_to_another_gateway(machine):
    machine.install("--policy", "strict-privacy", OPENCLAW_PROFILE="work", RETENTIOND_MODE="enforce")
    assert load(machine.config).settings.archives.undo == 0
    recorded = (machine.units / "retentiond.service.d/10-places.conf").read_text()
    assert recorded == '[Service]\nEnvironment="OPENCLAW_PROFILE=work"\n'
    before = snapshot(machine.root)
    assert "Kept" in machine.install("--policy", "keep-everything", OPENCLAW_PROFILE="home").stdout
    assert snapshot(machine.root) == before


def test_a_config_in_etc_is_not_hidden_by_a_new_one(machine):
    write(machine.root / "etc/retentiond/config.toml", '[[holds]]\nmatch = "*"\nreason = "audit"')
    machine.install()
    assert not machine.config.exists()


def test_another_install_of_the_program_is_neither_replaced_nor_removed(machine):
    theirs = stand_in(machine.home / ".local/bin/retentiond", "echo theirs")
    assert "another install" in machine.install(check=False).stderr
    machine.install("--program", theirs)
    machine.uninstall()
    assert run(theirs).stdout == "theirs\n"


def test_users_share_the_system_unit_and_program_until_the_last_one_leaves(machine):
    stand_in(machine.tools / "openclaw", "")
    program, template = machine.root / "usr/local/bin/retentiond", machine.system_units / "retentiond@.service"
    for user in ("nobody", "daemon"):
        machine.install("--system", user, XDG_CONFIG_HOME=str(machine.root / "roots-own"))
        assert load(machine.root / f"home/{user}/.config/retentiond/config.toml").mode == "warn"
        assert machine.calls()[-1] == f"restart retentiond@{user}.service"
        assert f"{machine.tools}:" in (machine.system_units / f"retentiond@{user}.service.d/10-path.conf").read_text()
    machine.uninstall("--system", "nobody")
    assert program.exists()
    assert template.read_text() == (ROOT / "systemd/retentiond@.service").read_text()
    machine.uninstall("--system", "daemon")
    assert {Path(path).name for path in snapshot(machine.root)} == {"config.toml"}
    assert not program.is_symlink()


@pytest.mark.parametrize(
    ("arguments", "refused", "cause"),
    [
        (["--policy", "strict"], "nothing", "there is no policy"),
        (["--system"], "nothing", "--system needs a value"),
        (["--system", "no-such-user"], "nothing", "there is no user"),
        (["--system", "a/b"], "nothing", "not a user name"),
        (["--enforce"], "nothing", "unknown argument"),
        ([], "show-environment", "cannot reach systemd"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(machine, arguments, refused, cause):
    done = machine.install(*arguments, check=False, REFUSE=refused)
    assert (done.returncode, cause in done.stderr, snapshot(machine.root)) == (2, True, {})


def test_a_service_that_does_not_start_fails_the_install(machine):
    done = machine.install(check=False, REFUSE="restart")
    assert done.returncode == 2
    assert "journalctl --user -u retentiond.service" in done.stderr
