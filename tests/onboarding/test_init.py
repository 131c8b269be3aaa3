import io
import json
from pathlib import Path

import fastavro
import pytest

from monitor.config.load import load_config
from monitor.times import HOUR
from tests.support.feeds import calmon, feeds
from tests.support.registry import StandInRegistry

CONFIG = Path("config.yaml")
FILES = ("--predictions", "scores[1].csv", "--labels", "outcomes")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(predictions, labels):
    predictions.write_csv("scores[1].csv", separator=";")
    Path("outcomes").mkdir()
    labels.write_parquet("outcomes/a.parquet")


def test_files_with_enough_history_need_no_edit(capsys):
    save(*feeds())
    assert calmon(capsys, "init", *FILES, "--task", "fraud")[0] == 0
    task = load_config(CONFIG).tasks["fraud"]
    assert task.predictions[0].fields.model_dump(exclude_unset=True) == {
        "id": "txn",
        "model": "model_name",
        "probability": "fraud_score",
        "time": "scored_at",
    }
    assert task.labels[0].fields.model_dump(exclude_unset=True) == {
        "id": "payment",
        "label": "verdict",
        "time": "decided_at",
    }
    assert task.settle_after == 6 * HOUR
    assert "list any of: device_model, country" in CONFIG.read_text()
    code, text = calmon(capsys, "check")
    assert (code, "warning" in text) == (0, False)


def test_a_short_history_leaves_settle_after_to_the_user(capsys):
    save(*feeds(days=0.3))
    assert "settle_after: CHANGE_ME" in calmon(capsys, "init", *FILES)[1].split("Fill in line")[1]
    code, text = calmon(capsys, "check", "--offline")
    assert (code, "settle_after: expected a duration" in text) == (2, True)


def test_a_config_is_replaced_only_by_force(capsys):
    save(*feeds(count=30))
    CONFIG.write_text("mine")
    assert (calmon(capsys, "init", *FILES)[0], CONFIG.read_text()) == (2, "mine")
    assert calmon(capsys, "init", *FILES, "--force", "--settle-after", "2h")[0] == 0
    assert load_config(CONFIG).tasks["main"].settle_after == 2 * HOUR


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--settle-after", "soon"), "calmon: settle_after: expected a duration"),
        (("--task", "two words"), "expected a name of up to 100"),
        (("--registry", "registry"), "calmon: registry.url: expected a URL"),
        (("--bootstrap-servers", "http://a"), "expected host:port"),
        (("--predictions", "./absent.csv"), "there is no file or folder absent.csv"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(capsys, options, message):
    code, text = calmon(capsys, "init", *FILES, *options)
    assert message in text
    assert (code, CONFIG.exists()) == (2, False)


def test_a_connection_is_copied_with_its_references_and_not_shown(capsys, kafka, monkeypatch):
    monkeypatch.setenv("SERVERS", kafka.bootstrap_servers)
    Path("cluster.yaml").write_text("kafka: {bootstrap_servers: '${SERVERS}'}")
    topics = ("--predictions", kafka.topic(), "--labels", kafka.topic())
    code, text = calmon(capsys, "init", "--connection", "cluster.yaml", *topics)
    assert (code, "SERVERS" in text) == (0, False)
    assert "${SERVERS}" in CONFIG.read_text()
    assert "Nothing could be guessed: it is empty" in CONFIG.read_text()


def test_avro_is_recognised_and_a_registry_outage_fails_the_check(capsys, kafka):
    predictions, labels = feeds(count=200)
    fields = {"txn": "string", "score": "double"}
    schema = {
        "type": "record",
        "name": "S",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    labels.write_csv("labels.csv")
    with StandInRegistry() as registry:
        prefix, topic, values = registry.add(json.dumps(schema)), kafka.topic(), []
        for row in predictions.rename({"fraud_score": "score"}).to_dicts():
            fastavro.schemaless_writer(body := io.BytesIO(), schema, row)
            values.append(prefix + body.getvalue())
        kafka.produce(topic, [*values, prefix])
        options = ("--bootstrap-servers", kafka.bootstrap_servers, "--registry", registry.url)
        places = ("--predictions", topic, "--labels", "labels.csv", "--settle-after", "30d")
        assert calmon(capsys, "init", *options, *places)[0] == 0
        code, text = calmon(capsys, "check")
        assert code == 0
        assert "100% of labels find a prediction" in text
        assert "1 rejected as undecodable (0.5%), first at offset 200" in text
        registry.failure = (503, {})
        assert calmon(capsys, "check")[0] == 1


def test_topics_are_listed_when_their_names_do_not_settle_it(capsys, kafka):
    first, second = kafka.topic("forecasts"), kafka.topic("forecasts")
    code, text = calmon(capsys, "init", "--bootstrap-servers", kafka.bootstrap_servers)
    assert code == 2
    assert "--predictions TOPIC" in text
    assert min(first, second) in text
