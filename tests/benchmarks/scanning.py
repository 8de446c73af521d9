"""The checks beside Kingfisher's command line, which `pip install kingfisher-bin` provides."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.benchmarks import checks, states
from tests.benchmarks.measuring import Row, median_cost
from tests.benchmarks.planted_keys import HELD_OUT_CONTEXTS, plant
from tests.support.process import PROGRAM
from tests.support.rig import SampleRig


def secrets(folder):
    program = shutil.which("kingfisher", path=Path(sys.executable).parent) or shutil.which("kingfisher")
    peer = [
        program,
        "scan",
        "--no-validate",
        "--no-update-check",
        "--git-history",
        "none",
        "--rule-cache-dir",
        folder / "rules",
    ]
    for copy in range(3):
        shutil.copytree(states.documentation(), folder / f"corpus/{copy}", ignore=_all_but_markdown)
    size = sum(path.stat().st_size for path in (folder / "corpus").rglob("*.md")) / 1e6
    theirs = size / median_cost([*peer, folder / "corpus"], codes=(0, 200)).cpu
    figures = checks.measure(states.documentation())
    rates = figures["mb_per_cpu_second"]
    beside = f"Kingfisher CLI: {theirs:.0f} MB per CPU second"
    yield Row(
        "Secret scan in the daemon, rules loaded",
        f"{rates['secrets']:.0f} MB per CPU second",
        beside,
        f"{rates['secrets'] / theirs:.1f}x",
        rates["secrets"] >= 2 * theirs,
    )
    yield Row("All checks in the daemon", f"{rates['all']:.0f} MB per CPU second")
    with SampleRig(folder / "rig") as rig:
        for name, others in (("secrets only", ("injection", "entries", "budget", "overwrite")), ("all checks", ())):
            rig.configure("".join(f'[checks.{check}]\naction = "off"\n' for check in others))
            rate = size / median_cost([*PROGRAM, "check", folder / "corpus", "--config", rig.config], codes=(0, 1)).cpu
            yield Row(
                f"`check` on {size:.0f} MB, whole process, {name}",
                f"{rate:.0f} MB per CPU second",
                beside,
                f"{rate / theirs:.1f}x",
                None if not others else rate >= 2 * theirs,
            )
    recall, flags = figures["recall_held_out"], figures["false_flags"]
    ours, found = (
        f"{recall['flagged']:.1%} found, {recall['redacted']:.1%} redacted",
        _peer_recall(peer, folder / "planted"),
    )
    yield Row(
        f"{recall['keys']:,} keys planted in prose",
        ours,
        f"Kingfisher CLI: {found:.1%} found",
        "",
        recall["flagged"] >= max(found, 0.98),
    )
    slowest = max(figures["hostile_seconds"].values())
    yield Row("The slowest 16 MiB file that was made to be slow", f"{slowest:.0f} s CPU")
    per_mb = ", ".join(f"{check} {count:.2f}" for check, count in flags["per_mb"].items())
    yield Row(
        f"OpenClaw's {flags['mb']:.0f} MB of docs",
        f"{flags['redactions']} redactions; flags per MB: {per_mb}",
        met=not flags["redactions"],
    )


def _peer_recall(peer, folder):
    folder.mkdir()
    planted = list(plant(HELD_OUT_CONTEXTS, seed=1, rounds=5))
    for number, one in enumerate(planted):
        (folder / f"{number}.md").write_text(one.text)
    done = subprocess.run([*peer, "--no-dedup", "--format", "jsonl", folder], capture_output=True, text=True)
    reports = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    return len({report["finding"]["path"] for report in reports if "finding" in report}) / len(planted)


def _all_but_markdown(parent, names):
    return [name for name in names if not name.endswith(".md") and not Path(parent, name).is_dir()]
