"""What `scale_out` accepts, and that a single replica pays nothing for it."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from monitor.config.root import Config


def config(group="calmon", **labels):
    task = {"predictions": {"topic": "scores"}, "labels": labels, "settle_after": "1d"}
    return Config.model_validate({"scale_out": {"group": group}, "tasks": {"fraud": task}})


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"folder": "chargebacks"}, "tasks.fraud.labels reads the folder chargebacks"),
        ({"http": True}, "tasks.fraud.labels reads HTTP"),
        ({"topic": "calmon-sums"}, "the fleet's own topic"),
    ],
)
def test_a_source_that_cannot_be_shared_is_refused_by_name(labels, message):
    with pytest.raises(ValidationError, match=message):
        config(**labels)


@pytest.mark.parametrize("group", ["", "two words", "größe", "x" * 201])
def test_the_group_must_be_fit_to_name_a_topic(group):
    with pytest.raises(ValidationError, match="ASCII letters"):
        config(group, topic="truth")


def test_a_single_replica_loads_none_of_the_fleet():
    modules = "monitor.cli.run, monitor.app.daemon, monitor.sources.kafka.reader"
    code = f"import sys, {modules}; sys.exit('monitor.fleet' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
