import re

from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.support import DEPLOY, need, run
from tests.support.process import wait_for

RULES, CASES = DEPLOY / "prometheus/alerts.yml", DEPLOY / "prometheus/alerts.test.yml"


def test_every_alert_is_valid_and_fires_when_it_should():
    run(need("promtool"), "check", "rules", RULES)
    run(need("promtool"), "test", "rules", CASES)
    assert re.findall(r"alert: (\w+)", RULES.read_text()) == re.findall(r"alertname: (\w+)", CASES.read_text())


def test_the_daemons_textfile_is_valid_and_has_every_metric_that_the_alerts_use(rig, tmp_path):
    textfile = tmp_path / "retentiond.prom"
    rig.configure(f'[metrics]\ntextfile = "{textfile}"')
    rig.note(30)
    rig.write("MEMORY.md", "- A passing fact. Expires: 2001-01-01\n")
    used = set(re.findall(r"retentiond_\w+", RULES.read_text()))

    def written():
        families = text_string_to_metric_families(textfile.read_text() if textfile.exists() else "")
        return {sample.name for family in families for sample in family.samples}

    rig.spawn(umask=0o077).expect("action.done")
    wait_for(lambda: used <= written(), f"the metrics {used}")
    run(need("promtool"), "check", "metrics", input=textfile.read_text())
    wait_for(lambda: textfile.stat().st_mode & 0o004, "a file that node_exporter's user can read")
