"""The manifests' schemas, and their commands against the real daemon. No container engine is needed."""

import os
import signal
import subprocess
import sys
import time

import kubernetes_validate
import pytest
import yaml

from retentiond.config.loading import LiveConfig, load
from retentiond.records.locks import daemon_is_running, sole_instance
from retentiond.records.status import read_report, write_report
from tests.deploy.support import DEPLOY, run, stand_in
from tests.support.process import wait_for


def manifest(name):
    return yaml.safe_load((DEPLOY / "kubernetes" / name).read_text())


def sidecar():
    return manifest("sidecar.yaml")["spec"]["template"]["spec"]["containers"][0]


@pytest.fixture
def container(rig, tmp_path):
    """The environment of the sidecar's commands."""
    stand_in(tmp_path / "bin/retentiond", f'exec "{sys.executable}" -m retentiond "$@"')
    stand_in(tmp_path / "bin/sleep", "exit")
    return {"PATH": f"{tmp_path}/bin:{os.defpath}", "RETENTIOND_CONFIG": str(rig.config)}


def test_the_compose_file_fits_the_schema():
    run(sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec", DEPLOY / "compose.yaml")


def test_the_kubernetes_manifests_fit_the_schema_and_a_misspelt_field_would_not():
    component, version = manifest("kustomization.yaml"), kubernetes_validate.utils.latest_version()
    for name in (*component["resources"], component["patches"][0]["path"]):
        kubernetes_validate.validate(manifest(name), version, strict=True)
    misspelt = yaml.safe_load((DEPLOY / "kubernetes/sidecar.yaml").read_text().replace("runAsUser", "runAsUsr"))
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, version, strict=True)


def test_the_config_map_starts_in_warn_and_its_updates_are_followed(tmp_path):
    def publish(version, text):
        """As the kubelet does it: the file is a link, and only a link on its way changes."""
        (tmp_path / version).mkdir()
        (tmp_path / version / "config.toml").write_text(text)
        (tmp_path / "..new").symlink_to(version)
        (tmp_path / "..new").replace(tmp_path / "..data")

    publish("..1", manifest("config.yaml")["data"]["config.toml"])
    (tmp_path / "config.toml").symlink_to("..data/config.toml")
    live = LiveConfig(tmp_path / "config.toml")
    assert live.current().mode == "warn"
    publish("..2", 'mode = "enforce"')
    assert live.current().mode == "enforce"


def test_the_liveness_probe_fails_only_for_what_a_restart_cures(rig, container):
    rig.cli("run", "--once")
    folder = str(load(rig.config).settings.data_dir)
    report = read_report(folder, "status")

    def alive(notes=(), **changes):
        layers = report["layers"] | {"notes": report["layers"]["notes"] | dict(notes)}
        write_report(folder, "status", report | {"layers": layers} | changes)
        return run(*sidecar()["livenessProbe"]["exec"]["command"], env=container, check=False).returncode == 0

    with sole_instance(folder):
        assert alive({"failing": True}, config_rejected="a mistake")
        assert not alive({"stalled": True})
        assert not alive(heartbeat=time.time() - 3600)


def test_the_sidecar_outlasts_an_invalid_config_and_stops_cleanly(rig, container, tmp_path):
    rig.configure("mistake = 1")
    command, log = sidecar()["command"], tmp_path / "log"
    with log.open("w") as stream:
        shell = subprocess.Popen(
            command[command.index("sh") :], env=os.environ | container, stderr=stream, start_new_session=True
        )
    try:
        wait_for(lambda: "mistake" in log.read_text(), "the config error")
        rig.configure()
        wait_for(lambda: "daemon.ready" in log.read_text(), "the daemon")
    finally:
        os.killpg(shell.pid, signal.SIGTERM)  # As `tini -g` does.
        shell.wait(30)
    assert "daemon.stopped" in log.read_text()
    assert not daemon_is_running(str(rig.data_dir))
