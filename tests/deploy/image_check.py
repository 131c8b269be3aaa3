"""Build the image and run it locked down against Kafka. Only `make image-test` runs this."""

import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from deploy.generate.files import DEPLOY
from tests.support.deploy import succeeded
from tests.support.drifting import Calmon, Drifting
from tests.support.servers.process import wait_until
from tests.support.servers.tools import TOOLS, installed, run

BASE, IMAGE = "localhost/calmon-base", "localhost/calmon:test"
STORE = TOOLS / "containers"
PODMAN = ["podman", "--runtime=runc", f"--root={STORE}/root", f"--runroot={STORE}/run"]
LIMITS = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
LOCKED_DOWN = [*LIMITS, "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]


def podman(*arguments):
    return subprocess.run([*PODMAN, *map(str, arguments)], capture_output=True, text=True)


def install_base(folder):
    root = folder / "root"
    packages = "--include=python3,python3-venv,ca-certificates"
    run("debootstrap", "--variant=minbase", packages, "bookworm", root)
    # As the public slim images do.
    for name in ("var/cache/apt", "var/lib/apt/lists", "usr/share/locale", "usr/share/man"):
        shutil.rmtree(root / name)
    run("tar", "-C", root, "-cf", folder / "base.tar", ".")
    shutil.rmtree(root)


@pytest.fixture(scope="module", autouse=True)
def image():
    if podman("image", "exists", BASE).returncode:
        succeeded(podman("import", installed("image-base", install_base) / "base.tar", BASE))
    wheels = TOOLS / "wheels"
    for pins in DEPLOY.glob("image/*requirements.txt"):
        only = ("--no-deps", "--only-binary=:all:", "--python-version=3.11")
        run(sys.executable, "-m", "pip", "download", *only, "-r", pins, "-d", wheels)
    built = podman(
        *("build", "--pull=never", "--network=none", *LIMITS, f"--volume={wheels}:/wheels:ro"),
        *(f"--build-arg=BASE={BASE}", "--build-arg=PIP_FLAGS=--no-index --find-links=/wheels"),
        *("--file", DEPLOY / "image/Containerfile", "--tag", IMAGE, DEPLOY.parent),
    )
    succeeded(built)
    for name in (BASE, IMAGE):
        size = int(succeeded(podman("image", "inspect", "--format={{.Size}}", name)))
        print(f"\n{name}: {size / 1e6:.0f} MB")


class Container(Calmon):
    def command(self):
        return [
            *(*PODMAN, "run", "--rm", "--network=host", *LOCKED_DOWN, f"--name={self.folder.name}"),
            f"--volume={self.folder}/config.yaml:/etc/calmon/config.yaml:ro",
            *("--volume=/var/lib/calmon", "--env=NUMBA_DEBUG_CACHE=1", IMAGE),
        ]

    def close(self):
        podman("rm", "--force", "--volumes", "--time=0", self.folder.name)
        super().close()


def shell(script):
    return podman(
        "run", "--rm", "--network=none", *LOCKED_DOWN, "--entrypoint=sh", IMAGE, "-c", script
    )


def test_runs_as_a_plain_user_with_no_compiler():
    assert succeeded(shell("id -u")).strip() == "65532"
    assert shell("for c in cc gcc g++ clang as ld pip; do command -v $c; done").stdout == ""
    assert "Read-only file system" in shell("touch /var/lib/calmon/file").stderr


def test_the_build_compiled_every_kernel():
    sources = (file.read_text() for file in (DEPLOY.parent / "monitor").rglob("*.py"))
    kernels = set(re.findall(r"^@\w*kernel\ndef (\w+)", "".join(sources), re.MULTILINE))
    cached = re.findall(r"\.(\w+)-\d+\.py\d+\.nbi", succeeded(shell("ls -R /opt/calmon/kernels")))
    assert kernels
    assert kernels - set(cached) == set(), "make deploy/image/warm_up.py reach these"


def test_serves_correct_gauges_from_kafka_without_compiling(kafka):
    traffic, container = Drifting(kafka), Container()
    config = traffic.config(container.port, "/var/lib/calmon/state")
    (container.folder / "config.yaml").write_text(config)
    started = time.monotonic()
    with container:
        ready = time.monotonic() - started
        wait_until(lambda: container.gauge("alert", model="drifted", rule="CalibrationZ"))
        print(f"\nready after {ready:.1f} s, alerting after {time.monotonic() - started:.1f} s")

        settled = traffic.times < container.gauge("settled_timestamp_seconds")
        for model, scores in traffic.scores.items():
            p, y = scores[settled], traffic.labels[settled]
            variance = np.sum((1 - 2 * p) ** 2 * p * (1 - p))
            expected = {
                "samples": len(p),
                "brier_score": np.mean((y - p) ** 2),
                "spiegelhalter_z": np.sum((y - p) * (1 - 2 * p)) / np.sqrt(variance),
            }
            served = {name: container.gauge(name, model=model, window="all") for name in expected}
            assert served == pytest.approx(expected, rel=1e-9)
        for page in ("/", "/runbook", "/model?task=fraud&model=drifted&segment=all"):
            assert container.get(page).status == 200
        succeeded(podman("exec", container.folder.name, "calmon", "state", "verify"))

        assert "[cache] data loaded" in container.log()
        assert [line for line in container.log().splitlines() if "data saved" in line] == []
        succeeded(podman("stop", container.folder.name))
        assert container.process.wait(30) == 0
    assert ready < 10
