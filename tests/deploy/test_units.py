import re
import sys

import pytest

from tests.deploy.support import ROOT, need, run
from tests.support.process import PROGRAM

UNITS = ("retentiond.service", "retentiond@.service")
each_unit = pytest.mark.parametrize("name", UNITS)


def text_of(name):
    return (ROOT / "systemd" / name).read_text()


def directives(name):
    return dict(re.findall(r"^(\w+)=(.*)$", text_of(name), re.MULTILINE))


def verify(folder, name, text):
    # `verify` wants the program to exist.
    (folder / name).write_text(re.sub(r"ExecStart=\S+", f"ExecStart={sys.executable}", text))
    scope, unit = ("--system", name.replace("@", "@nobody")) if "@" in name else ("--user", name)
    command = (need("systemd-analyze"), scope, "verify", "--recursive-errors=no", folder / unit)
    return run(*command, env={"XDG_RUNTIME_DIR": str(folder)}, check=False)


def calls_in(groups):
    calls = set()
    for group in groups:
        members = re.findall(r"^ +([@\w-]+)$", run(need("systemd-analyze"), "syscall-filter", group).stdout, re.M)
        calls |= set(members) | calls_in(member for member in members if member.startswith("@"))
    return calls


@each_unit
def test_systemd_accepts_the_unit(tmp_path, name):
    done = verify(tmp_path, name, text_of(name))
    assert done.returncode == 0, done.stderr


@each_unit
def test_a_misspelt_directive_would_fail(tmp_path, name):
    done = verify(tmp_path, name, text_of(name).replace("WatchdogSec", "WatchdogSecs"))
    assert done.returncode != 0
    assert "WatchdogSecs" in done.stderr


@each_unit
def test_the_unit_leaves_the_mode_to_the_config_and_hides_nothing_that_the_daemon_needs(name):
    settings = directives(name)
    assert settings["ExecStart"].endswith("/retentiond run")
    harmful = {"PrivateTmp", "PrivateUsers", "PrivateNetwork", "ProtectHome", "MemoryDenyWriteExecute", "DynamicUser"}
    assert not settings.keys() & (harmful | {"Environment", "ReadWritePaths", "ProcSubset", "CPUQuota"})


def test_the_system_unit_has_every_setting_of_the_user_unit():
    user, system = map(directives, UNITS)
    assert {key for key in user if user[key] != system.get(key)} == {"Description", "After", "ExecStart", "WantedBy"}


def test_the_filter_allows_every_system_call_of_the_demo(tmp_path):
    trace = tmp_path / "trace"
    run(need("strace"), "--follow-forks", "--summary-only", "--summary-columns=name", "-o", trace, *PROGRAM, "demo")
    used = set(re.findall(r"^ *(\w+) *$", trace.read_text(), re.MULTILINE)) - {"syscall", "total"}
    assert {"inotify_add_watch", "fsync"} <= used
    # The demo runs no child program and redacts no file that is open elsewhere.
    used |= {"memfd_create", "setsid", "fchown"}
    assert used - calls_in(directives(UNITS[0])["SystemCallFilter"].split()) == set()
