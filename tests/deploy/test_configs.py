"""Every config that is shipped, rendered or shown for a deployment."""

import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.generate.files import DEPLOY
from tests.support.deploy import load, objects, succeeded, template
from tests.support.servers.kubernetes import client
from tests.support.servers.tools import promtool

COMPOSE = DEPLOY / "compose"
PROJECT = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
OPERATIONS = (DEPLOY.parent / "docs/operations.md").read_text(encoding="utf-8")
EXAMPLE = load(re.search(r"```yaml\n(# values.yaml.*?)```", OPERATIONS, re.DOTALL)[1])


def check(config):
    command = [sys.executable, "-m", "monitor", "check", "--offline", "--config", config]
    return succeeded(subprocess.run(command, capture_output=True, text=True))


@pytest.mark.parametrize(
    ("values", "task"),
    [({}, "example"), (EXAMPLE, "fraud"), ({"scaleOut": {"enabled": True}}, "example")],
    ids=["default", "documented", "scale-out"],
)
def test_the_charts_config_passes_check(values, task, tmp_path):
    text = objects(succeeded(template(values)))["ConfigMap/calmon"]["data"]["config.yaml"]
    (tmp_path / "password").write_text("secret")
    (tmp_path / "config.yaml").write_text(text.replace("/secrets/kafka", str(tmp_path)))
    assert "is valid" in check(tmp_path / "config.yaml")
    assert list(load(text)["tasks"]) == [task]
    assert ("scale_out" in load(text)) == ("scaleOut" in values)


def test_the_compose_files_are_valid():
    assert "is valid" in check(COMPOSE / "calmon.yaml")
    succeeded(promtool("check", "config", "--syntax-only", COMPOSE / "prometheus.yml"))
    resolved = client("docker-compose", "-f", COMPOSE / "compose.yaml", "--profile=demo", "config")
    services = load(succeeded(resolved))["services"]
    assert services["calmon"]["image"] == f"calmon:{PROJECT['version']}"
    assert (DEPLOY.parent / services["calmon"]["build"]["dockerfile"]).is_file()
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or (COMPOSE / volume["source"]).exists()


def test_the_image_pins_every_dependency():
    lines = (DEPLOY / "image/requirements.txt").read_text().split()
    pins = dict(line.split("==") for line in lines)
    extras = [each for name, each in PROJECT["optional-dependencies"].items() if name != "dev"]
    for text in sum(extras, PROJECT["dependencies"]):
        wanted = Requirement(text)
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin, f"{text} is not pinned: run `make image-pins`"
        assert pin in wanted.specifier
