"""The other contestants. Each is a program that takes a broker, two topics and a state folder,
and prints `sums ["MODEL", LABELLED, POSITIVES, SQUARED_ERROR]` as its totals change."""

import json
import re
import sys
from pathlib import Path

import numpy as np

from benchmarks.throughput.contestant import Contestant
from tests.support.servers.tools import KAFKA_VERSION, fetch_jars, installed, run

_PATHWAY, _QUIX = "0.33.0", "3.28.1"
_HERE = Path(__file__).parent
_SUMS = re.compile(r"^sums (\[.*\])$", re.MULTILINE)


class Rival(Contestant):
    def program(self) -> list:
        raise NotImplementedError

    def command(self) -> list:
        return [*self.program(), self.topics.servers, *self.topics.names.values(), self.state]

    def caught_up(self) -> bool:
        return self.sums()[:, 0].sum() >= self.traffic.sums[:, 0].sum()

    def sums(self) -> np.ndarray:
        newest = {model: sums for model, *sums in map(json.loads, _SUMS.findall(self.log()))}
        return np.array([newest.get(model, [0, 0, 0]) for model in self.traffic.models])


class Loop(Rival):
    title = "confluent-kafka + msgspec loop"
    guarantees = "none: in memory, no checksums; a repeat or a correction miscounts or leaks"

    def program(self) -> list:
        return [sys.executable, _HERE / "loop.py"]


class KafkaStreams(Rival):
    title = f"Kafka Streams {KAFKA_VERSION}"
    guarantees = "durable; at least once (exactly once is an option); any order, and corrections"

    def program(self) -> list:
        artifacts = [
            ("org.apache.kafka", "kafka-streams", KAFKA_VERSION),
            ("org.slf4j", "slf4j-simple", "1.7.36"),
        ]
        jars = installed(f"streams-{KAFKA_VERSION}", lambda into: fetch_jars(into, artifacts))
        classes = f"{jars}/jars/*:{self.folder}"
        run("javac", "-cp", classes, "-d", self.folder, _HERE / "StreamsJob.java")
        options = (
            f"-Djava.io.tmpdir={self.folder}",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        )
        return ["java", "-Xmx1g", *options, "-cp", classes, "StreamsJob"]


class Pathway(Rival):
    title = f"Pathway {_PATHWAY}"
    guarantees = "durable by replaying its input; at least once without a licence; any order"

    def program(self) -> list:
        # It imports a class that the newest OpenTelemetry has dropped.
        python = _python_with("pathway", _PATHWAY, "opentelemetry-sdk==1.39.1")
        return [*python, _HERE / "pathway_job.py"]


class Quix(Rival):
    title = f"Quix Streams {_QUIX}"
    guarantees = "durable; at least once (exactly once is an option); any order"

    def program(self) -> list:
        return [*_python_with("quixstreams", _QUIX), _HERE / "quix_job.py"]


def _python_with(package: str, version: str, *pins: str) -> list:
    """The command for a Python in a virtual environment of its own.

    It gets no environment variables. Pathway sends telemetry only when given a licence key, and
    Quix Streams calls its cloud only when given a token, and both would look for those there.
    """

    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(
            folder / "bin/pip", "install", "--quiet", "--no-compile", f"{package}=={version}", *pins
        )

    return ["env", "-i", installed(f"{package}-{version}", install) / "bin/python"]


RIVALS = {"loop": Loop, "kafka-streams": KafkaStreams, "pathway": Pathway, "quix": Quix}
