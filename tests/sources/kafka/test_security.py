"""Encryption, logins and permissions against a real broker."""

import json
import re
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import admin
from kafka import KafkaProducer, TopicPartition, errors
from kafka.net.sasl import get_sasl_mechanism

from monitor.config.kafka import Kafka
from monitor.errors import CalmonError, InputError
from monitor.fleet import writers
from monitor.sources.kafka import cursors
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.sample import list_topics, sample_topic
from tests.support.kafka_reading import Reading, labels
from tests.support.servers.process import wait_until
from tests.support.servers.secure_kafka import PASSWORD, TokenEndpoint, secure_kafka

WRONG = "wr0ng-pass"
TRUST = {"ca_file": "ca.crt"}
CLIENT = TRUST | {"cert_file": "client.crt", "key_file": "client.key", "key_password": PASSWORD}
STRANGER = TRUST | {"cert_file": "stranger.crt", "key_file": "stranger.key"}
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("certificates")


@pytest.fixture(scope="module")
def broker(folder):
    with secure_kafka(folder) as cluster:
        # Enough for responses that span many TLS records and several reads.
        cluster.produce(cluster.create_topic("labels"), labels(0, 50_000))
        yield cluster


@pytest.fixture
def config(broker, folder):
    def build(listener, **keys):
        given = {"bootstrap_servers": broker.addresses[listener], **keys}
        if "client" not in keys:
            given["client"] = {"fetch_max_wait_ms": 50}
        return Kafka.model_validate(given, context={"folder": folder})

    return build


def login(mechanism, password=PASSWORD, username="reader"):
    return {"mechanism": mechanism, "username": username, "password": password}


def bearer(endpoint, secret=PASSWORD):
    oauth = {"token_url": endpoint.url, "client_id": "reader", "client_secret": secret}
    return {"mechanism": "OAUTHBEARER", "oauth": oauth | {"scope": "kafka"}}


def reading_from(kafka, topic="labels"):
    return Reading(kafka.bootstrap_servers, {"task": {"topic": topic, "kafka": kafka}})


@pytest.mark.parametrize(
    ("listener", "keys"),
    [
        ("TLS", {"tls": TRUST}),
        ("TLS", {"tls": {"verify": False}}),
        ("MUTUAL", {"tls": CLIENT}),
        *(("LOGIN", {"tls": TRUST, "sasl": login(mechanism)}) for mechanism in MECHANISMS),
        ("CLEAR", {"tls": False, "sasl": login("PLAIN")}),
    ],
)
def test_every_record_is_read(config, listener, keys):
    with reading_from(config(listener, **keys)) as reading:
        assert reading.outcome(reading.reader.barrier("task")) == "reached"
        assert reading.offsets() == list(range(50_000))


def test_a_scram_user_may_have_a_comma_or_an_equals_sign(config, broker):
    name, mechanism = "CN=reader,O=shop", admin.ScramMechanism.SCRAM_SHA_512
    user = admin.UserScramCredentialUpsertion(
        name, admin.ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
    )
    broker.admin.alter_user_scram_credentials([user])[name].result()
    kafka = config("LOGIN", tls=TRUST, sasl=login("SCRAM-SHA-512", username=name))
    with reading_from(kafka) as reading:
        # It is logged in, and has been granted nothing.
        wait_until(lambda: "not allowed to read" in (reading.health().detail or ""), 30)


def test_kafka_pythons_own_security_options_work_too(config, folder):
    client = {"security_protocol": "SSL", "ssl_cafile": str(folder / "ca.crt")}
    assert "labels" in list_topics(config("TLS", client=client))


@pytest.mark.parametrize(
    ("listener", "keys", "cause"),
    [
        ("TLS", {"tls": True}, "certificate is not trusted"),
        ("TLS", {"tls": {"ca_file": "other-ca.crt"}}, "certificate is not trusted"),
        ("TLS", {}, "needs `tls`"),
        ("MUTUAL", {"tls": TRUST}, "client certificate"),
        ("MUTUAL", {"tls": STRANGER}, "client certificate"),
        ("LOGIN", {"tls": TRUST}, "needs `sasl`"),
        ("LOGIN", {"sasl": login("PLAIN")}, "certificate is not trusted"),
        *(
            ("LOGIN", {"tls": TRUST, "sasl": login(name, WRONG)}, f"the {name} login was refused")
            for name in MECHANISMS
        ),
        ("CLEAR", {"sasl": login("PLAIN")}, "set `tls: false`"),
        ("CLEAR", {"tls": False, "sasl": login("SCRAM-SHA-256")}, "does not offer SCRAM-SHA-256"),
    ],
)
def test_a_refusal_is_one_clear_line(config, listener, keys, cause, capsys, caplog):
    kafka = config(listener, **keys)
    with pytest.raises(CalmonError) as refusal:
        list_topics(kafka)
    assert re.fullmatch(f"Kafka at {kafka.bootstrap_servers}: .*{cause}.*", str(refusal.value))
    with reading_from(kafka) as reading:
        assert cause in reading.wait_for_fault("unreachable").detail
    everything = f"{refusal.value} {kafka!r} {capsys.readouterr()} {caplog.text}"
    assert WRONG not in everything
    assert PASSWORD not in everything


def test_the_host_name_is_verified(config, broker):
    by_name = broker.addresses["TLS"].replace("127.0.0.1", "localhost")
    with pytest.raises(CalmonError, match="not valid for 'localhost'"):
        list_topics(config("TLS", tls=TRUST, bootstrap_servers=by_name))


def test_tokens_are_renewed_as_they_expire(config, broker):
    with TokenEndpoint() as endpoint:
        endpoint.lifetime, topic = 3, broker.topic()
        with reading_from(config("LOGIN", tls=TRUST, sasl=bearer(endpoint)), topic) as reading:
            reading.catch_up()
            time.sleep(endpoint.lifetime + 0.5)
            broker.produce(topic, labels(0, 3))
            reading.catch_up()
            assert reading.offsets() == [0, 1, 2]
        assert len(endpoint.forms) > 1
        assert endpoint.forms[0] == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
        with pytest.raises(CalmonError, match=r"the token endpoint \S+ answered 401; check"):
            list_topics(config("LOGIN", tls=TRUST, sasl=bearer(endpoint, WRONG)))
        endpoint.lifetime = -60
        with pytest.raises(CalmonError, match="the OAUTHBEARER login was refused"):
            list_topics(config("LOGIN", tls=TRUST, sasl=bearer(endpoint)))


def test_read_on_the_topic_is_the_only_permission_needed(config, broker, monkeypatch):
    monkeypatch.setattr(cursors, "RETRY_SECONDS", 0.2)

    def grant(operation):
        resource = admin.ResourceType.TOPIC, topic, admin.ResourcePatternType.LITERAL
        rule = admin.AclBinding(
            *resource, "User:guest", "*", operation, admin.AclPermissionType.ALLOW
        )
        broker.admin.create_acls([rule])[rule].result()

    topic, guest = broker.topic(), config("LOGIN", tls=TRUST, sasl=login("PLAIN", username="guest"))
    broker.produce(topic, labels(0, 3))
    refusal = f"not allowed to read the topic {topic}; grant Read on it"
    with reading_from(guest, topic) as reading:
        assert reading.wait_for_fault("missing").detail == refusal
        grant(admin.AclOperation.DESCRIBE)
        assert reading.wait_for_fault("blocked").detail == refusal
        with pytest.raises(InputError, match=refusal):
            sample_topic(guest, topic, 10)
        grant(admin.AclOperation.READ)
        reading.catch_up()
        assert reading.offsets() == [0, 1, 2]


def test_asking_for_a_topic_does_not_create_it(config):
    kafka = config("TLS", tls=TRUST)
    with reading_from(kafka, "misspelt") as reading:
        reading.wait_for_fault("missing")
    with closing(BatchConsumer(**client_options(kafka))) as consumer:
        consumer.follow({TopicPartition("deleted", 0): 0})
        for _ in range(3):
            assert consumer.fetch(0.2) == []
    assert {"labels", "misspelt", "deleted"} & set(list_topics(kafka)) == {"labels"}


def test_writing_to_a_deleted_fleet_topic_does_not_create_it(config):
    kafka = config("TLS", tls=TRUST)
    options = writers._options(SimpleNamespace(kafka=kafka), max_block_ms=1500)
    with closing(KafkaProducer(**options)) as producer, pytest.raises(errors.KafkaTimeoutError):
        producer.send("ledger", b"rows", partition=0)
    assert "ledger" not in list_topics(kafka)


def test_msk_iam_signs_with_the_environments_credentials(monkeypatch, tmp_path):
    made_up = {
        "AWS_ACCESS_KEY_ID": "MADEUPKEY",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_SESSION_TOKEN": "made-up-token",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "absent"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "absent"),
    }
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in made_up.items():
        monkeypatch.setenv(name, value)
    options = client_options(Kafka(sasl={"mechanism": "AWS_MSK_IAM"}))
    message = get_sasl_mechanism(options["sasl_mechanism"])(host="broker", **options).auth_bytes()
    credential = json.loads(message)["x-amz-credential"]
    assert re.fullmatch(r"MADEUPKEY/\d{8}/eu-west-1/kafka-cluster/aws4_request", credential)
    assert PASSWORD.encode() not in message
