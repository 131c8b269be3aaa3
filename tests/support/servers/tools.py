"""Fetch the servers' programs once, into the git-ignored `.tools` folder."""

import fcntl
import shutil
import subprocess
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[3] / ".tools"
KAFKA_VERSION = "4.1.1"
_JARS = [
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.kafka", "kafka-tools", KAFKA_VERSION),
    ("org.slf4j", "slf4j-simple", "1.7.36"),
]
_DEBS = ["prometheus", "prometheus-alertmanager"]


class NotInstallableError(Exception):
    """This machine cannot get or run a server. The message says why."""


def run(*command, cwd=None):
    """Run a step of an installation."""
    if not shutil.which(command[0]):
        raise NotInstallableError(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=540)
    if done.returncode:
        raise NotInstallableError(f"{command[0]} failed: {(done.stdout + done.stderr)[-600:]}")


def installed(name, install):
    """The folder that `install` has filled. Parallel test processes wait for one another."""
    folder = TOOLS / name
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def fetch_jars(folder, artifacts=_JARS):
    """Put Maven artifacts, each (group, name, version), and all they need in `folder/jars`."""
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, artifact, version in artifacts
    )
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>calmon</groupId>"
        "<artifactId>broker</artifactId><version>1</version>"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
    run("mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars", cwd=folder)


def java(main_class, *arguments):
    """The command that runs one of Kafka's classes, in a small JVM that starts quickly."""
    if not shutil.which("java"):
        raise NotInstallableError("Kafka needs Java 17, and java is not installed")
    jars = installed(f"kafka-{KAFKA_VERSION}", fetch_jars) / "jars"
    return [
        "java",
        "-Xmx512m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *("-cp", f"{jars}/*", main_class),
        *map(str, arguments),
    ]


def _install_monitoring(folder):
    # Private package lists need no root, and leave the machine's own as they are.
    (folder / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
    run(*apt, "update")
    run(*apt, "download", *_DEBS, cwd=folder)
    for package in folder.glob("*.deb"):
        run("dpkg", "-x", package.name, ".", cwd=folder)
        package.unlink()
    shutil.rmtree(folder / "lists")


def program(name):
    """The path of `prometheus`, `prometheus-alertmanager`, `promtool` or `amtool`."""
    return installed("monitoring", _install_monitoring) / "usr/bin" / name


def _tool(name, arguments, options):
    command = [program(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def promtool(*arguments, **options):
    """Run it and return the `CompletedProcess`. Options, such as `input`, go to `subprocess`."""
    return _tool("promtool", arguments, options)


def amtool(*arguments, **options):
    return _tool("amtool", arguments, options)
