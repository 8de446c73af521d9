"""The references say what the product does."""

import re
from pathlib import Path

import pytest

from retentiond.base.periods import show_duration
from retentiond.cli.app import COMMANDS
from retentiond.config.mistakes import all_keys
from retentiond.config.settings import Settings

ROOT = Path(__file__).parents[1]
SOURCE = "".join(path.read_text() for path in (ROOT / "retentiond").rglob("*.py"))


def page(name):
    return (ROOT / "docs" / name).read_text()


def first_column(text, pattern):
    return {name for cell in re.findall(r"(?m)^\|([^|]*)\|", text) for name in re.findall(f"`({pattern})`", cell)}


def test_the_config_reference_has_every_key_and_its_true_default():
    keys = set(all_keys())
    leaves = {key for key in keys if not any(other.startswith(key + ".") for other in keys)} - {"agents"}
    assert first_column(page("configuration.md"), r"[\w.]+") == {key for key in leaves if not key.startswith("checks.")}
    assert not {key for key in leaves if key.startswith("checks.") and key.rpartition(".")[2] not in page("checks.md")}
    periods = re.findall(r'(?m)^\| `([\w.]+)` \| `"(\d+\w|forever)"`', page("configuration.md"))
    for key, default in (pair for pair in periods if not pair[0].startswith("files.")):
        value = Settings()
        for part in key.split("."):
            value = getattr(value, part)
        assert show_duration(value) == default, key
    assert len(periods) > 8


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_reference_has_every_option(rig, command):
    options = set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", rig.cli(command, "--help").out))
    section = page("commands.md").partition(f"\n## {command}\n")[2].partition("\n## ")[0]
    assert options >= {"--config", "--help"} | (set() if command == "run" else {"--json"})
    assert section and first_column(section, r"--[\w-]+") == options - {"--config", "--help", "--json"}


def test_the_log_reference_has_every_event():
    logged = set(
        re.findall(r'(?:\b(?:debug|info|warning|error|say)\(|\]\(|event = |else )\s*"([a-z]+\.[a-z]+)"', SOURCE)
    )
    assert first_column(page("logs.md"), r"[a-z]+\.[a-z]+") == logged


def test_the_log_reference_has_every_field_and_metric(rig, tmp_path):
    rig.configure(f'[log]\nlevel = "debug"\n[metrics]\ntextfile = "{tmp_path}/metrics"')
    rig.note(20, "password: correct-horse-7")
    rig.session("agent:main:cron:x", 40)
    daemon = rig.spawn("--once")
    daemon.wait()
    assert {field for event in daemon.log for field in event} <= set(re.findall(r"`(\w+)`", page("logs.md")))
    assert set(re.findall(r"# TYPE (\w+)", (tmp_path / "metrics").read_text())) == first_column(
        page("logs.md"), r"retentiond_\w+"
    )


def test_every_link_leads_somewhere():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
            linked = path.parent / target if target else path
            assert linked.exists(), (path.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
                assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}, (
                    path.name,
                    anchor,
                )
