"""The page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

QUIET = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
HOSTILE = "</script><img src=x onerror=document.title='owned'><!--"
# The page's own policy lets no script of ours in, so a second page drives it from outside.
DRIVER = """<iframe src="page.html"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, seen = { title: page.title, images: page.images.length };
  const range = () => page.getElementById("range").textContent, box = page.querySelector("input");
  seen.all = range();
  seen.bars = [...page.querySelectorAll(".bars")]
    .map((chart) => [...chart.querySelectorAll(".bar")].some((bar) => bar.offsetWidth && bar.offsetHeight));
  page.getElementById("on").click();
  seen.next = range();
  box.value = "ONERROR";
  box.dispatchEvent(new Event("input", { bubbles: true }));
  seen.found = [...page.querySelectorAll("td.name")].map((cell) => cell.textContent);
  document.querySelector("pre").textContent = JSON.stringify(seen);
};</script>"""


@pytest.fixture
def browser(tmp_path):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    return [program, *QUIET, *as_root, f"--user-data-dir={tmp_path}/profile", "--allow-file-access-from-files"]


@pytest.mark.parametrize("count", [10, 10_000])
def test_the_page_draws_pages_and_filters_and_keeps_names_as_text(rig, browser, count):
    rig.session(f"agent:main:{HOSTILE}", 1)
    for number in range(count - 1):
        rig.note(number % 60, slug=str(number))
    assert rig.cli("register", "--html", "-o", rig.folder / "page.html").code == 0
    driver = rig.folder / "driver.html"
    driver.write_text(DRIVER)
    dom = subprocess.run([*browser, "--dump-dom", driver.as_uri()], capture_output=True, text=True, timeout=120).stdout
    assert json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1])) == {
        "title": "Retention register",
        "images": 0,
        "all": f"1 to {min(count, 100)} of {count:,}",
        "bars": [True, True, True],
        "next": "1 to 10 of 10" if count == 10 else "101 to 200 of 10,000",
        "found": [f"agent:main:{HOSTILE}"],
    }
